"""The unified folder: whole tensors in `partN.safetensors`, an index, and one file for the rest."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from zoospore._core import checks
from zoospore._core.files import atomic_write
from zoospore._formats.records import Deferred
from zoospore.train._checkpoints import FileName
from zoospore.train._files import open_records
from zoospore.train._shards.assembly import Shards
from zoospore.train._shards.strategies import Strategy, as_folder, as_path
from zoospore.train._shards.transforming import drafted_files

_INDEX, _UNLISTED = "param_name_map.json", "hyper_param.safetensors"


def renamed(operator: str, names: Iterable[str], choose: Callable[[str], str | bool]) -> dict[str, str]:
    """Each old name under its new one. `choose` gives a new name, or says whether to keep the tensor."""
    kept: dict[str, str] = {}
    for name in names:
        choice = choose(name)
        if not isinstance(choice, str | bool):
            raise ValueError(f"For '{operator}', expected a str or a bool for {name!r}, but got {choice!r}.")
        new = choice if isinstance(choice, str) else name
        if choice is not False and kept.setdefault(new, name) != name:
            raise ValueError(f"For '{operator}', both {kept[new]!r} and {name!r} would be named {new!r}.")
    return kept


def unified_safetensors(
    src_dir: FileName,
    src_strategy_file: FileName,
    dst_dir: FileName,
    merge_with_redundancy: bool = True,
    file_suffix: str | None = None,
    max_process_num: int = 64,
    choice_func: Callable[[str], str | bool] | None = None,
    split_dst_file: tuple[int, ...] = (),
) -> None:
    """Merges the ranks' safetensors into at most `max_process_num` files, one after another.

    Each slice is taken from any rank that has it, so `merge_with_redundancy` need not be told.
    `split_dst_file=(k, n)` writes only the k-th of n partitions of the files, counted from 1.
    """
    operator = "unified_safetensors"
    folder, destination = as_folder(operator, "src_dir", src_dir), as_path(operator, "dst_dir", dst_dir)
    most = checks.integer(operator, "max_process_num", max_process_num, 1)
    partition = checks.integers(operator, "split_dst_file", split_dst_file or (1, 1), 1)
    if len(partition) != 2 or partition[0] > partition[1]:
        raise ValueError(
            f"For '{operator}', 'split_dst_file' must be (k, n) with k <= n, but got {partition}."
        )
    strategy = Strategy.read(operator, "src_strategy_file", src_strategy_file)
    shards = Shards.in_folder(operator, strategy, folder, file_suffix or "", ("safetensors",))
    whole = shards.for_rank(Strategy(operator, {}), 0)
    unlisted = {name: name for name in whole if name not in strategy.layouts}
    kept = renamed(operator, whole, lambda name: name in unlisted or choice_func is None or choice_func(name))
    listed = sorted(kept.keys() - unlisted)
    parts = {f"part{at}.safetensors": listed[at::most] for at in range(min(most, len(listed)))}
    files = list(parts.items())[partition[0] - 1 :: partition[1]] + (
        [(_UNLISTED, list(unlisted))] if unlisted else []
    )
    drafts = (
        (destination / file, Deferred({new: partial(whole.__getitem__, kept[new]) for new in names}), "")
        for file, names in files
    )
    index = {
        "metadata": {"total_size": sum(shards.whole_bytes(kept[new]) for new in listed)},
        "weight_map": {name: file for file, names in parts.items() for name in names},
    }
    destination.mkdir(parents=True, exist_ok=True)
    with atomic_write(destination / _INDEX) as temporary:
        temporary.write_text(json.dumps(index, indent=4))
        with drafted_files(operator, drafts):
            # While the parts are being exchanged, old and new ones must not pass for one checkpoint.
            (destination / _INDEX).unlink(missing_ok=True)
        if not unlisted:
            # It is not in the index, so one from an earlier merge would be taken for ours.
            (destination / _UNLISTED).unlink(missing_ok=True)


def _indexed(operator: str, index: Path) -> dict[str, str]:
    try:
        document = json.loads(index.read_bytes())
        files = dict(document.get("weight_map", document))
        if all(Path(file).name == file for file in files.values()):
            return files
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise ValueError(f"For '{operator}', {str(index)!r} does not map names to files in its folder.")


def open_unified(operator: str, folder: Path) -> Deferred:
    """The tensors of a unified folder, or of one that has a single safetensors file and no index."""
    indexes = [folder / _INDEX] if (folder / _INDEX).is_file() else list(folder.glob("*.json"))
    plain = [path for path in folder.glob("*.safetensors") if path.name != _UNLISTED]
    if len(indexes) == 1:
        files = _indexed(operator, indexes[0])
        opened = {file: open_records(folder / file) for file in sorted(set(files.values()))}
        sources = {name: opened[file] for name, file in files.items()}
        if lost := [name for name, records in sources.items() if name not in records]:
            raise ValueError(f"For '{operator}', {str(folder / files[lost[0]])!r} lacks {lost[0]!r}.")
    elif len(plain) == 1:
        records = open_records(plain[0])
        sources = dict.fromkeys(records, records)
    else:
        raise ValueError(
            f"For '{operator}', {str(folder)!r} has no {_INDEX}. Make it with unified_safetensors."
        )
    if (folder / _UNLISTED).is_file():
        records = open_records(folder / _UNLISTED)
        sources = dict.fromkeys(records, records) | sources
    return Deferred({name: partial(records.__getitem__, name) for name, records in sources.items()})
