"""Pooling and unpooling."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import adaptive_pooling, fractional_pooling, pooling, windows
from zoospore._eager.operators.nn.adaptive_pooling import OutputSize
from zoospore._eager.operators.nn.windows import Sizes, Window, channels_first, in_format
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _Pool(Primitive):
    def _keep(self, window: Window, data_format: str) -> None:
        self._window = window
        self.kernel_size, self.strides = (1, 1, *window.kernel), (1, 1, *window.stride)
        self.pad_mode = window.mode.upper()
        self.data_format = windows.check_format(self.name, data_format, window.rank)


class MaxPool(_Pool):
    """The maximum of each window."""

    def __init__(
        self, kernel_size: Sizes = 1, strides: Sizes = 1, pad_mode: str = "valid", data_format: str = "NCHW"
    ) -> None:
        super().__init__()
        self._keep(windows.sliding(self.name, 2, kernel_size, strides, pad_mode), data_format)

    def __call__(self, x: Tensor) -> Tensor:
        return in_format(
            pooling.max_pool(self._window, channels_first(x, self.data_format)), self.data_format
        )


class AvgPool(_Pool):
    """The mean of each window, without the padding."""

    def __init__(
        self, kernel_size: Sizes = 1, strides: Sizes = 1, pad_mode: str = "VALID", data_format: str = "NCHW"
    ) -> None:
        super().__init__()
        self._keep(windows.sliding(self.name, 2, kernel_size, strides, pad_mode), data_format)

    def __call__(self, x: Tensor) -> Tensor:
        return in_format(
            pooling.avg_pool(self._window, channels_first(x, self.data_format)), self.data_format
        )


class MaxPoolWithArgmax(_Pool):
    """The maximum of each window, and its flat position in the sample."""

    def __init__(
        self, kernel_size: Sizes = 1, strides: Sizes = 1, pad_mode: str = "valid", data_format: str = "NCHW"
    ) -> None:
        super().__init__()
        self._keep(windows.sliding(self.name, 2, kernel_size, strides, pad_mode), data_format)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return pooling.max_pool_indexing_samples(self._window, x, self.data_format)


class MaxPool3D(_Pool):
    """The maximum of each window of a volume."""

    def __init__(
        self,
        kernel_size: Sizes = 1,
        strides: Sizes = 1,
        pad_mode: str = "VALID",
        pad_list: Sizes = 0,
        ceil_mode: bool | None = None,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__()
        self._keep(windows.sliding(self.name, 3, kernel_size, strides, pad_mode, pad_list), data_format)
        self.pad_list, self.ceil_mode = pad_list, bool(ceil_mode)

    def __call__(self, x: Tensor) -> Tensor:
        return in_format(
            pooling.max_pool(self._window, channels_first(x, self.data_format), self.ceil_mode),
            self.data_format,
        )


class AvgPool3D(_Pool):
    """The mean of each window of a volume."""

    def __init__(
        self,
        kernel_size: Sizes = 1,
        strides: Sizes = 1,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__()
        checks.flag(self.name, "ceil_mode", ceil_mode)
        checks.flag(self.name, "count_include_pad", count_include_pad)
        self._keep(windows.sliding(self.name, 3, kernel_size, strides, pad_mode, pad), data_format)
        self.pad, self.ceil_mode, self.count_include_pad = pad, ceil_mode, count_include_pad
        self.divisor_override = checks.integer(self.name, "divisor_override", divisor_override, 0)

    def __call__(self, x: Tensor) -> Tensor:
        settings = self.ceil_mode, self.count_include_pad, self.divisor_override
        return in_format(
            pooling.avg_pool(self._window, channels_first(x, self.data_format), *settings), self.data_format
        )


class _IndexingPool(_Pool):
    def __init__(
        self,
        rank: int,
        kernel_size: Sizes,
        strides: Sizes | None,
        pads: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
        data_format: str,
        argmax_type: Type,
    ) -> None:
        super().__init__()
        checks.flag(self.name, "ceil_mode", ceil_mode)
        self._keep(pooling.tiling(self.name, rank, kernel_size, strides, pads, dilation), data_format)
        if argmax_type not in (dtypes.int32, dtypes.int64):
            raise TypeError(
                f"For '{self.name}', 'argmax_type' must be Int32 or Int64, but got {argmax_type}."
            )
        self.pads, self.dilation, self.ceil_mode, self.argmax_type = pads, dilation, ceil_mode, argmax_type

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        values, positions = pooling.max_pool(
            self._window, channels_first(x, self.data_format), self.ceil_mode, True
        )
        return in_format(values, self.data_format), in_format(
            positions.astype(self.argmax_type), self.data_format
        )


class MaxPoolWithArgmaxV2(_IndexingPool):
    """The maximum of each window, and its flat position in the channel's image."""

    def __init__(
        self,
        kernel_size: Sizes,
        strides: Sizes | None = None,
        pads: Sizes = 0,
        dilation: Sizes = (1, 1),
        ceil_mode: bool = False,
        argmax_type: Type = dtypes.int64,
    ) -> None:
        super().__init__(2, kernel_size, strides, pads, dilation, ceil_mode, "NCHW", argmax_type)


class MaxPool3DWithArgmax(_IndexingPool):
    """The maximum of each window, and its flat position in the channel's volume."""

    def __init__(
        self,
        ksize: Sizes,
        strides: Sizes,
        pads: Sizes,
        dilation: Sizes = (1, 1, 1),
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        argmax_type: Type = dtypes.int64,
    ) -> None:
        super().__init__(3, ksize, strides, pads, dilation, ceil_mode, data_format, argmax_type)
        self.ksize = ksize


