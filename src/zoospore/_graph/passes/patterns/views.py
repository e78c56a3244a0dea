"""Follows values through views and copies, of which a trace makes new ones for each use."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Operator, TensorType, Value, dense_strides
from zoospore._graph.ir.inference import signature
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.ir.records import record_of
from zoospore._graph.ir.views import view_type

aten = ops.aten
#: These keep the elements in their row-major order.
RESHAPING = (ops.RESHAPE, ops.COPY, aten.clone.default)
#: These keep every element.
REORDERING = (*RESHAPING, ops.PERMUTE)


def is_cast(node: Node) -> bool:
    return node.op is aten._to_copy.default and node.args[0].type.device == node.outputs[0].type.device


def is_elementwise(node: Node) -> bool:
    if isinstance(node.op, Operator) or len(node.outputs) != 1 or node.effects:
        return False
    return (record_of(node.op).is_elementwise or is_cast(node)) and not may_raise(node)


_VIEW = ops.aten.view.default


def behind(value: Value, operators: Sequence[object] = REORDERING) -> tuple[Value, list[Node]]:
    """The value that this one is made from by such operators, and their nodes in order."""
    nodes = []
    while value.node is not None and value.node.op in operators:
        nodes.append(value.node)
        value = value.node.args[0]
    return value, nodes[::-1]


def identity(value: Value) -> Hashable:
    """Equal for two values that are the same views of one value."""
    base, nodes = behind(value, (*REORDERING, ops.EXPAND, ops.SLICE, ops.SELECT))
    x = base.constant
    source = base if x is None else repr(x.item()) if x.numel() == 1 else (x.data_ptr(), base.type)
    return source, tuple((node.op, signature(node.args[1:], id)) for node in nodes)


def positions(shape: Sequence[int]) -> TensorType:
    """A type whose strides show where views take the elements of a value."""
    return TensorType(tuple(shape), torch.uint8, dense_strides(shape))


def moved(x: TensorType, nodes: Sequence[Node], shape: Sequence[int]) -> TensorType | None:
    """`x` after these nodes and a last reshape; None if no strides can say where its elements are."""
    try:
        for node in nodes:
            if node.op is ops.PERMUTE:
                x = view_type(ops.PERMUTE, view_type(_VIEW, x, node.args[0].type.shape), node.args[1])
        return view_type(_VIEW, x, shape)
    except RuntimeError:
        return None


def with_last_axes_swapped(x: TensorType) -> TensorType:
    return view_type(ops.aten.transpose.int, x, -2, -1)


def is_transposed(base: Value, nodes: Sequence[Node], value: Value) -> bool | None:
    """Whether the nodes transpose each matrix of `base`, or leave it as it is. None if they do neither."""
    before, after = base.type.shape[-2:], value.type.shape[-2:]
    if len(before) == len(after) == 2:
        if before == after and all(node.op is not ops.PERMUTE for node in nodes):
            return False
        if (x := moved(positions(base.type.shape), nodes, value.type.shape)) is not None:
            if before == after and x.is_row_major:
                return False
            if before == after[::-1] and with_last_axes_swapped(x).is_row_major:
                return True
    return None


class Matrices(NamedTuple):
    """A factor of a batched product: `value`, or its transpose."""

    value: Value
    transposed: bool = False

    @classmethod
    def of(cls, value: Value) -> "Matrices":
        node = value.node
        if node is not None and node.op is ops.PERMUTE and list(node.args[1]) == [0, 2, 1]:
            return cls.of(node.args[0]).flipped()
        return cls(value)

    def flipped(self, flip: bool = True) -> "Matrices":
        return Matrices(self.value, self.transposed != flip)

    def is_same(self, other: "Matrices") -> bool:
        return self.transposed == other.transposed and identity(self.value) == identity(other.value)
