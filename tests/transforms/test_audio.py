"""Audio transforms of pure tones, whose results are known."""

import numpy as np
import pytest
import scipy.fft
from transforms.cases import INPUTS

from zoospore.dataset import audio

RATE = 8000


def tone(hertz, rate=RATE):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(rate // 4) / rate)


def pitch(waveform):
    return np.abs(np.fft.rfft(waveform)).argmax() * RATE / len(waveform)


def test_a_tone_fills_its_own_bin():
    magnitudes = audio.Spectrogram(64, power=1.0, center=False)(tone(1000))
    np.testing.assert_allclose(magnitudes.T, np.tile(np.pad([3.2, 6.4, 3.2], (7, 23)), (61, 1)), atol=1e-9)
    np.testing.assert_allclose(audio.SpectralCentroid(RATE, 64)(tone(1000))[0, 1:-2], 1000)


@pytest.mark.parametrize("window", list(audio.WindowType))
def test_the_inverse_restores_the_waveform(window):
    options = {"n_fft": 32, "win_length": 24, "hop_length": 6, "pad": 3, "window": window, "normalized": True}
    spectrum = audio.Spectrogram(power=0.0, **options)(INPUTS["wave"])
    np.testing.assert_allclose(audio.InverseSpectrogram(200, **options)(spectrum), INPUTS["wave"], atol=1e-5)


def test_griffin_lim_finds_phases_for_the_magnitudes():
    spectrogram = audio.Spectrogram(64, power=1.0)
    wanted = spectrogram(tone(700))
    found = spectrogram(audio.GriffinLim(64, power=1.0, length=2000)(wanted))
    assert np.linalg.norm(found - wanted) < 0.2 * np.linalg.norm(wanted)


@pytest.mark.parametrize("method", list(audio.ResampleMethod))
@pytest.mark.parametrize("rate", [3000, 11024])
def test_resampling_keeps_a_tone(method, rate):
    resampled = audio.Resample(RATE, rate, method)(tone(200))
    np.testing.assert_allclose(resampled[20:-20], tone(200, rate)[20:-20], atol=2e-3)


def test_pitch_and_time_change_apart():
    assert pitch(audio.PitchShift(RATE, 12, n_fft=128)(tone(500))) == 1000
    stretched = audio.TimeStretch(16, 33, 0.5)(audio.Spectrogram(64, hop_length=16, power=0.0)(tone(500)))
    assert pitch(audio.InverseSpectrogram(4000, 64, hop_length=16)(stretched)) == 500


def test_filter_banks_share_out_each_frequency():
    for filters in (
        audio.melscale_fbanks(101, 0, 4000, 20, RATE),
        audio.linear_fbanks(101, 0, 4000, 20, RATE),
    ):
        np.testing.assert_allclose(filters[5:85].sum(1), 1, atol=1e-6)


def test_mfcc_is_the_cosine_transform_of_decibels():
    options = {"n_fft": 64, "n_mels": 8}
    powers = audio.MelSpectrogram(RATE, **options)(INPUTS["mono"])
    expected = scipy.fft.dct(10 * np.log10(powers), axis=0, norm="ortho")[:5]
    np.testing.assert_allclose(audio.MFCC(RATE, 5, melkwargs=options)(INPUTS["mono"]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("design", "gain"),
    [
        (audio.LowpassBiquad(RATE, 1000, 0.5), 0.5),
        (audio.HighpassBiquad(RATE, 1000, 0.5), 0.5),
        (audio.AllpassBiquad(RATE, 1000), 1),
        (audio.BandpassBiquad(RATE, 1000), 1),
        (audio.BandrejectBiquad(RATE, 1000), 0),
        (audio.EqualizerBiquad(RATE, 1000, -20), 0.1),
        (audio.BassBiquad(RATE, -40, 1000), 0.1),
        (audio.TrebleBiquad(RATE, -40, 1000), 0.1),
        (audio.Gain(-20), 0.1),
        (audio.Vol(0.25, audio.GainType.POWER), 0.5),
    ],
)
def test_the_gain_at_the_design_frequency(design, gain):
    assert design(tone(1000))[1000:].std() / tone(1000).std() == pytest.approx(gain, abs=1e-6)


def test_mu_law_comes_back_closely():
    levels = audio.MuLawEncoding()(tone(100))
    np.testing.assert_allclose(audio.MuLawDecoding()(levels), tone(100), atol=0.01)


def test_deltas_of_a_ramp_are_its_slope():
    assert audio.ComputeDeltas()(3.0 * np.arange(9)[None])[0, 2:-2].tolist() == [3] * 5


def test_a_mel_band_may_start_below_zero():
    assert audio.melscale_fbanks(2, -50, 100, 1, 10)[0, 0] == pytest.approx(50 / (np.sqrt(650 * 800) - 650))


def test_a_shelf_takes_any_gain_and_clips():
    assert np.abs(audio.TrebleBiquad(RATE, 300)(tone(1000))).max() == 1


def test_a_limiter_of_no_gain_is_none():
    assert audio.DCShift(0.5, 0)(np.array([0, 0.9])).tolist() == [0.5, 1]


def test_which_dtypes_are_kept():
    assert audio.LowpassBiquad(RATE, 100)(np.ones(3, np.float16)).dtype == np.float16
    assert audio.TimeMasking(False, 1, 0, 0.5)(np.ones((1, 2), np.int32)).tolist() == [[0.5, 1]]
