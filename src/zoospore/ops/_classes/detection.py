"""Bounding boxes."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks, random
from zoospore._eager.operators.nn import box_selection, boxes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class IOU(Primitive):
    """The overlap of each true box (row) with each anchor (column)."""

    def __init__(self, mode: str = "iou") -> None:
        super().__init__()
        if mode not in ("iou", "iof"):
            raise KeyError(f"For 'IOU', 'mode' must be 'iou' or 'iof', but got {mode!r}.")
        self.mode = mode

    def __call__(self, anchor_boxes: Tensor, gt_boxes: Tensor) -> Tensor:
        return boxes.iou(anchor_boxes, gt_boxes, self.mode)


class BoundingBoxEncode(Primitive):
    """The standardised steps from anchors to true boxes."""

    def __init__(
        self, means: Sequence[float] = (0.0, 0.0, 0.0, 0.0), stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0)
    ) -> None:
        super().__init__()
        self.means = boxes.four_numbers(self.name, "means", means)
        self.stds = boxes.four_numbers(self.name, "stds", stds)

    def __call__(self, anchor_box: Tensor, groundtruth_box: Tensor) -> Tensor:
        return boxes.bounding_box_encode(anchor_box, groundtruth_box, self.means, self.stds)


class BoundingBoxDecode(Primitive):
    """Anchors after the steps that `BoundingBoxEncode` gives, within an image of `max_shape`."""

    def __init__(
        self,
        max_shape: Any,
        means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
        wh_ratio_clip: float = 0.016,
    ) -> None:
        super().__init__()
        self.max_shape, self.wh_ratio_clip = max_shape, wh_ratio_clip
        self.means = boxes.four_numbers(self.name, "means", means)
        self.stds = boxes.four_numbers(self.name, "stds", stds)

    def __call__(self, anchor_box: Tensor, deltas: Tensor) -> Tensor:
        return boxes.bounding_box_decode(
            anchor_box, deltas, self.max_shape, self.means, self.stds, self.wh_ratio_clip
        )


class CheckValid(Primitive):
    """Whether each box lies within the image."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, bboxes: Tensor, img_metas: Tensor) -> Tensor:
        return boxes.check_valid(bboxes, img_metas)


class NMSWithMask(Primitive):
    """Boxes sorted by their scores, their numbers, and a mask of those that no better box overlaps."""

    def __init__(self, iou_threshold: float = 0.5) -> None:
        super().__init__()
        self.iou_threshold = checks.number_in(self.name, "iou_threshold", iou_threshold, 0)

    def __call__(self, bboxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return box_selection.nms_with_mask(bboxes, self.iou_threshold)


class NonMaxSuppressionV3(Primitive):
    """The indices of the boxes that no better box overlaps by more than the threshold."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(
        self, boxes: Tensor, scores: Tensor, max_output_size: Any, iou_threshold: Any, score_threshold: Any
    ) -> Tensor:
        return box_selection.non_max_suppression(
            self.name, boxes, scores, max_output_size, iou_threshold, score_threshold, False
        )


class NonMaxSuppressionWithOverlaps(Primitive):
    """The indices of the boxes whose given overlap with every better box is below the threshold."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(
        self,
        overlaps: Tensor,
        scores: Tensor,
        max_output_size: Any,
        overlap_threshold: Any,
        score_threshold: Any,
    ) -> Tensor:
        return box_selection.non_max_suppression(
            self.name, overlaps, scores, max_output_size, overlap_threshold, score_threshold, True
        )


class CombinedNonMaxSuppression(Primitive):
    """Suppresses within each class, and gives each image's best boxes, scores, classes and their number."""

    def __init__(self, pad_per_class: bool = False, clip_boxes: bool = True) -> None:
        super().__init__()
        self.pad_per_class, self.clip_boxes = pad_per_class, clip_boxes

    def __call__(
        self,
        boxes: Tensor,
        scores: Tensor,
        max_output_size_per_class: Any,
        max_total_size: Any,
        iou_threshold: Any,
        score_threshold: Any,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
        return box_selection.combined_nms(boxes, scores, *limits, self.pad_per_class, self.clip_boxes)


class SampleDistortedBoundingBoxV2(Primitive):
    """A random crop that covers enough of one of the boxes: its start, its size and its corners."""

    def __init__(
        self,
        seed: int = 0,
        seed2: int = 0,
        aspect_ratio_range: Sequence[float] = (0.75, 1.33),
        area_range: Sequence[float] = (0.05, 1.0),
        max_attempts: int = 100,
        use_image_if_no_bounding_boxes: bool = False,
    ) -> None:
        super().__init__()
        checks.flag(self.name, "use_image_if_no_bounding_boxes", use_image_if_no_bounding_boxes)
        self.seed, self.seed2 = seed, seed2
        self._stream = random.own_stream(self.name, seed, seed2)
        self.aspect_ratio_range = self._range("aspect_ratio_range", aspect_ratio_range, float("inf"))
        self.area_range = self._range("area_range", area_range, 1)
        self.max_attempts = checks.integer(self.name, "max_attempts", max_attempts, 1)
        self.use_image_if_no_bounding_boxes = use_image_if_no_bounding_boxes

    def _range(self, argument: str, ends: Sequence[float], most: float) -> tuple[float, ...]:
        if len(ends) != 2 or not 0 < ends[0] <= ends[1] <= most:
            raise ValueError(
                f"For '{self.name}', '{argument}' must be a range within (0, {most}], but got {ends}."
            )
        return tuple(ends)

    def __call__(
        self, image_size: Tensor, bounding_boxes: Tensor, min_object_covered: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        limits = self.aspect_ratio_range, self.area_range, self.max_attempts
        return box_selection.distorted_box(
            image_size,
            bounding_boxes,
            min_object_covered,
            *limits,
            self.use_image_if_no_bounding_boxes,
            self._stream,
        )
