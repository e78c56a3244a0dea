"""The random numbers of transforms. In a pipeline they depend on the seed and the row's place alone."""

import random as python_random
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from zoospore._core import random

Key = tuple[int, ...]
#: Where a Mersenne Twister stands between being seeded and its first draw.
_UNDRAWN = 624


class _Current(threading.local):
    key: Key | None = None
    generator: np.random.Generator | None = None
    owns_globals = False
    draws = 0


_current = _Current()


def generator() -> np.random.Generator:
    """The generator of the row being made. Outside a pipeline, one that `set_seed` restarts."""
    _current.draws += 1
    if _current.key is None:
        return random.data_generator()
    if _current.generator is None:
        _current.generator = np.random.default_rng(_current.key)
    return _current.generator


def draws() -> int:
    """How often this thread has asked for `generator`."""
    return _current.draws


class Seed:
    """The seed that is set when a step is built or renewed; failing that, the one set when it runs."""

    def __init__(self, fixed: int | None = None) -> None:
        self._is_fixed, self._own = fixed is not None, secrets.randbits(63)
        self._early = random.get_data_seed() if fixed is None else fixed

    def value(self, unset: int | None = None) -> int:
        """With no seed set it is `unset`, or else a random number of this step's own."""
        chosen = (seed for seed in (self._early, random.get_data_seed(), unset) if seed is not None)
        return next(chosen, self._own)

    def renew(self) -> None:
        self._early = self._early if self._is_fixed else random.get_data_seed()

    def state(self) -> tuple[int | None, int]:
        return self._early, self.value()

    def restore(self, early: int | None, value: int) -> None:
        self._early, self._own = early, value


def start_row(key: Key, users_code: bool) -> None:
    """Makes `generator` a function of `key`; for `users_code`, NumPy's and Python's global ones too."""
    _current.key, _current.generator = key, None
    if users_code and _current.owns_globals:
        mixed = hash(key)
        np.random.seed((mixed ^ mixed >> 32) & 0xFFFFFFFF)
        python_random.seed(mixed)


def globals_were_drawn_from() -> bool:
    """Whether a global generator has been used since `start_row` seeded it."""
    return bool(np.random.get_state()[2] != _UNDRAWN or python_random.getstate()[1][-1] != _UNDRAWN)  # type: ignore[index]


def own_globals() -> None:
    """In a worker process, where nothing else needs their state."""
    # A new one, since a thread of the parent may have held the old one's lock at the fork.
    np.random.set_bit_generator(np.random.MT19937())  # type: ignore[attr-defined]
    _current.owns_globals = True


@contextmanager
def borrowed(with_globals: bool) -> Iterator[None]:
    """Undoes what `start_row` does in the block, for rows that are made in the caller's own thread."""
    before = _current.key, _current.generator, _current.owns_globals
    states = (np.random.get_state(), python_random.getstate()) if with_globals else None
    _current.owns_globals = with_globals
    try:
        yield
    finally:
        _current.key, _current.generator, _current.owns_globals = before
        if states is not None:
            np.random.set_state(states[0])
            python_random.setstate(states[1])
