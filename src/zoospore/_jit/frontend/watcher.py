"""Keeps track of the Python state that a trace depends on and changes.

Whatever is read from outside is noted with its first value, and becomes a guard. Whatever is written is
noted in a journal, so that it can be undone: after each side of a tensor condition, and after the trace.
Only the trace's own writes are undone, since other threads go on meanwhile.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import BuiltinMethodType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from zoospore._core.staging import GraphBreak
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.locations import (
    CONTAINERS,
    VIEWS,
    Appended,
    Contents,
    Global,
    Location,
    Variable,
    same,
)

Changes = dict[Location, Any]
#: Among the names of the attributes that were used of an object, these stand for all, and for which it is.
ALL_ATTRIBUTES, IDENTITY = "__dict__", "<identity>"
_UNTIL_THE_END = object()


@dataclass
class _Write:
    before: Any
    #: Not known for a location that the trace may write at any time from then on.
    after: Any = _UNTIL_THE_END


def _is_consumed_by_use(value: object) -> bool:
    """Neither a file, nor a weak proxy, whose class has the methods of an iterator."""
    return isinstance(value, Iterator) and hasattr(value, "__next__") and not hasattr(value, "write")


class Watcher:
    def __init__(self, guards: Changes, changing: Mapping[Location, str]) -> None:
        #: The first value of each outside location that was read.
        self.guards = guards
        #: Why a guard would never hold twice, for the locations of which that is known.
        self._changing = changing
        #: The outside locations that may have been written, and the attributes that surely were.
        self._writes: dict[Location, list[_Write]] = {}
        self._assigned: set[Location] = set()
        #: The locations whose first value may be used where the runtime does not see it.
        self.used_otherwise: set[Location] = set()
        self._journals: list[Changes] = []
        #: Objects made during the trace, with the journals that were open then; and those from outside.
        self._fresh: dict[int, tuple[object, Changes | None]] = {}
        self._outside: dict[int, object] = {}
        #: The outside containers at whose contents the trace has not looked yet, and the arrays that it has.
        self._unread: set[int] = set()
        #: Whether a break has left outside objects unknown, so that it is not safe to go on.
        self.is_incomplete = False
        self._appended: dict[Location, list[object]] = {}
        self._arrays: list[np.ndarray] = []
        #: The attributes that were used of each copy of an argument, by its id.
        self.uses: dict[int, set[str]] = {}
        #: The copy that holds each Tensor. To get at the real Tensor, a trace needs the real object.
        self.owners: dict[int, object] = {}

    @property
    def in_region(self) -> bool:
        return bool(self._journals)

    @property
    def depth(self) -> int:
        return len(self._journals)

    @property
    def _innermost(self) -> Changes | None:
        return self._journals[-1] if self._journals else None

    def mark_fresh(self, thing: object) -> None:
        if id(thing) not in self._outside:
            self._fresh.setdefault(id(thing), (thing, self._innermost))

    def is_fresh(self, thing: object) -> bool:
        return id(thing) in self._fresh

    def is_outside(self, thing: object) -> bool:
        return id(thing) in self._outside

    def is_shared(self, variable: Variable) -> bool:
        """Whether more than one function may set it."""
        return variable in self.guards or variable in self._writes or self.is_fresh(variable.owner)

    def writes_to(self, location: Location) -> bool:
        return location in self._writes

    def is_local(self, thing: object) -> bool:
        """Whether it was made in the innermost region."""
        return id(thing) in self._fresh and self._fresh[id(thing)][1] is self._innermost

    def met(self) -> dict[int, object]:
        """All the outside objects that the trace has had to do with, by id."""
        return self._outside | {id(place.owner): place.owner for place in (*self.guards, *self._writes)}

    def note_use(self, thing: object, name: str) -> None:
        if name == IDENTITY:
            thing = self.owners.get(id(thing), thing)
        if id(thing) in self.uses:
            self.uses[id(thing)].add(name)

    # Reads

    def watch(self, location: Location, is_seen: bool = False) -> None:
        """The graph depends on what this location holds now. `is_seen`: see `state_numbers`."""
        if not (is_seen or location in self._writes):
            self.used_otherwise.add(location)
        if location in self.guards or location in self._writes or self.is_fresh(location.owner):
            return
        if self._changing and location in self._changing:
            raise GraphBreak(self._changing[location])
        value = self.guards[location] = location.get()
        if isinstance(location, Contents):
            self._reach_all(value)
        else:
            self.meet(value)

    def meet(self, value: object) -> None:
        """`value` comes from outside the trace. If it is a container, nothing has looked into it yet."""
        if not (isinstance(value, CONTAINERS) or _is_consumed_by_use(value)):
            self.reach(value)
        elif id(value) not in self._outside and id(value) not in self._fresh:
            self._outside[id(value)] = value
            self._unread.add(id(value))

    def reach(self, value: object) -> None:
        """`value` comes from outside the trace, and the containers in it may be looked into."""
        if id(value) in self._outside:
            self.read(value)
        if id(value) in self._outside or id(value) in self._fresh or policy.is_constant(value):
            return
        self._outside[id(value)] = value
        if isinstance(value, tuple | frozenset):
            self._reach_all(value)
        elif isinstance(value, (*CONTAINERS, *VIEWS)) or _is_consumed_by_use(value):
            self._unread.add(id(value))
            self.read(value)
        elif isinstance(value, MethodType | BuiltinMethodType | MethodWrapperType):
            self.reach(value.__self__)

    def _reach_all(self, items: Iterable[object]) -> None:
        try:
            for item in items:
                self.reach(item)
        except GraphBreak:
            self.is_incomplete = True
            raise

    def read(self, value: object) -> None:
        """If `value` is an outside container, the graph depends on all that it holds."""
        if id(value) in self._unread:
            if not isinstance(value, (*CONTAINERS, *VIEWS)):
                raise GraphBreak("an iterator from outside the compiled function is used")
            self.watch(place := Contents(value))
            self._unread.discard(id(value))
            if appended := self._appended.pop(Appended(value), None):
                list.extend(place.owner, appended)
                self._log(place, self.guards[place], place.get())
            if isinstance(value, np.ndarray):
                self._arrays.append(value)

    def read_item(self, container: object, key: object) -> None:
        """Of a dict, the graph depends on this entry alone."""
        if id(container) in self._unread and type(container) is dict and type(key) is str:
            self.watch(Global(container, key), is_seen=True)
        else:
            self.read(container)

    # Writes

    def will_write(self, location: Location, surely: bool = False) -> None:
        """`surely`: it is about to be overwritten, so its old value may not matter."""
        if self._journals and not self.is_local(location.owner):
            self._journals[-1].setdefault(location, location.get())
        if self.is_fresh(location.owner):
            return
        if surely and not self._journals:
            self._assigned.add(location)
        else:
            self.watch(location)
        writes = self._writes.setdefault(location, [])
        if not writes or writes[-1].after is not _UNTIL_THE_END:
            writes.append(_Write(location.get()))

    @contextmanager
    def changing(self, things: Iterable[object]) -> Iterator[None]:
        """What happens to the containers among `things` during the block is the trace's doing."""
        containers = [thing for thing in things if isinstance(thing, CONTAINERS)]
        for container in containers:
            self.read(container)
            self.touch(container)
        arrays = [container for container in containers if isinstance(container, np.ndarray)]
        containers += [a for a in self._arrays if any(np.may_share_memory(a, given) for given in arrays)]
        places = (Contents(container) for container in containers if self.is_outside(container))
        before = {place: place.get() for place in places}
        try:
            yield
        finally:
            for place, old in before.items():
                if not same(new := place.get(), old):
                    self._log(place, old, new)
                    if self._journals:
                        self._journals[-1].setdefault(place, old)

    def append(self, container: object, item: object) -> bool:
        """Appends to an outside list without a guard on what it holds, if nothing has looked at that."""
        is_blind = type(container) is list and id(container) in self._unread and not self._journals
        if is_blind:
            self._appended.setdefault(Appended(container), []).append(item)
        return is_blind

    def _log(self, place: Contents, before: object, after: object) -> None:
        writes = self._writes.setdefault(place, [])
        if writes and same(writes[-1].after, before):
            writes[-1].after = after
        elif not writes or writes[-1].after is not _UNTIL_THE_END:
            writes.append(_Write(before, after))

    def touch(self, value: object) -> None:
        """A region has its hands on `value`, and might change it in any way."""
        if not self._journals or self.is_local(value) or self.is_outside(value):
            return
        if isinstance(value, CONTAINERS):
            if (location := Contents(value)) not in self._journals[-1]:
                self._journals[-1][location] = location.get()
        elif _is_consumed_by_use(value):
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
            journal = self._journals.pop()
            changes |= {place: now for place, old in journal.items() if not same(now := place.get(), old)}
            for place in reversed(changes):
                place.set(journal[place])
                if isinstance(place, Contents) and self.is_outside(place.owner):
                    self._log(place, changes[place], journal[place])

    @contextmanager
    def disowning(self) -> Iterator[None]:
        """What the block is the first to look at, and leaves changed, was changed by another's hand."""
        guarded, written = len(self.guards), len(self._writes)
        yield
        for place in list(itertools.islice(self._writes, written, None)):
            del self._writes[place]
        for place, value in list(itertools.islice(self.guards.items(), guarded, None)):
            if not same(place.get(), value):
                del self.guards[place]
                self._unread.update([id(place.owner)] if isinstance(place, Contents) else [])

    def undo(self) -> Changes:
        """Puts the outside state back as it was, and gives what the trace had made of it."""
        now = {place: place.get() for place in self._writes}
        changed = [place for place, writes in self._writes.items() if not same(now[place], writes[0].before)]
        for place in reversed(changed):
            for write in reversed(self._writes[place]):
                if isinstance(place, Contents):
                    after = now[place] if write.after is _UNTIL_THE_END else write.after
                    apply, values = place.edit(after, write.before)
                    apply(values)
                elif not same(place.get(), write.before):
                    place.set(write.before)
        kept = self._assigned.union(changed)
        appended = {place: tuple(items) for place, items in self._appended.items()}
        return {place: value for place, value in now.items() if place in kept} | appended
