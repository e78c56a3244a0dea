"""Python objects taken apart into leaves and made again, with what they share and with their cycles.

A structure is that of `nested`. Only tuples and bound methods have no identity to keep. Every other thing
that is taken apart is an *object*: its items come first among its parts, and then its attributes.
"""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from zoospore._core import nested
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.locations import CONTAINERS, UNBOUND, Global, Variable

#: A built-in class or its instance, whose methods follow from a `_Layout` that only the run time knows.
Native = Any
Keys = tuple[object, ...] | None
Parts = tuple[Keys, Collection[object]]
#: The attribute in which an object keeps its compiled functions. It is no part of the object's state.
COMPILED = "_zoospore_compiled"
_BASES = (object, SimpleNamespace, list, dict, OrderedDict, defaultdict, set, deque, partial)


class Identity:
    """Equal to another for the same object."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.thing is self.thing


class Again:
    """The kind of a structure that stands for an earlier object. Its one key is that object's position."""


class _Layout(NamedTuple):
    base: Native
    slots: tuple[str, ...] = ()
    has_dict: bool = False


_layouts = weakref.WeakKeyDictionary[type, _Layout | None](
    {FunctionType: _Layout(FunctionType, has_dict=True), CellType: _Layout(CellType)}
)


def _layout(kind: type) -> _Layout | None:
    try:
        return _layouts[kind]
    except KeyError:
        natives = [base for base in kind.__mro__ if policy.is_native(base)]
    members = (
        m for base in kind.__mro__ if base is defaultdict or base not in natives for m in vars(base).items()
    )
    slots = tuple(name for name, member in members if isinstance(member, MemberDescriptorType))
    is_known = kind is not object and all(base in _BASES for base in natives)
    layout = _layouts[kind] = _Layout(natives[0], slots, bool(kind.__dictoffset__)) if is_known else None
    return layout


def _layout_of(thing: object) -> _Layout:
    layout = _layout(type(thing))
    assert layout is not None
    return layout


def can_copy(kind: type) -> bool:
    """Whether the items and attributes of an instance are all that there is to it."""
    return _layout(kind) is not None


def is_value(thing: object) -> bool:
    """Whether it has parts, and no identity to keep."""
    kind = type(thing)
    return kind is MethodType or (
        isinstance(thing, tuple) and (kind in nested.CONTAINERS or hasattr(kind, "_fields"))
    )


def is_record(thing: object) -> bool:
    """Of an object: whether it keeps state in attributes, and is no mere container or function."""
    return not (isinstance(thing, (*CONTAINERS, FunctionType, CellType, partial)) or is_dataclass(thing))


def own_dict(thing: object) -> dict[str, object]:
    """`vars`, beneath the hooks of the class. Empty for an object that has none."""
    return object.__getattribute__(thing, "__dict__") if type(thing).__dictoffset__ else {}


def stores_of(thing: object) -> tuple[str, ...]:
    """The names through which all its attributes can be read."""
    layout = _layout_of(thing)
    return (*layout.slots, *["__dict__"] * layout.has_dict)


def attributes_of(thing: object) -> dict[str, object]:
    if (own := own_dict(thing)) is thing:
        # A dict whose entries are its attributes.
        return {"__dict__": thing}
    found = dict(own)
    found.pop(COMPILED, None)
    for name in _layout_of(thing).slots:
        try:
            found[name] = object.__getattribute__(thing, name)
        except AttributeError:
            continue
    return found


def set_attributes(thing: object, attributes: Iterable[tuple[str, object]]) -> None:
    """Runs none of the hooks of the class. `UNBOUND` deletes."""
    slots, own = _layout_of(thing).slots, own_dict(thing)
    for name, value in attributes:
        if name in slots or name == "__dict__":
            object.__delattr__(thing, name) if value is UNBOUND else object.__setattr__(thing, name, value)
        else:
            Global(own, name).set(value)


def items_of(thing: Native) -> tuple[Keys, tuple[object, ...]]:
    """What the object's native class keeps."""
    base = _layout_of(thing).base
    if issubclass(base, dict):
        keys = tuple(base.__iter__(thing))
        return keys, tuple([dict.__getitem__(thing, key) for key in keys])
    if base is list or base is deque:
        return (thing.maxlen,) if base is deque else None, tuple(base.__iter__(thing))
    if base is set:
        return tuple(set.__iter__(thing)), ()
    if base is FunctionType:
        keys = thing.__code__, thing.__name__, Identity(thing.__globals__)
        return keys, (thing.__defaults__, thing.__kwdefaults__, *(thing.__closure__ or ()))
    if base is CellType:
        return None, (Variable(thing).get(),)
    return None, (thing.func, thing.args, thing.keywords) if base is partial else ()


