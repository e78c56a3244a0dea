"""Keeps track of the Python state that a trace depends on and changes.

Whatever is read from outside is noted with its first value, and becomes a guard. Whatever is written is
noted in a journal, so that it can be undone: after each side of a tensor condition, and after the trace.
"""

from __future__ import annotations

import dis
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import lru_cache
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from zoospore._compiler.frontend import policy
from zoospore._compiler.frontend.locations import (
    CONTAINERS,
    UNBOUND,
    Attribute,
    Contents,
    Global,
    Location,
    Variable,
    same,
    variables_of,
)
from zoospore._core.dtypes import Type
from zoospore._core.holder import Holder
from zoospore._core.staging import GraphBreak
from zoospore._rewrite import is_rewritten, nested_code

IMMUTABLE = (
    *(type(None), type(Ellipsis), type(NotImplemented), type(UNBOUND)),
    *(bool, int, float, complex, str, bytes, range, slice, Enum, Type, np.generic, np.dtype),
)
# Python calls a class's other special methods behind the rewriter's back, and their results matter.
_HARMLESS = re.compile(
    "__(call|(deep)?copy|del|dir|(get|set|del)(attr.*|item|state)|(post_)?init|new|reduce.*|repr|str)__"
)

Changes = dict[Location, Any]


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that the code mentions."""
    instructions = [instruction for each in nested_code(code) for instruction in dis.get_instructions(each)]
    return (
        frozenset(i.argval for i in instructions if i.opname.endswith("_GLOBAL")),
        frozenset(i.argval for i in instructions if i.opname.endswith(("_ATTR", "_METHOD"))),
    )


@lru_cache(maxsize=4096)
def _special_methods(kind: type) -> list[FunctionType]:
    members = {name: member for base in kind.__mro__[::-1] for name, member in vars(base).items()}
    return [
        member
        for name, member in members.items()
        if name.startswith("__") and not _HARMLESS.fullmatch(name) and isinstance(member, FunctionType)
        if policy.is_users(member)
        or (name in ("__iter__", "__len__", "__contains__") and policy.is_traced(member))
    ]


class Watcher:
    def __init__(self) -> None:
        #: The first value of each outside location that was read.
        self.guards: Changes = {}
        #: The first value of each outside location that may have been written, and the attributes that were.
        self._initial: Changes = {}
        self._assigned: set[Location] = set()
        self._journals: list[Changes] = []
        #: Objects made during the trace, with the journals that were open then; and those from outside.
        self._fresh: dict[int, tuple[Any, Changes | None]] = {}
        self._outside: dict[int, Any] = {}
        self._scanned: set[tuple[int, int]] = set()

    @property
    def in_region(self) -> bool:
        return bool(self._journals)

    @property
    def depth(self) -> int:
        return len(self._journals)

    @property
    def _innermost(self) -> Changes | None:
        return self._journals[-1] if self._journals else None

    def mark_fresh(self, thing: Any) -> None:
        if id(thing) not in self._outside:
            self._fresh.setdefault(id(thing), (thing, self._innermost))

    def is_fresh(self, thing: Any) -> bool:
        return id(thing) in self._fresh

    def is_outside(self, thing: Any) -> bool:
        return id(thing) in self._outside

    def is_shared(self, variable: Variable) -> bool:
        """Whether more than one function may set it."""
        return variable in self._initial or self.is_fresh(variable.owner)

    def is_local(self, thing: Any) -> bool:
        """Whether it was made in the innermost region."""
        return id(thing) in self._fresh and self._fresh[id(thing)][1] is self._innermost

    def watch(self, location: Location) -> None:
        """The graph depends on what this location holds now."""
        if location not in self._initial and not self.is_fresh(location.owner):
            value = self.guards[location] = self._initial[location] = location.get()
            self.reach(value)

    def reach(self, value: Any) -> None:
        """`value` comes from outside the trace."""
        if isinstance(value, IMMUTABLE) or id(value) in self._outside or id(value) in self._fresh:
            return
        self._outside[id(value)] = value
        if isinstance(value, tuple | frozenset):
            for item in value:
                self.reach(item)
        elif isinstance(value, CONTAINERS):
            self.watch(Contents(value))
        elif isinstance(value, Iterator) and not hasattr(value, "write"):
            raise GraphBreak("an iterator from outside the compiled function is used")
        elif isinstance(value, MethodType | BuiltinMethodType | MethodWrapperType):
            self.reach(value.__self__)
        elif not isinstance(value, Holder):
            kind: type = type(value)
            for method in _special_methods(kind):
                self.scan(method, value)

    def enter(self, function: FunctionType) -> list[Any]:
        """Watches the globals, closure and defaults of a function about to run; gives their values."""
        places = [
            *(Global(function.__globals__, name) for name in sorted(_names(function.__code__)[0])),
            *variables_of(function),
        ]
        for place in places:
            self.watch(place)
        self.reach((function.__defaults__, *(function.__kwdefaults__ or {}).values()))
        return [place.get() for place in places]

    def scan(self, function: FunctionType, *arguments: Any) -> None:
        """For code that runs without being rewritten: watches every attribute that it could be reading."""
        names = sorted(_names(function.__code__)[1])
        pending = [*arguments, *(self.enter(function) if policy.is_users(function) else ())]
        while pending:
            thing = pending.pop()
            if isinstance(thing, IMMUTABLE) or (id(function), id(thing)) in self._scanned:
                continue
            self._scanned.add((id(function), id(thing)))
            method = thing.__func__ if isinstance(thing, MethodType) else thing
            if (
                isinstance(method, FunctionType)
                and policy.is_users(method)
                and not is_rewritten(method.__code__)
            ):
                self.scan(method, getattr(thing, "__self__", None), *arguments)
            elif callable(thing) and not isinstance(thing, type | ModuleType) and policy.is_impure(thing):
                raise GraphBreak(f"{policy.describe(thing)} is called, whose result no guard can cover")
            elif isinstance(thing, tuple | list | dict):
                pending += thing.values() if isinstance(thing, dict) else thing
            elif not isinstance(thing, (Holder, *CONTAINERS)):
                for place in (Attribute(thing, name) for name in names if policy.is_stored(thing, name)):
                    if policy.has_state(thing):
                        self.watch(place)
                    pending.append(place.get())

    def will_write(self, location: Location, surely: bool = False) -> None:
        """`surely`: it is about to be overwritten, so its old value may not matter."""
        if self._journals and not self.is_local(location.owner):
            self._journals[-1].setdefault(location, location.get())
        if not surely or self._journals:
            self.watch(location)
        elif not self.is_fresh(location.owner):
            self._initial.setdefault(location, location.get())
            self._assigned.add(location)

    def touch(self, value: Any) -> None:
        """A region has its hands on `value`, and might change it in any way."""
        if self.is_local(value):
            return
        if isinstance(value, CONTAINERS):
            if (location := Contents(value)) not in self._journals[-1]:
                self._journals[-1][location] = location.get()
        elif isinstance(value, Iterator) and not hasattr(value, "write"):
            raise GraphBreak("an iterator is advanced under a tensor condition")

    def note(self, location: Location) -> None:
        """Journals a location that needs no guard."""
        if self._journals:
            self._journals[-1].setdefault(location, location.get())

    @contextmanager
    def region(self, variables: list[Variable]) -> Iterator[Changes]:
        """Undoes what the block changes, and leaves those changes in the dict that it yields."""
        changes: Changes = {}
        self._journals.append({variable: variable.get() for variable in variables})
        try:
            yield changes
        finally:
            changes |= _undo(self._journals.pop(), set())

    def undo(self) -> Changes:
        """Puts the outside state back as it was, and gives what the trace had made of it."""
        return _undo(self._initial, self._assigned)


def _undo(journal: Changes, assigned: set[Location]) -> Changes:
    now = {location: location.get() for location in journal}
    changed = [location for location, value in now.items() if not same(value, journal[location])]
    for location in reversed(changed):
        location.set(journal[location])
    return {location: value for location, value in now.items() if location in assigned} | {
        c: now[c] for c in changed
    }
