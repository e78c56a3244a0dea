"""Layers that measure how alike two batches of images are. `max_val` is the range of a pixel's values."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.nn import image_quality
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.containers import CellList
from zoospore.nn._layers.convolution import Conv2d


class PSNR(Cell):
    """The peak signal-to-noise ratio of each pair of images, in decibels."""

    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = image_quality.positive("PSNR", "max_val", max_val)

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return image_quality.psnr(img1, img2, self.max_val)


class _Structural(Cell):
    def __init__(self, max_val: float, filter_size: int, filter_sigma: float, k1: float, k2: float) -> None:
        super().__init__()
        name = type(self).__name__
        self.max_val = image_quality.positive(name, "max_val", max_val)
        self.filter_size = checks.integer(name, "filter_size", filter_size, 1)
        self.filter_sigma = image_quality.positive(name, "filter_sigma", filter_sigma)
        self.k1, self.k2 = checks.number_in(name, "k1", k1, 0), checks.number_in(name, "k2", k2, 0)

    def _blur(self) -> Conv2d:
        """The Gaussian filter. It is a frozen layer because MindSpore's checkpoints hold its weight."""
        offsets = np.arange(self.filter_size) - (self.filter_size - 1) // 2
        bell = np.exp(-((offsets / self.filter_sigma) ** 2) / 2)
        weight = Tensor((np.outer(bell, bell) / bell.sum() ** 2).astype(np.float32)[None, None])
        layer = Conv2d(1, 1, self.filter_size, pad_mode="valid", weight_init=weight)
        layer.weight.requires_grad = False
        return layer


class SSIM(_Structural):
    """The structural similarity of each pair of images."""

    def __init__(
        self,
        max_val: float = 1.0,
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.conv = self._blur()

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return image_quality.ssim(img1, img2, self.max_val, self.conv.weight, self.k1, self.k2)


class MSSSIM(_Structural):
    """The structural similarity of each pair of images, over one halved scale for each power factor."""

    def __init__(
        self,
        max_val: float = 1.0,
        power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.power_factors = tuple([checks.number_in("MSSSIM", "power_factors", p, 0) for p in power_factors])
        self.multi_convs_list = CellList([self._blur() for _ in power_factors])

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        blurs = [cast(Conv2d, layer).weight for layer in self.multi_convs_list]
        return image_quality.multiscale_ssim(
            img1, img2, self.max_val, blurs, self.power_factors, self.k1, self.k2
        )
