"""Chooses a contraction's kernel by an estimate of its cycles on this processor."""

from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products import dots, tiled
from zoospore._graph.backends.cpu.products.operands import Contraction
from zoospore._graph.ir.graph import Node

#: Cycles to turn a word into its panel, to add up a vector's lanes, and for a product in `dots` or a tile.
_TURNING, _FOLDING, _IN_DOTS, _IN_TILES = 0.45, 6.0, 0.7, 0.55


def _prefers_dots(product: Contraction, processor: Processor) -> bool:
    _, rows, terms, columns = product.counts
    vectors = -(-terms // processor.lanes)
    in_dots = rows * columns * (vectors * _IN_DOTS + _FOLDING)
    in_tiles = terms * -(-columns // processor.lanes) * (processor.lanes * _TURNING + rows * _IN_TILES)
    return dots.applies(product) and in_dots < in_tiles


def generate(node: Node, processor: Processor, threads: int) -> Kernel:
    product = Contraction.of(node, processor)
    if _prefers_dots(product, processor):
        return dots.generate(product, processor)
    return tiled.generate(product, processor, threads)
