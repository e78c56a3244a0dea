"""The arguments of a compiled call: which are inputs of the graph, and which select the graph."""

from __future__ import annotations

from types import MethodType
from typing import Any

from zoospore._core import devices, nested
from zoospore._eager.tensor.mutable import MutableFloat, MutableInt
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.policy import IMMUTABLE

_PLAIN = frozenset([Tensor])


class _Identity:
    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing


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
    return (leaf.__func__, _Identity(leaf.__self__)) if isinstance(leaf, MethodType) else _Identity(leaf)


class Arguments:
    __slots__ = ("args", "key", "kwargs", "leaves", "structure")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self.leaves: Any = args
        self.structure: nested.Structure = None
        if kwargs or not _PLAIN.issuperset(map(type, args)):
            self.leaves, self.structure = nested.flatten((args, kwargs))
        repeats = None
        if len(self.leaves) > 1 and len(set(map(id, self.leaves))) < len(self.leaves):
            first: dict[int, int] = {}
            repeats = tuple(
                first.setdefault(id(v), at) for at, v in enumerate(self.leaves) if isinstance(v, Tensor)
            )
        self.key = (self.structure, repeats, devices.current(), *map(key_of, self.leaves))

    def with_leaves(self, leaves: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        rebuilt: tuple[tuple[Any, ...], dict[str, Any]] = (
            (tuple(leaves), {}) if self.structure is None else nested.unflatten(self.structure, leaves)
        )
        return rebuilt


def containers_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The containers among the arguments, at any depth, in a fixed order."""
    found: list[Any] = []

    def visit(item: Any) -> Any:
        parts = nested.parts_of(item)
        if parts is not None and not isinstance(item, tuple):
            found.append(item)
        return parts

    nested.flatten((*args, *kwargs.values()), visit)
    return found
