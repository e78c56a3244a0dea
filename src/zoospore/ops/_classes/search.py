"""Searching, sorting and counting."""

from collections.abc import Sequence

import torch

from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import counting, search, sorting
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


def _index_dtype(operator: str, argument: str, dtype: Type) -> Type:
    if dtype not in (dtypes.int32, dtypes.int64):
        raise TypeError(f"For '{operator}', '{argument}' must be Int32 or Int64, but got {dtype!r}.")
    return dtype


class Argmax(Primitive):
    """The position of the first largest value along an axis.

    Args:
        axis: the axis.
        output_type: `ms.int32` or `ms.int64`.

    Inputs:
        input: a Tensor. A NaN counts as the largest.

    Outputs:
        A Tensor of `output_type` without that axis.

    Examples:
        >>> print(ops.Argmax()(Tensor([[1, 7, 7], [5, 2, 3]])))
        [1 0]
    """

    def __init__(self, axis: int = -1, output_type: Type = dtypes.int32) -> None:
        super().__init__()
        self.axis = axis
        self.output_type = _index_dtype(self.name, "output_type", output_type)

    def __call__(self, input: Tensor) -> Tensor:
        return search.argmax(input, self.axis).astype(self.output_type)


class Argmin(Primitive):
    """The position of the first smallest value."""

    def __init__(self, axis: int = -1, output_type: Type = dtypes.int32) -> None:
        super().__init__()
        self.axis = axis
        self.output_type = _index_dtype(self.name, "output_type", output_type)

    def __call__(self, input: Tensor) -> Tensor:
        return wrap(search.position("Argmin", torch.argmin, input, self.axis, False)).astype(self.output_type)


