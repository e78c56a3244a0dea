"""Pooling over sliding windows."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.nn import pooling, windows
from zoospore._eager.operators.nn.windows import Sizes, channels_first, in_format
from zoospore._eager.tensor.tensor import Tensor


class _Pool(Cell):
    _rank: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes,
        pad_mode: str,
        padding: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
        data_format: str,
    ) -> None:
        super().__init__()
        checks.flag(type(self).__name__, "ceil_mode", ceil_mode)
        name = type(self).__name__
        self._window = windows.sliding(name, self._rank, kernel_size, stride, pad_mode, padding, dilation)
        self.format = windows.check_format(name, data_format, 2)
        self.pad_mode, self.padding, self.dilation = self._window.mode.upper(), padding, dilation
        self.kernel_size, self.stride, self.ceil_mode = kernel_size, stride, ceil_mode
        if self._rank == 1 and self.pad_mode != "PAD":
            self.kernel_size, self.stride = (1, *self._window.kernel), (1, *self._window.stride)

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class _MaxPool(_Pool):
    return_indices: bool

    def construct(self, x: Tensor) -> Any:
        found = pooling.max_pool(
            self._window, channels_first(x, self.format), self.ceil_mode, self.return_indices
        )
        if self.return_indices:
            return in_format(found[0], self.format), in_format(found[1], self.format)
        return in_format(found, self.format)


class _AvgPool(_Pool):
    count_include_pad: bool
    divisor_override: int | None = None

    def construct(self, x: Tensor) -> Tensor:
        settings = self.ceil_mode, self.count_include_pad, self.divisor_override
        return in_format(
            pooling.avg_pool(self._window, channels_first(x, self.format), *settings), self.format
        )


class MaxPool1d(_MaxPool):
    """The maximum of each window of a sequence. The stride defaults to 1, not to the window's size."""

    _rank = 1

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, dilation, ceil_mode, "NCHW")
        self.return_indices = return_indices


class MaxPool2d(_MaxPool):
    """The maximum of each window of an image. The stride defaults to 1, not to the window's size.

    Args:
        kernel_size, stride: the size of a window, and of its steps: an int or (height, width).
        pad_mode: "valid" does not pad, "same" pads so that each size becomes `ceil(size / stride)`, and "pad"
            uses `padding`.
        padding: the cells on each side, as an int or (height, width), for `pad_mode="pad"` only.
        dilation: the distance between a window's cells.
        return_indices: whether to give each maximum's position too, as `row * W + column`.
        ceil_mode: whether a last window that reaches past the edge counts.
        data_format: "NCHW", or "NHWC" for the channels last.

    Inputs:
        x: (N, C, H, W).

    Outputs:
        (N, C, H_out, W_out), or a pair of that and the indices. Unless the mode is "same", `H_out = (H + 2 *
        padding - dilation * (kernel_size - 1) - 1) // stride + 1`, and `W_out` likewise.

    Examples:
        >>> x = Tensor([[[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]])
        >>> nn.MaxPool2d(2)(x).tolist()
        [[[[6.0, 7.0, 8.0]]]]
        >>> nn.MaxPool2d(2, stride=2)(x).tolist()
        [[[[6.0, 8.0]]]]
    """

    _rank = 2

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
        super().__init__(kernel_size, stride, pad_mode, padding, dilation, ceil_mode, data_format)
        self.return_indices = return_indices


class MaxPool3d(_MaxPool):
    """The maximum of each window of a volume. The stride defaults to 1, not to the window's size."""

    _rank = 3

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, dilation, ceil_mode, "NCHW")
        self.return_indices = return_indices


class AvgPool1d(_AvgPool):
    """The mean of each window of a sequence. The stride defaults to 1, not to the window's size."""

    _rank = 1

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, 1, ceil_mode, "NCHW")
        self.count_include_pad = count_include_pad


class AvgPool2d(_AvgPool):
    """The mean of each window of an image. The stride defaults to 1, not to the window's size.

    Args:
        kernel_size, stride: the size of a window, and of its steps: an int or (height, width).
        pad_mode: "valid" does not pad, "same" pads so that each size becomes `ceil(size / stride)`, and "pad"
            uses `padding`.
        padding: the cells on each side, as an int or (height, width), for `pad_mode="pad"` only.
        ceil_mode: whether a last window that reaches past the edge counts.
        count_include_pad: whether the zeros of `padding` count in the mean. Those of "same" never do.
        divisor_override: what to divide each window's sum by, in place of its number of cells.
        data_format: "NCHW", or "NHWC" for the channels last.

    Inputs:
        x: floats of shape (N, C, H, W).

    Outputs:
        (N, C, H_out, W_out). Unless the mode is "same",
        `H_out = (H + 2 * padding - kernel_size) // stride + 1`, and `W_out` likewise.

    Examples:
        >>> nn.AvgPool2d(2, stride=2)(Tensor([[[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]])).tolist()
        [[[[3.5, 5.5]]]]
    """

    _rank = 2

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
        super().__init__(kernel_size, stride, pad_mode, padding, 1, ceil_mode, data_format)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override


class AvgPool3d(_AvgPool):
    """The mean of each window of a volume. The stride defaults to 1, not to the window's size."""

    _rank = 3

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, 1, ceil_mode, "NCHW")
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override


class MaxPool2dExt(Cell):
    """`MaxPool2d` with PyTorch's signature: the stride defaults to the window's size."""

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def construct(self, input: Tensor) -> Any:
        return pooling.max_pool2d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.return_indices,
            self.ceil_mode,
        )


class _AvgPoolExt(Cell):
    _rank: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding, self.ceil_mode = kernel_size, stride, padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def construct(self, input: Tensor) -> Tensor:
        window = pooling.tiling(
            f"AvgPool{self._rank}d", self._rank, self.kernel_size, self.stride, self.padding
        )
        return pooling.avg_pool(window, input, self.ceil_mode, self.count_include_pad, self.divisor_override)


class AvgPool1dExt(_AvgPoolExt):
    """`AvgPool1d` with PyTorch's signature: the stride defaults to the window's size."""

    _rank = 1

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)


class AvgPool2dExt(_AvgPoolExt):
    """`AvgPool2d` with PyTorch's signature: the stride defaults to the window's size."""

    _rank = 2


class AvgPool3dExt(_AvgPoolExt):
    """`AvgPool3d` with PyTorch's signature: the stride defaults to the window's size."""

    _rank = 3


class _LPPool(Cell):
    def __init__(
        self, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = (
            norm_type,
            kernel_size,
            stride,
            ceil_mode,
        )


class LPPool1d(_LPPool):
    """`sum(x ** p) ** (1 / p)` over each window of a sequence."""

    def construct(self, x: Tensor) -> Tensor:
        return pooling.lp_pool1d(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool2d(_LPPool):
    """`sum(x ** p) ** (1 / p)` over each window of an image."""

    def construct(self, x: Tensor) -> Tensor:
        return pooling.lp_pool2d(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)
