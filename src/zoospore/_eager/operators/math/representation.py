"""Operators on how numbers are stored: their bits, signs, exponents and special values."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, library, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import logic
from zoospore._eager.operators.math.elementwise import Number, Operand, binary, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def signbit(input: Tensor) -> Tensor:
    """Whether the sign bit is set, as it is for -0.0."""
    return unary("signbit", torch.signbit, input)


def copysign(x: Tensor, other: Operand) -> Tensor:
    """The magnitude of `x` with the sign of `other`, in the float dtype of `x`."""
    magnitude = promotion.as_float(unwrap("copysign", x, "x"))
    return binary("copysign", torch.copysign, wrap(magnitude), wrap(to_payload(other, magnitude.dtype)))


def nextafter(input: Operand, other: Operand) -> Tensor:
    """The float next to `input` in the direction of `other`."""
    return binary("nextafter", torch.nextafter, input, other, takes_number=False)


def ldexp(x: Tensor, other: Operand) -> Tensor:
    """`x * 2 ** other`, also where the power alone would overflow."""

    def scale(mantissa: torch.Tensor, exponent: torch.Tensor) -> torch.Tensor:
        if exponent.is_complex():
            return mantissa * exponent.exp2()
        # Two factors, each within the range of float64.
        power = exponent.double().clamp(-2046, 2046)
        half = torch.div(power, 2, rounding_mode="trunc")
        return (mantissa * half.exp2() * (power - half).exp2()).to(mantissa.dtype)

    exponent = wrap(promotion.as_float(to_payload(other)))
    return binary("ldexp", lambda x, y: scale(*torch.broadcast_tensors(x, y)), x, exponent)


def eps(x: Tensor) -> Tensor:
    """The distance from 1 to the next float of the dtype of `x`, in its shape."""
    payload = checks.floating("eps", unwrap("eps", x, "x"))
    return wrap(torch.full_like(payload, torch.finfo(payload.dtype).eps))


def nan_to_num(
    input: Tensor, nan: Number | None = None, posinf: Number | None = None, neginf: Number | None = None
) -> Tensor:
    """Replaces NaN and the infinities; by default with 0 and the dtype's largest and least values."""
    return unary("nan_to_num", lambda x: torch.nan_to_num(x, nan, posinf, neginf), input)


def float_status(x: Tensor) -> Tensor:
    """A float32 vector of one element: 1 if any value is NaN or infinite, else 0."""
    return unary("FloatStatus", lambda x: (~x.isfinite()).any().reshape(1).to(torch.float32), x)


@library.define("check_numerics(Tensor x) -> Tensor")
def _checked(x: torch.Tensor) -> torch.Tensor:
    if not x.isfinite().all():
        found = "NaN" if x.isnan().any() else "an infinity"
        raise RuntimeError(f"For 'CheckNumerics', the input contains {found}.")
    return x.clone()


def check_numerics(x: Tensor) -> Tensor:
    """The same values; RuntimeError if one of them, or of their gradient, is NaN or infinite."""
    payload = checks.floating("CheckNumerics", unwrap("CheckNumerics", x, "x"))
    return wrap(with_gradient([_checked(payload.detach())], [payload], lambda _, g: [_checked(g[0])])[0])


def population_count(input_x: Tensor) -> Tensor:
    """The number of bits that are set, as uint8."""
    x = unwrap("population_count", input_x, "input_x")
    if not is_integral(x.dtype):
        raise TypeError(f"For 'population_count', the input must be integers, but got {FROM_TORCH[x.dtype]}.")
    bits = x.to(torch.int64)
    if x.dtype.itemsize < 8:
        bits = bits & (256**x.dtype.itemsize - 1)
    # Neighbouring counts are added in fields that double in width.
    for width in (1, 2, 4, 8, 16, 32):
        low_halves = (2**64 - 1) // (2**width + 1)
        bits = (bits & low_halves) + ((bits >> width) & low_halves)
    return wrap(bits.to(torch.uint8))


def compare_and_bitpack(x: Tensor, threshold: Operand) -> Tensor:
    """`x > threshold`, with eight results along the last axis in each uint8, the first in the top bit."""
    shape = unwrap("CompareAndBitpack", x, "x").shape
    if not shape or shape[-1] % 8 or to_payload(threshold).ndim:
        raise ValueError(
            "For 'CompareAndBitpack', 'threshold' must be 0-d and the last size of 'x' a multiple of 8, "
            f"but 'x' has shape {tuple(shape)}."
        )
    bits = logic.greater(x, threshold)._data.reshape(*shape[:-1], shape[-1] // 8, 8)
    return wrap((bits.to(torch.int64) << torch.arange(7, -1, -1, device=bits.device)).sum(-1).to(torch.uint8))
