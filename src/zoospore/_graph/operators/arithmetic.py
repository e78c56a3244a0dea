"""Element-wise arithmetic, comparisons, logic and conversions."""

import math
from collections.abc import Callable
from functools import partial

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.expression import Decomposition, Expr, Number, in_dtype, in_result_dtype, primitive
from zoospore._graph.rules.precision import in_float32, with_exact_operands
from zoospore._graph.rules.writer import COMPARISONS, ExportRule, Operand, Term, Writer
from zoospore._graph.sizes.expressions import Real, Size

_ON_BOOLS = {"add": "or", "maximum": "or", "mul": "and", "minimum": "and"}


def export_function(function: str, w: Writer, out: TensorType, x: Operand, *others: Operand) -> Term:
    return w.term(x, out.dtype).apply(function, *others)


def _export_binary(
    function: str, w: Writer, out: TensorType, a: Operand, b: Operand, alpha: Operand = 1
) -> Term:
    b = b if alpha == 1 else w.term(b, out.dtype) * alpha
    return w.term(a, out.dtype).apply(
        _ON_BOOLS.get(function, function) if out.dtype is torch.bool else function, b
    )


def _define_primitive(name: str, export: ExportRule, decompose: Decomposition | None = None) -> None:
    """ATen's operator, and the IR's own of the same name."""
    define(name, Record(decompose=decompose or primitive(name), export=export))
    define(ops.POINTWISE[name], Record(export=export))


for _name in ["neg", "abs", "sqrt", "exp", "log", "erf", "sin", "cos", "tanh", "sigmoid"]:
    _define_primitive(_name, partial(export_function, _name))
