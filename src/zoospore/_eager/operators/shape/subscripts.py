"""Reading and writing `x[index]`, with NumPy's rules."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from zoospore._core import checks
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import Holder, WeakScalar, wrap
from zoospore._core.shapes import is_one
from zoospore._eager.operators.shape import lookups, moves

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_aten: Any = torch.ops.aten
#: Beyond the end of any axis.
_FAR = 2**62
_PLAIN = (int, type(None))


def _entry(item: Any) -> Any:
    """One part of a subscript as None, Ellipsis, an int, a slice or a payload."""
    if item is None or item is Ellipsis or type(item) is int or isinstance(item, slice | torch.SymInt):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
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


def _is_part(item: object) -> bool:
    if isinstance(item, Holder):
        return not isinstance(item, WeakScalar)
    return item is None or item is ... or isinstance(item, slice | list | tuple)


def _entries(x: torch.Tensor, index: Any) -> list[Any]:
    # Unlike NumPy, MindSpore takes a list for a tuple unless it holds only numbers.
    has_parts = isinstance(index, tuple) or (isinstance(index, list) and any(map(_is_part, index)))
    entries = [_entry(item) for item in (index if has_parts else (index,))]
    spare = x.ndim - sum(map(_axes_taken, entries))
    if spare < 0:
        raise IndexError(f"Too many indices for a Tensor of shape {tuple(x.shape)}.")
    ellipses = [at for at, entry in enumerate(entries) if entry is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("An index can have only one ellipsis.")
    if ellipses:
        entries[ellipses[0] : ellipses[0] + 1] = [slice(None)] * spare
    return entries


def _as_lookup(x: torch.Tensor, index: object) -> list[torch.Tensor | None] | None:
    """The indices of a subscript with nothing but colons and int64 Tensors, which needs no view."""
    items = index if type(index) is tuple else (index,)
    indices: list[torch.Tensor | None] = []
    has_tensor = False
    for item in items:
        if isinstance(item, Holder) and (payload := item._data).dtype is torch.int64:
            indices.append(payload)
            has_tensor = True
        elif type(item) is slice and item.start is None and item.stop is None and item.step is None:
            indices.append(None)
        else:
            return None
    return indices if has_tensor and len(items) <= x.ndim else None


def _is_forward(part: slice) -> bool:
    """Whether torch reads the slice as Python does, and so needs no length for it."""
    are_ints = all(bound is None or isinstance(bound, int) for bound in (part.start, part.stop, part.step))
    return are_ints and (part.step is None or part.step > 0)


def _as_forward(part: slice, length: int) -> tuple[slice, bool]:
    """One that picks the same elements, and whether in reverse. The length is not compared."""
    start, stop, step = (
        b if b is None or isinstance(b, int) else operator.index(b)
        for b in (part.start, part.stop, part.step)
    )
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step is None or step > 0:
        return slice(start, stop, step), False

    def place(bound: int) -> int:
        inside: int = torch.sym_max(bound + length, -1) if bound < 0 else torch.sym_min(bound, length - 1)
        return inside

    last, before = place(-1 if start is None else start), -1 if stop is None else place(stop)
    count = torch.sym_max((last - before - step - 1) // -step, 0)
    return slice(last + (count - 1) * step, last + 1, -step), True


def _viewed(x: torch.Tensor, entries: list[int | slice | None]) -> torch.Tensor:
    """`x[entries]`. torch's own subscript asks whether a slice is whole, which ties a graph to sizes."""
    view, axis = x, 0
    for entry in entries:
        if entry is None:
            view = view.unsqueeze(axis)
        elif not isinstance(entry, slice):
            view = view.select(axis, entry)
        elif (entry.start, entry.stop, entry.step) != (None, None, None):
            start, stop = (_clamped(bound) for bound in (entry.start, entry.stop))
            view = _aten.slice.Tensor(view, axis, start, stop, _clamped(entry.step) or 1)
        axis += entry is None or isinstance(entry, slice)
    return _aten.alias.default(x) if view is x else view


