"""Transforms of spectrograms, of shape (..., frequency, time)."""

import math
from typing import Any

import numpy as np

from zoospore.dataset.audio._base import AudioTensorOperation, as_complex, extended
from zoospore.dataset.audio._options import BorderType, ScaleType
from zoospore.dataset.transforms._base import Array, between


class Angle(AudioTensorOperation):
    """The phases of complex numbers."""

    _takes_pairs = True

    def _computed(self, values: Array) -> Array:
        return np.angle(as_complex(values))


class ComplexNorm(AudioTensorOperation):
    """The magnitudes of complex numbers, to a power."""

    _takes_pairs = True

    def __init__(self, power: float = 1.0) -> None:
        self.power = self._number("power", power, 0)

    def _computed(self, values: Array) -> Array:
        return np.asarray(np.square(values).sum(-1) ** (self.power / 2))


class Magphase(ComplexNorm):
    """`ComplexNorm` and `Angle`, as two columns."""

    def __call__(self, data: Any) -> tuple[Array, Array]:
        return super().__call__(data), Angle()(data)


class AmplitudeToDB(AudioTensorOperation):
    """Decibels over `ref_value`, down to `top_db` below the loudest value of each spectrogram."""

    _rank = 2

    def __init__(
        self,
        stype: ScaleType = ScaleType.POWER,
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float = 80.0,
    ) -> None:
        self.stype, self.top_db = self._member("stype", stype, ScaleType), self._number("top_db", top_db, 0)
        self.ref_value, self.amin = self._positive("ref_value", ref_value), self._positive("amin", amin)

    def _computed(self, values: Array) -> Array:
        ratios = np.maximum(values, self.amin) / max(self.ref_value, self.amin)
        decibels = np.log10(ratios) * (10 if self.stype is ScaleType.POWER else 20)
        loudest = decibels.max(tuple(range(values.ndim))[-3:], keepdims=True)
        return np.asarray(np.maximum(decibels, loudest - self.top_db))


class DBToAmplitude(AudioTensorOperation):
    """Decibels over `ref` as powers or, with `power=0.5`, as amplitudes."""

    def __init__(self, ref: float, power: float) -> None:
        self.ref, self.power = self._number("ref", ref), self._number("power", power)

    def _computed(self, values: Array) -> Array:
        return np.asarray(self.ref * 10 ** (values * self.power / 10))


class ComputeDeltas(AudioTensorOperation):
    """The slope over time, by least squares in a window."""

    _rank = 2

    def __init__(self, win_length: int = 5, pad_mode: BorderType = BorderType.EDGE) -> None:
        self.win_length = self._integer("win_length", win_length, 3)
        self.pad_mode = self._member("pad_mode", pad_mode, BorderType)

    def _computed(self, values: Array) -> Array:
        reach = (self.win_length - 1) // 2
        steps = np.arange(-reach, reach + 1)
        padded = extended(values, reach, self.pad_mode)
        return np.asarray(
            np.lib.stride_tricks.sliding_window_view(padded, len(steps), -1) @ steps / (steps @ steps)
        )


class SlidingWindowCmn(AudioTensorOperation):
    """Subtracts a running mean along the last axis but one, and can divide by the running deviation."""

    _rank = 2

    def __init__(
        self, cmn_window: int = 600, min_cmn_window: int = 100, center: bool = False, norm_vars: bool = False
    ) -> None:
        self.cmn_window = self._integer("cmn_window", cmn_window, 0)
        self.min_cmn_window = self._integer("min_cmn_window", min_cmn_window, 0)
        self.center, self.norm_vars = self._flag("center", center), self._flag("norm_vars", norm_vars)

    def _computed(self, values: Array) -> Array:
        count = values.shape[-2]
        times = np.arange(count)
        starts = np.maximum(times - (self.cmn_window // 2 if self.center else self.cmn_window), 0)
        ends = starts + self.cmn_window if self.center else np.maximum(times + 1, self.min_cmn_window)
        starts, ends = np.maximum(starts - np.maximum(ends - count, 0), 0), np.minimum(ends, count)
        sizes = (ends - starts)[:, None]

        def running_mean(terms: Array) -> Array:
            sums = np.insert(np.cumsum(terms, -2), 0, 0, -2)
            return np.asarray((sums[..., ends, :] - sums[..., starts, :]) / sizes)

        mean = running_mean(values)
        variance = running_mean(values**2) - mean**2 if self.norm_vars else np.ones(())
        return np.asarray((values - mean) / np.sqrt(np.where(variance > 0, variance, math.inf)))


class _Masking(AudioTensorOperation):
    """Sets a band along one axis to a value: at `start`, or else anywhere and up to `width` wide."""

    _rank = 2

    def __init__(self, start: int | None, width: int, mask_value: float, axis: int) -> None:
        self._start = start
        self._width, self.mask_value = (
            self._integer("the width", width, 0),
            self._number("mask_value", mask_value, -math.inf, math.inf),
        )
        self.axis = self._integer("axis", axis, 1, 2)

    def _computed(self, values: Array) -> Array:
        start, width = self._start, self._width
        if (start or 0) + width > values.shape[self.axis - 3]:
            raise self._refused(f"a mask of width {width} at {start or 0} does not fit shape {values.shape}")
        bands = np.moveaxis(values, self.axis - 3, 0)
        if start is None:
            width = between(0, width)
            start = between(0, len(bands) - width)
        bands[start : start + width] = self.mask_value
        return values


class MaskAlongAxis(_Masking):
    """Masks a given band of frequencies (axis 1) or of times (axis 2)."""

    def __init__(self, mask_start: int, mask_width: int, mask_value: float, axis: int) -> None:
        super().__init__(self._integer("mask_start", mask_start, 0), mask_width, mask_value, axis)


class MaskAlongAxisIID(_Masking):
    """Masks a random band of up to `mask_param` frequencies (axis 1) or times (axis 2)."""

    def __init__(self, mask_param: int, mask_value: float, axis: int) -> None:
        super().__init__(None, mask_param, mask_value, axis)


class FrequencyMasking(_Masking):
    """Masks a band of frequencies, a random one with `iid_masks`."""

    def __init__(
        self, iid_masks: bool = False, freq_mask_param: int = 0, mask_start: int = 0, mask_value: float = 0.0
    ) -> None:
        start = self._integer("mask_start", mask_start, 0)
        super().__init__(
            None if self._flag("iid_masks", iid_masks) else start, freq_mask_param, mask_value, 1
        )


class TimeMasking(_Masking):
    """Masks a span of time, a random one with `iid_masks`."""

    def __init__(
        self, iid_masks: bool = False, time_mask_param: int = 0, mask_start: int = 0, mask_value: float = 0.0
    ) -> None:
        start = self._integer("mask_start", mask_start, 0)
        super().__init__(
            None if self._flag("iid_masks", iid_masks) else start, time_mask_param, mask_value, 2
        )
