"""What a checkpoint holds, whatever its format."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = NDArray[Any] | str
Records: TypeAlias = dict[str, Record]


class Deferred(Mapping[str, Record]):
    """Records that are made each time that they are asked for, so that one at a time is in memory."""

    def __init__(self, makers: Mapping[str, Callable[[], Record]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Record:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


class Damaged(Exception):
    """The cause, to which the caller adds the file's name."""


def little_endian_bytes(array: NDArray[Any]) -> memoryview:
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<") if array.dtype.kind != "V" else None)
    return ordered.reshape(-1).view(np.uint8).data


def varint(number: int, width: int = 1) -> bytes:
    """A number as protobuf writes it, padded to `width` bytes."""
    count = max(width, -(-number.bit_length() // 7))
    return bytes(number >> 7 * at & 0x7F | 0x80 * (at < count - 1) for at in range(count))
