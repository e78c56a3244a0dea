"""How this package reads array-likes and dtypes. Unlike `Tensor(...)`, it prefers 32 bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from zoospore._core import dtypes, promotion
from zoospore._core.conversion import SYMBOLIC, holds_tensors, to_payload
from zoospore._core.dtypes import FROM_NUMPY, FROM_TORCH, Type, as_dtype, is_integral
from zoospore._core.holder import Holder, WeakScalar, wrap
from zoospore._core.shapes import are_equal
from zoospore._eager.operators.shape import shapes
from zoospore._eager.tensor.tensor import Tensor

ArrayLike: TypeAlias = Tensor | complex | Sequence[Any] | NDArray[Any]
DType: TypeAlias = Type | type | str | None
Shape: TypeAlias = int | Sequence[int]

_OF_PYTHON = {bool: torch.bool, int: torch.int32, float: torch.float32}
_NARROWED = {"i": np.int32, "f": np.float32, "c": np.complex64}
_UNSIZED: dict[Any, Type] = {
    **dict.fromkeys((int, "int", "int_", dtypes.int_), dtypes.int32),
    **dict.fromkeys(("uint", dtypes.uint), dtypes.uint32),
    **dict.fromkeys((float, "float", "float_", dtypes.float_), dtypes.float32),
}


def dtype_of(spelling: Any, default: Type = dtypes.float32) -> Type:
    """The dtype that a type or a string names. One that gives no size has 32 bits."""
    if isinstance(spelling, Holder):
        raise TypeError("Expected a dtype, but got a Tensor.")
    return default if spelling is None else _UNSIZED.get(spelling) or as_dtype(spelling)


def promote(left: torch.dtype, right: torch.dtype) -> torch.dtype:
    """Integers combine as in NumPy, but a float is not widened to hold an integer."""
    if left is right:
        return left
    if is_integral(left) and is_integral(right):
        return FROM_NUMPY[np.promote_types(FROM_TORCH[left]._numpy, FROM_TORCH[right]._numpy)]._torch
    if is_integral(left) or is_integral(right):
        return right if is_integral(left) else left
    return torch.promote_types(left, right)


def _from_host(data: Any, dtype: torch.dtype | None) -> torch.Tensor:
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError("An array cannot be made from a list whose rows differ in length.") from None
    if dtype is None and array.dtype.kind in _NARROWED:
        narrow = np.dtype(_NARROWED[array.dtype.kind])
        overflows = narrow.kind == "i" and not np.array_equal(array.astype(narrow), array)
        if narrow.itemsize < array.dtype.itemsize and not overflows:
            dtype = FROM_NUMPY[narrow]._torch
    return to_payload(array, dtype)


def payload(value: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """The payload of an array-like. That of a Tensor is shared if it has the dtype."""
    if isinstance(value, WeakScalar):
        return to_payload(value, dtype or _OF_PYTHON[value.kind])
    if isinstance(value, Holder):
        return value._data if dtype is None else value._data.to(dtype)
    if isinstance(value, SYMBOLIC):
        narrow = torch.int32 if isinstance(value, int) and -(2**31) <= value < 2**31 else None
        return to_payload(value, dtype or narrow)
    if isinstance(value, list | tuple) and holds_tensors(value):
        rows = common(*value) if dtype is None else [payload(row, dtype) for row in value]
        if not are_equal([row.shape for row in rows]):
            raise ValueError("An array cannot be made from a list whose rows differ in length.")
        return torch.stack(rows)
    if isinstance(value, int | float | complex | list | tuple | range | np.ndarray | np.generic):
        return _from_host(value, dtype)
    raise TypeError(f"Expected a Tensor, a number, a list or a tuple, but got {type(value).__name__}.")


def is_number(value: object) -> bool:
    return isinstance(value, int | float | complex | np.generic | WeakScalar)


def as_array(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) and not isinstance(value, WeakScalar) else wrap(payload(value))


def as_floats(value: Any) -> Tensor:
    """An array-like as a Tensor, in float32 if it holds integers."""
    return wrap(promotion.as_float(payload(value)))


def as_wide_floats(value: Any) -> Tensor:
    """An array-like as a Tensor, in float32 if it holds integers or 16-bit floats."""
    return wrap(promotion.widened(payload(value)))


def optional(value: Any) -> Tensor | None:
    return None if value is None else as_array(value)


def operand(value: Any) -> Any:
    """A Tensor, except that None and numbers stay as they are."""
    return value if value is None or is_number(value) else as_array(value)


def common(*values: Any) -> list[torch.Tensor]:
    """Payloads of one dtype. A Python number counts as a tensor of 32 bits."""
    found = [payload(value) for value in values]
    dtype = reduce(promote, [each.dtype for each in found])
    # A float is converted afresh, so that it keeps its digits beside a float64 tensor.
    return [
        payload(value, dtype) if isinstance(value, float) and each.dtype is not dtype else each.to(dtype)
        for value, each in zip(values, found, strict=True)
    ]


def common_arrays(*values: Any) -> list[Tensor]:
    return [wrap(each) for each in common(*values)]


def members(operator: str, arrays: Any) -> Sequence[Any]:
    """The items of a sequence, or the rows of a Tensor. There has to be one."""
    if not isinstance(arrays, Tensor | list | tuple):
        raise TypeError(f"For '{operator}', expected a list or tuple, but got {type(arrays).__name__}.")
    if not len(arrays):
        raise ValueError(f"For '{operator}', at least one array is needed.")
    return shapes.unstack(arrays) if isinstance(arrays, Tensor) else arrays


def cast(result: Tensor, dtype: DType) -> Tensor:
    return result if dtype is None else wrap(result._data.to(dtype_of(dtype)._torch))


def unary(kernel: Callable[[Tensor], Tensor], x: ArrayLike, dtype: DType = None) -> Tensor:
    """`kernel` for an array-like. As everywhere in this package, `dtype` converts the result."""
    return cast(kernel(as_array(x)), dtype)


def binary(kernel: Callable[[Any, Any], Tensor], x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    """`kernel` for two array-likes in their `common` dtype."""
    # A number cannot widen these floats, so it need not become a tensor.
    if (
        x2.__class__ in (int, float)
        and type(x1) is Tensor
        and x1._data.dtype in (torch.float32, torch.float64)
    ):
        return cast(kernel(x1, x2), dtype)
    return cast(kernel(*common_arrays(x1, x2)), dtype)


def promote_types(type1: DType, type2: DType) -> Type:
    """The dtype in which the two are combined."""
    return FROM_TORCH[promote(dtype_of(type1)._torch, dtype_of(type2)._torch)]


def result_type(*arrays_and_dtypes: Any) -> Type:
    """The dtype in which arrays, numbers and values of the given dtypes are combined."""
    found = [
        dtype_of(item)._torch if isinstance(item, Type | type | str | np.dtype) else payload(item).dtype
        for item in members("result_type", arrays_and_dtypes)
    ]
    return FROM_TORCH[reduce(promote, found)]
