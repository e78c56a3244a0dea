"""Rules that scale each element's step by its past squared gradients, some with L1 and L2 penalties."""

import torch

from zoospore._eager.operators.optim.updates.steps import (
    Setting,
    as_payload,
    average,
    average_square,
    descend,
)

Payload = torch.Tensor


def adagrad(
    w: Payload, g: Payload, squares: Payload, rate: Setting, eps: float = 0.0, accumulate: bool = True
) -> None:
    """Divides by the root of the summed squares of the gradients."""
    root = (squares.addcmul_(g, g) if accumulate else squares).sqrt()
    descend(w, g, rate, root.add_(eps) if eps else root)


def adadelta(
    w: Payload, g: Payload, squares: Payload, moves: Payload, rate: Setting, rho: Setting, eps: Setting
) -> None:
    """Scales by the ratio of the size of recent steps to that of recent gradients."""
    move = (moves + eps).sqrt() / (average_square(squares, g, rho) + eps).sqrt() * g
    average_square(moves, move, rho)
    descend(w, move, rate)


def _second_moment(g: Payload, squares: Payload, mean: Payload | None, decay: Setting) -> Payload:
    """The running mean square or, with a `mean`, variance."""
    average_square(squares, g, decay)
    return squares if mean is None else squares - average(mean, g, decay).square()


def rms_prop(
    w: Payload,
    g: Payload,
    squares: Payload,
    velocity: Payload,
    mean: Payload | None,
    rate: Setting,
    decay: Setting,
    friction: Setting,
    eps: Setting,
) -> None:
    """Divides by the root of the second moment. `eps` is under the root, and the rate in the velocity."""
    w.sub_(velocity.mul_(friction).addcdiv_(g * rate, (_second_moment(g, squares, mean, decay) + eps).sqrt()))


def rms_prop_outside(
    w: Payload,
    g: Payload,
    squares: Payload,
    velocity: Payload,
    mean: Payload | None,
    rate: Setting,
    decay: Setting,
    friction: float,
    eps: Setting,
) -> None:
    """`rms_prop` as PyTorch has it, with `eps` outside the root and the rate outside the velocity."""
    scaled = g / (_second_moment(g, squares, mean, decay).sqrt() + eps)
    descend(w, velocity.mul_(friction).add_(scaled) if friction else scaled, rate)


def _shrunk(x: Payload, amount: Setting) -> Payload:
    """`x` moved towards zero, and no further."""
    return x.sign() * (x.abs() - amount).clamp(min=0)


def proximal_descent(w: Payload, g: Payload, rate: Setting, l1: Setting, l2: Setting) -> None:
    """A step of descent, and then the proximal map of the penalties."""
    w.copy_(_shrunk(w - g * rate, rate * l1) / (1 + rate * l2))


def proximal_adagrad(
    w: Payload, g: Payload, squares: Payload, rate: Setting, l1: Setting, l2: Setting
) -> None:
    """`proximal_descent` at Adagrad's rate for each element."""
    proximal_descent(w, g, squares.addcmul_(g, g).rsqrt() * rate, l1, l2)


def adagrad_dual_averaging(
    w: Payload,
    g: Payload,
    total: Payload,
    squares: Payload,
    rate: Setting,
    l1: Setting,
    l2: Setting,
    step: Setting,
) -> None:
    """The weight follows from the sums of all gradients and of their squares."""
    pull = _shrunk(total.add_(g), as_payload(l1 * step, w).clamp(min=0))
    w.copy_(pull * -rate / (squares.addcmul_(g, g).sqrt() + l2 * step * rate))


def ftrl(
    w: Payload,
    g: Payload,
    squares: Payload,
    linear: Payload,
    rate: Setting,
    l1: Setting,
    l2: Setting,
    power: Setting,
    shrinkage: float = 0.0,
) -> None:
    """Follow the regularised leader. `shrinkage` is an L2 penalty that does not count in `squares`."""
    before = squares.pow(-power)
    after = squares.addcmul_(g, g).pow(-power)
    linear.add_(g + w * (2 * shrinkage) - (after - before) / rate * w)
    w.copy_(torch.where(linear.abs() <= l1, 0, -_shrunk(linear, l1) / (after / rate + 2 * l2)))
