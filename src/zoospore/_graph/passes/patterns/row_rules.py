"""How each operator that works row by row runs on a block of rows."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Value
from zoospore._graph.passes.patterns.rows import Block, Matrix, Rows, padded, slice_of
from zoospore._graph.passes.patterns.views import RESHAPING, is_elementwise

aten = ops.aten
Known = Mapping[Value, Rows]
#: The position of the axis among the arguments of each; the tensors come before it.
SOFTMAXES = {
    aten._softmax.default: 1,
    aten._log_softmax.default: 1,
    aten._softmax_backward_data.default: 2,
    aten._log_softmax_backward_data.default: 2,
}
_SUMS = (aten.sum.dim_IntList, aten.sum.default)
#: For each that can go in two steps, its form with a list of axes.
_REDUCTIONS = {
    **dict.fromkeys(_SUMS, aten.sum.dim_IntList),
    **dict.fromkeys([aten.mean.dim, aten.mean.default], aten.mean.dim),
    **{op: op for op in (aten.amax.default, aten.amin.default, aten.logsumexp.default)},
}
_SEARCHES = (aten.max.dim, aten.min.dim, aten.argmax.default, aten.argmin.default)


class Carried(NamedTuple):
    """A node whose results are again in blocks."""

    rows: Rows
    run: Callable[[Block], Value | list[Value]]


class Gathered(NamedTuple):
    """A node whose result is whole: `finish` makes it from what `run` gives for each block.

    `run` also gets what it gave for the block before, so that it can keep a sum.
    """

    run: Callable[[Block, Value | None], Value]
    finish: Callable[[Matrix, list[Value]], Value]
    #: The elements of that sum.
    accumulated: int = 0


Rule = Carried | Gathered


def _broadcast(value: Value, rows: Rows, shape: tuple[int, ...]) -> Rows | None:
    own = padded(value.type.shape, len(shape))
    wider = [axis for axis, size in enumerate(shape) if size != own[axis]]
    if rows.axis is not None:
        return None if wider else rows._replace(axis=rows.axis + len(shape) - len(value.type.shape))
    return None if wider[1:] else rows._replace(axis=wider[0] if wider else None)


def _elementwise(node: Node, known: Known) -> Rule | None:
    found = {_broadcast(x, known[x], node.outputs[0].type.shape) for x in node.operands if x in known}
    if len(found) > 1 or (rows := found.pop()) is None:
        return None
    return Carried(rows, lambda block: block.elementwise(node, rows))


def _view(node: Node, rows: Rows) -> Rule | None:
    x = node.args[0]
    if node.op is ops.PERMUTE:
        moved = rows.permuted(x.type.shape, node.args[1])
    else:
        moved = rows.reshaped(x.type.shape, node.outputs[0].type.shape)
    return moved and Carried(moved, lambda block: block.values[x])


def _slice(node: Node, rows: Rows) -> Rule | None:
    x, shape = node.args[0], node.outputs[0].type.shape
    axis, start, stop, step = slice_of(node)
    if axis == rows.axis:
        return Carried(
            rows,
            lambda block: block.draft(
                node.op,
                block.values[x],
                *([] if node.op is ops.SLICE else [[block.stop - block.start, shape[axis]]]),
                *(1, start, stop, step),
            ),
        )
    if step != 1:
        return None
    if node.op is ops.SLICE or x.type.shape == shape:
        part = rows.sliced(x.type.shape, axis, start, stop) if node.op is ops.SLICE else rows
        return part and Carried(part, lambda block: block.values[x])
    if (whole := Rows(rows.axis)).sliced(shape, axis, start, stop) != rows:
        return None
    return Carried(whole, lambda block: block.zero_outside(block.values[x], rows.part))


def _softmax(node: Node, known: Known) -> Rule | None:
    at = SOFTMAXES[node.op]
    found = {known[x] for x in node.operands if x in known}
    rows = found.pop()
    if found or rows.axis != node.args[at] % max(len(node.args[0].type.shape), 1):
        return None
    return Carried(
        rows,
        lambda block: block.draft(
            node.op, *(block.full(x, rows) for x in node.args[:at]), 1, *node.args[at + 1 :]
        ),
    )


def _added(block: Block, total: Value | None, term: Value) -> Value:
    """In float32 or wider. The barrier keeps the additions from fusing, for which every term would wait."""
    draft = block.draft
    term = draft.cast(term, torch.promote_types(term.type.dtype, torch.float32))
    if total and total.node and total.node.op is aten.add.Tensor:
        total = draft(ops.BARRIER, total)
    return draft(aten.add.Tensor, total, term) if total else term


def _last(node: Node) -> Callable[[Matrix, list[Value]], Value]:
    kind = node.outputs[0].type
    return lambda whole, sums: whole.draft.reshape(whole.draft.cast(sums[-1], kind.dtype), kind.shape)


def _reduction(node: Node, rows: Rows) -> Rule | None:
    x, shape, kwargs = node.args[0], node.args[0].type.shape, node.kwargs
    given = (node.args[1:] or [None])[0]
    if rows.axis is None or not kwargs.keys() <= {"dtype"}:
        return None
    if node.op in _SEARCHES:
        if given is None or given % len(shape) != rows.axis:
            return None
        return Carried(Rows(None, rows.part), lambda b: b.draft.builder.emit(node.op, b.values[x], 1, True))
    axes = {axis % len(shape) for axis in given or range(len(shape))}
    others = {axis for axis in axes if axis != rows.axis and shape[axis] > 1}

    def by_row(block: Block) -> Value:
        return block.draft(_REDUCTIONS[node.op], block.values[x], [1], True, **kwargs)

    def rest(whole: Matrix, blocks: list[Value]) -> Value:
        sizes = [1 if axis == rows.axis else size for axis, size in enumerate(shape)]
        return whole.draft(
            node.op, whole.draft.reshape(whole.joined(blocks, rows.part), sizes), *node.args[1:]
        )

    if rows.axis in axes:
        return Gathered(lambda b, _: by_row(b), rest) if others else Carried(Rows(None, rows.part), by_row)
    is_total = math.prod(shape[axis] for axis in others) * shape[rows.axis] == x.type.numel
    if node.op not in _SUMS or not is_total or not x.type.dtype.is_floating_point:
        return None

    def by_column(block: Block, total: Value | None) -> Value:
        terms = block.zero_outside(block.values[x], rows.part)
        terms = block.draft.cast(terms, torch.promote_types(x.type.dtype, torch.float32))
        return _added(block, total, block.draft(aten.sum.dim_IntList, terms, [0]))

    return Gathered(by_column, _last(node), shape[rows.axis])


def _product(node: Node, known: Known) -> Rule | None:
    side = int(node.args[0] not in known)
    x, other = node.args[side], node.args[1 - side]
    rows = known[x]
    if other in known or rows.axis is None or rows.part:
        return None

    def across(block: Block, _: Value | None) -> Value:
        return block.draft(aten.mm.default, block.values[x], block.draft.permute(other, (side, 1 - side)))

    def over_rows(block: Block, total: Value | None) -> Value:
        draft, factors = block.draft, [block.values[x], block.full(other, Rows(1 - side))]
        left, right = factors[::-1] if side else factors
        left = draft.permute(left, (1, 0))
        if total and total.type.dtype is left.type.dtype:
            return draft(aten.addmm.default, total, left, right)
        return _added(block, total, draft(aten.mm.default, left, right))

    if rows.axis == side:
        return Gathered(over_rows, _last(node), node.outputs[0].type.numel)
    return Gathered(across, lambda whole, ys: whole.draft.permute(whole.joined(ys, None), (side, 1 - side)))


def rule_for(node: Node, known: Known) -> Rule | None:
    """For a node with an operand whose rows are known; None if it does not work row by row."""
    if node.op in SOFTMAXES:
        return _softmax(node, known)
    if node.op is aten.mm.default:
        return _product(node, known)
    if node.op in (*RESHAPING, ops.PERMUTE):
        return _view(node, known[node.args[0]])
    if node.op in (ops.SLICE, aten.slice_backward.default):
        return _slice(node, known[node.args[0]])
    if node.op in _REDUCTIONS or node.op in _SEARCHES:
        return _reduction(node, known[node.args[0]])
    return _elementwise(node, known) if node.op is ops.EXPAND or is_elementwise(node) else None
