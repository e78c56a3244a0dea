"""Re-cutting slices and checkpoints from one strategy to another."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats.records import Deferred, Record
from zoospore.train._checkpoints import FileName
from zoospore.train._files import FORMATS, counted, drafted, open_records
from zoospore.train._shards.assembly import Shards
from zoospore.train._shards.strategies import Strategy, as_folder, as_path


@contextmanager
def drafted_files(operator: str, files: Iterable[tuple[Path, Mapping[str, Record], str]]) -> Iterator[None]:
    """Each path with its records and note. None is replaced until all are written and the block ends."""
    with ExitStack() as drafts:
        for path, records, note in files:
            if not records:
                raise ValueError(
                    f"For '{operator}', the checkpoints hold nothing that belongs in {str(path)!r}."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            with counted(path, records) as shown:
                drafts.enter_context(drafted(path, shown, note))
        yield


def write_ranks(shards: Shards, paths: Mapping[int, Path], records: Callable[[int], Deferred]) -> None:
    files = ((path, records(rank), shards.stored(rank).text) for rank, path in paths.items())
    with drafted_files(shards.operator, files):
        pass


def _strategies(operator: str, source: FileName | None, target: FileName | None) -> tuple[Strategy, Strategy]:
    return Strategy.read(operator, "src_strategy_file", source), Strategy.read(
        operator, "dst_strategy_file", target
    )


def merge_sliced_parameter(
    sliced_parameters: Sequence[Parameter], strategy: Mapping[str, Any] | None = None
) -> Parameter:
    """The whole Parameter, from each rank's slice in order. With no strategy they join along axis 0."""
    operator = "merge_sliced_parameter"
    if not isinstance(sliced_parameters, list | tuple) or not all(
        isinstance(part, Parameter) for part in sliced_parameters
    ):
        raise TypeError(f"For '{operator}', 'sliced_parameters' must be a list of Parameters.")
    if strategy is not None and not isinstance(strategy, Mapping):
        raise TypeError(f"For '{operator}', 'strategy' must be a dict, but got {type(strategy).__name__}.")
    if len(names := {part.name for part in sliced_parameters}) != 1:
        raise ValueError(f"For '{operator}', expected slices with one name, but got {sorted(names)}.")
    first, parts = sliced_parameters[0], [part.asnumpy() for part in sliced_parameters]
    if not strategy:
        rows = [(part.dtype, part.shape[1:]) if part.ndim else None for part in parts]
        if None in rows or len(set(rows)) > 1:
            found = ", ".join(f"{part.dtype} {part.shape}" for part in parts)
            raise ValueError(f"For '{operator}', the slices of {first.name!r} cannot be joined: {found}.")
        whole: Record = np.concatenate(parts)
    else:
        if first.name not in strategy:
            raise KeyError(f"For '{operator}', the strategy has no layout for {first.name!r}.")
        own = Strategy(operator, {first.name: strategy[first.name]}, len(parts))
        if len(parts) != own.ranks:
            raise ValueError(
                f"For '{operator}', {first.name!r} is on {own.ranks} ranks, but got {len(parts)} slices."
            )
        whole = Shards(operator, own, {rank: {first.name: part} for rank, part in enumerate(parts)}).slice(
            first.name
        )
    return Parameter(Tensor(whole), first.name, first.requires_grad, first.layerwise_parallel)


def rank_list_for_transform(
    rank_id: int, src_strategy_file: FileName | None = None, dst_strategy_file: FileName | None = None
) -> list[int]:
    """The source ranks, in ascending order, whose checkpoints suffice to make that of `rank_id`."""
    operator = "rank_list_for_transform"
    source, target = _strategies(operator, src_strategy_file, dst_strategy_file)
    rank = target.checked_rank(operator, rank_id)
    # Any stage may hold tensors that the strategy does not list.
    needed = set(range(rank % source.stage_size, source.ranks, source.stage_size))
    for name in source.layouts:
        if wanted := target.on_rank(name, rank):
            layout, holders = source.stored(name, rank)
            pieces = [wanted.piece(rank)] if wanted.cut == layout.cut else list(holders)
            needed.update(holders[piece][0] for piece in pieces)
    return sorted(needed)


def transform_checkpoint_by_rank(
    rank_id: int,
    checkpoint_files_map: Mapping[int, FileName],
    save_checkpoint_file_name: FileName,
    src_strategy_file: FileName | None = None,
    dst_strategy_file: FileName | None = None,
) -> None:
    """Writes the checkpoint of one rank, from the files of the ranks that `rank_list_for_transform` names."""
    operator = "transform_checkpoint_by_rank"
    if not isinstance(checkpoint_files_map, Mapping):
        raise TypeError(f"For '{operator}', 'checkpoint_files_map' must be a dict from ranks to files.")
    if not checkpoint_files_map:
        raise ValueError(f"For '{operator}', 'checkpoint_files_map' is empty.")
    path = as_path(operator, "save_checkpoint_file_name", save_checkpoint_file_name)
    if path.suffix[1:] not in FORMATS:
        raise ValueError(f"For '{operator}', {str(path)!r} must end in .ckpt or .safetensors.")
    source, target = _strategies(operator, src_strategy_file, dst_strategy_file)
    rank = target.checked_rank(operator, rank_id)
    saved = {
        checks.integer(operator, "rank", holder, 0): open_records(as_path(operator, "file", file))
        for holder, file in checkpoint_files_map.items()
    }
    shards = Shards(operator, source, saved)
    write_ranks(shards, {rank: path}, partial(shards.for_rank, target))


def transform_checkpoints(
    src_checkpoints_dir: FileName,
    dst_checkpoints_dir: FileName,
    ckpt_prefix: str,
    src_strategy_file: FileName | None = None,
    dst_strategy_file: FileName | None = None,
    process_num: int = 1,
    output_format: str = "ckpt",
) -> None:
    """Writes `rank_N/{ckpt_prefix}N.ckpt` for every rank of the new strategy. One process does it."""
    operator = "transform_checkpoints"
    folder = as_folder(operator, "src_checkpoints_dir", src_checkpoints_dir)
    destination = as_path(operator, "dst_checkpoints_dir", dst_checkpoints_dir)
    if not isinstance(ckpt_prefix, str):
        raise TypeError(f"For '{operator}', 'ckpt_prefix' must be a str, but got {ckpt_prefix!r}.")
    checks.one_of(operator, "output_format", output_format, FORMATS)
    source, target = _strategies(operator, src_strategy_file, dst_strategy_file)
    shards = Shards.in_folder(operator, source, folder)
    paths = {
        rank: destination / f"rank_{rank}" / f"{ckpt_prefix}{rank}.{output_format}"
        for rank in range(target.ranks)
    }
    write_ranks(shards, paths, partial(shards.for_rank, target))
