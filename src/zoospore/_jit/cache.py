"""The graphs of one function: finds or traces the one that suits a call. It never runs Python eagerly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

from zoospore._core.holder import Holder
from zoospore._core.notices import user_location
from zoospore._graph.runtime.program import Arenas
from zoospore._jit import faults, recompiles
from zoospore._jit.distribution.calls import trace_for_this_rank
from zoospore._jit.entry import UNSUITED, Entry, Miss, entry_of
from zoospore._jit.frontend.arguments import Arguments, key_of
from zoospore._jit.frontend.generality import Declaration, History, subject_of
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.tracer import Failure, Trace
from zoospore._jit.variant import Variant

#: A function keeps this many graphs, and as many failures. Those that were used least recently go.
MOST_GRAPHS = 64
#: It gives up on graphs that do not suit the very call that made them.
_MOST_UNSETTLED = 4
_traces = 0


def compile_count() -> int:
    """How many top-level graphs this process has traced. MindSpore has no such function.

    If it grows while a loop runs, something is compiled again; `ZOOSPORE_LOG_RECOMPILES=1` says why.

    Examples:
        >>> same, before = ms.jit(lambda x: x), ms.compile_count()
        >>> results = [same(Tensor([value])) for value in (1.0, 2.0, 3.0)]
        >>> ms.compile_count() - before
        1
    """
    return _traces


@dataclass(frozen=True, eq=False)
class _Graph:
    enter: Entry
    conditions: recompiles.Conditions


def _outline(arguments: Arguments) -> Hashable:
    """Their key, without what a symbol can stand for."""

    def outline(leaf: object) -> object:
        if isinstance(leaf, Holder) and isinstance(key := key_of(leaf), tuple):
            return len(key[0]), *key[2:]
        return type(leaf) if type(leaf) in (int, float) else key_of(leaf)

    return arguments.structure, *map(outline, arguments.leaves)


def _noting_hits(
    enter: Entry, hits: set[bool], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    if (result := enter(args, kwargs)) is not UNSUITED:
        hits.add(True)
    return result


class Graphs:
    """A call tries `recent`, and gives the `Miss` that it may get to `after_miss`."""

    def __init__(
        self, name: str, function: Callable[..., object], declaration: Declaration | None = None
    ) -> None:
        self.name, self.function = name, function
        #: The entry of a graph that ran lately.
        self.recent: Entry = lambda args, kwargs: UNSUITED
        self.arenas: Arenas = []
        #: The latest first.
        self._graphs: list[_Graph] = []
        self._tried_first: _Graph | None = None
        #: Not empty if that one has suited a call since a general graph last did.
        self._hits: set[bool] = set()
        #: The latest first, each for one key of the arguments or for their outline.
        self._failures: list[tuple[Hashable, Check, Failure]] = []
        self._history = History(declaration)
        #: The outlines that can be traced with fixed sizes alone, and why.
        self._fixed: dict[Hashable, Failure] = {}
        self._traced, self._unsettled = Counter[Hashable](), 0
        self._given_up: Failure | None = None

    @property
    def has_graphs(self) -> bool:
        return bool(self._graphs)

    def trace(self, arguments: Arguments) -> tuple[Check, Trace | Failure]:
        """Every trace goes through here, so that a subclass can learn from them."""
        opener = None if self._fixed and _outline(arguments) in self._fixed else self._history
        check, general = trace_for_this_rank(self.name, self.function, arguments, opener=opener)
        if opener and isinstance(general, Trace) and general.starts_a_cache and opener.open_all():
            return Graphs.trace(self, arguments)
        if not (isinstance(general, Failure) and general.had_symbols):
            return check, general
        check, traced = trace_for_this_rank(self.name, self.function, arguments)
        if not isinstance(traced, Failure):
            self._fixed = dict([*self._fixed.items(), (_outline(arguments), general)][-MOST_GRAPHS:])
        elif not traced.raised and (traced.location, traced.reason) == (general.location, general.reason):
            traced.had_symbols = True
        return check, traced

    def prepare(self, arguments: Arguments) -> None:
        """Traces the graph for these arguments and runs nothing."""
        keys = [*map(key_of, arguments.leaves)]
        if not any(
            each.conditions.keys == keys and each.conditions.check() is not None for each in self._graphs
        ):
            check, traced = self.trace(arguments)
            if not isinstance(traced, Failure):
                self._remember(arguments, check, Variant(traced, self.arenas))

    def after_miss(
        self, args: tuple[object, ...], kwargs: dict[str, object], tried: Entry, miss: Miss
    ) -> object:
        """The call's result; or, with nothing changed, the `Failure` that says why no graph gives it."""
        if miss is not UNSUITED:
            return self._settle(miss)
        # A graph for these very sizes is quicker than a general one.
        for graph in sorted(self._graphs, key=lambda each: bool(each.conditions.trace.symbols.origins)):
            if graph.enter is not tried and (result := graph.enter(args, kwargs)) is not UNSUITED:
                self._use(graph)
                return self._settle(result)
        arguments = Arguments(args, kwargs)
        return self._known_failure(arguments) or self._given_up or self._first_call(arguments)

    def _use(self, graph: _Graph) -> None:
        """A general graph is tried first once it is used twice in a row, which an odd last batch is not."""
        is_repeated = self._graphs[:1] == [graph] and not self._hits
        if self._tried_first and graph.conditions.trace.symbols.origins and not is_repeated:
            self.recent = partial(_noting_hits, self._tried_first.enter, self._hits)
        else:
            self.recent, self._tried_first = graph.enter, graph
        self._hits.clear()
        self._graphs = [*dict.fromkeys([graph, self._tried_first, *self._graphs])][:MOST_GRAPHS]

    def _known_failure(self, arguments: Arguments) -> Failure | None:
        outline = _outline(arguments) if any(failure.had_symbols for *_, failure in self._failures) else None
        for entry in self._failures:
            key, check, failure = entry
            if key == (outline if failure.had_symbols else arguments.key) and check() is not None:
                self._failures = [entry, *(other for other in self._failures if other is not entry)]
                return failure
        return None

    def _say_why(self, arguments: Arguments) -> None:
        count = self._traced[subject_of(arguments)] + 1
        if self._graphs and (recompiles.is_logged() or count == recompiles.MANY_TRACES):
            alike = (each for each in self._graphs if each.conditions.structure == arguments.structure)
            why = recompiles.reason(next(alike, self._graphs[0]).conditions, arguments)
            if failure := self._fixed.get(_outline(arguments)):
                file, line = failure.location
                why += f". Its sizes cannot vary because of {file}:{line}, where {failure.reason}"
            recompiles.report(self.name, count, why)

    def _first_call(self, arguments: Arguments) -> object:
        self._say_why(arguments)
        check, traced = self.trace(arguments)
        entered = traced if isinstance(traced, Failure) else self._entry(arguments, check, traced)
        if isinstance(entered, Failure):
            key = _outline(arguments) if entered.had_symbols else arguments.key
            self._failures = [(key, list if entered is not traced else check, entered), *self._failures][
                :MOST_GRAPHS
            ]
            return entered
        if entered and (result := entered(arguments.args, arguments.kwargs)) is not UNSUITED:
            return self._settle(result)
        return self._unsettle("what it reads is another object each time, or changed while it was traced")

    def _entry(self, arguments: Arguments, check: Check, trace: Trace) -> Entry | Failure | None:
        try:
            holders, variant = check(), Variant(trace, self.arenas)
            # A graph that does not suit the call that made it may mix older values with newer ones.
            if holders is None or variant.captured(holders) is None:
                return None
            return self._remember(arguments, check, variant)
        except Exception as error:
            return Failure(faults.reason_for(error), user_location(), aborted=True)

    def _unsettle(self, reason: str) -> Failure:
        failure = Failure(reason, user_location())
        self._unsettled += 1
        if self._unsettled >= _MOST_UNSETTLED:
            self._given_up = failure
        return failure

    def _remember(self, arguments: Arguments, check: Check, variant: Variant) -> Entry:
        global _traces
        _traces += 1
        conditions = recompiles.Conditions.of(arguments, check, variant.trace)
        self._use(graph := _Graph(entry_of(arguments, check, variant), conditions))
        self._traced[subject_of(arguments)] += 1
        return graph.enter

    def _settle(self, result: object) -> object:
        """The result of a graph that suited the call, or why it could not finish."""
        if type(result) is not Miss:
            return result
        if result.has_communicated:
            # Running it again would repeat an exchange on this rank alone.
            raise RuntimeError(f"{self.name} failed after it had talked to other ranks: {result.reason}")
        return Failure(str(result.reason), user_location(), aborted=True)
