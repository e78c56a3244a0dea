"""Generates the Triton source for one fused region.

The axes that stay are flattened into `x`, and the reduced ones into `r`. A program takes a block of `x`. It
holds short rows whole in registers, and sweeps a long one once for each level of reductions.
A kernel that changes the innermost axis takes the shorter of the two for `r`.

Symbolic sizes and strides are arguments. They share a few block sizes, for each of which Triton compiles.
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from zoospore._graph.backends.cuda import primitives
from zoospore._graph.backends.cuda.launch import Launch
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType, Value
from zoospore._graph.ir.loops import Loop, ceiling, plan_loops, sweep_levels
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import computed, decided, hint, is_surely

_BLOCK, _LONGEST_HELD_ROW, _SWEPT_BLOCK = 1024, 4096, 2048
#: About two programs for each multiprocessor of a large GPU.
_ENOUGH_PROGRAMS = 256
#: Neighbouring rows that one program takes where they are neighbours in memory: a line of the cache.
_LEAST_SIDE_BY_SIDE = 32
#: Symbolic sizes up to this one have the same blocks.
_LEAST_CLASS = 64
#: With a shorter side, a block that is no tile reads whole lines too.
_LEAST_TILE = 16
#: What a thread takes of a block: one load of 16-bit floats.
_ELEMENTS = 8

Known = dict[Value, str]


def source_of(parameters: Sequence[str], lines: Sequence[str]) -> str:
    header = f"def kernel({', '.join(parameters)}):"
    return "\n".join([primitives.PRELUDE, "@triton.jit", header, *(f"    {line}" for line in lines), ""])


class Numbers:
    """Gives a number's text: its digits, or the name of an argument if it is symbolic."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}

    def __call__(self, number: int) -> str:
        return self.names.setdefault(number, f"n{len(self.names)}") if is_symbolic(number) else f"{number}"


