"""Optimizer steps. The inputs are the variables and then the gradient; the settings are numbers."""

import numpy as np
from operators.record import Op, positive, real

LR, B1, B2, EPS, L1, L2 = 0.3, 0.8, 0.9, 0.01, 0.2, 0.4
POWERS = B1**3, B2**3
SHAPE = (4, 3)
#: With a row that comes twice, and with none.
REPEATED, DISTINCT = np.array([2, 0, 2], np.int32), np.array([3, 0], np.int32)


def shrunk(x, amount):
    return np.sign(x) * np.maximum(abs(x) - amount, 0)


def momentum(w, b, g, nesterov=False):
    b = B1 * b + g
    return w - LR * (g + B1 * b if nesterov else b), b


def keras_momentum(w, b, g):
    b = B1 * b - LR * g
    return w + B1 * b - LR * g, b


def sgd(w, b, first, g):
    g = g + L2 * w
    b = np.where(first > 0, g, B1 * b + 0.75 * g)
    return w - LR * b, b, np.minimum(first, 0)


def by_sign(factor):
    def rule(w, m, g):
        m = B1 * m + (1 - B1) * g
        return w - LR * factor(0.7 * np.sign(g * m)) * g, m

    return rule


def adam(w, m, v, g, nesterov=False, peak=0):
    m, v = B1 * m + (1 - B1) * g, B2 * v + (1 - B2) * g * g
    size = LR * np.sqrt(1 - POWERS[1]) / (1 - POWERS[0])
    return w - size * (B1 * m + (1 - B1) * g if nesterov else m) / (np.sqrt(np.maximum(v, peak)) + EPS), m, v


def amsgrad(w, m, v, peak, g):
    w, m, v = adam(w, m, v, g, peak=peak)
    return w, m, v, np.maximum(v, peak)


def adam_weight_decay(w, m, v, g):
    _, m, v = adam(w, m, v, g)
    return w - LR * (m / (np.sqrt(v) + EPS) + L2 * w), m, v


def adamax(w, m, v, g):
    m, v = B1 * m + (1 - B1) * g, np.maximum(B2 * v, abs(g))
    return w - LR / (1 - POWERS[0]) * m / (v + EPS), m, v


def adafactor(w, m, rows, columns, squares, g):
    rate, energy = LR * np.sqrt(np.mean(w * w)), g * g + EPS
    rows, columns = B2 * rows + (1 - B2) * energy.mean(1), B2 * columns + (1 - B2) * energy.mean(0)
    direction = g / np.sqrt(np.outer(rows, columns) / rows.mean())
    m = B1 * m + (1 - B1) * rate * direction / max(1, np.sqrt(np.mean(direction**2)) / 0.5)
    return w - m - rate * L2 * w, m, rows, columns, squares


def adagrad(w, a, g, eps=0):
    return w - LR * g / (np.sqrt(a + g * g) + eps), a + g * g


def dual_averaging(w, total, a, g):
    total, a = total + g, a + g * g
    return -LR * shrunk(total, 3 * L1) / (3 * L2 * LR + np.sqrt(a)), total, a


def adadelta(w, a, u, g):
    a = B2 * a + (1 - B2) * g * g
    move = np.sqrt((u + EPS) / (a + EPS)) * g
    return w - LR * move, a, B2 * u + (1 - B2) * move**2


def rms_prop(w, s, b, g, mean=0):
    s = B2 * s + (1 - B2) * g * g
    b = B1 * b + LR * g / np.sqrt(s - mean**2 + EPS)
    return w - b, s, b


def centered_rms_prop(w, mean, s, b, g):
    mean = B2 * mean + (1 - B2) * g
    w, s, b = rms_prop(w, s, b, g, mean)
    return w, mean, s, b


def proximal(w, g, rate=LR):
    return (shrunk(w - rate * g, rate * L1) / (1 + rate * L2),)


