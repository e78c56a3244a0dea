"""Mel and linear filter banks, and the cepstral coefficients on top of them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset import _checks
from zoospore.dataset._randomness import generator
from zoospore.dataset.audio._base import AudioTensorOperation
from zoospore.dataset.audio._fourier import Spectrogram
from zoospore.dataset.audio._options import BorderType, MelType, NormMode, NormType, WindowType
from zoospore.dataset.audio._spectra import AmplitudeToDB
from zoospore.dataset.transforms._base import Array

#: Slaney's scale is linear up to 15 mels, which are 1000 Hz, and logarithmic above.
_KNEE_MELS, _KNEE_HERTZ, _LOG_STEP = 15, 1000, math.log(6.4) / 27
#: A band may start below zero, as far as HTK's scale goes.
_LOWEST_HERTZ = -699


def _mels(hertz: float, kind: MelType) -> float:
    if kind is MelType.HTK:
        return 2595 * math.log10(1 + hertz / 700)
    ratio = hertz / _KNEE_HERTZ
    return _KNEE_MELS * ratio if ratio < 1 else _KNEE_MELS + math.log(ratio) / _LOG_STEP


def _hertz(mels: Array, kind: MelType) -> Array:
    if kind is MelType.HTK:
        return np.asarray(700 * (10 ** (mels / 2595) - 1))
    ratios = np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp(_LOG_STEP * (mels - _KNEE_MELS)))
    return np.asarray(_KNEE_HERTZ * ratios)


def _check_band(operator: str, f_min: float, f_max: float) -> None:
    if checks.number_in(operator, "f_min", f_min, _LOWEST_HERTZ) >= checks.positive(operator, "f_max", f_max):
        raise ValueError(f"For '{operator}', 'f_min' must be below 'f_max', but got {f_min} and {f_max}.")


def _triangles(operator: str, n_freqs: int, sample_rate: int, corners: Array) -> Array:
    """For each three neighbouring corners, a filter that rises to the middle one and falls again."""
    highest = _checks.count(operator, "sample_rate", sample_rate) // 2
    frequencies = np.linspace(0, highest, _checks.count(operator, "n_freqs", n_freqs, 0))
    distances, widths = frequencies[:, None] - corners, np.diff(corners)
    return np.asarray(
        np.maximum(np.minimum(distances[:, :-2] / widths[:-1], -distances[:, 2:] / widths[1:]), 0)
    )


def melscale_fbanks(
    n_freqs: int,
    f_min: float,
    f_max: float,
    n_mels: int,
    sample_rate: int,
    norm: NormType = NormType.NONE,
    mel_type: MelType = MelType.HTK,
) -> Array:
    """The (n_freqs, n_mels) matrix of triangular filters that are evenly spaced in mels."""
    name = "melscale_fbanks"
    _check_band(name, f_min, f_max)
    kind, count = _checks.typed(name, "mel_type", mel_type, MelType), _checks.count(name, "n_mels", n_mels)
    corners = _hertz(np.linspace(_mels(f_min, kind), _mels(f_max, kind), count + 2), kind)
    filters = _triangles(name, n_freqs, sample_rate, corners)
    if _checks.typed(name, "norm", norm, NormType) is NormType.SLANEY:
        filters *= 2 / (corners[2:] - corners[:-2])
    return filters.astype(np.float32)


def linear_fbanks(n_freqs: int, f_min: float, f_max: float, n_filter: int, sample_rate: int) -> Array:
    """The (n_freqs, n_filter) matrix of triangular filters that are evenly spaced in hertz."""
    _check_band("linear_fbanks", checks.number_in("linear_fbanks", "f_min", f_min, 0), f_max)
    corners = np.linspace(f_min, f_max, _checks.count("linear_fbanks", "n_filter", n_filter) + 2)
    return _triangles("linear_fbanks", n_freqs, sample_rate, corners).astype(np.float32)


def create_dct(n_mfcc: int, n_mels: int, norm: NormMode = NormMode.NONE) -> Array:
    """The (n_mels, n_mfcc) matrix of the cosine transform of type 2."""
    orders = np.arange(_checks.count("create_dct", "n_mfcc", n_mfcc))
    places = np.arange(_checks.count("create_dct", "n_mels", n_mels)) + 0.5
    is_orthonormal = _checks.typed("create_dct", "norm", norm, NormMode) is NormMode.ORTHO
    scale = np.sqrt(np.where(orders, 2, 1) / n_mels) if is_orthonormal else 2
    return np.asarray(np.cos(np.pi / n_mels * np.outer(places, orders)) * scale, np.float32)


class MelScale(AudioTensorOperation):
    """A spectrogram of `n_stft` frequencies in `n_mels` bands."""

    _rank = 2

    def __init__(
        self,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        n_stft: int = 201,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        norm, mel_type = self._member("norm", norm, NormType), self._member("mel_type", mel_type, MelType)
        bins, nyquist = self._integer("n_stft", n_stft, 1), self._integer("sample_rate", sample_rate, 1) // 2
        _check_band(
            self._name,
            f_min,
            highest := nyquist if f_max is None else self._number("f_max", f_max) or nyquist,
        )
        self._filters = melscale_fbanks(bins, f_min, highest, n_mels, sample_rate, norm, mel_type)

    def _computed(self, values: Array) -> Array:
        if values.shape[-2] != len(self._filters):
            raise self._refused(f"expected {len(self._filters)} frequencies, but got shape {values.shape}")
        return np.asarray(self._filters.T @ values)


class InverseMelScale(AudioTensorOperation):
    """A spectrogram of `n_stft` frequencies that has the given bands, by gradient descent from a random one.

    The descent ends when a frame's squared error is below `tolerance_loss` on average, or changes by less
    than `tolerance_change`. `sgdargs` may give "sgd_lr" and "sgd_momentum".
    """

    _rank = 2

    def __init__(
        self,
        n_stft: int,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        max_iter: int = 100000,
        tolerance_loss: float = 1e-5,
        tolerance_change: float = 1e-8,
        sgdargs: dict[str, float] | None = None,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        self._filters = MelScale(n_mels, sample_rate, f_min, f_max, n_stft, norm, mel_type)._filters
        self.max_iter = self._integer("max_iter", max_iter, 1)
        self.tolerance_loss = self._positive("tolerance_loss", tolerance_loss)
        self.tolerance_change = self._positive("tolerance_change", tolerance_change)
        self.sgdargs = {"sgd_lr": 0.1, "sgd_momentum": 0.9}
        for name, value in ({} if sgdargs is None else self._typed("sgdargs", sgdargs, dict)).items():
            checks.one_of(self._name, "a key of sgdargs", name, self.sgdargs)
            self.sgdargs[name] = self._number(name, value, 0)

    def _descended(self, bands: Array) -> Array:
        filters, frames = self._filters.astype(np.float64), bands.shape[1]
        spectrum, velocity, loss = generator().random((len(filters), frames)), np.zeros(()), math.inf
        for _ in range(self.max_iter):
            error = filters.T @ spectrum - bands
            before, loss = loss, float(np.vdot(error, error)) / frames
            if not math.isfinite(loss):
                raise self._refused("the input is not finite, or 'sgd_lr' is too large")
            if loss < self.tolerance_loss or abs(before - loss) < self.tolerance_change:
                break
            velocity = velocity * self.sgdargs["sgd_momentum"] + filters @ error * (2 / frames)
            spectrum = np.maximum(spectrum - self.sgdargs["sgd_lr"] * velocity, 0)
        return spectrum

    def _computed(self, values: Array) -> Array:
        (bins, count), (*leading, given, frames) = self._filters.shape, values.shape
        if given != count:
            raise self._refused(f"expected frames of {count} bands, but got shape {values.shape}")
        spectra = [self._descended(bands) for bands in values.reshape(-1, count, frames)]
        return np.reshape(spectra, (*leading, bins, frames))


class MelSpectrogram(Spectrogram):
    """`Spectrogram`, then `MelScale`."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        f_min: float = 0.0,
        f_max: float | None = None,
        pad: int = 0,
        n_mels: int = 128,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
        norm: NormType = NormType.NONE,
        mel_scale: MelType = MelType.HTK,
    ) -> None:
        power = self._positive("power", power)
        super().__init__(
            n_fft, win_length, hop_length, pad, window, power, normalized, center, pad_mode, onesided
        )
        self.n_mels = n_mels
        self._bands = MelScale(n_mels, sample_rate, f_min, f_max, n_fft // 2 + 1, norm, mel_scale)

    def _computed(self, values: Array) -> Array:
        return self._bands._computed(super()._computed(values)[..., : self.n_fft // 2 + 1, :])


class _Cepstrum(AudioTensorOperation):
    def __init__(self, count: int, bands: int, dct_type: int, norm: NormMode, natural_log: bool) -> None:
        checks.one_of(self._name, "dct_type", dct_type, [2])
        count = self._integer("the number of coefficients", count, 1, bands)
        self._cosines, self._natural_log = (
            create_dct(count, bands, self._member("norm", norm, NormMode)),
            natural_log,
        )

    def __call__(self, data: Any) -> Any:
        return super().__call__(data).astype(np.float32)

    def _options(self, argument: str, given: Mapping[str, object] | None) -> Mapping[str, Any]:
        return {} if given is None else _checks.typed(self._name, argument, given, Mapping)

    def _coefficients(self, bands: Array) -> Array:
        levels = np.log(bands + 1e-6) if self._natural_log else AmplitudeToDB()._computed(bands)
        return np.asarray(self._cosines.T @ levels)


class MFCC(_Cepstrum):
    """The cosine transform of a mel spectrogram in decibels. `melkwargs` go to `MelSpectrogram`."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_mfcc: int = 40,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_mels: bool = False,
        melkwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self._spectrogram = MelSpectrogram(sample_rate, **self._options("melkwargs", melkwargs))
        super().__init__(n_mfcc, self._spectrogram.n_mels, dct_type, norm, self._flag("log_mels", log_mels))

    def _computed(self, values: Array) -> Array:
        return self._coefficients(self._spectrogram._computed(values))


class LFCC(_Cepstrum):
    """`MFCC` with bands that are evenly spaced in hertz. `speckwargs` go to `Spectrogram`."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_filter: int = 128,
        n_lfcc: int = 40,
        f_min: float = 0.0,
        f_max: float | None = None,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_lf: bool = False,
        speckwargs: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(n_lfcc, n_filter, dct_type, norm, self._flag("log_lf", log_lf))
        self._spectrogram = Spectrogram(**self._options("speckwargs", speckwargs))
        bins = self._spectrogram.n_fft // 2 + 1
        self._filters = linear_fbanks(bins, f_min, f_max or sample_rate // 2, n_filter, sample_rate)

    def _computed(self, values: Array) -> Array:
        return self._coefficients(
            self._filters.T @ self._spectrogram._computed(values)[..., : len(self._filters), :]
        )
