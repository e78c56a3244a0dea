"""What the caller of a trace allows, and what it wants to hear of. Export and sharding allow nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from zoospore._core.notices import user_location
from zoospore._jit import faults
from zoospore._jit.frontend.locations import Location


@dataclass(eq=False)
class Break:
    """What cannot be compiled, but has not ended the trace. Most often it is a read of a tensor's values."""

    reason: str
    location: tuple[str, int] = field(default_factory=user_location)
    #: How many nodes came before it.
    position: int = 0
    #: Those under which the graph may call Python for it; None if it may not.
    terms: Terms | None = None
    #: Whether output shows what was read, and whether anything else needs it.
    is_shown: bool = False
    is_used: bool = False
    #: In a survey: whether it would have ended another trace.
    ends_graph: bool = False

    @property
    def counts(self) -> bool:
        """A read that feeds only output is no break."""
        return self.is_used or not self.is_shown


@dataclass
class Findings:
    #: What the trace read of Python's state.
    reads: dict[Location, object] = field(default_factory=dict)
    breaks: list[Break] = field(default_factory=list)


@dataclass(eq=False)
class Terms:
    """They last as long as a compiled function, and hold what its calls have shown."""

    fullgraph: bool = False
    #: Whether to go on after every break, with values that are made up, to find the later ones.
    surveying: bool = False
    #: The locations that hold another value on each call, and how to say so. To read one is a break.
    changing: dict[Location, str] = field(default_factory=dict)
    #: The lines that read values from which Python makes results of another type on each call.
    irregular: set[tuple[str, int]] = field(default_factory=set)

    @property
    def rule(self) -> str | None:
        """What forbids breaks, if anything does."""
        if self.fullgraph:
            return "fullgraph=True"
        return "ZOOSPORE_STRICT" if faults.is_strict() else None

    @contextmanager
    def applied(self) -> Iterator[Findings]:
        token = _applied.set((self, findings := Findings()))
        try:
            yield findings
        finally:
            _applied.reset(token)


_applied = ContextVar[tuple[Terms, Findings] | None]("terms", default=None)


def for_new_trace() -> tuple[Terms | None, Findings]:
    """A trace that is made again starts with nothing found."""
    terms, findings = _applied.get() or (None, Findings())
    findings.reads, findings.breaks = {}, []
    return terms, findings
