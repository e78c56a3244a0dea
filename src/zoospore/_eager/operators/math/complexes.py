"""Complex numbers and their parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import promotion
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math.elementwise import Operand, binary, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def real(input: Tensor) -> Tensor:
    """The real part, in the same memory."""
    return unary("real", torch.real, input)


def imag(input: Tensor) -> Tensor:
    """The imaginary part, in the same memory; zeros for a real tensor."""
    return unary("imag", lambda x: x.imag if x.is_complex() else torch.zeros_like(x), input)


def conj(input: Tensor) -> Tensor:
    """The complex conjugate."""
    return unary("conj", torch.conj_physical, input)


def angle(input: Tensor) -> Tensor:
    """The argument in radians."""
    return unary("angle", torch.angle, input)


def isreal(input: Tensor) -> Tensor:
    """Whether the imaginary part of each element is zero."""
    return unary("isreal", torch.isreal, input)


def complex(real: Operand, imag: Operand) -> Tensor:
    """`real + imag * 1j`."""

    def join(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.complex(promotion.widened(x), promotion.widened(y))

    return binary("Complex", join, real, imag, takes_number=False)


def polar(abs: Operand, angle: Operand) -> Tensor:
    """`abs * exp(angle * 1j)`."""

    # torch's own kernel has the wrong gradient for a radius that is not positive.
    def join(radius: torch.Tensor, turn: torch.Tensor) -> torch.Tensor:
        radius, turn = promotion.widened(radius), promotion.widened(turn)
        return torch.complex(radius * turn.cos(), radius * turn.sin())

    return binary("polar", join, abs, angle, takes_number=False)


def view_as_real(input: Tensor) -> Tensor:
    """The real and imaginary parts along a new last axis, in the same memory."""
    x = unwrap("view_as_real", input)
    if not x.is_complex():
        raise TypeError(f"For 'view_as_real', the input must be complex, but got {FROM_TORCH[x.dtype]}.")
    return wrap(torch.view_as_real(x.resolve_conj()))
