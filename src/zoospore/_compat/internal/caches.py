"""Primitives that keep tensors for later: the tables of embedding and attention caches, and stacks."""

from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._compat.internal.forms import primitive
from zoospore._core import checks
from zoospore._core.dtypes import Type, float32
from zoospore._core.holder import unwrap
from zoospore._eager.operators.shape import placing, writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "CacheSwapTable", "DynamicAssign", "KVCacheMgr", "PadAndShift", "StackDestroy", "StackInit", "StackPop",
    "StackPush", "UpdateCache",
]
# fmt: on

#: By their index.
_stacks: dict[int, list[Tensor]] = {}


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


class _OfStack(Primitive):
    def __init__(self, index: int = 1) -> None:
        super().__init__()
        self.index = checks.integer(self.name, "index", index)

    def _stack(self) -> list[Tensor]:
        if self.index not in _stacks:
            raise RuntimeError(f"For '{self.name}', there is no stack {self.index}. StackInit makes one.")
        return _stacks[self.index]


class StackInit(_OfStack):
    def __call__(self) -> None:
        _stacks[self.index] = []


class StackDestroy(_OfStack):
    def __call__(self) -> None:
        self._stack()
        del _stacks[self.index]


class StackPush(_OfStack):
    def __call__(self, input: Tensor) -> None:
        self._stack().append(ops.deepcopy(input))


class StackPop(_OfStack):
    def __init__(self, index: int = 1, shape: Sequence[int] = (1,), dtype: Type = float32) -> None:
        super().__init__(index)
        self.shape, self.dtype = checks.integers(self.name, "shape", shape, 0), dtype

    def __call__(self) -> Tensor:
        if not (stack := self._stack()):
            raise RuntimeError(f"For 'StackPop', stack {self.index} is empty.")
        if (top := (stack[-1].dtype, stack[-1].shape)) != (self.dtype, self.shape):
            raise ValueError(f"For 'StackPop', the top is {top}, not {(self.dtype, self.shape)}.")
        return stack.pop()
