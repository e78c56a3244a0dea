"""Resampling, and changes of a waveform's level."""

import math
from typing import Any

import numpy as np

from zoospore.dataset._checks import LARGEST_NUMBER
from zoospore.dataset.audio._base import AudioTensorOperation, extended
from zoospore.dataset.audio._options import FadeShape, GainType, ResampleMethod
from zoospore.dataset.transforms._base import Array

_KAISER_BETA = 14.769656459379492
_BLOCK = 1 << 15


def resample(
    waveform: Array,
    old: float,
    new: float,
    crossings: int = 6,
    rolloff: float = 0.99,
    beta: float | None = None,
) -> Array:
    """Interpolates with a sinc function of `crossings` zeros a side, under Hann's window or Kaiser's."""
    if old == new or not waveform.size:
        return waveform
    divisor = math.gcd(int(old), int(new))
    old, new = int(old) // divisor, int(new) // divisor
    cutoff = min(1, new / old) * rolloff
    reach = math.ceil(crossings / cutoff)
    # An output falls between two inputs in one of `new` ways, each with its own weights.
    offsets = np.arange(-reach, reach + 1) - np.arange(new)[:, None] / new
    times = np.clip(offsets * cutoff / crossings, -1, 1)
    window = (
        np.cos(times * np.pi / 2) ** 2 if beta is None else np.i0(beta * np.sqrt(1 - times**2)) / np.i0(beta)
    )
    weights = np.sinc(times * crossings) * window * cutoff
    spans = np.lib.stride_tricks.sliding_window_view(extended(waveform, reach), 2 * reach + 1, -1)
    places = np.arange(math.ceil(waveform.shape[-1] * new / old)) * old
    blocks = np.split(places, range(_BLOCK, len(places), _BLOCK))
    return np.concatenate([(spans[..., at // new, :] * weights[at % new]).sum(-1) for at in blocks], -1)


class Resample(AudioTensorOperation):
    """Changes the sample rate, keeping frequencies up to `rolloff` of the lower Nyquist frequency."""

    def __init__(
        self,
        orig_freq: float = 16000,
        new_freq: float = 16000,
        resample_method: ResampleMethod = ResampleMethod.SINC_INTERPOLATION,
        lowpass_filter_width: int = 6,
        rolloff: float = 0.99,
        beta: float | None = None,
    ) -> None:
        self.orig_freq, self.new_freq = (
            self._number("orig_freq", orig_freq, 1),
            self._number("new_freq", new_freq, 1),
        )
        self.resample_method = self._member("resample_method", resample_method, ResampleMethod)
        self.lowpass_filter_width = self._integer("lowpass_filter_width", lowpass_filter_width, 1)
        self.rolloff = self._number("rolloff", self._positive("rolloff", rolloff), 0, 1)
        self.beta = _KAISER_BETA if beta is None else self._number("beta", beta)

    def _computed(self, values: Array) -> Array:
        beta = self.beta if self.resample_method is ResampleMethod.KAISER_WINDOW else None
        return resample(values, self.orig_freq, self.new_freq, self.lowpass_filter_width, self.rolloff, beta)


class Gain(AudioTensorOperation):
    """Amplifies by decibels."""

    def __init__(self, gain_db: float = 1.0) -> None:
        self.gain_db = self._number("gain_db", gain_db)

    def _computed(self, values: Array) -> Array:
        return np.asarray(values * 10 ** (self.gain_db / 20))


class Vol(AudioTensorOperation):
    """Amplifies, and clips to [-1, 1]."""

    def __init__(self, gain: float, gain_type: GainType = GainType.AMPLITUDE) -> None:
        self.gain_type = self._member("gain_type", gain_type, GainType)
        self.gain = self._number("gain", gain, -LARGEST_NUMBER if gain_type is GainType.DB else 0)

    def _computed(self, values: Array) -> Array:
        if self.gain_type is GainType.DB:
            return np.clip(values * 10 ** (self.gain / 20), -1, 1)
        return np.clip(
            values * (math.sqrt(self.gain) if self.gain_type is GainType.POWER else self.gain), -1, 1
        )


class Contrast(AudioTensorOperation):
    """Makes a waveform sound louder within the same range."""

    def __init__(self, enhancement_amount: float = 75.0) -> None:
        self.enhancement_amount = self._number("enhancement_amount", enhancement_amount, 0, 100)

    def _computed(self, values: Array) -> Array:
        angles = values * np.pi / 2
        return np.asarray(np.sin(angles + self.enhancement_amount / 750 * np.sin(4 * angles)))


class DCShift(AudioTensorOperation):
    """Adds a constant and clips to [-1, 1]. With `limiter_gain`, the peaks are compressed instead."""

    def __init__(self, shift: float, limiter_gain: float | None = None) -> None:
        self.shift = self._number("shift", shift, -2, 2)
        self.limiter_gain = self.shift if limiter_gain is None else self._number("limiter_gain", limiter_gain)

    def _computed(self, values: Array) -> Array:
        shifted, sign = np.clip(values + self.shift, -1, 1), math.copysign(1, self.shift)
        room = abs(self.shift) - self.limiter_gain
        if self.limiter_gain in (self.shift, 0) or not self.shift or not room:
            return np.asarray(shifted)
        excess = sign * values - (1 - room)
        limited = np.minimum(excess * self.limiter_gain / room + 1 - room + abs(self.shift), 1 - room)
        return np.where(excess > 0, sign * limited, shifted)


class Fade(AudioTensorOperation):
    """Fades in and out over numbers of samples."""

    def __init__(
        self, fade_in_len: int = 0, fade_out_len: int = 0, fade_shape: FadeShape = FadeShape.LINEAR
    ) -> None:
        self.fade_in_len = self._integer("fade_in_len", fade_in_len, 0)
        self.fade_out_len = self._integer("fade_out_len", fade_out_len, 0)
        self.fade_shape = self._member("fade_shape", fade_shape, FadeShape)

    def _curve(self, progress: Array) -> Array:
        curves = {
            FadeShape.LINEAR: progress,
            FadeShape.EXPONENTIAL: progress * 2 ** (progress - 1),
            FadeShape.LOGARITHMIC: np.log10(progress + 0.1) + 1,
            FadeShape.QUARTER_SINE: np.sin(progress * np.pi / 2),
            FadeShape.HALF_SINE: (1 - np.cos(progress * np.pi)) / 2,
        }
        return np.asarray(curves[self.fade_shape])

    def _computed(self, values: Array) -> Array:
        length = values.shape[-1]
        if max(self.fade_in_len, self.fade_out_len) > length:
            raise self._refused(f"a fade is longer than the waveform of {length} samples")
        values[..., : self.fade_in_len] *= self._curve(np.linspace(0, 1, self.fade_in_len))
        values[..., length - self.fade_out_len :] *= self._curve(np.linspace(1, 0, self.fade_out_len))
        return values


class _MuLaw(AudioTensorOperation):
    def __init__(self, quantization_channels: int = 256) -> None:
        self._mu = self._integer("quantization_channels", quantization_channels, 2) - 1


class MuLawEncoding(_MuLaw):
    """Values in [-1, 1] as int32 levels that lie closer together near silence."""

    def _computed(self, values: Array) -> Array:
        compressed = np.sign(values) * np.log1p(self._mu * np.abs(values)) / math.log1p(self._mu)
        return np.asarray(np.trunc((compressed + 1) / 2 * self._mu + 0.5))

    def __call__(self, data: Any) -> Any:
        return super().__call__(data).astype(np.int32)


class MuLawDecoding(_MuLaw):
    """The inverse of `MuLawEncoding`."""

    def _computed(self, values: Array) -> Array:
        compressed = values / self._mu * 2 - 1
        return np.asarray(
            np.sign(compressed) * np.expm1(np.abs(compressed) * math.log1p(self._mu)) / self._mu
        )
