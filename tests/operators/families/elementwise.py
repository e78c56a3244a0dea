"""Arithmetic and elementary functions."""

import numpy as np
from operators.elementwise_inputs import everywhere, inplace, signed, within_one
from operators.record import Op, binary, mask, positive, real, unary, uniform


def above_one(*shape):
    return uniform(1.2, 4, *shape)


ARITHMETIC = [
    binary(f"{everywhere('add')} ops.tensor_add ops.Add ops.TensorAdd Tensor.__add__", np.add),
    binary(
        f"{everywhere('sub')} ops.subtract ops.tensor_sub ops.Sub Tensor.__sub__ Tensor.__isub__", np.subtract
    ),
    Op(
        "mint.add Tensor.add",
        lambda x, y: x + 2.5 * y,
        (real(3, 5), real(5)),
        lambda op, x, y: op(x, y, alpha=2.5),
    ),
    Op(
        "mint.sub Tensor.sub Tensor.subtract ops.subtract",
        lambda x, y: x - 3 * y,
        (signed(3, 5), signed(5)),
        lambda op, x, y: op(x, y, alpha=3),
    ),
    binary(f"{everywhere('mul')} ops.multiply Tensor.multiply ops.tensor_mul ops.Mul", np.multiply),
    unary("ops.tensor_muls Tensor.__rmul__", lambda x: x * 1.5, call=lambda op, x: op(x, 1.5)),
    binary(
        f"{everywhere('div', 'divide')} ops.true_divide Tensor.true_divide "
        "ops.Div ops.RealDiv ops.tensor_div",
        np.divide,
        positive,
    ),
    binary("ops.true_divide ops.div ops.Div Tensor.div", np.divide, signed, dtype=np.float32),
    binary(
        "ops.truncate_div ops.TruncateDiv ops.RealDiv ops.tensor_div", lambda x, y: np.trunc(x / y), signed
    ),
    binary(
        f"{everywhere('floor_divide')} ops.floor_div ops.floordiv ops.tensor_floordiv ops.FloorDiv",
        np.floor_divide,
        signed,
    ),
    binary(
        "Tensor.divide mint.div ops.div",
        lambda x, y: np.trunc(x / y),
        call=lambda op, x, y: op(x, y, rounding_mode="trunc"),
        traits="float32_only",
    ),
    binary(f"{everywhere('remainder')} ops.floor_mod ops.floormod ops.tensor_mod ops.FloorMod", np.mod),
    binary(f"{everywhere('fmod')} ops.truncate_mod ops.Mod ops.TruncateMod", np.fmod, signed),
    binary("ops.Mod ops.fmod", np.fmod, differs="Its gradient for the divisor is that of FloorMod."),
    binary(f"{everywhere('pow')} ops.pows ops.tensor_pow ops.Pow Tensor.__pow__", np.power, positive),
    binary(f"{everywhere('float_power')} ops.float_power_ext", np.power, positive, dtype=np.float64),
    binary(f"{everywhere('gcd')} ops.Gcd", np.gcd, signed),
    binary("ops.lcm Tensor.lcm ops.Lcm", np.lcm, signed),
    binary(f"{everywhere('maximum')} ops.Maximum ops.fmax Tensor.fmax ops.Fmax", np.maximum),
    binary(f"{everywhere('minimum')} ops.Minimum ops.fmin Tensor.fmin ops.Fmin", np.minimum),
    unary(
        f"{everywhere('clamp', 'clip')} ops.clip_by_value",
        lambda x: x.clip(-0.5, 0.8),
        call=lambda op, x: op(x, -0.5, 0.8),
    ),
    binary("mint.clamp ops.clip_by_value", np.minimum, call=lambda op, x, y: op(x, None, y)),
    Op(
        f"{everywhere('lerp')} ops.Lerp",
        lambda x, y, w: x + w * (y - x),
        (real(3, 5), real(5), positive(3, 1)),
        misuse=(lambda op, x, y, w: op(x, y[:2], w), ValueError),
    ),
    binary(
        "ops.LerpScalar ops.lerp",
        lambda x, y: 0.7 * x + 0.3 * y,
        call=lambda op, x, y: op(x, y, 0.3),
        misuse=None,
    ),
    Op(
        everywhere("addcmul"),
        lambda x, a, b: x + 0.5 * a * b,
        (real(3, 5), real(5), real(3, 1)),
        lambda op, *tensors: op(*tensors, value=0.5),
    ),
    Op(
        everywhere("addcdiv"),
        lambda x, a, b: x + 0.5 * a / b,
        (real(3, 5), real(5), positive(3, 1)),
        lambda op, *tensors: op(*tensors, value=0.5),
    ),
    Op("ops.Addcmul", lambda x, a, b, v: x + v * a * b, (real(3, 5), real(5), real(3, 1), real(1))),
    Op("ops.Addcdiv", lambda x, a, b, v: x + v * a / b, (real(3, 5), real(5), positive(3, 1), real(1))),
    Op(
        "ops.addn ops.accumulate_n ops.AddN ops.AccumulateNV2",
        lambda x, y: 2 * x + y,
        (real(2, 3), real(2, 3)),
        lambda op, x, y: op([x, y, x]),
        misuse=(lambda op, x, y: op([x, y[0]]), ValueError),
    ),
    Op(
        "ops.bias_add ops.BiasAdd",
        lambda x, bias: x + bias[:, None],
        (real(2, 3, 4), real(3)),
        misuse=(lambda op, x, bias: op(x, bias[:1]), ValueError),
    ),
    Op("ops.BiasAdd", np.add, (real(2, 3, 2, 4), real(4)), attributes=("NHWC",)),
    binary("Tensor.__rsub__", lambda x, y: y - x),
    *(
        binary(f"ops.augassign_{name}", reference, positive)
        for name, reference in zip(
            ("add", "sub", "mul", "div", "floordiv", "mod"),
            (np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.mod),
            strict=True,
        )
    ),
    binary("ops.SquaredDifference", lambda x, y: (x - y) ** 2),
    binary("ops.DivNoNan ops.xdivy Tensor.xdivy ops.Xdivy", np.divide, positive),
    binary("ops.MulNoNan", np.multiply),
    binary(f"{everywhere('xlogy')} ops.Xlogy", lambda x, y: x * np.log(y), positive),
]

