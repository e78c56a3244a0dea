"""Layers that pool, resize and unfold images."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._eager.operators.nn import patches
from zoospore._eager.operators.nn.adaptive_pooling import OutputSize
from zoospore._eager.operators.nn.resizing import Factors
from zoospore._eager.operators.nn.windows import Sizes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint._spellings import images as spellings
from zoospore.nn._layers import images


class AdaptiveMaxPool1d(Cell):
    """The maxima of `output_size` bins that cover each sequence."""

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def construct(self, input: Tensor) -> Any:
        return spellings.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class Upsample(images.Upsample):
    """`mint.nn.functional.interpolate` as a layer."""

    def construct(self, input: Tensor) -> Tensor:
        return spellings.interpolate(
            input, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


class UpsamplingNearest2d(Upsample):
    """Resizes images by copying cells."""

    def __init__(self, size: Any = None, scale_factor: Factors = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Resizes images linearly, with their corner cells aligned."""

    def __init__(self, size: Any = None, scale_factor: Factors = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)


class Unfold(Cell):
    """One column for each window, which holds its cells channel by channel."""

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def construct(self, input: Tensor) -> Tensor:
        return patches.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Cell):
    """Adds the columns that `Unfold` makes into images of `output_size`."""

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def construct(self, input: Tensor) -> Tensor:
        return patches.fold(
            input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride
        )
