"""Comparisons, logic and selection by mask."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math.elementwise import Operand, binary, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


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


def _truth(payload: torch.Tensor) -> bool:
    """A Python bool, which in a graph is known only at run time."""
    return staging.callee(bool)(wrap(payload))


def is_nonzero(input: Tensor) -> bool:
    """Whether the only element differs from zero."""
    x = unwrap("is_nonzero", input)
    if x.numel() != 1:
        raise ValueError(f"For 'is_nonzero', the input must have one element, but has shape {input.shape}.")
    return _truth(x)


def identical(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and the same values."""
    same_shape = unwrap("equal", input).shape == unwrap("equal", other, "other").shape
    return same_shape and _truth(equal(input, other)._data.all())


def isclose(
    input: Operand, other: Operand, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether `|input - other| <= atol + rtol * |other|`. Infinities of one sign are close."""

    def close(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x, y = (each.double() if is_integral(each.dtype) else promotion.widened(each) for each in (x, y))
        distance = (x - y).abs()
        near = (x == y) | (distance.isfinite() & (distance <= atol + rtol * y.abs()))
        return near | (x.isnan() & y.isnan()) if equal_nan else near

    for argument, tolerance in (("rtol", rtol), ("atol", atol)):
        is_text = isinstance(tolerance, str)
        checks.number_in("isclose", argument, tolerance if is_text else checks.real(tolerance), 0)
    checks.flag("isclose", "equal_nan", equal_nan)
    return binary("isclose", close, input, other, takes_number=False)


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds for every element."""
    return _truth(isclose(input, other, rtol, atol, equal_nan)._data.all())


def approximate_equal(x: Operand, y: Operand, tolerance: float = 1e-05) -> Tensor:
    """Whether `|x - y| < tolerance`."""

    def close(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return (promotion.widened(x) - promotion.widened(y)).abs() < tolerance

    return binary("approximate_equal", close, x, y, takes_number=False)


def equal_count(x: Tensor, y: Tensor) -> Tensor:
    """How many elements are equal, as a vector of one element in the dtype of `x`."""
    first, second = unwrap("EqualCount", x, "x"), unwrap("EqualCount", y, "y")
    if first.shape != second.shape:
        raise ValueError(f"For 'EqualCount', the shapes {x.shape} and {y.shape} must be the same.")
    return wrap(equal(x, y)._data.sum().reshape(1).to(first.dtype))


def heaviside(input: Tensor, values: Operand) -> Tensor:
    """The unit step: 0 below zero, 1 above, and `values` at zero."""

    def step(x: torch.Tensor, at_zero: torch.Tensor) -> torch.Tensor:
        return torch.where(
            x == 0, at_zero, torch.where(x.isnan(), x, (x > 0 if x.is_signed() else x != 0).to(x.dtype))
        )

    return binary("heaviside", step, input, values, takes_number=False)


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


def _choose(operator: str, mask: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> Tensor:
    try:
        return wrap(torch.where(mask, x, y))
    except RuntimeError as error:
        checks.broadcast(operator, mask.shape, x.shape, y.shape)
        if x.dtype not in promotion.WIDE_UNSIGNED:
            raise checks.explained(operator, error, [x]) from None
    return wrap(torch.where(mask, x.to(torch.int64), y.to(torch.int64)).to(x.dtype))


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` holds, `other` elsewhere.

    Args:
        condition: a bool Tensor.
        input, other: Tensors or numbers. The three shapes broadcast together.

    Returns:
        A Tensor of the broadcast shape, in the common dtype of `input` and `other`.

    Examples:
        >>> x = Tensor([-2, 3, -1])
        >>> print(ops.select(x > 0, x, 0))
        [0 3 0]
    """
    return _choose("where", _mask("where", condition), *promotion.tensor_operands("where", input, other))


def masked_fill(input_x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Replaces the elements that a mask marks.

    Args:
        input_x: a Tensor, which is not changed.
        mask: a bool Tensor that broadcasts with `input_x`.
        value: a number or a Tensor, to put where `mask` is True.

    Returns:
        A new Tensor of the broadcast shape, in the dtype of `input_x`.

    Examples:
        >>> print(Tensor([1.0, 2.0, 3.0]).masked_fill(Tensor([False, False, True]), -np.inf))
        [  1.   2. -inf]
    """
    x, chosen = unwrap("masked_fill", input_x), _mask("masked_fill", mask)
    return _choose("masked_fill", chosen, to_payload(value, x.dtype), x)


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where `mask` holds, as a vector."""
    x, chosen = unwrap("masked_select", input), _mask("masked_select", mask)
    checks.broadcast("masked_select", x.shape, chosen.shape)
    if x.dtype in promotion.WIDE_UNSIGNED:
        return wrap(torch.masked_select(x.to(torch.int64), chosen).to(x.dtype))
    return wrap(torch.masked_select(x, chosen))
