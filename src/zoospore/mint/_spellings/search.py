"""Searching, sorting and counting with PyTorch's parameters. Positions are int64."""

from typing import Any, overload

import torch

from zoospore._core.holder import wrap
from zoospore._eager.operators.math import arithmetic, counting, reduction, search, sorting
from zoospore._eager.tensor.tensor import Tensor


@overload
def max(input: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def max(input: Tensor, other: Tensor) -> Tensor: ...
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:  # type: ignore[misc]
    """The largest value; those along an axis, with their positions; or the larger of two Tensors.

    Args:
        input: a Tensor. A NaN counts as the largest.
        dim: the axis, or None for all. A Tensor here is `other`.
        keepdim: whether that axis stays, with size one. It needs a `dim`.
        other: a Tensor to compare with element by element, as `mint.maximum` does.

    Returns:
        Without `dim`, a 0-d Tensor. With it, the pair `(values, indices)`, where an index is the int64
        position of the first largest value. With `other`, a Tensor of the broadcast shape.

    Examples:
        >>> x = Tensor([[1, 7], [5, 2]])
        >>> values, indices = mint.max(x, 1)
        >>> print(mint.max(x), values, indices)
        7 [7 5] [1 0]
    """
    if other is not None or isinstance(dim, Tensor):
        return arithmetic.maximum(input, dim if other is None else other)
    if dim is None and keepdim:
        raise TypeError("For 'max', 'keepdim' needs a 'dim'.")
    return reduction.amax(input) if dim is None else search.max(input, dim, keepdim)


@overload
def min(input: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def min(input: Tensor, other: Tensor) -> Tensor: ...
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:  # type: ignore[misc]
    """The smallest value; those along `dim`, with their positions; or the smaller of two tensors."""
    if other is not None or isinstance(dim, Tensor):
        return arithmetic.minimum(input, dim if other is None else other)
    if dim is None and keepdim:
        raise TypeError("For 'min', 'keepdim' needs a 'dim'.")
    return reduction.amin(input) if dim is None else search.min(input, dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first smallest value."""
    return wrap(search.position("argmin", torch.argmin, input, dim, keepdim))


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    """The sorted values and their positions. Ties keep their order whatever `stable` says."""
    return sorting.ordered("sort", input, dim, descending)


def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The positions that sort the input. Ties keep their order whatever `stable` says."""
    return sorting.ordered("argsort", input, dim, descending)[1]


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values along an axis, with their positions.

    Args:
        input: a Tensor.
        k: how many to take, up to the size of the axis.
        dim: the axis.
        largest: False takes the smallest.
        sorted: has no effect; the results are always in order, and of equal values the first comes first.

    Returns:
        The pair `(values, indices)`, both with size `k` on that axis. The indices are int64.

    Examples:
        >>> print(*mint.topk(Tensor([3, 9, 1, 7]), 2))
        [9 7] [1 3]
    """
    return sorting.top(input, k, dim, largest)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in equal bins from `min` to `max`, in the input's dtype."""
    return counting.histc(input, bins, min, max).astype(input.dtype)
