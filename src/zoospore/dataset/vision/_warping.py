"""Rotations, and affine and perspective maps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from zoospore._core import checks
from zoospore.dataset.transforms._base import Array, between, happens, uniform
from zoospore.dataset.vision._images import (
    ImageTensorOperation,
    Picture,
    Size,
    extent,
    frame_by_frame,
    opencv,
    opencv_filter,
    pillow_color,
)
from zoospore.dataset.vision._options import Inter

Points = Sequence[Sequence[float]]


def _pillow_filter(interpolation: Inter) -> Image.Resampling:
    """Pillow warps with three of its filters only."""
    return Image.Resampling(min(Inter.BICUBIC if interpolation is Inter.ANTIALIAS else interpolation, 3))


def _by_fours(warp: Callable[[Array], Array], array: Array) -> Array:
    """OpenCV's wider filters take four channels at most."""
    if array.ndim < 3 or array.shape[-1] <= 4:
        return frame_by_frame(warp, array)
    groups = np.split(array, range(4, array.shape[-1], 4), -1)
    return np.concatenate([frame_by_frame(warp, group) for group in groups], -1)


def _warp(
    array: Array, matrix: Array, size: tuple[int, int], resample: Inter, color: tuple[int, ...]
) -> Array:
    options = {"flags": opencv_filter(resample), "borderValue": color}
    return _by_fours(lambda frame: opencv().warpAffine(frame, matrix, size[::-1], **options), array)


def rotate(
    image: Picture,
    degrees: float,
    resample: Inter,
    expand: bool,
    center: tuple[float, ...] | None,
    color: tuple[int, ...],
) -> Any:
    """Turns counterclockwise."""
    if isinstance(image, Image.Image):
        pivot = (center[0], center[1]) if center else None
        return image.rotate(
            degrees, _pillow_filter(resample), expand, pivot, None, pillow_color(color, image)
        )
    height, width = extent(image)
    matrix = opencv().getRotationMatrix2D(center or ((width - 1) / 2, (height - 1) / 2), degrees, 1)
    if expand:
        bounds = np.abs(matrix[:, :2]) @ (width, height)
        matrix[:, 2] += (bounds - (width, height)) / 2
        width, height = round(bounds[0]), round(bounds[1])
    return _warp(image, matrix, (height, width), resample, color)


