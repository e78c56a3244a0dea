"""Generates the LLVM function for one fused region.

`kernel(slots, operands, begin, end)` does the work items from `begin` to `end`. `operands` holds a
(slot, offset) pair for each tensor, and then the settings. An item is a few short rows, one row to reduce, or
one segment of the innermost loop. No item depends on how they are shared out, so neither do the results.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple, cast

import torch

from zoospore._graph.backends.cpu.assembler import CACHE_LINE, Function, Vector
from zoospore._graph.backends.cpu.indices import Counter, Index, each, setting
from zoospore._graph.backends.cpu.parts import Part
from zoospore._graph.backends.cpu.vector_math import COSTS, EMITTERS
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Value
from zoospore._graph.ir.loops import Loop, ceiling, plan_loops, sweep_levels
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import highest, hint, is_surely, maximum, minimum

_SEGMENT, _LEAST_ITEM, _LEAST_UNROLLED = 2048, 1024, 4096
#: A float32 sum that may have more terms than this in one lane moves into a float64 after each run of them.
_MOST_FLOAT32_TERMS, _RUN = 256, 64
_LONGEST_SPILLED_ROW, _MOST_SPILLED = 8192, 4
_PREFETCH_DISTANCE, _LEAST_PREFETCHED_BYTES = 4096, 2**20

Addresses = Sequence[str]


class Kernel(NamedTuple):
    """Its tensors are the node's operands, then its results."""

    source: str
    items: int
    settings: Sequence[int]
    #: Roughly the instructions that it would take without vectors.
    work: int


def _is_costly(member: Node | None) -> bool:
    return member is not None and COSTS.get(str(member.op), 1) >= COSTS["exp"]


def fold(combine: Callable[[Vector, Vector], Vector], vector: Vector) -> Vector:
    """All lanes combined into one, pairwise."""
    if vector.width == 1:
        return vector
    half = vector.width // 2
    folded = fold(combine, combine(vector.lanes(range(half)), vector.lanes(range(half, 2 * half))))
    return combine(folded, vector.lanes([2 * half])) if vector.width % 2 else folded


class _Totals:
    """The running results of one sweep's reductions, with a variable for each width of its vectors."""

    def __init__(
        self, code: Function, members: Sequence[Node], widths: Sequence[int], folds: bool, terms: int
    ) -> None:
        """`folds`: the lanes hold terms of one result. `terms` counts those of one lane."""
        self._code, self._widths, self._folds = code, widths, folds
        self._totals = {
            (m, width): code.variable(self._neutral(m, width)) for m in members for width in widths
        }
        sums = [m for m in members if str(m.op) == "sum" and m.outputs[0].type.dtype is torch.float32]
        zero = code.constant(0, torch.float64, 1 if folds else widths[0])
        self._wide = {member: code.variable(zero) for member in sums if highest(terms) > _MOST_FLOAT32_TERMS}
        self._left = Counter(Index(code, f"{_RUN}")) if self._wide else None

    def _neutral(self, member: Node, width: int) -> Vector:
        dtype = member.outputs[0].type.dtype
        return self._code.constant(ops.neutral(str(member.op), dtype), dtype, width)

    def _combined(self, member: Node) -> Vector:
        """With what has gone into float64."""
        code, dtype = self._code, member.outputs[0].type.dtype
        combine = EMITTERS[ops.COMBINERS[str(member.op)]]
        parts = [code.get(self._totals[member, width], dtype, width) for width in self._widths]
        total = reduce(combine, (fold(combine, part) if self._folds else part for part in parts))
        if member in self._wide:
            return total.to(torch.float64) + code.get(self._wide[member], torch.float64, total.width)
        return total

    def add(self, terms: Mapping[Node, Vector], part: Part | None) -> None:
        code = self._code
        for member, term in terms.items():
            total, combine = self._totals[member, term.width], EMITTERS[ops.COMBINERS[str(member.op)]]
            if part and self._folds:
                term = part.mask(term.width).select(term, self._neutral(member, term.width))
            code.set(total, combine(code.get(total, term.dtype, term.width), term))
        if self._left:
            self._left.set(left := self._left.get() - 1)
            with code.when(left < 1):
                self._left.set(Index(code, f"{_RUN}"))
                for member, wide in self._wide.items():
                    code.set(wide, self._combined(member))
                    for width in self._widths:
                        code.set(self._totals[member, width], self._neutral(member, width))

    def result(self, member: Node) -> Vector:
        return self._combined(member).to(member.outputs[0].type.dtype)


