"""Transforms that paint over rectangles."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset._randomness import generator
from zoospore.dataset.transforms._base import Array, between, happens, uniform
from zoospore.dataset.vision._images import ImageTensorOperation


class _Erasing(ImageTensorOperation):
    def _paint(self, value: Any) -> Array:
        values = value if isinstance(value, list | tuple) else [value]
        return np.array(self._numbers("value", values, (1, 3)))

    def _check_channels(self, paint: Array, channels: int) -> None:
        if len(paint) not in (1, channels):
            raise ValueError(f"For '{self._name}', there are {len(paint)} values for {channels} channels.")


class Erase(_Erasing):
    """Fills a rectangle of an (H, W, C) image with a value, or with one for each channel."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        value: float | Sequence[float] = 0.0,
        inplace: bool = False,
    ) -> None:
        self.top, self.left = self._integer("top", top, 0), self._integer("left", left, 0)
        self.height, self.width = self._integer("height", height, 1), self._integer("width", width, 1)
        self.value, self.inplace = self._paint(value), self._flag("inplace", inplace)

    def __call__(self, image: Any) -> Array:
        array = self._frame(image)
        array = array if self.inplace and array.flags.writeable else array.copy()
        self._check_channels(self.value, np.atleast_3d(array).shape[2])
        array[self.top : self.top + self.height, self.left : self.left + self.width] = self.value
        return array


class CutOut(ImageTensorOperation):
    """Zeroes squares of side `length` at random places. They may reach over the edge."""

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = self._integer("length", length, 1)
        self.num_patches = self._integer("num_patches", num_patches, 1)
        self.is_hwc = self._flag("is_hwc", is_hwc)

    def __call__(self, image: Any) -> Array:
        array = self._frame(image).copy()
        view = array if self.is_hwc or array.ndim == 2 else array.transpose(1, 2, 0)
        if self.length > min(view.shape[:2]):
            raise self._refused(
                f"a square of side {self.length} does not fit shape {array.shape} with is_hwc={self.is_hwc}"
            )
        for _ in range(self.num_patches):
            top, left = (between(1 - self.length, side - 1) for side in view.shape[:2])
            view[max(top, 0) : top + self.length, max(left, 0) : left + self.length] = 0
        return array


class RandomErasing(_Erasing):
    """With probability `prob`, fills a rectangle of a (C, H, W) image with `value`, or "random" noise."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | str | Sequence[float] = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob, self.inplace = self._probability(prob), self._flag("inplace", inplace)
        self.scale, self.ratio = self._interval("scale", scale, 0), self._interval("ratio", ratio, 0)
        checks.positive(self._name, "ratio", self.ratio[0])
        if isinstance(value, str):
            checks.one_of(self._name, "value", value, ["random"])
        self.value = None if isinstance(value, str) else self._paint(value)
        self.max_attempts = self._integer("max_attempts", max_attempts, 1)

    def __call__(self, image: Any) -> Array:
        array = self._frame(image)
        array = array if self.inplace and array.flags.writeable else array.copy()
        planes = array if array.ndim == 3 else array[None]
        channels, rows, columns = planes.shape
        if self.value is not None:
            self._check_channels(self.value, channels)
        for _ in range(self.max_attempts if happens(self.prob) else 0):
            area, aspect = rows * columns * uniform(self.scale), uniform(self.ratio)
            width = round(math.sqrt(area * aspect))
            height = round(width / aspect)
            if height < rows and width < columns:
                top, left = between(0, rows - height), between(0, columns - width)
                patch = planes[:, top : top + height, left : left + width]
                patch[:] = (
                    generator().normal(size=patch.shape) if self.value is None else self.value[:, None, None]
                )
                break
        return array
