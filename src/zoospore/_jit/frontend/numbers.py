"""Python numbers whose value is known only at run time, such as `int(x[0])` or a loop counter."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import torch

from zoospore._core import devices, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, WeakScalar
from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import number_type
from zoospore._graph.sizes.expressions import Relation, Size
from zoospore._graph.sizes.unknowns import indicator
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.guessing import operating
from zoospore._jit.tracing.symbols import is_guessed, number_of

KINDS = (bool, int, float)
#: Python's ints do not overflow, so a call in which one gets this large is left to eager mode.
LARGEST = 2**62
#: From there, no loop lasts long enough to reach the end of int64 in steps of this size.
_SMALL_STEP = 2**16


def kind_of(value: object) -> type | None:
    """bool, int or float for a number, known or not; None for anything else."""
    if isinstance(value, WeakScalar):
        return value.kind
    return next((kind for kind in KINDS if isinstance(value, kind)), None)


def kind_of_dtype(dtype: torch.dtype) -> type:
    return bool if dtype is torch.bool else float if dtype.is_floating_point or dtype.is_complex else int


def widest(*kinds: Any) -> type:
    return KINDS[max(map(KINDS.index, kinds))]


def payload_of(value: Any, kind: type) -> torch.Tensor:
    return to_payload(value, number_type(kind).dtype)


def _size_in(payload: torch.Tensor) -> object:
    """The value of a 0-d payload, if it follows from the sizes of the call."""
    size = recorder.current().read_back(payload)
    return None if is_guessed(size) else size


def number(payload: torch.Tensor) -> Any:
    """The value of a 0-d payload: a Python number if it is a constant, or a size."""
    active = recorder.current()
    known = active.values([payload])[0].constant
    if known is not None:
        with active.building():
            return known.item()
    return RuntimeNumber(payload) if (size := _size_in(payload)) is None else size


def at_run_time(value: object) -> object:
    """A size that depends on values as a `RuntimeNumber`, to branch on; anything else as it is."""
    return (
        RuntimeNumber(payload_of(value, int if isinstance(value, int) else float))
        if is_guessed(value)
        else value
    )


def compared(relation: Relation, left: object, right: object) -> object:
    """`relation(left, right)` for numbers, or tuples of them, with unknown sizes; otherwise None."""
    if isinstance(left, tuple) and isinstance(right, tuple) and relation in (operator.eq, operator.ne):
        if not (any(map(is_guessed, (*left, *right))) and all(isinstance(n, int) for n in (*left, *right))):
            return None
        gaps = (abs(a - b) for a, b in zip(left, right, strict=False))
        left, right = sum(gaps) if len(left) == len(right) else 1, 0
    elif not ((is_guessed(left) or is_guessed(right)) and kind_of(left) and kind_of(right)):
        return None
    if not (isinstance(left, int) and isinstance(right, int)):
        return relation(*cast(tuple[float, float], (at_run_time(left), at_run_time(right))))
    if not is_guessed(gap := left - right):
        return relation(gap, 0)
    if isinstance(outcome := indicator(relation, number_of(gap)), Size):
        emit = recorder.current().emit
        return RuntimeNumber(emit(ops.NUMBER, outcome, dtype=torch.bool, device=str(devices.current())))
    return bool(outcome)


def require(condition: torch.Tensor, reason: str) -> None:
    """Makes the call run eagerly, where Python raises what it should, unless the condition holds."""
    if number(condition) is not True:
        recorder.current().emit(ops.CHECK, condition, reason=reason)


def _require_small(estimate: torch.Tensor) -> None:
    if number(holds := estimate.abs() < LARGEST) is not True:
        recorder.current().emit(ops.VALIDATE, holds, reason="an int has outgrown 64 bits")


def from_tensor(tensor: Holder, kind: type | None, use: str) -> Any:
    """What `bool`, `int`, `float` or `item` give. No gradient flows through a Python number."""
    payload = tensor._data
    if is_guessed(payload.numel()):
        payload = operating(recorder.current(), payload.reshape, ())
    if payload.numel() != 1:
        raise ValueError(
            f"For {use}, the Tensor must have one element, but has shape {tuple(payload.shape)}."
        )
    if payload.dtype.is_complex or payload.dtype is torch.uint64:
        raise GraphBreak(f"{use} needs the value of a tensor")
    payload = staging.detach(payload).reshape(())
    if kind in (int, None) and payload.dtype is not torch.bool and (size := _size_in(payload)) is not None:
        return size
    if kind is int and payload.dtype.is_floating_point:
        require(payload.double().abs() < LARGEST, "a float is not finite, or too large for an int64")
    elif kind in (int, None) and payload.dtype is torch.int64 and not isinstance(tensor, WeakScalar):
        _require_small(payload.double())
    return number(payload.to(number_type(kind or kind_of_dtype(payload.dtype)).dtype, copy=True))


Method = Callable[..., Any]


def _binary(
    kernel: Method, least: type = int, check: Method | None = None, bits: bool = False, steps: bool = False
) -> tuple[Method, Method]:
    """An operator and its reflection. `least` is the narrowest kind that it computes in.

    `steps`: a small constant operand needs no check, so that a counter costs none.
    """

    def apply(left: Any, right: Any) -> Any:
        left, right = (v.item() if isinstance(v, np.generic) else at_run_time(v) for v in (left, right))
        if not (kind_of(left) and kind_of(right)):
            return NotImplemented
        kind = widest(least, kind_of(left), kind_of(right))
        if bits and kind is float:
            raise TypeError("unsupported operand type for a bit operation: 'float'")
        known = [abs(side) for side in (left, right) if isinstance(side, int)]
        if kind is not float and any(size >= 2**63 for size in known):
            raise GraphBreak("an int beyond 64 bits meets a number that depends on a tensor")
        x, y = (payload_of(float(v) if kind is float and type(v) is int else v, kind) for v in (left, right))
        if check is not None and not (steps and any(size <= _SMALL_STEP for size in known)):
            check(x, y)
        return number(kernel(x, y))

    return apply, lambda self, other: apply(other, self)


def _divisor(x: torch.Tensor, y: torch.Tensor) -> None:
    require(y != 0, "a number is divided by zero")


def _fits(estimate: Method) -> Method:
    def check(x: torch.Tensor, y: torch.Tensor) -> None:
        if not x.dtype.is_floating_point:
            _require_small(estimate(x.double(), y.double()))

    return check


def _power(x: torch.Tensor, y: torch.Tensor) -> None:
    if x.dtype.is_floating_point:
        require(torch.pow(x, y).isfinite(), "a power is not a finite float")
    else:
        require(y >= 0, "an int is raised to a negative power")
        _fits(torch.pow)(x, y)


def _shift(x: torch.Tensor, y: torch.Tensor) -> None:
    require((y >= 0) & (y < 63), "a shift is negative or very long")


def _left_shift(x: torch.Tensor, y: torch.Tensor) -> None:
    _shift(x, y)
    _fits(lambda x, y: x * torch.exp2(y))(x, y)


class RuntimeNumber(WeakScalar):
    """Behaves as Python's bool, int or float does. Code that needs the actual value ends the trace."""

    def __init__(self, payload: torch.Tensor) -> None:
        self._data, self.kind = payload, kind_of_dtype(payload.dtype)

    __add__, __radd__ = _binary(torch.add, check=_fits(torch.add), steps=True)
    __sub__, __rsub__ = _binary(torch.sub, check=_fits(torch.sub), steps=True)
    __mul__, __rmul__ = _binary(torch.mul, check=_fits(torch.mul))
    __truediv__, __rtruediv__ = _binary(torch.div, float, _divisor)
    __floordiv__, __rfloordiv__ = _binary(partial(torch.div, rounding_mode="floor"), check=_divisor)
    __mod__, __rmod__ = _binary(torch.remainder, check=_divisor)
    __pow__, __rpow__ = _binary(torch.pow, check=_power)
    __and__, __rand__ = _binary(torch.bitwise_and, bool, bits=True)
    __or__, __ror__ = _binary(torch.bitwise_or, bool, bits=True)
    __xor__, __rxor__ = _binary(torch.bitwise_xor, bool, bits=True)
    __lshift__, __rlshift__ = _binary(torch.bitwise_left_shift, check=_left_shift, bits=True)
    __rshift__, __rrshift__ = _binary(torch.bitwise_right_shift, check=_shift, bits=True)
    __lt__, __gt__ = _binary(torch.lt)
    __le__, __ge__ = _binary(torch.le)
    __eq__ = _binary(torch.eq)[0]
    __ne__ = _binary(torch.ne)[0]

    def __divmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __pos__(self) -> Any:
        return number(payload_of(self, widest(int, self.kind)))

    def __neg__(self) -> Any:
        return number(-(+self)._data)

    def __abs__(self) -> Any:
        return number((+self)._data.abs())

    def __invert__(self: Any) -> Any:
        return self ^ -1

    def _whole(self, rounding: Method) -> Any:
        return from_tensor(RuntimeNumber(rounding((+self)._data)), int, "rounding")

    def __round__(self, ndigits: int | None = None) -> Any:
        return self._whole(torch.round) if ndigits is None else self._needed()

    def __floor__(self) -> Any:
        return self._whole(torch.floor)

    def __ceil__(self) -> Any:
        return self._whole(torch.ceil)

    def __trunc__(self) -> Any:
        return self._whole(torch.trunc)

    def _needed(self, *_: Any, **__: Any) -> Any:
        raise GraphBreak("Python needs the value of a number that depends on a tensor")

    __bool__ = __int__ = __float__ = __index__ = __hash__ = __str__ = __repr__ = __format__ = __array__ = (
        _needed
    )
