"""A compiled function's calls: as one graph where that can be, and otherwise split or eager."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import cast

from zoospore._distributed.slices import SliceUsedEagerly
from zoospore._jit import declarations, fallback
from zoospore._jit.breaks.learning import Learning
from zoospore._jit.breaks.splitter import Splitter
from zoospore._jit.distribution.refusals import refuse
from zoospore._jit.entry import UNSUITED, Entry, Miss
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import Declaration
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.terms import Terms
from zoospore._jit.frontend.tracer import Failure, Trace

#: After so many traces in a row that broke, a call that no graph suits is split without another attempt.
_MOST_BROKEN = 2
#: A function whose calls all break looks only now and then whether they still would. That costs a guard.
_RECHECKED_EVERY = 16


class _Broken(Exception):
    """Ends a look-up without a trace, and so with nothing to remember."""


class Whole(Learning):
    def __init__(
        self, name: str, function: Callable[..., object], fullgraph: bool, declaration: Declaration
    ) -> None:
        terms = Terms(fullgraph)
        super().__init__(name, function, terms, fallback.Notices(name, terms), declaration)
        self._splitter, self._declaration = Splitter(terms, self.notices), declaration
        self._broken: list[Failure] = []
        #: How many calls in a row have been split, and why.
        self._streak, self._last_break = 0, cast(Failure | None, None)

    def call(self, args: tuple[object, ...], kwargs: dict[str, object], tried: Entry, miss: Miss) -> object:
        """The result of a call that the recent graph has missed."""
        try:
            result = self._by_graph(args, kwargs, tried, miss)
            if type(result) is Failure:
                result = self._without_graph(args, kwargs, result)
        except BaseException:
            self.notices.give(has_raised=True)
            raise
        self.notices.give()
        return result

    def _by_graph(
        self, args: tuple[object, ...], kwargs: dict[str, object], tried: Entry, miss: Miss
    ) -> object:
        if self._streak > _RECHECKED_EVERY and self._streak % _RECHECKED_EVERY and miss is UNSUITED:
            self._streak += 1
            return self._last_break
        try:
            result = self.after_miss(args, kwargs, tried, miss)
        except _Broken:
            result = self._broken[-1]
        is_break = type(result) is Failure and not (result.raised or result.aborted or self.has_graphs)
        self._streak, self._last_break = (self._streak + 1, cast(Failure, result)) if is_break else (0, None)
        return result

    def _without_graph(self, args: tuple[object, ...], kwargs: dict[str, object], failure: Failure) -> object:
        try:
            return self._split_or_eagerly(args, kwargs, failure)
        except SliceUsedEagerly as cause:
            refuse(self.name, failure, f"{cause.what} is")

    def _split_or_eagerly(
        self, args: tuple[object, ...], kwargs: dict[str, object], failure: Failure
    ) -> object:
        notices = self.notices
        if failure.aborted or failure.is_ours or (failure.raised and failure.location not in notices.said):
            # Most likely an exception is due. Eager mode raises it, after the effects that come before it.
            notices.add_unless_raised(failure)
            with fallback.eagerly():
                return self.function(*args, **kwargs)
        notices.refuse_if_strict(failure)
        result = self._splitter.call(self.function, args, kwargs)
        # The pieces name the lines better, if the function has any.
        if not notices.said:
            notices.add(failure, is_break=self._splitter.has_split)
        return result

    def prepare(self, arguments: Arguments) -> None:
        with suppress(_Broken):
            super().prepare(arguments)
        self.notices.give()

    def trace(self, arguments: Arguments) -> tuple[Check, Trace | Failure]:
        if len(self._broken) >= _MOST_BROKEN and not self.terms.rule:
            raise _Broken
        check, traced = super().trace(arguments)
        # An exception of the program's own is never warned of.
        if isinstance(traced, Failure) and (not traced.raised or traced.location in self.notices.said):
            self._broken.append(traced)
            self._splitter.declaration = declarations.for_pieces(self._declaration, arguments)
        else:
            self._broken = []
        return check, traced
