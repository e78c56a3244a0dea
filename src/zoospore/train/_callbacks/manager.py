"""Calling a list of callbacks."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from zoospore import _progress
from zoospore.train._callbacks.base import Callback, RunContext

Callbacks = Callback | Sequence[Callback] | None


def as_list(callbacks: Callbacks) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Sequence) else [] if callbacks is None else [callbacks]
    for callback in listed:
        if not isinstance(callback, Callback):
            raise TypeError(f"'callbacks' must hold Callbacks, but got {type(callback).__name__}.")
    return listed


class CallbackManager:
    """A context that enters the callbacks. Each event of `Callback` is a method that calls them in order."""

    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks, self._stack = as_list(callbacks), ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for callback in self._callbacks:
                stack.enter_context(callback)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def __getattr__(self, event: str) -> Any:
        if event.startswith("_") or event not in vars(Callback):
            raise AttributeError(f"A callback has no event {event!r}.")
        return lambda run_context: self.notify(event, run_context)

    def notify(self, event: str, run_context: RunContext, *, inherited: bool = True) -> None:
        """Without `inherited`, a callback that does not itself define `event` is passed over."""
        for callback in self._callbacks:
            handler = getattr(callback, event)
            if inherited or getattr(handler, "__func__", None) is not getattr(Callback, event):
                _progress.aside(handler, run_context)
