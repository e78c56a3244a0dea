"""Generators: random streams whose state a program can seed, save and restore."""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING, Self

import torch

from zoospore._core import checks, devices, random, staging, tape
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class Generator:
    """A source of random numbers. A new one has the seed 0."""

    def __init__(self) -> None:
        self._stream = random.Stream(0)

    def manual_seed(self, seed: int) -> Self:
        """Starts again from `seed`."""
        if not -(2**63) <= (value := checks.integer("manual_seed", "seed", seed)) < 2**64:
            raise ValueError(f"For 'manual_seed', the seed must fit in 64 bits, but got {seed}.")
        self._stream.restart(value - 2**64 if value >= 2**63 else value)
        return self

    def seed(self) -> int:
        """Starts again from a seed that the operating system supplies, and gives that seed."""
        staging.eager_only("a generator is seeded by the operating system")
        return self.manual_seed(secrets.randbits(32)).initial_seed()

    def initial_seed(self) -> int:
        """The seed from which it last started."""
        return int(staging.concrete(self._stream._data, "the seed of a generator is read")[0])

    def _step(self, step: Tensor | int) -> tuple[Tensor, Tensor]:
        """The seed and the offset for a generated primitive. Moves the offset on by `step`."""
        self._stream.follow_device()
        seed, offset = self._stream._data.clone().unbind()
        tape.for_update(self._stream)[1].add_(step if isinstance(step, int) else unwrap("_step", step))
        return wrap(seed), wrap(offset)

    def get_state(self) -> Tensor:
        """The seed and the number of draws since, as 16 bytes."""
        staging.eager_only("the state of a generator is saved")
        return wrap(self._stream._data.view(torch.uint8).to(devices.current(), copy=True))

    def set_state(self, state: Tensor) -> None:
        """Goes back to what `get_state` gave."""
        staging.eager_only("the state of a generator is restored")
        saved = unwrap("set_state", state, "state")
        if saved.dtype is not torch.uint8 or saved.shape != (16,):
            raise ValueError("For 'set_state', the state must be the 16 bytes that get_state() gave.")
        tape.for_update(self._stream).view(torch.uint8).copy_(saved)


#: The stream of every operator that is given no seed or generator. `set_seed` restarts it too.
default_generator = Generator()
default_generator._stream = random.stream()


def stream_of(generator: Generator | None) -> random.Stream:
    """The stream that a `generator` argument selects."""
    if not isinstance(generator, Generator | None):
        kind = type(generator).__name__
        raise TypeError(f"For a random operator, 'generator' must be a Generator, but got {kind}.")
    return (generator or default_generator)._stream


def manual_seed(seed: int) -> Generator:
    """Seeds the default generator."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds the default generator unpredictably, and gives the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed of the default generator."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the default generator."""
    return default_generator.get_state()


def set_rng_state(state: Tensor) -> None:
    """Restores the state of the default generator."""
    default_generator.set_state(state)
