"""Python's attribute protocol, with a guard for each read and the user's own hooks rewritten."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from enum import Enum
from functools import cached_property, partial
from types import FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, cast

from zoospore._core.holder import Holder
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.host_values import HostValue
from zoospore._jit.frontend.locations import UNBOUND, Attribute, Global, Location
from zoospore._jit.frontend.text import RuntimeText

if TYPE_CHECKING:
    from zoospore._jit.frontend.session import Session

Function = Callable[..., object]
_HOOKS = ("__getattribute__", "__getattr__", "__setattr__", "__delattr__")


def _users(kind: type, name: str) -> FunctionType | None:
    """The user's or a standard method of this name. A module that imports on demand is left to do so."""
    method = policy.member(kind, name)
    is_hook = isinstance(method, FunctionType) and policy.is_inlined(method) and not policy.is_ours(method)
    return cast(FunctionType, method) if is_hook and not issubclass(kind, ModuleType) else None


class Member(Location):
    """What a class gives its instances."""

    def get(self) -> object:
        return policy.member(self.owner, self.name)


class _Stored(Location):
    """An attribute as it is beneath the hooks of the user's class."""

    def _beneath(self, hook: str) -> Function:
        methods: list[Function] = [vars(b)[hook] for b in type(self.owner).__mro__ if hook in vars(b)]
        return next(m for m in methods if not (isinstance(m, FunctionType) and policy.is_users(m)))

    def get(self) -> object:
        try:
            return self._beneath("__getattribute__")(self.owner, self.name)
        except AttributeError:
            return UNBOUND

    def set(self, value: object) -> None:
        if value is UNBOUND:
            self._beneath("__delattr__")(self.owner, self.name)
        else:
            self._beneath("__setattr__")(self.owner, self.name, value)


def attribute(owner: object, name: str) -> Location:
    hooked = any(_users(type(owner), hook) for hook in _HOOKS)
    return (_Stored if hooked else Attribute)(owner, name)


