"""What a piece of compilation has assumed of the symbols, and caches of what was made under assumptions."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar, cast, overload

from zoospore._core.notices import user_location
from zoospore._core.staging import GraphBreak
from zoospore._graph.sizes import expressions
from zoospore._graph.sizes.expressions import (
    Atom,
    Real,
    Relation,
    Size,
    Symbolic,
    Term,
    Unknown,
    given,
    lowest,
    of_atom,
)

_N = TypeVar("_N", int, float)
_S = TypeVar("_S", bound=Symbolic)
_T = TypeVar("_T")
#: A value for each symbol, by its position.
Values = tuple[float, ...]
#: What computing a number may raise, where eager mode would too.
ERRORS = (ArithmeticError, ValueError, IndexError)
#: How far a neighbouring call's size is. After each of six halvings, one of these changes its parity.
_STEPS = (1, 2, 4, 8, 16, 32, 64)
_FOLDER = str(Path(__file__).parent)
_REBUILDERS: dict[object, Callable[[int, int], int]] = {
    operator.floordiv: operator.floordiv,
    min: expressions.minimum,
    max: expressions.maximum,
}
NEEDED = "Python or an operator needs a size that depends on the values of a tensor"
_SIGNS = {"eq": "==", "ne": "!=", "ge": ">=", "gt": ">", "le": "<=", "lt": "<", "is_same_float": "=="}


def is_same_float(a: float, b: float) -> bool:
    """Zeros have a sign, and NaN is itself."""
    return repr(a) == repr(b)


class Guard(NamedTuple):
    """`relation(left, right)` has to give `outcome`. Between ints it is `==` or `>=`, and `right` is zero."""

    relation: Relation
    left: float
    right: float
    outcome: bool
    #: The user's line; and the file of the code that asked, which is the same if the user's code did.
    location: tuple[str, int]
    asker: str

    def __str__(self) -> str:
        left, right, sign = self.left, self.right, _SIGNS[self.relation.__name__]
        if isinstance(left, Size):
            if max(factor for monomial, factor in left.terms.items() if monomial) < 0:
                left, sign = -left, sign.replace(">", "<")
            right = -sum(
                f * math.prod(map(of_atom, m))
                for m, f in expressions.terms_of(left).items()
                if f < 0 or not m
            )
            left += right
        text = f"{left!r} {sign} {right!r}"
        return text if self.outcome else text.replace(" == ", " != ") if sign == "==" else f"not {text}"


def asker() -> str:
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_FOLDER) or frame.f_globals.get("__relays__")
    ):
        frame = frame.f_back
    return frame.f_code.co_filename


class Assumptions:
    """Answers questions about symbols from one call's values, and keeps a guard for each answer.

    An equation that can be solved replaces one of its atoms from then on.
    """

    def __init__(self, values: Sequence[float] = (), earlier: Sequence[Assumptions] = ()) -> None:
        """`earlier` is the lineage of the graph at hand."""
        self.values, self.earlier = list(values), earlier
        self._guards: dict[tuple[object, ...], Guard] = {}
        self._hints: dict[Symbolic, float] = {}
        self._solved: dict[Symbolic, float] = {}
        self._resolved: dict[Symbolic, object] = {}
        self.memos: dict[int, tuple[object, dict[Hashable, object]]] = {}
        self._neighbours: dict[tuple[int, int], Assumptions] = {}
        #: For a neighbour, how many guards there were when it was last tested, and whether it met them.
        self._admitted: dict[Assumptions, tuple[int, bool]] = {}

    @classmethod
    def replacing(cls, solutions: Mapping[_S, float]) -> Assumptions:
        """Its `resolved` puts these in the place of their atoms."""
        made = cls()
        made._solved.update(solutions.items())
        return made

    def with_equation(self, zero: int) -> Assumptions:
        """One that resolves as this one does, and knows this to be zero too."""
        made = self.replacing(self._solved)
        if isinstance(zero := made.resolved(zero), Size):
            made._solve(zero)
        return made

    @property
    def guards(self) -> list[Guard]:
        """In order: an earlier one may keep a later one from dividing by zero."""
        return list(self._guards.values())

    @contextmanager
    def active(self) -> Iterator[Assumptions]:
        outer, expressions.state.assumptions = expressions.state.assumptions, self
        try:
            yield self
        finally:
            expressions.state.assumptions = outer

    @property
    def lineage(self) -> Sequence[Assumptions]:
        """For a graph that is made now: all that it rests on, from its trace on. Empty if not known."""
        return [*self.earlier, self] if self.earlier else ()

    def new_symbol(self, value: _N, least: int) -> _N:
        self.values.append(value)
        position = len(self.values) - 1
        if isinstance(value, float):
            return cast(_N, Real.of(given, position, -math.inf))
        return expressions.symbol(position, least)

    @overload
    def value(self, thing: int) -> int: ...
    @overload
    def value(self, thing: float | Symbolic) -> float: ...
    def value(self, thing: float | Symbolic) -> float:
        if not isinstance(thing, Symbolic):
            return thing
        if thing.unknowns:
            return self._evaluated(thing)
        if thing not in self._hints:
            self._hints[thing] = self._evaluated(thing)
        return self._hints[thing]

    def _evaluated(self, thing: Symbolic) -> float:
        if isinstance(thing, Size):
            return sum(factor * math.prod(map(self.value, m)) for m, factor in thing.terms.items())
        if isinstance(thing, Unknown):
            return thing.guesses.hint(thing)
        term = cast(Term, thing)
        return (
            self.values[term.args[0]]
            if term.function is given
            else term.function(*map(self.value, term.args))
        )

    def resolved(self, thing: _T) -> _T:
        """In terms of the atoms that no equation has replaced."""
        if not (self._solved and isinstance(thing, Symbolic)):
            return thing
        if thing not in self._resolved:
            # Equations may lead back here.
            self._resolved[thing] = of_atom(thing) if isinstance(thing, Atom) else thing
            made = self._solved[thing] if thing in self._solved else self._rebuilt(thing)
            is_final = made is self._resolved[thing]
            self._resolved[thing] = made if is_final else self.resolved(made)
        return cast(_T, self._resolved[thing])

    def _rebuilt(self, thing: Symbolic) -> object:
        if isinstance(thing, Size):
            solution = cast(Callable[[Atom], int], self.resolved)
            return sum(factor * math.prod(map(solution, m)) for m, factor in thing.terms.items())
        if isinstance(thing, Unknown):
            return of_atom(thing)
        term = cast(Term, thing)
        args = [*map(self.resolved, term.args)]
        if term.function is not given and not any(isinstance(argument, Symbolic) for argument in args):
            return term.function(*args)
        if not isinstance(term, Atom):
            return type(term).of(term.function, *args)
        rebuild = _REBUILDERS.get(term.function)
        return rebuild(*args) if rebuild else of_atom(Atom.of(term.function, *args))

    def _record(self, relation: Relation, left: float, right: float) -> bool:
        outcome = relation(self.value(left), self.value(right))
        key = relation, *(id(side) if isinstance(side, Symbolic) else repr(side) for side in (left, right))
        if key not in self._guards:
            self._guards[key] = Guard(relation, left, right, outcome, user_location(), asker())
        return outcome

    def proves(self, relation: Relation, a: float, b: float) -> bool | None:
        """The outcome, if it is the same in every call that meets the guards so far."""
        a, b = self.resolved(a), self.resolved(b)
        if not (isinstance(a, Symbolic) or isinstance(b, Symbolic)):
            return relation(a, b)
        if not (isinstance(a, int | Size) and isinstance(b, int | Size)):
            return None
        low, high = lowest(a - b), -lowest(b - a)
        if relation is operator.eq:
            return False if low > 0 or high < 0 or _has_no_root(a - b) else low == high or None
        return relation(low, 0) if relation(low, 0) == relation(high, 0) else None

    def holds(self, relation: Relation, a: float, b: float) -> bool:
        """`relation` is `==`, `<`, `<=`, `>` or `>=`, from the `operator` module."""
        if (outcome := self.proves(relation, a, b)) is not None:
            return outcome
        a, b = self.resolved(a), self.resolved(b)
        are_ints = isinstance(a, int | Size) and isinstance(b, int | Size)
        for side in (a - b,) if are_ints else (a, b):
            if isinstance(side, Symbolic) and side.unknowns:
                return side.unknowns[-1].guesses.guess(relation, a, b)
        if not are_ints:
            return self._record(relation, a, b)
        if relation is operator.eq:
            if is_equal := self._record(relation, a - b, 0):
                self._solve(cast(Size, a - b))
            return is_equal
        difference = (a - b if relation(1, 0) else b - a) - (not relation(0, 0))
        outcome = self.value(difference) >= 0
        self._record(operator.ge, difference if outcome else -difference - 1, 0)
        return bool(outcome)

    def is_coincidence(self, a: float, b: float) -> bool:
        """Whether two equal numbers differ in a neighbouring call that meets every guard so far.

        The graph cannot depend on their being equal then, and code that takes them as different serves both.
        """
        if not self.earlier:
            return False
        parts = (part for side in (a, b) if isinstance(side, Symbolic) for part in side.closure)
        positions = sorted({part.args[0] for part in parts if type(part) is Atom and part.function is given})
        for position, step in itertools.product(positions, _STEPS):
            with suppress(*ERRORS):
                neighbour = self._neighbour(position, step)
                if neighbour.value(a) != neighbour.value(b) and self._admits(neighbour):
                    return True
        return False

    def _neighbour(self, position: int, step: int) -> Assumptions:
        """The call with one symbol larger, and with those that equations tie to it."""
        if (position, step) not in self._neighbours:
            values = [value + step * (at == position) for at, value in enumerate(self.values)]
            for earlier in reversed(self.earlier):
                moved = Assumptions(values)
                for atom in earlier._solved:
                    if type(atom) is Atom and atom.function is given:
                        values[atom.args[0]] = moved.value(earlier.resolved(atom))
            self._neighbours[position, step] = Assumptions(values)
        return self._neighbours[position, step]

    def _admits(self, neighbour: Assumptions) -> bool:
        count, admitted = self._admitted.get(neighbour, (None, True))
        if admitted and count != len(self._guards):
            guards = (guard for each in (*self.earlier, self) for guard in each.guards)
            admitted = all(g.relation(*map(neighbour.value, (g.left, g.right))) == g.outcome for g in guards)
            self._admitted[neighbour] = len(self._guards), admitted
        return admitted

    def are_equal(self, a: float, b: float) -> bool:
        """Code for two sizes that differ has to serve equal ones too, so only 0 and 1 are guarded against."""
        is_special = not isinstance(b, Symbolic) and b in (0, 1)
        is_special |= any(isinstance(side, Symbolic) and side.unknowns for side in (a, b))
        if not is_special and (self.value(a) != self.value(b) or self.is_coincidence(a, b)):
            return False
        return self.holds(operator.eq, a, b)

    def counts_from_end(self, bound: int) -> int:
        """One if this bound of a slice is negative, else zero. A guard keeps the slice's size simple."""
        return int(bound < 0)

    def pin(self, number: _N) -> _N:
        """Its value, which every call has to have from now on."""
        if isinstance(number, Symbolic) and number.unknowns:
            raise GraphBreak(NEEDED)
        value = self.value(number)
        if isinstance(number := self.resolved(number), Real):
            self._record(is_same_float, number, value)
        else:
            self.holds(operator.eq, number, value)
        if isinstance(left := self.resolved(number), Symbolic):
            self._replace(left, value)
        return value

    def _replace(self, thing: Symbolic, solution: float) -> None:
        self._solved[thing] = solution
        self._resolved.clear()

    def _solve(self, zero: Size) -> None:
        """For the newest atom that will do; rather for one whose bound the solution keeps."""
        found = []
        for monomial, factor in zero.terms.items():
            if len(monomial) == 1:
                rest = factor * of_atom(atom := monomial[0]) - zero
                solution = expressions.exact_quotient(rest, factor)
                if solution is not None and not (isinstance(rest, Size) and atom in rest.closure):
                    is_given = atom.function is given and not isinstance(atom, Unknown)
                    age = (0, atom.args[0]) if is_given else (1, atom.serial)
                    found.append((lowest(solution) >= atom.bounds[0], age, atom, solution))
        if found:
            self._replace(*max(found, key=lambda each: each[:2])[2:])


