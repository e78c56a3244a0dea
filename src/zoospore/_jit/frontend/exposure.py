"""Guards for code that runs without being rewritten: all that it could be reading.

Native code may read anything that its arguments lead to, so they are guarded *whole*. Of Python code we
know the globals and the attribute names that it mentions, and guard those on all that it can get at.
"""

from __future__ import annotations

import builtins
import copy
import dis
import inspect
import operator
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from importlib.util import resolve_name
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import NamedTuple

import numpy as np

from zoospore._core.holder import Holder
from zoospore._core.notices import is_user_file
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.attributes import Member, attribute
from zoospore._jit.frontend.forms import RuntimeChoice
from zoospore._jit.frontend.locations import (
    CONTAINERS,
    UNBOUND,
    VIEWS,
    Attribute,
    Contents,
    Global,
    Location,
    variables_of,
)
from zoospore._jit.frontend.watcher import ALL_ATTRIBUTES, IDENTITY, Watcher
from zoospore._jit.rewrite import is_rewritten, nested_code

#: The methods of built-in containers that leave them as they are.
READERS = frozenset(
    """__contains__ __getitem__ __iter__ __len__ __reversed__ copy count difference get index intersection
    isdisjoint issubset issuperset items keys union values""".split()  # noqa: SIM905
)
_CONTAINER_METHODS = frozenset(
    name for kind in CONTAINERS for name in dir(kind) if callable(getattr(kind, name))
)
#: Python runs these for an object only when it makes, copies or drops one.
_LIFE_CYCLE = frozenset(["__del__", "__init__", "__init_subclass__", "__new__", "__post_init__"])
_COPYING = frozenset(
    ["__copy__", "__deepcopy__", "__getstate__", "__reduce__", "__reduce_ex__", "__setstate__"]
)
#: Only a statement that changes a container runs these.
_EDITING = frozenset(["__delitem__", "__iadd__", "__setitem__"])
#: These get at attributes whose names the code does not mention.
_BY_ANY_NAME = (getattr, hasattr, setattr, delattr, operator.attrgetter, operator.methodcaller)
_ALL_ATTRIBUTES = (vars, dir, copy.copy, copy.deepcopy)
_NAMING_ANY = frozenset(["__dict__", "__getattribute__", "__setattr__", "format", "format_map"])
_LOOKING_INTO = ("dataclasses", "inspect", "json")


class _Mentions(NamedTuple):
    globals: list[str]
    attributes: frozenset[str]
    #: The globals, closure variables and attributes that it assigns.
    assigned: frozenset[str]
    #: The modules that it imports, with a dot for each relative level.
    imports: list[str]
    changes_containers: bool
    #: Whether it has a way to attributes whose names it does not mention.
    sees_all: bool


@lru_cache(maxsize=4096)
def _mentions(code: CodeType) -> _Mentions:
    found = [instruction for each in nested_code(code) for instruction in dis.get_instructions(each)]
    attributes = frozenset(i.argval for i in found if i.opname.endswith(("_ATTR", "_METHOD", "IMPORT_FROM")))
    stores = [i for i in found if i.opname.startswith(("STORE_", "DELETE_"))]
    imports = [
        "." * found[at - 2].argval + i.argval for at, i in enumerate(found) if i.opname == "IMPORT_NAME"
    ]
    return _Mentions(
        sorted({i.argval for i in found if i.opname.endswith("_GLOBAL")}),
        attributes,
        frozenset(i.argval for i in stores if i.opname.endswith(("_GLOBAL", "_DEREF", "_ATTR"))),
        imports,
        any(i.opname.endswith(("_SUBSCR", "_SLICE")) for i in stores)
        or any(i.opname == "BINARY_OP" and i.argrepr.endswith("=") for i in found)
        or not attributes.isdisjoint(_CONTAINER_METHODS - READERS),
        any(i.opname == "MATCH_CLASS" for i in found) or not attributes.isdisjoint(_NAMING_ANY),
    )


def _first_use(code: CodeType, name: str) -> tuple[str, int] | None:
    instructions = (instruction for each in nested_code(code) for instruction in dis.get_instructions(each))
    uses = (
        i.positions for i in instructions if i.opname.endswith(("_GLOBAL", "_DEREF")) and i.argval == name
    )
    lines = [use.lineno for use in uses if use and use.lineno]
    return (code.co_filename, min(lines)) if lines and is_user_file(code.co_filename) else None


