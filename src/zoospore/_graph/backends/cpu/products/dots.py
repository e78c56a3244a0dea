"""The kernel for a contraction with few rows, as in generating text. It is bound by reading the right factor.

Both factors have their terms side by side, so those lie along the lanes and nothing is copied.
"""

import math
from collections.abc import Sequence

import torch

from zoospore._graph.backends.cpu.assembler import CACHE_LINE, Function, Vector
from zoospore._graph.backends.cpu.indices import Index, each, setting
from zoospore._graph.backends.cpu.kernel import Kernel, fold
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.parts import Part
from zoospore._graph.backends.cpu.products.operands import OUT, START, A, B, Contraction
from zoospore._graph.backends.cpu.products.registers import add_product, joined
from zoospore._graph.backends.cpu.products.tiling import evened
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import hint, is_surely

#: The columns that are read side by side, and those of a work item.
_TOGETHER, _COLUMNS = 4, 32


def applies(product: Contraction) -> bool:
    dense = [(factor.word_bytes, factor.second in (None, 2)) for factor in (product.left, product.right)]
    steps = [(step, True) for step in product.terms[0].steps[:2]]
    return product.is_of_matrices and steps == dense


def _height(rows: int, processor: Processor) -> int:
    return evened(rows, 4 if processor.registers > 16 else 2)


class _Generator:
    def __init__(self, product: Contraction, processor: Processor) -> None:
        self.code = code = Function(3 + (product.start is not None))
        self.product, self.lanes = product, processor.lanes
        self.batch = [code.with_settings(loop) for loop in product.batch]
        self.rows, self.columns = (code.with_settings(loop) for loop in (product.rows[0], product.columns))
        self.height = _height(hint(self.rows.size), processor)

    def _sums(self, rows: Sequence[str], columns: Sequence[str]) -> list[list[Vector]]:
        code, product, lanes, terms = self.code, self.product, self.lanes, self.product.terms[0]
        totals = [[code.variable(code.constant(0, torch.float32, lanes)) for _ in columns] for _ in rows]

        def add(term: str | int, width: int, part: Part | None = None) -> None:
            def words(tensor: int, address: str) -> Vector:
                factor, step = (product.left, product.right)[tensor], terms.steps[tensor]
                read = factor.load(code, code.address(address, term, step), width, step, part)
                return (
                    read
                    if width == lanes
                    else read.lanes([min(n, width) for n in range(lanes)], read.like(0))
                )

            lefts = [words(A, row) for row in rows]
            for at, column in enumerate(columns):
                right = words(B, column)
                for left, total in zip(lefts, (row[at] for row in totals), strict=True):
                    add_product(total, left, right, product.in_pairs)

        # Each column is too short a stream for the processor to fetch ahead by itself.
        in_a_line, whole = max(CACHE_LINE // terms.steps[B], lanes), terms.size - terms.size % lanes
        lines = setting(code, terms.size - terms.size % in_a_line)
        with each(code, 0, lines, in_a_line) as term:
            for column in columns:
                ahead = code.address(column, 2 * _TOGETHER, self.columns.steps[B])
                code.prefetch(code.address(ahead, term.name, terms.steps[B]))
            for first in range(0, in_a_line, lanes):
                add((term + first).name, lanes)
        if not is_surely(whole % in_a_line, 0):
            with each(code, lines, setting(code, whole), lanes) as term:
                add(term.name, lanes)
        if is_symbolic(left := terms.size - whole):
            add(setting(code, whole).name, lanes, Part(setting(code, left), lanes))
        elif left:
            add(setting(code, whole).name, left)
        return [
            [fold(Vector.__add__, code.get(total, torch.float32, lanes)) for total in row] for row in totals
        ]

    def _tile(self, at: Sequence[str], first_row: Index, first_column: Index) -> None:
        """Past the edge it repeats the last row or column."""
        code, product = self.code, self.product
        rows = [
            code.moved(at, [self.rows], [(first_row + n).at_most(Index(code, f"{self.rows.size}") - 1).name])
            for n in range(self.height)
        ]
        columns = [
            (first_column + n).at_most(Index(code, f"{self.columns.size}") - 1).name for n in range(_TOGETHER)
        ]
        sums = self._sums(
            [row[A] for row in rows], [code.address(at[B], n, self.columns.steps[B]) for n in columns]
        )
        places = [[code.moved(row, [self.columns], [column]) for column in columns] for row in rows]
        results = []
        for row, totals in zip(places, sums, strict=True):
            total = joined(totals)
            if product.start:
                total += joined([code.load(place[START], product.start, 1, 0) for place in row]).to(
                    torch.float32
                )
            results.append(total.to(product.out))
        for row, total in zip(places, results, strict=True):
            for lane, place in enumerate(row):
                code.store(place[OUT], total.lanes([lane]), 0)

    def generate(self) -> Kernel:
        code, at = self.code, self.product.addresses(self.code)
        sizes = [*(loop.size for loop in self.batch), code.setting(ceiling(self.columns.size, _COLUMNS))]
        with code.loop("%begin", "%end") as item:
            *indices, part = code.unravel(item, sizes)
            at, first = code.moved(at, self.batch, indices), Index(code, part) * _COLUMNS
            with (
                each(code, first, (first + _COLUMNS).at_most(self.columns.size), _TOGETHER) as column,
                each(code, 0, self.rows.size, self.height) as row,
            ):
                self._tile(at, row, column)
        return Kernel(code.module(), math.prod(sizes), code.settings, 2 * math.prod(self.product.counts))


def generate(product: Contraction, processor: Processor) -> Kernel:
    return _Generator(product, processor).generate()
