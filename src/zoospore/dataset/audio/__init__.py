"""Transforms of waveforms and spectrograms."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.dataset.audio._base import AudioTensorOperation
from zoospore.dataset.audio._effects import Dither, Flanger, Overdrive, Phaser
from zoospore.dataset.audio._filter_banks import (
    InverseMelScale, LFCC, MFCC, MelScale, MelSpectrogram, create_dct, linear_fbanks, melscale_fbanks,
)
from zoospore.dataset.audio._filters import (
    AllpassBiquad, BandBiquad, BandpassBiquad, BandrejectBiquad, BassBiquad, Biquad, DeemphBiquad,
    EqualizerBiquad, Filtfilt, HighpassBiquad, LFilter, LowpassBiquad, RiaaBiquad, TrebleBiquad,
)
from zoospore.dataset.audio._fourier import (
    GriffinLim, InverseSpectrogram, PhaseVocoder, PitchShift, SpectralCentroid, Spectrogram, TimeStretch,
)
from zoospore.dataset.audio._options import (
    BorderType, DensityFunction, FadeShape, GainType, Interpolation, MelType, Modulation, NormMode, NormType,
    ResampleMethod, ScaleType, WindowType,
)
from zoospore.dataset.audio._spectra import (
    AmplitudeToDB, Angle, ComplexNorm, ComputeDeltas, DBToAmplitude, FrequencyMasking, Magphase,
    MaskAlongAxis, MaskAlongAxisIID, SlidingWindowCmn, TimeMasking,
)
from zoospore.dataset.audio._speech import DetectPitchFrequency, Vad
from zoospore.dataset.audio._waveforms import (
    Contrast, DCShift, Fade, Gain, MuLawDecoding, MuLawEncoding, Resample, Vol,
)

__all__ = [
    "AllpassBiquad", "AmplitudeToDB", "Angle", "AudioTensorOperation", "BandBiquad", "BandpassBiquad",
    "BandrejectBiquad", "BassBiquad", "Biquad", "BorderType", "ComplexNorm", "ComputeDeltas", "Contrast",
    "DBToAmplitude", "DCShift", "DeemphBiquad", "DensityFunction", "DetectPitchFrequency", "Dither",
    "EqualizerBiquad", "Fade", "FadeShape", "Filtfilt", "Flanger", "FrequencyMasking", "Gain", "GainType",
    "GriffinLim", "HighpassBiquad", "Interpolation", "InverseMelScale", "InverseSpectrogram", "LFCC",
    "LFilter", "LowpassBiquad", "MFCC", "Magphase", "MaskAlongAxis", "MaskAlongAxisIID", "MelScale",
    "MelSpectrogram", "MelType", "Modulation", "MuLawDecoding", "MuLawEncoding", "NormMode", "NormType",
    "Overdrive", "PhaseVocoder", "Phaser", "PitchShift", "Resample", "ResampleMethod", "RiaaBiquad",
    "ScaleType", "SlidingWindowCmn", "SpectralCentroid", "Spectrogram", "TimeMasking", "TimeStretch",
    "TrebleBiquad", "Vad", "Vol", "WindowType", "create_dct", "linear_fbanks", "melscale_fbanks",
]
# fmt: on
