"""Subscripts, with NumPy's rules, and lookups by a tensor of indices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.nn import functional

from zoospore._core import checks, promotion, tape
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.torch_private import storage_key
from zoospore._kernels.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

_aten: Any = torch.ops.aten


def _entry(item: Any) -> Any:
    """One part of a subscript as None, Ellipsis, an int, a slice or a payload."""
    if item is None or item is Ellipsis or type(item) is int or isinstance(item, slice):
        return item
    if isinstance(item, np.integer):
        return int(item)
    if not isinstance(item, Holder | bool | np.bool_ | list | tuple | range | np.ndarray):
        raise IndexError(f"A Tensor cannot be indexed by {type(item).__name__}.")
    index = to_payload(item)
    if index.dtype is torch.bool:
        return index
    if index.dtype is torch.uint8 or (not is_integral(index.dtype) and index.numel()):
        raise IndexError(f"An index must be Bool or a signed integer, but got {FROM_TORCH[index.dtype]}.")
    return index.to(torch.int64)


def _axes_taken(entry: Any) -> int:
    if isinstance(entry, torch.Tensor) and entry.dtype is torch.bool:
        return entry.ndim
    return 0 if entry is None or entry is Ellipsis else 1


def _entries(x: torch.Tensor, index: Any) -> list[Any]:
    entries = [_entry(item) for item in (index if isinstance(index, tuple) else (index,))]
    spare = x.ndim - sum(map(_axes_taken, entries))
    if spare < 0:
        raise IndexError(f"Too many indices for a Tensor of shape {tuple(x.shape)}.")
    ellipses = [at for at, entry in enumerate(entries) if entry is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("An index can have only one ellipsis.")
    if ellipses:
        entries[ellipses[0] : ellipses[0] + 1] = [slice(None)] * spare
    return entries


def _resolve(x: torch.Tensor, index: Any) -> tuple[torch.Tensor, list[int], list[torch.Tensor | None]]:
    """A subscript as a view of `x`, the axes of it to reverse, and the tensor indices to apply then."""
    entries = _entries(x, index)
    advanced = any(isinstance(entry, torch.Tensor) for entry in entries)
    basic: list[Any] = []
    reversed_axes: list[int] = []
    indices: list[torch.Tensor | None] = []
    source = result = 0
    for entry in entries:
        taken = _axes_taken(entry)
        if isinstance(entry, int):
            if not -x.shape[source] <= entry < x.shape[source]:
                raise IndexError(
                    f"Index {entry} is out of range for axis {source} of size {x.shape[source]}."
                )
            # Beside tensor indices an int counts as one too, which decides where the new axes go.
            entry = to_payload(entry) if advanced else entry
        if isinstance(entry, torch.Tensor):
            basic += [slice(None)] * taken or [None]
            indices.append(entry if taken else entry.reshape(1))
            result += taken or 1
        elif isinstance(entry, int):
            basic.append(entry)
        else:
            if entry is not None:
                picked = range(x.shape[source])[entry]
                if picked.step < 0:
                    reversed_axes.append(result)
                    picked = picked[::-1]
                entry = slice(picked.start, max(picked.start, picked.stop), picked.step)
            basic.append(entry)
            indices.append(None)
            result += 1
        source += taken
    return x[tuple(basic)], reversed_axes, indices if advanced else []


def _look_up(operator: str, kernel: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return kernel(*arguments)
    except (IndexError, RuntimeError) as error:
        if "out of" not in str(error):
            raise ValueError(f"For '{operator}', {error}") from None
        raise checks.IndexOutOfRange(f"For '{operator}', an index is out of range: {error}") from None


def getitem(input: Tensor, index: Any) -> Tensor:
    """`input[index]`: a view for ints and forward slices, otherwise a copy."""
    view, reversed_axes, indices = _resolve(input._data, index)
    if reversed_axes:
        view = view.flip(reversed_axes)
    return wrap(_look_up("getitem", _aten.index, view, indices) if indices else view)


def _as_mask(
    target: torch.Tensor, indices: list[torch.Tensor | None], source: torch.Tensor
) -> torch.Tensor | None:
    """For one mask and a value that is the same wherever it holds. Then no shape depends on the mask."""
    found = [(at, index) for at, index in enumerate(indices) if index is not None]
    if len(found) != 1 or found[0][1].dtype is not torch.bool:
        return None
    at, mask = found[0]
    trailing = target.shape[at + mask.ndim :]
    if mask.shape != target.shape[at : at + mask.ndim] or source.ndim > len(trailing) + (source.numel() == 1):
        return None
    checks.fits("setitem", source.shape, target.shape)
    return mask.reshape(*mask.shape, *[1] * len(trailing))


def setitem(input: Tensor, index: Any, value: Any) -> None:
    """`input[index] = value`, with the value cast to the dtype of `input`."""
    source = to_payload(value, input._data.dtype)
    if storage_key(source) == storage_key(input._data):
        source = source.clone()

    def assign(x: torch.Tensor) -> None:
        view, reversed_axes, indices = _resolve(x, index)
        target = view.flip(reversed_axes) if reversed_axes else view
        if (mask := _as_mask(target, indices, source)) is not None:
            target.copy_(torch.where(mask, source, target))
        elif indices:
            _look_up("setitem", _aten.index_put_, target, indices, source)
        else:
            extra = source.shape[: max(source.ndim - target.ndim, 0)]
            fitted = source.reshape(source.shape[len(extra) :]) if set(extra) == {1} else source
            checks.fits("setitem", fitted.shape, target.shape)
            target.copy_(fitted)
        if reversed_axes:
            view.copy_(target.flip(reversed_axes))

    tape.write(input, assign)


def gather(input_params: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    """NumPy's `take`. The first `batch_dims` axes of both arguments are paired, not crossed."""
    x, index = unwrap("gather", input_params), checks.indices("gather", unwrap("gather", input_indices))
    along = checks.axis("gather", axis, x.ndim)
    paired = batch_dims + index.ndim if batch_dims < 0 else batch_dims
    if not 0 <= paired <= min(along, index.ndim) or x.shape[:paired] != index.shape[:paired]:
        raise ValueError(
            f"For 'gather', batch_dims={batch_dims} does not suit axis {axis} "
            f"with shapes {tuple(x.shape)} and {tuple(index.shape)}."
        )
    if not paired:
        return wrap(_look_up("gather", _aten.index, x, [None] * along + [index]))
    batch = math.prod(x.shape[:paired])
    rows = x.reshape(batch, *x.shape[paired:]).movedim(along - paired + 1, 1)
    picks = [
        torch.arange(batch, device=x.device)[:, None],
        index.reshape(batch, math.prod(index.shape[paired:])),
    ]
    taken = _look_up("gather", _aten.index, rows, picks).movedim(1, along - paired + 1)
    return wrap(taken.reshape(*x.shape[:along], *index.shape[paired:], *x.shape[along + 1 :]))


def gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Picks one element along `dim` for each element of `index`."""
    x, picks = unwrap("gather_elements", input), checks.indices("gather_elements", unwrap("gather", index))
    along = checks.axis("gather_elements", dim, x.ndim)
    picks = torch.where(picks < 0, picks + (x.shape[along] if x.ndim else 1), picks)
    return wrap(_look_up("gather_elements", torch.gather, x, along, picks))


def embedding_lookup(table: Tensor, ids: Tensor) -> Tensor:
    """Rows of a table; -1 is the last one."""
    rows, picks = unwrap("Embedding", table), checks.indices("Embedding", unwrap("Embedding", ids))
    picks = torch.where(picks < 0, picks + rows.shape[0], picks)
    return wrap(_look_up("Embedding", functional.embedding, picks, rows))


def one_hot(
    indices: Tensor, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Tensor:
    """Classes as rows of `off_value` with one `on_value`; a class out of range gives no `on_value`."""
    classes = checks.indices("one_hot", unwrap("one_hot", indices))
    on, off = promotion.tensor_operands("one_hot", on_value, off_value)
    choices = torch.arange(checks.integer("one_hot", "depth", depth, 0), device=classes.device)
    hot = torch.where(classes.unsqueeze(-1) == choices, on, off)
    return wrap(hot.movedim(-1, checks.axis("one_hot", axis, hot.ndim)).contiguous())
