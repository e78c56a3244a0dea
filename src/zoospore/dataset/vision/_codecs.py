"""The transforms and functions that read and write image files."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._core.holder import Holder
from zoospore.dataset.transforms._base import Array
from zoospore.dataset.vision._decoding import pixels, rgb_array, rgb_image
from zoospore.dataset.vision._images import ImageTensorOperation, to_pillow
from zoospore.dataset.vision._options import ImageReadMode
from zoospore.dataset.vision._resizing import RandomResizedCrop

Filename = str | os.PathLike[str]


def encoded_bytes(operator: str, data: Any) -> bytes:
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    array = np.asarray(data)
    if array.dtype.kind == "S" and array.size == 1:
        return array.tobytes()
    if array.ndim != 1 or array.dtype.itemsize != 1:
        kind = RuntimeError if isinstance(data, np.ndarray | Holder) else TypeError
        raise kind(
            f"For '{operator}', expected the bytes of a file, but got {array.dtype} of shape {array.shape}. "
            "Is it decoded already?"
        )
    return array.tobytes()


class Decode(ImageTensorOperation):
    """Turns the bytes of an image file, such as a JPEG or a PNG, into RGB pixels.

    Args:
        to_pil: whether to give a Pillow image.

    Inputs:
        data: the file's contents, as bytes or a uint8 vector.

    Outputs:
        A uint8 array of shape (H, W, 3), or a Pillow image.

    Examples:
        >>> from zoospore.dataset import vision
        >>> from PIL import Image
        >>> Image.new("RGB", (6, 4), "red").save("red.png")
        >>> image = vision.Decode()(np.fromfile("red.png", np.uint8))
        >>> image.shape, image[0, 0].tolist()
        ((4, 6, 3), [255, 0, 0])
    """

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = self._flag("to_pil", to_pil)

    def __call__(self, data: Any) -> Any:
        return (rgb_image if self.to_pil else rgb_array)(self._name, encoded_bytes(self._name, data))


class RandomCropDecodeResize(RandomResizedCrop):
    """Decodes an image file, cuts out a random part and resizes it: `Decode`, then `RandomResizedCrop`.

    Args:
        size: that of the result: (height, width), or an int for a square.
        scale: the least and the greatest fraction of the area to cut out.
        ratio: the least and the greatest width of the part over its height.
        interpolation: one of `Inter`.
        max_attempts: how often to draw a part that may not fit, before it takes the middle.

    Inputs:
        *data: a file's contents, as bytes or a uint8 vector. Several are cut at the same place.

    Outputs:
        A uint8 array of shape (height, width, 3) for each.

    Examples:
        >>> from zoospore.dataset import vision
        >>> from PIL import Image
        >>> Image.new("RGB", (6, 4), "red").save("red.png")
        >>> vision.RandomCropDecodeResize(8)(np.fromfile("red.png", np.uint8)).shape
        (8, 8, 3)
    """

    def __call__(self, *data: Any) -> Any:
        return super().__call__(*(rgb_array(self._name, encoded_bytes(self._name, each)) for each in data))


def file_path(operator: str, filename: Filename) -> Path:
    if not isinstance(filename, str | os.PathLike):
        raise TypeError(f"For '{operator}', 'filename' must be a path, but got {filename!r}.")
    return Path(filename)


def _read(operator: str, filename: Filename) -> bytes:
    try:
        return file_path(operator, filename).read_bytes()
    except OSError as error:
        raise RuntimeError(f"For '{operator}', '{filename}' cannot be read: {error.strerror}.") from None


def _write(operator: str, filename: Filename, content: bytes) -> None:
    try:
        file_path(operator, filename).write_bytes(content)
    except OSError as error:
        raise RuntimeError(f"For '{operator}', '{filename}' cannot be written: {error.strerror}.") from None


def _encoded(operator: str, image: Any, kind: str, **options: int) -> bytes:
    if not isinstance(image, np.ndarray | Holder):
        raise TypeError(f"For '{operator}', 'image' must be an array or a Tensor, but got {type(image)}.")
    array = np.asarray(image)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,)) or not array.size:
        raise RuntimeError(
            f"For '{operator}', expected uint8 of shape (H, W), (H, W, 1) or (H, W, 3), but got "
            f"{array.dtype} of shape {array.shape}."
        )
    to_pillow(array).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def _jpeg(operator: str, image: Any, quality: int) -> bytes:
    if not 1 <= checks.integer(operator, "quality", quality) <= 100:
        raise RuntimeError(f"For '{operator}', 'quality' must be in [1, 100], but got {quality}.")
    return _encoded(operator, image, "JPEG", quality=quality)


def _png(operator: str, image: Any, level: int) -> bytes:
    if not 0 <= checks.integer(operator, "compression_level", level) <= 9:
        raise RuntimeError(f"For '{operator}', 'compression_level' must be in [0, 9], but got {level}.")
    return _encoded(operator, image, "PNG", compress_level=level)


def read_file(filename: Filename) -> Array:
    """The bytes of a file, as uint8."""
    return np.frombuffer(bytearray(_read("read_file", filename)), np.uint8)


def write_file(filename: Filename, data: Any) -> None:
    """Writes a row of uint8 to a file."""
    _write("write_file", filename, encoded_bytes("write_file", data))


def read_image(filename: Filename, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> Array:
    """An image file as (H, W, 1) or (H, W, 3), without alpha.

    UNCHANGED keeps the file's dtype. The other modes give uint8, and turn the image as its EXIF tag says.
    """
    if not isinstance(mode, ImageReadMode):
        raise TypeError(f"For 'read_image', 'mode' must be an ImageReadMode, but got {mode!r}.")
    upright = mode is not ImageReadMode.UNCHANGED
    return pixels("read_image", _read("read_image", filename), mode, f"'{filename}'", upright)


def encode_jpeg(image: Any, quality: int = 75) -> Array:
    """The bytes of a JPEG file of the image."""
    return np.frombuffer(bytearray(_jpeg("encode_jpeg", image, quality)), np.uint8)


def encode_png(image: Any, compression_level: int = 6) -> Array:
    """The bytes of a PNG file of the image."""
    return np.frombuffer(bytearray(_png("encode_png", image, compression_level)), np.uint8)


def write_jpeg(filename: Filename, image: Any, quality: int = 75) -> None:
    """Writes an image as a JPEG file."""
    _write("write_jpeg", filename, _jpeg("write_jpeg", image, quality))


def write_png(filename: Filename, image: Any, compression_level: int = 6) -> None:
    """Writes an image as a PNG file."""
    _write("write_png", filename, _png("write_png", image, compression_level))
