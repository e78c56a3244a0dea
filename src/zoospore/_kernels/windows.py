"""Convolution and pooling, with MindSpore's padding modes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, unwrap_optional, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

Sizes = int | Sequence[int]
Pads = list[tuple[int, int]]


def check_padding(operator: str, pad_mode: str, padding: Sizes) -> tuple[str, Pads]:
    """The mode in lower case, and the explicit (before, after) cells for height and width."""
    mode = checks.one_of(operator, "pad_mode", str(pad_mode).lower(), ("valid", "same", "pad"))
    cells = checks.integers(operator, "padding", padding, 0)
    if len(cells) not in (1, 2, 4):
        raise ValueError(f"For '{operator}', 'padding' must be 1, 2 or 4 ints, but got {padding}.")
    if mode != "pad" and any(cells):
        raise ValueError(f"For '{operator}', padding={padding} needs pad_mode='pad', but it is {pad_mode!r}.")
    return mode, [(cells[0], cells[1]), (cells[2], cells[3])] if len(cells) == 4 else [
        (c, c) for c in (cells * 2)[:2]
    ]


def _pads(
    operator: str,
    x: torch.Tensor,
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    pad_mode: str,
    padding: Sizes,
) -> Pads:
    mode, pads = check_padding(operator, pad_mode, padding)
    for at, size in enumerate(x.shape[-2:]):
        window = dilation[at] * (kernel[at] - 1) + 1
        if mode == "same":
            total = max((-(-size // stride[at]) - 1) * stride[at] + window - size, 0)
            pads[at] = total // 2, total - total // 2
        if size + sum(pads[at]) < window:
            raise ValueError(f"For '{operator}', a window of {window} does not fit shape {tuple(x.shape)}.")
    return pads


def _padded(x: torch.Tensor, pads: Pads, value: float = 0) -> torch.Tensor:
    return functional.pad(x, [*pads[1], *pads[0]], value=value)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation of NCHW images. 'same' puts an odd cell of padding at the end."""
    x, w = unwrap("conv2d", input), unwrap("conv2d", weight, "weight")
    b = unwrap_optional("conv2d", bias, "bias")
    checks.rank("conv2d", x, 4)
    checks.rank("conv2d", w, 4)
    checks.same_dtype("conv2d", checks.floating("conv2d", x), w, b)
    if x.shape[1] != w.shape[1] * groups:
        raise RuntimeError(
            f"For 'conv2d', the weight expects {w.shape[1] * groups} input channels, "
            f"but the input has shape {tuple(x.shape)}."
        )
    steps, gaps = (
        checks.per_axis("conv2d", "stride", stride, 2),
        checks.per_axis("conv2d", "dilation", dilation, 2),
    )
    pads = _pads("conv2d", x, w.shape[2:], steps, gaps, pad_mode, padding)
    if any(before != after for before, after in pads):
        x, pads = _padded(x, pads), [(0, 0)] * 2
    return wrap(torch.conv2d(x, w, b, steps, [before for before, _ in pads], gaps, groups))


def _is_native(pads: Pads, kernel: Sequence[int]) -> bool:
    """Whether torch's pooling can apply this padding itself."""
    return all(before == after and 2 * before <= k for (before, after), k in zip(pads, kernel, strict=True))


def max_pool(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes,
    pad_mode: str,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> tuple[Tensor, Callable[[], Tensor]]:
    """The maximum of each window, and a function that gives its position in the unpadded image."""
    x = unwrap("max_pool2d", input)
    checks.rank("max_pool2d", x, 3, 4)
    kernel = checks.per_axis("max_pool2d", "kernel_size", kernel_size, 2)
    steps = checks.per_axis("max_pool2d", "stride", stride, 2)
    gaps = checks.per_axis("max_pool2d", "dilation", dilation, 2)
    pads, width = _pads("max_pool2d", x, kernel, steps, gaps, pad_mode, padding), x.shape[-1]
    native = _is_native(pads, kernel)
    if not native:
        x = _padded(x, pads, torch.iinfo(x.dtype).min if is_integral(x.dtype) else -math.inf)
    cells = [before * native for before, _ in pads]
    values, found = functional.max_pool2d_with_indices(x, kernel, steps, cells, gaps, ceil_mode)

    def positions() -> Tensor:
        if native:
            return wrap(found)
        return wrap((found // x.shape[-1] - pads[0][0]) * width + found % x.shape[-1] - pads[1][0])

    return wrap(values), positions


def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The maximum of each window. The stride defaults to the window's size."""
    values, positions = max_pool(x, kernel_size, stride or kernel_size, "pad", padding, dilation, ceil_mode)
    return (values, positions()) if return_indices else values


def avg_pool(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes,
    pad_mode: str,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    """The mean of each window. Cells that 'same' adds never count."""
    x = checks.floating("avg_pool2d", unwrap("avg_pool2d", input))
    checks.rank("avg_pool2d", x, 3, 4)
    kernel = checks.per_axis("avg_pool2d", "kernel_size", kernel_size, 2)
    steps = checks.per_axis("avg_pool2d", "stride", stride, 2)
    pads = _pads("avg_pool2d", x, kernel, steps, (1, 1), pad_mode, padding)
    counted = count_include_pad and pad_mode.lower() != "same"
    if _is_native(pads, kernel):
        cells = [before for before, _ in pads]
        return wrap(functional.avg_pool2d(x, kernel, steps, cells, ceil_mode, counted, divisor or None))

    def average(image: torch.Tensor) -> torch.Tensor:
        return functional.avg_pool2d(_padded(image, pads), kernel, steps, 0, ceil_mode, True, divisor or None)

    return wrap(average(x) if counted or divisor else average(x) / average(x.new_ones(1, *x.shape[-2:])))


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
    return avg_pool(
        input_x, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad, divisor_override
    )
