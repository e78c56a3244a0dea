"""Augmentations that draw from a set of other transforms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from zoospore.dataset._randomness import generator
from zoospore.dataset.transforms._base import Array, Transform, between, happens, in_turn
from zoospore.dataset.vision._enhancing import brightness, contrast, saturation, sharpness
from zoospore.dataset.vision._images import ImageTensorOperation, Size, extent
from zoospore.dataset.vision._options import AutoAugmentPolicy, Inter
from zoospore.dataset.vision._policies import POLICIES
from zoospore.dataset.vision._tones import AutoContrast, Equalize, Invert, Posterize, solarize
from zoospore.dataset.vision._warping import affine, rotate

_ENHANCEMENTS = {"Brightness": brightness, "Color": saturation, "Contrast": contrast, "Sharpness": sharpness}
_FIXED: dict[str, Transform] = {"AutoContrast": AutoContrast(), "Equalize": Equalize(), "Invert": Invert()}
_WARPS = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
_OPERATIONS = ("Identity", *_WARPS, *_ENHANCEMENTS, "Posterize", "Solarize", "AutoContrast", "Equalize")


@dataclass(frozen=True)
class _Limits:
    """What the operations do at their highest level."""

    shear: float = 0.3
    degrees: float = 30
    enhancement: float = 0.9
    dropped_bits: int = 4
    #: Without it, a shift is a fraction of the image's side.
    pixels: float | None = None


class _Augmentation(ImageTensorOperation):
    _limits = _Limits()

    def __init__(self, interpolation: Inter, fill_value: Size) -> None:
        self.interpolation, self.fill_value = self._filter(interpolation), self._color(fill_value)

    def _applied(self, image: Array, operation: str, strength: float) -> Any:
        """An operation at a strength from 0 to 1, in a random direction if it has two."""
        limits, signed = self._limits, strength if happens(0.5) else -strength
        if operation in _FIXED:
            return _FIXED[operation](image)
        if operation in _ENHANCEMENTS:
            return _ENHANCEMENTS[operation](image, 1 + signed * limits.enhancement)
        if operation == "Posterize":
            return Posterize(8 - round(strength * limits.dropped_bits))(image)
        if operation == "Solarize":
            return solarize(image, 255 * (1 - strength), 255)
        if operation == "Rotate":
            return rotate(image, signed * limits.degrees, self.interpolation, False, None, self.fill_value)
        if operation == "Identity":
            return image.copy()
        axis, shift, shear = "XY".index(operation[-1]), [0.0, 0.0], [0.0, 0.0]
        if operation.startswith("Shear"):
            shear[axis] = math.degrees(signed * limits.shear)
        else:
            shift[axis] = int(signed * (limits.pixels or extent(image)[1 - axis] * 150 / 331))
        return affine(image, 0, shift, 1, shear, self.interpolation, self.fill_value)

    def _any_applied(self, image: Array, strength: float) -> Any:
        return self._applied(image, _OPERATIONS[between(0, len(_OPERATIONS) - 1)], strength)


class AutoAugment(_Augmentation):
    """One of the 25 pairs of operations that were learned on a data set."""

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.policy = self._member("policy", policy, AutoAugmentPolicy)

    def __call__(self, image: Any) -> Array:
        array, pairs = self._frame(image, 3).copy(), POLICIES[self.policy]
        for operation, probability, level in pairs[between(0, len(pairs) - 1)]:
            if happens(probability):
                array = self._applied(array, operation, level / 9)
        return array


class RandAugment(_Augmentation):
    """`num_ops` random operations, all at the level `magnitude` of `num_magnitude_bins`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_ops = self._integer("num_ops", num_ops, 0)
        self.num_magnitude_bins = self._integer("num_magnitude_bins", num_magnitude_bins, 2)
        self.magnitude = self._integer("magnitude", magnitude, 0, num_magnitude_bins - 1)

    def __call__(self, image: Any) -> Array:
        array = self._frame(image, 3).copy()
        for _ in range(self.num_ops):
            array = self._any_applied(array, self.magnitude / (self.num_magnitude_bins - 1))
        return array


class TrivialAugmentWide(_Augmentation):
    """One random operation at a random level."""

    _limits = _Limits(shear=0.99, degrees=135, enhancement=0.99, dropped_bits=6, pixels=32)

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Inter = Inter.NEAREST, fill_value: Size = 0
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_magnitude_bins = self._integer("num_magnitude_bins", num_magnitude_bins, 2)

    def __call__(self, image: Any) -> Any:
        highest = self.num_magnitude_bins - 1
        return self._any_applied(self._frame(image, 3), between(0, highest) / highest)


class UniformAugment(ImageTensorOperation):
    """Chooses `num_ops` of the transforms, and applies each half of the time."""

    def __init__(self, transforms: Sequence[Transform], num_ops: int = 2) -> None:
        self.transforms = self._transforms(transforms)
        self.num_ops = self._integer("num_ops", num_ops, 1, len(transforms))

    def __call__(self, *images: Any) -> Any:
        chosen = generator().choice(len(self.transforms), self.num_ops, replace=False)
        return in_turn([self.transforms[at] for at in chosen if happens(0.5)], images)


class RandomSelectSubpolicy(ImageTensorOperation):
    """Chooses one list of (transform, probability), and applies each transform with its probability."""

    def __init__(self, policy: Sequence[Sequence[tuple[Transform, float]]]) -> None:
        if not self._typed("policy", policy, list, tuple):
            raise ValueError("For 'RandomSelectSubpolicy', 'policy' must not be empty.")
        for steps in policy:
            self._transforms([transform for transform, _ in self._typed("policy", steps, list, tuple)])
        self.policy = [
            [(transform, self._probability(prob)) for transform, prob in steps] for steps in policy
        ]

    def __call__(self, *images: Any) -> Any:
        steps = self.policy[between(0, len(self.policy) - 1)]
        return in_turn([transform for transform, probability in steps if happens(probability)], images)
