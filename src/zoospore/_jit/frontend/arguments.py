"""The arguments of a compiled call: which are inputs of the graph, and which select the graph.

Containers, and objects that are data, are matched by their structure, and a trace gets copies of them.
Anything else is matched by identity, and what the trace reads of it is guarded.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from types import FunctionType
from typing import cast

import numpy as np

from zoospore._core import devices, nested
from zoospore._eager.tensor.mutable import MutableFloat, MutableInt
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import objects, policy
from zoospore._jit.frontend.objects import Identity
from zoospore._jit.frontend.policy import IMMUTABLE
from zoospore._jit.frontend.usage import Summary, Usage, usage_of
from zoospore._jit.frontend.watcher import IDENTITY, Watcher

_PLAIN = frozenset([Tensor])
#: An object with more attributes than this, and no Tensor among them, is taken for a configuration.
_MOST_ATTRIBUTES = 32
#: Nor is one data that leads to more values than this: every call would compare them all.
_MOST_VALUES = 1024
#: An attribute that no trace has used is not matched if it leads to more than this.
_MOST_UNUSED = 64


def is_input(leaf: object) -> bool:
    """A Parameter, or a Tensor with attributes of its own, is captured by identity instead."""
    return (type(leaf) is Tensor and not leaf.__dict__) or isinstance(leaf, MutableInt | MutableFloat)


def key_of(leaf: object) -> object:
    if type(leaf) is Tensor and not leaf.__dict__:
        payload = leaf._data
        return payload.shape, payload.stride(), payload.dtype, payload.is_cpu or payload.device
    if isinstance(leaf, MutableInt | MutableFloat):
        return type(leaf)
    if isinstance(leaf, IMMUTABLE):
        return type(leaf), leaf if isinstance(leaf, int | str) else repr(leaf)
    return Identity(leaf)


def parts_of(thing: object) -> objects.Parts:
    """Those by which a container or an object that is data is matched."""
    usage = None if type(thing) in nested.CONTAINERS else usage_of(type(thing))
    return objects.parts_of(thing, usage.left_out if usage else ())


def _is_data(thing: object) -> bool:
    if isinstance(thing, FunctionType):
        return policy.is_traced(thing) and "<" in thing.__code__.co_qualname
    if usage_of(type(thing)) is None:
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
        if self._allowance is not None:
            self._allowance -= 1
            if self._allowance < 0:
                raise _NoData
        if type(thing) is Tensor:
            return None
        is_container = type(thing) in nested.CONTAINERS or objects.is_value(thing)
        return (
            parts_of(thing) if id(thing) not in self._pinned and (is_container or _is_data(thing)) else None
        )

    def structure(self, thing: object, depth: int = 0) -> nested.Structure:
        if self._allowance is not None or usage_of(type(thing)) is None or _is_always_data(thing):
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

    def __init__(self, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self.args, self.kwargs = args, kwargs
        #: The ids of the objects that would be data, had the trace not needed those very ones.
        self._pinned: frozenset[int] = frozenset()
        #: What the trace met elsewhere, by id, that a later call might give it as one of `objects`.
        self.strangers: dict[int, object] = {}
        self.key = self._take_apart()

    def _take_apart(self) -> tuple[object, ...]:
        self.leaves: Sequence[object] = self.args
        #: The containers and objects that a trace gets copies of.
        self.objects: Sequence[object] = ()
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

    def with_leaves(self, leaves: list[object]) -> tuple[tuple[object, ...], dict[str, object], list[object]]:
        """Copies of `args`, `kwargs` and `objects`."""
        if self.structure is None:
            return tuple(leaves), {}, []
        positional, (_, names, named) = self.structure[2]
        copies = objects.blanks_like(self.objects)
        built = objects.build((tuple, None, (positional, *named)), leaves, copies)
        args, *values = cast(Sequence[tuple[object, ...]], built)
        return args, dict(zip(names, values, strict=True)), copies

    def _records(self) -> list[tuple[int, object, Usage]]:
        """The objects that may go without some attributes, with their positions."""
        usages = ((at, thing, usage_of(type(thing))) for at, thing in enumerate(self.objects))
        return [(at, thing, usage) for at, thing, usage in usages if usage and objects.is_record(thing)]

    def _again(self, pinned: Collection[int] = ()) -> None:
        self._pinned = self._pinned.union(pinned)
        self._take_apart()
        # The key is the one that the next call will look up, which knows nothing of what is pinned.
        self.key = Arguments(self.args, self.kwargs).key

    def leave_out_what_varies(self) -> None:
        """Comes before a trace."""
        records = self._records()
        before = {usage: usage.left_out for _, _, usage in records}
        for _, thing, usage in records:
            usage.before_trace(_summaries(usage.unused(thing)))
        if any(usage.left_out != names for usage, names in before.items()):
            self._again()

    def were_misjudged(self, copies: Sequence[object], watcher: Watcher) -> bool:
        """Comes after a trace: whether they had to be taken apart in another way, and traced again."""
        if not copies:
            return False
        met, uses, records = watcher.met(), [watcher.uses[id(copy)] for copy in copies], self._records()
        before = {usage: usage.left_out for _, _, usage in records}
        for at, thing, usage in records:
            usage.add_uses(thing, uses[at])
        for _, thing, usage in records:
            usage.after_trace(_summaries(usage.unused(thing)))
        pairs = zip(self.objects, uses, strict=True)
        pinned = {id(thing) for thing, used in pairs if id(thing) in met or IDENTITY in used}
        # A function cannot be copied without the cells of its closure.
        functions = (thing for thing in self.objects if isinstance(thing, FunctionType))
        pinned |= {id(each) for each in functions if not pinned.isdisjoint(map(id, each.__closure__ or ()))}
        if pinned or any(usage.left_out != names for usage, names in before.items()):
            self._again(pinned)
            return True
        kinds = set(map(type, self.objects))
        self.strangers = {key: thing for key, thing in met.items() if type(thing) in kinds}
        return False


def _summaries(attributes: dict[str, object]) -> dict[str, Summary]:
    def summary(value: Arguments) -> Summary:
        # A guard compares every element of an array, and none can cover an iterator.
        sizes = (leaf.size if isinstance(leaf, np.ndarray) else 1 for leaf in value.leaves)
        has_iterator = any(isinstance(leaf, Iterator) for leaf in value.leaves)
        return Summary(hash(value.key), has_iterator or sum(sizes) > _MOST_UNUSED)

    return {name: summary(Arguments((value,), {})) for name, value in attributes.items()}
