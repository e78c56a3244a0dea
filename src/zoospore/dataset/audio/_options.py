"""The enumerations that audio transforms take."""

from enum import StrEnum, auto


class BorderType(StrEnum):
    """What to pad with. The values are modes of `numpy.pad`."""

    CONSTANT = auto()
    EDGE = auto()
    REFLECT = auto()
    SYMMETRIC = auto()


class DensityFunction(StrEnum):
    """The shape of a dither: triangular, rectangular or Gaussian."""

    TPDF = "TPDF"
    RPDF = "RPDF"
    GPDF = "GPDF"


class FadeShape(StrEnum):
    """The curve of a fade."""

    QUARTER_SINE = auto()
    HALF_SINE = auto()
    LINEAR = auto()
    LOGARITHMIC = auto()
    EXPONENTIAL = auto()


class GainType(StrEnum):
    """The unit of a gain."""

    AMPLITUDE = auto()
    POWER = auto()
    DB = auto()


class Interpolation(StrEnum):
    """How a delay of part of a sample is read."""

    LINEAR = auto()
    QUADRATIC = auto()


class MelType(StrEnum):
    """The two definitions of the mel scale."""

    HTK = auto()
    SLANEY = auto()


class Modulation(StrEnum):
    """The curve along which a delay swings."""

    SINUSOIDAL = auto()
    TRIANGULAR = auto()


class NormMode(StrEnum):
    """Whether a cosine transform is orthonormal."""

    ORTHO = auto()
    NONE = auto()


class NormType(StrEnum):
    """Whether mel filters have equal areas."""

    SLANEY = auto()
    NONE = auto()


class ResampleMethod(StrEnum):
    """The window over the sinc function: Hann's or Kaiser's."""

    SINC_INTERPOLATION = auto()
    KAISER_WINDOW = auto()


class ScaleType(StrEnum):
    """What a spectrogram holds."""

    POWER = auto()
    MAGNITUDE = auto()


class WindowType(StrEnum):
    """The window over each frame."""

    BARTLETT = auto()
    BLACKMAN = auto()
    HAMMING = auto()
    HANN = auto()
    KAISER = auto()
