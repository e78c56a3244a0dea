"""Normalisation over batches, layers, groups and neighbouring channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion, staging, tape
from zoospore._core.composites.normalization import RMS_NORM
from zoospore._core.holder import unwrap, unwrap_optional, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_aten: Any = torch.ops.aten


def _per_channel(operator: str, x: torch.Tensor, *vectors: Tensor | None) -> list[Any]:
    """Optional vectors with one number for each channel of `x`, in float32 or wider."""
    if x.ndim < 2:
        raise ValueError(f"For '{operator}', the input needs a channel axis, but has shape {tuple(x.shape)}.")
    dtype, channels = torch.promote_types(x.dtype, torch.float32), x.shape[1:2]
    found = [unwrap_optional(operator, vector, "statistics and weights") for vector in vectors]
    for vector in found:
        if vector is not None and vector.shape != channels:
            raise ValueError(
                f"For '{operator}', shape {tuple(x.shape)} has {channels[0]} channels, "
                f"but a weight or statistic has shape {tuple(vector.shape)}."
            )
    return [vector if vector is None or vector.dtype is dtype else vector.to(dtype) for vector in found]


def _channel_moments(operator: str, input: Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and the biased variance of each channel."""
    x = promotion.widened(checks.floating(operator, unwrap(operator, input)))
    _per_channel(operator, x)
    return _moments(x, [0, *range(2, x.ndim)], keepdim=False)


