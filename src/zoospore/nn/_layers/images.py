"""Layers that resize, cut or compare images."""

from collections.abc import Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.nn import image_quality, patches, resizing, windows
from zoospore._eager.operators.nn.resizing import Factors
from zoospore._eager.tensor.tensor import Tensor


class Upsample(Cell):
    """`ops.interpolate` as a layer."""

    def __init__(
        self,
        size: Any = None,
        scale_factor: Factors = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def construct(self, x: Tensor) -> Tensor:
        return resizing.interpolate(
            x, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


class ResizeBilinear(Cell):
    """Resizes images by bilinear interpolation. This is MindSpore 1's layer; 2 has `ops.interpolate`.

    Args:
        half_pixel_centers: whether output pixel `i` reads at `(i + 0.5) * H / H_out - 0.5`, rather than at
            `i * H / H_out`.

    Inputs:
        x: floats of shape (N, C, H, W).
        size, scale_factor: (H_out, W_out), or a factor for both sizes. Give one of the two.
        align_corners: whether the corner pixels of the input and the output coincide.

    Outputs:
        (N, C, H_out, W_out).

    Examples:
        >>> nn.ResizeBilinear()(Tensor([[[[0.0, 4.0]]]]), size=(1, 4)).tolist()
        [[[[0.0, 2.0, 4.0, 4.0]]]]
    """

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = half_pixel_centers

    def construct(
        self, x: Tensor, size: Any = None, scale_factor: Factors = None, align_corners: bool = False
    ) -> Tensor:
        sizes = resizing.target_size("ResizeBilinear", x, size, scale_factor)[0]
        return resizing.resize_bilinear("ResizeBilinear", x, sizes, align_corners, self.half_pixel_centers)


class Unfold(Cell):
    """The cells of each window of NCHW images, as channels. Each setting is (1, rows, columns, 1)."""

    def __init__(
        self, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str = "valid"
    ) -> None:
        super().__init__()
        for setting in (ksizes, strides, rates):
            if checks.per_axis("Unfold", "ksizes, strides and rates", setting, 4)[::3] != (1, 1):
                raise ValueError(
                    f"For 'Unfold', each setting must be (1, rows, columns, 1), but got {setting}."
                )
        self._window = windows.sliding("Unfold", 2, ksizes[1:3], strides[1:3], padding, 0, rates[1:3])

    def construct(self, input_x: Tensor) -> Tensor:
        return patches.extract(self._window, input_x)


class CentralCrop(Cell):
    """The middle of each image."""

    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        self.central_fraction = image_quality.positive("CentralCrop", "central_fraction", central_fraction, 1)

    def construct(self, image: Tensor) -> Tensor:
        return image_quality.central_crop(image, self.central_fraction)


class ImageGradients(Cell):
    """The differences to the next row and to the next column."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return image_quality.image_gradients(images)
