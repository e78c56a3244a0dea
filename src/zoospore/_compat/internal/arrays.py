"""Array operators that `ops` does not list: other forms of public ones, and those of embedding caches."""

from collections.abc import Sequence

import torch

from zoospore import mint, ops
from zoospore._compat.internal.forms import primitive
from zoospore._compat.internal.sequences import items_of
from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import moves, placing, slicing, writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "ArgminV2", "CacheSwapTable", "ConcatOffsetV1", "DynamicAssign", "DynamicBroadcastTo",
    "DynamicResizeNearestNeighbor", "DynamicStitch", "KVCacheMgr", "PadAndShift", "RangeV2", "SparseGatherV2",
    "TensorCopySlices", "TransShape", "TypeAs", "Unsqueeze", "UpdateCache",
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
def DynamicAssign(variable: Tensor, value: Tensor) -> Tensor:
    """`variable` takes the values and the shape of `value`."""
    return variable.assign_value(ops.cast(value, variable.dtype))


def _write_rows(table: Tensor, indices: Tensor, rows: Tensor, is_wanted: Tensor) -> None:
    """The other updates go to one spare row."""
    extended = ops.cat([table, table.new_zeros((1, *table.shape[1:]))])
    places = mint.where(is_wanted, indices, table.shape[0]).reshape(-1)
    writes.copy_(table, placing.with_rows(extended, rows.reshape(-1, *table.shape[1:]), places)[:-1])


@primitive
def UpdateCache(input_x: Tensor, indices: Tensor, updates: Tensor, max_num: int) -> Tensor:
    """Replaces rows in place, but for indices outside `[0, max_num)`. The result means nothing."""
    _write_rows(input_x, indices, updates, (indices >= 0) & (indices < max_num))
    return input_x.new_zeros((1,))


@primitive
def CacheSwapTable(cache_table: Tensor, swap_cache_idx: Tensor, miss_value: Tensor) -> Tensor:
    """Replaces rows in place and gives the old ones; zeros for a negative index, which is skipped."""
    old = ops.EmbeddingLookup()(cache_table, swap_cache_idx, 0)
    _write_rows(cache_table, swap_cache_idx, miss_value, swap_cache_idx >= 0)
    return old


@primitive
def PadAndShift(input_x: Tensor, cum_sum_arr: Tensor, shift_idx: int) -> Tensor:
    """-1 up to the last of the offsets `cum_sum_arr`, with the start of `input_x` in part `shift_idx`."""
    offsets = checks.integers("PadAndShift", "cum_sum_arr", cum_sum_arr, 0)
    part = checks.integer("PadAndShift", "shift_idx", shift_idx, 0)
    if part >= len(offsets) - 1:
        raise ValueError(f"For 'PadAndShift', {len(offsets)} offsets have no part {part}.")
    start, end = offsets[part : part + 2]
    return ops.pad(ops.narrow(input_x, 0, 0, end - start), (start, offsets[-1] - end), value=-1)


@primitive
def KVCacheMgr(past: Tensor, cur: Tensor, index: Tensor) -> Tensor:
    """Writes one step of each sample into `past`, of shape (batch, heads, steps, width)."""
    checks.rank("KVCacheMgr", unwrap("KVCacheMgr", past), 4)
    return placing.scatter_(past, 2, index.reshape(-1, 1, 1, 1).broadcast_to(cur.shape), cur)
