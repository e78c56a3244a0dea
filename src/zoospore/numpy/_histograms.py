"""Counts in bins. As in MindSpore they are floats."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import wrap
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, common, is_number, members, payload
from zoospore.numpy._ranges import linspace


def _totals(
    operator: str, bins: torch.Tensor, count: int, weights: ArrayLike | None
) -> tuple[torch.Tensor, torch.dtype]:
    """The float64 totals of the bins below `count`, and the result's dtype. Bin `count` is thrown away."""
    amounts = torch.ones_like(bins) if weights is None else payload(weights)
    if amounts.shape != bins.shape:
        raise ValueError(
            f"For '{operator}', the weights must have the shape {tuple(bins.shape)}, "
            f"but have {tuple(amounts.shape)}."
        )
    totals = bins.new_zeros(count + 1, dtype=torch.float64).index_add(0, bins, amounts.double())
    return totals[:count], torch.promote_types(amounts.dtype, torch.float32)


def bincount(
    x: ArrayLike, weights: ArrayLike | None = None, minlength: int = 0, length: int | None = None
) -> Tensor:
    """How often each of 0, 1, 2, ... occurs; a negative value counts as 0. `length` overrides the size."""
    bins = payload(x, torch.int64)
    checks.rank("bincount", bins, 1)
    if length is None:
        length = checks.largest(bins.clamp_min(0) + 1, checks.integer("bincount", "minlength", minlength, 0))
    count = checks.integer("bincount", "length", length, 0)
    totals, dtype = _totals("bincount", bins.clamp(0, count), count, weights)
    return wrap(totals.to(dtype))


def _edges(operator: str, values: torch.Tensor, bins: Any, limits: Any) -> Tensor:
    if isinstance(bins, str):
        raise NotImplementedError(f"For '{operator}', 'bins' must be a count or the edges, not {bins!r}.")
    if not is_number(bins) and (given := payload(bins)).ndim:
        if given.ndim != 1 or given.shape[0] < 2:
            raise ValueError(f"For '{operator}', the edges must be a vector of two or more, but got {bins}.")
        return wrap(given)
    values = staging.detach(promotion.widened(values))
    if limits is not None:
        if len(limits) != 2 or (
            all(isinstance(end, int | float) for end in limits) and limits[0] > limits[1]
        ):
            raise ValueError(f"For '{operator}', 'range' must be a pair (low, high), but got {limits}.")
        low, high = (payload(end, torch.float64) for end in limits)
    else:
        low, high = (values.min(), values.max()) if values.numel() else (payload(0.0), payload(1.0))
    margin = (low == high) * 0.5
    count = checks.integer(operator, "bins", bins, 1)
    edges: Tensor = linspace(
        wrap(low - margin), wrap(high + margin), count + 1, dtype=FROM_TORCH[values.dtype]
    )
    return edges


def _histogram(
    operator: str, columns: Sequence[torch.Tensor], edges: Sequence[Tensor], weights: Any, density: bool
) -> Tensor:
    shape = [len(each) - 1 for each in edges]
    cells = torch.zeros_like(columns[0], dtype=torch.int64)
    inside = torch.ones_like(cells, dtype=torch.bool)
    for column, limits, count in zip(columns, edges, shape, strict=True):
        values, bounds = (each.contiguous() for each in common(wrap(column), limits))
        inside = inside & (values >= bounds[0]) & (values <= bounds[-1])
        # The last bin includes its upper edge.
        cells = cells * count + (torch.searchsorted(bounds, values, right=True) - 1).clamp_max(count - 1)
    totals, dtype = _totals(operator, cells.masked_fill(~inside, math.prod(shape)), math.prod(shape), weights)
    totals = totals.reshape(shape)
    if density:
        totals = totals / totals.sum()
        for later, limits in enumerate(reversed(edges)):
            totals = totals / limits._data.double().diff().reshape(-1, *[1] * later)
    return wrap(totals.to(dtype))


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None
) -> Tensor:
    """The edges that `histogram` uses, which do not depend on the weights."""
    return _edges("histogram_bin_edges", payload(a), bins, range)


def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    """The counts or the density in each bin, and the edges. `bins` is their number or the edges."""
    values = payload(a).reshape(-1)
    edges = _edges("histogram", values, bins, range)
    amounts = None if weights is None else wrap(payload(weights).reshape(-1))
    return _histogram("histogram", [values], [edges], amounts, density), edges


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    weights: ArrayLike | None = None,
    density: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """`histogram` of the rows of a Tensor as points, or of a list with the coordinates along each axis."""
    name, points = "histogramdd", payload(sample)
    checks.rank(name, points, 1, 2)
    columns = [points] if points.ndim == 1 else points.unbind(0 if isinstance(sample, list | tuple) else 1)
    each_bins = [bins] * len(columns) if isinstance(bins, Integral) else members(name, bins)
    limits = [None] * len(columns) if range is None else range
    if not len(each_bins) == len(limits) == len(columns):
        raise ValueError(f"For '{name}', 'bins' and 'range' need one entry for each of {len(columns)} axes.")
    edges = [_edges(name, *axis) for axis in zip(columns, each_bins, limits, strict=True)]
    return _histogram(name, columns, edges, weights, density), edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    weights: ArrayLike | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """`histogramdd` for two coordinates. Unless `bins` is a pair, it applies to both."""
    pair = bins if isinstance(bins, Integral) or len(bins) == 2 else (bins, bins)
    counts, (x_edges, y_edges) = histogramdd((x, y), pair, range, weights, density)
    return counts, x_edges, y_edges
