"""Where graphs are kept, so that a function that is wrapped in `jit` anew on each call finds them again."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Generic, TypeVar

from zoospore._core import staging
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.arguments import Arguments, is_input, key_of
from zoospore._jit.frontend.objects import COMPILED, Identity

_T = TypeVar("_T", bound=Callable[..., object])


class _Compiled(dict[Hashable, object]):
    """Compiled functions kept on the object that they belong to. A copy or a pickle starts without them."""

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), ()


def cached_on(owner: object, key: Hashable, make: Callable[[], _T]) -> _T:
    """One compiled function for each `key`, which lives as long as `owner`."""
    if not isinstance(getattr(owner, "__dict__", None), dict):
        return make()
    # A shallow copy of the owner shares the dict, hence the id.
    store, key = vars(owner).setdefault(COMPILED, _Compiled()), (id(owner), key)
    compiled: _T = store.get(key) or store.setdefault(key, make())
    return compiled


class Derived(ABC):
    """A callable that is made from a function, as its gradient is."""

    @abstractmethod
    def home(self) -> tuple[object, Hashable]:
        """An owner and a key, which are the same for all that do the same."""


class _Definition:
    """What the functions that one `def` or `lambda` makes have in common."""

    #: The last of them to be wrapped, unless that wrapper has been called again.
    used_once: weakref.ref[object] | None = None


_definitions = weakref.WeakKeyDictionary[CodeType, _Definition]()


def _call(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    return staging.callee(function, mixed=True)(*args, **kwargs)


def _owner(args: tuple[object, ...], kwargs: dict[str, object], default: object) -> object:
    """The first Cell, Parameter or the like that a graph for these arguments would keep alive."""
    held = (leaf for leaf in Arguments(args, kwargs).leaves if not is_input(leaf))
    ours = (leaf for leaf in held if any(map(policy.is_ours, type(leaf).__mro__)))
    return next((leaf for leaf in ours if isinstance(key_of(leaf), Identity)), default)


class Sharing(Generic[_T]):
    """Finds the compiled function for one wrapper of `function`.

    `make` compiles a function, with the options that `settings` stands for.
    """

    def __init__(
        self, function: Callable[..., object], make: Callable[[Callable[..., object]], _T], settings: Hashable
    ) -> None:
        self._function, self._make, self._settings = function, make, settings
        inner = function.func if isinstance(function, partial) else function
        self._code = inner.__code__ if isinstance(inner, FunctionType) else None
        self._definition = _definitions.setdefault(self._code, _Definition()) if self._code else _Definition()
        self._found: _T | None = None
        #: Whether what was found takes the function as its first argument.
        self.passes_function = False
        #: Whether there is nothing more to learn from the calls.
        self.is_settled = False

    def find(self, args: tuple[object, ...], kwargs: dict[str, object]) -> _T:
        if self._found is None:
            owner, key, function = self._home(args, kwargs)
            self._found = cached_on(owner, (key, self._settings), lambda: self._make(function))
            self.passes_function = function is _call
        else:
            self._definition.used_once, self.is_settled = None, not self.passes_function
        return self._found

    def _home(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[object, Hashable, Callable[..., object]]:
        """The owner of the graphs, their key there, and the function to compile."""
        function, definition = self._function, self._definition
        if isinstance(function, MethodType):
            return function.__self__, function.__func__, function
        if isinstance(function, Derived):
            return *function.home(), function
        if type(function) is FunctionType and "<" not in function.__code__.co_qualname:
            return _owner(args, kwargs, function), function, function
        if type(function) is FunctionType and not (
            function.__closure__ or function.__defaults__ or function.__kwdefaults__
        ):
            return _owner(args, kwargs, definition), (self._code, Identity(function.__globals__)), function
        earlier = definition.used_once
        if earlier and earlier() is not function and Arguments((function,), {}).objects:
            # What it closes over may be new each time, so it is an argument like any other.
            return _owner((function, *args), kwargs, definition), self._code, _call
        definition.used_once = weakref.ref(function) if self._code else None
        return function, None, function
