"""New arrays: copies, constants, random samples and matrices of a pattern."""

from __future__ import annotations

from typing import Any

import torch

from zoospore._core import checks
from zoospore._core.dtypes import float32, int32, is_integral
from zoospore._core.holder import Holder, wrap
from zoospore._eager.operators.random import sampling
from zoospore._eager.operators.shape import arrangement, creation, diagonals, grids, shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, DType, Shape, as_array, dtype_of, payload


def asarray(a: ArrayLike, dtype: DType = None) -> Tensor:
    """A Tensor; the same one, if it has the dtype. Python data gets 32 bits."""
    found = payload(a, None if dtype is None else dtype_of(dtype)._torch)
    return a if type(a) is Tensor and a._data is found else wrap(found)


def array(obj: ArrayLike, dtype: DType = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """`asarray` with memory of its own, and with leading axes added up to `ndmin`."""
    made = asarray(obj, dtype)
    if copy and isinstance(obj, Holder):
        made = creation.clone(made)
    missing = checks.integer("array", "ndmin", ndmin) - made.ndim
    return shapes.reshape(made, (1,) * missing + made.shape) if missing > 0 else made


def asfarray(a: ArrayLike, dtype: DType = float32) -> Tensor:
    """`asarray` in a float dtype, which is float32 if `dtype` is no float."""
    return asarray(a, float32 if is_integral(dtype_of(dtype)._torch) else dtype_of(dtype))


def copy(a: ArrayLike) -> Tensor:
    return array(a)


def zeros(shape: Shape, dtype: DType = float32) -> Tensor:
    """A new Tensor of zeros.

    Args:
        shape: the shape, as an int or a tuple or list of ints.
        dtype: a dtype or its name. The default is float32, not NumPy's float64.

    Returns:
        A Tensor of that shape and dtype.

    Examples:
        >>> print(ms.numpy.zeros(3), ms.numpy.zeros((1, 2), "int32"))
        [0. 0. 0.] [[0 0]]
    """
    return creation.filled("zeros", shape, 0, dtype_of(dtype)._torch)


def ones(shape: Shape, dtype: DType = float32) -> Tensor:
    """A new Tensor of ones.

    Args:
        shape: the shape, as an int or a tuple or list of ints.
        dtype: a dtype or its name. The default is float32, not NumPy's float64.

    Returns:
        A Tensor of that shape and dtype.

    Examples:
        >>> print(ms.numpy.ones(3), ms.numpy.ones((1, 2), "int32"))
        [1. 1. 1.] [[1 1]]
    """
    return creation.filled("ones", shape, 1, dtype_of(dtype)._torch)


def empty(shape: Shape, dtype: DType = float32) -> Tensor:
    """An array to be overwritten. It holds zeros."""
    return creation.filled("empty", shape, 0, dtype_of(dtype)._torch)


def full(shape: Shape, fill_value: ArrayLike, dtype: DType = None) -> Tensor:
    """`fill_value` broadcast to `shape`, by default in its own dtype."""
    fill = asarray(fill_value, dtype)
    return creation.filled("full", shape, fill, fill._data.dtype)


def _like(operator: str, model: ArrayLike, value: Any, dtype: DType, shape: Shape | None) -> Tensor:
    x = as_array(model)
    size = x.shape if shape is None else shape
    return creation.filled(operator, size, value, dtype_of(dtype, x.dtype)._torch, x._data.device)


def zeros_like(a: ArrayLike, dtype: DType = None, shape: Shape | None = None) -> Tensor:
    """Zeros in the shape of another array.

    Args:
        a: a Tensor, a number, or nested lists or tuples. Python numbers count as 32-bit.
        dtype: a dtype or its name; by default that of `a`.
        shape: a shape to use in place of that of `a`.

    Returns:
        A new Tensor.

    Examples:
        >>> x = ms.numpy.zeros_like([4, 5, 6])
        >>> print(x, x.dtype)
        [0 0 0] Int32
    """
    return _like("zeros_like", a, 0, dtype, shape)


def ones_like(a: ArrayLike, dtype: DType = None, shape: Shape | None = None) -> Tensor:
    return _like("ones_like", a, 1, dtype, shape)


def empty_like(prototype: ArrayLike, dtype: DType = None, shape: Shape | None = None) -> Tensor:
    return _like("empty_like", prototype, 0, dtype, shape)


def full_like(a: ArrayLike, fill_value: ArrayLike, dtype: DType = None, shape: Shape | None = None) -> Tensor:
    return _like("full_like", a, fill_value, dtype, shape)


def rand(*shape: Shape, dtype: DType = float32) -> Tensor:
    """Uniform in [0, 1). With no shape it is a vector of one sample."""
    return sampling.rand(*(shape or (1,)), dtype=dtype_of(dtype))


def randn(*shape: Shape, dtype: DType = float32) -> Tensor:
    """Standard normal. With no shape it is a vector of one sample."""
    return sampling.randn(*(shape or (1,)), dtype=dtype_of(dtype))


def randint(
    minval: int, maxval: int | None = None, shape: Shape | None = None, dtype: DType = int32
) -> Tensor:
    """Uniform integers in `[minval, maxval)`, or below `minval` if it comes alone."""
    low, high = (0, minval) if maxval is None else (minval, maxval)
    wanted = dtype_of(dtype, int32)
    if not is_integral(wanted._torch):
        raise ValueError(f"For 'randint', 'dtype' must be an integer type, but got {wanted}.")
    size = checks.integers("randint", "shape", 1 if shape is None else shape, 0)
    return sampling.randint(low, high, size, dtype=wanted)


def _diagonal_numbers(operator: str, rows: int, columns: int | None) -> torch.Tensor:
    """For each cell of a matrix, how far above the main diagonal it lies."""
    height, width = checks.integers(operator, "shape", (rows, rows if columns is None else columns), 0)
    return creation.arange(width)._data - creation.arange(height)._data[:, None]


def eye(N: int, M: int | None = None, k: int = 0, dtype: DType = float32) -> Tensor:
    """Ones on the diagonal `k`."""
    if checks.integer("eye", "k", k) == 0:
        return creation.eye(N, M, dtype_of(dtype))
    return wrap((_diagonal_numbers("eye", N, M) == k).to(dtype_of(dtype)._torch))


def identity(n: int, dtype: DType = float32) -> Tensor:
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DType = float32) -> Tensor:
    """Ones on and below the diagonal `k`."""
    return wrap((_diagonal_numbers("tri", N, M) <= checks.integer("tri", "k", k)).to(dtype_of(dtype)._torch))


def _matrices(m: ArrayLike) -> Tensor:
    x = as_array(m)
    return shapes.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


def tril(m: ArrayLike, k: int = 0) -> Tensor:
    """Zeroes what lies above a diagonal. A vector is each row of a square matrix."""
    return arrangement.tril(_matrices(m), k)


def triu(m: ArrayLike, k: int = 0) -> Tensor:
    """Zeroes what lies below a diagonal. A vector is each row of a square matrix."""
    return arrangement.triu(_matrices(m), k)


def diag(v: ArrayLike, k: int = 0) -> Tensor:
    return diagonals.diag_either_way(as_array(v), k)


def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    return diagonals.diagflat(as_array(v), k)


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return diagonals.diagonal(as_array(a), offset, axis1, axis2)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """The first `N` powers of a vector as columns, in its dtype."""
    base = as_array(x)
    powers = creation.cast(grids.vander(base, N), base.dtype)
    return arrangement.fliplr(powers) if increasing else powers
