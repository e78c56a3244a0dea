"""What keeps a forked child working. It has one thread, and whatever the others held stays as it was."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import torch

_T = TypeVar("_T")
_HARD_PAUSE = 2


def in_child(repair: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=repair)


def awaited_lock() -> threading.RLock:
    """A lock that a fork waits for. It is for work that soon ends and that runs none of the user's code."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class cached_property(Generic[_T]):
    """That of Python 3.11 holds one lock for all instances, which a child could find taken for ever."""

    def __init__(self, make: Callable[..., _T]) -> None:
        self._make = make

    def __get__(self, owner: object, kind: type | None = None) -> _T:
        made: _T = vars(owner).setdefault(self._make.__name__, self._make(owner))
        return made


@cache
def _openmp_pause() -> Callable[[int], int] | None:
    """None where torch is not built on OpenMP 5."""
    library = Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"
    return getattr(ctypes.CDLL(str(library)), "omp_pause_resource_all", None) if library.exists() else None


class _OpenMP(threading.local):
    """A child would wait for ever for the team of the thread that forked, so that team is ended before.

    Parent and child each start a new one when they need it.
    """

    ended = False

    def before_fork(self) -> None:
        pause = _openmp_pause()
        self.ended = pause is not None and pause(_HARD_PAUSE) == 0

    def after_in_child(self) -> None:
        if not self.ended:
            torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    _openmp = _OpenMP()
    os.register_at_fork(before=_openmp.before_fork, after_in_child=_openmp.after_in_child)
