"""The losses. Those of labels pick by position, as comparisons with constant positions."""

from functools import partial

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, always, define
from zoospore._graph.operators.indexing import has_bad_index
from zoospore._graph.rules.expression import Expr, positions
from zoospore._graph.rules.shapes import (
    Ints,
    broadcast,
    following,
    require,
    require_floats,
    resized,
    row_major,
)
from zoospore._graph.rules.sharding import Sharding, labelled, shape_of

#: How ATen's losses name their reductions.
_NONE, _MEAN, _SUM = 0, 1, 2


def _nll_types(
    rank: int, x: TensorType, labels: TensorType, weight: TensorType | None, reduction: int, ignored: int
) -> list[TensorType]:
    require_floats(x, weight)
    require(len(x.shape) == rank, labels.dtype is torch.int64, labels.shape == resized(x.shape, 1))
    require(not weight or weight.shape == x.shape[1:2])
    return [row_major(x, labels.shape if reduction == _NONE else ()), row_major(x, ())]


def _gradient_type(g: TensorType, x: TensorType, *_: object) -> TensorType:
    return row_major(x)


def _label_mask(x: Expr, labels: Expr, ignored: int) -> Expr:
    """For each sample, its class; nothing for an ignored one."""
    column = labels.apply("eq", ignored).select(labels.like(-1), labels).to(torch.int32).reshape([-1, 1])
    return column.apply("eq", positions(x, x.shape[1]))


def _nll_loss(
    out: TensorType, x: Expr, labels: Expr, weight: Expr | None, reduction: int, ignored: int
) -> list[Expr] | None:
    if len(x.shape) != 2 or weight is not None or labels.dtype is not torch.int64:
        return None
    counted = labels.apply("ne", ignored)
    valid = counted.apply("bitwise_not") + (labels >= 0) * (labels < x.shape[1])
    x.builder.emit(ops.CHECK, valid.reduce("amin", [0]).reshape([]).value, reason="a label is out of range")
    losses = _label_mask(x, labels, ignored).select(-x, 0).reduce("sum", [1])
    if reduction == _NONE:
        return [losses.without([1]), x.like(0)]
    total, count = losses.reduce("sum", [0]).reshape([]), counted.to(x.dtype).reduce("sum", [0]).reshape([])
    return [total / count if reduction == _MEAN else total, count]


def _nll_loss_backward(
    out: TensorType,
    g: Expr,
    x: Expr,
    labels: Expr,
    weight: Expr | None,
    reduction: int,
    ignored: int,
    count: Expr,
) -> Expr | None:
    if len(x.shape) != 2 or weight is not None or labels.dtype is not torch.int64:
        return None
    slope = g.reshape([-1, 1]) if reduction == _NONE else g / count if reduction == _MEAN else g
    return _label_mask(x, labels, ignored).select(-slope, 0)


def _nll_loss_as_sum(
    out: TensorType, x: Expr, labels: Expr, weight: Expr | None, reduction: int, ignored: int
) -> list[Expr] | None:
    # In half precision the sum could overflow where the mean does not.
    if reduction != _MEAN or x.dtype.itemsize < 4:
        return None
    total, count = x.call_for_all(aten.nll_loss_forward.default, labels, weight, _SUM, ignored)
    return [total / count, count]


def _nll_sharding(node: Node) -> Sharding | None:
    """The gradient, and any reduction but the mean, whose divisor is a sum over all rows."""
    is_forward = len(node.outputs) == 2
    scores, weight = node.args[not is_forward], node.args[3 - is_forward]
    if len(shape_of(scores)) != 2 or (is_forward and node.args[3] == _MEAN):
        return None
    return labelled(node, lambda value: [None] if value is weight else ["row", None][: len(shape_of(value))])


define(
    "nll_loss_forward",
    Record(
        types=partial(_nll_types, 2),
        may_raise=has_bad_index,
        decompose=_nll_loss,
        shard=_nll_sharding,
        for_sharding=_nll_loss_as_sum,
    ),
)
define("nll_loss_backward", Record(types=_gradient_type, decompose=_nll_loss_backward, shard=_nll_sharding))
define("nll_loss2d_forward", Record(types=partial(_nll_types, 4), may_raise=has_bad_index))
define("nll_loss2d_backward", Record(types=_gradient_type))
define("multi_margin_loss* multilabel_margin_loss*", Record(may_raise=has_bad_index))


def _distance_type(x: TensorType, target: TensorType, reduction: int = _MEAN) -> TensorType:
    require_floats(x, target)
    require(x.shape == target.shape)
    return following(x, x.shape, x.strides, target.strides) if reduction == _NONE else row_major(x, ())


def _distance_gradient_type(g: TensorType, x: TensorType, target: TensorType, *_: float) -> TensorType:
    require(x.shape == target.shape)
    return row_major(x)


def _robust_distance_shapes(
    x: TensorType, target: TensorType, reduction: int = _MEAN, *_: float
) -> list[Ints]:
    shape = broadcast(x.shape, target.shape)
    return [shape if reduction == _NONE else ()]


define("smooth_l1_loss huber_loss", Record(shapes=_robust_distance_shapes))
define(
    "smooth_l1_loss_backward huber_loss_backward",
    Record(shapes=lambda g, x, y, *_: [broadcast(x.shape, y.shape)]),
)
define("mse_loss", Record(types=_distance_type))
define("mse_loss_backward", Record(types=_distance_gradient_type))
# A probability may lie outside [0, 1].
define("binary_cross_entropy*", Record(may_raise=always))
