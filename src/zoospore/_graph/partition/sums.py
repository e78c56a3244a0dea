"""Operators that hide a sum over the batch or the terms, written so that each rank can add up its part."""

from collections.abc import Callable
from typing import Any

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder, constant
from zoospore._graph.ir.graph import Node, Value
from zoospore._graph.partition.rules import MEAN, SUM
from zoospore._graph.passes.expression import Expr

aten = ops.aten


def _addmm(builder: Builder, bias: Value, left: Value, right: Value) -> Any:
    """A bias is added once, after the partial products have been summed."""
    return builder.emit(aten.add.Tensor, builder.emit(aten.mm.default, left, right), bias)


def _nll_loss(builder: Builder, x: Value, labels: Value, weight: Any, reduction: int, ignored: int) -> Any:
    # In half precision the sum could overflow where the mean does not.
    if reduction != MEAN or x.type.dtype.itemsize < 4:
        return None
    total, count = builder.emit(aten.nll_loss_forward.default, x, labels, weight, SUM, ignored)
    return [builder.emit(aten.div.Tensor, total, count), count]


def _all(builder: Builder, x: Value) -> Any:
    if x.type.dtype is not torch.bool or not x.type.shape:
        return None
    misses = builder.emit(aten.sum.dim_IntList, builder.emit(aten.logical_not.default, x), None)
    return builder.emit(aten.eq.Scalar, misses, 0)


class _Channels:
    """The arithmetic of batch normalisation, in at least single precision."""

    def __init__(self, builder: Builder, x: Value) -> None:
        self.builder, self.dtype = builder, torch.promote_types(x.type.dtype, torch.float32)
        self.axes = [0, *range(2, len(x.type.shape))]
        self.x = self.wide(x)
        self.count = self.x.count(self.axes)

    def wide(self, value: Value) -> Expr:
        return Expr(self.builder, value).to(self.dtype)

    def vector(self, value: Value) -> Expr:
        return self.wide(value).reshape([1, self.x.shape[1], *[1] * (len(self.axes) - 1)])

    def total(self, x: Expr) -> Expr:
        return Expr(self.builder, self.builder.emit(aten.sum.dim_IntList, x.value, self.axes, True))

    def inverse_deviation(self, variance: Expr, eps: float) -> Expr:
        return Expr(self.builder, self.builder.emit(aten.rsqrt.default, (variance + eps).value))


def _batch_norm(builder: Builder, x: Value, weight: Any, bias: Any, *rest: Any) -> Any:
    """Both forms: with `training`, the functional one also gives the new running statistics."""
    (*running, training, momentum, eps), channels = rest, _Channels(builder, x)
    if channels.count < 2:
        return None
    if training:
        mean = channels.total(channels.x) / channels.count
        centred = channels.x - mean
        variance = channels.total(centred * centred) / channels.count
    else:
        mean, variance = map(channels.vector, running)
        centred = channels.x - mean
    scale = channels.inverse_deviation(variance, eps)
    y = centred * (scale if weight is None else scale * channels.vector(weight))
    y = y if bias is None else y + channels.vector(bias)
    if not training:
        # No gradient reads the saved statistics then, and their shape depends on the device.
        return [y, None, None]
    news = zip(running, (mean, variance * (channels.count / (channels.count - 1))), strict=True)
    return [
        y,
        mean,
        scale,
        *(new * momentum + channels.vector(old) * (1 - momentum) for old, new in news if old),
    ]


def _batch_norm_backward(builder: Builder, gradient: Value, x: Value, weight: Any, *rest: Any) -> Any:
    (*statistics, training, eps, _), channels = rest, _Channels(builder, x)
    mean, spread = map(channels.vector, statistics[2:] if training else statistics[:2])
    scale = spread if training else channels.inverse_deviation(spread, eps)
    g, normed = channels.wide(gradient), (channels.x - mean) * scale
    of_bias, of_weight = channels.total(g), channels.total(g * normed)
    if training:
        g = g - of_bias / channels.count - normed * (of_weight / channels.count)
    return [g * (scale if weight is None else scale * channels.vector(weight)), of_weight, of_bias]


_FORMS: dict[Any, Callable[..., Any]] = {
    aten.addmm.default: _addmm,
    aten.all.default: _all,
    aten.nll_loss_forward.default: _nll_loss,
    aten.native_batch_norm.default: _batch_norm,
    aten._native_batch_norm_legit_functional.default: _batch_norm,
    aten.native_batch_norm_backward.default: _batch_norm_backward,
}


def as_sums(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A rule for `rewrite`."""
    if node.op not in _FORMS or kwargs or any(value.type.symbol for value in node.operands):
        return None
    results = _FORMS[node.op](builder, *args)
    if not isinstance(results, list):
        return results

    def typed(result: Any, kind: Any) -> Any:
        if result is None:
            return builder.emit(
                ops.EXPAND, constant(torch.zeros((), dtype=kind.dtype, device=kind.device)), list(kind.shape)
            )
        return result.to(kind.dtype).reshape(kind.shape).value if isinstance(result, Expr) else result

    return [old.type and typed(new, old.type) for old, new in zip(node.outputs, results, strict=False)]
