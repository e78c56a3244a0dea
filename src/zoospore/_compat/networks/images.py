"""Private Primitives that convolve, pool, pad and resize."""

from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._core import checks, dtypes
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import adaptive_pooling, colours, convolution, regions, resizing, windows
from zoospore._eager.operators.nn.windows import Sizes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive
from zoospore.ops._classes.convolution import _Convolution

# fmt: off
__all__ = [
    "AdaptiveMaxPool1D", "AdjustContrastv2", "AvgPoolV1", "ConstantPadND", "Conv1DPadding", "Conv2DPadding",
    "Conv3DBackpropInput", "Conv3DPadding", "Convolution", "ConvolutionStr", "DynamicResizeNearestNeighbor",
    "MaxPoolV1", "MaxPoolWithIndices", "MaxPoolWithMask", "PSROIPooling", "PsROIPooling", "ReflectionPad1D",
    "ReflectionPad2D", "ReflectionPad3D", "ReplicationPad1D", "ReplicationPad2D", "ReplicationPad3D",
    "ResizeV2", "UpsampleBicubic2D", "UpsampleBilinear2D", "UpsampleLinear1D", "UpsampleNearest1D",
    "UpsampleNearest2D",
]
# fmt: on

_Shape = Tensor | Sequence[int]


class Convolution(Primitive):
    """A convolution, or its transpose, over as many axes as the weight has beyond two."""

    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        transposed: bool = False,
        output_padding: Sizes = 0,
        groups: int = 1,
    ) -> Tensor:
        checks.rank(self.name, unwrap(self.name, weight, "weight"), 3, 4, 5)
        window = convolution.torch_style(self.name, weight.ndim - 2, stride, padding, dilation)
        if transposed:
            return convolution.convolve_transposed(window, input, weight, bias, groups, output_padding)
        return convolution.convolve(window, input, weight, bias, groups)


class ConvolutionStr(Convolution):
    """Its `padding` is 'same' or 'valid'."""


class Conv1DPadding(Primitive):
    _rank = 1

    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: str = "valid",
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        window = convolution.torch_style(self.name, self._rank, stride, padding, dilation)
        return convolution.convolve(window, input, weight, bias, groups)


class Conv2DPadding(Conv1DPadding):
    _rank = 2


class Conv3DPadding(Conv1DPadding):
    _rank = 3


class Conv3DBackpropInput(_Convolution):
    """The gradient of `Conv3D` for an input of shape `input_size`."""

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
        checks.one_of(self.name, "data_format", data_format, ["NCDHW"])
        super().__init__(
            3, out_channel, kernel_size, mode, pad_mode, pad, stride, dilation, group, data_format
        )

    def __call__(self, filter: Tensor, out_backprop: Tensor, input_size: _Shape) -> Tensor:
        sizes = windows.sizes_in(self.name, input_size, self.data_format)
        return convolution.convolve_transposed(self._window, out_backprop, filter, None, self.group, 0, sizes)


class AvgPoolV1(ops.AvgPool):
    pass


class MaxPoolV1(ops.MaxPool):
    pass


class MaxPoolWithIndices(ops.MaxPoolWithArgmaxV2):
    pass


class MaxPoolWithMask(ops.MaxPoolWithArgmaxV2):
    """The mask holds the positions of the maxima, not Ascend's bits."""


class AdaptiveMaxPool1D(Primitive):
    def __call__(self, input: Tensor, output_size: Sizes) -> tuple[Tensor, Tensor]:
        values, positions = adaptive_pooling.adaptive_max_pool(self.name, 1, input, output_size, True)
        return values, positions


class PSROIPooling(Primitive):
    """Position-sensitive pooling of boxes that come as (batch, 5, box)."""

    def __init__(self, spatial_scale: float, group_size: int, output_dim: int) -> None:
        super().__init__()
        self.spatial_scale = checks.positive(self.name, "spatial_scale", spatial_scale)
        self.group_size = checks.integer(self.name, "group_size", group_size, 1)
        self.output_dim = checks.integer(self.name, "output_dim", output_dim, 1)

    def __call__(self, features: Tensor, rois: Tensor) -> Tensor:
        checks.rank(self.name, unwrap(self.name, rois, "rois"), 3)
        boxes = rois.swapaxes(1, 2).reshape(-1, rois.shape[1])
        return regions.position_sensitive_pool(
            self.name, features, boxes, self.spatial_scale, self.group_size, self.output_dim, False
        )


