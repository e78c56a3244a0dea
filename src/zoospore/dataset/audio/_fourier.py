"""The short-time Fourier transform, its inverse, and the transforms that work through them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset._checks import LARGEST_COUNT
from zoospore.dataset._randomness import generator
from zoospore.dataset.audio._base import AudioTensorOperation, as_complex, as_pairs, extended
from zoospore.dataset.audio._options import BorderType, WindowType
from zoospore.dataset.audio._waveforms import resample
from zoospore.dataset.transforms._base import Array

_WINDOWS = {
    WindowType.BARTLETT: np.bartlett,
    WindowType.BLACKMAN: np.blackman,
    WindowType.HAMMING: np.hamming,
    WindowType.HANN: np.hanning,
}


def _periodic(kind: WindowType, length: int) -> Array:
    if length == 1:
        return np.ones(1)
    return (np.kaiser(length + 1, 12) if kind is WindowType.KAISER else _WINDOWS[kind](length + 1))[:-1]


def _fitted(waveform: Array, length: int) -> Array:
    """Cut, or padded with silence."""
    missing = max(length - waveform.shape[-1], 0)
    return np.pad(waveform[..., :length], [(0, 0)] * (waveform.ndim - 1) + [(0, missing)])


@dataclass
class _Frames:
    """How a waveform is cut into frames. A spectrum is complex, of shape (..., frequency, time)."""

    operator: str
    window: Array
    hop: int
    center: bool = True
    pad_mode: BorderType = BorderType.REFLECT
    onesided: bool = True

    def spectrum(self, waveform: Array, pad: int = 0) -> Array:
        size, padded = len(self.window), extended(waveform, pad)
        if self.center and padded.size:
            padded = extended(padded, size // 2, self.pad_mode)
        if padded.shape[-1] < size:
            raise RuntimeError(
                f"For '{self.operator}', {waveform.shape[-1]} samples fill no frame of {size}."
            )
        frames = np.lib.stride_tricks.sliding_window_view(padded, size, -1)[..., :: self.hop, :] * self.window
        return (np.fft.rfft(frames) if self.onesided else np.fft.fft(frames)).swapaxes(-1, -2)

    def waveform(self, spectrum: Array, length: int | None) -> Array:
        size, (*leading, bins, count) = len(self.window), spectrum.shape
        if bins != (wanted := size // 2 + 1 if self.onesided else size):
            raise RuntimeError(
                f"For '{self.operator}', n_fft={size} needs {wanted} frequencies, but got {bins}."
            )
        frames = np.fft.irfft(spectrum.swapaxes(-1, -2)[..., : size // 2 + 1], size) * self.window
        weights = np.zeros(size + self.hop * (count - 1))
        total = np.zeros((*leading, len(weights)))
        for at in range(count):
            span = slice(at * self.hop, at * self.hop + size)
            total[..., span] += frames[..., at, :]
            weights[span] += self.window**2
        margin = size // 2 if self.center else 0
        signal = (total / np.where(weights > 1e-11, weights, 1))[..., margin:]
        return _fitted(signal, length or len(weights) - 2 * margin)


class _Framed(AudioTensorOperation):
    def __init__(
        self,
        n_fft: int,
        win_length: int | None,
        hop_length: int | None,
        window: WindowType,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self.n_fft = self._integer("n_fft", n_fft, 1)
        self.win_length = self._length("win_length", win_length, n_fft, n_fft)
        self.hop_length = self._length("hop_length", hop_length, self.win_length // 2)
        spare = n_fft - self.win_length
        weights = _periodic(self._member("window", window, WindowType), self.win_length)
        self._frames = _Frames(
            self._name,
            np.pad(weights, (spare // 2, spare - spare // 2)),
            self.hop_length,
            self._flag("center", center),
            self._member("pad_mode", pad_mode, BorderType),
            self._flag("onesided", onesided),
        )

    def _length(self, argument: str, value: int | None, default: int, most: int = LARGEST_COUNT) -> int:
        """None and 0 both stand for the default."""
        given = 0 if value is None else self._integer(argument, value, 0, most)
        return given or self._integer(argument, default, 1)

    def _gain(self, normalized: bool) -> float:
        return float(np.linalg.norm(self._frames.window)) if self._flag("normalized", normalized) else 1


class Spectrogram(_Framed):
    """The magnitudes, to a power, of the short-time Fourier transform; with `power=0`, the complex values."""

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        super().__init__(n_fft, win_length, hop_length, window, center, pad_mode, onesided)
        self.pad, self.power = self._integer("pad", pad, 0), self._number("power", power, 0)
        self._divisor = self._gain(normalized)

    def _computed(self, values: Array) -> Array:
        spectrum = self._frames.spectrum(values, self.pad) / self._divisor
        return np.abs(spectrum) ** self.power if self.power else as_pairs(spectrum)


class InverseSpectrogram(_Framed):
    """The waveform of a complex spectrogram."""

    _rank, _takes_pairs = 3, True

    def __init__(
        self,
        length: int | None = None,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        super().__init__(n_fft, win_length, hop_length, window, center, pad_mode, onesided)
        self.length, self.pad = self._integer("length", length or 0, 0), self._integer("pad", pad, 0)
        self._factor = self._gain(normalized)

    def _computed(self, values: Array) -> Array:
        pad = self.pad if self.length else 0
        return self._frames.waveform(as_complex(values) * self._factor, self.length and self.length + pad)[
            ..., pad:
        ]


class SpectralCentroid(_Framed):
    """The mean frequency of each frame, weighted by magnitude."""

    def __init__(
        self,
        sample_rate: int,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
    ) -> None:
        super().__init__(n_fft, win_length, hop_length, window)
        self.sample_rate, self.pad = (
            self._integer("sample_rate", sample_rate, 1),
            self._integer("pad", pad, 0),
        )

    def _computed(self, values: Array) -> Array:
        magnitudes = np.abs(self._frames.spectrum(values, self.pad))
        with np.errstate(invalid="ignore"):
            moments = np.linspace(0, self.sample_rate // 2, magnitudes.shape[-2]) @ magnitudes
            return np.asarray(moments / magnitudes.sum(-2))[..., None, :]


class GriffinLim(_Framed):
    """A waveform for a spectrogram without phases, by the fast variant of Griffin and Lim's iteration."""

    _rank = 2

    def __init__(
        self,
        n_fft: int = 400,
        n_iter: int = 32,
        win_length: int | None = None,
        hop_length: int | None = None,
        window_type: WindowType = WindowType.HANN,
        power: float = 2.0,
        momentum: float = 0.99,
        length: int | None = None,
        rand_init: bool = True,
    ) -> None:
        super().__init__(n_fft, win_length, hop_length, window_type)
        self.n_iter, self.length = self._integer("n_iter", n_iter, 1), self._integer("length", length or 0, 0)
        self.power, self.momentum = self._positive("power", power), self._number("momentum", momentum, 0)
        self.rand_init = self._flag("rand_init", rand_init)

    def _computed(self, values: Array) -> Array:
        magnitudes, previous = np.abs(values) ** (1 / self.power), np.zeros(())
        phases: Any = np.exp(2j * np.pi * generator().random(values.shape)) if self.rand_init else 1
        for _ in range(self.n_iter):
            waveform = self._frames.waveform(magnitudes * phases, self.length)
            rebuilt = _fitted(self._frames.spectrum(waveform), values.shape[-1])
            # MindSpore applies the usual m / (1 + m) twice.
            phases = rebuilt - previous * self.momentum / (1 + 2 * self.momentum)
            phases, previous = phases / (np.abs(phases) + 1e-16), rebuilt
        return self._frames.waveform(magnitudes * phases, self.length)


