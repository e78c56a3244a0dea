"""A split, seen as which digits of an element's row-major position are those of the rank.

A reshape keeps every position, so it keeps the digits too, and only draws the axes' borders anew.
"""

import bisect
import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zoospore._distributed.layouts import Axis, Spec


class Digit(NamedTuple):
    #: The product of the sizes of all that is more significant.
    outer: int
    axis: Axis

    @property
    def end(self) -> int:
        return self.outer * self.axis.size

    def goes_with(self, other: "Digit") -> bool:
        """Whether one tensor can be split by both."""
        first, second = sorted([self, other])
        return second.outer % first.end == 0 and self.axis.is_independent_of(other.axis)


def _borders(shape: Sequence[int]) -> list[int]:
    return [*itertools.accumulate(shape, operator.mul, initial=1)]


def digits_of(shape: Sequence[int], spec: Spec) -> list[Digit]:
    found = []
    for outer, axes in zip(_borders(shape), spec, strict=False):
        for axis in axes:
            found += [Digit(outer, axis)] if axis.stride else []
            outer *= axis.size
    return found


def dim_of(shape: Sequence[int], digit: Digit) -> int | None:
    """None if it lies across a border."""
    borders = _borders(shape)
    dim = bisect.bisect(borders, digit.outer) - 1
    fits = dim < len(shape) and digit.outer % borders[dim] == 0 and borders[dim + 1] % digit.end == 0
    return dim if fits else None


def spec_of(shape: Sequence[int], digits: Iterable[Digit]) -> Spec:
    """For digits that each lie within an axis."""
    spec, ends = [list[Axis]() for _ in shape], _borders(shape)
    for digit in sorted(digits):
        dim = dim_of(shape, digit)
        assert dim is not None
        spec[dim] += [Axis(digit.outer // ends[dim], 0)] if digit.outer > ends[dim] else []
        spec[dim].append(digit.axis)
        ends[dim] = digit.end
    return tuple(map(tuple, spec))


def reshaped(before: Sequence[int], spec: Spec, after: Sequence[int]) -> tuple[Spec, Spec]:
    """As much of the split as both shapes can have, in terms of each."""
    kept = [digit for digit in digits_of(before, spec) if dim_of(after, digit) is not None]
    return spec_of(before, kept), spec_of(after, kept)


def in_blocks(spec: Spec) -> Spec:
    """As much of it as leaves each rank one block, which is how Parameters and results are held."""
    return tuple(tuple(itertools.takewhile(lambda axis: axis.stride, axes)) for axes in spec)


def divides(axes: Sequence[Axis], size: int) -> bool:
    return size % math.prod(axis.size for axis in axes) == 0
