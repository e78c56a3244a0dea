"""Comparisons, selection, bits and the parts of numbers."""

import operator

import numpy as np
from operators.elementwise_inputs import everywhere, non_finite, signed, with_ties
from operators.record import Op, binary, mask, positive, real, unary, whole


def comparison(names, reference):
    return binary(names, reference, with_ties, "no_gradient", dtype=bool)


def predicate(names, reference):
    return unary(names, reference, non_finite, "no_gradient", dtype=bool)


def of_pairs(names, reference):
    """The operator gets complex numbers, made of two real inputs so that gradients can be checked."""

    def call(op, x, y):
        return op(x + y * type(y)(np.complex64(1j)))

    return Op(names, lambda x, y: reference(x + 1j * y), (real(3, 5), real(3, 5)), call)


LOGIC = [
    comparison(f"{everywhere('eq')} ops.equal Tensor.equal ops.Equal", np.equal),
    comparison(f"{everywhere('ne', 'not_equal')} ops.NotEqual", np.not_equal),
    comparison(f"{everywhere('lt', 'less')} ops.tensor_lt ops.Less", np.less),
    comparison(f"{everywhere('le', 'less_equal')} ops.tensor_le ops.LessEqual", np.less_equal),
    comparison(f"{everywhere('gt', 'greater')} ops.tensor_gt ops.Greater", np.greater),
    comparison(f"{everywhere('ge', 'greater_equal')} ops.tensor_ge ops.GreaterEqual", np.greater_equal),
    binary(f"{everywhere('logical_and')} ops.LogicalAnd", np.logical_and, mask),
    binary(f"{everywhere('logical_or')} ops.LogicalOr", np.logical_or, mask),
    binary(f"{everywhere('logical_xor')} ops.LogicalXor", np.logical_xor, mask),
    unary(f"{everywhere('logical_not')} ops.LogicalNot", np.logical_not, mask),
    predicate(f"{everywhere('isnan')} ops.isnan_ext ops.IsNan", np.isnan),
    predicate(f"{everywhere('isinf')} ops.IsInf", np.isinf),
    predicate(f"{everywhere('isfinite')} ops.IsFinite", np.isfinite),
    predicate(everywhere("isneginf"), np.isneginf),
    predicate("ops.isposinf Tensor.isposinf", np.isposinf),
    Op(
        everywhere("isclose"),
        lambda x, y: np.isclose(x, y, 0.5, 0.8, True),
        (non_finite(7, 1), non_finite(7)),
        lambda op, x, y: op(x, y, 0.5, 0.8, True),
        bool,
        "no_gradient",
    ),
    Op(
        "ops.IsClose",
        lambda x, y: np.isclose(x, y, 0.5, 0.8),
        (non_finite(7, 1), non_finite(7)),
        dtype=bool,
        traits="no_gradient",
        attributes=(0.5, 0.8),
    ),
    Op(
        "mint.allclose Tensor.allclose",
        lambda x: (True, False),
        (positive(4),),
        lambda op, x: (op(x, x + 0.1, atol=0.2), op(x, x * 1.5, rtol=0.2)),
        traits="no_gradient no_vmap",
    ),
    Op(
        "ops.is_nonzero",
        lambda x: (True, False),
        (positive(1),),
        lambda op, x: (op(x), op(x * 0)),
        traits="no_gradient no_vmap",
    ),
    Op(
        "mint.equal",
        lambda x: (True, False, False),
        (positive(4),),
        lambda op, x: (op(x, x * 1), op(x, -x), op(x, x[None])),
        traits="no_gradient no_vmap",
    ),
    Op(
        "ops.approximate_equal Tensor.approximate_equal",
        lambda x, y: abs(x - y) < 1,
        (real(3, 5), real(3, 5)),
        lambda op, x, y: op(x, y, 1.0),
        bool,
        "no_gradient",
    ),
    Op(
        "ops.ApproximateEqual",
        lambda x, y: abs(x - y) < 1,
        (real(3, 5), real(3, 5)),
        dtype=bool,
        traits="no_gradient",
        attributes=(1.0,),
    ),
    Op(
        "ops.EqualCount",
        lambda x, y: np.array([(x == y).sum()]),
        (whole(9, below=2), whole(9, below=2)),
        misuse=(lambda op, x, y: op(x, y[:1]), ValueError),
    ),
    Op(
        "ops.where ops.select mint.where ops.Select",
        np.where,
        (mask(3, 5), real(3, 5), real(5)),
        misuse=(lambda op, chosen, x, y: op(chosen, x, y[:2]), ValueError),
    ),
    Op(
        "Tensor.where",
        lambda x, chosen: np.where(chosen, x, 2),
        (real(3, 5), mask(5)),
        lambda op, x, chosen: op(x, chosen, 2.0),
    ),
    Op("mint.where", np.nonzero, (mask(3, 5),), dtype=np.int64, traits="sized_by_values"),
    Op(
        "ops.masked_fill Tensor.masked_fill ops.MaskedFill",
        lambda x, chosen, value: np.where(chosen, value, x),
        (real(3, 5), mask(5), real()),
        misuse=(lambda op, x, chosen, value: op(x, x, value), TypeError),
    ),
    Op(
        "ops.heaviside Tensor.heaviside ops.Heaviside",
        np.heaviside,
        (with_ties(3, 5) - 1, real(5)),
        traits="elementwise no_gradient",
    ),
]

