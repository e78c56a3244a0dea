"""Chooses who computes a product, and with which kernel, from an estimate of the cycles on this processor.

Nothing is timed, so the choice, and with it the result, is the same in every run.
"""

import torch

from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products import dots, strips, tiled
from zoospore._graph.backends.cpu.products.operands import Contraction
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.expressions import decided

#: Cycles to turn a word into its panel, to add up a vector's lanes, and for a product in `dots` or a tile.
_TURNING, _FOLDING, _IN_DOTS, _IN_TILES = 0.45, 6.0, 0.7, 0.55
#: A matrix unit's tile, and its cycles for one with the loads. The library's call goes through Python.
_UNIT_TILE, _IN_UNIT, _LIBRARY_CALL = (16, 32, 16), 40, 60_000
#: A matrix of this many elements times a few vectors is bound by memory, and gains nothing from fusion.
LEAST_STREAMED = 2**15
#: With fewer columns, the right factor is packed at little cost.
_LEAST_STRIP = 128


def _in_dots(rows: int, terms: int, columns: int, lanes: int) -> float:
    return rows * columns * (ceiling(terms, lanes) * _IN_DOTS + _FOLDING)


def _in_tiles(rows: int, terms: int, columns: int, lanes: int) -> float:
    return terms * ceiling(columns, lanes) * (lanes * _TURNING + rows * _IN_TILES)


def _prefers_dots(*sizes: int) -> bool:
    return _in_dots(*sizes) < _in_tiles(*sizes)


def _prefers_strips(rows: int, terms: int, columns: int) -> bool:
    return rows <= strips.MOST_ROWS and columns >= _LEAST_STRIP and terms * columns >= LEAST_STREAMED


def prefers_library(
    dtype: torch.dtype, sizes: tuple[int, int, int], processor: Processor, batch: int = 1
) -> bool:
    """`sizes` are the rows, terms and columns. Only a matrix unit, which we do not use, beats our tiles."""
    if dtype not in processor.matrix_unit:
        return False
    rows, terms, columns = sizes
    down, along, across = map(ceiling, sizes, _UNIT_TILE)
    theirs = down * along * across * _IN_UNIT + terms * columns * _TURNING / 2
    ours = min(estimate(rows, terms, columns, processor.lanes) for estimate in (_in_dots, _in_tiles))
    return _LIBRARY_CALL + batch * theirs < batch * ours


def library_convolves(dtype: torch.dtype, processor: Processor) -> bool:
    """We widen a convolution's operands, so the library is quicker wherever it has no need to."""
    return dtype in processor.matrix_unit or (dtype is torch.bfloat16 and processor.multiplies_bfloat16)


def generate(node: Node, processor: Processor, threads: int) -> Kernel:
    product = Contraction.of(node, processor)
    if dots.applies(product) and decided(_prefers_dots, *product.counts[1:], processor.lanes):
        return dots.generate(product, processor)
    unpaired = Contraction.of(node, processor._replace(multiplies_bfloat16=False))
    if strips.applies(unpaired) and decided(_prefers_strips, *unpaired.counts[1:]):
        return strips.generate(unpaired, processor, threads)
    return tiled.generate(product, processor, threads)