def memo(shared: dict[Hashable, _T]) -> dict[Hashable, _T]:
    """Where to keep answers: `shared`, unless they may rest on guards and so must not outlive those."""
    assumptions = expressions.state.assumptions
    if assumptions is None or not assumptions.values:
        return shared
    return cast(dict[Hashable, _T], assumptions.memos.setdefault(id(shared), (shared, {}))[1])


def _has_no_root(size: int) -> bool:
    """Such as `2 * n - 1`."""
    terms = expressions.terms_of(size)
    return bool(
        terms.get((), 0) % (math.gcd(*(factor for monomial, factor in terms.items() if monomial)) or 1)
    )


def map_symbolic(function: Callable[..., object], thing: _T) -> _T:
    """With `function` applied to the symbolic numbers in it, through tuples, lists and dicts."""
    if not is_symbolic(thing):
        return thing
    made: object = thing
    if isinstance(thing, Symbolic):
        made = function(thing)
    elif isinstance(thing, tuple | list):
        items = [map_symbolic(function, item) for item in thing]
        made = getattr(type(thing), "_make", type(thing))(items)
    elif isinstance(thing, dict):
        made = {key: map_symbolic(function, item) for key, item in thing.items()}
    return cast(_T, made)


def is_symbolic(thing: object) -> bool:
    """Whether there is a symbolic number in it, through tuples, lists and dicts."""
    if isinstance(thing, tuple | list):
        return any(type(item) is not int and is_symbolic(item) for item in thing)
    return is_symbolic([*thing.values()]) if isinstance(thing, dict) else isinstance(thing, Symbolic)


def pinned(thing: _T) -> _T:
    """With numbers in the place of symbolic ones, for code that takes no others. Each is guarded."""
    return map_symbolic(lambda number: expressions.current().pin(number), thing)


def resolved(thing: _T) -> _T:
    """See `Assumptions.resolved`."""
    return map_symbolic(lambda number: expressions.current().resolved(number), thing)


def hinted(thing: _T) -> _T:
    """With hints in the place of symbolic numbers, for choices that only affect speed."""
    return map_symbolic(expressions.hint, thing)
