"""Where the older `vision.py_transforms` differs from `vision`: Pillow images, then (C, H, W) arrays."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from PIL import Image

from zoospore.dataset import transforms, vision
from zoospore.dataset.transforms._base import Array

__all__ = ["Cutout", "Decode", "Normalize", "NormalizePad", "RgbToBgr"]

#: What users' own transforms say when they get something other than a Pillow image.
NOT_PILLOW = "Expected a PIL image, but got {}. Use Decode(to_pil=True) or ToPIL() first."


class Implementation(IntEnum):
    """Programs set a transform's `implementation` to this. Here its input decides: an array or an image."""

    C = 0
    PY = 1


def is_pil(img: Any) -> bool:
    """Whether it is a Pillow image."""
    return isinstance(img, Image.Image)


class Decode(vision.Decode):
    """The bytes of an image file as a Pillow image in RGB."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(vision.Normalize):
    """`vision.Normalize` of a (C, H, W) image."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std, is_hwc=False)


class NormalizePad(vision.NormalizePad):
    """`vision.NormalizePad` of a (C, H, W) image."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class Cutout(vision.CutOut):
    """`vision.CutOut` of a (C, H, W) image."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)


class RgbToBgr(vision.ImageTensorOperation):
    """Swaps red and blue in an image or a batch."""

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = self._flag("is_hwc", is_hwc)

    def __call__(self, image: Any) -> Any:
        return np.flip(self._array(image), -1 if self.is_hwc else -3).copy()


class OneHotOp(transforms.OneHot):
    """`transforms.OneHot`, always in float64."""

    def __call__(self, data: Any) -> Any:
        return super().__call__(data).astype(np.float64)


def rgb_to_bgr(np_rgb_imgs: Array, is_hwc: bool) -> Array:
    return np.asarray(RgbToBgr(is_hwc)(np_rgb_imgs))


def rgb_to_hsv(np_rgb_imgs: Array, is_hwc: bool) -> Array:
    return vision.RgbToHsv(is_hwc)(np_rgb_imgs)


def hsv_to_rgb(np_hsv_imgs: Array, is_hwc: bool) -> Array:
    return vision.HsvToRgb(is_hwc)(np_hsv_imgs)
