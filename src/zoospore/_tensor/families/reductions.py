"""Methods that reduce, search and sort."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from zoospore._core import staging
from zoospore._core.dtypes import Type
from zoospore._core.holder import Holder
from zoospore._core.notices import warn_once
from zoospore._kernels import (
    arithmetic,
    creation,
    reduction,
    search,
)
from zoospore._kernels.elementwise import Number
from zoospore._kernels.reduction import Axes
from zoospore._tensor.methods import method, resolve

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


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
    """The sum over some axes or all."""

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
    """The mean over some axes or all."""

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


def _spread(kernel: Callable[..., Tensor], self: Tensor, args: Any, kwargs: Any) -> Any:
    def like_torch(dim: Axes = None, *, correction: int = 0, keepdim: bool = False) -> Tensor:
        return kernel(self, dim, correction, keepdim)

    return resolve(
        kernel.__name__,
        args,
        kwargs,
        lambda axis=None, ddof=0, keepdims=False: kernel(self, axis, ddof, keepdims),
        like_torch,
    )


@overload
def std(self: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor: ...
@overload
def std(self: Tensor, dim: Axes = None, *, correction: int = 0, keepdim: bool = False) -> Tensor: ...
def std(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The standard deviation. By default it divides by n in both forms, as MindSpore does on a CPU."""
    return _spread(reduction.std, self, args, kwargs)


@overload
def var(self: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor: ...
@overload
def var(self: Tensor, dim: Axes = None, *, correction: int = 0, keepdim: bool = False) -> Tensor: ...
def var(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The variance. By default it divides by n in both forms, as MindSpore does on a CPU."""
    return _spread(reduction.var, self, args, kwargs)


def _extreme(name: str, self: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    values, pair = (reduction.amax, search.max) if name == "max" else (reduction.amin, search.min)

    def like_numpy(
        axis: Any = None,
        keepdims: bool = False,
        *,
        initial: Any = None,
        where: Any = True,
        return_indices: bool = False,
    ) -> Any:
        return (pair if return_indices else values)(self, axis, keepdims, initial=initial, where=where)

    def like_torch(dim: Any, keepdim: bool = False) -> Any:
        return pair(self, dim, keepdim)

    if args and not isinstance(args[0], int):
        return resolve(name, args, kwargs, like_numpy)
    if args and not kwargs and staging.in_graph_mode():
        warn_once(
            f"x.{name}(axis) gives the values alone in graph mode, and (values, indices) otherwise, as in "
            f"MindSpore. Write x.{name}(axis=...) for the values or x.{name}(dim=...) for the pair."
        )
        return resolve(name, args, kwargs, like_numpy)
    return resolve(name, args, kwargs, like_torch, like_numpy)


@overload
def max(self: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def max(
    self: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = True,
    return_indices: bool = False,
) -> Any: ...
def max(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The largest values: alone with `axis=`, paired with their positions with `dim`."""
    return _extreme("max", self, args, kwargs)


@overload
def min(self: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def min(
    self: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = True,
    return_indices: bool = False,
) -> Any: ...
def min(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The smallest values: alone with `axis=`, paired with their positions with `dim`."""
    return _extreme("min", self, args, kwargs)


def _position(kernel: Callable[..., Tensor], self: Tensor, args: Any, kwargs: Any) -> Any:
    return resolve(
        kernel.__name__,
        args,
        kwargs,
        lambda axis=None, keepdims=False: kernel(self, axis, keepdims),
        lambda dim=None, keepdim=False: kernel(self, dim, keepdim),
    )


@overload
def argmax(self: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor: ...
@overload
def argmax(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor: ...
def argmax(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The position of the first largest value, as int64."""
    return _position(search.argmax, self, args, kwargs)


@overload
def argmin(self: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor: ...
@overload
def argmin(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor: ...
def argmin(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The position of the first smallest value, as int32."""
    return _position(search.argmin, self, args, kwargs)


class ReductionMethods(Holder):
    __slots__ = ()

    sum = sum
    mean = mean
    all = all
    any = any
    max = max
    min = min
    argmax = argmax
    argmin = argmin
    amax = method(reduction.amax)
    amin = method(reduction.amin)
    prod = prod
    std = std
    var = var
