"""`recompute` and `_no_grad`: two ways to keep less on the tape."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import torch

from zoospore._core import heap, staging, tape
from zoospore._core.operator_log import OperatorLog

_WORTH_TRIMMING_BYTES = 2**23
_Note = TypeVar("_Note")
_R = TypeVar("_R")
_Context = AbstractContextManager[object]
#: Gives a context for the forward pass, and one for its repetition.
Contexts = Callable[[], tuple[_Context, _Context]]


class _Ticket:
    """What the tape holds in the place of a tensor that it saved."""


class _Block(Generic[_Note]):
    """Forgets the tensors that a block saves, and makes them all again when the first is needed."""

    def __init__(self, log: staging.Log[_Note], repeating: _Context) -> None:
        self._log, self._repeating, self._bytes = log, repeating, 0
        self._notes: WeakKeyDictionary[_Ticket, _Note] = WeakKeyDictionary()
        self._remade: WeakKeyDictionary[_Ticket, torch.Tensor] = WeakKeyDictionary()

    def run(self, block: Callable[[], _R]) -> _R:
        with self._log.recording(), torch.autograd.graph.saved_tensors_hooks(self._forget, self._remake):
            result = block()
        self._log.prune(list(self._notes.values()))
        self._release()
        return result

    def _forget(self, tensor: torch.Tensor) -> _Ticket | tape.Saved:
        if isinstance(note := self._log.note(tensor), tape.Saved):
            return note
        self._notes[ticket := _Ticket()] = note
        self._bytes += tensor.nbytes if staging.state.tracer is None else 0
        return ticket

    def _release(self) -> None:
        """glibc rarely reuses the aligned memory of freed tensors, so the process would stay as large."""
        if self._bytes >= _WORTH_TRIMMING_BYTES:
            heap.give_back_freed_memory()

    def _remake(self, ticket: _Ticket | tape.Saved) -> torch.Tensor:
        if isinstance(ticket, tape.Saved):
            return ticket.tensor
        if ticket not in self._remade:
            self._release()
            missing = {each: note for each, note in self._notes.items() if each not in self._remade}
            with self._repeating:
                self._remade.update(zip(missing, self._log.remake(list(missing.values())), strict=True))
        return self._remade.pop(ticket)


def recompute(
    block: Callable[..., _R],
    *args: object,
    use_reentrant: bool = True,
    output_recompute: bool = False,
    early_stop: bool = True,
    context_fn: Contexts | None = None,
    **kwargs: object,
) -> _R:
    """Calls `block`, but keeps only what it reads for the backward pass, which computes the rest again.

    The block's Python runs once. It is the tensor operators that are repeated, on the values that they had.
    So the three flags, which choose among MindSpore's methods, only say whether `context_fn` counts.
    """
    return recomputed(block, args, kwargs, contexts_in_use(context_fn, use_reentrant, output_recompute))


def contexts_in_use(
    context_fn: Contexts | None, use_reentrant: bool, output_recompute: bool
) -> Contexts | None:
    return context_fn if output_recompute or not use_reentrant else None


def recomputed(
    block: Callable[..., _R],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    context_fn: Contexts | None,
) -> _R:
    call = functools.partial(staging.callee(block), *args, **kwargs)
    if context_fn is not None:
        staging.eager_only("'recompute' is given a 'context_fn'")
    forward, repeating = (nullcontext(), nullcontext()) if context_fn is None else context_fn()
    with forward:
        if not tape.state.tape.recording:
            return call()
        tracer = staging.state.tracer
        return _Block(OperatorLog() if tracer is None else tracer.log(), repeating).run(call)


class _no_grad:
    """A context or decorator in which no gradient is recorded, so that its results count as constants.

    Examples:
        >>> def square(x):
        ...     with ms._no_grad():
        ...         constant = x * 1
        ...     return x * constant
        >>> ms.grad(square)(Tensor(3.0)).item()
        3.0
    """

    def __init__(self) -> None:
        self._entered: list[ExitStack] = []

    def __call__(self, function: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(function)
        def without_gradient(*args: object, **kwargs: object) -> object:
            with tape.paused():
                return staging.callee(function)(*args, **kwargs)

        return staging.opaque(without_gradient)

    def __enter__(self) -> None:
        self._entered.append(ExitStack())
        self._entered[-1].enter_context(tape.paused())

    def __exit__(self, *error: object) -> None:
        self._entered.pop().close()
