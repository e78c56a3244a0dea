"""Reads and writes at indices."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.math import arithmetic, logic
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import indexing, placing, writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Gather(Primitive):
    """Picks slices along an axis by their indices, as an embedding picks rows.

    Args:
        batch_dims: how many leading axes the Tensor and the indices share. Along them, each sample has
            indices of its own.

    Inputs:
        input_params: the Tensor to pick from.
        input_indices: a Tensor of integers, of any shape. A negative one counts from the end.
        axis: the axis to pick along, which is not before `batch_dims`.

    Outputs:
        A Tensor in the shape of `input_params`, with `input_indices.shape[batch_dims:]` in place of that
        axis.

    Examples:
        >>> table = Tensor([[1, 2], [3, 4], [5, 6]])
        >>> print(ops.Gather()(table, Tensor([2, 0]), 0))
        [[5 6]
         [1 2]]
        >>> print(ops.Gather(batch_dims=1)(table, Tensor([1, 0, 1]), 1))
        [2 3 6]
    """

    def __init__(self, batch_dims: int = 0) -> None:
        super().__init__()
        self.batch_dims = checks.integer("Gather", "batch_dims", batch_dims)

    def __call__(self, input_params: Tensor, input_indices: Tensor, axis: int) -> Tensor:
        return indexing.gather(input_params, input_indices, axis, self.batch_dims)


class GatherD(Primitive):
    """One element along `dim` for each element of `index`."""

    def __call__(self, x: Tensor, dim: int, index: Tensor) -> Tensor:
        return indexing.gather_elements(x, dim, index)


class GatherNd(Primitive):
    """Picks elements or slices by their coordinates.

    Inputs:
        input_x: the Tensor to pick from.
        indices: integers of shape `(..., k)`. Each row holds coordinates on the first `k` axes of `input_x`,
            and none may be negative.

    Outputs:
        A Tensor of shape `indices.shape[:-1] + input_x.shape[k:]`.

    Examples:
        >>> x = Tensor([[1, 2], [3, 4]])
        >>> print(ops.GatherNd()(x, Tensor([[1, 0], [0, 1]])), ops.GatherNd()(x, Tensor([[1]])))
        [3 2] [[3 4]]
    """

    def __call__(self, input_x: Tensor, indices: Tensor) -> Tensor:
        return indexing.gather_nd(input_x, indices)


class EmbeddingLookup(Primitive):
    """Rows of the part of a table that starts at row `offset`; zeros for other rows."""

    def __call__(self, input_params: Tensor, input_indices: Tensor, offset: int) -> Tensor:
        return indexing.shard_lookup(input_params, input_indices, offset)


class SubAndFilter(Primitive):
    """The ids that lie in `[0, max_num)` once `offset` is subtracted, and their positions."""

    def __call__(self, input_x: Tensor, max_num: int, offset: int) -> tuple[Tensor, Tensor]:
        return indexing.shard_members(input_x, max_num, offset)


class MapUniform(Primitive):
    """Deals consecutive keys out to `group_num` groups in turn."""

    def __call__(self, input: Tensor, per_group_size: int, group_num: int) -> Tensor:
        return arithmetic.add(input % group_num * per_group_size, input // group_num)


class MaskedSelect(Primitive):
    """The elements where a mask holds."""

    def __call__(self, x: Tensor, mask: Tensor) -> Tensor:
        return logic.masked_select(x, mask)


class MaskedScatter(Primitive):
    """A copy with the elements of `source`, in order, where `mask` holds."""

    def __call__(self, input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return placing.masked_scatter(input, mask, source)


class IndexAdd(Primitive):
    """Adds slices to entries of an axis, in place."""

    def __init__(self, axis: int, use_lock: bool = True, check_index_bound: bool = True) -> None:
        super().__init__()
        self.axis = checks.integer("IndexAdd", "axis", axis)
        self.use_lock = checks.flag(self.name, "use_lock", use_lock)
        self.check_index_bound = checks.flag(self.name, "check_index_bound", check_index_bound)

    def __call__(self, x: Tensor, indices: Tensor, y: Tensor) -> Tensor:
        return placing.index_add_stored(x, indices, y, self.axis)


class IndexFill(Primitive):
    """A copy with one value in some entries of an axis."""

    def __call__(self, x: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
        return placing.index_fill(x, dim, index, value)


class IndexPut(Primitive):
    """A copy of `x1` with `x2` written or added at `indices`."""

    def __init__(self, accumulate: int = 0) -> None:
        super().__init__()
        self.accumulate = checks.one_of("IndexPut", "accumulate", accumulate, (0, 1))

    def __call__(self, x1: Tensor, x2: Tensor, indices: Sequence[Tensor]) -> Tensor:
        return placing.index_put(x1, indices, x2, self.accumulate == 1)


class InplaceUpdate(Primitive):
    """A copy, despite the name, with some rows replaced."""

    def __init__(self, indices: int | Sequence[int]) -> None:
        super().__init__()
        self.indices = checks.integers("InplaceUpdate", "indices", indices)

    def __call__(self, x: Tensor, input_v: Tensor) -> Tensor:
        return placing.with_rows(x, input_v, self.indices)


class InplaceAdd(Primitive):
    """A copy, despite the name, with values added to some rows."""

    def __init__(self, indices: int | Sequence[int]) -> None:
        super().__init__()
        self.indices = checks.integers("InplaceAdd", "indices", indices)

    def __call__(self, x: Tensor, input_v: Tensor) -> Tensor:
        return placing.with_rows_added(x, input_v, self.indices)


class InplaceSub(Primitive):
    """A copy, despite the name, with values subtracted from some rows."""

    def __init__(self, indices: int | Sequence[int]) -> None:
        super().__init__()
        self.indices = checks.integers("InplaceSub", "indices", indices)

    def __call__(self, x: Tensor, input_v: Tensor) -> Tensor:
        return placing.with_rows_subtracted(x, input_v, self.indices)


class InplaceUpdateV2(Primitive):
    """`InplaceUpdate` with the rows as an input."""

    def __call__(self, x: Tensor, indices: Any, v: Tensor) -> Tensor:
        return placing.with_rows(x, v, indices)


class CopyWithSlice(Primitive):
    """Overwrites a tensor, which may be a view."""

    def __call__(self, input_tensor: Tensor, input_value: Tensor) -> Tensor:
        return writes.copy_(input_tensor, input_value)


class TensorScatterElements(Primitive):
    """A copy with each update written or added at its own place along an axis."""

    def __init__(self, axis: int = 0, reduction: str = "none") -> None:
        super().__init__()
        self.axis = checks.integer("TensorScatterElements", "axis", axis)
        self.reduction = checks.one_of("TensorScatterElements", "reduction", reduction, ("none", "add"))

    def __call__(self, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return placing.tensor_scatter_elements(data, indices, updates, self.axis, self.reduction)


class ScatterAddWithAxis(Primitive):
    """A copy with each update added at its own place along an axis."""

    def __init__(self, axis: int = 0) -> None:
        super().__init__()
        self.axis = checks.integer("ScatterAddWithAxis", "axis", axis)

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return placing.tensor_scatter_elements(input_x, indices, updates, self.axis, "add")
