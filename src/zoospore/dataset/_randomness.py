"""The random numbers of transforms. In a pipeline they depend on the seed and the row's place alone."""

import random as python_random
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from zoospore._core import random


class _Current(threading.local):
    key: tuple[int, ...] | None = None
    generator: np.random.Generator | None = None


_current = _Current()


def generator() -> np.random.Generator:
    """The generator of the row being made. Outside a pipeline, one that `set_seed` restarts."""
    if _current.key is None:
        return random.data_generator()
    if _current.generator is None:
        _current.generator = np.random.default_rng(_current.key)
    return _current.generator


def seed() -> int:
    """The seed that is set now, or a fresh one."""
    chosen = random.get_data_seed()
    return secrets.randbits(63) if chosen is None else chosen


def start_row(key: tuple[int, ...], seed_globals: bool) -> None:
    """Makes `generator`, and if asked NumPy's and Python's global ones, functions of `key`."""
    _current.key, _current.generator = key, None
    if seed_globals:
        mixed = hash(key)
        np.random.seed((mixed ^ mixed >> 32) & 0xFFFFFFFF)
        python_random.seed(mixed)


@contextmanager
def borrowed(seed_globals: bool) -> Iterator[None]:
    """Undoes what `start_row` does in the block, for rows that are made in the caller's own thread."""
    before = _current.key, _current.generator
    states = (np.random.get_state(), python_random.getstate()) if seed_globals else None
    try:
        yield
    finally:
        _current.key, _current.generator = before
        if states is not None:
            np.random.set_state(states[0])
            python_random.setstate(states[1])
