"""Elementary functions, element by element. Those with float results take integers as float32."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import autocast, checks, promotion, staging
from zoospore._core.dtypes import is_integral
from zoospore._eager.operators.math.elementwise import Operand, binary, in_float, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def neg(input: Tensor) -> Tensor:
    """`-input`."""
    return unary("neg", torch.neg, input)


def positive(input: Tensor) -> Tensor:
    """`+input`: the same values in the same memory."""
    return unary("positive", lambda x: x, input)


def abs(input: Tensor) -> Tensor:
    """The absolute value of each element.

    Args:
        input: a Tensor of any shape.

    Returns:
        A Tensor of the same shape and dtype, except that complex numbers give their real magnitudes.

    Examples:
        >>> print(ops.abs(Tensor([-3, 0, 2])))
        [3 0 2]
    """
    return unary("abs", lambda x: x.abs() if x.dtype.is_signed else x.clone(), input)


def _sign(x: torch.Tensor) -> torch.Tensor:
    if x.is_complex():
        return x.sgn()
    return x.sign() if x.dtype.is_signed else x.bool().to(x.dtype)


def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1; 0 for NaN."""
    return unary("sign", _sign, input)


def square(input: Tensor) -> Tensor:
    """`input * input`, element by element.

    Args:
        input: a Tensor of any shape.

    Returns:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.square(Tensor([-3, 0, 2])))
        [9 0 4]
    """
    return unary("square", lambda x: x * x, input)


def sqrt(x: Tensor) -> Tensor:
    """The square root of each element.

    Args:
        x: a Tensor of any shape. A negative element gives NaN.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.sqrt(Tensor([0.25, 9.0, -1.0])))
        [0.5 3.  nan]
    """
    return unary("sqrt", torch.sqrt, x)


def _round_integers(x: torch.Tensor, decimals: int) -> torch.Tensor:
    if decimals >= 0:
        return x.clone()
    if decimals < -18:
        return torch.zeros_like(x)
    unit, wide = 10**-decimals, x.to(torch.int64)
    count, rest = wide // unit, wide % unit
    rounds_up = 2 * rest + count % 2 > unit
    whole: torch.Tensor = (count + rounds_up) * unit
    return whole.to(x.dtype)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Rounds to `decimals` places, halves to even."""
    places = checks.integer("round", "decimals", decimals)

    def rounded(x: torch.Tensor) -> torch.Tensor:
        if is_integral(x.dtype):
            return staging.detach(_round_integers(x, places))
        return torch.round(promotion.widened(x), decimals=places).to(x.dtype) if places else torch.round(x)

    return unary("round", rounded, input)


def reciprocal(input: Tensor) -> Tensor:
    """`1 / input`."""
    return unary("reciprocal", torch.reciprocal, autocast.full(input))


def rsqrt(input: Tensor) -> Tensor:
    """`1 / sqrt(input)`, element by element.

    Args:
        input: a Tensor of any shape. Zero gives infinity, and a negative element NaN.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(mint.rsqrt(Tensor([0.25, 4.0, 0.0])))
        [2.  0.5 inf]
    """
    return unary("rsqrt", torch.rsqrt, autocast.full(input))


def exp(input: Tensor) -> Tensor:
    """`e ** input`, element by element.

    Args:
        input: a Tensor of any shape.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.exp(Tensor([0.0, 1.0])).round(decimals=3))
        [1.    2.718]
    """
    return unary("exp", torch.exp, autocast.full(input))


def exp2(input: Tensor) -> Tensor:
    """`2 ** input`."""
    return unary("exp2", torch.exp2, autocast.full(input))


def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
    return unary("expm1", torch.expm1, autocast.full(input))


def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element.

    Args:
        input: a Tensor of any shape. Zero gives minus infinity, and a negative element NaN.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.log(Tensor([1.0, 2.0, 0.0])).round(decimals=3))
        [0.    0.693  -inf]
    """
    return unary("log", torch.log, autocast.full(input))


