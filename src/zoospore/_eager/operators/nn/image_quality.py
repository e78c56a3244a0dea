"""Measures of how alike two batches of NCHW images are, and of how an image varies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn import windows

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def positive(operator: str, argument: str, value: float, most: float = torch.inf) -> float:
    if checks.number_in(operator, argument, value, 0, most) == 0:
        raise ValueError(f"For '{operator}', '{argument}' must be positive, but got {value}.")
    return value


def _pair(operator: str, first: Tensor, second: Tensor, peak: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Both batches as floats, on a scale whose peak is 1."""
    x, y = unwrap(operator, first, "img1"), unwrap(operator, second, "img2")
    checks.rank(operator, x, 4)
    checks.same_dtype(operator, x, y)
    if x.shape != y.shape:
        raise ValueError(
            f"For '{operator}', the shapes must be equal, but got {tuple(x.shape)} and {tuple(y.shape)}."
        )
    return promotion.widened(x) / peak, promotion.widened(y) / peak


def psnr(first: Tensor, second: Tensor, peak: float) -> Tensor:
    """The peak signal-to-noise ratio of each pair, in decibels."""
    x, y = _pair("PSNR", first, second, peak)
    return wrap(-10 * (x - y).square().mean((1, 2, 3)).log10().float())


def _similarity(
    operator: str, x: torch.Tensor, y: torch.Tensor, blur: Tensor, k1: float, k2: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each channel, the structural similarity and its factor for contrast and structure alone."""
    weights = blur._data.to(x.dtype)
    windows.sliding(operator, 2, weights.shape[2:]).fit(x.shape[2:])
    moments = torch.stack([x, y, x * x + y * y, x * y])
    blurred = torch.conv2d(moments.flatten(0, 2)[:, None], weights)
    mean_x, mean_y, squares, products = blurred.flatten(1).unflatten(0, moments.shape[:3]).unbind()
    shared, separate = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    contrast = (2 * products - shared + k2**2) / (squares - separate + k2**2)
    return ((shared + k1**2) / (separate + k1**2) * contrast).mean(2), contrast.mean(2)


def _like(result: torch.Tensor, image: Tensor) -> Tensor:
    return wrap(result.to(image._data.dtype) if image._data.is_floating_point() else result)


def ssim(first: Tensor, second: Tensor, peak: float, blur: Tensor, k1: float, k2: float) -> Tensor:
    """The structural similarity of each pair, with local means by the filter `blur`."""
    x, y = _pair("SSIM", first, second, peak)
    return _like(_similarity("SSIM", x, y, blur, k1, k2)[0].mean(1), first)


def multiscale_ssim(
    first: Tensor,
    second: Tensor,
    peak: float,
    blurs: Sequence[Tensor],
    powers: Sequence[float],
    k1: float,
    k2: float,
) -> Tensor:
    """The product of the contrast at each halved scale and the similarity at the last, each to its power."""
    x, y = _pair("MSSSIM", first, second, peak)
    total = x.new_ones(())
    for scale, (blur, power) in enumerate(zip(blurs, powers, strict=True), 1):
        if scale > 1:
            x, y = (checks.run("MSSSIM", functional.avg_pool2d, image, 2) for image in (x, y))
        similarity, contrast = _similarity("MSSSIM", x, y, blur, k1, k2)
        total = total * (similarity if scale == len(powers) else contrast).relu() ** power
    return _like(total.mean(1), first)


def image_gradients(images: Tensor) -> tuple[Tensor, Tensor]:
    """The differences to the next row and to the next column; zero for the last."""
    x = unwrap("ImageGradients", images, "images")
    checks.rank("ImageGradients", x, 4)
    down, across = windows.padded(x.diff(dim=2), [(0, 1), (0, 0)]), windows.padded(x.diff(dim=3), [(0, 1)])
    return wrap(down), wrap(across)


def central_crop(image: Tensor, fraction: float) -> Tensor:
    """At least `fraction` of the height and the width, with equal margins."""
    x = windows.images("CentralCrop", image, 2)
    top, left = (int((size - size * fraction) / 2) for size in x.shape[-2:])
    return wrap(x[..., top : x.shape[-2] - top, left : x.shape[-1] - left].clone())
