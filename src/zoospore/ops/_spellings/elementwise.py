"""Element-wise operators under other signatures."""

from typing import Any

from zoospore._eager.operators.math import arithmetic, bessel, mathematics
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor


def tensor_sub(*args: Operand) -> Tensor:
    """`x - y` for two operands."""
    return arithmetic.sub(*args)


def true_divide(dividend: Operand, divisor: Operand) -> Tensor:
    """`dividend / divisor`, in float32 for integers."""
    return arithmetic.div(dividend, divisor)


def floor_div(x: Operand, y: Operand) -> Tensor:
    """`x // y`."""
    return arithmetic.floor_divide(x, y)


def floor_mod(x: Operand, y: Operand) -> Tensor:
    """`x % y`, with the sign of `y`."""
    return arithmetic.remainder(x, y)


def truncate_mod(x: Operand, y: Operand) -> Tensor:
    """The remainder of `x / y`, with the sign of `x`."""
    return arithmetic.fmod(x, y)


def inv(x: Tensor) -> Tensor:
    """`1 / x` in the dtype of `x`, so integers truncate."""
    return arithmetic.real_div(1, x)


def invert(x: Tensor) -> Tensor:
    """Flips every bit."""
    return arithmetic.bitwise_not(x)


def arcsin(x: Tensor) -> Tensor:
    """The inverse sine."""
    return mathematics.asin(x)


def frac(x: Tensor) -> Tensor:
    """The fractional part, with the sign of `x`."""
    return mathematics.frac(x)


def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return bessel.bessel_i0(input)


def isnan_ext(tensor: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return mathematics.isnan(tensor)


def clip_by_value(
    x: Any, clip_value_min: Operand | None = None, clip_value_max: Operand | None = None
) -> Any:
    """Limits each element to a range: `minimum(maximum(x, clip_value_min), clip_value_max)`.

    An element that equals a limit gets half of the gradient.

    Args:
        x: a Tensor, or a tuple or list of Tensors.
        clip_value_min, clip_value_max: the limits, as numbers or as Tensors that broadcast with `x`. One may
            be None. They are converted to the dtype of `x`.

    Returns:
        A Tensor in the dtype of `x`, or a tuple or list of such.

    Examples:
        >>> print(ops.clip_by_value(Tensor([-2.0, 0.5, 7.0]), 0, 1))
        [0.  0.5 1. ]
    """
    if clip_value_min is None and clip_value_max is None:
        raise ValueError("For 'clip_by_value', at least one of the two limits must be given.")
    if isinstance(x, tuple | list):
        return type(x)([arithmetic.clip(each, clip_value_min, clip_value_max) for each in x])
    return arithmetic.clip(x, clip_value_min, clip_value_max)


def augassign_add(*args: Any) -> Any:
    """What `x += y` binds to `x`, for any two Python values."""
    x, y = args
    x += y
    return x


def augassign_sub(*args: Any) -> Any:
    """What `x -= y` binds to `x`, for any two Python values."""
    x, y = args
    x -= y
    return x


def augassign_mul(*args: Any) -> Any:
    """What `x *= y` binds to `x`, for any two Python values."""
    x, y = args
    x *= y
    return x


def augassign_div(*args: Any) -> Any:
    """What `x /= y` binds to `x`, for any two Python values."""
    x, y = args
    x /= y
    return x


def augassign_floordiv(*args: Any) -> Any:
    """What `x //= y` binds to `x`, for any two Python values."""
    x, y = args
    x //= y
    return x


def augassign_mod(*args: Any) -> Any:
    """What `x %= y` binds to `x`, for any two Python values."""
    x, y = args
    x %= y
    return x