class PsROIPooling(Primitive):
    """Position-sensitive pooling of boxes that come as (box, 5), and the channel that each bin read."""

    def __init__(
        self,
        pooled_height: int,
        pooled_width: int,
        num_rois: int,
        spatial_scale: float,
        out_dim: int,
        group_size: int,
    ) -> None:
        super().__init__()
        self.group_size = checks.integer(self.name, "group_size", group_size, 1)
        self.pooled_height = checks.one_of(self.name, "pooled_height", pooled_height, [group_size])
        self.pooled_width = checks.one_of(self.name, "pooled_width", pooled_width, [group_size])
        self.num_rois = checks.integer(self.name, "num_rois", num_rois, 0)
        self.spatial_scale = checks.positive(self.name, "spatial_scale", spatial_scale)
        self.out_dim = checks.integer(self.name, "out_dim", out_dim, 1)

    def __call__(self, features: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
        pooled = regions.position_sensitive_pool(
            self.name, features, rois, self.spatial_scale, self.group_size, self.out_dim, True
        )
        checks.one_of(self.name, "the number of boxes", pooled.shape[0], [self.num_rois])
        channels = mint.arange(features.shape[1], dtype=dtypes.int32).reshape(1, *pooled.shape[1:])
        return pooled, mint.tile(channels, (self.num_rois, 1, 1, 1))


class ConstantPadND(Primitive):
    def __call__(self, input: Tensor, padding: _Shape, value: float = 0.0) -> Tensor:
        return mint.nn.functional.pad(input, padding, "constant", value)


class _Pad(Primitive):
    _mode: str
    _rank: int

    def __call__(self, input: Tensor, padding: _Shape) -> Tensor:
        cells = checks.integers(self.name, "padding", padding)
        checks.one_of(self.name, "len(padding)", len(cells), [2 * self._rank])
        return mint.nn.functional.pad(input, cells, self._mode)


class ReflectionPad1D(_Pad):
    _mode, _rank = "reflect", 1


class ReflectionPad2D(_Pad):
    _mode, _rank = "reflect", 2


class ReflectionPad3D(_Pad):
    _mode, _rank = "reflect", 3


class ReplicationPad1D(_Pad):
    _mode, _rank = "replicate", 1


class ReplicationPad2D(_Pad):
    _mode, _rank = "replicate", 2


class ReplicationPad3D(_Pad):
    _mode, _rank = "replicate", 3


class UpsampleNearest1D(Primitive):
    _rank = 3

    def __call__(
        self, x: Tensor, output_size: _Shape | None = None, scales: Sequence[float] | None = None
    ) -> Tensor:
        checks.rank(self.name, unwrap(self.name, x, "x"), self._rank)
        return resizing.resize(self.name, x, output_size, scales, "nearest", None)


class UpsampleNearest2D(UpsampleNearest1D):
    _rank = 4


class UpsampleLinear1D(Primitive):
    _mode = "linear"

    def __call__(
        self,
        x: Tensor,
        output_size: _Shape | None = None,
        scales: Sequence[float] | None = None,
        align_corners: bool = False,
    ) -> Tensor:
        return resizing.resize(self.name, x, output_size, scales, self._mode, align_corners, like_torch=True)


class UpsampleBilinear2D(UpsampleLinear1D):
    _mode = "bilinear"


class UpsampleBicubic2D(UpsampleLinear1D):
    _mode = "bicubic"


class DynamicResizeNearestNeighbor(ops.ResizeNearestNeighborV2):
    def __init__(self, align_corners: bool = False) -> None:
        super().__init__(align_corners)


class ResizeV2(Primitive):
    """Resizes NCHW images to the shape `sizes`. `roi` and `scales` are placeholders in MindSpore too."""

    def __init__(self, coordinate_transformation_mode: str = "half_pixel", mode: str = "nearest") -> None:
        super().__init__()
        self.mode = checks.one_of(self.name, "mode", mode, ("nearest", "linear", "cubic"))
        allowed = ["half_pixel"] if mode == "nearest" else ["half_pixel", "align_corners"]
        self.coordinate_transformation_mode = checks.one_of(
            self.name, "coordinate_transformation_mode", coordinate_transformation_mode, allowed
        )

    def __call__(self, x: Tensor, roi: Tensor, scales: Tensor, sizes: _Shape) -> Tensor:
        checks.rank(self.name, unwrap(self.name, x, "x"), 4)
        shape = checks.integers(self.name, "sizes", sizes, 1)
        if len(shape) != 4 or shape[:2] != x.shape[:2]:
            raise ValueError(f"For '{self.name}', 'sizes' must be {x.shape[:2]} and two more, not {shape}.")
        mode = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[self.mode]
        aligned = self.coordinate_transformation_mode == "align_corners"
        return resizing.resize(self.name, x, shape[2:], None, mode, aligned, like_torch=True)


class AdjustContrastv2(Primitive):
    def __call__(self, images: Tensor, contrast_factor: Tensor | float) -> Tensor:
        return colours.adjust_contrast(images, contrast_factor)