class ArgMaxWithValue(Primitive):
    """The positions of the largest values along an axis, and then those values.

    Args:
        axis: the axis. The default is the first, unlike in `Argmax`.
        keep_dims: whether that axis stays, with size one.

    Inputs:
        input: a Tensor. Of equal values, the first counts.

    Outputs:
        The pair `(indices, values)`, both without that axis. The indices are int64. `ops.max` and `mint.max`
        have the other order.

    Examples:
        >>> indices, values = ops.ArgMaxWithValue(axis=1)(Tensor([[1, 7], [5, 2]]))
        >>> print(indices, values)
        [1 0] [7 5]
    """

    def __init__(self, axis: int = 0, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = axis
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return search.max(input, self.axis, self.keep_dims)[::-1]


class ArgMinWithValue(Primitive):
    """The positions of the smallest values, and then those values."""

    def __init__(self, axis: int = 0, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = axis
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return search.min(input, self.axis, self.keep_dims)[::-1]


class NonZero(Primitive):
    """The int64 coordinates of the non-zero elements, one row each."""

    def __call__(self, input: Tensor) -> Tensor:
        return search.argwhere(input)


class Sort(Primitive):
    """Sorts along an axis. Equal values keep their order, and NaN counts as the largest.

    Args:
        axis: the axis.
        descending: whether the largest comes first.

    Inputs:
        x: a Tensor.

    Outputs:
        The pair `(values, indices)`, both in the shape of `x`. The indices are the values' old positions, as
        int32.

    Examples:
        >>> print(*ops.Sort()(Tensor([30, 10, 20])))
        [10 20 30] [1 2 0]
    """

    def __init__(self, axis: int = -1, descending: bool = False) -> None:
        super().__init__()
        self.axis = axis
        self.descending = checks.flag(self.name, "descending", descending)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return sorting.sort(x, self.axis, self.descending)


class TopK(Primitive):
    """The `k` largest values along the last axis, with their positions.

    Args:
        sorted: has no effect; the largest always comes first, and of equal values the first.

    Inputs:
        input_x: a Tensor of shape `(..., n)`.
        k: how many to take, up to `n`.

    Outputs:
        The pair `(values, indices)`, both of shape `(..., k)`. The indices are int32.

    Examples:
        >>> print(*ops.TopK()(Tensor([3, 9, 1, 7]), 2))
        [9 7] [1 3]
    """

    def __init__(self, sorted: bool = True) -> None:
        super().__init__()
        self.sorted = checks.flag(self.name, "sorted", sorted)

    def __call__(self, input_x: Tensor, k: int) -> tuple[Tensor, Tensor]:
        return sorting.top_k(input_x, k, self.sorted)


class InTopK(Primitive):
    """Whether the class `x2[i]` is among the `k` best of the scores `x1[i]`."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = checks.integer("InTopK", "k", k)

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return sorting.intopk(x1, x2, self.k)


class GroupTopk(Primitive):
    """Zeroes in place all but the `k` best groups of each row. Only Ascend needs the table `idx_arr`."""

    def __call__(self, token: Tensor, idx_arr: Tensor, group_num: int, k: int, k_inner: int = 1) -> Tensor:
        return sorting.keep_top_groups(token, group_num, k, k_inner)


class SearchSorted(Primitive):
    """Where `values` go in the last axis to keep it sorted."""

    def __init__(self, dtype: Type = dtypes.int64, right: bool = False) -> None:
        super().__init__()
        self.dtype = _index_dtype("SearchSorted", "dtype", dtype)
        self.right = checks.flag(self.name, "right", right)

    def __call__(self, sorted_sequence: Tensor, values: Tensor, sorter: Tensor | None = None) -> Tensor:
        return search.searchsorted(sorted_sequence, values, right=self.right, sorter=sorter).astype(
            self.dtype
        )


class LowerBound(Primitive):
    """For each row, how many of its sorted elements are below each value."""

    def __init__(self, out_type: Type = dtypes.int32) -> None:
        super().__init__()
        self.out_type = _index_dtype("LowerBound", "out_type", out_type)

    def __call__(self, sorted_x: Tensor, values: Tensor) -> Tensor:
        return search.searchsorted(sorted_x, values).astype(self.out_type)


class UpperBound(Primitive):
    """For each row, how many of its sorted elements are not above each value."""

    def __init__(self, out_type: Type = dtypes.int32) -> None:
        super().__init__()
        self.out_type = _index_dtype("UpperBound", "out_type", out_type)

    def __call__(self, sorted_x: Tensor, values: Tensor) -> Tensor:
        return search.searchsorted(sorted_x, values, right=True).astype(self.out_type)


class Bucketize(Primitive):
    """The int32 number of boundaries that are not above each element."""

    def __init__(self, boundaries: Sequence[float]) -> None:
        super().__init__()
        self.boundaries = boundaries

    def __call__(self, input: Tensor) -> Tensor:
        return search.bucketize(input, self.boundaries, right=True)


class Unique(Primitive):
    """The distinct values in the order first seen, and the position among them of each element."""

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return counting.unique(input_x)


class UniqueWithPad(Primitive):
    """`Unique`, with the values filled up to the input's length with `pad_num`."""

    def __call__(self, x: Tensor, pad_num: Operand) -> tuple[Tensor, Tensor]:
        return counting.unique_with_pad(x, pad_num)


class UniqueConsecutive(Primitive):
    """One of each run of equal values, each element's run and the runs' lengths; 0 unless asked for."""

    def __init__(
        self, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
    ) -> None:
        super().__init__()
        self.return_inverse = checks.flag(self.name, "return_inverse", return_inverse)
        self.return_counts = checks.flag(self.name, "return_counts", return_counts)
        self.dim = dim

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, inverse, counts = counting.unique_consecutive(x, True, True, self.dim)
        return (
            values,
            inverse if self.return_inverse else Tensor(0),
            counts if self.return_counts else Tensor(0),
        )


class ListDiff(Primitive):
    """The elements of `x` that are not in `y`, and their positions."""

    def __init__(self, out_idx: Type = dtypes.int32) -> None:
        super().__init__()
        self.out_idx = _index_dtype("ListDiff", "out_idx", out_idx)

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return counting.list_difference(x, y, self.out_idx)


class Bincount(Primitive):
    """The totals of `weights` for each value below `size`. Empty weights count as ones."""

    def __call__(self, array: Tensor, size: int | Tensor, weights: Tensor) -> Tensor:
        return counting.bincount_below(array, size, weights)


class Histogram(Primitive):
    """Counts in equal bins from `min` to `max`, or over the whole range if the two are equal."""

    def __init__(self, bins: int = 100, min: float = 0.0, max: float = 0.0) -> None:
        super().__init__()
        self.bins = checks.integer("Histogram", "bins", bins, 1)
        self.min = min
        self.max = max

    def __call__(self, x: Tensor) -> Tensor:
        return counting.histc(x, self.bins, self.min, self.max)


class HistogramFixedWidth(Primitive):
    """Counts in equal bins over `range`. The outer bins also take the values beyond it."""

    def __init__(self, nbins: int, dtype: str = "int32") -> None:
        super().__init__()
        self.nbins = checks.integer("HistogramFixedWidth", "nbins", nbins, 1)
        self.dtype = dtype

    def __call__(self, x: Tensor, range: Tensor) -> Tensor:
        return counting.histogram_fixed_width(x, range, self.nbins, dtypes.as_dtype(self.dtype))


class ConfusionMatrix(Primitive):
    """How often each label, by row, met each prediction, by column."""

    def __init__(self, num_classes: int, dtype: str = "int32") -> None:
        super().__init__()
        self.num_classes = checks.integer("ConfusionMatrix", "num_classes", num_classes, 1)
        self.dtype = dtype

    def __call__(self, labels: Tensor, predictions: Tensor, weights: Tensor | None = None) -> Tensor:
        return counting.confusion_matrix(
            labels, predictions, weights, self.num_classes, dtypes.as_dtype(self.dtype)
        )
