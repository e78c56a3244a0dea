"""Traces with the open axes as symbols, and tells the guards that matter to a file from those that do not."""

import math
import operator
import sys
from collections import deque
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple, TypeVar

from zoospore._core.holder import Holder
from zoospore._core.notices import is_user_file, user_location
from zoospore._graph.ir.views import DECISIVE
from zoospore._graph.sizes.assumptions import Assumptions, Guard
from zoospore._graph.sizes.expressions import (
    Atom,
    Relation,
    Size,
    Symbolic,
    highest,
    lowest,
    maximum,
    minimum,
)
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import Labels, Source

_N = TypeVar("_N", int, float)
#: The shapes of the inputs, with a name for each size that varies.
Pattern = list[list[int | str]]
_ALGEBRA, _TRACED_NUMBERS = ("zoospore._graph.sizes.", __name__), "zoospore._jit.tracing.symbols"
#: These test sizes only for layouts, for broadcasting, or to refuse them. So does `_graph`, of its own sizes.
_STRUCTURAL = ("zoospore._jit.tracing.", "zoospore._core.shapes")
_DECISIVE = {function.__code__ for function in DECISIVE}
#: What refuses sizes makes no more tests than this.
_MOST_DECIDING = 4


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not _module(frame).startswith(_ALGEBRA):
            yield frame
        frame = frame.f_back


class _Asker(NamedTuple):
    file: str
    #: Whether another answer could change nothing but layouts, broadcasting and errors.
    is_structural: bool = False
    is_torchs_cpp: bool = False


def _asker() -> _Asker:
    callers = _callers()
    frame, is_cpp = next(callers), False
    if _module(frame).startswith("zoospore._graph."):
        # A comprehension has a frame of its own.
        return _Asker(frame.f_code.co_filename, _DECISIVE.isdisjoint([frame.f_code, next(callers).f_code]))
    while _module(frame) == _TRACED_NUMBERS:
        frame, is_cpp = next(callers), is_cpp or frame.f_code.co_qualname.startswith("_Truth.")
    if _module(frame).startswith("zoospore._jit.frontend."):
        # It asks for the code that it runs.
        return _Asker(
            next(f for f in callers if not _module(f).startswith("zoospore._jit.")).f_code.co_filename
        )
    return _Asker(frame.f_code.co_filename, _module(frame).startswith(_STRUCTURAL), is_cpp)


def _is_remainder(size: Size) -> bool:
    """A difference with a quotient in it. That it is zero need not mean that a tensor is empty."""
    signs = {factor > 0 for monomial, factor in size.terms.items() if monomial}
    return len(signs) > 1 and any(atom.function is operator.floordiv for atom in size.parts)


def _has_common_factor(size: Size) -> bool:
    return len(size.terms) > 1 and any(all(atom in each for each in size.terms) for atom in size.parts)


def _asks_if_empty(relation: Relation, a: float, b: float) -> bool:
    if not (isinstance(a, Size) and type(b) is int and relation(0, b) != relation(1, b) == relation(2, b)):
        return False
    # Bounds seldom see that a product of sizes is not negative.
    is_product = relation is operator.eq and (min(map(len, a.terms)) > 1 or _has_common_factor(a))
    return (is_product or lowest(a) >= 0) and not _is_remainder(a)


def _finds_no_shortcut(guard: Guard) -> bool:
    """torch's C++ has shortcuts for sizes and strides that are equal, and for sizes below two."""
    if not isinstance(guard.left, Size) or _is_remainder(guard.left):
        return False
    if guard.relation is operator.eq:
        return not guard.outcome
    terms = guard.left.terms
    if all(factor > 0 for monomial, factor in terms.items() if monomial):
        return sum(factor * 2 ** len(monomial) for monomial, factor in terms.items()) >= 0
    return lowest(guard.left + 2) >= 0 and math.isinf(highest(guard.left))


def _is_measured(number: float) -> bool:
    parts = number.closure if isinstance(number, Symbolic) else ()
    return any(isinstance(part, Atom) and part.function is operator.getitem for part in parts)


def is_users(guard: Guard) -> bool:
    return is_user_file(guard.asker)


class Assumed(Assumptions):
    """No equation replaces a symbol, so each size stays an expression that holds beyond the guards."""

    def __init__(self) -> None:
        super().__init__()
        #: The guards without which the graph may be wrong.
        self.binding: dict[object, Guard] = {}
        #: Those by which something took a number's value, each with the binding ones before it.
        self.pins: dict[int, tuple[Guard, list[Guard]]] = {}
        #: Those on sizes that a kernel is asked for, where no rule gives them.
        self.measured: list[Guard] = []
        #: If the trace fails, the reason is among these.
        self.latest: deque[Guard] = deque(maxlen=_MOST_DECIDING)
        self._is_pinning = False

    def holds(self, relation: Relation, a: float, b: float) -> bool:
        """To an operator no tensor is empty: its general way serves those too."""
        if _asks_if_empty(relation, a, b) and not is_user_file(_asker().file):
            return relation(1, b)
        return super().holds(relation, a, b)

    def are_equal(self, a: float, b: float) -> bool:
        """A difference is noted too, since it may be why a trace fails."""
        return self.holds(operator.eq, a, b)

    def counts_from_end(self, bound: int) -> int:
        return minimum(maximum(-bound, 0), 1)

    def _replace(self, thing: Symbolic, solution: float) -> None:
        return

    def pin(self, number: _N) -> _N:
        self._is_pinning = True
        try:
            return super().pin(number)
        finally:
            self._is_pinning = False

    def _record(self, relation: Relation, left: float, right: float) -> bool:
        outcome, asker = relation(self.value(left), self.value(right)), _asker()
        guard = Guard(relation, left, right, outcome, user_location(), asker.file)
        if any(map(_is_measured, (left, right))):
            self.measured.append(guard)
            return outcome
        if self._is_pinning:
            self.pins.setdefault(id(left), (guard, [*self.binding.values()]))
            return outcome
        self.latest.append(guard)
        key, is_equation = (relation, id(left), repr(right)), relation is operator.eq and outcome
        if is_users(guard):
            self.binding[key] = guard
        elif is_equation or not (asker.is_structural or (asker.is_torchs_cpp and _finds_no_shortcut(guard))):
            self.binding.setdefault(key, guard)
        return outcome


class OpenAxes:
    """The `Opener` of an export. The symbols are numbered as their names first occur in the pattern."""

    least = 0

    def __init__(self, pattern: Pattern) -> None:
        self._pattern, self._shapes = pattern, dict[Source, list[int | str]]()
        self.assumptions = Assumed()

    def begin(self, arguments: Arguments) -> Assumptions:
        tensors = [Source(at) for at, leaf in enumerate(arguments.leaves) if isinstance(leaf, Holder)]
        # The network comes first, and may hold tensors.
        self._shapes = dict(zip(tensors[len(tensors) - len(self._pattern) :], self._pattern, strict=True))
        self.assumptions = Assumed()
        return self.assumptions

    def labels(self, source: Source, numbers: tuple[float, ...]) -> Labels:
        names = [size if isinstance(size, str) else None for size in self._shapes.get(source, ())]
        return [*names, *[None] * (len(numbers) - len(names))]
