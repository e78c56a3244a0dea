"""Sampling images at positions that tensors give."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


SAMPLING_MODES = ("bilinear", "nearest", "bicubic")
BORDER_MODES = ("zeros", "border", "reflection")


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """The input at the grid's (x, y) or (x, y, z) positions, which run from -1 to 1 across it."""
    x, points = autocast.widest((unwrap("grid_sample", input), unwrap("grid_sample", grid, "grid")))
    checks.rank("grid_sample", x, 4, 5)
    checks.same_dtype("grid_sample", checks.floating("grid_sample", x), points)
    sampling = SAMPLING_MODES.index(checks.one_of("grid_sample", "mode", mode, SAMPLING_MODES))
    border = BORDER_MODES.index(checks.one_of("grid_sample", "padding_mode", padding_mode, BORDER_MODES))
    kernel = torch.grid_sampler_2d if x.ndim == 4 else torch.grid_sampler_3d
    operands = promotion.widened(x), promotion.widened(points)
    return wrap(
        checks.run("grid_sample", kernel, *operands, sampling, border, bool(align_corners)).to(x.dtype)
    )


def affine_grid(theta: Tensor, size: Any, align_corners: bool = False) -> Tensor:
    """The grid with which `grid_sample` applies affine maps to make images of shape `size`."""
    maps = checks.floating("affine_grid", unwrap("affine_grid", theta, "theta"))
    shape = checks.integers("affine_grid", "size", size, 1)
    if len(shape) not in (4, 5) or maps.shape != (shape[0], len(shape) - 2, len(shape) - 1):
        raise ValueError(
            f"For 'affine_grid', 'theta' must be (N, 2, 3) for a size (N, C, H, W) or (N, 3, 4) for "
            f"(N, C, D, H, W), but got {tuple(maps.shape)} and {shape}."
        )
    return wrap(
        torch.affine_grid_generator(promotion.widened(maps), shape, bool(align_corners)).to(maps.dtype)
    )


def _lanczos(radius: int, d: torch.Tensor) -> torch.Tensor:
    return torch.sinc(d) * torch.sinc(d / radius) * (d <= radius)


def _cubic(b: float, c: float, d: torch.Tensor) -> torch.Tensor:
    """The family of Mitchell and Netravali."""
    near = ((12 - 9 * b - 6 * c) * d + 12 * b + 6 * c - 18) * d * d + 6 - 2 * b
    far = (((-b - 6 * c) * d + 6 * b + 30 * c) * d - 12 * b - 48 * c) * d + 8 * b + 24 * c
    return torch.where(d < 1, near, far) * (d < 2) / 6


#: A cell's weight by its distance.
FILTERS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "lanczos1": partial(_lanczos, 1),
    "lanczos3": partial(_lanczos, 3),
    "lanczos5": partial(_lanczos, 5),
    "gaussian": lambda d: torch.exp(-2 * d * d) * (d < 1.5),
    "box": lambda d: (torch.sign(0.5 - d) + 1) / 2,
    "triangle": lambda d: (1 - d).clamp(min=0),
    "keyscubic": partial(_cubic, 0, 0.5),
    "mitchellcubic": partial(_cubic, 1 / 3, 1 / 3),
}


def _filter_matrix(
    old: int, new: int, scale: torch.Tensor, shift: torch.Tensor, kind: str, antialias: bool
) -> torch.Tensor:
    """The weight of each old cell in each new one; none for a new cell outside the image."""
    old_centres, new_centres = (
        torch.arange(count, dtype=scale.dtype, device=scale.device) + 0.5 for count in (old, new)
    )
    positions = ((new_centres - shift) / scale)[:, None]
    distances = (old_centres - positions).abs()
    weights = FILTERS[kind](distances * scale.clamp(max=1) if antialias else distances)
    totals = weights.sum(1, keepdim=True)
    return weights / totals.masked_fill((totals == 0) | (positions < 0) | (positions > old), math.inf)


def scale_and_translate(
    images: Tensor, size: Any, scale: Tensor, translation: Tensor, kind: str, antialias: bool
) -> Tensor:
    """NHWC images zoomed by `scale` and then moved, in float32. `antialias` widens a shrinking filter."""
    name = "ScaleAndTranslate"
    x = promotion.widened(unwrap(name, images, "images"))
    checks.rank(name, x, 4)
    scales, shifts = (
        unwrap(name, scale, "scale").to(x.dtype),
        unwrap(name, translation, "translation").to(x.dtype),
    )
    if scales.shape != (2,) or shifts.shape != (2,):
        raise ValueError(f"For '{name}', 'scale' and 'translation' must have the shape (2,).")
    rows, columns = (
        _filter_matrix(x.shape[axis + 1], new, scales[axis], shifts[axis], kind, antialias)
        for axis, new in enumerate(checks.per_axis(name, "size", size, 2))
    )
    return wrap((rows @ x.movedim(3, 1) @ columns.T).movedim(1, 3).float())
