"""Scatters of whole slices, named by their leading coordinates. Updates to one place all count."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import torch

from zoospore._core import checks, promotion, shadows
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import segments
from zoospore._eager.operators.shape import creation, writes
from zoospore._eager.operators.shape.moves import flat_positions, index_of, moved

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


Combination = Literal["update", "add", "sub", "mul", "div", "max", "min"]


def _products(rows: torch.Tensor, at: torch.Tensor, factors: torch.Tensor) -> torch.Tensor:
    # The lookup refuses the negative indices that a segment reduction would drop.
    checked = torch.arange(rows.shape[0], device=at.device).index_select(0, at)
    return segments.unsorted_segment_prod(wrap(factors), wrap(checked), rows.shape[0])._data


def _combine(rows: torch.Tensor, at: torch.Tensor, updates: torch.Tensor, how: Combination) -> torch.Tensor:
    dtype = rows.dtype
    if how == "update":
        return rows.index_copy(0, at, updates.to(dtype))
    if how in ("mul", "div"):
        # The product of a place's updates may be far outside the range of the dtype.
        wide = torch.int64 if is_integral(dtype) else torch.promote_types(dtype, torch.float64)
        products, rounding = _products(rows, at, updates.to(wide)), "trunc" if is_integral(dtype) else None
        if how == "mul":
            return (rows * products).to(dtype)
        return shadows.quotient_of(rows.div(products, rounding_mode=rounding), rows, products).to(dtype)
    rows = promotion.widened(rows) if dtype.is_floating_point else rows
    updates = updates.to(rows.dtype)
    if how in ("add", "sub"):
        return rows.index_add(0, at, updates if how == "add" else -updates).to(dtype)
    return rows.scatter_reduce(0, at[:, None].expand(updates.shape), updates, f"a{how}").to(dtype)


def combined(operator: str, how: Combination, input: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy of `input` with `updates` combined into the slices at the coordinates `indices[..., :]`."""
    x, index, values = (
        unwrap(operator, input),
        index_of(operator, indices),
        unwrap(operator, updates, "updates"),
    )
    positions, depth = flat_positions(operator, index, x.shape), index.shape[-1]
    wanted = (*positions.shape, *x.shape[depth:])
    if values.ndim and values.shape != wanted:
        raise ValueError(
            f"For '{operator}', 'updates' must have shape {wanted}, but has {tuple(values.shape)}."
        )
    if not torch.can_cast(values.dtype, x.dtype):
        raise TypeError(
            f"For '{operator}', {FROM_TORCH[values.dtype]} updates cannot be stored in {FROM_TORCH[x.dtype]}."
        )
    if 0 in x.shape[:depth] and positions.numel():
        raise checks.IndexOutOfRange(f"For '{operator}', shape {tuple(x.shape)} has no place for an update.")
    width = math.prod(x.shape[depth:])
    rows = x.reshape(math.prod(x.shape[:depth]), width)
    values = values.expand(wanted).reshape(positions.numel(), width)
    return wrap(moved(operator, _combine, rows, positions.reshape(-1), values, how).reshape(x.shape))


def update_slices(
    operator: str, how: Combination, target: Tensor, indices: Tensor, updates: Tensor
) -> Tensor:
    """`combined`, also stored in `target`. Unlike a Parameter, the result has a gradient for `updates`."""
    result = combined(operator, how, target, indices, updates)
    writes.copy_(target, result)
    return result


def update_rows(operator: str, how: Combination, target: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """`update_slices` for indices into the first axis."""
    return update_slices(operator, how, target, wrap(index_of(operator, indices).unsqueeze(-1)), updates)


def scatter_nd(indices: Tensor, updates: Tensor, shape: Any) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates `indices[..., :]`."""
    values = unwrap("scatter_nd", updates, "updates")
    zeros = creation.filled("scatter_nd", shape, 0, values.dtype, values.device)
    return combined("scatter_nd", "add", zeros, indices, updates)


def tensor_scatter_update(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` replaced by `updates`."""
    return combined("tensor_scatter_update", "update", input_x, indices, updates)


def tensor_scatter_add(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` increased by `updates`."""
    return combined("tensor_scatter_add", "add", input_x, indices, updates)


def tensor_scatter_sub(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` decreased by `updates`."""
    return combined("tensor_scatter_sub", "sub", input_x, indices, updates)


def tensor_scatter_mul(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` multiplied by `updates`."""
    return combined("tensor_scatter_mul", "mul", input_x, indices, updates)


def tensor_scatter_div(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` divided by `updates`."""
    return combined("tensor_scatter_div", "div", input_x, indices, updates)


def tensor_scatter_max(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` raised to at least `updates`."""
    return combined("tensor_scatter_max", "max", input_x, indices, updates)


def tensor_scatter_min(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """A copy with the slices at `indices` lowered to at most `updates`."""
    return combined("tensor_scatter_min", "min", input_x, indices, updates)


def scatter_nd_update(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are replaced by `updates`."""
    return update_slices("scatter_nd_update", "update", input_x, indices, updates)


def scatter_nd_add(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are increased by `updates`."""
    return update_slices("scatter_nd_add", "add", input_x, indices, updates)


def scatter_nd_sub(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are decreased by `updates`."""
    return update_slices("scatter_nd_sub", "sub", input_x, indices, updates)


def scatter_nd_mul(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are multiplied by `updates`."""
    return update_slices("scatter_nd_mul", "mul", input_x, indices, updates)


def scatter_nd_div(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are divided by `updates`."""
    return update_slices("scatter_nd_div", "div", input_x, indices, updates)


def scatter_nd_max(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are raised to at least `updates`."""
    return update_slices("scatter_nd_max", "max", input_x, indices, updates)


def scatter_nd_min(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """In place, the slices at `indices` are lowered to at most `updates`."""
    return update_slices("scatter_nd_min", "min", input_x, indices, updates)


def scatter_update(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are replaced by `updates`."""
    return update_rows("scatter_update", "update", input_x, indices, updates)


def scatter_add(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are increased by `updates`."""
    return update_rows("scatter_add", "add", input_x, indices, updates)


def scatter_sub(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are decreased by `updates`."""
    return update_rows("scatter_sub", "sub", input_x, indices, updates)


def scatter_mul(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are multiplied by `updates`."""
    return update_rows("scatter_mul", "mul", input_x, indices, updates)


def scatter_div(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are divided by `updates`."""
    return update_rows("scatter_div", "div", input_x, indices, updates)


def scatter_max(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are raised to at least `updates`."""
    return update_rows("scatter_max", "max", input_x, indices, updates)


def scatter_min(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """In place, the rows `indices` are lowered to at most `updates`."""
    return update_rows("scatter_min", "min", input_x, indices, updates)
