"""Lookups by a tensor of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import lookups, shapes
from zoospore._eager.operators.shape.moves import flat_positions, from_start, index_of, moved

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _take(operator: str, x: torch.Tensor, axis: int, index: torch.Tensor) -> torch.Tensor:
    """The entries of an axis at non-negative indices of any shape."""
    taken = lookups.entries(operator, x, axis, index.reshape(-1))
    return taken.reshape((*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))


def gather(input_params: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    """NumPy's `take`. The first `batch_dims` axes of both arguments are paired, not crossed."""
    x, index = unwrap("gather", input_params), index_of("gather", input_indices)
    along = shapes.axis_of("gather", x, axis)
    if not batch_dims:
        return wrap(_take("gather", x, along, from_start(index, x.shape[along])))
    paired = batch_dims + index.ndim if batch_dims < 0 else batch_dims
    if not 0 <= paired <= min(along, index.ndim) or x.shape[:paired] != index.shape[:paired]:
        raise ValueError(
            f"For 'gather', batch_dims={batch_dims} does not suit axis {axis} "
            f"with shapes {tuple(x.shape)} and {tuple(index.shape)}."
        )
    batch = math.prod(x.shape[:paired])
    rows = x.reshape(batch, *x.shape[paired:]).movedim(along - paired + 1, 1)
    picks = (
        torch.arange(batch, device=x.device)[:, None],
        index.reshape(batch, math.prod(index.shape[paired:])),
    )
    taken = lookups.indexed("gather", rows, picks).movedim(1, along - paired + 1)
    return wrap(taken.reshape((*x.shape[:along], *index.shape[paired:], *x.shape[along + 1 :])))


def index_select(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """The entries of an axis that a vector of indices names."""
    x, picks = unwrap("index_select", input), index_of("index_select", index)
    checks.rank("index_select", picks, 0, 1)
    along = shapes.axis_of("index_select", x, axis)
    return wrap(lookups.entries("index_select", x, along, from_start(picks, x.shape[along])))


def gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Picks one element along `dim` for each element of `index`."""
    x, picks = unwrap("gather_elements", input), index_of("gather_elements", index)
    along = checks.axis("gather_elements", dim, x.ndim)
    picks = from_start(picks, x.shape[along] if x.ndim else 1)
    return wrap(lookups.elements("gather_elements", x, along, picks))


def gather_nd(input_x: Tensor, indices: Tensor) -> Tensor:
    """The slices whose leading coordinates lie along the last axis of `indices`."""
    x, index = unwrap("gather_nd", input_x), index_of("gather_nd", indices)
    positions, depth = flat_positions("gather_nd", index, x.shape), index.shape[-1]
    return wrap(_take("gather_nd", x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:]), 0, positions))


def _confined(operator: str, index: torch.Tensor, size: int, mode: str) -> torch.Tensor:
    if checks.one_of(operator, "mode", mode, ("raise", "wrap", "clip")) == "raise" or not size:
        return index
    return index.remainder(size) if mode == "wrap" else index.clamp(0, size - 1)


def take(input: Tensor, indices: Tensor, axis: int | None = None, mode: str = "raise") -> Tensor:
    """Entries of an axis, or of the flattened tensor. `mode` treats indices outside `[-size, size)`."""
    x, index = unwrap("take", input), checks.indices("take", to_payload(indices))
    x, along = (x.reshape(-1), 0) if axis is None else (x, shapes.axis_of("take", x, axis))
    size = x.shape[along]
    return wrap(_take("take", x, along, _confined("take", from_start(index, size), size, mode)))


def choose(input: Tensor, choices: Tensor | Sequence[Any], mode: str = "clip") -> Tensor:
    """For each element, that of the choice which `input` names there."""
    index = checks.indices(
        "choose", to_payload(input, torch.int64 if input._data.dtype is torch.bool else None)
    )
    options = list(choices._data) if isinstance(choices, Holder) else [to_payload(c) for c in choices]
    if not options:
        raise ValueError("For 'choose', there must be at least one choice.")
    shape = checks.broadcast("choose", index.shape, *(option.shape for option in options))
    stacked = torch.stack([option.expand(shape) for option in options])
    picks = _confined("choose", index, len(options), mode).expand(1, *shape)
    return wrap(moved("choose", torch.gather, stacked, 0, picks)[0])


def shard_lookup(shard: Tensor, ids: Tensor, offset: int) -> Tensor:
    """Rows of the part of a table that starts at row `offset`; zeros for rows outside that part."""
    rows, picks = unwrap("EmbeddingLookup", shard), index_of("EmbeddingLookup", ids) - to_payload(offset)
    inside = (picks >= 0) & (picks < rows.shape[shapes.axis_of("EmbeddingLookup", rows, 0)])
    found = _take("EmbeddingLookup", rows, 0, picks * inside)
    return wrap(
        torch.where(inside.reshape((*inside.shape, *[1] * (rows.ndim - 1))), found, found.new_zeros(()))
    )


def shard_members(ids: Tensor, count: int, offset: int) -> tuple[Tensor, Tensor]:
    """The ids in `[offset, offset + count)`, less `offset`, and their positions in the flattened `ids`."""
    given = unwrap("SubAndFilter", ids)
    local = checks.indices("SubAndFilter", given).reshape(-1) - offset
    positions = ((local >= 0) & (local < count)).nonzero()[:, 0]
    return wrap(local[positions].to(given.dtype)), wrap(positions.to(given.dtype))


def one_hot(
    indices: Tensor, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Tensor:
    """Classes as rows of `off_value` with one `on_value`; a class out of range gives no `on_value`."""
    classes = checks.indices("one_hot", unwrap("one_hot", indices))
    on, off = promotion.tensor_operands("one_hot", on_value, off_value)
    choices = torch.arange(checks.integer("one_hot", "depth", depth, 0), device=classes.device)
    hot = torch.where(classes.unsqueeze(-1) == choices, on, off)
    return wrap(hot.movedim(-1, checks.axis("one_hot", axis, hot.ndim)).contiguous())
