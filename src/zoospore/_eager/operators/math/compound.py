"""Element-wise operators that join several steps of arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._core.shapes import are_equal
from zoospore._eager.operators.math import arithmetic, logic, mathematics
from zoospore._eager.operators.math.elementwise import Operand, binary, in_float, promoted

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def lerp(input: Tensor, end: Operand, weight: Operand) -> Tensor:
    """`input + weight * (end - input)`."""
    if weight.__class__ is float:
        start, stop = map(promotion.as_float, promoted("lerp", input, end))
        return wrap(torch.lerp(start, stop, weight))
    start, stop, fraction = map(promotion.as_float, promoted("lerp", input, end, weight))
    return wrap(torch.lerp(start, stop, fraction))


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    x, a, b = promoted("addcmul", input, tensor1, tensor2)
    if isinstance(value, int | float) and not is_integral(x.dtype):
        return wrap(torch.addcmul(x, a, b, value=value))
    if x.dtype in promotion.WIDE_UNSIGNED:
        scale = to_payload(value, torch.int64)
        return wrap(torch.addcmul(x.long(), a.long() * scale, b.long()).to(x.dtype))
    x, a, b, scale = promoted("addcmul", input, tensor1, tensor2, value)
    return wrap(checks.run("addcmul", torch.addcmul, x, a * scale, b))


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    if isinstance(value, int | float):
        x, a, b = map(promotion.as_float, promoted("addcdiv", input, tensor1, tensor2))
        return wrap(torch.addcdiv(x, a, b, value=value))
    operands = promoted("addcdiv", input, tensor1, tensor2, value)
    return wrap(in_float(lambda x, a, b, scale: torch.addcdiv(x, a * scale, b))(*operands))


def addn(x: Sequence[Tensor]) -> Tensor:
    """The sum of tensors of one shape and dtype."""
    if not isinstance(x, tuple | list):
        raise TypeError(f"For 'addn', 'x' must be a tuple or list of Tensors, but got {type(x).__name__}.")
    terms = autocast.widest([unwrap("addn", term, "x") for term in x])
    if not terms or not are_equal([term.shape for term in terms]):
        shapes = [tuple(term.shape) for term in terms]
        raise ValueError(f"For 'addn', expected one or more tensors of one shape, but got {shapes}.")
    checks.same_dtype("addn", *terms)
    if len(terms) == 1:
        return wrap(terms[0].clone())
    if terms[0].is_floating_point():
        return wrap(reduce(torch.add, terms[1:], promotion.widened(terms[0])).to(terms[0].dtype))
    total: Tensor = reduce(arithmetic.add, x)
    return total


def bias_add(input_x: Tensor, bias: Tensor, channel_axis: int = 1) -> Tensor:
    """Adds one value to each channel."""
    x, shift = autocast.widest((unwrap("bias_add", input_x, "input_x"), unwrap("bias_add", bias, "bias")))
    checks.rank("bias_add", x, 2, 3, 4, 5)
    checks.same_dtype("bias_add", x, shift)
    if shift.shape != (x.shape[channel_axis],):
        raise ValueError(
            f"For 'bias_add', the bias must have shape ({x.shape[channel_axis]},), but has {bias.shape}."
        )
    trailing = x.ndim - 1 - channel_axis % x.ndim
    return arithmetic.add(wrap(x), wrap(shift.reshape(*shift.shape, *[1] * trailing)))


def squared_difference(x: Operand, y: Operand) -> Tensor:
    """The square of the distance between `x` and `y`."""
    difference = arithmetic.sub(x, y)
    if difference._data.is_complex():
        return wrap(difference._data.conj_physical() * difference._data)
    return mathematics.square(difference)


def div_no_nan(x1: Operand, x2: Operand) -> Tensor:
    """`x1 / x2`, and 0 where `x2` is 0."""
    x, y = promoted("DivNoNan", x1, x2)
    undefined = wrap(y == 0)
    quotient = arithmetic.real_div(wrap(x), logic.masked_fill(wrap(y), undefined, 1))
    return logic.masked_fill(quotient, undefined, 0)


def mul_no_nan(x: Operand, y: Operand) -> Tensor:
    """`x * y`, and 0 where `y` is 0 even if `x` is not finite."""

    def multiply(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.where((y == 0) & ~x.isfinite(), torch.zeros_like(x), x) * y

    return binary("MulNoNan", multiply, x, y, takes_number=False)


def xdivy(x: Operand, y: Operand) -> Tensor:
    """`x / y`, and 0 where `x` is 0."""

    def divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        undefined = (x == 0) & ((y == 0) | y.isnan())
        return (x / torch.where(undefined, 1, y)).masked_fill(undefined, 0)

    return binary("xdivy", divide, x, y, takes_number=False)


def _xlogy(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    # Where the logarithm is not finite and goes unused, it must not reach the gradient either.
    unused = (x == 0) & ((y == 0) if y.is_complex() else (y <= 0) | y.isinf())
    return x * torch.where(unused, 1, y).log()


def xlogy(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, and 0 where `input` is 0."""
    return binary("xlogy", in_float(_xlogy), input, other, takes_number=False)
