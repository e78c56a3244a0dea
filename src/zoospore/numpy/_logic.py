"""Comparisons, truth values and the kinds of floats. `dtype` converts the result."""

from __future__ import annotations

from functools import partial

from zoospore._core import checks
from zoospore._core.dtypes import bool_
from zoospore._eager.operators.math import logic, mathematics, reduction, representation
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, DType, as_array, as_floats, binary, dtype_of, is_number, unary


def equal(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.equal, x1, x2, dtype)


def not_equal(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.not_equal, x1, x2, dtype)


def less(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.less, x1, x2, dtype)


def less_equal(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.less_equal, x1, x2, dtype)


def greater(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.greater, x1, x2, dtype)


def greater_equal(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.greater_equal, x1, x2, dtype)


def logical_and(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.logical_and, x1, x2, dtype)


def logical_or(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.logical_or, x1, x2, dtype)


def logical_xor(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.logical_xor, x1, x2, dtype)


def logical_not(a: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(logic.logical_not, a, dtype)


def isnan(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.isnan, x, dtype)


def isinf(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.isinf, x, dtype)


def isfinite(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.isfinite, x, dtype)


def isposinf(x: ArrayLike) -> Tensor:
    return unary(mathematics.isposinf, x)


def isneginf(x: ArrayLike) -> Tensor:
    return unary(mathematics.isneginf, x)


def signbit(x: ArrayLike, dtype: DType = None) -> Tensor:
    if dtype_of(dtype, bool_) is not bool_:
        raise TypeError(f"For 'signbit', 'dtype' must be Bool, but got {dtype}.")
    return representation.signbit(as_floats(x))


def isscalar(element: object) -> bool:
    """True for numbers and strings, but not for 0-d tensors."""
    return is_number(element) or isinstance(element, str | bytes)


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    return binary(partial(logic.isclose, rtol=rtol, atol=atol, equal_nan=equal_nan), a, b)


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Tensor:
    """Whether the shapes and the elements are equal, as a 0-d Tensor."""
    x, y = as_array(a1), as_array(a2)
    checks.flag("array_equal", "equal_nan", equal_nan)
    if x.shape != y.shape:
        return as_array(False)
    same = equal(x, y)
    return reduction.all(logical_or(same, logical_and(isnan(x), isnan(y))) if equal_nan else same)


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Whether the two broadcast and are then equal, as a 0-d Tensor."""
    x, y = as_array(a1), as_array(a2)
    try:
        checks.broadcast("array_equiv", x.shape, y.shape)
    except ValueError:
        return as_array(False)
    return reduction.all(equal(x, y))
