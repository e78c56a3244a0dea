"""Converting checkpoints between `.ckpt` and safetensors."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from zoospore import _progress
from zoospore._formats.records import Deferred
from zoospore.train._checkpoints import FileName
from zoospore.train._files import counted, open_records, write_records


def convert(source: Path, target: Path, name_map: Mapping[str, str] | None = None) -> None:
    """Rewrites a checkpoint in the format that the suffix of `target` names."""
    records, renamed = open_records(source), name_map or {}
    converted = Deferred({renamed.get(name, name): partial(records.__getitem__, name) for name in records})
    if len(converted) < len(records):
        raise ValueError(f"'name_map' gives several tensors of {str(source)!r} one name.")
    with counted(target, converted) as shown:
        write_records(target, shown, records.note)


def _convert_all(
    suffixes: tuple[str, str],
    file_path: FileName,
    save_path: FileName | None,
    name_map: Mapping[str, str] | None,
    pattern: str | None,
) -> None:
    (old, new), given = suffixes, Path(file_path)
    if not (given.is_dir() or (given.is_file() and given.suffix == old)):
        raise ValueError(f"Expected a folder or a {old} file, but got {str(given)!r}.")
    if save_path is not None and Path(save_path).is_file():
        raise ValueError(f"'save_path' must be a folder, but {str(save_path)!r} is a file.")
    root, sources = (given, sorted(given.rglob(f"*{old}"))) if given.is_dir() else (given.parent, [given])
    sources = [source for source in sources if pattern is None or re.search(pattern, source.name)]
    with _progress.bar("Converting", "file", len(sources)) as bar:
        for source in sources:
            target = Path(save_path or root, source.relative_to(root)).with_suffix(new)
            target.parent.mkdir(parents=True, exist_ok=True)
            convert(source, target, name_map)
            bar.advance()


def ckpt_to_safetensors(
    file_path: FileName,
    save_path: FileName | None = None,
    name_map: Mapping[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """Converts a file, or all below a folder, into `save_path` or else beside each. One process does it."""
    _convert_all((".ckpt", ".safetensors"), file_path, save_path, name_map, file_name_regex)


def safetensors_to_ckpt(
    file_path: FileName,
    save_path: FileName | None = None,
    name_map: Mapping[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """The reverse of `ckpt_to_safetensors`."""
    _convert_all((".safetensors", ".ckpt"), file_path, save_path, name_map, file_name_regex)
