"""Arithmetic on two operands that broadcast. `dtype` converts the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from zoospore._core.dtypes import int64
from zoospore._eager.operators.math import arithmetic, logic, mathematics, representation
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import (
    ArrayLike,
    DType,
    as_array,
    as_floats,
    as_wide_floats,
    binary,
    cast,
    common_arrays,
    is_number,
    operand,
    unary,
)


def add(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.add, x1, x2, dtype)


def subtract(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.sub, x1, x2, dtype)


def multiply(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.mul, x1, x2, dtype)


def divide(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.div, x1, x2, dtype)


def floor_divide(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.floor_divide, x1, x2, dtype)


def remainder(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.remainder, x1, x2, dtype)


def fmod(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.fmod, x1, x2, dtype)


def divmod(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> tuple[Tensor, Tensor]:
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def power(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.pow, x1, x2, dtype)


def float_power(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    """`x1 ** x2`, in float32 at least."""
    return power(as_wide_floats(x1), x2, dtype)


def _of_whole_parts(kernel: Callable[[Tensor, Tensor], Tensor], x1: ArrayLike, x2: ArrayLike) -> Tensor:
    """`kernel` for integers of any dtype, floats among them."""
    x, y = common_arrays(x1, x2)
    return cast(kernel(cast(x, int64), cast(y, int64)), x.dtype)


def gcd(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return cast(_of_whole_parts(arithmetic.gcd, x1, x2), dtype)


def lcm(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return cast(_of_whole_parts(arithmetic.lcm, x1, x2), dtype)


def _limits(x1: ArrayLike, x2: ArrayLike) -> tuple[Any, Any]:
    """Operands in which, unlike in the other arithmetic, a number adapts to the dtype of an array."""
    return as_array(x1) if is_number(x2) else operand(x1), operand(x2)


def maximum(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return cast(arithmetic.maximum(*_limits(x1, x2)), dtype)


def minimum(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return cast(arithmetic.minimum(*_limits(x1, x2)), dtype)


def clip(x: ArrayLike, xmin: ArrayLike | None, xmax: ArrayLike | None, dtype: DType = None) -> Tensor:
    """Limits the values. A limit that is an array may widen the dtype, but a number does not."""
    arrays = [limit for limit in (xmin, xmax) if limit is not None and not is_number(limit)]
    return cast(arithmetic.clip(common_arrays(x, *arrays)[0], operand(xmin), operand(xmax)), dtype)


def copysign(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`, in the dtype of `x1`."""
    x = as_array(x1)
    if x.is_floating_point():
        return cast(representation.copysign(x, as_array(x2)), dtype)
    size = mathematics.abs(x)
    return cast(logic.where(representation.signbit(as_floats(x2)), mathematics.neg(size), size), dtype)


def heaviside(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(logic.heaviside, x1, x2, dtype)


def hypot(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(mathematics.hypot, x1, x2, dtype)


def arctan2(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(mathematics.atan2, x1, x2, dtype)


def logaddexp(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(mathematics.logaddexp, x1, x2, dtype)


def logaddexp2(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(mathematics.logaddexp2, x1, x2, dtype)


def bitwise_and(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.bitwise_and, x1, x2, dtype)


def bitwise_or(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.bitwise_or, x1, x2, dtype)


def bitwise_xor(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return binary(arithmetic.bitwise_xor, x1, x2, dtype)


def invert(x: ArrayLike, dtype: DType = None) -> Tensor:
    return unary(arithmetic.bitwise_not, x, dtype)
