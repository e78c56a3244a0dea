"""Distinct values, and how often values occur."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.math import reduction
from zoospore._eager.operators.math.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _first_occurrences(operator: str, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Which elements of a vector are seen for the first time, and where each stands among those."""
    keys, order = reduction.comparable(operator, x.detach()).sort(stable=True)
    places = torch.arange(x.shape[0], device=x.device)
    starts = torch.where(keys != keys.roll(1), places, 0).cummax(0).values
    firsts = torch.zeros_like(order).scatter(0, order, order[starts])
    new = firsts == places
    return new, (new.cumsum(0) - 1)[firsts]


def _index_dtype(x: torch.Tensor) -> torch.dtype:
    return torch.int64 if x.dtype is torch.int64 else torch.int32


def unique(input: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values in the order first seen, and the position among them of each element."""
    x = unwrap("unique", input)
    new, inverse = _first_occurrences("unique", x.flatten())
    return wrap(x.flatten()[new]), wrap(inverse.reshape(x.shape).to(_index_dtype(x)))


def unique_with_pad(x: Tensor, pad_num: Operand) -> tuple[Tensor, Tensor]:
    """`unique` of a vector, with the values filled up to its length with `pad_num`."""
    values = unwrap("unique_with_pad", x, "x")
    checks.rank("unique_with_pad", values, 1)
    new, inverse = _first_occurrences("unique_with_pad", values)
    order = (~new).to(torch.uint8).argsort(stable=True)
    padded = torch.where(new[order], values[order], to_payload(pad_num, values.dtype))
    return wrap(padded), wrap(inverse.to(_index_dtype(values)))


def _distinct(
    operator: str, kernel: Any, input: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> Any:
    x = unwrap(operator, input)
    along = None if dim is None else checks.axis(operator, dim, x.ndim)
    keys = reduction.comparable(operator, x.detach())
    wanted = {"return_inverse": return_inverse, "return_counts": return_counts}
    found = checks.run(operator, kernel, keys, dim=along, **wanted)
    values, *extras = found if return_inverse or return_counts else [found]
    values = reduction.restored(values, x.dtype)
    if x.requires_grad:
        # As in `unique`, a value's gradient goes to its first occurrence.
        _, inverse, counts = kernel(keys, dim=along, **dict.fromkeys(wanted, True))
        firsts = inverse.flatten().argsort(stable=True)[counts.cumsum(0) - counts]
        values = x.flatten()[firsts] if along is None else x.index_select(along, firsts)
    return (wrap(values), *map(wrap, extras)) if extras else wrap(values)


def sorted_unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values or slices, in order whatever `sorted` says; on request, positions and counts."""
    return _distinct("unique", torch.unique, input, return_inverse, return_counts, dim)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """One of each run of equal values or slices; on request, each element's run and the runs' lengths."""
    return _distinct(
        "unique_consecutive", torch.unique_consecutive, input, return_inverse, return_counts, dim
    )


def list_difference(x: Tensor, y: Tensor, index_dtype: Type) -> tuple[Tensor, Tensor]:
    """The elements of `x` that are not in `y`, and their positions."""
    kept, removed = unwrap("ListDiff", x, "x"), unwrap("ListDiff", y, "y")
    checks.same_dtype("ListDiff", kept, removed)
    for vector in (kept, removed):
        checks.rank("ListDiff", vector, 1)
    keys = (reduction.comparable("ListDiff", vector.detach()) for vector in (kept, removed))
    found = torch.isin(next(keys), next(keys), invert=True).nonzero()[:, 0]
    return wrap(kept[found]), wrap(found.to(torch_dtype(index_dtype)))


def _tally(operator: str, bins: torch.Tensor, weights: torch.Tensor | None, size: int) -> torch.Tensor:
    """The number of elements in each bin, or the total of their weights, in 32 bits at least."""
    if weights is not None and weights.shape != bins.shape:
        raise ValueError(
            f"For '{operator}', the weights have shape {tuple(weights.shape)}, not {tuple(bins.shape)}."
        )
    amounts = torch.ones_like(bins) if weights is None else reduction.accumulator(weights)
    return checks.run(operator, amounts.new_zeros(size).index_add, 0, bins.flatten(), amounts.flatten())


def occurrences(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, as int64; or the float totals of `weights`."""
    bins, size = (
        checks.indices("bincount", unwrap("bincount", input)),
        checks.integer("bincount", "minlength", minlength, 0),
    )
    checks.rank("bincount", bins, 1)
    if checks.violated(bins < 0):
        raise ValueError(f"For 'bincount', the input must not be negative, but holds {bins.min()}.")
    size = checks.largest(bins + 1, size)
    amounts = unwrap_optional("bincount", weights, "weights")
    return wrap(_tally("bincount", bins, None if amounts is None else promotion.widened(amounts), size))


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, or the totals of `weights`, as floats."""
    return wrap(promotion.as_float(occurrences(input, weights, minlength)._data))


def bincount_below(array: Tensor, size: int | Tensor, weights: Tensor) -> Tensor:
    """The totals of `weights` for each value below `size`. Empty weights count as ones."""
    bins, amounts = (
        checks.indices("Bincount", unwrap("Bincount", array, "array")),
        unwrap("Bincount", weights, "weights"),
    )
    count = checks.integer("Bincount", "size", size, 0)
    totals = _tally("Bincount", bins.clamp_max(count), amounts if amounts.numel() else None, count + 1)
    return wrap(totals[:count].to(amounts.dtype))


def histc(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the whole range if the two are equal."""
    x, count = unwrap("histc", input).detach(), checks.integer("histc", "bins", bins, 1)
    if min > max:
        raise ValueError(f"For 'histc', 'min' is {min}, which is above 'max', {max}.")
    if is_integral(x.dtype):
        return wrap(torch.histc(x.to(torch.float64), count, min, max).to(_index_dtype(x)))
    return wrap(checks.run("histc", torch.histc, promotion.widened(x), count, min, max))


def histogram_fixed_width(x: Tensor, range: Tensor, nbins: int, dtype: Type) -> Tensor:
    """Counts in equal bins over `range`. The outer ones take the values beyond it; NaN is not counted."""
    name = "HistogramFixedWidth"
    values, ends = unwrap(name, x, "x").detach().double(), unwrap(name, range, "range").detach().double()
    if ends.shape != (2,):
        raise ValueError(f"For '{name}', 'range' must have shape (2,), but got {range.shape}.")
    places = ((values - ends[0]) * nbins / (ends[1] - ends[0])).clamp(0, nbins - 1)
    return wrap(_tally(name, places.nan_to_num(nbins).long(), None, nbins + 1)[:nbins].to(torch_dtype(dtype)))


def confusion_matrix(
    labels: Tensor, predictions: Tensor, weights: Tensor | None, classes: int, dtype: Type
) -> Tensor:
    """How often each label, by row, met each prediction, by column."""
    name = "ConfusionMatrix"
    rows, columns = unwrap(name, labels, "labels").long(), unwrap(name, predictions, "predictions").long()
    if rows.shape != columns.shape:
        raise ValueError(f"For '{name}', the shapes {labels.shape} and {predictions.shape} differ.")
    # A column outside its row must not be counted in a neighbouring one.
    cells = torch.where((columns >= 0) & (columns < classes), rows * classes + columns, -1)
    totals = _tally(name, cells, unwrap_optional(name, weights, "weights"), classes * classes)
    return wrap(totals.reshape(classes, classes).to(torch_dtype(dtype)))
