"""Transforms made of other transforms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL.Image import Image

from zoospore.dataset._randomness import generator
from zoospore.dataset.transforms._base import TensorOperation, Transform, between, happens, in_turn, unwrapped


class _Combination(TensorOperation):
    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = self._transforms(transforms)


class Compose(_Combination):
    """Makes one transform of several, which it applies in turn.

    Args:
        transforms: a list of transforms and functions.

    Inputs:
        *data: what the first one takes. A tuple that one gives becomes the arguments of the next.

    Outputs:
        What the last one gives. An array stays an array, even where a function of yours made a Pillow image
        of it.

    Examples:
        >>> from zoospore.dataset import transforms, vision
        >>> prepare = transforms.Compose([vision.CenterCrop(2), vision.ToTensor()])
        >>> prepare(np.zeros((4, 6, 3), np.uint8)).shape
        (3, 2, 2)
    """

    def __call__(self, *data: Any) -> Any:
        if not data:
            raise self._refused("there is nothing to transform")
        is_array, made_by_user = isinstance(data[0], np.ndarray), False
        for transform in flattened(self.transforms):
            result = transform(*data)
            if isinstance(data[0], np.ndarray):
                made_by_user = is_array and not isinstance(transform, TensorOperation)
            data = result if isinstance(result, tuple) else (result,)
        return unwrapped([np.array(x) if made_by_user and isinstance(x, Image) else x for x in data])


def flattened(transforms: Sequence[Transform]) -> list[Transform]:
    """With the members of each Compose in its place."""
    groups = (flattened(each.transforms) if type(each) is Compose else [each] for each in transforms)
    return [transform for group in groups for transform in group]


class RandomApply(_Combination):
    """Applies all the transforms with probability `prob`, and otherwise none."""

    def __init__(self, transforms: Sequence[Transform], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = self._probability(prob)

    def __call__(self, *data: Any) -> Any:
        return in_turn(self.transforms if happens(self.prob) else (), data)


class RandomChoice(_Combination):
    """Applies one of the transforms."""

    def __call__(self, *data: Any) -> Any:
        return self.transforms[between(0, len(self.transforms) - 1)](*data)


class RandomOrder(_Combination):
    """Applies all the transforms, shuffled."""

    def __call__(self, *data: Any) -> Any:
        return in_turn([self.transforms[at] for at in generator().permutation(len(self.transforms))], data)
