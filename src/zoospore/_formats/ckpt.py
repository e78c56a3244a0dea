"""MindSpore's `.ckpt`: a stream of protobuf entries, and a CRC after them.

An entry is {1: name, 2: {1: each dimension, 2: dtype, 3: bytes}}. The stream is framed here, not by the
protobuf library, which copies every payload and refuses a message over 2 GiB.

The format has no header, so a file that is cut between two entries looks whole. We therefore write the
length of each entry as a varint padded to five bytes. Any protobuf reader accepts that, MindSpore never
writes it, and it tells our reader that a CRC has to follow.

A note goes in a field of the file that MindSpore's schema lacks, so that its reader passes over it.
"""

import itertools
import math
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from zoospore._core.conversion import MAX_RANK
from zoospore._core.dtypes import FROM_LABEL, FROM_NUMPY
from zoospore._formats import map_entries
from zoospore._formats.encryption import Cipher, mode_of
from zoospore._formats.records import Damaged, Deferred, Record, little_endian_bytes, varint

#: Larger tensors are written as consecutive entries.
PIECE_BYTES = 512 * 2**20
_CRC_TAG, _CRC_BYTES = b"crc_num", 10
_VARINT, _BYTES = 0, 2
_ENTRY, _NOTE = 1, 15
#: In the place of a dtype, for an entry whose field 3 holds a map tensor.
_MAP = "map tensor"
_PADDED, _LONGEST_VARINT = 5, 10
_CRC_BLOCK = 2**20


def _opening(field: int, length: int, width: int = 1) -> bytes:
    return bytes([field << 3 | _BYTES]) + varint(length, width)


def _chunks(name: str, record: Record) -> Iterator[bytes | memoryview]:
    if map_entries.is_map(record):
        for content in map_entries.entries(name, record, PIECE_BYTES):
            yield from (_opening(_ENTRY, len(content), _PADDED), content)
        return
    if isinstance(record, str):
        shape, label, payload = (0,), b"str", memoryview(record.encode("utf-32-le") or bytes(4))
    else:
        shape, label, payload = (
            record.shape,
            FROM_NUMPY[record.dtype]._label.encode(),
            little_endian_bytes(record),
        )
    title = name.encode()
    description = (
        b"".join(bytes([1 << 3 | _VARINT]) + varint(size) for size in shape) + _opening(2, len(label)) + label
    )
    for start in range(0, len(payload) or 1, PIECE_BYTES):
        piece = payload[start : start + PIECE_BYTES]
        tensor = description + _opening(3, len(piece))
        entry = _opening(1, len(title)) + title + _opening(2, len(tensor) + len(piece)) + tensor
        yield _opening(_ENTRY, len(entry) + len(piece), _PADDED) + entry
        yield piece


def write(file: BinaryIO, records: Mapping[str, Record], note: str = "") -> None:
    entries = (chunk for name, record in records.items() for chunk in _chunks(name, record))
    crc, text = 0, note.encode()
    for chunk in itertools.chain(entries, [_opening(_NOTE, len(text)), text] if text else []):
        file.write(chunk)
        crc = zlib.crc32(chunk, crc)
    file.write(_CRC_TAG + crc.to_bytes(_CRC_BYTES, "big"))


class _Span(NamedTuple):
    """Some bytes of a file. They are read, not mapped, so that only their copy takes memory."""

    #: Fills a buffer from a position, and says how much of it.
    fill: Callable[[memoryview, int], int]
    start: int
    size: int

    def part(self, at: int, size: int) -> "_Span":
        return _Span(self.fill, self.start + at, min(size, self.size - at))

    def read_into(self, buffer: memoryview) -> None:
        done = 0
        while done < self.size:
            if not (count := self.fill(buffer[done : self.size], self.start + done)):
                raise Damaged("it was truncated while it was read")
            done += count

    def read(self) -> bytearray:
        self.read_into(memoryview(content := bytearray(self.size)))
        return content


def _read_varint(data: _Span, at: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data.part(at, _LONGEST_VARINT).read()):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise Damaged("it ends in the middle of a number, so it is truncated or not a checkpoint")


def _fields(data: _Span, allowed: tuple[int, ...]) -> Iterator[tuple[int, _Span]]:
    """Each field's number and bytes; those of a varint are its own."""
    at = 0
    while at < data.size:
        key, start = _read_varint(data, at)
        if key >> 3 not in allowed or key & 7 not in (_VARINT, _BYTES):
            raise Damaged("it has a field that no checkpoint has, so it is damaged or of another format")
        number, at = _read_varint(data, start)
        if key & 7 == _BYTES:
            start, at = at, at + number
            if at > data.size:
                raise Damaged(
                    f"it is truncated: a field needs {number} bytes, and {data.size - start} are left"
                )
        yield key >> 3, data.part(start, at - start)


class _Entry(NamedTuple):
    name: str
    label: str
    shape: tuple[int, ...]
    payload: _Span


def _text(data: bytes | bytearray, encoding: str = "utf-8") -> str:
    try:
        return str(data, encoding)
    except UnicodeDecodeError:
        raise Damaged("a name or a string in it is not valid text") from None