for _name in ["tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]:
    define(_name, Record(export=partial(export_function, _name)))
for _name in ("maximum", "minimum"):
    _define_primitive(_name, partial(_export_binary, _name))
for _name in ("add", "sub", "mul", "div"):
    define(ops.POINTWISE[_name], Record(export=partial(_export_binary, _name)))
define(
    "reciprocal",
    Record(decompose=in_result_dtype(lambda x: 1 / x), export=partial(export_function, "reciprocal")),
)
# Eager mode rounds a number that it adds or compares to the tensor's dtype, but not a factor or a divisor.
define(
    "mul",
    Record(
        decompose=in_result_dtype(lambda x, y: x * y),
        export=with_exact_operands(partial(_export_binary, "mul")),
    ),
)


def _add(out: TensorType, x: Number, y: Number, alpha: float = 1) -> Expr:
    x, y = in_dtype(out.dtype, x, y)
    total: Expr = x + (y if alpha == 1 else y * alpha)
    return total


def _sub(out: TensorType, x: Number, y: Number, alpha: float = 1) -> Expr:
    x, y = in_dtype(out.dtype, x, y)
    difference: Expr = x - (y if alpha == 1 else y * alpha)
    return difference


define("add", Record(decompose=_add, export=partial(_export_binary, "add")))
define("sub", Record(decompose=_sub, export=partial(_export_binary, "sub")))
define(
    "rsub",
    Record(
        is_elementwise=True,
        decompose=lambda out, x, y, alpha=1: _sub(out, y, x, alpha),
        export=lambda w, out, x, y, alpha=1: _export_binary("sub", w, out, y, x, alpha),
    ),
)
define(
    "addcmul", Record(decompose=lambda out, x, a, b, value=1: x.to(out.dtype) + a.to(out.dtype) * value * b)
)
define(
    "addcdiv", Record(decompose=lambda out, x, a, b, value=1: x.to(out.dtype) + a.to(out.dtype) * value / b)
)


def _rounding(name: str) -> Decomposition:
    def round_(out: TensorType, x: Expr, decimals: int = 0) -> Expr | None:
        return None if decimals else x.apply(name) if x.dtype.is_floating_point else x

    return round_


def _export_rounded(function: str, w: Writer, out: TensorType, x: Term) -> Term:
    return x.apply(function) if x.dtype.is_floating_point else x


def _round_to(x: torch.Tensor, decimals: int) -> torch.Tensor:
    power = float(10 ** abs(decimals))
    return (x * power).round() / power if decimals >= 0 else (x / power).round() * power


def _export_truncate(w: Writer, out: TensorType, x: Term) -> Term:
    if not x.dtype.is_floating_point:
        return x
    # ONNX Runtime keeps the sign of a zero in the last operand only.
    return w.where(x.apply("gt", 0), x.apply("floor"), x.apply("ceil"), x.dtype)


for _name in ("floor", "ceil", "round"):
    _define_primitive(_name, partial(_export_rounded, _name), _rounding(_name))
define("round.decimals", Record(decompose=_rounding("round"), for_export=_round_to))
_define_primitive("trunc", _export_truncate, _rounding("trunc"))


def _divides_by_zero(node: Node) -> bool:
    """Only integers refuse it."""
    divisor, dtype = node.args[1], node.outputs[0].type.dtype
    return not (dtype.is_floating_point or dtype.is_complex or (isinstance(divisor, int) and divisor))


def _div(out: TensorType, x: Number, y: Number, rounding_mode: str | None = None) -> Expr | None:
    return None if rounding_mode else Expr.__truediv__(*in_dtype(out.dtype, x, y))


_export_floor_divide = in_float32(partial(_export_binary, "floor_divide"))


@with_exact_operands
def _export_divide(
    w: Writer, out: TensorType, a: Operand, b: Operand, rounding_mode: str | None = None
) -> Term:
    x, y = w.term(a, out.dtype), w.term(b, out.dtype)
    if rounding_mode == "floor":
        return _export_floor_divide(w, out, x, y)
    if rounding_mode is None or out.dtype.is_floating_point:
        return _export_truncate(w, out, x / y) if rounding_mode else x / y
    floor = x.apply("floor_divide", y)
    return floor + floor.apply("lt", 0).apply("and", (floor * y).apply("eq", x).apply("not"))


define("div", Record(may_raise=_divides_by_zero, decompose=_div, export=_export_divide))
define("floor_divide", Record(is_elementwise=True, may_raise=_divides_by_zero, export=_export_floor_divide))
define("remainder", Record(may_raise=_divides_by_zero, export=partial(_export_binary, "remainder")))
define("fmod", Record(may_raise=_divides_by_zero, export=partial(_export_binary, "fmod")))


def _pow(out: TensorType, x: Number, exponent: Number) -> Expr | None:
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
    if isinstance(exponent, Expr) or exponent not in powers:
        return None
    return powers[exponent](*in_dtype(out.dtype, x))


def _export_power(w: Writer, out: TensorType, a: Operand, b: Operand) -> Term:
    base = w.term(a, out.dtype)
    return base * base if b == 2 else base.apply("pow", b)


@in_float32
def export_log1p(w: Writer, out: TensorType, x: Term) -> Term:
    # The quotient undoes the rounding of the sum, which is all of a small x.
    x = x.to(out.dtype)
    whole = x + 1
    corrected = whole.apply("log") * (x / (whole - 1))
    return w.where(whole.apply("eq", 1).apply("or", x.apply("eq", math.inf)), x, corrected, out.dtype)


define("pow", Record(decompose=_pow, export=_export_power))
define("rsqrt", Record(decompose=in_result_dtype(lambda x: 1 / x.apply("sqrt"))))
define("log1p", Record(export=export_log1p))


def _sign(x: Expr) -> Expr:
    return x if x.dtype is torch.bool else (x > 0).to(x.dtype) - (x < 0)


define("sign sgn", Record(decompose=in_result_dtype(_sign)))


def _holds(dtype: torch.dtype, number: int) -> bool:
    return (
        number in (0, 1)
        if dtype is torch.bool
        else torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max
    )


def _comparison(name: str) -> Decomposition:
    def compare(out: TensorType, x: Expr, y: Number) -> Expr | None:
        # Our kernels compare tensors in one dtype; torch has rules of its own for anything else.
        if isinstance(y, Expr):
            fits = y.dtype is x.dtype
        else:
            fits = x.dtype.is_floating_point or (not isinstance(y, float) and _holds(x.dtype, y))
        return x.apply(name, y) if fits else None

    return compare


def _export_compare(function: str, w: Writer, out: TensorType, a: Term, b: Operand) -> Term:
    def like(x: Operand) -> torch.Tensor | float:
        if isinstance(x, Term):
            return torch.empty([1] * x.rank, dtype=x.dtype)
        return 1 if isinstance(x, Size) else 1.0 if isinstance(x, Real) else x

    dtype = torch.result_type(like(a), like(b))
    return a.to(torch.int32 if dtype is torch.bool else dtype).apply(function, b)


def _export_differs(w: Writer, out: TensorType, a: Term, b: Operand) -> Term:
    return _export_compare("eq", w, out, a, b).apply("not")


def _export_is_infinite(w: Writer, out: TensorType, x: Term) -> Term:
    return (x if x.dtype.is_floating_point else x.to(torch.float32)).apply("abs").apply("eq", math.inf)


for _name in COMPARISONS:
    _define_primitive(_name, partial(_export_compare, _name), _comparison(_name))
_define_primitive("ne", _export_differs, _comparison("ne"))
define("isnan", Record(decompose=lambda out, x: x.apply("ne", x)))
define("isinf", Record(export=_export_is_infinite))


def _right_shift(out: TensorType, x: Expr, bits: Number) -> Expr | None:
    """Machine code leaves a shift by the whole width or more undefined."""
    is_inside = isinstance(bits, int) and 0 <= bits < 8 * out.dtype.itemsize
    return x.to(out.dtype).apply("bitwise_right_shift", bits) if is_inside else None


def _export_bitwise(name: str, w: Writer, out: TensorType, a: Operand, *others: Operand) -> Term:
    x = w.term(a, out.dtype)
    if out.dtype is not torch.bool:
        return x.apply(f"bitwise_{name}", *others)
    return _export_differs(w, out, x, w.term(others[0], x.dtype)) if name == "xor" else x.apply(name, *others)


def _shifted(is_left: bool, x: torch.Tensor, bits: torch.Tensor) -> torch.Tensor:
    """By multiplying or dividing. A count that is negative or too large shifts everything out."""
    width = 8 * x.itemsize - (x.dtype.is_signed and not is_left)
    powers = torch.tensor([2**at - 2**64 * (at == 63) for at in range(width)]).to(x.dtype)
    factor, is_inside = powers[bits.long().clamp(0, width - 1)], (bits >= 0) & (bits < width)
    return (
        x * factor * is_inside if is_left else torch.where(is_inside, x // factor, (x < 0).to(x.dtype) * -1)
    )


for _name in ("and", "or", "xor", "not"):
    _define_primitive(f"bitwise_{_name}", partial(_export_bitwise, _name))
    define(f"logical_{_name}", Record(decompose=primitive("ne" if _name == "xor" else f"bitwise_{_name}")))
define(
    "bitwise_right_shift __rshift__",
    Record(is_elementwise=True, decompose=_right_shift, for_export=partial(_shifted, False)),
)
define("bitwise_left_shift __lshift__", Record(is_elementwise=True, for_export=partial(_shifted, True)))


def _export_where(w: Writer, out: TensorType, test: Term, yes: Operand, no: Operand) -> Term:
    return w.where(test, yes, no, out.dtype)


_define_primitive("where", _export_where, lambda out, mask, x, y: mask.select(*in_dtype(out.dtype, x, y)))
define(
    "masked_fill",
    Record(is_elementwise=True, decompose=lambda out, x, mask, value: mask.select(x.like(value), x)),
)


def _clamp(out: TensorType, x: Expr, min: Number | None = None, max: Number | None = None) -> Expr:
    x = x.to(out.dtype)
    x = x if min is None else x.apply("maximum", min)
    return x if max is None else x.apply("minimum", max)


define("clamp clamp_min", Record(decompose=_clamp))
define("clamp_max", Record(decompose=primitive("minimum")))
define("hardtanh", Record(decompose=lambda out, x, low=-1, high=1: _clamp(out, x, low, high)))


def _convert(out: TensorType, x: Expr, **_: object) -> Expr:
    """A value has no aliases, and whatever needs a layout makes its own copy."""
    return x.to(out.dtype)


def _export_convert(w: Writer, out: TensorType, x: Term) -> Term:
    return x.to(out.dtype)


define(
    "clone _to_copy",
    Record(is_elementwise=True, decompose=_convert, reads_halves=True, export=_export_convert),
)
define(ops.CAST, Record(export=_export_convert))
define("_conj_physical", Record(export=_export_convert))
