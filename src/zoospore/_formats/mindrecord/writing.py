"""Writing MindRecord files.

Each blob page holds one group of rows, whose scalars lie together in one raw page. Pages are not filled up,
so the files are sparse.
"""

import json
import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

from zoospore._core import checks
from zoospore._core.notices import warn_once
from zoospore._formats.mindrecord import fields
from zoospore._formats.mindrecord.reading import LARGEST_HEADER, LENGTH, PathLike, Table, index_of

_PLACES = (
    "ROW_ID PAGE_ID_RAW PAGE_OFFSET_RAW PAGE_OFFSET_RAW_END ROW_GROUP_ID PAGE_ID_BLOB PAGE_OFFSET_BLOB "
    "PAGE_OFFSET_BLOB_END"
)
_SQL_TYPES = {"string": "TEXT", "int32": "INTEGER", "int64": "INTEGER", "float32": "REAL", "float64": "REAL"}
_ENTRIES_HELD = 4096


class Status(IntEnum):
    """What the methods that write return. A failure is raised, so it is always SUCCESS."""

    SUCCESS = 0
    FAILED = 1


SUCCESS, FAILED = Status.SUCCESS, Status.FAILED


class _Output:
    """One file that is being written."""

    def __init__(self, path: Path, header: dict[str, Any], rows: int = 0) -> None:
        self.path, self.header, self.rows = path, header, rows
        self._raw: dict[str, Any] | None = None
        self._blob: dict[str, Any] | None = None
        self._entries: list[list[Any]] = []

    def _new_page(self, kind: str, first_row: int) -> dict[str, Any]:
        pages = self.header["page"]
        page = {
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

    def _pages_for(self, raw: bytes, blob: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
        room = self.header["page_size"] - LENGTH.size
        if max(len(raw), len(blob)) > room:
            raise RuntimeError(
                f"A row of {len(raw) + len(blob)} bytes does not fit a page. Call set_page_size."
            )
        raw_page = self._raw if self._raw and self._raw["page_size"] + len(raw) <= room else None
        if not (raw_page and self._blob and self._blob["page_size"] + len(blob) <= room):
            self._blob = self._new_page("BLOB_DATA", self.rows)
            self._raw = raw_page = raw_page or self._new_page("RAW_DATA", 0)
            raw_page["row_group_ids"].append(
                {"id": self._blob["page_type_id"], "offset": raw_page["page_size"]}
            )
        return raw_page, self._blob

    def write(self, rows: Sequence[tuple[dict[str, Any], bytes, bytes]]) -> None:
        with self.path.open("r+b") as file:
            for scalars, raw, blob in rows:
                pages, places = self._pages_for(raw, blob), []
                for page, part in zip(pages, (raw, blob), strict=True):
                    start = page["page_size"]
                    file.seek(self.header["header_size"] + page["page_id"] * self.header["page_size"] + start)
                    page["page_size"] += file.write(LENGTH.pack(len(part)) + part)
                    places.append([page["page_id"], start, page["page_size"]])
                keys = [
                    item
                    for key in self.header["index_fields"] or ()
                    for item in (0, scalars[key["index_field"]])
                ]
                self._entries.append([self.rows, *places[0], pages[1]["page_type_id"], *places[1], *keys])
                self.rows = pages[1]["end_row_id"] = self.rows + 1
        if len(self._entries) >= _ENTRIES_HELD:
            self._write_index()

    def _write_index(self) -> None:
        schema = self.header["schema"][0]["schema"]
        names = [key["index_field"] for key in self.header["index_fields"] or ()]
        columns = [f"{name} INT NOT NULL" for name in _PLACES.split()]
        for at, name in enumerate(names):
            columns += [f"INC_{at} INT", f'"{name}_0" {_SQL_TYPES[schema[name]["type"]]}']
        key = ", ".join(["ROW_ID", *(f"INC_{at}" for at in range(len(names)))])
        with closing(sqlite3.connect(index_of(self.path))) as index, index:
            index.execute(f"CREATE TABLE IF NOT EXISTS INDEXES({', '.join(columns)}, PRIMARY KEY({key}))")
            index.executemany(f"INSERT INTO INDEXES VALUES({', '.join('?' * len(columns))})", self._entries)
            index.execute("CREATE TABLE IF NOT EXISTS SHARD_NAME(NAME TEXT NOT NULL)")
            index.execute("DELETE FROM SHARD_NAME")
            index.execute("INSERT INTO SHARD_NAME VALUES(?)", [self.path.name])
        self._entries = []

    def commit(self) -> None:
        text = json.dumps(self.header, separators=(",", ":")).encode()
        if LENGTH.size + len(text) > self.header["header_size"]:
            raise RuntimeError(f"The header takes {len(text)} bytes, more than it may. Call set_header_size.")
        self._write_index()
        with self.path.open("r+b") as file:
            file.write(LENGTH.pack(len(text)) + text)
            file.truncate(max(file.seek(0, os.SEEK_END), self.header["header_size"]))


class FileWriter:
    """Writes rows to `file_name`, or to `shard_num` files numbered after that name. End with `commit`."""

    def __init__(self, file_name: PathLike, shard_num: int = 1, overwrite: bool = False) -> None:
        checks.number_in(
            "FileWriter", "shard_num", checks.integer("FileWriter", "shard_num", shard_num), 1, 1000
        )
        suffixes = [f"{at:0{len(str(shard_num - 1))}}" for at in range(shard_num)] if shard_num > 1 else [""]
        self._paths = [Path(f"{os.fspath(file_name)}{suffix}").absolute() for suffix in suffixes]
        self._overwrite, self._header_size, self._page_size = overwrite, 2**24, 2**25
        self._fields: fields.Fields = {}
        self._description = ""
        self._indexed: list[str] = []
        self._outputs: list[_Output] = []

    @classmethod
    def open_for_append(cls, file_name: PathLike) -> Self:
        """A writer that adds rows to this file and those that were written with it."""
        table, writer = Table(file_name), cls(file_name)
        if any(shard.header["version"] == "2.0" for shard in table.shards):
            raise RuntimeError(f"{str(file_name)!r} has the layout of version 2.0, which is only read.")
        writer._fields = table.fields
        writer._outputs = [
            _Output(shard.path, shard.header | {"page": shard.header["page"] or []}, len(shard))
            for shard in table.shards
        ]
        return writer

    def _before_writing(self, method: str) -> None:
        if self._outputs:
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
        self._indexed += [
            checks.one_of("add_index", "a field", name, self._scalars()) for name in index_fields
        ]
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

    def open_and_set_header(self) -> Status:
        """Creates the files, which the first write does too."""
        if self._outputs:
            return SUCCESS
        if not self._fields:
            raise RuntimeError("For 'FileWriter', add_schema has to come first.")
        if taken := [path for path in self._paths if path.exists() and not self._overwrite]:
            raise RuntimeError(
                f"For 'FileWriter', {str(taken[0])!r} exists. Remove it, or pass overwrite=True."
            )
        if not self._paths[0].parent.is_dir():
            raise RuntimeError(f"For 'FileWriter', the folder {str(self._paths[0].parent)!r} does not exist.")
        indexed = [
            {"index_field": name, "schema_id": 0} for name in dict.fromkeys(self._indexed or self._scalars())
        ]
        schema = {
            "blob_fields": fields.blob_names(self._fields),
            "desc": self._description,
            "schema": self._fields,
        }
        header = {
            "version": "3.0",
            "header_size": self._header_size,
            "page_size": self._page_size,
            "compression_size": 0,
            "statistics": None,
            "schema": [schema],
            "index_fields": indexed or None,
            "shard_addresses": [path.name for path in self._paths],
        }
        for at, path in enumerate(self._paths):
            index_of(path).unlink(missing_ok=True)
            path.write_bytes(b"")
            self._outputs.append(_Output(path, header | {"shard_id": at, "page": []}))
        return SUCCESS

    def write_raw_data(self, raw_data: Sequence[Mapping[str, Any]], parallel_writer: bool = False) -> Status:
        """Shares the rows out among the files. One that does not fit the schema is dropped with a warning."""
        if not isinstance(raw_data, list | tuple) or not all(isinstance(row, Mapping) for row in raw_data):
            raise TypeError("For 'write_raw_data', 'raw_data' must be a list of dicts.")
        self.open_and_set_header()
        rows, blobs = [], fields.blob_names(self._fields)
        for row in raw_data:
            try:
                rows.append(fields.encoded(row, self._fields, blobs))
            except ValueError as reason:
                warn_once(f"A row is not written to {self._paths[0].name!r}, since {reason}.")
        each, spare = divmod(len(rows), len(self._outputs))
        shortest, start = sorted(self._outputs, key=lambda output: -output.rows)[::-1][:spare], 0
        for output in self._outputs:
            if count := each + (output in shortest):
                output.write(rows[start : start + count])
            start += count
        return SUCCESS

    def commit(self) -> Status:
        """Writes the headers and indexes, without which the files cannot be read."""
        self.open_and_set_header()
        for output in self._outputs:
            output.commit()
        return SUCCESS
