"""Generates the LLVM function for one `contract`: a matrix product, or any pass of a convolution.

For each block of terms, a panel of the right operand is packed into the first-level cache. The rows then go
by a few at a time, read where they lie, while their tile of the result is summed in registers.
"""

import math
from collections.abc import Callable, Sequence

import torch

from zoospore._compiler.cpu.assembler import Function, Vector
from zoospore._compiler.cpu.kernel import Kernel
from zoospore._compiler.cpu.tiling import BLOCK_BYTES, choose_tiling, most_terms
from zoospore._compiler.ir.graph import Node
from zoospore._compiler.ir.loops import Loop, byte_steps, ceiling, merge_loops

_DTYPE, _FLOAT, _FAR, _COLLIDING = torch.float32, 4, 512, 2048
#: The tensors, as positions in each Loop's steps.
_A, _B, _START, _OUT = range(4)

#: How often a loop goes round, which may be known at run time only; and how far an address moves each time.
Walk = Sequence[tuple[int | str, int]]
Span = tuple[str, str]


def _loops(node: Node) -> tuple[list[Loop], list[Loop], list[Loop], Loop]:
    """Those over the batch, the rows and the terms, and the one over the columns."""
    a, b, out = node.args[0].type, node.args[1].type, node.outputs[0].type
    batch, kept = node.kwargs["batch"], len(out.shape) - 1
    of_a, of_b, of_out = (byte_steps(kind, len(kind.shape)) for kind in (a, b, out))
    of_start = byte_steps(node.args[2].type, kept + 1) if len(node.args) > 2 else [0] * (kept + 1)

    def over(axes: range, steps: Callable[[int], tuple[int, ...]]) -> list[Loop]:
        loops = [Loop(a.shape[at], False, steps(at)) for at in axes if a.shape[at] > 1]
        return merge_loops(loops) or [Loop(1, False, (0, 0, 0, 0))]

    return (
        over(range(batch), lambda at: (of_a[at], of_b[at], of_start[at], of_out[at])),
        over(range(batch, kept), lambda at: (of_a[at], 0, of_start[at], of_out[at])),
        over(range(kept, len(a.shape)), lambda at: (of_a[at], of_b[at - kept + batch], 0, 0)),
        Loop(out.shape[-1], False, (0, of_b[-1], of_start[-1], of_out[-1])),
    )


