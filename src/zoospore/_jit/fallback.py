"""Saying that a function runs eagerly: a warning, or an error where that is forbidden."""

import linecache
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from zoospore._core import staging
from zoospore._core.notices import ZoosporeWarning
from zoospore._jit.frontend.tracer import Failure


class FallbackWarning(ZoosporeWarning):
    """A function could not be compiled and runs eagerly. Its results are the same."""


class FallbackError(RuntimeError):
    """A function could not be compiled, and `fullgraph` or `ZOOSPORE_STRICT` forbids running it eagerly."""


class _State(threading.local):
    #: Where the enclosing function broke. A Cell inside it that breaks there too has nothing new to say.
    reported: tuple[str, int] | None = None


_state = _State()


def describe(name: str, failure: Failure) -> str:
    file, line = failure.location
    source = linecache.getline(file, line).strip()
    return f"'{name}' cannot be compiled: {failure.reason}.\n  {file}:{line}{': ' * bool(source)}{source}"


def report(name: str, failure: Failure, fullgraph: bool, said: set[object]) -> None:
    if fullgraph or os.environ.get("ZOOSPORE_STRICT", "0") not in ("", "0"):
        rule = "fullgraph=True" if fullgraph else "ZOOSPORE_STRICT"
        raise FallbackError(f"{describe(name, failure)}\nWithout {rule} it would run eagerly.") from None
    if failure.location not in said and failure.location != _state.reported:
        said.add(failure.location)
        message = f"{describe(name, failure)}\nIt runs eagerly, with the same results."
        warnings.warn_explicit(message, FallbackWarning, *failure.location)


@contextmanager
def falling_back(how: Literal["parts", "eager"], failure: Failure | None = None) -> Iterator[None]:
    before = staging.state.falling_back, _state.reported
    staging.state.falling_back, _state.reported = how, None if failure is None else failure.location
    try:
        yield
    finally:
        staging.state.falling_back, _state.reported = before
