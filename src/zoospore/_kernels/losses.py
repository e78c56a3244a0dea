"""Loss functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, unwrap_optional, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

REDUCTIONS = ("mean", "sum", "none")


def reduce_loss(operator: str, losses: torch.Tensor, reduction: str) -> Tensor:
    checks.one_of(operator, "reduction", reduction, REDUCTIONS)
    return wrap(losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean())


def _difference(operator: str, input: Tensor, target: Tensor) -> torch.Tensor:
    x, y = unwrap(operator, input), unwrap(operator, target, "target")
    checks.broadcast(operator, x.shape, y.shape)
    x, y = promotion.tensor_operands(operator, input, target)
    return promotion.as_float(x) - promotion.as_float(y)


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The squared error."""
    error = _difference("mse_loss", input, target)
    return reduce_loss("mse_loss", error * error, reduction)


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The absolute error."""
    return reduce_loss("l1_loss", _difference("l1_loss", input, target).abs(), reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Cross-entropy of logits, with classes on axis 1, against class numbers or probabilities."""
    x = checks.floating("cross_entropy", unwrap("cross_entropy", input))
    y, scale = unwrap("cross_entropy", target, "target"), unwrap_optional("cross_entropy", weight, "weight")
    checks.one_of("cross_entropy", "reduction", reduction, REDUCTIONS)
    checks.number_in("cross_entropy", "label_smoothing", label_smoothing, 0, 1)
    if y.dtype.is_floating_point and y.shape == x.shape:
        y, ignore_index = y.to(x.dtype), -100
    else:
        y = checks.indices("cross_entropy", y)
        if not x.ndim or y.shape != (x.shape[:1] + x.shape[2:] if x.ndim > 1 else ()):
            raise ValueError(
                f"For 'cross_entropy', label shape {tuple(y.shape)} does not suit logits {tuple(x.shape)}."
            )
    scale = None if scale is None else scale.to(x.dtype)
    try:
        return wrap(
            functional.cross_entropy(x, y, scale, None, ignore_index, None, reduction, label_smoothing)
        )
    except IndexError as error:
        raise checks.IndexOutOfRange(f"For 'cross_entropy', a label is not a class: {error}") from None


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Cross-entropy of `sigmoid(input)` against probabilities, computed without overflow."""
    name = "binary_cross_entropy_with_logits"
    x = checks.floating(name, unwrap(name, input))
    y = unwrap(name, target, "target").to(x.dtype)
    if x.shape != y.shape:
        raise ValueError(f"For '{name}', the shapes {tuple(x.shape)} and {tuple(y.shape)} must be equal.")
    positive = y if pos_weight is None else y * to_payload(pos_weight, x.dtype)
    losses = positive * functional.softplus(-x) + (1 - y) * functional.softplus(x)
    return reduce_loss(name, losses if weight is None else losses * to_payload(weight, x.dtype), reduction)