class _Generator:
    def __init__(self, node: Node, lanes: int) -> None:
        self.region, self.shape = node.regions[0], node.kwargs["shape"]
        self.tensors = [*self.region.inputs, *self.region.outputs]
        self.code = Function(len(self.tensors))
        self.position = {value: at for at, value in enumerate(self.tensors)}
        self.loops = plan_loops(self.shape, node.kwargs["axes"], [value.type for value in self.tensors])
        self.inner, self.reduced = self.loops[-1], [loop for loop in self.loops if loop.reduced]
        self.cost = len(self.tensors) + sum(COSTS.get(str(member.op), 1) for member in self.region.nodes)
        # Several registers at a time hide the latency of dependent instructions, but take longer to compile.
        is_long = hint(math.prod(self.shape)) >= _LEAST_UNROLLED and any(map(_is_costly, self.region.nodes))
        self.width = lanes * (4 if self.cost <= 16 or (is_long and self.cost <= 80) else 2)
        self.lanes, self.is_open = lanes, is_symbolic(self.inner.size)
        #: What the innermost loop leaves over; and the lanes that count, while a symbolic rest is generated.
        self.left, self.part = self.inner.size % self.width, cast(Part | None, None)
        self.tail_width = lanes if is_symbolic(self.left) else self.left
        #: Each value to store, with the position of the tensor that takes it.
        self.results = [(value, self.position[value]) for value in self.region.outputs]
        self.writes = [(n.args[1], self.position[n.args[0]]) for n in self.region.nodes if n.op is ops.WRITE]
        self.level = sweep_levels(self.region)

    def _spill(self) -> list[str]:
        """Keeps costly values that a later sweep needs, such as a softmax's powers, on the stack."""
        if not self.inner.reduced or self.reduced[1:]:
            return []
        pointwise = [member for member in self.region.nodes if isinstance(member.op, ops.Pointwise)]
        later = [v for m in pointwise for v in m.operands if self.level.get(v, 0) < self.level[m.outputs[0]]]
        rows: list[str] = []
        for value in later:
            costly = _is_costly(value.node)
            if costly and self._is_full(value) and value not in self.position and len(rows) < _MOST_SPILLED:
                if self.inner.size > _LONGEST_SPILLED_ROW:
                    break
                size, self.position[value] = value.type.dtype.itemsize, len(self.inner.steps)
                self.results.append((value, self.position[value]))
                self.loops = [loop._replace(steps=(*loop.steps, size * loop.reduced)) for loop in self.loops]
                self.inner, self.reduced = self.loops[-1], self.loops[-1:]
                rows.append(
                    self.code.scratch(size * (_LONGEST_SPILLED_ROW if self.is_open else self.inner.size))
                )
        return rows

    def _is_full(self, value: Value) -> bool:
        return bool(value.type.shape == self.shape)

    def _advance(self, addresses: Addresses, loop: Loop, index: str | int) -> Addresses:
        return self.code.moved(addresses, [loop], [index])

    def _compute(
        self,
        wanted: Iterable[Value],
        at: Addresses,
        width: int,
        known: dict[Value, Vector],
        stored: set[Value],
    ) -> list[Vector]:
        """Emits what `wanted` needs and `known` lacks, and adds it to `known`."""
        wanted, needed = list(wanted), set(wanted)
        for member in reversed(self.region.nodes):
            if any(
                value in needed and value not in known and value not in stored for value in member.outputs
            ):
                needed.update(member.operands)

        def read(value: Value) -> Vector:
            if value.constant is not None:
                return self.code.constant(value.constant.item(), value.type.dtype, width)
            if value not in known:
                where = self.position[value]
                known[value] = (self.part or self.code).load(
                    at[where], value.type.dtype, width, self.inner.steps[where]
                )
            return known[value].broadcast(width)

        for member in self.region.nodes:
            for value in member.outputs:
                if value in needed and value not in known and value not in stored:
                    known[value] = EMITTERS[str(member.op)](*map(read, member.args), **member.kwargs)
        return [read(value) for value in wanted]

    def _store(
        self,
        stores: list[tuple[Value, int]],
        at: Addresses,
        width: int,
        known: dict[Value, Vector],
        stored: set[Value],
    ) -> None:
        # Everything is computed before anything is stored, since a write's target may also be read.
        vectors = self._compute([value for value, _ in stores], at, width, known, stored)
        for vector, (_, where) in zip(vectors, stores, strict=True):
            (self.part or self.code).store(at[where], vector, self.inner.steps[where])

    def _over_row(
        self, at: Addresses, width: int, body: Callable[[Addresses, int], None], depth: int = 0
    ) -> None:
        """Runs `body` over the reduced axes."""
        if depth == len(self.reduced):
            return body(at, width)
        loop = self.reduced[depth]
        step = self.width if loop is self.inner else 1
        whole = loop.size - loop.size % step
        if not is_surely(whole, 0):
            with self.code.loop(0, whole, step) as index:
                self._over_row(self._advance(at, loop, index), max(width, step), body, depth + 1)
        if not is_surely(whole, loop.size):
            with self._tail(self._advance(at, loop, whole)) as here:
                body(here, self.tail_width)
        return None

    @contextmanager
    def _tail(self, at: Addresses) -> Iterator[Addresses]:
        """For what the innermost loop leaves over. A symbolic rest goes in single masked registers."""
        if not is_symbolic(self.left):
            yield at
            return
        left = setting(self.code, self.left)
        with each(self.code, 0, left, self.lanes) as first:
            self.part = Part(left - first, self.lanes)
            yield self._advance(at, self.inner, first.name)
        self.part = None

    def _prefetch(self, at: Addresses, distance: int | None) -> None:
        """Without this, a row's first sweep waits for memory and its last one leaves memory idle."""
        for value, address, step in zip(self.tensors, at, self.inner.steps, strict=False):
            if (
                is_surely(step, value.type.dtype.itemsize)
                and hint(value.type.span) >= _LEAST_PREFETCHED_BYTES
            ):
                for line in range(0, step * self.width, CACHE_LINE):
                    self.code.prefetch(self.code.address(address, (distance or step * self.width) + line, 1))

    def _sweep(
        self,
        reductions: list[Node],
        stores: list[tuple[Value, int]],
        at: Addresses,
        width: int,
        row: dict[Value, Vector],
        stored: set[Value],
    ) -> None:
        """One pass over a row. It adds the results of `reductions` to `row`."""
        size, widths = self.inner.size, [width]
        if self.inner.reduced:
            widths = [*filter(None, [self.width * (self.is_open or size >= self.width), self.tail_width])]
        count = math.prod(loop.size for loop in self.reduced) // (widths[0] if self.inner.reduced else 1)
        totals = _Totals(self.code, reductions, widths, self.inner.reduced, count)
        first = [member for member in self.region.nodes if isinstance(member.op, ops.Reduction)]

        def body(here: Addresses, lanes: int) -> None:
            known = dict(row)
            terms = self._compute([member.args[0] for member in reductions], here, lanes, known, stored)
            self._store(stores, here, lanes, known, stored)
            totals.add(dict(zip(reductions, terms, strict=True)), self.part)
            if stores and self.inner.reduced and lanes == self.width:
                self._prefetch(here, _PREFETCH_DISTANCE)
            elif not self.inner.reduced and hint(size) > self.width and reductions[:1] == first[:1]:
                # Down the columns, the next item's elements lie beside these.
                self._prefetch(here, None)

        self._over_row(at, width, body)
        row.update({member.outputs[0]: totals.result(member) for member in reductions})

    def _item(self, at: Addresses, width: int) -> None:
        """All the work for one row, or for `width` rows side by side in the lanes."""
        if not self.reduced:
            return self._store(self.results + self.writes, at, width, {}, set())
        row: dict[Value, Vector] = {}
        stored: set[Value] = set()
        last = max(self.level.values())
        for level in range(last + 1):
            ready = [value for value, needs in self.level.items() if needs == level]
            self._compute([value for value in ready if not self._is_full(value)], at, width, row, stored)
            following = [n for n in self.region.nodes if isinstance(n.op, ops.Reduction)]
            reductions = [member for member in following if self.level[member.outputs[0]] == level + 1]
            stores = [
                (value, where) for value, where in self.results if value in ready and self._is_full(value)
            ]
            if level == last:
                stores += [(value, where) for value, where in self.writes if self._is_full(value)]
            if reductions or stores:
                self._sweep(reductions, stores, at, width, row, stored)
            stored.update(value for value, _ in stores if value in self.position)
        stores = [(value, where) for value, where in self.results + self.writes if not self._is_full(value)]
        return self._store(stores, at, width, row, stored)

    def _segment(self, at: Addresses, part: str, length: int) -> None:
        """One part of an innermost loop that is not reduced."""
        code, size = self.code, self.inner.size
        # With one loop, or no tail, the extent is a setting, so that other sizes share the kernel.
        has_whole = self.is_open or size >= self.width
        any_size = len(self.loops) == 1 and has_whole and not self.is_open
        has_tail = self.tail_width > 0
        extent = code.setting(size) if any_size or not has_tail else size
        whole, first = code.integer("and", extent, -self.width), code.integer("mul", part, length)
        end = code.integer("add", first, length)
        if has_whole:
            with code.loop(first, code.least(end, whole), self.width) as index:
                self._item(self._advance(at, self.inner, index), self.width)
        if any_size:
            with code.when(code.integer("icmp sge", end, extent)), code.loop(whole, extent) as index:
                self._item(self._advance(at, self.inner, index), 1)
        elif has_tail:
            with (
                code.when(code.integer("icmp sge", end, extent)),
                self._tail(self._advance(at, self.inner, whole)) as here,
            ):
                self._item(here, self.tail_width)

    def _rows(self, at: Addresses, part: str, length: int) -> None:
        if self.inner.reduced:
            self._item(at, 1)
        else:
            self._segment(at, part, length)

    def generate(self) -> Kernel:
        code, length, spilled = self.code, self.width if self.reduced else _SEGMENT, self._spill()
        outer = [loop for loop in self.loops[:-1] if not loop.reduced]
        parts = 1 if self.inner.reduced else ceiling(self.inner.size, length)
        # Short rows go several to an item, since finding an item's place takes divisions.
        row = math.prod(loop.size for loop in self.loops if loop.reduced or loop is self.inner)
        is_one_part = is_surely(parts, 1)
        together = (
            minimum(outer[-1].size, _LEAST_ITEM // row) if outer and (is_one_part or not self.reduced) else 1
        )
        if is_grouped := highest(together) > 1:
            last, together = code.with_settings(outer.pop()), code.setting(maximum(together, 1))
            outer.append(last.in_blocks(together))
        outer = [code.with_settings(loop) for loop in outer]
        at: Addresses = [code.operand(position) for position in range(len(self.tensors))] + spilled
        with code.loop("%begin", "%end") as item:
            *indices, part = code.unravel(
                item, [*(loop.size for loop in outer), 1 if outer and is_one_part else code.setting(parts)]
            )
            for loop, index in zip(outer, indices, strict=True):
                at = self._advance(at, loop, index)
            if is_grouped:
                left = code.integer("sub", last.size, code.integer("mul", indices[-1], together))
                with code.loop(0, code.least(left, together)) as index:
                    self._rows(self._advance(at, last, index), "0" if is_one_part else part, length)
            else:
                self._rows(at, part, length)
        items = parts * math.prod(loop.size for loop in outer)
        return Kernel(code.module(), items, code.settings, math.prod(self.shape) * self.cost)


def generate(node: Node, lanes: int) -> Kernel:
    """`lanes` is the number of float32 elements in one vector register."""
    return _Generator(node, lanes).generate()
