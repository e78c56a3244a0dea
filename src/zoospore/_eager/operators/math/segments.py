"""Reductions over the rows that share a segment number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, shadows
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import reduction
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _rows(operator: str, input: object, segment_ids: object) -> tuple[torch.Tensor, torch.Tensor]:
    """The input with one row for each segment number, and those as an int64 vector."""
    x, ids = unwrap(operator, input), checks.indices(operator, unwrap(operator, segment_ids, "segment_ids"))
    if x.shape[: ids.ndim] != ids.shape:
        raise ValueError(
            f"For '{operator}', segment numbers of shape {tuple(ids.shape)} do not suit {tuple(x.shape)}."
        )
    return x.reshape(ids.numel(), *x.shape[ids.ndim :]), ids.flatten()


def _per_row(vector: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    return vector.reshape(vector.shape[0], *[1] * (rows.ndim - 1))


def _product(rows: torch.Tensor, ids: torch.Tensor, count: int) -> torch.Tensor:
    def multiply(rows: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        targets = _per_row(ids, rows).expand(rows.shape)
        return rows.new_ones((count, *rows.shape[1:])).scatter_reduce(0, targets, rows, "prod")

    # torch's own gradient reads values, so it cannot be compiled.
    def backward(saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> Any:
        rows, ids, _ = saved
        rows = rows.double() if is_integral(rows.dtype) else rows
        zeros = (rows == 0).long()
        factors = rows.masked_fill(rows == 0, 1)
        others = (multiply(factors, ids)[ids] / factors).masked_fill(
            _reduce("sum", zeros, ids, count)[ids] > zeros, 0
        )
        return cotangents[0][ids] * others.conj(), None

    return with_gradient([multiply(rows.detach(), ids)], [rows, ids], backward)[0]


def _reduce(how: str, rows: torch.Tensor, ids: torch.Tensor, count: int) -> torch.Tensor:
    """An empty segment gets the neutral element: for "amax" and "amin", the end of the dtype's range."""
    shape, dtype = (count, *rows.shape[1:]), rows.dtype
    if how == "sum":
        rows = reduction.accumulator(rows)
        return rows.new_zeros(shape).index_add(0, ids, rows).to(dtype)
    if how == "prod":
        return _product(reduction.accumulator(rows), ids, count).to(dtype)
    targets = _per_row(ids, rows).expand(rows.shape)
    keys = reduction.comparable(how, rows)
    limits = torch.iinfo(keys.dtype) if is_integral(dtype) else torch.finfo(dtype)
    start = keys.new_full(shape, limits.min if how == "amax" else limits.max)
    return reduction.restored(start.scatter_reduce(0, targets, keys, how, include_self=False), dtype)


def _unsorted(operator: str, how: str, x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    rows, ids = _rows(operator, x, segment_ids)
    count = checks.integer(operator, "num_segments", num_segments, 0)
    try:
        # Negative numbers are gathered in an extra first segment, which is dropped.
        return wrap(checks.run(operator, _reduce, how, rows, (ids + 1).clamp_min(0), count + 1)[1:])
    except checks.IndexOutOfRange:
        raise checks.IndexOutOfRange(f"For '{operator}', 'segment_ids' must be below {count}.") from None


def unsorted_segment_sum(input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """The sum of each segment. Rows with a negative number are left out."""
    return _unsorted("unsorted_segment_sum", "sum", input_x, segment_ids, num_segments)


def unsorted_segment_prod(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """The product of each segment."""
    return _unsorted("unsorted_segment_prod", "prod", x, segment_ids, num_segments)


def unsorted_segment_max(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """The largest value of each segment; the lowest finite one of the dtype for an empty segment."""
    return _unsorted("unsorted_segment_max", "amax", x, segment_ids, num_segments)


def unsorted_segment_min(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """The smallest value of each segment; the highest finite one of the dtype for an empty segment."""
    return _unsorted("unsorted_segment_min", "amin", x, segment_ids, num_segments)


def count_segments(operator: str, segment_ids: Tensor) -> int:
    """How many segments some sorted numbers need."""
    checks.rank(operator, segment_ids._data, 1)
    ids = segment_ids._data.long()
    if checks.violated(ids < torch.constant_pad_nd(ids, (1, 0))[:-1]):
        raise ValueError(f"For '{operator}', 'segment_ids' must be sorted and not negative.")
    return checks.largest(ids + 1)


def over_sorted_segments(
    operator: str, how: str, input: Tensor, segment_ids: Tensor, num_segments: int | Tensor | None = None
) -> Tensor:
    """The "sum", "prod", "mean", "amax" or "amin" of each segment. An empty one gives 0, or 1 for "prod".

    "sqrt_n" divides the sum by the root of the number of rows.
    """
    rows, ids = _rows(operator, input, segment_ids)
    count = count_segments(operator, segment_ids)
    if num_segments is not None:
        count = checks.integer(operator, "num_segments", num_segments, count)
    if how in ("sum", "prod"):
        return wrap(checks.run(operator, _reduce, how, rows, ids, count))
    sizes = _per_row(_reduce("sum", torch.ones_like(ids), ids, count), rows)
    if how in ("amax", "amin"):
        return wrap(torch.where(sizes > 0, _reduce(how, rows, ids, count), rows.new_zeros(())))
    totals = _reduce("sum", reduction.accumulator(rows), ids, count)
    rounding = "trunc" if is_integral(rows.dtype) else None
    sizes = sizes.clamp_min(1)
    if how == "sqrt_n":
        return wrap((totals / sizes.to(totals.dtype).sqrt()).to(checks.floating(operator, rows).dtype))
    means = torch.div(totals, sizes, rounding_mode=rounding)
    return wrap(shadows.quotient_of(means, totals, sizes).to(rows.dtype))


def over_chosen_rows(
    operator: str,
    how: str,
    x: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    count: int | Tensor | None = None,
) -> Tensor:
    """`over_sorted_segments` for the rows `x[indices]`."""
    chosen = checks.indices(operator, unwrap(operator, indices, "indices"))
    checks.rank(operator, chosen, 1)
    rows = lookups.entries(operator, unwrap(operator, x, "x"), 0, chosen)
    return over_sorted_segments(operator, how, wrap(rows), segment_ids, count)


def sparse_segment_mean(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
    """The means of the rows `x[indices]` by sorted segment numbers."""
    return over_chosen_rows("sparse_segment_mean", "mean", x, indices, segment_ids)
