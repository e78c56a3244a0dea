"""Element-wise functions of one operand. Those with float results take integers as float32."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._kernels.elementwise import unary

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def neg(input: Tensor) -> Tensor:
    """`-input`."""
    return unary("neg", torch.neg, input)


def abs(input: Tensor) -> Tensor:
    """The absolute value."""
    return unary("abs", lambda x: x.abs() if x.dtype.is_signed else x.clone(), input)


def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1; 0 for NaN."""
    return unary("sign", torch.sgn, input)


def square(input: Tensor) -> Tensor:
    """`input * input`."""
    return unary("square", lambda x: x * x, input)


def sqrt(x: Tensor) -> Tensor:
    """The square root."""
    return unary("sqrt", torch.sqrt, x)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Rounds to `decimals` places, halves to even."""
    return unary("round", lambda x: torch.round(x, decimals=decimals) if decimals else torch.round(x), input)


def reciprocal(input: Tensor) -> Tensor:
    """`1 / input`."""
    return unary("reciprocal", torch.reciprocal, input)


def rsqrt(input: Tensor) -> Tensor:
    """`1 / sqrt(input)`."""
    return unary("rsqrt", torch.rsqrt, input)


def exp(input: Tensor) -> Tensor:
    """`e ** input`."""
    return unary("exp", torch.exp, input)


def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
    return unary("expm1", torch.expm1, input)


def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return unary("log", torch.log, input)


def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
    return unary("log1p", torch.log1p, input)


def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return unary("log2", torch.log2, input)


def sin(input: Tensor) -> Tensor:
    """The sine."""
    return unary("sin", torch.sin, input)


def cos(input: Tensor) -> Tensor:
    """The cosine."""
    return unary("cos", torch.cos, input)


def tan(input: Tensor) -> Tensor:
    """The tangent."""
    return unary("tan", torch.tan, input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return unary("tanh", torch.tanh, input)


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


def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return unary("isnan", torch.isnan, input)


def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return unary("isinf", torch.isinf, input)


def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return unary("isfinite", torch.isfinite, input)
