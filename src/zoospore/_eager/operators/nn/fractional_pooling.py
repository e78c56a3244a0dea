"""Pooling over randomly spaced windows, which shrinks an image by a ratio that need not be whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from zoospore._core import checks, promotion, random
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.windows import Sizes, images

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _window_cells(size: int, count: int, cells: int, sample: torch.Tensor) -> torch.Tensor:
    """The cells of `count` windows along one axis, with the axes (channel, window, cell)."""
    step, turns = (size - cells) / max(count - 1, 1), torch.arange(count, device=sample.device)
    starts = ((turns + sample[:, None]) * step).long() - (sample[:, None] * step).long()
    starts = starts.masked_fill(turns == count - 1, size - cells).clamp(0, size - cells)
    return starts[..., None] + torch.arange(cells, device=sample.device)


def _output_sizes(operator: str, sizes: Sequence[int], output_size: Any, output_ratio: Any) -> Sequence[int]:
    if output_size is not None:
        return checks.per_axis(operator, "output_size", output_size, len(sizes))
    ratios = output_ratio if isinstance(output_ratio, tuple | list) else [output_ratio] * len(sizes)
    if output_ratio is None or len(ratios) != len(sizes):
        raise ValueError(f"For '{operator}', give 'output_size', or an 'output_ratio' for {len(sizes)} axes.")
    return [
        int(size * checks.number_in(operator, "output_ratio", ratio, 0, 1))
        for size, ratio in zip(sizes, ratios, strict=True)
    ]


def fixed_windows(
    operator: str,
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    output_size: Any,
    output_ratio: Any,
    random_samples: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """The maxima of windows of one size, and their flat positions. A channel has a sample for each axis."""
    x = images(operator, input, rank)
    leading, sizes = x.shape[:-rank], x.shape[-rank:]
    kernel = checks.per_axis(operator, "kernel_size", kernel_size, rank)
    counts = _output_sizes(operator, sizes, output_size, output_ratio)
    if not all(
        0 < count <= size - cells + 1 for count, size, cells in zip(counts, sizes, kernel, strict=True)
    ):
        raise ValueError(
            f"For '{operator}', {tuple(counts)} windows of {kernel} do not fit an image of {tuple(sizes)}."
        )
    planes = math.prod(leading)
    if random_samples is None:
        samples = random.stream().draw("uniform", (planes, rank), torch.float32)
    else:
        samples = promotion.widened(unwrap(operator, random_samples, "random_samples"))
        checks.fits(operator, samples.shape, (1, *leading, rank))
        samples = samples.expand(1, *leading, rank).reshape(planes, rank)
    # The samples of an image are (width, height), but those of a volume (depth, height, width).
    samples = samples.flip(1) if rank == 2 else samples
    cells = torch.zeros((planes, 1, 1), dtype=torch.int64, device=x.device)
    for size, count, length, sample in zip(sizes, counts, kernel, samples.unbind(1), strict=True):
        along = _window_cells(size, count, length, sample)
        cells = (cells[:, :, None, :, None] * size + along[:, None, :, None, :]).flatten(3).flatten(1, 2)
    values, best = x.reshape(planes, math.prod(sizes)).gather(1, cells.flatten(1)).reshape(cells.shape).max(2)
    return wrap(values.reshape(*leading, *counts)), wrap(
        cells.gather(2, best[..., None]).reshape(*leading, *counts)
    )


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """The maxima of randomly spaced 2-d windows."""
    found = fixed_windows(
        "fractional_max_pool2d", 2, input, kernel_size, output_size, output_ratio, _random_samples
    )
    return found if return_indices else found[0]


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """The maxima of randomly spaced 3-d windows."""
    found = fixed_windows(
        "fractional_max_pool3d", 3, input, kernel_size, output_size, output_ratio, _random_samples
    )
    return found if return_indices else found[0]


def _boundaries(size: int, samples: torch.Tensor, pseudo_random: bool) -> torch.Tensor:
    """Cuts `size` cells into one run for each sample; the runs' lengths differ by one at most."""
    count = samples.shape[0]
    least, longer = divmod(size, count)
    turns = torch.arange(count + 1, device=samples.device)
    if not pseudo_random or not longer:
        lengths = least + (samples.argsort() < longer)
        return torch.cat([turns[:1], lengths.cumsum(0)])
    # Evenly spaced cuts, shifted no further than keeps the first and the last run within those lengths.
    step = size / count
    shift = samples[0].double() * min((least + 2) / step - 1, (size + 1 - least) / step - count + 1)
    cuts = (step * (turns + shift)).ceil().long() - 1
    return cuts.masked_fill(turns == 0, 0).masked_fill(turns == count, size)


def pool_runs(x: torch.Tensor, cuts: torch.Tensor, overlapping: bool, mean: bool) -> torch.Tensor:
    """Pools the last axis between the cuts."""
    size = x.shape[-1]
    starts, ends = cuts[:-1, None], (cuts[1:, None] + overlapping).clamp(max=size)
    cells = starts + torch.arange(size // starts.shape[0] + 1 + overlapping, device=x.device)
    runs = x[..., torch.minimum(cells, ends - 1)]
    if not mean:
        return runs.max(-1).values
    return runs.masked_fill(cells >= ends, 0).sum(-1) / (ends - starts)[:, 0]


def check_ratios(operator: str, ratios: Sequence[float]) -> list[float]:
    checked = [checks.number_in(operator, "pooling_ratio", ratio, 1) for ratio in ratios]
    if len(checked) != 4 or checked[0] != 1 or checked[3] != 1:
        raise ValueError(
            f"For '{operator}', 'pooling_ratio' must be [1, rows, columns, 1], but got {ratios}."
        )
    return checked


def uneven_runs(
    operator: str,
    input: Tensor,
    ratios: Sequence[float],
    pseudo_random: bool,
    overlapping: bool,
    seeds: Sequence[int] | None,
    mean: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Pools NHWC images between random cuts, and gives the cuts too. With `seeds` they never change."""
    x = unwrap(operator, input)
    checks.rank(operator, x, 4)
    counts = [int(np.float32(x.shape[axis]) / np.float32(ratios[axis])) for axis in (1, 2)]
    if 0 in counts:
        raise ValueError(f"For '{operator}', the ratios {ratios} leave nothing of shape {tuple(x.shape)}.")
    stream = random.stream() if seeds is None else random.Stream.at(*seeds)
    samples = stream.draw("uniform", (sum(counts),), torch.float32)
    rows, columns = (
        _boundaries(size, part, pseudo_random)
        for size, part in zip(x.shape[1:3], samples.split(counts), strict=True)
    )
    y = x if not mean else promotion.widened(x) if x.is_floating_point() else x.double()
    for axis, cuts in ((1, rows), (2, columns)):
        y = pool_runs(y.movedim(axis, -1), cuts, overlapping, mean).movedim(-1, axis)
    if mean and not x.is_floating_point():
        # A whole mean must not be truncated to the integer below because it was rounded twice.
        y = y * (1 + 2**-50)
    return wrap(y.to(x.dtype)), wrap(rows), wrap(columns)
