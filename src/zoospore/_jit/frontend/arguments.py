"""The arguments of a compiled call: which are inputs of the graph, and which select the graph.

Containers, and objects that are data, are matched by their structure, and a trace gets copies of them.
Anything else is matched by identity, and what the trace reads of it is guarded.
"""

from __future__ import annotations

import dataclasses
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from types import CellType, FunctionType
from typing import Any

import numpy as np

from zoospore._core import devices, nested
from zoospore._eager.tensor.mutable import MutableFloat, MutableInt
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import objects, policy
from zoospore._jit.frontend.objects import Identity
from zoospore._jit.frontend.policy import IMMUTABLE
from zoospore._jit.frontend.watcher import ALL_ATTRIBUTES, IDENTITY, Watcher

_PLAIN = frozenset([Tensor])
_CALLS = FunctionType, partial
#: An object with more attributes than this, and no Tensor among them, is taken for a configuration.
_MOST_ATTRIBUTES = 32
#: Nor is one data that leads to more Python values than this: every call would compare them all.
_MOST_VALUES = 1024


def is_input(leaf: Any) -> bool:
    """A Parameter, or a Tensor with attributes of its own, is captured by identity instead."""
    return (type(leaf) is Tensor and not leaf.__dict__) or isinstance(leaf, MutableInt | MutableFloat)


def key_of(leaf: Any) -> Any:
    if type(leaf) is Tensor and not leaf.__dict__:
        payload = leaf._data
        return payload.shape, payload.stride(), payload.dtype, payload.is_cpu or payload.device
    if isinstance(leaf, MutableInt | MutableFloat):
        return type(leaf)
    if isinstance(leaf, IMMUTABLE):
        return type(leaf), leaf if isinstance(leaf, int | str) else repr(leaf)
    return Identity(leaf)


class _Usage:
    """What is known of a class whose instances may be data."""

    def __init__(self) -> None:
        #: The attributes that traces have used, and the hashes of the values that they found in the others.
        self.used: set[str] = set()
        self.unused: defaultdict[str, set[int]] | None = None
        #: Those that vary and that no trace has used, such as a batch's file names. Copies go without them.
        self.left_out: frozenset[str] = frozenset()


_usages = weakref.WeakKeyDictionary[type, _Usage | None]()


def _usage(kind: type) -> _Usage | None:
    """None if its instances are never data."""
    if kind not in _usages:
        is_plain = kind in (FunctionType, CellType) or not (
            policy.hides_state(kind)
            or hasattr(kind, "__del__")
            or issubclass(kind, IMMUTABLE)
            or any(policy.is_ours(base) and not dataclasses.is_dataclass(base) for base in kind.__mro__)
        )
        _usages[kind] = _Usage() if is_plain and objects.can_copy(kind) else None
    return _usages[kind]


def parts_of(thing: object) -> objects.Parts:
    """Those by which a container or an object that is data is matched."""
    usage = _usages.get(type(thing))
    return objects.parts_of(thing, usage.left_out if usage else ())


def _is_data(thing: object) -> bool:
    if isinstance(thing, FunctionType):
        return policy.is_traced(thing) and "<" in thing.__code__.co_qualname
    if _usage(type(thing)) is None:
        return False
    attributes = objects.own_dict(thing)
    is_small = len(attributes) <= _MOST_ATTRIBUTES or Tensor in map(type, attributes.values())
    return attributes is not thing and (is_small or dataclasses.is_dataclass(thing))


class _NoData(Exception):
    pass


class _Walk(objects.Walk):
    def __init__(self, pinned: Collection[int]) -> None:
        super().__init__()
        self._pinned = pinned
        #: How many more values the outermost object may lead to; None outside one.
        self._allowance: int | None = None

    def parts(self, thing: object) -> objects.Parts | None:
        if type(thing) is Tensor:
            return None
        if self._allowance is not None:
            # The guard of an array compares every element.
            self._allowance -= thing.size if isinstance(thing, np.ndarray) else 1
            if self._allowance < 0 or isinstance(thing, Iterator):
                raise _NoData
        is_container = type(thing) in nested.CONTAINERS or objects.is_value(thing)
        return (
            parts_of(thing) if id(thing) not in self._pinned and (is_container or _is_data(thing)) else None
        )

    def structure(self, thing: object, depth: int = 0) -> nested.Structure:
        if self._allowance is not None or _usage(type(thing)) is None or _is_always_data(thing):
            return super().structure(thing, depth)
        leaves, met, self._allowance = len(self.leaves), len(self.objects), _MOST_VALUES
        try:
            return super().structure(thing, depth)
        except (_NoData, ValueError):
            for abandoned in self.objects[met:]:
                del self.positions[id(abandoned)]
            self.leaves[leaves:], self.objects[met:] = [thing], []
            return None
        finally:
            self._allowance = None