class Kernel(NamedTuple):
    """Its function takes the node's operands, its results, and then `numbers`."""

    parameters: tuple[str, ...]
    #: They follow one that sets `program`, and have fields for the block's height and width.
    lines: tuple[str, ...]
    #: The first is the count of rows.
    numbers: list[int]
    #: The rows of a block, and its terms.
    height: int
    width: int
    #: Those of a thread, if there are programs enough.
    elements: int

    def warps_for(self, programs: int) -> int:
        elements = self.elements if programs >= 4 * _ENOUGH_PROGRAMS else _ELEMENTS
        return min(max(self.height * self.width // (32 * elements), 1 if self.width > 1 else 4), 16)

    def launch(self) -> Launch:
        source = source_of(self.parameters, ["program = tl.program_id(0)", *self.lines])
        source, programs = (
            source.format(height=self.height, width=self.width),
            ceiling(self.numbers[0], self.height),
        )
        return Launch(source, self.numbers, programs, self.warps_for(programs))


def power_above(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def _size_class(count: int) -> int:
    """A power of four."""
    return max(1 << ((count - 1).bit_length() + 1 & -2), _LEAST_CLASS)


def _blocks(along_rows: bool, are_open: Sequence[bool], *sizes: int) -> tuple[int, int]:
    """How many rows a program takes, and how many terms of each at a time."""
    rows, terms = (_size_class(n) if is_open else n for n, is_open in zip(sizes, are_open, strict=True))
    if terms == 1:
        return min(max(power_above(rows // _ENOUGH_PROGRAMS), _BLOCK // 8), _BLOCK), 1
    least = 1 if along_rows else min(power_above(rows), _LEAST_SIDE_BY_SIDE)
    width = power_above(terms) if terms * least <= _LONGEST_HELD_ROW else _SWEPT_BLOCK // least
    return max(min(_BLOCK // width, power_above(rows // _ENOUGH_PROGRAMS)), least), width


def _runs(loops: Sequence[Loop], position: int, itemsize: int) -> list[list[int]]:
    """Loops along which a tensor runs on evenly, innermost first: the elements inside, the size, the step."""
    runs: list[list[int]] = []
    inner = 1
    for loop in reversed(loops):
        step = loop.steps[position] // itemsize
        if runs and is_surely(step, runs[-1][1] * runs[-1][2]):
            runs[-1][1] *= loop.size
        else:
            runs.append([inner, loop.size, step])
        inner *= loop.size
    return runs


class Generator(ABC):
    """Blocks over a shape, to which each of the tensors broadcasts."""

    def __init__(self, shape: tuple[int, ...], axes: Sequence[int], tensors: Sequence[Value]) -> None:
        self.shape, self.tensors = shape, tensors
        self.position = {value: at for at, value in enumerate(self.tensors)}
        kinds = [value.type for value in tensors]
        loops = plan_loops(shape, axes, kinds)
        loops = loops if axes else self._tiled(loops, kinds)
        self.kept, self.reduced = ([loop for loop in loops if loop.reduced is each] for each in (False, True))
        self.rows, self.terms = (math.prod(loop.size for loop in each) for each in (self.kept, self.reduced))
        blocks = partial(_blocks, loops[-1].reduced, [*map(is_symbolic, (self.rows, self.terms))])
        self.height, self.width = computed(blocks, 2, self.rows, self.terms)
        self.is_held = not self.reduced or decided(operator.le, self.terms, self.width)
        # Threads exchange their partial results, down columns one for each element of a load. With few terms
        # in a thread, that takes more instructions than there is time for while the memory is read.
        is_held_down_columns = axes and self.is_held and not loops[-1].reduced
        self.elements = _ELEMENTS * (4 if is_held_down_columns else 2 if self.reduced else 1)
        counts = math.prod(self.shape), *(v.type.span // v.type.dtype.itemsize for v in self.tensors)
        self.widened = ".to(tl.int64)" * any(count >= 2**30 for count in counts)
        self._number = Numbers()
        self.lines: list[str] = []
        self.indent = ""

    def _tiled(self, loops: list[Loop], kinds: Sequence[TensorType]) -> list[Loop]:
        """For a kernel without reductions. A loop that it marks as reduced is the blocks' second side."""
        return loops

    def _line(self, text: str) -> None:
        self.lines.append(self.indent + text)

    def _assign(self, expression: str) -> str:
        name = f"v{len(self.lines)}"
        self._line(f"{name} = {expression}")
        return name

    def _offset(self, index: str, loops: Sequence[Loop], value: Value) -> list[str]:
        """The terms of a tensor's offset."""
        runs, terms = _runs(loops, self.position[value], value.type.dtype.itemsize), []
        for at, (divisor, size, step) in enumerate(runs, 1):
            if not is_surely(step, 0):
                operations = [("//", divisor), ("%", size if at < len(runs) else 1), ("*", step)]
                terms.append(
                    index
                    + "".join(f" {sign} {self._number(n)}" for sign, n in operations if not is_surely(n, 1))
                )
        return terms

    def _place(self, value: Value, storing: bool = False) -> tuple[str, str]:
        """A block of addresses, and the mask of those that exist."""
        by_row, by_term = self._offset("x", self.kept, value), self._offset("r", self.reduced, value)
        if not by_row and not by_term and not storing:
            # A single number, which a thread then reads once and not for each of its elements.
            return f"t{self.position[value]} + tl.zeros([1, 1], tl.int32)", "None"
        if not by_row and storing:
            by_row = ["x * 0"]
        mask = " & ".join(["has_x"] * bool(by_row) + ["has_r"] * bool(by_term))
        return f"t{self.position[value]} + ({' + '.join(by_row + by_term)})", mask

    @abstractmethod
    def _body(self) -> None: ...

    def generate(self) -> Kernel:
        self._line(f"x = program{self.widened} * {{height}} + tl.arange(0, {{height}})[:, None]")
        self._line("has_x = x < rows")
        self._body()
        names = self._number.names
        parameters = *(f"t{at}" for at in range(len(self.tensors))), "rows", *names.values()
        return Kernel(
            parameters, tuple(self.lines), [self.rows, *names], self.height, self.width, self.elements
        )


class _Fused(Generator):
    def __init__(self, node: Node) -> None:
        (self.region,) = node.regions
        tensors = [*self.region.inputs, *self.region.outputs]
        super().__init__(node.kwargs["shape"], node.kwargs["axes"], tensors)

    def _tiled(self, loops: list[Loop], kinds: Sequence[TensorType]) -> list[Loop]:
        """Where tensors differ in their innermost axis, a block is a tile, to read whole lines of each."""
        *outer, last = loops
        for loop in outer:
            steps = zip(kinds, loop.steps, last.steps, strict=True)
            crosses = any(hint(step) == kind.dtype.itemsize < hint(other) for kind, step, other in steps)
            short, long = sorted([last, loop], key=lambda each: hint(each.size))
            if crosses and hint(short.size) >= _LEAST_TILE:
                return [*(each for each in outer if each is not loop), short._replace(reduced=True), long]
        return loops

    def _compute(self, wanted: Sequence[Value], known: Known) -> list[str]:
        """Emits what `wanted` needs and `known` lacks, and adds it to `known`."""
        needed = set(wanted)
        for member in reversed(self.region.nodes):
            if any(value in needed and value not in known for value in member.outputs):
                needed.update(member.operands)

        def read(value: Value) -> str:
            if value.constant is not None:
                return self._assign(primitives.literal(value.constant.item(), value.type.dtype))
            if value not in known:
                known[value] = self._assign("tl.load({}, {})".format(*self._place(value)))
            return known[value]

        for member in self.region.nodes:
            for value in member.outputs:
                if value in needed and value not in known:
                    known[value] = self._assign(primitives.pointwise(member, [*map(read, member.args)]))
        return [*map(read, wanted)]

    def _store(self, stores: Sequence[tuple[Value, Value]], known: Known) -> None:
        names = self._compute([value for value, _ in stores], known)
        # Several threads may hold one element. All have to read it before one overwrites it.
        if any(target.node is None for _, target in stores):
            self._line("tl.debug_barrier()")
        for name, (_, target) in zip(names, stores, strict=True):
            address, mask = self._place(target, storing=True)
            self._line(f"tl.store({address}, {name}, {mask})")

    def _terms_from(self, start: str) -> None:
        self._line(f"r = {start}tl.arange(0, {{width}})[None, :]{self.widened}")
        self._line(f"has_r = r < {self._number(self.terms)}")

    def _sweep(self, reductions: Sequence[Node], stores: Sequence[tuple[Value, Value]], row: Known) -> None:
        """One pass over the rows. It adds the results of `reductions` to `row`."""
        is_held, block = self.is_held, "[{height}, {width}]"
        kinds = [(str(member.op), member.outputs[0].type.dtype) for member in reductions]
        neutrals = [self._assign(primitives.literal(ops.neutral(*kind), kind[1])) for kind in kinds]
        totals = [self._assign(f"tl.broadcast_to({neutral}, {block})") for neutral in neutrals]
        known = row if is_held else dict(row)
        if not is_held:
            self._line(f"for start in range(0, {self._number(self.terms)}, {{width}}):")
            self.indent = "    "
            self._terms_from("start + ")
        terms = self._compute([member.args[0] for member in reductions], known)
        for (name, dtype), total, term in zip(kinds, totals, terms, strict=True):
            joined = term if is_held else primitives.combined(ops.COMBINERS[name], dtype, [total, term])
            self._line(f"{total} = tl.where(has_r, {joined}, {total})")
        self._store(stores, known)
        self.indent = ""
        for member, kind, total in zip(reductions, kinds, totals, strict=True):
            row[member.outputs[0]] = self._assign(primitives.reduced(*kind, total))

    def _body(self) -> None:
        levels, row = sweep_levels(self.region), Known()
        last = max(levels.values(), default=0)
        writes = [(member.args[1], member.args[0]) for member in self.region.nodes if member.op is ops.WRITE]
        stores = [(value, value) for value in self.region.outputs] + writes
        whole = [store for store in stores if self.reduced and store[1].type.shape == self.shape]
        if self.reduced and self.is_held:
            self._terms_from("")
        for level in range(last + 1):
            following = [n for n in self.region.nodes if isinstance(n.op, ops.Reduction)]
            reductions = [member for member in following if levels[member.outputs[0]] == level + 1]
            now = [store for store in whole if levels.get(store[1], last) == level]
            if reductions or now:
                self._sweep(reductions, now, row)
        self._store([store for store in stores if store not in whole], row)


def generate(node: Node) -> Kernel:
    return _Fused(node).generate()
