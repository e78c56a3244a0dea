"""Keys and values that a program repeats for each head of a group, and the sum that is their gradient."""

from typing import NamedTuple

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType, Value
from zoospore._graph.passes.patterns.edits import Draft, Uses
from zoospore._graph.passes.patterns.views import (
    REORDERING,
    Matrices,
    behind,
    moved,
    positions,
    with_last_axes_swapped,
)

aten = ops.aten


def _repeated_axis(node: Node) -> int | None:
    if node.op not in (ops.EXPAND, aten.repeat.default):
        return None
    before, after = node.args[0].type.shape, node.outputs[0].type.shape
    before = (1,) * (len(after) - len(before)) + before
    axes = [axis for axis, size in enumerate(after) if size != before[axis]]
    return axes[0] if len(axes) == 1 and before[axes[0]] == 1 else None


class Repeat(NamedTuple):
    source: Value
    times: int
    #: Where the elements of (batch, head, position, feature) are among the repeated ones.
    layout: TensorType

    @classmethod
    def of(cls, x: Matrices, batch: int, heads: int) -> "Repeat | None":
        base, views = behind(x.value)
        if base.node is None or (axis := _repeated_axis(base.node)) is None:
            return None
        whole = positions(base.type.shape)
        layout = moved(whole, views, [batch, heads, *x.value.type.shape[1:]])
        if layout is None or heads % whole.shape[axis] or layout.strides[1] != whole.strides[axis]:
            return None
        return cls(
            base.node.args[0], whole.shape[axis], with_last_axes_swapped(layout) if x.transposed else layout
        )

    @property
    def order(self) -> list[int]:
        return self.layout.order

    def heads(self, draft: Draft, source: Value) -> Value:
        """The source as (batch, head, position, feature)."""
        shape = [size // self.times if axis == 1 else size for axis, size in enumerate(self.layout.shape)]
        x = draft.reshape(source, [shape[axis] for axis in self.order])
        return draft.permute(x, [self.order.index(axis) for axis in range(4)])

    def gradient_sum(self, product: Node, transposed: bool, uses: Uses) -> list[Node] | None:
        """The nodes from a product for each head to the sum over each group, if nothing else reads them."""
        nodes = [product]
        while nodes[-1] is product or nodes[-1].op in REORDERING:
            users = uses.users[value := nodes[-1].outputs[0]]
            if len(users) != 1 or value in uses.results:
                return None
            nodes += users
        if nodes[-1].op is not aten.sum.dim_IntList or nodes[-1].kwargs.get("dtype"):
            return None
        terms, axes = nodes[-1].args[:2]
        x = moved(with_last_axes_swapped(self.layout) if transposed else self.layout, nodes, terms.type.shape)
        if x is None or not x.is_row_major:
            return None
        summed = [(x.shape[axis], x.strides[axis]) for axis in axes or () if x.shape[axis] > 1]
        return nodes if summed == [(self.times, self.layout.strides[1])] else None
