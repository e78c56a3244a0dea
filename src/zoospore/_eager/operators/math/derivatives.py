"""Gradients for the kernels that have none in torch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import library

_Function = Callable[..., torch.Tensor]


def differentiable(
    schema: str, kernel: _Function, slopes: Callable[..., Sequence[torch.Tensor]]
) -> _Function:
    """`kernel` as an operator whose partial derivatives are `slopes(*operands)`. The operands broadcast.

    The slopes may be made of such operators in turn, which gives derivatives of every order.
    """
    operator = library.define(schema)(lambda *operands: kernel(*operands).contiguous())

    def save(ctx: Any, inputs: Sequence[torch.Tensor], output: torch.Tensor) -> None:
        ctx.save_for_backward(*inputs)

    def backward(ctx: Any, cotangent: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(cotangent * slope for slope in slopes(*ctx.saved_tensors))

    torch.library.register_autograd(operator, backward, setup_context=save)
    return lambda *operands: operator(*torch.broadcast_tensors(*operands))


def numerical_derivative(function: _Function, at: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """A derivative with no closed form, by central differences of the fourth order in float64.

    `function` must be smooth within `scale` of `at`; about ten digits of the result are then right.
    """
    step = scale.double() / 1024
    near, far = (function(at.double() + k * step) - function(at.double() - k * step) for k in (1, 2))
    return ((8 * near - far) / (12 * step)).to(at.dtype)
