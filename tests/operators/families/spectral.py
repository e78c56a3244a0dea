"""Fourier transforms and signal windows."""

import numpy as np
import scipy.fft
from operators.record import Op, real
from scipy.signal import get_window

TESTED_ELSEWHERE = "ops.jet ops.derivative ops.linearize"


def parts(result):
    """Real numbers, through which the tests can differentiate."""
    if isinstance(result, np.ndarray):
        return (result.real, result.imag) if np.iscomplexobj(result) else result
    return (result.real(), result.imag()) if result.is_complex() else result


def transform(name, *settings):
    reference = getattr(scipy.fft, name)
    return Op(
        f"ops.{name}",
        lambda x: parts(reference(x, *settings)),
        (real(3, 2, 4),),
        lambda op, x: parts(op(x, *settings)),
        misuse=(lambda op, x: op(x, None, 3), ValueError),
        differs="Its gradient disagrees with finite differences." if name.startswith("ihfft") else "",
    )


def window(names, kind, *settings, dtype=np.float32, periodic=True):
    return Op(names, lambda: get_window(kind, 6, periodic), (), lambda op: op(6, *settings), dtype)


def spectra(x, taper, hop, transform=np.fft.rfft):
    frames = np.lib.stride_tricks.sliding_window_view(x, len(taper), -1)[..., ::hop, :]
    return np.stack(parts(transform(frames * taper).swapaxes(-1, -2)), -1)


KINDS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
SPECTRUM = np.fft.rfft2(real(2, 3, 5)).astype(np.complex64)

RECORDS = [
    *(transform(kind, 5, 0, "ortho") for kind in KINDS),
    *(transform(f"{kind}2") for kind in KINDS),
    *(transform(f"{kind}n", (3, 4), (2, 0), "forward") for kind in KINDS),
    Op("ops.fftn ops.FFTWithSize", np.fft.fftn, (SPECTRUM,), attributes=(3, False, False)),
    Op(
        "ops.FFTWithSize",
        np.fft.rfft,
        (real(2, 5),),
        dtype=np.complex64,
        attributes=(1, False, True),
        traits="no_gradient",
    ),
    Op(
        "ops.FFTWithSize",
        lambda x: np.fft.irfft2(x, (3, 5), norm="ortho"),
        (SPECTRUM,),
        dtype=np.float32,
        attributes=(2, True, True, "ortho", True, (3, 5)),
    ),
    Op(
        "ops.FFTWithSize",
        lambda x: np.fft.ifft(x).real,
        (SPECTRUM,),
        dtype=np.float32,
        attributes=(1, True, True, "backward", False),
    ),
    Op("ops.fftshift", np.fft.fftshift, (real(3, 4),)),
    Op("ops.ifftshift", lambda x: np.fft.ifftshift(x, 0), (real(3, 4),), lambda op, x: op(x, 0)),
    Op("ops.fftfreq", lambda: np.fft.fftfreq(5, 0.5), (), lambda op: op(5, 0.5)),
    Op("ops.rfftfreq", lambda: np.fft.rfftfreq(6, 0.5), (), lambda op: op(6, 0.5)),
    Op(
        "ops.stft",
        lambda x: spectra(np.pad(x, ((0, 0), (4, 4)), "reflect"), np.ones(8), 2),
        (real(2, 11),),
        lambda op, x: op(x, 8),
        misuse=(lambda op, x: op(x, 12, center=False), ValueError),
    ),
    Op(
        "ops.stft",
        lambda x, w: spectra(np.pad(x, 2, "symmetric"), np.pad(w, 1), 3, np.fft.fft) / 2,
        (real(9), real(2)),
        lambda op, x, w: op(x, 4, 3, 2, w, True, "SYMMETRIC", True, False),
    ),
    Op(
        "ops.STFT",
        lambda x, w: spectra(x, w, 2),
        (real(9), real(4)),
        attributes=(4, 2, 4, False, True, False),
    ),
    window("ops.bartlett_window ops.BartlettWindow", "bartlett"),
    window("ops.blackman_window ops.BlackmanWindow", "blackman"),
    window("ops.hamming_window ops.HammingWindow", "hamming"),
    window("ops.hamming_window", ("general_hamming", 0.7), False, 0.7, 0.3, periodic=False),
    window("ops.hann_window", "hann", dtype=np.float64),
    window("ops.kaiser_window", ("kaiser", 5.0), False, 5.0, dtype=np.float64, periodic=False),
]
