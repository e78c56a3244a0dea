"""Transforms that mix the images of a batch, and their one-hot labels in the same proportion."""

import math
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset._randomness import generator
from zoospore.dataset.transforms._base import Array, between, happens
from zoospore.dataset.vision._images import ImageTensorOperation, cast
from zoospore.dataset.vision._options import ImageBatchFormat


def _mixed(first: Array, second: Array, fraction: float | Array) -> Array:
    """`fraction` of the first and the rest of the second. It is one number, or one for each sample."""
    fractions = np.reshape(fraction, (-1,) + (1,) * (first.ndim - 1))
    return np.asarray(fractions * first + (1 - fractions) * second)


class _Mixing(ImageTensorOperation):
    def __init__(self, alpha: float) -> None:
        self.alpha = checks.positive(self._name, "alpha", alpha)

    def _batch(self, images: Any, labels: Any) -> tuple[Array, Array]:
        batch, targets = self._input(images), self._input(labels)
        if batch.dtype.kind not in "biuf" or targets.dtype.kind not in "biuf" or not batch.size:
            raise self._refused(
                f"expected numbers, but got {batch.size} of {batch.dtype}, and {targets.dtype}"
            )
        if batch.ndim != 4 or targets.ndim not in (2, 3) or len(batch) != len(targets):
            raise self._refused(
                f"expected a batch of images and their one-hot labels, but got shapes {batch.shape} and "
                f"{targets.shape}. Apply OneHot and batch first"
            )
        return batch, targets


class MixUpBatch(_Mixing):
    """Blends each image with another of the batch, by one fraction drawn from Beta(alpha, alpha)."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(alpha)

    def __call__(self, image: Any, label: Any) -> tuple[Array, Array]:
        images, labels = self._batch(image, label)
        fraction, partners = generator().beta(self.alpha, self.alpha), generator().permutation(len(images))
        blended = _mixed(images, images[partners], fraction)
        return cast(blended, images.dtype), _mixed(labels, labels[partners], fraction).astype(np.float32)


class CutMixBatch(_Mixing):
    """With probability `prob`, pastes into each image a rectangle of another of the batch."""

    def __init__(self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0) -> None:
        super().__init__(alpha)
        self.image_batch_format = self._member("image_batch_format", image_batch_format, ImageBatchFormat)
        self.prob = self._probability(prob)

    def __call__(self, image: Any, label: Any) -> tuple[Array, Array]:
        images, labels = self._batch(image, label)
        result, kept, partners = images.copy(), np.ones(len(images)), generator().permutation(len(images))
        axes = (0, 3, 1, 2) if self.image_batch_format is ImageBatchFormat.NHWC else (0, 1, 2, 3)
        source, target = images.transpose(axes), result.transpose(axes)
        for at, partner in enumerate(partners):
            if happens(self.prob):
                side = math.sqrt(1 - generator().beta(self.alpha, self.alpha))
                rows, columns = (self._span(size, int(size * side) // 2) for size in source.shape[2:])
                patch = target[at, :, rows, columns] = source[partner, :, rows, columns]
                kept[at] = 1 - patch.size / source[at].size
        return result, _mixed(labels, labels[partners], kept).astype(np.float32)

    @staticmethod
    def _span(size: int, reach: int) -> slice:
        middle = between(0, size - 1)
        return slice(max(middle - reach, 0), middle + reach)


class MixUp(_Mixing):
    """Blends each image with the next one or, unless `is_single`, with the previous batch's result."""

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        super().__init__(alpha)
        self.batch_size = self._integer("batch_size", batch_size, 1)
        self.is_single = self._flag("is_single", is_single)
        self._previous: tuple[Array, Array] | None = None

    def __call__(self, image: Any, label: Any) -> tuple[Array, Array]:
        images, labels = np.asarray(image), np.asarray(label)
        if images.ndim == 3 and labels.shape[:-1] in ((), (1,)):
            # A lone image stands for a batch of its copies.
            images, labels = np.stack([images] * self.batch_size), np.vstack([labels] * self.batch_size)
        if len(images) != len(labels):
            raise self._refused(f"there are {len(labels)} labels for images of shape {images.shape}")
        fractions = generator().beta(self.alpha, self.alpha, len(images))
        if self._previous is None or len(self._previous[0]) < len(images):
            others = np.roll(images, -1, 0), np.roll(labels, -1, 0)
        else:
            others = self._previous[0][: len(images)], self._previous[1][: len(images)]
        result = _mixed(images, others[0], fractions), _mixed(labels, others[1], fractions)
        self._previous = None if self.is_single else (result[0].copy(), result[1].copy())
        return result
