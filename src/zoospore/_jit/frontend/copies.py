"""The copies that a trace gets of the objects among its arguments, and the replay of what it does to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from types import CellType, FunctionType

from zoospore._core.holder import Holder
from zoospore._jit.frontend import objects
from zoospore._jit.frontend.locations import UNBOUND, same
from zoospore._jit.frontend.results import Call
from zoospore._jit.frontend.watcher import Watcher


def _set_items(at: int, call: Call, new: tuple[objects.Keys, Sequence[object]]) -> None:
    objects.set_items(call.objects[at], *new)


def _set_attributes(at: int, names: Sequence[str], call: Call, new: Sequence[object]) -> None:
    objects.set_attributes(call.objects[at], zip(names, new, strict=True))


class _Contents(objects.Walk):
    """What the trace has made of some things."""

    def __init__(self, watcher: Watcher, things: Iterable[object]) -> None:
        super().__init__()
        self._watcher = watcher
        self.structure(tuple(things))

    def parts(self, thing: object) -> objects.Parts | None:
        is_open = objects.is_value(thing) or (self._watcher.is_fresh(thing) and objects.can_copy(type(thing)))
        return objects.parts_of(thing) if is_open else None


def _tensors_in_caches(watcher: Watcher, things: Iterable[object]) -> int:
    """How many lie in the lists or the objects that a record holds, as those of a cache's layers do."""
    records = filter(objects.is_record, _Contents(watcher, things).objects)
    held = (item for record in records for item in objects.attributes_of(record).values())
    stores = (item for item in held if not isinstance(item, Holder | tuple))
    return sum(isinstance(leaf, Holder) for leaf in _Contents(watcher, stores).leaves)


class Copies:
    def __init__(self) -> None:
        self.objects: Sequence[object] = ()
        self._before: list[tuple[tuple[objects.Keys, tuple[object, ...]], dict[str, object]]] = []
        self._cached = 0

    def starts_a_cache(self, watcher: Watcher, result: object) -> bool:
        """Whether the call fills an empty one, which it was given or returns."""
        return not self._cached and _tensors_in_caches(watcher, [result, *self.objects]) > 0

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
        self._cached = _tensors_in_caches(watcher, copies)

    def writes(self) -> Iterator[tuple[Callable[[Call, object], None], object]]:
        """What makes the same changes to the objects of a call, each with the value to give it."""
        for at, (copy, ((keys, items), old)) in enumerate(zip(self.objects, self._before, strict=True)):
            (new_keys, new_items), new = objects.items_of(copy), objects.attributes_of(copy)
            if not (same(new_items, items) and (isinstance(copy, FunctionType) or same(new_keys, keys))):
                yield partial(_set_items, at), (new_keys, new_items)
            names = [name for name in old | new if not same(old.get(name, UNBOUND), new.get(name, UNBOUND))]
            if names:
                yield partial(_set_attributes, at, names), tuple(new.get(name, UNBOUND) for name in names)
