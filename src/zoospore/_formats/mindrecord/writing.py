"""Writing MindRecord files.

Each blob page holds one group of rows, whose scalars lie together in one raw page. Pages are not filled up,
so the files are sparse. Rows that are appended go to new pages, which count once the header lists them.
An encrypted file cannot be extended, and is written anew.
"""

import json
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoospore._core import checks
from zoospore._core.files import flush_to_disk
from zoospore._formats.mindrecord import encryption, fields
from zoospore._formats.mindrecord.errors import MRMDefineIndexError, ParamTypeError, ParamValueError
from zoospore._formats.mindrecord.fields import LENGTH
from zoospore._formats.mindrecord.header import Header, IndexField, Page, Schema
from zoospore._formats.mindrecord.reading import LARGEST_HEADER, PathLike, Shard, Table
from zoospore._formats.mindrecord.staging import SecretStaging, Staging
from zoospore._formats.mindrecord.transaction import Transaction, finish_commits, index_of
from zoospore._formats.scratch import Assembled, Extent, InMemory

_PLACES = (
    "ROW_ID PAGE_ID_RAW PAGE_OFFSET_RAW PAGE_OFFSET_RAW_END ROW_GROUP_ID PAGE_ID_BLOB PAGE_OFFSET_BLOB "
    "PAGE_OFFSET_BLOB_END"
)
_SQL_TYPES = {"string": "TEXT", "int32": "INTEGER", "int64": "INTEGER", "float32": "REAL", "float64": "REAL"}
_ENTRIES_HELD, _BYTES_COPIED, _MOST_SHARDS = 4096, 2**22, 1000
#: A row's scalars, and its two parts.
_Encoded = tuple[dict[str, object], bytes, bytes]


class Status(IntEnum):
    """What the methods that write return. A failure is raised, so it is always SUCCESS."""

    SUCCESS = 0
    FAILED = 1


SUCCESS, FAILED = Status.SUCCESS, Status.FAILED


