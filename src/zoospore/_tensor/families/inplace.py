"""Element-wise methods that change the tensor and return it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from zoospore._core.holder import Holder, unwrap
from zoospore._kernels import (
    activation,
    arithmetic,
    logic,
    mathematics,
    writes,
)
from zoospore._kernels.elementwise import Number, Operand
from zoospore._tensor.families.elementwise import scaled
from zoospore._tensor.methods import method

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


class InplaceMethods(Holder):
    __slots__ = ()

    copy_ = method(writes.copy_)

    def add_(self: Any, other: Operand, *, alpha: Number = 1) -> Tensor:
        """Adds `alpha * other`."""
        return writes.store("add_", self, arithmetic.add(self, scaled(other, alpha)))

    def sub_(self: Any, other: Operand, *, alpha: Number = 1) -> Tensor:
        """Subtracts `alpha * other`."""
        return writes.store("sub_", self, arithmetic.sub(self, scaled(other, alpha)))

    def mul_(self: Any, other: Operand) -> Tensor:
        """Multiplies by `other`."""
        return writes.store("mul_", self, arithmetic.mul(self, other))

    def div_(self: Any, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """Divides by `other`."""
        return writes.store("div_", self, arithmetic.div(self, other, rounding_mode=rounding_mode))

    def clamp_(self: Any, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Limits the values to `[min, max]`."""
        return writes.store("clamp_", self, arithmetic.clamp(self, min, max))

    def masked_fill_(self: Any, mask: Tensor, value: Operand) -> Tensor:
        """Writes `value` where `mask` holds."""
        return writes.store("masked_fill_", self, logic.masked_fill(self, mask, value))

    def exp_(self: Any) -> Tensor:
        """Replaces each value by its exponential."""
        return writes.store("exp_", self, mathematics.exp(self))

    def tanh_(self: Any) -> Tensor:
        """Replaces each value by its hyperbolic tangent."""
        return writes.store("tanh_", self, mathematics.tanh(self))

    def sigmoid_(self: Any) -> Tensor:
        """Replaces each value by its sigmoid."""
        return writes.store("sigmoid_", self, activation.sigmoid(self))

    def fill_(self: Any, value: Operand) -> Tensor:
        """Writes one value everywhere."""
        if not isinstance(value, int | float | complex) and unwrap("fill_", value, "value").ndim:
            raise ValueError("For 'fill_', 'value' must be a number or a 0-d Tensor.")
        return writes.copy_(self, value)

    def zero_(self: Any) -> Tensor:
        """Writes zero everywhere."""
        return writes.copy_(self, 0)