class _Unpool(_Pool):
    def __init__(
        self,
        rank: int,
        ksize: Sizes,
        strides: Sizes,
        pads: Sizes,
        output_shape: Sequence[int],
        data_format: str,
    ) -> None:
        super().__init__()
        steps = strides if any(checks.integers(self.name, "strides", strides, 0)) else None
        self._keep(pooling.tiling(self.name, rank, ksize, steps, pads), data_format)
        self.ksize, self.pads, self.output_shape = ksize, pads, output_shape
        self._sizes = windows.sizes_in(self.name, output_shape, data_format) if output_shape else None

    def __call__(self, x: Tensor, argmax: Tensor) -> Tensor:
        x, argmax = channels_first(x, self.data_format), channels_first(argmax, self.data_format)
        return in_format(adaptive_pooling.max_unpool(self._window, x, argmax, self._sizes), self.data_format)


class MaxUnpool2D(_Unpool):
    """Puts maxima back at their flat positions in each channel's image, among zeros."""

    def __init__(
        self,
        ksize: Sizes,
        strides: Sizes = 0,
        pads: Sizes = 0,
        output_shape: Sequence[int] = (),
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(2, ksize, strides, pads, output_shape, data_format)


class MaxUnpool3D(_Unpool):
    """Puts maxima back at their flat positions in each channel's volume, among zeros."""

    def __init__(
        self,
        ksize: Sizes,
        strides: Sizes = 0,
        pads: Sizes = 0,
        output_shape: Sequence[int] = (),
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(3, ksize, strides, pads, output_shape, data_format)


class AdaptiveAvgPool2D(Primitive):
    """The means of `output_size` bins that cover each image."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = adaptive_pooling.check_output_size(self.name, output_size, 2)

    def __call__(self, input_x: Tensor) -> Tensor:
        return adaptive_pooling.adaptive_avg_pool2d(input_x, self.output_size)


class AdaptiveAvgPool3D(Primitive):
    """The means of `output_size` bins that cover each volume."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = adaptive_pooling.check_output_size(self.name, output_size, 3)

    def __call__(self, input_x: Tensor) -> Tensor:
        return adaptive_pooling.adaptive_avg_pool3d(input_x, self.output_size)


class AdaptiveMaxPool2D(Primitive):
    """The maxima of `output_size` bins that cover each image, and their flat positions."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = adaptive_pooling.check_output_size(self.name, output_size, 2)

    def __call__(self, input: Tensor) -> Any:
        return adaptive_pooling.adaptive_max_pool2d(input, self.output_size, True)


class AdaptiveMaxPool3D(Primitive):
    """The maxima of `output_size` bins that cover each volume, and their flat positions."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor, output_size: Any) -> Any:
        return adaptive_pooling.adaptive_max_pool3d(x, output_size, True)


class _FractionalPool(Primitive):
    _takes_mean: bool

    def __init__(
        self,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
    ) -> None:
        super().__init__()
        checks.flag(self.name, "pseudo_random", pseudo_random)
        checks.flag(self.name, "overlapping", overlapping)
        checks.flag(self.name, "deterministic", deterministic)
        self.pooling_ratio = fractional_pooling.check_ratios(self.name, pooling_ratio)
        self.pseudo_random, self.overlapping, self.deterministic = pseudo_random, overlapping, deterministic
        self.seed, self.seed2 = checks.integers(self.name, "seed", (seed, seed2), 0)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        seeds = (self.seed, self.seed2) if self.deterministic or self.seed or self.seed2 else None
        return fractional_pooling.uneven_runs(
            self.name, x, self.pooling_ratio, self.pseudo_random, self.overlapping, seeds, self._takes_mean
        )


class FractionalMaxPool(_FractionalPool):
    """The maxima of NHWC images between random cuts, and the cuts of the rows and of the columns."""

    _takes_mean = False


class FractionalAvgPool(_FractionalPool):
    """The means of NHWC images between random cuts, and the cuts of the rows and of the columns."""

    _takes_mean = True


class _FixedFractionalPool(Primitive):
    def __init__(self, rank: int, ksize: Sizes, output_shape: Sizes, data_format: str) -> None:
        super().__init__()
        self.ksize = checks.per_axis(self.name, "ksize", ksize, rank)
        self.output_shape = checks.per_axis(self.name, "output_shape", output_shape, rank)
        self.data_format = windows.check_format(self.name, data_format, rank)

    def __call__(self, x: Tensor, random_samples: Tensor) -> tuple[Tensor, Tensor]:
        x = channels_first(x, self.data_format)
        values, positions = fractional_pooling.fixed_windows(
            self.name, len(self.ksize), x, self.ksize, self.output_shape, None, random_samples
        )
        return in_format(values, self.data_format), in_format(positions, self.data_format)


class FractionalMaxPoolWithFixedKsize(_FixedFractionalPool):
    """The maxima of windows that `random_samples` space over each image, and their flat positions."""

    def __init__(self, ksize: Sizes, output_shape: Sizes, data_format: str = "NCHW") -> None:
        super().__init__(2, ksize, output_shape, data_format)


class FractionalMaxPool3DWithFixedKsize(_FixedFractionalPool):
    """The maxima of windows that `random_samples` space over each volume, and their flat positions."""

    def __init__(self, ksize: Sizes, output_shape: Sizes, data_format: str = "NCDHW") -> None:
        super().__init__(3, ksize, output_shape, data_format)