REPRESENTATION = [
    binary(f"{everywhere('bitwise_and')} ops.BitwiseAnd", operator.and_, signed),
    binary(f"{everywhere('bitwise_or')} ops.BitwiseOr", operator.or_, signed),
    binary(f"{everywhere('bitwise_xor')} ops.BitwiseXor", operator.xor, signed),
    unary("ops.invert Tensor.invert Tensor.bitwise_not mint.bitwise_not ops.Invert", np.invert, signed),
    binary("ops.bitwise_left_shift Tensor.bitwise_left_shift ops.LeftShift", np.left_shift, whole),
    Op(
        "ops.bitwise_right_shift Tensor.bitwise_right_shift ops.RightShift",
        np.right_shift,
        (signed(3, 5), whole(5, below=3)),
    ),
    unary(
        "ops.population_count ops.PopulationCount",
        lambda x: np.unpackbits(x[..., None].view(np.uint8), axis=-1).sum(-1),
        signed,
        dtype=np.uint8,
    ),
    Op(
        "ops.CompareAndBitpack",
        lambda x, threshold: np.packbits(x > threshold, -1),
        (real(2, 16), real()),
        dtype=np.uint8,
        traits="no_gradient",
        misuse=(lambda op, x, threshold: op(x[:, 1:], threshold), ValueError),
    ),
    unary("ops.signbit Tensor.signbit", np.signbit, traits="no_gradient", dtype=bool),
    binary("ops.copysign Tensor.copysign", np.copysign),
    binary(
        "ops.nextafter Tensor.nextafter ops.NextAfter",
        lambda x, y: np.nextafter(x.astype(np.float32), y.astype(np.float32)),
        traits="no_gradient",
        tolerance=1e-9,
    ),
    binary("ops.ldexp Tensor.ldexp", lambda x, y: x * 2**y),
    unary("ops.eps ops.Eps", lambda x: np.full_like(x, 2.0**-23), traits="no_gradient", tolerance=1e-9),
    unary(
        everywhere("nan_to_num"),
        lambda x: np.nan_to_num(x, nan=3, posinf=4, neginf=-5),
        non_finite,
        call=lambda op, x: op(x, 3.0, 4.0, -5.0),
    ),
    unary(
        "ops.NanToNum",
        lambda x: np.nan_to_num(x.astype(np.float32), nan=3),
        non_finite,
        "no_gradient",
        attributes=(3.0,),
    ),
    Op(
        "ops.FloatStatus",
        lambda x, y: (np.ones(1), np.zeros(1)),
        (non_finite(2, 2), real(3)),
        lambda op, x, y: (op(x), op(y)),
        traits="no_gradient",
    ),
    unary("ops.CheckNumerics", np.positive, misuse=(lambda op, x: op(x / 0), RuntimeError)),
    Op("ops.NPUAllocFloatStatus", lambda: np.zeros(8), ()),
    binary("ops.Complex", lambda x, y: x + 1j * y, traits="no_gradient", dtype=np.complex64),
    binary(
        "ops.polar mint.polar ops.Polar",
        lambda r, t: r * np.exp(1j * t),
        traits="no_gradient",
        dtype=np.complex64,
    ),
    of_pairs(f"{everywhere('real')} ops.Real", np.real),
    of_pairs(f"{everywhere('imag')} ops.Imag", np.imag),
    of_pairs("ops.angle Tensor.angle ops.Angle", np.angle),
    of_pairs("ops.ComplexAbs", np.abs),
    of_pairs("ops.view_as_real", lambda z: np.stack([z.real, z.imag], -1)),
    Op("ops.conj Tensor.conj ops.Conj", np.conj, (real(4) + 1j * real(4),)),
    Op("ops.isreal Tensor.isreal", np.isreal, (real(6) + 1j * with_ties(6),), dtype=bool),
]

RECORDS = LOGIC + REPRESENTATION
