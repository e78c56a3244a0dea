"""Changes of an image's container, layout and scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from zoospore._core import checks, dtypes
from zoospore.dataset.transforms._base import Array
from zoospore.dataset.transforms._columns import TypeCast
from zoospore.dataset.vision._images import ImageTensorOperation, to_pillow


class ToType(TypeCast):
    """Converts to a MindSpore or NumPy dtype."""


class ToNumpy(ImageTensorOperation):
    """A Pillow image as an array."""

    def __call__(self, image: Any) -> Array:
        return np.array(image)


class ToPIL(ImageTensorOperation):
    """An array of shape (H, W) or (H, W, C) as a Pillow image."""

    def __call__(self, image: Any) -> Image.Image:
        if isinstance(image, Image.Image):
            return image
        array = np.asarray(image)
        if array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
            raise ValueError(f"For 'ToPIL', expected (H, W) or (H, W, C) with C <= 4, but got {array.shape}.")
        try:
            return to_pillow(array)
        except TypeError:
            raise TypeError(
                f"For 'ToPIL', no mode holds {array.dtype} of {array.shape}. Use uint8."
            ) from None


class HWC2CHW(ImageTensorOperation):
    """Moves an image's channels to the front, where convolutions expect them.

    Inputs:
        image: (H, W, C). One of shape (H, W) stays as it is.

    Outputs:
        An array of shape (C, H, W), in the same dtype.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.HWC2CHW()(np.zeros((4, 6, 3))).shape
        (3, 4, 6)
    """

    def __call__(self, image: Any) -> Array:
        array = self._frame(image)
        return (array.transpose(2, 0, 1) if array.ndim == 3 else array).copy()


class ToTensor(ImageTensorOperation):
    """Moves an image's channels to the front, and divides by 255. Despite the name it gives a NumPy array.

    Args:
        output_type: the dtype of the result, MindSpore's or NumPy's.

    Inputs:
        image: an array of shape (H, W) or (H, W, C), or a Pillow image.

    Outputs:
        (C, H, W), where C is 1 for an image without channels.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.ToTensor()(np.array([[0, 255]], np.uint8)).tolist()
        [[[0.0, 1.0]]]
    """

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = dtypes.dtype_to_nptype(output_type)

    def __call__(self, image: Any) -> Array:
        planes = np.atleast_3d(self._frame(image)).transpose(2, 0, 1)
        scaled = planes.astype(np.promote_types(self.output_type, np.float32), order="C")
        scaled /= 255
        return scaled.astype(self.output_type, copy=False)


class Rescale(ImageTensorOperation):
    """Scales and shifts every value: `image * rescale + shift`.

    Args:
        rescale, shift: the factor, and what is added after it.

    Inputs:
        image: an array of any shape.

    Outputs:
        A float32 array of the same shape.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.Rescale(1 / 128, -1.0)(np.array([[0, 192]], np.uint8)).tolist()
        [[-1.0, 0.5]]
    """

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = self._number("rescale", rescale), self._number("shift", shift)

    def __call__(self, image: Any) -> Array:
        array = np.array(image, np.float32)
        array *= self.rescale
        array += self.shift
        return array


class Normalize(ImageTensorOperation):
    """Standardises each channel of an image: `(image - mean) / std`.

    Args:
        mean, std: a list with a number for each channel, or with one for all. They are on the image's own
            scale, which is 0 to 255 unless it has been rescaled.
        is_hwc: whether the channels are last. After `ToTensor` or `HWC2CHW`, pass False.

    Inputs:
        image: (H, W), (..., H, W, C), or (..., C, H, W).

    Outputs:
        A float32 array of the same shape.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.Normalize([100, 0], [50, 10])(np.array([[[200, 5]]], np.uint8)).tolist()
        [[[2.0, 0.5]]]
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean, self.std = self._statistic("mean", mean), self._statistic("std", std)
        if len(self.mean) != len(self.std) or not (self.std > 0).all():
            raise ValueError(
                f"For '{self._name}', expected a positive 'std' for each 'mean', but got {std} and {mean}."
            )
        self.is_hwc = self._flag("is_hwc", is_hwc)

    def _statistic(self, argument: str, values: Any) -> Array:
        if (
            array := np.array(self._typed(argument, values, list, tuple, np.ndarray))
        ).dtype.kind not in "iuf":
            raise TypeError(f"For '{self._name}', '{argument}' must hold numbers, but got {values!r}.")
        return array.astype(np.float32).ravel()

    def __call__(self, image: Any) -> Array:
        array = np.array(image, np.float32, order="C")
        channels = 1 if array.ndim < 3 else array.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            raise self._refused(
                f"there are {len(self.mean)} means for shape {array.shape} with is_hwc={self.is_hwc}"
            )
        if len(self.mean) == 1:
            view, mean, std = array, self.mean[0], self.std[0]
        elif self.is_hwc:
            # NumPy is several times faster along whole rows than along three channels.
            width = array.shape[-2]
            view = array.reshape(*array.shape[:-2], width * channels)
            mean, std = (values[None].repeat(width, 0).ravel() for values in (self.mean, self.std))
        else:
            view, mean, std = array, self.mean[:, None, None], self.std[:, None, None]
        view -= mean
        view /= std
        return array


class NormalizePad(Normalize):
    """`Normalize`, and one more channel of zeros."""

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32", is_hwc: bool = True
    ) -> None:
        super().__init__(mean, std, is_hwc)
        self.dtype = checks.one_of(
            self._name, "dtype", self._typed("dtype", dtype, str), ("float32", "float16")
        )

    def __call__(self, image: Any) -> Array:
        array, axis = super().__call__(self._frame(image)), 2 if self.is_hwc else 0
        if array.ndim == 2:
            array = np.expand_dims(array, axis)
        return np.insert(array.astype(self.dtype), array.shape[axis], 0, axis)


class LinearTransformation(ImageTensorOperation):
    """Subtracts a vector from the flattened image and multiplies by a matrix, as in whitening."""

    def __init__(self, transformation_matrix: Array, mean_vector: Array) -> None:
        self.transformation_matrix = self._typed("transformation_matrix", transformation_matrix, np.ndarray)
        self.mean_vector = self._typed("mean_vector", mean_vector, np.ndarray)
        if transformation_matrix.shape != (mean_vector.size,) * 2:
            raise ValueError(
                f"For 'LinearTransformation', a mean of {mean_vector.size} elements needs a square matrix of "
                f"that size, but got shape {transformation_matrix.shape}."
            )

    def __call__(self, image: Any) -> Array:
        array = self._array(image)
        if array.size != self.mean_vector.size:
            raise ValueError(
                f"For '{self._name}', expected {self.mean_vector.size} elements, but got {array.shape}."
            )
        flat: Array = (array.ravel() - self.mean_vector.ravel()) @ self.transformation_matrix
        return flat.reshape(array.shape)
