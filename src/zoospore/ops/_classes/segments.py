"""Reductions over the rows that share a segment number."""

from zoospore._eager.operators.math import segments
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class UnsortedSegmentSum(Primitive):
    """The sum of each of `num_segments` segments."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
        return segments.unsorted_segment_sum(input_x, segment_ids, num_segments)


class UnsortedSegmentProd(Primitive):
    """The product of each of `num_segments` segments."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
        return segments.unsorted_segment_prod(input_x, segment_ids, num_segments)


class UnsortedSegmentMax(Primitive):
    """The largest value of each of `num_segments` segments."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
        return segments.unsorted_segment_max(input_x, segment_ids, num_segments)


class UnsortedSegmentMin(Primitive):
    """The smallest value of each of `num_segments` segments."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
        return segments.unsorted_segment_min(input_x, segment_ids, num_segments)


class SegmentSum(Primitive):
    """The sum of each run of sorted segment numbers; 0 for a number that is skipped."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return segments.over_sorted_segments(self.name, "sum", input_x, segment_ids)


class SegmentProd(Primitive):
    """The product of each run of sorted segment numbers; 1 for a number that is skipped."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return segments.over_sorted_segments(self.name, "prod", input_x, segment_ids)


class SegmentMean(Primitive):
    """The mean of each run of sorted segment numbers; 0 for a number that is skipped."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return segments.over_sorted_segments(self.name, "mean", input_x, segment_ids)


class SegmentMax(Primitive):
    """The largest value of each run of sorted segment numbers; 0 for a number that is skipped."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return segments.over_sorted_segments(self.name, "amax", input_x, segment_ids)


class SegmentMin(Primitive):
    """The smallest value of each run of sorted segment numbers; 0 for a number that is skipped."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return segments.over_sorted_segments(self.name, "amin", input_x, segment_ids)
