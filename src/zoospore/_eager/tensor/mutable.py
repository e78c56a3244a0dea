"""`mutable`: arguments whose values may change without a recompile, and that take gradients."""

from typing import Any

import numpy as np

from zoospore._core import nested, staging
from zoospore._core.holder import Holder, WeakScalar


class MutableInt(int):
    """An int that a compiled function takes at run time."""


class MutableFloat(float):
    """A float that a compiled function takes at run time."""


class MutableTuple(tuple[Any, ...]):
    pass


class MutableList(list[Any]):
    pass


class MutableDict(dict[Any, Any]):
    pass


_MARKED: dict[type, type] = {
    int: MutableInt,
    float: MutableFloat,
    tuple: MutableTuple,
    list: MutableList,
    dict: MutableDict,
}
nested.CONTAINERS.update([MutableTuple, MutableList, MutableDict])


def is_mutable(value: object) -> bool:
    if isinstance(value, WeakScalar):
        return value.is_mutable
    return isinstance(value, MutableInt | MutableFloat | MutableTuple | MutableList | MutableDict)


def mutable(input_data: Any, dynamic_len: bool = False) -> Any:
    """Marks a number, or a tuple, list or dict of numbers and Tensors, as a variable of the graph.

    A sequence may have any length, with or without `dynamic_len`; each length is compiled once.
    """
    if not isinstance(dynamic_len, bool) or (dynamic_len and not isinstance(input_data, tuple | list)):
        raise TypeError("For 'mutable', 'dynamic_len' must be a bool, and True only for a tuple or a list.")

    def mark(leaf: Any) -> Any:
        # MindSpore's graphs make Python's numbers of NumPy's.
        leaf = leaf.item() if isinstance(leaf, np.number) and staging.in_graph_mode() else leaf
        if isinstance(leaf, Holder) and vars(leaf).get("const_arg"):
            del vars(leaf)["const_arg"]
        if not isinstance(leaf, Holder | int | float):
            raise TypeError(f"For 'mutable', expected Tensors and numbers, but got {type(leaf).__name__}.")
        return _MARKED[type(leaf)](leaf) if type(leaf) in _MARKED else leaf

    marked = nested.map_leaves(mark, tuple(input_data) if isinstance(input_data, tuple) else input_data)
    return _MARKED[type(marked)](marked) if type(marked) in _MARKED else marked
