"""Operators on the cells of each window: laying them out as columns, summing them back, and filtering."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.nn import convolution, windows
from zoospore._eager.operators.nn.half_convolution import Settings
from zoospore._eager.operators.nn.windows import Sizes, Window, sliding

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def columns(window: Window, input: Tensor) -> Tensor:
    """The windows of NCHW images, with the axes (batch, channel, cell, window)."""
    x = unwrap(window.operator, input)
    checks.rank(window.operator, x, 4)
    if promotion.is_half_on_cpu(x):
        return wrap(columns(window, wrap(x.float()))._data.to(x.dtype))
    pads, counts = window.fit(x.shape[2:])
    if not x.is_floating_point() or any(before != after for before, after in pads):
        return wrap(windows.patches(window, x).flatten(4).flatten(2, 3).transpose(2, 3).clone())
    flat = functional.unfold(x, window.kernel, window.dilation, (pads[0][0], pads[1][0]), window.stride)
    return wrap(flat.reshape(*x.shape[:2], math.prod(window.kernel), math.prod(counts)))


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """One column for each window, which holds its cells channel by channel."""
    window, x = (
        sliding("unfold", 2, kernel_size, stride, "pad", padding, dilation),
        windows.images("unfold", input, 2),
    )
    if x.ndim == 3:
        return wrap(columns(window, wrap(x[None]))._data[0].flatten(0, 1))
    return wrap(columns(window, input)._data.flatten(1, 2))


def fold(
    input: Tensor,
    output_size: Any,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Adds the columns that `unfold` makes into an image of `output_size`."""
    x = unwrap("fold", input)
    checks.rank("fold", x, 2, 3, 4)
    sizes = checks.per_axis("fold", "output_size", output_size, 2)
    cells = checks.per_axis("fold", "padding", padding, 2, 0)
    window = sliding("fold", 2, kernel_size, stride, "pad", cells, dilation)
    flat = x.flatten(1, 2) if x.ndim == 4 else x
    wide = flat.float() if x.is_floating_point() and x.dtype.itemsize < 4 else flat
    settings = window.kernel, window.dilation, cells, window.stride
    return wrap(checks.run("fold", functional.fold, wide, sizes, *settings).to(x.dtype))


def col2im(
    input_x: Tensor,
    output_size: Any,
    kernel_size: Sizes,
    dilation: Sizes,
    padding_value: Sizes,
    stride: Sizes,
) -> Tensor:
    """`fold` for columns with the axes (batch, channel, cell, window)."""
    checks.rank("col2im", unwrap("col2im", input_x), 4)
    return fold(input_x, output_size, kernel_size, dilation, padding_value, stride)


def extract(window: Window, input: Tensor) -> Tensor:
    """Each window's cells as channels, cell by cell: the input's channel varies fastest."""
    x = unwrap(window.operator, input)
    if promotion.is_half_on_cpu(x):
        return wrap(extract(window, wrap(x.float()))._data.to(x.dtype))
    cells = windows.patches(window, x).flatten(-window.rank)
    return wrap(cells.movedim(-1, 1).flatten(1, 2).clone())


def dilate(window: Window, input: Tensor, filter: Tensor) -> Tensor:
    """Grey-scale dilation: each window's largest sum of a cell and its weight in the channel's filter."""
    x, w = unwrap(window.operator, input), unwrap(window.operator, filter, "filter")
    checks.rank(window.operator, x, 4)
    checks.rank(window.operator, w, 3)
    checks.same_dtype(window.operator, x, w)
    checks.fits(window.operator, w.shape[:1], x.shape[1:2])
    window = window._replace(kernel=tuple(w.shape[1:]))
    inside = windows.patches(window, x.new_ones((1, 1, *x.shape[2:]), dtype=torch.bool))
    sums = (windows.patches(window, x) + w[:, None, None]).masked_fill(~inside, windows.lowest(x.dtype))
    return wrap(sums.flatten(4).max(4).values)


