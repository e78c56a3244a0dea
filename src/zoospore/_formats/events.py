"""TensorBoard's event files: protobuf messages, each framed by its length and two checksums."""

import math
import struct
import time
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats import tfrecord
from zoospore._formats.records import varint

_BUCKETS = 30
_STRING = 7
_DTYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "complex64": 8,
    "int64": 9,
}
_DTYPES |= {"bool": 10, "uint16": 17, "complex128": 18, "float16": 19, "uint32": 22, "uint64": 23}
#: PNG's colour type, by the number of channels.
_COLOURS = {1: 0, 3: 2, 4: 6}


def _with_checksum(data: bytes) -> bytes:
    return data + tfrecord.checksum(data)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def _double(number: int, value: float) -> bytes:
    return struct.pack("<Bd", number << 3 | 1, value)


def _record(content: bytes) -> bytes:
    message = _double(1, time.time()) + content
    return _with_checksum(struct.pack("<Q", len(message))) + _with_checksum(message)


def header() -> bytes:
    return _record(_field(3, "brain.Event:2"))


def event(step: int, values: Iterable[tuple[str, bytes]]) -> bytes:
    """The record of one step, from tags and what the functions below made."""
    summary = b"".join(_field(1, _field(1, tag) + value) for tag, value in values)
    return _record(_field(2, step) + _field(5, summary))


def scalar(values: NDArray[Any]) -> bytes:
    with np.errstate(over="ignore"):
        return bytes([2 << 3 | 5]) + values.astype("<f4").tobytes()


def histogram(values: NDArray[Any]) -> bytes:
    """Of the finite values."""
    finite = values[np.isfinite(values)].astype(np.float64)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    limits = np.unique(np.linspace(low, high, _BUCKETS + 1)[1:])
    counts = np.histogram(finite, [-np.inf, *limits])[0]
    figures = low, high, finite.size, finite.sum(), finite @ finite
    buckets = _field(6, limits.astype("<f8").tobytes()) + _field(7, counts.astype("<f8").tobytes())
    return _field(5, b"".join(_double(at, figure) for at, figure in enumerate(figures, 1)) + buckets)


def _pixels(images: NDArray[Any]) -> NDArray[np.uint8]:
    """Floats in [0, 1] are fractions, and values outside [0, 255] are stretched to fit."""
    values = np.nan_to_num(images.astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if low < 0 or high > 255:
        values = (values - low) * (255 / ((high - low) or 1))
    elif high <= 1 and images.dtype != np.uint8:
        values = values * 255
    return values.round().astype(np.uint8)


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def image(images: NDArray[Any]) -> bytes:
    """A batch in NCHW, as one picture with up to eight in a row."""
    count, channels, height, width = images.shape
    columns, rows = min(count, 8), math.ceil(count / 8)
    tiles = np.pad(_pixels(images), [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    lines = tiles.reshape(rows, columns, channels, height, width).transpose(0, 3, 1, 4, 2)
    height, width = rows * height, columns * width
    # Each line starts with a zero, which says that it is not filtered.
    content = zlib.compress(np.pad(lines.reshape(height, -1), [(0, 0), (1, 0)]).tobytes())
    png = b"\x89PNG\r\n\x1a\n" + _png_chunk(
        b"IHDR", struct.pack(">IIBB3x", width, height, 8, _COLOURS[channels])
    )
    png += _png_chunk(b"IDAT", content) + _png_chunk(b"IEND", b"")
    return _field(4, _field(1, height) + _field(2, width) + _field(3, channels) + _field(4, png))


def tensor(values: NDArray[Any]) -> bytes:
    shape = b"".join(_field(2, _field(1, size)) for size in values.shape)
    content = values.astype(values.dtype.newbyteorder("<")).tobytes()
    return _field(8, _field(1, _DTYPES[values.dtype.name]) + _field(2, shape) + _field(4, content))


def text(content: str) -> bytes:
    """Shown as it is: the indent makes it a code block of the Markdown that TensorBoard expects."""
    block = "\n".join(f"    {line}" for line in content.splitlines())
    return _field(8, _field(1, _STRING) + _field(2, b"") + _field(8, block)) + _field(
        9, _field(1, _field(1, "text"))
    )
