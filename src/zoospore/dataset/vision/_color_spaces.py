"""Conversions between grey, RGB and HSV."""

from typing import Any

import numpy as np
from PIL import Image

from zoospore._core import checks
from zoospore.dataset.transforms._base import Array, happens
from zoospore.dataset.vision._images import ImageTensorOperation, opencv
from zoospore.dataset.vision._options import ConvertMode


class ConvertColor(ImageTensorOperation):
    """Reorders, adds or merges channels."""

    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = self._member("convert_mode", convert_mode, ConvertMode)

    def __call__(self, image: Any) -> Array:
        channels = (1,) if self.convert_mode.name.startswith("COLOR_GRAY") else (3, 4)
        array = self._frame(image, *channels)
        if array.dtype.char not in "BHf":
            raise self._refused(f"the image must be uint8, uint16 or float32, but is {array.dtype}")
        return np.asarray(opencv().cvtColor(array, self.convert_mode))


class Grayscale(ImageTensorOperation):
    """A Pillow image in grey, in one channel or in three equal ones."""

    def __init__(self, num_output_channels: int = 1) -> None:
        count = self._integer("num_output_channels", num_output_channels)
        self.num_output_channels = checks.one_of(self._name, "num_output_channels", count, (1, 3))

    def __call__(self, image: Any) -> Image.Image:
        grey = self._pillow(image).convert("L")
        return grey if self.num_output_channels == 1 else grey.convert("RGB")


class RandomGrayscale(ImageTensorOperation):
    """With probability `prob`, takes the colour out of a Pillow image."""

    def __init__(self, prob: float = 0.1) -> None:
        self.prob = self._probability(prob)

    def __call__(self, image: Any) -> Image.Image:
        picture = self._pillow(image)
        return Grayscale(1 if picture.mode == "L" else 3)(picture) if happens(self.prob) else picture


class _ThreeChannels(ImageTensorOperation):
    """A conversion of an image or a batch, with the channels last or, by default, before the rows."""

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = self._flag("is_hwc", is_hwc)

    def _converted(self, first: Array, second: Array, third: Array) -> tuple[Array, ...]:
        raise NotImplementedError

    def __call__(self, image: Any) -> Array:
        array, axis = self._array(image), -1 if self.is_hwc else -3
        if array.ndim not in (3, 4) or array.shape[axis] != 3:
            raise TypeError(
                f"For '{self._name}', expected 3 channels, but got {array.shape} and is_hwc={self.is_hwc}."
            )
        return np.stack(self._converted(*np.moveaxis(array, axis, 0)), axis)


class RgbToHsv(_ThreeChannels):
    """RGB as hue, saturation and value, all from 0 to 1."""

    def _converted(self, first: Array, second: Array, third: Array) -> tuple[Array, ...]:
        red, green, blue = channels = np.array([first, second, third], np.float64)
        value, chroma = channels.max(0), np.ptp(channels, 0)
        divisor = np.where(chroma == 0, 1, chroma)
        sixths = np.select(
            [red == value, green == value],
            [(green - blue) / divisor, 2 + (blue - red) / divisor],
            4 + (red - green) / divisor,
        )
        return sixths / 6 % 1, chroma / np.where(value == 0, 1, value), value


class HsvToRgb(_ThreeChannels):
    """Hue, saturation and value, all from 0 to 1, as RGB."""

    def _converted(self, first: Array, second: Array, third: Array) -> tuple[Array, ...]:
        hue, saturation, value = np.array([first, second, third], np.float64)
        sectors = [(start + hue * 6) % 6 for start in (5, 3, 1)]
        return tuple(value * (1 - saturation * np.clip(np.minimum(at, 4 - at), 0, 1)) for at in sectors)
