"""Discrete Fourier transforms. Integers and 16-bit floats are transformed in float32."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, devices, promotion
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Sizes = int | Sequence[int] | None
NORMS = ("backward", "forward", "ortho")


def signal_axes(
    operator: str, x: torch.Tensor, s: Sizes, dim: Sizes
) -> tuple[tuple[int, ...] | None, tuple[int, ...]]:
    """The lengths, if given, and the axes: by default all, or the last one for each length."""
    sizes = None if s is None else checks.integers(operator, "the length", s, 1)
    if not x.ndim:
        raise ValueError(f"For '{operator}', the input must have at least 1 dimension.")
    axes = checks.axes(operator, range(-len(sizes), 0) if dim is None and sizes else dim, x.ndim)
    if sizes is not None and len(sizes) != len(axes):
        raise ValueError(f"For '{operator}', there are {len(sizes)} lengths for {len(axes)} axes.")
    return sizes, axes


def _transform(
    operator: str, kernel: Callable[..., torch.Tensor], input: Tensor, s: Sizes, dim: Sizes, norm: str | None
) -> Tensor:
    x = promotion.widened(unwrap(operator, input))
    sizes, axes = signal_axes(operator, x, s, dim)
    checks.one_of(operator, "norm", norm, (None, *NORMS))
    if not x.numel() and all(x.shape[axis] for axis in axes):
        # The FFT libraries refuse an empty batch, so one zero signal stands in to give the shape.
        one = [size or 1 for size in x.shape]
        result = checks.run(operator, kernel, x.new_zeros(one), sizes, axes, norm)
        return wrap(result[tuple(slice(None if size else 0) for size in x.shape)])
    return wrap(checks.run(operator, kernel, x, sizes, axes, norm).resolve_conj())


def _half_spectrum(x: torch.Tensor, sizes: Sizes, axes: Sequence[int], norm: str | None) -> torch.Tensor:
    spectrum: torch.Tensor = (torch.fft.fftn if x.is_complex() else torch.fft.rfftn)(x, sizes, axes, norm)
    return spectrum.narrow(axes[-1], 0, spectrum.shape[axes[-1]] // 2 + 1) if x.is_complex() else spectrum


def _half_signal(x: torch.Tensor, sizes: Sizes, axes: Sequence[int], norm: str | None) -> torch.Tensor:
    signal: torch.Tensor = (torch.fft.ifftn if x.is_complex() else torch.fft.ihfftn)(x, sizes, axes, norm)
    return signal.narrow(axes[-1], 0, signal.shape[axes[-1]] // 2 + 1) if x.is_complex() else signal


def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The discrete Fourier transform along one axis."""
    return _transform("fft", torch.fft.fftn, input, n, dim, norm)


