"""The graphs of one function: finds or traces the one that suits a call. It never runs Python eagerly."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from zoospore._core.notices import user_location
from zoospore._graph.runtime.program import Arenas
from zoospore._jit.distribution import trace_for_this_rank
from zoospore._jit.entry import UNSUITED, Entry, Miss, entry_of
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.tracer import Failure, Trace
from zoospore._jit.variant import Variant

#: One function is traced at most this often; calls that none of its graphs suits then run eagerly.
MOST_GRAPHS = 32
#: The same for graphs that do not suit the very call that made them.
_MOST_UNSETTLED = 4
_traces = 0


def compile_count() -> int:
    """How many top-level graphs this process has traced."""
    return _traces


class Graphs:
    """A call tries `recent`, and gives the `Miss` that it may get to `after_miss`."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        #: The entry of the graph that ran last.
        self.recent: Entry = lambda args, kwargs: UNSUITED
        self.arenas: Arenas = []
        self._entries: dict[Hashable, list[tuple[Check, Entry | Failure]]] = {}
        self._traced = self._unsettled = 0
        self._given_up: Failure | None = None

    @property
    def has_graphs(self) -> bool:
        return any(callable(outcome) for row in self._entries.values() for _, outcome in row)

    def trace(self, arguments: Arguments) -> tuple[Check, Trace | Failure]:
        """Every trace goes through here, so that a subclass can learn from them."""
        return trace_for_this_rank(self.name, self.function, arguments)

    def prepare(self, arguments: Arguments) -> None:
        """Traces the graph for these arguments and runs nothing."""
        if all(check() is None for check, _ in self._entries.get(arguments.key, ())):
            check, traced = self.trace(arguments)
            if not isinstance(traced, Failure):
                self._remember(arguments, check, entry_of(arguments, check, Variant(traced, self.arenas)))

    def after_miss(self, args: tuple[Any, ...], kwargs: dict[str, Any], tried: Entry, miss: Miss) -> Any:
        """The call's result; or, with nothing changed, the `Failure` that says why no graph gives it."""
        if miss is not UNSUITED:
            return self._settle(miss)
        arguments = Arguments(args, kwargs)
        for check, outcome in self._entries.get(arguments.key, ()):
            if isinstance(outcome, Failure):
                if check() is not None:
                    return outcome
            elif outcome is not tried and (result := outcome(args, kwargs)) is not UNSUITED:
                self.recent = outcome
                return self._settle(result)
        return self._given_up or self._first_call(arguments)

    def _first_call(self, arguments: Arguments) -> Any:
        check, traced = self.trace(arguments)
        if isinstance(traced, Failure):
            self._remember(arguments, check, traced)
            return traced
        holders, variant = check(), Variant(traced, self.arenas)
        # A graph that does not suit the call that made it may mix older values with newer ones.
        if holders is not None and variant.captured(holders) is not None:
            self.recent = enter = entry_of(arguments, check, variant)
            self._remember(arguments, check, enter)
            if (result := enter(arguments.args, arguments.kwargs)) is not UNSUITED:
                return self._settle(result)
        return self._unsettle("what it reads is another object each time, or changed while it was traced")

    def _unsettle(self, reason: str) -> Failure:
        failure = Failure(reason, user_location())
        self._unsettled += 1
        if self._unsettled >= _MOST_UNSETTLED:
            self._given_up = failure
        return failure

    def _remember(self, arguments: Arguments, check: Check, outcome: Entry | Failure) -> None:
        global _traces
        _traces += not isinstance(outcome, Failure)
        self._entries.setdefault(arguments.key, []).insert(0, (check, outcome))
        self._traced += 1
        if self._traced >= MOST_GRAPHS:
            reason = f"it has been compiled for {MOST_GRAPHS} different shapes or Python values already"
            self._given_up = Failure(reason, user_location(), aborted=True)

    def _settle(self, result: Any) -> Any:
        """The result of a graph that suited the call, or why it could not finish."""
        if type(result) is not Miss:
            return result
        if result.has_communicated:
            # Running it again would repeat an exchange on this rank alone.
            raise RuntimeError(f"{self.name} failed after it had talked to other ranks: {result.reason}")
        return Failure(str(result.reason), user_location(), aborted=True)
