"""Arithmetic on two operands, with promotion and broadcasting."""

from __future__ import annotations

import builtins
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion, shadows, staging, tape
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.math import unsigned
from zoospore._eager.operators.math.elementwise import Kernel, Operand, binary, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _with_alpha(operator: str, kernel: Kernel, input: Operand, other: Operand, alpha: Operand) -> Tensor:
    x, y = map(wrap, promotion.tensor_operands(operator, input, other))
    if alpha.__class__ in (float, int) and not is_integral(x._data.dtype):
        return binary(operator, partial(kernel, alpha=alpha), x, y)
    return binary(operator, kernel, x, mul(y, alpha))


def add(input: Operand, other: Operand, *, alpha: Operand = 1) -> Tensor:
    """`input + alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return binary("add", torch.add, input, other)
    return _with_alpha("add", torch.add, input, other, alpha)


def sub(input: Operand, other: Operand, *, alpha: Operand = 1) -> Tensor:
    """`input - alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return binary("sub", torch.sub, input, other)
    return _with_alpha("sub", torch.sub, input, other, alpha)


def subtract_from(input: Tensor, other: Operand) -> Tensor:
    """`other - input`, without making a tensor of a number."""
    return binary("sub", torch.rsub, input, other)


def mul(input: Operand, other: Operand) -> Tensor:
    """`input * other`, element by element.

    Args:
        input, other: Tensors or numbers whose shapes broadcast together.

    Returns:
        A Tensor of the broadcast shape and the common dtype. A number takes the Tensor's dtype, except that a
        float with integers gives float32.

    Examples:
        >>> print(ops.mul(Tensor([[1], [10]]), Tensor([2, 3])))
        [[ 2  3]
         [20 30]]
    """
    return binary("mul", torch.mul, input, other)


def _rounded_quotient(x: torch.Tensor, y: Any, rounding: str) -> torch.Tensor:
    if x.dtype is torch.bool:
        raise TypeError("For 'div', a rounded quotient of two Bool operands is not defined.")
    if x.is_complex() and rounding == "floor":
        return torch.div(x, y).real.floor().to(x.dtype)
    if x.dtype is torch.uint64:
        return unsigned.divide(x, y if isinstance(y, torch.Tensor) else to_payload(y, x.dtype))[0]
    if not is_integral(x.dtype) or (not isinstance(y, torch.Tensor) and y not in (0, -1)):
        return torch.div(x, y, rounding_mode=rounding)
    # Division by zero saturates. Dividing the least integer by -1 would trap, so that case negates.
    y = y if isinstance(y, torch.Tensor) else to_payload(y, x.dtype)
    limits, negates = torch.iinfo(x.dtype), (y < 0) & (y == -1)
    saturated = (x > 0).to(x.dtype) * limits.max + (x < 0).to(x.dtype) * limits.min
    quotient = torch.div(x, y.masked_fill((y == 0) | negates, 1), rounding_mode=rounding)
    return torch.where(y == 0, saturated, torch.where(negates, -x, quotient))


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`input / other`, in float32 for integers unless `rounding_mode` is 'floor' or 'trunc'."""
    if rounding_mode is None:
        return binary("div", torch.div, input, other)
    checks.one_of("div", "rounding_mode", rounding_mode, (None, "floor", "trunc"))
    return binary("div", lambda x, y: _rounded_quotient(x, y, rounding_mode), input, other)


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """`input // other`. An integer divided by zero saturates."""
    return div(input, other, rounding_mode="floor")


def truncate_div(x: Operand, y: Operand) -> Tensor:
    """`x / y`, rounded toward zero."""
    return div(x, y, rounding_mode="trunc")


def real_div(x: Operand, y: Operand) -> Tensor:
    """Division that keeps the dtype, so integers truncate."""

    def divide(x: torch.Tensor, y: Any) -> torch.Tensor:
        return shadows.quotient_of(_rounded_quotient(x, y, "trunc"), x, y) if is_integral(x.dtype) else x / y

    return binary("RealDiv", divide, x, y)


