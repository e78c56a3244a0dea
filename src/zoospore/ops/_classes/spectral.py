"""Fourier transforms and signal windows."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._core.dtypes import Type, float32
from zoospore._eager.operators.math import fourier, signals
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class FFTWithSize(Primitive):
    """The complex or real Fourier transform over the last axes, or its inverse."""

    def __init__(
        self,
        signal_ndim: int,
        inverse: bool,
        real: bool,
        norm: str = "backward",
        onesided: bool = True,
        signal_sizes: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.signal_ndim = checks.one_of("FFTWithSize", "signal_ndim", signal_ndim, (1, 2, 3))
        self.inverse = checks.flag(self.name, "inverse", inverse)
        self.real = checks.flag(self.name, "real", real)
        self.norm = checks.one_of("FFTWithSize", "norm", norm, fourier.NORMS)
        self.onesided = checks.flag(self.name, "onesided", onesided)
        self.signal_sizes = signal_sizes

    def __call__(self, x: Tensor) -> Tensor:
        return fourier.fft_with_size(
            x, self.signal_ndim, self.inverse, self.real, self.norm, self.onesided, self.signal_sizes
        )


class STFT(Primitive):
    """The spectra of overlapping frames of a signal, which is not padded."""

    def __init__(
        self,
        n_fft: int,
        hop_length: int,
        win_length: int,
        normalized: bool,
        onesided: bool,
        return_complex: bool,
    ) -> None:
        super().__init__()
        self.n_fft = n_fft
        self.hop_length = hop_length
        self.win_length = win_length
        self.normalized = checks.flag(self.name, "normalized", normalized)
        self.onesided = checks.flag(self.name, "onesided", onesided)
        self.return_complex = checks.flag(self.name, "return_complex", return_complex)

    def __call__(self, x: Tensor, window: Tensor) -> Tensor:
        return signals.stft(
            x,
            self.n_fft,
            self.hop_length,
            self.win_length,
            window,
            center=False,
            normalized=self.normalized,
            onesided=self.onesided,
            return_complex=self.return_complex,
        )


class BartlettWindow(Primitive):
    """A triangular window."""

    def __init__(self, periodic: bool = True, dtype: Type = float32) -> None:
        super().__init__()
        self.periodic = checks.flag(self.name, "periodic", periodic)
        self.dtype = dtype

    def __call__(self, window_length: Tensor) -> Tensor:
        return signals.bartlett_window(window_length, self.periodic, dtype=self.dtype)


class BlackmanWindow(Primitive):
    """A window of three cosine terms."""

    def __init__(self, periodic: bool = True, dtype: Type = float32) -> None:
        super().__init__()
        self.periodic = checks.flag(self.name, "periodic", periodic)
        self.dtype = dtype

    def __call__(self, window_length: Tensor) -> Tensor:
        return signals.blackman_window(window_length, self.periodic, dtype=self.dtype)


class HammingWindow(Primitive):
    """The window `alpha - beta * cos`."""

    def __init__(
        self, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, dtype: Type = float32
    ) -> None:
        super().__init__()
        self.periodic = checks.flag(self.name, "periodic", periodic)
        self.alpha = alpha
        self.beta = beta
        self.dtype = dtype

    def __call__(self, length: Tensor) -> Tensor:
        return signals.hamming_window(length, self.periodic, self.alpha, self.beta, dtype=self.dtype)
