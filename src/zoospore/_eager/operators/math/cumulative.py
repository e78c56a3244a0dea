"""Running totals along an axis, and the differences that undo them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.math import reduction

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _along(operator: str, input: object, axis: Any) -> tuple[torch.Tensor, int]:
    x = unwrap(operator, input)
    return x, checks.axis(operator, axis, x.ndim)


def cumsum(x: Tensor, axis: int, dtype: Type | None = None) -> Tensor:
    """Running sums. Bools and integers narrower than int32 give int32."""
    values, along = _along("cumsum", autocast.full(x), axis)
    narrow = is_integral(values.dtype) and values.dtype.itemsize < 4
    result = torch_dtype(dtype, torch.int32 if narrow else values.dtype)
    return wrap(reduction.accumulator(values.to(result)).cumsum(along).to(result))


def cumprod(input: Tensor, dim: int, dtype: Type | None = None) -> Tensor:
    """Running products, in the input's dtype unless `dtype` says otherwise."""
    x, along = _along("cumprod", autocast.full(input), dim)
    result = torch_dtype(dtype, x.dtype)
    return wrap(reduction.accumulator(x.to(result)).cumprod(along).to(result))


def logcumsumexp(input: Tensor, axis: int) -> Tensor:
    """`log(cumsum(exp(input)))`, computed without overflow."""
    x, along = _along("logcumsumexp", input, axis)
    x = promotion.as_float(x)
    return wrap(promotion.widened(x).logcumsumexp(along).to(x.dtype))


def directed(
    operator: str,
    running: Callable[[Tensor, int], Tensor],
    input: Tensor,
    axis: Any,
    start: float,
    exclusive: bool,
    reverse: bool,
) -> Tensor:
    """`running` from the far end if `reverse`; if `exclusive`, a step late and beginning with `start`."""
    x, along = _along(operator, input, axis)
    totals = running(wrap(x.flip(along)) if reverse else input, along)._data
    if exclusive and not x.ndim:
        totals = torch.full_like(totals, start)
    elif exclusive and x.shape[along]:
        first = torch.full_like(totals.narrow(along, 0, 1), start)
        totals = torch.cat([first, totals.narrow(along, 0, x.shape[along] - 1)], along)
    return wrap(totals.flip(along) if reverse else totals)


def running_extreme(
    operator: str, input: Tensor, axis: int, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """`cummax` or `cummin`, as `operator` says."""
    x, along = _along(operator, input, axis)
    values, found = (torch.cummax if operator == "cummax" else torch.cummin)(
        reduction.comparable(operator, x), along
    )
    return wrap(reduction.restored(values, x.dtype)), wrap(found.to(index_dtype))


def cummax(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The largest values so far, and their last positions as int64."""
    return running_extreme("cummax", input, axis, torch.int64)


def cummin(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The smallest values so far, and their last positions as int32."""
    return running_extreme("cummin", input, axis, torch.int32)


def diff(
    x: Tensor, n: int = 1, axis: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """The differences of neighbours, taken `n` times, after `prepend` and `append` are joined on."""
    values, along = _along("diff", x, axis)
    ends = unwrap_optional("diff", prepend, "prepend"), unwrap_optional("diff", append, "append")
    return wrap(checks.run("diff", torch.diff, values, checks.integer("diff", "n", n, 0), along, *ends))


def trapz(y: Tensor, x: Tensor | None = None, *, dx: float = 1.0, dim: int = -1) -> Tensor:
    """The integral by the trapezoidal rule, over the points `x` or else with the spacing `dx`."""
    heights, along = _along("trapz", y, dim)
    heights = promotion.as_float(heights)
    if x is None:
        return wrap(
            checks.run("trapz", torch.trapezoid, promotion.widened(heights), dx=dx, dim=along).to(
                heights.dtype
            )
        )
    points = unwrap("trapz", x, "x")
    result = torch.promote_types(heights.dtype, points.dtype)
    area = checks.run(
        "trapz",
        torch.trapezoid,
        promotion.widened(heights),
        promotion.widened(points),
        dim=along - heights.ndim,
    )
    return wrap(area.to(result))
