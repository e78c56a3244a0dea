"""Effects that colour a waveform. The designs follow the manual of SoX."""

import math

import numpy as np

from zoospore.dataset._randomness import generator
from zoospore.dataset.audio._base import AudioTensorOperation
from zoospore.dataset.audio._options import DensityFunction, Interpolation, Modulation
from zoospore.dataset.transforms._base import Array

_MOST_FLANGED_CHANNELS = 4
#: Of 16-bit samples. A signal is scaled to two levels fewer, which leaves room for the noise.
_LEVELS = 2**15


def _oscillation(times: Array, period: int, start: float, shape: Modulation) -> Array:
    """A sine or a triangle between 0 and 1, which is `start` of a turn on at time 0."""
    turns = (times + int(start * period + 0.5)) % period / period
    if shape is Modulation.SINUSOIDAL:
        return np.asarray((np.sin(math.tau * turns) + 1) / 2)
    return np.asarray(np.abs((turns - 0.25) % 1 - 0.5) * 2)


def _tapped(line: Array, places: Array, weights: Array) -> Array:
    """For each time, the weighted sum of some samples of a delay line, which is silent before it starts."""
    return np.asarray((line[..., np.maximum(places, 0)] * np.where(places < 0, 0, weights)).sum(-2))


def _fed_back(signal: Array, places: Array, weights: Array) -> Array:
    """Solves `line = signal + _tapped(line, places, weights)`, where all places lie in the past."""
    line, start = signal.copy(), 0
    newest = np.maximum.accumulate(places.max(0))
    while start < len(newest):
        # All samples that hear only what is final are made at once.
        span = slice(start, start := int(np.searchsorted(newest, start)))
        line[..., span] += _tapped(line, places[:, span], weights[:, span])
    return line


class Overdrive(AudioTensorOperation):
    """Distorts by `gain` decibels into a soft clipper. `color` adds even harmonics."""

    def __init__(self, gain: float = 20.0, color: float = 20.0) -> None:
        self.gain, self.color = self._number("gain", gain, 0, 100), self._number("color", color, 0, 100)

    def _computed(self, values: Array) -> Array:
        from scipy.signal import lfilter

        driven = np.clip(values * 10 ** (self.gain / 20) + self.color / 200, -1, 1)
        without_offset = lfilter([1, -1], [1, -0.995], driven - driven**3 / 3)
        return np.asarray(np.clip(values * 0.5 + without_offset * 0.75, -1, 1))


class Phaser(AudioTensorOperation):
    """Feeds a waveform back through a delay that swings `mod_speed` times a second, up to `delay_ms`."""

    def __init__(
        self,
        sample_rate: int,
        gain_in: float = 0.4,
        gain_out: float = 0.74,
        delay_ms: float = 3.0,
        decay: float = 0.4,
        mod_speed: float = 0.5,
        sinusoidal: bool = True,
    ) -> None:
        self.sample_rate = self._integer("sample_rate", sample_rate, 1)
        self.gain_in = self._number("gain_in", gain_in, 0, 1)
        self.gain_out = self._number("gain_out", gain_out, 0, 1e9)
        self.delay_ms = self._number("delay_ms", delay_ms, 0, 5)
        self.decay = self._number("decay", decay, 0, 0.99)
        self.mod_speed = self._number("mod_speed", mod_speed, 0.1, 2)
        self.sinusoidal = self._flag("sinusoidal", sinusoidal)

    def _computed(self, values: Array) -> Array:
        longest, times = int(self.delay_ms * self.sample_rate / 1000 + 0.5), np.arange(values.shape[-1])
        if not longest:
            raise self._refused(f"a delay of {self.delay_ms} ms is shorter than a sample")
        shape = Modulation.SINUSOIDAL if self.sinusoidal else Modulation.TRIANGULAR
        swing = _oscillation(times, int(self.sample_rate / self.mod_speed + 0.5), 0.25, shape)
        places = times - longest + (swing * (longest - 1) + 0.5).astype(np.intp)
        line = _fed_back(values * self.gain_in, places[None], np.full((1, len(times)), self.decay))
        return np.asarray(np.clip(line * self.gain_out, -1, 1))


