"""Reductions and running totals, with their variants that skip NaN."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from zoospore._core import checks, promotion
from zoospore._core.dtypes import int32, is_integral, uint32
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import arithmetic, cumulative, reduction, search
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.shape import shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import (
    ArrayLike,
    DType,
    as_array,
    as_wide_floats,
    cast,
    common,
    dtype_of,
    payload,
    promote,
)


def _keeps(keepdims: object) -> bool:
    """As in NumPy, an int counts as a bool."""
    return bool(keepdims) if isinstance(keepdims, int) else checks.flag("a reduction", "keepdims", keepdims)


def sum(
    a: ArrayLike, axis: Axes = None, dtype: DType = None, keepdims: bool = False, initial: float | None = None
) -> Tensor:
    """The sum over some axes or all.

    Args:
        a: a Tensor, a number, or nested lists or tuples.
        axis: an axis or a tuple of axes; by default all.
        dtype: the dtype to add up in. By default floats keep theirs, and bools and integers give int64.
        keepdims: whether those axes stay, with size one.
        initial: a number to add to each sum.

    Returns:
        A Tensor without those axes.

    Examples:
        >>> print(ms.numpy.sum([[1, 2], [3, 4]], axis=0, initial=10))
        [14 16]
    """
    total = reduction.sum(
        as_array(a), axis, _keeps(keepdims), dtype=None if dtype is None else dtype_of(dtype)
    )
    return total if initial is None else cast(arithmetic.add(total, initial), dtype)


def mean(a: ArrayLike, axis: Axes = None, keepdims: bool = False, dtype: DType = None) -> Tensor:
    """The mean. That of integers is truncated unless `dtype` is a float."""
    x = payload(a)
    if dtype is not None:
        x = x.to(promote(x.dtype, dtype_of(dtype)._torch))
    return cast(
        reduction.mean(wrap(x.float() if x.dtype is torch.bool else x), axis, _keeps(keepdims)), dtype
    )


def average(x: ArrayLike, axis: Axes = None, weights: ArrayLike | None = None, returned: bool = False) -> Any:
    """The weighted mean; if `returned`, also the sums of the weights."""
    values, factors = common(x, True if weights is None else weights)
    axes = checks.axes("average", axis, values.ndim)
    if weights is not None and factors.shape != values.shape:
        if axis is None or len(axes) != 1 or factors.shape != (values.shape[axes[0]],):
            raise ValueError(
                f"For 'average', the weights must have the shape {tuple(values.shape)} or be a vector along "
                f"'axis', but have the shape {tuple(factors.shape)}."
            )
        factors = factors.reshape(-1, *[1] * (values.ndim - axes[0] - 1))
    dtype = torch.float32 if values.dtype is torch.bool else values.dtype
    factors = reduction.accumulator(factors).expand(values.shape)
    total = factors.sum(axes)
    weighted = (reduction.accumulator(values) * factors).sum(axes)
    result = wrap(((weighted.double() if is_integral(dtype) else weighted) / total).to(dtype))
    return (result, wrap(total.to(dtype))) if returned else result


def var(x: ArrayLike, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return reduction.var(as_array(x), axis, ddof, _keeps(keepdims))


def std(x: ArrayLike, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return reduction.std(as_array(x), axis, ddof, _keeps(keepdims))


def amax(
    a: ArrayLike, axis: Axes = None, keepdims: bool = False, initial: float | None = None, where: Any = True
) -> Tensor:
    return reduction.amax(as_array(a), axis, _keeps(keepdims), initial=initial, where=where)


def amin(
    a: ArrayLike, axis: Axes = None, keepdims: bool = False, initial: float | None = None, where: Any = True
) -> Tensor:
    return reduction.amin(as_array(a), axis, _keeps(keepdims), initial=initial, where=where)


def ptp(x: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduction.ptp(as_array(x), axis, _keeps(keepdims))


def argmax(a: ArrayLike, axis: int | None = None) -> Tensor:
    return search.argmax(as_array(a), axis)


def argmin(a: ArrayLike, axis: int | None = None) -> Tensor:
    return search.argmin(as_array(a), axis)


def count_nonzero(x: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduction.count_nonzero(as_array(x), axis, _keeps(keepdims))


def sometrue(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduction.any(as_array(a), axis, _keeps(keepdims))


def _along(a: ArrayLike, axis: int | None) -> tuple[Tensor, int]:
    return (shapes.ravel(as_array(a)), 0) if axis is None else (as_array(a), axis)


def cumsum(a: ArrayLike, axis: int | None = None, dtype: DType = None) -> Tensor:
    """Running sums along an axis, or of the flattened array. Narrow integers give int32."""
    return cumulative.cumsum(*_along(a, axis), None if dtype is None else dtype_of(dtype))


def cumprod(a: ArrayLike, axis: int | None = None, dtype: DType = None) -> Tensor:
    """Running products along an axis, or of the flattened array. Narrow integers give 32 bits."""
    x, along = _along(a, axis)
    own, usual = x._data.dtype, x.dtype
    if is_integral(own) and own.itemsize < 4:
        usual = int32 if own.is_signed or own is torch.bool else uint32
    return cumulative.cumprod(x, along, dtype_of(dtype, usual))


def _without_nan(x: torch.Tensor, value: float) -> Tensor:
    return wrap(x if is_integral(x.dtype) else x.masked_fill(x.isnan(), value))


def nancumsum(a: ArrayLike, axis: int | None = None, dtype: DType = None) -> Tensor:
    return cumsum(_without_nan(payload(a), 0), axis, dtype)


def nansum(a: ArrayLike, axis: Axes = None, dtype: DType = None, keepdims: bool = False) -> Tensor:
    wanted = None if dtype is None else dtype_of(dtype)
    return reduction.nansum(as_array(a), axis, _keeps(keepdims), dtype=wanted)


def nanmean(a: ArrayLike, axis: Axes = None, dtype: DType = None, keepdims: bool = False) -> Tensor:
    return cast(reduction.nanmean(as_wide_floats(a), axis, _keeps(keepdims)), dtype)


def _nanvar(a: ArrayLike, axis: Axes, ddof: int, keepdims: bool) -> torch.Tensor:
    values = promotion.widened(payload(a))
    missing, axes = values.isnan(), checks.axes("nanvar", axis, values.ndim)
    deviations = (values - reduction.nanmean(wrap(values), axes, True)._data).masked_fill(missing, 0)
    freedom = (~missing).sum(axes, _keeps(keepdims)) - ddof
    return (deviations.abs().square().sum(axes, _keeps(keepdims)) / freedom).masked_fill(
        freedom <= 0, math.nan
    )


def nanvar(
    a: ArrayLike, axis: Axes = None, dtype: DType = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """The variance of the elements that are not NaN; NaN if there are no more of them than `ddof`."""
    return cast(wrap(_nanvar(a, axis, ddof, keepdims)), dtype)


def nanstd(
    a: ArrayLike, axis: Axes = None, dtype: DType = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """The square root of `nanvar`."""
    return cast(wrap(_nanvar(a, axis, ddof, keepdims).sqrt()), dtype)


def _nan_extreme(reduce: Callable[..., Tensor], worst: float, a: ArrayLike, axis: Axes, keep: bool) -> Tensor:
    x = payload(a)
    found = reduce(_without_nan(x, worst), axis, keep)
    if is_integral(x.dtype):
        return found
    return wrap(found._data.masked_fill(reduction.all(wrap(x.isnan()), axis, _keeps(keep))._data, math.nan))


def nanmax(a: ArrayLike, axis: Axes = None, dtype: DType = None, keepdims: bool = False) -> Tensor:
    """The largest value that is not NaN, if there is one."""
    return cast(_nan_extreme(amax, -math.inf, a, axis, keepdims), dtype)


def nanmin(a: ArrayLike, axis: Axes = None, dtype: DType = None, keepdims: bool = False) -> Tensor:
    """The smallest value that is not NaN, if there is one."""
    return cast(_nan_extreme(amin, math.inf, a, axis, keepdims), dtype)
