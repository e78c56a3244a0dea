"""Sizes that depend on the varying axes of a model's inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from zoospore._graph.rules.refusal import Unsupported

#: A size for each varying axis, by its name.
Point = Mapping[str, int]
_HIGHEST_DEGREE = 4


@dataclass(frozen=True)
class Size:
    """`factor` times the product of the named axes, plus `offset`."""

    names: tuple[str, ...]
    factor: int = 1
    offset: int = 0

    def at(self, point: Point) -> int:
        return self.factor * math.prod(point[name] for name in self.names) + self.offset

    def __add__(self, other: int) -> Size:
        return replace(self, offset=self.offset + other)


def at_point(argument: Any, point: Point) -> Any:
    """An operator's argument, with numbers for the Sizes in it."""
    if isinstance(argument, dict):
        return {key: at_point(item, point) for key, item in argument.items()}
    if isinstance(argument, list | tuple):
        return [at_point(item, point) for item in argument]
    return argument.at(point) if isinstance(argument, Size) else argument


def fit(values: Sequence[Any], points: Sequence[Point]) -> Size | None:
    """The Size that has each of these values at its point, if there is one."""
    if not all(type(value) is int or (type(value) is float and value.is_integer()) for value in values):
        return None
    for degree in range(1, _HIGHEST_DEGREE + 1):
        for names in itertools.combinations_with_replacement(points[0], degree):
            products = [Size(names).at(point) for point in points]
            factor = int(max(values) - min(values)) // max(max(products) - min(products), 1)
            size = Size(names, factor, int(values[0]) - factor * products[0])
            if all(size.at(point) == value for point, value in zip(points, values, strict=True)):
                return size
    return None


def fixed(size: Any) -> int:
    """For a translation that has to know a size."""
    if not isinstance(size, int):
        raise Unsupported("it works along an axis whose size varies")
    return size
