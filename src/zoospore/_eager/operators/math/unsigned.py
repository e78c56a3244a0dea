"""Arithmetic on uint16, uint32 and uint64, of which torch has almost none, by way of int64."""

from collections.abc import Callable
from typing import Any

import torch

_TOP_BIT = -(2**63)
# These give the same bits for signed and unsigned operands.
_SIGN_BLIND = frozenset(
    ["add", "sub", "mul", "pow", "neg", "square", "equal", "not_equal", "bitwise_not", "bitwise_left_shift"]
    + [f"{family}_{name}" for family in ("bitwise", "logical") for name in ("and", "or", "xor", "not")]
)
# These only compare, and flipping the top bit turns the unsigned order into the signed one.
_ORDERED = frozenset(["less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "fmax", "fmin"])


def through_int64(operator: str, kernel: Callable[..., torch.Tensor], *operands: Any) -> torch.Tensor:
    """Raises RuntimeError where int64 would give a wrong answer for uint64."""
    dtype = operands[0].dtype
    signed = [each.to(torch.int64) if isinstance(each, torch.Tensor) else each for each in operands]
    if dtype is not torch.uint64 or operator in _SIGN_BLIND:
        result = kernel(*signed)
    elif operator in _ORDERED:
        result = kernel(*(each ^ _TOP_BIT for each in signed))
        result = result if result.dtype is torch.bool else result ^ _TOP_BIT
    elif operator == "relu":
        result = signed[0]
    else:
        raise RuntimeError(f"'{operator}' is not implemented for uint64")
    return result.to(dtype) if result.dtype is torch.int64 else result


def _at_least(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x ^ _TOP_BIT) >= (y ^ _TOP_BIT)


def _halved(x: torch.Tensor) -> torch.Tensor:
    return (x >> 1) & ~_TOP_BIT


def divide(x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The quotient and remainder of two uint64 payloads. Division by zero saturates and leaves 0."""
    x, y = x.to(torch.int64), y.to(torch.int64)
    # Half of the dividend fits in int64, and twice its quotient is short by one at most.
    quotient = torch.where(y > 0, (_halved(x) // y.clamp(min=1)) * 2, 0)
    quotient = quotient + _at_least(x - quotient * y, y)
    remainder = (x - quotient * y).masked_fill(y == 0, 0)
    return torch.where(y == 0, (x != 0) * -1, quotient).to(torch.uint64), remainder.to(torch.uint64)


def shift_right(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Shifts a uint64 payload, with zeros coming in at the top."""
    x, y = x.to(torch.int64), y.to(torch.int64)
    return torch.where(y == 0, x, _halved(x) >> (y - 1)).to(torch.uint64)
