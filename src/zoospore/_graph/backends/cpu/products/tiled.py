"""The kernel for a contraction with many rows.

For each block of terms, an item's columns of the right factor are packed into the second-level cache. The
rows then go by a few at a time, and meet each panel while their tile of the result is summed in registers.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch

from zoospore._graph.backends.cpu.assembler import CACHE_LINE, Function
from zoospore._graph.backends.cpu.indices import Index, each, setting
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.parts import Part
from zoospore._graph.backends.cpu.products.operands import OUT, START, A, B, Contraction
from zoospore._graph.backends.cpu.products.packing import Panels, Slab, Walk, repeat_last
from zoospore._graph.backends.cpu.products.registers import WORD, Sums
from zoospore._graph.backends.cpu.products.tiling import Limits, block_bytes, choose_tiling, most_terms
from zoospore._graph.ir.loops import Loop, ceiling, merge_loops
from zoospore._graph.sizes.assumptions import hinted, is_symbolic
from zoospore._graph.sizes.expressions import highest, hint, is_surely

#: Terms this far apart are worth copying, if they come from memory or so many panels meet them.
_FAR, _LEAST_PANELS = 512, 3
#: Rows that are a multiple of this apart share sets of the first-level cache, which has no room for more.
_WAY = 4096
#: The float32 sums that an item can keep between blocks, for a 16-bit result.
_MOST_SUMS = 2**17
#: Where those lie, among a row's addresses.
_SUMS = 4


class _Block(NamedTuple):
    """Some terms, for the rows and columns of one item."""

    iterations: Index
    #: Those of the loops outside the one that is cut.
    outer: Sequence[Index]
    #: Conditions.
    is_first: str
    is_last: str
    #: Where the right factor of the thread's next block most likely lies, if that is worth asking for.
    following: str | None

    @property
    def all_iterations(self) -> Index:
        return math.prod(self.outer, start=self.iterations)


#: Asks for memory that is needed soon. It takes the number of a term, and how many go together.
Fetch = Callable[[Index, int], None]


class _Generator:
    def __init__(self, product: Contraction, processor: Processor, threads: int) -> None:
        self.code = code = Function(3 + (product.start is not None))
        self.product, self.lanes = product, processor.lanes
        counts, terms = product.counts, product.terms
        limit = None if product.out is torch.float32 else _MOST_SUMS
        limits = Limits(processor, threads, limit, product.has_runs_of_terms)
        self.tiling = tiling = choose_tiling(counts, [loop.size for loop in terms], limits)
        self.row_count = setting(code, counts[1])
        # Dividing by a setting is slow, so several loops over the rows keep their sizes in the code.
        self.rows = product.rows if product.rows[1:] else [self._shared(product.rows[0])]
        self.batch, self.columns = [*map(self._shared, product.batch)], self._shared(product.columns)
        self.cut, self.inner = self._shared(terms[tiling.cut]), terms[tiling.cut + 1 :]
        self.inner_count = math.prod(loop.size for loop in self.inner)
        self.outer = [*map(self._shared, terms[: len(tiling.outer)])]
        lengths = [*(tiling.outer or [1] * tiling.cut), tiling.iterations]
        self.blocks = [self._shared(loop.in_blocks(n)) for loop, n in zip(terms, lengths, strict=False)]
        has_blocks = not is_surely(math.prod(loop.size for loop in self.blocks), 1)
        self.sums = code.scratch(WORD * _MOST_SUMS) if limit and has_blocks else None
        self.is_turned = self.rows[-1].steps[A] == product.left.dtype.itemsize
        self.is_large = hint(counts[0] * counts[1] * counts[2]) * WORD > processor.cache_bytes
        self.has_large_result = hint(counts[0] * counts[1] * counts[3]) * WORD > processor.cache_bytes
        self.panels = self._panels(processor)
        #: With few rows, packing would wait for memory and the tiles would leave it idle.
        self.streams_right = not (self.is_large or self.inner or self.blocks[1:]) and (
            hint(counts[2] * counts[3]) * WORD > processor.cache_bytes // 2
        )
        self.slab = self._slab(processor)
        assert self.slab or product.left.lies_in_words, "a 16-bit left factor has to be a matrix"

    def _shared(self, loop: Loop) -> Loop:
        return self.code.with_settings(loop, (0, 2, WORD))

    def _panels(self, processor: Processor) -> Panels | None:
        """None if the right factor lies as one panel does."""
        right, width, step = self.product.right, self.tiling.width, self.columns.steps[B]
        steps = [loop.steps[B] for loop in self.product.terms]
        geometry = self.columns.size, step, steps
        if right.lies_in_words and not is_symbolic(geometry) and geometry == (width, WORD, [width * WORD]):
            return None
        size = max(block_bytes(processor), most_terms(processor) * width * WORD)
        return Panels(self.code, right, step, self.lanes, size)

    def _slab(self, processor: Processor) -> Slab | None:
        left, tiling, steps = (
            self.product.left,
            hinted(self.tiling),
            (self.rows[0].steps[A], self.cut.steps[A]),
        )
        is_far = steps[0] == WORD and hint(steps[1]) >= _FAR and tiling.iterations >= 48
        if (
            self.rows[1:]
            or self.inner
            or self.outer
            or (left.lies_in_words and not (is_far and (self.is_large or tiling.panels >= _LEAST_PANELS)))
        ):
            return None
        return Slab(self.code, left, steps, tiling.height, most_terms(processor))

    def _walk(self, block: _Block, tensor: int) -> Walk:
        counts: list[Index | int] = [*block.outer, block.iterations, *(loop.size for loop in self.inner)]
        loops = [*self.outer, self.cut, *self.inner]
        return [(count, loop.steps[tensor]) for count, loop in zip(counts, loops, strict=True)]

    def _add_terms(
        self,
        walk: Walk,
        rows: Sequence[str],
        packed: str,
        totals: Sums,
        width: int,
        fetch: Fetch | None = None,
    ) -> None:
        code = self.code
        if not walk:
            totals.add_term(rows, packed)
            return
        (count, step), rest = walk[0], walk[1:]
        panel_step = math.prod(size for size, _ in rest if isinstance(size, int)) * width * WORD
        counts = [count] if isinstance(count, int) else [self.tiling.iterations, self.cut.size]
        factor = 1 if rest else next(n for n in (2, 3, 5, 1) if all(is_surely(c % n, 0) for c in counts))
        with each(code, 0, count, factor) as index:
            rows = [code.address(a, index.name, step) for a in rows]
            done = math.prod((size for size, _ in rest if isinstance(size, Index)), start=index)
            packed = code.address(packed, done.name, panel_step)
            if fetch:
                fetch(index, factor)
            for extra in range(factor):
                moved = [code.address(a, extra, step) for a in rows]
                self._add_terms(rest, moved, code.address(packed, extra, panel_step), totals, width)

    def _ahead(self, a: str, first: Index, rows: tuple[Index, Index], block: _Block) -> str | None:
        """From where a tile asks for later rows while it computes, so that memory keeps busy."""
        code, height, by_row, by_term = (
            self.code,
            self.tiling.height,
            self.rows[0].steps[A],
            self.cut.steps[A],
        )
        if self.inner or self.outer or not self.is_large or (self.rows[1:] and self.is_turned):
            return None
        if not self.is_turned:
            return a if self.slab or hint(self.rows[-1].steps[A]) % _WAY else None
        # Several tiles share a line, and each asks for other terms. The last slab asks for the next block's.
        distance, halves = Slab.TILES * height, 1 + self.product.in_pairs
        wraps = first + distance > rows[1] - 1
        back = (first - rows[0]).rounded_down(distance)
        a = code.address(a, Index(code, f"{distance}").unless(wraps, back * -1).name, by_row)
        a = code.address(a, Index(code, "0").unless(wraps, block.iterations).name, by_term)
        return code.address(a, (first // height % (2 * halves)).name, self.product.left.second or by_term)

    def _fetch(self, ahead: str, is_last_panel: str, term: Index, factor: int) -> None:
        ahead = self.code.address(ahead, term.name, self.cut.steps[A])
        if not self.is_turned:
            # Asked for any earlier, the next rows would push those in use out of the cache.
            distance = self.tiling.height * (Slab.TILES if self.slab else 1)
            row = Index(self.code, "0").unless(is_last_panel, term // factor % 8 + distance)
            ahead = self.code.address(ahead, row.name, self.rows[-1].steps[A])
        self.code.prefetch(ahead)

    def _fetch_right(self, following: str, tile: Index, term: Index, factor: int) -> None:
        """A line for each term, so that a panel's first few tiles ask for all of the next one."""
        code, by_column, by_term = self.code, self.columns.steps[B], self.cut.steps[B]
        is_turned = hint(by_term) < hint(by_column)
        in_a_line = CACHE_LINE // (
            self.product.right.word_bytes if is_turned else self.product.right.dtype.itemsize
        )
        first = tile % ceiling(self.tiling.width, in_a_line) * in_a_line
        for extra in range(factor):
            column = first + (term + extra) % in_a_line if is_turned else first
            code.prefetch(
                code.address(code.address(following, column.name, by_column), (term + extra).name, by_term)
            )

    def _fetcher(
        self, ahead: str | None, block: _Block, tile: Index, columns: Index, column: Index
    ) -> Fetch | None:
        if block.following is None:
            return partial(self._fetch, ahead, column + self.tiling.width > columns - 1) if ahead else None
        return partial(
            self._fetch_right, self.code.address(block.following, column.name, self.columns.steps[B]), tile
        )

    def _row_addresses(self, at: Sequence[str], first: Index) -> list[list[str]]:
        """Where a tile's rows lie. Past the last row it repeats that one, and stores the same sums again."""
        code, height, last = self.code, self.tiling.height, self.rows[-1]
        sizes, final = [loop.size for loop in self.rows], self.row_count - 1

        def located(row: Index | int) -> list[str]:
            return code.moved(at, self.rows, code.unravel((first + row).at_most(final).name, sizes))

        if len(sizes) == 1:
            return [*map(located, range(height))]
        if is_surely(last.size % height, 0):
            at = code.moved(at, self.rows, code.unravel(first.name, sizes))
            return [code.moved(at, [last], [row]) for row in range(height)]
        # A loop, since this arithmetic written out for each row would double the compile time.
        tables = [code.scratch(8 * height) for _ in at]
        with each(code, 0, height) as row:
            for table, address in zip(tables, located(row), strict=True):
                code.keep_address(code.address(table, row.name, 8), address)
        return [[code.kept_address(code.address(t, n, 8)) for t in tables] for n in range(height)]

    def _width(self, columns: int) -> int:
        """That of the panel for these columns."""
        return self.tiling.width if is_symbolic(columns) else self.lanes * ceiling(columns, self.lanes)

    def _tile(
        self,
        rows: Sequence[Sequence[str]],
        column: Index,
        packed: str,
        block: _Block,
        columns: int,
        fetch: Fetch | None,
    ) -> None:
        code, product, width = self.code, self.product, self._width(columns)
        part = Part(setting(code, columns), self.lanes) if is_symbolic(columns) else None
        columns, steps = width if part else columns, [*self.columns.steps, WORD]
        kinds = {START: product.start or product.out, OUT: product.out, _SUMS: torch.float32}
        parts = [
            (at, min(self.lanes, columns - at), part and part.after(at))
            for at in range(0, columns, self.lanes)
        ]

        def places(tensor: int) -> Iterator[tuple[str, str, int, Part | None]]:
            """Each register's variable, its address in a tensor, and the lanes that count."""
            for row, variables in zip(rows, sums.variables, strict=True):
                start = code.address(row[tensor], column.name, steps[tensor])
                for total, (first, count, own) in zip(variables, parts, strict=True):
                    yield total, code.address(start, first, steps[tensor]), count, own

        def add(tensor: int) -> None:
            for total, place, count, own in places(tensor):
                earlier = (own or code).load(place, kinds[tensor], count, steps[tensor]).to(torch.float32)
                code.set(total, code.get(total, torch.float32, self.lanes) + repeat_last(earlier, self.lanes))

        def store(tensor: int) -> None:
            for total, place, count, own in places(tensor):
                narrowed = code.get(total, torch.float32, self.lanes).to(kinds[tensor])
                (own or code).store(place, narrowed.lanes(range(count)), steps[tensor])

        sums = Sums(code, len(rows), width, self.lanes, product.in_pairs)
        for row in rows if self.has_large_result else ():
            start = code.address(row[OUT], column.name, steps[OUT])
            for last in range(columns - 1, -1, -CACHE_LINE // product.out.itemsize):
                code.prefetch(code.address(start, last, steps[OUT]))
        walk = [(block.iterations, self.slab.step)] if self.slab else self._walk(block, A)
        self._add_terms(walk, [row[A] for row in rows], packed, sums, width, fetch)
        if product.start:
            with code.when(block.is_first):
                add(START)
        if self.sums or product.out is torch.float32:
            with code.when(code.assign(f"xor i1 {block.is_first}, true")):
                add(_SUMS if self.sums else OUT)
        if self.sums:
            with code.when(code.assign(f"xor i1 {block.is_last}, true")):
                store(_SUMS)
        with code.when(block.is_last if self.sums else "true"):
            store(OUT)

    def _pack(self, source: str, block: _Block, whole: Index, has_tail: str) -> None:
        assert self.panels
        code, width, tail = self.code, self.tiling.width, self.columns.size % self.tiling.width
        walk = self._walk(block, B)
        loops = self.product.terms[-len(walk) :]
        merged = merge_loops([Loop(loop.size, False, (loop.steps[B],)) for loop in loops])
        if len(merged) == 1:
            walk = [(block.all_iterations * self.inner_count, self._shared(merged[0]).steps[0])]
        if highest(self.columns.size) >= width:
            self.panels.pack(source, self.panels.start, walk, whole // width, width, width)
        if not is_surely(tail, 0):
            with code.when(has_tail):
                rest = code.address(source, whole.name, self.columns.steps[B])
                self.panels.pack(
                    rest,
                    self._panel(source, block, whole),
                    walk,
                    1,
                    tail,
                    self._width(tail),
                )

    def _panel(self, source: str, block: _Block, column: Index) -> str:
        if not self.panels:
            return source
        return self.code.address(
            self.panels.start, (column * block.all_iterations).name, self.inner_count * WORD
        )

    def _block(self, at: Sequence[str], block: _Block, rows: tuple[Index, Index], columns: Index) -> None:
        code, (height, width, *_), tail = self.code, self.tiling, self.columns.size % self.tiling.width
        whole = columns.rounded_down(width)
        if self.panels:
            self._pack(at[B], block, whole, whole < columns)
        with each(code, *rows, Slab.TILES * height) as start:
            stop = (start + Slab.TILES * height).at_most(rows[1])
            if self.slab:
                source = code.address(at[A], start.name, self.rows[0].steps[A])
                self.slab.fill(source, stop - start, block.iterations, self.lanes)
            with each(code, start, stop, height) as first:
                addresses = self._row_addresses(at, first)
                ahead = self._ahead(addresses[0][A], first, rows, block)
                fetcher = partial(self._fetcher, ahead, block, (first - rows[0]) // height, columns)
                for row, copy in zip(
                    addresses, self.slab.rows_of(first - start) if self.slab else (), strict=False
                ):
                    row[A] = copy
                for n, row in enumerate(addresses if self.sums else ()):
                    row.append(code.address(self.sums or "", ((first - rows[0] + n) * columns).name, WORD))
                if highest(self.columns.size) >= width:
                    with each(code, 0, whole, width) as column:
                        self._tile(
                            addresses,
                            column,
                            self._panel(at[B], block, column),
                            block,
                            width,
                            fetcher(column),
                        )
                if not is_surely(tail, 0):
                    with code.when(whole < columns):
                        self._tile(
                            addresses, whole, self._panel(at[B], block, whole), block, tail, fetcher(whole)
                        )

    def _span(self, index: str, size: int, total: int | Index) -> tuple[Index, Index]:
        length = setting(self.code, size)
        first = Index(self.code, index) * length
        return first, (first + length).at_most(total)

    def _item(self, at: Sequence[str], rows: tuple[Index, Index], columns: Index) -> None:
        code, sizes = self.code, [loop.size for loop in self.blocks]
        count = setting(code, math.prod(sizes))
        loops, lengths = [*self.outer, self.cut], [*self.tiling.outer, self.tiling.iterations]
        with each(code, 0, count) as number:
            indices = code.unravel(number.name, sizes)
            spanned = zip(indices[-len(loops) :], lengths, loops, strict=True)
            spans = [self._span(index, length, loop.size) for index, length, loop in spanned]
            *outer, iterations = (stop - first for first, stop in spans)
            is_last, following = number > count - 2, None
            if self.streams_right:
                term, column = spans[-1][1].unless(is_last, 0), Index(code, "0").unless(is_last, columns)
                following = code.moved(at, [self.cut, self.columns], [term.name, column.name])[B]
            block = _Block(iterations, outer, number < 1, is_last, following)
            self._block(code.moved(at, self.blocks, indices), block, rows, columns)

    def generate(self) -> Kernel:
        code, tiling, counts = self.code, self.tiling, self.product.counts
        at, span = self.product.addresses(code), tiling.panels * tiling.width
        parts = [ceiling(counts[1], tiling.rows), ceiling(counts[3], span)]
        sizes = [*(loop.size for loop in self.batch), *map(code.setting, parts)]
        with code.loop("%begin", "%end") as item:
            *indices, down, across = code.unravel(item, sizes)
            first, stop = self._span(across, span, self.columns.size)
            at = code.moved(at, [*self.batch, self.columns], [*indices, first.name])
            self._item(at, self._span(down, tiling.rows, self.row_count), stop - first)
        return Kernel(code.module(), math.prod(sizes), code.settings, math.prod(counts) // 2)


def generate(product: Contraction, processor: Processor, threads: int) -> Kernel:
    return _Generator(product, processor, threads).generate()
