"""Reductions, statistics and running totals."""

from functools import partial

import torch

from zoospore._core import autocast, checks, dtypes
from zoospore._core.holder import dtype_of, unwrap
from zoospore._eager.operators.math import cumulative, reduction, statistics
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class ReduceSum(Primitive):
    """The sum over some axes or all, in the input's dtype.

    Args:
        keep_dims: whether those axes stay, with size one.
        skip_mode: whether an empty `axis` means no axis, so that the input is given back.

    Inputs:
        x: a Tensor. Narrow integers can overflow here; `ops.sum` adds them up in int64.
        axis: an axis, or a tuple or list of axes. The empty tuple means all.

    Outputs:
        A Tensor without those axes.

    Examples:
        >>> x = Tensor([[1, 2], [3, 4]])
        >>> print(ops.ReduceSum()(x), ops.ReduceSum(keep_dims=True)(x, 0))
        10 [[4 6]]
    """

    def __init__(self, keep_dims: bool = False, skip_mode: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)
        self.skip_mode = checks.flag(self.name, "skip_mode", skip_mode)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        if self.skip_mode and axis is not None and not checks.integers("ReduceSum", "axis", axis):
            return x
        return reduction.sum(x, axis, self.keep_dims, dtype=dtype_of(self.name, x))


class ReduceMean(Primitive):
    """The mean over some axes or all.

    Args:
        keep_dims: whether those axes stay, with size one.

    Inputs:
        x: a Tensor.
        axis: an axis, or a tuple or list of axes. The empty tuple means all.

    Outputs:
        A Tensor without those axes, in the dtype of `x`. So the mean of integers is truncated.

    Examples:
        >>> x = Tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> print(ops.ReduceMean()(x), ops.ReduceMean(keep_dims=True)(x, 0))
        2.5 [[2. 3.]]
    """

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.mean(x, axis, self.keep_dims)


class ReduceProd(Primitive):
    """The product, in the input's dtype."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        x = autocast.full(x)
        return reduction.prod(x, axis, self.keep_dims, dtype_of(self.name, x))


class ReduceMax(Primitive):
    """The largest value over some axes or all; NaN if there is one.

    Args:
        keep_dims: whether those axes stay, with size one.

    Inputs:
        x: a Tensor. Equal largest values share the gradient.
        axis: an axis, or a tuple or list of axes. The empty tuple means all.

    Outputs:
        A Tensor without those axes, in the dtype of `x`.

    Examples:
        >>> x = Tensor([[1, 7], [5, 2]])
        >>> print(ops.ReduceMax()(x), ops.ReduceMax(keep_dims=True)(x, 0))
        7 [[5 7]]
    """

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.amax(x, axis, self.keep_dims)


class ReduceMin(Primitive):
    """The smallest value."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.amin(x, axis, self.keep_dims)


class ReduceAll(Primitive):
    """Whether every element is true."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.all(x, axis, self.keep_dims)


class ReduceAny(Primitive):
    """Whether some element is true."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.any(x, axis, self.keep_dims)


class ReduceStd(Primitive):
    """The standard deviation and the mean."""

    def __init__(self, axis: Axes = [], unbiased: bool = True, keep_dims: bool = False) -> None:  # noqa: B006
        super().__init__()
        self.axis = axis
        self.unbiased = checks.flag(self.name, "unbiased", unbiased)
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return reduction.std_mean(input_x, self.axis, self.unbiased, self.keep_dims)


class CountNonZero(Primitive):
    """How many elements are not zero, as int64."""

    def __init__(self, dims: Axes = None) -> None:
        super().__init__()
        self.dims = dims

    def __call__(self, x: Tensor) -> Tensor:
        return reduction.count_nonzero(x, self.dims, False, dtypes.int64)


class Median(Primitive):
    """The middle values and their positions. With `global_median` there is one, and its position is 0."""

    def __init__(
        self, global_median: bool = False, axis: int = 0, keep_dims: bool = False, ignore_nan: bool = False
    ) -> None:
        super().__init__()
        self.global_median = checks.flag(self.name, "global_median", global_median)
        self.axis = axis
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)
        self.ignore_nan = checks.flag(self.name, "ignore_nan", ignore_nan)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.global_median:
            return statistics.overall_median(x, self.ignore_nan), Tensor(0)
        return (statistics.nanmedian if self.ignore_nan else statistics.median)(x, self.axis, self.keep_dims)


class Quantile(Primitive):
    """The values that the fractions `q` of the elements lie below."""

    def __init__(self, dim: int | None = None, keep_dims: bool = False, ignore_nan: bool = False) -> None:
        super().__init__()
        self.dim = dim
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)
        self.ignore_nan = checks.flag(self.name, "ignore_nan", ignore_nan)

    def __call__(self, input: Tensor, q: float | Tensor) -> Tensor:
        quantile = statistics.nanquantile if self.ignore_nan else statistics.quantile
        return quantile(input, q, self.dim, self.keep_dims)


class NthElement(Primitive):
    """Element `n` of the last axis once it is sorted, in descending order if `reverse`."""

    def __init__(self, reverse: bool = False) -> None:
        super().__init__()
        self.reverse = checks.flag(self.name, "reverse", reverse)

    def __call__(self, input: Tensor, n: int | Tensor) -> Tensor:
        return statistics.nth_element(input, n, self.reverse)


class _Running(Primitive):
    """`exclusive` leaves each element out of its own total, and `reverse` starts from the far end."""

    def __init__(self, exclusive: bool = False, reverse: bool = False) -> None:
        super().__init__()
        self.exclusive = checks.flag(self.name, "exclusive", exclusive)
        self.reverse = checks.flag(self.name, "reverse", reverse)


class CumSum(_Running):
    """Running sums, in the input's dtype."""

    def __call__(self, input: Tensor, axis: int) -> Tensor:
        input = autocast.full(input)
        running = partial(cumulative.cumsum, dtype=dtype_of(self.name, input))
        return cumulative.directed("CumSum", running, input, axis, 0, self.exclusive, self.reverse)


class CumProd(_Running):
    """Running products."""

    def __call__(self, x: Tensor, axis: int) -> Tensor:
        return cumulative.directed("CumProd", cumulative.cumprod, x, axis, 1, self.exclusive, self.reverse)


class CumulativeLogsumexp(_Running):
    """`log(cumsum(exp(x)))`. With `exclusive` it begins with the lowest finite value of the dtype."""

    def __call__(self, x: Tensor, axis: int | Tensor) -> Tensor:
        lowest = torch.finfo(checks.floating(self.name, unwrap(self.name, x)).dtype).min
        return cumulative.directed(
            self.name, cumulative.logcumsumexp, x, axis, lowest, self.exclusive, self.reverse
        )


class Cummax(Primitive):
    """The largest values so far, and their int64 positions."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return cumulative.cummax(input, self.axis)


class Cummin(Primitive):
    """The smallest values so far, and their int32 positions."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return cumulative.cummin(input, self.axis)
