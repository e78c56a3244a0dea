"""Crops, padding and flips: the transforms that move pixels without interpolating."""

import math
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from zoospore._core import checks
from zoospore.dataset.transforms._base import between, happens, unwrapped
from zoospore.dataset.vision._images import (
    ImageTensorOperation,
    Picture,
    Size,
    Window,
    extent,
    frame_by_frame,
    opencv,
    per_channel,
    pillow_color,
)
from zoospore.dataset.vision._options import Border, SliceMode

#: Left, top, right and bottom.
Margins = tuple[int, ...]


def part(image: Picture, window: Window) -> Any:
    """A window of the image, which shares the memory of an array."""
    top, left, height, width = window
    if isinstance(image, Image.Image):
        return image.crop((left, top, left + width, top + height))
    rows, columns = slice(top, top + height), slice(left, left + width)
    return image[rows, columns] if image.ndim == 2 else image[..., rows, columns, :]


def crop(image: Picture, window: Window) -> Any:
    return part(image, window).copy()


def pad(image: Picture, margins: Margins, color: tuple[int, ...], mode: Border = Border.CONSTANT) -> Any:
    left, top, right, bottom = margins
    if isinstance(image, Image.Image):
        if mode is Border.CONSTANT:
            return ImageOps.expand(image, (left, top, right, bottom), pillow_color(color, image))
        padded = Image.fromarray(pad(np.asarray(image), margins, color, mode))
        if image.palette is not None:
            padded.putpalette(image.palette)
        return padded
    if image.ndim == 2:
        return pad(image[..., None], margins, color, mode)[..., 0]
    if mode is not Border.CONSTANT:
        name: Any = mode.value
        return np.pad(image, [(0, 0)] * (image.ndim - 3) + [(top, bottom), (left, right), (0, 0)], name)
    *leading, height, width, channels = image.shape
    result = np.zeros((*leading, top + height + bottom, left + width + right, channels), image.dtype)
    if any(color):
        result[:] = np.array(per_channel(color, image)).astype(image.dtype)
    result[..., top : top + height, left : left + width, :] = image
    return result


def flip(image: Picture, vertically: bool) -> Any:
    if isinstance(image, Image.Image):
        return ImageOps.flip(image) if vertically else ImageOps.mirror(image)
    if image.ndim == 3 and image.shape[2] <= 4 and image.dtype.char in "Bf":
        # NumPy would copy a pixel at a time.
        return frame_by_frame(lambda frame: opencv().flip(frame, int(not vertically)), image)
    return np.flip(image, max(image.ndim - 3, 0) + (not vertically)).copy()


