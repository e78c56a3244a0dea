"""The special methods that Python calls for an operator or a statement, behind the rewriter's back.

Where the call can be made here, the method is rewritten. Elsewhere all that it could read is guarded.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from types import FunctionType, MethodType, TracebackType
from typing import cast

from zoospore._core.holder import Holder, WeakScalar
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.attributes import Attributes
from zoospore._jit.frontend.exposure import Exposure, items_in
from zoospore._jit.frontend.locations import CONTAINERS, UNBOUND, VIEWS
from zoospore._jit.frontend.queries import is_query
from zoospore._jit.frontend.watcher import Watcher
from zoospore._jit.tracing.symbols import is_guessed, is_traced_number

ITERATION = ("__iter__", "__next__", "__getitem__", "__len__")
TRUTH = ("__bool__", "__len__")
INDEX = ("__index__",)
NUMBER = ("__float__", "__int__", "__complex__", *INDEX, *TRUTH)
TEXT = ("__format__", "__str__", "__repr__")
COMPARISON = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__contains__")
#: What `sum`, `sorted` and their kin may ask of an item.
ARITHMETIC = (*COMPARISON, "__add__", "__radd__", "__mul__", "__rmul__", "__bool__")
#: How far an operator that looks at the items of built-in containers goes.
ALL_THE_WAY = 100
_PLAIN = frozenset([type(None), bool, int, float, str, range])
_BUILT_IN = (object, Enum, int, float, str, bytes, tuple, frozenset, type, *CONTAINERS, *VIEWS)


class _Entered:
    """Stands in for a context manager, whose methods it calls in their rewritten form."""

    def __init__(self, enter: Callable[[], object], leave: Callable[..., object]) -> None:
        self._enter, self._leave = enter, leave

    def __enter__(self) -> object:
        return self._enter()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> object:
        swallows = self._leave(kind, error, traceback)
        # The end of a trace is none of the program's business.
        return swallows and isinstance(error, Exception)


class Protocols:
    def __init__(self, watcher: Watcher, attributes: Attributes) -> None:
        self._watcher, self._attributes = watcher, attributes

    def operands(self, names: Sequence[str], *values: object, depth: int = 0) -> list[object]:
        """Native code is about to call these methods of the values, and of their items `depth` levels down.

        Gives all that those of the methods that are written in Python can get at.
        """
        functions, foreign = list[object](), list[object]()
        level, seen = [value for value in values if type(value) not in _PLAIN], dict[int, object]()
        for rest in range(depth, -1, -1):
            if not level:
                break
            seen |= {id(thing): thing for thing in level}
            for thing in level:
                self._watcher.read(thing)
                for name in names:
                    method = policy.member(type(thing), name)
                    if policy.is_traced(method):
                        self._attributes.depend_on(thing, name)
                        functions.append(method)
                    elif self._is_foreign(thing, name, method):
                        foreign.append(thing)
            items = (item for thing in level for item in items_in(thing)) if rest else ()
            level = [item for item in items if type(item) not in _PLAIN and id(item) not in seen]
        if not (functions or foreign):
            return []
        named = [*functions, *seen.values()] if functions else []
        return [*Exposure(self._watcher).of(named, foreign).things.values()]

    def _is_foreign(self, thing: object, name: str, method: object) -> bool:
        if method is UNBOUND or policy.is_constant(thing):
            return False
        home = next(base for base in type(thing).__mro__ if name in vars(base))
        return home not in _BUILT_IN and not (policy.is_ours(home) or policy.is_opaque(type(thing)))

    def _traced(self, thing: object, name: str) -> Callable[..., object] | None:
        method = None if type(thing) in _PLAIN else policy.member(type(thing), name)
        is_traced = isinstance(method, FunctionType) and (
            policy.is_inlined(method) or is_query(MethodType(method, thing))
        )
        return self._attributes.method(thing, name) if is_traced else None

    def operator(self, name: str, operands: Sequence[object]) -> object:
        """What the user's method that Python tries first for an operator gives, or `NotImplemented`."""
        left, right = operands[0], operands[-1]
        if not policy.is_users(type(left)) or (
            type(left) is not type(right) and isinstance(right, type(left))
        ):
            return NotImplemented
        if name == "ne" and policy.member(type(left), "__ne__") is vars(object)["__ne__"]:
            equal = self.operator("eq", operands)
            return not equal if isinstance(equal, bool) else NotImplemented
        method = self._traced(left, f"__{name}__")
        return method(*operands[1:]) if method else NotImplemented

    def iterable(self, thing: object) -> Iterable[object]:
        """What gives the same items as `thing`."""
        if isinstance(thing, Tensor) and thing._data.ndim and is_traced_number(thing._data.shape[0]):
            return self._made(_rows(thing))
        if method := self._traced(thing, "__iter__"):
            thing = method()
            if isinstance(thing, Iterator):
                self._watcher.mark_fresh(thing)
            if advance := self._traced(thing, "__next__"):
                return self._made(iter(advance, UNBOUND))
        elif policy.member(type(thing), "__iter__") is UNBOUND and (
            item := self._traced(thing, "__getitem__")
        ):
            return self._made(_until_index_error(item))
        else:
            self.operands(ITERATION[:2], thing)
        return cast(Iterable[object], thing)

    def _made(self, iterator: Iterator[object]) -> Iterator[object]:
        self._watcher.mark_fresh(iterator)
        return iterator

    def reversed(self, thing: object) -> object:
        if method := self._traced(thing, "__reversed__"):
            return method()
        if policy.member(type(thing), "__reversed__") is UNBOUND and (
            item := self._traced(thing, "__getitem__")
        ):
            return self._made(map(item, reversed(range(self.length(thing)))))
        self.operands(("__reversed__", *ITERATION[2:]), thing)
        return reversed(cast(Sequence[object], thing))

    def length(self, thing: object) -> int:
        if method := self._traced(thing, "__len__"):
            length = cast(int, method())
            return (
                length
                if is_guessed(length) or (is_traced_number(length) and length >= 0)
                else range(length).stop
            )
        if isinstance(thing, Holder) and not isinstance(thing, WeakScalar) and thing._data.ndim:
            return thing._data.shape[0]
        self.operands(("__len__",), thing)
        return len(cast(Sequence[object], thing))

    def truth(self, thing: object) -> object:
        if method := self._traced(thing, "__bool__"):
            return method()
        if policy.member(type(thing), "__bool__") is UNBOUND and self._traced(thing, "__len__"):
            return self.length(thing) > 0
        self.operands(TRUTH, thing)
        return bool(thing)

    def contains(self, container: object, item: object) -> object:
        if method := self._traced(container, "__contains__"):
            return method(item)
        if policy.member(type(container), "__contains__") is UNBOUND:
            container = list(self.iterable(container))
        if isinstance(container, dict | set | frozenset):
            # The hash of a key, and what it is equal to, must not change anyway.
            self._watcher.read(container)
        else:
            self.operands(COMPARISON, container, item, depth=ALL_THE_WAY)
        return item in cast(Sequence[object], container)

    def manager(self, thing: object, enter: Callable[[object], object]) -> object:
        """The context manager to use for `thing`. `enter` sees what it gives the block."""
        methods = [policy.member(type(thing), name) for name in ("__enter__", "__exit__")]
        if not all(isinstance(method, FunctionType) for method in methods):
            self.operands(("__enter__", "__exit__"), thing)
            return thing
        start, leave = (self._attributes.method(thing, name) for name in ("__enter__", "__exit__"))
        assert start and leave
        return _Entered(lambda: enter(start()), leave)


def _rows(tensor: Tensor) -> Iterator[Tensor]:
    """Code that only looks at the first one does not pin their number."""
    if tensor._data.shape[0]:
        yield tensor[0]
        yield from itertools.islice(tensor, 1, None)


def _until_index_error(item: Callable[[int], object]) -> Iterator[object]:
    position = 0
    while True:
        try:
            yield item(position)
        except (IndexError, StopIteration):
            return
        position += 1
