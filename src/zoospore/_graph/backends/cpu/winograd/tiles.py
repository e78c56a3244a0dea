"""What the two kernels share: their loops, the planes, the image's transform and the product."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from zoospore._graph.backends.cpu.assembler import CACHE_LINE, Function, Vector
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.lowering.convolutions import suits_winograd
from zoospore._graph.backends.cpu.products.registers import Sums
from zoospore._graph.backends.cpu.products.tiling import evened
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.loops import Loop, byte_steps, ceiling
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import is_surely

DTYPE, FLOAT = torch.float32, 4
#: Channels and outputs go in blocks of at most this many, so that all planes fit the second-level cache.
BLOCK = 64
#: The tensors, as positions in each Loop's steps. `SIDE` has an element for each window and
#: output, and `TAPS` for each weight. One of the two is the result.
IMAGE, SIDE, TAPS, START = range(4)

Transform = Callable[..., list[Vector]]
Grid = list[list[str]]


def _from_image(a: Vector, b: Vector, c: Vector, d: Vector) -> list[Vector]:
    return [a - c, b + c, c - b, b - d]


def both_ways(transform: Transform, read: Callable[[int, int], Vector], size: int) -> list[list[Vector]]:
    rows = [transform(*(read(y, x) for x in range(size))) for y in range(size)]
    columns = [transform(*column) for column in zip(*rows, strict=True)]
    return [list(row) for row in zip(*columns, strict=True)]


class Loops(NamedTuple):
    batch: Sequence[Loop]
    samples: Loop
    down: Loop
    across: Loop
    tap_down: Loop
    tap_across: Loop
    channels: Loop
    outputs: Loop


def find_loops(node: Node, sums_positions: bool) -> Loops | None:
    """None unless the left operand is the windows of a convolution, or of its weights' gradient."""
    a, b, out = node.args[0].type, node.args[1].type, node.outputs[0].type
    batch, has_start = node.kwargs["batch"], len(node.args) > 2
    if len(a.shape) != batch + 6 or len(b.shape) != batch + 4 or (has_start and sums_positions):
        return None
    of_a, of_b, of_out = (byte_steps(kind, len(kind.shape)) for kind in (a, b, out))
    of_start = byte_steps(node.args[2].type, batch + 4) if has_start else [0] * (batch + 4)
    of_side, of_taps = (of_b, of_out) if sums_positions else (of_out, of_b)

    def loop(axis: int, at: int, side: bool, taps: bool) -> Loop:
        steps = of_a[axis], of_side[at] * side, of_taps[at] * taps, of_start[at] * side
        return Loop(a.shape[axis], False, steps)

    own = range(batch, batch + 3)
    samples, down, across = (loop(at + 3 * sums_positions, at, True, False) for at in own)
    terms = [loop(at + 3 * (not sums_positions), at, False, True) for at in own]
    if is_symbolic([*(term.size for term in terms), out.shape[-1]]):
        return None
    *taps, channels = sorted(terms, key=lambda t: (t.size, not is_surely(t.steps[IMAGE], down.steps[IMAGE])))
    outputs = Loop(out.shape[-1], False, (0, of_side[-1], of_taps[-1], of_start[-1]))
    slides = [(3, down.steps[IMAGE]), (3, across.steps[IMAGE])]
    if [(tap.size, tap.steps[IMAGE]) for tap in taps] != slides or not suits_winograd(
        samples.size, down.size, across.size, channels.size, outputs.size
    ):
        return None
    leading = [loop(at, at, True, True) for at in range(batch)]
    return Loops(leading, samples, down, across, taps[0], taps[1], channels, outputs)


class Planes:
    """Sixteen matrices on the stack."""

    def __init__(self, code: Function, rows: int, columns: int) -> None:
        # With an odd number of lines to a plane, the same place in each falls into another set of the cache.
        self.pitch, self.step = (
            columns * FLOAT,
            CACHE_LINE * (ceiling(rows * columns * FLOAT, CACHE_LINE) | 1),
        )
        self.code, self.start = code, code.scratch(16 * self.step)

    def at(self, plane: int | str, row: int | str, column: int | str) -> str:
        address = self.code.address
        return address(address(address(self.start, plane, self.step), row, self.pitch), column, FLOAT)

    def clear(self) -> None:
        self.code.clear(self.start, 16 * self.step)

    def put(self, row: str, column: str, square: Sequence[Sequence[Vector]]) -> None:
        first = self.at(0, row, column)
        for plane, vector in enumerate(itertools.chain(*square)):
            self.code.store(self.code.address(first, plane, self.step), vector, FLOAT)

    def reader(self, row: str, column: str, width: int) -> Callable[[int, int], Vector]:
        code, first = self.code, self.at(0, row, column)
        return lambda y, x: code.load(code.address(first, 4 * y + x, self.step), DTYPE, width, FLOAT)


