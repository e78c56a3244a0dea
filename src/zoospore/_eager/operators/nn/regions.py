"""Cutting boxes out of a batch of images, at one size for all of them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion, random, staging
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


CROP_METHODS = ("bilinear", "nearest", "bilinear_v2")
#: Cells along an axis and their weights, each with the axes (box, new cell).
_Tap = tuple[torch.Tensor, torch.Tensor]


def _neighbours(positions: torch.Tensor, size: int) -> list[_Tap]:
    """The two cells around each position; beyond the image, the nearest one."""
    positions = positions.clamp(0, size - 1)
    first = positions.detach().floor()
    cells = first.long().clamp(0, size - 1)
    return [(cells, first + 1 - positions), ((cells + 1).clamp(max=size - 1), positions - first)]


def _cells(x: torch.Tensor, owners: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """For each box, the given rows and columns of its NHWC image."""
    return x[owners[:, None, None], rows[:, :, None], columns[:, None]]


def _blend(
    operator: str, x: torch.Tensor, owners: torch.Tensor, rows: Sequence[_Tap], columns: Sequence[_Tap]
) -> torch.Tensor:
    """One pair of taps at a time, so that the memory needed stays that of the result."""
    terms = (
        checks.run(operator, _cells, x, owners, row, column) * (down[:, :, None] * across[:, None])[..., None]
        for (row, down), (column, across) in product(rows, columns)
    )
    return sum(terms, next(terms))


def _table(operator: str, argument: str, value: Tensor, width: int) -> torch.Tensor:
    table = unwrap(operator, value, argument)
    if table.ndim != 2 or table.shape[1] != width:
        raise ValueError(
            f"For '{operator}', '{argument}' must have the shape (n, {width}), but got {tuple(table.shape)}."
        )
    return promotion.widened(table)


def _crop_axis(
    low: torch.Tensor, high: torch.Tensor, size: int, count: int, method: str
) -> tuple[list[_Tap], torch.Tensor]:
    """The taps between two fractions of an axis, and which new cells lie inside the image."""
    turns = torch.arange(count, dtype=low.dtype, device=low.device)
    fraction = turns / (count - 1) if count > 1 else turns + 0.5
    # `lerp` is exact at both ends, so a box that ends with the image stays inside it.
    positions = torch.lerp(low, high, fraction) * (size - 1)
    inside = (positions >= 0) & (positions <= size - 1)
    if method == "nearest":
        return [((positions + 0.5).long().clamp(0, size - 1), torch.ones_like(positions))], inside
    if method == "bilinear_v2":
        # The box is cut at whole cells, and then resized with half-pixel centres.
        first = (low * size).trunc()
        extent = ((high * size).trunc() - first + 1).clamp(min=1)
        positions = first + torch.minimum(((turns + 0.5) * extent / count - 0.5).clamp(min=0), extent - 1)
    return _neighbours(positions, size), inside


def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Float32 crops of NHWC images. A box is (top, left, bottom, right), as fractions of its image."""
    name = "crop_and_resize"
    x, corners = unwrap(name, image, "image"), _table(name, "boxes", boxes, 4)
    owners = checks.indices(name, unwrap(name, box_indices, "box_indices"))
    checks.rank(name, x, 4)
    checks.one_of(name, "method", method, CROP_METHODS)
    if owners.shape != corners.shape[:1]:
        raise ValueError(
            f"For '{name}', {len(corners)} boxes need as many indices, but got {tuple(owners.shape)}."
        )
    (rows, rows_inside), (columns, columns_inside) = (
        _crop_axis(corners[:, axis, None], corners[:, axis + 2, None], x.shape[axis + 1], count, method)
        for axis, count in enumerate(checks.per_axis(name, "crop_size", crop_size, 2))
    )
    inside = rows_inside[:, :, None, None] & columns_inside[:, None, :, None]
    crops = _blend(name, promotion.widened(x), owners, rows, columns)
    return wrap(crops.masked_fill(~inside, extrapolation_value).float())


def _bin_taps(start: torch.Tensor, extent: torch.Tensor, size: int, bins: int, samples: int) -> list[_Tap]:
    """Averages evenly spaced samples in each bin; without a number of them, about one for each cell."""
    width = extent / bins
    counts = torch.full_like(width, samples) if samples > 0 else width.ceil().clamp(min=1)
    if samples <= 0:
        known = staging.concrete(counts, "ROIAlign takes its number of samples from the boxes")
        samples = int(known.max()) if len(known) else 1
    edges, taps = start + torch.arange(bins, device=start.device) * width, []
    for sample in range(samples):
        positions = edges + (sample + 0.5) * width / counts
        fraction = ((positions >= -1) & (positions <= size) & (sample < counts)) / counts
        taps += [(cells, weights * fraction) for cells, weights in _neighbours(positions, size)]
    return taps


