"""Threefry-2x32 with 13 rounds (Salmon et al., 2011): random bits as a function of a key and a position."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol, Self, TypeVar

import torch

from zoospore._core import library

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_ROUNDS, _PARITY = 13, 0x1BD11BDA


class Word(Protocol):
    """32-bit integers whose sums wrap."""

    def __add__(self, other: Self | int, /) -> Self: ...
    def __xor__(self, other: Self | int, /) -> Self: ...


_W = TypeVar("_W", bound=Word)


def encrypt(key: tuple[_W, _W], counter: tuple[_W, _W], rotated: Callable[[_W, int], _W]) -> _W:
    """The first word of the cipher text. `rotated` turns a word's bits to the left."""
    keys = (*key, key[0] ^ key[1] ^ _PARITY)
    x, y = counter[0] + keys[0], counter[1] + keys[1]
    for done in range(1, _ROUNDS):
        x = x + y
        y = rotated(y, _ROTATIONS[(done - 1) % 8]) ^ x
        if done % 4 == 0:
            x, y = x + keys[done // 4 % 3], y + (keys[(done // 4 + 1) % 3] + done // 4)
    return x + y


def _rotated(x: torch.Tensor, bits: int) -> torch.Tensor:
    return torch.bitwise_or(x << bits, (x >> (32 - bits)) & (2**bits - 1))


def at_positions(key: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """An int32 for each position, under an int64 key. Each of the two is a low word and then a high one."""
    words = [(x.long() >> bits).int() for x in (key, positions) for bits in (0, 32)]
    bits: torch.Tensor = encrypt((words[0], words[1]), (words[2], words[3]), _rotated)
    return bits


def portable_bits(key: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """The bits of each position in row-major order."""
    return at_positions(key, torch.arange(math.prod(shape), device=key.device).view(shape))


#: The back ends give it kernels of their own.
RANDOM_BITS = library.define("random_bits(Tensor key, SymInt[] shape) -> Tensor")(portable_bits)


def threshold(probability: float) -> int:
    """Random bits, as an int32, are below it with this probability."""
    return min(math.trunc(probability * 2**32), 2**32 - 1) - 2**31
