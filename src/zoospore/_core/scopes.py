"""Functions that run under a setting of their own, which the operators that they call read."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager

from zoospore._core import staging


class Scoped:
    """Calls `function` inside `scope()`."""

    def __init__(
        self, function: Callable[..., object], scope: Callable[[], AbstractContextManager[None]]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._scope = function, scope

    @staging.opaque
    def __call__(self, *args: object, **kwargs: object) -> object:
        # A graph that was made elsewhere lacks the setting, and one made here must not be used elsewhere.
        state = staging.state
        before = state.falling_back
        if state.tracer is None:
            state.falling_back = "eager"
        try:
            with self._scope():
                return staging.callee(self._function)(*args, **kwargs)
        finally:
            state.falling_back = before
