"""Where the rows of a matrix lie in the values made from it, and a block of those rows as a matrix again."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Value, substitute
from zoospore._graph.ir.views import slice_bounds
from zoospore._graph.passes.patterns.edits import Draft
from zoospore._graph.passes.patterns.views import RESHAPING, is_elementwise
from zoospore._graph.rules.expression import counted
from zoospore._graph.sizes.expressions import hint, is_surely

aten = ops.aten
Shape = tuple[int, ...]


class Part(NamedTuple):
    """A slice of the rows, taken when they had this shape. A block still has every row."""

    shape: Shape
    axis: int
    start: int
    stop: int


class Rows(NamedTuple):
    """A row runs along `axis`, or is one element. The other axes count the rows, in row-major order."""

    axis: int | None
    part: Part | None = None

    def counting(self, shape: Shape) -> Shape:
        return tuple(size for axis, size in enumerate(shape) if axis != self.axis)

    def width(self, shape: Shape) -> int:
        return 1 if self.axis is None else shape[self.axis]

    def reshaped(self, before: Shape, after: Shape) -> "Rows | None":
        if self.axis is None:
            return self
        wanted = math.prod(before[: self.axis]), before[self.axis]
        axes = (axis for axis, size in enumerate(after) if (math.prod(after[:axis]), size) == wanted)
        return next((self._replace(axis=axis) for axis in axes), None)

    def permuted(self, before: Shape, order: Sequence[int]) -> "Rows | None":
        others = [axis for axis in order if axis != self.axis and before[axis] > 1]
        if others != sorted(others):
            return None
        return self if self.axis is None else self._replace(axis=list(order).index(self.axis))

    def sliced(self, whole: Shape, axis: int, start: int | None, stop: int | None) -> "Rows | None":
        """The rows that a slice leaves out are computed all the same, so they have to be few."""
        first, last = slice_bounds(whole[axis], start, stop)
        if is_surely(last - first, whole[axis]):
            return self
        if self.axis is None or self.part or 4 * hint(last - first) < 3 * hint(whole[axis]):
            return None
        part = Part(self.counting(whole), axis - (axis > self.axis), first, last)
        return self._replace(part=part)


def padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def slice_of(node: Node) -> tuple[int, int | None, int | None, int]:
    """The axis, start, stop and step of a slice or of its gradient."""
    given = list(node.args[1 if node.op is ops.SLICE else 2 :])
    axis, start, stop, step = given + [0, None, None, 1][len(given) :]
    return axis % len(node.outputs[0].type.shape), start, stop, step


class Matrix:
    """Whole values with the rows of a product of this size, to and from the form (row, element)."""

    def __init__(self, draft: Draft, count: int, width: int) -> None:
        self.draft, self.count, self.width = draft, count, width
        self._made: dict[tuple[Value, Shape, Rows] | Part, Value] = {}

    def _all_rows(self, x: Value, part: Part) -> Value:
        width, shape = x.type.shape[1], list(part.shape)
        shape[part.axis] = part.stop - part.start
        x = self.draft.reshape(x, [*shape, width])
        x = self.draft(aten.slice_backward.default, x, [*part.shape, width], *part[1:], 1)
        return self.draft.reshape(x, [self.count, width])

    def of(self, value: Value, shape: Shape, rows: Rows) -> Value:
        """For a value that broadcasts to `shape`. It keeps a size of one where it can."""
        if (key := (value, shape, rows)) not in self._made:
            draft, own = self.draft, padded(value.type.shape, len(shape))
            width, x = rows.width(own), draft.reshape(value, own)
            if math.prod(own) == width:
                x = draft.reshape(x, [1, width])
            else:
                order = sorted(range(len(shape)), key=lambda axis: axis == rows.axis)
                x = draft.permute(x, order)
                x = draft.expand(x, rows.counting(shape) + (width,) * (rows.axis is not None))
                x = draft.reshape(x, [x.type.numel // width, width])
                x = self._all_rows(x, rows.part) if rows.part else x
            self._made[key] = x
        return self._made[key]

    def is_in(self, part: Part, device: str) -> Value:
        if part not in self._made:
            draft, size = self.draft, part.shape[part.axis]
            shape = [size if axis == part.axis else 1 for axis in range(len(part.shape))]
            places = counted(draft.builder, size, torch.int32, device).reshape(shape)
            kept = (places >= part.start) * (places < part.stop)
            self._made[part] = kept.expand(part.shape).reshape([self.count, 1]).value
        return self._made[part]

    def joined(self, blocks: Sequence[Value], part: Part | None) -> Value:
        x = self.draft(aten.cat.default, list(blocks), 0)
        if part is None:
            return x
        return self.draft(ops.SLICE, self.draft.reshape(x, [*part.shape, x.type.shape[1]]), *part[1:])


class Block:
    """Some rows of the values. `values` has those that are computed from the block's own product."""

    def __init__(self, whole: Matrix, start: int, stop: int) -> None:
        self.whole, self.draft, self.start, self.stop = whole, whole.draft, start, stop
        self.values: dict[Value, Value] = {}
        self._others: dict[tuple[Value, Shape, Rows], Value] = {}

    def cut(self, x: Value) -> Value:
        return x if x.type.shape[0] == 1 else self.draft(ops.SLICE, x, 0, self.start, self.stop)

    def read(self, value: Value, shape: Shape, rows: Rows) -> Value:
        """The block of an operand that broadcasts to `shape`. Either size of the result may be one."""
        if value in self.values or not value.type.shape:
            return self.values.get(value, value)
        if (key := (value, shape, rows)) not in self._others:
            is_whole = value.type.shape == shape and 2 * hint(rows.width(shape)) >= hint(self.whole.width)
            found = self._made_again(value.node, rows) if value.node and is_whole else None
            self._others[key] = found or self.cut(self.whole.of(value, shape, rows))
        return self._others[key]

    def full(self, value: Value, rows: Rows) -> Value:
        return self.expanded(self.read(value, value.type.shape, rows), rows.width(value.type.shape))

    def expanded(self, x: Value, width: int) -> Value:
        return self.draft.expand(x, [self.stop - self.start, width])

    def elementwise(self, node: Node, rows: Rows) -> Value:
        shape = node.outputs[0].type.shape
        if node.op is ops.EXPAND:
            x = self.read(node.args[0], shape, rows)
        else:
            args, kwargs = substitute((node.args, node.kwargs), lambda value: self.read(value, shape, rows))
            kwargs.pop("memory_format", None)
            x = self.draft(node.op, *args, **kwargs)
        return self.expanded(x, rows.width(shape))

    def zero_outside(self, x: Value, part: Part | None) -> Value:
        return self.draft.zero_unless(self.cut(self.whole.is_in(part, x.type.device)), x) if part else x

    def _made_again(self, node: Node, rows: Rows) -> Value | None:
        """A value as wide as the product, such as one-hot labels, need not be whole either."""
        if not node.operands or len(node.outputs) > 1:
            return None
        shape, source, earlier = node.outputs[0].type.shape, node.operands[0], None
        if node.op in RESHAPING:
            earlier = rows.reshaped(shape, source.type.shape)
        elif node.op is ops.PERMUTE:
            earlier = rows.permuted(shape, [list(node.args[1]).index(axis) for axis in range(len(shape))])
        elif node.op is ops.EXPAND or is_elementwise(node):
            return self.elementwise(node, rows)
        elif node.op is aten.slice_backward.default:
            axis, start, stop, step = slice_of(node)
            if step == 1 and axis != rows.axis and (earlier := rows.sliced(shape, axis, start, stop)):
                return self.zero_outside(self.full(source, earlier), None if rows.part else earlier.part)
        return earlier and self.full(source, earlier)
