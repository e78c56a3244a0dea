"""Operators that trade blocks of pixels for channels or batch entries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape.padding import last_axis_first, pairs_of

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _quotient(operator: str, size: int, divisor: int) -> int:
    if size % divisor:
        raise ValueError(f"For '{operator}', an axis of size {size} must be divisible by {divisor}.")
    return size // divisor


def _images(operator: str, input: Tensor) -> torch.Tensor:
    x = unwrap(operator, input)
    if x.ndim < 3:
        raise ValueError(f"For '{operator}', expected three or more axes, but got shape {tuple(x.shape)}.")
    return x


def _rearranged(x: torch.Tensor, parts: Sequence[int], order: Sequence[int], shape: Sequence[int]) -> Tensor:
    """Divides the axes into `parts`, reorders those, and merges them into `shape`; always a copy."""
    return wrap(x.reshape(parts).permute(*order).clone(memory_format=torch.contiguous_format).reshape(shape))


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turns each run of `upscale_factor ** 2` channels into one channel of blocks of pixels."""
    x = _images("pixel_shuffle", input)
    (*batch, channels, h, w), r = (
        x.shape,
        checks.integer("pixel_shuffle", "upscale_factor", upscale_factor, 1),
    )
    c = _quotient("pixel_shuffle", channels, r * r)
    return _rearranged(x, (math.prod(batch) * c, r, r, h, w), (0, 3, 1, 4, 2), (*batch, c, h * r, w * r))


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    name, x = "pixel_unshuffle", _images("pixel_unshuffle", input)
    (*batch, c), r = x.shape[:-2], checks.integer(name, "downscale_factor", downscale_factor, 1)
    h, w = (_quotient(name, size, r) for size in x.shape[-2:])
    return _rearranged(x, (math.prod(batch) * c, h, r, w, r), (0, 2, 4, 1, 3), (*batch, c * r * r, h, w))


def depth_to_space(input: Tensor, r: int) -> Tensor:
    """As `pixel_shuffle`, but the channels are grouped by their place in the block."""
    x = unwrap("DepthToSpace", input)
    checks.rank("DepthToSpace", x, 4)
    (n, _, h, w), c = x.shape, _quotient("DepthToSpace", x.shape[1], r * r)
    return _rearranged(x, (n, r, r, c, h, w), (0, 3, 4, 1, 5, 2), (n, c, h * r, w * r))


def space_to_depth(input: Tensor, r: int) -> Tensor:
    """The inverse of `depth_to_space`."""
    x = unwrap("SpaceToDepth", input)
    checks.rank("SpaceToDepth", x, 4)
    (n, c), (h, w) = x.shape[:2], (_quotient("SpaceToDepth", size, r) for size in x.shape[2:])
    return _rearranged(x, (n, c, h, r, w, r), (0, 3, 5, 1, 2, 4), (n, c * r * r, h, w))


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Divides the channels into `groups` runs and interleaves them."""
    images, count = _images("channel_shuffle", x), checks.integer("channel_shuffle", "groups", groups, 1)
    n, channels, *pixels = images.shape
    parts = (n, count, _quotient("channel_shuffle", channels, count), math.prod(pixels))
    return _rearranged(images, parts, (0, 2, 1, 3), images.shape)


def _blocks_and_margins(
    operator: str, x: torch.Tensor, block: Any, margins: Any
) -> tuple[tuple[int, ...], list[int]]:
    pairs = pairs_of(operator, margins)
    if not 0 < len(pairs) < x.ndim:
        raise ValueError(f"For '{operator}', shape {tuple(x.shape)} cannot have {len(pairs)} spatial axes.")
    return checks.per_axis(operator, "block size", block, len(pairs)), last_axis_first(pairs)


def space_to_batch_nd(input_x: Tensor, block_size: Any, paddings: Any) -> Tensor:
    """Pads the last axes with zeros, and makes a batch of the pixels at each place in a block."""
    name, x = "space_to_batch_nd", unwrap("space_to_batch_nd", input_x)
    blocks, amounts = _blocks_and_margins(name, x, block_size, paddings)
    x, kept = torch.constant_pad_nd(x, amounts), x.shape[: -len(blocks)]
    counts = [_quotient(name, size, block) for size, block in zip(x.shape[len(kept) :], blocks, strict=True)]
    parts = [math.prod(kept), *itertools.chain(*zip(counts, blocks, strict=True))]
    order = [*range(2, len(parts), 2), 0, *range(1, len(parts), 2)]
    return _rearranged(x, parts, order, (kept[0] * math.prod(blocks), *kept[1:], *counts))


def batch_to_space_nd(input_x: Tensor, block_shape: Any, crops: Any) -> Tensor:
    """The inverse of `space_to_batch_nd`."""
    name, x = "batch_to_space_nd", unwrap("batch_to_space_nd", input_x)
    blocks, amounts = _blocks_and_margins(name, x, block_shape, crops)
    rank, counts = len(blocks), x.shape[-len(blocks) :]
    kept = (_quotient(name, x.shape[0], math.prod(blocks)), *x.shape[1:-rank])
    order = [rank, *itertools.chain(*((rank + 1 + axis, axis) for axis in range(rank)))]
    sizes = [count * block for count, block in zip(counts, blocks, strict=True)]
    whole = _rearranged(x, (*blocks, math.prod(kept), *counts), order, (*kept, *sizes))
    return wrap(checks.run(name, torch.constant_pad_nd, whole._data, [-amount for amount in amounts]))
