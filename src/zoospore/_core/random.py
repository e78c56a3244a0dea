"""Seeds, and random draws as pure functions of a key.

A stream is a tensor `[seed, offset]`. A draw takes its key from the pair and adds one to the offset.
So a graph treats the stream like any other state, and both modes see the same numbers.
"""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Sequence
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
import torch

from zoospore._core import devices, library, samplers, staging, tape
from zoospore._core.holder import PAYLOAD_SLOT, Holder
from zoospore._core.torch_private import standard_gamma, without_dispatch_modes

_MASK = 2**64 - 1
#: From one key of a stream to the next: odd, and such that nearby seeds do not meet (the golden ratio).
_KEY_STEP = 0x9E3779B97F4A7C15 - 2**64
_FAMILIES: dict[str, Callable[..., torch.Tensor]] = {"gamma": standard_gamma, "poisson": torch.poisson}


@library.define("draw_each(Tensor key, str kind, Tensor parameters) -> Tensor")
def DRAW_EACH(key: torch.Tensor, kind: str, parameters: torch.Tensor) -> torch.Tensor:
    """A rejection sampler needs an unknown amount of bits, so it has a generator of torch's."""
    if kind == "poisson" and parameters.is_cuda and not (parameters >= 0).all():
        # A GPU's kernel would assert.
        raise RuntimeError("invalid Poisson rate, expected rate to be non-negative")
    scrambled = int(key) * 0xD1342543DE82EF95 & _MASK
    # The CPU's generator reads the low word alone, and only the high one depends on the whole key.
    generator = torch.Generator(parameters.device).manual_seed((scrambled >> 32 | scrambled << 32) & _MASK)
    return _FAMILIES[kind](parameters.contiguous(), generator)


_live_streams: WeakValueDictionary[int, Stream] = WeakValueDictionary()


class Stream(Holder):
    """A sequence of random draws."""

    _is_state = True

    def __new__(cls, seed: int = 0) -> Self:
        # Here rather than in `__init__`, so that copies are listed too.
        made = super().__new__(cls)
        with without_dispatch_modes():
            # A stream made during a trace outlives it, so its state has to be real.
            PAYLOAD_SLOT.__set__(made, torch.tensor([seed, 0], device="cpu"))
        _live_streams[id(made)] = made
        return made

    @classmethod
    def at(cls, seed: int, offset: int) -> Self:
        """A stream for one use. It is no state, so a graph starts from the same place on every call."""
        made = object.__new__(cls)
        made._data = torch.tensor([seed, offset], device=devices.current())
        return made

    def __getstate__(self) -> tuple[None, dict[str, torch.Tensor]]:
        """A pickle must open where there is no GPU."""
        return None, {"_data": self._data.cpu()}

    def follow_device(self) -> None:
        """Moves the state to the current device. That waits for a draw, since a rank learns its GPU late."""
        state, device = PAYLOAD_SLOT.__get__(self), devices.current()
        if state.device != device and device.type != "meta":
            with without_dispatch_modes():
                PAYLOAD_SLOT.__set__(self, state.to(device))

    def restart(self, seed: int, offset: int = 0) -> None:
        tape.for_update(self).copy_(torch.tensor([seed, offset], device="cpu"))

    def key(self) -> tuple[int, int]:
        """The seed, and the number of draws so far."""
        seed, offset = self._data.tolist()
        return seed, offset

    def next_key(self) -> torch.Tensor:
        """The key of one draw, a 0-d int64 on the current device."""
        self.follow_device()
        state = self._data
        seed, offset = state.unbind()
        key = torch.add(seed, offset, alpha=_KEY_STEP)
        state.add_(torch.arange(2, device=state.device))
        return key.to(devices.current())

    def draw(self, kind: str, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        """Independent samples of one of `samplers.FORMULAS`."""
        if devices.current().type == "meta":
            return torch.empty(shape, dtype=dtype, device="meta")
        return samplers.sample(self.next_key(), kind, shape, dtype, ())

    def draw_each(self, kind: str, parameters: torch.Tensor) -> torch.Tensor:
        """One sample of one of `_FAMILIES` for each parameter, with no gradient."""
        samples: torch.Tensor = DRAW_EACH(self.next_key(), kind, staging.detach(parameters))
        return samples


#: A forked child cannot read a GPU, so it gets copies of the states that lie on one.
_copies_for_child: list[tuple[Stream, torch.Tensor, torch.Tensor]] = []


def _before_fork() -> None:
    states = [(each, PAYLOAD_SLOT.__get__(each)) for each in streams()]
    with without_dispatch_modes():
        _copies_for_child[:] = [(each, state, state.cpu()) for each, state in states if not state.is_cpu]


def _after_fork() -> None:
    # The list keeps the originals, which the child must not free either.
    for each, _, copy in _copies_for_child:
        PAYLOAD_SLOT.__set__(each, copy)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_copies_for_child.clear, after_in_child=_after_fork
    )

