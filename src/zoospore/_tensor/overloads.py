"""Tensor methods that have both a NumPy-like and a PyTorch-like spelling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import torch

from zoospore._core import checks, devices, staging
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import Holder, wrap
from zoospore._core.notices import warn_once
from zoospore._kernels import arithmetic, creation, indexing, reduction, search, shapes
from zoospore._kernels.elementwise import Number
from zoospore._kernels.reduction import Axes

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _resolve(
    method: str, arguments: tuple[Any, ...], keywords: dict[str, Any], *forms: Callable[..., Any]
) -> Any:
    """Calls the first form that accepts the arguments."""
    for form in forms:
        try:
            return form(*arguments, **keywords)
        except TypeError as error:
            # A traceback of one frame means that the call itself was refused.
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
    raise TypeError(
        f"For 'Tensor.{method}', no form takes {len(arguments)} positional arguments "
        f"and the keywords {list(keywords)}."
    )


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
    return _resolve("sum", args, kwargs, like_numpy if second_is_dtype else like_torch, like_numpy)


@overload
def mean(self: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor: ...
@overload
def mean(self: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
def mean(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The mean over some axes or all."""

    def like_torch(dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        return reduction.mean(self if dtype is None else creation.cast(self, dtype), dim, keepdim)

    return _resolve(
        "mean",
        args,
        kwargs,
        lambda axis=None, keep_dims=False: reduction.mean(self, axis, keep_dims),
        like_torch,
    )


def _truth(kernel: Callable[..., Tensor], self: Tensor, args: Any, kwargs: Any) -> Any:
    return _resolve(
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
    return _resolve(
        "prod",
        args,
        kwargs,
        lambda dim=None, keepdim=False, dtype=None: reduction.prod(self, dim, keepdim, dtype),
        lambda axis=None, keep_dims=False, dtype=None: reduction.prod(self, axis, keep_dims, dtype),
    )


def _spread(kernel: Callable[..., Tensor], self: Tensor, args: Any, kwargs: Any) -> Any:
    def like_torch(dim: Axes = None, *, correction: int = 0, keepdim: bool = False) -> Tensor:
        return kernel(self, dim, correction, keepdim)

    return _resolve(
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
        return _resolve(name, args, kwargs, like_numpy)
    if args and not kwargs and staging.in_graph_mode():
        warn_once(
            f"x.{name}(axis) gives the values alone in graph mode, and (values, indices) otherwise, as in "
            f"MindSpore. Write x.{name}(axis=...) for the values or x.{name}(dim=...) for the pair."
        )
        return _resolve(name, args, kwargs, like_numpy)
    return _resolve(name, args, kwargs, like_torch, like_numpy)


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
    return _resolve(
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


@overload
def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor: ...
@overload
def transpose(self: Tensor, *axes: Any) -> Tensor: ...
def transpose(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Two ints swap those axes; a sequence or more ints give a new order; nothing reverses the order."""
    if kwargs or len(args) == 2:
        return _resolve("transpose", args, kwargs, lambda dim0, dim1: shapes.swapaxes(self, dim0, dim1))
    order = checks.spread(args)
    return shapes.transpose(self, order if args and order is not None else range(self.ndim)[::-1])


@overload
def flatten(self: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
@overload
def flatten(self: Tensor, order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
def flatten(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Merges a range of axes: by default all."""

    def ordered(order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        return shapes.flatten(self, order, start_dim=start_dim, end_dim=end_dim)

    if args and not isinstance(args[0], str):
        return _resolve(
            "flatten", args, kwargs, lambda start, end_dim=-1: ordered(start_dim=start, end_dim=end_dim)
        )
    return _resolve("flatten", args, kwargs, ordered)


@overload
def split(self: Tensor, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]: ...
@overload
def split(self: Tensor, split_size_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]: ...
def split(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Cuts an axis into pieces of one size, or of the listed sizes."""
    return _resolve(
        "split",
        args,
        kwargs,
        lambda split_size, dim=0: shapes.split(self, split_size, dim),
        lambda split_size_or_sections, axis=0: shapes.split(self, split_size_or_sections, axis),
    )


@overload
def gather(self: Tensor, dim: int, index: Tensor) -> Tensor: ...
@overload
def gather(self: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor: ...
def gather(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """With the axis first, one element for each index; with the indices first, NumPy's `take`."""

    def take(input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
        return indexing.gather(self, input_indices, axis, batch_dims)

    if args and isinstance(args[0], Holder):
        return _resolve("gather", args, kwargs, take)
    return _resolve(
        "gather", args, kwargs, lambda dim, index: indexing.gather_elements(self, dim, index), take
    )


@overload
def to(self: Tensor, dtype: Type | None = None, non_blocking: bool = False, copy: bool = False) -> Tensor: ...
@overload
def to(
    self: Tensor,
    device: str | None = None,
    dtype: Type | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor: ...
@overload
def to(self: Tensor, other: Tensor, non_blocking: bool = False, copy: bool = False) -> Tensor: ...
def to(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """This tensor in another dtype, on another device, or like another tensor."""
    x = self._data

    def moved(
        device: Any = None, dtype: Any = None, non_blocking: bool = False, copy: bool = False
    ) -> Tensor:
        if isinstance(device, str):
            target, _, index = device.partition(":")
            device = devices.resolve(target, int(index) if index else None)
        return wrap(torch.Tensor.to(x, device or x.device, torch_dtype(dtype, x.dtype), non_blocking, copy))

    def like(other: Tensor, non_blocking: bool = False, copy: bool = False) -> Tensor:
        return moved(other._data.device, other.dtype, non_blocking, copy)

    if args and isinstance(args[0], Type):
        args = (None, *args)
    return _resolve("to", args, kwargs, like if args and isinstance(args[0], Holder) else moved, like)