def center_crop(image: Picture, size: tuple[int, int]) -> Any:
    spare_rows, spare_columns = (have - want for have, want in zip(extent(image), size, strict=True))
    if isinstance(image, Image.Image):
        return crop(image, (round(spare_rows / 2), round(spare_columns / 2), *size))
    if min(spare_rows, spare_columns) < 0:
        rows, columns = max(-spare_rows, 0), max(-spare_columns, 0)
        image = pad(image, (columns - columns // 2, rows - rows // 2, columns // 2, rows // 2), (0, 0, 0))
    return crop(image, (max(spare_rows, 0) // 2, max(spare_columns, 0) // 2, *size))


def check_window(transform: ImageTensorOperation, image: Picture, window: Window) -> Window:
    top, left, height, width = window
    if top + height > extent(image)[0] or left + width > extent(image)[1]:
        raise transform._refused(
            f"a crop of size {(height, width)} at {(top, left)} does not fit an image of size {extent(image)}"
        )
    return window


def same_extent(transform: ImageTensorOperation, images: list[Picture]) -> tuple[int, int]:
    """The size of images that must be cropped alike."""
    if len(sizes := set(map(extent, images))) != 1:
        raise transform._refused(f"the images must have one size, but have {sorted(sizes)}")
    return sizes.pop()


class Crop(ImageTensorOperation):
    """Cuts out `size` pixels, starting at the row and the column in `coordinates`."""

    def __init__(self, coordinates: tuple[int, int], size: Size) -> None:
        self.coordinates, self.size = self._pair("coordinates", coordinates, 0), self._pair("size", size)

    def __call__(self, image: Any) -> Any:
        array = self._array(image)
        return crop(array, check_window(self, array, (*self.coordinates, *self.size)))


class CenterCrop(ImageTensorOperation):
    """Cuts out the middle of an image. One that is too small is padded with zeros.

    Args:
        size: (height, width), or an int for a square.

    Inputs:
        image: an array of shape (H, W) or (H, W, C), or a Pillow image.

    Outputs:
        An image of the same kind and of that size.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.CenterCrop(2)(np.arange(16, dtype=np.uint8).reshape(4, 4)).tolist()
        [[5, 6], [9, 10]]
    """

    def __init__(self, size: Size) -> None:
        self.size = self._pair("size", size)

    def __call__(self, image: Any) -> Any:
        return center_crop(self._picture(image), self.size)


class FiveCrop(CenterCrop):
    """The four corners and the middle of a Pillow image."""

    def __call__(self, image: Any) -> tuple[Image.Image, ...]:
        bottom, right = (
            have - want for have, want in zip(extent(self._pillow(image)), self.size, strict=True)
        )
        if min(bottom, right) < 0:
            raise ValueError(f"For '{self._name}', a crop of size {self.size} does not fit {extent(image)}.")
        corners = [crop(image, (top, left, *self.size)) for top in (0, bottom) for left in (0, right)]
        return (*corners, center_crop(image, self.size))


class TenCrop(FiveCrop):
    """The five crops of a Pillow image, then those of its mirror image."""

    def __init__(self, size: Size, use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.use_vertical_flip = self._flag("use_vertical_flip", use_vertical_flip)

    def __call__(self, image: Any) -> tuple[Image.Image, ...]:
        return super().__call__(image) + super().__call__(flip(image, self.use_vertical_flip))


class _Padding(ImageTensorOperation):
    def __init__(self, padding: Size, fill_value: Size, padding_mode: Border) -> None:
        margins = checks.integers(self._name, "padding", padding, 0)
        if len(margins) not in (1, 2, 4):
            raise ValueError(f"For '{self._name}', 'padding' must be 1, 2 or 4 ints, but got {padding}.")
        self.padding, self.fill_value = margins * (4 // len(margins)), self._color(fill_value)
        self.padding_mode = self._member("padding_mode", padding_mode, Border)

    def _padded(self, image: Picture, margins: Margins) -> Any:
        return pad(image, margins, self.fill_value, self.padding_mode)


class Pad(_Padding):
    """Pads all sides alike, by (left and right, top and bottom), or by (left, top, right, bottom)."""

    def __init__(self, padding: Size, fill_value: Size = 0, padding_mode: Border = Border.CONSTANT) -> None:
        super().__init__(padding, fill_value, padding_mode)

    def __call__(self, image: Any) -> Any:
        return self._padded(self._picture(image), self.padding)


class PadToSize(_Padding):
    """Pads to `size`, with the image in the middle or at the row and the column in `offset`."""

    def __init__(
        self,
        size: Size,
        offset: Size | None = None,
        fill_value: Size = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0, fill_value, padding_mode)
        self.size = self._pair("size", size)
        self.offset = None if offset is None or offset == [] else self._pair("offset", offset, 0)

    def __call__(self, image: Any) -> Any:
        array = self._array(image)
        rows, columns = (want - have for have, want in zip(extent(array), self.size, strict=True))
        top, left = self.offset or (rows // 2, columns // 2)
        if min(margins := (left, top, columns - left, rows - top)) < 0:
            raise self._refused(f"an image of size {extent(array)} at {(top, left)} does not fit {self.size}")
        return self._padded(array, margins)


class RandomCrop(_Padding):
    """Pads an image, and then cuts out a part at a random place. Several are cut at the same place.

    Args:
        size: (height, width), or an int for a square.
        padding: the pixels to add first: an int for all sides, (left and right, top and bottom), or (left,
            top, right, bottom).
        pad_if_needed: whether an image that is still too small is padded further, rather than refused.
        fill_value: the colour of a constant border, as an int or (R, G, B).
        padding_mode: one of `Border`.

    Inputs:
        *images: arrays of shape (H, W) or (H, W, C), or Pillow images.

    Outputs:
        An image of that size for each; several come as a tuple.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.RandomCrop(32, padding=4)(np.zeros((32, 32, 3), np.uint8)).shape
        (32, 32, 3)
    """

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Size = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0 if padding is None else padding, fill_value, padding_mode)
        self.size, self.pad_if_needed = self._pair("size", size), self._flag("pad_if_needed", pad_if_needed)

    def _drawn(self, height: int, width: int) -> tuple[Margins, Window]:
        """The padding for an image of this size, and a window in the padded image."""
        left, top, right, bottom = self.padding
        rows, columns = top + height + bottom - self.size[0], left + width + right - self.size[1]
        if min(rows, columns) < 0 and not self.pad_if_needed:
            raise self._refused(
                f"a crop of size {self.size} does not fit an image of size {(height, width)} with padding "
                f"{self.padding}. Set pad_if_needed=True"
            )
        above, beside = max(-rows, 0), max(-columns, 0)
        margins = (left + beside, top + above, right + beside, bottom + above)
        return margins, (between(0, abs(rows)), between(0, abs(columns)), *self.size)

    def _cropped(self, image: Picture, margins: Margins, window: Window) -> Any:
        return crop(self._padded(image, margins) if any(margins) else image, window)

    def __call__(self, *images: Any) -> Any:
        pictures = list(map(self._picture, images))
        margins, window = self._drawn(*same_extent(self, pictures))
        return unwrapped([self._cropped(picture, margins, window) for picture in pictures])


class SlicePatches(ImageTensorOperation):
    """Cuts an image into a grid of patches, one column of the data set for each."""

    def __init__(
        self,
        num_height: int = 1,
        num_width: int = 1,
        slice_mode: SliceMode = SliceMode.PAD,
        fill_value: int = 0,
    ) -> None:
        self.num_height = self._integer("num_height", num_height, 1)
        self.num_width = self._integer("num_width", num_width, 1)
        self.slice_mode = self._member("slice_mode", slice_mode, SliceMode)
        self.fill_value = self._color(fill_value)

    def __call__(self, image: Any) -> Any:
        array = self._frame(image)
        (rows, columns), grid = extent(array), (self.num_height, self.num_width)
        if self.num_height > rows or self.num_width > columns:
            raise self._refused(f"an image of size {(rows, columns)} has no room for {grid} patches")
        whole = math.ceil if self.slice_mode is SliceMode.PAD else math.floor
        height, width = whole(rows / self.num_height), whole(columns / self.num_width)
        array = pad(array, (0, 0, -columns % self.num_width, -rows % self.num_height), self.fill_value)
        return unwrapped([crop(array, (y * height, x * width, height, width)) for y, x in np.ndindex(grid)])


class HorizontalFlip(ImageTensorOperation):
    """Swaps left and right."""

    def __call__(self, image: Any) -> Any:
        return flip(self._array(image), vertically=False)


class VerticalFlip(ImageTensorOperation):
    """Swaps top and bottom."""

    def __call__(self, image: Any) -> Any:
        return flip(self._array(image), vertically=True)


class _RandomFlip(ImageTensorOperation):
    _vertically: bool

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = self._probability(prob)

    def __call__(self, *images: Any) -> Any:
        pictures, flipped = map(self._picture, images), happens(self.prob)
        return unwrapped([flip(image, self._vertically) if flipped else image.copy() for image in pictures])


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right at random, in all the images of a call or in none.

    Args:
        prob: the probability of a flip.

    Inputs:
        *images: arrays of shape (H, W) or (H, W, C), or Pillow images.

    Outputs:
        An image of the same shape for each; several come as a tuple.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.RandomHorizontalFlip(prob=1.0)(np.array([[1, 2, 3]], np.uint8)).tolist()
        [[3, 2, 1]]
    """

    _vertically = False


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom with probability `prob`, in all the images or in none."""

    _vertically = True