#: An operator's `seed` argument, or the stream of a Primitive or Generator in its place.
Seed = int | Stream | None

_global_seed: int | None = None
_entropy = secrets.randbits(63)
_main_stream = Stream(_entropy)
_seeded_streams: dict[int, Stream] = {}
_data_seed: int | None = None
_data_seedings = 0
_data_generator = np.random.default_rng()


def check_seed(operator: str, seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"For '{operator}', the seed must be an int, but got {type(seed).__name__}.")
    if not 0 <= seed < 2**63:
        raise ValueError(f"For '{operator}', the seed must be in [0, 2**63), but got {seed}.")
    return int(seed)


def _operator_seed(seed: int) -> int:
    return (((_global_seed or 0) + 1) * 0x2545F4914F6CDD1D + seed) % 2**63


def stream(seed: Seed = None) -> Stream:
    """The main stream, or the one that an operator's own `seed` argument selects."""
    if seed is None:
        return _main_stream
    if isinstance(seed, Stream):
        return seed
    if check_seed("a random operator", seed) not in _seeded_streams:
        _seeded_streams[seed] = Stream(_operator_seed(seed))
    return _seeded_streams[seed]


def own_stream(operator: str, seed: int, seed2: int) -> Stream | None:
    """The stream of a Primitive, which no global seed affects. With both seeds zero it has none."""
    first, second = check_seed(operator, seed), check_seed(operator, seed2)
    return Stream((first * 0x2545F4914F6CDD1D + second + 2**62) % 2**63) if first or second else None


def streams() -> list[Stream]:
    return list(_live_streams.values())


def seeded_streams() -> dict[int, Stream]:
    """Those that operators' `seed` arguments have selected so far, by that argument."""
    return dict(_seeded_streams)


def is_seeded() -> bool:
    """Whether the main stream has been given a seed."""
    return _main_stream.key()[0] != _entropy


def take_over_seeds(seed: int | None, data_seed: int | None) -> None:
    """Makes these the seeds in force, and restarts nothing."""
    global _global_seed, _data_seed
    _global_seed, _data_seed = seed, data_seed


def set_seed(seed: int) -> None:
    """Makes a run repeatable: fixes random operators, initial weights, data order and `np.random`.

    The numbers are not those that MindSpore draws for the same seed. Python's `random` is left alone.

    Args:
        seed: an int, at least 0.

    Examples:
        >>> ms.set_seed(7)
        >>> first = nn.Dense(2, 2).weight.tolist()
        >>> ms.set_seed(7)
        >>> nn.Dense(2, 2).weight.tolist() == first
        True
    """
    global _global_seed
    staging.eager_only("set_seed changes the random state")
    _global_seed = check_seed("set_seed", seed)
    np.random.seed(_global_seed % 2**32)
    _main_stream.restart(_global_seed)
    for operator_seed, seeded in _seeded_streams.items():
        seeded.restart(_operator_seed(operator_seed))
    set_data_seed(_global_seed)


@staging.guarded
def get_seed() -> int | None:
    """The last seed given to `set_seed`, or None."""
    return _global_seed


class _NoSeed(int):
    """A number for programs to compute with, which still says that nobody chose it."""


def set_data_seed(seed: int | None) -> None:
    """Fixes the shuffling and the random transforms of iterators that are made from now on.

    This is `dataset.config.set_seed`. `mindspore.set_seed` calls it too.

    Args:
        seed: an int, at least 0. None, or what `get_seed` gave before there was one, frees the order again.

    Examples:
        >>> def order():
        ...     ms.dataset.config.set_seed(3)
        ...     return [x.item() for (x,) in ms.dataset.NumpySlicesDataset(np.arange(10))]
        >>> order() == order()
        True
    """
    global _data_seed, _data_generator, _data_seedings
    _data_seed = None if seed is None or isinstance(seed, _NoSeed) else check_seed("set_seed", seed)
    _data_generator, _data_seedings = np.random.default_rng(_data_seed), _data_seedings + 1


@staging.guarded
def get_data_seed() -> int | None:
    """The seed of the dataset pipeline, or None."""
    return _data_seed


def data_seed_or_default() -> int:
    """The dataset pipeline's seed. Before one is set the order is free, and this gives MindSpore's 5489."""
    seed = get_data_seed()
    return _NoSeed(5489) if seed is None else seed


def data_seedings() -> int:
    """How often the seed of the dataset pipeline has been set."""
    return _data_seedings


def data_generator() -> np.random.Generator:
    """What random transforms draw from when they are called outside a pipeline."""
    return _data_generator