def set_items(thing: Native, keys: Native, items: Sequence[object]) -> None:
    base = _layout_of(thing).base
    if issubclass(base, dict):
        base.clear(thing)
        for key, item in zip(keys, items, strict=True):
            base.__setitem__(thing, key, item)
    elif base is list or base is deque:
        base.__init__(thing, items, *(keys or ()))
    elif base is set:
        set.__init__(thing, keys)
    elif base is FunctionType:
        thing.__defaults__, thing.__kwdefaults__ = items[:2]
    elif base is CellType:
        Variable(thing).set(*items)
    elif base is partial:
        vars(partial)["__setstate__"](thing, (*items, None))


def parts_of(thing: Native, without: Collection[str] = ()) -> Parts:
    """Of a value or an object. `without` names attributes to leave out."""
    if type(thing) is MethodType:
        return None, (thing.__func__, thing.__self__)
    if type(thing) in nested.CONTAINERS or isinstance(thing, tuple):
        return (tuple(thing), thing.values()) if isinstance(thing, dict) else (None, thing)
    (keys, items), attributes = items_of(thing), attributes_of(thing)
    for name in without:
        attributes.pop(name, None)
    return (keys, tuple(attributes)), (*items, *attributes.values())


def blank(kind: type) -> Native:
    """An instance without items or attributes."""
    layout = _layout(kind)
    assert layout is not None
    return layout.base.__new__(kind, *([blank] if layout.base is partial else []))


def blanks_like(objects: Sequence[Native]) -> list[object]:
    """One for each. A function's closure is among the objects, and its blank has those blanks."""
    made = {id(thing): blank(type(thing)) for thing in objects if type(thing) is not FunctionType}
    for function in (thing for thing in objects if type(thing) is FunctionType):
        closure = tuple(made[id(cell)] for cell in function.__closure__ or ())
        made[id(function)] = FunctionType(function.__code__, function.__globals__, closure=closure)
        for name in ("__name__", "__qualname__", "__module__", "__doc__", "__annotations__"):
            setattr(made[id(function)], name, getattr(function, name))
    return [made[id(thing)] for thing in objects]


class Walk(ABC):
    """Takes things apart. A subclass says which."""

    def __init__(self) -> None:
        self.leaves: list[object] = []
        self.objects: list[object] = []
        self.positions: dict[int, int] = {}

    @abstractmethod
    def parts(self, thing: object) -> Parts | None:
        """None for a leaf."""

    def structure(self, thing: object, depth: int = 0) -> nested.Structure:
        if (at := self.positions.get(id(thing))) is not None:
            return Again, (at,), ()
        if (parts := self.parts(thing)) is None:
            self.leaves.append(thing)
            return None
        if depth > nested.MAX_DEPTH:
            raise ValueError(f"Containers may be nested {nested.MAX_DEPTH} deep at most.")
        if not is_value(thing):
            self.positions[id(thing)] = len(self.objects)
            self.objects.append(thing)
        return type(thing), parts[0], tuple([self.structure(item, depth + 1) for item in parts[1]])


def _build(
    structure: Native, leaves: Iterator[Native], blanks: Sequence[object], unfilled: Iterator[Native]
) -> Native:
    kind, keys, children = structure
    if kind is Again:
        return blanks[keys[0]]
    thing = None if kind is MethodType or issubclass(kind, tuple) else next(unfilled)
    items = [next(leaves) if child is None else _build(child, leaves, blanks, unfilled) for child in children]
    if thing is None:
        return kind(*items) if kind is MethodType else tuple.__new__(kind, items)
    if kind in nested.CONTAINERS:
        thing.extend(items) if keys is None else thing.update(zip(keys, items, strict=True))
        return thing
    count = len(items) - len(keys[1])
    set_items(thing, keys[0], items[:count])
    set_attributes(thing, zip(keys[1], items[count:], strict=True))
    return thing


def build(structure: nested.Structure, leaves: Iterable[object], blanks: Sequence[object]) -> object:
    """The inverse of a `Walk`. It fills the blanks, of which there is one for each of the walk's objects."""
    supply = iter(leaves)
    return next(supply) if structure is None else _build(structure, supply, blanks, iter(blanks))


def keys_in(thing: object) -> tuple[Hashable, ...]:
    """The keys of a dict or the members of a set. They are part of a structure, and no leaves."""
    return (items_of(thing)[0] or ()) if isinstance(thing, dict | set) else ()
