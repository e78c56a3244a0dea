"""Arithmetic, comparisons and activations."""

import math
from functools import partial
from typing import Any

import torch

from zoospore._exchange.refusal import Unsupported
from zoospore._exchange.rules.precision import in_float32, with_exact_operands
from zoospore._exchange.rules.table import RULES, rule
from zoospore._exchange.sizes import Size
from zoospore._exchange.writer import COMPARISONS, Term, Writer
from zoospore._graph.ir.graph import TensorType

_UNARY = "neg abs sqrt reciprocal exp log erf sin cos tan asin acos atan sinh cosh tanh sigmoid"
_ON_BOOLS = {"add": "or", "maximum": "or", "mul": "and", "minimum": "and"}


def _unary(function: str, w: Writer, out: TensorType, x: Term) -> Term:
    return x.to(out.dtype).apply(function)


def _rounded(function: str, w: Writer, out: TensorType, x: Term) -> Term:
    return x.apply(function) if x.dtype.is_floating_point else x


def _binary(function: str, w: Writer, out: TensorType, a: Any, b: Any, alpha: Any = 1) -> Term:
    b = b if alpha == 1 else w.term(b, out.dtype) * alpha
    return w.term(a, out.dtype).apply(
        _ON_BOOLS.get(function, function) if out.dtype is torch.bool else function, b
    )


def _compare(function: str, w: Writer, out: TensorType, a: Term, b: Any) -> Term:
    def like(x: Any) -> Any:
        return (
            torch.empty([1] * x.rank, dtype=x.dtype)
            if isinstance(x, Term)
            else 1
            if isinstance(x, Size)
            else x
        )

    dtype = torch.result_type(like(a), like(b))
    return a.to(torch.int32 if dtype is torch.bool else dtype).apply(function, b)


def _logical(function: str, w: Writer, out: TensorType, a: Term, *others: Any) -> Term:
    return a.to(torch.bool).apply(function, *others)


def _bitwise(function: str, w: Writer, out: TensorType, a: Term, *others: Any) -> Term:
    if out.dtype is not torch.bool:
        raise Unsupported("it is covered for bools only")
    return _logical(function, w, out, a, *others)


RULES |= {name: partial(_unary, name) for name in _UNARY.split()}
RULES |= {name: partial(_rounded, name) for name in ("floor", "ceil", "round")}
RULES |= {name: partial(_binary, name) for name in ("add", "sub", "maximum", "minimum", "remainder")}
# Eager mode rounds a number that it adds or compares to the tensor's dtype, but not a factor or a divisor.
RULES["mul"] = with_exact_operands(partial(_binary, "mul"))
RULES["floor_divide"] = _floor_divide = in_float32(partial(_binary, "floor_divide"))
RULES |= {name: partial(_compare, name) for name in COMPARISONS}
RULES |= {f"logical_{name}": partial(_logical, name) for name in ("and", "or", "not")}
RULES |= {f"bitwise_{name}": partial(_bitwise, name) for name in ("and", "or", "not")}


@rule("_to_copy", "clone", "copy", "stop_gradient", "barrier")
def _convert(w: Writer, out: TensorType, x: Term) -> Term:
    return x.to(out.dtype)


@rule("ne")
def _differs(w: Writer, out: TensorType, a: Term, b: Any) -> Term:
    return _compare("eq", w, out, a, b).apply("not")


@rule("logical_xor")
def _either(w: Writer, out: TensorType, a: Term, b: Term) -> Term:
    return _differs(w, out, a.to(torch.bool), b.to(torch.bool))


@rule("isnan")
def _is_nan(w: Writer, out: TensorType, x: Term) -> Term:
    return _differs(w, out, x, x)


@rule("isinf")
def _is_infinite(w: Writer, out: TensorType, x: Term) -> Term:
    return (x if x.dtype.is_floating_point else x.to(torch.float32)).apply("abs").apply("eq", math.inf)


@rule("sign", "sgn")
def _sign(w: Writer, out: TensorType, x: Term) -> Term:
    """That of NaN is zero, on which runtimes do not agree."""
    if x.dtype is torch.bool:
        return x
    return x.apply("gt", 0).to(x.dtype) - x.apply("lt", 0).to(x.dtype)


@rule("rsub")
def _subtract_from(w: Writer, out: TensorType, a: Term, b: Any, alpha: Any = 1) -> Term:
    return _binary("sub", w, out, b, a, alpha)


@rule("trunc")
def _truncate(w: Writer, out: TensorType, x: Term) -> Term:
    if not x.dtype.is_floating_point:
        return x
    return w.where(x.apply("lt", 0), x.apply("ceil"), x.apply("floor"), x.dtype)


