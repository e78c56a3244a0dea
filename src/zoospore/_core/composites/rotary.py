"""Rotary position embedding: `x * cos + turned(x) * sin`, where a pair of features (a, b) turns to (-b, a).

A pair has one feature from each half of the last axis or, if `interleaved`, two neighbours. The tables
broadcast along the other axes. `transposed` applies the transpose of this linear map, which is its gradient.
"""

import torch

from zoospore._core import promotion
from zoospore._core.composites.base import Call, Composite, Gradients


def _turned(x: torch.Tensor, interleaved: bool) -> torch.Tensor:
    if interleaved:
        return torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    low, high = x.chunk(2, -1)
    return torch.cat([-high, low], -1)


def _reference(
    x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, *, interleaved: bool, transposed: bool
) -> torch.Tensor:
    wide = promotion.widened(x)
    turned = -_turned(wide * sin, interleaved) if transposed else _turned(wide, interleaved) * sin
    return (wide * cos + turned).to(x.dtype)


def _kernel(
    x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, *, interleaved: bool, transposed: bool
) -> torch.Tensor:
    """It does not widen, which would double the memory that it passes over."""
    out = x * cos
    if transposed:
        out.sub_(_turned(x * sin, interleaved))
    else:
        out.addcmul_(_turned(x, interleaved), sin)
    return out if out.dtype is x.dtype else out.to(x.dtype)


def _saved(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, _: torch.Tensor) -> Gradients:
    """Only the tables' gradients need `x`."""
    return x if cos.requires_grad or sin.requires_grad else None, cos, sin


def _gradient(call: Call, cotangent: torch.Tensor) -> Gradients | None:
    x, *tables = call.saved_tensors
    if x is not None:
        return None
    settings = call.settings | {"transposed": not call.settings["transposed"]}
    return ROTARY.operator(cotangent, *tables, **settings), None, None


ROTARY = Composite(
    "rotary(Tensor x, Tensor cos, Tensor sin, *, bool interleaved, bool transposed) -> Tensor",
    _reference,
    gradient=_gradient,
    kernel=_kernel,
    saves=_saved,
)
