"""Transforms that map each value of a channel to another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from zoospore._core import checks
from zoospore.dataset.transforms._base import Array, between
from zoospore.dataset.vision._images import (
    ImageTensorOperation,
    Picture,
    Size,
    Sometimes,
    cast,
    channel_count,
    opencv,
    to_pillow,
)

_LEVELS = np.arange(256)


def _bytes(transform: ImageTensorOperation, image: Picture, channels: tuple[int, ...] = (1, 3)) -> Array:
    """An image of eight bits, by default grey or RGB, which a histogram needs."""
    array = transform._frame(image, *channels)
    if array.dtype != np.uint8:
        raise transform._refused(f"the image must be uint8, but is {array.dtype}")
    return array


def solarize(array: Array, low: float, high: float) -> Array:
    """Inverts the values from `low` to `high`; if the two are equal, all from `low` on."""
    chosen = array >= low if low == high else (array >= low) & (array <= high)
    return np.where(chosen, np.uint8(255) - array, array).astype(array.dtype, copy=False)


class AdjustGamma(ImageTensorOperation):
    """`gain * x ** gamma`, where x runs from 0 to 1 over the range of the pixels."""

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma, self.gain = self._number("gamma", gamma, 0), self._number("gain", gain)

    def __call__(self, image: Any) -> Any:
        if isinstance(self._picture(image), Image.Image):
            table = np.clip(255.999 * self.gain * (_LEVELS / 255) ** self.gamma, 0, 255).astype(int)
            return image.point(table.tolist() * channel_count(image))
        array = self._array(image)
        if array.dtype.kind == "f":
            return np.clip(self.gain * array**self.gamma, 0, 1).astype(np.float32, copy=False)
        levels = _LEVELS if array.dtype == np.uint8 else array
        values = cast(np.minimum(255 * self.gain * (levels / 255) ** self.gamma, 255), array.dtype)
        return values[array] if levels is _LEVELS else values


class AutoContrast(ImageTensorOperation):
    """Stretches each channel to the full range, not counting `ignore` and `cutoff` percent at each end."""

    def __init__(self, cutoff: float = 0.0, ignore: Size | None = None) -> None:
        self.cutoff = self._number("cutoff", cutoff, 0, 50)
        if self.cutoff == 50:
            raise ValueError("For 'AutoContrast', 'cutoff' must be less than 50.")
        values = checks.integers(self._name, "ignore", () if ignore is None else ignore)
        self.ignore = [self._integer("ignore", value, 0, 255) for value in values]

    def __call__(self, image: Any) -> Any:
        if isinstance(self._picture(image), Image.Image):
            return ImageOps.autocontrast(image, self.cutoff, self.ignore)
        array = _bytes(self, image)
        return np.array(ImageOps.autocontrast(to_pillow(array), self.cutoff, self.ignore)).reshape(
            array.shape
        )


class Equalize(ImageTensorOperation):
    """Flattens the histogram of each channel."""

    def __call__(self, image: Any) -> Any:
        if isinstance(self._picture(image), Image.Image):
            return ImageOps.equalize(image)
        array, cv = _bytes(self, image), opencv()
        return cv.merge([cv.equalizeHist(plane) for plane in cv.split(array)]).reshape(array.shape)


class Invert(ImageTensorOperation):
    """`255 - image`."""

    def __call__(self, image: Any) -> Any:
        picture = self._picture(image)
        return ImageOps.invert(picture) if isinstance(picture, Image.Image) else np.uint8(255) - picture


class Posterize(ImageTensorOperation):
    """Keeps the highest `bits` of each value."""

    def __init__(self, bits: int) -> None:
        self.bits = self._integer("bits", bits, 0, 8)

    def __call__(self, image: Any) -> Array:
        return _bytes(self, image, ()) & np.uint8(256 - (256 >> self.bits))


class Solarize(ImageTensorOperation):
    """Inverts the values in an interval, or those from a threshold on."""

    def __init__(self, threshold: float | Sequence[float]) -> None:
        bounds = threshold if isinstance(threshold, list | tuple) else (threshold, threshold)
        self.threshold = self._interval("threshold", bounds, 0, 255)

    def __call__(self, image: Any) -> Array:
        return solarize(self._array(image), *self.threshold)


class RandomSolarize(ImageTensorOperation):
    """`Solarize` between two values drawn from an interval."""

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        self.threshold = self._interval("threshold", threshold, 0, 255)

    def __call__(self, image: Any) -> Array:
        return solarize(self._array(image), *sorted(between(*self.threshold) for _ in range(2)))


class RandomPosterize(ImageTensorOperation):
    """`Posterize` to a number of bits drawn from an interval."""

    def __init__(self, bits: Size = (8, 8)) -> None:
        self.bits = self._interval("bits", self._pair("bits", 8 if bits is None else bits), 1, 8)

    def __call__(self, image: Any) -> Array:
        return Posterize(between(*self.bits))(_bytes(self, image, ()))


class RandomAutoContrast(Sometimes):
    """`AutoContrast` with probability `prob`."""

    def __init__(self, cutoff: float = 0.0, ignore: Size | None = None, prob: float = 0.5) -> None:
        super().__init__(AutoContrast(cutoff, ignore), prob)


class RandomEqualize(Sometimes):
    """`Equalize` with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(Equalize(), prob)


class RandomInvert(Sometimes):
    """`Invert` with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(Invert(), prob)
