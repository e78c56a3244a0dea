"""Quantisation-aware training: rounding with a straight-through gradient, and folded batch normalisation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion, staging, tape
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _straight_through(value: torch.Tensor, carrier: torch.Tensor) -> torch.Tensor:
    """`value`, with the gradient of `carrier`."""
    return staging.detach(value) + (carrier - staging.detach(carrier))


def _rounded(x: torch.Tensor) -> torch.Tensor:
    return (x + 0.5).floor()


def _floats(operator: str, x: Tensor) -> torch.Tensor:
    return promotion.widened(checks.floating(operator, unwrap(operator, x, "x")))


def _along(operator: str, x: torch.Tensor, axis: int | None, *vectors: Tensor) -> list[torch.Tensor]:
    """Vectors with a number for each channel on `axis`, or else a single one, shaped to suit `x`."""
    at = None if axis is None else 0 if x.ndim == 1 else checks.axis(operator, axis, x.ndim)
    count, shape = (1, ()) if at is None else (x.shape[at], (-1, *[1] * (x.ndim - at - 1)))
    found = [unwrap(operator, vector, "the ranges and statistics") for vector in vectors]
    for vector in found:
        if vector.numel() != count:
            raise ValueError(
                f"For '{operator}', an input of shape {tuple(x.shape)} needs ranges and statistics "
                f"of {count} numbers, but one has shape {tuple(vector.shape)}."
            )
    return [vector.to(x.dtype).reshape(shape) for vector in found]


def fake_quantise(
    operator: str,
    x: Tensor,
    bounds: tuple[Tensor, Tensor],
    axis: int | None,
    bits: int,
    symmetric: bool,
    narrow_range: bool,
) -> Tensor:
    """The nearest of `2 ** bits` levels between the bounds, which are shifted so that zero is a level.

    An element's gradient goes to itself inside the bounds, and to the bound that it exceeds outside them.
    """
    values = _floats(operator, x)
    low, high = _along(operator, values, axis, *bounds)
    if symmetric:
        high = torch.maximum(low.abs(), high)
        low = -high
    steps = 2**bits - 1 - narrow_range
    scale = (high - low) / steps
    divisor = torch.where(scale == 0, 1, scale)
    zero = _rounded((-low / divisor).clamp(0, steps))
    low, high = _straight_through(-zero * scale, low), _straight_through((steps - zero) * scale, high)
    inside = torch.where(values < low, low, torch.where(values > high, high, values))
    levels = _rounded((inside - low) / divisor) * scale + low
    return wrap(_straight_through(levels, inside).to(x._data.dtype))


def fake_quantise_learned(
    operator: str, x: Tensor, alpha: Tensor, quant_max: Tensor, axis: int | None, neg_trunc: bool
) -> Tensor:
    """The nearest of `quant_max` levels on each side of zero up to `alpha`, which has a gradient too."""
    values = _floats(operator, x)
    [limit], [steps] = _along(operator, values, axis, alpha), _along(operator, values, None, quant_max)
    fraction = (values / limit).clamp(0 if neg_trunc else -1, 1)
    return wrap((_straight_through(_rounded(fraction * steps) / steps, fraction) * limit).to(x._data.dtype))


def observed_range(
    operator: str, x: Tensor, bounds: tuple[Tensor, Tensor], axis: int | None, decay: float
) -> tuple[Tensor, Tensor]:
    """The least and the greatest value, averaged with `bounds` by `decay`, and widened to include zero."""
    values = staging.detach(_floats(operator, x))
    low, high = (staging.detach(bound).flatten() for bound in _along(operator, values, axis, *bounds))
    rows = (values if axis is None or values.ndim == 1 else values.movedim(axis, 0)).reshape(low.shape[0], -1)
    found = (
        torch.lerp(rows.amin(1), low, decay).clamp(max=0),
        torch.lerp(rows.amax(1), high, decay).clamp(min=0),
    )
    least, greatest = (
        new.reshape(old.shape).to(old._data.dtype) for new, old in zip(found, bounds, strict=True)
    )
    return wrap(least), wrap(greatest)


def _is_frozen(operator: str, global_step: Tensor, freeze_bn: int) -> torch.Tensor:
    step = unwrap(operator, global_step, "global_step")
    checks.one_of(operator, "global_step.size", step.numel(), [1])
    return step.reshape(()) >= freeze_bn


def fold_statistics(
    x: Tensor,
    running: tuple[Tensor, Tensor],
    global_step: Tensor,
    momentum: float,
    epsilon: float,
    freeze_bn: int | None,
) -> tuple[Tensor, ...]:
    """The mean and deviation of the batch, then the running ones as they were before this call moved them.

    From step `freeze_bn` on, and always if that is None, the batch's are 0 and 1 and nothing moves.
    """
    name = "BatchNormFold"
    values = _floats(name, x)
    old_mean, old_variance = (
        staging.detach(each).flatten().clone() for each in _along(name, values, 1, *running)
    )
    frozen = _is_frozen(name, global_step, freeze_bn or 0) | (freeze_bn is None)
    rows = values.movedim(1, 0).flatten(1)
    mean, variance, count = rows.mean(1), rows.var(1, correction=0), rows.shape[1]
    seen = mean, variance * count / torch.sym_max(count - 1, 1)
    for target, old, new in zip(running, (old_mean, old_variance), seen, strict=True):
        moved = torch.where(frozen, old, torch.lerp(staging.detach(new), old, momentum))
        tape.for_update(target).copy_(moved.reshape(target.shape))
    batch = torch.where(frozen, 0, mean), torch.where(frozen, 1, (variance + epsilon).sqrt())
    return tuple(wrap(each.to(x._data.dtype)) for each in (*batch, old_mean, (old_variance + epsilon).sqrt()))


def fold_statistics_gradient(
    cotangents: tuple[Tensor, Tensor],
    x: Tensor,
    batch: tuple[Tensor, Tensor],
    global_step: Tensor,
    freeze_bn: int | None,
) -> Tensor:
    """The gradient for `x` of the first two results of `fold_statistics`."""
    name = "BatchNormFoldGrad"
    values = _floats(name, x)
    of_mean, of_deviation, mean, deviation = _along(name, values, 1, *cotangents, *batch)
    gradient = (of_mean + of_deviation * (values - mean) / deviation) / (values.numel() // values.shape[1])
    frozen = _is_frozen(name, global_step, freeze_bn or 0) | (freeze_bn is None)
    return wrap(torch.where(frozen, 0, gradient).to(x._data.dtype))


def fold_shift(
    x: Tensor,
    beta: Tensor,
    gamma: Tensor,
    batch: tuple[Tensor, Tensor],
    running: tuple[Tensor, Tensor],
    global_step: Tensor,
    freeze_bn: int,
) -> Tensor:
    """Finishes normalising a convolution whose weights were scaled by `gamma` over the running deviation.

    `batch` and `running` are a deviation and a mean. The batch's apply until step `freeze_bn`.
    """
    name = "BatchNormFold2"
    values = _floats(name, x)
    shift, scale, deviation, mean = _along(name, values, 1, beta, gamma, *batch)
    old_deviation, old_mean = map(staging.detach, _along(name, values, 1, *running))
    frozen = _is_frozen(name, global_step, freeze_bn)
    deviation, mean = torch.where(frozen, old_deviation, deviation), torch.where(frozen, old_mean, mean)
    return wrap((values * (old_deviation / deviation) + (shift - scale * mean / deviation)).to(x._data.dtype))


def fold_scale(x: Tensor, batch_std: Tensor, running_std: Tensor, axis: int) -> Tensor:
    """Each channel times `batch_std / running_std`."""
    values = _floats("CorrectionMul", x)
    above, below = _along("CorrectionMul", values, axis, batch_std, running_std)
    return wrap((values * above / staging.detach(below)).to(x._data.dtype))