class Attributes:
    def __init__(self, session: Session) -> None:
        self._session, self._watcher = session, session.watcher
        self._supers: dict[tuple[type, type], super] = {}

    def method(self, owner: object, name: str) -> Function | None:
        """A special method that is written in Python, bound and in the form for a trace to call."""
        found = policy.member(type(owner), name)
        if not isinstance(found, FunctionType):
            return None
        self.depend_on(owner, name)
        return cast(Function, self._session.callee(MethodType(found, owner)))

    def depend_on(self, owner: object, name: str) -> None:
        """Guards a special method or a descriptor, which Python looks up on the class."""
        kind = type(owner)
        found = policy.member(kind, name)
        if policy.is_users(kind) or (isinstance(found, FunctionType) and policy.is_users(found)):
            self.depend_on_class(owner)
            is_plain = isinstance(found, FunctionType | property)
            self._watcher.watch((Attribute if is_plain else Member)(kind, name))

    def depend_on_class(self, owner: object) -> None:
        if self._watcher.is_outside(owner) and policy.is_users(type(owner)):
            self._watcher.watch(attribute(owner, "__class__"))

    # Reads

    def get(self, owner: object, name: str) -> object:
        if name == "has_key" and type(owner) is dict:
            # MindSpore's graphs have this method of Python 2.
            name = "__contains__"
        hook = _users(type(owner), "__getattribute__") and self.method(owner, "__getattribute__")
        last = _users(type(owner), "__getattr__")
        try:
            if hook:
                return hook(name)
            return self.get_beneath(object.__getattribute__ if last else getattr, owner, name)
        except AttributeError:
            if last is None:
                raise
        return cast(Function, self.method(owner, "__getattr__"))(name)

    def get_beneath(self, native: Callable[[object, str], object], owner: object, name: str) -> object:
        """`native(owner, name)`, where that runs none of the user's hooks."""
        if isinstance(owner, super):
            return self._inherited(owner, name)
        self._watcher.note_use(owner, name)
        found = policy.member(type(owner), name)
        if isinstance(found, cached_property):
            if self._watcher.is_fresh(owner):
                self._watcher.mark_fresh(vars(owner))
            self._watcher.will_write(Global(vars(owner), name))
            if name not in vars(owner):
                vars(owner)[name] = self._session.callee(found.func)(owner)
        elif getter := self._getter(found, owner, type(owner)):
            overrides = hasattr(type(found), "__set__") or hasattr(type(found), "__delete__")
            if not overrides:
                self._watcher.watch(Global(getattr(owner, "__dict__", {}), name))
            if overrides or name not in getattr(owner, "__dict__", ()):
                self.depend_on(owner, name)
                return getter()
        elif isinstance(owner, type) and (getter := self._getter(policy.member(owner, name), None, owner)):
            self._watcher.watch(Member(owner, name))
            return getter()
        else:
            place = self._guard(owner, name, found)
            return self._session.numbers.seen_at(place, native(owner, name)) if place else native(owner, name)
        return native(owner, name)

    def _getter(self, found: object, owner: object, kind: type) -> Callable[[], object] | None:
        """What computes the value, if `found` is a property or a descriptor of the user's."""
        if _users(type(found), "__get__"):
            return partial(cast(Function, self.method(found, "__get__")), owner, kind)
        if isinstance(found, property) and found.fget is not None and not policy.is_constant(owner):
            return lambda: self._session.callee(found.fget)(owner)
        return None

    def _inherited(self, proxy: super, name: str) -> object:
        after: type = object.__getattribute__(proxy, "__thisclass__")
        kind: type = object.__getattribute__(proxy, "__self_class__")
        owner = object.__getattribute__(proxy, "__self__")
        on_class = self._supers.setdefault((after, kind), super(after, kind))
        bases = kind.__mro__[kind.__mro__.index(after) + 1 :]
        home = next((base for base in bases if name in vars(base)), object)
        found = vars(home).get(name)
        if _users(type(found), "__get__"):
            self._watcher.watch(Member(home, name))
        elif name != "__class__":
            self._watcher.watch(Attribute(on_class, name))
        getter = self._getter(found, None if owner is kind else owner, kind)
        return getattr(proxy, name) if getter is None else getter()

    def _guard(self, owner: object, name: str, found: object) -> Location | None:
        is_fixed = isinstance(owner, RuntimeText | HostValue) or (
            isinstance(owner, Enum) and name in ("name", "value")
        )
        if is_fixed or policy.is_constant(owner):
            return None
        place: Location | None = None
        if self._may_change_on(owner, name, found):
            place = attribute(owner, name)
        elif self._comes_from_class(owner, name, found):
            place = Attribute(type(owner), name)
        if place:
            self._watcher.watch(place, is_seen=True)
        return place

    def _may_change_on(self, owner: object, name: str, found: object) -> bool:
        """Whether the attribute needs a guard on this very object, and not only on its class."""
        kind = type(owner)
        if isinstance(owner, Holder):
            # For a method, a guard on the Tensor itself would tie the graph to that one.
            is_method = hasattr(type(found), "__get__") and name not in getattr(owner, "__dict__", ())
            if (is_method and not policy.is_users(kind)) or name in ("_data", "_is_state"):
                return False
            return self._session.is_outside(owner)
        if isinstance(owner, ModuleType):
            return not owner.__name__.startswith("zoospore._")
        if isinstance(owner, type):
            return not policy.is_native(owner)
        if policy.is_native(kind) and kind.__module__ in ("builtins", "numpy", "collections"):
            # What containers and methods have is fixed, or is part of their contents.
            has_state = hasattr(owner, "__dict__") or policy.hides_state(kind)
            return has_state and self._watcher.is_outside(owner) and not isinstance(owner, MethodType)
        return not self._watcher.is_fresh(owner)

    def _comes_from_class(self, owner: object, name: str, found: object) -> bool:
        if policy.is_native(type(owner)) or name in getattr(owner, "__dict__", ()):
            return False
        return not inspect.isdatadescriptor(found) and name != "_is_state"

    # Writes

    def set(self, owner: object, name: str, value: object) -> None:
        hook = _users(type(owner), "__setattr__") and self.method(owner, "__setattr__")
        if hook:
            hook(name, value)
        else:
            self.set_beneath(setattr, owner, name, value)

    def set_beneath(self, native: Function, owner: object, name: str, value: object) -> None:
        self._watcher.note_use(owner, name)
        found = policy.member(type(owner), name)
        if _users(type(found), "__set__"):
            cast(Function, self.method(found, "__set__"))(owner, value)
        elif isinstance(found, property) and found.fset is not None:
            self._session.callee(found.fset)(owner, value)
        else:
            if not isinstance(owner, Holder) or self._session.is_outside(owner):
                place = attribute(owner, name)
                # Assigning to a Cell's Parameter keeps the Parameter, so there the old value matters.
                old = place.get() if isinstance(value, Holder | int | float) else None
                self._watcher.will_write(place, surely=not (isinstance(old, Holder) and old._is_state))
            native(owner, name, value)

    def delete(self, owner: object, name: str) -> None:
        hook = _users(type(owner), "__delattr__") and self.method(owner, "__delattr__")
        if hook:
            hook(name)
        else:
            self.delete_beneath(delattr, owner, name)

    def delete_beneath(self, native: Function, owner: object, name: str) -> None:
        self._watcher.note_use(owner, name)
        found = policy.member(type(owner), name)
        if _users(type(found), "__delete__"):
            cast(Function, self.method(found, "__delete__"))(owner)
        elif isinstance(found, property) and found.fdel is not None:
            self._session.callee(found.fdel)(owner)
        else:
            self._watcher.will_write(attribute(owner, name))
            native(owner, name)
