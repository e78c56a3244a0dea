"""Ints and floats in attributes, dicts, globals and closures, which are symbols once they have changed.

The state itself keeps its number, since other threads may read it. So only a read that the runtime sees gets
the symbol, and any other use of the location pins it.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import FunctionType
from typing import TYPE_CHECKING, cast

from zoospore._graph.sizes.assumptions import is_symbolic, pinned, resolved
from zoospore._jit.frontend.exposure import names_bound_in
from zoospore._jit.frontend.generality import Symbols
from zoospore._jit.frontend.locations import Global, Location, Variable
from zoospore._jit.frontend.watcher import Changes, Watcher
from zoospore._jit.tracing.symbols import shown

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime


class StateNumbers:
    def __init__(self, symbols: Symbols, watcher: Watcher) -> None:
        self._symbols, self._watcher = symbols, watcher
        self._numbers: dict[Location, float] = {}

    def seen_at(self, place: Location, value: object) -> object:
        """What the trace is to get for `value`, which it has just read there."""
        watcher = self._watcher
        if (
            type(value) not in (int, float)
            or watcher.guards.get(place) is not value
            or watcher.writes_to(place)
        ):
            return value
        if place not in self._numbers:
            self._numbers[place] = self._symbols.state_number(place, cast(float, value))
        return shown(self._numbers[place])

    def runtime_for(self, function: FunctionType, places: list[Location], runtime: Runtime) -> object:
        """What the rewritten function calls. `places` are those that `enter` has guarded for it."""
        names = {
            p.name: p
            for p in places
            if type(p) is Variable or (type(p) is Global and p.owner is function.__globals__)
        }
        guards = self._watcher.guards
        varying = {n: p for n, p in names.items() if self.seen_at(p, guards.get(p)) is not guards.get(p)}
        if not varying:
            return runtime
        for name in names_bound_in(function.__code__).intersection(varying):
            self._watcher.watch(varying.pop(name))
        return _WithNames(runtime, self, varying)

    def settle(self) -> set[Location]:
        """After the trace: the locations that may hold another number in the next call."""
        pinned([number for place, number in self._numbers.items() if place in self._watcher.used_otherwise])
        return {place for place, number in self._numbers.items() if is_symbolic(resolved(number))}

    def guarded_by_value(self) -> Changes:
        """What the trace read, without what the symbols' own guards cover."""
        guards = self._watcher.guards
        return {place: value for place, value in guards.items() if not is_symbolic(self._numbers.get(place))}


class _WithNames:
    """The runtime of a function some of whose outer variables are symbols."""

    def __init__(self, runtime: Runtime, numbers: StateNumbers, places: Mapping[str, Location]) -> None:
        self._runtime, self._numbers, self._places = runtime, numbers, places

    def __getattr__(self, name: str) -> object:
        return getattr(self._runtime, name)

    def named(self, name: str, value: object, indexed: bool = False) -> object:
        seen = self._numbers.seen_at(self._places[name], value) if name in self._places else value
        return self._runtime.use(seen, indexed)
