"""The kernel for a convolution, and so for the gradient of its input."""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce

import torch

from zoospore._graph.backends.cpu.assembler import Vector
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products.tiling import register_tile
from zoospore._graph.backends.cpu.winograd.tiles import (
    BLOCK,
    DTYPE,
    FLOAT,
    IMAGE,
    SIDE,
    START,
    TAPS,
    Generator,
    Loops,
    Planes,
    block_size,
    both_ways,
)
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.expressions import computed, hint

#: Of a filter's sum of squares, the least that each of its nine taps must have.
_LEAST_SHARE = 2.0**-12


def _from_taps(a: Vector, b: Vector, c: Vector) -> list[Vector]:
    ends, middle = (a + c) * 0.5, b * 0.5
    return [a, ends + middle, ends - middle, c]


def _to_side(a: Vector, b: Vector, c: Vector, d: Vector) -> list[Vector]:
    return [a + (b + c), (b - c) - d]


def _segment(tiles: int, groups: int, blocks: int, is_uneven: bool, height: int, threads: int) -> tuple[int]:
    """The tiles of an item."""
    # Blocks of unequal breadth would not keep the threads equally busy.
    others = groups * (1 if is_uneven and tiles >= 48 * threads else blocks)
    # Transforming the taps costs as much as a few tiles, so only idle threads make segments short.
    waves = max(min(others * tiles // (192 * threads), 8), 1)
    return (height * ceiling(tiles, height * ceiling(waves * threads, others)),)


class Forward(Generator):
    """An item is a segment of tiles and a block of outputs. It transforms the taps that it needs."""

    def __init__(self, node: Node, loops: Loops, processor: Processor, threads: int) -> None:
        lanes = processor.lanes
        super().__init__(node, loops, lanes, [0, len(node.args), 1, 2])
        self.height, self.width = register_tile(hint(self.tiles), self.outputs.size, processor)
        self.at_once = 2 * self.height
        self.depth = block_size(self.channels.size, BLOCK, lanes)
        self.breadth = block_size(self.outputs.size, BLOCK, self.width)
        self.image = Planes(self.code, self.at_once, self.depth)
        self.weights = Planes(self.code, self.depth, self.breadth)
        self.sums = Planes(self.code, self.at_once, self.breadth)
        self.blocks = ceiling(self.outputs.size, self.breadth)
        is_uneven = self.outputs.size % self.breadth > 0
        [self.segment] = computed(
            _segment, 1, self.tiles, self.groups, self.blocks, is_uneven, self.height, threads
        )

    def _read_taps(self, corner: str, width: int) -> Callable[[int, int], Vector]:
        code, step = self.code, self.outputs.steps[TAPS]
        if self.taps != [3 * FLOAT, FLOAT]:
            return self._reader(self._tap_grid(corner), width, step)
        # The nine lie side by side, as they do in a Parameter.
        lanes = [code.address(corner, min(lane, width - 1), step) for lane in range(self.lanes)]
        for address in lanes:
            code.prefetch(code.address(address, self.lanes, step))
        quads = [code.load_across([code.address(a, first, FLOAT) for a in lanes]) for first in (0, 4, 5)]
        return lambda y, x: [*quads[0], *quads[1], quads[2][3]][3 * y + x]

    def _transform_taps(self, at: str, channels: str, outputs: str) -> None:
        code = self.code
        for output, width in self._in_lanes(self.outputs, outputs):
            column = code.address(at, output, self.outputs.steps[TAPS])
            squares = [code.variable(code.constant(0, DTYPE, width)) for _ in range(9)]
            has_zero = code.variable(code.constant(False, torch.bool, width))
            with code.loop(0, channels) as channel:
                read = cache(self._read_taps(code.address(column, channel, self.channels.steps[TAPS]), width))
                self.weights.put(channel, output, both_ways(_from_taps, read, 3))
                taps = [read(y, x).lanes(range(width)) for y in range(3) for x in range(3)]
                for total, tap in zip(squares, taps, strict=True):
                    code.set(total, tap.intrinsic("fmuladd", tap, code.get(total, DTYPE, width)))
                zeros = (tap.compare("eq", 0) for tap in taps)
                code.set(has_zero, reduce(Vector.__or__, zeros, code.get(has_zero, torch.bool, width)))
            sizes = [code.get(total, DTYPE, width) for total in squares]
            least = sum(sizes[1:], sizes[0]) * _LEAST_SHARE
            # A large filter may have one zero by chance; a mask puts them into neighbouring outputs.
            here = code.get(has_zero, torch.bool, width)
            is_masked = here & here.lanes([*range(1, width), 0])
            uneven = reduce(Vector.__or__, (size < least for size in sizes), is_masked)
            with code.when(code.any(uneven)):
                self._give_way()

    def _multiply(self, tiles: str, channels: str, outputs: str) -> None:
        code, unroll = self.code, math.gcd(self.channels.size, 4)
        with (
            code.loop(0, 16) as plane,
            code.loop(0, outputs, self.width) as output,
            code.loop(0, tiles, self.height) as first,
        ):
            left, target = self.image.at(plane, first, 0), self.sums.at(plane, first, output)
            rows = [code.address(left, row, self.image.pitch) for row in range(self.height)]
            right = self.weights.at(plane, 0, output)
            totals = self._product(rows, FLOAT, right, self.weights.pitch, channels, self.width, unroll)
            totals.store([code.address(target, row, self.sums.pitch) for row in range(self.height)])

    def _write(self, at: Sequence[str], further: Sequence[str], row: str, outputs: str, later: str) -> None:
        """`later` holds for every block of channels but the first, when there are sums to go on from."""
        code, steps, places = self.code, self.outputs.steps, [(1, 1), (1, 0), (0, 1), (0, 0)]
        sources = [(START, code.assign(f"xor i1 {later}, true"))] * self.has_start + [(SIDE, later)]
        for output, width in self._in_lanes(self.outputs, outputs):
            square = both_ways(_to_side, self.sums.reader(row, output, width), 4)
            self._watch(square)
            totals = [code.variable(square[y][x]) for y, x in places]
            here = code.moved(at, [self.outputs], [output])
            for tensor, condition in sources:
                with code.when(condition):
                    read = self._reader(self._grid(here[tensor], tensor, 2, further), width, steps[tensor])
                    for total, place in zip(totals, places, strict=True):
                        code.set(total, code.get(total, DTYPE, width) + read(*place))
            # In this order, what lies past the edge is overwritten.
            grid = self._grid(here[SIDE], SIDE, 2, further)
            self._fetch_below(grid, SIDE)
            for total, (y, x) in zip(totals, places, strict=True):
                code.store(grid[y][x], code.get(total, DTYPE, width), steps[SIDE])

    def _item(self, at: Sequence[str], segment: str, block: str) -> None:
        code = self.code
        start, length = self._block(segment, code.setting(self.segment), self.tiles)
        first_output, outputs = self._block(block, self.breadth, self.outputs.size)
        at = code.moved(at, [self.outputs], [first_output])
        # Rows and columns that are not filled must not hold subnormal numbers, which are slow.
        self.image.clear()
        if self.outputs.size % self.width:
            self.weights.clear()
        with code.loop(0, self.channels.size, self.depth) as first_channel:
            channels = code.least(self.depth, code.integer("sub", self.channels.size, first_channel))
            here = code.moved(at, [self.channels], [first_channel])
            later = code.integer("icmp ne", first_channel, 0)
            self._transform_taps(here[TAPS], channels, outputs)
            with code.when(self._is_wanted()), code.loop(0, length, self.at_once) as done:
                first = code.integer("add", start, done)
                tiles = code.least(self.at_once, code.integer("sub", length, done))
                with code.loop(0, tiles) as row:
                    corner, further = self._tile(here, code.integer("add", first, row))
                    self._transform_image(corner[IMAGE], further, channels, self.image, row)
                self._multiply(tiles, channels, outputs)
                with code.loop(0, tiles) as row:
                    self._write(*self._tile(here, code.integer("add", first, row)), row, outputs, later)

    def generate(self) -> Kernel:
        return self._finish([ceiling(self.tiles, self.segment), self.blocks], self._item)
