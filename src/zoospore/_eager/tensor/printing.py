"""The `repr` of a Tensor, in MindSpore's layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import dtypes

_EDGE = 3
_LONGEST_PLAIN_VECTOR = 1000


def _element(value: Any, dtype: dtypes.Type, alone: bool) -> str:
    if dtype._python is complex:
        return f"{value.real:g}{value.imag:+g}j"
    if dtype._python is not float:
        return str(value) if alone or dtype._python is int else f"{value!s:>5}"
    if alone or dtype is dtypes.bfloat16:
        return f"{float(value):g}"
    return f"{float(value):11.4e}" if dtype is dtypes.float16 else f"{float(value):15.8e}"


def _lay_out(cells: NDArray[Any], elided: tuple[bool, ...], depth: int, per_line: int) -> str:
    if cells.ndim > 1:
        rows, indent = [_lay_out(row, elided[1:], depth + 1, per_line) for row in cells], "\n" + " " * depth
        if not elided[0]:
            return "[" + f",{indent}".join(rows) + "]"
        return "[" + f",{indent}".join([*rows[:_EDGE], f"...{indent}{rows[_EDGE]}", *rows[_EDGE + 1 :]]) + "]"
    if elided[0]:
        return f"[{', '.join(cells[:_EDGE])} ... {', '.join(cells[_EDGE:])}]"
    lines = [", ".join(cells[at : at + per_line]) for at in range(0, len(cells), per_line)]
    return "[" + ", \n ".join(lines) + ("" if len(cells) % per_line else "\n ") + "]"


def _values(array: NDArray[Any], dtype: dtypes.Type) -> str:
    if not array.ndim:
        return _element(array.item(), dtype, True)
    if not array.size:
        return ""
    longest = _LONGEST_PLAIN_VECTOR if array.ndim == 1 else 2 * _EDGE
    elided = tuple(size > longest for size in array.shape)
    for axis in np.flatnonzero(elided):
        array = array.take([*range(_EDGE), *range(-_EDGE, 0)], int(axis))
    texts = [_element(value, dtype, False) for value in array.ravel().tolist()]
    width = 0 if dtype._python is complex else max(map(len, texts))
    cells = np.array([text.rjust(width) for text in texts], object).reshape(array.shape)
    return _lay_out(cells, elided, 1, 24 if dtype._python is int else 12)


def describe(array: NDArray[Any], dtype: dtypes.Type, shape: tuple[int, ...]) -> str:
    gap = "\n" if array.ndim > 1 else " "
    return f"Tensor(shape={list(shape)}, dtype={dtype}, value={gap}{_values(array, dtype)})"
