"""Recursive filters. The designs follow Robert Bristow-Johnson's Audio EQ Cookbook and the manual of SoX."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from zoospore._core import checks
from zoospore.dataset._checks import LARGEST_NUMBER
from zoospore.dataset.audio._base import AudioTensorOperation
from zoospore.dataset.transforms._base import Array

#: The zeros and the poles that approximate the RIAA curve, by sample rate.
_RIAA = {
    44100: ((-0.2014898, 0.9233820), (0.7083149, 0.9924091)),
    48000: ((-0.1766069, 0.9321590), (0.7396325, 0.9931330)),
    88200: ((-0.1168735, 0.9648312), (0.8590646, 0.9964002)),
    96000: ((-0.1141486, 0.9676817), (0.8699137, 0.9966946)),
}
#: The frequency, the gain and the slope of the shelf that undoes a compact disc's emphasis.
_DEEMPHASIS = {44100: (5283, -9.477, 0.4845), 48000: (5356, -9.62, 0.479)}
#: Beyond this gain a shelf's coefficients overflow.
_MOST_DECIBELS = 6000


class LFilter(AudioTensorOperation):
    """The filter with the denominator `a_coeffs` and the numerator `b_coeffs`; `clamp` clips to [-1, 1]."""

    _kept = (np.floating,)
    _largest_coefficient: float = LARGEST_NUMBER

    def __init__(self, a_coeffs: Sequence[float], b_coeffs: Sequence[float], clamp: bool = True) -> None:
        most = self._largest_coefficient
        self.a_coeffs = self._numbers("a_coeffs", a_coeffs, [len(a_coeffs)], -most, most)
        self.b_coeffs = self._numbers("b_coeffs", b_coeffs, [len(a_coeffs)], -most, most)
        if not a_coeffs or not a_coeffs[0]:
            raise ValueError(f"For '{self._name}', the denominator must not start with 0, but is {a_coeffs}.")
        self.clamp = self._flag("clamp", clamp)

    def _filtered(self, values: Array) -> Array:
        from scipy.signal import lfilter

        return np.asarray(lfilter(self.b_coeffs, self.a_coeffs, values))

    def _computed(self, values: Array) -> Array:
        return np.clip(self._filtered(values), -1, 1) if self.clamp else self._filtered(values)


class Filtfilt(LFilter):
    """`LFilter` forwards and then backwards, which shifts no phase."""

    def _computed(self, values: Array) -> Array:
        return super()._computed(self._filtered(values)[..., ::-1])[..., ::-1]


class Biquad(LFilter):
    """`LFilter` of second order."""

    def __init__(self, b0: float, b1: float, b2: float, a0: float, a1: float, a2: float) -> None:
        super().__init__((a0, a1, a2), (b0, b1, b2))


class _Design(LFilter):
    _largest_coefficient = math.inf

    def _level(self, gain: float) -> float:
        """The cookbook's A."""
        return float(10 ** (self._number("gain", gain, -_MOST_DECIBELS, _MOST_DECIBELS) / 40))

    def _angle(self, sample_rate: int, frequency: float) -> float:
        return (
            math.tau * self._number("the frequency", frequency) / self._integer("sample_rate", sample_rate, 1)
        )

    def _terms(self, sample_rate: int, frequency: float, quality: float) -> tuple[float, float]:
        """The cookbook's cos(w0) and alpha."""
        angle = self._angle(sample_rate, frequency)
        return math.cos(angle), math.sin(angle) / (2 * self._number("Q", self._positive("Q", quality), 0, 1))

    def _resonator(self, cos: float, alpha: float, *numerator: float) -> None:
        super().__init__((1 + alpha, -2 * cos, 1 - alpha), numerator)

    def _shelf(self, cos: float, alpha: float, gain: float, side: int) -> None:
        """Amplifies the low frequencies if `side` is 1, the high ones if it is -1."""
        level = self._level(gain)
        plus, minus, slope = level + 1, level - 1, 2 * math.sqrt(level) * alpha
        above, below = plus - side * minus * cos, plus + side * minus * cos
        numerator = [level * b for b in (above + slope, 2 * (side * minus - plus * cos), above - slope)]
        super().__init__((below + slope, -2 * (side * minus + plus * cos), below - slope), numerator)


