"""Python's operations on tuples and lists, as Primitives. None changes its argument.

A trace rewrites them like a program's own code. Unlike in Python, two Tensors are the same item if their
shapes and all their elements are equal.
"""

import math
from collections.abc import Sequence
from typing import TypeVar, cast

from zoospore import ops
from zoospore._compat.internal.forms import primitive
from zoospore._core import checks
from zoospore._core.dtypes import Type, float32
from zoospore._core.holder import unwrap
from zoospore._eager.tensor.tensor import Tensor

# fmt: off
__all__ = [
    "InSequence", "ListAppend", "ListAppendAndInsertGrad", "ListInsert", "ListToTensor", "SequenceAdd",
    "SequenceAddN", "SequenceAddOffset", "SequenceConcat", "SequenceCount", "SequenceIndex", "SequenceMax",
    "SequenceMin", "SequenceMul", "SequenceSlice", "SequenceSliceGrad", "SequenceSliceSetItem",
    "SequenceStack", "SequenceUnstack", "SequenceZerosLike", "ShapeMulGrad", "TensorToList", "TensorToScalar",
    "TupleToTensor", "list_equal", "list_greater_equal", "list_greater_than", "list_le", "list_lt",
    "make_range", "sequence_len", "shape_mul", "tuple_equal", "tuple_greater_equal", "tuple_greater_than",
    "tuple_le", "tuple_lt",
]
# fmt: on

_T = TypeVar("_T")
Item = Tensor | float


def items_of(operator: str, sequence: Sequence[_T]) -> list[_T]:
    """A new list with the items of a tuple or list."""
    if not isinstance(sequence, tuple | list):
        raise TypeError(f"For '{operator}', expected a tuple or list, but got {type(sequence).__name__}.")
    return list(sequence)


def like(sequence: Sequence[object], items: list[_T]) -> Sequence[_T]:
    return items if isinstance(sequence, list) else tuple(items)


def _same(first: object, second: object) -> bool:
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return first.shape == second.shape and bool((first == second).all())
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(_same(a, b) for a, b in zip(first, second, strict=True))
    return bool(first == second)


def _zeros(item: object) -> object:
    if isinstance(item, tuple | list):
        return like(item, [_zeros(each) for each in item])
    if isinstance(item, Tensor):
        return ops.zeros_like(item)
    return False if isinstance(item, bool) else 0 if isinstance(item, int) else 0.0


@primitive
def sequence_len(x: Sequence[object]) -> int:
    return len(items_of("sequence_len", x))


@primitive
def make_range(start: int, limit: int | None = None, delta: int = 1) -> tuple[int, ...]:
    return tuple(range(start) if limit is None else range(start, limit, delta))


@primitive
def ListAppend(input_data: Sequence[Item], target: Item) -> Sequence[Item]:
    return like(input_data, [*items_of("ListAppend", input_data), target])


@primitive
def ListInsert(input_data: Sequence[Item], index: int, target: Item) -> Sequence[Item]:
    items = items_of("ListInsert", input_data)
    return like(input_data, [*items[:index], target, *items[index:]])


@primitive
def ListAppendAndInsertGrad(input_data: Sequence[Item], index: int) -> Sequence[Item]:
    """All items but one."""
    items = items_of("ListAppendAndInsertGrad", input_data)
    items.pop(index)
    return like(input_data, items)


@primitive
def SequenceAdd(x: Sequence[Item], y: Sequence[Item]) -> Sequence[Item]:
    return like(x, items_of("SequenceAdd", x) + items_of("SequenceAdd", y))


@primitive
def SequenceAddOffset(x: Sequence[Item], y: Sequence[Item]) -> tuple[int, int]:
    """Where each of the two starts in their sum."""
    items_of("SequenceAddOffset", y)
    return 0, len(items_of("SequenceAddOffset", x))


@primitive
def SequenceMul(sequence: Sequence[Item], scalar: int) -> Sequence[Item]:
    return like(sequence, items_of("SequenceMul", sequence) * checks.integer("SequenceMul", "scalar", scalar))


@primitive
def SequenceSlice(sequence: Sequence[Item], start: int, stop: int, step: int) -> Sequence[Item]:
    return like(sequence, items_of("SequenceSlice", sequence)[start:stop:step])


def _with_slice(sequence: Sequence[_T], part: slice, target: Sequence[_T]) -> Sequence[_T]:
    items = items_of("SequenceSliceSetItem", sequence)
    items[part] = items_of("SequenceSliceSetItem", target)
    return like(sequence, items)


