"""The sampling half of a deformable convolution."""

from zoospore._core import checks
from zoospore._eager.operators.nn import patches
from zoospore._eager.operators.nn.windows import Sizes, sliding
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class DeformableOffsets(Primitive):
    """The windows that `deformable_conv2d` reads, side by side in one image."""

    def __init__(
        self,
        strides: Sizes,
        pads: Sizes,
        ksize: Sizes,
        dilations: Sizes = (1, 1, 1, 1),
        data_format: str = "NCHW",
        deformable_groups: int = 1,
        modulated: bool = True,
    ) -> None:
        super().__init__()
        self.strides, self.pads, self.ksize, self.dilations = strides, pads, ksize, dilations
        self.format = checks.one_of(self.name, "data_format", data_format, ("NCHW",))
        self.deformable_groups, self.modulated = deformable_groups, modulated

    def __call__(self, x: Tensor, offsets: Tensor) -> Tensor:
        window = sliding(self.name, 2, self.ksize, self.strides, "pad", self.pads, self.dilations)
        return patches.deformable_offsets(x, offsets, window, self.deformable_groups, self.modulated)