class AllpassBiquad(_Design):
    """Shifts the phases around a frequency."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = self._terms(sample_rate, central_freq, Q)
        self._resonator(cos, alpha, 1 - alpha, -2 * cos, 1 + alpha)


class LowpassBiquad(_Design):
    """Damps what is above a frequency."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = self._terms(sample_rate, cutoff_freq, Q)
        self._resonator(cos, alpha, (1 - cos) / 2, 1 - cos, (1 - cos) / 2)


class HighpassBiquad(_Design):
    """Damps what is below a frequency."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = self._terms(sample_rate, cutoff_freq, Q)
        self._resonator(cos, alpha, (1 + cos) / 2, -1 - cos, (1 + cos) / 2)


class BandpassBiquad(_Design):
    """Damps what is far from a frequency. The gain at it is 1, or `Q` with `const_skirt_gain`."""

    def __init__(
        self, sample_rate: int, central_freq: float, Q: float = 0.707, const_skirt_gain: bool = False
    ) -> None:
        cos, alpha = self._terms(sample_rate, central_freq, Q)
        peak = alpha * Q if self._flag("const_skirt_gain", const_skirt_gain) else alpha
        self._resonator(cos, alpha, peak, 0, -peak)


class BandrejectBiquad(_Design):
    """Damps what is near a frequency."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = self._terms(sample_rate, central_freq, Q)
        self._resonator(cos, alpha, 1, -2 * cos, 1)


class BandBiquad(_Design):
    """A resonator of two poles, scaled for tones or for `noise`."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707, noise: bool = False) -> None:
        cos, _ = self._terms(sample_rate, central_freq, Q)
        a2 = math.exp(-self._angle(sample_rate, central_freq) / Q)
        a1 = -4 * a2 / (1 + a2) * cos
        if self._flag("noise", noise):
            b0 = math.sqrt(((1 + a2) ** 2 - a1**2) * (1 - a2) / (1 + a2))
        else:
            b0 = math.sqrt(1 - a1**2 / (4 * a2)) * (1 - a2)
        super().__init__((1, a1, a2), (b0, 0, 0))


class EqualizerBiquad(_Design):
    """Amplifies what is near a frequency by `gain` decibels."""

    def __init__(self, sample_rate: int, center_freq: float, gain: float, Q: float = 0.707) -> None:
        (cos, alpha), level = self._terms(sample_rate, center_freq, Q), self._level(gain)
        self._resonator(cos, alpha / level, 1 + alpha * level, -2 * cos, 1 - alpha * level)


class BassBiquad(_Design):
    """Amplifies what is below a frequency by `gain` decibels."""

    def __init__(self, sample_rate: int, gain: float, central_freq: float = 100.0, Q: float = 0.707) -> None:
        self._shelf(*self._terms(sample_rate, central_freq, Q), gain, 1)


class TrebleBiquad(_Design):
    """Amplifies what is above a frequency by `gain` decibels."""

    def __init__(self, sample_rate: int, gain: float, central_freq: float = 3000, Q: float = 0.707) -> None:
        self._shelf(*self._terms(sample_rate, central_freq, Q), gain, -1)


class DeemphBiquad(_Design):
    """Undoes the emphasis of a compact disc."""

    def __init__(self, sample_rate: int) -> None:
        frequency, gain, slope = _DEEMPHASIS[
            checks.one_of(self._name, "sample_rate", self._integer("sample_rate", sample_rate), _DEEMPHASIS)
        ]
        level = 10 ** (gain / 40)
        quality = ((level + 1 / level) * (1 / slope - 1) + 2) ** -0.5
        self._shelf(*self._terms(sample_rate, frequency, quality), gain, -1)


class RiaaBiquad(_Design):
    """The equalization for playing vinyl records, with no gain at 1 kHz."""

    def __init__(self, sample_rate: int) -> None:
        rate = checks.one_of(self._name, "sample_rate", self._integer("sample_rate", sample_rate), _RIAA)
        zeros, poles = map(np.poly, _RIAA[rate])
        point = cmath.exp(1j * self._angle(sample_rate, 1000))
        super().__init__(
            poles.tolist(), (zeros * abs(np.polyval(poles, point) / np.polyval(zeros, point))).tolist()
        )
