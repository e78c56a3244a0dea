"""Room on disk for plaintext that is too large for memory."""

import io
import os
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_COUNTER_BYTES = 16


class Storage(Protocol):
    """Bytes by position. Nothing moves with a read, so threads and forked workers can share it."""

    @property
    def size(self) -> int: ...

    def read_at(self, start: int, count: int) -> bytes: ...


class Scratch:
    """A file without a name, encrypted by AES-CTR under a key that is only ever in this process's memory."""

    def __init__(self, folder: Path | None = None) -> None:
        self._key, self.size = os.urandom(32), 0
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def _crypted(self, start: int, data: "ReadableBuffer") -> bytes:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        counter, skipped = divmod(start, _COUNTER_BYTES)
        stream = Cipher(algorithms.AES(self._key), modes.CTR(counter.to_bytes(_COUNTER_BYTES))).encryptor()
        stream.update(bytes(skipped))
        return stream.update(memoryview(data))

    def read_at(self, start: int, count: int) -> bytes:
        """What was never written is noise."""
        return self._crypted(start, os.pread(self._file.fileno(), count, start))

    def write_at(self, start: int, data: "ReadableBuffer") -> int:
        text, done = memoryview(self._crypted(start, data)), 0
        while done < len(text):
            done += os.pwrite(self._file.fileno(), text[done:], start + done)
        self.size = max(self.size, start + done)
        return done


class Extent(NamedTuple):
    """`size` bytes that lie at `origin` in `source`, and go to `start`."""

    start: int
    size: int
    source: Storage
    origin: int


class Assembled:
    """Extents of other storage, with zeros between them."""

    def __init__(self, extents: Sequence[Extent], least_size: int = 0) -> None:
        self._extents = extents
        self.size = max([least_size, *(extent.start + extent.size for extent in extents)])

    def read_at(self, start: int, count: int) -> bytes:
        data = bytearray(max(min(count, self.size - start), 0))
        for first, size, source, origin in self._extents:
            low, high = max(first, start), min(first + size, start + len(data))
            if low < high:
                data[low - start : high - start] = source.read_at(origin + low - first, high - low)
        return bytes(data)


class InMemory:
    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    def read_at(self, start: int, count: int) -> bytes:
        return self._data[start : start + count]


class OnDisk:
    def __init__(self, path: Path) -> None:
        self._path, self.size = path, path.stat().st_size

    def read_at(self, start: int, count: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(count)


class Opened(io.RawIOBase):
    """Storage as a file with a position of its own. Closing it leaves the storage as it is."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._at = storage, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def writable(self) -> bool:
        return isinstance(self._storage, Scratch)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._at = offset + (0, self._at, self._storage.size)[whence]
        return self._at

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        room = memoryview(buffer).cast("B")
        data = self._storage.read_at(self._at, len(room))
        room[: len(data)] = data
        self._at += len(data)
        return len(data)

    def write(self, data: "ReadableBuffer", /) -> int:
        if not isinstance(self._storage, Scratch):
            raise io.UnsupportedOperation("write")
        count = self._storage.write_at(self._at, data)
        self._at += count
        return count
