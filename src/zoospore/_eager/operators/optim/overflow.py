"""Detecting overflow, and the loss scale that avoids it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import devices, nested
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.promotion import widened

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _plain(inputs: object) -> object:
    """Accumulated gradients come as a ParameterTuple, which `nested` takes for a leaf."""
    return tuple(inputs) if isinstance(inputs, tuple) and nested.parts_of(inputs) is None else inputs


def all_finite(inputs: Any) -> Tensor:
    """A 0-d bool Tensor: whether no Tensor in `inputs` holds an infinity or a NaN."""
    leaves = nested.flatten(_plain(inputs))[0]
    payloads = [unwrap("all_finite", leaf, "inputs") for leaf in leaves]
    if not payloads:
        return wrap(torch.ones((), dtype=torch.bool, device=devices.current()))
    return wrap(torch.stack([payload.isfinite().all() for payload in payloads]).all())


def _rescaled(inputs: Any, scale: Tensor, operation: Any) -> Any:
    factor = scale._data.reshape(())

    def rescale(leaf: Holder) -> Tensor:
        # The scale may be beyond the range of float16 even where the result is not.
        payload = unwrap("a loss scaler", leaf, "inputs")
        return wrap(operation(widened(payload), factor).to(payload.dtype))

    return nested.map_leaves(rescale, _plain(inputs))


def scaled(inputs: Any, scale: Tensor) -> Any:
    """Each Tensor in `inputs` times `scale`, in its own dtype."""
    return _rescaled(inputs, scale, torch.mul)


def unscaled(inputs: Any, scale: Tensor) -> Any:
    """Each Tensor in `inputs` divided by `scale`, in its own dtype."""
    return _rescaled(inputs, scale, torch.div)


def next_scale(scale: Tensor, overflow: Tensor, grow: Tensor, factor: float) -> Tensor:
    """`scale` shrunk on `overflow`, but not below 1; else grown if `grow`, but not to infinity."""
    now = scale._data
    grown = torch.where(grow._data & (now * factor).isfinite(), now * factor, now)
    return wrap(torch.where(overflow._data, (now / factor).clamp(min=1), grown))
