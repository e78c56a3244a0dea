"""ATen operators in terms of the few primitives that native kernels have.

Each rule takes the type of the first result and the operator's own arguments, and returns None to
leave the operator to the library. It has to hold for NaN and infinity.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.passes.expression import Expr

Decomposition = Callable[..., Any]
#: By the operator's name; all of its overloads share a rule.
RULES: dict[str, Decomposition] = {}
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def rule(*names: str) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def _in_dtype(dtype: torch.dtype, *operands: Any) -> list[Expr]:
    anchor = next(operand for operand in operands if isinstance(operand, Expr))
    return [anchor.like(operand, dtype) for operand in operands]


def _in_result_dtype(formula: Callable[..., Expr]) -> Decomposition:
    return lambda out, *operands: formula(*_in_dtype(out.dtype, *operands))


def _primitive(name: str) -> Decomposition:
    return _in_result_dtype(lambda x, *others: x.apply(name, *others))


def _comparison(name: str) -> Decomposition:
    def compare(out: TensorType, x: Expr, y: Any) -> Expr | None:
        # Our kernels compare tensors in one dtype; torch has rules of its own for anything else.
        if isinstance(y, Expr):
            fits = y.dtype is x.dtype
        else:
            fits = x.dtype.is_floating_point or (not isinstance(y, float) and _holds(x.dtype, y))
        return x.apply(name, y) if fits else None

    return compare


def _holds(dtype: torch.dtype, number: int) -> bool:
    return (
        number in (0, 1)
        if dtype is torch.bool
        else torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max
    )


def _rounding(name: str) -> Decomposition:
    def round_(out: TensorType, x: Expr, decimals: int = 0) -> Expr | None:
        return None if decimals else x.apply(name) if x.dtype.is_floating_point else x

    return round_


def _ramp(x: Expr) -> Expr:
    return (x + 3).apply("maximum", 0).apply("minimum", 6)


def _sign(x: Expr) -> Expr:
    return x if x.dtype is torch.bool else (x > 0).to(x.dtype) - (x < 0)


def _silu_slope(x: Expr) -> Expr:
    share = x.apply("sigmoid")
    return share * (1 + x * (1 - share))


_SAME_NAME = (
    "neg abs maximum minimum sqrt exp log sigmoid tanh erf sin cos "
    "bitwise_and bitwise_or bitwise_xor bitwise_not"
)
RULES |= {name: _primitive(name) for name in _SAME_NAME.split()}
RULES |= {name: _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
RULES |= {name: _rounding(name) for name in ("floor", "ceil", "trunc", "round")}
_FORMULAS: dict[str, Callable[..., Expr]] = {
    "mul": lambda x, y: x * y,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / x.apply("sqrt"),
    "sgn": _sign,
    "sign": _sign,
    "logical_and": lambda x, y: x * y,
    "logical_or": lambda x, y: x + y,
    "logical_xor": lambda x, y: x.apply("ne", y),
    "logical_not": lambda x: x.apply("bitwise_not"),
    "clamp_min": lambda x, low: x.apply("maximum", low),
    "clamp_max": lambda x, high: x.apply("minimum", high),
    "hardtanh": lambda x, low=-1, high=1: x.apply("maximum", low).apply("minimum", high),
    "hardtanh_backward": lambda g, x, low, high: ((x <= low) + (x >= high)).select(g.like(0), g),
    "relu": lambda x: (x < 0).select(x.like(0), x),
    "threshold_backward": lambda g, x, threshold: (x <= threshold).select(g.like(0), g),
    "leaky_relu": lambda x, slope=0.01: (x > 0).select(x, x * slope),
    "leaky_relu_backward": lambda g, x, slope, _: (x > 0).select(g, g * slope),
    "hardsigmoid": lambda x: _ramp(x) / 6,
    "hardsigmoid_backward": lambda g, x: ((x > -3) * (x < 3)).select(g * (1 / 6), 0),
    "hardswish": lambda x: x * _ramp(x) / 6,
    "hardswish_backward": lambda g, x: (x <= -3).select(g.like(0), (x >= 3).select(g, g * (x / 3 + 0.5))),
    "sigmoid_backward": lambda g, y: g * (1 - y) * y,
    "tanh_backward": lambda g, y: g * (1 - y * y),
    "silu": lambda x: x * x.apply("sigmoid"),
    "silu_backward": lambda g, x: g * _silu_slope(x),
}
RULES |= {name: _in_result_dtype(formula) for name, formula in _FORMULAS.items()}
RULES["isnan"] = lambda out, x: x.apply("ne", x)


@rule("add")
def _add(out: TensorType, x: Any, y: Any, alpha: float = 1) -> Expr:
    x, y = _in_dtype(out.dtype, x, y)
    total: Expr = x + (y if alpha == 1 else y * alpha)
    return total


@rule("sub")
def _sub(out: TensorType, x: Any, y: Any, alpha: float = 1) -> Expr:
    x, y = _in_dtype(out.dtype, x, y)
    difference: Expr = x - (y if alpha == 1 else y * alpha)
    return difference


RULES["rsub"] = lambda out, x, y, alpha=1: _sub(out, y, x, alpha)
RULES["addcmul"] = lambda out, x, a, b, value=1: x.to(out.dtype) + a.to(out.dtype) * value * b
RULES["addcdiv"] = lambda out, x, a, b, value=1: x.to(out.dtype) + a.to(out.dtype) * value / b
RULES["where"] = lambda out, mask, x, y: mask.select(*_in_dtype(out.dtype, x, y))
RULES["masked_fill"] = lambda out, x, mask, value: mask.select(x.like(value), x)


@rule("div")
def _div(out: TensorType, x: Any, y: Any, rounding_mode: str | None = None) -> Expr | None:
    return None if rounding_mode else Expr.__truediv__(*_in_dtype(out.dtype, x, y))


@rule("bitwise_right_shift")
def _right_shift(out: TensorType, x: Any, bits: Any) -> Expr | None:
    """Machine code leaves a shift by the whole width or more undefined."""
    is_inside = isinstance(bits, int) and 0 <= bits < 8 * out.dtype.itemsize
    return x.to(out.dtype).apply("bitwise_right_shift", bits) if is_inside else None


@rule("clamp")
def _clamp(out: TensorType, x: Expr, min: Any = None, max: Any = None) -> Expr:
    x = x.to(out.dtype)
    x = x if min is None else x.apply("maximum", min)
    return x if max is None else x.apply("minimum", max)


@rule("pow")
def _pow(out: TensorType, x: Any, exponent: Any) -> Expr | None:
    powers: dict[float, Callable[[Expr], Expr]] = {
        0: lambda x: x.like(1).expand(x.shape),
        1: lambda x: x,
        2: lambda x: x * x,
        3: lambda x: x * x * x,
        0.5: lambda x: x.apply("sqrt"),
        -0.5: lambda x: 1 / x.apply("sqrt"),
        -1: lambda x: 1 / x,
        -2: lambda x: 1 / (x * x),
    }
    known = not isinstance(exponent, Expr) and exponent in powers
    return powers[exponent](x.to(out.dtype)) if known else None


def _gelu_gate(x: Expr, approximate: str) -> Expr:
    """`(1 + tanh(u)) / 2` is `sigmoid(2 u)`, which is cheaper."""
    if approximate == "tanh":
        return (x * (_GELU_LINEAR + _GELU_CUBIC * (x * x))).apply("sigmoid")
    return 0.5 * (1 + (x * math.sqrt(0.5)).apply("erf"))


RULES["gelu"] = lambda out, x, approximate="none": x * _gelu_gate(x, approximate)


@rule("gelu_backward")
def _gelu_backward(out: TensorType, g: Expr, x: Expr, approximate: str = "none") -> Expr:
    gate, x = _gelu_gate(x, approximate), x.anew()
    if approximate == "tanh":
        slope = gate * (1 - gate) * (_GELU_LINEAR + 3 * _GELU_CUBIC * (x * x))
    else:
        slope = (-0.5 * x * x).apply("exp") * (1 / math.sqrt(2 * math.pi))
    return g * (gate + x * slope)


# A value has no aliases, and whatever needs a layout makes its own copy.
RULES["clone"] = RULES["_to_copy"] = lambda out, x, **_: x.to(out.dtype)


def _reduction(reduce: Callable[[Expr, tuple[int, ...]], Expr]) -> Decomposition:
    def decompose(
        out: TensorType, x: Expr, dim: Any = None, keepdim: bool = False, dtype: Any = None
    ) -> Expr:
        return reduce(x.to(out.dtype), x.axes(dim)).reshape(out.shape)

    return decompose


RULES["sum"] = _reduction(lambda x, axes: x.reduce("amax" if x.dtype is torch.bool else "sum", axes))
RULES["mean"] = _reduction(Expr.mean)
RULES["amax"] = RULES["any"] = _reduction(lambda x, axes: x.reduce("amax", axes))
RULES["amin"] = RULES["all"] = _reduction(lambda x, axes: x.reduce("amin", axes))


@rule("var")
def _var(out: TensorType, x: Expr, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Expr:
    axes = x.axes(dim)
    centred = x - x.mean(axes)
    divisor = max(x.count(axes) - (1 if correction is None else correction), 0)
    return ((centred * centred).reduce("sum", axes) / divisor).reshape(out.shape)


@rule("_softmax")
def _softmax(out: TensorType, x: Expr, dim: int, half_to_float: bool) -> Expr:
    powers = (x - x.reduce("amax", x.axes(dim))).apply("exp")
    return powers * (1 / powers.reduce("sum", x.axes(dim)))


@rule("_log_softmax")
def _log_softmax(out: TensorType, x: Expr, dim: int, half_to_float: bool) -> Expr:
    shifted = x - x.reduce("amax", x.axes(dim))
    return shifted - shifted.apply("exp").reduce("sum", x.axes(dim)).apply("log")


RULES["_softmax_backward_data"] = lambda out, g, y, dim, _: y * (g - (g * y).reduce("sum", y.axes(dim)))
RULES["_log_softmax_backward_data"] = lambda out, g, y, dim, _: (
    g - y.apply("exp") * g.reduce("sum", y.axes(dim))
)
