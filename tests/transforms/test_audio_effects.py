"""Effects against their recurrences, a sample at a time, and detectors on a made-up voice."""

import numpy as np
import pytest

from zoospore.dataset import audio

RATE = 8000
NOISE = np.random.default_rng(0).uniform(-0.4, 0.4, (2, 500))


def voice(hertz, start, end, seconds=3):
    times = np.arange(seconds * RATE) / RATE
    harmonics = sum(np.sin(2 * np.pi * hertz * k * times) / k for k in range(1, 9))
    return 0.3 * harmonics * (start < times) * (times < end) + np.random.default_rng(1).normal(
        0, 3e-3, len(times)
    )


def test_overdrive_is_linear_for_quiet_sounds_and_colour_adds_even_harmonics():
    tone = np.sin(2 * np.pi * np.arange(4000) / 20)

    def spectrum(waveform):
        return np.abs(np.fft.rfft(waveform[2000:]))[100:400:100] / 1000

    np.testing.assert_allclose(spectrum(audio.Overdrive(20, 0)(tone * 1e-4)), [8e-4, 0, 0], atol=3e-6)
    plain, coloured = (spectrum(audio.Overdrive(20, color)(tone * 0.2)) for color in (0, 60))
    assert plain[1] < 1e-6 < 0.05 < min(plain[2], coloured[1])


def test_phaser():
    line = np.zeros((2, 505))
    for at in range(500):
        lag = 5 - int((np.cos(2 * np.pi * at / 588) + 1) * 2 + 0.5)
        line[:, at + 5] = 0.6 * NOISE[:, at] + 0.8 * line[:, at + 5 - lag]
    np.testing.assert_allclose(audio.Phaser(1000, 0.6, 0.5, 5, 0.8, 1.7)(NOISE), line[:, 5:] * 0.5)


@pytest.mark.parametrize("interpolation", list(audio.Interpolation))
def test_flanger(interpolation):
    expected, points = np.zeros_like(NOISE), 2 + (interpolation is audio.Interpolation.QUADRATIC)
    for channel, samples in enumerate(NOISE):
        line, delayed = [0] * 12, 0
        for at, sample in enumerate(samples):
            line.insert(0, sample - 0.7 * delayed)
            delay = 8 * (1 - abs(((at + 50 * channel) / 200 % 1) * 2 - 1))
            near = np.arange(points) + int(delay)
            delayed = np.polyval(np.polyfit(near, [line[k] for k in near], points - 1), delay)
            expected[channel, at] = (sample + delayed * 0.5 * 0.3) / 1.5
    flanger = audio.Flanger(1000, 0, 8, -70, 50, 5, 25, audio.Modulation.TRIANGULAR, interpolation)
    np.testing.assert_allclose(flanger(NOISE), expected, atol=1e-9)


@pytest.mark.parametrize("density", list(audio.DensityFunction))
def test_dither_gives_16_bit_levels_nearby(density):
    levels = audio.Dither(density)(NOISE) * 2**15
    assert (levels == levels.round()).all() and np.abs(levels - NOISE * (2**15 - 2)).max() < 3


def test_random_dither_keeps_a_fraction_of_a_level_on_average():
    for density in audio.DensityFunction.RPDF, audio.DensityFunction.GPDF:
        assert (audio.Dither(density)(np.full(9000, 0.3 / 2**15)) * 2**15).mean() == pytest.approx(
            0.3, abs=0.03
        )


def test_noise_shaping_passes_each_error_on():
    plain, shaped = audio.Dither()(NOISE), audio.Dither(noise_shaping=True)(NOISE)
    np.testing.assert_allclose(shaped[:, 1:] - plain[:, 1:], (plain - NOISE)[:, :-1], atol=1e-12)


def test_pitch_follows_each_channel():
    found = audio.DetectPitchFrequency(RATE)(np.stack([voice(200, 0, 1, 1), voice(125, 0, 1, 1)]))
    assert (found.shape, found.dtype) == ((2, 85), np.float32)
    assert (found.T == [200, 125]).all()


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, 1.5), ({"pre_trigger_time": 0.3}, 1.8), ({"pre_trigger_time": 9}, 3), ({"trigger_level": 50}, 1.1)],
)
def test_vad_cuts_just_before_the_voice(options, kept):
    waveform = voice(180, 1.6, 2.5)
    np.testing.assert_array_equal(audio.Vad(RATE, **options)(waveform), waveform[-round(kept * RATE) :])


def test_vad_cuts_all_channels_at_the_first_voice():
    assert audio.Vad(RATE)(np.stack([voice(180, 2, 3), voice(220, 1, 3)])).shape == (2, 2.1 * RATE)


def test_inverse_mel_scale_finds_a_spectrogram_with_those_bands():
    forward = audio.MelScale(6, RATE, n_stft=20)
    bands = forward(np.abs(NOISE[:, :100]).reshape(2, 20, 5))
    found = audio.InverseMelScale(20, 6, RATE)(bands)
    assert found.shape == (2, 20, 5) and found.min() >= 0
    np.testing.assert_allclose(forward(found), bands, atol=0.01)
    with pytest.raises(RuntimeError, match="not finite"):
        audio.InverseMelScale(20, 6, RATE)(bands * np.nan)
