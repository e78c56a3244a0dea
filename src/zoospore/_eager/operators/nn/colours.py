"""Hue, saturation and value, for images whose last axis holds three channels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _pixels(operator: str, image: Tensor) -> torch.Tensor:
    x = checks.floating(operator, unwrap(operator, image, "image"))
    if x.shape[-1:] != (3,):
        raise ValueError(
            f"For '{operator}', the last axis must hold 3 channels, but got shape {tuple(x.shape)}."
        )
    return x


def _amount(operator: str, value: Tensor | float, dtype: torch.dtype) -> torch.Tensor:
    amount = to_payload(value, dtype)
    checks.rank(operator, amount, 0)
    return amount


def _to_hsv(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    x = promotion.widened(x)
    (red, green, blue), value = x.unbind(-1), x.amax(-1)
    chroma = value - x.amin(-1)
    divisor, dark = chroma.masked_fill(chroma == 0, 1), value <= 0
    sixths = torch.where(green == value, (blue - red) / divisor + 2, (red - green) / divisor + 4)
    sixths = torch.where(red == value, (green - blue) / divisor, sixths)
    return sixths / 6 % 1, (chroma / value.masked_fill(dark, 1)).masked_fill(dark, 0), value


def _to_rgb(hue: torch.Tensor, chroma: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """`chroma` is the distance from the largest channel to the smallest."""
    sectors = [(hue * 6 + start) % 6 for start in (5, 3, 1)]
    return torch.stack([value - chroma * torch.minimum(at, 4 - at).clamp(0, 1) for at in sectors], -1)


def rgb_to_hsv(images: Tensor) -> Tensor:
    """The hue runs from 0 to 1, starting at red."""
    x = _pixels("RGBToHSV", images)
    return wrap(torch.stack(_to_hsv(x), -1).to(x.dtype))


def hsv_to_rgb(images: Tensor) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    x = _pixels("HSVToRGB", images)
    hue, saturation, value = promotion.widened(x).unbind(-1)
    return wrap(_to_rgb(hue, saturation * value, value).to(x.dtype))


def adjust_hue(image: Tensor, delta: Tensor | float) -> Tensor:
    """Turns the hue of RGB images by `delta` of a circle."""
    x = _pixels("AdjustHue", image)
    hue, _, value = _to_hsv(x)
    turned = hue + _amount("AdjustHue", delta, hue.dtype)
    return wrap(_to_rgb(turned, value - x.amin(-1), value).to(x.dtype))


def adjust_saturation(image: Tensor, scale: Tensor | float) -> Tensor:
    """Multiplies the saturation of RGB images, up to 1 at most."""
    x = _pixels("AdjustSaturation", image)
    hue, saturation, value = _to_hsv(x)
    scaled = (saturation * _amount("AdjustSaturation", scale, hue.dtype)).clamp(0, 1)
    return wrap(_to_rgb(hue, scaled * value, value).to(x.dtype))


def adjust_contrast(images: Tensor, factor: Tensor | float) -> Tensor:
    """Multiplies each pixel's distance from the mean of its channel. The channels come last."""
    name = "AdjustContrastv2"
    x = checks.floating(name, unwrap(name, images, "images"))
    if x.ndim < 3:
        raise ValueError(f"For '{name}', images need three or more axes, but got shape {tuple(x.shape)}.")
    wide = promotion.widened(x)
    mean = wide.mean((-3, -2), True)
    return wrap(((wide - mean) * _amount(name, factor, wide.dtype) + mean).to(x.dtype))
