"""Reading MindRecord files by row number."""

import bisect
import itertools
import json
import os
import sqlite3
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from zoospore._formats.mindrecord import fields
from zoospore._formats.records import Damaged

PathLike = str | os.PathLike[str]
LARGEST_HEADER = 2**27
LENGTH = struct.Struct("<Q")
_PLACES = (
    "PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END, PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END"
)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except (Damaged, OSError, sqlite3.Error) as error:
        raise RuntimeError(f"The MindRecord file {str(path)!r} cannot be read: {error}.") from None
    except (LookupError, OverflowError, RecursionError, TypeError, ValueError, struct.error) as error:
        raise RuntimeError(f"The MindRecord file {str(path)!r} is damaged: {error!r}.") from None


def index_of(path: Path) -> Path:
    return path.with_name(path.name + ".db")


class Shard:
    """One file: its header, and where each row's two parts lie."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _named(path):
            with path.open("rb") as file:
                (length,) = LENGTH.unpack(file.read(8).ljust(8, b"\0"))
                if not 0 < length <= LARGEST_HEADER:
                    raise Damaged(
                        "it has no header; it is another kind of file, encrypted, or was never committed"
                    )
                self.header: dict[str, Any] = json.loads(file.read(length))
            described = self.header["schema"][0]
            self.fields, self._blobs = fields.checked_schema(described["schema"]), described["blob_fields"]
            self.indexed = [entry["index_field"] for entry in self.header["index_fields"] or ()]
            self.siblings = [path.with_name(Path(name).name) for name in self.header["shard_addresses"]]
            if not index_of(path).is_file():
                raise Damaged(f"its index {index_of(path).name!r} is missing")
            with closing(
                sqlite3.connect(f"{index_of(path).resolve().as_uri()}?immutable=1", uri=True)
            ) as index:
                found = index.execute(f"SELECT {_PLACES} FROM INDEXES ORDER BY ROW_ID")
                places = np.fromiter(itertools.chain.from_iterable(found), np.int64).reshape(-1, 2, 3)
            pages = self.header["header_size"] + places[..., :1] * self.header["page_size"]
            self._spans = pages + places[..., 1:] + [LENGTH.size, 0]
            if (
                (places < 0).any()
                or (np.diff(self._spans) < 0).any()
                or (self._spans > path.stat().st_size).any()
            ):
                raise Damaged("it is truncated, or its index belongs to another file")

    def __len__(self) -> int:
        return len(self._spans)

    def _part(self, file: BinaryIO, row: int, which: int) -> bytes:
        start, end = self._spans[row, which].tolist()
        file.seek(start)
        return file.read(end - start)

    def row(self, at: int, names: Collection[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        with _named(self.path), open(self.path, "rb", buffering=0) as file:
            if any(name not in self._blobs for name in names):
                values |= fields.read_scalars(self._part(file, at, 0))
            if any(name in self._blobs for name in names):
                compressed = self.header["version"] != "2.0"
                values |= fields.read_blob(
                    self._part(file, at, 1), self.fields, self._blobs, names, compressed
                )
            return {name: values[name] for name in names}


class Table:
    """The rows of a list of files; or, given one name, of all the files that were written with it."""

    def __init__(self, files: PathLike | Sequence[PathLike]) -> None:
        paths = [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))
        if not paths:
            raise ValueError("At least one MindRecord file is needed.")
        self.shards = [Shard(path.absolute()) for path in paths]
        first = self.shards[0]
        if isinstance(files, str | os.PathLike) and len(first.siblings) > 1:
            self.shards = [first if path == first.path else Shard(path) for path in first.siblings]
        self.fields, self.indexed = first.fields, first.indexed
        if unlike := [shard.path for shard in self.shards if shard.fields != self.fields]:
            raise RuntimeError(
                f"The MindRecord files {str(first.path)!r} and {str(unlike[0])!r} differ in schema."
            )
        self._starts = [0, *itertools.accumulate(map(len, self.shards))]

    def __len__(self) -> int:
        return self._starts[-1]

    def chosen(self, names: Sequence[str] | None) -> list[str]:
        """These fields, or all."""
        if absent := [name for name in names or () if name not in self.fields]:
            raise RuntimeError(f"The MindRecord file has no field {absent[0]!r}, only {list(self.fields)}.")
        return list(names or self.fields)

    def row(self, at: int, names: Collection[str]) -> dict[str, Any]:
        if not 0 <= at < len(self):
            raise RuntimeError(f"The {len(self)} rows of the MindRecord files have no index {at}.")
        shard = bisect.bisect_right(self._starts, at) - 1
        return self.shards[shard].row(at - self._starts[shard], names)

    def column(self, name: str) -> list[Any]:
        names = self.chosen([name])
        return [self.row(at, names)[name] for at in range(len(self))]
