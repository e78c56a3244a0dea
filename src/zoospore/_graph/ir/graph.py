"""Types, values, nodes and graphs.

Values are immutable: the tracer turns writes in place into new values. A region is a closed graph; all
that it reads is an operand of its node or a constant.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.torch_private import OpOverload
from zoospore._graph.sizes.assumptions import Assumptions
from zoospore._graph.sizes.expressions import Size, hint

#: The device of a Python number.
_PYTHON = "python"
_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Effect(enum.Flag):
    """What a node does besides giving values."""

    NONE = 0
    WRITE = enum.auto()
    #: A draw is a pure function of its key, so it may be moved, repeated or dropped.
    RANDOM = enum.auto()
    PRINT = enum.auto()
    RAISE = enum.auto()
    COLLECTIVE = enum.auto()
    HOST = enum.auto()

    @property
    def is_observable(self) -> bool:
        """Such nodes are kept, and keep their order."""
        return self not in (Effect.NONE, Effect.RANDOM)


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """Strides without gaps; `order` lists the axes from outermost to innermost."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        size = shape[axis]
        step *= size if type(size) is Size else max(size, 1)
    return tuple(strides)


class TensorType(NamedTuple):
    """Sizes and strides may be `Size`s. ABSENT is false."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    strides: tuple[int, ...]
    device: str = "cpu"

    @classmethod
    def of(cls, tensor: torch.Tensor) -> TensorType:
        kind: TensorType | None = getattr(tensor, "symbolic_type", None)
        return kind or cls(tuple(tensor.shape), tensor.dtype, tensor.stride(), str(tensor.device))

    def __bool__(self) -> bool:
        return self.device != ABSENT.device

    @property
    def is_number(self) -> bool:
        """Whether this is a Python number, which only enters and leaves a graph."""
        return self.device == _PYTHON

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> list[int]:
        """The axes from outermost to innermost in memory."""
        return sorted(range(len(self.shape)), key=lambda axis: -hint(self.strides[axis]))

    @property
    def span(self) -> int:
        """The bytes from the first element to the end of the last."""
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.dtype.itemsize if self.numel else 0

    def laid_out_as(self, strides: Sequence[int]) -> bool:
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, strides, strict=True))

    @property
    def is_row_major(self) -> bool:
        return self.laid_out_as(dense_strides(self.shape))

    @property
    def is_dense(self) -> bool:
        return self.laid_out_as(dense_strides(self.shape, self.order))

    @property
    def is_broadcast(self) -> bool:
        return any(step == 0 and size != 1 for size, step in zip(self.shape, self.strides, strict=True))

    def contiguous(self, shape: Sequence[int] | None = None) -> TensorType:
        shape = self.shape if shape is None else tuple(shape)
        return TensorType(shape, self.dtype, dense_strides(shape), self.device)

    def stacked(self, count: int) -> TensorType:
        """Row-major, with a new first axis."""
        return self.contiguous((count, *self.shape))

    def __str__(self) -> str:
        if not self:
            return "None"
        if self.is_number:
            return next(kind.__name__ for kind, dtype in _NUMBER_DTYPES.items() if dtype is self.dtype)
        sizes = ", ".join(map(repr, self.shape))
        return f"{FROM_TORCH.get(self.dtype, self.dtype)}[{sizes}]"


#: The type of a result that an operator leaves out, such as a gradient that nobody asked for.
ABSENT = TensorType((0,), torch.uint8, (1,), "nowhere")


def number_type(kind: type) -> TensorType:
    """That of a Python number known only at run time, in the dtype that holds any of its kind."""
    return TensorType((), _NUMBER_DTYPES[kind], (), _PYTHON)


@dataclass(eq=False, slots=True)
class Value:
    """An input, a constant, or a result of `node`."""

    type: TensorType
    #: Left out of the text, which would otherwise follow every path through the graph.
    node: Node | None = field(default=None, repr=False)
    constant: torch.Tensor | None = None


class Origin(NamedTuple):
    """Where a node comes from: the user's line, the Cell and the MindSpore operator."""

    file: str = ""
    line: int = 0
    cell: str = ""
    operator: str = ""
    #: The `pipeline_stage` of that Cell, or of one around it.
    stage: int | None = None


@dataclass(frozen=True, eq=False)
class Operator:
    """One of our own operators. `run` evaluates it; those with regions have none."""

    name: str
    run: Callable[..., Any] | None = None
    effects: Effect = Effect.NONE

    def __str__(self) -> str:
        return self.name


Op = Operator | OpOverload


def values_in(arguments: Iterable[object]) -> Iterator[Value]:
    for argument in arguments:
        if isinstance(argument, Value):
            yield argument
        elif isinstance(argument, (list, tuple)):
            yield from values_in(argument)


def substitute(argument: Any, replace: Callable[[Value], Any]) -> Any:
    """`argument`, with each Value in it replaced."""
    if isinstance(argument, Value):
        return replace(argument)
    if type(argument) in (list, tuple):
        return type(argument)([substitute(item, replace) for item in argument])
    if type(argument) is dict:
        return {key: substitute(item, replace) for key, item in argument.items()}
    return argument


@dataclass(eq=False, slots=True)
class Node:
    op: Op
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: list[Value]
    origin: Origin
    effects: Effect = Effect.NONE
    regions: tuple[Graph, ...] = ()
    operands: list[Value] = field(init=False)

    def __post_init__(self) -> None:
        self.operands = [*values_in(self.args), *values_in(self.kwargs.values())]


@dataclass(eq=False)
class Graph:
    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]
    #: Graphs made from this one, such as its gradient, so that nested regions are derived only once.
    derived: dict[Hashable, Any] = field(default_factory=dict)
    #: See `Assumptions.lineage`. Without it, sizes that are equal by coincidence are guarded to stay so.
    lineage: Sequence[Assumptions] = ()

    @property
    def effects(self) -> Effect:
        combined = Effect.NONE
        for effects in {node.effects for node in self.nodes}:
            combined |= effects
        return combined

    def walk(self) -> Iterator[Node]:
        """Every node, those in regions too."""
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()
