"""The casts of mixed precision's level "auto". An operator asks for its own; outside the level none happens.

MindSpore lists the operators of each kind in its manual of `auto_mixed_precision`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import torch

from zoospore._core.holder import Holder, WeakScalar, wrap
from zoospore._core.promotion import HALVES

_T = TypeVar("_T")
_Payloads = TypeVar("_Payloads", bound=Sequence[torch.Tensor | None])
_CASTABLE = HALVES | {torch.float32}


class _Level(NamedTuple):
    low: torch.dtype
    #: Whether the code that is running has chosen its precision itself.
    overruled: Callable[[], bool]


_level: ContextVar[_Level | None] = ContextVar("autocast", default=None)


@contextmanager
def enabled(low: torch.dtype, overruled: Callable[[], bool]) -> Iterator[None]:
    token = _level.set(_Level(low, overruled))
    try:
        yield
    finally:
        _level.reset(token)


def _cast(payloads: Sequence[torch.Tensor | None], dtype: torch.dtype) -> Any:
    return tuple([x.to(dtype) if x is not None and x.dtype in _CASTABLE else x for x in payloads])


def lowered(payloads: _Payloads) -> _Payloads:
    """The factors of a product or a convolution, in the low precision."""
    level = _level.get()
    return payloads if level is None or level.overruled() else _cast(payloads, level.low)


def widest(payloads: _Payloads) -> _Payloads:
    """Operands that need one dtype, in float32 if theirs differ."""
    if _level.get() is None or len({x.dtype for x in payloads if x is not None}) < 2:
        return payloads
    cast: _Payloads = _cast(payloads, torch.float32)
    return cast


def full(operand: _T) -> _T:
    """An operand of a sum, power, logarithm, normalisation or loss: a 16-bit Tensor becomes float32."""
    level = _level.get()
    if level is None or not isinstance(operand, Holder) or isinstance(operand, WeakScalar):
        return operand
    if operand._data.dtype in HALVES and not level.overruled():
        return wrap(operand._data.float())  # type: ignore[return-value]
    return operand