def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
    return unary("log1p", torch.log1p, autocast.full(input))


def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return unary("log2", torch.log2, autocast.full(input))


def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return unary("log10", torch.log10, autocast.full(input))


def logaddexp(input: Operand, other: Operand) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    return binary("logaddexp", in_float(torch.logaddexp), input, other, takes_number=False)


def logaddexp2(input: Operand, other: Operand) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
    return binary("logaddexp2", in_float(torch.logaddexp2), input, other, takes_number=False)


def hypot(input: Operand, other: Operand) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, without overflow."""
    return binary("hypot", in_float(torch.hypot), input, other, takes_number=False)


def sin(input: Tensor) -> Tensor:
    """The sine of each element.

    Args:
        input: a Tensor of angles in radians.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.sin(Tensor([0.0, np.pi / 6, np.pi / 2])).round(decimals=3))
        [0.  0.5 1. ]
    """
    return unary("sin", torch.sin, input)


def cos(input: Tensor) -> Tensor:
    """The cosine of each element.

    Args:
        input: a Tensor of angles in radians.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.cos(Tensor([0.0, np.pi / 3, np.pi])).round(decimals=3))
        [ 1.   0.5 -1. ]
    """
    return unary("cos", torch.cos, input)


def tan(input: Tensor) -> Tensor:
    """The tangent."""
    return unary("tan", torch.tan, autocast.full(input))


def asin(input: Tensor) -> Tensor:
    """The inverse sine."""
    return unary("asin", torch.asin, autocast.full(input))


def acos(input: Tensor) -> Tensor:
    """The inverse cosine."""
    return unary("acos", torch.acos, autocast.full(input))


def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""
    return unary("atan", torch.atan, input)


def atan2(input: Operand, other: Operand) -> Tensor:
    """The angle of the point with ordinate `input` and abscissa `other`."""
    return binary("atan2", torch.atan2, input, other, takes_number=False)


def deg2rad(x: Tensor) -> Tensor:
    """From degrees to radians."""
    return unary("deg2rad", torch.deg2rad, x)


def rad2deg(x: Tensor) -> Tensor:
    """From radians to degrees."""
    return unary("rad2deg", torch.rad2deg, x)


def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return unary("sinh", torch.sinh, autocast.full(input))


def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return unary("cosh", torch.cosh, autocast.full(input))


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent, `(exp(input) - exp(-input)) / (exp(input) + exp(-input))`.

    Args:
        input: a Tensor of any shape.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.tanh(Tensor([-20.0, 0.0, 1.0])).round(decimals=3))
        [-1.     0.     0.762]
    """
    return unary("tanh", torch.tanh, input)


def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""
    return unary("asinh", torch.asinh, input)


def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""
    return unary("acosh", torch.acosh, input)


def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""
    return unary("atanh", torch.atanh, input)


def erf(input: Tensor) -> Tensor:
    """The Gauss error function."""
    return unary("erf", torch.erf, input)


def floor(input: Tensor) -> Tensor:
    """Rounds down."""
    return unary("floor", torch.floor, input)


def ceil(input: Tensor) -> Tensor:
    """Rounds up."""
    return unary("ceil", torch.ceil, input)


def trunc(input: Tensor) -> Tensor:
    """Rounds toward zero."""
    return unary("trunc", torch.trunc, input)


def frac(input: Tensor) -> Tensor:
    """The fractional part, with the sign of `input`."""
    return unary("frac", lambda x: torch.zeros_like(x) if is_integral(x.dtype) else torch.frac(x), input)


def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return unary("isnan", torch.isnan, input)


def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return unary("isinf", torch.isinf, input)


def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return unary("isfinite", torch.isfinite, input)


def isposinf(input: Tensor) -> Tensor:
    """Whether each element is positive infinity."""
    return unary("isposinf", torch.isposinf, input)


def isneginf(input: Tensor) -> Tensor:
    """Whether each element is negative infinity."""
    return unary("isneginf", torch.isneginf, input)
