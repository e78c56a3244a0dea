"""Reading MindRecord files by row number."""

import bisect
import io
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
from numpy.typing import NDArray

from zoospore._formats.mindrecord import encryption, fields
from zoospore._formats.mindrecord.fields import LENGTH
from zoospore._formats.mindrecord.header import Header, Page
from zoospore._formats.mindrecord.transaction import Parts, committed_parts, index_of
from zoospore._formats.records import Damaged
from zoospore._formats.scratch import OnDisk, Opened, Scratch, Storage

PathLike = str | os.PathLike[str]
LARGEST_HEADER = 2**27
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


def _pages(header: Header, kind: str) -> list[Page]:
    return [page for page in header["page"] or () if page["page_type"] == kind]


def _header(file: BinaryIO, is_decrypted: bool) -> Header:
    (length,) = LENGTH.unpack(file.read(LENGTH.size).ljust(LENGTH.size, b"\0"))
    if not 0 < length <= LARGEST_HEADER:
        raise Damaged(
            "it decrypts to something without a header, so the key or the function is wrong"
            if is_decrypted
            else "it has no header; it is another kind of file, encrypted, or was never committed"
        )
    header: Header = json.loads(file.read(length))
    return header


def _indexed_places(database: Path, decrypted: Scratch | None) -> NDArray[np.int64]:
    name = f"{database.resolve().as_uri()}?immutable=1" if decrypted is None else ":memory:"
    with closing(sqlite3.connect(name, uri=True)) as index:
        if decrypted is not None:
            index.deserialize(decrypted.read_at(0, decrypted.size))
        found = index.execute(f"SELECT {_PLACES} FROM INDEXES ORDER BY ROW_ID")
        return np.fromiter(itertools.chain.from_iterable(found), np.int64).reshape(-1, 2, 3)


def _fill_the_pages(places: NDArray[np.int64], header: Header) -> bool:
    """Whether these are as many rows as the header counts, with as many bytes in each page."""
    rows = sum(page["end_row_id"] - page["start_row_id"] for page in _pages(header, "BLOB_DATA"))
    sizes = {page["page_id"]: page["page_size"] for page in header["page"] or () if page["page_size"]}
    page_ids, starts, ends = places.reshape(-1, 3).T
    used, which = np.unique(page_ids, return_inverse=True)
    filled = dict(zip(used.tolist(), np.bincount(which, ends - starts).tolist(), strict=True))
    return len(places) == rows and filled == sizes


def _walked_places(file: BinaryIO, header: Header) -> NDArray[np.int64]:
    """What the index should say: each part of a row starts with its length."""

    def walk(page: Page, start: int, count: int) -> Iterator[int]:
        for _ in range(count):
            file.seek(header["header_size"] + page["page_id"] * header["page_size"] + start)
            if len(length := file.read(LENGTH.size)) < LENGTH.size:
                raise Damaged("it is truncated")
            yield from (page["page_id"], start, start := start + LENGTH.size + LENGTH.unpack(length)[0])
            if start > page["page_size"]:
                raise Damaged("a row runs past the end of its page")

    raws = {
        group["id"]: (page, group["offset"])
        for page in _pages(header, "RAW_DATA")
        for group in page["row_group_ids"]
    }
    groups = [np.empty((0, 2, 3), np.int64)]
    for blob in sorted(_pages(header, "BLOB_DATA"), key=lambda page: page["start_row_id"]):
        count = blob["end_row_id"] - blob["start_row_id"]
        parts = walk(*raws[blob["page_type_id"]], count), walk(blob, 0, count)
        groups.append(np.stack([np.fromiter(part, np.int64).reshape(-1, 3) for part in parts], 1))
    return np.concatenate(groups)