def _stretched(spectrum: Array, rate: float, advance: Array) -> Array:
    """The phase vocoder: frames at `rate` times the spacing, whose phases run on at each bin's frequency."""
    if rate == 1:
        return spectrum
    times = np.arange(0, spectrum.shape[-1], rate)
    padded, whole, fraction = _fitted(spectrum, spectrum.shape[-1] + 2), times.astype(int), times % 1
    before, after = padded[..., whole], padded[..., whole + 1]
    surplus = np.angle(after) - np.angle(before) - advance
    steps = advance + surplus - 2 * np.pi * np.round(surplus / (2 * np.pi))
    phases = np.angle(spectrum[..., :1]) + np.cumsum(steps, -1) - steps
    return np.asarray((fraction * np.abs(after) + (1 - fraction) * np.abs(before)) * np.exp(1j * phases))


class PhaseVocoder(AudioTensorOperation):
    """Speeds a complex spectrogram up by `rate` at the same pitch, given each bin's turn in a frame."""

    _rank, _takes_pairs = 3, True

    def __init__(self, rate: float, phase_advance: Array) -> None:
        self.rate = self._positive("rate", rate)
        self.phase_advance = self._typed("phase_advance", phase_advance, np.ndarray).reshape(-1, 1)

    def _computed(self, values: Array) -> Array:
        if self.rate != 1 and values.shape[-3] != len(self.phase_advance):
            raise self._refused(
                f"expected {len(self.phase_advance)} frequencies, but got shape {values.shape}"
            )
        return as_pairs(_stretched(as_complex(values), self.rate, self.phase_advance))


class TimeStretch(PhaseVocoder):
    """`PhaseVocoder` for a spectrogram of `n_freq` bins whose frames are `hop_length` samples apart."""

    def __init__(
        self, hop_length: int | None = None, n_freq: int = 201, fixed_rate: float | None = None
    ) -> None:
        bins = self._integer("n_freq", n_freq, 1)
        hop = bins - 1 if hop_length is None else self._integer("hop_length", hop_length, 1)
        super().__init__(1 if fixed_rate is None else fixed_rate, np.linspace(0, math.pi * hop, bins))


class PitchShift(_Framed):
    """Raises the pitch by `n_steps` at the same length."""

    def __init__(
        self,
        sample_rate: int,
        n_steps: int,
        bins_per_octave: int = 12,
        n_fft: int = 512,
        win_length: int | None = None,
        hop_length: int | None = None,
        window: WindowType = WindowType.HANN,
    ) -> None:
        super().__init__(n_fft, win_length, hop_length or (win_length or n_fft) // 4, window)
        self.sample_rate = self._integer("sample_rate", sample_rate, 1)
        octave = checks.integer(self._name, "bins_per_octave", bins_per_octave, 1)
        self._rate = 2 ** (-self._number("n_steps", n_steps) / octave)

    def _computed(self, values: Array) -> Array:
        advance = np.linspace(0, math.pi * self.hop_length, self.n_fft // 2 + 1)[:, None]
        spectrum = _stretched(self._frames.spectrum(values), self._rate, advance)
        slowed = self._frames.waveform(spectrum, round(values.shape[-1] / self._rate))
        return _fitted(
            resample(slowed, int(self.sample_rate / self._rate), self.sample_rate), values.shape[-1]
        )
