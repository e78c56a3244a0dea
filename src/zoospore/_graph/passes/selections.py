"""The label losses, which pick by position, as comparisons with constant positions."""

import math
from typing import Any

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import constant
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.passes.decompositions import Decomposition
from zoospore._graph.passes.expression import Expr

_NONE, _MEAN = 0, 1


def positions(like: Expr, *shape: int, dtype: torch.dtype = torch.int32) -> Expr:
    flat = torch.arange(math.prod(shape), dtype=dtype, device=like.value.type.device)
    return Expr(like.builder, constant(flat.view(shape)))


def _label_mask(x: Expr, labels: Expr, ignored: int) -> Expr:
    """For each sample, its class; nothing for an ignored one."""
    column = labels.apply("eq", ignored).select(labels.like(-1), labels).to(torch.int32).reshape([-1, 1])
    return column.apply("eq", positions(x, x.shape[1]))


def _nll_loss(out: TensorType, x: Expr, labels: Expr, weight: Any, reduction: int, ignored: int) -> Any:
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
    out: TensorType, g: Expr, x: Expr, labels: Expr, weight: Any, reduction: int, ignored: int, count: Expr
) -> Expr | None:
    if len(x.shape) != 2 or weight is not None or labels.dtype is not torch.int64:
        return None
    share = g.reshape([-1, 1]) if reduction == _NONE else g / count if reduction == _MEAN else g
    return _label_mask(x, labels, ignored).select(-share, 0)


LOSSES: dict[str, Decomposition] = {"nll_loss_forward": _nll_loss, "nll_loss_backward": _nll_loss_backward}
