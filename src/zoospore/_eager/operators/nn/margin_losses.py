"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.nn.cross_entropies import class_labels, class_weights, constant
from zoospore._eager.operators.nn.losses import reduce_loss, weighted, widened_pair

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _by_sign(signs: torch.Tensor, alike: torch.Tensor, unlike: torch.Tensor) -> torch.Tensor:
    return torch.where(signs == 1, alike, torch.where(signs == -1, unlike, 0))


def soft_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The logistic loss, `log(1 + exp(-target * input))`."""
    x, y, dtype = widened_pair("soft_margin_loss", autocast.full(input), target, same_shape=True)
    return reduce_loss("soft_margin_loss", functional.softplus(-y * x), reduction, dtype)


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """The binary cross-entropy of logits, averaged over the classes on the last axis."""
    name = "multilabel_soft_margin_loss"
    x, y, dtype = widened_pair(name, autocast.full(input), target)
    losses = y * functional.softplus(-x) + (1 - y) * functional.softplus(x)
    return reduce_loss(name, weighted(name, losses, weight).mean(-1), reduction, dtype)


def hinge_embedding_loss(
    inputs: Tensor, targets: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """The distance itself where the target is 1, and what it lacks of `margin` where that is -1."""
    x, y, dtype = widened_pair("hinge_embedding_loss", inputs, targets, same_shape=True)
    return reduce_loss("hinge_embedding_loss", _by_sign(y, x, (margin - x).relu()), reduction, dtype)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """What `target * (input1 - input2)` lacks of `margin`."""
    name = "margin_ranking_loss"
    first, second, dtype = widened_pair(name, input1, input2)
    signs = unwrap(name, target, "target")
    checks.broadcast(name, first.shape, second.shape, signs.shape)
    return reduce_loss(name, (margin - signs * (first - second)).relu(), reduction, dtype)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """One minus the cosine where the target is 1, and its excess over `margin` where that is -1."""
    name = "cosine_embedding_loss"
    first, second, dtype = widened_pair(name, input1, input2, same_shape=True)
    signs, axis = unwrap(name, target, "target"), int(first.ndim > 1)
    if signs.shape != first.shape[:axis] + first.shape[axis + 1 :]:
        raise ValueError(
            f"For '{name}', target shape {tuple(signs.shape)} does not suit inputs {tuple(first.shape)}."
        )
    cosine = torch.cosine_similarity(first, second, axis, 1e-12)
    excess = (cosine - checks.number_in(name, "margin", margin, -1, 1)).relu()
    return reduce_loss(name, _by_sign(signs, 1 - cosine, excess), reduction, dtype)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """What the label's lead over each other class lacks of `margin`, to the power `p`, averaged."""
    name = "multi_margin_loss"
    scores = checks.floating(name, unwrap(name, autocast.full(input)))
    checks.rank(name, scores, 1, 2)
    x = promotion.widened(scores)
    labels, scale = class_labels(name, x, target).unsqueeze(-1), class_weights(name, x, constant(weight))
    lacking = (margin - checks.run(name, torch.gather, x, -1, labels) + x).relu()
    others = torch.arange(x.shape[-1], device=x.device) != labels
    losses = torch.where(others, lacking ** checks.one_of(name, "p", p, (1, 2)), 0)
    losses = losses if scale is None else losses * scale.take(labels)
    return reduce_loss(name, losses.mean(-1), reduction, scores.dtype)


def multilabel_margin(input: Tensor, target: Tensor, reduction: str) -> tuple[Tensor, Tensor]:
    """`multilabel_margin_loss`, and which classes are targets."""
    name = "multilabel_margin_loss"
    scores = checks.floating(name, unwrap(name, autocast.full(input)))
    labels = checks.indices(name, unwrap(name, target))
    checks.rank(name, scores, 1, 2)
    if labels.shape != scores.shape:
        raise ValueError(f"For '{name}', the shapes {tuple(scores.shape)} and {tuple(labels.shape)} differ.")
    x, listed = promotion.widened(scores), (labels < 0).cumsum(-1) == 0
    labels = labels * listed
    of_labels = checks.run(name, torch.gather, x, -1, labels)
    is_target = torch.zeros_like(labels).scatter_add(-1, labels, listed.long()) > 0
    lacking = (1 - of_labels.unsqueeze(-1) + x.unsqueeze(-2)).relu()
    losses = torch.where(listed.unsqueeze(-1) & ~is_target.unsqueeze(-2), lacking, 0).sum(-2).mean(-1)
    return reduce_loss(name, losses, reduction, scores.dtype), wrap(is_target.int())


def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The hinge loss of each listed class against each other one. A row's list ends at its first -1."""
    return multilabel_margin(input, target, reduction)[0]


def distance_along_rows(operator: str, x1: Tensor, x2: Tensor, p: float = 2, eps: float = 0.0) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along axis 1, in float32 or wider."""
    first, second, _ = widened_pair(operator, x1, x2)
    difference = first - second + eps
    return wrap(torch.linalg.vector_norm(difference, p, int(difference.ndim > 1)))


def triplet_hinge(near: Tensor, far: Tensor, margin: Tensor | float, reduction: str, like: Tensor) -> Tensor:
    """What `far - near` lacks of `margin`, in the float dtype of `like`."""
    name = "triplet_margin_loss"
    least = margin._data if isinstance(margin, Holder) else margin
    if isinstance(least, torch.Tensor):
        checks.rank(name, least, 0)
    closer, farther, _ = widened_pair(name, near, far)
    return reduce_loss(
        name, (closer - farther + least).relu(), reduction, promotion.as_float(like._data).dtype
    )


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Tensor | float = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Asks `negative` to be `margin` farther than `positive` from `anchor` and, with `swap`, from both."""
    name = "triplet_margin_loss"
    near, far = (distance_along_rows(name, anchor, other, p, eps) for other in (positive, negative))
    if swap:
        far = wrap(torch.minimum(far._data, distance_along_rows(name, positive, negative, p, eps)._data))
    return triplet_hinge(near, far, margin, reduction, autocast.full(anchor))
