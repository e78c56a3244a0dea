"""A *set* is the files in which the ranks each save their slices of one checkpoint.

Each file's note lists how every tensor is split, so a set needs no strategy file. A tensor is read from it in
any other split, one stored slice at a time.
"""

import json
import re
import secrets
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from zoospore._core.conversion import share
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.lazy_data import Key, Region, Source
from zoospore._distributed import groups
from zoospore._distributed.layouts import Axis, Split
from zoospore._eager.tensor.tiles import extent, within
from zoospore.train._files import FORMATS, Opened

_DTYPES = {dtype._label: torch_dtype for torch_dtype, dtype in FROM_TORCH.items()}
#: How often this job has saved each set.
_saves = Counter[str]()


class Table(NamedTuple):
    """What one file says of its set."""

    #: The same in all files that were saved together.
    stamp: str
    rank: int
    size: int
    splits: dict[str, Split]
    dtypes: dict[str, torch.dtype]
    #: Whether, of the ranks that hold the same slice, only one has saved it.
    is_sparse: bool

    def encoded(self) -> str:
        splits = {
            name: [*split[:3], split.stage and [split.stage.start, split.stage.stop]]
            for name, split in self.splits.items()
        }
        dtypes = {name: FROM_TORCH[dtype]._label for name, dtype in self.dtypes.items()}
        return json.dumps(self._asdict() | {"splits": splits, "dtypes": dtypes}, separators=(",", ":"))

    def saver(self, name: str, rank: int) -> int:
        """The rank whose file has the slice at this rank's position. They take turns, by the name."""
        twins = self.splits[name].twins(rank, self.size)
        return rank if rank in twins and not self.is_sparse else twins[sum(name.encode()) % len(twins)]


def table_of(file: Opened) -> Table | None:
    """None for a file that is whole by itself."""
    if not file.table:
        return None
    fields = json.loads(file.table)
    splits = {
        name: Split(
            tuple(shape),
            tuple(tuple(Axis(*axis) for axis in axes) for axes in spec),
            tuple(Axis(*axis) for axis in shards),
            stage and range(*stage),
        )
        for name, (shape, spec, shards, stage) in fields["splits"].items()
    }
    dtypes = {name: _DTYPES[dtype] for name, dtype in fields["dtypes"].items()}
    return Table(**fields | {"splits": splits, "dtypes": dtypes})


def _for_rank(path: Path, old: int, new: object) -> Path:
    """The path with `rank_N`, in the name of the file or of its folder, for another rank."""
    renamed = (re.sub(rf"(?<=rank_){old}(?![0-9])", str(new), name) for name in (path.parent.name, path.name))
    return path.parent.parent.joinpath(*renamed)


def new_table(path: Path, splits: dict[str, Split], dtypes: dict[str, torch.dtype], is_sparse: bool) -> Table:
    rank, size, *_ = groups.place()
    _saves[name := _for_rank(path, rank, "N").name] += 1
    store = groups.find("save_checkpoint", None).store
    job = store.compare_set("job", "", secrets.token_hex(8)).decode() if store else ""
    return Table(f"{job} {_saves[name]}", rank, size, splits, dtypes, is_sparse)


def has_ranks(folder: Path) -> bool:
    return (folder / "rank_0").is_dir()


def newest_whole(folder: Path, opening: Callable[[Path], Opened]) -> Opened | None:
    """Rank 0's file of the newest set below `folder` of which no rank's is missing."""
    files = [path for format in FORMATS for path in (folder / "rank_0").glob(f"*.{format}")]
    for path in sorted(files, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        table = table_of(first := opening(path))
        if table is None or all(_for_rank(path, 0, rank).is_file() for rank in range(table.size)):
            return first
    return None


class Set:
    """It opens another rank's file when it first needs something of it."""

    def __init__(self, file: Opened, table: Table, opening: Callable[[Path], Opened]) -> None:
        self.table, self._first, self._opening = table, file, opening
        self._files = {table.rank: file}

    def file(self, rank: int) -> Opened:
        if rank not in self._files:
            file = self._opening(_for_rank(self._first.path, self.table.rank, rank))
            if (table := table_of(file)) is None or table[:3] != (self.table.stamp, rank, self.table.size):
                raise ValueError(
                    f"{str(file.path)!r} and {str(self._first.path)!r} were not saved together: a job "
                    "ended while it replaced them. Move both away, so that an earlier set is loaded."
                )
            self._files[rank] = file
        return self._files[rank]

    def _read(self, name: str, _: Key, region: Region) -> torch.Tensor:
        split, result = (
            self.table.splits[name],
            torch.empty(extent(region), dtype=self.table.dtypes[name], device="cpu"),
        )
        ranks, done = split.stage or range(self.table.size), set[tuple[int, ...]]()
        for rank in sorted(ranks, key=lambda rank: rank != groups.place().rank):
            held = split.region(rank)
            meets = all(a.start < b.stop and b.start < a.stop for a, b in zip(held, region, strict=True))
            if meets and (corner := tuple(part.start for part in held)) not in done:
                done.add(corner)
                stored = np.asarray(self.file(self.table.saver(name, rank))[name])
                result[within(region, held)] = share(stored)[within(held, region)]
        return result

    def source(self, name: str) -> Source:
        """For one of the table's tensors."""
        return Source(
            self.table.splits[name].shape, self.table.dtypes[name], partial(self._read, name), is_stored=True
        )
