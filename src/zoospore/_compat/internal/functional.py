"""The instances of Primitives in `ops.functional` through which MindSpore's parser says plain Python."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TypeVar

from zoospore._compat.internal import scalars, sequences
from zoospore._compat.internal.forms import primitive
from zoospore._compat.internal.sequences import items_of, like
from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "array_to_scalar", "bool_and", "bool_eq", "bool_not", "bool_or", "dict_getitem", "dict_setitem",
    "in_dict", "is_", "is_not", "list_equal", "list_getitem", "list_len", "list_setitem", "make_dict",
    "make_slice", "not_in_dict", "reduced_shape", "scalar_add", "scalar_bool", "scalar_div", "scalar_eq",
    "scalar_floordiv", "scalar_ge", "scalar_gt", "scalar_le", "scalar_log", "scalar_lt", "scalar_max",
    "scalar_min", "scalar_mod", "scalar_mul", "scalar_ne", "scalar_pow", "scalar_sub", "scalar_uadd",
    "scalar_usub", "string_concat", "string_eq", "switch", "switch_layer", "tuple_div", "tuple_equal",
    "tuple_getitem", "tuple_reversed", "tuple_setitem",
]
# fmt: on

_K = TypeVar("_K")
_T = TypeVar("_T")


def _instance(function: Callable[..., object]) -> Primitive:
    return primitive(function)()


scalar_add = string_concat = scalars.ScalarAdd()
scalar_sub, scalar_mul, scalar_pow = scalars.ScalarSub(), scalars.ScalarMul(), scalars.ScalarPow()
scalar_div, scalar_floordiv, scalar_mod = scalars.ScalarDiv(), scalars.ScalarFloorDiv(), scalars.ScalarMod()
scalar_uadd, scalar_usub, scalar_log = scalars.ScalarUadd(), scalars.ScalarUsub(), scalars.ScalarLog()
scalar_max, scalar_min = scalars.ScalarMax(), scalars.ScalarMin()
scalar_eq = bool_eq = string_eq = scalars.ScalarEq()
scalar_gt, scalar_ge = scalars.ScalarGt(), scalars.ScalarGe()
scalar_lt, scalar_le = scalars.ScalarLt(), scalars.ScalarLe()
scalar_bool, bool_not = scalars.ScalarBool(), scalars.bool_not()
tuple_equal = list_equal = sequences.tuple_equal()
list_len, array_to_scalar = sequences.sequence_len(), sequences.TensorToScalar()


@_instance
def scalar_ne(x: float, y: float) -> bool:
    return x != y


@_instance
def bool_and(x: bool, y: bool) -> bool:
    return x and y


@_instance
def bool_or(x: bool, y: bool) -> bool:
    return x or y


@_instance
def is_(x: object, y: object) -> bool:
    return x is y


@_instance
def is_not(x: object, y: object) -> bool:
    return x is not y


@_instance
def switch(condition: Tensor | bool, if_true: _T, if_false: _T) -> _T:
    return if_true if condition else if_false


@_instance
def tuple_getitem(sequence: Sequence[_T], index: int) -> _T:
    return sequence[index]


@_instance
def switch_layer(index: int, branches: Sequence[_T]) -> _T:
    return branches[index]


@_instance
def tuple_setitem(sequence: Sequence[_T], index: int, value: _T) -> Sequence[_T]:
    items = items_of("tuple_setitem", sequence)
    items[index] = value
    return like(sequence, items)


list_getitem = dict_getitem = tuple_getitem
list_setitem = tuple_setitem


@_instance
def tuple_reversed(sequence: Sequence[_T]) -> Sequence[_T]:
    return like(sequence, items_of("tuple_reversed", sequence)[::-1])


@_instance
def tuple_div(x: Sequence[int], y: Sequence[int]) -> tuple[int, ...]:
    """The exact quotients of two shapes."""
    sizes, divisors = checks.integers("tuple_div", "x", x), checks.integers("tuple_div", "y", y)
    if len(sizes) != len(divisors) or any(not b or a % b for a, b in zip(sizes, divisors, strict=True)):
        raise ValueError(f"For 'tuple_div', {divisors} does not divide {sizes} item by item.")
    return tuple([a // b for a, b in zip(sizes, divisors, strict=True)])


@_instance
def reduced_shape(shape: Sequence[int], axis: int | Sequence[int]) -> tuple[int, ...]:
    """The shape of a reduction that keeps its axes."""
    axes = checks.axes("reduced_shape", axis, len(shape))
    return tuple([1 if at in axes else size for at, size in enumerate(shape)])


@_instance
def make_slice(start: int | None, stop: int | None, step: int | None) -> slice:
    return slice(start, stop, step)


@_instance
def make_dict(keys: Sequence[_K], values: Sequence[_T]) -> dict[_K, _T]:
    return dict(zip(keys, values, strict=True))


@_instance
def dict_setitem(mapping: Mapping[_K, _T], key: _K, value: _T) -> dict[_K, _T]:
    return {**mapping, key: value}


@_instance
def in_dict(key: object, mapping: Container[object]) -> bool:
    return key in mapping


@_instance
def not_in_dict(key: object, mapping: Container[object]) -> bool:
    return key not in mapping
