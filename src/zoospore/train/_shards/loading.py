"""Loading sharded checkpoints into a network."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, lazy_data
from zoospore._distributed import groups
from zoospore._distributed.settings import get_auto_parallel_context, splits_parameters
from zoospore._formats.encryption import Cipher
from zoospore._formats.records import Deferred
from zoospore.train._checkpoints import (
    FileName,
    as_parameter,
    load_param_into_net,
    loaded_value,
    needs_files,
)
from zoospore.train._files import FORMATS, checkpoint_cipher, open_records
from zoospore.train._matching import by_prefix
from zoospore.train._resuming.origins import Stored, mark_read
from zoospore.train._shards.assembly import Shards
from zoospore.train._shards.strategies import Strategy, as_folder, as_path
from zoospore.train._shards.transforming import write_ranks
from zoospore.train._shards.unified import open_unified, renamed

_OPERATOR = "load_distributed_checkpoint"


def _training_shards(
    files: Sequence[FileName] | None, strategy_file: FileName | None, cipher: Cipher | None
) -> Shards:
    if not isinstance(files, list | tuple):
        raise TypeError(f"For '{_OPERATOR}', 'checkpoint_filenames' must be a list, but got {files!r}.")
    strategy_file = (
        strategy_file
        or get_auto_parallel_context("strategy_ckpt_load_file")
        or get_auto_parallel_context("strategy_ckpt_config").get("load_file")
    )
    if not strategy_file:
        raise ValueError(
            f"For '{_OPERATOR}', give 'train_strategy_filename' or set 'strategy_ckpt_load_file'."
        )
    strategy = Strategy.read(_OPERATOR, "train_strategy_filename", strategy_file)
    if len(files) != strategy.ranks:
        raise ValueError(
            f"For '{_OPERATOR}', the strategy has {strategy.ranks} ranks, but got {len(files)} files."
        )
    paths = [as_path(_OPERATOR, "checkpoint_filenames", file) for file in files]
    return Shards(
        _OPERATOR, strategy, {rank: open_records(path, cipher=cipher) for rank, path in enumerate(paths)}
    )


def _for_rank(shards: Shards, target: Strategy, rank: int, name_map: Mapping[str, str]) -> Deferred:
    records = shards.for_rank(target, rank)
    kept = renamed(_OPERATOR, records, lambda name: name_map.get(name, name))
    return Deferred({new: partial(records.__getitem__, old) for new, old in kept.items()})


def _load(network: Cell, records: Deferred, strict: bool, stored: Stored) -> tuple[list[str], list[str]]:
    """As `load_param_into_net`, but what the network has no use for is never assembled."""
    names = {parameter.name for parameter in network.get_parameters()}
    wanted = names | set(
        by_prefix(names - set(records), (name for name in records if name not in names)).values()
    )
    values = {name: loaded_value(name, records) if name in wanted else None for name in records}
    mark_read(values.values(), stored)
    return load_param_into_net(network, values, strict)


def load_distributed_checkpoint(
    network: Cell | None,
    checkpoint_filenames: Sequence[FileName] | None = None,
    predict_strategy: Mapping[str, Any] | FileName | None = None,
    train_strategy_filename: FileName | None = None,
    strict_load: bool = False,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    format: str = "ckpt",
    unified_safetensors_dir: FileName | None = None,
    dst_safetensors_dir: FileName | None = None,
    rank_id: int | None = None,
    output_format: str = "safetensors",
    name_map: Mapping[str, str] | None = None,
    max_process_num: int = 64,
    return_param_dict: bool = False,
) -> Any:
    """Loads a rank's slices under `predict_strategy`, or else whole tensors, into `network`.

    They come from each rank's file, or with `format="safetensors"` from a unified folder. Without a network,
    `rank_N/net.safetensors` is written below `dst_safetensors_dir`, for `rank_id` or for all ranks.
    The result is the Parameters if `return_param_dict`; that of `load_param_into_net` if a unified folder
    was loaded; and otherwise True.
    """
    needs_files(_OPERATOR)
    checks.one_of(_OPERATOR, "format", format, FORMATS)
    cipher = checkpoint_cipher(_OPERATOR, "dec", dec_key, dec_mode, format)
    checks.one_of(_OPERATOR, "output_format", output_format, FORMATS)
    if not isinstance(network, Cell) and (
        network is not None or not (dst_safetensors_dir or return_param_dict)
    ):
        raise TypeError(f"For '{_OPERATOR}', expected a Cell, or None and 'dst_safetensors_dir'.")
    if network is not None and dst_safetensors_dir is not None:
        raise ValueError(f"For '{_OPERATOR}', 'dst_safetensors_dir' is written only if 'network' is None.")
    if format == "ckpt":
        if unified_safetensors_dir is not None:
            raise ValueError(f"For '{_OPERATOR}', 'unified_safetensors_dir' needs format='safetensors'.")
        shards = _training_shards(checkpoint_filenames, train_strategy_filename, cipher)
    else:
        if checkpoint_filenames is not None or unified_safetensors_dir is None:
            raise ValueError(f"For '{_OPERATOR}', format='safetensors' reads only 'unified_safetensors_dir'.")
        folder = as_folder(_OPERATOR, "unified_safetensors_dir", unified_safetensors_dir)
        shards = Shards(_OPERATOR, Strategy(_OPERATOR, {}), {0: open_unified(_OPERATOR, folder)})
    if isinstance(predict_strategy, Mapping):
        target = Strategy(_OPERATOR, predict_strategy, groups.place().size)
    else:
        target = Strategy.read(_OPERATOR, "predict_strategy", predict_strategy)
    name_map = name_map or {}
    # The strategy may know a tensor by either name.
    target.layouts |= {old: target.layouts[new] for old, new in name_map.items() if new in target.layouts}
    rank = target.checked_rank(_OPERATOR, groups.place().rank if rank_id is None else rank_id)
    if dst_safetensors_dir is not None:
        destination = as_path(_OPERATOR, "dst_safetensors_dir", dst_safetensors_dir)
        ranks = range(target.ranks) if rank_id is None else [rank]
        paths = {each: destination / f"rank_{each}" / f"net.{output_format}" for each in ranks}
        write_ranks(shards, paths, lambda each: _for_rank(shards, target, each, name_map))
    records = _for_rank(shards, target, rank, name_map)
    unmatched = None
    if network is not None:
        # A network that the compiler splits takes its own part of each tensor, whatever the strategy says.
        is_split = splits_parameters() or bool(network.parameter_layout_dict)
        given = _for_rank(shards, Strategy(_OPERATOR, {}), rank, name_map) if is_split else records
        with lazy_data.deferring() if is_split else nullcontext():
            unmatched = _load(network, given, strict_load, shards.stored(rank))
    if return_param_dict:
        return {name: as_parameter(name, record) for name, record in records.items()}
    return unmatched if unmatched and format == "safetensors" else True
