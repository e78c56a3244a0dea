"""Ascend's overflow register, on devices that have none.

Here an overflow leaves an infinity or a NaN, which spreads to all that is computed from it. So the register
looks at results alone: every gradient, and whatever `depend` ties to a status. It does so from a program's
first status operator on.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import devices, staging
from zoospore._core.holder import Holder, wrap
from zoospore._core.shapes import are_surely_equal
from zoospore._eager.operators.optim import overflow

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

STATUS_SHAPE = (8,)


class Register:
    def __init__(self) -> None:
        #: A 0-d bool: whether there has been an overflow since the last clearing. None while unused.
        self.is_set: Tensor | None = None


register = Register()


def _no_overflow() -> Tensor:
    return wrap(torch.zeros((), dtype=torch.bool, device=devices.current()))


def _any_overflow(values: object) -> Tensor:
    floats = [x for x in overflow.values_in(values) if isinstance(x, Holder) and x._data.is_floating_point()]
    return ~overflow.all_finite(floats)


@staging.guarded
def clear() -> None:
    register.is_set = _no_overflow()


@staging.guarded
def read() -> Tensor:
    """Whether there has been an overflow since the last `clear`."""
    if register.is_set is None:
        register.is_set = _no_overflow()
    return register.is_set


@staging.guarded
def note(values: object) -> None:
    """Sets the register if a Tensor in `values` is not finite."""
    if register.is_set is not None:
        register.is_set = register.is_set | _any_overflow(values)


def tie(status: Tensor, values: object) -> None:
    """A graph of MindSpore's orders the reading of a status by tying to it the values that it is about."""
    if status.ndim == 1 and are_surely_equal(status._data.shape, STATUS_SHAPE):
        note(values)
