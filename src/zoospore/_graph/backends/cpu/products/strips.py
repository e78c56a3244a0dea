"""The kernel for a contraction with few rows whose right factor has its columns side by side.

It is bound by reading that factor, so an item reads long strips of it where they lie, a few terms at a time,
and keeps its sums in the first-level cache.
"""

import math
from collections.abc import Sequence

import torch

from zoospore._graph.backends.cpu.assembler import Function
from zoospore._graph.backends.cpu.indices import Index, along, each, setting
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.products.operands import OUT, START, A, B, Contraction
from zoospore._graph.backends.cpu.products.registers import WORD
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.expressions import computed, is_surely

#: Each row reads the strips again, so from more rows on it pays to pack them.
MOST_ROWS = 4
#: The terms that are read side by side, and the columns of an item.
_TOGETHER, _NARROWEST, _WIDEST = 8, 64, 2048


def applies(product: Contraction) -> bool:
    return product.is_of_matrices and is_surely(product.columns.steps[B], product.right.dtype.itemsize)


def _span(batch: int, columns: int, threads: int) -> tuple[int]:
    """The widest strips that give each thread equally many."""
    shares = ceiling(threads, batch)
    parts = shares * ceiling(columns, shares * _WIDEST)
    return (_NARROWEST * ceiling(columns, parts * _NARROWEST),)


class _Generator:
    def __init__(self, product: Contraction, processor: Processor) -> None:
        assert not product.in_pairs
        self.code = code = Function(3 + (product.start is not None))
        self.product, self.lanes = product, processor.lanes
        self.batch = [code.with_settings(loop) for loop in product.batch]
        self.rows, self.terms = (code.with_settings(loops[0]) for loops in (product.rows, product.terms))
        self.columns = code.with_settings(product.columns, (0, 2, WORD))
        self.sums = code.scratch(MOST_ROWS * _WIDEST * WORD)

    def _sum_at(self, row: Index, column: Index | int) -> str:
        return self.code.address(self.sums, (row * _WIDEST + column).name, WORD)

    def _add_terms(self, at: Sequence[str], count: int, columns: Index) -> None:
        code, product = self.code, self.product
        terms = [code.moved(at, [self.terms], [term]) for term in range(count)]
        with each(code, 0, self.rows.size) as row:
            starts = [code.address(term[A], row.name, self.rows.steps[A]) for term in terms]
            lefts = [product.left.load(code, start, 1, 0) for start in starts]

            def add(column: Index | int, width: int) -> None:
                step, total = self.columns.steps[B], code.constant(0, torch.float32, width)
                for left, term in zip(lefts, terms, strict=True):
                    right = product.right.load(code, code.address(term[B], f"{column}", step), width, step)
                    total = left.broadcast(width).intrinsic("fmuladd", right, total)
                place = self._sum_at(row, column)
                code.store(place, total + code.load(place, torch.float32, width, WORD), WORD)

            along(code, columns, self.lanes, add)

    def _store(self, at: Sequence[str], row: Index, columns: Index) -> None:
        code, product, steps = self.code, self.product, self.columns.steps

        def store(column: Index | int, width: int) -> None:
            here = code.moved(at, [self.rows, self.columns], [row.name, f"{column}"])
            total = code.load(self._sum_at(row, column), torch.float32, width, WORD)
            if product.start:
                total += code.load(here[START], product.start, width, steps[START]).to(torch.float32)
            code.store(here[OUT], total.to(product.out), steps[OUT])

        along(code, columns, self.lanes, store)

    def _item(self, at: Sequence[str], columns: Index) -> None:
        code, count = self.code, self.product.terms[0].size
        with each(code, 0, self.rows.size) as row:
            code.clear(self._sum_at(row, 0), _WIDEST * WORD)
        whole = setting(code, count - count % _TOGETHER)
        for start, stop, together in ((0, whole, _TOGETHER), (whole, self.terms.size, 1)):
            with each(code, start, stop, together) as term:
                self._add_terms(code.moved(at, [self.terms], [term.name]), together, columns)
        with each(code, 0, self.rows.size) as row:
            self._store(at, row, columns)

    def generate(self, threads: int) -> Kernel:
        code, at, counts = self.code, self.product.addresses(self.code), self.product.counts
        [span] = computed(_span, 1, counts[0], counts[3], threads)
        sizes = [*(loop.size for loop in self.batch), code.setting(ceiling(counts[3], span))]
        with code.loop("%begin", "%end") as item:
            *indices, part = code.unravel(item, sizes)
            width = setting(code, span)
            first = Index(code, part) * width
            at = code.moved(at, [*self.batch, self.columns], [*indices, first.name])
            self._item(at, (first + width).at_most(self.columns.size) - first)
        return Kernel(code.module(), math.prod(sizes), code.settings, 2 * math.prod(counts))


def generate(product: Contraction, processor: Processor, threads: int) -> Kernel:
    return _Generator(product, processor).generate(threads)
