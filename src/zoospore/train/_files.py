"""Checkpoint files of either format, as records by name and a note."""

import os
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from zoospore import _progress
from zoospore._core.files import atomic_write
from zoospore._formats import ckpt, safe_tensors
from zoospore._formats.encryption import Cipher, cipher_for
from zoospore._formats.records import Damaged, Deferred, Record, Records
from zoospore.train import _background

FORMATS = ("ckpt", "safetensors")


def _is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def checkpoint_cipher(operator: str, prefix: str, key: object, mode: object, format: str) -> Cipher | None:
    """What a key and a mode, with the `prefix` "enc" or "dec", ask for."""
    cipher = cipher_for(operator, prefix, key, mode)
    if cipher is not None and format != "ckpt":
        raise ValueError(
            f"For '{operator}', '{prefix}_key' needs format='ckpt': {format} is never encrypted."
        )
    return cipher


@contextmanager
def drafted(
    path: Path, records: Mapping[str, Record], note: str = "", cipher: Cipher | None = None
) -> Iterator[None]:
    """Writes the file under a temporary name. It takes the place of `path` if the block ends well."""
    with atomic_write(path) as temporary:
        if _is_safetensors(path):
            safe_tensors.write(temporary, records, note)
        else:
            with temporary.open("wb") as file, file if cipher is None else cipher.writer(file) as stream:
                ckpt.write(stream, records, note)
        yield


@contextmanager
def counted(path: Path, records: Mapping[str, Record]) -> Iterator[Deferred]:
    """The same records, with a bar for those that have been taken to write `path`."""
    with _progress.bar(f"Writing {path.name}", "tensor", len(records)) as bar:

        def take(name: str) -> Record:
            bar.advance()
            return records[name]

        yield Deferred({name: partial(take, name) for name in records})


def write_records(
    path: Path, records: Mapping[str, Record], note: str = "", cipher: Cipher | None = None
) -> None:
    with drafted(path, records, note, cipher):
        pass


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as cause:
        raise ValueError(f"The checkpoint {str(path)!r} cannot be loaded: {cause}.") from None


def _version(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


class Opened(Deferred):
    """A file whose CRC is verified. Each record is read when it is asked for, into memory of its own."""

    def __init__(self, path: Path, format: str = "ckpt", cipher: Cipher | None = None) -> None:
        self.path = path.absolute()
        with _reading(path):
            if not path.is_file() or not path.stat().st_size:
                raise Damaged("it is empty" if path.is_file() else "there is no such file")
            if cipher is not None and _is_safetensors(path):
                raise Damaged("a key is given, but safetensors is never encrypted")
            file = path.open("rb", buffering=0)
            weakref.finalize(self, file.close)
            version = _version(file)
            records, text = (
                safe_tensors.index(path)
                if format == "safetensors" or _is_safetensors(path)
                else ckpt.index(file, cipher)
            )
        #: After a line's end, which JSON never has, the note says what set the file belongs to.
        self.note, _, self.table = text.partition("\n")

        def record(name: str) -> Record:
            with _reading(path):
                content = records[name]
                if _version(file) != version:
                    raise Damaged("it was written to while it was read")
            return content

        super().__init__({name: partial(record, name) for name in records})


def open_records(path: Path, format: str = "ckpt", cipher: Cipher | None = None) -> Opened:
    """Waits for asynchronous saves first, one of which may be writing this file."""
    _background.wait()
    return Opened(path, format, cipher)


def read_records(path: Path) -> Records:
    return dict(open_records(path))


def with_table(note: str, table: str) -> str:
    return f"{note}\n{table}" if table else note


def replace_note(path: Path, cipher: Cipher | None, old: str, new: str) -> None:
    """Does nothing if the file has been removed or replaced meanwhile."""
    if path.is_file() and (opened := Opened(path, cipher=cipher)).note == old:
        write_records(path, opened, with_table(new, opened.table), cipher)
