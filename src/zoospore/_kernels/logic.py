"""Comparisons, logic and selection by mask."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import unwrap, wrap
from zoospore._kernels.elementwise import Operand, binary, unary

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def equal(input: Operand, other: Operand) -> Tensor:
    """`input == other`, element by element."""
    return binary("equal", torch.eq, input, other)


def not_equal(input: Operand, other: Operand) -> Tensor:
    """`input != other`, element by element."""
    return binary("not_equal", torch.ne, input, other)


def less(input: Operand, other: Operand) -> Tensor:
    """`input < other`, element by element."""
    return binary("less", torch.lt, input, other)


def less_equal(input: Operand, other: Operand) -> Tensor:
    """`input <= other`, element by element."""
    return binary("less_equal", torch.le, input, other)


def greater(input: Operand, other: Operand) -> Tensor:
    """`input > other`, element by element."""
    return binary("greater", torch.gt, input, other)


def greater_equal(input: Operand, other: Operand) -> Tensor:
    """`input >= other`, element by element."""
    return binary("greater_equal", torch.ge, input, other)


def logical_and(input: Operand, other: Operand) -> Tensor:
    """Whether both are non-zero."""
    return binary("logical_and", torch.logical_and, input, other, takes_number=False)


def logical_or(input: Operand, other: Operand) -> Tensor:
    """Whether either is non-zero."""
    return binary("logical_or", torch.logical_or, input, other, takes_number=False)


def logical_xor(input: Operand, other: Operand) -> Tensor:
    """Whether exactly one is non-zero."""
    return binary("logical_xor", torch.logical_xor, input, other, takes_number=False)


def logical_not(input: Tensor) -> Tensor:
    """Whether each element is zero."""
    return unary("logical_not", torch.logical_not, input)


def _mask(operator: str, mask: object) -> torch.Tensor:
    payload = to_payload(mask) if isinstance(mask, bool) else unwrap(operator, mask, "condition")
    if payload.dtype is not torch.bool:
        raise TypeError(f"For '{operator}', the mask must be Bool, but got {FROM_TORCH[payload.dtype]}.")
    return payload


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` holds, `other` elsewhere."""
    mask, (x, y) = _mask("where", condition), promotion.tensor_operands("where", input, other)
    checks.broadcast("where", mask.shape, x.shape, y.shape)
    return wrap(torch.where(mask, x, y))


def masked_fill(input_x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where `mask` holds, in the dtype of `input_x`."""
    x, chosen = unwrap("masked_fill", input_x), _mask("masked_fill", mask)
    checks.broadcast("masked_fill", x.shape, chosen.shape)
    return wrap(torch.where(chosen, to_payload(value, x.dtype), x))


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where `mask` holds, as a vector."""
    x, chosen = unwrap("masked_select", input), _mask("masked_select", mask)
    checks.broadcast("masked_select", x.shape, chosen.shape)
    return wrap(torch.masked_select(x, chosen))
