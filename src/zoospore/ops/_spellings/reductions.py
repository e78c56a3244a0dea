"""Further spellings of reductions and differences."""

from zoospore._core.dtypes import Type, bool_
from zoospore._core.holder import dtype_of
from zoospore._eager.operators.math import cumulative, reduction
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.tensor import Tensor


def reduce_sum(x: Tensor, axis: Axes = ()) -> Tensor:
    """The sum over some axes or all, in the input's dtype.

    Args:
        x: a Tensor. Narrow integers can overflow here; `ops.sum` adds them up in int64.
        axis: an axis or a tuple of axes. The empty tuple means all.

    Returns:
        A Tensor without those axes.

    Examples:
        >>> x = Tensor([[1, 2], [3, 4]])
        >>> print(ops.reduce_sum(x), ops.reduce_sum(x, 1))
        10 [3 7]
    """
    return reduction.sum(x, axis, dtype=x.dtype)


def reduce_mean(x: Tensor, axis: Axes = ()) -> Tensor:
    """The mean."""
    return reduction.mean(x, axis)


def reduce_max(x: Tensor, axis: Axes = ()) -> Tensor:
    """The largest value."""
    return reduction.amax(x, axis)


def reduce_min(x: Tensor, axis: Axes = ()) -> Tensor:
    """The smallest value."""
    return reduction.amin(x, axis)


def cumsum(x: Tensor, axis: int, dtype: Type | None = None) -> Tensor:
    """Running sums, in the input's dtype unless `dtype` says otherwise. Bools add up in int32."""
    own = dtype_of("cumsum", x)
    return cumulative.cumsum(
        x, axis, own if dtype is None and own is not bool_ and not x.is_floating_point() else dtype
    )


def diff_ext(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """The differences of neighbours, taken `n` times, after `prepend` and `append` are joined on."""
    return cumulative.diff(input, n, dim, prepend, append)