@rule("div")
@with_exact_operands
def _divide(w: Writer, out: TensorType, a: Any, b: Any, rounding_mode: str | None = None) -> Term:
    x, y = w.term(a, out.dtype), w.term(b, out.dtype)
    if rounding_mode == "floor":
        return _floor_divide(w, out, x, y)
    if rounding_mode is None or out.dtype.is_floating_point:
        return _truncate(w, out, x / y) if rounding_mode else x / y
    floor = x.apply("floor_divide", y)
    return floor + floor.apply("lt", 0).apply("and", (floor * y).apply("eq", x).apply("not"))


@rule("pow")
def _power(w: Writer, out: TensorType, a: Any, b: Any) -> Term:
    base = w.term(a, out.dtype)
    return base * base if b == 2 else base.apply("pow", b)


@rule("rsqrt")
@in_float32
def _inverse_root(w: Writer, out: TensorType, x: Term) -> Term:
    return x.to(out.dtype).apply("sqrt").apply("reciprocal")


@rule("log1p")
@in_float32
def _log_of_one_plus(w: Writer, out: TensorType, x: Term) -> Term:
    # The quotient undoes the rounding of the sum, which is all of a small x.
    x = x.to(out.dtype)
    whole = x + 1
    corrected = whole.apply("log") * (x / (whole - 1))
    return w.where(whole.apply("eq", 1).apply("or", x.apply("eq", math.inf)), x, corrected, out.dtype)


@rule("where")
def _where(w: Writer, out: TensorType, test: Term, yes: Any, no: Any) -> Term:
    return w.where(test, yes, no, out.dtype)


@rule("masked_fill")
def _masked_fill(w: Writer, out: TensorType, x: Term, mask: Term, value: Any) -> Term:
    return w.where(mask, value, x, out.dtype)


@rule("clamp", "clamp_min")
def _clamp(w: Writer, out: TensorType, x: Term, low: Any = None, high: Any = None) -> Term:
    x = x.to(out.dtype)
    x = x if low is None else x.apply("maximum", low)
    return x if high is None else x.apply("minimum", high)


@rule("clamp_max")
def _at_most(w: Writer, out: TensorType, x: Term, high: Any) -> Term:
    return _clamp(w, out, x, None, high)


@rule("hardtanh")
def _hardtanh(w: Writer, out: TensorType, x: Term, low: float = -1, high: float = 1) -> Term:
    return _clamp(w, out, x, low, high)


@rule("relu")
def _relu(w: Writer, out: TensorType, x: Term) -> Term:
    return x.apply("relu") if x.dtype.is_floating_point else x.apply("maximum", 0)


@rule("leaky_relu", "_prelu_kernel")
@with_exact_operands
def _leaky_relu(w: Writer, out: TensorType, x: Term, slope: Any = 0.01) -> Term:
    return w.where(x.apply("gt", 0), x, x * slope, x.dtype)


@rule("threshold")
def _threshold(w: Writer, out: TensorType, x: Term, threshold: float, value: float) -> Term:
    return w.where(x.apply("le", threshold), value, x, x.dtype)


@rule("elu")
@in_float32
def _elu(
    w: Writer, out: TensorType, x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1
) -> Term:
    below = ((x * input_scale).apply("exp") - 1) * alpha
    return w.where(x.apply("gt", 0), x, below, x.dtype) * scale


@rule("celu")
def _celu(w: Writer, out: TensorType, x: Term, alpha: float = 1) -> Term:
    return _elu(w, out, x, alpha, 1, 1 / alpha)


@rule("gelu")
@in_float32
def _gelu(w: Writer, out: TensorType, x: Term, approximate: str = "none") -> Term:
    if approximate == "tanh":
        step = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).apply("tanh")
    else:
        step = (x / math.sqrt(2)).apply("erf")
    return x * (step + 1) * 0.5


@rule("silu")
def _silu(w: Writer, out: TensorType, x: Term) -> Term:
    return x * x.apply("sigmoid")


@rule("hardsigmoid")
@in_float32
def _hardsigmoid(w: Writer, out: TensorType, x: Term) -> Term:
    return _clamp(w, out, x + 3, 0, 6) / 6


@rule("hardswish")
@in_float32
def _hardswish(w: Writer, out: TensorType, x: Term) -> Term:
    return x * _hardsigmoid(w, out, x)


def _softened(w: Writer, out: TensorType, x: Term) -> Term:
    return x.apply("relu") + _log_of_one_plus(w, out, x.apply("abs").apply("neg").apply("exp"))


@rule("softplus")
@in_float32
def _softplus(w: Writer, out: TensorType, x: Term, beta: float = 1, threshold: float = 20) -> Term:
    scaled = x * beta
    return w.where(scaled.apply("gt", threshold), x, _softened(w, out, scaled) / beta, x.dtype)


@rule("mish")
@in_float32
def _mish(w: Writer, out: TensorType, x: Term) -> Term:
    return x * _softened(w, out, x).apply("tanh")


@rule("log_sigmoid_forward")
@in_float32
def _log_sigmoid(w: Writer, out: TensorType, x: Term) -> Term:
    return _softened(w, out, x.apply("neg")).apply("neg")