def _clamped(bound: int | None) -> int | None:
    return bound if bound is None or isinstance(bound, torch.SymInt) else max(min(int(bound), _FAR), -_FAR)


def _resolve(x: torch.Tensor, index: Any) -> tuple[torch.Tensor, list[int], list[torch.Tensor | None]]:
    """A subscript as a view of `x`, the axes of it to reverse, and the tensor indices to apply then."""
    if (lookup := _as_lookup(x, index)) is not None:
        return x, [], lookup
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
            entry = torch.full((), entry, device=x.device) if advanced else entry
        if isinstance(entry, torch.Tensor):
            if entry.dtype is torch.bool and entry.shape != x.shape[source : source + taken]:
                raise IndexError(
                    f"A mask of shape {tuple(entry.shape)} does not suit axis {source} of {tuple(x.shape)}."
                )
            basic += [slice(None)] * taken or [None]
            indices.append(entry if taken else entry.reshape(1))
            result += taken or 1
        elif isinstance(entry, int):
            basic.append(entry)
        else:
            if entry is not None and not _is_forward(entry):
                entry, is_reversed = _as_forward(entry, x.shape[source])
                reversed_axes += [result] * is_reversed
            basic.append(entry)
            indices.append(None)
            result += 1
        source += taken
    view = x[tuple(basic)] if type(x) is torch.Tensor else _viewed(x, basic)
    return view, reversed_axes, indices if advanced else []


def _is_plain(item: Any) -> bool:
    """Whether torch reads this part of a subscript as NumPy does."""
    if type(item) is slice:
        return item.step is None and type(item.start) in _PLAIN and type(item.stop) in _PLAIN
    return type(item) in _PLAIN or item is Ellipsis


def getitem(input: Tensor, index: Any) -> Tensor:
    """`input[index]`: a view for ints and forward slices, otherwise a copy."""
    x = input._data
    is_plain = (
        all(map(_is_plain, index)) and index.count(...) < 2 if type(index) is tuple else _is_plain(index)
    )
    if is_plain and type(x) is torch.Tensor:
        try:
            return wrap(x[index])
        except IndexError:
            pass  # The general path explains it.
    view, reversed_axes, indices = _resolve(x, index)
    if reversed_axes:
        view = moves.moved("getitem", torch.flip, view, reversed_axes)
    return wrap(lookups.indexed("getitem", view, indices) if indices else view)


def _as_mask(
    target: torch.Tensor, indices: list[torch.Tensor | None], source: torch.Tensor
) -> torch.Tensor | None:
    """For one mask and a value that is the same wherever it holds. Then no shape depends on the mask."""
    found = [(at, index) for at, index in enumerate(indices) if index is not None]
    if len(found) != 1 or found[0][1].dtype is not torch.bool:
        return None
    at, mask = found[0]
    trailing = target.shape[at + mask.ndim :]
    if mask.shape != target.shape[at : at + mask.ndim] or source.ndim > len(trailing):
        return None
    checks.fits("setitem", source.shape, target.shape)
    return mask.reshape(*mask.shape, *[1] * len(trailing))


def setitem(input: Tensor, index: Any, value: Any) -> None:
    """`input[index] = value`, with the value cast to the dtype of `input`."""
    source = moves.source_for(input._data, value)
    while source.ndim and is_one(source.shape[0]):
        source = source[0]

    def assign(x: torch.Tensor) -> None:
        view, reversed_axes, indices = _resolve(x, index)
        target = view.flip(reversed_axes) if reversed_axes else view
        if (mask := _as_mask(target, indices, source)) is not None:
            target.copy_(torch.where(mask, source, target))
        elif indices:
            checks.run("setitem", _aten.index_put_.default, target, indices, source)
        else:
            checks.fits("setitem", source.shape, target.shape)
            target.copy_(source)
        if reversed_axes:
            view.copy_(target.flip(reversed_axes))

    moves.write(input, assign)
