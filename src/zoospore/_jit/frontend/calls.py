"""Decides what a call made during a trace really calls."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import sys
import weakref
from contextvars import ContextVar
from functools import partial
from types import FunctionType, MethodType, MethodWrapperType, WrapperDescriptorType
from typing import TYPE_CHECKING, Any, cast

from zoospore._core.holder import Holder
from zoospore._eager.operators.comm.sharding import Strategy
from zoospore._jit.frontend import choices, objects, policy, queries
from zoospore._jit.frontend.builtins import OVERRIDES, SELF_GUARDING, TAKING_CHOICES
from zoospore._jit.frontend.context import ContextVariables
from zoospore._jit.frontend.exposure import Exposure, enter
from zoospore._jit.frontend.natives import Function, Natives, is_blind, refuse_impure
from zoospore._jit.rewrite import is_rewritten, rewrite
from zoospore._jit.tracing.guessing import operating

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime

_OVERRIDES = {id(function): override for function, override in OVERRIDES.items()}
_CACHED = type(functools.cache(id))
#: The code of the functions that these decorators give.
_CONTEXT_MANAGER = contextlib.contextmanager(lambda: iter([None])).__code__
_DISPATCHER = vars(FunctionType)["__code__"].__get__(functools.singledispatch(id))
_DECORATED = _CONTEXT_MANAGER, _DISPATCHER


class Calls:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._watcher = runtime, runtime.session.watcher
        self._attributes, self._natives = runtime.access, Natives(runtime)
        self._context = ContextVariables(self._watcher)
        self._functions: dict[FunctionType, Function] = {}

    def callee(self, function: Any) -> Any:
        if override := _OVERRIDES.get(id(function)):
            run: Function = partial(override, self._runtime)
            run = run if function in SELF_GUARDING else self._natives.guarded(function, run)
            return run if function in TAKING_CHOICES else partial(choices.call, self._runtime.session, run)
        if queries.is_query(function):
            return partial(queries.ask, self._runtime.session, function)
        if isinstance(function, FunctionType):
            if function not in self._functions:
                self._functions[function] = self._function(function)
            return self._functions[function]
        if isinstance(function, MethodType):
            return MethodType(self.callee(function.__func__), function.__self__)
        if isinstance(function, type):
            if function is super:
                return function
            own = policy.is_users(type(function)) and self._attributes.method(function, "__call__")
            return own or partial(self._instantiate, function)
        if type(function) is weakref.CallableProxyType:
            return self.callee(self._runtime.get_attribute(function, "__call__"))
        if isinstance(function, _CACHED):
            is_local = is_rewritten(getattr(function.__wrapped__, "__code__", _DISPATCHER))
            return function if is_local else partial(queries.ask, self._runtime.session, function)
        if isinstance(method := policy.member(type(function), "__call__"), FunctionType):
            bound = self._attributes.method(function, "__call__")
            # `Primitive.shard` leaves this, since each Primitive has a `__call__` of its own.
            strategy = getattr(function, "__dict__", {}).get("_strategy")
            return strategy.around(bound) if bound and isinstance(strategy, Strategy) else bound
        if isinstance(function, partial):
            if not self._watcher.is_fresh(function):
                self._watcher.reach((function.args, function.keywords))
            return partial(self.callee(function.func), *function.args, **function.keywords)
        return self._native(function) if callable(function) and method else function

    def _function(self, function: FunctionType) -> Function:
        if is_rewritten(function.__code__):
            return function
        if not policy.is_inlined(function) or is_blind(function) or function.__code__ in _DECORATED:
            return self._as_it_is(function)
        if function.__name__ == "__init__" and policy.is_written_by_dataclass(function):
            return partial(self._inherited_init, function)
        surveying = self._runtime.survey is not None and policy.is_users(function)
        rewritten = rewrite(function, self._runtime, surveying)
        if rewritten is None:
            return partial(self._scanned, function)
        places = enter(self._watcher, function, is_rewritten=True)
        own = self._runtime.session.numbers.runtime_for(function, places, self._runtime)
        return rewritten if own is self._runtime else cast(Function, rewrite(function, own))

    def _as_it_is(self, function: FunctionType) -> Function:
        if policy.is_opaque(function):
            hook = self._attribute_hook(function, function.__name__)
            session = self._runtime.session
            return hook or partial(
                choices.call_nested, session, partial(operating, session.recorder, function)
            )
        if function.__code__ is _CONTEXT_MANAGER:
            return contextlib.contextmanager(self.callee(vars(function)["__wrapped__"]))
        if function.__code__ is _DISPATCHER:
            choose = self.callee(vars(function)["dispatch"])
            return lambda first, /, *args, **kwargs: self.callee(choose(self.callee(type)(first)))(
                first, *args, **kwargs
            )
        return self._native(function)

    def _scanned(self, function: FunctionType, /, *args: object, **kwargs: object) -> object:
        Exposure(self._watcher).of([function, *args, *kwargs.values()])
        return function(*args, **kwargs)

    def _inherited_init(self, init: FunctionType, record: object, /, *args: object, **kwargs: object) -> None:
        """A dataclass's `__init__`, as that of a subclass calls it."""
        home = next((base for base in type(record).__mro__ if vars(base).get("__init__") is init), None)
        if home and policy.is_generated_init(home) and self._watcher.is_fresh(record):
            self._set_fields(home, record, args, kwargs)
        else:
            self._scanned(init, record, *args, **kwargs)

    def _attribute_hook(self, function: Function, name: str) -> Function | None:
        """What the user's own hooks call in the end, by way of `super()` or `object`."""
        hooks: dict[str, Function] = {
            "__getattribute__": self._attributes.get_beneath,
            "__setattr__": self._attributes.set_beneath,
            "__delattr__": self._attributes.delete_beneath,
        }
        return partial(hooks[name], function) if name in hooks else None

    def _native(self, function: Function) -> Function:
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if isinstance(function, MethodWrapperType):
            return MethodType(self._native(vars(function.__objclass__)[name]), owner)
        if function is vars(type)["__call__"]:
            return self._instantiate
        if isinstance(function, WrapperDescriptorType) and (hook := self._attribute_hook(function, name)):
            return hook
        if isinstance(owner, ContextVar):
            return partial(getattr(self._context, name), owner)
        if function is globals:
            return self._globals
        if isinstance(owner, str) and id(vars(str).get(name)) in _OVERRIDES:
            return MethodType(self.callee(vars(str)[name]), owner)
        if getter := self._runtime.getter(function):
            return getter
        refuse_impure(function)
        if name == "__new__":
            return partial(self._allocate, function)
        run = self._natives.guarded(function)
        return run if function is locals else partial(choices.call, self._runtime.session, run)

    def _globals(self) -> dict[str, object]:
        namespace = sys._getframe(1).f_globals
        self._watcher.meet(namespace)
        return namespace

    def _allocate(self, new: Function, kind: type, /, *args: object, **kwargs: object) -> object:
        # The class is only allocated, and one that can be changed leaves the arguments to `__init__`.
        allocate = partial(new, kind)
        made = (allocate if objects.can_copy(kind) else self._natives.guarded(new, allocate))(*args, **kwargs)
        if not isinstance(made, Holder):
            self._watcher.mark_fresh(made)
        return made

    def _instantiate(self, kind: type, /, *args: object, **kwargs: object) -> object:
        new, initialise = kind.__new__, policy.member(kind, "__init__")
        if policy.is_opaque(kind):
            made = choices.call_nested(self._runtime.session, kind, *args, **kwargs)
        elif issubclass(kind, tuple) and (policy.is_generated_new(kind) or not policy.is_traced(new)):
            self._watcher.reach(getattr(new, "__defaults__", None))
            made = cast(Function, kind)(*args, **kwargs)
        elif policy.is_traced(new) or policy.is_inlined(initialise):
            for name in ("__new__", "__init__") if policy.is_users(kind) else ():
                self._runtime.get_attribute(kind, name)
            made = self.callee(new)(kind, *args, **kwargs)
            if isinstance(made, kind) and policy.is_generated_init(kind):
                self._set_fields(kind, made, args, kwargs)
            elif isinstance(made, kind) and initialise is not object.__init__:
                self.callee(initialise)(made, *args, **kwargs)
            return made
        else:
            base = next(base for base in kind.__mro__ if "__init__" in vars(base) or "__new__" in vars(base))
            refuse_impure(base)
            made = (kind if policy.is_ours(base) else self._natives.guarded(base, kind))(*args, **kwargs)
        if not isinstance(made, Holder):
            self._watcher.mark_fresh(made)
        return made

    def _set_fields(
        self, kind: Any, record: object, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> None:
        """What the `__init__` of a dataclass does. It has no source, and calls code that has."""
        init = cast(FunctionType, policy.member(kind, "__init__"))
        signature = inspect.signature(MethodType(init, record))
        given = signature.bind(*args, **kwargs).arguments
        fields = {field.name: field for field in dataclasses.fields(kind)}
        is_frozen = inspect.getattr_static(kind, "__dataclass_params__").frozen
        for name, field in fields.items():
            if name not in given and field.default_factory is not dataclasses.MISSING:
                given[name] = self.callee(field.default_factory)()
            elif name not in given and field.default is not dataclasses.MISSING:
                self._watcher.reach(given.setdefault(name, field.default))
            if name in given:
                (object.__setattr__ if is_frozen else self._attributes.set)(record, name, given[name])
        if "__post_init__" in init.__code__.co_names:
            rest = [
                given.get(name, p.default) for name, p in signature.parameters.items() if name not in fields
            ]
            self.callee(self._attributes.get(record, "__post_init__"))(*rest)
