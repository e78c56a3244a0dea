"""The gradients of resizing and sampling images."""

from collections.abc import Sequence

from zoospore import ops
from zoospore._compat.gradients.base import Gradient, Shape, gradient, gradients, masked, transposed
from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.nn import functional
from zoospore.ops import Primitive

_Scales = Sequence[float] | None


class _ResizeGrad(Gradient):
    def __call__(self, grads: Tensor, image: Tensor) -> Tensor:
        return gradient(self._forward, grads, image, grads.shape[2:])


class ResizeBilinearGrad(_ResizeGrad):
    of = ops.ResizeBilinearV2


class ResizeBicubicGrad(_ResizeGrad):
    of = ops.ResizeBicubic


class ResizeLinear1DGrad(_ResizeGrad):
    of = ops.ResizeLinear1D


class ResizeNearestNeighborV2Grad(Gradient):
    of = ops.ResizeNearestNeighborV2

    def __call__(self, grads: Tensor, size: Shape) -> Tensor:
        shape = *grads.shape[:2], *checks.per_axis(self.name, "size", size, 2)
        return transposed(self._forward, grads, shape, grads.shape[2:])


class ResizeNearestNeighborGrad(ResizeNearestNeighborV2Grad):
    pass


class UpsampleNearest1DGrad(Primitive):
    def __call__(
        self, dy: Tensor, input_size: Shape, output_size: Shape | None = None, scales: _Scales = None
    ) -> Tensor:
        return transposed(functional.interpolate, dy, input_size, output_size, scales)


class UpsampleNearest2DGrad(UpsampleNearest1DGrad):
    pass


class UpsampleNearest3DGrad(UpsampleNearest1DGrad):
    pass


class _InterpolationGrad(Primitive):
    _mode: str

    def __call__(
        self,
        dy: Tensor,
        input_size: Shape,
        output_size: Shape | None = None,
        scales: _Scales = None,
        align_corners: bool = False,
    ) -> Tensor:
        return transposed(
            functional.interpolate, dy, input_size, output_size, scales, self._mode, align_corners
        )


class UpsampleLinear1DGrad(_InterpolationGrad):
    _mode = "linear"


class UpsampleBilinear2DGrad(_InterpolationGrad):
    _mode = "bilinear"


class UpsampleBicubic2DGrad(_InterpolationGrad):
    _mode = "bicubic"


class UpsampleTrilinear3DGrad(Gradient):
    of = ops.UpsampleTrilinear3D

    def __call__(
        self, dy: Tensor, input_size: Shape, output_size: Shape | None = None, scales: _Scales = None
    ) -> Tensor:
        return transposed(self._forward, dy, input_size, output_size, scales)


class _GridSamplerGrad(Gradient):
    """A gradient that `output_mask` leaves out is zero."""

    def __init__(
        self,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
        output_mask: Sequence[int] = (1, 1),
    ) -> None:
        super().__init__(interpolation_mode, padding_mode, align_corners)
        self.output_mask = checks.per_axis(self.name, "output_mask", output_mask, 2, 0)

    def __call__(self, grad: Tensor, input_x: Tensor, grid: Tensor) -> tuple[Tensor, ...]:
        return masked(gradients(self._forward, grad, (input_x, grid), (0, 1)), self.output_mask)


class GridSampler2DGrad(_GridSamplerGrad):
    of = ops.GridSampler2D


class GridSampler3DGrad(_GridSamplerGrad):
    of = ops.GridSampler3D


class AffineGridGrad(Gradient):
    of = ops.AffineGrid

    def __call__(self, y_grad: Tensor, x_size: Shape) -> Tensor:
        rank = y_grad.shape[-1]
        return transposed(self._forward, y_grad, (y_grad.shape[0], rank, rank + 1), x_size)


class ScaleAndTranslateGrad(Gradient):
    of = ops.ScaleAndTranslate

    def __call__(self, grads: Tensor, original_image: Tensor, scale: Tensor, translation: Tensor) -> Tensor:
        return transposed(self._forward, grads, original_image.shape, grads.shape[1:3], scale, translation)


class ROIAlignGrad(Gradient):
    of = ops.ROIAlign

    def __call__(self, dy: Tensor, rois: Tensor, xdiff_shape: Shape) -> Tensor:
        return transposed(self._forward, dy, xdiff_shape, rois)


class CropAndResizeGradBoxes(Gradient):
    of = ops.CropAndResize

    def __call__(self, grads: Tensor, x: Tensor, boxes: Tensor, box_index: Tensor) -> Tensor:
        return gradients(self._forward, grads, (x, boxes, box_index, grads.shape[1:3]), (1,))[0]


class CropAndResizeGradImage(Gradient):
    of = ops.CropAndResize

    def __init__(self, T: Type, method: str = "bilinear") -> None:
        super().__init__(method)
        self.T = T

    def __call__(self, grads: Tensor, boxes: Tensor, box_index: Tensor, image_size: Shape) -> Tensor:
        return transposed(self._forward, grads, image_size, boxes, box_index, grads.shape[1:3]).astype(self.T)
