"""Normalisation and losses whose arguments differ from those in `ops`."""

from zoospore._core import autocast, checks
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn import cross_entropies, losses, margin_losses, normalization
from zoospore._eager.tensor.tensor import Tensor


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each channel (axis 1). Training updates the statistics; `momentum` weighs the new ones."""
    return normalization.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Cross-entropy between probabilities."""
    return cross_entropies.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Cross-entropy of `sigmoid(input)` against probabilities."""
    return cross_entropies.binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each label. The weights are constants."""
    return cross_entropies.nll_loss(input, target, cross_entropies.constant(weight), ignore_index, reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Cross-entropy of logits against probabilities, or against class numbers with constant weights."""
    if weight is not None and not unwrap("cross_entropy", target, "target").is_floating_point():
        weight = cross_entropies.constant(weight)
    return cross_entropies.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The absolute error."""
    return losses.l1_loss(autocast.full(input), target, reduction)


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The squared error."""
    return losses.mse_loss(autocast.full(input), target, reduction)


def smooth_l1_loss(input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0) -> Tensor:
    """The absolute error, rounded off by a parabola within `beta` of zero."""
    return losses.smooth_l1_loss(input, target, beta, reduction)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """One minus the cosine where the target is 1, and its excess over `margin` where that is -1."""
    name = "cosine_embedding_loss"
    first, second = unwrap(name, input1, "input1"), unwrap(name, input2, "input2")
    shape = checks.broadcast(name, first.shape, second.shape)
    pair = wrap(first.expand(shape)), wrap(second.expand(shape))
    return margin_losses.cosine_embedding_loss(*pair, target, margin, reduction)
