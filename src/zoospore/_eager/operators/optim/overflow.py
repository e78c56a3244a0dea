"""Detecting overflow, and the loss scale that avoids it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeGuard, TypeVar, runtime_checkable

import torch

from zoospore._core import devices, nested
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.promotion import widened

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")


@runtime_checkable
class _Sparse(Protocol):
    """Its indices and its shape are no part of a gradient's size."""

    @property
    def values(self) -> Tensor: ...

    def _with_values(self, values: Tensor) -> object: ...


def _is_sparse(value: object) -> TypeGuard[_Sparse]:
    return not isinstance(value, Holder | tuple) and isinstance(value, _Sparse)


def _flattened(inputs: object) -> tuple[list[object], nested.Structure]:
    # Accumulated gradients come as a ParameterTuple, which `nested` takes for a leaf.
    plain = tuple(inputs) if isinstance(inputs, tuple) and nested.parts_of(inputs) is None else inputs
    return nested.flatten(plain, lambda part: None if _is_sparse(part) else nested.parts_of(part))


def values_in(inputs: object) -> list[object]:
    """The leaves of `inputs`, with its stored values in the place of each sparse tensor."""
    return [leaf.values if _is_sparse(leaf) else leaf for leaf in _flattened(inputs)[0]]


def all_finite(inputs: object) -> Tensor:
    """Whether no Tensor holds an infinity or a NaN. It looks at this rank's values alone.

    Args:
        inputs: a tuple or list of Tensors of any shapes, usually gradients.

    Returns:
        A bool Tensor of shape ().

    Examples:
        >>> ms.amp.all_finite([Tensor([1.0]), Tensor([2.0, float("inf")])]).item()
        False
    """
    payloads = [unwrap("all_finite", leaf, "inputs") for leaf in values_in(inputs)]
    if not payloads:
        return wrap(torch.ones((), dtype=torch.bool, device=devices.current()))
    return wrap(torch.stack([payload.isfinite().all() for payload in payloads]).all())


def _rescaled(
    inputs: _T, scale: Tensor, operation: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
) -> _T:
    factor = scale._data.reshape(())

    def rescale(leaf: object) -> Tensor:
        # The scale may be beyond the range of float16 even where the result is not.
        payload = unwrap("a loss scaler", leaf, "inputs")
        return wrap(operation(widened(payload), factor).to(payload.dtype))

    leaves, structure = _flattened(inputs)
    rescaled: _T = nested.unflatten(
        structure, (x._with_values(rescale(x.values)) if _is_sparse(x) else rescale(x) for x in leaves)
    )
    return rescaled


def scaled(inputs: _T, scale: Tensor) -> _T:
    """Each Tensor in `inputs` times `scale`, in its own dtype."""
    return _rescaled(inputs, scale, torch.mul)


def unscaled(inputs: _T, scale: Tensor) -> _T:
    """Each Tensor in `inputs` divided by `scale`, in its own dtype."""
    return _rescaled(inputs, scale, torch.div)


def next_scale(scale: Tensor, overflow: Tensor, grow: Tensor, factor: float) -> Tensor:
    """`scale` shrunk on `overflow`, but not below 1; else grown if `grow`, but not to infinity."""
    now = scale._data
    grown = torch.where(grow._data & (now * factor).isfinite(), now * factor, now)
    return wrap(torch.where(overflow._data, (now / factor).clamp(min=1), grown))
