"""Bounding boxes. Those with corners (left, top, right, bottom) include their last row and column."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def table(operator: str, argument: str, value: Tensor, width: int = 4, rank: int = 2) -> torch.Tensor:
    """The payload of an argument whose last axis holds the `width` numbers of a box."""
    boxes = unwrap(operator, value, argument)
    if boxes.ndim != rank or boxes.shape[-1] != width:
        raise ValueError(
            f"For '{operator}', '{argument}' must have {rank} dimensions, the last of size {width}, "
            f"but got shape {tuple(boxes.shape)}."
        )
    return boxes


def _floats(operator: str, **tables: Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.dtype]:
    """Two tables of boxes, wide enough for their areas, and the dtype of a result."""
    first, second = (checks.floating(operator, table(operator, *named)) for named in tables.items())
    dtype = torch.promote_types(first.dtype, second.dtype)
    return promotion.widened(first.to(dtype)), promotion.widened(second.to(dtype)), dtype


def four_numbers(operator: str, argument: str, values: Sequence[float]) -> tuple[float, ...]:
    if not isinstance(values, tuple | list):
        raise TypeError(f"For '{operator}', '{argument}' must be a tuple or a list, but got {values!r}.")
    if len(values) != 4:
        raise ValueError(f"For '{operator}', '{argument}' must be 4 numbers, but got {values}.")
    return tuple([checks.number_in(operator, argument, value, -math.inf) for value in values])


def _centres_and_sizes(boxes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2] + 1


def _statistics(
    operator: str, like: torch.Tensor, means: Sequence[float], stds: Sequence[float]
) -> torch.Tensor:
    rows = four_numbers(operator, "means", means), four_numbers(operator, "stds", stds)
    return torch.tensor(rows, dtype=like.dtype, device=like.device)


def iou(anchor_boxes: Tensor, gt_boxes: Tensor, mode: str = "iou") -> Tensor:
    """The overlap of each true box (row) and each anchor, over their union or, for 'iof', the true box."""
    checks.one_of("iou", "mode", mode, ("iou", "iof"))
    anchors, truths, dtype = _floats("iou", anchor_boxes=anchor_boxes, gt_boxes=gt_boxes)
    (left, top, right, bottom), (x0, y0, x1, y1) = anchors.unbind(1), truths[:, None].unbind(2)
    width = (torch.minimum(right, x1) - torch.maximum(left, x0) + 1).clamp(min=0)
    shared = width * (torch.minimum(bottom, y1) - torch.maximum(top, y0) + 1).clamp(min=0)
    whole = (x1 - x0 + 1) * (y1 - y0 + 1)
    if mode == "iou":
        whole = whole + (right - left + 1) * (bottom - top + 1) - shared
    # Detectors use the overlap as a target, and rely on MindSpore's zero gradient for it.
    return wrap(staging.detach(shared / whole.masked_fill(whole == 0, 1)).to(dtype))


def bounding_box_encode(
    anchor_box: Tensor,
    groundtruth_box: Tensor,
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
) -> Tensor:
    """The standardised shift and logarithmic growth that take each anchor to its true box."""
    name = "bounding_box_encode"
    anchors, truths, dtype = _floats(name, anchor_box=anchor_box, groundtruth_box=groundtruth_box)
    checks.broadcast(name, anchors.shape, truths.shape)
    (centres, sizes), (true_centres, true_sizes) = _centres_and_sizes(anchors), _centres_and_sizes(truths)
    deltas = torch.cat([(true_centres - centres) / sizes, (true_sizes / sizes).log()], 1)
    mean, deviation = _statistics(name, deltas, means, stds).unbind()
    return wrap(((deltas - mean) / deviation).to(dtype))


def bounding_box_decode(
    anchor_box: Tensor,
    deltas: Tensor,
    max_shape: Any,
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: float = 0.016,
) -> Tensor:
    """The inverse of `bounding_box_encode`, with limited growth and corners within (height, width)."""
    name = "bounding_box_decode"
    anchors, steps, dtype = _floats(name, anchor_box=anchor_box, deltas=deltas)
    checks.broadcast(name, anchors.shape, steps.shape)
    mean, deviation = _statistics(name, steps, means, stds).unbind()
    steps, (centres, sizes) = steps * deviation + mean, _centres_and_sizes(anchors)
    ratio = checks.number_in(name, "wh_ratio_clip", wh_ratio_clip, 0)
    limit = abs(math.log(ratio)) if ratio else math.inf
    centres, reach = centres + sizes * steps[:, :2], (sizes * steps[:, 2:].clamp(-limit, limit).exp() - 1) / 2
    corners = torch.cat([centres - reach, centres + reach], 1)
    if max_shape is not None:
        height, width = checks.per_axis(name, "max_shape", max_shape, 2, 0)
        ends = to_payload([width, height] * 2, corners.dtype).to(corners.device)
        corners = torch.minimum(corners.clamp(min=0), ends)
    return wrap(corners.to(dtype))


def check_valid(bboxes: Tensor, img_metas: Tensor) -> Tensor:
    """Whether each box lies within an image that is given as (height, width, ratio)."""
    boxes = table("check_valid", "bboxes", bboxes)
    height, width, ratio = promotion.widened(table("check_valid", "img_metas", img_metas, 3, 1)).unbind()
    left, top, right, bottom = promotion.widened(boxes).unbind(1)
    return wrap((left >= 0) & (top >= 0) & (right <= width * ratio - 1) & (bottom <= height * ratio - 1))


def _turned(points: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    """Points (..., point, 2) turned by an angle (..., 1) in degrees."""
    (x, y), cosine, sine = points.unbind(-1), angle.deg2rad().cos(), angle.deg2rad().sin()
    return torch.stack([x * cosine - y * sine, x * sine + y * cosine], -1)


def _area_within(corners: torch.Tensor, reach: torch.Tensor) -> torch.Tensor:
    """The area of polygons (..., corner, 2) within `reach` (..., 1, 2) of the origin along both axes.

    Clamping the outline to that rectangle keeps exactly this area, and the clamped outline is straight
    between the points at which an edge crosses one of the rectangle's lines.
    """
    edges = corners.roll(-1, -2) - corners
    slopes = edges.masked_fill(edges == 0, 1)
    crossings = [torch.zeros_like(edges[..., :1]), (reach - corners) / slopes, (-reach - corners) / slopes]
    along = torch.cat(crossings, -1).clamp(0, 1).sort(-1).values
    outline = (corners[..., None, :] + along[..., None] * edges[..., None, :]).flatten(-3, -2)
    x, y = torch.minimum(torch.maximum(outline, -reach), reach).unbind(-1)
    return (x * y.roll(-1, -1) - y * x.roll(-1, -1)).sum(-1).abs() / 2


def rotated_iou(
    boxes: Tensor,
    query_boxes: Tensor,
    trans: bool = False,
    mode: int = 0,
    is_cross: bool = True,
    v_threshold: float = 0.0,
    e_threshold: float = 0.0,
) -> Tensor:
    """The overlap of boxes (x, y, width, height, degrees), or with `trans` of two corners and an angle.

    Mode 1 divides by the area of `boxes` and not by the union. The thresholds are tolerances for finding
    vertices, which this method does not need.
    """
    name = "rotated_iou"
    first, second = table(name, "boxes", boxes, 5, 3), table(name, "query_boxes", query_boxes, 5, 3)
    checks.same_dtype(name, checks.floating(name, first), second)
    for threshold in (v_threshold, e_threshold):
        checks.number_in(name, "threshold", threshold, 0)
    a, b = (first[:, :, None], second[:, None]) if is_cross else (first, second)
    checks.broadcast(name, a.shape, b.shape)

    def parts(box: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        start, end, angle = promotion.widened(box).split(2, -1)
        centre, size = ((start + end) / 2, end - start) if trans else (start, end)
        return centre[..., None, :], size[..., None, :].abs() / 2, angle

    (centre, reach, angle), (other_centre, other_reach, other_angle) = parts(a), parts(b)
    signs = torch.tensor([[1, 1], [-1, 1], [-1, -1], [1, -1]], device=a.device)
    corners = _turned(reach * signs, angle - other_angle) + _turned(centre - other_centre, -other_angle)
    shared = _area_within(corners, other_reach)
    area, other_area = (4 * each[..., 0, 0] * each[..., 0, 1] for each in (reach, other_reach))
    whole = area if mode == 1 else area + other_area - shared
    return wrap((shared / whole.masked_fill(whole == 0, 1)).to(first.dtype))
