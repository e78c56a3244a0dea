"""Adam and its relatives, which keep running means of the gradient and of its size."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import staging, torch_private, updates
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._core.promotion import widened
from zoospore._eager.operators.optim.updates.steps import (
    Setting,
    add_scaled,
    as_payload,
    average,
    average_square,
    descend,
    setting,
)

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Payload = torch.Tensor


def corrected_rate(rate: Any, beta1_power: Any, beta2_power: Any = 0.0) -> Tensor:
    """The rate times Adam's bias correction."""
    plain, first, second = map(to_payload, (rate, beta1_power, beta2_power))
    return wrap(plain * ((1 - second).sqrt() / (1 - first)))


def normalized(operator: str, gradient: Tensor, norm: Any) -> Tensor:
    """The gradient in at least float32, divided by `norm` unless that is zero."""
    g = widened(unwrap(operator, gradient, "gradient"))
    divisor = as_payload(setting(operator, norm), g)
    return wrap(g / torch.where(divisor == 0, 1, divisor))


def _largest(peak: Payload | None, v: Payload) -> Payload:
    return v if peak is None else peak.copy_(torch.maximum(peak, v))


def adam(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    peak: Payload | None,
    step_size: Setting,
    beta1: Setting,
    beta2: Setting,
    eps: Setting,
    nesterov: bool = False,
) -> None:
    """`step_size` includes the bias correction, so `eps` is added before it. A `peak` means AMSGrad."""
    if peak is None and not nesterov:
        adam_weight_decay(w, g, m, v, step_size, beta1, beta2, eps, 0.0)
        return
    average(m, g, beta1)
    divisor = _largest(peak, average_square(v, g, beta2)).sqrt().add_(eps)
    descend(w, average(m.clone(), g, beta1) if nesterov else m, step_size, divisor)


def adam_w(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    peak: Payload | None,
    rate: Setting,
    beta1: float,
    beta2: float,
    eps: float,
    decay: Setting,
    step: Setting,
) -> None:
    """Adam as published, with `eps` added after the bias correction, and decoupled decay."""
    if isinstance(decay, Payload) or decay:
        w.mul_(1 - rate * decay)
    root = _unbiasing(beta2, step) ** 0.5
    adam(w, g, m, v, peak, rate * root / _unbiasing(beta1, step), beta1, beta2, eps * root)


def counted_adam(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    peak: Payload | None,
    rate: Setting,
    beta1: float,
    beta2: float,
    eps: float,
    step: Setting,
) -> None:
    """`adam`, with the bias correction of the step number `step`."""
    adam(w, g, m, v, peak, rate * _unbiasing(beta2, step) ** 0.5 / _unbiasing(beta1, step), beta1, beta2, eps)


def _unbiasing(beta: Setting, step: Setting) -> Any:
    """`1 - beta ** step`, in double precision because it cancels."""
    return 1 - beta ** (step.double() if isinstance(step, Payload) else step)


def _in_one_pass(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    rate: Setting,
    beta1: Setting,
    beta2: Setting,
    eps: Setting,
    decay: Setting,
) -> Payload | None:
    if not w.is_cpu:
        return w if updates.kernels.adam(w, g, m, v, (rate, beta1, beta2, eps, decay)) else None
    numbers = [x for x in (rate, beta1, beta2, eps, decay) if not isinstance(x, Payload)]
    if len(numbers) < 5 or not (0 <= beta1 < 1 and 0 <= beta2 < 1):
        return None
    if not all(x.is_contiguous() for x in (w, m, v)):
        return None
    torch_private.adam_in_one_pass(w, g.contiguous(), m, v, *numbers)
    return w


@staging.with_eager_form(_in_one_pass)
def adam_weight_decay(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    rate: Setting,
    beta1: Setting,
    beta2: Setting,
    eps: Setting,
    decay: Setting,
) -> Payload:
    """Decoupled decay, and no bias correction."""
    mean, divisor = average(m, g, beta1), average_square(v, g, beta2).sqrt().add_(eps)
    if isinstance(decay, Payload) or decay:
        descend(w, add_scaled(mean / divisor, w, decay), rate)
    else:
        descend(w, mean, rate, divisor)
    return w


