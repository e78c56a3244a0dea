"""Convolution, pooling and resizing with PyTorch's signatures."""

from typing import Any

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn import adaptive_pooling, convolution, pooling, resizing
from zoospore._eager.operators.nn.adaptive_pooling import OutputSize
from zoospore._eager.operators.nn.resizing import Factors
from zoospore._eager.operators.nn.windows import Sizes
from zoospore._eager.tensor.tensor import Tensor


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation of sequences. `padding` is a number of cells, 'same' or 'valid'."""
    window = convolution.torch_style("conv1d", 1, stride, padding, dilation)
    return convolution.convolve(window, input, weight, bias, groups)


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """`conv1d` of (time, batch, channel), with a weight of (width, input channel, output channel)."""
    x, w = unwrap("conv_tbc", input), unwrap("conv_tbc", weight, "weight")
    checks.rank("conv_tbc", x, 3)
    checks.rank("conv_tbc", w, 3)
    y = conv1d(wrap(x.permute(1, 2, 0)), wrap(w.permute(2, 1, 0)), bias, padding=pad)
    return wrap(y._data.permute(2, 0, 1).contiguous())


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation of images. `padding` is a number of cells, 'same' or 'valid'."""
    window = convolution.torch_style("conv2d", 2, stride, padding, dilation)
    return convolution.convolve(window, input, weight, bias, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation of volumes. `padding` is a number of cells, 'same' or 'valid'."""
    window = convolution.torch_style("conv3d", 3, stride, padding, dilation)
    return convolution.convolve(window, input, weight, bias, groups)


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window. The stride defaults to the window's size."""
    window = pooling.tiling("avg_pool1d", 1, kernel_size, stride, padding)
    return pooling.avg_pool(window, input, ceil_mode, count_include_pad)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window. The stride defaults to the window's size."""
    window = pooling.tiling("avg_pool2d", 2, kernel_size, stride, padding)
    return pooling.avg_pool(window, input, ceil_mode, count_include_pad, divisor_override)


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window. The stride defaults to the window's size."""
    window = pooling.tiling("avg_pool3d", 3, kernel_size, stride, padding)
    return pooling.avg_pool(window, input, ceil_mode, count_include_pad, divisor_override)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window. The stride defaults to the window's size."""
    return pooling.max_pool2d(input, kernel_size, stride, padding, dilation, return_indices, ceil_mode)


def adaptive_max_pool1d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """The maxima of `output_size` bins that cover the last axis."""
    return adaptive_pooling.adaptive_max_pool("adaptive_max_pool1d", 1, input, output_size, return_indices)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Any = None,
) -> Tensor:
    """Puts the maxima of `max_pool2d` back where `indices` say, among zeros."""
    return adaptive_pooling.max_unpool2d(input, indices, kernel_size, stride, padding, output_size)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resizes the axes after the batch and the channels, to a size or by a factor.

    Args:
        input: a Tensor of shape `(N, C, W)`, `(N, C, H, W)` or `(N, C, D, H, W)`.
        size: the new size, as one int or one for each of those axes. Give this or `scale_factor`.
        scale_factor: one factor, or one for each of those axes. The new size is `floor(old * factor)`.
        mode: 'nearest', 'nearest-exact' or 'area' for any of the shapes; 'linear' for one axis, 'bilinear' or
            'bicubic' for two, 'trilinear' for three. 'bicubic' is sharper here than in `ops.interpolate`.
        align_corners: for the linear and cubic modes, whether the centres of the corner cells coincide. By
            default the outer edges of the old and new images do.
        recompute_scale_factor: whether to place the new cells by the ratio of the rounded sizes, not by
            `scale_factor`.

    Returns:
        A Tensor of shape `(N, C, *size)`.

    Examples:
        >>> x = Tensor([[[0.0, 4.0]]])
        >>> print(mint.nn.functional.interpolate(x, scale_factor=2.0))
        [[[0. 0. 4. 4.]]]
        >>> print(mint.nn.functional.interpolate(x, size=4, mode="linear"))
        [[[0. 1. 3. 4.]]]
    """
    return resizing.resize(
        "interpolate",
        input,
        size,
        scale_factor,
        mode,
        align_corners,
        recompute_scale_factor,
        like_torch=True,
    )


def upsample(
    input: Tensor,
    size: Any = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """`interpolate` by its older name."""
    return interpolate(input, size, scale_factor, mode, align_corners)