class _Output:
    """One file that is being written. Its new pages and its index are staged in a transaction."""

    def __init__(self, path: Path, header: Header, transaction: Transaction, rows: int = 0) -> None:
        self.path, self.header, self.rows = path, header, rows
        self._data = transaction.data(path)
        self._old: Shard | None = None
        self._staging = (SecretStaging if encryption.has_key() else Staging)(
            self._data, transaction.index(path)
        )
        self._old_pages = len(header["page"])
        self._keys = [key["index_field"] for key in header["index_fields"] or ()]
        self._raw: Page | None = None
        self._blob: Page | None = None
        self._entries: list[list[Any]] = []

    def start_from(self, shard: Shard) -> None:
        """Takes over the index of the rows that are there, or makes it anew."""
        self._old = shard
        if shard.has_its_index:
            self._staging.start_index(shard.index())
            return
        groups = {page["page_id"]: page["page_type_id"] for page in self.header["page"]}
        for at in range(len(shard)):
            raw, blob = shard.places(at)
            self._enter(at, raw, groups[blob[0]], blob, shard.row(at, self._keys))
            self.write_index(_ENTRIES_HELD)

    def _enter(
        self, row: int, raw: list[int], group: int, blob: list[int], scalars: dict[str, object]
    ) -> None:
        self._entries.append(
            [row, *raw, group, *blob, *(item for key in self._keys for item in (0, scalars[key]))]
        )

    def _start_of(self, page_id: int) -> int:
        return int(self.header["header_size"] + page_id * self.header["page_size"])

    def _new_page(self, kind: str, first_row: int) -> Page:
        pages = self.header["page"]
        page: Page = {
            "page_id": len(pages),
            "page_type": kind,
            "page_type_id": sum(page["page_type"] == kind for page in pages),
            "page_size": 0,
            "shard_id": self.header["shard_id"],
            "start_row_id": first_row,
            "end_row_id": first_row,
            "row_group_ids": [{"id": 0, "offset": 0}] if kind == "BLOB_DATA" else [],
        }
        pages.append(page)
        return page

    def _pages_for(self, raw: bytes, blob: bytes) -> tuple[Page, Page]:
        room = self.header["page_size"] - LENGTH.size
        raw_page = self._raw if self._raw and self._raw["page_size"] + len(raw) <= room else None
        if not (raw_page and self._blob and self._blob["page_size"] + len(blob) <= room):
            self._blob = self._new_page("BLOB_DATA", self.rows)
            self._raw = raw_page = raw_page or self._new_page("RAW_DATA", 0)
            raw_page["row_group_ids"].append(
                {"id": self._blob["page_type_id"], "offset": raw_page["page_size"]}
            )
        return raw_page, self._blob

    def undoer(self) -> Callable[[], None]:
        """A function that forgets the rows that are written from now on."""
        current = [
            (page, page.copy(), len(page["row_group_ids"])) for page in (self._raw, self._blob) if page
        ]
        state, pages, entries = (
            (self._raw, self._blob, self.rows),
            len(self.header["page"]),
            len(self._entries),
        )

        def undo() -> None:
            self._raw, self._blob, self.rows = state
            del self.header["page"][pages:], self._entries[entries:]
            for page, before, groups in current:
                page.update(before)
                del page["row_group_ids"][groups:]

        return undo

    def write(self, rows: Sequence[_Encoded]) -> None:
        with self._staging.open_pages() as file:
            for scalars, raw, blob in rows:
                pages, places = self._pages_for(raw, blob), []
                for page, part in zip(pages, (raw, blob), strict=True):
                    start = page["page_size"]
                    file.seek(self._start_of(page["page_id"] - self._old_pages) + start)
                    page["page_size"] += file.write(LENGTH.pack(len(part)) + part)
                    places.append([page["page_id"], start, page["page_size"]])
                self._enter(self.rows, places[0], pages[1]["page_type_id"], places[1], scalars)
                self.rows = pages[1]["end_row_id"] = self.rows + 1

    def write_index(self, least: int = 0) -> None:
        """Moves the entries from memory to the index, if there are at least so many."""
        if len(self._entries) < least:
            return
        schema, names = self.header["schema"][0]["schema"], self._keys
        columns = [f"{name} INT NOT NULL" for name in _PLACES.split()]
        for at, name in enumerate(names):
            columns += [f"INC_{at} INT", f'"{name}_0" {_SQL_TYPES[schema[name]["type"]]}']
        key = ", ".join(["ROW_ID", *(f"INC_{at}" for at in range(len(names)))])
        with self._staging.open_index() as index:
            index.execute(f"CREATE TABLE IF NOT EXISTS INDEXES({', '.join(columns)}, PRIMARY KEY({key}))")
            index.executemany(f"INSERT INTO INDEXES VALUES({', '.join('?' * len(columns))})", self._entries)
            index.execute("CREATE TABLE IF NOT EXISTS SHARD_NAME(NAME TEXT NOT NULL)")
            index.execute("DELETE FROM SHARD_NAME")
            index.execute("INSERT INTO SHARD_NAME VALUES(?)", [self.path.name])
        self._entries = []

    @property
    def is_rewritten(self) -> bool:
        """Whether the commit makes a whole file from what is staged and from the old pages."""
        return encryption.has_key() or isinstance(self._staging, SecretStaging)

    def _whole(self, header: bytes) -> Assembled:
        extents, staged = [Extent(0, len(header), InMemory(header), 0)], self._staging.pages()
        for page in self.header["page"]:
            start, size = self._start_of(page["page_id"]), page["page_size"]
            if self._old is not None and page["page_id"] < self._old_pages:
                extents.append(Extent(start, size, self._old.content(), start))
            else:
                extents.append(Extent(start, size, staged, self._start_of(page["page_id"] - self._old_pages)))
        return Assembled(extents, self.header["header_size"])

    def complete(self) -> None:
        """Stages the header and the rest of the index."""
        text = json.dumps(self.header, separators=(",", ":")).encode()
        if LENGTH.size + len(text) > self.header["header_size"]:
            raise RuntimeError(f"The header takes {len(text)} bytes, more than it may. Call set_header_size.")
        self.write_index()
        if self.is_rewritten:
            self._staging.store(self._whole(LENGTH.pack(len(text)) + text))
            return
        with self._data.open("r+b") as file:
            file.write(LENGTH.pack(len(text)) + text)
            file.truncate(max(file.seek(0, os.SEEK_END), self.header["header_size"]))

    def extend(self) -> None:
        """Copies the new pages behind the old ones, where no header lists them yet."""
        with self._data.open("rb") as staged, self.path.open("r+b") as file:
            for page in self.header["page"][self._old_pages :]:
                staged.seek(self._start_of(page["page_id"] - self._old_pages))
                file.seek(self._start_of(page["page_id"]))
                for start in range(0, page["page_size"], _BYTES_COPIED):
                    file.write(staged.read(min(_BYTES_COPIED, page["page_size"] - start)))
        flush_to_disk(self.path)


def _versions(paths: Sequence[Path]) -> list[int | None]:
    """These change with any program's commit."""
    return [index.stat().st_mtime_ns if index.exists() else None for index in map(index_of, paths)]


