"""Spans and marks that the program itself names."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from zoospore._core import staging
from zoospore.profiler._recording import Recording, running

__all__ = ["ms_profile"]

_P = ParamSpec("_P")
_T = TypeVar("_T")
_ids = itertools.count(1)
_ranges: dict[int, tuple[Recording, str, int]] = {}


def _recording() -> Recording | None:
    """None in a trace too: what it runs is not what the graph's calls will."""
    return running[-1] if running and staging.state.tracer is None else None


def ms_profile(func: Callable[_P, _T]) -> Callable[_P, _T]:
    """Decorates a function, so that a profile shows its calls. In a graph it is inlined like any other."""

    @staging.opaque
    @functools.wraps(func)
    def profiled(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if (recording := _recording()) is None:
            return staging.callee(func)(*args, **kwargs)
        start = recording.now()
        try:
            return func(*args, **kwargs)
        finally:
            recording.note(profiled.__name__, "user", start, {})

    return profiled


class mstx:
    """Marks and ranges in the trace. They are timed on the host, so `stream` makes no difference."""

    @staticmethod
    def mark(message: str, stream: Any = None, domain: str = "default") -> None:
        """Marks this moment."""
        mstx.range_end(mstx.range_start(message, stream, domain), domain)

    @staticmethod
    def range_start(message: str, stream: Any = None, domain: str = "default") -> int:
        """Begins a range and gives its id, which is 0 if nothing is recorded."""
        if (recording := _recording()) is None or not recording.config.shows(domain):
            return 0
        _ranges[range_id := next(_ids)] = recording, message, recording.now()
        return range_id

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        """Ends a range."""
        if range_id in _ranges:
            recording, message, start = _ranges.pop(range_id)
            recording.note(message, "range", start, {"domain": domain})
