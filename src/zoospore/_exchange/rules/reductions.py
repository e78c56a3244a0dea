"""Reductions, and operators along one axis."""

import math
from functools import partial
from typing import Any

import torch

from zoospore._exchange.rules.precision import in_float32
from zoospore._exchange.rules.table import RULES, rule
from zoospore._exchange.writer import Term, Writer
from zoospore._graph.ir.graph import TensorType


def _axes(x: Term, axes: Any) -> list[int]:
    given = [axes] if isinstance(axes, int) else axes or range(x.rank)
    return sorted(axis % x.rank for axis in given) if x.rank else []


def _over(how: str, x: Term, axes: list[int], keep: bool) -> Term:
    return x.writer.reduce(how, x, axes, keep) if axes else x


def _reduce(how: str, w: Writer, out: TensorType, x: Term, axes: Any = None, keepdim: bool = False) -> Term:
    wide = torch.int32 if out.dtype is torch.bool else out.dtype
    return _over(how, x.to(wide), _axes(x, axes), keepdim).to(out.dtype)


def _truth(how: str, w: Writer, out: TensorType, x: Term, axes: Any = None, keepdim: bool = False) -> Term:
    axes = [] if axes in ([], ()) else _axes(x, axes)
    return _over(how, x.to(torch.bool).to(torch.int32), axes, keepdim).to(out.dtype)


def _position(
    how: str, w: Writer, out: TensorType, x: Term, axis: int | None = None, keepdim: bool = False
) -> Term:
    ordered = x.to(torch.int32) if x.dtype is torch.bool else x
    if axis is None or not x.rank:
        return w.reshape(w.position_of(how, w.reshape(ordered, [-1]), 0), out.shape)
    found = w.position_of(how, ordered, axis % x.rank)
    return w.unsqueeze(found, axis % x.rank) if keepdim else found


def _extreme(how: str, w: Writer, out: TensorType, x: Term, axis: int, keepdim: bool = False) -> list[Term]:
    return [_reduce(how, w, out, x, axis, keepdim), _position(how, w, out, x, axis, keepdim)]


RULES |= {name: partial(_reduce, name.title()) for name in ("sum", "mean", "prod")}
RULES |= {"any": partial(_truth, "Max"), "all": partial(_truth, "Min")}
for _name in ("max", "min"):
    RULES |= dict.fromkeys([f"a{_name}", f"{_name}.default"], partial(_reduce, _name.title()))
    RULES |= {
        f"arg{_name}": partial(_position, _name.title()),
        f"{_name}.dim": partial(_extreme, _name.title()),
    }


@rule("var.correction")
@in_float32
def _variance(
    w: Writer, out: TensorType, x: Term, axes: Any = None, *, correction: Any = None, keepdim: bool = False
) -> Term:
    axes = _axes(x, axes)
    centred = x - _over("Mean", x, axes, True)
    variance = _over("Mean", centred * centred, axes, keepdim)
    if correction != 0:
        count = w.term(1, torch.float32)
        for axis in axes:
            count = count * x.shape[axis]
        variance = variance * (count / (count - (1 if correction is None else correction)).apply("relu"))
    return variance


@rule("var_mean.correction")
def _moments(w: Writer, out: TensorType, x: Term, axes: Any = None, **options: Any) -> list[Term]:
    mean = _over("Mean", x, _axes(x, axes), options.get("keepdim", False))
    return [_variance(w, out, x, axes, **options), mean]


@rule("std.correction")
@in_float32
def _deviation(w: Writer, out: TensorType, x: Term, axes: Any = None, **options: Any) -> Term:
    return _variance(w, out, x, axes, **options).apply("sqrt")


@rule("linalg_vector_norm")
@in_float32
def _norm(
    w: Writer, out: TensorType, x: Term, order: float = 2, axes: Any = None, keepdim: bool = False
) -> Term:
    axes, sizes = _axes(x, axes), x.to(out.dtype).apply("abs")
    if math.isinf(order):
        return _over("Max" if order > 0 else "Min", sizes, axes, keepdim)
    if order == 0:
        return _over("Sum", sizes.apply("eq", 0).apply("not").to(out.dtype), axes, keepdim)
    if order == 2:
        return _over("Sum", sizes * sizes, axes, keepdim).apply("sqrt")
    return _over("Sum", sizes.apply("pow", order), axes, keepdim).apply("pow", 1 / order)


@rule("logsumexp")
def _log_sum_exp(w: Writer, out: TensorType, x: Term, axes: Any, keepdim: bool = False) -> Term:
    axes, x = _axes(x, axes), x.to(out.dtype)
    most = _over("Max", x, axes, True)
    most = w.where(most.apply("abs").apply("eq", math.inf), 0, most, x.dtype)
    total = _over("Sum", (x - most).apply("exp"), axes, True).apply("log") + most
    return total if keepdim else _over("Sum", total, axes, False)


@rule("cumsum")
def _cumulative_sum(w: Writer, out: TensorType, x: Term, axis: int) -> Term:
    return w.cumulative_sum(x.to(out.dtype), axis % x.rank) if x.rank else x.to(out.dtype)


def _softmax(logarithm: bool, w: Writer, out: TensorType, x: Term, axis: int, _widened: bool) -> Term:
    if not x.rank:
        return w.reshape(w.softmax(w.reshape(x.to(out.dtype), [1]), 0, logarithm), [])
    return w.softmax(x.to(out.dtype), axis % x.rank, logarithm)


RULES |= {"_softmax": partial(_softmax, False), "_log_softmax": partial(_softmax, True)}
