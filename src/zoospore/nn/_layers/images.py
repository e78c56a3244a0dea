"""Convolution and pooling layers."""

import math
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._kernels import windows
from zoospore._kernels.windows import Sizes
from zoospore._tensor.tensor import Tensor
from zoospore.nn._layers.basic import weight_for


class ImageLayer(Cell):
    """A layer that takes its channels first or last. Kernels take them first."""

    def __init__(self, data_format: str) -> None:
        super().__init__()
        self.format = checks.one_of(type(self).__name__, "data_format", data_format, ("NCHW", "NHWC"))

    def _channels_first(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2) if self.format == "NHWC" and x.ndim == 4 else x

    def _as_given(self, y: Tensor) -> Tensor:
        return y.permute(0, 2, 3, 1) if self.format == "NHWC" and y.ndim == 4 else y


class Conv2d(ImageLayer):
    """A 2-d convolution. By default it pads to keep the size and has no bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCHW",
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__(data_format)
        sizes = checks.integers(
            "Conv2d", "in_channels, out_channels and group", (in_channels, out_channels, group), 1
        )
        self.in_channels, self.out_channels, self.group = sizes
        if in_channels % group or out_channels % group:
            raise ValueError(f"For 'Conv2d', 'group' ({group}) must divide {in_channels} and {out_channels}.")
        self.kernel_size = checks.per_axis("Conv2d", "kernel_size", kernel_size, 2)
        self.stride = checks.per_axis("Conv2d", "stride", stride, 2)
        self.dilation = checks.per_axis("Conv2d", "dilation", dilation, 2)
        self.pad_mode, self.padding = windows.check_padding("Conv2d", pad_mode, padding)[0], padding
        self.has_bias, self.weight_init, self.bias_init = has_bias, weight_init, bias_init
        depth = in_channels // group
        window = (*self.kernel_size, depth) if data_format == "NHWC" else (depth, *self.kernel_size)
        self.weight = weight_for("weight", weight_init, (out_channels, *window), math.prod(window), dtype)
        self.bias = (
            weight_for("bias", bias_init, (out_channels,), math.prod(window), dtype) if has_bias else None
        )

    def construct(self, x: Tensor) -> Tensor:
        x, weight = self._channels_first(x), self._channels_first(self.weight)
        return self._as_given(
            windows.conv2d(
                x, weight, self.bias, self.stride, self.pad_mode, self.padding, self.dilation, self.group
            )
        )

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}, "
            f"padding={self.padding}, dilation={self.dilation}, group={self.group}, "
            f"has_bias={self.has_bias}, weight_init={self.weight_init}, bias_init={self.bias_init}, "
            f"format={self.format}"
        )


class _Pool(ImageLayer):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes,
        pad_mode: str,
        padding: Sizes,
        ceil_mode: bool,
        data_format: str,
    ) -> None:
        super().__init__(data_format)
        name = type(self).__name__
        checks.per_axis(name, "kernel_size", kernel_size, 2)
        checks.per_axis(name, "stride", stride, 2)
        self.pad_mode = windows.check_padding(name, pad_mode, padding)[0].upper()
        self.kernel_size, self.stride, self.padding, self.ceil_mode = kernel_size, stride, padding, ceil_mode

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class MaxPool2d(_Pool):
    """The maximum of each window. The stride defaults to 1, not to the window's size."""

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode, data_format)
        self.dilation, self.return_indices = dilation, return_indices

    def construct(self, x: Tensor) -> Any:
        values, positions = windows.max_pool(
            self._channels_first(x),
            self.kernel_size,
            self.stride,
            self.pad_mode,
            self.padding,
            self.dilation,
            self.ceil_mode,
        )
        return (
            (self._as_given(values), self._as_given(positions()))
            if self.return_indices
            else self._as_given(values)
        )


class AvgPool2d(_Pool):
    """The mean of each window. The stride defaults to 1, not to the window's size."""

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode, data_format)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def construct(self, x: Tensor) -> Tensor:
        settings = self.pad_mode, self.padding, self.ceil_mode, self.count_include_pad, self.divisor_override
        return self._as_given(
            windows.avg_pool(self._channels_first(x), self.kernel_size, self.stride, *settings)
        )
