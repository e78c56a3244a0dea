"""Places in Python's state that a traced function reads or writes."""

from __future__ import annotations

import operator
from collections import deque
from types import BuiltinMethodType, CellType, MethodType
from typing import Any

import numpy as np

CONTAINERS = (list, dict, set, deque, np.ndarray)
_BY_VALUE = (bool, int, str, bytes, range, MethodType, BuiltinMethodType)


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
    if isinstance(first, tuple):
        return len(first) == len(second) and (
            all(map(operator.is_, first, second)) or all(map(same, first, second))
        )
    if isinstance(first, float | complex | np.generic | slice):
        return repr(first) == repr(second)
    return isinstance(first, _BY_VALUE) and bool(first == second)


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
    def get(self) -> Any:
        return getattr(self.owner, self.name, UNBOUND)

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)


class Global(Location):
    def get(self) -> Any:
        return self.owner.get(self.name, UNBOUND)

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = value


class Variable(Location):
    """A local or closure variable, through its cell."""

    owner: CellType

    def get(self) -> Any:
        try:
            return self.owner.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: Any) -> None:
        self.owner.cell_contents = value
        if value is UNBOUND:
            del self.owner.cell_contents


class Contents(Location):
    """What a container holds, as a tuple: a dict's keys and then its values, or an array's bytes."""

    def __str__(self) -> str:
        return f"a {type(self.owner).__name__}"

    def get(self) -> tuple[Any, ...]:
        if isinstance(self.owner, np.ndarray):
            return (self.owner.tobytes(),)
        return (*self.owner, *self.owner.values()) if isinstance(self.owner, dict) else tuple(self.owner)

    def set(self, value: tuple[Any, ...]) -> None:
        owner = self.owner
        if isinstance(owner, np.ndarray):
            owner[...] = np.frombuffer(value[0], owner.dtype).reshape(owner.shape)
            return
        owner.clear()
        if isinstance(owner, dict):
            owner.update(dict(zip(value[: len(value) // 2], value[len(value) // 2 :], strict=True)))
        else:
            (owner.update if isinstance(owner, set) else owner.extend)(value)


def variables_of(closure: Any) -> list[Variable]:
    """The variables that a function closes over."""
    pairs = zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True)
    return [Variable(cell, name) for name, cell in pairs]