def names_bound_in(code: CodeType) -> set[str]:
    """Those that may mean something else, somewhere in the code, than the global or free variable."""
    bound = set(_mentions(code).assigned)
    for each in nested_code(code):
        is_class = not each.co_flags & inspect.CO_OPTIMIZED
        bound.update(each.co_varnames, each.co_cellvars, each.co_names if is_class else ())
    return bound


def enter(watcher: Watcher, function: FunctionType, is_rewritten: bool = False) -> list[Location]:
    """Guards the code, globals, closure and defaults of a function that is about to run."""
    names, namespace = _mentions(function.__code__).globals, function.__globals__
    places: list[Location] = [*variables_of(function)]
    if policy.is_users(function):
        places += [Global(namespace, name) for name in names]
        places += [Global(vars(builtins), name) for name in names if name not in namespace]
        defaults = (name for name in ("__defaults__", "__kwdefaults__") if getattr(function, name))
        places += [Attribute(function, name) for name in ("__code__", *defaults)]
    else:
        places += [Global(namespace, n) for n in names if policy.is_setting(n, namespace.get(n, UNBOUND))]
    for place in places:
        try:
            watcher.watch(place, is_seen=is_rewritten)
        except GraphBreak as error:
            error.location = _first_use(function.__code__, place.name) or error.location
            raise
    watcher.read(function.__kwdefaults__)
    return places


def items_in(thing: object) -> Iterable[object]:
    """What a built-in container holds."""
    if isinstance(thing, np.ndarray):
        return thing.flat if thing.dtype == object else ()
    if isinstance(thing, (*CONTAINERS, *VIEWS)):
        return Contents(thing).get()
    return thing if isinstance(thing, tuple | frozenset) else ()


def _functions_in(member: object) -> list[object]:
    if isinstance(member, property):
        return [member.fget, member.fset, member.fdel]
    return [member.func if isinstance(member, cached_property) else getattr(member, "__func__", member)]


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in _LIFE_CYCLE


