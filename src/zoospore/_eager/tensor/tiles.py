"""Initial values as a function of a key and a position, so that any part can be drawn without the rest."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from zoospore._core.lazy_data import Key, Region

#: Draws independent values of a shape, in float32 or float64.
Sampler = Callable[[np.random.Generator, tuple[int, ...], type[np.floating]], NDArray[np.floating]]

#: A tensor is drawn in tiles of up to this many elements, each by a generator of its own.
_MOST_ELEMENTS = 2**18


def _tile_shape(shape: tuple[int, ...]) -> list[int]:
    sizes = [max(size, 1) for size in shape]
    while math.prod(sizes) > _MOST_ELEMENTS:
        longest = sizes.index(max(sizes))
        sizes[longest] = -(-sizes[longest] // 2)
    return sizes


def _tiles(shape: tuple[int, ...], region: Region) -> Iterator[tuple[tuple[int, ...], Region]]:
    """The place in the grid, and the extent, of each tile that meets the region."""
    sizes = _tile_shape(shape)
    spans = [
        range(part.start // size, -(-part.stop // size)) for part, size in zip(region, sizes, strict=True)
    ]
    for place in itertools.product(*spans):
        ends = zip(place, sizes, shape, strict=True)
        yield place, tuple(slice(at * size, min((at + 1) * size, end)) for at, size, end in ends)


def within(outer: Region, other: Region) -> Region:
    """What `outer` has in common with `other`, as an index into it."""
    pairs = zip(outer, other, strict=True)
    return tuple(slice(max(b.start - a.start, 0), min(a.stop, b.stop) - a.start) for a, b in pairs)


def extent(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def fill(
    values: NDArray[np.generic], sampler: Sampler, shape: tuple[int, ...], key: Key, region: Region
) -> None:
    """Draws into `values` one region of a tensor of this shape."""
    precision = np.float64 if values.dtype == np.float64 else np.float32
    for place, tile in _tiles(shape, region):
        generator = np.random.default_rng(np.random.SeedSequence(key, spawn_key=place if any(place) else ()))
        sample = np.asarray(sampler(generator, extent(tile), precision))
        values[within(region, tile)] = sample[within(tile, region)]
