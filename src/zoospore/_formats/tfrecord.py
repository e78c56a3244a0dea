"""TFRecord files of `Example` messages."""

import gzip
import io
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged

Feature = list[bytes] | NDArray[Any]
LONGEST_RECORD = 2**30
_FEATURES = 1
_BYTES, _FLOATS = 1, 2


def checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TFRecord does."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


class _Inflated(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._inflater = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            given = self._inflater.unconsumed_tail or self._file.read(2**16)
            if data := self._inflater.decompress(given, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not given:
                raise Damaged("it is truncated")
        if self._inflater.unused_data or self._file.read(1):
            raise Damaged("more data follows its ZLIB stream")
        return 0


def records(path: Path, compression: str) -> Iterator[bytes]:
    """Each is verified against its checksum."""
    with path.open("rb") as raw:
        inflated = io.BufferedReader(_Inflated(raw)) if compression == "ZLIB" else raw
        file = cast(BinaryIO, gzip.GzipFile(fileobj=raw) if compression == "GZIP" else inflated)
        for number, head in enumerate(iter(lambda: file.read(12), b""), 1):
            if head[8:] != checksum(head[:8]):
                raise Damaged("it is damaged, no TFRecord file, or needs another 'compression_type'")
            if (length := int.from_bytes(head[:8], "little")) > LONGEST_RECORD:
                raise Damaged(f"a record is longer than {LONGEST_RECORD} bytes")
            record = file.read(length)
            if len(stored := file.read(4)) < 4:
                raise Damaged("it is truncated")
            if stored != checksum(record):
                raise Damaged(f"record {number} does not match its CRC, so it is corrupted")
            yield record


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise Damaged("a number is too long")


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each field's number and bytes, so that packed and unpacked numbers look alike."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 2:
            length, at = _varint(data, at)
        elif tag & 7 in (0, 5):
            length = 4 if tag & 7 else _varint(data, at)[1] - at
        else:
            raise Damaged("a record is no Example")
        if at + length > len(data):
            raise Damaged("a record is cut short")
        yield tag >> 3, data[at : at + length]
        at += length


def _integers(data: bytes) -> NDArray[np.int64]:
    digits = np.frombuffer(data, np.uint8)
    if not len(digits) or digits.max() < 0x80:
        return digits.astype(np.int64)
    lengths = np.diff(np.flatnonzero(digits < 0x80), prepend=-1)
    starts = np.cumsum(lengths) - lengths
    shifts = 7 * (np.arange(len(digits)) - np.repeat(starts, lengths))
    return np.bitwise_or.reduceat((digits & 0x7F).astype(np.int64) << shifts, starts)


def example(record: bytes, wanted: Collection[str] | None = None) -> dict[str, Feature]:
    features: dict[str, Feature] = {}
    for number, group in _fields(memoryview(record)):
        if number != _FEATURES:
            if wanted is None:
                raise Damaged("a record is no Example; of a SequenceExample, a schema can choose the context")
            continue
        for _, entry in _fields(group):
            pair = dict(_fields(entry))
            if (name := str(pair[1], "utf-8")) in (wanted or (name,)):
                kind, values = next(_fields(pair[2]), (_BYTES, memoryview(b"")))
                items = [bytes(value) for _, value in _fields(values)]
                if kind == _BYTES:
                    features[name] = items
                else:
                    joined = b"".join(items)
                    features[name] = np.frombuffer(joined, "<f4") if kind == _FLOATS else _integers(joined)
    return features
