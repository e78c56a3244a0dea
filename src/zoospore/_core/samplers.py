"""Samples of the standard distributions, as element-wise formulas over random bits.

A graph records a formula's operators, which fuse. In eager mode a back end may make one kernel of it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar, cast

import torch

from zoospore._core import library, staging
from zoospore._core.threefry import RANDOM_BITS

_WORD = 2**32 - 1
#: Leads from a key to those for more bits of the same draw, which are far from the keys of other draws.
SIBLING_STEP = 0x1B873593CC9E2D51


class Numbers(Protocol):
    """A tensor, or a vector in a kernel."""

    def to(self, dtype: torch.dtype, /) -> Self: ...
    def __add__(self, other: Self | int, /) -> Self: ...
    def __mul__(self, other: Self | float, /) -> Self: ...
    def __truediv__(self, other: Self, /) -> Self: ...
    def __and__(self, other: int, /) -> Self: ...
    def __or__(self, other: int, /) -> Self: ...


_N = TypeVar("_N", bound=Numbers)


class Source(Protocol[_N]):
    """What a formula computes with."""

    def word(self, number: int) -> _N:
        """Random int32, under the key `key ^ number * SIBLING_STEP`."""

    def apply(self, name: str, x: _N, *others: int) -> _N:
        """The element-wise function that has this name in torch."""


def _bits(source: Source[_N], dtype: torch.dtype, first: int = 0) -> _N:
    """Random int64 for a dtype of eight bytes, and otherwise int32."""
    low = source.word(first)
    return low if dtype.itemsize < 8 else low.to(torch.int64) + source.word(first + 1).to(torch.int64) * 2**32


def _uniform(source: Source[_N], dtype: torch.dtype) -> _N:
    """In [0, 1), with no more digits than the dtype has, so that none is rounded up to one."""
    step = torch.finfo(dtype).eps / 2
    return (_bits(source, dtype) & (int(1 / step) - 1)).to(_wide(dtype)) * step


def _wide(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype is torch.float64 else torch.float32


def _symmetric(source: Source[_N], dtype: torch.dtype, bound: float, first: int = 0) -> _N:
    """Uniform in (-bound, bound). It is never zero, and finest near zero, where the tails come from."""
    wide = _wide(dtype)
    step = math.ldexp(bound * (1 - torch.finfo(wide).eps / 2), 1 - 8 * wide.itemsize)
    return (_bits(source, wide, first) | 1).to(wide) * step


def _exponential(source: Source[_N], dtype: torch.dtype, scale: float = 1) -> _N:
    """Above zero, so that it can be divided by."""
    return source.apply("log", source.apply("abs", _symmetric(source, dtype, 1))) * -scale


def _normal(source: Source[_N], dtype: torch.dtype) -> _N:
    """By Box and Muller's method."""
    radius = source.apply("sqrt", _exponential(source, dtype, 2))
    return radius * source.apply("sin", _symmetric(source, dtype, math.pi, first=2))


def _cauchy(source: Source[_N], dtype: torch.dtype) -> _N:
    angle = _symmetric(source, dtype, math.pi / 2)
    return source.apply("cos", angle) / source.apply("sin", angle)


def _integers(words: int, source: Source[_N], dtype: torch.dtype, start: _N | int, *count: _N | int) -> _N:
    """`start` plus the whole part of `count` times a random fraction, multiplied out a word at a time.

    `count` is its low word, and its high one if it has one. The int64 are read as unsigned.
    """

    def high(x: _N) -> _N:
        return source.apply("bitwise_right_shift", x, 32) & _WORD

    def product(number: int) -> _N:
        word = source.word(number).to(torch.int64) & _WORD
        parts = [word * limb for limb in count]
        if number:
            carry = product(number - 1)
            parts = [parts[0] + (carry & _WORD), *(part + high(carry) for part in parts[1:])]
        return high(parts[0]) if len(parts) == 1 else parts[1] + high(parts[0])

    return product(words - 1) + start


#: Each takes a source, the dtype of the samples and its int64 parameters. Its result is cast to that dtype.
FORMULAS: dict[str, Callable[..., Numbers]] = {
    "bits": _bits,
    "uniform": _uniform,
    "normal": _normal,
    "exponential": _exponential,
    "cauchy": _cauchy,
    **{f"integers{32 * words}": partial(_integers, words) for words in (1, 2, 3)},
}


class _Tensors(NamedTuple):
    key: torch.Tensor
    shape: Sequence[int]

    def word(self, number: int) -> torch.Tensor:
        bits: torch.Tensor = RANDOM_BITS(self.key ^ number * SIBLING_STEP if number else self.key, self.shape)
        return bits

    def apply(self, name: str, x: torch.Tensor, *others: int) -> torch.Tensor:
        result: torch.Tensor = getattr(torch, name)(x, *others)
        return result


def by_operators(
    key: torch.Tensor,
    kind: str,
    shape: Sequence[int],
    dtype: torch.dtype,
    parameters: Sequence[int | torch.Tensor],
) -> torch.Tensor:
    return cast(torch.Tensor, FORMULAS[kind](_Tensors(key, shape), dtype, *parameters)).to(dtype)


SAMPLE = library.define(
    "sample(Tensor key, str kind, int[] shape, ScalarType dtype, int[] parameters) -> Tensor"
)(by_operators)
#: Independent samples by one of `FORMULAS`, whose parameters are numbers.
sample: Callable[[torch.Tensor, str, Sequence[int], torch.dtype, Sequence[int]], torch.Tensor]
sample = staging.with_eager_form(SAMPLE)(by_operators)


def integers(
    key: torch.Tensor, shape: Sequence[int], dtype: torch.dtype, start: int, end: int
) -> torch.Tensor:
    """Uniform in `[start, end)`. The fraction has 24 bits to spare, so the bias is below 2**-24."""
    count = end - start
    if count > 2**32:
        return sample(key, "integers96", shape, dtype, [start, count & _WORD, count >> 32])
    return sample(key, "integers32" if count <= 2**8 else "integers64", shape, dtype, [start, count])


def integers_from(
    key: torch.Tensor, shape: Sequence[int], dtype: torch.dtype, start: torch.Tensor, count: torch.Tensor
) -> torch.Tensor:
    """`integers` for ranges in int64 tensors that broadcast to the shape."""
    if dtype.itemsize < 8:
        return by_operators(key, "integers64", shape, dtype, [start, count])
    high = torch.bitwise_right_shift(count, 32) & _WORD
    return by_operators(key, "integers96", shape, dtype, [start, count & _WORD, high])
