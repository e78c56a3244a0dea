"""Writes at the places that indices along one axis, a mask or a slice name.

A name that ends in an underscore changes its input and returns it; the others return a copy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import lt
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.shapes import depends_on_values
from zoospore._eager.operators.math.elementwise import Kernel, Operand
from zoospore._eager.operators.shape import creation, lookups, moves, shapes, slicing, subscripts, writes
from zoospore._eager.operators.shape.moves import from_start, index_of

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _write(operator: str, input: Tensor, change: Callable[[torch.Tensor], object]) -> Tensor:
    return moves.write(input, lambda x: checks.run(operator, change, x))


def _add(operator: str, input: Tensor, values: torch.Tensor, add: Kernel) -> Tensor:
    return _write(operator, input, lambda x: lookups.accumulate(x, values, add))


def scatter_(input: Tensor, dim: int, index: Tensor, src: Operand, reduce: str = "none") -> Tensor:
    """Writes, adds or multiplies each element of `src` at the place along `dim` that `index` gives it."""
    x, picks = unwrap("scatter", input), index_of("scatter", index)
    checks.one_of("scatter", "reduce", reduce, ("none", "add", "multiply"))
    along, source = checks.axis("scatter", dim, x.ndim), moves.source_for(x, src)
    if not (depends_on_values(count := picks.numel()) or count):
        return input
    if source.ndim and (source.ndim != picks.ndim or any(map(lt, source.shape, picks.shape))):
        raise checks.OperandError(
            f"For 'scatter', values of shape {tuple(source.shape)} do not cover shape {tuple(picks.shape)}."
        )
    source = source[tuple(map(slice, picks.shape))] if source.ndim else source.expand(picks.shape)
    picks = from_start(picks, x.shape[along] if x.ndim else 1)

    def change(target: torch.Tensor) -> torch.Tensor:
        if reduce == "multiply":
            return target.copy_(target.clone().scatter_reduce(along, picks, source, "prod"))
        if reduce == "add":
            return lookups.accumulate(target, source, lambda x, terms: x.scatter_add_(along, picks, terms))
        return target.scatter_(along, picks, source)

    return _write("scatter", input, change)


def scatter(input: Tensor, dim: int, index: Tensor, src: Operand) -> Tensor:
    """A copy with each element of `src` at the place along `dim` that `index` gives it."""
    return scatter_(creation.clone(input), dim, index, src)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """A copy with each element of `src` added at the place along `dim` that `index` gives it."""
    return scatter_(creation.clone(input), dim, index, src, "add")


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Operand, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """`scatter` or `scatter_add`, except that an update whose index is out of range is dropped."""
    name = "tensor_scatter_elements"
    x, picks = unwrap(name, input_x), index_of(name, indices)
    checks.one_of(name, "reduction", reduction, ("none", "add"))
    along = shapes.axis_of(name, x, axis)
    size = x.shape[along]
    # Such updates go to one spare entry.
    extended = wrap(torch.constant_pad_nd(x, (0, 0) * (x.ndim - 1 - along) + (0, 1)))
    picks = torch.where((picks >= -size) & (picks < size), from_start(picks, size), size)
    result = scatter_(extended, along, wrap(picks), updates, reduction)
    return wrap(result._data.narrow(along, 0, size).contiguous())


def _entries(operator: str, input: Tensor, dim: int, index: Any) -> tuple[int, torch.Tensor]:
    """An axis, and a vector of non-negative indices into it."""
    x = unwrap(operator, input)
    along, picks = shapes.axis_of(operator, x, dim), checks.indices(operator, to_payload(index))
    checks.rank(operator, picks, 0, 1)
    return along, from_start(picks.reshape(-1), x.shape[along])


def _slices(operator: str, input: Tensor, along: int, picks: torch.Tensor, source: Tensor) -> torch.Tensor:
    x, given = input._data, unwrap(operator, source, "source").shape
    if given != (wanted := (*x.shape[:along], picks.shape[0], *x.shape[along + 1 :])):
        raise checks.OperandError(f"For '{operator}', the values need shape {wanted}, not {tuple(given)}.")
    return moves.source_for(x, source)


def index_add_(input: Tensor, dim: int, index: Any, source: Tensor, *, alpha: Operand = 1) -> Tensor:
    """Adds `alpha` times the slices of `source` to the entries `index` of an axis."""
    along, picks = _entries("index_add", input, dim, index)
    values = _slices("index_add", input, along, picks, source)
    if isinstance(alpha, Holder) or alpha != 1:
        values = (values * (alpha._data if isinstance(alpha, Holder) else alpha)).to(values.dtype)
    return _add("index_add", input, values, lambda x, terms: x.index_add_(along, picks, terms))


def index_add(input: Tensor, dim: int, index: Any, source: Tensor, *, alpha: Operand = 1) -> Tensor:
    """A copy with `alpha` times the slices of `source` added to the entries `index` of an axis."""
    return index_add_(creation.clone(input), dim, index, source, alpha=alpha)


def index_add_stored(
    x: Tensor, indices: Tensor, y: Tensor, axis: int, use_lock: bool = True, check_index_bound: bool = True
) -> Tensor:
    """`index_add`, also stored in `x`. Indices are always checked, which costs nothing."""
    result = index_add(x, axis, indices, y)
    writes.copy_(x, result)
    return result


def index_copy_(input: Tensor, dim: int, index: Any, tensor: Tensor) -> Tensor:
    """Replaces the entries `index` of an axis by the slices of `tensor`."""
    along, picks = _entries("index_copy", input, dim, index)
    values = _slices("index_copy", input, along, picks, tensor)
    return _write("index_copy", input, lambda x: x.index_copy_(along, picks, values))


def with_rows(x: Tensor, v: Tensor, indices: Any) -> Tensor:
    """A copy with `v` in place of the rows `indices`."""
    return index_copy_(creation.clone(x), 0, indices, v)


def with_rows_added(x: Tensor, v: Tensor, indices: Any) -> Tensor:
    """A copy with `v` added to the rows `indices`."""
    return index_add(x, 0, indices, v)


def with_rows_subtracted(x: Tensor, v: Tensor, indices: Any) -> Tensor:
    """A copy with `v` subtracted from the rows `indices`."""
    return index_add(x, 0, indices, v, alpha=-1)


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Writes one value in the entries `index` of an axis."""
    along, picks = _entries("index_fill", input, dim, index)
    x, fill = input._data, moves.source_for(input._data, value)
    if fill.numel() != 1:
        raise ValueError(f"For 'index_fill', 'value' must be one number, but has shape {tuple(fill.shape)}.")
    values = fill.reshape(()).expand(*x.shape[:along], picks.shape[0], *x.shape[along + 1 :])
    return _write("index_fill", input, lambda target: target.index_copy_(along, picks, values))


