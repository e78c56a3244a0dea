"""The most used operators."""

import math

import numpy as np
from operators.record import Op, binary, mask, positive, real, reduction, shaping, unary, whole


def primitive(record, *attributes):
    record.attributes, record.misuse = attributes, None
    return record


def nonzero_whole(*shape):
    return whole(*shape) + 1


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis=-1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def windows(x, size, stride):
    return np.lib.stride_tricks.sliding_window_view(x, (size, size), (2, 3))[:, :, ::stride, ::stride]


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


erf = np.vectorize(math.erf, otypes=[float])
SAME_AS_NUMPY = "abs sign square exp expm1 sin cos tanh floor ceil trunc round"

RECORDS = [
    *(unary(name, getattr(np, name)) for name in SAME_AS_NUMPY.split()),
    *(unary(name, getattr(np, name), positive) for name in ("sqrt", "reciprocal", "log", "log1p", "log2")),
    *(unary(name, getattr(np, name), dtype=bool) for name in ("isnan", "isinf", "isfinite")),
    unary("tan", np.tan, lambda *shape: positive(*shape) / 2),
    unary("neg", np.negative),
    unary("rsqrt", lambda x: x**-0.5, positive),
    unary("erf", erf),
    unary("logical_not", np.logical_not, mask),
    unary("relu", lambda x: np.maximum(x, 0)),
    unary("relu6", lambda x: np.clip(x, 0, 6), lambda *shape: real(*shape) * 5),
    unary("leaky_relu", lambda x: np.where(x > 0, x, 0.2 * x)),
    unary("sigmoid", sigmoid),
    unary("logsigmoid", lambda x: np.log(sigmoid(x))),
    unary("silu", lambda x: x * sigmoid(x)),
    unary("softplus", lambda x: np.logaddexp(x, 0)),
    unary("gelu", lambda x: x / 2 * (1 + erf(x / math.sqrt(2)))),
    *(
        unary(n, lambda x: np.clip(x, -0.5, 1), call=lambda op, x: op(x, -0.5, 1.0))
        for n in ("clamp", "clip", "clip_by_value")
    ),
    unary("stop_gradient", lambda x: x, traits="no_gradient"),
    unary("zeros_like", np.zeros_like),
    unary("ones_like", np.ones_like),
    unary("full_like", lambda x: np.full_like(x, 2.5), call=lambda op, x: op(x, 2.5)),
    unary("depend", lambda x: x, call=lambda op, x: op(x, x)),
    binary("add", np.add),
    binary("sub", np.subtract),
    binary("mul", np.multiply),
    binary("div", np.divide, positive),
    binary("pow", np.power, positive),
    binary("maximum", np.maximum),
    binary("minimum", np.minimum),
    binary("remainder", np.remainder),
    binary("fmod", np.fmod),
    *(binary(name, np.floor_divide, nonzero_whole) for name in ("floor_divide", "floor_div")),
    *(binary(f"bitwise_{name}", getattr(np, f"bitwise_{name}"), whole) for name in ("and", "or", "xor")),
    *(binary(f"bitwise_{name}", getattr(np, name), whole) for name in ("left_shift", "right_shift")),
    *(binary(f"logical_{name}", getattr(np, f"logical_{name}"), mask) for name in ("and", "or", "xor")),
    *(
        binary(name, getattr(np, spellings[0]), whole, dtype=bool)
        for spellings in map(
            str.split, ["equal eq", "not_equal ne", "less", "less_equal le", "greater", "greater_equal ge"]
        )
        for name in spellings
    ),
    *(
        Op(
            name,
            np.where,
            (mask(3, 5), real(3, 5), real(3, 5)),
            misuse=(lambda op, m, x, y: op(x, x, y), TypeError),
        )
        for name in ("where", "select")
    ),
    Op("masked_fill", lambda x, m: np.where(m, 2, x), (real(3, 5), mask(5)), lambda op, x, m: op(x, m, 2.0)),
    Op("masked_select", lambda x, m: x[m], (real(3, 5), mask(3, 5)), traits="sized_by_values"),
    Op("nonzero", np.argwhere, (whole(3, 5, below=2),), dtype=np.int64, traits="sized_by_values"),
    *(
        reduction(name, getattr(np, name))
        for name in ("sum", "mean", "prod", "amax", "amin", "var", "std", "cumsum")
    ),
    *(reduction(name, getattr(np, name), mask) for name in ("all", "any")),
    reduction("logsumexp", lambda x, axis: np.log(np.exp(x).sum(axis))),
    reduction("softmax", lambda x, axis: np.exp(log_softmax(x, axis))),
    reduction("log_softmax", log_softmax),
    reduction("argmax", np.argmax, dtype=np.int64),
    reduction("argmin", np.argmin, dtype=np.int32),
    reduction("argsort", np.argsort, dtype=np.int32),
    reduction("max", lambda x, axis: (x.max(axis), x.argmax(axis)), dtype=(None, np.int64)),
    reduction("min", lambda x, axis: (x.min(axis), x.argmin(axis)), dtype=(None, np.int64)),
    reduction("sort", lambda x, axis: (np.sort(x, axis), x.argsort(axis)), dtype=(None, np.int32)),
    shaping(
        "topk",
        lambda x: (-np.sort(-x)[..., :2], np.argsort(-x)[..., :2]),
        2,
        dtype=(None, np.int32),
        misuse=(lambda op, x: op(x, 5), ValueError),
    ),
    shaping("reshape", lambda x: x.reshape(4, 2), (-1, 2), misuse=(lambda op, x: op(x, (3, -1)), ValueError)),
    *(
        shaping(
            name,
            lambda x: x.transpose(2, 0, 1),
            (2, 0, 1),
            misuse=(lambda op, x: op(x, (0, 0, 1)), ValueError),
        )
        for name in ("transpose", "permute")
    ),
    shaping("swapaxes", lambda x: x.swapaxes(0, 2), 0, -1),
    *(shaping(name, lambda x: x[..., None], -1) for name in ("expand_dims", "unsqueeze")),
    shaping("squeeze", np.squeeze),
    shaping("flatten", lambda x: x.reshape(2, 4)),
    shaping(
        "broadcast_to",
        lambda x: np.broadcast_to(x, (2, 3, 4)),
        (-1, 3, 4),
        misuse=(lambda op, x: op(x, (3, 3, 4)), ValueError),
    ),
    shaping("narrow", lambda x: x[..., 1:3], 2, 1, 2, misuse=(lambda op, x: op(x, 2, 3, 2), ValueError)),
    shaping(
        "split", lambda x: (x[..., :3], x[..., 3:]), 3, 2, misuse=(lambda op, x: op(x, (1, 1), 2), ValueError)
    ),
    shaping("chunk", lambda x: (x[..., :2], x[..., 2:]), 2, 2),
    *(shaping(name, tuple) for name in ("unstack", "unbind")),
    shaping("tile", lambda x: np.tile(x, (2, 3)), (2, 3)),
    shaping("flip", lambda x: x[::-1, :, ::-1], (0, 2)),
    shaping("tril", lambda x: np.tril(x, 1), 1, shape=(4, 4)),
    shaping("triu", lambda x: np.triu(x, -1), -1, shape=(4, 4)),
    shaping(
        "pad", lambda x: np.pad(x, ((0, 0), (0, 1), (2, 1)), constant_values=7), (2, 1, 0, 1), "constant", 7
    ),
    shaping("pad", lambda x: np.pad(x, ((0, 0), (0, 0), (2, 1)), "reflect"), (2, 1), "reflect"),
    *(
        Op(
            name,
            lambda x, y: np.concatenate([x, y], 1),
            (real(2, 3), real(2, 1)),
            lambda op, x, y: op((x, y), 1),
            misuse=(lambda op, x, y: op((x, y), 0), ValueError),
        )
        for name in ("cat", "concat")
    ),
    Op(
        "stack",
        lambda x, y: np.stack([x, y], -1),
        (real(2, 3), real(2, 3)),
        lambda op, x, y: op([x, y], -1),
        misuse=(lambda op, x, y: op([x, y.half()]), TypeError),
    ),
    Op(
        "gather",
        lambda x, i: x.take(i, 1),
        (real(2, 4, 3), whole(2, 5, below=4)),
        lambda op, x, i: op(x, i, 1),
        misuse=(lambda op, x, i: op(x, i + 4, 1), RuntimeError),
    ),
    Op(
        "gather",
        lambda x, i: np.stack([x[b].take(i[b], 1) for b in range(2)]),
        (real(2, 3, 4, 2), whole(2, 5, below=4)),
        lambda op, x, i: op(x, i, 2, 1),
    ),
    Op(
        "gather_elements",
        lambda x, i: np.take_along_axis(x, i, 1),
        (real(2, 4), whole(2, 5, below=4)),
        lambda op, x, i: op(x, 1, i),
    ),
    Op("one_hot", lambda i: i[:, None] == np.arange(6), (whole(7),), lambda op, i: op(i, 6), dtype=np.int64),
    Op(
        "zeros",
        lambda: np.zeros((2, 3)),
        (),
        lambda op: op((2, 3)),
        np.float32,
        misuse=(lambda op: op((-2,)), ValueError),
    ),
    Op("ones", lambda: np.ones(3), (), lambda op: op(3), np.float32),
    Op("full", lambda: np.full(2, 2), (), lambda op: op((2,), 2.7), np.int64),
    Op("arange", lambda: np.arange(7, 1, -2), (), lambda op: op(7, 1, -2), np.int64),
    Op("linspace", lambda: np.linspace(1, 2, 5), (), lambda op: op(1.0, 2.0, 5), np.float32),
    Op("eye", lambda: np.eye(2, 3), (), lambda op: op(2, 3), np.float32),
    Op(
        "cast",
        lambda x, _: np.trunc(x),
        (real(5) * 4, whole(1)),
        lambda op, x, like: op(x, like.dtype),
        np.int32,
    ),
    Op("matmul", np.matmul, (real(2, 3, 4), real(4, 5)), misuse=(lambda op, x, y: op(y, y), RuntimeError)),
    Op("matmul", np.matmul, (real(4), real(4, 5)), misuse=(lambda op, x, y: op(x.half(), y), TypeError)),
    Op(
        "dense",
        lambda x, w, b: x @ w.T + b,
        (real(2, 3, 4), real(5, 4), real(5)),
        misuse=(lambda op, x, w, b: op(x, w.T), ValueError),
    ),
    Op(
        "einsum",
        lambda x, y: np.einsum("bqd,bkd->bqk", x, y),
        (real(2, 3, 4), real(2, 5, 4)),
        lambda op, x, y: op("bqd,bkd->bqk", x, y),
    ),
    Op(
        "conv2d",
        lambda x, w, b: (
            np.einsum("nchwij,ocij->nohw", windows(np.pad(x, [(0, 0)] * 2 + [(0, 1)] * 2), 3, 2), w)
            + b[:, None, None]
        ),
        (real(2, 2, 4, 4), real(3, 2, 3, 3), real(3)),
        lambda op, x, w, b: op(x, w, b, 2, "same"),
        misuse=(lambda op, x, w, b: op(x[:, :1], w), RuntimeError),
    ),
    shaping("max_pool2d", lambda x: windows(x, 2, 2).max((4, 5)), 2, shape=(1, 2, 5, 4)),
    shaping("avg_pool2d", lambda x: windows(x, 2, 1).mean((4, 5)), 2, shape=(1, 2, 3, 4)),
    Op(
        "layer_norm",
        lambda x, w, b: standardised(x, 1) * w + b,
        (real(3, 5), real(5), real(5)),
        lambda op, x, w, b: op(x, (5,), w, b),
    ),
    Op(
        "batch_norm",
        lambda x, w, b: standardised(x, 0) * w + b,
        (real(6, 3), real(3), real(3)),
        lambda op, x, w, b: op(x, w * 0, w * 0 + 1, w, b, True),
    ),
    Op(
        "cross_entropy",
        lambda x, y: -log_softmax(x)[range(4), y].mean(),
        (real(4, 3), whole(4, below=3)),
        misuse=(lambda op, x, y: op(x, y + 3), RuntimeError),
    ),
    Op(
        "mse_loss",
        lambda x, y: ((x - y) ** 2).mean(),
        (real(4, 3), real(4, 3)),
        misuse=(lambda op, x, y: op(x, y, "max"), ValueError),
    ),
    Op("l1_loss", lambda x, y: abs(x - y).mean(), (real(4, 3), real(4, 3))),
    Op(
        "binary_cross_entropy_with_logits",
        lambda x, y: (np.logaddexp(0, x) - x * y).mean(),
        (real(4, 3), positive(4, 3) / 2),
    ),
    primitive(binary("Add", np.add)),
    primitive(binary("Sub", np.subtract)),
    primitive(binary("Mul", np.multiply)),
    primitive(binary("Div", np.divide, nonzero_whole, dtype=np.float32)),
    primitive(binary("RealDiv", np.floor_divide, nonzero_whole)),
    primitive(unary("Exp", np.exp)),
    primitive(unary("Tanh", np.tanh)),
    primitive(unary("ReLU", lambda x: np.maximum(x, 0))),
    primitive(unary("Sigmoid", sigmoid)),
    primitive(unary("GeLU", tanh_gelu)),
    primitive(shaping("Softmax", lambda x: np.exp(log_softmax(x, 0))), 0),
    primitive(
        Op(
            "Cast",
            lambda x, _: np.trunc(x),
            (real(5) * 4, whole(1)),
            lambda op, x, like: op(x, like.dtype),
            np.int32,
        )
    ),
    primitive(shaping("Reshape", lambda x: x.reshape(8), (-1,))),
    primitive(shaping("Transpose", lambda x: x.transpose(1, 2, 0), (1, 2, 0))),
    primitive(shaping("ExpandDims", lambda x: x[None], 0)),
    primitive(shaping("Squeeze", np.squeeze), 1),
    primitive(
        Op("Concat", lambda x, y: np.hstack([x, y]), (real(2, 3), real(2, 1)), lambda op, x, y: op((x, y))), 1
    ),
    primitive(shaping("Split", lambda x: (x[..., :2], x[..., 2:])), 2, 2),
    primitive(Op("Gather", lambda x, i: x[i], (real(4, 3), whole(5, below=4)), lambda op, x, i: op(x, i, 0))),
    primitive(reduction("ReduceSum", lambda x, axis: x.sum(axis, keepdims=True), whole), True),
    primitive(reduction("ReduceMean", np.mean)),
    primitive(shaping("Argmax", lambda x: x.argmax(-1), dtype=np.int32)),
    primitive(shaping("ArgMaxWithValue", lambda x: (x.argmax(0), x.max(0)), dtype=(np.int64, None))),
    primitive(Op("MatMul", lambda x, y: x @ y.T, (real(2, 3), real(4, 3))), False, True),
    primitive(unary("Neg", np.negative)),
    primitive(unary("Abs", np.abs)),
    primitive(unary("Square", np.square)),
    primitive(unary("Sqrt", np.sqrt, positive)),
    primitive(unary("Log", np.log, positive)),
    primitive(unary("Sin", np.sin)),
    primitive(unary("Cos", np.cos)),
    primitive(binary("Pow", np.power, positive)),
    primitive(binary("Maximum", np.maximum)),
    primitive(binary("Minimum", np.minimum)),
    primitive(binary("Equal", np.equal, whole, dtype=bool)),
    primitive(binary("NotEqual", np.not_equal, whole, dtype=bool)),
    primitive(binary("Less", np.less, whole, dtype=bool)),
    primitive(binary("LessEqual", np.less_equal, whole, dtype=bool)),
    primitive(binary("Greater", np.greater, whole, dtype=bool)),
    primitive(binary("GreaterEqual", np.greater_equal, whole, dtype=bool)),
    primitive(binary("LogicalAnd", np.logical_and, mask)),
    primitive(binary("LogicalOr", np.logical_or, mask)),
    primitive(unary("LogicalNot", np.logical_not, mask)),
    primitive(Op("Select", np.where, (mask(3, 5), real(3, 5), real(3, 5)))),
    primitive(unary("ZerosLike", np.zeros_like)),
    primitive(unary("OnesLike", np.ones_like)),
    primitive(reduction("ReduceMax", np.amax)),
    primitive(reduction("ReduceMin", np.amin)),
    primitive(unary("Depend", lambda x: x, call=lambda op, x: op(x, x))),
]
for record in RECORDS:
    record.names = f"ops.{record.names}"
