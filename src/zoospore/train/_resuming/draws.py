"""Taking down where the random streams and generators stand, and going back there."""

import random as python_random
from collections.abc import Mapping

import numpy as np

from zoospore._core import random
from zoospore._core.random import Stream
from zoospore._distributed import groups
from zoospore.train._resuming.holders import kept
from zoospore.train._resuming.notes import Draws, Generators


def _own_streams(owners: Mapping[str, object]) -> list[tuple[str, Stream]]:
    """Those of Primitives and Generators, oldest first, with their paths if the owners hold them."""
    paths = {id(stream): path for path, stream in kept(owners, Stream)}
    shared = {id(stream) for stream in (random.stream(), *random.seeded_streams().values())}
    return [(paths.get(id(stream), ""), stream) for stream in random.streams() if id(stream) not in shared]


def capture(owners: Mapping[str, object]) -> Draws:
    own = [(path, *stream.key()) for path, stream in _own_streams(owners)]
    drawn = {seed for _, seed, offset in own if offset}
    return {
        "rank": groups.place().rank,
        "main": random.stream().key(),
        "seeded": [(name, *each.key()) for name, each in random.seeded_streams().items() if each.key()[1]],
        "own": [(path, seed, offset) for path, seed, offset in own if path or seed in drawn],
    }


def is_ours(saved: Draws) -> bool:
    """Whether this rank made them. Another's seeds would make all ranks draw alike."""
    return saved["rank"] == groups.place().rank


def agree_with_seed(saved: Draws) -> bool:
    """False if this program has asked for other random numbers than those of the saved run."""
    return not is_ours(saved) or not random.is_seeded() or random.stream().key()[0] == saved["main"][0]


def restore(saved: Draws, owners: Mapping[str, object]) -> None:
    def move(stream: Stream, seed: int, offset: int) -> None:
        stream.restart(seed if is_ours(saved) else stream.key()[0], offset)

    move(random.stream(), *saved["main"])
    for stream in random.seeded_streams().values():
        stream.restart(stream.key()[0])
    for name, seed, offset in saved["seeded"]:
        move(random.stream(name), seed, offset)
    live = _own_streams(owners)
    known = {path for path, _ in live if path} & {path for path, _, _ in saved["own"]}
    by_path, by_seed = dict(live), dict[int, list[Stream]]()
    for path, stream in live:
        if path not in known:
            by_seed.setdefault(stream.key()[0], []).append(stream)
    # Without a path, a stream is known by its seed, and among equals by how many were made after it.
    for path, seed, offset in reversed(saved["own"]):
        if path in known:
            move(by_path[path], seed, offset)
        elif by_seed.get(seed):
            move(by_seed[seed].pop(), seed, offset)


def generators(unless: Generators | None = None) -> Generators:
    """The states of the global generators, but for those that are still as in `unless`."""
    of_numpy = dict(np.random.get_state(legacy=False))
    of_numpy["state"] = {name: np.asarray(part).tolist() for name, part in of_numpy["state"].items()}
    states = {
        "numpy": of_numpy,
        "python": python_random.getstate(),
        "transforms": random.data_generator().bit_generator.state,
    }
    return {name: state for name, state in states.items() if state != (unless or {}).get(name)}


def set_generators(states: Generators) -> None:
    if "numpy" in states:
        np.random.set_state(states["numpy"])
    if "python" in states:
        version, words, gauss = states["python"]
        python_random.setstate((version, tuple(words), gauss))
    if "transforms" in states:
        random.data_generator().bit_generator.state = states["transforms"]
