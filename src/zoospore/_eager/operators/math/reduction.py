"""Reductions over axes. No axis, None and () all mean every axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion, shadows
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, int32, is_integral, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._core.shapes import depends_on_values
from zoospore._eager.operators.math import arithmetic
from zoospore._eager.operators.math.elementwise import Kernel, Number

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Axes = int | Sequence[int] | None
_SIGN_BIT = -(2**63)


def _prepare(operator: str, input: object, axis: Axes) -> tuple[torch.Tensor, tuple[int, ...]]:
    x = unwrap(operator, input)
    rank = x.ndim
    if type(axis) is int and -rank <= axis < rank:
        return x, (axis % rank,)
    return x, checks.axes(operator, axis, rank)


def comparable(operator: str, x: torch.Tensor) -> torch.Tensor:
    """Values in the same order that torch can compare: it lacks kernels for bool and wide unsigned types."""
    dtype = x.dtype
    if dtype.is_signed:
        if dtype.is_complex:
            raise TypeError(f"For '{operator}', complex numbers have no order.")
        return x
    return x.to(torch.int64) ^ _SIGN_BIT if dtype in promotion.WIDE_UNSIGNED else x.to(torch.uint8)


def restored(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The inverse of `comparable`."""
    if x.dtype is dtype:
        return x
    return (x ^ _SIGN_BIT if dtype in promotion.WIDE_UNSIGNED else x).to(dtype)


def accumulator(x: torch.Tensor) -> torch.Tensor:
    """16-bit floats as float32 and integers as int64, so that nothing is lost on the way to a total."""
    return x.to(torch.int64) if is_integral(x.dtype) else promotion.widened(x)


def sum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The sum over some axes or all.

    Args:
        input: a Tensor.
        dim: an axis or a tuple of axes. None or an empty tuple means all.
        keepdim: whether those axes stay, with size one.
        dtype: the dtype to add up in. By default floats keep theirs, and bools and integers give int64.

    Returns:
        A Tensor without those axes.

    Examples:
        >>> x = Tensor([[1, 2], [3, 4]])
        >>> print(ops.sum(x), ops.sum(x, 0), ops.sum(x, 1, keepdim=True).shape)
        10 [4 6] (2, 1)
    """
    x, axes = _prepare("sum", autocast.full(input), dim)
    result = torch_dtype(dtype, x.dtype)
    if result in promotion.WIDE_UNSIGNED:
        return wrap(x.to(torch.int64).sum(axes, keepdim).to(result))
    return wrap(torch.sum(x, axes, keepdim, dtype=None if dtype is None else result))


def mean(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The mean over some axes or all.

    Args:
        x: a Tensor.
        axis: an axis or a tuple of axes. None or an empty tuple means all.
        keep_dims: whether those axes stay, with size one.

    Returns:
        A Tensor without those axes, in the dtype of `x`. So the mean of integers is truncated.

    Examples:
        >>> print(ops.mean(Tensor([[1.0, 2.0], [3.0, 4.0]]), 1), ops.mean(Tensor([1, 2])))
        [1.5 3.5] 1
    """
    values, axes = _prepare("mean", x, axis)
    if not is_integral(values.dtype):
        return wrap(torch.mean(values, axes, keep_dims))
    count = math.prod(values.shape[a] for a in axes)
    total = values.to(torch.int64).sum(axes, keep_dims)
    whole = torch.div(total, count or 1, rounding_mode="trunc")
    return wrap(shadows.quotient_of(whole, total, count or 1).to(values.dtype))


def prod(input: Tensor, axis: Axes = None, keep_dims: bool = False, dtype: Type | None = None) -> Tensor:
    """The product. Bools and integers multiply in int64 unless `dtype` says otherwise."""
    x, axes = _prepare("prod", autocast.full(input), axis)
    promoted = is_integral(x.dtype) and x.dtype not in promotion.WIDE_UNSIGNED
    result = torch_dtype(dtype, torch.int64 if promoted else x.dtype)
    x = accumulator(x.to(result))
    for along in sorted(axes, reverse=True) or [0]:
        x = torch.prod(x, along, keep_dims)
    return wrap(x.to(result))


