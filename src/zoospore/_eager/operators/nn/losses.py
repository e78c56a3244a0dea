"""What all losses share, and the losses of regression."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion, staging
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

REDUCTIONS = ("mean", "sum", "none")


def reduce_loss(operator: str, losses: torch.Tensor, reduction: str, dtype: torch.dtype) -> Tensor:
    """Reduces losses that were computed in float32 or wider, and gives the result `dtype`."""
    if reduction != "none":
        checks.one_of(operator, "reduction", reduction, REDUCTIONS)
        losses = losses.sum() if reduction == "sum" else losses.mean()
    return wrap(losses if losses.dtype is dtype else losses.to(dtype))


def reduce_weighted(x: Tensor, weights: Tensor | float, reduction: str) -> Tensor:
    """`x * weights`, reduced in float32 or wider, in the dtype of `x`."""
    given = unwrap("get_loss", x, "x")
    losses = promotion.widened(given)
    if type(weights) is not float or weights != 1:
        losses = checks.run("get_loss", torch.mul, *promotion.operands("get_loss", wrap(losses), weights))
    return reduce_loss("get_loss", losses, reduction, given.dtype)


def widened_pair(
    operator: str, input: Tensor, target: Tensor, same_shape: bool = False
) -> tuple[torch.Tensor, torch.Tensor, torch.dtype]:
    """Both operands in one dtype, float32 or wider, and the float dtype that their loss has."""
    x, y = unwrap(operator, input), unwrap(operator, target, "target")
    if x.shape != y.shape:
        if same_shape:
            raise ValueError(
                f"For '{operator}', the shapes {tuple(x.shape)} and {tuple(y.shape)} must be equal."
            )
        checks.broadcast(operator, x.shape, y.shape)
    if x.dtype is not y.dtype:
        x, y = promotion.tensor_operands(operator, input, target)
    return promotion.widened(x), promotion.widened(y), promotion.as_float(x).dtype


def weighted(operator: str, losses: torch.Tensor, weight: Tensor | None) -> torch.Tensor:
    if weight is None:
        return losses
    scale = unwrap(operator, weight, "weight")
    checks.fits(operator, scale.shape, losses.shape)
    return losses * scale.to(losses.dtype)


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The squared error."""
    x, y, dtype = widened_pair("mse_loss", input, target)
    error = x - y
    return reduce_loss("mse_loss", error * error, reduction, dtype)


def rmse_loss(input: Tensor, target: Tensor) -> Tensor:
    """The root of the mean squared error."""
    x, y, dtype = widened_pair("RMSELoss", input, target)
    return wrap((x - y).square().mean().sqrt().to(dtype))


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The absolute error."""
    x, y, dtype = widened_pair("l1_loss", input, target)
    return reduce_loss("l1_loss", (x - y).abs(), reduction, dtype)


def l2_loss(input_x: Tensor) -> Tensor:
    """Half the sum of the squares."""
    x = checks.floating("L2Loss", unwrap("L2Loss", input_x))
    return wrap((promotion.widened(x).square().sum() / 2).to(x.dtype))


def smooth_l1_loss(input: Tensor, target: Tensor, beta: float = 1.0, reduction: str = "none") -> Tensor:
    """The absolute error, rounded off by a parabola within `beta` of zero."""
    x, y, dtype = widened_pair("smooth_l1_loss", autocast.full(input), target, same_shape=True)
    width = checks.scalar_in("smooth_l1_loss", "beta", beta, 0)
    losses = functional.smooth_l1_loss(x, y, reduction="none", beta=width)
    return reduce_loss("smooth_l1_loss", losses, reduction, dtype)


def huber_loss(input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """Half the squared error up to `delta`, and linear from there."""
    x, y, dtype = widened_pair("huber_loss", input, target)
    if checks.number_in("huber_loss", "delta", delta, 0) == 0:
        raise ValueError("For 'huber_loss', 'delta' must be positive, but got 0.")
    x, y = torch.broadcast_tensors(x, y)
    losses = functional.huber_loss(x, y, reduction="none", delta=delta)
    return reduce_loss("huber_loss", losses, reduction, dtype)


def gaussian_nll_loss(
    x: Tensor, target: Tensor, var: Tensor, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """The negative log-likelihood of `target` under a normal distribution of mean `x` and variance `var`."""
    name = "gaussian_nll_loss"
    mean, y, dtype = widened_pair(name, autocast.full(x), target)
    variance = unwrap(name, var, "var").to(mean.dtype)
    if variance.shape != mean.shape and variance.shape == mean.shape[:-1]:
        variance = variance.unsqueeze(-1)
    checks.broadcast(name, mean.shape, y.shape, variance.shape)
    # The floor takes no part in the gradient, so a variance below it can still recover.
    fixed = staging.detach(variance)
    variance = fixed.clamp(min=checks.number_in(name, "eps", eps, 0)) + (variance - fixed)
    losses = (variance.log() + (mean - y).square() / variance) / 2
    return reduce_loss(name, losses + math.log(2 * math.pi) / 2 if full else losses, reduction, dtype)


def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: str
) -> Tensor:
    """The negative log-likelihood of counts; `full` adds Stirling's form of `log(target!)`."""
    x, y, dtype = widened_pair("PoissonNLLLoss", autocast.full(input), target)
    losses = x.exp() - y * x if log_input else x - y * (x + eps).log()
    if full:
        count = torch.where(y > 1, y, 1)
        losses = losses + torch.where(y > 1, count * count.log() - count + (2 * math.pi * count).log() / 2, 0)
    return reduce_loss("PoissonNLLLoss", losses, reduction, dtype)


def _dice(x: torch.Tensor, y: torch.Tensor, axes: tuple[int, ...], smooth: float) -> torch.Tensor:
    return 1 - 2 * (x * y).sum(axes) / ((x * x + y * y).sum(axes) + smooth)


def dice_loss(logits: Tensor, label: Tensor, smooth: float) -> Tensor:
    """One minus the overlap of two soft masks, relative to their sums of squares."""
    x, y, dtype = widened_pair("DiceLoss", logits, label, same_shape=True)
    return wrap(_dice(x, y, tuple(range(x.ndim)), smooth).to(dtype))


def multi_class_dice_loss(
    logits: Tensor, label: Tensor, weights: Tensor | None, ignored: int | None
) -> Tensor:
    """The mean over the classes (axis 1) of `dice_loss`, each times its row of `weights`."""
    name = "MultiClassDiceLoss"
    x, y, dtype = widened_pair(name, logits, label, same_shape=True)
    if x.ndim < 2:
        raise ValueError(f"For '{name}', the inputs need a class axis, but have shape {tuple(x.shape)}.")
    losses = _dice(x, y, (0, *range(2, x.ndim)), 1e-5)
    if ignored is not None:
        losses = torch.where(torch.arange(len(losses), device=x.device) == ignored, 0, losses)
    if weights is not None:
        if weights.shape[0] != len(losses):
            raise ValueError(f"For '{name}', 'weights' needs {len(losses)} rows, but has {weights.shape[0]}.")
        losses = losses.unsqueeze(1) * weights._data
    return wrap(losses.mean(0).to(dtype))