FUNCTIONS = [
    unary(f"{everywhere('neg', 'negative')} ops.Neg", np.negative),
    unary("ops.positive Tensor.positive", np.positive),
    unary(f"{everywhere('abs')} ops.absolute Tensor.absolute ops.Abs Tensor.__abs__", np.abs),
    unary(f"{everywhere('sign')} ops.sgn Tensor.sgn ops.Sign", np.sign),
    unary(f"{everywhere('square')} ops.Square", np.square),
    unary(f"{everywhere('sqrt')} ops.Sqrt", np.sqrt, positive),
    unary(f"{everywhere('rsqrt')} ops.Rsqrt", lambda x: x**-0.5, positive),
    unary(f"{everywhere('reciprocal')} ops.Reciprocal ops.inv Tensor.inv ops.Inv", np.reciprocal, positive),
    unary(f"{everywhere('exp')} ops.tensor_exp ops.Exp", np.exp),
    unary("ops.exp2 mint.exp2 mint.special.exp2", np.exp2),
    unary(f"{everywhere('expm1')} ops.tensor_expm1 mint.special.expm1 ops.Expm1", np.expm1),
    unary(f"{everywhere('log')} ops.Log", np.log, positive),
    unary(f"{everywhere('log1p')} mint.special.log1p ops.Log1p", np.log1p, within_one),
    unary(everywhere("log2"), np.log2, positive),
    unary(everywhere("log10"), np.log10, positive),
    binary(everywhere("logaddexp"), np.logaddexp),
    binary(everywhere("logaddexp2"), np.logaddexp2),
    binary("ops.hypot Tensor.hypot ops.Hypot", np.hypot),
    unary(f"{everywhere('sin')} ops.Sin", np.sin),
    unary(f"{everywhere('cos')} ops.Cos", np.cos),
    unary(f"{everywhere('tan')} ops.Tan", np.tan, within_one),
    unary(f"{everywhere('asin', 'arcsin')} ops.Asin", np.arcsin, within_one),
    unary(f"{everywhere('acos', 'arccos')} ops.ACos", np.arccos, within_one),
    unary(f"{everywhere('atan', 'arctan')} ops.Atan", np.arctan),
    binary(f"{everywhere('atan2', 'arctan2')} ops.Atan2", np.arctan2),
    unary("ops.deg2rad Tensor.deg2rad", np.deg2rad),
    unary("ops.rad2deg Tensor.rad2deg", np.rad2deg),
    unary(f"{everywhere('sinh')} ops.Sinh", np.sinh),
    unary(f"{everywhere('cosh')} ops.Cosh", np.cosh),
    unary(f"{everywhere('tanh')} mint.nn.functional.tanh ops.Tanh", np.tanh),
    unary(f"{everywhere('asinh', 'arcsinh')} ops.Asinh", np.arcsinh),
    unary(f"{everywhere('acosh', 'arccosh')} ops.Acosh", np.arccosh, above_one),
    unary(f"{everywhere('atanh', 'arctanh')} ops.Atanh", np.arctanh, within_one),
    unary(f"{everywhere('floor')} ops.Floor", np.floor),
    unary(f"{everywhere('ceil')} ops.Ceil", np.ceil),
    unary(f"{everywhere('trunc')} mint.fix ops.Trunc", np.trunc),
    unary(everywhere("frac"), lambda x: np.modf(x)[0]),
    unary(f"{everywhere('round')} mint.special.round ops.Round ops.Rint", np.round),
    unary("mint.round Tensor.round ops.Round", lambda x: x.round(1), call=lambda op, x: op(x, decimals=1)),
    Op("Tensor.round", lambda x: x.round(-1), (np.arange(-30, 31, dtype=np.int32),), lambda op, x: op(x, -1)),
]

