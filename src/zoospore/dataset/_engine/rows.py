"""Rows: a tuple with a value for each column. That is an array if it can be, and else any Python object."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore.dataset import _checks

Row = tuple[Any, ...]
Names = str | Sequence[str] | None

_IMMUTABLE = frozenset({str, bytes, int, float, bool, NoneType})
_SEQUENCES = (list, tuple)


def copied(item: Any) -> Any:
    """A copy that no write to `item` reaches. An object that equals only itself has none, and is shared."""
    kind: type[object] = type(item)
    if kind is np.ndarray and not item.dtype.hasobject:
        return item.copy()
    if kind is dict:
        return {key: copied(entry) for key, entry in item.items()}
    if kind is list or kind is tuple:
        return kind(item if _IMMUTABLE.issuperset(map(type, item)) else map(copied, item))
    if kind in _IMMUTABLE or kind.__eq__ is object.__eq__:
        return item
    try:
        return deepcopy(item)
    except (TypeError, RuntimeError):
        # It holds something like a lock or an open file.
        return item


def _starts_with_mapping(item: object) -> bool:
    """NumPy would make an array of the keys of any mapping but a dict."""
    while isinstance(item, _SEQUENCES) and item:
        item = item[0]
    return type(item) not in _IMMUTABLE and not isinstance(item, np.generic) and isinstance(item, Mapping)


def as_value(item: Any, copy: bool = False) -> Any:
    """An array of numbers or strings, or else the object as it is."""
    kind = type(item)
    if kind is np.ndarray and not item.dtype.hasobject:
        return item.copy() if copy else item
    if kind in _IMMUTABLE or not (kind is dict or kind is np.ndarray or _starts_with_mapping(item)):
        try:
            array = np.asarray(item)
        except ValueError:
            # Its parts differ in shape.
            array = None
        if array is not None and not array.dtype.hasobject:
            return array.copy() if copy and kind not in _IMMUTABLE and kind is not list else array
    return copied(item) if copy else item


def as_entry(item: object) -> object:
    """An entry of a dict, when it leaves the pipeline or joins a batch: an array, if that alters nothing."""
    if type(item) is np.ndarray:
        return item
    value = as_value(item)
    if isinstance(item, _SEQUENCES) and isinstance(value, np.ndarray) and value.dtype.kind in "SU":
        kind = str if value.dtype.kind == "U" else bytes
        if not all(isinstance(part, kind | np.ndarray) for part in np.array(item, object).flat):
            return item
    return value


def shape_of(value: object) -> tuple[int, ...]:
    return value.shape if isinstance(value, np.ndarray) else ()


def dtype_of(value: object) -> np.dtype[np.generic]:
    return value.dtype if isinstance(value, np.ndarray) else np.dtype(object)


def as_row(item: Any, copy: bool = False) -> Row:
    return tuple([as_value(value, copy) for value in (item if isinstance(item, tuple) else (item,))])


def as_names(names: Names) -> list[str]:
    listed = [] if names is None else [names] if isinstance(names, str | Number) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"Columns are named by strings, but got {names!r}.")
    if "" in listed or len(set(listed)) < len(listed):
        raise _checks.PipelineError(f"Columns need distinct names that are not empty, but got {names!r}.")
    return listed


def positions(operator: str, names: Sequence[str], columns: list[str]) -> list[int]:
    return [columns.index(_checks.column(operator, name, columns)) for name in names]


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


def _check_kinds(column: str, items: Sequence[NDArray[np.generic]], dtype: np.dtype[np.generic]) -> None:
    """NumPy would spell out the numbers among strings."""
    if dtype.kind in "SU" and any(item.dtype.kind not in "SU" and item.size for item in items):
        raise RuntimeError(
            f"For 'batch', column {column!r} holds strings in some rows and numbers in others."
        )


def _all_are(kind: type | tuple[type, ...], items: Sequence[object]) -> bool:
    return all(issubclass(found, kind) for found in set(map(type, items)))


def stacked(column: str, items: Sequence[Any]) -> Any:
    """One column of a batch: arrays give an array, dicts a dict of batches, and other objects a list."""
    if _all_are((np.ndarray, np.generic), items):
        if len(shapes := {item.shape for item in items}) > 1:
            raise RuntimeError(
                f"For 'batch', the rows of column {column!r} differ in shape: {sorted(shapes)}."
            )
        batch = np.array(items, order="C")
        _check_kinds(column, items, batch.dtype)
        return batch
    if _all_are(Mapping, items):
        if any(item.keys() != items[0].keys() for item in items):
            raise RuntimeError(f"For 'batch', the dicts of column {column!r} differ in their keys.")
        return {key: stacked(f"{column}.{key}", [as_entry(item[key]) for item in items]) for key in items[0]}
    # Beside other objects, a number, a string or an empty list is given as the source gave it.
    return [
        item.tolist() if isinstance(item, np.ndarray) and not (item.ndim and item.size) else item
        for item in items
    ]


def padded(column: str, items: Sequence[Any], shape: Sequence[int | None] | None, fill: Any) -> Any:
    """A column of a batch, with each row padded or cut to `shape`. A None there is the longest row's size."""
    if not _all_are((np.ndarray, np.generic), items):
        if shape is not None or fill is not None:
            raise RuntimeError(f"Column {column!r} holds Python objects, which cannot be padded.")
        return stacked(column, items)
    shape = [None] * items[0].ndim if shape is None else shape
    if any(item.ndim != len(shape) for item in items):
        raise RuntimeError(f"To be padded, each row of column {column!r} needs {len(shape)} dimensions.")
    sizes = [
        max(item.shape[axis] for item in items) if size in (None, -1) else size
        for axis, size in enumerate(shape)
    ]
    # An empty list has become float64, which says nothing of the column.
    dtype = np.result_type(*{item.dtype for item in items if item.size} or {items[0].dtype})
    _check_kinds(column, items, dtype)
    if fill and any(item.size for item in items) and isinstance(fill, str | bytes) != (dtype.kind in "SU"):
        raise RuntimeError(f"Column {column!r} holds {dtype.name}, which cannot be padded with {fill!r}.")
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
