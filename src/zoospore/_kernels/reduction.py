"""Reductions over axes. No axis, None and () all mean every axis."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._kernels.elementwise import Kernel, Number

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

Axes = int | Sequence[int] | None


def _prepare(operator: str, input: object, axis: Axes) -> tuple[torch.Tensor, tuple[int, ...]]:
    x = unwrap(operator, input)
    return x, checks.axes(operator, axis, x.ndim)


def sum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The sum. Bools and integers add up in int64 unless `dtype` says otherwise."""
    x, axes = _prepare("sum", input, dim)
    if x.dtype in promotion.WIDE_UNSIGNED:
        return wrap(x.to(torch.int64).sum(axes, keepdim).to(torch_dtype(dtype, x.dtype)))
    return wrap(torch.sum(x, axes, keepdim, dtype=None if dtype is None else torch_dtype(dtype)))


def mean(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The mean. That of integers is truncated to their dtype."""
    values, axes = _prepare("mean", x, axis)
    if not is_integral(values.dtype):
        return wrap(torch.mean(values, axes, keep_dims))
    count = math.prod(values.shape[a] for a in axes)
    total = values.to(torch.int64).sum(axes, keep_dims)
    return wrap(torch.div(total, count or 1, rounding_mode="trunc").to(values.dtype))


def prod(input: Tensor, axis: Axes = None, keep_dims: bool = False, dtype: Type | None = None) -> Tensor:
    """The product. Bools and integers multiply in int64 unless `dtype` says otherwise."""
    x, axes = _prepare("prod", input, axis)
    for along in sorted(axes, reverse=True) or [0]:
        x = torch.prod(x, along, keep_dims, dtype=None if dtype is None else torch_dtype(dtype))
    return wrap(x)


def check_not_empty(operator: str, x: torch.Tensor, axes: Sequence[int]) -> None:
    if x.ndim and builtins.any(x.shape[a] == 0 for a in axes):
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
    x = with_initial(operator, input, initial, where)
    axes = checks.axes(operator, axis, x.ndim)
    reduce, pair = (torch.amax, torch.maximum) if operator == "amax" else (torch.amin, torch.minimum)
    if initial is None:
        check_not_empty(operator, x, axes)
        return wrap(reduce(x, axes, keepdims))
    start = to_payload(initial, x.dtype)
    return wrap(
        pair(reduce(x, axes, keepdims), start) if x.numel() else x.sum(axes, keepdims).to(start) + start
    )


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


def all(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Whether every element is non-zero."""
    x, axes = _prepare("all", input, axis)
    return wrap(torch.all(x.to(torch.bool), axes, keep_dims))


def any(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Whether some element is non-zero."""
    x, axes = _prepare("any", input, axis)
    return wrap(torch.any(x.to(torch.bool), axes, keep_dims))


def _spread(operator: str, kernel: Kernel, input: Tensor, axis: Axes, ddof: int, keepdims: bool) -> Tensor:
    x, axes = _prepare(operator, input, axis)
    x = promotion.as_float(x)
    if math.prod(x.shape[a] for a in axes) <= ddof or not x.numel():
        return wrap(x.sum(axes, keepdims) * math.nan)
    return wrap(kernel(x, axes, correction=int(ddof), keepdim=keepdims))


def var(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The variance, dividing by `n - ddof`."""
    return _spread("var", torch.var, input, axis, ddof, keepdims)


def std(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The standard deviation, dividing by `n - ddof`."""
    return _spread("std", torch.std, input, axis, ddof, keepdims)


def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))`, computed without overflow."""
    x, axes = _prepare("logsumexp", input, dim)
    return wrap(torch.logsumexp(x, axes or 0, keepdim))


def cumsum(x: Tensor, axis: int, dtype: Type | None = None) -> Tensor:
    """Running sums. Bools and integers narrower than int32 give int32."""
    values = unwrap("cumsum", x)
    narrow = is_integral(values.dtype) and values.dtype.itemsize < 4
    result = torch_dtype(dtype, torch.int32 if narrow else values.dtype)
    return wrap(torch.cumsum(values, checks.axis("cumsum", axis, values.ndim), dtype=result))
