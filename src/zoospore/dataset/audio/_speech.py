"""Finding the pitch of a voice, and where it starts."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zoospore.dataset.audio._base import AudioTensorOperation
from zoospore.dataset.transforms._base import Array

_TINY = 1e-9
#: A period is taken for the true one if it fits this nearly as well as a multiple of it.
_NEARLY = 0.99
#: What SoX adds to the logarithm of the cepstral power, so that silence measures 0.
_LEVEL_OFFSET = 21
_SHORTEST_TRANSFORM = 16


class DetectPitchFrequency(AudioTensorOperation):
    """The pitch in each frame of `frame_time` seconds, as the median over `win_length` frames.

    A frame's period is the lag at which it correlates best with what follows.
    """

    def __init__(
        self,
        sample_rate: int,
        frame_time: float = 0.01,
        win_length: int = 30,
        freq_low: int = 85,
        freq_high: int = 3400,
    ) -> None:
        self.sample_rate = self._integer("sample_rate", sample_rate, 1)
        self.frame_time = self._positive("frame_time", frame_time)
        self.win_length = self._integer("win_length", win_length, 1)
        self.freq_low = self._integer("freq_low", freq_low, 1)
        self.freq_high = self._integer("freq_high", freq_high, 1)

    def _correlations(self, values: Array, lags: range) -> Array:
        """By frame and lag."""
        size = math.ceil(self.sample_rate * self.frame_time)
        length = math.ceil(values.shape[-1] / size) * size
        padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, length + lags.stop - values.shape[-1])])
        spans = sliding_window_view(padded, size + lags.stop - 1, -1)[..., :length:size, :]
        frames, later = spans[..., :size], sliding_window_view(spans, size, -1)[..., lags.start :, :]
        norms = np.sqrt(np.einsum("...t,...t->...", later, later)) + _TINY
        # The frame's own norm is the same for every lag.
        return np.asarray(np.einsum("...t,...lt->...l", frames, later) / norms**2)

    def _computed(self, values: Array) -> Array:
        longest = math.ceil(self.sample_rate / self.freq_low)
        lags = range(math.ceil(self.sample_rate / self.freq_high) + 1, longest + 1)
        if not lags:
            raise self._refused(f"no period of whole samples has {self.freq_low} to {self.freq_high} Hz")
        fits = self._correlations(values, lags)
        periods = fits.argmax(-1)
        if (short := fits[..., : max(longest // 2 + 1 - lags.start, 0)]).size:
            periods = np.where(short.max(-1) > _NEARLY * fits.max(-1), short.argmax(-1), periods)
        lead = (self.win_length - 1) // 2
        if periods.shape[-1] + lead < self.win_length:
            raise self._refused(f"{periods.shape[-1]} frames are too few for a window of {self.win_length}")
        padded = np.pad(periods + lags.start, [(0, 0)] * (values.ndim - 1) + [(lead, 0)], "edge")
        return np.asarray(
            self.sample_rate / np.sort(sliding_window_view(padded, self.win_length, -1))[..., lead]
        )

    def __call__(self, data: object) -> Array:
        return np.asarray(super().__call__(data), np.float32)


def _hann(length: int) -> Array:
    """Scaled so that the power of a transform does not depend on its length."""
    return np.asarray(np.hanning(length + 1)[:-1] * 2 / math.sqrt(length))


class Vad(AudioTensorOperation):
    """Cuts off the silence before a voice, which is told from noise by its cepstral power, as in SoX.

    That is measured `measure_freq` times a second, and triggers when its mean over `trigger_time` reaches
    `trigger_level` in any channel. Bursts in the `search_time` before, no more than `allowed_gap` apart, are
    kept, and `pre_trigger_time` more. Without a trigger, only the span of such a search is left.
    """

    def __init__(
        self,
        sample_rate: int,
        trigger_level: float = 7.0,
        trigger_time: float = 0.25,
        search_time: float = 1.0,
        allowed_gap: float = 0.25,
        pre_trigger_time: float = 0.0,
        boot_time: float = 0.35,
        noise_up_time: float = 0.1,
        noise_down_time: float = 0.01,
        noise_reduction_amount: float = 1.35,
        measure_freq: float = 20.0,
        measure_duration: float | None = None,
        measure_smooth_time: float = 0.4,
        hp_filter_freq: float = 50.0,
        lp_filter_freq: float = 6000.0,
        hp_lifter_freq: float = 150.0,
        lp_lifter_freq: float = 2000.0,
    ) -> None:
        self.sample_rate = self._integer("sample_rate", sample_rate, 1)
        self.trigger_level = self._number("trigger_level", trigger_level)
        self.trigger_time = self._number("trigger_time", trigger_time, 0)
        self.search_time = self._number("search_time", search_time, 0)
        self.allowed_gap = self._number("allowed_gap", allowed_gap, 0)
        self.pre_trigger_time = self._number("pre_trigger_time", pre_trigger_time, 0)
        self.boot_time = self._number("boot_time", boot_time, 0)
        self.noise_down_time = self._number("noise_down_time", noise_down_time, 0)
        self.noise_up_time = self._number("noise_up_time", noise_up_time, noise_down_time)
        self.noise_reduction_amount = self._number("noise_reduction_amount", noise_reduction_amount, 0)
        self.measure_freq = self._positive("measure_freq", measure_freq)
        duration = 0 if measure_duration is None else self._number("measure_duration", measure_duration, 0)
        self.measure_duration = duration or 2 / measure_freq
        self.measure_smooth_time = self._number("measure_smooth_time", measure_smooth_time, 0)
        self.hp_filter_freq = self._positive("hp_filter_freq", hp_filter_freq)
        self.lp_filter_freq = self._positive("lp_filter_freq", lp_filter_freq)
        self.hp_lifter_freq = self._positive("hp_lifter_freq", hp_lifter_freq)
        self.lp_lifter_freq = self._positive("lp_lifter_freq", lp_lifter_freq)

    def _samples(self, seconds: float) -> int:
        return int(seconds * self.sample_rate + 0.5)

    def _memory(self, seconds: float) -> float:
        """How much of a running mean with this time constant outlasts a measurement."""
        return math.exp(-1 / (seconds * self.measure_freq)) if seconds else 0

    def _bands(self, size: int) -> tuple[slice, slice]:
        """The frequencies that count in a transform of this size, and the quefrencies in that of its half."""
        low, high = (
            int(hz / self.sample_rate * size + 0.5) for hz in (self.hp_filter_freq, self.lp_filter_freq)
        )
        short, long = (self.sample_rate / 2 / hz for hz in (self.lp_lifter_freq, self.hp_lifter_freq))
        bands = slice(max(low, 1), min(high, size // 2)), slice(math.ceil(short), min(int(long), size // 4))
        if any(band.start >= band.stop for band in bands):
            raise self._refused(
                "the filter or the lifter lets nothing through at this sample rate and duration"
            )
        return bands

    def _levels(self, channels: Array, length: int, period: int) -> Iterator[Array]:
        """The cepstral power of each channel, less that of its noise, in frame after frame."""
        size = max(1 << (length - 1).bit_length(), _SHORTEST_TRANSFORM)
        frequencies, quefrencies = self._bands(size)
        window, taper = _hann(length), _hann(frequencies.stop - frequencies.start)
        rising, falling = self._memory(self.noise_up_time), self._memory(self.noise_down_time)
        spectrum = noise = np.zeros(())
        for count, start in enumerate(range(0, channels.shape[-1] - length + 1, period)):
            is_booting = count <= int(self.boot_time * self.measure_freq - 0.5)
            heard = np.abs(np.fft.rfft(channels[:, start : start + length] * window, size)[:, frequencies])
            kept = count / (count + 1) if is_booting else self._memory(self.measure_smooth_time)
            spectrum = heard + (spectrum - heard) * kept
            power = spectrum**2
            noise = (
                power if is_booting else power + (noise - power) * np.where(power > noise, rising, falling)
            )
            voice = np.sqrt(np.maximum(power - self.noise_reduction_amount * noise, 0))
            cepstrum = np.abs(np.fft.rfft(voice * taper, size // 2)[:, quefrencies])
            with np.errstate(divide="ignore"):
                level = np.log((cepstrum**2).mean(-1)) + _LEVEL_OFFSET
            yield np.maximum(level, 0)

    def _lead(self, levels: Array) -> int:
        """How many measurements ago the voice began, given a channel's levels from the newest back."""
        burst = silence = len(levels)
        gap = int(self.allowed_gap * self.measure_freq + 0.5)
        for age, level in enumerate(levels):
            if level >= self.trigger_level and age <= burst + gap:
                burst = silence = age
            elif not level and silence <= burst:
                silence = age
        return silence

    def _computed(self, values: Array) -> Array:
        channels = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
        length, period = (
            max(self._samples(time), 1) for time in (self.measure_duration, 1 / self.measure_freq)
        )
        recent = np.zeros((len(channels), math.ceil(self.search_time * self.measure_freq)))
        start, mean = values.shape[-1] - length - recent.shape[1] * period, np.zeros(())
        for count, level in enumerate(self._levels(channels, length, period)):
            recent = np.column_stack([level, recent])[:, :-1]
            mean = level + (mean - level) * self._memory(self.trigger_time)
            if (triggered := np.flatnonzero(mean >= self.trigger_level)).size:
                start = (count - max(map(self._lead, recent[triggered[0] :]))) * period
                break
        return values[..., max(start - self._samples(self.pre_trigger_time), 0) :]
