"""Losses."""

import numpy as np
from operators.record import Op, positive, real, uniform
from scipy import special

F = "mint.nn.functional"
LABELS = np.array([2, 0, 1, 2], np.int32)
SIGNS = np.array([1, -1, -1, 1], np.int32)
LISTS = np.array([[2, -1, 1, 0], [3, 0, -1, -1]], np.int32)
ROWS = np.arange(4)
TENTHS = np.array([[1, 2, 7], [5, 4, 1], [3, 3, 4], [8, 1, 1]], np.int32)


def pair(names, reference, *settings, make=real, **fields):
    fields.setdefault("misuse", (lambda op, x, y: op(x, y[:2], *settings), ValueError))
    return Op(names, reference, (make(4, 3), make(4, 3)), lambda op, x, y: op(x, y, *settings), **fields)


def against_constants(names, reference, *settings, **fields):
    """The labels come as integers, since no gradient reaches them."""

    def call(op, x, tenths):
        return op(x, tenths.astype(x.dtype) / 10, *settings)

    return Op(names, lambda x, tenths: reference(x, tenths / 10), (real(4, 3), TENTHS), call, **fields)


def probabilities(*shape):
    return uniform(0.1, 0.9, *shape)


def hinge(x):
    return np.maximum(x, 0)


def smooth(x, y):
    return special.huber(0.5, x - y) / 0.5


def binary(p, y, weight=1, pos_weight=1):
    return -weight * (pos_weight * y * np.log(p) + (1 - y) * np.log1p(-p))


def of_logits(x, *rest):
    return binary(special.expit(x), *rest)


def smoothed(logs, labels, weight):
    """The mean loss with a smoothing of 0.2, where class 0 is ignored."""
    losses = -0.8 * weight[labels] * logs[ROWS, labels] - 0.2 * (logs * weight).mean(1)
    return losses[labels != 0].sum() / weight[labels][labels != 0].sum()


def divergence(x, y):
    return y * (np.log(y) - x)


def multi_margin(x, labels, weight=(1, 1, 1)):
    losses = hinge(1 - x[ROWS, labels][:, None] + x) ** 2
    return (losses.sum(1) - 1) / 3 * np.take(weight, labels)


def multilabel(x, lists):
    listed = [row[: list(row).index(-1)] for row in lists]
    gaps = [1 - row[ids][:, None] + np.delete(row, ids) for row, ids in zip(x, listed, strict=True)]
    return np.array([hinge(gap).sum() / 4 for gap in gaps])


def triplet(a, p, n):
    near, far, other = (np.linalg.norm(x - y + 0.01, 3, 1) for x, y in ((a, p), (a, n), (p, n)))
    return hinge(near - np.minimum(far, other) + 0.5).sum()


def cosine(x1, x2, signs):
    cos = (x1 * x2).sum(1) / np.linalg.norm(x1, axis=1) / np.linalg.norm(x2, axis=1)
    return np.where(signs == 1, 1 - cos, hinge(cos + 0.5))


def classes(names, reference, call=lambda op, *inputs: op(*inputs), weights=1, **fields):
    """With class weights made in the call, since no gradient reaches them."""

    def weighted(op, x, labels):
        return call(op, x, labels, *[x.new_ones((3,)).cumsum(0)] * weights)

    def expected(x, labels):
        return reference(x, labels, *[np.arange(1.0, 4)] * weights)

    fields.setdefault("misuse", (lambda op, x, labels: weighted(op, x, labels + 3), RuntimeError))
    return Op(names, expected, (real(4, 3), LABELS), weighted, **fields)