@primitive
def SequenceSliceSetItem(
    sequence: Sequence[Item], target: Sequence[Item], start: int, stop: int, step: int
) -> Sequence[Item]:
    return _with_slice(sequence, slice(start, stop, step), target)


@primitive
def SequenceSliceGrad(dy: Sequence[Item], x: Sequence[Item], start: int, stop: int, step: int) -> object:
    """Zeros like `x`, with `dy` in the slice."""
    return _with_slice(cast(Sequence[Item], _zeros(x)), slice(start, stop, step), dy)


@primitive
def SequenceZerosLike(sequence: Sequence[Item]) -> object:
    return like(sequence, [_zeros(item) for item in items_of("SequenceZerosLike", sequence)])


@primitive
def InSequence(target: Item, sequence: Sequence[Item]) -> bool:
    return any(_same(item, target) for item in items_of("InSequence", sequence))


@primitive
def SequenceCount(sequence: Sequence[Item], target: Item) -> int:
    return sum([int(_same(item, target)) for item in items_of("SequenceCount", sequence)])


@primitive
def SequenceIndex(
    sequence: Sequence[Item], target: Item, start: int | None = None, end: int | None = None
) -> int:
    items = items_of("SequenceIndex", sequence)
    for position in range(len(items))[start:end]:
        if _same(items[position], target):
            return position
    raise ValueError("For 'SequenceIndex', the target is not in the sequence.")


@primitive
def SequenceMax(sequence: Sequence[float]) -> float:
    return max(items_of("SequenceMax", sequence))


@primitive
def SequenceMin(sequence: Sequence[float]) -> float:
    return min(items_of("SequenceMin", sequence))


@primitive
def SequenceAddN(sequence: Sequence[float]) -> float:
    items = items_of("SequenceAddN", sequence)
    if not items:
        raise ValueError("For 'SequenceAddN', there must be at least one item.")
    return sum(items[1:], items[0])


@primitive
def shape_mul(input_data: Sequence[int]) -> int:
    return math.prod(items_of("shape_mul", input_data))


@primitive
def ShapeMulGrad(input_data: Sequence[int], dout: int) -> tuple[int, ...]:
    sizes = items_of("ShapeMulGrad", input_data)
    return tuple([math.prod(sizes[:at] + sizes[at + 1 :]) * dout for at in range(len(sizes))])


@primitive
def tuple_equal(x: Sequence[Item], y: Sequence[Item]) -> bool:
    return _same(items_of("tuple_equal", x), items_of("tuple_equal", y))


def _precedes(operator: str, x: Sequence[float], y: Sequence[float], if_equal: bool) -> bool:
    first, second = items_of(operator, x), items_of(operator, y)
    for a, b in zip(first, second, strict=False):
        if a != b:
            return bool(a < b)
    return if_equal if len(first) == len(second) else len(first) < len(second)


@primitive
def tuple_lt(x: Sequence[float], y: Sequence[float]) -> bool:
    return _precedes("tuple_lt", x, y, False)


@primitive
def tuple_le(x: Sequence[float], y: Sequence[float]) -> bool:
    return _precedes("tuple_le", x, y, True)


@primitive
def tuple_greater_than(x: Sequence[float], y: Sequence[float]) -> bool:
    return _precedes("tuple_greater_than", y, x, False)


@primitive
def tuple_greater_equal(x: Sequence[float], y: Sequence[float]) -> bool:
    return _precedes("tuple_greater_equal", y, x, True)


list_equal, list_lt, list_le = tuple_equal, tuple_lt, tuple_le
list_greater_than, list_greater_equal = tuple_greater_than, tuple_greater_equal


@primitive
def TupleToTensor(x: Sequence[float], dtype: Type | None = float32) -> Tensor:
    return Tensor(items_of("TupleToTensor", x), dtype)


ListToTensor = TupleToTensor


@primitive
def TensorToList(x: Tensor) -> list[float]:
    checks.rank("TensorToList", unwrap("TensorToList", x), 1)
    return [element.item() for element in x]


@primitive
def TensorToScalar(x: Tensor) -> object:
    unwrap("TensorToScalar", x)
    return x.item()


class SequenceStack(ops.Stack):
    pass


class SequenceUnstack(ops.Unstack):
    pass


class SequenceConcat(ops.Concat):
    pass