def _rotation(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def affine(
    image: Picture,
    degrees: float,
    shift: Sequence[float],
    scale: float,
    shear: Sequence[float],
    resample: Inter,
    color: tuple[int, ...],
) -> Any:
    """Shears by angles, scales and turns clockwise about the middle, then shifts. Pairs are (x, y)."""
    height, width = extent(image)
    turn, slant_x, slant_y = map(math.radians, (degrees, *shear))
    if isinstance(image, Image.Image):
        # Here MindSpore's shear turns each axis, and so keeps its length.
        linear = scale * np.column_stack([_rotation(turn + slant_y)[:, 0], _rotation(turn + slant_x)[:, 1]])
        middle, inverse = np.array([width + 1, height + 1]) / 2, np.linalg.inv(linear)
        backward = np.column_stack([inverse, middle - inverse @ (middle + shift)]).ravel().tolist()
        fill = pillow_color(color, image)
        return image.transform(
            image.size, Image.Transform.AFFINE, backward, _pillow_filter(resample), fillcolor=fill
        )
    linear = scale * _rotation(turn) @ [[1, 0], [-math.tan(slant_y), 1]] @ [[1, -math.tan(slant_x)], [0, 1]]
    middle = np.array([width - 1, height - 1]) / 2
    matrix = np.column_stack([linear, middle - linear @ middle + shift]).astype(np.float32)
    return _warp(image, matrix, (height, width), resample, color)


def perspective(image: Picture, start: Points, end: Points, interpolation: Inter) -> Any:
    """Applies the projective map that takes four points to four others."""
    source, target = np.array(start, np.float32), np.array(end, np.float32)
    if isinstance(image, Image.Image):
        backward = opencv().getPerspectiveTransform(target, source).ravel()[:8].tolist()
        return image.transform(
            image.size, Image.Transform.PERSPECTIVE, backward, _pillow_filter(interpolation)
        )
    matrix, size = opencv().getPerspectiveTransform(source, target), extent(image)[::-1]
    flags = opencv_filter(interpolation)
    return _by_fours(lambda frame: opencv().warpPerspective(frame, matrix, size, flags=flags), image)


class _Warp(ImageTensorOperation):
    def __init__(self, resample: Inter, fill_value: Size) -> None:
        self.resample, self.fill_value = self._filter(resample), self._color(fill_value)

    def _angles(self, argument: str, value: Any) -> tuple[float, float]:
        """An interval, or the number that bounds it on both sides of zero."""
        if isinstance(value, list | tuple):
            return self._interval(argument, value)
        return -self._number(argument, value, 0), value

    def _intervals(self, argument: str, value: Any, bound: float) -> tuple[tuple[float, float], ...]:
        """The intervals along x and along y; the second may be left out."""
        values = (*self._numbers(argument, value, (2, 4), -bound, bound), 0, 0)
        return self._interval(argument, values[:2]), self._interval(argument, values[2:4])


class _Rotation(_Warp):
    def __init__(
        self, resample: Inter, expand: bool, center: Sequence[float] | None, fill_value: Size
    ) -> None:
        super().__init__(resample, fill_value)
        self.expand = self._flag("expand", expand)
        self.center = None if center is None else self._numbers("center", center, (0, 2))

    def _rotated(self, image: Picture, degrees: float) -> Any:
        return rotate(image, degrees, self.resample, self.expand, self.center, self.fill_value)


class Rotate(_Rotation):
    """Turns counterclockwise about `center`, by default the middle; `expand` makes room for the corners."""

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = self._number("degrees", degrees)

    def __call__(self, image: Any) -> Any:
        return self._rotated(self._array(image), self.degrees)


class RandomRotation(_Rotation):
    """`Rotate` by an angle from an interval."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = self._angles("degrees", degrees)

    def __call__(self, image: Any) -> Any:
        return self._rotated(self._picture(image), uniform(self.degrees))


class Affine(_Warp):
    """Shears, scales and turns about the middle, then shifts by fractions of the width and the height."""

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = self._number("degrees", degrees, -180, 180)
        self.translate = self._numbers("translate", translate, (2,), -1, 1)
        self.scale = checks.positive(self._name, "scale", scale)
        self.shear = self._numbers(
            "shear", shear if isinstance(shear, list | tuple) else (shear, 0), (2,), -180, 180
        )

    def __call__(self, image: Any) -> Any:
        array = self._array(image)
        shift = [fraction * side for fraction, side in zip(self.translate, extent(array)[::-1], strict=True)]
        return affine(array, self.degrees, shift, self.scale, self.shear, self.resample, self.fill_value)


class RandomAffine(_Warp):
    """`Affine` with each number drawn from an interval."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Size = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = self._angles("degrees", degrees)
        self.translate = (0, 0) if translate is None else self._numbers("translate", translate, (2, 4), -1, 1)
        self.scale = (1, 1) if scale is None else self._interval("scale", scale, 0)
        checks.positive(self._name, "scale", self.scale[1])
        angles = shear if isinstance(shear, list | tuple) else self._angles("shear", shear or 0)
        self.shear = self._intervals("shear", angles, math.inf)

    def _shift(self, image: Picture) -> list[float]:
        height, width = extent(image)
        if isinstance(image, Image.Image):
            # Here MindSpore reads the first two numbers as the largest shifts along x and along y.
            reaches = abs(self.translate[0] * width), abs(self.translate[1] * height)
            return [round(uniform((-reach, reach))) for reach in reaches]
        fractions = (*self.translate, 0, 0)
        return [uniform(sorted(fractions[:2])) * width, uniform(sorted(fractions[2:4])) * height]

    def __call__(self, image: Any) -> Any:
        picture, shear = self._picture(image), [uniform(interval) for interval in self.shear]
        degrees, scale = uniform(self.degrees), uniform(self.scale)
        return affine(picture, degrees, self._shift(picture), scale, shear, self.resample, self.fill_value)


class Perspective(ImageTensorOperation):
    """The projective map that takes four (x, y) points to four others."""

    def __init__(
        self, start_points: Points, end_points: Points, interpolation: Inter = Inter.BILINEAR
    ) -> None:
        self.start_points = self._corners("start_points", start_points)
        self.end_points = self._corners("end_points", end_points)
        self.interpolation = self._filter(interpolation)

    def _corners(self, argument: str, points: Points) -> Points:
        if len(self._typed(argument, points, list, tuple)) != 4:
            raise ValueError(f"For 'Perspective', '{argument}' must hold four points, but got {points}.")
        return [self._numbers(argument, point, (2,)) for point in points]

    def __call__(self, image: Any) -> Any:
        return perspective(self._picture(image), self.start_points, self.end_points, self.interpolation)


class RandomPerspective(ImageTensorOperation):
    """With probability `prob`, moves each corner inwards by up to `distortion_scale` of half the size."""

    def __init__(
        self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC
    ) -> None:
        self.distortion_scale = self._number("distortion_scale", distortion_scale, 0, 1)
        self.prob, self.interpolation = self._probability(prob), self._filter(interpolation)

    def __call__(self, image: Any) -> Any:
        picture = self._picture(image)
        if not happens(self.prob):
            return picture.copy()
        height, width = extent(picture)
        start = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
        reach_x, reach_y = (self.distortion_scale * side / 2 for side in (width, height))
        end = [(abs(x - between(0, reach_x)), abs(y - between(0, reach_y))) for x, y in start]
        return perspective(picture, start, end, self.interpolation)
