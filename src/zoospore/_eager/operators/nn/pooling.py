"""The maximum, mean and p-norm of sliding windows."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.holder import wrap
from zoospore._core.shapes import are_known, are_surely_equal
from zoospore._eager.operators.nn.windows import (
    REMEMBERED,
    Pads,
    Sizes,
    Window,
    channels_first,
    images,
    in_format,
    lowest,
    padded,
    sliding,
)

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


_MAXIMUM: dict[int, Any] = {2: functional.max_pool2d_with_indices, 3: functional.max_pool3d_with_indices}
_MEAN: dict[int, Any] = {2: functional.avg_pool2d, 3: functional.avg_pool3d}


def _as_rows(window: Window) -> Window:
    """A 1-d window for sequences that have become images one cell high."""
    operator, kernel, stride, dilation, mode, pads = window
    return Window(operator, (1, *kernel), (1, *stride), (1, *dilation), mode, ((0, 0), *pads))


@lru_cache(REMEMBERED)
def _rounding(window: Window, sizes: tuple[int, ...], pads: Pads, counts: tuple[int, ...]) -> bool | None:
    befores = [before for before, _ in pads]
    if not are_known(befores) or any(2 * n > cells for n, cells in zip(befores, window.kernel, strict=True)):
        return None
    even = [(before, before) for before in befores]
    alike = (ceil for ceil in (False, True) if are_surely_equal(window.counts(sizes, even, ceil), counts))
    return next(alike, None)


def _native_rounding(
    window: Window, sizes: tuple[int, ...], pads: Pads, counts: tuple[int, ...]
) -> bool | None:
    """The `ceil_mode` with which torch, padding both ends alike, finds the same windows; None if neither."""
    return (_rounding if are_known(sizes) else _rounding.__wrapped__)(window, sizes, pads, counts)


def _is_whole_open_image(window: Window, sizes: tuple[int, ...]) -> bool:
    """torch's pools need the number of a window's cells, and so would serve one size of image only."""
    is_whole = not are_known(sizes) and are_surely_equal(window.kernel, sizes) and max(window.dilation) == 1
    return is_whole and window.mode != "same" and not any(map(any, window.pads))


def _first(x: torch.Tensor, counts: tuple[int, ...]) -> torch.Tensor:
    """Leaves out a last window that starts in the padding."""
    if not are_surely_equal(x.shape[-len(counts) :], counts):
        for axis, count in enumerate(counts, -len(counts)):
            x = x.narrow(axis, 0, count)
    return x


def _sums_in_16_bits(window: Window, x: torch.Tensor) -> bool:
    """Whether torch's kernel would, be it only in the gradient of windows that overlap."""
    return x.dtype in promotion.HALVES and (window.rank == 3 or x.is_cpu)


def _maxima(window: Window, x: torch.Tensor, ceil_mode: bool, indexed: bool) -> list[torch.Tensor]:
    if window.rank == 1:
        return [each.squeeze(-2) for each in _maxima(_as_rows(window), x.unsqueeze(-2), ceil_mode, indexed)]
    wide = promotion.widened_for_gradient(x) if _sums_in_16_bits(window, x) else x
    lacks_kernel = x.dtype in promotion.WIDE_UNSIGNED or (x.is_cuda and not x.is_floating_point())
    wide = x.double() if lacks_kernel else wide
    if wide is not x:
        values, *rest = _maxima(window, wide, ceil_mode, indexed)
        return [values.to(x.dtype), *rest]
    sizes = tuple(x.shape)[-window.rank :]
    if _is_whole_open_image(window, sizes):
        return [each[..., *[None] * window.rank] for each in x.flatten(-window.rank).max(-1)][: 1 + indexed]
    pads, counts = window.fit(sizes, ceil_mode)

    def pool(image: torch.Tensor, cells: Any, ceil: bool) -> Any:
        settings = window.kernel, window.stride, cells, window.dilation, ceil
        return checks.run(window.operator, _MAXIMUM[window.rank], image, *settings)

    rounding = _native_rounding(window, sizes, pads, counts)
    if rounding is not None:
        return list(pool(x, [before for before, _ in pads], rounding)[: 1 + indexed])
    values, found = (_first(each, counts) for each in pool(padded(x, pads, lowest(x.dtype)), 0, ceil_mode))
    if not indexed:
        return [values]
    positions = padded(torch.arange(math.prod(sizes), device=x.device).reshape(sizes), pads)
    return [values, positions.flatten()[found]]


