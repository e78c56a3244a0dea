"""Sizes that depend on the values of tensors. A trace has no value for them, so it has to guess.

A guess proves nothing. Each node's types are inferred again once the sizes are known, and what else relied on
a guess is an `assume` node. So a wrong one only leaves the call to eager mode.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

from zoospore._graph.sizes.assumptions import Assumptions, map_symbolic
from zoospore._graph.sizes.expressions import (
    Atom,
    Relation,
    Size,
    Symbolic,
    Unknown,
    given,
    highest,
    hint,
    lowest,
    maximum,
    minimum,
    of_atom,
)

_serials = itertools.count()
#: Hints are odd numbers from this on, so many of them. Some kernels are tried on tensors of such sizes.
_FIRST_HINT, _HINTS = 257, 64


def _tests_smallness(left: float, right: float) -> bool:
    """Whether a size that may be large is compared with 0, 1 or 2."""
    is_small = type(right) is int and 0 <= right <= 2
    return is_small and isinstance(left, Size) and lowest(left) >= 0 and highest(left) > 2


class Claim(NamedTuple):
    """`relation(left, right)` gives `outcome`."""

    relation: Relation
    left: float
    right: float
    outcome: bool

    @property
    def key(self) -> Hashable:
        """Comparing claims themselves would ask about their sizes."""
        return self.relation, repr(self.left), repr(self.right)

    def _is_proven_for(self, size: Callable[[Unknown], int], outcome: bool) -> bool:
        solutions = {unknown: size(unknown) for unknown in unknowns_in(self) if unknown.bounds[0] == 0}
        are_ints = isinstance(self.left, int | Size) and isinstance(self.right, int | Size)
        return are_ints and Assumptions.replacing(solutions).proves(*self[:3]) is outcome

    @property
    def excludes_only_small_sizes(self) -> bool:
        """Whether it holds for all but 0 and 1."""
        if _tests_smallness(self.left, self.right):
            return all(self.relation(size, self.right) is self.outcome for size in (2, math.inf))
        return self._is_proven_for(lambda unknown: of_atom(Atom.of(given, unknown.args[0], 2)), self.outcome)

    @property
    def excludes_one(self) -> bool:
        return self.excludes_only_small_sizes and self._is_proven_for(lambda _: 1, not self.outcome)


class Guesses:
    """Those of one trace. A size is taken to be large and unlike any other, until an operator objects."""

    def __init__(self, check: Callable[[Claim], None]) -> None:
        #: Has the compiled call test a claim, if the trace is still going on.
        self.check = check
        #: The guesses since `doubts` was last cleared.
        self.doubts: list[Claim] = []
        self.made: list[Unknown] = []
        self._revised: list[Claim] = []
        self._equations = Assumptions()
        self._hints: dict[Unknown, int] = {}

    def new(self, may_be_negative: bool = False, most: int | None = None) -> int:
        """`most` only affects its hint."""
        atom = Unknown(given, (f"u{next(_serials)}", -math.inf if may_be_negative else 0))
        atom.guesses = self
        self.made.append(atom)
        usual = _FIRST_HINT + 2 * (len(self.made) % _HINTS)
        self._hints[atom] = usual if most is None else min(usual, max(hint(most) // 2 | 1, 3))
        return of_atom(atom)

    def hint(self, unknown: Unknown) -> int:
        """A value that suits the revised guesses, as far as one was found."""
        if (solution := self._equations.resolved(size := of_atom(unknown))) is not size:
            return hint(solution)
        return self._hints[unknown]

    def _suit_hints(self, claim: Claim) -> None:
        gap, hints = self._equations.resolved(claim.left - claim.right), self._hints
        for unknown in reversed(unknowns_in(gap)):
            before, first = self._hints, hint(of_atom(unknown))

            def gap_for(size: int, unknown: Unknown = unknown, before: dict[Unknown, int] = before) -> float:
                self._hints = before | {unknown: size}
                return hint(gap)

            slope = gap_for(first + 1) - gap_for(first)
            root = first - int(gap_for(first) // slope) if slope else first
            if any(_meets(claim, gap_for(size)) for size in (root, root - 1, root + 1) if size > 0):
                return
            # Another factor of a product may do, once this one is out of the way.
            self._hints = before | {unknown: 1}
        self._hints = hints

    def guess(self, relation: Relation, left: float, right: float) -> bool:
        outcome = self._equations.proves(relation, left, right)
        if outcome is None:
            outcome = self._revision(relation, left, right)
        if outcome is None and relation is operator.eq and isinstance(right, Size):
            outcome = Claim(relation, left, right, True).excludes_only_small_sizes or None
        if outcome is None:
            sample = math.inf if _tests_smallness(left, right) else hint(left)
            outcome = relation is not operator.eq and relation(sample, hint(right))
            self.doubts.append(Claim(relation, left, right, outcome))
        elif relation is operator.eq and outcome:
            self.check(Claim(relation, left, right, True))
        return outcome

    def _revision(self, relation: Relation, left: float, right: float) -> bool | None:
        """The outcome, if it follows from a guess that was revised."""
        if not (isinstance(left, int | Size) and isinstance(right, int | Size)):
            return None
        resolved = self._equations.resolved
        for claim in self._revised:
            known = resolved(claim.left - claim.right)
            for sign in (1, -1):
                if type(gap := resolved(left - right) - sign * known) is int:
                    # A difference that meets the claim is one of these, or is as good as the last or first.
                    reach = abs(gap) + 1
                    samples = (-reach, -1, 0, 1, reach, -sign * gap)
                    found = {relation(sign * n + gap, 0) for n in samples if _meets(claim, n)}
                    if len(found) == 1:
                        return found.pop()
        return None

    @contextmanager
    def revising(self, claim: Claim) -> Iterator[None]:
        """Takes the opposite of `claim` from now on, unless the block raises."""
        before = self._revised, self._equations, self._hints
        self._revised = [*self._revised, claim._replace(outcome=not claim.outcome)]
        if claim.relation is operator.eq:
            self._equations = self._equations.with_equation(cast(int, claim.left - claim.right))
        try:
            self._suit_hints(self._revised[-1])
            yield
        except BaseException:
            self._revised, self._equations, hints = before
            self._hints = self._hints | hints
            raise


def _meets(claim: Claim, difference: float) -> bool:
    return claim.relation(difference, 0) is claim.outcome


def indicator(relation: Relation, gap: int) -> int:
    """1 where `relation(gap, 0)` holds and 0 elsewhere, without a guess."""
    above, below = (minimum(maximum(side, 0), 1) for side in (gap, -gap))
    parts = zip((above, 1 - above - below, below), (1, 0, -1), strict=True)
    return sum(part for part, sign in parts if relation(sign, 0))


def unknowns_in(thing: object) -> list[Unknown]:
    """Through tuples, lists and dicts, in the order in which they come."""
    found: dict[Unknown, None] = {}

    def note(number: Symbolic) -> Symbolic:
        found.update(dict.fromkeys(number.unknowns))
        return number

    map_symbolic(note, thing)
    return [*found]


def is_unknown(number: object) -> bool:
    return isinstance(number, Symbolic) and bool(number.unknowns)