class Shard:
    """One file: its header, and where each row's two parts lie.

    The header says which rows there are. An index that is older or newer than it is not used.
    """

    def __init__(self, path: Path, parts: Parts) -> None:
        self.path, self._pages = path, parts.pages
        with _named(path):
            has_index = parts.database.is_file()
            self.is_encrypted = encryption.has_key() or (
                has_index and encryption.is_encrypted(parts.database)
            )
            self._plain = encryption.decrypted(parts.pages) if self.is_encrypted else None
            with parts.header.open("rb") if self._plain is None else self._open() as file:
                self.header = _header(file, self.is_encrypted)
            described = self.header["schema"][0]
            self.fields, self._blobs = fields.checked_schema(described["schema"]), described["blob_fields"]
            self.indexed = [entry["index_field"] for entry in self.header["index_fields"] or ()]
            self.siblings = [Path(name).name for name in self.header["shard_addresses"]]
            if not has_index:
                raise Damaged(f"its index {index_of(path).name!r} is missing")
            self._plain_index = encryption.decrypted(parts.database) if self.is_encrypted else None
            self._status, places = parts.pages.stat(), _indexed_places(parts.database, self._plain_index)
            self.has_its_index = _fill_the_pages(places, self.header)
            if not self.has_its_index:
                with self._open() as file:
                    places = _walked_places(file, self.header)
            pages = self.header["header_size"] + places[..., :1] * self.header["page_size"]
            self._spans = pages + places[..., 1:]
            if (
                (places < 0).any()
                or (np.diff(self._spans) < LENGTH.size).any()
                or (self._spans > self.content().size).any()
            ):
                raise Damaged("it is truncated, or its index belongs to another file")

    def __len__(self) -> int:
        return len(self._spans)

    def places(self, row: int) -> list[list[int]]:
        """For each of the row's two parts: its page, and its start and end in that."""
        spans = (self._spans[row] - self.header["header_size"]).tolist()
        size = self.header["page_size"]
        return [[start // size, start % size, start % size + end - start] for start, end in spans]

    def content(self) -> Storage:
        """The file's plain bytes."""
        return self._plain or OnDisk(self._pages)

    def index(self) -> bytes:
        """The plain bytes of the index."""
        database = self._plain_index or OnDisk(index_of(self.path))
        return database.read_at(0, database.size)

    def _open(self) -> BinaryIO:
        if self._plain is not None:
            return io.BufferedReader(Opened(self._plain), 1)
        if self._pages is not self.path and not self._pages.exists():
            self._pages = self.path
        file = open(self._pages, "rb", buffering=0)  # noqa: SIM115
        # An append changes only the time, and some file systems change only the number.
        status = os.fstat(file.fileno())
        if status.st_ino != self._status.st_ino and status.st_mtime_ns != self._status.st_mtime_ns:
            file.close()
            raise Damaged("it has been replaced since it was opened")
        return file

    def _part(self, file: BinaryIO, row: int, which: int) -> memoryview:
        start, end = self._spans[row, which].tolist()
        file.seek(start)
        data = file.read(end - start)
        if len(data) != end - start or LENGTH.unpack_from(data)[0] != end - start - LENGTH.size:
            raise Damaged(f"row {row} is not where its index says: one of the two has changed")
        return memoryview(data)[LENGTH.size :]

    def row(self, at: int, names: Collection[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        with _named(self.path), self._open() as file:
            if any(name not in self._blobs for name in names):
                values |= fields.read_scalars(bytes(self._part(file, at, 0)))
            if any(name in self._blobs for name in names):
                compressed = self.header["version"] != "2.0"
                values |= fields.read_blob(
                    self._part(file, at, 1), self.fields, self._blobs, names, compressed
                )
            return {name: values[name] for name in names}


def _shards(paths: Sequence[Path]) -> list[Shard]:
    return list(map(Shard, paths, committed_parts(paths)))


def _with_siblings(shard: Shard) -> list[Shard]:
    if len(shard.siblings) < 2:
        return [shard]
    with _named(shard.path):
        if shard.path.name not in shard.siblings:
            raise Damaged(f"it was written as one of {shard.siblings}, and has been renamed")
        others = _shards([shard.path.with_name(name) for name in shard.siblings if name != shard.path.name])
        if strangers := [other.path.name for other in others if other.siblings != shard.siblings]:
            raise Damaged(f"{strangers[0]!r}, which was written with it, has been overwritten since")
    others.insert(shard.siblings.index(shard.path.name), shard)
    return others


class Table:
    """The rows of a list of files; or, given one name, of all the files that were written with it."""

    def __init__(self, files: PathLike | Sequence[PathLike]) -> None:
        paths = [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))
        if not paths:
            raise ValueError("At least one MindRecord file is needed.")
        self.shards = _shards([path.absolute() for path in paths])
        first = self.shards[0]
        if isinstance(files, str | os.PathLike):
            self.shards = _with_siblings(first)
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