def _modulo(kernel: Kernel) -> Kernel:
    def modulo(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        if x.dtype is torch.uint64:
            return unsigned.divide(x, y)[1]
        if is_integral(x.dtype):
            y = y.masked_fill((y == 0) | ((y < 0) & (y == -1)), 1)
        return kernel(x, y)

    return modulo


def remainder(input: Operand, other: Operand) -> Tensor:
    """`input % other`, with the sign of `other`. An integer modulo zero is 0."""
    return binary("remainder", _modulo(torch.remainder), input, other, takes_number=False)


def fmod(input: Operand, other: Operand) -> Tensor:
    """The remainder with the sign of `input`."""
    return binary("fmod", _modulo(torch.fmod), input, other, takes_number=False)


def _power(x: torch.Tensor, y: Any) -> torch.Tensor:
    # torch raises an integer to a negative power only if the power is a tensor.
    if is_integral(x.dtype) and not isinstance(y, torch.Tensor) and y < 0:
        y = to_payload(y, x.dtype)
    return torch.pow(x, y)


def pow(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`."""
    return binary("pow", _power, autocast.full(input), autocast.full(exponent))


def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent` in float64, or in complex128 for complex operands."""
    x, y = (
        to_payload(each, torch.float64 if isinstance(each, float) else None) for each in (input, exponent)
    )
    dtype = torch.complex128 if x.is_complex() or y.is_complex() else torch.float64
    return binary("float_power", torch.pow, wrap(x.to(dtype)), wrap(y.to(dtype)))


def gcd(input: Operand, other: Operand) -> Tensor:
    """The greatest common divisor."""
    return binary("gcd", torch.gcd, input, other, takes_number=False)


def lcm(input: Operand, other: Operand) -> Tensor:
    """The least common multiple."""
    return binary("lcm", torch.lcm, input, other, takes_number=False)


def maximum(input: Operand, other: Operand) -> Tensor:
    """The larger of each pair; NaN if either is.

    Args:
        input, other: Tensors or numbers whose shapes broadcast together.

    Returns:
        A Tensor of the broadcast shape and the common dtype.

    Examples:
        >>> print(ops.maximum(Tensor([1, 5, 3]), Tensor([4, 2, 3])))
        [4 5 3]
    """
    return binary("maximum", torch.maximum, input, other, takes_number=False)


def minimum(input: Operand, other: Operand) -> Tensor:
    """The smaller of each pair; NaN if either is."""
    return binary("minimum", torch.minimum, input, other, takes_number=False)


def fmax(input: Operand, other: Operand) -> Tensor:
    """The larger of each pair; NaN only if both are."""
    return binary("fmax", torch.fmax, input, other, takes_number=False)


def fmin(input: Operand, other: Operand) -> Tensor:
    """The smaller of each pair; NaN only if both are."""
    return binary("fmin", torch.fmin, input, other, takes_number=False)


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limits each element to a range: `minimum(maximum(input, min), max)`.

    Args:
        input: a Tensor.
        min, max: the limits, as numbers or as Tensors that broadcast with `input`. One may be None. They are
            converted to the dtype of `input`, so 1.5 limits integers as 1 does.

    Returns:
        A Tensor in the dtype of `input`.

    Examples:
        >>> x = Tensor([-2.0, 0.5, 7.0])
        >>> print(mint.clamp(x, 0, 1), mint.clamp(x, min=0))
        [0.  0.5 1. ] [0.  0.5 7. ]
    """
    if min is None and max is None:
        raise ValueError("For 'clamp', at least one of 'min' and 'max' must be given.")
    x = unwrap("clamp", input)
    if not isinstance(min, Holder) and not isinstance(max, Holder) and not is_integral(x.dtype):
        # torch refuses a number that overflows the dtype; as a tensor it becomes infinite.
        with suppress(RuntimeError):
            return wrap(
                torch.clamp(x, *(None if limit is None else checks.real(limit) for limit in (min, max)))
            )
    if x.dtype is torch.bool or x.dtype in promotion.WIDE_UNSIGNED:
        return _between(input, min, max)
    low, high = (None if limit is None else _as_limit(limit, x.dtype) for limit in (min, max))
    checks.broadcast("clamp", x.shape, *(limit.shape for limit in (low, high) if limit is not None))
    return wrap(checks.run("clamp", torch.clamp, x, low, high))


def _clamp_off_tape(input: Tensor, low: Operand | None, high: Operand | None) -> Tensor | None:
    return None if tape.state.tape.recording else clamp(input, low, high)


@staging.with_eager_form(_clamp_off_tape)
def clip(input: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    """`clamp` as a maximum and a minimum, so that a value at a limit gets half of the gradient."""
    return _between(input, low, high)


def _between(input: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    dtype = unwrap("clamp", input).dtype
    raised = input if low is None else maximum(input, wrap(_as_limit(low, dtype)))
    return raised if high is None else minimum(raised, wrap(_as_limit(high, dtype)))


def _as_limit(limit: Operand, dtype: torch.dtype) -> torch.Tensor:
    if isinstance(limit, int | float) and is_integral(dtype):
        # A limit beyond the dtype's range must not wrap around into it.
        least, most = (0, 1) if dtype is torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        limit = builtins.min(builtins.max(limit, least), most)
    return to_payload(limit, dtype)


def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """`input & other`."""
    return binary("bitwise_and", torch.bitwise_and, input, other)


def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """`input | other`."""
    return binary("bitwise_or", torch.bitwise_or, input, other)


def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """`input ^ other`."""
    return binary("bitwise_xor", torch.bitwise_xor, input, other)


def bitwise_not(input: Tensor) -> Tensor:
    """Flips every bit."""
    return unary("bitwise_not", torch.bitwise_not, input)


def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """`input << other`."""
    return binary("bitwise_left_shift", torch.bitwise_left_shift, input, other, takes_number=False)


def _shift_right(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return unsigned.shift_right(x, y) if x.dtype is torch.uint64 else torch.bitwise_right_shift(x, y)


def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """`input >> other`."""
    return binary("bitwise_right_shift", _shift_right, input, other, takes_number=False)
