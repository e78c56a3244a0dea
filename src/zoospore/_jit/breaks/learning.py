"""Graphs that find out which of Python's state is another on each call, and stop tracing for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from zoospore._jit.cache import Graphs
from zoospore._jit.entry import UNSUITED, Entry, Miss
from zoospore._jit.fallback import Notices
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import Declaration
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.host_values import IRREGULAR
from zoospore._jit.frontend.locations import Location, same, without_tensors
from zoospore._jit.frontend.terms import Terms
from zoospore._jit.frontend.tracer import Failure, Trace

#: A location that so many traces in a row read and then change is taken to change for ever. A cache that
#: fills, or a warm-up, has more time where the alternative is an error.
_MOST_UNSETTLED, _MOST_UNSETTLED_IF_STRICT = 3, 5


def unsettled_reason(place: Location) -> str:
    return f"each call changes {place}, which it also reads"


class Learning(Graphs):
    def __init__(
        self,
        name: str,
        function: Callable[..., object],
        terms: Terms,
        notices: Notices,
        declaration: Declaration | None = None,
    ) -> None:
        super().__init__(name, function, declaration)
        self.terms, self.notices = terms, notices
        #: What the last trace read, with no Tensor kept alive.
        self.reads: dict[Location, object] = {}
        self._in_a_row = Counter[Location]()

    def changed(self) -> dict[Location, object]:
        """What is there now, where the last trace found something else."""
        now = {place: without_tensors(place.get()) for place in self.reads}
        return {place: value for place, value in now.items() if not same(value, self.reads[place])}

    def after_miss(
        self, args: tuple[object, ...], kwargs: dict[str, object], tried: Entry, miss: Miss
    ) -> object:
        result = super().after_miss(args, kwargs, tried, miss)
        if isinstance(result, Failure) and result.reason == IRREGULAR:
            return self.after_miss(args, kwargs, tried, UNSUITED)
        return result

    def trace(self, arguments: Arguments) -> tuple[Check, Trace | Failure]:
        with self.terms.applied() as findings:
            check, traced = super().trace(arguments)
        self.reads = {place: without_tensors(value) for place, value in findings.reads.items()}
        if isinstance(traced, Failure):
            return check, traced
        found = self._never_settling(traced)
        if check() is None:
            found |= {place: f"{place} is another object each time" for place in self.changed()}
        if found.keys() - self.terms.changing.keys():
            self.terms.changing |= found
            return Learning.trace(self, arguments)
        for each in (each for each in findings.breaks if each.counts):
            self.notices.add(Failure(each.reason, each.location), is_break=True)
        return check, traced

    def _never_settling(self, trace: Trace) -> dict[Location, str]:
        """A flag that is switched back and forth needs only two graphs."""
        places = [place for place in trace.unsettled if not isinstance(self.reads[place], bool)]
        self._in_a_row = Counter({place: self._in_a_row[place] + 1 for place in places})
        most = _MOST_UNSETTLED_IF_STRICT if self.terms.rule else _MOST_UNSETTLED
        return {place: unsettled_reason(place) for place, count in self._in_a_row.items() if count >= most}
