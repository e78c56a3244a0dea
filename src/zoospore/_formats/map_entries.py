"""A map tensor in a checkpoint.

The file has three tensors for it: keys, values and statuses. An erased key has no row among the values. As a
record it is one array, whose elements have those three as their fields.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from zoospore._core.dtypes import FROM_LABEL
from zoospore._formats.records import Damaged, little_endian_bytes, varint

Array: TypeAlias = NDArray[np.generic]
Exported: TypeAlias = tuple[Array, Array, Array]
UNCHANGED, MODIFIED, ERASED = range(3)
#: Unlike other tensors, these have NumPy's names for their dtypes.
_DTYPES = {label.lower(): dtype for label, dtype in FROM_LABEL.items()}


def is_map(record: object) -> TypeGuard[NDArray[np.void]]:
    return isinstance(record, np.ndarray) and record.dtype.names is not None


def joined(keys: Array, values: Array, statuses: Array) -> NDArray[np.void]:
    fields = [("key", keys.dtype), ("value", values.dtype, values.shape[1:]), ("status", np.int32)]
    record: NDArray[np.void] = np.zeros(len(keys), fields)
    record["key"], record["status"] = keys, statuses
    record["value"][statuses != ERASED] = values
    return record


def split(record: NDArray[np.void]) -> Exported:
    return record["key"].copy(), record["value"][record["status"] != ERASED], record["status"].copy()


def _field(number: int, content: bytes | memoryview) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


def _tensor(array: Array) -> bytes:
    sizes = b"".join(bytes([1 << 3]) + varint(size) for size in array.shape)
    return _field(1, sizes + _field(2, array.dtype.name.encode()) + _field(3, little_endian_bytes(array)))


def entries(name: str, record: NDArray[np.void], most_bytes: int) -> Iterator[bytes]:
    """The contents of the consecutive entries that hold the record."""
    count = max(most_bytes // record.itemsize, 1)
    for start in range(0, len(record) or 1, count):
        tensors = b"".join(map(_tensor, split(record[start : start + count])))
        yield _field(1, name.encode()) + _field(3, tensors)


class Stored(NamedTuple):
    label: str
    shape: tuple[int, ...]
    content: bytearray


def _array(name: str, tensor: Stored) -> Array:
    if tensor.label not in _DTYPES:
        raise Damaged(f"{name!r} has the unknown dtype {tensor.label!r}")
    dtype, sizes = np.dtype(_DTYPES[tensor.label]._numpy), tensor.shape
    if (
        not sizes
        or len(tensor.content) != math.prod(sizes) * dtype.itemsize
        or math.prod(filter(None, sizes)) >= 2**31
    ):
        raise Damaged(f"the bytes of {name!r} do not fit {tensor.label} of shape {sizes}")
    return np.frombuffer(tensor.content, dtype).reshape(sizes)


def record(name: str, pieces: Sequence[Sequence[Stored]]) -> NDArray[np.void]:
    """From the three tensors of each entry."""
    parts = []
    for piece in pieces:
        if len(piece) != 3:
            raise Damaged(f"the map tensor {name!r} lacks its keys, its values or their statuses")
        keys, values, statuses = (_array(name, tensor) for tensor in piece)
        if keys.ndim != 1 or statuses.shape != keys.shape or len(values) != (statuses != ERASED).sum():
            raise Damaged(f"the keys and the values of the map tensor {name!r} do not match")
        parts.append(joined(keys, values, statuses))
    if len({part.dtype for part in parts}) > 1:
        raise Damaged(f"the pieces of {name!r} disagree on its dtype or shape")
    return np.concatenate(parts)