def _moments(x: torch.Tensor, axes: Sequence[int], keepdim: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
    mean = x.mean(tuple(axes), True)
    variance = (x - mean).square().mean(tuple(axes), keepdim)
    return mean.reshape(variance.shape), variance


def move_towards(running: Tensor, observed: torch.Tensor, momentum: float | torch.Tensor) -> None:
    target = tape.for_update(running)
    target.copy_((1 - momentum) * promotion.widened(target) + momentum * observed.detach())


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each channel (axis 1). Training updates the statistics; `momentum` weighs the new ones."""
    x = checks.floating("batch_norm", unwrap("batch_norm", autocast.full(input_x)))
    mean, variance, scale, shift = _per_channel("batch_norm", x, running_mean, running_var, weight, bias)
    if not x.numel():
        return wrap(x.clone())
    if running_mean is None or running_var is None:
        if not training:
            raise ValueError("For 'batch_norm', evaluation needs 'running_mean' and 'running_var'.")
        return wrap(torch.native_batch_norm(x, scale, shift, None, None, True, 0, eps)[0])
    mean, variance = staging.detach(mean), staging.detach(variance)
    if not training:
        return wrap(torch.native_batch_norm(x, scale, shift, mean, variance, False, 0, eps)[0])
    # torch's kernel writes its statistics although its schema says that it is pure; this form returns them.
    count = x.numel() // x.shape[1]
    y, _, _, new_mean, new_variance = _aten._native_batch_norm_legit_functional(
        x, scale, shift, mean, variance, True, momentum, eps
    )
    tape.for_update(running_mean).copy_(new_mean.detach())
    # The unbiased variance of one sample would be NaN.
    tape.for_update(running_var).copy_(new_variance.detach() if count > 1 else variance * (1 - momentum))
    return wrap(y)


def counted_batch_norm(
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batches: Tensor,
    momentum: float | None,
    eps: float,
) -> Tensor:
    """A training step that adds one to `batches`. Without `momentum`, all of them weigh the same."""
    tape.for_update(batches).add_(1)
    if momentum is not None:
        return batch_norm(input, running_mean, running_var, weight, bias, True, momentum, eps)
    mean, variance = (wrap(torch.zeros_like(running._data)) for running in (running_mean, running_var))
    y = batch_norm(input, mean, variance, weight, bias, True, 1.0, eps)
    move_towards(running_mean, mean._data, 1 / batches._data)
    move_towards(running_var, variance._data, 1 / batches._data)
    return y


def batch_moments(input: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance of each channel."""
    mean, variance = _channel_moments("BatchNorm", wrap(staging.detach(input._data)))
    return wrap(mean), wrap(variance)


def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """The mean and the inverse standard deviation of each channel."""
    mean, variance = _channel_moments("batch_norm_stats", input)
    return wrap(mean), wrap((variance + eps).rsqrt())


def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    invstd: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each channel by given statistics. `invstd` holds `eps` already."""
    x = checks.floating("batch_norm_elemt", unwrap("batch_norm_elemt", input))
    if mean is None or invstd is None:
        raise ValueError("For 'batch_norm_elemt', 'mean' and 'invstd' must be given.")
    centre, inverse, scale, shift = (
        None if vector is None else vector.reshape(-1, *[1] * (x.ndim - 2))
        for vector in _per_channel("batch_norm_elemt", x, mean, invstd, weight, bias)
    )
    return wrap(_affine((x - centre) * inverse, scale, shift).to(x.dtype))  # type: ignore[operator]


def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    momentum: float = 0.1,
    eps: float = 1e-5,
    counts: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Merges rows of `batch_norm_stats`, each over `counts` values, and updates the running statistics."""
    name = "batch_norm_gather_stats_with_counts"
    x = unwrap(name, input)
    _per_channel(name, x, running_mean, running_var)
    means, inverses = (promotion.widened(unwrap(name, part, "mean and invstd")) for part in (mean, invstd))
    sizes = unwrap(name, counts, "counts").to(means.dtype).reshape(-1, 1)
    if not means.shape == inverses.shape == (sizes.shape[0], x.shape[1]):
        raise ValueError(f"For '{name}', 'mean' and 'invstd' must have shape {(len(sizes), x.shape[1])}.")
    total = sizes.sum()
    centre = (sizes * means).sum(0) / total
    variances = torch.where(sizes > 0, inverses, 1) ** -2 - eps
    variance = (sizes * (variances + (means - centre).square())).sum(0) / total
    if running_mean is not None:
        move_towards(running_mean, centre, momentum)
    if running_var is not None:
        move_towards(running_var, variance * total / (total - 1).clamp(min=1), momentum)
    return wrap(centre), wrap((variance + eps).rsqrt())


def _affine(x: torch.Tensor, scale: torch.Tensor | None, shift: torch.Tensor | None) -> torch.Tensor:
    x = x if scale is None else x * scale
    return x if shift is None else x + shift


def _widened_layer_norm(
    x: torch.Tensor, shape: Sequence[int], scale: torch.Tensor | None, shift: torch.Tensor | None, eps: float
) -> torch.Tensor:
    wide = promotion.widened(x)
    scale, shift = (None if vector is None else vector.to(wide.dtype) for vector in (scale, shift))
    return torch.layer_norm(wide, shape, scale, shift, eps).to(x.dtype)


def _library_layer_norm(
    x: torch.Tensor, shape: Sequence[int], scale: torch.Tensor | None, shift: torch.Tensor | None, eps: float
) -> torch.Tensor:
    """The CUDA kernel takes one dtype, and the CPU's sums the weights' gradients in that of `x`."""
    is_narrow = promotion.is_half_on_cpu(x)
    for vector in (scale, shift):
        if vector is not None and (vector.dtype is not x.dtype or (is_narrow and vector.requires_grad)):
            return _widened_layer_norm(x, shape, scale, shift, eps)
    return torch.layer_norm(x, shape, scale, shift, eps)


@staging.with_eager_form(_library_layer_norm)
def _layer_norm(
    x: torch.Tensor, shape: Sequence[int], scale: torch.Tensor | None, shift: torch.Tensor | None, eps: float
) -> torch.Tensor:
    """One node that keeps `x` in 16 bits. On a CPU, float32 weights give it float32 statistics."""
    if not promotion.is_half_on_cpu(x):
        return _library_layer_norm(x, shape, scale, shift, eps)
    scale = x.new_ones(shape, dtype=torch.float32) if scale is None else scale.float()
    return torch.layer_norm(x, shape, scale, None if shift is None else shift.float(), eps)


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises over the last axes, then scales and shifts."""
    x = checks.floating("layer_norm", unwrap("layer_norm", autocast.full(input)))
    shape = checks.integers("layer_norm", "normalized_shape", normalized_shape, 0)
    scale = unwrap_optional("layer_norm", weight, "weight")
    shift = unwrap_optional("layer_norm", bias, "bias")
    given = [vector for vector in (scale, shift) if vector is not None]
    if not shape or x.shape[-len(shape) :] != shape or any(vector.shape != shape for vector in given):
        raise ValueError(f"For 'layer_norm', shape {tuple(x.shape)} and the weights must end in {shape}.")
    return wrap(_layer_norm(x, shape, scale, shift, eps))


def layer_norm_from(
    input: Tensor, gamma: Tensor, beta: Tensor, norm_axis: int, params_axis: int, epsilon: float
) -> Tensor:
    """Normalises the axes from `norm_axis` on, with weights that span those from `params_axis` on."""
    x = unwrap("LayerNorm", autocast.full(input))
    scale, shift = unwrap("LayerNorm", gamma, "gamma"), unwrap("LayerNorm", beta, "beta")
    normalised = tuple(x.shape[checks.axis("LayerNorm", norm_axis, x.ndim) :])
    scaled = tuple(x.shape[checks.axis("LayerNorm", params_axis, x.ndim) :])
    if not scale.shape == shift.shape == scaled:
        raise ValueError(
            f"For 'LayerNorm', shape {tuple(x.shape)} from axis {params_axis} on must be that of the "
            f"weights, {tuple(scale.shape)}."
        )
    if normalised == scaled:
        return layer_norm(input, normalised, gamma, beta, epsilon)
    wide = promotion.widened(checks.floating("LayerNorm", x))
    return wrap(_affine(torch.layer_norm(wide, normalised, eps=epsilon), scale, shift).to(x.dtype))


def layer_moments(input: Tensor, first_axis: int) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance over the axes from `first_axis` on, which keep a size of one."""
    x = promotion.widened(staging.detach(input._data))
    mean, variance = _moments(x, range(first_axis % x.ndim, x.ndim))
    return wrap(mean), wrap(variance)


def _added(operator: str, x1: Tensor, x2: Tensor) -> Tensor:
    first, second = unwrap(operator, x1, "x1"), unwrap(operator, x2, "x2")
    if first.shape != second.shape:
        raise checks.OperandError(
            f"For '{operator}', the shapes {tuple(first.shape)} and {tuple(second.shape)} must be equal."
        )
    return wrap(first + second)


def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`layer_norm` of a sum, its mean, its inverse deviation and, even if it is not asked for, the sum."""
    total, shape = _added("add_layer_norm", x1, x2), unwrap("add_layer_norm", gamma, "gamma").shape
    y = layer_norm(total, shape, gamma, beta, epsilon)
    mean, variance = layer_moments(total, -len(shape))
    return y, mean, wrap((variance._data + epsilon).rsqrt()), total


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Divides by the root mean square over the last axes, and scales.

        y = x / sqrt(mean(x ** 2) + epsilon) * gamma

    Args:
        x: a Tensor of floats. 16-bit values are computed in float32.
        gamma: the scale. Its shape must be the end of that of `x`, and says which axes the mean is over.
        epsilon: a small number in `[0, 1]` that keeps the divisor from zero.

    Returns:
        A pair. The first is `y`, in the shape and dtype of `x`. The second is
        `1 / sqrt(mean(x ** 2) + epsilon)`, in float32 at least, with size one on the axes of `gamma`.

    Examples:
        >>> y, inverse = ops.rms_norm(Tensor([[2.0, -2.0]]), Tensor([1.0, 3.0]), epsilon=0.0)
        >>> print(y, inverse)
        [[ 1. -3.]] [[0.5]]
    """
    values = checks.floating("rms_norm", unwrap("rms_norm", x, "x"))
    scale = unwrap("rms_norm", gamma, "gamma")
    checks.number_in("rms_norm", "epsilon", epsilon, 0, 1)
    if not scale.ndim or values.shape[-scale.ndim :] != scale.shape:
        raise ValueError(
            f"For 'rms_norm', shape {tuple(values.shape)} must end in that of 'gamma', {tuple(scale.shape)}."
        )
    y, inverse = RMS_NORM(values, promotion.as_float(scale), epsilon=epsilon)
    return wrap(y), wrap(inverse)


def add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """Both results of `rms_norm` of a sum, and the sum."""
    total = _added("add_rms_norm", x1, x2)
    return *rms_norm(total, gamma, epsilon), total


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each group of channels of each sample, then scales and shifts each channel."""
    x = checks.floating("group_norm", unwrap("group_norm", autocast.full(input)))
    scale, shift = _per_channel("group_norm", x, weight, bias)
    if x.shape[1] % checks.integer("group_norm", "num_groups", num_groups, 1):
        raise ValueError(f"For 'group_norm', {x.shape[1]} channels do not make {num_groups} equal groups.")
    if not x.numel():
        return wrap(x.clone())
    if scale is None and shift is not None:
        # torch's gradient for the bias needs a weight.
        scale = torch.ones_like(shift)
    return wrap(
        torch.group_norm(promotion.widened(x).contiguous(), num_groups, scale, shift, eps).to(x.dtype)
    )


def track_instances(input: Tensor, running_mean: Tensor, running_var: Tensor, momentum: float) -> None:
    """Moves running statistics towards the average of those of each sample's channels."""
    x = promotion.widened(input._data.detach()).flatten(2)
    if x.numel():
        (mean, variance), count = _moments(x, [2], keepdim=False), x.shape[2]
        move_towards(running_mean, mean.mean(0), momentum)
        move_towards(running_var, variance.mean(0) * (count / torch.sym_max(count - 1, 1)), momentum)


def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """`x / (bias + alpha * s) ** beta`, where s sums the squares of the channels within `depth_radius`."""
    images = checks.floating("lrn", unwrap("lrn", x, "x"))
    checks.rank("lrn", images, 4)
    checks.one_of("lrn", "norm_region", norm_region, ("ACROSS_CHANNELS",))
    radius = checks.integer("lrn", "depth_radius", depth_radius, 0)
    if not images.numel():
        return wrap(images.clone())
    wide = promotion.widened(images)
    planes = functional.pad((wide * wide).flatten(2).unsqueeze(1), (0, 0, radius, radius))
    sums = functional.avg_pool2d(planes, (2 * radius + 1, 1), 1, divisor_override=1).reshape(wide.shape)
    return wrap((wide * (bias + alpha * sums) ** -beta).to(images.dtype))
