"""Normalisation and embeddings."""

import numpy as np
from operators.record import Op, positive, real, whole

F = "mint.nn.functional"


def standard(x, axes, eps=1e-3):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def column(vector):
    return vector[:, None]


def evaluated(x, gamma, beta, mean, variance):
    return (x - column(mean)) / np.sqrt(column(variance) + 1e-3) * column(gamma) + column(beta)


def trained(x, gamma, beta, mean, variance):
    y = standard(x, (0, 2)) * column(gamma) + column(beta)
    return y, 0.7 * mean + 0.3 * x.mean((0, 2)), 0.7 * variance + 0.3 * x.var((0, 2), ddof=1)


def channels():
    return real(4, 3, 2), real(3), real(3), real(3), positive(3)


def rms(x, gamma):
    inverse = ((x**2).mean((1, 2), keepdims=True) + 0.01) ** -0.5
    return x * inverse * gamma, inverse


def added_layer(x1, x2, gamma, beta):
    x = x1 + x2
    inverse = (x.var(1, keepdims=True) + 1e-3) ** -0.5
    return standard(x, 1) * gamma + beta, x.mean(1, keepdims=True), inverse, x


def local_response(x):
    sums = np.stack([(x[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(x.shape[1])], 1)
    return x / (2 + 0.5 * sums) ** 0.75


def merged_statistics(op, x, mean, variance):
    parts = x[:1], x[1:]
    moments = [(part.mean(axis=0), (part.var(axis=0) + 1e-3).rsqrt()) for part in parts]
    means, inverses = (x.new_zeros((2, 3)) + 0 for _ in range(2))
    for at, (part_mean, part_inverse) in enumerate(moments):
        means[at], inverses[at] = part_mean, part_inverse
    counts = x.new_ones((2,)).cumsum(0) ** 2
    return *op(x, means, inverses, mean, variance, 0.3, 1e-3, counts), mean, variance


def shrunk(ids, table):
    norms = np.abs(table).sum(1, keepdims=True)
    table = np.where(np.isin(np.arange(5), ids)[:, None] & (norms > 1), table / norms, table)
    return table[ids], table


RECORDS = [
    Op(
        f"ops.batch_norm {F}.batch_norm",
        lambda x, gamma, beta: evaluated(x, gamma, beta, np.ones(3), np.full(3, 2)),
        channels()[:3],
        lambda op, x, gamma, beta: op(x, x.new_ones((3,)), x.new_ones((3,)) * 2, gamma, beta, eps=1e-3),
        misuse=(lambda op, x, gamma, beta: op(x, gamma[:2], gamma, gamma, beta), ValueError),
    ),
    Op(
        f"{F}.batch_norm ops.batch_norm",
        trained,
        channels(),
        lambda op, x, gamma, beta, mean, var: (op(x, mean, var, gamma, beta, True, 0.3, 1e-3), mean, var),
        traits="writes",
    ),
    Op(
        f"{F}.batch_norm",
        lambda x: standard(x, (0, 2)),
        (real(4, 3, 2),),
        lambda op, x: op(x, None, None, training=True, eps=1e-3),
    ),
    Op(
        "ops.BatchNorm",
        lambda x, *rest: (*trained(x, *rest), x.mean((0, 2)), x.var((0, 2))),
        channels(),
        lambda op, *inputs: (lambda results: (results[0], *inputs[3:], *results[3:]))(op(*inputs)),
        attributes=(True, 1e-3, 0.3),
        traits="writes",
    ),
    Op(
        "mint.batch_norm_stats",
        lambda x: (x.mean((0, 2)), (x.var((0, 2)) + 1e-3) ** -0.5),
        (real(4, 3, 2),),
        lambda op, x: op(x, 1e-3),
    ),
    Op(
        "mint.batch_norm_elemt",
        lambda x, gamma, beta, mean, inverse: evaluated(x, gamma, beta, mean, inverse**-2 - 1e-3),
        channels(),
    ),
    Op(
        "mint.batch_norm_gather_stats_with_counts",
        lambda x, mean, var: (
            x.mean(0),
            (x.var(0) + 1e-3) ** -0.5,
            0.7 * mean + 0.3 * x.mean(0),
            0.7 * var + 0.3 * x.var(0, ddof=1),
        ),
        (real(5, 3), real(3), positive(3)),
        merged_statistics,
        traits="writes",
    ),
    Op(
        f"ops.layer_norm {F}.layer_norm",
        lambda x, gamma, beta: standard(x, (1, 2)) * gamma + beta,
        (real(2, 3, 4), real(3, 4), real(3, 4)),
        lambda op, x, gamma, beta: op(x, (3, 4), gamma, beta, 1e-3),
        misuse=(lambda op, x, gamma, beta: op(x, (4,), gamma, beta), ValueError),
    ),
    Op(
        "ops.LayerNorm",
        lambda x, gamma, beta: standard(x, (1, 2)) * gamma + beta,
        (real(2, 3, 4), real(4), real(4)),
        lambda op, *inputs: op(*inputs)[0],
        attributes=(1, 2, 1e-3),
        misuse=(lambda op, x, gamma, beta: op(x, gamma[:2], beta), ValueError),
    ),
    Op(
        "ops.LayerNorm",
        lambda x, gamma, beta: (x.mean(1, keepdims=True), x.var(1, keepdims=True)),
        (real(2, 4), real(4), real(4)),
        lambda op, *inputs: op(*inputs)[1:],
        traits="no_gradient",
    ),
    Op(
        "ops.add_layer_norm",
        added_layer,
        (real(2, 4), real(2, 4), real(4), real(4)),
        lambda op, *inputs: op(*inputs, 1e-3, True),
        traits="no_gradient",
    ),
    Op(
        "ops.rms_norm",
        rms,
        (real(2, 3, 4), real(3, 4)),
        lambda op, x, gamma: op(x, gamma, 0.01),
        misuse=(lambda op, x, gamma: op(x, gamma[:2]), ValueError),
    ),
    Op("ops.RmsNorm", rms, (real(2, 3, 4), real(3, 4)), attributes=(0.01,)),
    Op(
        "ops.add_rms_norm",
        lambda x1, x2, gamma: (*rms(x1 + x2, gamma), x1 + x2),
        (real(2, 3, 4), real(2, 3, 4), real(3, 4)),
        lambda op, *inputs: op(*inputs, 0.01),
        misuse=(lambda op, x1, x2, gamma: op(x1, x2[0], gamma), RuntimeError),
    ),
    Op(
        f"ops.group_norm {F}.group_norm",
        lambda x, gamma, beta: (
            standard(x.reshape(2, 2, 6), 2).reshape(x.shape) * column(gamma) + column(beta)
        ),
        (real(2, 4, 3), real(4), real(4)),
        lambda op, x, gamma, beta: op(x, 2, gamma, beta, 1e-3),
        misuse=(lambda op, x, gamma, beta: op(x, 3), ValueError),
    ),
    Op("ops.lrn", local_response, (real(2, 4, 2, 3),), lambda op, x: op(x, 1, 2.0, 0.5, 0.75)),
    Op("ops.LRN", local_response, (real(2, 4, 2, 3),), attributes=(1, 2.0, 0.5, 0.75)),
    Op(
        f"ops.embedding {F}.embedding",
        lambda ids, table: table[ids],
        (whole(2, 3, below=5), real(5, 2)),
        misuse=(lambda op, ids, table: op(ids + 5, table), IndexError),
    ),
    Op(
        f"{F}.embedding",
        shrunk,
        (whole(3, below=5), real(5, 4)),
        lambda op, ids, table: (op(ids, table, max_norm=1.0, norm_type=1.0), table),
        traits="writes",
    ),
]
