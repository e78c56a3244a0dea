"""Pauses Python's cycle collector while the compiler builds graphs."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from zoospore._core import forks

#: The threads that found the collector running, and will start it again.
_pausers: list[int] = []


@contextmanager
def collector_paused() -> Iterator[None]:
    """Each full collection walks all of torch and every node so far, so the cost would not be linear."""
    enabled = gc.isenabled()
    if enabled:
        _pausers.append(threading.get_ident())
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
            _pausers.remove(threading.get_ident())


def _resume_for_lost_threads() -> None:
    if _pausers and threading.get_ident() not in _pausers:
        _pausers.clear()
        gc.enable()


forks.in_child(_resume_for_lost_threads)
