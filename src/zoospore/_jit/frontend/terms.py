"""What the caller of a trace allows, and what it wants to hear of. Export and sharding allow nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from zoospore._core.staging import GraphBreak
from zoospore._jit.frontend.locations import Location


@dataclass
class Findings:
    #: What the trace read of Python's state.
    reads: dict[Location, object] = field(default_factory=dict)
    #: The breaks that did not end it, each with the number of nodes that came before it.
    breaks: list[tuple[GraphBreak, int]] = field(default_factory=list)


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
        return None if os.environ.get("ZOOSPORE_STRICT", "0") in ("", "0") else "ZOOSPORE_STRICT"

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
