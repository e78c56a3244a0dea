"""Losses between distributions over classes.

Where MindSpore treats labels or weights as constants, so do these: programs compute them from their
predictions and rely on no gradient flowing back that way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion, random, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, unwrap_optional, wrap
from zoospore._eager.operators.nn.losses import REDUCTIONS, reduce_loss, weighted, widened_pair

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_IGNORED = -100
#: What MindSpore adds to a probability before it takes the logarithm.
_TINY = 1e-12


def constant(value: Any) -> Any:
    """A Tensor that no gradient reaches; anything else as it is."""
    return wrap(staging.detach(value._data)) if isinstance(value, Holder) else value


def _scores(operator: str, input: Tensor) -> tuple[torch.Tensor, torch.dtype]:
    x = checks.floating(operator, unwrap(operator, input))
    return promotion.widened(x), x.dtype


def class_labels(operator: str, x: torch.Tensor, target: Tensor) -> torch.Tensor:
    """Class numbers for the scores `x`, whose classes lie along axis 1, or along their only axis."""
    labels = checks.indices(operator, unwrap(operator, target, "target"))
    if x.ndim == 1 and labels.shape == (1,):
        return labels[0]
    if not x.ndim or labels.shape != (x.shape[:1] + x.shape[2:] if x.ndim > 1 else ()):
        raise ValueError(
            f"For '{operator}', label shape {tuple(labels.shape)} does not suit logits {tuple(x.shape)}."
        )
    return labels


def class_weights(operator: str, x: torch.Tensor, weight: Tensor | None) -> torch.Tensor | None:
    scale = unwrap_optional(operator, weight, "weight")
    if scale is not None and scale.shape != (x.shape[1:2] or x.shape):
        raise ValueError(
            f"For '{operator}', 'weight' needs one number for each class of {tuple(x.shape)}, "
            f"but has shape {tuple(scale.shape)}."
        )
    return None if scale is None else scale.to(x.dtype)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of logits against class numbers or probabilities.

        loss = -sum(weight[c] * p[c] * log(softmax(input)[c]))

    The sum is over the classes `c`. `p` is `target`, or one-hot for a class number.

    Args:
        input: logits of shape `(N, C)`, `(N, C, ...)` or `(C,)`. In a batch the classes lie along axis 1, so
            flatten a language model's `(batch, length, C)` first.
        target: integers in `[0, C)`, in the shape of `input` without the classes; or floats in the shape of
            `input`, which are probabilities.
        weight: None, or a weight for each class, of shape `(C,)`.
        ignore_index: the class number of samples that have no loss and do not count in the mean.
        reduction: 'mean', 'sum' or 'none'. With class numbers, the mean divides by the sum of their weights,
            and is NaN if all are ignored.
        label_smoothing: a number `s` in `[0, 1]`, which makes `p` into `(1 - s) * p + s / C`.

    Returns:
        A 0-d Tensor or, with 'none', a loss for each sample. It has the dtype of `input`; 16-bit logits are
        computed in float32.

    Examples:
        >>> logits, labels = ops.zeros((2, 4)), Tensor([3, -100])
        >>> print(ops.cross_entropy(logits, labels).round(decimals=3))  # log(4)
        1.386
        >>> print(ops.cross_entropy(logits, labels, reduction="none").round(decimals=3))
        [1.386 0.   ]
    """
    name = "cross_entropy"
    (x, dtype), y = _scores(name, autocast.full(input)), unwrap(name, target, "target")
    checks.one_of(name, "reduction", reduction, REDUCTIONS)
    smoothing = checks.number_in(name, "label_smoothing", label_smoothing, 0, 1)
    if soft := y.dtype.is_floating_point and y.shape == x.shape:
        y, ignore_index = y.to(x.dtype), _IGNORED
    else:
        y = class_labels(name, x, target)
    scale = class_weights(name, x, weight)
    if scale is None:
        settings = scale, None, ignore_index, None, reduction, smoothing
        return wrap(checks.run(name, functional.cross_entropy, x, y, *settings).to(dtype))
    # torch's kernels have no gradient for the weights.
    axis = int(x.ndim > 1)
    logs = x.log_softmax(axis)
    if not soft:
        return wrap(_of_labels(name, logs, y, scale, ignore_index, reduction, smoothing).to(dtype))
    y = y * (1 - smoothing) + smoothing / scale.shape[0] if smoothing else y
    return reduce_loss(name, -((logs * y).movedim(axis, -1) * scale).sum(-1), reduction, dtype)


