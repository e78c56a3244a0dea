"""Array operators that `ops` does not list: most are other forms of public ones."""

from collections.abc import Sequence

import torch

from zoospore import mint, ops
from zoospore._compat.internal.forms import primitive
from zoospore._compat.internal.sequences import items_of
from zoospore._core import checks, staging
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import moves, placing, slicing, writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "ArgminV2", "ConcatOffsetV1", "DynamicBroadcastTo", "DynamicResizeNearestNeighbor", "DynamicStitch",
    "KMeansCentroids", "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag", "NonZeroWithValue",
    "NonZeroWithValueShape", "RangeV2", "SparseGatherV2", "TensorCopySlices", "TransShape", "TypeAs",
    "Unsqueeze",
]
# fmt: on


class DynamicBroadcastTo(ops.Expand):
    pass


class RangeV2(ops.Range):
    pass


class SparseGatherV2(ops.Gather):
    """`Gather`. Its gradient is dense here."""


class TransShape(ops.Reshape):
    pass


class DynamicResizeNearestNeighbor(ops.ResizeNearestNeighborV2):
    def __init__(self, align_corners: bool = False) -> None:
        super().__init__(align_corners)


class Unsqueeze(Primitive):
    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = checks.integer("Unsqueeze", "axis", axis)

    def __call__(self, x: Tensor) -> Tensor:
        return ops.expand_dims(x, self.axis)


@primitive
def ArgminV2(x: Tensor, axis: int = -1) -> Tensor:
    return ops.argmin(x, axis)


@primitive
def TypeAs(input: Tensor, other: Tensor) -> Tensor:
    return input.type_as(other)


@primitive
def TensorCopySlices(
    x: Tensor, value: Tensor, begin: Sequence[int], end: Sequence[int], strides: Sequence[int]
) -> Tensor:
    """A copy with the elements of `value` in a slice."""
    result = ops.deepcopy(x)
    checks.integers("TensorCopySlices", "strides", strides, 1)
    part = slicing.strided_slice(result, begin, end, strides)
    writes.copy_(part, ops.reshape(value, part.shape))
    return result


@primitive
@staging.opaque
def DynamicStitch(indices: Sequence[Tensor], data: Sequence[Tensor]) -> Tensor:
    """The rows of all `data`, each at its index. Rows that no index names are zero."""
    name = "DynamicStitch"
    pairs = list(zip(items_of(name, indices), items_of(name, data), strict=True))
    for index, part in pairs:
        if part.shape[: index.ndim] != index.shape:
            raise ValueError(f"For '{name}', data of shape {part.shape} does not suit indices {index.shape}.")
    places = ops.cat([index.reshape(-1) for index, _ in pairs])
    rows = ops.cat([part.reshape(index.size, *part.shape[index.ndim :]) for index, part in pairs])
    count = checks.largest(moves.index_of(name, places) + 1)
    return placing.with_rows(rows.new_zeros((count, *rows.shape[1:])), rows, places)


@primitive
@staging.opaque
def ConcatOffsetV1(axis: Tensor, x: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """For shapes that are joined along `axis`, the coordinates at which each starts."""
    name, shapes = "ConcatOffsetV1", unwrap("ConcatOffsetV1", ops.stack(x))
    checks.rank(name, shapes, 2)
    is_joined = torch.arange(shapes.shape[1], device=shapes.device) == checks.axis(
        name, axis, shapes.shape[1]
    )
    if checks.violated((shapes != shapes[0]) & ~is_joined):
        raise ValueError(f"For '{name}', the shapes must differ on the given axis alone.")
    return ops.unstack(wrap(((shapes.cumsum(0) - shapes) * is_joined).to(shapes.dtype)))


@primitive
def MatrixDiag(x: Tensor, assist: Tensor) -> Tensor:
    """`assist`, which is meant to be identity matrices, with its columns scaled by `x`."""
    return ops.expand_dims(x, -2) * assist


@primitive
def MatrixDiagPart(x: Tensor, assist: Tensor) -> Tensor:
    """The diagonals of `x` times `assist`."""
    return ops.diagonal(x * assist, 0, -2, -1)


@primitive
def MatrixSetDiag(x: Tensor, diagonal: Tensor, assist: Tensor) -> Tensor:
    """`x` with `diagonal` where the identity matrices `assist` have their ones."""
    return mint.where(assist != 0, ops.diagonal_scatter(x, diagonal, 0, -2, -1), x)


class NonZeroWithValue(Primitive):
    """The non-zero elements, their coordinates axis by axis, and their count. Zeros fill the first two up."""

    def __init__(self, transpose: bool = False) -> None:
        super().__init__()
        if transpose:
            raise NotImplementedError("For 'NonZeroWithValue', zoospore does not offer 'transpose'.")

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, places = ops.masked_select(x, x != 0), ops.argwhere(x).T.int()
        spare = 0, x.size - values.shape[0]
        return ops.pad(values, spare), ops.pad(places, spare).reshape(-1), Tensor(values.shape).int()


@primitive
def NonZeroWithValueShape(value: Tensor, index: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """The results of `NonZeroWithValue`, without the filling."""
    found = checks.integer("NonZeroWithValueShape", "count", count, 0)
    return value[:found], index.reshape(-1, value.shape[0])[:, :found]


class KMeansCentroids(Primitive):
    """For each centroid, the sum and the count of the points nearest to it; and all squared distances' sum.

    Without `use_actual_distance`, the distances lack the points' own squares.
    """

    def __init__(self, use_actual_distance: bool) -> None:
        super().__init__()
        self.use_actual_distance = use_actual_distance

    def __call__(
        self, x: Tensor, y: Tensor, sum_square_y: Tensor, sum_square_x: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        distances, nearest = ops.min(sum_square_y - 2 * (x @ y.T), 1)
        total = distances.sum() + sum_square_x.sum() if self.use_actual_distance else distances.sum()
        sums = ops.unsorted_segment_sum(x, nearest, y.shape[0])
        return sums, ops.unsorted_segment_sum(x.new_ones((x.shape[0], 1)), nearest, y.shape[0]), total[None]
