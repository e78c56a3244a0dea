"""The Fourier transforms under NumPy's names for their arguments."""

from __future__ import annotations

from collections.abc import Sequence

from zoospore._eager.operators.math import fourier
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, DType, as_array, dtype_of

Sizes = Sequence[int] | None


def fft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return fourier.fft(as_array(a), n, axis, norm)


def fft2(a: ArrayLike, s: Sizes = None, axes: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    return fourier.fft2(as_array(a), s, axes, norm)


def fftn(a: ArrayLike, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    return fourier.fftn(as_array(a), s, axes, norm)


def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return fourier.ifft(as_array(a), n, axis, norm)


def ifft2(a: ArrayLike, s: Sizes = None, axes: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    return fourier.ifft2(as_array(a), s, axes, norm)


def ifftn(a: ArrayLike, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    return fourier.ifftn(as_array(a), s, axes, norm)


def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return fourier.rfft(as_array(a), n, axis, norm)


def rfft2(a: ArrayLike, s: Sizes = None, axes: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    return fourier.rfft2(as_array(a), s, axes, norm)


def rfftn(a: ArrayLike, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    return fourier.rfftn(as_array(a), s, axes, norm)


def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return fourier.irfft(as_array(a), n, axis, norm)


def irfft2(a: ArrayLike, s: Sizes = None, axes: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    return fourier.irfft2(as_array(a), s, axes, norm)


def irfftn(a: ArrayLike, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    return fourier.irfftn(as_array(a), s, axes, norm)


def hfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return fourier.hfft(as_array(a), n, axis, norm)


def hfft2(a: ArrayLike, s: Sizes = None, axes: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    return fourier.hfft2(as_array(a), s, axes, norm)


def hfftn(a: ArrayLike, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    return fourier.hfftn(as_array(a), s, axes, norm)


def ihfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return fourier.ihfft(as_array(a), n, axis, norm)


def ihfft2(a: ArrayLike, s: Sizes = None, axes: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    return fourier.ihfft2(as_array(a), s, axes, norm)


def ihfftn(a: ArrayLike, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    return fourier.ihfftn(as_array(a), s, axes, norm)


def fftshift(x: ArrayLike, axes: int | Sizes = None) -> Tensor:
    return fourier.fftshift(as_array(x), axes)


def ifftshift(x: ArrayLike, axes: int | Sizes = None) -> Tensor:
    return fourier.ifftshift(as_array(x), axes)


def fftfreq(n: int, d: float = 1.0, dtype: DType = None) -> Tensor:
    return fourier.fftfreq(n, d, dtype_of(dtype))


def rfftfreq(n: int, d: float = 1.0, dtype: DType = None) -> Tensor:
    return fourier.rfftfreq(n, d, dtype_of(dtype))
