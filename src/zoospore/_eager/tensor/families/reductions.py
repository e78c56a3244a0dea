"""Methods that reduce or accumulate."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from zoospore._core.dtypes import Type, int32, int64
from zoospore._core.holder import Holder, wrap
from zoospore._eager.operators.linalg import norms
from zoospore._eager.operators.math import arithmetic, cumulative, reduction, segments
from zoospore._eager.operators.math.elementwise import Number
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.methods import method, resolve

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


@overload
def sum(self: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor: ...
@overload
def sum(
    self: Tensor,
    axis: Axes = None,
    dtype: Type | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
) -> Tensor: ...
def sum(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The sum over some axes or all.

    It has two forms, `sum(dim, keepdim, *, dtype)` and `sum(axis, dtype, keepdims, initial)`, whose names do
    not mix.

    Args:
        dim, axis: an axis or a tuple of axes; by default all.
        keepdim, keepdims: whether those axes stay, with size one.
        dtype: the dtype to add up in. By default floats keep theirs, and bools and integers give int64.
        initial: a number to add to each sum.

    Returns:
        A Tensor without those axes.

    Examples:
        >>> x = Tensor([[1, 2], [3, 4]])
        >>> print(x.sum(), x.sum(dim=1), x.sum(axis=0, keepdims=True), (x > 1).sum())
        10 [3 7] [[4 6]] 3
    """

    def like_numpy(
        axis: Axes = None, dtype: Any = None, keepdims: bool = False, initial: Any = None
    ) -> Tensor:
        total = reduction.sum(self, axis, keepdims, dtype=dtype)
        return total if initial is None else arithmetic.add(total, creation.cast(initial, total.dtype))

    def like_torch(dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        return reduction.sum(self, dim, keepdim, dtype=dtype)

    second_is_dtype = len(args) > 1 and not isinstance(args[1], int)
    return resolve("sum", args, kwargs, like_numpy if second_is_dtype else like_torch, like_numpy)


@overload
def mean(self: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor: ...
@overload
def mean(self: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
def mean(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The mean over some axes or all.

    It has two forms, `mean(axis, keep_dims)` and `mean(dim, keepdim, *, dtype)`, whose names do not mix.

    Args:
        axis, dim: an axis or a tuple of axes; by default all.
        keep_dims, keepdim: whether those axes stay, with size one.
        dtype: the dtype to convert to first. Without it, the mean of integers is truncated.

    Returns:
        A Tensor without those axes.

    Examples:
        >>> x = Tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> print(x.mean(), x.mean(dim=1), x.mean(axis=0, keep_dims=True))
        2.5 [1.5 3.5] [[2. 3.]]
    """

    def like_torch(dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        return reduction.mean(self if dtype is None else creation.cast(self, dtype), dim, keepdim)

    return resolve(
        "mean",
        args,
        kwargs,
        lambda axis=None, keep_dims=False: reduction.mean(self, axis, keep_dims),
        like_torch,
    )


def _truth(kernel: Callable[..., Tensor], self: Tensor, args: Any, kwargs: Any) -> Any:
    return resolve(
        kernel.__name__,
        args,
        kwargs,
        lambda axis=None, keep_dims=False: kernel(self, axis, keep_dims),
        lambda dim=None, keepdim=False: kernel(self, dim, keepdim),
    )


@overload
def all(self: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
@overload
def all(self: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor: ...
def all(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Whether every element is non-zero."""
    return _truth(reduction.all, self, args, kwargs)


@overload
def any(self: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
@overload
def any(self: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor: ...
def any(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Whether some element is non-zero."""
    return _truth(reduction.any, self, args, kwargs)


@overload
def prod(self: Tensor, dim: Axes = None, keepdim: bool = False, dtype: Type | None = None) -> Tensor: ...
@overload
def prod(self: Tensor, axis: Axes = None, keep_dims: bool = False, dtype: Type | None = None) -> Tensor: ...
def prod(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The product over some axes or all."""
    return resolve(
        "prod",
        args,
        kwargs,
        lambda dim=None, keepdim=False, dtype=None: reduction.prod(self, dim, keepdim, dtype),
        lambda axis=None, keep_dims=False, dtype=None: reduction.prod(self, axis, keep_dims, dtype),
    )


@overload
def nansum(self: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor: ...
@overload
def nansum(
    self: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: Type | None = None
) -> Tensor: ...
def nansum(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The sum of the elements that are not NaN."""
    return resolve(
        "nansum",
        args,
        kwargs,
        lambda dim=None, keepdim=False, *, dtype=None: reduction.nansum(self, dim, keepdim, dtype=dtype),
        lambda axis=None, keepdims=False, *, dtype=None: reduction.nansum(self, axis, keepdims, dtype=dtype),
    )


@overload
def count_nonzero(
    self: Tensor, axis: Axes = (), keep_dims: bool = False, dtype: Type | None = None
) -> Tensor: ...
@overload
def count_nonzero(self: Tensor, dim: Axes = None) -> Tensor: ...
def count_nonzero(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """How many elements are not zero: as int32, or with `dim=` as int64."""
    return resolve(
        "count_nonzero",
        args,
        kwargs,
        lambda axis=(), keep_dims=False, dtype=None: reduction.count_nonzero(
            self, axis, keep_dims, dtype or int32
        ),
        lambda dim=None: reduction.count_nonzero(self, dim, False, int64),
    )


@overload
def cumsum(self: Tensor, dim: int, *, dtype: Type | None = None) -> Tensor: ...
@overload
def cumsum(self: Tensor, axis: int | None = None, dtype: Type | None = None) -> Tensor: ...
def cumsum(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Running sums along an axis, or through all elements."""

    def like_numpy(axis: int | None = None, dtype: Type | None = None) -> Tensor:
        return cumulative.cumsum(wrap(self._data.flatten()) if axis is None else self, axis or 0, dtype)

    return resolve("cumsum", args, kwargs, like_numpy, lambda dim, *, dtype=None: like_numpy(dim, dtype))


class ReductionMethods(Holder):
    __slots__ = ()

    all = all
    amax = method(reduction.amax)
    amin = method(reduction.amin)
    aminmax = method(reduction.aminmax)
    any = any
    count_nonzero = count_nonzero
    cummax = method(cumulative.cummax)
    cummin = method(cumulative.cummin)
    cumprod = method(cumulative.cumprod)
    cumsum = cumsum
    diff = method(cumulative.diff)
    logcumsumexp = method(cumulative.logcumsumexp)
    logsumexp = method(reduction.logsumexp)
    mean = mean
    nanmean = method(reduction.nanmean)
    nansum = nansum
    norm = method(norms.lenient_norm)
    prod = prod
    ptp = method(reduction.ptp)
    renorm = method(norms.renorm)
    sum = sum
    sum_to_size = method(reduction.sum_to_size)
    unsorted_segment_max = method(segments.unsorted_segment_max)
    unsorted_segment_min = method(segments.unsorted_segment_min)
    unsorted_segment_prod = method(segments.unsorted_segment_prod)
