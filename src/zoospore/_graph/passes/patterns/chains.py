"""The element-wise steps between a batched product and a softmax, in either direction."""

import enum
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Value
from zoospore._graph.passes.patterns.constants import number_of
from zoospore._graph.passes.patterns.views import behind, identity, is_cast, is_transposed

aten = ops.aten
_MOST_STEPS = 10


class Kind(enum.Enum):
    MULTIPLY = enum.auto()
    DIVIDE = enum.auto()
    ADD = enum.auto()
    #: Puts a number where the operand holds, or where it does not.
    FILL = enum.auto()
    FILL_UNLESS = enum.auto()


class Step(NamedTuple):
    """`number` is the fill, or a constant factor: of the values, of what is added, or of `filler`."""

    kind: Kind
    operand: Value | None
    number: float
    #: That of the values, to which the operand broadcasts.
    shape: tuple[int, ...]
    #: A fill that is known only at run time.
    filler: Value | None = None

    @property
    def fills(self) -> bool:
        return self.kind in (Kind.FILL, Kind.FILL_UNLESS)

    @property
    def identity(self) -> Hashable:
        return self.kind, self.operand and identity(self.operand), self.shape


class Chain(NamedTuple):
    """From the result of `start`, by `steps`. Views come before, between and after them."""

    start: Node
    steps: list[Step]
    #: For each run of views, whether it transposes.
    transposes: list[bool]
    nodes: list[Node]


class Slope(NamedTuple):
    """What some steps multiply a gradient by. The factors and masks commute."""

    number: float
    operands: Counter[Hashable]

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "Slope":
        steps = [step for step in steps if step.kind is not Kind.ADD]
        number = math.prod(step.number for step in steps if step.operand is None)
        return cls(number, Counter(step.identity for step in steps if step.operand))

    def is_same(self, other: "Slope") -> bool:
        return self.operands == other.operands and math.isclose(self.number, other.number)


def is_linear(steps: Sequence[Step]) -> bool:
    return not any(step.kind is Kind.ADD or (step.fills and step.number) for step in steps)


def _factor(kind: Kind, operand: object, shape: tuple[int, ...]) -> list[Step] | None:
    if (number := number_of(operand)) is None:
        return [Step(kind, operand, 1, shape)] if isinstance(operand, Value) else None
    if not 0 < number < math.inf:
        return None
    return [Step(Kind.MULTIPLY, None, number if kind is Kind.MULTIPLY else 1 / number, shape)]


def _fill(kind: Kind, mask: Value, fill: object, shape: tuple[int, ...]) -> list[Step] | None:
    if (number := number_of(fill)) is not None:
        return [Step(kind, mask, number, shape)] if number < math.inf else None
    return [Step(kind, mask, 1, shape, fill)] if isinstance(fill, Value) and fill.type.numel == 1 else None


def _readings(node: Node) -> Iterator[tuple[object, list[Step] | None]]:
    """Each operand that may be the values, with what the node then does to them."""
    op, args, shape = node.op, node.args, node.outputs[0].type.shape
    if is_cast(node):
        yield args[0], []
    elif op in (aten.mul.Tensor, aten.mul.Scalar):
        yield from ((x, _factor(Kind.MULTIPLY, y, shape)) for x, y in (args, args[::-1]))
    elif op in (aten.div.Tensor, aten.div.Scalar):
        yield args[0], _factor(Kind.DIVIDE, args[1], shape)
    elif op in (aten.add.Tensor, aten.sub.Tensor) and len(node.operands) == 2:
        factor = node.kwargs.get("alpha", 1) * (1 if op is aten.add.Tensor else -1)
        for x, y in (args, args[::-1]) if factor == 1 else [args]:
            yield x, [Step(Kind.ADD, y, factor, shape)]
    elif op is aten.where.self:
        yield args[2], _fill(Kind.FILL, args[0], args[1], shape)
        yield args[1], _fill(Kind.FILL_UNLESS, args[0], args[2], shape)
    elif op in (aten.masked_fill.Scalar, aten.masked_fill.Tensor):
        yield args[0], _fill(Kind.FILL, args[1], args[2], shape)


def chain_to(value: Value, starts: Sequence[object], budget: int = _MOST_STEPS) -> Chain | None:
    """How `value` is made from the result of one of these operators, if it is."""
    base, views = behind(value)
    dtype: torch.dtype = base.type.dtype
    if (node := base.node) is None or not budget or not dtype.is_floating_point:
        return None
    if (transposed := is_transposed(base, views, value)) is None:
        return None
    if node.op in starts:
        return Chain(node, [], [transposed], views)
    for x, steps in _readings(node):
        if steps is None or not isinstance(x, Value) or x.type.shape != base.type.shape:
            continue
        if found := chain_to(x, starts, budget - 1):
            nodes = [*found.nodes, node, *views]
            return Chain(found.start, found.steps + steps, [*found.transposes, transposed], nodes)
    return None
