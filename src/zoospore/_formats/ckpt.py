"""MindSpore's `.ckpt`: a stream of protobuf entries, and a CRC after them.

An entry is {1: name, 2: {1: each dimension, 2: dtype, 3: bytes}}. The stream is framed here, not by the
protobuf library, which copies every payload and refuses a message over 2 GiB.

The format has no header, so a file that is cut between two entries looks whole. We therefore write the
length of each entry as a varint padded to five bytes. Any protobuf reader accepts that, MindSpore never
writes it, and it tells our reader that a CRC has to follow.
"""

import itertools
import math
import mmap
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from zoospore._core.conversion import MAX_RANK
from zoospore._core.dtypes import FROM_LABEL, FROM_NUMPY
from zoospore._formats.records import Damaged, Deferred, Record, Records, little_endian_bytes, varint

#: Larger tensors are written as consecutive entries.
PIECE_BYTES = 512 * 2**20
_CRC_TAG, _CRC_BYTES = b"crc_num", 10
_ENCRYPTED = tuple(bytes([first]) + b"\x5e\x3a\x7f" for first in (0xD8, 0xD9, 0xDA))
_VARINT, _BYTES = 0, 2
_PADDED = 5


def _opening(field: int, length: int, width: int = 1) -> bytes:
    return bytes([field << 3 | _BYTES]) + varint(length, width)


def _chunks(name: str, record: Record) -> Iterator[bytes | memoryview]:
    if isinstance(record, str):
        shape, label, payload = (0,), b"str", memoryview(record.encode("utf-32-le") or bytes(4))
    else:
        shape, label, payload = (
            record.shape,
            str(FROM_NUMPY[record.dtype]).encode(),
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
        yield _opening(1, len(entry) + len(piece), _PADDED) + entry
        yield piece


def write(file: BinaryIO, records: Mapping[str, Record]) -> None:
    crc = 0
    for name, record in records.items():
        for chunk in _chunks(name, record):
            file.write(chunk)
            crc = zlib.crc32(chunk, crc)
    file.write(_CRC_TAG + crc.to_bytes(_CRC_BYTES, "big"))


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise Damaged("it ends in the middle of a number, so it is truncated or not a checkpoint")


def _fields(data: memoryview, allowed: tuple[int, ...]) -> Iterator[tuple[int, memoryview]]:
    """Each field's number and bytes; those of a varint are its own."""
    at = 0
    while at < len(data):
        key, start = _read_varint(data, at)
        if key >> 3 not in allowed or key & 7 not in (_VARINT, _BYTES):
            raise Damaged("it has a field that no checkpoint has, so it is damaged or of another format")
        number, at = _read_varint(data, start)
        if key & 7 == _BYTES:
            start, at = at, at + number
            if at > len(data):
                raise Damaged(
                    f"it is truncated: a field needs {number} bytes, and {len(data) - start} are left"
                )
        yield key >> 3, data[start:at]


class _Entry(NamedTuple):
    name: str
    label: str
    shape: tuple[int, ...]
    payload: memoryview


def _text(data: memoryview | bytes, encoding: str = "utf-8") -> str:
    try:
        return str(data, encoding)
    except UnicodeDecodeError:
        raise Damaged("a name or a string in it is not valid text") from None


def _entry(data: memoryview) -> _Entry:
    parts = dict(_fields(data, (1, 2, 3)))
    if 3 in parts:
        raise Damaged("it holds a map tensor, which zoospore does not read")
    if len(parts) < 2:
        raise Damaged("an entry lacks its name or its tensor")
    shape, rest = [], {}
    for field, value in _fields(parts[2], (1, 2, 3)):
        rest[field], at = value, 0
        while field == 1 and at < len(value):
            size, at = _read_varint(value, at)
            shape.append(size)
            if len(shape) > MAX_RANK:
                raise Damaged(f"a tensor has more than {MAX_RANK} dimensions")
    return _Entry(_text(parts[1]), _text(rest.get(2, b"")), tuple(shape), rest.get(3, memoryview(b"")))


def _record(pieces: list[_Entry]) -> Record:
    name, label, shape, _ = pieces[0]
    if any((piece.label, piece.shape) != (label, shape) for piece in pieces):
        raise Damaged(f"the pieces of {name!r} disagree on its dtype or shape")
    payload = bytearray().join(piece.payload for piece in pieces)
    if label == "str":
        return _text(bytes(payload), "utf-32-le").rstrip("\0")
    if label not in FROM_LABEL:
        raise Damaged(f"{name!r} has the unknown dtype {label!r}")
    dtype = np.dtype(FROM_LABEL[label]._numpy)
    # Older versions of MindSpore gave a scalar the dimensions [0].
    shape = () if shape == (0,) and payload else shape
    if len(payload) != math.prod(shape) * dtype.itemsize or math.prod(filter(None, shape)) >= 2**59:
        raise Damaged(f"{name!r} has {len(payload)} bytes, which does not fit {label} of shape {shape}")
    array = np.frombuffer(payload, dtype).reshape(shape)
    return array.view(np.uint8).astype(bool) if label == "Bool" else array


def index(content: bytes | mmap.mmap) -> Deferred:
    """Verifies the CRC and finds the entries; a tensor is copied out when it is asked for."""
    data, trailer = memoryview(content), content[-len(_CRC_TAG) - _CRC_BYTES :]
    if content[:4].startswith(_ENCRYPTED):
        raise Damaged(
            "it is encrypted, which zoospore does not read. Load it in MindSpore and save it without a key"
        )
    if len(trailer) == len(_CRC_TAG) + _CRC_BYTES and trailer.startswith(_CRC_TAG):
        data = data[: -len(trailer)]
        if zlib.crc32(data) != int.from_bytes(trailer[len(_CRC_TAG) :], "big"):
            raise Damaged("its CRC does not match its content, so it is corrupted")
    elif len(content) > _PADDED and min(content[1:_PADDED]) >= 0x80 and content[_PADDED] == 0:
        raise Damaged("it is truncated, or its CRC is damaged")
    entries = (_entry(entry) for _, entry in _fields(data, (1,)))
    records = {
        name: partial(_record, list(pieces))
        for name, pieces in itertools.groupby(entries, lambda entry: entry.name)
    }
    if not records:
        raise Damaged("it is empty")
    return Deferred(records)


def read(content: bytes) -> Records:
    return dict(index(content))