def proximal_adagrad(w, a, g):
    return *proximal(w, g, LR / np.sqrt(a + g * g)), a + g * g


def ftrl(w, a, u, g, power=0.5, shrinkage=0):
    grown = a + g * g
    u = u + g + 2 * shrinkage * w - (grown**power - a**power) / LR * w
    return -shrunk(u, L1) / (grown**power / LR + 2 * L2), grown, u


def lars(w, g, clip=False):
    ratio = 0.5 * np.linalg.norm(w) / (np.linalg.norm(g) + L2 * np.linalg.norm(w) + EPS)
    return (g + L2 * w) * (min(ratio / 0.9, 1) if clip else ratio)


def variables(kinds):
    """An array for each letter: of real numbers for r, positive ones for p and small ones for s."""
    return [
        positive(*SHAPE) if kind == "p" else real(*SHAPE) * np.float32(0.1 if kind == "s" else 1)
        for kind in kinds
    ]


def dense(names, rule, kinds, step, inputs=None, **fields):
    def call(op, *tensors):
        step(op, *tensors)
        return tensors[:-1]

    fields.setdefault("misuse", (lambda op, *tensors: step(op, *tensors[:-1], tensors[-1][:2]), ValueError))
    return Op(names, rule, inputs or (*variables(kinds), real(*SHAPE)), call, traits="writes", **fields)


def by_rows(names, rule, kinds, step=lambda op, *tensors: op(*tensors), rows=DISTINCT, lazy=True, **fields):
    def reference(*arrays):
        *state, values, rows = arrays
        g = np.zeros(SHAPE)
        np.add.at(g, rows, values)
        changes = np.isin(np.arange(SHAPE[0]), rows)[:, None] | (not lazy)
        return [np.where(changes, new, old) for new, old in zip(rule(*state, g), state, strict=True)]

    def call(op, *tensors):
        step(op, *tensors)
        return tensors[:-2]

    inputs = (*variables(kinds), real(len(rows), SHAPE[1]), rows)
    misuse = (lambda op, *tensors: step(op, *tensors[:-1], tensors[-1] + 4), IndexError)
    return Op(names, reference, inputs, call, traits="writes", misuse=misuse, **fields)


def number(like, value):
    """A setting as a Tensor, for operators that MindSpore gives no Python numbers."""
    return like.new_ones((), dtype=like.dtype) * value


def adam_step(op, w, m, v, *rest):
    return op(w, m, v, *(number(w, value) for value in (*POWERS, LR, B1, B2, EPS)), *rest)


def adafactor_step(op, w, m, rows, columns, squares, g, *norm):
    return op((EPS, 1e-3), 0.5, B1, B2, L2, LR, g, w, m, rows, columns, squares, *norm)


def lars_step(op, w, g):
    return op(w, g, (w * w).sum(), (g * g).sum(), L2, 0.9)