def max_pool(window: Window, input: Tensor, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """The maximum of each window and, if asked, its flat position in the channel's unpadded image."""
    found = _maxima(window, images(window.operator, input, window.rank), ceil_mode, bool(return_indices))
    return (wrap(found[0]), wrap(found[1])) if return_indices else wrap(found[0])


def max_pool_indexing_samples(window: Window, input: Tensor, data_format: str) -> tuple[Tensor, Tensor]:
    """The maximum of each window, and its int32 position among all the channels of its sample."""
    x = images(window.operator, channels_first(input, data_format), 2)
    values, found = _maxima(window, x, False, True)
    count, height, width = x.shape[-3:]
    channels = torch.arange(count, device=x.device)[:, None, None]
    flat = channels * (height * width) + found if data_format == "NCHW" else found * count + channels
    return in_format(wrap(values), data_format), in_format(wrap(flat.int()), data_format)


def _means(
    window: Window, x: torch.Tensor, ceil_mode: bool, counted: bool, divisor: int | None
) -> torch.Tensor:
    if window.rank == 1:
        return _means(_as_rows(window), x.unsqueeze(-2), ceil_mode, counted, divisor).squeeze(-2)
    if _sums_in_16_bits(window, x):
        return _means(window, x.float(), ceil_mode, counted, divisor).to(x.dtype)
    sizes = tuple(x.shape)[-window.rank :]
    if _is_whole_open_image(window, sizes):
        return x.sum(tuple(range(-window.rank, 0)), True) / (divisor or math.prod(sizes))
    pads, counts = window.fit(sizes, ceil_mode)
    # CUDA's gradient for channels that lie innermost forgets the padding (PyTorch's issue 188344).
    must_pad = window.rank == 2 and not x.is_cpu and any(before != 0 for before, _ in pads)
    if must_pad and x.dtype in promotion.HALVES:
        return _means(window, x.float(), ceil_mode, counted, divisor).to(x.dtype)

    def pool(image: torch.Tensor, cells: Any, ceil: bool, by: int | None) -> torch.Tensor:
        settings = window.kernel, window.stride, cells, ceil, counted, by
        return _first(checks.run(window.operator, _MEAN[window.rank], image, *settings), counts)

    rounding = _native_rounding(window, sizes, pads, counts)
    uneven = rounding is not None and any(type(after) is not int or before != after for before, after in pads)
    # torch's 3-d kernel wants the window to fit the image without its padding.
    cramped = window.rank == 3 and any(size < cells for size, cells in zip(sizes, window.kernel, strict=True))
    if rounding is not None and not (cramped or must_pad or (counted and uneven)):
        return pool(x, [before for before, _ in pads], rounding, divisor)
    if counted or divisor:
        return pool(padded(x, pads), 0, ceil_mode, divisor)
    return pool(padded(x, pads), 0, ceil_mode, 1) / pool(padded(x.new_ones(1, *sizes), pads), 0, ceil_mode, 1)


def avg_pool(
    window: Window,
    input: Tensor,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    """The mean of each window. Cells that 'same' adds can count only in volumes."""
    x = checks.floating(window.operator, images(window.operator, input, window.rank))
    divisor = checks.integer(window.operator, "divisor_override", divisor) if divisor else None
    counted = count_include_pad and (window.mode != "same" or window.rank == 3)
    return wrap(_means(window, x, ceil_mode, counted, divisor))


def tiling(
    operator: str,
    rank: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
) -> Window:
    """A window with explicit padding, whose stride defaults to its size."""
    unset = stride is None or (isinstance(stride, tuple | list) and not stride)
    return sliding(operator, rank, kernel_size, kernel_size if unset else stride, "pad", padding, dilation)


def _lp_pool(window: Window, input: Tensor, norm_type: float, ceil_mode: bool) -> Tensor:
    x = checks.floating(window.operator, images(window.operator, input, window.rank))
    power = checks.number_in(window.operator, "norm_type", norm_type, -math.inf)
    if power == 0:
        raise ValueError(f"For '{window.operator}', 'norm_type' must not be 0.")
    if power == math.inf:
        return wrap(_maxima(window, x, ceil_mode, False)[0])
    total = _means(window, promotion.widened(x) ** power, ceil_mode, True, None) * math.prod(window.kernel)
    if power > 1:
        # The root has no finite derivative at zero, where a window of zeros would get NaN for its gradient.
        empty = total == 0
        return wrap((total.masked_fill(empty, 1) ** (1 / power)).masked_fill(empty, 0).to(x.dtype))
    return wrap((total ** (1 / power)).to(x.dtype))


def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    """The maximum of each window. The stride defaults to the window's size."""
    return max_pool(
        tiling("max_pool2d", 2, kernel_size, stride, padding, dilation), x, ceil_mode, return_indices
    )


def max_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window. The stride defaults to the window's size."""
    return max_pool(
        tiling("max_pool3d", 3, kernel_size, stride, padding, dilation), x, ceil_mode, return_indices
    )


def avg_pool1d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window. The stride defaults to 1."""
    window = tiling("avg_pool1d", 1, kernel_size, stride, padding)
    return avg_pool(window, input_x, ceil_mode, count_include_pad)


def avg_pool2d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    """The mean of each window. The stride defaults to 1."""
    window = tiling("avg_pool2d", 2, kernel_size, stride, padding)
    return avg_pool(window, input_x, ceil_mode, count_include_pad, divisor_override)


def avg_pool3d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    """The mean of each window. The stride defaults to 1."""
    window = tiling("avg_pool3d", 3, kernel_size, stride, padding)
    return avg_pool(window, input_x, ceil_mode, count_include_pad, divisor_override)


def lp_pool1d(
    x: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window."""
    return _lp_pool(tiling("lp_pool1d", 1, kernel_size, stride), x, norm_type, ceil_mode)


def lp_pool2d(
    x: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window."""
    return _lp_pool(tiling("lp_pool2d", 2, kernel_size, stride), x, norm_type, ceil_mode)