class Generator:
    def __init__(self, node: Node, loops: Loops, lanes: int, order: Sequence[int]) -> None:
        """`order` gives the positions of the image, the side, the taps and the start among the tensors."""
        self.code = code = Function(len(node.args) + 2)
        self.lanes, self.has_start = lanes, len(node.args) > 2
        self.bases, self.flag = [*map(code.operand, order)], code.operand(len(node.args) + 1)
        self.batch, self.samples, self.down, self.across, self.channels, self.outputs = (
            [*map(code.with_settings, loops.batch)],
            *map(code.with_settings, (loops.samples, loops.down, loops.across)),
            *(code.with_settings(loop, (0, FLOAT)) for loop in (loops.channels, loops.outputs)),
        )
        self.taps = [loop.steps[TAPS] for loop in (loops.tap_down, loops.tap_across)]
        self.taps = [
            step if not is_symbolic(step) and step in (FLOAT, 3 * FLOAT) else code.setting(step)
            for step in self.taps
        ]
        sizes = [loops.samples.size, ceiling(loops.down.size, 2), ceiling(loops.across.size, 2)]
        self.tile_sizes, self.tiles = [*map(code.setting, sizes)], code.setting(math.prod(sizes))
        self.groups = math.prod(loop.size for loop in self.batch)
        self.work = 8 * self.groups * self.tiles * self.channels.size * self.outputs.size
        #: Stays zero as long as all that is added to it, times zero, is finite.
        self.probe = code.variable(code.constant(0, DTYPE, lanes))

    def _block(self, index: str, size: int, total: int) -> tuple[str, str]:
        """Its first element, and how many it has."""
        first = self.code.integer("mul", index, size)
        return first, self.code.least(size, self.code.integer("sub", total, first))

    def _in_lanes(self, loop: Loop, count: str) -> Iterator[tuple[str, int]]:
        """Over `count` iterations, of which only the last block has a tail: the first, and the width."""
        code, whole = self.code, self.code.integer("and", count, -self.lanes)
        with code.loop(0, whole, self.lanes) as index:
            yield index, self.lanes
        if tail := loop.size % self.lanes:
            with code.when(code.integer("icmp ne", whole, count)):
                yield whole, tail

    def _tile(self, at: Sequence[str], tile: str) -> tuple[list[str], list[str]]:
        """Where it begins; and whether, as 0 or 1, it has a second row and a second column."""
        code = self.code
        sample, *halves = code.unravel(tile, self.tile_sizes)
        corner = [code.integer("shl", half, 1) for half in halves]
        further = [
            code.least(1, code.integer("sub", code.integer("sub", loop.size, 1), first))
            for loop, first in zip((self.down, self.across), corner, strict=True)
        ]
        return code.moved(at, [self.samples, self.down, self.across], [sample, *corner]), further

    def _grid(self, corner: str, tensor: int, size: int, further: Sequence[str]) -> Grid:
        """A tile's addresses. A row or column past the edge repeats the one before."""
        code = self.code
        rows, columns = ([*range(size - 1), code.integer("add", more, size - 2)] for more in further)
        starts = [code.address(corner, row, self.down.steps[tensor]) for row in rows]
        return [
            [code.address(start, column, self.across.steps[tensor]) for column in columns] for start in starts
        ]

    def _fetch_below(self, grid: Grid, tensor: int) -> None:
        """Asks for what is new in the tile below, so that it arrives during the products."""
        for row in grid[-2:]:
            for address in row[-2:]:
                self.code.prefetch(self.code.address(address, 2, self.down.steps[tensor]))

    def _tap_grid(self, corner: str) -> Grid:
        starts = [self.code.address(corner, row, self.taps[0]) for row in range(3)]
        return [[self.code.address(start, column, self.taps[1]) for column in range(3)] for start in starts]

    def _reader(self, grid: Grid, width: int, step: int) -> Callable[[int, int], Vector]:
        return lambda y, x: self.code.load(grid[y][x], DTYPE, width, step)

    def _transform_image(
        self, corner: str, further: Sequence[str], count: str, into: Planes, row: str
    ) -> None:
        step = self.channels.steps[IMAGE]
        for channel, width in self._in_lanes(self.channels, count):
            grid = self._grid(self.code.address(corner, channel, step), IMAGE, 4, further)
            self._fetch_below(grid, IMAGE)
            into.put(row, channel, both_ways(_from_image, self._reader(grid, width, step), 4))

    def _product(
        self,
        left: Sequence[str],
        left_step: int,
        right: str,
        right_step: int,
        terms: str,
        width: int,
        unroll: int,
    ) -> Sums:
        """A tile of a matrix product, with one row for each address in `left`."""
        code = self.code
        sums = Sums(code, len(left), width, self.lanes)
        with code.loop(0, terms, unroll) as first:
            rows = [code.address(a, first, left_step) for a in left]
            panel = code.address(right, first, right_step)
            for term in range(unroll):
                words = [code.address(row, term, left_step) for row in rows]
                sums.add_term(words, code.address(panel, term, right_step))
        return sums

    def _watch(self, square: Sequence[Sequence[Vector]]) -> None:
        first, *rest = itertools.chain(*square)
        total = sum(rest, first).lanes([lane % first.width for lane in range(self.lanes)])
        self.code.set(self.probe, total.intrinsic("fmuladd", 0, self.code.get(self.probe, DTYPE, self.lanes)))

    def _give_way(self) -> None:
        """Asks for the plain contraction."""
        self.code.store(self.flag, self.code.constant(1, torch.uint8, 1), 0)

    def _is_wanted(self) -> str:
        return self.code.any(self.code.load(self.flag, torch.uint8, 1, 0).compare("eq", 0))

    def _finish(self, counts: Sequence[int], item: Callable[..., None]) -> Kernel:
        code = self.code
        sizes = [*(loop.size for loop in self.batch), *map(code.setting, counts)]
        with code.loop("%begin", "%end") as number:
            indices = code.unravel(number, sizes)
            item(code.moved(self.bases, self.batch, indices[:-2]), *indices[-2:])
        with code.when(code.any(code.get(self.probe, DTYPE, self.lanes).compare("ne", 0))):
            self._give_way()
        return Kernel(code.module(), math.prod(sizes), code.settings, self.work)


def block_size(total: int, most: int, multiple: int) -> int:
    return multiple * evened(ceiling(total, multiple), most // multiple)
