"""Choosing boxes: non-maximum suppression, and random crops that keep an object in view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from zoospore._core import checks, library, promotion, random, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn import windows
from zoospore._eager.operators.nn.boxes import table

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


_Array = NDArray[Any]


def _greedy(candidates: _Array, limit: int, suppresses: Callable[[int, _Array], _Array]) -> list[int]:
    """Takes the first candidate, drops those that it suppresses, and so on."""
    chosen: list[int] = []
    while len(candidates) and len(chosen) < limit:
        chosen.append(candidates[0])
        candidates = candidates[1:][~suppresses(candidates[0], candidates[1:])]
    return chosen


def _by_overlap(boxes: _Array, threshold: Any) -> Callable[[int, _Array], _Array]:
    """Whether the intersection over the union exceeds `threshold`. A box is any two opposite corners."""
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]).T, np.maximum(boxes[:, :2], boxes[:, 2:]).T

    def suppresses(best: int, rest: _Array) -> _Array:
        starts, ends = low[:, rest], high[:, rest]
        with np.errstate(all="ignore"):
            shared = (
                (np.minimum(ends, high[:, best, None]) - np.maximum(starts, low[:, best, None]))
                .clip(0)
                .prod(0)
            )
            union = (ends - starts).prod(0) + (high[:, best] - low[:, best]).prod() - shared
            return np.asarray(shared / union > threshold)

    return suppresses


def _by_table(overlaps: _Array, threshold: _Array) -> Callable[[int, _Array], _Array]:
    return lambda best, rest: overlaps[rest, best] >= threshold


@library.define(
    "survivors(Tensor boxes, Tensor eligible, Tensor threshold, SymInt limit, bool are_overlaps) -> Tensor"
)
def _SURVIVORS(
    boxes: torch.Tensor, eligible: torch.Tensor, threshold: torch.Tensor, limit: int, are_overlaps: bool
) -> torch.Tensor:
    """Which of the `eligible` boxes, the best first, are kept. Each is a row of corners, or of overlaps."""
    rows, allowed, most = (each.numpy(force=True) for each in (boxes, eligible, threshold))
    kept, rule = np.zeros(allowed.shape, bool), _by_table if are_overlaps else _by_overlap
    for at in np.ndindex(allowed.shape[:-1]):
        kept[at][_greedy(np.flatnonzero(allowed[at]), limit, rule(rows[at], most))] = True
    return torch.from_numpy(kept).to(boxes.device)


def _scalar(operator: str, value: Any, dtype: torch.dtype) -> torch.Tensor:
    scalar = to_payload(value, dtype)
    if scalar.numel() != 1:
        raise ValueError(
            f"For '{operator}', a threshold must be one number, but got shape {tuple(scalar.shape)}."
        )
    return scalar.reshape(())


def nms_with_mask(bboxes: Tensor, threshold: float) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of four corners and a score sorted by the score, their numbers, and which of them are kept."""
    rows = checks.floating("NMSWithMask", table("NMSWithMask", "bboxes", bboxes, 5))
    rows = rows[rows[:, 4].argsort(descending=True, stable=True)]
    corners = promotion.widened(staging.detach(rows)[:, :4])
    everything = torch.ones(count := rows.shape[0], dtype=torch.bool, device=rows.device)
    kept = _SURVIVORS(corners, everything, corners.new_full((), threshold), count, False)
    return wrap(rows), wrap(torch.arange(count, dtype=torch.int32, device=rows.device)), wrap(kept)


def non_max_suppression(
    operator: str,
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Any,
    threshold: Any,
    score_threshold: Any,
    given_overlaps: bool,
) -> Tensor:
    """The int32 indices of the kept boxes, the best first. `boxes` may be a square table of overlaps."""
    values = promotion.widened(staging.detach(unwrap(operator, scores, "scores")))
    checks.rank(operator, values, 1)
    count = values.shape[0]
    rows = promotion.widened(staging.detach(table(operator, "boxes", boxes, count if given_overlaps else 4)))
    if rows.shape[0] != count:
        raise ValueError(f"For '{operator}', {rows.shape[0]} boxes need as many scores, but got {count}.")
    most, least = _scalar(operator, threshold, rows.dtype), _scalar(operator, score_threshold, values.dtype)
    limit = checks.integers(operator, "max_output_size", max_output_size)[0]
    if not given_overlaps and checks.violated(~((most >= 0) & (most <= 1))):
        checks.number_in(operator, "iou_threshold", float(most), 0, 1)
    values, order = values.sort(descending=True, stable=True)
    rows = rows[order][:, order] if given_overlaps else rows[order]
    return wrap(order[_SURVIVORS(rows, values > least, most, limit, given_overlaps)].int())


