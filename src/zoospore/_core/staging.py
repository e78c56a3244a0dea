"""The few points at which code below the compiler has to know that it is being traced."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast

import torch

from zoospore._core.notices import user_location
from zoospore._core.tape import Saved

_F = TypeVar("_F", bound=Callable[..., Any])
_Note = TypeVar("_Note")
_P = ParamSpec("_P")
_R = TypeVar("_R")

Backward = Callable[[Sequence[torch.Tensor], Sequence[torch.Tensor]], Sequence[torch.Tensor | None]]
#: A value that is never looked at, such as the result of a function that has not returned yet. After a tensor
#: condition, it gives way to whatever the other path has.
ANYTHING = object()


class GraphBreak(BaseException):
    """Ends a trace that cannot be compiled. Not an `Exception`, so user code does not swallow it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason, self.location = reason, user_location()


class Log(Protocol[_Note]):
    """The operators that a block ran, from which `recompute` makes the block's tensors again."""

    def recording(self) -> AbstractContextManager[None]:
        """Surrounds the block."""

    def note(self, tensor: torch.Tensor) -> _Note | Saved:
        """How to make the present values of `tensor` again; or, if that cannot be done, a box with them."""

    def prune(self, notes: Sequence[_Note]) -> None:
        """Lets go of what these do not need."""

    def remake(self, notes: Sequence[_Note]) -> list[torch.Tensor]:
        """The tensors, computed again."""


class Tracer(Protocol):
    """What the compiler offers while it traces."""

    #: Whether a gradient by weights has been taken.
    trains: bool

    def callee(self, function: _F) -> _F:
        """`function` in the form whose control flow is staged and whose reads are guarded."""

    def settled(self, result: object) -> object:
        """`result` with one type for each value. A call in which one has another type runs eagerly."""

    def concrete(self, payload: torch.Tensor, use: str) -> torch.Tensor:
        """The values of a constant; for anything else the trace ends."""

    def foreseen(self, payload: torch.Tensor) -> object:
        """What `tolist` gives, if it follows from constants and sizes; otherwise None."""

    def listed(self, payload: torch.Tensor, use: str, least: int | None) -> object:
        """See `listed`."""

    def stop_gradient(self, payload: torch.Tensor) -> torch.Tensor:
        """`detach`, recorded so that it also holds when the graph is differentiated later."""

    def straight_through(self, integers: torch.Tensor, floats: torch.Tensor) -> torch.Tensor:
        """`integers`, marked as a cast of `floats` for the transforms that come later."""

    def custom_gradient(
        self, outputs: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor], backward: Backward, alone: bool
    ) -> Sequence[torch.Tensor]:
        """See `custom_gradient.with_gradient`."""

    def sees_every_use(self, payload: torch.Tensor) -> bool:
        """Whether all uses of this tensor are still to be recorded. The trace ends if it has had one."""

    def log(self) -> Log[Any]:
        """A log of the nodes that are recorded from now on."""

    def forbid_writes(self, payload: torch.Tensor, reason: str) -> None:
        """Makes a later write to this memory end the trace."""

    def rolled_range(self, start: Any, stop: Any) -> Iterable[int]:
        """A range whose `for` statement becomes one loop region, even if the bounds are known."""

    def scan(self, step: Callable[[Any, Any], Any], carry: Any, stacked: Any) -> tuple[Any, Any]:
        """`carry, y = step(carry, x)` along the first axis of the Tensors in `stacked`, as one region."""

    def inside_cell(self, cell: object) -> AbstractContextManager[None]:
        """Names the Cell that the operators recorded in the block come from."""


class _State(threading.local):
    tracer: Tracer | None = None
    #: Set while a compiled function runs eagerly instead: the Cells and functions that it calls are
    #: then compiled one by one ("parts"), or not at all ("eager").
    falling_back: Literal["parts", "eager"] | None = None
    #: With "parts": gives the form of a function in which all but its breaks is compiled.
    part: Callable[..., Callable[..., object]] | None = None


state = _State()


def callee(function: _F, mixed: bool = False) -> _F:
    """Library code passes user functions through this before it calls them.

    `mixed`: the caller can take a result whose type depends on a tensor, as a record of all that it may be.
    """
    tracer = state.tracer
    if tracer is None:
        return cast(_F, state.part(function)) if state.falling_back == "parts" and state.part else function
    run = tracer.callee(function)
    return run if mixed else cast(_F, lambda *args, **kwargs: tracer.settled(run(*args, **kwargs)))


def opaque(function: _F) -> _F:
    """Marks a function of ours that a trace calls as it is, without guarding what it reads.

    `__opaque__ = True` does the same for a module or a package. All our other code is rewritten.
    """
    vars(function)["_opaque"] = True
    return function


def only_by_name(function: _F) -> _F:
    """Marks a special method of ours that adds nothing to what Python does, unless a program names it."""
    vars(function)["_only_by_name"] = True
    return function


def forwarding(function: _F) -> _F:
    """Marks a function of ours that only calls others. Around a break, those are compiled instead."""
    vars(function)["_forwards"] = True
    return function


def guarded(function: _F) -> _F:
    """Marks a function that reads a setting, so that a trace guards it even when opaque code calls it."""

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        return callee(function)(*args, **kwargs)

    vars(function)["_opaque"] = False
    return cast(_F, opaque(call))


def with_eager_form(quicker: Callable[_P, _R | None]) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Decorates the plain form of a computation, which is the one that a graph records.

    Eager mode tries `quicker` first. That has the same meaning, but may read values, see which operands need
    a gradient, or call what cannot be traced. It gives None to leave a call to the plain form.
    """

    def decorate(plain: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(plain)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            if state.tracer is None and (result := quicker(*args, **kwargs)) is not None:
                return result
            return plain(*args, **kwargs)

        return call

    return decorate


def in_graph_mode() -> bool:
    return state.tracer is not None or state.falling_back is not None


def concrete(payload: torch.Tensor, use: str) -> torch.Tensor:
    """A real tensor whose values Python may read; `use` says why, for the fallback warning."""
    tracer = state.tracer
    return payload if tracer is None else tracer.concrete(payload, use)


def listed(payload: torch.Tensor, use: str, least: int | None = None) -> object:
    """`tolist` for sizes and the like: a trace gets symbols for the integers that it does not know.

    With a `least`, a call in which one of those is negative runs eagerly.
    """
    tracer = state.tracer
    return payload.tolist() if tracer is None else tracer.listed(payload, use, least)


def detach(payload: torch.Tensor) -> torch.Tensor:
    tracer = state.tracer
    return payload.detach() if tracer is None else tracer.stop_gradient(payload)


def eager_only(reason: str) -> None:
    """Ends the trace, if there is one, so that the call runs eagerly."""
    if state.tracer is not None:
        raise GraphBreak(reason)
