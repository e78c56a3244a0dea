"""The types of MindSpore's data engine that programs name, and the iterators that are alive."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from zoospore._core import checks, dtypes, value_types
from zoospore.dataset._iterators import LIVE
from zoospore.dataset._schema import TYPES
from zoospore.dataset.transforms._base import Array

__all__ = ["DataType", "Tensor"]


@dataclass(frozen=True)
class DataType:
    """The type of a column, by its name."""

    name: str

    def __post_init__(self) -> None:
        checks.one_of("DataType", "name", self.name, (*TYPES, "bytes"))

    def __str__(self) -> str:
        return self.name


def nptype_to_detype(type_: DTypeLike) -> DataType:
    dtype = np.dtype(type_)
    return DataType({"U": "string", "S": "bytes"}.get(dtype.kind, dtype.name))


def mstype_to_detype(type_: dtypes.Type) -> DataType:
    return nptype_to_detype(str if type_ is value_types.string else dtypes.dtype_to_nptype(type_))


class Tensor:
    """A copy of a column's value."""

    def __init__(self, array: ArrayLike) -> None:
        self._array = np.array(array)
        self._type = nptype_to_detype(self._array.dtype)

    def as_array(self) -> Array:
        return self._array.copy()

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def type(self) -> DataType:
        return self._type


def stop_iterators() -> None:
    for reference in list(LIVE):
        if (iterator := reference()) is not None:
            iterator.stop()