def _bilinear(x: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """Images (..., channel, height, width) at the points (..., 1, point), with zeros around them."""
    height, width = x.shape[-2:]
    top, left, flat = rows.detach().floor(), columns.detach().floor(), x.flatten(-2)
    weights = (top + 1 - rows, rows - top), (left + 1 - columns, columns - left)
    terms = []
    for down, right in product((0, 1), repeat=2):
        row, column = top.long() + down, left.long() + right
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        cells = flat.gather(-1, ((row * width + column) * inside).expand(*flat.shape[:-1], -1))
        terms.append(cells.masked_fill(~inside, 0) * (weights[0][down] * weights[1][right]))
    return sum(terms[1:], terms[0])


def _nominal_cells(window: Window, counts: Sequence[int], device: torch.device) -> list[torch.Tensor]:
    """The rows and the columns of the windows' cells, each flattened from (*cell, *position)."""
    rows, columns = (
        torch.arange(cells, device=device)[:, None] * gap + torch.arange(count, device=device) * step - before
        for cells, gap, count, step, (before, _) in zip(
            window.kernel, window.dilation, counts, window.stride, window.pads, strict=True
        )
    )
    return [
        each.expand(*window.kernel, *counts).flatten() for each in (rows[:, None, :, None], columns[:, None])
    ]


def deformable_conv2d(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    kernel_size: Sizes,
    strides: Sizes,
    padding: Sizes,
    bias: Tensor | None = None,
    dilations: Sizes = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """A convolution that reads each cell at an offset. `offsets` holds every x, every y, then the masks."""
    name = "deformable_conv2d"
    window = sliding(name, 2, kernel_size, strides, "pad", padding, dilations)
    cells = _deformed_cells(name, x, offsets, window, deformable_groups, modulated)
    cells, w, b = autocast.lowered(
        (cells, unwrap(name, weight, "weight"), unwrap_optional(name, bias, "bias"))
    )
    checks.same_dtype(name, cells, w, b)
    if w.shape[2:] != window.kernel:
        raise ValueError(f"For '{name}', expected filters of {window.kernel}, but got {tuple(w.shape)}.")
    settings = Settings((1, 1), (0, 0), (1, 1), False, (0, 0), groups)
    return wrap(convolution.run(name, cells.flatten(1, 3), w.flatten(1)[..., None, None], b, settings))


def deformable_offsets(x: Tensor, offsets: Tensor, window: Window, groups: int, modulated: bool) -> Tensor:
    """The windows that `deformable_conv2d` reads, side by side in one image."""
    cells = _deformed_cells("DeformableOffsets", x, offsets, window, groups, modulated)
    return wrap(cells.permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3))


def _deformed_cells(
    name: str, x: Tensor, offsets: Tensor, window: Window, deformable_groups: int, modulated: bool
) -> torch.Tensor:
    """`[batch, channel, *taps, *positions]`."""
    image, shifts = autocast.widest((unwrap(name, x, "x"), unwrap(name, offsets, "offsets")))
    checks.rank(name, image, 4)
    checks.same_dtype(name, checks.floating(name, image), shifts)
    (batch, channels), counts = image.shape[:2], window.fit(image.shape[2:])[1]
    parts, area = checks.integer(name, "deformable_groups", deformable_groups, 1), math.prod(window.kernel)
    fields = 3 if modulated else 2
    wanted = batch, fields * parts * area, *counts
    if shifts.shape != wanted or channels % parts:
        raise ValueError(
            f"For '{name}', expected offsets of shape {wanted} and channels that "
            f"{parts} divides, but got {tuple(shifts.shape)} and {tuple(image.shape)}."
        )
    across, down, *mask = (
        promotion.widened(shifts).reshape(batch, fields, parts, 1, area * math.prod(counts)).unbind(1)
    )
    rows, columns = _nominal_cells(window, counts, image.device)
    cells = _bilinear(
        promotion.widened(image).unflatten(1, (parts, channels // parts)), rows + down, columns + across
    )
    weighted = cells * mask[0] if modulated else cells
    return weighted.to(image.dtype).reshape(batch, channels, *window.kernel, *counts)
