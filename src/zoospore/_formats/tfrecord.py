"""TFRecord files of `Example` messages."""

import gzip
import io
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged

Feature = list[bytes] | NDArray[Any]
LONGEST_RECORD = 2**30
_BYTES, _FLOATS = 1, 2


def _crc_step(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


_CRC_TABLE = list(map(_crc_step, range(256)))


def checksum(data: bytes) -> int:
    """CRC-32C, masked as TFRecord does."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF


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
        return 0


def records(path: Path, compression: str) -> Iterator[bytes]:
    """Only the checksums of the lengths are verified, as in MindSpore."""
    with path.open("rb") as raw:
        inflated = io.BufferedReader(_Inflated(raw)) if compression == "ZLIB" else raw
        file = cast(BinaryIO, gzip.GzipFile(fileobj=raw) if compression == "GZIP" else inflated)
        while head := file.read(12):
            length, crc = struct.unpack("<QI", head.ljust(12, b"\0"))
            if crc != checksum(head[:8]):
                raise Damaged("it is damaged, no TFRecord file, or needs another 'compression_type'")
            if length > LONGEST_RECORD:
                raise Damaged(f"a record is longer than {LONGEST_RECORD} bytes")
            record = file.read(length)
            if len(file.read(4)) < 4:
                raise Damaged("it is truncated")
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
    for _, group in _fields(memoryview(record)):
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
