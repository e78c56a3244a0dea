"""Decides what a call made during a trace really calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from zoospore._compiler.frontend import policy
from zoospore._compiler.frontend.builtins import OVERRIDES
from zoospore._core.holder import Holder
from zoospore._core.staging import GraphBreak
from zoospore._kernels.sharding import Strategy
from zoospore._rewrite import is_rewritten, rewrite

if TYPE_CHECKING:
    from zoospore._compiler.frontend.runtime import Runtime

_OVERRIDES = {id(function): override for function, override in OVERRIDES.items()}
#: These give a container that nothing else refers to yet.
_MAKERS = frozenset(
    ["array", "copy", "deepcopy", "empty", "fromkeys", "full", "ones", "sorted", "split", "zeros"]
)


class Calls:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._watcher = runtime, runtime.session.watcher
        self._functions: dict[FunctionType, Callable[..., Any]] = {}

    def callee(self, function: Any) -> Any:
        if override := _OVERRIDES.get(id(function)):
            return partial(override, self._runtime)
        if isinstance(function, FunctionType):
            if function not in self._functions:
                self._functions[function] = self._function(function)
            return self._functions[function]
        if isinstance(function, MethodType):
            return MethodType(self.callee(function.__func__), function.__self__)
        if isinstance(function, type):
            return function if function is super else partial(self._instantiate, function)
        if isinstance(function, partial):
            self._watcher.reach(
                (function.args, *function.keywords.values()) if self._watcher.is_outside(function) else ()
            )
            return partial(self.callee(function.func), *function.args, **function.keywords)
        if hasattr(type(function), "cache_clear"):
            # The cache must not keep tensors that have no values.
            return self.callee(function.__wrapped__)
        if isinstance(method := inspect.getattr_static(type(function), "__call__", None), FunctionType):
            bound = MethodType(self.callee(method), function)
            # `Primitive.shard` leaves this, since each Primitive has a `__call__` of its own.
            strategy = getattr(function, "__dict__", {}).get("_strategy")
            return strategy.around(bound) if isinstance(strategy, Strategy) else bound
        return self._native(function) if callable(function) else function

    def _function(self, function: FunctionType) -> Callable[..., Any]:
        if is_rewritten(function.__code__) or hasattr(function, "_opaque"):
            return function
        if not policy.is_traced(function):
            # A decorator of the standard library, such as `contextmanager`, calls the user's code itself.
            inner = getattr(function, "__wrapped__", None)
            return (
                self._scanned(function, inner)
                if isinstance(inner, FunctionType) and policy.is_users(inner)
                else self._native(function)
            )
        rewritten = rewrite(function, self._runtime)
        if rewritten is None:
            return self._scanned(function, function)
        if policy.is_users(function):
            self._watcher.enter(function)
        return rewritten

    def _scanned(self, function: FunctionType, users: FunctionType) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            self._watcher.scan(users, *args, *kwargs.values())
            return function(*args, **kwargs)

        return call

    def _native(self, function: Any) -> Any:
        if policy.is_impure(function):
            raise GraphBreak(
                f"{policy.describe(function)} is called, whose result or effect no guard can cover"
            )
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if isinstance(owner, str) and (override := _OVERRIDES.get(id(vars(str).get(name)))):
            return partial(override, self._runtime, owner)
        if function is vars:
            return lambda thing: self._runtime.get_attribute(thing, "__dict__")
        if name in _MAKERS and isinstance(function, BuiltinFunctionType | FunctionType):
            return lambda *args, **kwargs: self._runtime.made(function(*args, **kwargs))
        return function

    def _instantiate(self, kind: type, /, *args: Any, **kwargs: Any) -> Any:
        initialise = inspect.getattr_static(kind, "__init__")
        if not isinstance(initialise, FunctionType) or not policy.is_users(initialise):
            inherited = next(base for base in kind.__mro__ if "__init__" in vars(base))
            made = self._native(inherited) and kind(*args, **kwargs)
        elif type(kind).__call__ is not type.__call__:
            made = kind(*args, **kwargs)
        else:
            made = kind.__new__(kind, *args, **kwargs)
            if isinstance(made, kind):
                self._watcher.mark_fresh(made)
                self.callee(initialise)(made, *args, **kwargs)
        if not isinstance(made, Holder):
            self._watcher.mark_fresh(made)
        return made
