"""The copies that a trace gets of the objects among its arguments, and the replay of what it does to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CellType, FunctionType
from typing import Any

from zoospore._core.holder import Holder
from zoospore._jit.frontend import objects
from zoospore._jit.frontend.locations import UNBOUND, same
from zoospore._jit.frontend.results import Call
from zoospore._jit.frontend.watcher import Watcher


def _set_items(at: int, call: Call, new: tuple[objects.Keys, Sequence[object]]) -> None:
    objects.set_items(call.objects[at], *new)


def _set_attributes(at: int, names: Sequence[str], call: Call, new: Sequence[object]) -> None:
    objects.set_attributes(call.objects[at], zip(names, new, strict=True))


class Copies:
    def __init__(self) -> None:
        self.objects: Sequence[object] = ()
        self._before: list[tuple[tuple[objects.Keys, tuple[object, ...]], dict[str, object]]] = []

    def hand_over(self, copies: Sequence[object], watcher: Watcher) -> None:
        self.objects = copies
        self._before = [(objects.items_of(copy), objects.attributes_of(copy)) for copy in copies]
        for copy in copies:
            watcher.mark_fresh(copy)
            watcher.mark_fresh(objects.own_dict(copy))
            watcher.uses[id(copy)] = set()
        for copy, ((_, items), attributes) in zip(copies, self._before, strict=True):
            watcher.reach(objects.keys_in(copy))
            held = items if isinstance(copy, CellType) else attributes.values()
            watcher.owners |= {id(value): copy for value in held if isinstance(value, Holder)}

    def writes(self) -> Iterator[tuple[Callable[[Call, Any], None], object]]:
        """What makes the same changes to the objects of a call, each with the value to give it."""
        for at, (copy, ((keys, items), old)) in enumerate(zip(self.objects, self._before, strict=True)):
            (new_keys, new_items), new = objects.items_of(copy), objects.attributes_of(copy)
            if not (same(new_items, items) and (isinstance(copy, FunctionType) or same(new_keys, keys))):
                yield partial(_set_items, at), (new_keys, new_items)
            names = [name for name in old | new if not same(old.get(name, UNBOUND), new.get(name, UNBOUND))]
            if names:
                yield partial(_set_attributes, at, names), tuple(new.get(name, UNBOUND) for name in names)
