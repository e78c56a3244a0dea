"""Reductions, running totals and norms with PyTorch's parameters."""

from typing import Any

import torch

from zoospore._core import autocast, checks, dtypes
from zoospore._core.dtypes import Type, is_integral
from zoospore._core.holder import unwrap
from zoospore._eager.operators.linalg import norms
from zoospore._eager.operators.math import cumulative, reduction, statistics
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.tensor import Tensor

_CDIST_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)


def mean(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The mean over some axes or all.

    Args:
        input: a Tensor.
        dim: an axis or a tuple of axes. None or an empty tuple means all.
        keepdim: whether those axes stay, with size one.
        dtype: the dtype to convert `input` to first. Without it, the mean of integers is truncated.

    Returns:
        A Tensor without those axes.

    Examples:
        >>> print(mint.mean(Tensor([[1, 2], [3, 4]]), 1, dtype=ms.float32))
        [1.5 3.5]
    """
    return reduction.mean(input if dtype is None else input.astype(dtype), dim, keepdim)


def prod(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The product. Bools and integers multiply in int64 unless `dtype` says otherwise."""
    return reduction.prod(input, dim, keepdim, dtype)


def nansum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """The sum of the elements that are not NaN."""
    return reduction.nansum(input, dim, keepdim, dtype=dtype)


def all(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Whether every element is non-zero."""
    return reduction.all(input, dim, keepdim)


def any(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Whether some element is non-zero."""
    return reduction.any(input, dim, keepdim)


def amax(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """The largest value."""
    return reduction.amax(input, dim, keepdim)


def amin(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """The smallest value."""
    return reduction.amin(input, dim, keepdim)


def count_nonzero(input: Tensor, dim: Axes = None) -> Tensor:
    """How many elements are not zero, as int64."""
    return reduction.count_nonzero(input, dim, False, dtypes.int64)


def var(input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """The variance, dividing by `n - correction`."""
    return reduction.var(input, dim, correction, keepdim)


def std(input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """The standard deviation, dividing by `n - correction`."""
    return reduction.std(input, dim, correction, keepdim)


def var_mean(
    input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """The variance and the mean."""
    return reduction.var_mean(input, dim, correction, keepdim)


def std_mean(
    input: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean."""
    return reduction.std_mean(input, dim, correction, keepdim)


def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value of all elements; or those along `dim`, with their positions."""
    return statistics.overall_median(input) if dim is None else statistics.median(input, dim, keepdim)


def cumsum(input: Tensor, dim: int, dtype: Type | None = None) -> Tensor:
    """Running sums along an axis: `result[i] = input[0] + ... + input[i]`.

    Args:
        input: a Tensor.
        dim: the axis.
        dtype: the dtype to add up in. By default floats keep theirs, and bools and integers give int64.

    Returns:
        A Tensor of the same shape.

    Examples:
        >>> print(mint.cumsum(Tensor([1, 2, 3, 4]), 0))
        [ 1  3  6 10]
    """
    if dtype is None and is_integral(unwrap("cumsum", input).dtype):
        dtype = dtypes.int64
    return cumulative.cumsum(input, dim, dtype)


def cummax(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The largest values so far, and their int64 positions."""
    return cumulative.cummax(input, dim)


def cummin(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The smallest values so far, and their int64 positions."""
    return cumulative.running_extreme("cummin", input, dim, torch.int64)


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """The `p`-norm of the elements along `dim`, however many axes that is; or with "nuc" the nuclear norm."""
    input = autocast.full(input)
    if p == "nuc":
        return norms.matrix_norm(input, p, dim, keepdim, dtype=dtype)
    order: Any = 2 if p in ("fro", None) else p
    return norms.vector_norm(input, order, dim, keepdim, dtype=dtype)


def vector_norm(
    x: Tensor, ord: float = 2, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)`."""
    return norms.vector_norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Axes = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """The norm of the matrices in the two axes `dim`."""
    return norms.matrix_norm(A, ord, dim, keepdim, dtype=dtype)


def cdist(
    x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`. Every `compute_mode` computes it directly."""
    checks.one_of("cdist", "compute_mode", compute_mode, _CDIST_MODES)
    return norms.cdist(x1, x2, p)