FACTORED = (*variables("rr"), positive(4), positive(3), positive(1), real(*SHAPE))
RECORDS = [
    dense("ops.ApplyGradientDescent", lambda w, g: [w - LR * g], "r", lambda op, w, g: op(w, LR, g)),
    dense("ops.ApplyMomentum", momentum, "rr", lambda op, w, b, g: op(w, b, LR, g, B1)),
    dense(
        "ops.ApplyMomentum",
        lambda w, b, g: momentum(w, b, g / 2, True),
        "rr",
        lambda op, w, b, g: op(w, b, LR, g, B1),
        attributes=(True, False, 0.5),
        differs="Its CPU kernel ignores use_nesterov and gradient_scale.",
    ),
    dense(
        "ops.FusedWeightScaleApplyMomentum",
        lambda w, b, g: momentum(w, b, (g + L2 * w) / 2),
        "rr",
        lambda op, w, b, g: op(L2, 0.5, w, b, LR, g, B1),
    ),
    dense(
        "ops.ApplyKerasMomentum",
        keras_momentum,
        "rr",
        lambda op, w, b, g: op(w, b, LR, g, B1),
        attributes=(False, True),
    ),
    dense(
        "ops.SGD",
        sgd,
        "rrr",
        lambda op, w, b, first, g: op(w, g, number(w, LR), b, number(w, B1), first),
        attributes=(0.25, L2),
    ),
    dense(
        "ops.SGD",
        lambda w, b, first, g: (w - LR * g, b, first),
        "rrr",
        lambda op, w, b, first, g: op(w, g, number(w, LR), b, number(w, 0), first),
        attributes=(0.25,),
    ),
    dense(
        "ops.ApplyAddSign",
        by_sign(lambda agreement: 1.5 + agreement),
        "rr",
        lambda op, w, m, g: op(w, m, LR, 1.5, 0.7, B1, g),
    ),
    dense(
        "ops.ApplyPowerSign",
        by_sign(lambda agreement: np.exp(1.5 * agreement)),
        "rr",
        lambda op, w, m, g: op(w, m, LR, 1.5, 0.7, B1, g),
    ),
    Op(
        "ops.LARSUpdate", lars, tuple(variables("rr")), lars_step, traits="no_gradient", attributes=(EPS, 0.5)
    ),
    Op(
        "ops.LARSUpdate",
        lambda w, g: lars(w, g, True),
        tuple(variables("rr")),
        lars_step,
        traits="no_gradient",
        attributes=(EPS, 0.5, True),
    ),
    dense("ops.Adam", adam, "rrp", adam_step),
    dense("ops.Adam", lambda *arrays: adam(*arrays, True), "rrp", adam_step, attributes=(False, True)),
    Op(
        "ops.AdamNoUpdateParam",
        lambda m, v, g: adam(0, m, v, g),
        tuple(variables("rpr")),
        lambda op, m, v, g: (op(m, v, *(number(m, value) for value in (*POWERS, LR, B1, B2, EPS)), g), m, v),
        traits="writes",
    ),
    dense(
        "ops.ApplyAdamWithAmsgrad",
        amsgrad,
        "rrpp",
        lambda op, *given: op(*given[:4], *POWERS, LR, given[4]),
        attributes=(B1, B2, EPS),
    ),
    dense(
        "ops.ApplyAdamWithAmsgradV2",
        amsgrad,
        "rrpp",
        lambda op, *given: op(*given[:4], *POWERS, LR, B1, B2, EPS, given[4]),
    ),
    dense(
        "ops.AdamWeightDecay",
        adam_weight_decay,
        "rrp",
        lambda op, w, m, v, g: op(w, m, v, LR, B1, B2, EPS, L2, g),
    ),
    dense(
        "ops.FusedCastAdamWeightDecay",
        lambda w, m, v, g: adam_weight_decay(w, m, v, g / 2),
        "rrp",
        lambda op, w, m, v, g: op(w, m, v, LR, B1, B2, EPS, L2, g, 2.0),
    ),
    dense(
        "ops.ApplyAdaMax", adamax, "rrp", lambda op, w, m, v, g: op(w, m, v, POWERS[0], LR, B1, B2, EPS, g)
    ),
    dense("ops.FusedAdaFactor", adafactor, "", adafactor_step, FACTORED, attributes=(True, True, True)),
    dense(
        "ops.FusedAdaFactorWithGlobalNorm",
        lambda *arrays: adafactor(*arrays[:-1], arrays[-1] / 2),
        "",
        lambda op, *given: adafactor_step(op, *given, 2.0),
        FACTORED,
        attributes=(True, True, True),
    ),
    dense("ops.ApplyAdagrad", adagrad, "rp", lambda op, w, a, g: op(w, a, LR, g)),
    dense(
        "ops.ApplyAdagrad",
        lambda w, a, g: (w - LR * g / np.sqrt(a), a),
        "rp",
        lambda op, w, a, g: op(w, a, LR, g),
        attributes=(False,),
        differs="Its CPU kernel ignores update_slots.",
    ),
    dense(
        "ops.ApplyAdagradV2",
        lambda *arrays: adagrad(*arrays, EPS),
        "rp",
        lambda op, w, a, g: op(w, a, LR, g),
        attributes=(EPS,),
    ),
    dense(
        "ops.ApplyAdagradDA",
        dual_averaging,
        "rrp",
        lambda op, *given: op(*given, LR, L1, L2, 3),
        differs="Its CPU kernel moves negative sums away from zero.",
    ),
    dense("ops.ApplyAdadelta", adadelta, "rpp", lambda op, w, a, u, g: op(w, a, u, LR, B2, EPS, g)),
    dense(
        "ops.ApplyRMSProp",
        rms_prop,
        "rpr",
        lambda op, w, s, b, g: op(w, s, b, LR, g, B2, B1, EPS),
        differs="Its CPU kernel has epsilon outside the root for most elements.",
    ),
    dense(
        "ops.ApplyCenteredRMSProp", centered_rms_prop, "rspr", lambda op, *given: op(*given, LR, B2, B1, EPS)
    ),
    dense("ops.ApplyProximalGradientDescent", proximal, "s", lambda op, w, g: op(w, LR, L1, L2, g)),
    dense("ops.ApplyProximalAdagrad", proximal_adagrad, "sp", lambda op, w, a, g: op(w, a, LR, L1, L2, g)),
    dense(
        "ops.ApplyFtrl",
        ftrl,
        "sps",
        lambda op, *given: op(*given, LR, L1, L2, -0.5),
        differs="Its CPU kernel gives the L1 term one sign.",
    ),
    dense(
        "ops.ApplyFtrl",
        lambda *arrays: ftrl(*arrays, 0.3),
        "sps",
        lambda op, *given: op(*given, LR, L1, L2, -0.3),
        differs="Its CPU kernel gives the L1 term one sign.",
    ),
    by_rows("ops.FusedSparseAdam", adam, "rrp", adam_step, REPEATED, lazy=False),
    by_rows(
        "ops.FusedSparseLazyAdam",
        lambda *arrays: adam(*arrays, True),
        "rrp",
        adam_step,
        REPEATED,
        attributes=(False, True),
    ),
    by_rows("ops.SparseApplyAdagrad", adagrad, "rp", attributes=(LR,)),
    by_rows(
        "ops.SparseApplyAdagradV2",
        lambda *arrays: adagrad(*arrays, EPS),
        "rp",
        attributes=(LR, EPS),
        differs="Its CPU kernel has epsilon under the root.",
    ),
    by_rows(
        "ops.SparseApplyAdadelta",
        adadelta,
        "rpp",
        lambda op, *given: op(*given[:3], LR, B2, *given[3:]),
        attributes=(EPS,),
    ),
    by_rows(
        "ops.SparseApplyRMSProp",
        rms_prop,
        "rpr",
        lambda op, *given: op(*given[:3], LR, *given[3:]),
        attributes=(B2, B1, EPS),
    ),
    by_rows(
        "ops.SparseApplyProximalAdagrad ops.FusedSparseProximalAdagrad",
        proximal_adagrad,
        "sp",
        lambda op, w, a, *rest: op(w, a, LR, L1, L2, *rest),
        REPEATED,
    ),
    by_rows(
        "ops.FusedSparseFtrl",
        lambda *arrays: ftrl(*arrays, 0.3),
        "sps",
        rows=REPEATED,
        attributes=(LR, L1, L2, -0.3),
    ),
    by_rows(
        "ops.SparseApplyFtrlV2",
        lambda *arrays: ftrl(*arrays, 0.5, 0.1),
        "sps",
        attributes=(LR, L1, L2, 0.1, -0.5),
    ),
    by_rows("ops.SparseApplyFtrl", ftrl, "sps", attributes=(LR, L1, L2, -0.5)),
]
