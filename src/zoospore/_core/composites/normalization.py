"""RMS normalisation over the axes of `gamma`. The second result is each row's inverse root mean square."""

import torch

from zoospore._core import promotion, torch_private
from zoospore._core.composites.base import Call, Composite, Gradients

_Pair = tuple[torch.Tensor, torch.Tensor]


def _reference(x: torch.Tensor, gamma: torch.Tensor, *, epsilon: float) -> _Pair:
    wide = promotion.widened(x)
    inverse = ((wide * wide).mean(tuple(range(-gamma.ndim, 0)), True) + epsilon).rsqrt()
    return (wide * inverse * gamma).to(x.dtype), inverse


def _kernel(x: torch.Tensor, gamma: torch.Tensor, *, epsilon: float) -> _Pair:
    if gamma.dtype is x.dtype and x.numel():
        return torch_private.rms_norm_with_statistics(x, gamma.shape, gamma, epsilon)
    return _reference(x, gamma, epsilon=epsilon)


def _backward_reference(
    cotangent: torch.Tensor, x: torch.Tensor, gamma: torch.Tensor, inverse: torch.Tensor
) -> _Pair:
    weighted, normal = cotangent.to(inverse.dtype), x * inverse
    of_gamma = (weighted * normal).sum_to_size(gamma.shape)
    weighted = weighted * gamma
    of_x = (weighted - normal * (weighted * normal).mean(tuple(range(-gamma.ndim, 0)), True)) * inverse
    return of_x.to(x.dtype), of_gamma.to(gamma.dtype)


def _backward_kernel(
    cotangent: torch.Tensor, x: torch.Tensor, gamma: torch.Tensor, inverse: torch.Tensor
) -> _Pair:
    """Layer normalisation's fused gradient about a mean of zero, less its term for the mean."""
    if not x.numel():
        return _backward_reference(cotangent, x, gamma, inverse)
    if x.is_cuda and cotangent.dtype is gamma.dtype is x.dtype:
        # The GPU has a kernel of its own, which reads 16 bits as they are.
        return torch_private.rms_norm_backward(cotangent.contiguous(), x, gamma, inverse.contiguous())
    weighted, wide, weight, inverse = (
        t.to(inverse.dtype).contiguous() for t in (cotangent, x, gamma, inverse)
    )
    of_x, of_gamma, _ = torch.ops.aten.native_layer_norm_backward.default(
        weighted, wide, gamma.shape, torch.zeros_like(inverse), inverse, weight, None, [True, True, False]
    )
    sums = torch.mv(weighted.view(-1, weight.numel()), weight.view(-1)).view_as(inverse)
    return of_x.add_(sums.mul_(inverse), alpha=1 / weight.numel()).to(x.dtype), of_gamma.to(gamma.dtype)


def _gradient(call: Call, cotangent: torch.Tensor) -> Gradients:
    gradients: Gradients = RMS_NORM_BACKWARD.operator(cotangent, *call.saved_tensors)
    return gradients


RMS_NORM = Composite(
    "rms_norm(Tensor x, Tensor gamma, *, float epsilon) -> (Tensor, Tensor)",
    _reference,
    gradient=_gradient,
    kernel=_kernel,
    saves=lambda x, gamma, y, inverse: (x, gamma, inverse),
)
RMS_NORM_BACKWARD = Composite(
    "rms_norm_backward(Tensor cotangent, Tensor x, Tensor gamma, Tensor inverse) -> (Tensor, Tensor)",
    _backward_reference,
    kernel=_backward_kernel,
)
