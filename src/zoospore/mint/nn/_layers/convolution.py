"""Convolution layers, which by default do not pad and have a bias."""

from collections.abc import Sequence
from typing import cast

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import convolution, windows
from zoospore._eager.operators.nn.windows import Sizes, Window
from zoospore._eager.tensor.initializers import initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint._spellings import images
from zoospore.nn._layers.convolution import default_initializers, weight_shape


class _Conv(Cell):
    """Subclasses that compute their own weight call `conv1d`, `conv2d` or `conv3d`."""

    _rank: int
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        name, rank = type(self).__name__, self._rank
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = windows.spatial(name, "kernel_size", kernel_size, rank)
        self.stride = windows.spatial(name, "stride", stride, rank)
        self.dilation = windows.spatial(name, "dilation", dilation, rank)
        self.padding = (
            padding if isinstance(padding, str) else checks.per_axis(name, "padding", padding, rank, 0)
        )
        self.output_padding = (0,) * rank
        fills = ("zeros",) if self.transposed else ("zeros", "reflect", "replicate", "circular")
        self.padding_mode = checks.one_of(name, "padding_mode", padding_mode, fills)
        self._window()
        shape = weight_shape(name, in_channels, out_channels, groups, self.kernel_size, self.transposed)
        weight_init, bias_init = default_initializers(shape)
        dtype = dtype or dtypes.float32
        self.weight = Parameter(initializer(weight_init, shape, dtype), "weight")
        self.bias = Parameter(initializer(bias_init, (out_channels,), dtype), "bias") if bias else None

    @property
    def _reversed_padding(self) -> tuple[int, ...]:
        """The padding as `pad` takes it, for such a subclass."""
        window = self._window()._replace(kernel=self.kernel_size)
        return tuple(side for pair in reversed(window.pads_for(self.kernel_size)) for side in pair)

    def _window(self) -> Window:
        """Made for each call, because programs change `stride` and `padding` afterwards."""
        return convolution.torch_style(
            type(self).__name__, self._rank, self.stride, self.padding, self.dilation
        )

    def construct(self, input: Tensor) -> Tensor:
        return convolution.convolve(
            self._window(), input, self.weight, self.bias, self.groups, self.padding_mode
        )

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}, "
            f"dilation={self.dilation}, groups={self.groups}, bias={self.bias is not None}"
        )


class Conv1d(_Conv):
    """A convolution of sequences."""

    _rank, conv1d = 1, staticmethod(images.conv1d)


class Conv2d(_Conv):
    """Slides trained filters over images. Unlike `nn.Conv2d`, by default it does not pad and has a bias.

    `weight` is (out_channels, in_channels / groups, *kernel_size). Each output pixel is the sum of a filter
    times a window of the padded input, plus `bias`. Both start uniform within `1 / sqrt(fan_in)`.

    Args:
        in_channels, out_channels: the channels of the input and of the output.
        kernel_size, stride: the size of a filter, and of its steps: an int or (height, width).
        padding: the cells on each side, as an int or (height, width); "valid" for none; or with a stride of
            1, "same" to keep the size.
        dilation: the distance between the kernel's cells.
        groups: the channels form this many groups, each with filters of its own. It must divide both counts.
        bias: whether there is a `bias`.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        dtype: that of the Parameters; float32 for None.

    Inputs:
        input: (N, in_channels, H, W).

    Outputs:
        (N, out_channels, H_out, W_out), where `H_out = (H + 2 * padding - dilation * (kernel_size - 1) - 1)
        // stride + 1`, and `W_out` likewise.

    Examples:
        >>> mint.nn.Conv2d(3, 16, 3)(mint.ones((1, 3, 8, 8))).shape
        (1, 16, 6, 6)
    """

    _rank, conv2d = 2, staticmethod(images.conv2d)


class Conv3d(_Conv):
    """A convolution of volumes."""

    _rank, conv3d = 3, staticmethod(images.conv3d)


class ConvTranspose2d(_Conv):
    """The transpose of `Conv2d`. A call's `output_size` replaces `output_padding`."""

    _rank, transposed = 2, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        dtype: Type | None = None,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            padding_mode,
            dtype,
        )
        self.output_padding = convolution.check_output_padding(self._window(), output_padding)

    def _output_padding(self, input: Tensor, output_size: Sequence[int] | None, *_: object) -> Sequence[int]:
        """What gives this `output_size`, for subclasses that call `conv_transpose2d` themselves."""
        if output_size is None:
            return self.output_padding
        axes = zip(input.shape[-2:], self.kernel_size, self.stride, self.dilation, self.padding, strict=True)
        least = [(n - 1) * step + gap * (k - 1) + 1 - 2 * cast(int, pad) for n, k, step, gap, pad in axes]
        return [wanted - size for wanted, size in zip(output_size[-2:], least, strict=True)]

    def construct(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        sizes = (
            None
            if output_size is None
            else checks.per_axis("ConvTranspose2d", "output_size", output_size[-2:], 2)
        )
        return convolution.convolve_transposed(
            self._window(), input, self.weight, self.bias, self.groups, self.output_padding, sizes
        )
