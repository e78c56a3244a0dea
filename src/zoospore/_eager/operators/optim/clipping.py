"""Scaling a group of tensors, such as gradients, down to a joint norm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.linalg import norms
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.math.reduction import Axes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _payloads(operator: str, x: Tensor | Sequence[Tensor]) -> list[torch.Tensor]:
    return [unwrap(operator, item, "x") for item in (x if isinstance(x, list | tuple) else [x])]


def _joint_norm(operator: str, payloads: list[torch.Tensor], order: float) -> torch.Tensor:
    wide = [promotion.widened(payload) for payload in payloads]
    if order == 2 and not any(payload.is_complex() for payload in wide):
        # A sum stays accurate over millions of elements, where torch's norm kernel drifts.
        return torch.stack([(payload * payload).sum() for payload in wide]).sum().sqrt()
    each = [norms.lengths(operator, payload, order, None, False) for payload in wide if payload.numel()]
    return norms.lengths(operator, torch.stack(each), order, None, False) if each else wide[0].sum()


def _scaled(x: Tensor | Sequence[Tensor], payloads: list[torch.Tensor], factor: torch.Tensor) -> Any:
    results = [wrap((promotion.widened(payload) * factor).to(payload.dtype)) for payload in payloads]
    return tuple(results) if isinstance(x, list | tuple) else results[0]


def _limit(operator: str, argument: str, value: Operand, like: torch.Tensor) -> torch.Tensor:
    if isinstance(value, Holder):
        return value._data.to(like.dtype).reshape(())
    return like.new_full((), checks.number_in(operator, argument, value, 0))


def clip_by_global_norm(
    x: Tensor | Sequence[Tensor], clip_norm: Operand = 1.0, use_norm: Operand | None = None
) -> Any:
    """Scales Tensors together, so that their joint Euclidean norm is at most `clip_norm`.

    Each is multiplied by `clip_norm / max(norm, clip_norm)`, where `norm` is the root of the sum of the
    squares of all their elements.

    Args:
        x: a Tensor, or a tuple or list of them, such as a step's gradients. They are not changed.
        clip_norm: the largest norm, a positive number or Tensor.
        use_norm: a norm to use in place of the computed one.

    Returns:
        A tuple of Tensors with the old shapes and dtypes, or one Tensor for one. The norm is not returned.

    Examples:
        >>> print(*ops.clip_by_global_norm((Tensor([3.0]), Tensor([4.0, 0.0])), clip_norm=2.5))
        [1.5] [2. 0.]
    """
    name = "clip_by_global_norm"
    payloads = _payloads(name, x)
    if not isinstance(clip_norm, Holder) and clip_norm <= 0:
        raise ValueError(f"For '{name}', 'clip_norm' must be positive, but got {clip_norm}.")
    if not payloads:
        return ()
    size = (
        _joint_norm(name, payloads, 2)
        if use_norm is None
        else promotion.widened(to_payload(use_norm)).reshape(())
    )
    limit = _limit(name, "clip_norm", clip_norm, size)
    return _scaled(x, payloads, limit / torch.maximum(size, limit))


def clip_by_norm(
    x: Tensor | Sequence[Tensor], max_norm: Operand, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Any:
    """Scales the tensors so that their joint norm of order `norm_type` is at most `max_norm`."""
    name = "clip_by_norm"
    payloads = _payloads(name, x)
    if not payloads:
        return ()
    size = _joint_norm(name, payloads, float(norm_type))
    if error_if_nonfinite and not staging.concrete(size.isfinite(), "'error_if_nonfinite' tests a norm"):
        raise RuntimeError(
            f"For '{name}', the norm of order {norm_type} is not finite, so it cannot be clipped."
        )
    return _scaled(x, payloads, (_limit(name, "max_norm", max_norm, size) / (size + 1e-6)).clamp_max(1))


def clip_slices(x: Tensor, clip_norm: Operand, axis: Axes = None) -> Tensor:
    """Scales each slice along `axis` so that its Euclidean norm is at most `clip_norm`."""
    name = "ClipByNorm"
    payload = promotion.as_float(unwrap(name, x, "x"))
    wide = promotion.widened(payload)
    limit = to_payload(clip_norm).to(wide.dtype)
    squares = (wide * wide).sum(checks.axes(name, axis, wide.ndim) or None, keepdim=True)
    over = checks.run(name, torch.gt, squares, limit * limit)
    # The inner choice keeps the gradient of a slice of zeros finite.
    factor = torch.where(over, limit / torch.where(over, squares, 1).sqrt(), 1)
    return wrap((wide * factor).to(payload.dtype))
