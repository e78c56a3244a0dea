"""The small products of attention, and the copies of their factors on the stack.

The copies are of float32, whatever the operands' dtypes and strides. Where the processor multiplies pairs of
bfloat16, they are of those instead, and the probabilities are rounded to bfloat16 as on a GPU.
"""

import math
from dataclasses import dataclass, replace

import torch

from zoospore._graph.backends.cpu.assembler import Function, Vector
from zoospore._graph.backends.cpu.indices import Index, Matrix, along, copy_block, each, transpose_block
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products.registers import WORD, Sums, paired
from zoospore._graph.ir.loops import ceiling

_HEIGHTS = (12, 8, 6, 4)
Span = tuple[Index | int, Index | int]


@dataclass(frozen=True)
class Tile:
    """The part of a product that stays in registers."""

    height: int
    width: int

    @classmethod
    def dividing(cls, vectors: int, processor: Processor) -> "Tile":
        """The best one for rows of so many vectors."""
        options = [
            (height, wide)
            for wide in range(1, vectors + 1)
            for height in _HEIGHTS
            if vectors % wide == 0 and (height + 1) * wide < processor.registers
        ]
        height, wide = max(options, key=lambda tile: (math.prod(tile) / sum(tile), tile[1]))
        return cls(height, wide * processor.lanes)


def as_words(matrix: Matrix) -> Matrix:
    """Dense rows of bfloat16 as rows of pairs; those of float32 as they are."""
    return replace(matrix, column_step=WORD, dtype=torch.float32)


def _narrowed(x: Vector) -> Vector:
    """By the processor's instruction, which takes subnormal numbers for zero."""
    if x.dtype is torch.bfloat16:
        return x
    narrow = x.code.assign(f"fptrunc {x} to <{x.width} x bfloat>")
    return Vector(
        x.code,
        x.code.assign(f"bitcast <{x.width} x bfloat> {narrow} to <{x.width} x i16>"),
        torch.bfloat16,
        x.width,
    )


class Products:
    """A left factor is `[rows, terms]` and a right one `[terms, columns]`; in pairs, with half the terms."""

    def __init__(self, code: Function, processor: Processor, in_pairs: bool) -> None:
        self.code, self.lanes, self.in_pairs = code, processor.lanes, in_pairs
        self.dtype = torch.bfloat16 if in_pairs else torch.float32

    def words(self, terms: Index | int) -> Index | int:
        return (terms + 1) // 2 if self.in_pairs else terms

    def room(self, terms: int, columns: int) -> Matrix:
        """For a right factor."""
        return Matrix.scratch(self.code, ceiling(terms, 1 + self.in_pairs), columns)

    def turn(self, source: Matrix, target: Matrix, rows: Index, terms: int) -> None:
        """Makes a right factor of the source's transpose."""
        if self.in_pairs:
            source, terms = as_words(source), terms // 2
        transpose_block(source, target, rows, terms, self.lanes)

    def copy(self, source: Matrix, target: Matrix, terms: Index, columns: Index | int) -> None:
        """Makes a right factor of the source."""
        if not self.in_pairs:
            return copy_block(source, target, terms, columns, self.lanes)

        def pair(column: Index | int, width: int) -> None:
            low, high = (_narrowed(row.at(0, column).load(width)) for row in rows)
            target.at(word, column).store(paired(low, self.code.mask(has_second, width).select(high, 0)))

        with each(self.code, 0, self.words(terms)) as word:
            has_second = word * 2 + 1 < terms
            rows = source.at(word * 2), source.at((word * 2 + 1).at_most(terms - 1))
            along(self.code, columns, self.lanes, pair)
        return None

    def scores_by_row(self, scores: Matrix, room: Matrix, rows: Index, span: tuple[Index, Index]) -> Matrix:
        """A block of float32 as a left factor, whose terms are its columns."""
        if not self.in_pairs:
            return scores
        narrow = replace(room, column_step=2, dtype=torch.bfloat16)
        with each(self.code, 0, rows) as row, each(self.code, *span, self.lanes) as column:
            narrow.at(row, column).store(_narrowed(scores.at(row, column).load(self.lanes)))
        return room

    def scores_by_column(
        self, scores: Matrix, room: Matrix, rows: Index, span: tuple[Index, Index]
    ) -> Matrix:
        """The same, with its rows as the terms."""
        if self.in_pairs:
            count = (span[1] - span[0]).rounded_up(self.lanes)
            self.copy(scores.at(0, span[0]), room.at(0, span[0]), rows, count)
        return (room if self.in_pairs else scores).transposed

    def multiply(
        self,
        target: Matrix,
        a: Matrix,
        b: Matrix,
        tile: Tile,
        rows: Index,
        columns: Span,
        terms: Span,
        add: bool = False,
    ) -> None:
        """`target = a @ b`, or `+=`, in whole tiles."""
        code = self.code
        with each(code, *columns, tile.width) as column, each(code, 0, rows, tile.height) as row:
            left, right, corner = a.at(row), b.at(0, column), target.at(row, column)
            sums = Sums(code, tile.height, tile.width, self.lanes, self.in_pairs)
            with each(code, self.words(terms[0]), self.words(terms[1])) as term:
                factors = left.at(0, term)
                sums.add_term([factors.at(n).address for n in range(tile.height)], right.at(term).address)
            sums.store([corner.at(n).address for n in range(tile.height)], add)
