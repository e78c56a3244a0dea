"""Where the older `vision.c_transforms` differs from `vision`: it never gives a Pillow image."""

from typing import Any

import numpy as np

from zoospore.dataset import vision

# fmt: off
__all__ = [
    "AdjustGamma", "AutoContrast", "CenterCrop", "Decode", "Equalize", "Invert", "Pad", "RandomAffine",
    "RandomColor", "RandomColorAdjust", "RandomCrop", "RandomHorizontalFlip", "RandomLighting",
    "RandomResizedCrop", "RandomRotation", "RandomSharpness", "RandomVerticalFlip", "Resize", "RgbToBgr",
]
# fmt: on


class Decode(vision.Decode):
    """The bytes of an image file as an array, in RGB or else in BGR."""

    def __init__(self, rgb: bool = True) -> None:
        super().__init__()
        self.rgb = self._flag("rgb", rgb)

    def __call__(self, data: Any) -> Any:
        image = super().__call__(data)
        return image if self.rgb else RgbToBgr()(image)


class RgbToBgr(vision.ImageTensorOperation):
    """Swaps red and blue in an (H, W, 3) image."""

    def __call__(self, image: Any) -> Any:
        return np.flip(self._frame(image, 3), 2).copy()


class _OfArrays(vision.ImageTensorOperation):
    def _picture(self, image: Any) -> Any:
        return self._array(image)


class AdjustGamma(_OfArrays, vision.AdjustGamma):
    """`vision.AdjustGamma` of arrays."""


class AutoContrast(_OfArrays, vision.AutoContrast):
    """`vision.AutoContrast` of arrays."""


class CenterCrop(_OfArrays, vision.CenterCrop):
    """`vision.CenterCrop` of arrays."""


class Equalize(_OfArrays, vision.Equalize):
    """`vision.Equalize` of arrays."""


class Invert(_OfArrays, vision.Invert):
    """`vision.Invert` of arrays."""


class Pad(_OfArrays, vision.Pad):
    """`vision.Pad` of arrays."""


class RandomAffine(_OfArrays, vision.RandomAffine):
    """`vision.RandomAffine` of arrays."""


class RandomColor(_OfArrays, vision.RandomColor):
    """`vision.RandomColor` of arrays."""


class RandomColorAdjust(_OfArrays, vision.RandomColorAdjust):
    """`vision.RandomColorAdjust` of arrays."""


class RandomCrop(_OfArrays, vision.RandomCrop):
    """`vision.RandomCrop` of arrays."""


class RandomHorizontalFlip(_OfArrays, vision.RandomHorizontalFlip):
    """`vision.RandomHorizontalFlip` of arrays."""


class RandomLighting(_OfArrays, vision.RandomLighting):
    """`vision.RandomLighting` of arrays."""


class RandomResizedCrop(_OfArrays, vision.RandomResizedCrop):
    """`vision.RandomResizedCrop` of arrays."""


class RandomRotation(_OfArrays, vision.RandomRotation):
    """`vision.RandomRotation` of arrays."""


class RandomSharpness(_OfArrays, vision.RandomSharpness):
    """`vision.RandomSharpness` of arrays."""


class RandomVerticalFlip(_OfArrays, vision.RandomVerticalFlip):
    """`vision.RandomVerticalFlip` of arrays."""


class Resize(_OfArrays, vision.Resize):
    """`vision.Resize` of arrays."""
