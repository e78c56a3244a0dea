"""Convolution layers. By default they pad to keep the size, and have no bias."""

import math
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import convolution, windows
from zoospore._eager.operators.nn.windows import Sizes, channels_first, in_format
from zoospore._eager.tensor.initializers import HeUniform, Uniform, initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


def weight_shape(
    layer: str, in_channels: int, out_channels: int, group: int, kernel: tuple[int, ...], transposed: bool
) -> tuple[int, ...]:
    """The shape with the channels first."""
    checks.integer(layer, "in_channels", in_channels, 1)
    checks.integer(layer, "out_channels", out_channels, 1)
    if in_channels % checks.integer(layer, "group", group, 1) or out_channels % group:
        raise ValueError(f"For '{layer}', the groups ({group}) must divide {in_channels} and {out_channels}.")
    whole, divided = (in_channels, out_channels) if transposed else (out_channels, in_channels)
    return int(whole), int(divided // group), *kernel


def default_initializers(shape: tuple[int, ...]) -> tuple[HeUniform, Uniform]:
    """For the weight and the bias: both uniform within `1 / sqrt(fan_in)`."""
    return HeUniform(math.sqrt(5)), Uniform(1 / math.sqrt(math.prod(shape[1:])))


class _Conv(Cell):
    _rank: int
    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        pad_mode: str,
        padding: Sizes,
        dilation: Sizes,
        group: int,
        has_bias: bool,
        weight_init: Any,
        bias_init: Any,
        data_format: str,
        dtype: Type,
    ) -> None:
        super().__init__()
        checks.flag(type(self).__name__, "has_bias", has_bias)
        name = type(self).__name__
        self._window = window = windows.sliding(
            name, self._rank, kernel_size, stride, pad_mode, padding, dilation
        )
        # A 1-d layer describes itself, and keeps its weight, as a 2-d one that is one cell high.
        height = (1,) if self._rank == 1 else ()
        self.kernel_size, self.stride = height + window.kernel, height + window.stride
        self.dilation, self.pad_mode = height + window.dilation, window.mode
        self.padding = (0, 0, *window.pads[0]) if height else padding
        self.in_channels, self.out_channels, self.group = in_channels, out_channels, group
        self.data_format = self.format = windows.check_format(name, data_format, len(self.kernel_size))
        shape = weight_shape(name, in_channels, out_channels, group, self.kernel_size, self._transposed)
        if data_format[1] != "C":
            shape = shape[0], *shape[2:], shape[1]
        if height and isinstance(weight_init, Tensor) and weight_init.ndim == 3:
            weight_init = weight_init[:, :, None]
        usual_weight, usual_bias = default_initializers(shape)
        self.has_bias, self.bias_add = has_bias, ops.BiasAdd()
        self.weight_init = usual_weight if weight_init is None else weight_init
        self.bias_init = usual_bias if bias_init is None and has_bias else bias_init
        self.weight = Parameter(initializer(self.weight_init, shape, dtype), "weight")
        self.bias = (
            Parameter(initializer(self.bias_init, (out_channels,), dtype), "bias") if has_bias else None
        )

    def construct(self, x: Tensor) -> Tensor:
        x, weight = channels_first(x, self.data_format), channels_first(self.weight, self.data_format)
        return in_format(self._convolve(x, weight), self.data_format)

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        kernel = convolution.convolve_transposed if self._transposed else convolution.convolve
        return kernel(self._window, x, weight, self.bias, self.group)

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}, "
            f"padding={self.padding}, dilation={self.dilation}, group={self.group}, "
            f"has_bias={self.has_bias}, weight_init={self.weight_init}, bias_init={self.bias_init}, "
            f"format={self.data_format}"
        )


class Conv1d(_Conv):
    """Slides trained filters along sequences. By default it pads to keep the length, and has no bias.

    `y[n, o, i] = sum(weight[o, c, 0, k] * x[n, c, i * stride + k *
    dilation])` over `c` and `k`, of the padded `x`. As in MindSpore, `weight` has four axes: (out_channels,
    in_channels / group, 1, kernel_size).

    Args:
        in_channels, out_channels: the channels of the input and of the output.
        kernel_size, stride: the length of a filter, and of its steps.
        pad_mode: "same" pads with zeros so that each size becomes `ceil(size / stride)`, "valid" does not
            pad, and "pad" uses `padding`.
        padding: the zeros at each end, for `pad_mode="pad"` only.
        dilation: the distance between the kernel's cells.
        group: the channels form this many groups, each with filters of its own. It must divide both counts.
        has_bias: whether to add a trained `bias` to each output channel.
        weight_init, bias_init: what `initializer` takes. None is uniform within `1 / sqrt(fan_in)`.
        dtype: that of the Parameters.

    Inputs:
        x: (N, in_channels, L).

    Outputs:
        (N, out_channels, L_out). Unless the mode is "same", `L_out = (L + 2 * padding - dilation *
        (kernel_size - 1) - 1) // stride + 1`.

    Examples:
        >>> nn.Conv1d(1, 1, 3, weight_init="ones")(Tensor([[[1.0, 2.0, 3.0, 4.0]]])).tolist()
        [[[3.0, 6.0, 9.0, 7.0]]]
    """

    _rank = 1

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
        dtype: Type = dtypes.float32,
    ) -> None:
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings, "NCHW", dtype)


