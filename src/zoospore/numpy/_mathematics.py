"""Functions of one element at a time. `dtype` converts the result."""

from __future__ import annotations

import torch

from zoospore._core import promotion
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import arithmetic, mathematics
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, DType, as_array, as_floats, cast, payload, unary


def absolute(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.abs, x, dtype)


def negative(a: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.neg, a, dtype)


def positive(a: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.positive, a, dtype)


def square(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.square, x, dtype)


def sqrt(x: ArrayLike, dtype: DType = None) -> Tensor:
    """The square root of each element.

    Args:
        x: a Tensor, a number, or nested lists or tuples. A negative element gives NaN.
        dtype: the dtype to convert the result to.

    Returns:
        A Tensor of the same shape. Without `dtype`, floats keep theirs and integers give float32.

    Examples:
        >>> print(ms.numpy.sqrt([4, 9]))
        [2. 3.]
    """
    return unary(mathematics.sqrt, x, dtype)


def cbrt(x: ArrayLike, dtype: DType = None) -> Tensor:
    """The real cube root."""
    values = promotion.widened(payload(x))
    # In float64, so that the root of a cube is exact.
    roots = torch.copysign(values.double().abs() ** (1 / 3), values)
    return cast(wrap(roots.to(values.dtype)), dtype)


def reciprocal(x: ArrayLike, dtype: DType = None) -> Tensor:
    """`1 / x` in the dtype of `x`, so that integers truncate."""
    values = as_array(x)
    whole = is_integral(values._data.dtype)
    return cast(arithmetic.real_div(1, values) if whole else mathematics.reciprocal(values), dtype)


def sign(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.sign, as_floats(x), dtype)


def floor(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.floor, as_floats(x), dtype)


def ceil(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.ceil, as_floats(x), dtype)


def trunc(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.trunc, as_floats(x), dtype)


def fix(x: ArrayLike) -> Tensor:
    return trunc(x)


def rint(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.round, x, dtype)


def around(a: ArrayLike, decimals: int = 0) -> Tensor:
    return mathematics.round(as_array(a), decimals=decimals)


def exp(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.exp, x, dtype)


def exp2(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.exp2, x, dtype)


def expm1(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.expm1, x, dtype)


def log(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.log, x, dtype)


def log2(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.log2, x, dtype)


def log10(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.log10, x, dtype)


def log1p(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.log1p, x, dtype)


def sin(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.sin, x, dtype)


def cos(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.cos, x, dtype)


def tan(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.tan, x, dtype)


def arcsin(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.asin, x, dtype)


def arccos(input: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.acos, input, dtype)


def arctan(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.atan, x, dtype)


def sinh(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.sinh, x, dtype)


def cosh(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.cosh, x, dtype)


def tanh(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.tanh, x, dtype)


def arcsinh(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.asinh, x, dtype)


def arccosh(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.acosh, x, dtype)


def arctanh(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.atanh, x, dtype)


def deg2rad(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.deg2rad, x, dtype)


def rad2deg(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(mathematics.rad2deg, x, dtype)