def _entry(data: _Span) -> _Entry:
    parts = dict(_fields(data, (1, 2, 3)))
    if 1 not in parts or len(parts) != 2:
        raise Damaged("an entry lacks its name or its tensor")
    name = _text(parts[1].read())
    return _Entry(name, _MAP, (), parts[3]) if 3 in parts else _tensor(name, parts[2])


def _tensor(name: str, data: _Span) -> _Entry:
    shape, rest = [], dict.fromkeys((2, 3), data.part(0, 0))
    for field, value in _fields(data, (1, 2, 3)):
        rest[field], at = value, 0
        while field == 1 and at < value.size:
            size, at = _read_varint(value, at)
            shape.append(size)
            if len(shape) > MAX_RANK:
                raise Damaged(f"a tensor has more than {MAX_RANK} dimensions")
    return _Entry(name, _text(rest[2].read()), tuple(shape), rest[3])


def _map_tensors(entry: _Entry) -> list[map_entries.Stored]:
    tensors = (_tensor(entry.name, value) for _, value in _fields(entry.payload, (1,)))
    return [map_entries.Stored(each.label, each.shape, each.payload.read()) for each in tensors]


def _record(pieces: list[_Entry]) -> Record:
    name, label, shape, _ = pieces[0]
    if any((piece.label, piece.shape) != (label, shape) for piece in pieces):
        raise Damaged(f"the pieces of {name!r} disagree on its dtype or shape")
    if label == _MAP:
        return map_entries.record(name, [*map(_map_tensors, pieces)])
    payload, at = np.empty(sum(piece.payload.size for piece in pieces), np.uint8), 0
    for piece in pieces:
        piece.payload.read_into(payload[at:].data)
        at += piece.payload.size
    if label == "str":
        return _text(payload.tobytes(), "utf-32-le").rstrip("\0")
    if label not in FROM_LABEL:
        raise Damaged(f"{name!r} has the unknown dtype {label!r}")
    dtype = np.dtype(FROM_LABEL[label]._numpy)
    # Older versions of MindSpore gave a scalar the dimensions [0].
    shape = () if shape == (0,) and len(payload) else shape
    if len(payload) != math.prod(shape) * dtype.itemsize or math.prod(filter(None, shape)) >= 2**59:
        raise Damaged(f"{name!r} has {len(payload)} bytes, which does not fit {label} of shape {shape}")
    if label == "Bool":
        np.minimum(payload, 1, out=payload)
    return payload.view(dtype).reshape(shape)


def _verified(whole: _Span) -> _Span:
    """The file without its CRC."""
    head, length = whole.part(0, _PADDED + 1).read(), len(_CRC_TAG) + _CRC_BYTES
    if mode := mode_of(head):
        raise Damaged(f"it is encrypted with {mode}, so it takes load_checkpoint with a 'dec_key'")
    trailer = whole.part(max(whole.size - length, 0), length).read()
    if len(trailer) < length or not trailer.startswith(_CRC_TAG):
        if len(head) > _PADDED and min(head[1:_PADDED]) >= 0x80 and head[_PADDED] == 0:
            raise Damaged("it is truncated, or its CRC is damaged")
        return whole
    data, crc = whole.part(0, whole.size - length), 0
    for at in range(0, data.size, _CRC_BLOCK):
        crc = zlib.crc32(data.part(at, _CRC_BLOCK).read(), crc)
    if crc != int.from_bytes(trailer[len(_CRC_TAG) :], "big"):
        raise Damaged("its CRC does not match its content, so it is corrupted")
    return data


def _index(whole: _Span) -> tuple[Deferred, str]:
    entries, note = [], ""
    for field, value in _fields(_verified(whole), (_ENTRY, _NOTE)):
        if field == _ENTRY:
            entries.append(_entry(value))
        else:
            note = _text(value.read())
    if not entries:
        raise Damaged("it is empty")
    by_name = itertools.groupby(entries, lambda entry: entry.name)
    return Deferred({name: partial(_record, list(pieces)) for name, pieces in by_name}), note


def _copy(source: memoryview, buffer: memoryview, start: int) -> int:
    buffer[:] = source[start : start + len(buffer)]
    return len(buffer)


def index(file: BinaryIO, cipher: Cipher | None = None) -> tuple[Deferred, str]:
    """Verifies the CRC, and gives the records and the note. A tensor is read when it is asked for."""
    size, length = os.fstat(file.fileno()).st_size, len(_CRC_TAG) + _CRC_BYTES
    stored = _Span(lambda buffer, start: os.preadv(file.fileno(), [buffer], start), 0, size)
    if cipher is None:
        return _index(stored)
    # Given a key and `crc_check`, MindSpore leaves a CRC of nothing behind the last block.
    has_crc = stored.part(max(size - length, 0), length).read().startswith(_CRC_TAG)
    plain = memoryview(cipher.decrypt(file, size - length * has_crc))
    try:
        return _index(_Span(partial(_copy, plain), 0, len(plain)))
    except Damaged as cause:
        raise cipher.blamed(cause) from None
