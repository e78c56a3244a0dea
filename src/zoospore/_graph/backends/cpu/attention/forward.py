"""Attention with a running softmax. A work item is some queries of one head, against all keys."""

import math

import torch

from zoospore._graph.backends.cpu.assembler import Vector
from zoospore._graph.backends.cpu.attention.blocks import ROWS, Attention, Block, finite_peak
from zoospore._graph.backends.cpu.attention.products import as_words
from zoospore._graph.backends.cpu.indices import (
    Counter,
    Index,
    Matrix,
    along,
    copy_block,
    each,
    setting,
)
from zoospore._graph.backends.cpu.kernel import Kernel, fold
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products.tiling import evened
from zoospore._graph.backends.cpu.vector_math import exp_below_zero
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.expressions import computed, highest

_BLOCK_BYTES = 2**16
#: Each item copies the keys anew, which this many queries pay for.
_MOST_QUERIES = 5 * ROWS


def _larger(a: Vector, b: Vector) -> Vector:
    """A NaN is passed over. It shows all the same, in its own power."""
    return (b > a).select(b, a)


def _blocks_of_item(queries: int) -> tuple[int]:
    return (evened(ceiling(queries, ROWS), _MOST_QUERIES // ROWS),)


class _Forward(Attention):
    def __init__(self, node: Node, processor: Processor) -> None:
        super().__init__(node, processor, _BLOCK_BYTES)
        code, wide = self.code, self.padded(self.value_depth)
        self.out, self.statistics = node.outputs
        queries = self.q.type.shape[2]
        self.length = ROWS * computed(_blocks_of_item, 1, queries)[0]
        room = ROWS if highest(queries) <= ROWS else _MOST_QUERIES
        self.query_block = Matrix.scratch(code, room, self.depth, self.products.dtype)
        self.key_block = self.products.room(self.depth, self.columns)
        self.value_block = self.products.room(self.columns, wide)
        #: For each query: the weighted sum of the values, the largest score, and the powers' sum by lane.
        self.totals, self.peaks, self.sums = (Matrix.scratch(code, room, n) for n in (wide, 1, self.lanes))

    def _softmax(self, block: Block, row: Index, query: Index) -> None:
        """Turns a row's scores into powers, and brings its sums so far to the same scale."""
        code, lanes = self.code, self.lanes
        earlier = self.peaks.at(query).repeated(lanes)
        largest = code.variable(earlier)
        with each(code, block.start, block.stop, lanes) as column:
            self.scores.at(row, column).store(scores := self.masked_scores(block, row, column))
            code.set(largest, _larger(code.get(largest, torch.float32, lanes), scores))
        self.peaks.at(query).store(peak := fold(_larger, code.get(largest, torch.float32, lanes)))
        peak = finite_peak(peak).broadcast(lanes)
        shrink = exp_below_zero(earlier - peak)
        total = code.variable(self.sums.at(query).load(lanes) * shrink)
        with each(code, block.start, block.stop, lanes) as column:
            powers = exp_below_zero(self.scores.at(row, column).load(lanes) - peak)
            code.set(total, code.get(total, torch.float32, lanes) + powers)
            factor = self.dropout(block, row, column)
            self.scores.at(row, column).store(powers * factor if factor else powers)
        self.sums.at(query).store(code.get(total, torch.float32, lanes))
        for feature in range(0, self.value_depth, lanes):
            place = self.totals.at(query, feature)
            place.store(place.load(lanes) * shrink)

    def _attend(self, block: Block, query: Index, copied: Counter) -> None:
        code, lanes, products, span = self.code, self.lanes, self.products, (block.start, block.stop)
        # Keys that no query of the item sees are never read, as those past the end of a cache.
        done, wanted = copied.get(), block.stop.rounded_up(lanes).at_most(self.keys - block.first_key)
        with code.when(done < wanted):
            k, v = (
                self.matrix(x, block.batch, block.head // self.group).at(block.first_key + done)
                for x in (self.k, self.v)
            )
            products.turn(k, self.key_block.at(0, done), wanted - done, self.depth)
            products.copy(v, self.value_block.at(products.words(done)), wanted - done, self.value_depth)
            copied.set(wanted)
        queries, rows = as_words(self.query_block.at(query)), block.queries
        products.multiply(self.scores, queries, self.key_block, self.score_tile, rows, span, (0, self.depth))
        with each(code, 0, rows) as row:
            self._softmax(block, row, query + row)
        powers = products.scores_by_row(self.scores, self.rounded, rows, span)
        tile, features = self.tile_over(self.value_depth), (0, self.value_depth)
        products.multiply(self.totals.at(query), powers, self.value_block, tile, rows, features, span, True)

    def _finish(self, row: Index, out: Matrix, statistics: Matrix) -> None:
        total = fold(Vector.__add__, self.sums.at(row).load(self.lanes))
        empty = total.like(0 if self.settings.empty_is_zero else math.nan)
        inverse = total.compare("eq", 0).select(empty, total.like(1) / total)
        statistics.at(row, 0).store(self.peaks.at(row).load(1))
        statistics.at(row, 1).store(inverse)

        def store(feature: Index | int, width: int) -> None:
            out.at(row, feature).store(self.totals.at(row, feature).load(width) * inverse.broadcast(width))

        along(self.code, self.value_depth, self.lanes, store)

    def _item(self, batch: Index, head: Index, first: Index, count: Index) -> None:
        code, lanes, zero = self.code, self.lanes, self.code.constant(0, torch.float32, self.lanes)
        source = self.matrix(self.q, batch, head).at(first)
        copy_block(source, self.query_block, count, self.depth, lanes)
        with each(code, 0, count) as row:
            self.peaks.at(row).store(code.constant(-math.inf, torch.float32, 1))
            self.sums.at(row).store(zero)
            for feature in range(0, self.value_depth, lanes):
                self.totals.at(row, feature).store(zero)
        start = (first - self.before).at_least(0).rounded_down(self.columns)
        with each(code, start, (first + count + self.after).at_most(self.keys), self.columns) as first_key:
            copied = Counter(Index(code, "0"))
            with each(code, 0, count, ROWS) as query:
                rows = (count - query).at_most(ROWS)
                block = self.block(batch, head, first + query, rows, first_key, self.peaks.at(query))
                with code.when(block.start < block.stop):
                    self._attend(block, query, copied)
        out, statistics = (self.matrix(x, batch, head).at(first) for x in (self.out, self.statistics))
        with each(code, 0, count) as row:
            self._finish(row, out, statistics)

    def generate(self) -> Kernel:
        code, (batch, heads, queries, _) = self.code, self.q.type.shape
        parts = (queries - 1) // self.length + 1
        with each(code, Index(code, "%begin"), Index(code, "%end")) as item:
            each_head, length = setting(code, parts), setting(code, self.length)
            first, head = item % each_head * length, item // each_head
            self._item(head // self.heads, head % self.heads, first, (self.queries - first).at_most(length))
        return Kernel(code.module(), batch * heads * parts, code.settings, self.work)


def generate(node: Node, processor: Processor) -> Kernel:
    return _Forward(node, processor).generate()
