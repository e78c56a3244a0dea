"""Activation functions and their gradients."""

import math
from collections.abc import Callable

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.operators.arithmetic import export_log1p
from zoospore._graph.rules.expression import Expr, in_result_dtype
from zoospore._graph.rules.precision import in_float32, with_exact_operands
from zoospore._graph.rules.shapes import Ints, require, resized, shape_of_second
from zoospore._graph.rules.writer import ExportRule, Operand, Term, Writer

_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def _formula(formula: Callable[..., Expr], export: ExportRule | None = None) -> Record:
    return Record(is_elementwise=True, decompose=in_result_dtype(formula), export=export)


def _export_relu(w: Writer, out: TensorType, x: Term) -> Term:
    return x.apply("relu") if x.dtype.is_floating_point else x.apply("maximum", 0)


@with_exact_operands
def _export_leaky_relu(w: Writer, out: TensorType, x: Term, slope: Operand = 0.01) -> Term:
    return w.where(x.apply("gt", 0), x, x * slope, x.dtype)


def _export_threshold(w: Writer, out: TensorType, x: Term, threshold: float, value: float) -> Term:
    return w.where(x.apply("le", threshold), value, x, x.dtype)


define("relu", _formula(lambda x: (x < 0).select(x.like(0), x), _export_relu))
define("threshold", Record(export=_export_threshold))
define("threshold_backward", _formula(lambda g, x, threshold: (x <= threshold).select(g.like(0), g)))
define("leaky_relu", _formula(lambda x, slope=0.01: (x > 0).select(x, x * slope), _export_leaky_relu))
define("leaky_relu_backward", _formula(lambda g, x, slope, _: (x > 0).select(g, g * slope)))
define("_prelu_kernel", Record(is_elementwise=True, export=_export_leaky_relu))
define("hardtanh_backward", _formula(lambda g, x, low, high: ((x <= low) + (x >= high)).select(g.like(0), g)))


def _ramp(x: Expr) -> Expr:
    return (x + 3).apply("maximum", 0).apply("minimum", 6)


define("hardsigmoid", _formula(lambda x: _ramp(x) / 6))
define("hardsigmoid_backward", _formula(lambda g, x: ((x > -3) * (x < 3)).select(g * (1 / 6), 0)))
define("hardswish", _formula(lambda x: x * _ramp(x) / 6))
define(
    "hardswish_backward",
    _formula(lambda g, x: (x <= -3).select(g.like(0), (x >= 3).select(g, g * (x / 3 + 0.5)))),
)


def _silu_derivative(x: Expr) -> Expr:
    probability = x.apply("sigmoid")
    return probability * (1 + x * (1 - probability))


define("sigmoid_backward", _formula(lambda g, y: g * (1 - y) * y))
define("tanh_backward", _formula(lambda g, y: g * (1 - y * y)))
define("silu", _formula(lambda x: x * x.apply("sigmoid")))
define("silu_backward", _formula(lambda g, x: g * _silu_derivative(x)))


def _gelu_gate(x: Expr, approximate: str) -> Expr:
    """`(1 + tanh(u)) / 2` is `sigmoid(2 u)`, which is cheaper."""
    if approximate == "tanh":
        return (x * (_GELU_LINEAR + _GELU_CUBIC * (x * x))).apply("sigmoid")
    return 0.5 * (1 + (x * math.sqrt(0.5)).apply("erf"))


def _gelu_backward(out: TensorType, g: Expr, x: Expr, approximate: str = "none") -> Expr:
    gate, x = _gelu_gate(x, approximate), x.anew()
    if approximate == "tanh":
        slope = gate * (1 - gate) * (_GELU_LINEAR + 3 * _GELU_CUBIC * (x * x))
    else:
        slope = (-0.5 * x * x).apply("exp") * (1 / math.sqrt(2 * math.pi))
    return g * (gate + x * slope)


@in_float32
def _export_gelu(w: Writer, out: TensorType, x: Term, approximate: str = "none") -> Term:
    if approximate == "tanh":
        step = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).apply("tanh")
    else:
        step = (x / math.sqrt(2)).apply("erf")
    return x * (step + 1) * 0.5


define(
    "gelu",
    Record(decompose=lambda out, x, approximate="none": x * _gelu_gate(x, approximate), export=_export_gelu),
)
define("gelu_backward", Record(decompose=_gelu_backward))


@in_float32
def _export_elu(
    w: Writer, out: TensorType, x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1
) -> Term:
    below = ((x * input_scale).apply("exp") - 1) * alpha
    return w.where(x.apply("gt", 0), x, below, x.dtype) * scale


def _export_celu(w: Writer, out: TensorType, x: Term, alpha: float = 1) -> Term:
    return _export_elu(w, out, x, alpha, 1, 1 / alpha)


define("elu", Record(export=_export_elu))
define("celu", Record(export=_export_celu))


def _export_softened(w: Writer, out: TensorType, x: Term) -> Term:
    return x.apply("relu") + export_log1p(w, out, x.apply("abs").apply("neg").apply("exp"))


@in_float32
def _export_softplus(w: Writer, out: TensorType, x: Term, beta: float = 1, threshold: float = 20) -> Term:
    scaled = x * beta
    return w.where(scaled.apply("gt", threshold), x, _export_softened(w, out, scaled) / beta, x.dtype)


@in_float32
def _export_mish(w: Writer, out: TensorType, x: Term) -> Term:
    return x * _export_softened(w, out, x).apply("tanh")


@in_float32
def _export_log_sigmoid(w: Writer, out: TensorType, x: Term) -> Term:
    return _export_softened(w, out, x.apply("neg")).apply("neg")


define("softplus", Record(export=_export_softplus))
define("mish", Record(export=_export_mish))
define(
    "log_sigmoid_forward",
    Record(shapes=lambda x: [x.shape, x.shape if x.device == "cpu" else [0]], export=_export_log_sigmoid),
)
define("log_sigmoid_backward glu_backward", Record(shapes=shape_of_second))
define("elu_backward softplus_backward mish_backward", Record(is_elementwise=True))
define("softshrink_backward hardshrink_backward _prelu_kernel_backward", Record(is_elementwise=True))


def _glu_shapes(x: TensorType, dim: int = -1) -> list[Ints]:
    require(x.shape[dim] % 2 == 0)
    return [resized(x.shape, dim % len(x.shape), x.shape[dim] // 2)]


define("glu", Record(shapes=_glu_shapes))
