"""Places in Python's state that a traced function reads or writes."""

from __future__ import annotations

import itertools
import operator
from array import array
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from types import BuiltinMethodType, CellType, MappingProxyType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from zoospore._core.holder import Holder
from zoospore._jit.tracing.symbols import is_traced_number, number_of

CONTAINERS = (list, dict, OrderedDict, defaultdict, set, deque, np.ndarray, bytearray, array)
#: These show what another container holds.
VIEWS: tuple[type, ...] = (
    MappingProxyType,
    *(
        type(view)
        for table in (dict[str, int](), OrderedDict[str, int]())
        for view in (table.keys(), table.values(), table.items())
    ),
)
_BY_VALUE = (bool, int, str, bytes, range, MethodType, BuiltinMethodType, MethodWrapperType)


class _Unbound:
    def __repr__(self) -> str:
        return "UNBOUND"


#: What a location holds when it has no value.
UNBOUND = _Unbound()


def same(first: Any, second: Any) -> bool:
    """Whether a program can do the same with both: the same object, or equal immutable values."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if is_traced_number(first):
        return number_of(first) is number_of(second)
    if isinstance(first, tuple):
        return len(first) == len(second) and (
            all(map(operator.is_, first, second)) or all(map(same, first, second))
        )
    if isinstance(first, float | complex | np.generic | slice):
        return repr(first) == repr(second)
    return isinstance(first, _BY_VALUE) and bool(first == second)


def without_tensors(value: object) -> object:
    """What a guard compares of a value. A Tensor may be another on each call."""
    if isinstance(value, tuple):
        return tuple(map(without_tensors, value))
    return Holder if isinstance(value, Holder) and not value._is_state else value


class Location:
    """Two locations are equal if they have the same owner, by identity, and the same name."""

    def __init__(self, owner: Any, name: str = "") -> None:
        self.owner, self.name = owner, name

    def __hash__(self) -> int:
        return hash((id(self.owner), self.name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and other.owner is self.owner and other.name == self.name

    def __str__(self) -> str:
        return f"'{self.name}'"

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: Any) -> None:
        raise NotImplementedError


class Attribute(Location):
    def get(self) -> object:
        return getattr(self.owner, self.name, UNBOUND)

    def set(self, value: object) -> None:
        if value is UNBOUND:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)


class Global(Location):
    def get(self) -> object:
        return self.owner.get(self.name, UNBOUND)

    def set(self, value: object) -> None:
        if value is UNBOUND:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = value


class Variable(Location):
    """A local or closure variable, through its cell."""

    owner: CellType

    def get(self) -> object:
        try:
            return self.owner.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: object) -> None:
        self.owner.cell_contents = value
        if value is UNBOUND:
            del self.owner.cell_contents


class Appended(Location):
    """The end of a list, which is only ever set: to the items that are to follow."""

    def set(self, value: Sequence[object]) -> None:
        list.extend(self.owner, value)


#: A function that changes a container, and the values to give it.
Edit = tuple[Callable[[Sequence[object]], None], tuple[object, ...]]


class Contents(Location):
    """What a container holds, as a tuple: a dict's keys and then its values, or an array's bytes.

    A subclass's own methods are passed over: what else they read and write has locations of its own.
    """

    def __init__(self, owner: object) -> None:
        super().__init__(owner)
        self._base: Any = next(kind for kind in type(owner).__mro__ if kind in CONTAINERS or kind in VIEWS)

    def __str__(self) -> str:
        return f"a {type(self.owner).__name__}"

    def get(self) -> tuple[object, ...]:
        owner, base = self.owner, self._base
        if base is np.ndarray:
            values = tuple(owner.flat) if owner.dtype == object else owner.tobytes()
            return values, owner.shape, owner.dtype.str
        if base is OrderedDict and type(owner) is not OrderedDict:
            keys = tuple(base.__iter__(owner))
            return (*keys, *map(dict.__getitem__, itertools.repeat(owner), keys))
        if isinstance(owner, dict | MappingProxyType):
            return (*base.keys(owner), *base.values(owner))
        return tuple(base.__iter__(owner))

    def set(self, value: Sequence[Any]) -> None:
        owner, base = self.owner, self._base
        if base is np.ndarray:
            owner.shape = value[1]
            owner.flat = value[0] if owner.dtype == object else np.frombuffer(value[0], owner.dtype)
        elif isinstance(owner, dict):
            base.clear(owner)
            self._store(value)
        elif base is set:
            set.intersection_update(owner, value)
            set.update(owner, value)
        else:
            self._splice(0, base.__len__(owner), value)

    def edit(self, old: tuple[object, ...], new: tuple[object, ...]) -> Edit:
        """The least change from `old` to `new`, so that it keeps what other threads write meanwhile."""
        if self._base is np.ndarray:
            return self.set, new
        if self._base is set:
            gone = set(old).difference(new)
            return lambda added: self._exchange(gone, added), tuple(set(new).difference(old))
        if isinstance(self.owner, dict):
            return self._edit_keys(_as_dict(old), _as_dict(new)) or (self.set, new)
        start = _common(old, new)
        end = _common(old[start:][::-1], new[start:][::-1])
        return lambda added: self._splice(start, len(old) - end, added), new[start : len(new) - end]

    def _edit_keys(self, old: dict[object, object], new: dict[object, object]) -> Edit | None:
        """None if the keys change their order, or if one stands for another Tensor on each call."""
        in_place = [*(key for key in old if key in new), *(key for key in new if key not in old)]
        if not all(map(operator.is_, in_place, new)) or any(isinstance(key, Holder) for key in old):
            return None
        gone = [key for key in old if key not in new]
        changed = {key: value for key, value in new.items() if not same(old.get(key, UNBOUND), value)}

        def apply(entries: Sequence[object]) -> None:
            for key in gone:
                self._base.pop(self.owner, key, None)
            self._store(entries)

        return apply, (*changed, *changed.values())

    def _store(self, entries: Sequence[object]) -> None:
        for key, item in _as_dict(entries).items():
            self._base.__setitem__(self.owner, key, item)

    def _exchange(self, gone: Collection[object], added: Sequence[object]) -> None:
        set.difference_update(self.owner, gone)
        set.update(self.owner, added)

    def _splice(self, start: int, stop: int, items: Sequence[object]) -> None:
        if self._base is list:
            list.__setitem__(self.owner, slice(start, stop), items)
            return
        for _ in range(start, stop):
            self._base.__delitem__(self.owner, start)
        for position, item in enumerate(items, start):
            self._base.insert(self.owner, position, item)


def _as_dict(entries: Sequence[object]) -> dict[object, object]:
    return dict(zip(entries[: len(entries) // 2], entries[len(entries) // 2 :], strict=True))


def _common(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items both start with."""
    return sum(itertools.takewhile(bool, map(same, first, second)))


def variables_of(closure: Callable[..., object]) -> list[Variable]:
    """The variables that a function closes over."""
    pairs = zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True)
    return [Variable(cell, name) for name, cell in pairs]