UNCHANGED = "On the CPU it returns the result and leaves the tensor unchanged."
INPLACE = [
    inplace("Tensor.add_", lambda x: x + 6, 2, alpha=3, differs=UNCHANGED),
    inplace("Tensor.sub_", lambda x: x - 6, 2, alpha=3, differs=UNCHANGED),
    inplace("Tensor.mul_", lambda x: x * 2, 2, differs=UNCHANGED),
    inplace(
        "Tensor.div_", lambda x: np.trunc(x / 2), 2, make=signed, rounding_mode="trunc", differs=UNCHANGED
    ),
    inplace("Tensor.floor_divide_", lambda x: x // 2, 2, make=signed, differs=UNCHANGED),
    inplace("Tensor.remainder_", lambda x: x % 3, 3, make=signed, differs=UNCHANGED),
    inplace("Tensor.clamp_ ops.clamp_", lambda x: x.clip(-0.5, 1), -0.5, 1),
    inplace("Tensor.floor_", np.floor),
    inplace("Tensor.sign_", np.sign),
    inplace("Tensor.exp_", np.exp, differs=UNCHANGED),
    inplace("Tensor.log_", np.log, make=positive),
    inplace("Tensor.tanh_ ops.tanh_", np.tanh),
    inplace("Tensor.fill_", lambda x: np.full_like(x, 2.5), 2.5),
    inplace("Tensor.zero_ ops.zero_", np.zeros_like),
    Op(
        "Tensor.masked_fill_",
        lambda x, chosen: [np.where(chosen, 2, x)] * 2,
        (real(3, 5), mask(5)),
        lambda op, x, chosen: (op(x, chosen, 2.0), x),
        traits="writes",
    ),
    Op(
        "Tensor.copy_ ops.assign ops.Assign",
        lambda x, y: [y, y],
        (real(3), real(3)),
        lambda op, x, y: (op(x, y), x),
        traits="writes",
        misuse=(lambda op, x, y: op(x, y[:2]), ValueError),
    ),
    Op(
        "ops.assign_add ops.AssignAdd",
        np.add,
        (real(3), real(3)),
        lambda op, x, y: (op(x, y), x)[1],
        traits="writes",
    ),
    Op(
        "ops.assign_sub ops.AssignSub",
        np.subtract,
        (real(3), real(3)),
        lambda op, x, y: (op(x, y), x)[1],
        traits="writes",
    ),
]

RECORDS = ARITHMETIC + FUNCTIONS + INPLACE
