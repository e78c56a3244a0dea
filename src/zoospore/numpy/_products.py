"""Sums of products: matrix products, norms, convolutions and covariances. Mixed dtypes are promoted."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.holder import wrap
from zoospore._eager.operators.linalg import contractions, matrix_functions, norms, products
from zoospore._eager.operators.math import arithmetic, statistics
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.shape import shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import (
    ArrayLike,
    DType,
    as_array,
    as_floats,
    as_wide_floats,
    cast,
    common,
    common_arrays,
    dtype_of,
    members,
    optional,
    payload,
)
from zoospore.numpy._shaping import concatenate


def matmul(x1: ArrayLike, x2: ArrayLike, dtype: DType = None) -> Tensor:
    return cast(products.matmul(*common_arrays(x1, x2)), dtype)


def dot(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Sums products over the last axis of `a` and the last but one of `b`. A scalar just multiplies."""
    x, y = common_arrays(a, b)
    return contractions.dot(x, y) if x.ndim and y.ndim else arithmetic.mul(x, y)


def inner(a: ArrayLike, b: ArrayLike) -> Tensor:
    return contractions.inner(*common_arrays(a, b))


def outer(a: ArrayLike, b: ArrayLike) -> Tensor:
    return contractions.outer(*map(shapes.ravel, common_arrays(a, b)))


def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    return contractions.kron(*common_arrays(a, b))


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Tensor:
    x, y = common_arrays(a, b)
    if isinstance(axes, tuple | list):
        axes = tuple([checks.integers("tensordot", "axes", side) for side in axes])
    return contractions.tensor_dot(x, y, axes)


def multi_dot(arrays: Sequence[ArrayLike]) -> Tensor:
    """A chain of matrix products in the cheapest order. The first and the last factor may be vectors."""
    factors = common_arrays(*members("multi_dot", arrays))
    if len(factors) < 2:
        raise ValueError("For 'multi_dot', at least two arrays are needed.")
    if len(factors) == 2:
        return dot(*factors)
    for at, factor in enumerate(factors):
        checks.rank("multi_dot", factor._data, *((1, 2) if at in (0, len(factors) - 1) else (2,)))
    rows, columns = (factors[end].shape[end] if factors[end].ndim == 2 else 1 for end in (0, -1))
    sizes = [rows, *[factor.shape[0] for factor in factors[1:]], columns]

    @cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The multiplications that `factors[start:stop]` need, and where the last product divides them."""
        costs = (
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + sizes[start] * sizes[cut] * sizes[stop], cut)
            for cut in range(start + 1, stop)
        )
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Tensor:
        cut = cheapest(start, stop)[1]
        return factors[start] if cut == start else products.matmul(product(start, cut), product(cut, stop))

    return product(0, len(factors))


def matrix_power(a: ArrayLike, n: int) -> Tensor:
    return matrix_functions.matrix_power(as_floats(a) if n < 0 else as_array(a), n)


def trace(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType = None) -> Tensor:
    wanted = None if dtype is None else dtype_of(dtype)
    return contractions.diagonal_sum(as_array(a), offset, axis1, axis2, wanted)


def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """Cross products. A vector of two lies in the plane, and two of those give the third component only."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = common(a, b)
    x, y = (v.movedim(shapes.axis_of("cross", v, along), -1) for v, along in ((x, axisa), (y, axisb)))
    lengths = x.shape[-1], y.shape[-1]
    if not set(lengths) <= {2, 3}:
        raise ValueError(f"For 'cross', the vectors must have 2 or 3 components, but have {lengths}.")
    shape = (*checks.broadcast("cross", x.shape[:-1], y.shape[:-1]), 3)
    x, y = ((v if v.shape[-1] == 3 else functional.pad(v, (0, 1))).expand(shape) for v in (x, y))
    result = contractions.cross(wrap(x), wrap(y), -1)
    return wrap(result._data[..., 2]) if lengths == (2, 2) else shapes.moveaxis(result, -1, axisc)


def norm(x: ArrayLike, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return norms.norm(as_wide_floats(x), ord, axis, bool(keepdims))


def _sequences(operator: str, a: ArrayLike, v: ArrayLike) -> list[torch.Tensor]:
    found = [torch.atleast_1d(each) for each in common(a, v)]
    for each in found:
        checks.rank(operator, each, 1)
        if not each.shape[0]:
            raise ValueError(f"For '{operator}', the sequences must not be empty.")
    return found


def _sliding_dot(operator: str, longer: torch.Tensor, window: torch.Tensor, mode: str) -> torch.Tensor:
    reach = window.shape[0] - 1
    margins = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    padded = functional.pad(longer, margins[checks.one_of(operator, "mode", mode, margins)])
    return products.product(operator, functional.conv1d, padded[None, None], window[None, None])[0, 0]


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Tensor:
    """The convolution of two vectors: all of it, as much as the longer one, or where they overlap wholly."""
    shorter, longer = sorted(_sequences("convolve", a, v), key=lambda x: x.shape[0])
    return wrap(_sliding_dot("convolve", longer, shorter.flip(0), mode))


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Tensor:
    """`sum(a[n + k] * conj(v[n]))` for each lag `k`, as floats."""
    for each in (a, v):
        checks.rank("correlate", payload(each), 1)
    x, y = map(promotion.as_float, _sequences("correlate", a, v))
    y = shapes.conjugated(wrap(y))._data
    if x.shape[0] < y.shape[0]:
        return wrap(_sliding_dot("correlate", y, x, mode).flip(0))
    return wrap(_sliding_dot("correlate", x, y, mode))


def _variables(m: ArrayLike, rowvar: bool) -> Tensor:
    x = as_wide_floats(m)._data
    checks.rank("cov", x, 0, 1, 2)
    return wrap(x.T if x.ndim == 2 and not rowvar and x.shape[0] != 1 else torch.atleast_2d(x))


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    dtype: DType = None,
) -> Tensor:
    """The covariance of the rows of `m` and `y`, or of their columns."""
    rows = concatenate([_variables(each, rowvar) for each in ([m] if y is None else [m, y])])
    correction = int(not bias) if ddof is None else ddof
    found = statistics.cov(
        rows,
        correction=correction,
        fweights=optional(fweights),
        aweights=None if aweights is None else as_floats(aweights),
    )
    return cast(found, dtype)


def corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, dtype: DType = None) -> Tensor:
    """Pearson's correlation coefficients."""
    covariance = cov(x, y, rowvar)._data
    if not covariance.ndim:
        return cast(wrap(covariance / covariance), dtype)
    deviations = covariance.diagonal().sqrt()
    scaled = covariance / deviations / deviations[:, None]
    return cast(wrap(scaled if scaled.is_complex() else scaled.clamp(-1, 1)), dtype)
