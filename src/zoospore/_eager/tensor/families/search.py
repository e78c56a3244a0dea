"""Methods that search and sort."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from zoospore._core import checks, staging
from zoospore._core.holder import Holder
from zoospore._core.notices import warn_once
from zoospore._eager.operators.math import counting, reduction, search, sorting
from zoospore._eager.operators.math.elementwise import Number, Operand
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.methods import method, resolve

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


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
        if where is None or (hasattr(initial, "ndim") and initial.ndim):
            raise TypeError(f"For '{name}', 'initial' must be a number, and 'where' a bool or a Tensor.")
        form = pair if checks.flag(name, "return_indices", return_indices) else values
        return form(self, axis, keepdims, initial=initial, where=where)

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
    """The largest values: alone with `axis=`, paired with their positions with `dim=`.

    Name the argument. As in MindSpore, `x.max(1)` gives the pair in eager mode but the values alone in graph
    mode. `x.max()` gives the largest of all.

    Args:
        dim: the axis, for the pair.
        keepdim: whether `dim` stays, with size one.
        axis: an axis or a tuple of axes; by default all.
        keepdims: whether `axis` stays, with size one.
        initial: a number that takes part in each maximum.
        where: a bool Tensor that says which elements count. It needs `initial`.
        return_indices: whether to give the pair for `axis` too.

    Returns:
        A Tensor without those axes, or the pair `(values, indices)` with int64 indices.

    Examples:
        >>> x = Tensor([[1, 7], [5, 2]])
        >>> print(x.max(), x.max(axis=1), *x.max(dim=1))
        7 [7 5] [7 5] [1 0]
    """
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


def argmax_with_value(self: Tensor, axis: int | None = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
    """The largest values and their positions."""
    return search.max(self, axis, keep_dims)


def argmin_with_value(self: Tensor, axis: int | None = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
    """The smallest values and their positions."""
    return search.min(self, axis, keep_dims)


@overload
def sort(
    self: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]: ...
@overload
def sort(self: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]: ...
def sort(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The sorted values and their int32 positions. Ties keep their order."""
    return resolve(
        "sort",
        args,
        kwargs,
        lambda dim=-1, descending=False, stable=False: sorting.sort(self, dim, descending),
        lambda axis=-1, descending=False: sorting.sort(self, axis, descending),
    )


@overload
def argsort(self: Tensor, axis: int = -1, descending: bool = False) -> Tensor: ...
@overload
def argsort(self: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor: ...
def argsort(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The int32 positions that sort the tensor. Ties keep their order whatever `stable` says."""
    return resolve(
        "argsort",
        args,
        kwargs,
        lambda dim=-1, descending=False, stable=False: sorting.argsort(self, dim, descending),
        lambda axis=-1, descending=False: sorting.argsort(self, axis, descending),
    )


@overload
def topk(
    self: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]: ...
@overload
def topk(
    self: Tensor, k: int, dim: None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]: ...
def topk(
    self: Tensor, k: int, dim: int | None = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values in order, with int32 positions."""
    return sorting.topk(self, k, dim, largest, sorted)


def searchsorted(self: Tensor, v: Operand, side: str = "left", sorter: Tensor | None = None) -> Tensor:
    """The int32 positions at which `v` keeps this tensor sorted."""
    return search.searchsorted(self, v, out_int32=True, side=side, sorter=sorter)


class SearchMethods(Holder):
    __slots__ = ()

    argmax = argmax
    argmax_with_value = argmax_with_value
    argmin = argmin
    argmin_with_value = argmin_with_value
    argsort = argsort
    argwhere = method(search.argwhere)
    max = max
    min = min
    msort = method(sorting.msort)
    nonzero = method(search.nonzero)
    searchsorted = searchsorted
    sort = sort
    top_k = method(sorting.top_k)
    topk = topk
    unique = method(counting.sorted_unique)
    unique_consecutive = method(counting.unique_consecutive)
    unique_with_pad = method(counting.unique_with_pad)
