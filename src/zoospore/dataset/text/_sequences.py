"""Transforms of rows of tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset.text._strings import TextTensorOperation
from zoospore.dataset.transforms._base import Array


class AddToken(TextTensorOperation):
    """Puts a token before or after a row of tokens, or each of several rows."""

    def __init__(self, token: str, begin: bool = True) -> None:
        self.token, self.begin = self._typed("token", token, str), self._flag("begin", begin)

    def __call__(self, data: Any) -> Array:
        array = np.atleast_1d(self._strings(data))
        column = np.full((*array.shape[:-1], 1), self.token)
        return np.concatenate((column, array) if self.begin else (array, column), -1)


class Truncate(TextTensorOperation):
    """Keeps the first `max_seq_len` elements of a row, or of each of several rows."""

    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = self._integer("max_seq_len", max_seq_len, 0)

    def __call__(self, data: Any) -> Array:
        return np.atleast_1d(self._input(data))[..., : self.max_seq_len].copy()


class TruncateSequencePair(TextTensorOperation):
    """Shortens the longer of two rows until they have `max_length` elements together."""

    def __init__(self, max_length: int) -> None:
        self.max_length = self._integer("max_length", max_length, 0)

    def __call__(self, first: Any, second: Any) -> tuple[Array, Array]:
        one, other = np.array(first), np.array(second)
        if (one.ndim, other.ndim) != (1, 1):
            raise self._refused(f"expected two rows, but got shapes {one.shape} and {other.shape}")
        one = one[: max(self.max_length - len(other), (self.max_length + 1) // 2)]
        return one, other[: self.max_length - len(one)]


class SlidingWindow(TextTensorOperation):
    """All runs of `width` neighbours in a row. A shorter row gives an empty one."""

    def __init__(self, width: int, axis: int = 0) -> None:
        self.width, self.axis = self._integer("width", width, 1), self._integer("axis", axis, -1, 0)

    def __call__(self, data: Any) -> Array:
        array = self._input(data)
        if array.ndim != 1:
            raise self._refused(f"expected a row, but got shape {array.shape}")
        if len(array) < self.width:
            return array[:0]
        return np.lib.stride_tricks.sliding_window_view(array, self.width).copy()


class Ngram(TextTensorOperation):
    """Joins each run of `n` tokens, for one `n` or several. A pad is a token and how often to add it."""

    def __init__(
        self,
        n: int | Sequence[int],
        left_pad: tuple[str, int] = ("", 0),
        right_pad: tuple[str, int] = ("", 0),
        separator: str = " ",
    ) -> None:
        self.n = checks.integers(self._name, "n", n, 1)
        self.left_pad, self.right_pad = self._pad("left_pad", left_pad), self._pad("right_pad", right_pad)
        self.separator = self._typed("separator", separator, str)

    def _pad(self, argument: str, pad: Any) -> list[str]:
        if not (isinstance(pad, tuple) and len(pad) == 2 and isinstance(pad[0], str)):
            raise ValueError(f"For 'Ngram', '{argument}' must be (token, width), but got {pad!r}.")
        return [pad[0]] * self._integer(argument, pad[1], 0)

    def __call__(self, data: Any) -> Array:
        tokens, grams = self._row(data), []
        for n in self.n:
            padded = self.left_pad[: n - 1] + tokens + self.right_pad[: n - 1]
            grams += [self.separator.join(padded[at : at + n]) for at in range(len(padded) - n + 1)] or [""]
        return np.array(grams, str)
