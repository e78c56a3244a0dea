"""Element-wise operators that store their result in their input, and return that."""

from __future__ import annotations

from typing import TYPE_CHECKING

from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import arithmetic, logic, mathematics, special
from zoospore._eager.operators.math.elementwise import Number, Operand
from zoospore._eager.operators.nn import activation
from zoospore._eager.operators.shape import writes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def add_(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Adds `alpha * other`."""
    return writes.store("add_", input, arithmetic.add(input, other, alpha=alpha))


def sub_(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Subtracts `alpha * other`."""
    return writes.store("sub_", input, arithmetic.sub(input, other, alpha=alpha))


def mul_(input: Tensor, other: Operand) -> Tensor:
    """Multiplies by `other`."""
    return writes.store("mul_", input, arithmetic.mul(input, other))


def div_(input: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Divides by `other`."""
    return writes.store("div_", input, arithmetic.div(input, other, rounding_mode=rounding_mode))


def floor_divide_(input: Tensor, other: Operand) -> Tensor:
    """Divides by `other` and rounds down."""
    return writes.store("floor_divide_", input, arithmetic.floor_divide(input, other))


def remainder_(input: Tensor, other: Operand) -> Tensor:
    """Keeps the remainder of a division by `other`."""
    return writes.store("remainder_", input, arithmetic.remainder(input, other))


def clamp_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limits the values to `[min, max]`."""
    return writes.store("clamp_", input, arithmetic.clamp(input, min, max))


def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Writes `value` where `mask` holds."""
    return writes.store("masked_fill_", input, logic.masked_fill(input, mask, value))


def floor_(input: Tensor) -> Tensor:
    """Rounds each value down."""
    return writes.store("floor_", input, mathematics.floor(input))


def sign_(input: Tensor) -> Tensor:
    """Replaces each value by its sign."""
    return writes.store("sign_", input, mathematics.sign(input))


def exp_(input: Tensor) -> Tensor:
    """Replaces each value by its exponential."""
    return writes.store("exp_", input, mathematics.exp(input))


def log_(input: Tensor) -> Tensor:
    """Replaces each value by its natural logarithm."""
    return writes.store("log_", input, mathematics.log(input))


def tanh_(input: Tensor) -> Tensor:
    """Replaces each value by its hyperbolic tangent."""
    return writes.store("tanh_", input, mathematics.tanh(input))


def erfinv_(input: Tensor) -> Tensor:
    """Replaces each value by its inverse error function."""
    return writes.store("erfinv_", input, special.erfinv(input))


def sigmoid_(input: Tensor) -> Tensor:
    """Replaces each value by its sigmoid."""
    return writes.store("sigmoid_", input, activation.sigmoid(input))


def relu_(input: Tensor) -> Tensor:
    """Replaces negative values by 0."""
    return activation.relu(input, inplace=True)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """Replaces each value by its ELU."""
    return writes.store("elu_", input, activation.elu(input, alpha))


def threshold_(input: Tensor, threshold: Number, value: Number) -> Tensor:
    """Writes `value` where `input` is at most `threshold`."""
    return writes.store("threshold_", input, activation.threshold(input, threshold, value))


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Writes one value everywhere."""
    given = to_payload(value, unwrap("fill_", input).dtype)
    if given.shape not in ((), (1,)):
        raise ValueError(f"For 'fill_', 'value' must be a single value, but has shape {tuple(given.shape)}.")
    return writes.copy_(input, wrap(given.reshape(())))


def zero_(input: Tensor) -> Tensor:
    """Writes zero everywhere."""
    return writes.copy_(input, 0)
