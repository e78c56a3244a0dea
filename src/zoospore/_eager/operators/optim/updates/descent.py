"""Rules that follow the gradient, its momentum or its sign, and the gradients that rules are given."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._core.promotion import widened
from zoospore._eager.operators.optim.updates.steps import (
    Setting,
    accumulate,
    add_scaled,
    as_payload,
    average,
    descend,
    setting,
)

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Payload = torch.Tensor


def momentum(
    w: Payload, g: Payload, velocity: Payload, rate: Setting, friction: Setting, nesterov: bool
) -> None:
    """`velocity = friction * velocity + g`, then a step against it."""
    accumulate(velocity, g, friction)
    descend(w, g + velocity * friction if nesterov else velocity, rate)


def keras_momentum(
    w: Payload, g: Payload, velocity: Payload, rate: Setting, friction: Setting, nesterov: bool
) -> None:
    """Momentum whose velocity already includes the rate."""
    momentum(w, g * -rate, velocity, -1.0, friction, nesterov)


def dampened(
    w: Payload,
    g: Payload,
    velocity: Payload,
    first: Setting,
    rate: Setting,
    friction: Setting,
    dampening: float,
    nesterov: bool,
) -> None:
    """Momentum that dampens the gradient, except where `first` is positive."""
    if dampening:
        g = torch.where((as_payload(first, w) <= 0) & (friction > 0), g * (1 - dampening), g)
    momentum(w, g, velocity, rate, friction, nesterov)


def sgd(
    w: Payload,
    g: Payload,
    velocity: Payload,
    first: Payload,
    rate: Setting,
    friction: Setting,
    dampening: float,
    nesterov: bool,
) -> None:
    """`dampened`, with `first` as state: it is one until the first step."""
    dampened(w, g, velocity, first, rate, friction, dampening, nesterov)
    first.zero_()


def restarting_sgd(
    w: Payload,
    g: Payload,
    velocity: Payload,
    first: Payload,
    rate: Setting,
    friction: Setting,
    dampening: float,
    nesterov: bool,
) -> None:
    """`sgd` from any state: the velocity restarts where `first` is positive, and rests without friction."""
    moving, restarted = as_payload(friction, w) > 0, torch.where(first > 0, 0, velocity)
    dampened(w, g, restarted, first, rate, friction, dampening, nesterov)
    velocity.copy_(torch.where(moving, restarted, velocity))
    first.copy_(torch.where(moving & (first > 0), 0, first))


def averaged_sgd(
    w: Payload,
    g: Payload,
    mean: Payload,
    eta: Payload,
    mu: Payload,
    rate: Setting,
    decay: float,
    power: float,
    start: Setting,
    step: Setting,
) -> None:
    """Descent at the falling rate `eta`, with the weight's `mean` since the step `start`."""
    count = as_payload(step, w)
    size = torch.where(count == 1, as_payload(rate, w), eta)
    descend(w.mul_(1 - decay * size), g, size)
    average(mean, w, 1 - mu)
    eta.copy_(rate / (1 + decay * rate * count) ** power)
    mu.copy_(1 / (count - start).clamp(min=1))


def rprop(
    w: Payload,
    g: Payload,
    previous: Payload,
    sizes: Payload,
    rate: Setting,
    shrink: float,
    grow: float,
    smallest: float,
    largest: float,
    step: Setting,
) -> None:
    """Steps by the gradient's sign; a step grows while the sign stays, and shrinks when it turns."""
    agreement = g.sign() * previous.sign()
    before = torch.where(as_payload(step, w) == 1, as_payload(rate, w), sizes)
    after = torch.where(agreement > 0, before * grow, torch.where(agreement < 0, before * shrink, before))
    previous.copy_(torch.where(agreement < 0, 0, g))
    w.sub_(sizes.copy_(after.clamp(smallest, largest)) * previous.sign())


def add_sign(
    w: Payload, g: Payload, m: Payload, rate: Setting, alpha: Setting, sign_decay: Setting, beta: Setting
) -> None:
    """A longer step where the gradient agrees with its running mean, by a term."""
    descend(w, (g.sign() * average(m, g, beta).sign() * sign_decay + alpha) * g, rate)


def power_sign(
    w: Payload, g: Payload, m: Payload, rate: Setting, logbase: Setting, sign_decay: Setting, beta: Setting
) -> None:
    """A longer step where the gradient agrees with its running mean, by a factor."""
    descend(w, (g.sign() * average(m, g, beta).sign() * (logbase * sign_decay)).exp() * g, rate)


def with_decay(operator: str, gradient: Tensor, weight: Tensor, decay: Any) -> Tensor:
    """`gradient + decay * weight`."""
    g, w, coefficient = (
        unwrap(operator, gradient, "gradient"),
        unwrap(operator, weight),
        setting(operator, decay),
    )
    if g.shape != w.shape:
        raise ValueError(f"For '{operator}', the gradient has shape {tuple(g.shape)}, not {tuple(w.shape)}.")
    return wrap(g + w * coefficient if isinstance(coefficient, Payload) else g.add(w, alpha=coefficient))


def unscaled(gradient: Tensor, reciprocal_scale: Any) -> Tensor:
    """The gradient without the loss scale, in its own dtype."""
    return wrap(unwrap("scale_grad", gradient) * setting("scale_grad", reciprocal_scale))


def centralized(gradient: Tensor) -> Tensor:
    """Each filter's gradient less its mean. As in MindSpore, only if the input channels come in sixteens."""
    g = unwrap("gradients_centralization", gradient)
    if g.ndim < 2 or g.shape[1] % 16:
        return gradient
    return wrap(g - g.mean(tuple(range(1, g.ndim)), True))


def lars(
    weight: Tensor,
    gradient: Tensor,
    squares: tuple[Any, Any] | None,
    decay: Any,
    rate: Any,
    eps: float,
    trust: float,
    clip: bool,
) -> Tensor:
    """The gradient with decay, scaled to `trust` times the weight's length.

    `squares` are the sums of squares of the two, if known. With `clip`, the step never exceeds the plain one.
    """
    name = "LARSUpdate"
    decayed = checks.floating(name, with_decay(name, gradient, weight, decay)._data)
    wide = widened(decayed)
    sums = [widened(x._data).square().sum() for x in (weight, gradient)] if squares is None else squares
    length, stride = (as_payload(setting(name, total), wide).sqrt() for total in sums)
    ratio = trust * length / add_scaled(stride + eps, length, setting(name, decay))
    ratio = torch.where((length > 0) & (stride > 0), ratio, 1)
    return wrap((wide * ((ratio / setting(name, rate)).clamp(max=1) if clip else ratio)).to(decayed.dtype))
