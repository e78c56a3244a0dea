"""Pooling to a given size, and the inverse of max pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.pooling import tiling
from zoospore._eager.operators.nn.windows import Sizes, Window, images

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


#: None or -1 for an axis keeps its size.
OutputSize = int | Sequence[int | None]

_MEAN: dict[int, Any] = {
    1: functional.adaptive_avg_pool1d,
    2: functional.adaptive_avg_pool2d,
    3: functional.adaptive_avg_pool3d,
}
_MAXIMUM: dict[int, Any] = {
    1: functional.adaptive_max_pool1d_with_indices,
    2: functional.adaptive_max_pool2d_with_indices,
    3: functional.adaptive_max_pool3d_with_indices,
}


def check_output_size(operator: str, output_size: Any, rank: int) -> tuple[int, ...]:
    """One size for each axis, with -1 for those that stay."""
    if isinstance(output_size, tuple | list):
        output_size = [-1 if size is None else size for size in output_size]
    sizes = checks.per_axis(operator, "output_size", output_size, rank, -1)
    if 0 in sizes:
        raise ValueError(f"For '{operator}', 'output_size' must be positive, but got {output_size}.")
    return sizes


def _adaptive(operator: str, kernels: dict[int, Any], rank: int, input: Tensor, output_size: Any) -> Any:
    x = images(operator, input, rank)
    if rank < 3:
        checks.floating(operator, x)
    wide = x.double() if is_integral(x.dtype) else promotion.widened(x)
    wanted = check_output_size(operator, output_size, rank)
    sizes = [old if new < 0 else new for old, new in zip(x.shape[-rank:], wanted, strict=True)]
    found = checks.run(operator, kernels[rank], wide, sizes)
    if wide is x:
        return found
    return found.to(x.dtype) if kernels is _MEAN else (found[0].to(x.dtype), found[1])


def adaptive_max_pool(operator: str, rank: int, input: Tensor, output_size: Any, return_indices: bool) -> Any:
    """The maximum of each bin and, if asked, its flat position in the channel's image."""
    values, positions = _adaptive(operator, _MAXIMUM, rank, input, output_size)
    return (wrap(values), wrap(positions)) if return_indices else wrap(values)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of `output_size` bins that cover the last axis."""
    return wrap(_adaptive("adaptive_avg_pool1d", _MEAN, 1, input, output_size))


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of `output_size` bins that cover the last two axes."""
    return wrap(_adaptive("adaptive_avg_pool2d", _MEAN, 2, input, output_size))


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of `output_size` bins that cover the last three axes."""
    return wrap(_adaptive("adaptive_avg_pool3d", _MEAN, 3, input, output_size))


def adaptive_max_pool1d(input: Tensor, output_size: OutputSize) -> Any:
    """The maxima of `output_size` bins that cover the last axis."""
    return adaptive_max_pool("adaptive_max_pool1d", 1, input, output_size, False)


def adaptive_max_pool2d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """The maxima of `output_size` bins that cover the last two axes."""
    return adaptive_max_pool("adaptive_max_pool2d", 2, input, output_size, return_indices)


def adaptive_max_pool3d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """The maxima of `output_size` bins that cover the last three axes. The indices are int32."""
    values, positions = _adaptive("adaptive_max_pool3d", _MAXIMUM, 3, input, output_size)
    return (wrap(values), wrap(positions.int())) if return_indices else wrap(values)


def _unpooled_sizes(window: Window, counts: Sequence[int], output_size: Any) -> Sequence[int]:
    usual = [
        (count - 1) * step - sum(pads) + cells
        for count, step, pads, cells in zip(counts, window.stride, window.pads, window.kernel, strict=True)
    ]
    given = () if output_size is None else checks.integers(window.operator, "output_size", output_size, 1)
    sizes = given[-window.rank :] or usual
    if len(sizes) != window.rank or any(
        size < 1 or abs(size - near) > step
        for size, near, step in zip(sizes, usual, window.stride, strict=True)
    ):
        raise ValueError(
            f"For '{window.operator}', the output's size must be positive and within a stride of "
            f"{tuple(usual)}, but got {tuple(sizes)}."
        )
    return sizes


def max_unpool(window: Window, input: Tensor, indices: Tensor, output_size: Any) -> Tensor:
    """Zeros, with each value at its flat position in the channel's image."""
    operator, rank = window.operator, window.rank
    x, positions = (
        images(operator, input, rank),
        checks.indices(operator, unwrap(operator, indices, "indices")),
    )
    if x.shape != positions.shape:
        raise ValueError(
            f"For '{operator}', the indices must have the input's shape {tuple(x.shape)}, "
            f"but got {tuple(positions.shape)}."
        )
    sizes = _unpooled_sizes(window, x.shape[-rank:], output_size)
    values = (x.long() if x.dtype in promotion.WIDE_UNSIGNED else x).flatten(-rank)
    blank = values.new_zeros(*x.shape[:-rank], math.prod(sizes))
    filled = checks.run(operator, blank.scatter, -1, positions.flatten(-rank), values)
    return wrap(filled.reshape(*x.shape[:-rank], *sizes).to(x.dtype))


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the maxima of a 1-d pooling back where `indices` say, among zeros."""
    return max_unpool(
        tiling("max_unpool1d", 1, kernel_size, stride or None, padding), x, indices, output_size
    )


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the maxima of a 2-d pooling back where `indices` say, among zeros."""
    return max_unpool(
        tiling("max_unpool2d", 2, kernel_size, stride or None, padding), x, indices, output_size
    )


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the maxima of a 3-d pooling back where `indices` say, among zeros."""
    return max_unpool(
        tiling("max_unpool3d", 3, kernel_size, stride or None, padding), x, indices, output_size
    )
