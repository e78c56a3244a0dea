"""Rows: a tuple with an array, or a dict of arrays, for each column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zoospore._core import checks

Row = tuple[Any, ...]
Names = str | Sequence[str] | None


def as_value(item: Any, copy: bool = False) -> Any:
    if isinstance(item, dict):
        return {key: _as_entry(entry, copy) for key, entry in item.items()}
    array = np.asarray(item)
    return array.copy() if copy else array


def _as_entry(item: Any, copy: bool) -> Any:
    """A dict may hold any object; what is no array stays as it is."""
    try:
        value = as_value(item, copy)
    except ValueError:
        return item
    return item if isinstance(value, np.ndarray) and value.dtype == object else value


def as_row(item: Any, copy: bool = False) -> Row:
    return tuple([as_value(value, copy) for value in (item if isinstance(item, tuple) else (item,))])


def as_names(names: Names) -> list[str]:
    listed = [names] if isinstance(names, str) else [] if names is None else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"Columns are named by strings, but got {names!r}.")
    return listed


def positions(operator: str, names: Sequence[str], columns: list[str]) -> list[int]:
    return [columns.index(checks.one_of(operator, "a column", name, columns)) for name in names]


def replaced(old: Sequence[Any], places: list[int], new: Sequence[Any]) -> Row:
    """`old` with `new` at `places`. If their numbers differ, the new items come first."""
    if len(new) != len(places):
        return (*new, *(item for at, item in enumerate(old) if at not in places))
    items = list(old)
    for at, item in zip(places, new, strict=True):
        items[at] = item
    return tuple(items)


def failure(operator: str, error: Exception, file: str | None = None) -> RuntimeError:
    """What MindSpore raises for any error of a user's function."""
    where = "" if file is None else f" on the file {file!r}"
    return RuntimeError(f"For '{operator}', the function{where} raised {type(error).__name__}: {error}")


def called(operator: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        raise failure(operator, error) from error


def stacked(column: str, items: Sequence[Any]) -> Any:
    """One column of a batch."""
    first = items[0]
    if isinstance(first, dict):
        if any(not isinstance(item, dict) or item.keys() != first.keys() for item in items):
            raise RuntimeError(f"For 'batch', the dicts of column {column!r} differ in their keys.")
        return {key: stacked(f"{column}.{key}", [item[key] for item in items]) for key in first}
    if not isinstance(first, np.ndarray):
        return list(items)
    if len(shapes := {np.shape(item) for item in items}) > 1:
        raise RuntimeError(f"For 'batch', the rows of column {column!r} differ in shape: {sorted(shapes)}.")
    return np.array(items, order="C")


def padded(column: str, items: Sequence[Any], shape: Sequence[int | None] | None, fill: Any) -> Any:
    """A column of a batch, with each row padded or cut to `shape`. A None there is the longest row's size."""
    if isinstance(items[0], dict):
        return stacked(column, items)
    shape = [None] * items[0].ndim if shape is None else shape
    if any(item.ndim != len(shape) for item in items):
        raise RuntimeError(f"To be padded, each row of column {column!r} needs {len(shape)} dimensions.")
    sizes = [
        max(item.shape[axis] for item in items) if size in (None, -1) else size
        for axis, size in enumerate(shape)
    ]
    dtype = np.result_type(*{item.dtype for item in items})
    if dtype.kind in "SU":
        fill = np.array(fill or "", dtype.kind)
        dtype = np.result_type(dtype, fill.dtype)
    batch = np.full((len(items), *sizes), 0 if fill is None else fill, dtype)
    for at, item in enumerate(items):
        corner = tuple([slice(min(pair)) for pair in zip(item.shape, sizes, strict=True)])
        batch[at, ...][corner] = item[corner]
    return batch


def weight(item: Any) -> int:
    """About how many bytes a row, or what it is made from, takes."""
    if isinstance(item, np.ndarray):
        return item.nbytes + 100
    if isinstance(item, tuple | list | dict):
        return sum(map(weight, item.values() if isinstance(item, dict) else item)) + 60
    return len(item) + 50 if isinstance(item, str | bytes) else 30
