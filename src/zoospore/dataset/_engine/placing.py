"""Where a step's function runs, from what it is and what the program asked for."""

from typing import Any

from zoospore.dataset import _checks, _settings
from zoospore.dataset._engine.step import Place

_LIBRARIES = ("zoospore", "numpy", "PIL", "scipy")


def is_built_in(function: Any) -> bool:
    """Whether it is one of our transforms, with no function of the user's inside."""
    if isinstance(function, dict):
        function = list(function.values())
    if isinstance(function, list | tuple):
        return all(map(is_built_in, function))
    if not callable(function) or any(function is kind for kind in (int, float, bool, str)):
        return True
    if (getattr(function, "__module__", None) or "").partition(".")[0] not in _LIBRARIES:
        return False
    return isinstance(function, type) or is_built_in(getattr(function, "__dict__", {}))


def for_built_in(operator: str, workers: int | None) -> tuple[Place, int]:
    if workers is None:
        workers = _settings.get_num_parallel_workers()
    count = _checks.count(operator, "num_parallel_workers", workers)
    return Place.ANYWHERE, min(count, _settings.processors())


def for_users(operator: str, workers: int | None, multiprocessing: bool) -> tuple[Place, int]:
    """A user's function may have state, so it leaves the caller's thread only on request."""
    if workers is None:
        workers = _settings.get_num_parallel_workers() if multiprocessing else 1
    if (count := _checks.count(operator, "num_parallel_workers", workers)) == 1:
        return Place.CALLER, 1
    forks = multiprocessing and _settings.get_multiprocessing_start_method() == "fork"
    return Place.PROCESSES if forks else Place.THREADS, count
