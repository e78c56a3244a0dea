"""Transforms of images, which are NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import dtypes

__all__ = ["HWC2CHW", "Normalize", "Rescale", "ToTensor"]


def _image(operator: str, image: Any) -> NDArray[Any]:
    array = np.asarray(image)
    if array.ndim not in (2, 3):
        raise RuntimeError(
            f"For '{operator}', an image must have 2 or 3 dimensions, but has shape {array.shape}."
        )
    return array


class Rescale:
    """`image * rescale + shift`, in float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = float(rescale), float(shift)

    def __call__(self, image: Any) -> NDArray[np.float32]:
        return np.asarray(image, np.float32) * self.rescale + self.shift


class Normalize:
    """`(image - mean) / std` for each channel, in float32. The channels are last unless `is_hwc` is False."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        if len(mean) != len(std) or min(std) <= 0:
            raise ValueError(
                f"For 'Normalize', expected a positive 'std' for each 'mean', but got {std} and {mean}."
            )
        self.mean, self.std, self.is_hwc = np.array(mean, np.float32), np.array(std, np.float32), is_hwc

    def __call__(self, image: Any) -> NDArray[np.float32]:
        array = np.asarray(image, np.float32)
        channels = 1 if array.ndim < 3 else array.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            raise RuntimeError(
                f"For 'Normalize', there are {len(self.mean)} means for an image of shape {array.shape}."
            )
        shape = (-1,) if self.is_hwc or array.ndim < 3 else (-1, 1, 1)
        return (array - self.mean.reshape(shape)) / self.std.reshape(shape)


class HWC2CHW:
    """Moves the channels to the front. An image without channels stays as it is."""

    def __call__(self, image: Any) -> NDArray[Any]:
        array = _image("HWC2CHW", image)
        return array.transpose(2, 0, 1) if array.ndim == 3 else array


class ToTensor:
    """Moves the channels to the front and divides by 255."""

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = dtypes.dtype_to_nptype(output_type)

    def __call__(self, image: Any) -> NDArray[Any]:
        return np.asarray(np.atleast_3d(_image("ToTensor", image)).transpose(2, 0, 1) / 255, self.output_type)