class _Generator:
    def __init__(self, node: Node, lanes: int, threads: int) -> None:
        self.code, self.lanes, self.has_start = Function(len(node.args) + 1), lanes, len(node.args) > 2
        batch, rows, terms, columns = _loops(node)
        counts = [math.prod(loop.size for loop in loops) for loops in (batch, rows, [columns], terms)]
        self.tiling = tiling = choose_tiling(
            counts[0], counts[1], counts[2], [loop.size for loop in terms], lanes, threads
        )
        self.work, self.row_count = math.prod(counts) // 2, self.code.setting(counts[1])
        # Dividing by a setting is slow, so several loops over the rows keep their sizes in the code.
        self.rows = rows if len(rows) > 1 else [self._shared(rows[0])]
        self.batch, self.columns, self.cut = (
            [*map(self._shared, batch)],
            self._shared(columns),
            terms[tiling.cut],
        )
        self.inner = terms[tiling.cut + 1 :]
        #: Whether the right operand already lies as a panel does.
        self.is_packed = (columns.size, columns.steps[_B]) == (tiling.width, _FLOAT) and [
            loop.steps[_B] for loop in terms
        ] == [tiling.width * _FLOAT]
        self.inner_count = math.prod(loop.size for loop in self.inner)
        blocks = self.cut.in_blocks(tiling.rounds)
        self.blocks = [*map(self._shared, [*terms[: tiling.cut], blocks])]
        self.cut = self._shared(self.cut)
        #: The steps of the left operand along the rows and the terms, before its blocks are copied for use.
        self.copied_from = self.rows[0].steps[_A], self.cut.steps[_A]
        self.copy_block = self._plan_copy() if len(rows) == 1 and not self.inner else None
        self.panel = self.code.scratch(most_terms(tiling.width) * tiling.width * _FLOAT)

    def _shared(self, loop: Loop) -> Loop:
        return self.code.with_settings(loop, (0, _FLOAT))

    def _plan_copy(self) -> Callable[[str, Span, str], str] | None:
        """Rows a large power of two apart evict one another, and a transposed tile takes a line a term."""
        (by_row, by_term), tiling = self.copied_from, self.tiling
        if tiling.panels < 4 or tiling.rounds < 48:
            return None
        if by_term == _FLOAT and by_row % _COLLIDING == 0 < by_row and tiling.rows >= 48:
            copy, steps = self._copy_rows, (_FLOAT * 16 * (ceiling(tiling.rounds, 16) | 1), _FLOAT)
        elif by_row == _FLOAT and by_term >= _FAR:
            copy, steps = self._copy_tiles, (_FLOAT * tiling.rounds, _FLOAT * tiling.height)
        else:
            return None
        self.rows[0] = self.rows[0]._replace(steps=(self.code.setting(steps[0]), *self.rows[0].steps[1:]))
        self.cut = self.cut._replace(steps=(steps[1], *self.cut.steps[1:]))
        return copy

    def _copy_rows(self, a: str, rows: Span, rounds: str) -> str:
        """Copies a block of the left operand; gives the address that its row 0 would have."""
        code, step = self.code, self.rows[0].steps[_A]
        block = code.address(code.scratch(2 * BLOCK_BYTES), code.integer("sub", 0, rows[0]), step)
        with code.loop(*rows) as row:
            size = code.integer("mul", rounds, _FLOAT)
            code.copy(code.address(a, row, self.copied_from[0]), code.address(block, row, step), size)
        return block

    def _copy_tiles(self, a: str, rows: Span, rounds: str) -> str:
        """The same for a transposed operand. In the copy, each tile's terms lie one after another."""
        code, step, height = self.code, self.rows[0].steps[_A], self.tiling.height
        block = code.address(code.scratch(2 * BLOCK_BYTES), code.integer("sub", 0, rows[0]), step)
        whole = code.integer("sub", rows[1], code.integer("urem", rows[1], height))
        final = code.integer("sub", rows[1], 1)
        with code.loop(0, rounds) as term:
            source, target = (
                code.address(a, term, self.copied_from[1]),
                code.address(block, term, height * _FLOAT),
            )
            with code.loop(rows[0], whole, height) as first:
                column = code.load(code.address(source, first, _FLOAT), _DTYPE, height, _FLOAT)
                code.store(code.address(target, first, step), column, _FLOAT)
            with code.when(code.integer("icmp ne", whole, rows[1])), code.loop(0, height) as lane:
                row = code.least(code.integer("add", whole, lane), final)
                element = code.load(code.address(source, row, _FLOAT), _DTYPE, 1, _FLOAT)
                code.store(code.address(code.address(target, whole, step), lane, _FLOAT), element, _FLOAT)
        return block

    def _over_terms(
        self,
        walk: Walk,
        at: Sequence[str],
        packed: str,
        width: int,
        body: Callable[[Sequence[str], str], None],
        unrolled: bool,
    ) -> None:
        """Runs `body` on each term of a block: its address in some rows or columns, and in the panel."""
        if not walk:
            return body(at, packed)
        code, (count, step), rest = self.code, walk[0], walk[1:]
        inner = math.prod(int(size) for size, _ in rest)

        def one(at: Sequence[str], packed: str, index: int | str) -> tuple[list[str], str]:
            return [code.address(a, index, step) for a in at], code.address(
                packed, index, inner * width * _FLOAT
            )

        multiple = count if isinstance(count, int) else math.gcd(self.tiling.rounds, self.cut.size)
        factor = next(n for n in (2, 3, 5, 1) if multiple % n == 0) if unrolled and not rest else 1
        with code.loop(0, count, factor) as index:
            at, packed = one(at, packed, index)
            for extra in range(factor):
                self._over_terms(rest, *one(at, packed, extra), width, body, unrolled)
        return None

    def _walk(self, rounds: str, tensor: int) -> Walk:
        return [(rounds, self.cut.steps[tensor]), *((loop.size, loop.steps[tensor]) for loop in self.inner)]

    def _widened(self, address: str, columns: int, step: int, width: int) -> Vector:
        """Lanes past the last column repeat it, and are never stored."""
        loaded = self.code.load(address, _DTYPE, columns, step)
        return loaded if columns == width else loaded.lanes([min(at, columns - 1) for at in range(width)])

    def _pack(self, b: str, rounds: str, columns: int, width: int) -> None:
        code, step = self.code, self.columns.steps[_B]

        def copy(at: Sequence[str], packed: str) -> None:
            code.store(packed, self._widened(at[0], columns, step, width), _FLOAT)
            if step == _FLOAT and self.columns.size > width:
                code.prefetch(code.address(at[0], 2 * width - 1, _FLOAT))

        along = merge_loops([Loop(loop.size, False, (loop.steps[_B],)) for loop in (self.cut, *self.inner)])
        count = code.integer("mul", rounds, self.inner_count)
        if len(along) > 1:
            return self._over_terms(self._walk(rounds, _B), [b], self.panel, width, copy, False)
        if step == _FLOAT or along[0].steps != (_FLOAT,):
            return self._over_terms([(count, along[0].steps[0])], [b], self.panel, width, copy, False)
        # The terms lie side by side, so four of them are turned at a time.
        whole = code.integer("and", count, -4)
        with code.loop(0, whole, 4) as index:
            source, packed = code.address(b, index, _FLOAT), code.address(self.panel, index, width * _FLOAT)
            for first in range(0, width, self.lanes):
                lanes = [code.address(source, min(first + n, columns - 1), step) for n in range(self.lanes)]
                for term, vector in enumerate(code.load_across(lanes)):
                    code.store(code.address(packed, term * width + first, _FLOAT), vector, _FLOAT)
        if self.cut.size * self.inner_count % 4 or self.tiling.rounds * self.inner_count % 4:
            with code.loop(whole, count) as index:
                copy([code.address(b, index, _FLOAT)], code.address(self.panel, index, width * _FLOAT))
        return None

    def _row_addresses(self, at: Sequence[str], first: str) -> list[list[str]]:
        """Where a tile's rows lie. Past the last row it repeats that one, which stores the same sums
        again.
        """
        code, height, last = self.code, self.tiling.height, self.rows[-1]
        sizes, final = [loop.size for loop in self.rows], code.integer("sub", self.row_count, 1)

        def located(row: int | str) -> list[str]:
            return self.code.moved(
                at, self.rows, code.unravel(code.least(code.integer("add", first, row), final), sizes)
            )

        if len(sizes) == 1:
            rows = [*map(located, range(height))]
            if self.copy_block == self._copy_tiles:
                return [[code.address(rows[0][_A], n, _FLOAT), *row[1:]] for n, row in enumerate(rows)]
            return rows
        if last.size % height == 0:
            at = self.code.moved(at, self.rows, code.unravel(first, sizes))
            return [self.code.moved(at, [last], [row]) for row in range(height)]
        # A loop, since this arithmetic written out for each row would double the compile time.
        tables = [code.scratch(8 * height) for _ in at]
        with code.loop(0, height) as row:
            for table, address in zip(tables, located(row), strict=True):
                code.keep_address(code.address(table, row, 8), address)
        return [[code.kept_address(code.address(t, n, 8)) for t in tables] for n in range(height)]

    def _tile(self, rows: list[list[str]], rounds: str, later: str, columns: int, width: int) -> None:
        """`later` holds for every block of terms but the first, when the result has sums to go on from."""
        code, steps = self.code, self.columns.steps
        totals = [code.variable(code.constant(0, _DTYPE, width)) for _ in rows]
        for row in rows:
            # The sums are wanted at the end, and those of the next panel soon after.
            for column in (columns - 1, 2 * columns - 1):
                code.prefetch(code.address(row[_OUT], column, steps[_OUT]))

        def add_term(at: Sequence[str], packed: str) -> None:
            right = code.load(packed, _DTYPE, width, _FLOAT)
            for total, address in zip(totals, at, strict=True):
                code.add_product(total, address, right)

        self._over_terms(self._walk(rounds, _A), [row[_A] for row in rows], self.panel, width, add_term, True)
        sources = [(_START, code.assign(f"xor i1 {later}, true"))] * self.has_start + [(_OUT, later)]
        for tensor, condition in sources:
            with code.when(condition):
                for total, row in zip(totals, rows, strict=True):
                    earlier = self._widened(row[tensor], columns, steps[tensor], width)
                    code.set(total, code.get(total, _DTYPE, width) + earlier)
        for total, row in zip(totals, rows, strict=True):
            code.store(row[_OUT], code.get(total, _DTYPE, width).lanes(range(columns)), steps[_OUT])

    def _panel(self, at: Sequence[str], rows: Span, rounds: str, later: str, columns: int) -> None:
        width = self.lanes * ceiling(columns, self.lanes)
        if self.is_packed:
            self.panel = at[_B]
        else:
            self._pack(at[_B], rounds, columns, width)
        with self.code.loop(*rows, self.tiling.height) as first:
            self._tile(self._row_addresses(at, first), rounds, later, columns, width)

    def _span(self, index: str, size: int, total: int) -> Span:
        length = self.code.setting(size)
        first = self.code.integer("mul", index, length)
        return first, self.code.least(self.code.integer("add", first, length), total)

    def _item(self, at: Sequence[str], rows: Span, columns: Span) -> None:
        code, width = self.code, self.tiling.width
        sizes, tail = [loop.size for loop in self.blocks], self.columns.size % width
        whole = code.setting(self.columns.size - tail)
        with code.loop(0, code.setting(math.prod(sizes))) as block:
            indices, later = code.unravel(block, sizes), code.integer("icmp ne", block, 0)
            here = self.code.moved(at, self.blocks, indices)
            rounds = code.integer("sub", *self._span(indices[-1], self.tiling.rounds, self.cut.size)[::-1])
            if self.copy_block:
                here[_A] = self.copy_block(here[_A], rows, rounds)
            if whole:
                with code.loop(columns[0], code.least(columns[1], whole), width) as first:
                    self._panel(self.code.moved(here, [self.columns], [first]), rows, rounds, later, width)
            if tail:
                with code.when(code.integer("icmp eq", columns[1], self.columns.size)):
                    self._panel(self.code.moved(here, [self.columns], [whole]), rows, rounds, later, tail)

    def generate(self) -> Kernel:
        code, tiling, columns = self.code, self.tiling, self.tiling.panels * self.tiling.width
        at = [code.operand(position) for position in (0, 1, 2, 2 + self.has_start)]
        blocks = ceiling(self.row_count, tiling.rows), ceiling(self.columns.size, columns)
        sizes = [*(loop.size for loop in self.batch), *map(code.setting, blocks)]
        with code.loop("%begin", "%end") as item:
            *indices, down, across = code.unravel(item, sizes)
            self._item(
                self.code.moved(at, self.batch, indices),
                self._span(down, tiling.rows, self.row_count),
                self._span(across, columns, self.columns.size),
            )
        return Kernel(code.module(), math.prod(sizes), code.settings, self.work)


def generate(node: Node, lanes: int, threads: int) -> Kernel:
    return _Generator(node, lanes, threads).generate()
