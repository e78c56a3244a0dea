"""Transforms of an image with its bounding boxes: rows that start with x, y, width and height."""

from typing import Any

import numpy as np

from zoospore.dataset.transforms._base import Array, Transform, happens
from zoospore.dataset.vision._cropping import RandomCrop, RandomHorizontalFlip, RandomVerticalFlip, flip, part
from zoospore.dataset.vision._images import ImageTensorOperation, Window, extent
from zoospore.dataset.vision._options import Inter
from zoospore.dataset.vision._resizing import RandomResize, RandomResizedCrop, Resize, resize


def _annotated(transform: ImageTensorOperation, image: Any, bbox: Any) -> tuple[Array, Array]:
    """The image, and a copy of its boxes in float32."""
    array, boxes = transform._frame(image), np.array(bbox, np.float32)
    if boxes.ndim != 2 or boxes.shape[1] < 4:
        raise transform._refused(f"the boxes must have shape (N, 4) or more columns, but have {boxes.shape}")
    outside = (boxes[:, :4] < 0).any(1) | (boxes[:, :2] + boxes[:, 2:4] > extent(array)[::-1]).any(1)
    if outside.any():
        box = boxes[outside][0, :4].tolist()
        raise transform._refused(f"the box {box} is not within an image of size {extent(array)}")
    return array, boxes


def _cropped(boxes: Array, window: Window) -> Array:
    """The boxes that reach into the window, cut to it."""
    top, left, height, width = window
    starts = boxes[:, :2] - (left, top)
    starts, ends = np.maximum(starts, 0), np.minimum(starts + boxes[:, 2:4], (width, height))
    boxes[:, :2], boxes[:, 2:4] = starts, ends - starts
    return np.asarray(boxes[(ends > starts).all(1)])


def _scaled(boxes: Array, before: tuple[int, int], after: tuple[int, int]) -> Array:
    boxes[:, :4] *= np.array([after[1] / before[1], after[0] / before[0]] * 2, np.float32)
    return boxes


def _flipped(
    transform: RandomHorizontalFlip | RandomVerticalFlip, image: Any, bbox: Any
) -> tuple[Array, Array]:
    (array, boxes), at = _annotated(transform, image, bbox), int(transform._vertically)
    if not happens(transform.prob):
        return array.copy(), boxes
    boxes[:, at] = extent(array)[1 - at] - boxes[:, at] - boxes[:, at + 2]
    return flip(array, transform._vertically), boxes


class RandomHorizontalFlipWithBBox(RandomHorizontalFlip):
    """`RandomHorizontalFlip` of an image and its boxes."""

    def __call__(self, *columns: Any) -> tuple[Array, Array]:
        return _flipped(self, *columns)


class RandomVerticalFlipWithBBox(RandomVerticalFlip):
    """`RandomVerticalFlip` of an image and its boxes."""

    def __call__(self, *columns: Any) -> tuple[Array, Array]:
        return _flipped(self, *columns)


class ResizeWithBBox(Resize):
    """`Resize` of an image and its boxes."""

    def __call__(self, *columns: Any) -> tuple[Array, Array]:
        array, boxes = _annotated(self, *columns)
        resized = super().__call__(array)
        return resized, _scaled(boxes, extent(array), extent(resized))


class RandomResizeWithBBox(RandomResize):
    """`RandomResize` of an image and its boxes."""

    def __call__(self, *columns: Any) -> tuple[Array, Array]:
        array, boxes = _annotated(self, *columns)
        resized = super().__call__(array)
        return resized, _scaled(boxes, extent(array), extent(resized))


class RandomCropWithBBox(RandomCrop):
    """`RandomCrop` of an image and its boxes. Boxes outside the crop are dropped."""

    def __call__(self, *columns: Any) -> tuple[Array, Array]:
        array, boxes = _annotated(self, *columns)
        margins, window = self._drawn(*extent(array))
        boxes[:, :2] += margins[:2]
        return self._cropped(array, margins, window), _cropped(boxes, window)


class RandomResizedCropWithBBox(RandomResizedCrop):
    """`RandomResizedCrop` of an image and its boxes. Boxes outside the crop are dropped."""

    def __call__(self, *columns: Any) -> tuple[Array, Array]:
        array, boxes = _annotated(self, *columns)
        window = self._drawn(*extent(array))
        resized = resize(part(array, window), self.size, self.interpolation)
        return resized, _scaled(_cropped(boxes, window), window[2:], self.size)


class BoundingBoxAugment(ImageTensorOperation):
    """Applies a transform to the inside of each box with probability `ratio`."""

    def __init__(self, transform: Transform, ratio: float = 0.3) -> None:
        (self.transform,) = self._transforms([transform])
        self.ratio = self._number("ratio", ratio, 0, 1)

    def __call__(self, image: Any, bbox: Any) -> tuple[Array, Array]:
        array, boxes = _annotated(self, image, bbox)
        result = array.copy()
        for left, top, width, height in boxes[:, :4].astype(int).tolist():
            if width and height and happens(self.ratio):
                inside = result[top : top + height, left : left + width]
                inside[:] = resize(np.asarray(self.transform(inside.copy())), (height, width), Inter.LINEAR)
        return result, boxes
