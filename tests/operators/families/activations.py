"""Activation functions."""

import numpy as np
from operators.elementwise_inputs import everywhere, inplace
from operators.record import Op, real, reduction, unary, uniform
from scipy import special

F = "mint.nn.functional"


def wide(*shape):
    return uniform(-5, 8, *shape)


def with_settings(names, reference, *settings):
    return unary(names, lambda x: reference(x, *settings), call=lambda op, x: op(x, *settings))


def with_attributes(names, reference, *settings):
    return unary(names, lambda x: reference(x, *settings), attributes=settings)


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def leaky(x, slope):
    return np.where(x > 0, x, slope * x)


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def celu(x, alpha):
    return alpha * elu(x / alpha, 1)


def threshold(x, limit, value):
    return np.where(x > limit, x, value)


def hardshrink(x, limit):
    return x * (abs(x) > limit)


def softshrink(x, limit):
    return x - x.clip(-limit, limit)


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def gated(names, gate, **fields):
    fields.setdefault("call", lambda op, x: op(x, 1))
    return Op(names, lambda x: gate(*np.split(x, 2, 1)), (real(2, 4, 3),), **fields)


RECORDS = [
    unary(f"ops.relu {F}.relu ops.ReLU", lambda x: x.clip(0)),
    unary(f"ops.relu6 {F}.relu6 ops.ReLU6", lambda x: x.clip(0, 6), wide),
    unary("ops.leaky_relu", lambda x: leaky(x, 0.2)),
    unary(f"{F}.leaky_relu", lambda x: leaky(x, 0.01)),
    with_settings(f"ops.leaky_relu {F}.leaky_relu", leaky, 0.3),
    Op(
        f"ops.prelu {F}.prelu ops.PReLU",
        lambda x, slopes: leaky(x, slopes[:, None]),
        (real(2, 3, 4), real(3)),
        misuse=(lambda op, x, slopes: op(x, slopes[:2]), ValueError),
    ),
    with_settings(f"ops.elu {F}.elu", elu, 0.7),
    with_attributes("ops.Elu", elu, 1.0),
    with_settings("ops.celu", celu, 0.7),
    with_attributes("ops.CeLU", celu, 1.5),
    unary(
        f"ops.selu {F}.selu ops.SeLU",
        lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772),
        differs="Its gradient is wrong for negative values.",
    ),
    with_settings(f"ops.threshold {F}.threshold", threshold, 0.3, -2.0),
    with_settings(f"ops.hardtanh {F}.hardtanh", np.clip, -0.5, 0.8),
    unary(f"ops.hardsigmoid {F}.hardsigmoid ops.HSigmoid", lambda x: (x + 3).clip(0, 6) / 6, wide),
    unary(f"ops.hardswish {F}.hardswish ops.HSwish", lambda x: x * (x + 3).clip(0, 6) / 6, wide),
    with_settings(f"ops.hardshrink Tensor.hardshrink {F}.hardshrink", hardshrink, 0.7),
    with_attributes("ops.HShrink", hardshrink, 0.7),
    with_settings(f"ops.softshrink ops.soft_shrink Tensor.soft_shrink {F}.softshrink", softshrink, 0.7),
    with_attributes("ops.SoftShrink", softshrink, 0.7),
    unary("ops.tanhshrink", lambda x: x - np.tanh(x)),
    unary("ops.softsign ops.Softsign", lambda x: x / (1 + abs(x))),
    unary(f"{everywhere('sigmoid')} {F}.sigmoid ops.Sigmoid", special.expit),
    unary(f"ops.logsigmoid {F}.logsigmoid", lambda x: -softplus(-x)),
    unary(f"ops.silu {F}.silu", lambda x: x * special.expit(x)),
    unary(f"ops.mish {F}.mish ops.Mish", lambda x: x * np.tanh(softplus(x))),
    unary("ops.Softplus", softplus),
    with_settings(f"ops.softplus {F}.softplus", softplus, 2, 1),
    unary(f"ops.gelu {F}.gelu", lambda x: x * special.ndtr(x)),
    unary(f"{F}.gelu ops.gelu mint.npu_gelu", tanh_gelu, call=lambda op, x: op(x, approximate="tanh")),
    unary("ops.GeLU ops.Gelu", tanh_gelu),
    unary("ops.fast_gelu ops.FastGeLU ops.FastGelu", lambda x: x * special.expit(1.702 * x)),
    gated(f"ops.glu {F}.glu", lambda a, b: a * special.expit(b), misuse=(lambda op, x: op(x, 2), ValueError)),
    gated("ops.GLU", lambda a, b: a * special.expit(b), call=lambda op, x: op(x), attributes=(1,)),
    gated("ops.swiglu", lambda a, b: a * special.expit(a) * b, misuse=(lambda op, x: op(x), ValueError)),
    reduction(f"{everywhere('softmax')} {F}.softmax", special.softmax),
    Op(f"{F}.softmax ops.Softmax", lambda x: special.softmax(x, -1), (real(2, 5, 3),)),
    Op("ops.Softmax", lambda x: special.softmax(x, 0), (real(2, 5),), attributes=((0,),)),
    reduction("ops.softmin", lambda x, axis: special.softmax(-x, axis)),
    reduction(
        f"ops.log_softmax {F}.log_softmax mint.special.log_softmax ops.LogSoftmaxExt", special.log_softmax
    ),
    Op("ops.LogSoftmax", lambda x: special.log_softmax(x, 0), (real(2, 5),), attributes=(0,)),
    inplace(f"{F}.relu_", lambda x: x.clip(0)),
    inplace(f"{F}.relu6", lambda x: x.clip(0, 6), make=wide, inplace=True),
    inplace(f"{F}.silu", lambda x: x * special.expit(x), inplace=True),
    inplace(f"Tensor.sigmoid_ ops.inplace_sigmoid {F}.sigmoid_", special.expit),
    inplace(f"{F}.elu_", lambda x: elu(x, 0.7), 0.7),
    inplace(f"{F}.hardtanh_", lambda x: x.clip(-0.5, 0.8), -0.5, 0.8),
    inplace(f"{F}.threshold_", lambda x: threshold(x, 0.3, -2), 0.3, -2.0),
]
