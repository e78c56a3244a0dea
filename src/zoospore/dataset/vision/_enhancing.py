"""Brightness, contrast, saturation, hue and sharpness."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

from zoospore.dataset._randomness import generator
from zoospore.dataset.transforms._base import Array, uniform
from zoospore.dataset.vision._images import (
    ImageTensorOperation,
    Picture,
    Size,
    Sometimes,
    cast,
    channel_count,
    frame_by_frame,
    opencv,
)

_SMOOTHING = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13
#: The principal components of ImageNet's colours, as columns, each times its eigenvalue.
_LIGHTING = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]) * (
    55.46,
    4.794,
    1.148,
)


def _blend(frame: Array, other: Array, factor: float) -> Array:
    weight = float(np.float32(factor))
    return np.asarray(opencv().addWeighted(other, 1 - weight, frame, weight, 0))


def _grey(frame: Array) -> Array:
    if channel_count(frame) == 1:
        return frame
    if frame.dtype.char in "BHf":
        return np.asarray(opencv().cvtColor(frame, opencv().COLOR_RGB2GRAY))
    return cast(frame @ (0.299, 0.587, 0.114), frame.dtype)


def brightness(image: Picture, factor: float) -> Any:
    if isinstance(image, Image.Image):
        return ImageEnhance.Brightness(image).enhance(factor)
    return frame_by_frame(lambda frame: opencv().addWeighted(frame, factor, frame, 0, 0), image)


def contrast(image: Picture, factor: float) -> Any:
    if isinstance(image, Image.Image):
        return ImageEnhance.Contrast(image).enhance(factor)

    def adjusted(frame: Array) -> Array:
        return _blend(frame, np.full_like(frame, cast(np.array(_grey(frame).mean()), frame.dtype)), factor)

    return frame_by_frame(adjusted, image)


def saturation(image: Picture, factor: float) -> Any:
    if isinstance(image, Image.Image):
        return ImageEnhance.Color(image).enhance(factor)
    count = channel_count(image)
    return frame_by_frame(lambda frame: _blend(frame, opencv().merge([_grey(frame)] * count), factor), image)


def hue(image: Picture, turn: float) -> Any:
    """Turns the colour wheel by a fraction of the full circle."""
    if channel_count(image) == 1:
        return image.copy()
    steps = int(turn * 255) % 256
    if isinstance(image, Image.Image):
        hues, *others = image.convert("HSV").split()
        return Image.merge("HSV", [hues.point(lambda value: (value + steps) % 256), *others]).convert(
            image.mode
        )
    cv = opencv()

    def turned(frame: Array) -> Array:
        if frame.dtype == np.uint8:
            hsv = cv.cvtColor(frame, cv.COLOR_RGB2HSV_FULL)
            hsv[..., 0] += steps
            return np.asarray(cv.cvtColor(hsv, cv.COLOR_HSV2RGB_FULL))
        hsv = cv.cvtColor(frame.astype(np.float32), cv.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0] + 360 * turn) % 360
        return cast(cv.cvtColor(hsv, cv.COLOR_HSV2RGB), frame.dtype)

    return frame_by_frame(turned, image)


def sharpness(image: Picture, factor: float) -> Any:
    if isinstance(image, Image.Image):
        return ImageEnhance.Sharpness(image).enhance(factor)

    def adjusted(frame: Array) -> Array:
        smooth = frame.copy()
        smooth[1:-1, 1:-1] = opencv().filter2D(frame, -1, _SMOOTHING).reshape(frame.shape)[1:-1, 1:-1]
        return _blend(frame, smooth, factor)

    return frame_by_frame(adjusted, image)


class _ColorTransform(ImageTensorOperation):
    def _colored(self, image: Any) -> Picture:
        picture = self._picture(image)
        if isinstance(picture, np.ndarray) and channel_count(picture) not in (1, 3):
            raise self._refused(f"expected an image of shape (H, W, 3), but got {picture.shape}")
        return picture


class AdjustBrightness(_ColorTransform):
    """Multiplies the pixels by a factor."""

    def __init__(self, brightness_factor: float) -> None:
        self.brightness_factor = self._number("brightness_factor", brightness_factor, 0)

    def __call__(self, image: Any) -> Any:
        return brightness(self._colored(image), self.brightness_factor)


class AdjustContrast(_ColorTransform):
    """Multiplies the distance from the mean grey by a factor."""

    def __init__(self, contrast_factor: float) -> None:
        self.contrast_factor = self._number("contrast_factor", contrast_factor, 0)

    def __call__(self, image: Any) -> Any:
        return contrast(self._colored(image), self.contrast_factor)


class AdjustSaturation(_ColorTransform):
    """Multiplies each pixel's distance from its own grey by a factor."""

    def __init__(self, saturation_factor: float) -> None:
        self.saturation_factor = self._number("saturation_factor", saturation_factor, 0)

    def __call__(self, image: Any) -> Any:
        return saturation(self._colored(image), self.saturation_factor)


