"""The update rule of each optimizer, for one weight. Weights and state change in place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from zoospore._core import tape
from zoospore._core.holder import Holder, unwrap
from zoospore._kernels.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _gradient(gradient: Tensor, weight: torch.Tensor) -> torch.Tensor:
    g = unwrap("an optimizer", gradient, "gradients")
    if g.shape != weight.shape:
        raise ValueError(
            f"A gradient of shape {tuple(g.shape)} was given for a weight of shape {tuple(weight.shape)}."
        )
    return (g.detach() if g.requires_grad else g).to(weight.dtype)


def _update_moments(
    moments: Sequence[Tensor], g: torch.Tensor, beta1: float, beta2: float
) -> tuple[torch.Tensor, torch.Tensor]:
    m, v = tape.for_update(moments[0]), tape.for_update(moments[1])
    return m.mul_(beta1).add_(g, alpha=1 - beta1), v.mul_(beta2).addcmul_(g, g, value=1 - beta2)


def adam(
    weight: Tensor,
    gradient: Tensor,
    moments: Sequence[Tensor],
    step_size: Tensor,
    beta1: float,
    beta2: float,
    eps: float,
    nesterov: bool,
) -> None:
    """`step_size` includes the bias correction, so `eps` is added before it. A third moment means AMSGrad."""
    w = tape.for_update(weight)
    g = _gradient(gradient, w)
    m, v = _update_moments(moments, g, beta1, beta2)
    if len(moments) == 3:
        peak = tape.for_update(moments[2])
        v = peak.copy_(torch.maximum(peak, v))
    direction = m * beta1 + g * (1 - beta1) if nesterov else m
    w.addcdiv_(direction * step_size._data, v.sqrt().add_(eps), value=-1)


def adam_weight_decay(
    weight: Tensor,
    gradient: Tensor,
    moments: Sequence[Tensor],
    rate: Tensor,
    beta1: float,
    beta2: float,
    eps: float,
    decay: Operand,
) -> None:
    """Decoupled decay, and no bias correction."""
    w = tape.for_update(weight)
    m, v = _update_moments(moments, _gradient(gradient, w), beta1, beta2)
    direction = m / v.sqrt().add_(eps)
    if isinstance(decay, Holder) or decay:
        direction.add_(w * (decay._data if isinstance(decay, Holder) else decay))
    w.sub_(direction.mul_(rate._data))


def momentum(
    weight: Tensor,
    gradient: Tensor,
    velocity: Tensor,
    rate: Tensor,
    friction: Tensor,
    nesterov: bool,
    gradient_share: Tensor | None = None,
) -> None:
    """`velocity = friction * velocity + gradient_share * gradient`, then a step against it."""
    w, b = tape.for_update(weight), tape.for_update(velocity)
    g = _gradient(gradient, w)
    b.mul_(friction._data).add_(g if gradient_share is None else g * gradient_share._data)
    w.sub_((g + b * friction._data if nesterov else b) * rate._data)


def rms_prop(
    weight: Tensor,
    gradient: Tensor,
    state: Sequence[Tensor],
    rate: Tensor,
    decay: float,
    friction: float,
    eps: float,
) -> None:
    """`state`: the mean square, the velocity and, if centred, the mean gradient. `eps` is under the root."""
    w, square, velocity, *centre = map(tape.for_update, (weight, *state))
    g = _gradient(gradient, w)
    spread = square.mul_(decay).addcmul_(g, g, value=1 - decay)
    for mean in centre:
        mean.mul_(decay).add_(g, alpha=1 - decay)
        spread = spread - mean * mean
    w.sub_(velocity.mul_(friction).addcdiv_(g * rate._data, (spread + eps).sqrt()))


def adagrad(weight: Tensor, gradient: Tensor, total: Tensor, rate: Tensor, accumulate: bool) -> None:
    """Divides by the root of the summed squares of the gradients."""
    w, squares = tape.for_update(weight), tape.for_update(total)
    g = _gradient(gradient, w)
    w.addcdiv_(g * rate._data, (squares.addcmul_(g, g) if accumulate else squares).sqrt(), value=-1)
