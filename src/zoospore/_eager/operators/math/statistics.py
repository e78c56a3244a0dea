"""Order statistics and covariance."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.math import reduction

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _select(
    operator: str, kernel: Callable[..., Any], input: Tensor, axis: int, keepdims: bool
) -> tuple[Tensor, Tensor]:
    x = unwrap(operator, input)
    along = checks.axis(operator, axis, x.ndim)
    reduction.check_not_empty(operator, x, [along])
    values, found = kernel(reduction.comparable(operator, x), along, keepdims)
    return wrap(reduction.restored(values, x.dtype)), wrap(found)


def median(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The middle values, the lower of two, and their int64 positions. NaN if there is one."""
    return _select("median", torch.median, input, axis, keepdims)


def nanmedian(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The middle values among those that are not NaN, and their int64 positions."""
    return _select("nanmedian", torch.nanmedian, input, axis, keepdims)


def overall_median(input: Tensor, ignore_nan: bool = False) -> Tensor:
    """The middle value of all elements; of none, NaN or an integer zero. Ties share the gradient."""
    x = unwrap("median", input).flatten()
    if not x.shape[0]:
        return wrap(x.new_full((), torch.nan if x.is_floating_point() else 0))
    keys = reduction.comparable("median", x)
    return wrap(reduction.restored(keys.nanmedian() if ignore_nan else keys.median(), x.dtype))


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The `k`-th smallest values, counting from one, and their int64 positions."""
    place = checks.integer("kthvalue", "k", k, 1)

    def kernel(x: torch.Tensor, along: int, keep: bool) -> Any:
        if place > (x.shape[along] if x.ndim else 1):
            raise ValueError(f"For 'kthvalue', 'k' is {place}, but the shape is {tuple(x.shape)}.")
        return torch.kthvalue(x, place, along, keep)

    return _select("kthvalue", kernel, input, dim, keepdim)


def nth_element(input: Tensor, n: int | Tensor, reverse: bool) -> Tensor:
    """Element `n` of the last axis once it is sorted, in descending order if `reverse`."""
    x, place = unwrap("NthElement", input), checks.integer("NthElement", "n", n, 0)
    if not x.ndim or place >= x.shape[-1]:
        raise ValueError(f"For 'NthElement', 'n' is {place}, but the shape is {tuple(x.shape)}.")
    return kthvalue(input, x.shape[-1] - place if reverse else place + 1)[0]


def _fractions(operator: str, q: Any) -> torch.Tensor:
    if not isinstance(q, Holder):
        for fraction in q if isinstance(q, list | tuple) else [q]:
            checks.number_in(operator, "q", fraction, 0, 1)
    fractions = to_payload(q, torch.float64)
    checks.rank(operator, fractions, 0, 1)
    if checks.violated(~((fractions >= 0) & (fractions <= 1))):
        raise ValueError(f"For '{operator}', 'q' must be in [0, 1], but got {q}.")
    return fractions


def _quantile(operator: str, input: Tensor, q: Any, axis: int | None, keepdims: bool) -> Tensor:
    x, fractions = promotion.as_float(unwrap(operator, input)), _fractions(operator, q)
    axes = checks.axes(operator, None if axis is None else checks.integer(operator, "axis", axis), x.ndim)
    reduction.check_not_empty(operator, x, axes)
    rows = x.movedim(axes[0], -1) if len(axes) == 1 else x.flatten()
    rows = promotion.widened(reduction.comparable(operator, rows)).sort(-1).values
    # NaN sorts last: either stay in front of it, or pick it.
    missing, last = rows.isnan().sum(-1, True), rows.shape[-1] - 1
    places = fractions.flatten() * (last - missing).clamp_min(0)
    if operator == "quantile":
        places = places.masked_fill(missing > 0, last)
    below, above = rows.gather(-1, places.floor().long()), rows.gather(-1, places.ceil().long())
    between = torch.lerp(below, above, places.frac().to(rows.dtype))
    found = torch.where(below.isinf(), below, torch.where(above.isinf(), above, between)).movedim(-1, 0)
    shape = [1 if a in axes else size for a, size in enumerate(x.shape) if keepdims or a not in axes]
    return wrap(found.reshape((*fractions.shape, *shape)).to(x.dtype))


def quantile(input: Tensor, q: float | Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The values that the fractions `q` of the elements lie below, interpolated linearly."""
    return _quantile("quantile", input, q, axis, keepdims)


def nanquantile(input: Tensor, q: float | Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The quantiles of the elements that are not NaN."""
    return _quantile("nanquantile", input, q, axis, keepdims)


def _weights(argument: str, weights: Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    count = rows.shape[1]
    if weights is None:
        return rows.real.new_ones(count)
    given = unwrap("cov", weights, argument)
    if given.ndim > 1 or given.numel() != count:
        raise ValueError(
            f"For 'cov', {count} observations do not suit '{argument}' of shape {weights.shape}."
        )
    (checks.indices if argument == "fweights" else checks.floating)("cov", given)
    return given.flatten().to(rows.real.dtype)


def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """The covariance of the rows. `fweights` counts each column, and `aweights` weighs it."""
    x = promotion.as_float(unwrap("cov", autocast.full(input)))
    checks.rank("cov", x, 0, 1, 2)
    rows = torch.atleast_2d(promotion.widened(x))
    importance = _weights("aweights", aweights, rows)
    weights = _weights("fweights", fweights, rows) * importance
    total = weights.sum()
    freedom = total - checks.integer("cov", "correction", correction) * (weights * importance).sum() / total
    centred = rows - (rows * weights).sum(1, True) / total
    return wrap(((centred * weights) @ centred.mH / freedom.clamp_min(0)).squeeze().to(x.dtype))