RECORDS = [
    pair(f"ops.mse_loss ops.mse_loss_ext {F}.mse_loss", lambda x, y: ((x - y) ** 2).mean()),
    pair(f"ops.l1_loss {F}.l1_loss", lambda x, y: abs(x - y).sum(), "sum"),
    pair("ops.smooth_l1_loss", smooth, 0.5),
    pair(f"{F}.smooth_l1_loss", lambda x, y: smooth(x, y).sum(), "sum", 0.5),
    pair("ops.SmoothL1Loss", lambda x, y: smooth(x, y).mean(), attributes=(0.5, "mean")),
    pair("ops.huber_loss", lambda x, y: special.huber(0.5, x - y), "none", 0.5),
    Op("ops.L2Loss", lambda x: (x**2).sum() / 2, (real(4, 3),)),
    Op(
        "ops.gaussian_nll_loss",
        lambda x, y, var: ((np.log(2 * np.pi * var[:, None]) + (x - y) ** 2 / var[:, None]) / 2).mean(),
        (real(4, 3), real(4, 3), positive(4)),
        lambda op, *inputs: op(*inputs, True),
    ),
    classes(
        f"ops.cross_entropy {F}.cross_entropy",
        lambda x, labels, weight: smoothed(special.log_softmax(x, 1), labels, weight),
        lambda op, *inputs: op(*inputs, 0, "mean", 0.2),
    ),
    Op(
        "ops.cross_entropy",
        lambda x, y: -(y * special.log_softmax(x, 1)).sum(1).mean(),
        (real(2, 3, 2), probabilities(2, 3, 2)),
    ),
    classes("ops.nll_loss", smoothed, lambda op, *inputs: op(*inputs, 0, "mean", 0.2)),
    classes(
        f"{F}.nll_loss ops.nll_loss",
        lambda x, labels, weight: -weight[labels] * x[ROWS, labels] * (labels != 1),
        lambda op, *inputs: op(*inputs, 1, "none"),
    ),
    classes(
        "ops.NLLLoss",
        lambda x, labels, weight: (-(weight[labels] * x[ROWS, labels]).sum(), weight[labels].sum()),
        attributes=("sum",),
    ),
    against_constants(
        "ops.SoftmaxCrossEntropyWithLogits",
        lambda x, y: (-(y * special.log_softmax(x, 1)).sum(1), special.softmax(x, 1) - y),
        differs="Its second result has another gradient.",
    ),
    classes(
        "ops.SparseSoftmaxCrossEntropyWithLogits",
        lambda x, labels: -special.log_softmax(x, 1)[ROWS, labels].mean(),
        weights=0,
    ),
    classes(
        "ops.SparseSoftmaxCrossEntropyWithLogits",
        lambda x, labels: (special.softmax(x, 1) - np.eye(3)[labels]) / 4,
        weights=0,
        attributes=(True,),
        traits="no_gradient",
    ),
    Op(
        f"ops.binary_cross_entropy {F}.binary_cross_entropy ops.BinaryCrossEntropy",
        lambda *inputs: binary(*inputs).mean(),
        (probabilities(4, 3), probabilities(4, 3), TENTHS),
        lambda op, p, y, weight: op(p, y, weight.astype(p.dtype)),
        misuse=(lambda op, p, y, weight: op(p + 1, y), RuntimeError),
    ),
    Op(
        "ops.binary_cross_entropy_with_logits ops.BCEWithLogitsLoss",
        lambda *inputs: of_logits(*inputs).mean(),
        (real(4, 3), probabilities(4, 3), TENTHS[:, :1], TENTHS[0]),
        lambda op, x, y, *weights: op(x, y, *(weight.astype(x.dtype) for weight in weights)),
        misuse=(lambda op, x, y, *weights: op(x, y[0]), ValueError),
    ),
    Op(
        f"{F}.binary_cross_entropy_with_logits",
        of_logits,
        (real(4, 3), probabilities(4, 3), TENTHS[:, :1], TENTHS[0]),
        lambda op, x, y, weight, pos_weight: op(
            x, y, weight.astype(x.dtype), "none", pos_weight.astype(x.dtype)
        ),
    ),
    against_constants("ops.SigmoidCrossEntropyWithLogits", of_logits),
    against_constants(f"ops.kl_div {F}.kl_div", lambda x, y: divergence(x, y).sum() / 4, "batchmean"),
    against_constants("ops.KLDivLoss", lambda x, y: divergence(x, y).mean()),
    pair(f"{F}.kl_div", lambda x, y: divergence(x, np.exp(y)), "none", True),
    pair(
        f"ops.soft_margin_loss {F}.soft_margin_loss ops.SoftMarginLoss",
        lambda x, y: np.logaddexp(0, -x * y).mean(),
    ),
    Op(
        "ops.multilabel_soft_margin_loss",
        lambda *inputs: of_logits(*inputs).mean(1),
        (real(4, 3), probabilities(4, 3), positive(3)),
        lambda op, *inputs: op(*inputs, "none"),
    ),
    Op(
        "ops.hinge_embedding_loss",
        lambda x, signs: np.where(signs == 1, x, hinge(0.5 - x)).sum(),
        (real(4), SIGNS),
        lambda op, x, signs: op(x, signs.astype(x.dtype), 0.5, "sum"),
    ),
    Op(
        "ops.margin_ranking_loss",
        lambda x1, x2, signs: hinge(0.5 - signs * (x1 - x2)).mean(),
        (real(4), real(4), SIGNS),
        lambda op, x1, x2, signs: op(x1, x2, signs.astype(x1.dtype), 0.5),
    ),
    Op(
        "ops.cosine_embedding_loss mint.nn.functional.cosine_embedding_loss",
        cosine,
        (real(4, 3), real(4, 3), SIGNS),
        lambda op, *inputs: op(*inputs, -0.5, "none"),
        misuse=(lambda op, x1, x2, signs: op(x1, x2, signs[:2]), ValueError),
    ),
    classes(
        "ops.multi_margin_loss", multi_margin, lambda op, x, y, weight: op(x, y.long(), 2, 1, weight, "none")
    ),
    classes(
        "ops.MultiMarginLoss",
        lambda x, labels: multi_margin(x, labels).mean(),
        lambda op, x, labels: op(x, labels.long()),
        weights=0,
        attributes=(2,),
    ),
    Op("ops.multilabel_margin_loss", lambda *inputs: multilabel(*inputs).mean(), (real(2, 4), LISTS)),
    Op(
        "ops.MultilabelMarginLoss",
        lambda *inputs: (multilabel(*inputs), np.array([[0, 0, 1, 0], [1, 0, 0, 1]])),
        (real(2, 4), LISTS),
        attributes=("none",),
        dtype=(np.float32, np.int32),
    ),
    Op(
        "ops.triplet_margin_loss",
        triplet,
        (real(4, 3), real(4, 3), real(4, 3)),
        lambda op, *inputs: op(*inputs, 0.5, 3, 0.01, True, "sum"),
    ),
    Op(
        "ops.TripletMarginLoss",
        lambda a, p, n, margin: triplet(a, p, n),
        (real(4, 3), real(4, 3), real(4, 3), np.array(0.5, np.float32)),
        attributes=(3, True, 0.01, "sum"),
    ),
]
