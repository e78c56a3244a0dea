"""Cuts a contraction into tiles that fit the registers, and blocks that fit the caches and the threads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from zoospore._compiler.ir.loops import ceiling

#: A packed panel takes half of the smallest first-level cache in use, and a block of rows a third of the
#: second.
_PANEL_BYTES, BLOCK_BYTES = 18 * 1024, 192 * 1024
_FLOAT = 4


class Tiling(NamedTuple):
    #: The tile of the result that stays in registers. A panel is `width` columns of the right operand.
    height: int
    width: int
    #: The rows and the panels in one work item.
    rows: int
    panels: int
    #: Which loop over the terms is cut into blocks, and how many of its rounds make a block.
    cut: int
    rounds: int


def evened(count: int, most: int) -> int:
    """The size of the fewest equal parts of `count` that are at most `most`."""
    return ceiling(count, ceiling(count, max(most, 1)))


def register_tile(rows: int, columns: int, lanes: int) -> tuple[int, int]:
    # With 8 lanes there are 16 registers; with 4 (AArch64) or 16 there are 32.
    vectors = evened(ceiling(columns, lanes), 2 if lanes == 8 else 4)
    height = evened(rows, 8 if vectors == 1 else 6)
    # A lower tile is a little slower, which pays if the last one would otherwise be mostly empty.
    if vectors > 1 and height > 4 and ceiling(rows, 4) * 4 * 1.06 < ceiling(rows, height) * height:
        height = 4
    return height, vectors * lanes


def most_terms(width: int) -> int:
    """How many terms a panel holds. It is a multiple of four."""
    return _PANEL_BYTES // (_FLOAT * min(width, 32)) // 4 * 4


def choose_tiling(
    batch: int, rows: int, columns: int, terms: Sequence[int], lanes: int, threads: int
) -> Tiling:
    """The order in which terms are added does not depend on `threads`, so neither does the result."""
    height, width = register_tile(rows, columns, lanes)
    cut = next(at for at in range(len(terms)) if math.prod(terms[at + 1 :]) <= most_terms(width))
    inner = math.prod(terms[cut + 1 :])
    rounds = evened(terms[cut], most_terms(width) // inner)
    if inner == 1 and rounds < terms[cut]:
        rounds = 4 * ceiling(rounds, 4)
    tiles, panels = ceiling(rows, height), ceiling(columns, width)
    fewest = ceiling(tiles, max(BLOCK_BYTES // (_FLOAT * rounds * inner * height), 1))

    def items(size: tuple[int, int]) -> int:
        return batch * ceiling(tiles, size[0]) * ceiling(panels, size[1])

    def time(size: tuple[int, int]) -> float:
        """In units of one tile. Packing a panel costs about one, and fetching a block's rows a third each."""
        return ceiling(items(size), threads) * (size[1] * (size[0] + 1) + size[0] / 3)

    sizes = [
        (ceiling(tiles, down), ceiling(panels, across))
        for down in range(fewest, fewest + threads)
        for across in range(1, threads + 1)
    ]
    best = min(sizes, key=time)
    # Where smaller items cost next to nothing, they let a thread that is done help another.
    finer = [(ceiling(best[0], down), ceiling(best[1], across)) for down in (1, 2, 4) for across in (1, 2, 4)]
    tiles_in_item, panels_in_item = max(
        (size for size in finer if time(size) <= 1.03 * time(best)),
        key=lambda size: (min(items(size), 8 * threads if threads > 1 else 1), -time(size)),
    )
    return Tiling(height, width, tiles_in_item * height, panels_in_item, cut, rounds)
