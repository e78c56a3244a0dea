"""Gradients for the element-wise kernels that have none in torch."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

import torch

from zoospore._core.custom_gradient import with_gradient

_Function = Callable[..., torch.Tensor]
#: Slopes are made of differentiable functions in turn, so a trace that recorded every rule would never end.
_within_slopes = ContextVar("within_slopes", default=False)


def differentiable(
    kernel: _Function, slopes: Callable[..., Sequence[torch.Tensor]], *operands: torch.Tensor
) -> torch.Tensor:
    """`kernel(*operands)`, whose partial derivatives are `slopes(*operands)`. The operands broadcast."""
    inputs = torch.broadcast_tensors(*operands)

    def backward(saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        token = _within_slopes.set(True)
        try:
            return [cotangents[0] * slope for slope in slopes(*saved[: len(inputs)])]
        finally:
            _within_slopes.reset(token)

    result = kernel(*(each.detach() for each in inputs))
    return with_gradient([result], inputs, backward, alone=not _within_slopes.get())[0]


def numerical_slope(function: _Function, at: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """A derivative with no closed form, by central differences of the fourth order in float64.

    `function` must be smooth within `scale` of `at`; about ten digits of the result are then right.
    """
    step = scale.double() / 1024
    near, far = (function(at.double() + k * step) - function(at.double() - k * step) for k in (1, 2))
    return ((8 * near - far) / (12 * step)).to(at.dtype)
