"""Along which axes an operator can work on slices, written as for `einsum`.

Axes with one label are split alike, and None has to stay whole. A result that lacks a split label is a
partial sum. An operator without a rule gets whole operands, which is always right.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from zoospore._graph.ir.graph import Node, Value

Labels = Sequence[Hashable]


class Sharding(NamedTuple):
    operands: Sequence[Labels]
    results: Sequence[Labels]
    #: The position of an argument that gives the shape of the result.
    shape_at: int | None = None
    #: Whether partial results are means rather than sums.
    averages: bool = False
    #: A label whose positions matter, and the node's keywords for a slice that begins at a position.
    shifted: tuple[Hashable, Callable[[int], Mapping[str, object]]] | None = None
    #: For each result that is a gradient, the operand whose split it takes once its partial sums are joined.
    mirrors: Sequence[int] = ()


def shape_of(value: Value) -> tuple[int, ...]:
    return value.type.shape if value.type else ()


def argument_of(node: Node, at: int, name: str, default: object = None) -> Any:
    return node.args[at] if len(node.args) > at else node.kwargs.get(name, default)


def labelled(node: Node, labels: Callable[[Value], Labels]) -> Sharding:
    return Sharding([*map(labels, node.operands)], [*map(labels, node.outputs)])


def _broadcast(value: Value, labels: Labels, shape: Sequence[int]) -> Labels:
    own = shape_of(value)
    first = len(shape) - len(own)
    return [labels[first + at] if size == shape[first + at] else None for at, size in enumerate(own)]


def along(node: Node, *whole: int) -> Sharding:
    """Each position is computed on its own, apart from the axes in `whole`."""
    shape = shape_of(node.outputs[0])
    labels = [None if dim in whole or dim - len(shape) in whole else dim for dim in range(len(shape))]
    return Sharding(
        [_broadcast(value, labels, shape) for value in node.operands], [labels] * len(node.outputs)
    )


def by_sample(node: Node) -> Sharding:
    """Only the first axis, which all operands and results share."""
    return labelled(node, lambda value: [0, *[None] * (len(shape_of(value)) - 1)])
