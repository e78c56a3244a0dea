"""Changing several MindRecord files, and the index of each, all or nothing.

What is new is staged in a hidden folder beside them. Renaming that folder is the commit, after which its
content is moved into place. If the writer dies before the commit, the files are as they were. If it dies
after, readers look into the folder for what has not moved yet, and the next writer finishes the job.
"""

import os
import re
import secrets
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zoospore._core.files import flush_to_disk
from zoospore._formats.mindrecord.fields import LENGTH

#: A folder's suffix is its state. The last two are committed: whole files move, or only their headers.
_WRITING, _DISCARDED, _REPLACING, _EXTENDING = ".writing", ".discarded", ".replacing", ".extending"
_FOLDER = re.compile(r"\.zoospore-[0-9a-f]{16}\.(writing|discarded|replacing|extending)")
_DATA, _INDEX, _OLD_INDEX = ".new", ".idx", ".old"


class Parts(NamedTuple):
    """The files that hold a shard's header, its pages and its index."""

    header: Path
    pages: Path
    database: Path


def index_of(path: Path) -> Path:
    return path.with_name(path.name + ".db")


def _staged(folder: Path, path: Path, suffix: str) -> Path:
    return folder / (path.name + suffix)


def _folders(parent: Path, *states: str) -> list[Path]:
    names = os.listdir(parent) if parent.is_dir() else []
    return [parent / name for name in names if name.endswith(states) and _FOLDER.fullmatch(name)]


def _prefix(path: Path) -> str:
    return f".zoospore-{zlib.crc32(os.fsencode(path.name)):08x}"


def _new_name(first: Path, state: str) -> Path:
    return first.with_name(f"{_prefix(first)}{secrets.token_hex(4)}{state}")


def _concerning(paths: Sequence[Path], *states: str) -> list[Path]:
    """The folders of other writers of any of these files."""
    return [
        folder
        for folder in _folders(paths[0].parent, *states)
        if folder.name.startswith(_prefix(paths[0]))
        or any(_staged(folder, path, _INDEX).exists() for path in paths)
    ]


def committed_parts(paths: Sequence[Path]) -> list[Parts]:
    """Where the last committed content of each shard is."""
    folders = {parent: _folders(parent, _REPLACING, _EXTENDING) for parent in {path.parent for path in paths}}

    def parts(path: Path) -> Parts:
        for folder in folders[path.parent]:
            if (index := _staged(folder, path, _INDEX)).exists():
                header = data if (data := _staged(folder, path, _DATA)).exists() else path
                return Parts(header, header if folder.suffix == _REPLACING else path, index)
        return Parts(path, path, index_of(path))

    return list(map(parts, paths))


def _move_into_place(folder: Path) -> None:
    """Can be repeated. The indexes leave first and arrive last, so that MindSpore never reads a mixture."""
    paths = [folder.with_name(index.stem) for index in sorted(folder.iterdir()) if index.suffix == _INDEX]
    for path in paths:
        if index_of(path).exists():
            index_of(path).replace(_staged(folder, path, _OLD_INDEX))
    for path in paths:
        if not (data := _staged(folder, path, _DATA)).exists():
            continue
        if folder.suffix == _REPLACING:
            data.replace(path)
        elif path.exists():
            with data.open("rb") as staged, path.open("r+b") as file:
                length = staged.read(LENGTH.size)
                file.write(length + staged.read(LENGTH.unpack(length)[0]))
            flush_to_disk(path)
    for path in paths:
        _staged(folder, path, _INDEX).replace(index_of(path))
    shutil.rmtree(folder)


def finish_commits(paths: Sequence[Path]) -> None:
    """Completes what a writer of these files had committed when it died."""
    for folder in _concerning(paths, _REPLACING, _EXTENDING):
        # Under a new name it is out of that writer's reach, should it be alive after all.
        _move_into_place(folder.rename(_new_name(paths[0], folder.suffix)))


def _discard(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(folder.with_suffix(_DISCARDED)))


class Transaction:
    """Takes the files over from any writer that has not committed: it cannot be told from a dead one."""

    def __init__(self, paths: Sequence[Path]) -> None:
        for folder in _concerning(paths, _WRITING, _DISCARDED):
            _discard(folder)
        self._paths, self._folder, self._process = paths, _new_name(paths[0], _WRITING), os.getpid()
        self._folder.mkdir()
        for path in paths:
            self.index(path).touch()
            self.data(path).touch()

    def data(self, path: Path) -> Path:
        return _staged(self._folder, path, _DATA)

    def index(self, path: Path) -> Path:
        return _staged(self._folder, path, _INDEX)

    def is_open(self) -> bool:
        return self._folder.exists()

    def discard(self) -> None:
        """Does nothing after the commit, or in a forked child."""
        if os.getpid() == self._process:
            _discard(self._folder)

    def commit(self, extending: bool) -> None:
        for path in self._paths:
            for staged, target in (self.data(path), path), (self.index(path), index_of(path)):
                flush_to_disk(staged)
                if target.exists():
                    shutil.copymode(target, staged)
        state = _EXTENDING if extending else _REPLACING
        _move_into_place(self._folder.rename(self._folder.with_suffix(state)))
