"""Positions of extreme values, sorting and non-zero elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._kernels import reduction
from zoospore._kernels.elementwise import Kernel, Number

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _position(operator: str, kernel: Kernel, x: torch.Tensor, axis: int | None, keep: bool) -> torch.Tensor:
    along = None if axis is None else checks.axis(operator, axis, x.ndim)
    reduction.check_not_empty(operator, x, range(x.ndim) if along is None else [along])
    return kernel(x.to(torch.uint8) if x.dtype is torch.bool else x, along, keep)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first largest value, as int64."""
    return wrap(_position("argmax", torch.argmax, unwrap("argmax", input), dim, keepdim))


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the first smallest value, as int32."""
    return wrap(_position("argmin", torch.argmin, unwrap("argmin", input), axis, keepdims).to(torch.int32))


def _with_position(
    operator: str, input: Tensor, axis: int | None, keepdims: bool, initial: Number | None, where: Any
) -> tuple[Tensor, Tensor]:
    extreme, position = (
        (reduction.amax, torch.argmax) if operator == "max" else (reduction.amin, torch.argmin)
    )
    x = reduction.with_initial(operator, input, initial, where)
    if initial is not None:
        x = (torch.maximum if operator == "max" else torch.minimum)(x, to_payload(initial, x.dtype))
    found = _position(operator, position, x, axis, keepdims)
    return extreme(wrap(x), axis, keepdims), wrap(found * 0 if axis is None else found)


def max(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = None,
) -> tuple[Tensor, Tensor]:
    """The largest values and their positions. With no axis the position is 0, as in MindSpore."""
    return _with_position("max", input, axis, keepdims, initial, where)


def min(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = None,
) -> tuple[Tensor, Tensor]:
    """The smallest values and their positions. With no axis the position is 0, as in MindSpore."""
    return _with_position("min", input, axis, keepdims, initial, where)


def sort(input_x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """A stable sort, with int32 positions. NaN counts as the largest value."""
    x = unwrap("sort", input_x)
    values, order = torch.sort(x, dim=checks.axis("sort", axis, x.ndim), descending=descending, stable=True)
    return wrap(values), wrap(order.to(torch.int32))


def argsort(input: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """The int32 positions that sort the input."""
    return sort(input, axis, descending)[1]


def topk(
    input: Tensor, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values, with int32 positions."""
    x, count = unwrap("topk", input), checks.integer("topk", "k", k, 0)
    along = checks.axis("topk", -1 if dim is None else dim, x.ndim)
    if count > (x.shape[along] if x.ndim else 1):
        raise ValueError(f"For 'topk', 'k' is {count}, but the shape is {tuple(x.shape)}.")
    values, order = torch.topk(x, count, along, largest, sorted)
    return wrap(values), wrap(order.to(torch.int32))


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The int64 coordinates of the non-zero elements: one row each, or one vector for each axis."""
    found = torch.nonzero(unwrap("nonzero", input))
    return tuple(map(wrap, found.unbind(1))) if as_tuple else wrap(found)
