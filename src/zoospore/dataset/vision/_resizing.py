"""Resizing, of whole images and of crops."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from zoospore._core import checks
from zoospore.dataset.transforms._base import Array, between, uniform, unwrapped
from zoospore.dataset.vision._cropping import check_window, part, same_extent
from zoospore.dataset.vision._images import (
    ImageTensorOperation,
    Picture,
    Size,
    Window,
    cast,
    extent,
    frame_by_frame,
    opencv,
    opencv_filter,
    pillow_filter,
    to_pillow,
)
from zoospore.dataset.vision._options import Inter


def resize(image: Picture, size: tuple[int, int], interpolation: Inter) -> Any:
    height, width = size
    if isinstance(image, Image.Image):
        return image.resize((width, height), pillow_filter(interpolation))

    def resized(frame: Array) -> Array:
        if interpolation not in (Inter.PILCUBIC, Inter.ANTIALIAS):
            return np.asarray(
                opencv().resize(frame, (width, height), interpolation=opencv_filter(interpolation))
            )
        if frame.dtype == np.uint8 and frame.shape[2:] in ((), (3,)):
            return np.array(resize(to_pillow(frame), size, interpolation))
        planes = np.moveaxis(np.atleast_3d(frame), 2, 0).astype(np.float32)
        stacked = np.dstack([resize(to_pillow(plane), size, interpolation) for plane in planes])
        return cast(stacked.reshape(size + frame.shape[2:]), frame.dtype)

    return frame_by_frame(resized, image)


class Resize(ImageTensorOperation):
    """Resizes an image. Only Pillow's filters antialias, so an array and a Pillow image can differ.

    Args:
        size: (height, width); or an int for the shorter side, which keeps the aspect ratio.
        interpolation: one of `Inter`.

    Inputs:
        image: an array of shape (H, W) or (H, W, C), or a Pillow image.

    Outputs:
        An image of the same kind, dtype and channels.

    Examples:
        >>> from zoospore.dataset import vision
        >>> image = np.zeros((4, 6, 3), np.uint8)
        >>> vision.Resize(2)(image).shape, vision.Resize((2, 2))(image).shape
        ((2, 3, 3), (2, 2, 3))
    """

    def __init__(self, size: Size, interpolation: Inter = Inter.BILINEAR) -> None:
        pair = self._pair("size", size)
        self.size = pair if len(checks.integers(self._name, "size", size)) == 2 else pair[0]
        self.interpolation = self._filter(interpolation)

    def _resized(self, image: Picture, interpolation: Inter) -> Any:
        if isinstance(self.size, tuple):
            return resize(image, self.size, interpolation)
        height, width = extent(image)
        shorter = min(height, width)
        return resize(image, (self.size * height // shorter, self.size * width // shorter), interpolation)

    def __call__(self, image: Any) -> Any:
        return self._resized(self._picture(image), self.interpolation)


class RandomResize(Resize):
    """`Resize` by one of OpenCV's four filters."""

    def __init__(self, size: Size) -> None:
        super().__init__(size)

    def __call__(self, *images: Any) -> Any:
        interpolation = (Inter.NEAREST, Inter.LINEAR, Inter.CUBIC, Inter.AREA)[between(0, 3)]
        return unwrapped([self._resized(self._array(image), interpolation) for image in images])


class ResizedCrop(ImageTensorOperation):
    """Crops, then resizes; an int stands for a square."""

    def __init__(
        self, top: int, left: int, height: int, width: int, size: Size, interpolation: Inter = Inter.BILINEAR
    ) -> None:
        self.size, self.interpolation = self._pair("size", size), self._filter(interpolation)
        self.top, self.left = self._integer("top", top, 0), self._integer("left", left, 0)
        self.height, self.width = self._integer("height", height, 1), self._integer("width", width, 1)

    def __call__(self, image: Any) -> Any:
        array = self._array(image)
        window = check_window(self, array, (self.top, self.left, self.height, self.width))
        return resize(part(array, window), self.size, self.interpolation)


class RandomResizedCrop(ImageTensorOperation):
    """Cuts out a fraction `scale` of the area with an aspect ratio in `ratio`, and resizes it to `size`."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size, self.interpolation = self._pair("size", size), self._filter(interpolation)
        self.scale, self.ratio = self._interval("scale", scale, 0), self._interval("ratio", ratio, 0)
        checks.positive(self._name, "scale", self.scale[1])
        checks.positive(self._name, "ratio", self.ratio[0])
        self.max_attempts = self._integer("max_attempts", max_attempts, 1)

    def _drawn(self, rows: int, columns: int) -> Window:
        for _ in range(self.max_attempts):
            area = rows * columns * uniform(self.scale)
            aspect = math.exp(uniform([math.log(bound) for bound in self.ratio]))
            width = round(math.sqrt(area * aspect))
            height = round(width / aspect)
            if 0 < height <= rows and 0 < width <= columns:
                return between(0, rows - height), between(0, columns - width), height, width
        height = max(min(rows, round(columns / self.ratio[0])), 1)
        width = max(min(columns, round(rows * self.ratio[1])), 1)
        return (rows - height + 1) // 2, (columns - width + 1) // 2, height, width

    def __call__(self, *images: Any) -> Any:
        pictures = list(map(self._picture, images))
        window = self._drawn(*same_extent(self, pictures))
        return unwrapped([resize(part(image, window), self.size, self.interpolation) for image in pictures])
