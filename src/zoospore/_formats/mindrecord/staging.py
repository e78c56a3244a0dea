"""Where a writer keeps one file's new pages and its index until the commit."""

import io
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from zoospore._core.files import atomic_write
from zoospore._formats.mindrecord import encryption
from zoospore._formats.scratch import InMemory, OnDisk, Opened, Scratch, Storage


class Staging:
    """In the two files that the commit moves into place."""

    def __init__(self, data: Path, index: Path) -> None:
        self._data, self._index = data, index

    def open_pages(self) -> BinaryIO:
        return self._data.open("r+b")

    def pages(self) -> Storage:
        return OnDisk(self._data)

    def start_index(self, database: bytes) -> None:
        self._index.write_bytes(database)

    @contextmanager
    def open_index(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._index)) as index, index:
            # The transaction flushes the file, once.
            index.execute("PRAGMA synchronous = OFF")
            yield index

    def store(self, whole: Storage) -> None:
        """Stages `whole` and the index, encrypted if a key is set. Should that fail, it can be repeated."""
        with self.open_index() as index:
            database = InMemory(index.serialize())
        with (
            atomic_write(self._data, durable=False) as data,
            atomic_write(self._index, durable=False) as listing,
        ):
            for plain, path in (whole, data), (database, listing):
                with path.open("wb") as file:
                    encryption.store(plain, file)


class SecretStaging(Staging):
    """The pages in encrypted scratch space and the index in memory, so that no plaintext is on disk."""

    def __init__(self, data: Path, index: Path) -> None:
        super().__init__(data, index)
        self._scratch = Scratch(data.parent)
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute("PRAGMA temp_store = MEMORY")
        weakref.finalize(self, self._database.close)

    def open_pages(self) -> BinaryIO:
        return io.BufferedWriter(Opened(self._scratch))

    def pages(self) -> Storage:
        return self._scratch

    def start_index(self, database: bytes) -> None:
        # A database that is deserialized cannot grow beyond 1 GiB.
        with closing(sqlite3.connect(":memory:")) as given:
            given.deserialize(database)
            given.backup(self._database)

    @contextmanager
    def open_index(self) -> Iterator[sqlite3.Connection]:
        with self._database:
            yield self._database
