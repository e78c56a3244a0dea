"""Transforms of an array of any kind."""

from collections.abc import Sequence
from enum import IntEnum
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from zoospore._core import dtypes, value_types
from zoospore.dataset.transforms._base import Array, TensorOperation

Scalar = str | bytes | int | float | bool
_SCALARS = (str, bytes, int, float, np.generic)


class Relational(IntEnum):
    """The comparisons of `Mask`."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


_COMPARISONS = (np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal)


def _is_text(array: Array) -> bool:
    return array.dtype.kind in "SU"


def _like(transform: TensorOperation, value: Any, array: Array) -> Array:
    """`value` in the dtype of `array`. A string keeps its own length."""
    given = np.asarray(value)
    if _is_text(given) != _is_text(array):
        raise transform._refused(f"{value!r} does not go with an input of dtype {array.dtype}")
    return given.astype(array.dtype.kind if _is_text(array) else array.dtype)


class TypeCast(TensorOperation):
    """Converts a column to another dtype, as NumPy's `astype` does.

    Args:
        data_type: the dtype, MindSpore's or NumPy's.

    Inputs:
        data: an array of any shape.

    Outputs:
        An array of the same shape.

    Examples:
        >>> ms.dataset.transforms.TypeCast(ms.int32)(np.array([1.9, -2.9]))
        array([ 1, -2], dtype=int32)
    """

    def __init__(self, data_type: Any) -> None:
        self.data_type = np.str_ if data_type is value_types.string else dtypes.dtype_to_nptype(data_type)

    def __call__(self, data: Any) -> Array:
        try:
            return np.asarray(data).astype(self.data_type)
        except ValueError as error:
            raise self._refused(str(error)) from None


class OneHot(TensorOperation):
    """Labels as rows of zeros with a single one; with `smoothing_rate`, that fraction is uniform."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = self._integer("num_classes", num_classes, 1)
        self.smoothing_rate = self._number("smoothing_rate", smoothing_rate, 0, 1)

    def __call__(self, data: Any) -> Array:
        labels = self._input(data).squeeze()
        if labels.dtype.kind not in "iu" or labels.ndim > 1:
            raise self._refused(f"expected an int or a row of them, but got {labels.dtype} of {labels.shape}")
        if (wrong := labels[(labels < -self.num_classes) | (labels >= self.num_classes)]).size:
            raise self._refused(f"the label {wrong[0]} is out of range for {self.num_classes} classes")
        hot: Array = labels.astype(np.int64)[..., None] % self.num_classes == np.arange(self.num_classes)
        if not self.smoothing_rate:
            return hot.astype(labels.dtype)
        return hot * (1 - self.smoothing_rate) + self.smoothing_rate / self.num_classes


class Fill(TensorOperation):
    """Sets every element to one value."""

    def __init__(self, fill_value: Scalar) -> None:
        self.fill_value = self._typed("fill_value", fill_value, *_SCALARS)

    def __call__(self, data: Any) -> Array:
        array = self._input(data)
        return np.full(array.shape, _like(self, self.fill_value, array))


class Mask(TensorOperation):
    """Compares every element with a constant."""

    def __init__(self, operator: Relational, constant: Scalar, dtype: Any = dtypes.bool_) -> None:
        self.operator = self._member("operator", operator, Relational)
        self.constant = self._typed("constant", constant, *_SCALARS)
        self.dtype = dtypes.dtype_to_nptype(dtype)

    def __call__(self, data: Any) -> Array:
        array = self._input(data)
        return np.asarray(_COMPARISONS[self.operator](array, _like(self, self.constant, array)), self.dtype)


class PadEnd(TensorOperation):
    """Pads or cuts the end of each axis to a length; None keeps an axis as it is."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Scalar | None = None) -> None:
        sizes = self._typed("pad_shape", pad_shape, list, tuple)
        self.pad_shape = [None if size is None else self._integer("pad_shape", size, 1) for size in sizes]
        self.pad_value = self._typed("pad_value", pad_value, *_SCALARS, NoneType)

    def __call__(self, data: Any) -> Array:
        array = self._input(data)
        if array.ndim == 0:
            return array
        if array.ndim != len(self.pad_shape):
            raise self._refused(f"an input of shape {array.shape} cannot be padded to {self.pad_shape}")
        shape = [new or old for new, old in zip(self.pad_shape, array.shape, strict=True)]
        filler = np.zeros((), array.dtype) if self.pad_value is None else _like(self, self.pad_value, array)
        padded = np.full(shape, filler, np.promote_types(array.dtype, filler.dtype))
        kept = tuple(map(slice, np.minimum(shape, array.shape)))
        padded[kept] = array[kept]
        return padded


class Concatenate(TensorOperation):
    """Joins rows of one dtype, with `prepend` before them and `append` after them."""

    def __init__(self, axis: int = 0, prepend: Array | None = None, append: Array | None = None) -> None:
        self.axis = self._integer("axis", axis, -1, 0)
        self.prepend = self._typed("prepend", prepend, np.ndarray, NoneType)
        self.append = self._typed("append", append, np.ndarray, NoneType)

    def __call__(self, *data: Any) -> Array:
        parts = [np.asarray(part) for part in (self.prepend, *data, self.append) if part is not None]
        if any(part.ndim != 1 or _is_text(part) != _is_text(parts[0]) for part in parts):
            listed = ", ".join(f"{part.dtype} of {part.shape}" for part in parts)
            raise self._refused(f"expected rows of one dtype, but got {listed}")
        return np.concatenate(parts)


class Slice(TensorOperation):
    """Selects along each axis by an int, a list of ints or a slice. No axis is dropped."""

    def __init__(self, *slices: int | list[int] | slice | EllipsisType | None) -> None:
        self.slices = [self._typed("slices", s, int, list, slice, EllipsisType, NoneType) for s in slices]

    def __call__(self, data: Any) -> Array:
        array = self._input(data).copy()
        if len(self.slices) > array.ndim:
            raise self._refused(f"there are {len(self.slices)} slices for an input of shape {array.shape}")
        for axis, chosen in enumerate(self.slices):
            if isinstance(chosen, slice | int | list) and not isinstance(chosen, bool):
                try:
                    array = array[(slice(None),) * axis + ([chosen] if isinstance(chosen, int) else chosen,)]
                except IndexError as error:
                    raise self._refused(str(error)) from None
        return array


class Duplicate(TensorOperation):
    """Makes two columns of one."""

    def __call__(self, data: Any) -> tuple[Array, Array]:
        return np.array(data), np.array(data)


class Unique(TensorOperation):
    """The distinct elements in order of appearance, each element's place among them, and their counts."""

    def __call__(self, data: Any) -> tuple[Array, Array, Array]:
        array = self._input(data)
        values, firsts, places, counts = np.unique(array, True, True, True)
        order = np.argsort(firsts)
        places = np.argsort(order)[places.ravel()]
        return values[order], places.astype(np.int32), counts[order].astype(np.int32)