def _label_weights(labels: torch.Tensor, scale: torch.Tensor | None, ignore_index: int) -> torch.Tensor:
    counted = labels != ignore_index
    if scale is None:
        return counted
    return scale.index_select(0, (labels * counted).reshape(-1)).reshape(labels.shape) * counted


def _of_labels(
    operator: str,
    logs: torch.Tensor,
    labels: torch.Tensor,
    scale: torch.Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> torch.Tensor:
    if not smoothing and scale is None:
        return checks.run(
            operator, functional.nll_loss, logs, labels, scale, None, ignore_index, None, reduction
        )
    losses = checks.run(operator, functional.nll_loss, logs, labels, None, None, ignore_index, None, "none")
    weights = _label_weights(labels, scale, ignore_index)
    losses = losses * weights
    if smoothing:
        classes_last = logs.movedim(1, -1) if logs.ndim > 1 else logs
        uniform = -(classes_last if scale is None else classes_last * scale).mean(-1)
        losses = (1 - smoothing) * losses + smoothing * torch.where(labels == ignore_index, 0, uniform)
    if reduction == "none":
        return losses
    return losses.sum() / weights.sum() if reduction == "mean" else losses.sum()


def nll_loss(
    inputs: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Minus the log-probability of each label. The mean is weighted, and leaves out ignored labels."""
    name = "nll_loss"
    x, dtype = _scores(name, autocast.full(inputs))
    labels, scale = class_labels(name, x, target), class_weights(name, x, weight)
    checks.one_of(name, "reduction", reduction, REDUCTIONS)
    smoothing = checks.number_in(name, "label_smoothing", label_smoothing, 0, 1)
    return wrap(_of_labels(name, x, labels, scale, ignore_index, reduction, smoothing).to(dtype))


def total_weight(labels: Tensor, weight: Tensor, ignore_index: int) -> Tensor:
    """What the mean of `nll_loss` divides by."""
    scale = unwrap("NLLLoss", constant(autocast.full(weight)), "weight")
    total = _label_weights(labels._data.long(), promotion.widened(scale), ignore_index).sum()
    return wrap(total.to(scale.dtype))


def _rows(operator: str, logits: Tensor) -> tuple[torch.Tensor, torch.dtype]:
    x, dtype = _scores(operator, logits)
    checks.rank(operator, x, 2)
    return x, dtype


def softmax_cross_entropy(logits: Tensor, labels: Tensor, sparse: bool, reduction: str) -> Tensor:
    """Cross-entropy of rows of logits. Except in a mean, a label that is no class has a loss of zero."""
    name = "SoftmaxCrossEntropyWithLogits"
    x, dtype = _rows(name, logits)
    if not sparse:
        y = unwrap(name, constant(labels), "labels").to(x.dtype)
        checks.broadcast(name, x.shape, y.shape)
        return reduce_loss(name, -(y * x.log_softmax(1)).sum(-1), reduction, dtype)
    y = class_labels(name, x, labels)
    if reduction != "mean":
        y = torch.where((y >= 0) & (y < x.shape[1]), y, _IGNORED)
    return wrap(checks.run(name, functional.cross_entropy, x, y, reduction=reduction).to(dtype))


def softmax_cross_entropy_gradient(logits: Tensor, labels: Tensor, sparse: bool) -> Tensor:
    """`softmax(logits)` minus the labels; if they are `sparse`, over the number of rows, as for a mean."""
    name = "SoftmaxCrossEntropyWithLogits"
    x, dtype = _rows(name, logits)
    if not sparse:
        return wrap((x.softmax(1) - staging.detach(labels._data)).to(dtype))
    hot = checks.run(name, torch.scatter, torch.zeros_like(x), 1, class_labels(name, x, labels)[:, None], 1)
    return wrap(((x.softmax(1) - hot) / x.shape[0]).to(dtype))


def binary_cross_entropy(
    logits: Tensor, labels: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Cross-entropy between probabilities. It stays finite at 0 and 1."""
    name = "binary_cross_entropy"
    checks.floating(name, unwrap(name, logits))
    x, y, dtype = widened_pair(name, logits, labels, same_shape=True)
    # On a GPU, where reading values would stall the work, such input gives NaN.
    if x.is_cpu and checks.violated((x < 0) | (x > 1)):
        raise checks.OperandError(f"For '{name}', the input must be in [0, 1]. Apply a sigmoid to logits.")
    losses = -y * (x + _TINY).log() - (1 - y) * (1 - x + _TINY).log()
    return reduce_loss(name, weighted(name, losses, constant(weight)), reduction, dtype)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Cross-entropy of `sigmoid(input)` against probabilities, computed without overflow."""
    name = "binary_cross_entropy_with_logits"
    dtype = checks.floating(name, unwrap(name, autocast.full(input))).dtype
    x, y, _ = widened_pair(name, input, target, same_shape=True)
    scale, positive_scale = (
        None if w is None else constant(wrap(to_payload(w))) for w in (weight, pos_weight)
    )
    losses = weighted(name, y, positive_scale) * functional.softplus(-x) + (1 - y) * functional.softplus(x)
    return reduce_loss(name, weighted(name, losses, scale), reduction, dtype)


def kl_divergence(input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """`target * (log(target) - input)`, which is zero wherever `target` is not positive."""
    x, y, dtype = widened_pair("kl_div", autocast.full(input), target)
    checks.one_of("kl_div", "reduction", reduction, (*REDUCTIONS, "batchmean"))
    logarithm = y if log_target else torch.where(y <= 0, 1, y).log()
    y = y.exp() if log_target else y
    losses = y * torch.where(y <= 0, 0, logarithm - x)
    if reduction == "batchmean":
        return wrap((losses.sum() / (x.shape[0] if x.ndim else 1)).to(dtype))
    return reduce_loss("kl_div", losses, reduction, dtype)


def kl_div(logits: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
    """The Kullback-Leibler divergence of log-probabilities from the probabilities `labels`."""
    return kl_divergence(logits, constant(labels), reduction)


def focal_loss(logits: Tensor, labels: Tensor, weight: Tensor | None, gamma: float, reduction: str) -> Tensor:
    """Cross-entropy times `(1 - p) ** gamma`, averaged over the positions of each sample and class."""
    name = "FocalLoss"
    (x, dtype), y = _scores(name, autocast.full(logits)), unwrap(name, labels, "labels")
    if x.ndim < 2 or x.shape[1] < 2 or y.shape not in (x.shape, (x.shape[0], 1, *x.shape[2:])):
        raise ValueError(
            f"For '{name}', logits need two or more classes, and labels their shape or one channel; "
            f"got {tuple(x.shape)} and {tuple(y.shape)}."
        )
    scale = class_weights(name, x, weight)
    logs, y = x.unsqueeze(-1).flatten(2).log_softmax(1), y.unsqueeze(-1).flatten(2)
    if y.shape[1] == 1:
        classes = torch.where(y < 0, y + x.shape[1], y).long()
        logs = checks.run(name, torch.gather, logs, 1, classes)[:, 0]
        coefficient = 1 if scale is None else scale.take(classes[:, 0])
    else:
        coefficient = y if scale is None else y * scale[:, None]
    return reduce_loss(name, -((-logs.expm1()) ** gamma * logs * coefficient).mean(-1), reduction, dtype)


def uniform_candidates(count: int, classes: int, seed: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """Distinct classes drawn uniformly, and the expected counts of a true and of a drawn class."""
    keys = random.stream(seed).draw("uniform", (classes,), torch.float32)
    probability = wrap(keys.new_full((), count / classes))
    return wrap(keys.topk(count).indices), probability, probability


def sampled_softmax_loss(
    weights: Tensor,
    biases: Tensor,
    labels: Tensor,
    logits: Tensor,
    sampled_values: Sequence[Any],
    remove_accidental_hits: bool,
    reduction: str,
) -> Tensor:
    """Cross-entropy over the true classes and some sampled ones, each corrected by its expected count."""
    name = "SampledSoftmaxLoss"
    x, dtype = _rows(name, logits)
    table, shift = unwrap(name, weights, "weights").to(x.dtype), unwrap(name, biases, "biases").to(x.dtype)
    if table.shape[1:] != x.shape[1:] or shift.shape != table.shape[:1]:
        raise ValueError(f"For '{name}', expected weights (C, {x.shape[1]}) and biases (C,).")
    true = checks.run(
        name, torch.reshape, checks.indices(name, unwrap(name, labels, "labels")), (x.shape[0], -1)
    )
    sampled, true_count, sampled_count = map(to_payload, sampled_values)
    sampled = checks.indices(name, sampled)
    true_rows, sampled_rows = (checks.run(name, torch.embedding, table, at) for at in (true, sampled))
    of_true = (true_rows * x[:, None]).sum(2) + shift[true] - true_count.log()
    of_sampled = x @ sampled_rows.T + shift[sampled] - sampled_count.log()
    if remove_accidental_hits:
        of_sampled = of_sampled.masked_fill((true[:, :, None] == sampled).any(1), -torch.inf)
    logs = torch.cat([of_true, of_sampled], 1).log_softmax(1)
    return reduce_loss(name, -logs[:, : true.shape[1]].mean(1), reduction, dtype)