def index_fill(x: Tensor, axis: int, index: Tensor, value: Operand) -> Tensor:
    """A copy with one value in the entries `index` of an axis."""
    return index_fill_(creation.clone(x), axis, index, value)


def subscript_of(operator: str, input: Tensor, indices: Sequence[Tensor]) -> tuple[Tensor | slice, ...]:
    """A list of index Tensors as a subscript. uint8 is a mask here, and nine empty axes stand for a colon."""
    x = unwrap(operator, input)
    if not isinstance(indices, tuple | list):
        raise TypeError(f"For '{operator}', 'indices' must be a tuple or list, not {type(indices).__name__}.")
    if len(indices) > x.ndim:
        raise checks.IndexOutOfRange(f"For '{operator}', shape {tuple(x.shape)} has no {len(indices)} axes.")

    def entry(index: torch.Tensor) -> Tensor | slice:
        if index.ndim == 9 and not any(index.shape):
            return slice(None)
        return wrap(
            index.bool() if index.dtype in (torch.bool, torch.uint8) else checks.indices(operator, index)
        )

    return tuple([entry(unwrap(operator, index, "indices")) for index in indices])


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`; with `accumulate` they are added, and a repeated index counts each time."""
    subscript = subscript_of("index_put", input, indices)
    if not accumulate:
        subscripts.setitem(input, subscript, values)
        return input
    picks = [None if isinstance(entry, slice) else entry._data for entry in subscript]
    source, put = moves.source_for(input._data, values), torch.ops.aten.index_put_.default
    return _add("index_put", input, source, lambda x, terms: put(x, picks, terms, True))


def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `values` written or added at `indices`, one Tensor for each leading axis."""
    return index_put_(creation.clone(input), indices, values, accumulate)


def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Writes or adds the elements of `source` at row-major positions."""
    x, picks = unwrap("put_", input), index_of("put_", index).reshape(-1)
    values = moves.source_for(x, source).reshape(-1)
    if values.shape[0] != picks.shape[0]:
        raise ValueError(f"For 'put_', there are {len(picks)} indices for {len(values)} values.")

    def change(target: torch.Tensor, terms: torch.Tensor = values) -> torch.Tensor:
        return target.copy_(target.reshape(-1).index_put((picks,), terms, accumulate).reshape(x.shape))

    return _add("put_", input, values, change) if accumulate else _write("put_", input, change)


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """A copy with the elements of `source`, in order, where `mask` holds."""
    name = "masked_scatter"
    x, chosen, values = unwrap(name, input), unwrap(name, mask, "mask"), unwrap(name, source, "source")
    if chosen.dtype is not torch.bool:
        raise TypeError(f"For '{name}', the mask must be Bool, but got {FROM_TORCH[chosen.dtype]}.")
    checks.same_dtype(name, x, values)
    checks.fits(name, chosen.shape, x.shape)
    # Counting, where torch's kernel selects, keeps the gradient's shapes independent of the mask.
    counts = chosen.expand(x.shape).reshape(-1).cumsum(0)
    gathered = moves.moved(
        name, torch.index_select, torch.constant_pad_nd(values.reshape(-1), (1, 0)), 0, counts
    )
    return wrap(torch.where(chosen, gathered.reshape(x.shape), x))


def _with_part(operator: str, input: Tensor, part: Callable[[Tensor], Tensor], src: Tensor) -> Tensor:
    result = creation.clone(input)
    view, given = part(result), tuple(unwrap(operator, src, "src").shape)
    if given != view.shape:
        raise ValueError(f"For '{operator}', 'src' must have shape {view.shape}, but has {given}.")
    writes.copy_(view, src)
    return result


def select_scatter(input: Tensor, src: Tensor, axis: int, index: int) -> Tensor:
    """A copy with `src` in place of one entry of an axis."""
    return _with_part("select_scatter", input, lambda x: slicing.select(x, axis, index), src)


def slice_scatter(
    input: Tensor, src: Tensor, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A copy with `src` in place of a slice of an axis."""
    along = shapes.axis_of("slice_scatter", unwrap("slice_scatter", input), axis)
    index = (*[slice(None)] * along, slice(start, end, checks.integer("slice_scatter", "step", step, 1)))
    return _with_part("slice_scatter", input, lambda x: subscripts.getitem(x, index), src)


def itemset(input: Tensor, *args: Any) -> Tensor:
    """A copy with one element set: `(value)`, `(row-major position, value)` or `(coordinates, value)`."""
    x = unwrap("itemset", input)
    if len(args) != 2 and not (len(args) == 1 and x.numel() == 1):
        raise ValueError("For 'itemset', give a position and a value, or a value alone for a single element.")
    place = checks.integers("itemset", "position", args[0]) if len(args) == 2 else (0,)
    if len(place) not in (1, x.ndim):
        raise ValueError(f"For 'itemset', {place} does not name an element of shape {tuple(x.shape)}.")
    result = wrap((x.reshape(-1) if len(place) == 1 else x).clone())
    subscripts.setitem(result, place, args[-1])
    return shapes.reshape(result, x.shape)
