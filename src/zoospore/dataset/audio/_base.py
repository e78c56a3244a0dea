"""The base of audio transforms. Time is the last axis; a complex number is a pair along one more."""

from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset.audio._options import BorderType
from zoospore.dataset.transforms._base import Array, TensorOperation


def as_complex(pairs: Array) -> Array:
    return np.asarray(pairs[..., 0] + 1j * pairs[..., 1])


def as_pairs(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], -1)


def extended(values: Array, margin: int, border: BorderType = BorderType.CONSTANT) -> Array:
    """Padded at both ends of time."""
    mode: Any = border.value
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(margin, margin)], mode)


class AudioTensorOperation(TensorOperation):
    """Computes in float64, and gives float32 unless the input was float64."""

    #: How many axes the input has at least, and whether the last holds real and imaginary parts.
    _rank = 1
    _takes_pairs = False
    #: The dtypes of input that the result keeps.
    _kept: tuple[type, ...] = (np.float64,)

    def _computed(self, values: Array) -> Array:
        raise NotImplementedError

    def __call__(self, data: Any) -> Any:
        array = self._input(data)
        if array.dtype.kind not in "biuf":
            raise self._refused(f"expected real numbers, but got {array.dtype}")
        if array.ndim < self._rank or (self._takes_pairs and array.shape[-1] != 2):
            last = ", the last of size 2" if self._takes_pairs else ""
            raise self._refused(f"expected {self._rank} or more axes{last}, but got shape {array.shape}")
        if not array.size:
            raise self._refused(f"the input is empty: its shape is {array.shape}")
        result = self._computed(array.astype(np.float64))
        return np.ascontiguousarray(
            result, array.dtype if issubclass(array.dtype.type, self._kept) else np.float32
        )

    def _positive(self, argument: str, value: Any) -> float:
        return self._number(argument, checks.positive(self._name, argument, value))