def adamax(
    w: Payload,
    g: Payload,
    m: Payload,
    peak: Payload,
    step_size: Setting,
    beta1: Setting,
    beta2: Setting,
    eps: Setting,
    eps_in_state: bool = False,
) -> None:
    """Divides by a decaying maximum of the gradient's size."""
    peak.copy_(torch.maximum(peak * beta2, g.abs() + eps if eps_in_state else g.abs()))
    descend(w, average(m, g, beta1), step_size, peak if eps_in_state else peak + eps)


def _unbiased_root(v: Payload, g: Payload, beta2: Setting, step: Setting) -> Payload:
    return (average_square(v, g, beta2) / as_payload(_unbiasing(beta2, step), v)).sqrt()


def lamb(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    rate: Setting,
    beta1: Setting,
    beta2: Setting,
    eps: Setting,
    decay: Setting,
    step: Setting,
) -> None:
    """Adam's direction with decay, scaled to the length of the weight."""
    mean = average(m, g, beta1) / as_payload(_unbiasing(beta1, step), m)
    direction = add_scaled(mean / (_unbiased_root(v, g, beta2, step) + eps), w, decay)
    length, stride = w.square().sum().sqrt(), direction.square().sum().sqrt()
    descend(w, direction, torch.where((length > 0) & (stride > 0), length / stride, 1) * rate)


def nadam(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    product: Payload,
    rate: Setting,
    beta1: float,
    beta2: float,
    eps: float,
    warming: float,
    step: Setting,
) -> None:
    """Nesterov's momentum, which rises towards `beta1`; `product` is that of its values so far."""
    now, ahead = (beta1 * (1 - 0.5 * 0.96 ** (as_payload(at, w) * warming)) for at in (step, step + 1))
    product.mul_(now)
    direction = g * ((1 - now) / (1 - product)) + average(m, g, beta1) * (ahead / (1 - product * ahead))
    descend(w, direction, rate, _unbiased_root(v, g, beta2, step) + eps)


def radam(
    w: Payload,
    g: Payload,
    m: Payload,
    v: Payload,
    rate: Setting,
    beta1: float,
    beta2: float,
    eps: float,
    step: Setting,
) -> None:
    """Plain momentum until the second moment rests on enough samples, and then a rectified Adam."""
    count = step.double() if isinstance(step, Payload) else w.new_full((), step, dtype=torch.float64)
    limit, unbiasing = 2 / (1 - beta2) - 1, _unbiasing(beta2, count)
    samples = limit - 2 * count * (1 - unbiasing) / unbiasing
    rectifier = (
        (samples - 4) * (samples - 2) * limit / ((limit - 4) * (limit - 2) * samples) * unbiasing
    ).sqrt()
    scale = torch.where(samples > 5, rectifier.to(w.dtype) / (average_square(v, g, beta2).sqrt() + eps), 1)
    descend(w, average(m, g, beta1) * scale, rate / _unbiasing(beta1, count).to(w.dtype))


def _root_mean_square(x: Payload) -> Payload:
    return x.square().mean().sqrt()


def adafactor(
    w: Payload,
    g: Payload,
    m: Payload | None,
    rows: Payload,
    columns: Payload,
    squares: Payload,
    rate: Setting,
    beta1: Setting,
    beta2: Setting,
    eps: Setting,
    least_scale: Setting | None,
    clip: Setting,
    decay: Setting,
) -> None:
    """Keeps the mean squares of a matrix by row and column alone, and those of a vector in `squares`.

    With a `least_scale`, the rate is relative to the size of the weight.
    """
    if least_scale is not None:
        rate = rate * _root_mean_square(w).clamp(min=least_scale)
    energy = g.square() + eps
    if w.ndim > 1:
        average(rows, energy.mean(-1), beta2)
        average(columns, energy.mean(-2), beta2)
        by_row = (rows / rows.mean(-1, keepdim=True)).rsqrt()
        direction = g * by_row.unsqueeze(-1) * columns.rsqrt().unsqueeze(-2)
    else:
        direction = g * average(squares, energy, beta2).rsqrt()
    direction = direction * (rate / (_root_mean_square(direction) / clip).clamp(min=1))
    w.sub_((direction if m is None else average(m, direction, beta1)) + w * (decay * rate))
