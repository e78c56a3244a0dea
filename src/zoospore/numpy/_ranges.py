"""Evenly spaced values, windows, and grids of coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import checks
from zoospore._core.dtypes import float32, float64, int32, int64
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import search, signals
from zoospore._eager.operators.shape import creation, grids, shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, DType, as_array, cast, dtype_of, is_number, payload


def arange(start: Any, stop: Any = None, step: Any = None, dtype: DType = None) -> Tensor:
    """The values `start`, `start + step` and so on, up to but without `stop`.

    Args:
        start: the first value. If it is the only argument, it is the limit, and the first value is 0.
        stop: the limit.
        step: the distance between values; 1 by default.
        dtype: a dtype or its name. By default it is int32, or float32 if an argument is a float or a Tensor.

    Returns:
        A vector of `ceil((stop - start) / step)` values, which is empty if `step` leads away from `stop`.

    Examples:
        >>> x = ms.numpy.arange(2, 10, 3)
        >>> print(x, x.dtype)
        [2 5 8] Int32
    """
    stride = 1 if step is None else step
    if dtype is not None or any(bound is not None and not is_number(bound) for bound in (start, stop, step)):
        return creation.arange(start, stop, stride, dtype=dtype_of(dtype))
    values = creation.arange(start, stop, stride)
    return cast(values, int32) if values.dtype is int64 else values


def _interval(
    operator: str, start: ArrayLike, stop: ArrayLike, num: int, endpoint: bool
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, int]:
    """The two ends in float64, the numbers of the samples along a new first axis, and the count of steps."""
    first, last = payload(start, torch.float64), payload(stop, torch.float64)
    rank = len(checks.broadcast(operator, first.shape, last.shape))
    count = checks.integer(operator, "num", num, 0)
    numbers = torch.arange(count, dtype=torch.float64, device=first.device).reshape(count, *[1] * rank)
    return first, last, numbers, count - 1 if endpoint else count


def _placed(samples: torch.Tensor, dtype: DType, axis: int) -> Tensor:
    return shapes.moveaxis(cast(wrap(samples), dtype_of(dtype)), 0, axis)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType = None,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced values along a new axis, float32 by default; with `retstep`, also their spacing."""
    first, last, numbers, steps = _interval("linspace", start, stop, num, endpoint)
    step = (last - first) / max(steps, 1)
    samples = _placed(torch.where(numbers == max(steps, 1), last, first + numbers * step), dtype, axis)
    if not retstep:
        return samples
    spacing = cast(wrap(step), samples.dtype if samples.is_floating_point() else float32)
    return samples, spacing if steps > 0 else math.nan


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DType = None,
    axis: int = 0,
) -> Tensor:
    """`base` raised to evenly spaced powers."""
    powers = linspace(start, stop, num, endpoint, dtype=float64)
    return _placed(payload(base, torch.float64) ** powers._data, dtype, axis)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType = None,
    axis: int = 0,
) -> Tensor:
    """Values from `start` to `stop`, each the same multiple of the one before."""
    first, last, numbers, steps = _interval("geomspace", start, stop, num, endpoint)
    # In powers of ten the usual progressions are exact, which matters for integer dtypes.
    samples = first * 10 ** (numbers * (last / first).log10() / max(steps, 1))
    return _placed(torch.where(numbers == max(steps, 1), last, samples), dtype, axis)


def _window(operator: str, kernel: Callable[..., Tensor], length: int) -> Tensor:
    return kernel(max(checks.integer(operator, "M", length), 0), periodic=False, dtype=float32)


def bartlett(M: int) -> Tensor:
    return _window("bartlett", signals.bartlett_window, M)


def blackman(M: int) -> Tensor:
    return _window("blackman", signals.blackman_window, M)


def hamming(M: int) -> Tensor:
    return _window("hamming", signals.hamming_window, M)


def hanning(M: int) -> Tensor:
    return _window("hanning", signals.hann_window, M)


def meshgrid(*xi: ArrayLike, sparse: bool = False, indexing: str = "xy") -> list[Tensor]:
    """Each vector along an axis of its own, and unless `sparse` repeated along the others."""
    axes = list(range(len(xi)))
    if checks.one_of("meshgrid", "indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = reversed(axes[:2])
    lines = []
    for vector, axis in zip(map(payload, xi), axes, strict=True):
        lines.append(vector.reshape([vector.numel() if a == axis else 1 for a in range(len(xi))]))
    if sparse or not lines:
        return [wrap(line) for line in lines]
    return [
        wrap(grid.clone(memory_format=torch.contiguous_format)) for grid in torch.broadcast_tensors(*lines)
    ]


class Grid:
    """Coordinates from a subscript of slices. An imaginary step counts points, and includes the stop."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, keys: slice | tuple[slice, ...]) -> Any:
        if not isinstance(keys, tuple):
            return self._line(keys)
        lines = [self._line(key) for key in keys]
        dtype = int32 if all(line.dtype is int32 for line in lines) else float32
        found = meshgrid(*[cast(line, dtype) for line in lines], sparse=self._sparse, indexing="ij")
        return found if self._sparse else as_array(found)

    @staticmethod
    def _line(key: slice) -> Tensor:
        if not isinstance(key, slice):
            raise TypeError(f"A grid is indexed by slices, but got {key!r}.")
        start = 0 if key.start is None else key.start
        if isinstance(key.step, complex):
            return as_array(linspace(start, key.stop, int(abs(key.step))))
        return arange(start, key.stop, key.step)


mgrid, ogrid = Grid(sparse=False), Grid(sparse=True)


def indices(dimensions: Sequence[int], dtype: DType = int32, sparse: bool = False) -> list[Tensor]:
    """The coordinates of each element of an array of that shape, as one grid for each axis."""
    sizes = checks.integers("indices", "dimensions", dimensions, 0)
    lines = [arange(size, dtype=dtype) for size in sizes]
    return meshgrid(*lines, sparse=sparse, indexing="ij")


def ix_(*args: ArrayLike) -> tuple[Tensor, ...]:
    """Indices that select the cross product of the vectors. A mask stands for its true positions."""
    vectors = []
    for vector in map(as_array, args):
        checks.rank("ix_", vector._data, 1)
        is_mask = vector._data.dtype is torch.bool
        vectors.append(cast(search.argwhere(vector), int32) if is_mask else vector)
    return tuple(meshgrid(*vectors, sparse=True, indexing="ij"))


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """The coordinates of the main diagonal."""
    size = checks.integer("diag_indices", "n", n, 0)
    return tuple([arange(size) for _ in range(checks.integer("diag_indices", "ndim", ndim, 0))])


def _triangle(kernel: Callable[..., Tensor], n: float, k: float, m: float | None) -> tuple[Tensor, ...]:
    """As in NumPy, the arguments may be whole floats."""
    given = n, n if m is None else m, k
    whole = [int(each) if isinstance(each, float) and each.is_integer() else each for each in given]
    return shapes.unstack(kernel(*whole, dtype=int32))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    return _triangle(grids.tril_indices, n, k, m)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    return _triangle(grids.triu_indices, n, k, m)


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    matrix = payload(arr)
    checks.rank("tril_indices_from", matrix, 2)
    return tril_indices(matrix.shape[0], k, matrix.shape[1])


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    matrix = payload(arr)
    checks.rank("triu_indices_from", matrix, 2)
    return triu_indices(matrix.shape[0], k, matrix.shape[1])