class AdjustHue(_ColorTransform):
    """Turns the colour wheel by a fraction of the full circle, from -0.5 to 0.5."""

    def __init__(self, hue_factor: float) -> None:
        self.hue_factor = self._number("hue_factor", hue_factor, -0.5, 0.5)

    def __call__(self, image: Any) -> Any:
        return hue(self._colored(image), self.hue_factor)


class AdjustSharpness(ImageTensorOperation):
    """Multiplies the difference from a smoothed copy by a factor."""

    def __init__(self, sharpness_factor: float) -> None:
        self.sharpness_factor = self._number("sharpness_factor", sharpness_factor, 0)

    def __call__(self, image: Any) -> Any:
        return sharpness(self._array(image), self.sharpness_factor)


class RandomAdjustSharpness(Sometimes):
    """`AdjustSharpness` with probability `prob`."""

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        super().__init__(AdjustSharpness(self._number("degree", degree, 0)), prob)


class RandomSharpness(ImageTensorOperation):
    """`AdjustSharpness` by a factor from an interval."""

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        self.degrees = self._interval("degrees", degrees, 0)

    def __call__(self, image: Any) -> Any:
        return sharpness(self._picture(image), uniform(self.degrees))


class RandomColor(_ColorTransform):
    """`AdjustSaturation` by a factor from an interval."""

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        self.degrees = self._interval("degrees", degrees, 0)

    def __call__(self, image: Any) -> Any:
        return saturation(self._colored(image), uniform(self.degrees))


class RandomColorAdjust(_ColorTransform):
    """Changes an image's brightness, contrast, saturation and hue by random amounts, in a random order.

    Args:
        brightness, contrast, saturation: the interval of a factor, where 1 changes nothing. A number `d`
            means `(max(1 - d, 0), 1 + d)`.
        hue: the interval of a shift, in turns of the colour wheel from -0.5 to 0.5. A number `d` means
            `(-d, d)`.

    Inputs:
        image: an RGB array of shape (H, W, 3), or a Pillow image.

    Outputs:
        An image of the same kind and shape.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.RandomColorAdjust(brightness=(2, 2))(np.array([[[10, 20, 200]]], np.uint8)).tolist()
        [[[20, 40, 255]]]
    """

    def __init__(
        self,
        brightness: float | Sequence[float] = (1, 1),
        contrast: float | Sequence[float] = (1, 1),
        saturation: float | Sequence[float] = (1, 1),
        hue: float | Sequence[float] = (0, 0),
    ) -> None:
        self.brightness = self._around("brightness", brightness, 1, 0, math.inf)
        self.contrast = self._around("contrast", contrast, 1, 0, math.inf)
        self.saturation = self._around("saturation", saturation, 1, 0, math.inf)
        self.hue = self._around("hue", hue, 0, -0.5, 0.5)

    def _around(
        self, argument: str, value: Any, neutral: float, low: float, high: float
    ) -> tuple[float, float]:
        if not isinstance(value, list | tuple):
            reach = self._number(argument, value, 0, high)
            value = (max(neutral - reach, low), neutral + reach)
        return self._interval(argument, value, low, high)

    def __call__(self, image: Any) -> Any:
        picture = original = self._colored(image)
        steps = (
            (brightness, self.brightness, 1),
            (contrast, self.contrast, 1),
            (saturation, self.saturation, 1),
            (hue, self.hue, 0),
        )
        for at in generator().permutation(len(steps)):
            adjust, interval, neutral = steps[at]
            if interval != (neutral, neutral):
                picture = adjust(picture, uniform(interval))
        return picture.copy() if picture is original else picture


class RandomLighting(ImageTensorOperation):
    """Adds one colour to all pixels: normal noise of deviation `alpha` along ImageNet's principal colours."""

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = self._number("alpha", alpha, 0)

    def __call__(self, image: Any) -> Any:
        is_pillow = isinstance(self._picture(image), Image.Image)
        array = self._frame(image.convert("RGB") if is_pillow else image, 3)
        lit = cast(array + _LIGHTING @ generator().normal(0, self.alpha, 3), array.dtype)
        return Image.fromarray(lit) if is_pillow else lit


class GaussianBlur(ImageTensorOperation):
    """Blurs. The pairs are (x, y); without `sigma`, it follows from the kernel's size."""

    def __init__(self, kernel_size: Size, sigma: float | Sequence[float] | None = None) -> None:
        self.kernel_size = self._pair("kernel_size", kernel_size)
        if not all(side % 2 for side in self.kernel_size):
            raise ValueError(f"For 'GaussianBlur', 'kernel_size' must be odd, but got {kernel_size}.")
        given = self._numbers("sigma", sigma if isinstance(sigma, list | tuple) else [sigma or 0], (1, 2), 0)
        along_x = given[0] or self.kernel_size[0] * 0.15 + 0.35
        self.sigma = along_x, given[-1] or along_x

    def __call__(self, image: Any) -> Array:
        blur, (x, y) = opencv().GaussianBlur, self.sigma
        return frame_by_frame(lambda frame: blur(frame, self.kernel_size, x, sigmaY=y), self._array(image))