class Flanger(AudioTensorOperation):
    """Mixes each of up to four channels with itself, delayed by `delay` to `delay + depth` milliseconds.

    The delay swings `speed` times a second, and each channel is `phase` percent of a turn ahead of the one
    before. `regen` is the percentage that is fed back, and `width` that of the delayed signal in the mix.
    """

    _rank, _kept = 2, (np.number,)

    def __init__(
        self,
        sample_rate: int,
        delay: float = 0.0,
        depth: float = 2.0,
        regen: float = 0.0,
        width: float = 71.0,
        speed: float = 0.5,
        phase: float = 25.0,
        modulation: Modulation = Modulation.SINUSOIDAL,
        interpolation: Interpolation = Interpolation.LINEAR,
    ) -> None:
        self.sample_rate = self._integer("sample_rate", sample_rate, 1)
        self.delay, self.depth = self._number("delay", delay, 0, 30), self._number("depth", depth, 0, 10)
        self.regen, self.width = self._number("regen", regen, -95, 95), self._number("width", width, 0, 100)
        self.speed, self.phase = self._number("speed", speed, 0.1, 10), self._number("phase", phase, 0, 100)
        self.modulation = self._member("modulation", modulation, Modulation)
        self.interpolation = self._member("interpolation", interpolation, Interpolation)

    def _taps(self, channel: int, length: int) -> tuple[Array, Array]:
        """The samples between which the delayed signal lies at each time, and their weights."""
        times, period = np.arange(length), max(int(self.sample_rate / self.speed), 1)
        least, most = (
            int(ms * self.sample_rate / 1000 + 0.5) for ms in (self.delay, self.delay + self.depth)
        )
        ahead = int(channel * period * self.phase / 100 + 0.5)
        swing = _oscillation(times + ahead, period, 0.75, self.modulation)
        part, whole = np.modf(least + swing * (most - least))
        if self.interpolation is Interpolation.LINEAR:
            weights = [1 - part, part]
        else:
            weights = [(part - 1) * (part - 2) / 2, part * (2 - part), part * (part - 1) / 2]
        return times - whole.astype(np.intp) - np.arange(len(weights))[:, None], np.array(weights)

    def _computed(self, values: Array) -> Array:
        if (channels := values.shape[-2]) > _MOST_FLANGED_CHANNELS:
            raise self._refused(f"expected at most {_MOST_FLANGED_CHANNELS} channels, but got {channels}")
        feedback, wet, delayed = self.regen / 100, self.width / 100, np.empty_like(values)
        for channel in range(channels):
            (places, weights), line = self._taps(channel, values.shape[-1]), values[..., channel, :]
            if feedback:
                # A sample is joined by what came out of the line one sample earlier.
                earlier = np.pad(places, [(0, 0), (1, 0)], constant_values=-1)[:, :-1]
                line = _fed_back(line, earlier, np.roll(weights, 1, 1) * feedback)
            delayed[..., channel, :] = _tapped(line, places, weights)
        return np.asarray(np.clip((values + delayed * wet * (1 - abs(feedback))) / (1 + wet), -1, 1))


class Dither(AudioTensorOperation):
    """Rounds to 16 bits after adding up to about a level. `noise_shaping` adds each error to the next sample.

    The rectangular and the Gaussian offsets are drawn for each sample. The triangular one is no noise: as in
    MindSpore, it rises to the middle of the waveform and falls again.
    """

    def __init__(
        self, density_function: DensityFunction = DensityFunction.TPDF, noise_shaping: bool = False
    ) -> None:
        self.density_function = self._member("density_function", density_function, DensityFunction)
        self.noise_shaping = self._flag("noise_shaping", noise_shaping)

    def _offsets(self, shape: tuple[int, ...]) -> Array:
        if self.density_function is DensityFunction.RPDF:
            return generator().uniform(-0.5, 0.5, shape)
        if self.density_function is DensityFunction.GPDF:
            return generator().normal(0, 0.5, shape)
        return np.bartlett(shape[-1] + 1)[:-1]

    def _computed(self, values: Array) -> Array:
        rounded = np.round(values * (_LEVELS - 2) + self._offsets(values.shape)) / _LEVELS
        if self.noise_shaping:
            rounded[..., 1:] += (rounded - values)[..., :-1]
        return np.asarray(rounded)