def nansum(input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The sum of the elements that are not NaN, in the input's dtype unless `dtype` says otherwise."""
    x, axes = _prepare("nansum", input, axis)
    if not is_integral(x.dtype):
        x = x.masked_fill(x.isnan(), 0)
    return sum(wrap(x), axes, keepdims, dtype=dtype or (None if x.dtype is torch.bool else input.dtype))


def nanmean(input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The mean of the elements that are not NaN."""
    x, axes = _prepare("nanmean", input, axis)
    x = promotion.as_float(x)
    missing, result = x.isnan(), torch_dtype(dtype, x.dtype)
    x = promotion.widened(x.to(torch.promote_types(x.dtype, result)))
    return wrap((x.masked_fill(missing, 0).sum(axes, keepdims) / (~missing).sum(axes, keepdims)).to(result))


def count_nonzero(x: Tensor, axis: Axes = (), keep_dims: bool = False, dtype: Type = int32) -> Tensor:
    """How many elements are not zero."""
    values, axes = _prepare("count_nonzero", x, axis)
    return wrap(values.to(torch.bool).sum(axes, keep_dims).to(torch_dtype(dtype)))


def sum_to_size(input: Tensor, *size: Any) -> Tensor:
    """Undoes a broadcast from the shape `size` by summing."""
    x, shape = unwrap("sum_to_size", input), checks.integers("sum_to_size", "size", checks.varargs(size), 0)
    checks.fits("sum_to_size", shape, x.shape)
    return wrap(x.sum_to_size(shape))


def check_not_empty(operator: str, x: torch.Tensor, axes: Sequence[int]) -> None:
    if (depends_on_values(size := x.numel()) or not size) and 0 in [x.shape[axis] for axis in axes]:
        raise ValueError(f"For '{operator}', a reduced axis of shape {tuple(x.shape)} has no elements.")


def with_initial(operator: str, input: Tensor, initial: Number | None, where: Any) -> torch.Tensor:
    """The input with `initial` in place of the elements that `where` leaves out."""
    x = unwrap(operator, input)
    if where is None or where is True:
        return x
    if initial is None:
        raise ValueError(f"For '{operator}', 'where' needs 'initial'.")
    mask = to_payload(where, torch.bool)
    checks.fits(operator, mask.shape, x.shape)
    return torch.where(mask, x, to_payload(initial, x.dtype))


def _extreme(
    operator: str, input: Tensor, axis: Axes, keepdims: bool, initial: Number | None, where: Any
) -> Tensor:
    x, axes = _prepare(operator, input, axis)
    if where is not None:
        x = with_initial(operator, input, initial, where)
    reduce, pair = (torch.amax, torch.maximum) if operator == "amax" else (torch.amin, torch.minimum)
    dtype, x = x.dtype, comparable(operator, x)
    if initial is None:
        check_not_empty(operator, x, axes)
        return wrap(restored(reduce(x, axes, keepdims), dtype))
    start = comparable(operator, to_payload(initial, dtype))
    found = pair(reduce(x, axes, keepdims), start) if x.numel() else x.sum(axes, keepdims).to(start) + start
    return wrap(restored(found, dtype))


def amax(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = None,
) -> Tensor:
    """The largest value; NaN if there is one. Ties share the gradient."""
    return _extreme("amax", input, axis, keepdims, initial, where)


def amin(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = None,
) -> Tensor:
    """The smallest value; NaN if there is one. Ties share the gradient."""
    return _extreme("amin", input, axis, keepdims, initial, where)


def aminmax(input: Tensor, *, axis: Axes = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The smallest and the largest value. Unlike `amin` and `amax`, it passes over NaN."""
    x, axes = _prepare("aminmax", input, axis)
    if not x.is_floating_point():
        return amin(input, axes, keepdims), amax(input, axes, keepdims)
    missing = x.isnan()
    only_nan = missing.all(axes, keepdims)
    low = amin(wrap(x.masked_fill(missing, math.inf)), axes, keepdims)._data
    high = amax(wrap(x.masked_fill(missing, -math.inf)), axes, keepdims)._data
    return wrap(low.masked_fill(only_nan, math.nan)), wrap(high.masked_fill(only_nan, math.nan))


def ptp(input: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The largest value minus the smallest."""
    return arithmetic.sub(amax(input, axis, keepdims), amin(input, axis, keepdims))


def all(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Whether every element is non-zero."""
    x, axes = _prepare("all", input, axis)
    return wrap(torch.all(x.to(torch.bool), axes, keep_dims))


def any(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Whether some element is non-zero."""
    x, axes = _prepare("any", input, axis)
    return wrap(torch.any(x.to(torch.bool), axes, keep_dims))


def _dispersion(
    operator: str, kernel: Kernel, input: Tensor, axis: Axes, ddof: int, keepdims: bool
) -> Tensor:
    x, axes = _prepare(operator, input, axis)
    if x.dtype in promotion.HALVES:
        # On the way to the gradient, torch divides by the count in the operand's dtype.
        return wrap(_dispersion(operator, kernel, wrap(x.float()), axes, ddof, keepdims)._data.to(x.dtype))
    x = promotion.as_float(x)
    count = math.prod(x.shape[a] for a in axes)
    if count > ddof and x.numel():
        return wrap(kernel(x, axes, correction=float(ddof), keepdim=keepdims))
    # A division by zero, about which torch would warn.
    deviations = (x - x.mean(axes, keepdim=True)).abs()
    return wrap(deviations.sum(axes, keepdims) * math.inf)


def var(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The variance, dividing by `n - ddof`."""
    return _dispersion("var", torch.var, autocast.full(input), axis, ddof, keepdims)


def std(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The standard deviation, dividing by `n - ddof`."""
    return _dispersion("std", torch.std, input, axis, ddof, keepdims)


def var_mean(
    input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """The variance and the mean."""
    values = wrap(promotion.as_float(unwrap("var_mean", input)))
    return var(values, axis, ddof, keepdims), mean(values, axis, keepdims)


def std_mean(
    input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean."""
    values = wrap(promotion.as_float(unwrap("std_mean", input)))
    return std(values, axis, ddof, keepdims), mean(values, axis, keepdims)


def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))`, computed without overflow."""
    x, axes = _prepare("logsumexp", autocast.full(input), dim)
    x = promotion.as_float(x)
    return wrap(torch.logsumexp(promotion.widened(x), axes or 0, keepdim).to(x.dtype))
