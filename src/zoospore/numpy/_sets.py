"""Arrays as sets, and searches in sorted ones."""

from __future__ import annotations

from typing import Any

import torch

from zoospore._core import checks
from zoospore._core.holder import wrap
from zoospore._core.shapes import depends_on_values
from zoospore._eager.operators.math import counting, reduction, search, sorting
from zoospore._eager.operators.shape import arrangement
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, as_array, common, optional
from zoospore.numpy._shaping import ravel

#: Up to this many values, such as the tokens that end a text, `isin` compares rather than searches.
_MOST_COMPARED = 8


def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike | None = None) -> Tensor:
    """The int32 positions at which `v` keeps the vector `a` sorted."""
    sequence, values = common(a, v)
    checks.rank("searchsorted", sequence, 1)
    return search.searchsorted(
        wrap(sequence), wrap(values), out_int32=True, side=side, sorter=optional(sorter)
    )


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Tensor:
    """The number of the bin of each value, for edges that rise or fall."""
    edges, side = as_array(bins), "left" if right else "right"
    rising = searchsorted(edges, x, side)
    if len(edges) < 2:
        return rising
    falling = len(edges) - searchsorted(arrangement.flipud(edges), x, side)._data
    return wrap(torch.where(edges._data[0] > edges._data[-1], falling, rising._data))


def unique(x: ArrayLike, return_inverse: bool = False) -> Any:
    """The distinct values in the order first seen; on request, the position among them of each element."""
    values, inverse = counting.unique(ravel(x))
    return (values, inverse) if return_inverse else values


def isin(element: ArrayLike, test_elements: ArrayLike, invert: bool = False) -> Tensor:
    """Whether each element is among `test_elements`."""
    wanted, known = (reduction.comparable("isin", each) for each in common(element, test_elements))
    if not (count := known.numel()):
        return wrap(torch.full_like(wanted, bool(invert), dtype=torch.bool))
    if not depends_on_values(count) and count <= _MOST_COMPARED:
        found = (wanted.unsqueeze(0) == known.reshape(-1, *[1] * wanted.ndim)).any(0)
        return wrap(~found if invert else found)
    known, flat = known.reshape(-1).sort().values, wanted.reshape(-1).contiguous()
    # NaN sorts last, but would lead the search astray.
    guide = known.masked_fill(known.isnan(), torch.inf) if known.is_floating_point() else known
    nearest = known[torch.searchsorted(guide, flat).clamp_max(known.shape[0] - 1)]
    return wrap((nearest != flat if invert else nearest == flat).reshape(wanted.shape))


def in1d(ar1: ArrayLike, ar2: ArrayLike, invert: bool = False) -> Tensor:
    return isin(ravel(ar1), ar2, invert)


def _distinct(x: ArrayLike) -> tuple[torch.Tensor, torch.Tensor]:
    """The distinct values in order, and the int32 position at which each first occurs."""
    values, positions = (each._data for each in sorting.sort(ravel(x)))
    first = torch.cat([torch.ones_like(values[:1], dtype=torch.bool), values[1:] != values[:-1]])
    return values[first], positions[first]


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The sorted values that are in both; on request, where each first occurs in either.

    `assume_unique` is a promise that leaves the result as it is.
    """
    checks.flag("intersect1d", "assume_unique", assume_unique)
    (left, left_at), (right, right_at) = (_distinct(wrap(each)) for each in common(ar1, ar2))
    shared = isin(wrap(left), wrap(right))._data
    if not checks.flag("intersect1d", "return_indices", return_indices):
        return wrap(left[shared])
    return wrap(left[shared]), wrap(left_at[shared]), wrap(right_at[isin(wrap(right), wrap(left))._data])


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """The values of `ar1` that are not in `ar2`: sorted and distinct, or as they come if `assume_unique`."""
    values = (
        ravel(ar1)._data if checks.flag("setdiff1d", "assume_unique", assume_unique) else _distinct(ar1)[0]
    )
    return wrap(values[isin(wrap(values), ar2, invert=True)._data])
