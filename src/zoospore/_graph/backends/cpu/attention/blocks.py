"""What both passes of attention share: the operands, and the masking of a block of scores.

The keys lie along the lanes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from zoospore._core.composites.attention import Settings
from zoospore._core.threefry import threshold
from zoospore._graph.backends.cpu import vector_math
from zoospore._graph.backends.cpu.assembler import Function, Vector
from zoospore._graph.backends.cpu.attention.products import Products, Tile
from zoospore._graph.backends.cpu.indices import Counter, Index, Matrix, copy_block, each, setting
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.ir.graph import Node, Value, values_in
from zoospore._graph.ir.loops import byte_steps, ceiling
from zoospore._graph.sizes.expressions import maximum, minimum

#: The queries of a block of scores. It is a multiple of every tile's height.
ROWS = 48
#: What a mask adds to a score to rule it out, and the most that it may subtract from one that surely counts.
_RULED_OUT, _COUNTING = -1e9, -1e8


@dataclass(frozen=True)
class Block:
    """Some queries against some keys. Only the columns from `start` to `stop` can have any weight."""

    batch: Index
    head: Index
    first_query: Index
    queries: Index
    first_key: Index
    start: Index
    stop: Index


class Attention:
    """The part of a generator that knows the operands. `args` ends in `q, k, v, bias, hidden, key`."""

    def __init__(self, node: Node, processor: Processor, block_bytes: int) -> None:
        self.tensors = [*values_in(node.args), *node.outputs]
        self.code = code = Function(len(self.tensors))
        self.q, self.k, self.v, self.bias, self.hidden, self.key = node.args[-6:]
        self.settings, self.lanes = Settings(**node.kwargs), processor.lanes
        batch, heads, queries, self.depth = self.q.type.shape
        _, key_heads, keys, self.value_depth = self.v.type.shape
        self.work = batch * heads * queries * keys * (self.depth + self.value_depth)
        self.heads, self.group, self.queries, self.keys = (
            setting(code, size) for size in (heads, heads // key_heads, queries, keys)
        )
        self.before, self.after = (
            setting(code, maximum(minimum(reach, queries + keys), -queries - keys))
            for reach in (self.settings.before, self.settings.after)
        )
        self.processor, self.score_tile = processor, Tile.dividing(4, processor)
        #: The keys of a block: as many as keep a copy of them within `block_bytes`.
        self.columns = 64 * min(max(block_bytes // (4 * 64 * max(self.depth, self.value_depth)), 1), 4)
        self.scores = Matrix.scratch(code, ROWS, self.columns)
        in_pairs = processor.multiplies_bfloat16 and all(
            kind.dtype is torch.bfloat16 and kind.strides[3] == 1 and kind.shape[3] % 2 == 0
            for kind in (self.q.type, self.k.type, self.v.type)
        )
        self.products = Products(code, processor, in_pairs)
        #: Where a block of scores goes when it has to be rounded for a product.
        self.rounded = Matrix.scratch(code, ROWS + 1, self.columns) if in_pairs else self.scores
        self._bias = self.bias and Matrix.scratch(code, ROWS, self.columns)
        self._hidden = self.hidden and Matrix.scratch(code, ROWS, self.columns, torch.bool)
        self._words = self.key and self._key_words()

    def _key_words(self) -> list[Vector]:
        key = self.code.load(self.code.operand(self.position(self.key)), torch.int64, 1, 0)
        return [key.binary("lshr", bits).to(torch.int32).broadcast(self.lanes) for bits in (0, 32)]

    def position(self, value: Value) -> int:
        return self.tensors.index(value)

    def padded(self, depth: int) -> int:
        return ceiling(depth, self.lanes) * self.lanes

    def tile_over(self, depth: int) -> Tile:
        return Tile.dividing(ceiling(depth, self.lanes), self.processor)

    def matrix(self, value: Value, batch: Index, head: Index) -> Matrix:
        """One head of an operand or a result."""
        code, kind = self.code, value.type
        *outer, inner = byte_steps(kind, 4)
        address, steps = code.operand(self.position(value)), [*map(code.setting, outer)]
        address = code.address(code.address(address, batch.name, steps[0]), head.name, steps[1])
        return Matrix(code, address, steps[2], inner, kind.dtype)

    def block(
        self, batch: Index, head: Index, first_query: Index, queries: Index, first_key: Index, peaks: Matrix
    ) -> Block:
        """Leaves out the columns that the band or the masks hide. `peaks` has each row's largest score."""
        shift = first_query - first_key
        stop = (shift + queries + self.after).at_most(self.keys - first_key).at_most(self.columns).at_least(0)
        start = (shift - self.before).at_least(0).at_most(stop)
        start = start.rounded_down(self.score_tile.width).unless(
            self.code.integer("icmp eq", f"{start}", f"{stop}"), stop
        )
        block = Block(batch, head, first_query, queries, first_key, start, stop)
        if not (self.bias or self.hidden):
            return block
        for value, copy in ((self.bias, self._bias), (self.hidden, self._hidden)):
            if value:
                source = self.matrix(value, batch, head).at(first_query, first_key + start)
                copy_block(source, copy.at(0, start), queries, stop - start, self.lanes)
        return Block(batch, head, first_query, queries, first_key, start, self._last_in_use(block, peaks))

    def _last_in_use(self, block: Block, peaks: Matrix) -> Index:
        """A finite mask rules a score out only beside one that counts: otherwise the row is uniform."""
        code, lanes, fill = self.code, self.lanes, self.settings.fill
        is_exact = self.bias is None and fill == -math.inf and self.settings.empty_is_zero
        stop = Counter(block.start)
        with each(code, 0, block.queries) as row:
            counts = code.variable(peaks.at(row).repeated(lanes) > _COUNTING)
            with each(code, block.start, block.stop, lanes) as column:
                added = self._masked(block, row, column, code.constant(0, torch.float32, lanes))
                in_use = code.any(added.compare("le", _RULED_OUT) ^ True)
                stop.set(stop.get().unless(in_use, stop.get().at_least(column + lanes)))
                code.set(counts, code.get(counts, torch.bool, lanes) | (added > _COUNTING))
            if not is_exact:
                stop.set(block.stop.unless(code.any(code.get(counts, torch.bool, lanes)), stop.get()))
        return stop.get().at_most(block.stop)

    def is_hidden(self, row: Index, column: Index) -> Vector | None:
        return self._hidden.at(row, column).load(self.lanes) if self._hidden else None

    def _masked(self, block: Block, row: Index, column: Index, scores: Vector) -> Vector:
        hidden, fill = self.is_hidden(row, column), self.settings.fill
        if hidden and fill is None:
            scores = hidden.select(scores.like(0), scores)
        if self._bias:
            scores = scores + self._bias.at(row, column).load(self.lanes)
        if hidden and fill is not None:
            scores = hidden.select(scores.like(fill), scores)
        diagonal = block.first_query + row - block.first_key
        first, last = diagonal - self.before, (diagonal + self.after).at_most(block.stop - 1)
        columns = column.counting(torch.int32, self.lanes)
        low, high = (bound.vector(torch.int32, self.lanes) for bound in (first, last))
        return ((columns < low) | (columns > high)).select(scores.like(-math.inf), scores)

    def masked_scores(self, block: Block, row: Index, column: Index) -> Vector:
        return self._masked(
            block, row, column, self.scores.at(row, column).load(self.lanes) * self.settings.scale
        )

    def dropout(self, block: Block, row: Index, column: Index) -> Vector | None:
        """What multiplies the probabilities."""
        if not self._words:
            return None
        line = (block.batch * self.heads + block.head) * self.queries + block.first_query + row
        position = (line * self.keys + block.first_key + column).counting(torch.int64, self.lanes)
        counter = position.to(torch.int32), position.binary("lshr", 32).to(torch.int32)
        kept = vector_math.threefry(*self._words, *counter).compare("ge", threshold(self.settings.dropout))
        return kept.select(self.code.constant(1 / (1 - self.settings.dropout), torch.float32, self.lanes), 0)


def finite_peak(peak: Vector) -> Vector:
    """What to subtract from a row's scores; zero while all are minus infinity."""
    return peak.compare("eq", -math.inf).select(peak.like(0), peak)
