"""The gradients of attention, from scores that are computed again. A work item is one head of the queries."""

import torch

from zoospore._graph.backends.cpu.attention.blocks import ROWS, Attention, Block, finite_peak
from zoospore._graph.backends.cpu.attention.products import as_words
from zoospore._graph.backends.cpu.indices import Index, Matrix, along, copy_block, each
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.vector_math import exp_below_zero
from zoospore._graph.ir.graph import Node

_BLOCK_BYTES = 2**15


class _Backward(Attention):
    def __init__(self, node: Node, processor: Processor) -> None:
        super().__init__(node, processor, _BLOCK_BYTES)
        code, columns = self.code, self.columns
        self.cotangent, self.statistics, self.delta = node.args[:3]
        self.results = node.outputs
        widths = self.padded(self.depth), self.padded(self.value_depth)
        products = self.products
        #: The queries and the cotangent as left factors, and as right ones.
        self.lefts = [Matrix.scratch(code, ROWS, width, products.dtype) for width in widths]
        self.rights = [products.room(ROWS, width) for width in widths] if products.in_pairs else self.lefts
        self.across = [products.room(depth, columns) for depth in (self.depth, self.value_depth)]
        self.key_block = products.room(columns, widths[0])
        # A tile may reach past the last key, by less than a block's rows.
        self.of_keys, self.of_values = (Matrix.scratch(code, columns + ROWS, width) for width in widths)
        self.of_scores = Matrix.scratch(code, ROWS + 1, columns)
        self.of_queries = Matrix.scratch(code, ROWS, widths[0])

    def _softmax_gradient(self, block: Block, row: Index, statistics: Matrix, delta: Matrix) -> None:
        """Leaves the probabilities in place of the scores, and the scores' gradient in place of theirs."""
        lanes = self.lanes
        peak, inverse = (statistics.at(row, at).repeated(lanes) for at in (0, 1))
        peak, mean = finite_peak(peak), delta.at(row).repeated(lanes)
        with each(self.code, block.start, block.stop, lanes) as column:
            probabilities = exp_below_zero(self.masked_scores(block, row, column) - peak) * inverse
            gradient, factor = self.of_scores.at(row, column).load(lanes), self.dropout(block, row, column)
            gradient = probabilities * ((gradient * factor if factor else gradient) - mean)
            if hidden := self.is_hidden(row, column):
                gradient = hidden.select(gradient.like(0), gradient)
            self.of_scores.at(row, column).store(gradient * self.settings.scale)
            self.scores.at(row, column).store(probabilities * factor if factor else probabilities)

    def _block(self, block: Block) -> None:
        code, lanes, rows, span = self.code, self.lanes, block.queries, (block.start, block.stop)
        q, cotangent, statistics, delta, of_q = (
            self.matrix(x, block.batch, block.head).at(block.first_query)
            for x in (self.q, self.cotangent, self.statistics, self.delta, self.results[0])
        )
        products, depths = self.products, (self.depth, self.value_depth)
        for at, (source, target) in enumerate([(q, self.scores), (cotangent, self.of_scores)]):
            copy_block(source, self.lefts[at], rows, depths[at], lanes)
            if products.in_pairs:
                products.copy(self.lefts[at], self.rights[at], rows, depths[at])
            left, terms = as_words(self.lefts[at]), (0, depths[at])
            products.multiply(target, left, self.across[at], self.score_tile, rows, span, terms)
        with each(code, 0, rows) as row:
            self._softmax_gradient(block, row, statistics, delta)
        for at, (target, source) in enumerate(
            [(self.of_keys, self.of_scores), (self.of_values, self.scores)]
        ):
            left = products.scores_by_column(source, self.rounded, rows, span)
            self._add_by_key(block, target, left, self.rights[at], depths[at])
        left, tile = (
            products.scores_by_row(self.of_scores, self.rounded, rows, span),
            self.tile_over(self.depth),
        )
        products.multiply(self.of_queries, left, self.key_block, tile, rows, (0, self.depth), span)

        def add(feature: Index | int, width: int) -> None:
            place = of_q.at(row, feature)
            place.store(place.load(width) + self.of_queries.at(row, feature).load(width))

        with each(code, 0, rows) as row:
            along(code, self.depth, lanes, add)

    def _add_by_key(self, block: Block, target: Matrix, left: Matrix, right: Matrix, depth: int) -> None:
        """The last tile has keys that are not of this block of scores, so their sums are put back."""
        tile, keys = self.tile_over(depth), block.stop - block.start
        beyond, spare = keys.rounded_up(tile.height) - keys, target.at(self.columns + ROWS // 2)
        copy_block(target.at(block.stop), spare, beyond, depth, self.lanes)
        target, terms = target.at(block.start), (0, block.queries)
        self.products.multiply(target, left.at(block.start), right, tile, keys, (0, depth), terms, True)
        copy_block(spare, target.at(keys), beyond, depth, self.lanes)

    def _clear(self, target: Matrix, rows: Index, depth: int) -> None:
        def clear(feature: Index | int, width: int) -> None:
            target.at(row, feature).store(self.code.constant(0, torch.float32, width))

        with each(self.code, 0, rows) as row:
            along(self.code, depth, self.lanes, clear)

    def _key_block(self, batch: Index, head: Index, first_key: Index) -> None:
        code, lanes, count = self.code, self.lanes, (self.keys - first_key).at_most(self.columns)
        k, v = (self.matrix(x, batch, head // self.group).at(first_key) for x in (self.k, self.v))
        self.products.turn(k, self.across[0], count, self.depth)
        self.products.turn(v, self.across[1], count, self.value_depth)
        self.products.copy(k, self.key_block, count, self.depth)
        sums = (self.of_keys, self.depth), (self.of_values, self.value_depth)
        for total, depth in sums:
            self._clear(total, count, depth)
        stop = (first_key + count + self.before).at_most(self.queries)
        with each(code, (first_key - self.after).at_least(0), stop, ROWS) as first:
            peaks = self.matrix(self.statistics, batch, head).at(first)
            block = self.block(batch, head, first, (stop - first).at_most(ROWS), first_key, peaks)
            with code.when(block.start < block.stop):
                self._block(block)
        for (total, depth), result in zip(sums, self.results[1:], strict=True):
            copy_block(total, self.matrix(result, batch, head).at(first_key), count, depth, lanes)

    def generate(self) -> Kernel:
        code = self.code
        with each(code, Index(code, "%begin"), Index(code, "%end")) as item:
            batch, head = item // self.heads, item % self.heads
            self._clear(self.matrix(self.results[0], batch, head), self.queries, self.depth)
            with each(code, 0, self.keys, self.columns) as first_key:
                self._key_block(batch, head, first_key)
        batches, heads = self.q.type.shape[:2]
        return Kernel(code.module(), batches * heads, code.settings, 3 * self.work)


def generate(node: Node, processor: Processor) -> Kernel:
    return _Backward(node, processor).generate()
