"""Picking one class of each row, and its gradient, as comparisons with the classes' positions.

These need no whole operand, and the gradient no longer seems to depend on the loss.
"""

from collections.abc import Callable

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import constant
from zoospore._graph.ir.graph import Node, Value
from zoospore._graph.passes.patterns.edits import Draft
from zoospore._graph.rules import expression
from zoospore._graph.sizes.expressions import hint

aten = ops.aten
_NONE, _MEAN = 0, 1


def _is_class(draft: Draft, labels: Value, like: Value, axis: int) -> Value:
    """`labels` has the rank of `like`, and size one along the axis."""
    kind = like.type
    shape = [size if at == axis else 1 for at, size in enumerate(kind.shape)]
    classes = expression.counted(draft.builder, kind.shape[axis], torch.int32, kind.device).reshape(shape)
    return draft(aten.eq.Tensor, draft.cast(labels, torch.int32), classes.value)


def _check(draft: Draft, labels: Value, classes: int) -> None:
    above, below = draft(aten.ge.Scalar, labels, 0), draft(aten.lt.Scalar, labels, classes)
    valid = draft(aten.all.default, draft(aten.logical_and.default, above, below))
    draft.builder.emit(ops.CHECK, valid, reason="a label is out of range")


def _picked(draft: Draft, x: Value, labels: Value, axis: int) -> Value:
    return draft(aten.sum.dim_IntList, draft.zero_unless(_is_class(draft, labels, x, axis), x), [axis], True)


def _labels(draft: Draft, labels: Value, ignored: int) -> tuple[Value, Value]:
    """With an axis for the classes and zero for those that are ignored; and which ones count."""
    labels = draft.reshape(labels, [labels.type.shape[0], 1, *labels.type.shape[1:]])
    counted = draft(aten.ne.Scalar, labels, ignored)
    return draft.zero_unless(counted, labels), counted


def _weighted(draft: Draft, x: Value, weight: Value | None, labels: Value, counted: Value) -> Value:
    if weight is not None:
        each = draft(aten.index_select.default, weight, 0, draft.reshape(labels, [labels.type.numel]))
        x = draft(aten.mul.Tensor, x, draft.reshape(each, labels.type.shape))
    return draft.zero_unless(counted, x)


def _nll_loss(draft: Draft, node: Node) -> list[Value]:
    x, given, weight, reduction, ignored = node.args
    labels, counted = _labels(draft, given, ignored)
    _check(draft, labels, x.type.shape[1])
    losses = _weighted(draft, draft(aten.neg.default, _picked(draft, x, labels, 1)), weight, labels, counted)
    one = constant(torch.ones((), dtype=x.type.dtype, device=x.type.device))
    if reduction == _NONE:
        return [draft.reshape(losses, given.type.shape), draft(aten.mul.Tensor, one, 0)]
    total, count = (
        draft(aten.sum.default, y) for y in (losses, _weighted(draft, one, weight, labels, counted))
    )
    return [draft(aten.div.Tensor, total, count) if reduction == _MEAN else total, count]


def _nll_loss_backward(draft: Draft, node: Node) -> list[Value]:
    g, x, given, weight, reduction, ignored, count = node.args
    labels, counted = _labels(draft, given, ignored)
    if reduction == _NONE:
        g = draft.reshape(g, labels.type.shape)
    elif reduction == _MEAN:
        g = draft(aten.div.Tensor, g, count)
    g = _weighted(draft, draft(aten.neg.default, g), weight, labels, counted)
    return [draft.zero_unless(_is_class(draft, labels, x, 1), g)]


def _indexed(draft: Draft, node: Node) -> list[Value] | None:
    x, axis, labels, *source = node.args
    shape = list(x.type.shape)
    classes, shape[axis] = shape[axis := axis % len(shape)], 1
    if any(y.type.shape != tuple(shape) for y in (labels, *source)):
        return None
    _check(draft, labels, classes)
    if not source:
        return [_picked(draft, x, labels, axis)]
    chosen = _is_class(draft, labels, x, axis)
    if node.op is aten.scatter.src:
        return [draft(aten.where.self, chosen, source[0], x)]
    return [draft(aten.add.Tensor, x, draft.zero_unless(chosen, source[0]))]


_RULES: dict[object, Callable[[Draft, Node], list[Value] | None]] = {
    **dict.fromkeys([aten.nll_loss_forward.default, aten.nll_loss2d_forward.default], _nll_loss),
    **dict.fromkeys([aten.nll_loss_backward.default, aten.nll_loss2d_backward.default], _nll_loss_backward),
    **dict.fromkeys([aten.gather.default, aten.scatter.src, aten.scatter_add.default], _indexed),
}


def compare_labels(draft: Draft, node: Node, least: int) -> None:
    """Replaces the node, if it picks from or puts into at least this many floats."""
    if (rule := _RULES.get(node.op)) is None:
        return
    kind = node.args[rule is _nll_loss_backward].type
    if hint(kind.numel) < least or len(kind.shape) < 2 or not kind.dtype.is_floating_point:
        return
    draft.builder.origin = node.origin
    if results := rule(draft, node):
        draft.put(node, *results)