def fft2(input: Tensor, s: Sizes = None, dim: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    """The discrete Fourier transform over two axes."""
    return _transform("fft2", torch.fft.fftn, input, s, dim, norm)


def fftn(input: Tensor, s: Sizes = None, dim: Sizes = None, norm: str | None = None) -> Tensor:
    """The discrete Fourier transform over several axes, by default all."""
    return _transform("fftn", torch.fft.fftn, input, s, dim, norm)


def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform along one axis."""
    return _transform("ifft", torch.fft.ifftn, input, n, dim, norm)


def ifft2(input: Tensor, s: Sizes = None, dim: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform over two axes."""
    return _transform("ifft2", torch.fft.ifftn, input, s, dim, norm)


def ifftn(input: Tensor, s: Sizes = None, dim: Sizes = None, norm: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform over several axes, by default all."""
    return _transform("ifftn", torch.fft.ifftn, input, s, dim, norm)


def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The non-negative frequencies of a real signal along one axis."""
    return _transform("rfft", _half_spectrum, input, n, dim, norm)


def rfft2(input: Tensor, s: Sizes = None, dim: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    """The non-negative frequencies of a real signal over two axes."""
    return _transform("rfft2", _half_spectrum, input, s, dim, norm)


def rfftn(input: Tensor, s: Sizes = None, dim: Sizes = None, norm: str | None = None) -> Tensor:
    """The non-negative frequencies of a real signal over several axes, by default all."""
    return _transform("rfftn", _half_spectrum, input, s, dim, norm)


def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The real signal with these non-negative frequencies along one axis."""
    return _transform("irfft", torch.fft.irfftn, input, n, dim, norm)


def irfft2(input: Tensor, s: Sizes = None, dim: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    """The real signal with these non-negative frequencies over two axes."""
    return _transform("irfft2", torch.fft.irfftn, input, s, dim, norm)


def irfftn(input: Tensor, s: Sizes = None, dim: Sizes = None, norm: str | None = None) -> Tensor:
    """The real signal with these non-negative frequencies over several axes, by default all."""
    return _transform("irfftn", torch.fft.irfftn, input, s, dim, norm)


def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The real spectrum of a Hermitian signal given by its first half, along one axis."""
    return _transform("hfft", torch.fft.hfftn, input, n, dim, norm)


def hfft2(input: Tensor, s: Sizes = None, dim: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    """The real spectrum of a Hermitian signal given by its first half, over two axes."""
    return _transform("hfft2", torch.fft.hfftn, input, s, dim, norm)


def hfftn(input: Tensor, s: Sizes = None, dim: Sizes = None, norm: str | None = None) -> Tensor:
    """The real spectrum of a Hermitian signal given by its first half, over several axes, by default all."""
    return _transform("hfftn", torch.fft.hfftn, input, s, dim, norm)


def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The first half of the Hermitian signal with this real spectrum, along one axis."""
    return _transform("ihfft", _half_signal, input, n, dim, norm)


def ihfft2(input: Tensor, s: Sizes = None, dim: Sizes = (-2, -1), norm: str | None = None) -> Tensor:
    """The first half of the Hermitian signal with this real spectrum, over two axes."""
    return _transform("ihfft2", _half_signal, input, s, dim, norm)


def ihfftn(input: Tensor, s: Sizes = None, dim: Sizes = None, norm: str | None = None) -> Tensor:
    """The first half of the Hermitian signal with this real spectrum, over several axes, by default all."""
    return _transform("ihfftn", _half_signal, input, s, dim, norm)


def fft_with_size(
    x: Tensor, rank: int, inverse: bool, real: bool, norm: str, onesided: bool, sizes: Sequence[int]
) -> Tensor:
    """Any of the transforms over the last `rank` axes. `sizes` is the shape of a real signal to restore."""
    axes = range(-rank, 0)
    if real and onesided:
        return irfftn(x, sizes or None, axes, norm) if inverse else rfftn(x, None, axes, norm)
    if not inverse:
        return fftn(x, None, axes, norm)
    signal = ifftn(x, None, axes, norm)
    return wrap(signal._data.real.contiguous()) if real else signal


def _shifted(operator: str, input: Tensor, dim: Sizes, direction: int) -> Tensor:
    x = unwrap(operator, input)
    axes = checks.axes(operator, dim, x.ndim)
    return wrap(x.roll([direction * (x.shape[axis] // 2) for axis in axes], axes) if axes else x.clone())


def fftshift(input: Tensor, dim: Sizes = None) -> Tensor:
    """Moves the zero frequency to the middle."""
    return _shifted("fftshift", input, dim, 1)


def ifftshift(input: Tensor, dim: Sizes = None) -> Tensor:
    """Moves the zero frequency from the middle back to the start."""
    return _shifted("ifftshift", input, dim, -1)


def _frequencies(start: int, stop: int, duration: float, dtype: Type | None) -> torch.Tensor:
    cycles = torch.arange(start, stop, dtype=torch.float64, device=devices.current())
    return (cycles / duration).to(torch_dtype(dtype, torch.float32))


def fftfreq(n: int, d: float = 1.0, dtype: Type | None = None) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    count = checks.integer("fftfreq", "n", n, 1)
    negative = count // 2
    return wrap(_frequencies(-negative, count - negative, count * d, dtype).roll(-negative))


def rfftfreq(n: int, d: float = 1.0, dtype: Type | None = None) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    count = checks.integer("rfftfreq", "n", n, 1)
    return wrap(_frequencies(0, count // 2 + 1, count * d, dtype))
