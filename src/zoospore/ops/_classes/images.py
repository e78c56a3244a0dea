"""Resizing, sampling and recolouring images."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.nn import colours, regions, resizing, warping
from zoospore._eager.operators.nn.windows import channels_first, in_format
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _Resize(Primitive):
    def __init__(self, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        super().__init__()
        resizing.check_alignment(self.name, align_corners, half_pixel_centers)
        self.align_corners, self.half_pixel_centers = align_corners, half_pixel_centers


class _ResizeTo(_Resize):
    def __init__(self, size: Any, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        super().__init__(align_corners, half_pixel_centers)
        self.size = checks.per_axis(self.name, "size", size, 2)


class ResizeNearestNeighbor(_ResizeTo):
    """Resizes images by copying cells.

    With neither flag, the new cell `i` of an axis copies the old cell `floor(i * old_size / new_size)`.

    Args:
        size: the new `(height, width)`.
        align_corners: whether the centres of the corner cells coincide; the nearest cell is then taken.
        half_pixel_centers: whether to measure from the cells' centres, with `i + 0.5` in place of `i`. At
            most one of the two flags may be True.

    Inputs:
        input_x: a Tensor of shape `(N, C, H, W)`.

    Outputs:
        A Tensor of shape `(N, C, *size)` in the same dtype.

    Examples:
        >>> print(ops.ResizeNearestNeighbor((2, 4))(Tensor([[[[1, 2]]]]))[0, 0])
        [[1 1 2 2]
         [1 1 2 2]]
    """

    def __call__(self, input_x: Tensor) -> Tensor:
        return resizing.resize_nearest(
            self.name, input_x, self.size, self.align_corners, self.half_pixel_centers
        )


class ResizeBilinear(_ResizeTo):
    """Resizes images by linear interpolation: `ResizeBilinearV2` with a fixed size, as MindSpore 1 had it.

    With neither flag, the new cell `i` of an axis lies at `i * old_size / new_size`. So the first cells
    coincide, and the last old cell is repeated.

    Args:
        size: the new `(height, width)`.
        align_corners: whether the centres of the corner cells coincide.
        half_pixel_centers: whether the outer edges of the images coincide, as in `ops.interpolate`. At most
            one of the two flags may be True.

    Inputs:
        x: a Tensor of shape `(N, C, H, W)`.

    Outputs:
        A Tensor of shape `(N, C, *size)`. Floats keep their dtype, and integers give float32.

    Examples:
        >>> x = Tensor([[[[0.0, 4.0]]]])
        >>> print(ops.ResizeBilinear((1, 4))(x), ops.ResizeBilinear((1, 4), half_pixel_centers=True)(x))
        [[[[0. 2. 4. 4.]]]] [[[[0. 1. 3. 4.]]]]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return resizing.resize_bilinear(self.name, x, self.size, self.align_corners, self.half_pixel_centers)


class ResizeNearestNeighborV2(_Resize):
    """Resizes NCHW images by copying cells."""

    def __call__(self, image: Tensor, size: Any) -> Tensor:
        return resizing.resize_nearest(self.name, image, size, self.align_corners, self.half_pixel_centers)


class ResizeBilinearV2(_Resize):
    """Resizes NCHW images linearly. By default the first cells coincide, not the images' edges."""

    def __call__(self, image: Tensor, size: Any) -> Tensor:
        return resizing.resize_bilinear(self.name, image, size, self.align_corners, self.half_pixel_centers)


class ResizeBicubic(_Resize):
    """Resizes NCHW images by cubic convolution."""

    def __call__(self, image: Tensor, size: Any) -> Tensor:
        return resizing.resize_bicubic(self.name, image, size, self.align_corners, self.half_pixel_centers)


class ResizeArea(Primitive):
    """Resizes NHWC images: each new cell is the mean of the area that it covers."""

    def __init__(self, align_corners: bool = False) -> None:
        super().__init__()
        checks.flag(self.name, "align_corners", align_corners)
        self.align_corners = align_corners

    def __call__(self, images: Tensor, size: Any) -> Tensor:
        return in_format(
            resizing.resize_area(self.name, channels_first(images, "NHWC"), size, self.align_corners), "NHWC"
        )


class ResizeLinear1D(Primitive):
    """Resizes sequences linearly."""

    def __init__(self, coordinate_transformation_mode: str = "align_corners") -> None:
        super().__init__()
        self.coordinate_transformation_mode = checks.one_of(
            self.name,
            "coordinate_transformation_mode",
            coordinate_transformation_mode.lower(),
            ("align_corners", "half_pixel"),
        )

    def __call__(self, x: Tensor, size: Any) -> Tensor:
        aligned = self.coordinate_transformation_mode == "align_corners"
        return resizing.resize(self.name, x, size, None, "linear", aligned)


