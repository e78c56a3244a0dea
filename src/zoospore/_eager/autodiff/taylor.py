"""Derivatives of higher order along a curve, and linear approximations."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.autodiff.gradients import Function, jvp
from zoospore._eager.tensor.tensor import Tensor

Tensors = Tensor | Sequence[Tensor]


def _payloads(operator: str, value: Tensors, argument: str) -> list[torch.Tensor]:
    items = value if isinstance(value, tuple | list) else [value]
    return [promotion.as_float(unwrap(operator, item, argument)) for item in items]


def _on_curve(point: torch.Tensor, derivatives: torch.Tensor, time: torch.Tensor) -> Tensor:
    """The polynomial in `time` that starts at `point` with these derivatives, by Horner's rule."""
    offset = torch.zeros_like(point)
    for order in range(len(derivatives), 0, -1):
        offset = (offset + derivatives[order - 1].to(point.dtype)) * (time / order).to(point.dtype)
    return wrap(point + offset)


def _expand(fn: Function, points: list[torch.Tensor], series: list[torch.Tensor], order: int) -> list[Any]:
    """What `fn` gives at the start of the curves, and then its derivatives up to `order`."""

    def up_to(order: int, time: Tensor) -> list[Any]:
        if not order:
            curves = zip(points, series, strict=True)
            return [staging.callee(fn)(*(_on_curve(*curve, time._data) for curve in curves))]
        values, derivatives = jvp(
            lambda time: up_to(order - 1, time), time, wrap(torch.ones_like(time._data))
        )
        return [values[0], *derivatives]

    return up_to(order, wrap(points[0].new_zeros((), dtype=torch.float64)))


def _listed(outputs: Any) -> Any:
    return list(outputs) if isinstance(outputs, tuple) else outputs


def jet(fn: Function, primals: Tensors, series: Tensors) -> tuple[Any, Any]:
    """The outputs of `fn` and their derivatives, given those of the inputs, stacked by order from 1."""
    points, curves = _payloads("jet", primals, "primals"), _payloads("jet", series, "series")
    order = len(curves[0]) if curves and curves[0].ndim else 0
    if not order or [curve.shape for curve in curves] != [(order, *point.shape) for point in points]:
        raise ValueError("For 'jet', each series must stack the same number of derivatives of its primal.")
    outputs, *derivatives = _expand(fn, points, curves, order)
    if isinstance(outputs, Tensor):
        return outputs, _stacked(derivatives)
    return list(outputs), [_stacked(column) for column in zip(*derivatives, strict=True)]


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    return wrap(torch.stack([tensor._data for tensor in tensors]))


def derivative(fn: Function, primals: Tensors, order: int) -> tuple[Any, Any]:
    """The outputs of `fn`, and their derivative of one order as all inputs grow at the rate 1."""
    points = _payloads("derivative", primals, "primals")
    rates = [torch.ones_like(point)[None] for point in points]
    expansion = _expand(fn, points, rates, checks.integer("derivative", "order", order, 1))
    return _listed(expansion[0]), _listed(expansion[-1])


def linearize(fn: Function, inputs: Tensors) -> tuple[Any, Callable[[Tensors], Any]]:
    """The outputs of `fn`, and a function from directions of the inputs to those of the outputs."""
    points = [wrap(point) for point in _payloads("linearize", inputs, "inputs")]
    return staging.callee(fn)(*points), lambda tangents: jvp(fn, points, tangents)[1]
