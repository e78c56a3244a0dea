"""Cuts a contraction into tiles that fit the registers, and blocks that fit the caches and the threads."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products.registers import WORD
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.assumptions import hinted, is_symbolic
from zoospore._graph.sizes.expressions import computed

#: What packing a panel, and fetching a tile's rows, cost beside one tile's products.
_PACKING, _FETCHING = 3.0, 0.4
_LARGE, _REMEMBERED = 768, 1024
#: Packed panels of this size stay in any first-level cache.
_NEAR_BYTES = 24 * 2**10


class Tiling(NamedTuple):
    #: The tile of the result that stays in registers. A panel is `width` columns of the right operand.
    height: int
    width: int
    #: The rows and the panels in one work item.
    rows: int
    panels: int
    #: Which loop over the terms is cut into blocks, and how many of its iterations make a block.
    cut: int
    iterations: int
    #: The same for the loops outside it. Only where inner ones are symbolic can a block take several.
    outer: tuple[int, ...]


def evened(count: int, most: int) -> int:
    """The size of the fewest equal parts of `count` that are at most `most`."""
    return ceiling(count, ceiling(count, max(most, 1)))


def register_tile(rows: int, columns: int, processor: Processor) -> tuple[int, int]:
    # The tile of a symbolic size has to serve large ones.
    rows, columns = (_LARGE if is_symbolic(size) else size for size in (rows, columns))
    vectors = evened(ceiling(columns, processor.lanes), processor.registers // 8)
    height = evened(rows, 8 if vectors * 10 < processor.registers else 6)
    # A lower tile is a little slower, which pays if the last one would otherwise be mostly empty.
    if vectors > 1 and height > 4 and ceiling(rows, 4) * 4 * 1.06 < ceiling(rows, height) * height:
        height = 4
    return height, vectors * processor.lanes


def block_bytes(processor: Processor) -> int:
    """The packed panels of an item take half of the second-level cache."""
    return min(max(processor.cache_bytes // 2, 2**17), 2**19)


def most_terms(processor: Processor) -> int:
    """A block has twice as many terms as columns, since the sums are both read and written for each."""
    return math.isqrt(2 * block_bytes(processor) // WORD) // 32 * 48


class Limits(NamedTuple):
    processor: Processor
    threads: int
    #: The most results of an item that takes several blocks of terms.
    most_sums: int | None
    #: Then the left factor is read again without a copy, and even one panel is read in long runs.
    has_runs_of_terms: bool


def choose_tiling(counts: Sequence[int], terms: Sequence[int], limits: Limits) -> Tiling:
    """The order in which terms are added does not depend on the threads, so neither does the result."""
    processor = limits.processor
    tile, most = register_tile(counts[1], counts[3], processor), _block_terms(hinted(counts), processor)
    # The loops inside the one that is cut are whole in each block, so their sizes have to be known.
    cut = next(
        at
        for at in range(len(terms))
        if not is_symbolic(terms[at + 1 :]) and math.prod(terms[at + 1 :]) <= most
    )
    inner, spanned = (
        math.prod(terms[cut + 1 :]),
        terms[: cut + 1] if is_symbolic(terms[cut]) else [terms[cut]],
    )
    lengths = computed(_block_lengths, len(spanned), most, inner, *spanned)
    rows, panels = computed(_divider(tile, limits), 2, math.prod(lengths) * inner, *counts)
    return Tiling(*tile, rows, panels, cut, lengths[-1], tuple(lengths[:-1]))


def _block_lengths(most: int, inner: int, *sizes: int) -> tuple[int, ...]:
    """How many iterations a block takes of each of these loops over the terms."""
    *outer, last = (
        evened(size, most // (inner * math.prod(sizes[at + 1 :]))) for at, size in enumerate(sizes)
    )
    return *outer, 16 * ceiling(last, 16) if inner == 1 and last < sizes[-1] else last


def _block_terms(counts: Sequence[int], processor: Processor) -> int:
    _, rows, terms, columns = counts
    most = most_terms(processor) if terms <= most_terms(processor) else most_terms(processor) * 2 // 3
    # If the sums stay in the cache, short blocks cost nothing and leave room for the factors.
    return most // 2 if terms > 4 * most and rows * columns * WORD <= block_bytes(processor) else most


@cache
def _divider(tile: tuple[int, int], limits: Limits) -> Callable[..., tuple[int, int]]:
    return lru_cache(_REMEMBERED)(partial(_divided, tile, limits))


def _divided(tile: tuple[int, int], limits: Limits, block: int, *counts: int) -> tuple[int, int]:
    """The rows and the panels of an item, for blocks of so many terms."""
    (height, width), (batch, rows, all_terms, columns) = tile, counts
    tiles, panels = ceiling(rows, height), ceiling(columns, width)
    processor, threads, most_sums, has_runs_of_terms = limits
    # Few rows stay in the second-level cache themselves, so a panel is best used as soon as it is packed.
    rows_stay = has_runs_of_terms and WORD * rows * all_terms <= processor.cache_bytes * 7 // 8
    room = _NEAR_BYTES if rows_stay else block_bytes(processor)
    fewest = ceiling(panels, max(room // (WORD * block * width), 1))

    def items(size: tuple[int, int]) -> int:
        return batch * ceiling(tiles, size[0]) * ceiling(panels, size[1])

    def time(size: tuple[int, int]) -> float:
        """Of the busiest thread, in tiles."""
        down, across = size
        total = batch * (panels * (tiles + _PACKING * ceiling(tiles, down)))
        total += batch * _FETCHING * tiles * ceiling(panels, across)
        return total / items(size) * ceiling(items(size), threads) + (
            across * down - tiles * panels * batch / items(size)
        )

    options = set[tuple[int, int]]()
    for across in {ceiling(panels, parts) for parts in range(fewest, fewest + 2 * threads)}:
        tallest = most_sums // (across * width * height) if most_sums and block < all_terms else tiles
        least = ceiling(tiles, tallest)
        options |= {(ceiling(tiles, parts), across) for parts in range(least, least + 8 * threads)}
    best = min(map(time, options))
    # Where smaller items cost next to nothing, they let a thread that is done help another.
    down, across = max(
        (size for size in sorted(options) if time(size) <= 1.02 * best),
        key=lambda size: (min(items(size), 8 * threads if threads > 1 else 1), -time(size)),
    )
    return down * height, across