class UpsampleNearest3D(Primitive):
    """Resizes volumes by copying cells."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor, output_size: Any = None, scales: Sequence[float] | None = None) -> Tensor:
        return resizing.resize(self.name, x, output_size, scales, "nearest", None)


class UpsampleTrilinear3D(Primitive):
    """Resizes volumes linearly."""

    def __init__(self, align_corners: bool = False) -> None:
        super().__init__()
        self.align_corners = align_corners

    def __call__(self, x: Tensor, output_size: Any = None, scales: Sequence[float] | None = None) -> Tensor:
        return resizing.resize(self.name, x, output_size, scales, "trilinear", self.align_corners)


class _GridSampler(Primitive):
    def __init__(
        self, interpolation_mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = False
    ) -> None:
        super().__init__()
        self.interpolation_mode = checks.one_of(
            self.name, "interpolation_mode", interpolation_mode, warping.SAMPLING_MODES
        )
        self.padding_mode = checks.one_of(self.name, "padding_mode", padding_mode, warping.BORDER_MODES)
        self.align_corners = align_corners

    def __call__(self, input_x: Tensor, grid: Tensor) -> Tensor:
        return warping.grid_sample(
            input_x, grid, self.interpolation_mode, self.padding_mode, self.align_corners
        )


class GridSampler2D(_GridSampler):
    """Images at the (x, y) positions of a grid."""


class GridSampler3D(_GridSampler):
    """Volumes at the (x, y, z) positions of a grid."""


class AffineGrid(Primitive):
    """The sampling grid of a batch of affine maps."""

    def __init__(self, align_corners: bool = False) -> None:
        super().__init__()
        checks.flag(self.name, "align_corners", align_corners)
        self.align_corners = align_corners

    def __call__(self, theta: Tensor, output_size: Any) -> Tensor:
        return warping.affine_grid(theta, output_size, self.align_corners)


class ScaleAndTranslate(Primitive):
    """Zooms and moves NHWC images."""

    def __init__(self, kernel_type: str = "lanczos3", antialias: bool = True) -> None:
        super().__init__()
        self.kernel_type = checks.one_of(self.name, "kernel_type", kernel_type, warping.FILTERS)
        self.antialias = antialias

    def __call__(self, images: Tensor, size: Any, scale: Tensor, translation: Tensor) -> Tensor:
        return warping.scale_and_translate(images, size, scale, translation, self.kernel_type, self.antialias)


class CropAndResize(Primitive):
    """Crops of NHWC images, all at one size."""

    def __init__(self, method: str = "bilinear", extrapolation_value: float = 0.0) -> None:
        super().__init__()
        self.method = checks.one_of(self.name, "method", method, regions.CROP_METHODS)
        self.extrapolation_value = extrapolation_value

    def __call__(self, x: Tensor, boxes: Tensor, box_index: Tensor, crop_size: Any) -> Tensor:
        return regions.crop_and_resize(x, boxes, box_index, crop_size, self.method, self.extrapolation_value)


class ROIAlign(Primitive):
    """Pools boxes of NCHW features into bins. With `roi_end_mode` 1, a box includes its far edges."""

    def __init__(
        self,
        pooled_height: int,
        pooled_width: int,
        spatial_scale: float,
        sample_num: int = 2,
        roi_end_mode: int = 1,
    ) -> None:
        super().__init__()
        self.pooled_height = checks.integer(self.name, "pooled_height", pooled_height, 1)
        self.pooled_width = checks.integer(self.name, "pooled_width", pooled_width, 1)
        self.spatial_scale = checks.number_in(self.name, "spatial_scale", spatial_scale, 0)
        self.sample_num = checks.integer(self.name, "sample_num", sample_num)
        self.roi_end_mode = checks.one_of(self.name, "roi_end_mode", roi_end_mode, (0, 1))

    def __call__(self, features: Tensor, rois: Tensor) -> Tensor:
        bins = self.pooled_height, self.pooled_width
        return regions.roi_align(features, rois, bins, self.spatial_scale, self.sample_num, self.roi_end_mode)


class ExtractGlimpse(Primitive):
    """One window of each NHWC image, with noise where it leaves the image."""

    def __init__(
        self,
        centered: bool = True,
        normalized: bool = True,
        uniform_noise: bool = True,
        noise: str = "uniform",
    ) -> None:
        super().__init__()
        self.centered, self.normalized, self.uniform_noise = centered, normalized, uniform_noise
        kinds = ("uniform",) if uniform_noise else ("uniform", "gaussian", "zero")
        self.noise = checks.one_of(self.name, "noise", noise, kinds)

    def __call__(self, x: Tensor, size: Any, offsets: Tensor) -> Tensor:
        return regions.glimpses(x, size, offsets, self.centered, self.normalized, self.noise)


class RGBToHSV(Primitive):
    """The hue, saturation and value of each pixel."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, images: Tensor) -> Tensor:
        return colours.rgb_to_hsv(images)


class HSVToRGB(Primitive):
    """The inverse of `RGBToHSV`."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        return colours.hsv_to_rgb(x)


class AdjustHue(Primitive):
    """Turns the hue of RGB images by a fraction of the circle."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, image: Tensor, delta: Tensor | float) -> Tensor:
        return colours.adjust_hue(image, delta)


class AdjustSaturation(Primitive):
    """Multiplies the saturation of RGB images."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, image: Tensor, scale: Tensor | float) -> Tensor:
        return colours.adjust_saturation(image, scale)
