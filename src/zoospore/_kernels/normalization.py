"""Batch and layer normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, staging, tape
from zoospore._core.holder import unwrap, unwrap_optional, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

_aten: Any = torch.ops.aten


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each channel (axis 1). Training updates the statistics; `momentum` weighs the new ones."""
    x = checks.floating("batch_norm", unwrap("batch_norm", input_x))
    dtype = torch.promote_types(x.dtype, torch.float32)
    vectors = [
        unwrap("batch_norm", v, "statistics and weights") for v in (running_mean, running_var, weight, bias)
    ]
    if x.ndim < 2 or any(vector.shape != x.shape[1:2] for vector in vectors):
        raise ValueError(
            f"For 'batch_norm', shape {tuple(x.shape)} does not have {vectors[0].numel()} channels."
        )
    mean, variance, scale, shift = (vector.to(dtype) for vector in vectors)
    mean, variance = staging.detach(mean), staging.detach(variance)
    if not x.numel():
        return wrap(x.clone())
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


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises over the last axes, then scales and shifts."""
    x = checks.floating("layer_norm", unwrap("layer_norm", input))
    shape = checks.integers("layer_norm", "normalized_shape", normalized_shape, 0)
    scale, shift = (
        unwrap_optional("layer_norm", weight, "weight"),
        unwrap_optional("layer_norm", bias, "bias"),
    )
    if (
        not shape
        or x.shape[-len(shape) :] != shape
        or any(v is not None and v.shape != shape for v in (scale, shift))
    ):
        raise ValueError(f"For 'layer_norm', shape {tuple(x.shape)} and the weights must end in {shape}.")
    dtype = torch.promote_types(x.dtype, torch.float32)
    scale, shift = (None if vector is None else vector.to(dtype) for vector in (scale, shift))
    return wrap(torch.layer_norm(x, shape, scale, shift, eps))
