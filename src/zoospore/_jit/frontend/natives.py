"""Calls of functions that are neither rewritten nor ours: Python's and NumPy's.

By default such a function may read and change all that its arguments lead to. The tables here list those
that are known to look at less, which saves guards.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import inspect
import itertools
import operator
import sys
import types
import typing
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from zoospore._core.staging import GraphBreak
from zoospore._jit.frontend import policy, protocols
from zoospore._jit.frontend.exposure import READERS, Exposure, parts_made
from zoospore._jit.frontend.locations import CONTAINERS

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime

Function = Callable[..., object]

_GENERATOR_MANAGER = type(contextlib.contextmanager(lambda: iter([None]))())
#: These keep their arguments or pass them on, and look at nothing in them that can change.
_BLIND = {
    id(function): function
    for function in (
        *(callable, issubclass, locals, next, object, property, slice, staticmethod, classmethod),
        *(object.__init__, object.__new__, tuple.__new__, types.MethodType, types.SimpleNamespace),
        *(operator.is_, operator.is_not, itertools.repeat, typing.cast, dataclasses.fields),
        *(dataclasses.is_dataclass, inspect.isclass, inspect.isfunction, inspect.ismethod, inspect.signature),
        *(functools.partial, functools.update_wrapper, functools.wraps, functools.cache, functools.lru_cache),
        *(contextlib.contextmanager, _GENERATOR_MANAGER.__enter__, _GENERATOR_MANAGER.__exit__),
        *(inspect.Signature.bind, inspect.Signature.bind_partial, inspect.BoundArguments.apply_defaults),
        *(inspect.getfullargspec, inspect.unwrap, sys.exc_info, weakref.ref, types.FunctionType.__get__),
    )
}
#: Which positional arguments these iterate over, and what they ask of the items.
_ALL, _FIRST, _SECOND, _REST = slice(None), slice(1), slice(1, 2), slice(1, None)
_ITERATING: dict[object, tuple[slice, tuple[str, ...]]] = {
    **dict.fromkeys(
        [list, tuple, set, frozenset, zip, itertools.chain, itertools.product, itertools.zip_longest],
        (_ALL, ()),
    ),
    **dict.fromkeys(
        [iter, enumerate, any, all, collections.deque, itertools.islice, itertools.cycle, itertools.pairwise],
        (_FIRST, ()),
    ),
    **dict.fromkeys([itertools.combinations, itertools.permutations], (_FIRST, ())),
    **dict.fromkeys([sum, sorted, itertools.accumulate], (_FIRST, protocols.ARITHMETIC)),
    **dict.fromkeys([filter, functools.reduce], (_SECOND, protocols.TRUTH)),
    **dict.fromkeys([dict, collections.OrderedDict], (_FIRST, protocols.ITERATION)),
    itertools.starmap: (_SECOND, protocols.ITERATION),
    map: (_REST, ()),
}
#: The methods of built-in containers that only store or fetch.
_STORING = frozenset(
    """__contains__ __delitem__ __getitem__ __iter__ __len__ __reversed__ __setitem__ add append appendleft
    clear copy discard get insert items keys move_to_end pop popitem popleft reverse setdefault values
    """.split()  # noqa: SIM905
)


def is_blind(function: Function) -> bool:
    return id(function) in _BLIND


def refuse_impure(function: Function) -> None:
    if policy.is_impure(function) and not is_blind(function):
        raise GraphBreak(f"{policy.describe(function)} is called, whose result or effect no guard can cover")


def _bound_to(function: Function) -> list[object]:
    owner = getattr(function, "__self__", None) if not isinstance(function, type) else None
    return [] if owner is None or isinstance(owner, ModuleType | type) else [owner]


def _is_container_method(function: Function) -> bool:
    owners = [getattr(function, "__objclass__", None), *map(type, _bound_to(function))]
    kinds = tuple(kind for kind in (*CONTAINERS, tuple, frozenset) if kind is not np.ndarray)
    return not isinstance(function, type) and any(kind and issubclass(kind, kinds) for kind in owners)


def _is_native_iterator(value: object) -> TypeGuard[Iterator[object]]:
    return isinstance(value, Iterator) and policy.is_native(type(value)) and not hasattr(value, "write")


class Natives:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._watcher, self._protocols = runtime, runtime.session.watcher, runtime.protocols

    def guarded(self, function: Function, run: Function | None = None) -> Function:
        """What guards the arguments of `function`, and gives them to it, or to `run` in its place."""
        run = run or function
        unbound = getattr(
            getattr(function, "__objclass__", None), getattr(function, "__name__", ""), function
        )
        is_error = isinstance(function, type) and issubclass(function, BaseException)
        if id(function) in _BLIND or id(unbound) in _BLIND or is_error:
            return run
        if isinstance(function, type | types.BuiltinFunctionType) and function in _ITERATING:
            return functools.partial(self._iterating, function, run)
        if _is_container_method(function):
            return functools.partial(self._container_method, function)
        return functools.partial(self._whole, function, run)

    def _items(self, given: object, names: tuple[str, ...]) -> object:
        """`given` as an iterable whose items are guarded for these special methods."""
        if hasattr(type(given), "keys") and names is protocols.ITERATION:
            return self._runtime.mapping(given)
        iterable = self._protocols.iterable(given)
        depth = protocols.ALL_THE_WAY if names is protocols.ARITHMETIC else 0
        if not names or not isinstance(iterable, collections.abc.Iterable):
            return iterable

        def guarded(item: object) -> object:
            self._protocols.operands(names, item, depth=depth)
            return item

        return self._runtime.made(map(guarded, iterable))

    def _iterating(self, function: Function, run: Function, /, *args: object, **kwargs: object) -> object:
        if function is iter and len(args) > 1:
            return self._whole(function, run, *args)
        positions, names = _ITERATING[function]
        given = list(args)
        given[positions] = [self._items(argument, names) for argument in args[positions]]
        if names is protocols.ARITHMETIC:
            self._protocols.operands(names, *args[1:], *kwargs.values(), depth=protocols.ALL_THE_WAY)
        return self._runtime.made(run(*given, **kwargs))

    def _container_method(self, method: Function, /, *args: object, **kwargs: object) -> object:
        name, bound = method.__name__, _bound_to(method)
        if not (bound or args):
            return method(**kwargs)
        owner, *given = *bound, *args
        if name == "append" and len(given) == 1 and not kwargs and self._watcher.append(owner, *given):
            return None
        if name in ("extend", "extendleft", "update", "__init__") and given:
            given[0] = self._items(given[0], protocols.ITERATION if isinstance(owner, dict) else ())
        elif name not in _STORING or (name == "__contains__" and not isinstance(owner, dict | set)):
            names = (*protocols.ARITHMETIC, "__iter__") if isinstance(owner, set) else protocols.ARITHMETIC
            self._protocols.operands(names, owner, *given, depth=protocols.ALL_THE_WAY)
        if kwargs.get("key") is not None and name == "sort":
            kwargs["key"] = self._runtime.ranking(kwargs["key"])
        self._watcher.read(owner)
        with self._watcher.changing([] if name in READERS else [owner]):
            result = method(*([] if bound else [owner]), *given, **kwargs)
        return self._runtime.made(result) if name == "copy" else result

    def _whole(self, function: Function, run: Function, /, *args: object, **kwargs: object) -> object:
        # Such a function may call a method of its own name, as NumPy's do, or take a mapping's keys.
        exposure = Exposure(self._watcher, [getattr(function, "__name__", ""), "keys"])

        def exposed(item: object) -> object:
            exposure.of(whole=[item])
            return item

        # What an iterator gives is known only as it is given.
        given = [map(exposed, value) if _is_native_iterator(value) else value for value in args]
        instance = [] if isinstance(function, type) or inspect.isroutine(function) else [function]
        cells = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
        exposure.of(whole=[*_bound_to(function), *instance, *cells, *args, *kwargs.values()])
        with self._watcher.changing(exposure.things.values()):
            result = run(*given, **kwargs)
        for made in parts_made(self._watcher, result, exposure.things):
            self._watcher.mark_fresh(made)
        return result