def _is_always_data(thing: object) -> bool:
    return type(thing) in nested.CONTAINERS or dataclasses.is_dataclass(thing)


class Arguments:
    """A trace may find that they have to be taken apart in another way, and then changes them."""

    __slots__ = ("_pinned", "args", "key", "kwargs", "leaves", "objects", "strangers", "structure")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        #: The ids of the objects that would be data, had the trace not needed those very ones.
        self._pinned: frozenset[int] = frozenset()
        #: What the trace met elsewhere, by id, that a later call might give it as one of `objects`.
        self.strangers: dict[int, object] = {}
        self.key = self._take_apart()

    def _take_apart(self) -> tuple[Any, ...]:
        self.leaves: Any = self.args
        #: The containers and objects that a trace gets copies of.
        self.objects: Sequence[Any] = ()
        self.structure: nested.Structure = None
        if self.kwargs or not _PLAIN.issuperset(map(type, self.args)):
            walk = _Walk(self._pinned)
            positional = walk.structure(self.args)
            named = dict, tuple(self.kwargs), tuple(map(walk.structure, self.kwargs.values()))
            self.structure = tuple, None, (positional, named)
            self.leaves, self.objects = walk.leaves, walk.objects
        repeats = None
        if len(self.leaves) > 1 and len(set(map(id, self.leaves))) < len(self.leaves):
            first: dict[int, int] = {}
            repeats = tuple(
                first.setdefault(id(v), at) for at, v in enumerate(self.leaves) if isinstance(v, Tensor)
            )
        return (self.structure, repeats, devices.current(), *map(key_of, self.leaves))

    def with_leaves(self, leaves: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any], list[Any]]:
        """Copies of `args`, `kwargs` and `objects`."""
        if self.structure is None:
            return tuple(leaves), {}, []
        positional, (_, names, named) = self.structure[2]
        copies = objects.blanks_like(self.objects)
        args, *values = objects.build((tuple, None, (positional, *named)), leaves, copies)
        return args, dict(zip(names, values, strict=True)), copies

    def _records(self) -> Iterator[tuple[int, _Usage, dict[str, int]]]:
        """The objects that may go without some attributes, each with the hashes of the unused ones."""
        for at, thing in enumerate(self.objects):
            if (usage := _usage(type(thing))) and not _is_always_data(thing) and type(thing) not in _CALLS:
                attributes = objects.attributes_of(thing)
                unused = set(attributes) - usage.used - usage.left_out
                yield at, usage, {name: hash(Arguments((attributes[name],), {}).key) for name in unused}

    def _again(self, pinned: Collection[int] = ()) -> None:
        self._pinned = self._pinned.union(pinned)
        self._take_apart()
        # The key is the one that the next call will look up, which knows nothing of what is pinned.
        self.key = Arguments(self.args, self.kwargs).key

    def leave_out_what_varies(self) -> None:
        """Comes before a trace."""
        news = [
            (usage, name)
            for _, usage, hashes in self._records()
            for name, found in hashes.items()
            if usage.unused is not None and found not in usage.unused[name]
        ]
        for usage, name in news:
            usage.left_out |= {name}
        if news:
            self._again()

    def were_misjudged(self, copies: Sequence[object], watcher: Watcher) -> bool:
        """Comes after a trace: whether it needed more than the copies had, and has to be made again."""
        met, lacked = watcher.met() if copies else {}, False
        uses = [watcher.uses[id(copy)] for copy in copies]
        for at, usage, hashes in list(self._records()) if copies else ():
            original, used = self.objects[at], uses[at]
            usage.used |= used.union(objects.attributes_of(original) if ALL_ATTRIBUTES in used else ())
            usage.unused = usage.unused or defaultdict(set)
            for name, found in hashes.items():
                usage.unused[name].add(found)
            if needed := usage.left_out if ALL_ATTRIBUTES in used else usage.left_out & used:
                usage.used |= needed
                usage.left_out, lacked = usage.left_out - needed, True
        pairs = zip(self.objects, uses, strict=False)
        needed_ids = {id(thing) for thing, used in pairs if id(thing) in met or IDENTITY in used}
        # A function cannot be made without the cells of its closure.
        pinned = needed_ids.union(
            id(thing)
            for thing in self.objects
            if isinstance(thing, FunctionType) and not needed_ids.isdisjoint(map(id, thing.__closure__ or ()))
        )
        if lacked or pinned:
            self._again(pinned)
        kinds = set(map(type, self.objects))
        self.strangers = {key: thing for key, thing in met.items() if type(thing) in kinds}
        return lacked or bool(pinned)