class FileWriter:
    """Writes rows as MindRecord files, which `dataset.MindDataset` reads.

    Call `add_schema`, then `write_raw_data` as often as needed, and then `commit`. Nothing changes before
    that, and then all the files do, even if the program is killed.

    Args:
        file_name: the path. Each file gets an index beside it, with ".db" added to its name.
        shard_num: how many files share the rows. If there are several, each has its number after the name.
        overwrite: whether files of those names may be replaced.

    Examples:
        >>> writer = ms.mindrecord.FileWriter("rows.mindrecord")
        >>> _ = writer.add_schema({"label": {"type": "int32"}, "x": {"type": "float32", "shape": [-1]}})
        >>> _ = writer.write_raw_data([{"label": 7, "x": np.ones(3, np.float32)}])
        >>> _ = writer.commit()
        >>> next(ms.dataset.MindDataset("rows.mindrecord").create_dict_iterator())["x"].tolist()
        [1.0, 1.0, 1.0]
    """

    def __init__(self, file_name: PathLike, shard_num: int = 1, overwrite: bool = False) -> None:
        if not isinstance(file_name, str | os.PathLike) or not os.fspath(file_name):
            raise ParamValueError(f"For 'FileWriter', 'file_name' must be a path, but got {file_name!r}.")
        if not isinstance(shard_num, int | np.integer) or not 1 <= shard_num <= _MOST_SHARDS:
            raise ParamValueError(
                f"For 'FileWriter', 'shard_num' must be from 1 to {_MOST_SHARDS}, but got {shard_num!r}."
            )
        if not isinstance(overwrite, bool):
            raise ParamValueError(f"For 'FileWriter', 'overwrite' must be a bool, but got {overwrite!r}.")
        if shard_num > 1 and encryption.has_key():
            raise RuntimeError("For 'FileWriter', encrypted rows go to one file, so 'shard_num' must be 1.")
        suffixes = [f"{at:0{len(str(shard_num - 1))}}" for at in range(shard_num)] if shard_num > 1 else [""]
        self._paths = [Path(f"{os.fspath(file_name)}{suffix}").absolute() for suffix in suffixes]
        self._overwrite, self._header_size, self._page_size = overwrite, 2**24, 2**25
        self._fields: fields.Fields = {}
        self._description = ""
        self._indexed: list[str] = []
        self._outputs: list[_Output] = []
        self._transaction: Transaction | None = None
        self._appending = False
        self._versions: list[int | None] = []

    @classmethod
    def open_for_append(cls, file_name: PathLike) -> Self:
        """A writer that adds rows to this file and those that were written with it."""
        table, writer = Table(file_name), cls(file_name)
        if any(shard.header["version"] == "2.0" for shard in table.shards):
            raise RuntimeError(f"{str(file_name)!r} has the layout of version 2.0, which is only read.")
        writer._paths = [shard.path for shard in table.shards]
        writer._fields, writer._appending = table.fields, True
        return writer

    def _before_writing(self, method: str) -> None:
        if self._transaction or self._appending:
            raise RuntimeError(f"For 'FileWriter', {method} has to come before any rows.")

    def add_schema(self, content: fields.Fields, desc: str | None = None) -> int:
        """`content` has a dict for each field: its "type", and the "shape" of an array. Returns 0."""
        if self._fields:
            raise RuntimeError("For 'FileWriter', a file has only one schema.")
        self._fields, self._description = fields.checked_schema(content), desc or ""
        return 0

    def _scalars(self) -> list[str]:
        return [name for name in self._fields if name not in fields.blob_names(self._fields)]

    def add_index(self, index_fields: list[str]) -> Status:
        """The scalar and string fields that `MindPage` can group by. By default, all of them."""
        self._before_writing("add_index")
        if not isinstance(index_fields, list | tuple) or not all(isinstance(x, str) for x in index_fields):
            raise ParamTypeError(f"For 'add_index', expected a list of names, but got {index_fields!r}.")
        if others := [name for name in index_fields if name not in self._scalars()]:
            raise MRMDefineIndexError(
                f"For 'add_index', {others[0]!r} is none of the fields {self._scalars()}."
            )
        self._indexed += index_fields
        return SUCCESS

    def set_header_size(self, header_size: int) -> Status:
        """The room for the schema and the list of pages: from 16 KiB to 128 MiB."""
        self._before_writing("set_header_size")
        self._header_size = int(
            checks.number_in("FileWriter", "header_size", header_size, 2**14, LARGEST_HEADER)
        )
        return SUCCESS

    def set_page_size(self, page_size: int) -> Status:
        """The size of a page, which bounds that of a row: from 32 KiB to 256 MiB."""
        self._before_writing("set_page_size")
        self._page_size = int(checks.number_in("FileWriter", "page_size", page_size, 2**15, 2**28))
        return SUCCESS

    def _new_header(self, shard_id: int) -> Header:
        indexed: list[IndexField] = [
            {"index_field": name, "schema_id": 0} for name in dict.fromkeys(self._indexed or self._scalars())
        ]
        schema: Schema = {
            "blob_fields": fields.blob_names(self._fields),
            "desc": self._description,
            "schema": self._fields,
        }
        return {
            "version": "3.0",
            "header_size": self._header_size,
            "page_size": self._page_size,
            "compression_size": 0,
            "statistics": None,
            "schema": [schema],
            "index_fields": indexed or None,
            "shard_addresses": [path.name for path in self._paths],
            "shard_id": shard_id,
            "page": [],
        }

    def _check_new(self) -> None:
        if not self._fields:
            raise RuntimeError("For 'FileWriter', add_schema has to come first.")
        if taken := [
            path for path in self._paths if path.is_dir() or (path.exists() and not self._overwrite)
        ]:
            raise RuntimeError(
                f"For 'FileWriter', {str(taken[0])!r} exists. Remove it, or pass overwrite=True."
            )
        if not self._paths[0].parent.is_dir():
            raise RuntimeError(f"For 'FileWriter', the folder {str(self._paths[0].parent)!r} does not exist.")

    def _shards_to_extend(self) -> list[Shard]:
        table = Table(self._paths[0])
        if table.fields != self._fields or [shard.path for shard in table.shards] != self._paths:
            raise RuntimeError(
                f"For 'FileWriter', {str(self._paths[0])!r} has been replaced by another writer."
            )
        return table.shards

    def _begin(self) -> Transaction:
        finish_commits(self._paths)
        if not self._appending:
            self._check_new()
        transaction = Transaction(self._paths)
        weakref.finalize(self, transaction.discard)
        self._versions, self._outputs = _versions(self._paths), []
        if self._appending:
            for shard in self._shards_to_extend():
                header = shard.header | {"page": shard.header["page"] or []}
                self._outputs.append(_Output(shard.path, header, transaction, len(shard)))
                self._outputs[-1].start_from(shard)
        else:
            for at, path in enumerate(self._paths):
                self._outputs.append(_Output(path, self._new_header(at), transaction))
                self._outputs[-1].write_index()
        return transaction

    def _opened(self) -> Transaction:
        self._transaction = self._transaction or self._begin()
        if not self._transaction.is_open():
            raise RuntimeError(
                f"For 'FileWriter', another writer has taken {str(self._paths[0])!r} over meanwhile."
            )
        return self._transaction

    def open_and_set_header(self) -> Status:
        """Starts the writing, as the first rows do too."""
        self._opened()
        return SUCCESS

    def _encoded(self, raw_data: Sequence[Mapping[str, object]]) -> list[_Encoded]:
        rows, blobs = [], fields.blob_names(self._fields)
        room = min(output.header["page_size"] for output in self._outputs) - LENGTH.size
        for at, row in enumerate(raw_data):
            try:
                scalars, raw, blob = fields.encoded(row, self._fields, blobs)
            except ValueError as reason:
                raise ValueError(
                    f"Row {at} of these {len(raw_data)} does not fit the schema of {self._paths[0].name!r}, "
                    f"since {reason}. None of them is written."
                ) from None
            if max(len(raw), len(blob)) > room:
                raise RuntimeError(
                    f"Row {at}, of {len(raw) + len(blob)} bytes, does not fit a page. Call set_page_size."
                )
            rows.append((scalars, raw, blob))
        return rows

    def write_raw_data(
        self, raw_data: Sequence[Mapping[str, object]], parallel_writer: bool = False
    ) -> Status:
        """Partitions the rows among the files: all of them, or none if it raises."""
        if not isinstance(raw_data, list | tuple) or not all(isinstance(row, Mapping) for row in raw_data):
            raise ParamTypeError("For 'write_raw_data', 'raw_data' must be a list of dicts.")
        self._opened()
        rows, undoers = self._encoded(raw_data), []
        each, spare = divmod(len(rows), len(self._outputs))
        shortest, start = sorted(self._outputs, key=lambda output: -output.rows)[::-1][:spare], 0
        try:
            for output in self._outputs:
                if count := each + (output in shortest):
                    output.write_index(_ENTRIES_HELD)
                    undoers.append(output.undoer())
                    output.write(rows[start : start + count])
                start += count
        except BaseException:
            for undo in undoers:
                undo()
            raise
        return SUCCESS

    def commit(self) -> Status:
        """Puts the rows into the files. Any rows after this are appended by the next commit."""
        if self._appending and not self._transaction:
            return SUCCESS
        transaction = self._opened()
        if (self._appending or not self._overwrite) and _versions(self._paths) != self._versions:
            raise RuntimeError(
                f"For 'FileWriter', another program has written {str(self._paths[0])!r} meanwhile."
            )
        extending = self._appending and not self._outputs[0].is_rewritten
        for output in self._outputs:
            output.complete()
            if extending:
                output.extend()
        transaction.commit(extending)
        self._transaction, self._appending, self._outputs = None, True, []
        return SUCCESS