def combined_nms(
    boxes: Tensor,
    scores: Tensor,
    per_class: Any,
    total: Any,
    iou_threshold: Any,
    score_threshold: Any,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Suppresses within each class. Gives each image's best boxes, scores and classes, and their number."""
    name = "CombinedNonMaxSuppression"
    corners = promotion.widened(staging.detach(table(name, "boxes", boxes, 4, 4))).transpose(1, 2)
    values = promotion.widened(staging.detach(unwrap(name, scores, "scores")))
    checks.rank(name, values, 3)
    values, order = values.transpose(1, 2).sort(dim=2, descending=True, stable=True)
    checks.fits(name, corners.shape, (*values.shape, 4))
    corners = corners.expand(*values.shape, 4).gather(2, order[..., None].expand(*values.shape, 4))
    limit = checks.integers(name, "max_output_size_per_class", per_class, 1)[0]
    count = checks.integers(name, "max_total_size", total, 1)[0]
    count = min(count, limit * values.shape[1]) if pad_per_class else count
    eligible = values > _scalar(name, score_threshold, values.dtype)
    kept = _SURVIVORS(corners, eligible, _scalar(name, iou_threshold, corners.dtype), limit, False).flatten(1)
    best = (
        values.flatten(1)
        .masked_fill(~kept, -torch.inf)
        .argsort(dim=1, descending=True, stable=True)[:, :count]
    )
    found = kept.gather(1, best)

    def chosen(fields: torch.Tensor) -> torch.Tensor:
        """The best rows of (image, class, box, field), and then zeros."""
        rows = fields.flatten(1, 2).gather(1, best[..., None].expand(-1, -1, fields.shape[3]))
        return windows.padded(rows.masked_fill(~found[..., None], 0), [(0, count - best.shape[1]), (0, 0)])

    classes = torch.arange(values.shape[1], dtype=values.dtype, device=values.device)[:, None].expand(
        values.shape
    )
    return (
        wrap(chosen(corners.clamp(0, 1) if clip_boxes else corners)),
        wrap(chosen(values[..., None])[..., 0]),
        wrap(chosen(classes[..., None])[..., 0]),
        wrap(found.sum(1, dtype=torch.int32)),
    )


def _random_crops(
    image: torch.Tensor, ratios: Sequence[float], areas: Sequence[float], samples: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The whole-numbered (y, x) starts and (height, width) of one crop for each row of four samples."""
    ratio, cells = ratios[0] + samples[:, 0] * (ratios[1] - ratios[0]), image[0] * image[1]
    least = (areas[0] * cells / ratio).sqrt().ceil()
    most = torch.minimum(
        (areas[1] * cells / ratio).sqrt().round(), torch.minimum(image[0], image[1] / ratio)
    ).floor()
    height = torch.minimum(least + (samples[:, 1] * (most - least + 1)).floor(), most)
    sizes = torch.stack([height, (height * ratio).round()], 1)
    return (samples[:, 2:] * (image - sizes + 1)).floor(), sizes


def distorted_box(
    image_size: Tensor,
    bounding_boxes: Tensor,
    min_object_covered: Any,
    ratios: Sequence[float],
    areas: Sequence[float],
    attempts: int,
    boxes_optional: bool,
    seed: random.Seed,
) -> tuple[Tensor, Tensor, Tensor]:
    """The start, size and fractional corners of the first random crop that suits, or else of the image."""
    name = "SampleDistortedBoundingBoxV2"
    shape = table(name, "image_size", image_size, 3, 1)
    image, objects = shape[:2].double(), table(name, "bounding_boxes", bounding_boxes, 4, 3).flatten(0, 1)
    if not len(objects):
        if not boxes_optional:
            raise ValueError(f"For '{name}', there are no boxes; set 'use_image_if_no_bounding_boxes'.")
        objects = torch.tensor([[0, 0, 1, 1]], device=image.device)
    low, high = (objects[:, :2] * image).floor(), (objects[:, 2:] * image).floor()
    starts, sizes = _random_crops(
        image, ratios, areas, random.stream(seed).draw("uniform", (attempts, 4), torch.float64)
    )
    shared = (torch.minimum((starts + sizes)[:, None], high) - torch.maximum(starts[:, None], low)).clamp(
        min=0
    )
    covered = shared.prod(2) / (high - low).prod(1) >= _scalar(name, min_object_covered, torch.float32)
    fraction = sizes.prod(1) / image.prod()
    suits = covered.any(1) & (fraction >= areas[0]) & (fraction <= areas[1])
    first = torch.cat([suits, suits.new_ones(1)]).int().argmax(0, keepdim=True)
    start = torch.cat([starts, torch.zeros_like(image)[None]])[first][0]
    size = torch.cat([sizes, image[None]])[first][0]
    return (
        wrap(windows.padded(start.long(), [(0, 1)]).to(shape.dtype)),
        wrap(windows.padded(size.long(), [(0, 1)], -1).to(shape.dtype)),
        wrap(torch.cat([start / image, (start + size) / image]).float().reshape(1, 1, 4)),
    )
