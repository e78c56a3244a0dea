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
    """Marks a value as a variable of the graph, so that another value needs no new graph.

    Args:
        input_data: a number, a Tensor, or a tuple, list or dict of them.
        dynamic_len: may be True for a tuple or a list. With or without it a sequence may have any length, and
            each length is compiled once.

    Returns:
        An equal value, to pass to a compiled function.

    Examples:
        >>> same, before = ms.jit(lambda x, step: x), ms.compile_count()
        >>> results = [same(Tensor(1.0), ms.mutable(step)) for step in range(3)]
        >>> ms.compile_count() - before
        1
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
