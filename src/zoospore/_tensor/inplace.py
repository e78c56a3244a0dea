"""Tensor methods that change the tensor and return it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from zoospore._core.holder import unwrap
from zoospore._kernels import activation, arithmetic, logic, mathematics, writes
from zoospore._kernels.elementwise import Number, Operand

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def scaled(other: Operand, alpha: Number) -> Operand:
    return other if alpha == 1 else other * alpha


def add_(self: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Adds `alpha * other`."""
    return writes.store("add_", self, arithmetic.add(self, scaled(other, alpha)))


def sub_(self: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Subtracts `alpha * other`."""
    return writes.store("sub_", self, arithmetic.sub(self, scaled(other, alpha)))


def mul_(self: Tensor, other: Operand) -> Tensor:
    """Multiplies by `other`."""
    return writes.store("mul_", self, arithmetic.mul(self, other))


def div_(self: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Divides by `other`."""
    return writes.store("div_", self, arithmetic.div(self, other, rounding_mode=rounding_mode))


def clamp_(self: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limits the values to `[min, max]`."""
    return writes.store("clamp_", self, arithmetic.clamp(self, min, max))


def masked_fill_(self: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Writes `value` where `mask` holds."""
    return writes.store("masked_fill_", self, logic.masked_fill(self, mask, value))


def exp_(self: Tensor) -> Tensor:
    """Replaces each value by its exponential."""
    return writes.store("exp_", self, mathematics.exp(self))


def tanh_(self: Tensor) -> Tensor:
    """Replaces each value by its hyperbolic tangent."""
    return writes.store("tanh_", self, mathematics.tanh(self))


def sigmoid_(self: Tensor) -> Tensor:
    """Replaces each value by its sigmoid."""
    return writes.store("sigmoid_", self, activation.sigmoid(self))


def fill_(self: Tensor, value: Operand) -> Tensor:
    """Writes one value everywhere."""
    if not isinstance(value, int | float | complex) and unwrap("fill_", value, "value").ndim:
        raise ValueError("For 'fill_', 'value' must be a number or a 0-d Tensor.")
    return writes.copy_(self, value)


def zero_(self: Tensor) -> Tensor:
    """Writes zero everywhere."""
    return writes.copy_(self, 0)
