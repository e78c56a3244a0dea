"""Methods that describe how values are distributed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from zoospore._core.holder import Holder
from zoospore._eager.operators.math import counting, reduction, statistics
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.methods import method, resolve

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _dispersion(
    kernel: Callable[..., Tensor], self: Tensor, args: tuple[object, ...], kwargs: dict[str, object]
) -> Tensor:
    def like_torch(dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
        return kernel(self, dim, correction, keepdim)

    result: Tensor = resolve(
        kernel.__name__,
        args,
        kwargs,
        lambda axis=None, ddof=0, keepdims=False: kernel(self, axis, ddof, keepdims),
        like_torch,
    )
    return result


@overload
def std(self: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor: ...
@overload
def std(self: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor: ...
def std(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The standard deviation. By default it divides by n, but by n - 1 in the form with `dim=`."""
    return _dispersion(reduction.std, self, args, kwargs)


@overload
def var(self: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor: ...
@overload
def var(self: Tensor, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor: ...
def var(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The variance. By default it divides by n, but by n - 1 in the form with `dim=`."""
    return _dispersion(reduction.var, self, args, kwargs)


@overload
def median(self: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def median(self: Tensor, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
def median(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The middle values along an axis, by default the last, and their positions."""
    return resolve(
        "median",
        args,
        kwargs,
        lambda axis=-1, keepdims=False: statistics.median(self, axis, keepdims),
        lambda dim=-1, keepdim=False: statistics.median(self, dim, keepdim),
    )


def histc(self: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the whole range if the two are equal."""
    return counting.histc(self, bins, min, max)


class StatisticsMethods(Holder):
    __slots__ = ()

    bincount = method(counting.bincount)
    cov = method(statistics.cov)
    histc = histc
    kthvalue = method(statistics.kthvalue)
    median = median
    nanmedian = method(statistics.nanmedian)
    nanquantile = method(statistics.nanquantile)
    quantile = method(statistics.quantile)
    std = std
    var = var
