"""The kernel for the gradient of the weights. Its transforms are the transposes of the forward kernel's."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

from zoospore._graph.backends.cpu.assembler import Vector
from zoospore._graph.backends.cpu.indices import Index, each
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products.tiling import register_tile
from zoospore._graph.backends.cpu.winograd.tiles import (
    BLOCK,
    DTYPE,
    FLOAT,
    IMAGE,
    SIDE,
    TAPS,
    Generator,
    Grid,
    Loops,
    Planes,
    block_size,
    both_ways,
)
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.expressions import hint, is_surely

_TILES_IN_A_SUM, _UNROLLED = 32, 4


def _from_side(a: Vector, b: Vector) -> list[Vector]:
    return [a, a + b, a - b, -b]


def _to_taps(a: Vector, b: Vector, c: Vector, d: Vector) -> list[Vector]:
    mean = (b + c) * 0.5
    return [a + mean, (b - c) * 0.5, mean + d]


class WeightGradient(Generator):
    """An item is a block of channels and one of outputs, summed over all tiles."""

    def __init__(self, node: Node, loops: Loops, processor: Processor, threads: int) -> None:
        lanes = processor.lanes
        super().__init__(node, loops, lanes, [0, 1, 2, 2])
        self.at_once = _TILES_IN_A_SUM
        self.width = register_tile(self.channels.size, self.outputs.size, processor)[1]
        for depth, breadth in [(BLOCK // 2, BLOCK), (BLOCK // 2, BLOCK // 2), (BLOCK // 4, BLOCK // 4)]:
            self.depth = block_size(self.channels.size, depth, lanes)
            self.breadth = block_size(self.outputs.size, breadth, self.width)
            self.blocks = [ceiling(self.channels.size, self.depth), ceiling(self.outputs.size, self.breadth)]
            if hint(self.groups) * math.prod(self.blocks) >= threads:
                break
        self.height = register_tile(self.depth, self.outputs.size, processor)[0]
        rows = self.height * ceiling(self.depth, self.height)
        self.image = Planes(self.code, self.at_once, rows)
        self.side = Planes(self.code, self.at_once, self.breadth)
        self.sums = Planes(self.code, rows, self.breadth)

    def _transform_side(self, corner: str, further: Sequence[str], outputs: str, row: str) -> None:
        code, step = self.code, self.outputs.steps[SIDE]
        down, across = further
        exists = {(0, 1): across, (1, 0): down, (1, 1): code.integer("and", down, across)}
        is_even = all(is_surely(loop.size % 2, 0) for loop in (self.down, self.across))

        def read(grid: Grid, width: int, y: int, x: int) -> Vector:
            vector = code.load(grid[y][x], DTYPE, width, step)
            if is_even or y == x == 0:
                return vector
            return code.mask(code.integer("icmp ne", exists[y, x], 0), width).select(vector, 0)

        for output, width in self._in_lanes(self.outputs, outputs):
            grid = self._grid(code.address(corner, output, step), SIDE, 2, further)
            self._fetch_below(grid, SIDE)
            self.side.put(row, output, both_ways(_from_side, partial(read, grid, width), 2))

    def _multiply(self, tiles: str, channels: str, outputs: str) -> None:
        code = self.code
        with (
            code.loop(0, 16) as plane,
            code.loop(0, outputs, self.width) as output,
            code.loop(0, channels, self.height) as first,
        ):
            left, target = self.image.at(plane, 0, first), self.sums.at(plane, first, output)
            rows = [code.address(left, row, FLOAT) for row in range(self.height)]
            right = self.side.at(plane, 0, output)
            totals = self._product(
                rows, self.image.pitch, right, self.side.pitch, tiles, self.width, _UNROLLED
            )
            totals.store([code.address(target, row, self.sums.pitch) for row in range(self.height)], add=True)

    def _write(self, at: str, channels: str, outputs: str) -> None:
        code, step = self.code, self.outputs.steps[TAPS]
        with code.loop(0, channels) as channel:
            row = code.address(at, channel, self.channels.steps[TAPS])
            for output, width in self._in_lanes(self.outputs, outputs):
                square = both_ways(_to_taps, self.sums.reader(channel, output, width), 4)
                self._watch(square)
                grid = self._tap_grid(code.address(row, output, step))
                for address, vector in zip(itertools.chain(*grid), itertools.chain(*square), strict=True):
                    code.store(address, vector, step)

    def _item(self, at: Sequence[str], channel_block: str, output_block: str) -> None:
        code = self.code
        first_channel, channels = self._block(channel_block, self.depth, self.channels.size)
        first_output, outputs = self._block(output_block, self.breadth, self.outputs.size)
        at = self.code.moved(at, [self.channels, self.outputs], [first_channel, first_output])
        for planes in (self.image, self.side, self.sums):
            planes.clear()
        count = Index(code, f"{self.tiles}")
        # The short block goes first, while the rows that its unrolled sum reads beyond it are still zero.
        with each(code, (count - 1) % self.at_once + 1, count + 1, self.at_once) as stop:
            first, tiles = (stop - self.at_once).at_least(0).name, stop.at_most(self.at_once).name
            with code.loop(0, tiles) as row:
                corner, further = self._tile(at, code.integer("add", first, row))
                self._transform_image(corner[IMAGE], further, channels, self.image, row)
                self._transform_side(corner[SIDE], further, outputs, row)
            self._multiply(tiles, channels, outputs)
        self._write(at[TAPS], channels, outputs)

    def generate(self) -> Kernel:
        return self._finish(self.blocks, self._item)
