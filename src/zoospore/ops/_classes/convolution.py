"""Convolutions, and other operators on the cells of each window."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.nn import convolution, patches, windows
from zoospore._eager.operators.nn.windows import Sizes, channels_first, in_format
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _Convolution(Primitive):
    #: MindSpore's number for cross-correlation.
    _mode = 1

    def __init__(
        self,
        rank: int,
        out_channel: int,
        kernel_size: Sizes,
        mode: int,
        pad_mode: str,
        pad: Sizes,
        stride: Sizes,
        dilation: Sizes,
        group: int,
        data_format: str,
    ) -> None:
        super().__init__()
        self._window = windows.sliding(self.name, rank, kernel_size, stride, pad_mode, pad, dilation)
        self.out_channel = checks.integer(self.name, "out_channel", out_channel, 1)
        self.mode = checks.one_of(self.name, "mode", mode, [self._mode])
        self.kernel_size, self.pad_mode = self._window.kernel, self._window.mode
        self.pad = tuple([cells for pair in self._window.pads for cells in pair])
        self.stride, self.dilation = (1, 1, *self._window.stride), (1, 1, *self._window.dilation)
        self.group = checks.integer(self.name, "group", group, 1)
        self.data_format = windows.check_format(self.name, data_format, rank)

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        x, weight = channels_first(x, self.data_format), channels_first(weight, self.data_format)
        return in_format(convolution.convolve(self._window, x, weight, None, self.group), self.data_format)


class Conv2D(_Convolution):
    """Cross-correlation of images. With NHWC, the weight has its channels last too."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: Sizes,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            2, out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._convolve(x, weight)


class Conv3D(_Convolution):
    """Cross-correlation of volumes."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: Sizes,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        group: int = 1,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(
            3, out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._convolve(x, weight)


class DepthwiseConv2dNative(_Convolution):
    """Convolves each channel with `channel_multiplier` filters of its own."""

    _mode = 3

    def __init__(
        self,
        channel_multiplier: int,
        kernel_size: Sizes,
        mode: int = 3,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        group: int = 1,
    ) -> None:
        super().__init__(
            2, channel_multiplier, kernel_size, mode, pad_mode, pad, stride, dilation, group, "NCHW"
        )
        self.channel_multiplier = channel_multiplier

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return convolution.depthwise(self._window, x, weight)


class Conv2DBackpropInput(_Convolution):
    """The gradient of `Conv2D` for an input of shape `input_size`. `pad_list` replaces the mode's padding."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: Sizes,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        pad_list: Sequence[int] | None = None,
        mode: int = 1,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            2, out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )
        self.pad_list = pad_list
        if pad_list and any(pad_list):
            self._window = windows.sliding(self.name, 2, kernel_size, stride, "pad", pad_list, dilation)

    def __call__(self, dout: Tensor, weight: Tensor, input_size: Any) -> Tensor:
        dout, weight = channels_first(dout, self.data_format), channels_first(weight, self.data_format)
        sizes = windows.sizes_in(self.name, input_size, self.data_format)
        return in_format(
            convolution.convolve_transposed(self._window, dout, weight, None, self.group, 0, sizes),
            self.data_format,
        )


class Conv2DTranspose(Conv2DBackpropInput):
    """The transpose of `Conv2D`, which gives images of shape `input_size`."""


class Conv3DTranspose(_Convolution):
    """The transpose of `Conv3D`."""

    def __init__(
        self,
        in_channel: int,
        out_channel: int,
        kernel_size: Sizes,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        group: int = 1,
        output_padding: Sizes = 0,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(
            3, out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )
        self.in_channel = checks.integer(self.name, "in_channel", in_channel, 1)
        self.output_padding = convolution.check_output_padding(self._window, output_padding)

    def __call__(self, dout: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        dout, weight = channels_first(dout, self.data_format), channels_first(weight, self.data_format)
        return in_format(
            convolution.convolve_transposed(
                self._window, dout, weight, bias, self.group, self.output_padding
            ),
            self.data_format,
        )


class Dilation2D(Primitive):
    """Grey-scale dilation, with one filter for each channel."""

    def __init__(
        self, stride: Sizes, dilation: Sizes, pad_mode: str = "SAME", data_format: str = "NCHW"
    ) -> None:
        super().__init__()
        self._window = windows.sliding(self.name, 2, 1, stride, pad_mode, 0, dilation)
        self.stride, self.dilation, self.pad_mode = stride, dilation, pad_mode.upper()
        self.data_format = windows.check_format(self.name, data_format, 2)

    def __call__(self, x: Tensor, filter: Tensor) -> Tensor:
        x, filter = channels_first(x, self.data_format), channels_first(filter, self.data_format)
        return in_format(patches.dilate(self._window, x, filter), self.data_format)


class Im2Col(Primitive):
    """The windows of images, with the axes (batch, channel, cell, window)."""

    def __init__(self, ksizes: Sizes, strides: Sizes = 1, dilations: Sizes = 1, pads: Sizes = 0) -> None:
        super().__init__()
        self._window = windows.sliding(self.name, 2, ksizes, strides, "pad", pads, dilations)
        self.ksizes, self.strides, self.dilations, self.pads = ksizes, strides, dilations, pads

    def __call__(self, x: Tensor) -> Tensor:
        return patches.columns(self._window, x)


class Col2Im(Primitive):
    """Adds the windows that `Im2Col` gives into images of `output_size`."""

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        windows.sliding(self.name, 2, kernel_size, stride, "pad", padding, dilation)
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def __call__(self, x: Tensor, output_size: Any) -> Tensor:
        return patches.col2im(x, output_size, self.kernel_size, self.dilation, self.padding, self.stride)


class ExtractImagePatches(Primitive):
    """The cells of each window of NCHW images, as channels."""

    def __init__(self, ksizes: Sizes, strides: Sizes, rates: Sizes, padding: str = "VALID") -> None:
        super().__init__()
        self._window = windows.sliding(self.name, 2, ksizes, strides, padding, 0, rates)
        self.ksizes, self.strides, self.rates, self.padding = ksizes, strides, rates, padding.upper()

    def __call__(self, input_x: Tensor) -> Tensor:
        return patches.extract(self._window, input_x)


class ExtractVolumePatches(Primitive):
    """The cells of each window of NCDHW volumes, as channels."""

    def __init__(self, kernel_size: Sizes, strides: Sizes, padding: str) -> None:
        super().__init__()
        self._window = windows.sliding(self.name, 3, kernel_size, strides, padding)
        self.kernel_size, self.strides, self.padding = kernel_size, strides, padding.upper()

    def __call__(self, input_x: Tensor) -> Tensor:
        return patches.extract(self._window, input_x)