def roi_align(
    features: Tensor, rois: Tensor, bins: Sequence[int], scale: float, samples: int, end_mode: int
) -> Tensor:
    """The mean of each bin of boxes (image, left, top, right, bottom) in NCHW features."""
    x = checks.floating("ROIAlign", unwrap("ROIAlign", features, "features"))
    checks.rank("ROIAlign", x, 4)
    boxes = staging.detach(_table("ROIAlign", "rois", rois, 5))
    starts = boxes[:, 1:3] * scale
    extents = (boxes[:, 3:] + end_mode) * scale - starts
    extents = extents if end_mode else extents.clamp(min=1)
    rows = _bin_taps(starts[:, 1:], extents[:, 1:], x.shape[2], bins[0], samples)
    columns = _bin_taps(starts[:, :1], extents[:, :1], x.shape[3], bins[1], samples)
    pooled = _blend(
        "ROIAlign", promotion.widened(x).movedim(1, 3).contiguous(), boxes[:, 0].long(), rows, columns
    )
    return wrap(pooled.movedim(3, 1).to(x.dtype).contiguous())


def glimpses(
    input: Tensor, size: Any, offsets: Tensor, centered: bool, normalized: bool, noise: str
) -> Tensor:
    """One window of each NHWC image, around a (y, x) offset. What lies outside the image is noise."""
    name = "ExtractGlimpse"
    x, centres = checks.floating(name, unwrap(name, input)), _table(name, "offsets", offsets, 2)
    checks.rank(name, x, 4)
    checks.fits(name, centres.shape, (x.shape[0], 2))
    cells, inside = [], []
    for axis, count in enumerate(checks.per_axis(name, "size", size, 2)):
        extent = x.shape[axis + 1]
        centre = centres[:, axis, None] * (extent if normalized else 1)
        centre = (centre + extent) / 2 if centered else centre
        wanted = (centre - count / 2).long() + torch.arange(count, device=x.device)
        cells.append(wanted.clamp(0, extent - 1))
        inside.append(cells[-1] == wanted)
    windows = _cells(x, torch.arange(x.shape[0], device=x.device), cells[0], cells[1])
    if noise == "zero":
        outside = x.new_zeros(())
    elif noise == "uniform":
        outside = random.stream().draw("uniform", windows.shape, x.dtype) * 2 - 1
    else:
        outside = random.stream().draw("normal", windows.shape, x.dtype)
    return wrap(torch.where(inside[0][:, :, None, None] & inside[1][:, None, :, None], windows, outside))


def _bin_weights(start: torch.Tensor, end: torch.Tensor, size: int, usable: int, bins: int) -> torch.Tensor:
    """For each bin of each box, equal weights for those of an axis' first `usable` cells that it touches."""
    width = (end - start).clamp(min=0.1)[:, None] / bins
    edges = torch.arange(bins + 1, device=start.device) * width + start[:, None]
    cells = torch.arange(size, device=start.device)
    touched = (cells >= edges[:, :-1, None].floor()) & (cells < edges[:, 1:, None].ceil().clamp(max=usable))
    return touched / touched.sum(2, True).clamp(min=1)


def position_sensitive_pool(
    operator: str, features: Tensor, rois: Tensor, scale: float, bins: int, channels: int, like_caffe: bool
) -> Tensor:
    """The mean of each bin of boxes (image, left, top, right, bottom), in a feature map of that bin's own.

    Caffe's boxes are rounded before they are scaled, and include their far edges. The others are rounded
    afterwards, and end before the last row and column at the latest.
    """
    x = checks.floating(operator, unwrap(operator, features, "features"))
    checks.rank(operator, x, 4)
    checks.one_of(operator, "the number of channels", x.shape[1], [channels * bins * bins])
    boxes = staging.detach(_table(operator, "rois", rois, 5))
    before, after = (1.0, scale) if like_caffe else (scale, 1.0)
    corners = (boxes[:, 1:] * before + 0.5).floor()
    starts, ends = corners[:, :2] * after, (corners[:, 2:] + int(like_caffe)) * after
    maps = promotion.widened(x).unflatten(1, (channels, bins, bins))
    rows, columns = (
        _bin_weights(starts[:, at], ends[:, at], size, size - (not like_caffe), bins).to(maps.dtype)
        for at, size in zip((1, 0), x.shape[2:], strict=True)
    )
    owners = checks.run(
        operator, torch.index_select, torch.eye(x.shape[0], device=x.device), 0, boxes[:, 0].long()
    )
    # Weights of zero for the other images spare a copy of the maps for each box.
    sums = torch.einsum("ncijhw,rnjw->rcijh", maps, owners[:, :, None, None] * columns[:, None])
    return wrap(torch.einsum("rcijh,rih->rcij", sums, rows).to(x.dtype))
