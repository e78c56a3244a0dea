"""What a checkpoint holds, whatever its format."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = NDArray[Any] | str
Records: TypeAlias = dict[str, Record]


class Damaged(Exception):
    """The cause, to which the caller adds the file's name."""


def little_endian_bytes(array: NDArray[Any]) -> memoryview:
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<") if array.dtype.kind != "V" else None)
    return ordered.reshape(-1).view(np.uint8).data
