"""Tuples, lists, dicts and dataclasses of values, taken apart into leaves and put together again."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

MAX_DEPTH = 100

#: None for a leaf; otherwise the container's type, its keys and the structures of its items.
Structure = tuple[type, tuple[Any, ...] | None, tuple[Any, ...]] | None
Parts = tuple[tuple[object, ...] | None, Iterable[object]]
CONTAINERS: set[type] = {tuple, list, dict, OrderedDict}


def parts_of(value: object) -> Parts | None:
    """The keys and items of a container; None for a leaf."""
    kind = type(value)
    if kind in CONTAINERS or (isinstance(value, tuple) and hasattr(kind, "_fields")):
        return (tuple(value), value.values()) if isinstance(value, dict) else (None, value)  # type: ignore[return-value]
    if dataclasses.is_dataclass(kind) and not isinstance(value, dict | list):
        names = vars(value) if hasattr(value, "__dict__") else [f.name for f in dataclasses.fields(kind)]
        return tuple(names), [getattr(value, name) for name in names]
    return None


# Not a closure: one that calls itself is a cycle, which would leave the leaves to the collector.
def _visit(
    item: object, depth: int, leaves: list[object], parts_of: Callable[[object], Parts | None]
) -> Structure:
    parts = parts_of(item)
    if parts is None:
        leaves.append(item)
        return None
    if depth > MAX_DEPTH:
        raise ValueError(f"Containers may be nested {MAX_DEPTH} deep at most, and may not hold themselves.")
    return type(item), parts[0], tuple([_visit(child, depth + 1, leaves, parts_of) for child in parts[1]])


def flatten(value: Any, parts_of: Callable[[Any], Any] = parts_of) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _visit(value, 0, leaves, parts_of)


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    return assemble(kind, keys, [_build(child, leaves) for child in children])


def assemble(kind: type, keys: tuple[Any, ...] | None, items: list[Any]) -> Any:
    """The inverse of `parts_of`."""
    if keys is None:
        return kind(items) if kind in CONTAINERS else kind(*items)
    if kind in CONTAINERS:
        return kind(zip(keys, items, strict=True))
    record: Any = object.__new__(kind)
    for key, item in zip(keys, items, strict=True):
        object.__setattr__(record, key, item)
    return record


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    leaves, structure = flatten(value)
    return unflatten(structure, map(function, leaves))
