"""The two kinds of image, and the base of their transforms.

An array is laid out as (H, W) or (..., H, W, C) and goes through OpenCV. A Pillow image goes through Pillow
in the transforms that MindSpore offers for it, and is taken as an array in the others.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self, TypeAlias

import numpy as np
from PIL import Image

from zoospore._core import checks
from zoospore.dataset._checks import LengthError
from zoospore.dataset.transforms._base import Array, TensorOperation, happens
from zoospore.dataset.vision._options import Inter

Picture: TypeAlias = Array | Image.Image
Size: TypeAlias = int | Sequence[int]
#: Top, left, height and width.
Window: TypeAlias = tuple[int, int, int, int]

_OPENCV_DTYPES = frozenset(map(np.dtype, (np.uint8, np.uint16, np.int16, np.float32, np.float64)))
_MOST_PIXELS_A_SIDE = 1 << 24
_TARGETS = ("CPU", "Ascend")


@cache
def opencv() -> Any:
    """OpenCV, which is slow to import."""
    import cv2

    return cv2


def opencv_filter(interpolation: Inter) -> int:
    names = {
        Inter.NEAREST: "NEAREST",
        Inter.LINEAR: "LINEAR",
        Inter.AREA: "AREA",
        Inter.ANTIALIAS: "LANCZOS4",
    }
    return int(getattr(opencv(), "INTER_" + names.get(interpolation, "CUBIC")))


def pillow_filter(interpolation: Inter) -> Image.Resampling:
    return Image.Resampling(Inter.BICUBIC if interpolation is Inter.PILCUBIC else interpolation)


def extent(image: Picture) -> tuple[int, int]:
    """The height and the width."""
    if isinstance(image, Image.Image):
        return image.height, image.width
    height, width = image.shape[-3:-1] if image.ndim > 2 else image.shape
    return height, width


def channel_count(image: Picture) -> int:
    if isinstance(image, Image.Image):
        return len(image.getbands())
    return int(image.shape[-1]) if image.ndim > 2 else 1


def frame_by_frame(function: Callable[[Array], Array], array: Array) -> Array:
    """Applies an OpenCV function, also to the leading axes, dtypes and lone channels that OpenCV lacks."""
    if array.ndim > 3:
        return np.stack([frame_by_frame(function, frame) for frame in array])
    if array.dtype in _OPENCV_DTYPES:
        result = function(array)
    else:
        result = cast(function(array.astype(np.float64)), array.dtype)
    return result[..., None] if result.ndim < array.ndim else result


def cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """Rounds and saturates where `dtype` holds no fractions."""
    if dtype.kind in "iu":
        values = np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def to_pillow(array: Array) -> Image.Image:
    return Image.fromarray(array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array)


def per_channel(color: Sequence[int], image: Picture) -> tuple[int, ...]:
    """An RGB colour for an image of any number of channels."""
    count = channel_count(image)
    return tuple(color) + (0,) * (count - 3) if count >= 3 else (color[0],) * count


def pillow_color(color: Sequence[int], image: Image.Image) -> int | tuple[int, ...]:
    return color[0] if channel_count(image) == 1 else per_channel(color, image)


class ImageTensorOperation(TensorOperation):
    """A transform of images."""

    def device(self, device_target: str = "CPU") -> Self:
        """Asks for a device. The results are the same on all, so the CPU does the work."""
        checks.one_of(self._name, "device_target", self._typed("device_target", device_target, str), _TARGETS)
        return self

    def _picture(self, image: Any) -> Picture:
        return image if isinstance(image, Image.Image) else self._array(image)

    def _array(self, image: Any) -> Array:
        array = np.array(image) if isinstance(image, Image.Image) else np.asarray(image)
        if array.dtype.kind == "O" or (array.ndim < 2 and not isinstance(image, np.ndarray)):
            raise TypeError(f"For '{self._name}', expected an array or a PIL image, but got {type(image)}.")
        if array.ndim < 2 or array.dtype.kind in "SU":
            raise self._refused(
                f"expected an image of shape (H, W) or (H, W, C), but got {array.dtype} of shape "
                f"{array.shape}. An encoded image needs Decode() first"
            )
        if not array.size:
            raise self._refused(f"the image is empty: its shape is {array.shape}")
        return array

    def _frame(self, image: Any, *channels: int) -> Array:
        """A single image as an array, with one of these numbers of channels if any are given."""
        array = self._array(image)
        if array.ndim > 3 or (channels and channel_count(array) not in channels):
            wanted = " or ".join(map(str, channels)) or "C"
            raise self._refused(f"expected an image of shape (H, W, {wanted}), but got {array.shape}")
        return array

    def _pillow(self, image: Any) -> Image.Image:
        if not isinstance(image, Image.Image):
            raise TypeError(
                f"For '{self._name}', expected a PIL image, but got {type(image).__name__}. "
                "Use Decode(to_pil=True) or ToPIL() first."
            )
        return image

    def _each(self, argument: str, value: Size, count: int, least: int) -> tuple[int, ...]:
        """One int for all of `count` places, or one for each."""
        if len(values := checks.integers(self._name, argument, value, least)) not in (1, count):
            raise LengthError(
                f"For '{self._name}', '{argument}' must be an int or {count}, but got {value!r}."
            )
        return values * (count // len(values))

    def _pair(self, argument: str, value: Size, least: int = 1) -> tuple[int, int]:
        first, second = self._each(argument, value, 2, least)
        self._number(argument, max(first, second), least, _MOST_PIXELS_A_SIDE)
        return first, second

    def _color(self, value: Size) -> tuple[int, ...]:
        color = self._each("fill_value", value, 3, 0)
        self._number("fill_value", max(color), 0, 255)
        return color

    def _filter(self, value: Any) -> Inter:
        """An `Inter`, or the Pillow constant of the same value."""
        return Inter(self._integer("interpolation", value, min(Inter), max(Inter)))


class Sometimes(ImageTensorOperation):
    """Applies another transform with probability `prob`."""

    def __init__(self, transform: Callable[[Any], Any], prob: float) -> None:
        self.transform, self.prob = transform, self._probability(prob)

    def __call__(self, image: Any) -> Array:
        array = self._array(image)
        return np.asarray(self.transform(array)) if happens(self.prob) else array.copy()


def get_image_size(image: Picture) -> list[int]:
    """The height and the width of an image."""
    return list(extent(_checked("get_image_size", image)))


def get_image_num_channels(image: Picture) -> int:
    """The number of channels of an image."""
    return channel_count(_checked("get_image_num_channels", image))


def _checked(operator: str, image: Any) -> Picture:
    if not isinstance(image, np.ndarray | Image.Image):
        raise TypeError(f"For '{operator}', expected an array or a PIL image, but got {type(image)}.")
    if isinstance(image, np.ndarray) and image.ndim < 2:
        raise RuntimeError(f"For '{operator}', an image has 2 or more dimensions, but got {image.shape}.")
    return image
