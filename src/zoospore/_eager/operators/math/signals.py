"""Signal windows, the short-time Fourier transform and cosine transforms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks, devices, promotion
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math.fourier import Sizes, signal_axes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_PAD_MODES = {"CONSTANT": "constant", "REFLECT": "reflect", "REPLICATE": "replicate", "CIRCULAR": "circular"}


def _window(
    operator: str,
    length: int | Tensor,
    periodic: bool,
    dtype: torch.dtype,
    shape: Callable[[torch.Tensor], torch.Tensor],
) -> Tensor:
    """Samples `shape`, a function on [-1, 1]. A periodic window leaves out the right end."""
    (count,) = checks.per_axis(operator, "window_length", length, 1, 0)
    if not isinstance(periodic, bool):
        raise TypeError(f"For '{operator}', 'periodic' must be a bool, but got {periodic!r}.")
    if not dtype.is_floating_point:
        raise TypeError(f"For '{operator}', 'dtype' must be a float type.")
    if count < 2:
        return wrap(torch.ones(count, dtype=dtype, device=devices.current()))
    index = torch.arange(count, dtype=torch.float64, device=devices.current())
    return wrap(shape(2 * index / (count if periodic else count - 1) - 1).to(dtype))


def bartlett_window(
    window_length: int | Tensor, periodic: bool = True, *, dtype: Type | None = None
) -> Tensor:
    """A triangular window, float32 by default."""
    return _window(
        "bartlett_window", window_length, periodic, torch_dtype(dtype, torch.float32), lambda t: 1 - t.abs()
    )


def blackman_window(
    window_length: int | Tensor, periodic: bool = True, *, dtype: Type | None = None
) -> Tensor:
    """A window of three cosine terms, float32 by default."""

    def shape(t: torch.Tensor) -> torch.Tensor:
        return 0.42 + 0.5 * torch.cos(math.pi * t) + 0.08 * torch.cos(2 * math.pi * t)

    return _window("blackman_window", window_length, periodic, torch_dtype(dtype, torch.float32), shape)


def hamming_window(
    window_length: int | Tensor,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """The window `alpha - beta * cos`, float32 by default."""
    wanted = torch_dtype(dtype, torch.float32)
    return _window(
        "hamming_window", window_length, periodic, wanted, lambda t: alpha + beta * torch.cos(math.pi * t)
    )


def hann_window(window_length: int, periodic: bool = True, *, dtype: Type | None = None) -> Tensor:
    """One period of a raised cosine, float64 by default."""
    wanted = torch_dtype(dtype, torch.float64)
    return _window("hann_window", window_length, periodic, wanted, lambda t: (1 + torch.cos(math.pi * t)) / 2)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: Type | None = None
) -> Tensor:
    """A Bessel window that narrows as `beta` grows, float64 by default."""

    def shape(t: torch.Tensor) -> torch.Tensor:
        peak = t.new_full((), abs(beta))
        height = peak * (1 - t * t).sqrt()
        ratio: torch.Tensor = torch.special.i0e(height) / torch.special.i0e(peak)
        return ratio * (height - peak).exp()

    return _window("kaiser_window", window_length, periodic, torch_dtype(dtype, torch.float64), shape)


def _centred(signal: torch.Tensor, margin: int, pad_mode: str) -> torch.Tensor:
    mode = checks.one_of("stft", "pad_mode", str(pad_mode).upper(), [*_PAD_MODES, "SYMMETRIC"])
    if mode != "SYMMETRIC":
        return checks.run("stft", functional.pad, signal[None], (margin, margin), _PAD_MODES[mode])[0]
    if margin > signal.shape[-1]:
        raise ValueError(f"For 'stft', a signal of length {signal.shape[-1]} is too short to be mirrored.")
    return torch.cat([signal[..., :margin].flip(-1), signal, signal.flip(-1)[..., :margin]], -1)


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """The spectra of overlapping frames, as `(..., frequency, frame)`; with an axis of 2 unless complex."""
    signal, size = promotion.widened(unwrap("stft", x, "x")), checks.integer("stft", "n_fft", n_fft, 1)
    checks.rank("stft", signal, 1, 2)
    hop = checks.integer("stft", "hop_length", size // 4 if hop_length is None else hop_length, 1)
    width = size if win_length is None else checks.integer("stft", "win_length", win_length, 1)
    taper = signal.new_ones(width) if window is None else promotion.widened(unwrap("stft", window, "window"))
    if center:
        signal = _centred(signal, size // 2, pad_mode)
    if taper.shape != (width,) or not width <= size <= signal.shape[-1]:
        raise ValueError(
            f"For 'stft', expected a window of 'win_length' <= 'n_fft' <= the signal's length, but got "
            f"shape {tuple(taper.shape)}, {width}, {size} and {signal.shape[-1]}."
        )
    frames = signal.unfold(-1, size, hop) * functional.pad(
        taper, ((size - width) // 2, (size - width + 1) // 2)
    )
    if onesided and frames.is_complex():
        raise ValueError("For 'stft', a complex signal or window has no one-sided spectrum.")
    transform = torch.fft.fft if frames.is_complex() or onesided is False else torch.fft.rfft
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    if frames.is_complex() if return_complex is None else return_complex:
        return wrap(spectra)
    return wrap(torch.stack([spectra.real, spectra.imag], -1))


def _cosines(x: torch.Tensor, size: int, inverse: bool) -> torch.Tensor:
    """The orthonormal DCT-II of the last axis, or its inverse, as part of an FFT of twice the length."""
    if x.is_complex():
        return torch.complex(_cosines(x.real, size, inverse), _cosines(x.imag, size, inverse))
    x = functional.pad(x, (0, size - x.shape[-1]))
    index = torch.arange(size, dtype=x.dtype, device=x.device)
    scale = (index.clamp(max=1) + 1).div(size).sqrt()
    twiddle = torch.polar(scale, index * (-math.pi / (2 * size)))
    result: torch.Tensor
    if inverse:
        result = torch.fft.fft(x * twiddle, 2 * size)[..., :size]
    else:
        result = torch.fft.rfft(x, 2 * size)[..., :size] * twiddle
    return result.real.contiguous()


def cosine_transform(
    operator: str, input: Tensor, type: int, s: Sizes, dim: Sizes, norm: str | None, inverse: bool
) -> Tensor:
    """The orthonormal cosine transform of type 2 or 3, each of which is the other's inverse."""
    x = promotion.widened(unwrap(operator, input, "x"))
    checks.one_of(operator, "norm", norm, (None, "ortho"))
    is_third = (checks.one_of(operator, "type", type, (2, 3)) == 3) != inverse
    sizes, axes = signal_axes(operator, x, s, dim)
    for axis, size in zip(axes, sizes or [x.shape[axis] for axis in axes], strict=True):
        checks.integer(operator, "the length", size, 1)
        x = _cosines(x.movedim(axis, -1), size, is_third).movedim(-1, axis)
    return wrap(x)