class Conv2d(_Conv):
    """Slides trained filters over images. By default it pads to keep the size, and has no bias.

    `y[n, o, i, j] = sum(weight[o, c, p, q] * x[n, c, i * stride + p * dilation, j * stride + q *
    dilation])` over `c`, `p` and `q`, of the padded `x`. `weight` is (out_channels, in_channels / group,
    *kernel_size). A subclass that computes its own weight can call `self.conv2d` and `self.bias_add`.

    Args:
        in_channels, out_channels: the channels of the input and of the output.
        kernel_size, stride: the size of a filter, and of its steps: an int or (height, width).
        pad_mode: "same" pads with zeros so that each size becomes `ceil(size / stride)`, "valid" does not
            pad, and "pad" uses `padding`.
        padding: an int or (top, bottom, left, right), for `pad_mode="pad"` only.
        dilation: the distance between the kernel's cells.
        group: the channels form this many groups, each with filters of its own. It must divide both counts.
        has_bias: whether to add a trained `bias` to each output channel.
        weight_init, bias_init: what `initializer` takes. None is uniform within `1 / sqrt(fan_in)`.
        data_format: "NCHW", or "NHWC" for the channels last in the input, the output and `weight`.
        dtype: that of the Parameters.

    Inputs:
        x: (N, in_channels, H, W).

    Outputs:
        (N, out_channels, H_out, W_out). Unless the mode is "same", `H_out = (H + top + bottom - dilation *
        (kernel_size - 1) - 1) // stride + 1`, and `W_out` likewise.

    Examples:
        >>> images = ops.ones((1, 3, 8, 8))
        >>> nn.Conv2d(3, 16, 3)(images).shape
        (1, 16, 8, 8)
        >>> nn.Conv2d(3, 16, 3, stride=2, pad_mode="valid")(images).shape
        (1, 16, 3, 3)
    """

    _rank = 2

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
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings, data_format, dtype)
        self.conv2d = ops.Conv2D(
            out_channels, kernel_size, 1, pad_mode, padding, stride, dilation, group, data_format
        )


class Conv3d(_Conv):
    """`Conv2d` with a third axis, for volumes. By default it pads to keep the size, and has no bias.

    Args:
        in_channels, out_channels: the channels of the input and of the output.
        kernel_size, stride: the size of a filter, and of its steps: an int or (depth, height, width).
        pad_mode: "same" pads with zeros so that each size becomes `ceil(size / stride)`, "valid" does not
            pad, and "pad" uses `padding`.
        padding: an int or (front, back, top, bottom, left, right), for `pad_mode="pad"` only.
        dilation: the distance between the kernel's cells.
        group: the channels form this many groups, each with filters of its own. It must divide both counts.
        has_bias: whether to add a trained `bias` to each output channel.
        weight_init, bias_init: what `initializer` takes. None is uniform within `1 / sqrt(fan_in)`.
        data_format: "NCDHW", or "NDHWC" for the channels last.
        dtype: that of the Parameters.

    Inputs:
        x: (N, in_channels, D, H, W).

    Outputs:
        (N, out_channels, D_out, H_out, W_out), with each size as in `Conv2d`.

    Examples:
        >>> nn.Conv3d(1, 4, 3, stride=(1, 2, 2))(ops.ones((1, 1, 5, 6, 6))).shape
        (1, 4, 5, 3, 3)
    """

    _rank = 3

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
        data_format: str = "NCDHW",
        dtype: Type = dtypes.float32,
    ) -> None:
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings, data_format, dtype)


class Conv1dTranspose(_Conv):
    """The transpose of `Conv1d`. By default it multiplies the length by the stride."""

    _rank, _transposed = 1, True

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
        dtype: Type = dtypes.float32,
    ) -> None:
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings, "NCHW", dtype)


class Conv2dTranspose(_Conv):
    """Enlarges images by the transpose of `Conv2d`: each pixel adds a scaled filter to the output.

    `weight` is (in_channels, out_channels / group, *kernel_size). By default there is no bias.

    Args:
        in_channels, out_channels: the channels of the input and of the output.
        kernel_size, stride: the size of a filter, and of its steps in the output: an int or (height, width).
        pad_mode: "same" multiplies each size by the stride, "valid" keeps all that the filters reach, and
            "pad" cuts `padding` off.
        padding: an int or (top, bottom, left, right), for `pad_mode="pad"` only.
        output_padding: rows and columns of zeros to add at the bottom and the right, for `pad_mode="pad"`
            only.
        dilation: the distance between the kernel's cells.
        group: the channels form this many groups, each with filters of its own. It must divide both counts.
        has_bias: whether to add a trained `bias` to each output channel.
        weight_init, bias_init: what `initializer` takes. None is uniform within `1 / sqrt(fan_in)`.
        dtype: that of the Parameters.

    Inputs:
        x: (N, in_channels, H, W).

    Outputs:
        (N, out_channels, H_out, W_out). In the mode "pad", `H_out = (H - 1) * stride - top - bottom +
        dilation * (kernel_size - 1) + 1 + output_padding`.

    Examples:
        >>> nn.Conv2dTranspose(1, 1, 2, stride=2, weight_init="ones")(Tensor([[[[1.0, 2.0]]]])).tolist()
        [[[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]]
    """

    _rank, _transposed = 2, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Type = dtypes.float32,
    ) -> None:
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings, "NCHW", dtype)
        self.output_padding = output_padding
        self._extra = convolution.check_output_padding(self._window, output_padding)

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        y = convolution.convolve_transposed(self._window, x, weight, self.bias, self.group)
        return convolution.zero_extended(y, self._extra)


class Conv3dTranspose(_Conv):
    """The transpose of `Conv3d`. By default it multiplies each size by the stride."""

    _rank, _transposed = 3, True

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
        output_padding: Sizes = 0,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: Type = dtypes.float32,
    ) -> None:
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings, data_format, dtype)
        self.output_padding = convolution.check_output_padding(self._window, output_padding)

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        return convolution.convolve_transposed(
            self._window, x, weight, self.bias, self.group, self.output_padding
        )
