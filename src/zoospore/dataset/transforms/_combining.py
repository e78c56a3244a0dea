"""Transforms made of other transforms."""

from collections.abc import Sequence
from typing import Any

from zoospore.dataset._randomness import generator
from zoospore.dataset.transforms._base import TensorOperation, Transform, between, happens, in_turn


class _Combination(TensorOperation):
    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = self._transforms(transforms)


class Compose(_Combination):
    """Applies transforms in turn."""

    def __call__(self, *data: Any) -> Any:
        return in_turn(self.transforms, data)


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