class Exposure:
    """One survey of what some functions and values lead to."""

    def __init__(self, watcher: Watcher, names: Iterable[str] = ()) -> None:
        self._watcher = watcher
        #: All that was met, by id.
        self.things: dict[int, object] = {}
        self._whole: set[int] = set()
        #: The containers that were met, until they are known to be written.
        self._containers: list[object] = []
        self._pending: list[tuple[object, bool]] = []
        self._names, self._assigned = set(names), set[str]()
        #: What the Python code may do beyond reading the attributes that it names.
        self._changes_containers = self._sees_all = self._calls_any = self._asks_identity = False
        #: Whether the program's own code, and not only ours, may change a container.
        self._edits = False
        self._settled = self._knowledge()

    def _knowledge(self) -> tuple[int, int, bool, bool, bool]:
        return len(self._names), len(self._assigned), self._sees_all, self._calls_any, self._edits

    def of(self, named: Iterable[object] = (), whole: Iterable[object] = ()) -> Exposure:
        self._pending += [*((thing, False) for thing in named), *((thing, True) for thing in whole)]
        while self._pending:
            self._visit(*self._pending.pop())
            if not self._pending and self._knowledge() != self._settled:
                # A function that was found late may mention attributes of the things that came before it.
                self._settled = self._knowledge()
                for key, thing in list(self.things.items()):
                    self._look_into(thing, key in self._whole)
        for thing in self.things.values() if self._asks_identity else ():
            self._watcher.note_use(thing, IDENTITY)
        while self._changes_containers and self._containers:
            if self._watcher.is_outside(container := self._containers.pop()):
                self._watcher.will_write(Contents(container))
            else:
                self._watcher.touch(container)
        return self

    def _add(self, things: Iterable[object], whole: bool = False) -> None:
        self._pending += [(thing, whole) for thing in things]

    def _visit(self, thing: object, whole: bool) -> None:
        if policy.is_constant(thing) or id(thing) in (self._whole if whole else self.things):
            return
        if isinstance(thing, RuntimeChoice) and thing.may_be_none:
            # Nothing would see its `is None`.
            raise GraphBreak("code that is not rewritten gets a value that is None on some paths")
        is_new = id(thing) not in self.things
        self.things[id(thing)] = thing
        if whole:
            self._whole.add(id(thing))
        self._watcher.read(thing)
        self._add(items_in(thing), whole)
        if isinstance(thing, CONTAINERS):
            self._containers.append(thing)
        if isinstance(thing, defaultdict):
            # Reading one may write to it.
            self._changes_containers = True
            self._attributes(thing, ["default_factory"], whole)
        if isinstance(thing, MethodType):
            self._add([thing.__func__, thing.__self__], whole)
        elif isinstance(thing, partial):
            self._watcher.reach((thing.args, thing.keywords))
            self._add([thing.func, thing.args, thing.keywords], whole)
        elif isinstance(thing, FunctionType) and policy.is_traced(thing):
            if is_new and not is_rewritten(thing.__code__):
                self._scan(thing)
        elif callable(thing) and not isinstance(thing, type):
            self._foreign_callable(thing)
        elif any(thing is function for function in _BY_ANY_NAME):
            self._sees_all = self._calls_any = True
        self._look_into(thing, whole)

    def _scan(self, function: FunctionType) -> None:
        mentions = _mentions(function.__code__)
        places = enter(self._watcher, function)
        self._names |= mentions.attributes
        self._assigned |= mentions.assigned
        self._changes_containers |= mentions.changes_containers or mentions.sees_all
        self._sees_all |= mentions.sees_all
        self._edits |= mentions.changes_containers and policy.is_users(function)
        if "globals" in mentions.globals:
            raise GraphBreak("code that cannot be rewritten asks for globals()")
        # The Tensors that it makes may have methods that the program gave the class.
        self._add([Tensor] if policy.is_users(function) else [])
        for place in places:
            if place.name in mentions.assigned:
                self._watcher.will_write(place)
        self._add(place.get() for place in places)
        # Our own constants have no guards, but they may be functions that lead on.
        self._add(function.__globals__.get(name, vars(builtins).get(name)) for name in mentions.globals)
        for name in mentions.imports:
            path = resolve_name(name, function.__globals__.get("__package__"))
            if path not in sys.modules:
                raise GraphBreak(f"code that cannot be rewritten imports {path}")
            self._add([sys.modules[path], sys.modules[path.partition(".")[0]]])

    def _foreign_callable(self, function: object) -> None:
        assert callable(function)
        if policy.is_impure(function):
            raise GraphBreak(f"{policy.describe(function)} may be called, whose result no guard can cover")
        if any(function is each for each in _BY_ANY_NAME) or type(function) in _BY_ANY_NAME:
            self._sees_all = self._calls_any = True
        self._asks_identity |= function is id
        home = getattr(function, "__module__", None)
        self._sees_all |= home in _LOOKING_INTO or any(function is each for each in _ALL_ATTRIBUTES)
        self._changes_containers |= self._sees_all or home in ("_bisect", "_heapq", "_operator", "numpy")
        if isinstance(function, BuiltinMethodType | MethodWrapperType):
            self._changes_containers |= function.__name__ in _CONTAINER_METHODS - READERS
            self._add([] if isinstance(function.__self__, ModuleType) else [function.__self__], True)
        self._add([getattr(function, "__wrapped__", None)])

    def _look_into(self, thing: object, whole: bool) -> None:
        kind = thing if isinstance(thing, type) else type(thing)
        self._watcher.note_use(thing, ALL_ATTRIBUTES)
        if isinstance(thing, ModuleType):
            self._attributes(thing, self._names.intersection(vars(thing)), False)
            if (whole or self._sees_all) and policy.is_users_module(thing.__name__):
                self._watcher.reach(vars(thing))
            return
        if isinstance(thing, FunctionType):
            names = set(vars(thing)) if whole or self._sees_all else self._names
            self._attributes(thing, names.intersection(vars(thing)), whole)
            return
        if isinstance(thing, Holder) or policy.is_opaque(kind):
            # Of a Tensor only what a program set on it matters, and the methods that it gave the class.
            if isinstance(thing, Holder) and (whole or self._sees_all) and self._watcher.is_outside(thing):
                self._attributes(thing, getattr(thing, "__dict__", ()), False)
            whole = False
        elif callable(thing) and policy.is_native(kind):
            self._attributes(
                thing, self._names.intersection(dir(thing)) if isinstance(thing, type) else (), False
            )
            return
        elif thing is not kind and policy.hides_state(kind):
            if self._watcher.is_outside(thing):
                raise GraphBreak(f"a {kind.__name__} is used, whose state no guard can cover")
            return
        else:
            # The methods of a standard class are not surveyed, and may read any attribute.
            whole |= self._sees_all or (thing is not kind and policy.has_foreign_methods(kind))
        self._members(thing, kind, whole)
        if not isinstance(thing, type) and policy.is_users(kind) and self._watcher.is_outside(thing):
            self._watcher.watch(attribute(thing, "__class__"))
        stored = getattr(thing, "__dict__", {}) if thing is not kind else {}
        if whole and isinstance(stored, dict) and stored is getattr(thing, "__dict__", None):
            self._watcher.watch(attribute(thing, "__dict__"))
            self._add([stored], True)
        if not isinstance(thing, Holder) or self._watcher.is_outside(thing):
            self._attributes(thing, self._names.intersection(stored), whole)

    def _attributes(self, thing: object, names: Iterable[str], whole: bool) -> None:
        is_fixed = isinstance(thing, type) and policy.is_native(thing)
        for name in sorted(names):
            place = attribute(thing, name)
            if not is_fixed:
                self._watcher.watch(place)
            self._add([place.get()], whole)
        for name in sorted(self._assigned) if not is_fixed else ():
            if not isinstance(policy.member(type(thing), name), property):
                self._watcher.will_write(attribute(thing, name))

    def _members(self, thing: object, kind: type, whole: bool) -> None:
        """What the class gives `thing`: slots, class attributes, and the methods that may run."""
        inherited = {name for base in kind.__mro__ if policy.is_foreign(base) for name in vars(base)}
        for base in kind.__mro__[:-1]:
            is_users = policy.is_users(base)
            for name, member in vars(base).items():
                is_named = name in self._names
                if isinstance(member, MemberDescriptorType):
                    is_read = (whole or is_named) and thing is not kind and not isinstance(thing, Holder)
                    self._attributes(thing, [name] if is_read and name != "__weakref__" else (), whole)
                    continue
                functions = [f for f in _functions_in(member) if isinstance(f, FunctionType)]
                if not functions:
                    may_run = is_named or (whole and is_users and not name.startswith("_"))
                    if may_run and not (policy.is_native(base) or hasattr(type(member), "__objclass__")):
                        self._guard_member(thing, kind, name)
                        self._add([member], whole)
                    continue
                if thing is kind and name in _LIFE_CYCLE:
                    may_run = is_users and name != "__del__"
                elif _is_special(name):
                    # Our own change no state, and a Cell's text is not worth guards on all of its attributes.
                    is_wanted = any(map(policy.is_users, functions)) or name not in ("__repr__", "__str__")
                    is_wanted &= not all(vars(each).get("_only_by_name") for each in functions)
                    is_wanted &= is_users or whole or self._edits or name not in _EDITING
                    may_run = is_wanted and (whole or name not in _COPYING)
                else:
                    is_property = isinstance(member, property | cached_property)
                    may_run = is_users and whole and (self._calls_any or is_property or name in inherited)
                if (is_named or may_run) and any(map(policy.is_traced, functions)):
                    self._guard_member(thing, kind, name)
                    self._add(functions)
                elif is_named and policy.is_foreign(base):
                    self._add(functions)

    def _guard_member(self, thing: object, kind: type, name: str) -> None:
        member = policy.member(kind, name)
        if policy.is_users(kind) or (isinstance(member, FunctionType) and policy.is_users(member)):
            self._watcher.watch(Member(kind, name))
            if thing is not kind and not isinstance(thing, Holder) and hasattr(thing, "__dict__"):
                self._watcher.watch(Global(vars(thing), name))


def parts_made(watcher: Watcher, result: object, known: dict[int, object]) -> Iterator[object]:
    """The objects in what a native function gave back that it has just made."""
    pending, seen = [result], set(known)
    while pending:
        thing = pending.pop()
        if id(thing) in seen or watcher.is_outside(thing) or policy.is_constant(thing):
            continue
        seen.add(id(thing))
        if not isinstance(thing, Holder | ModuleType | type | FunctionType):
            yield thing
            pending += [*items_in(thing), getattr(thing, "__dict__", None)]
