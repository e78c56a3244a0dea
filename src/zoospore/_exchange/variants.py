"""Finds the graphs that a network has for all sizes of its open axes.

A trace holds for the sizes that meet its guards. So sizes that no trace holds for are looked for, and traced
in turn: that ends in an error, in a graph that is known, or in another variant. Sizes that the search misses
cannot give a wrong result, since the file tests the guards.
"""

import itertools
import linecache
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from zoospore._core.conversion import to_numpy
from zoospore._exchange.capture import Shapes, Untraceable
from zoospore._exchange.guards import OpenAxes, Pattern, is_users
from zoospore._exchange.model import Captured, Model, Variant, identity_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Value
from zoospore._graph.ir.inference import signature
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.sizes.assumptions import Assumptions, Guard
from zoospore._graph.sizes.evaluation import first_failure
from zoospore._graph.sizes.expressions import Size, Symbolic, Term, symbol

#: A size for each open axis.
Point = tuple[int, ...]
Tracer = Callable[[Shapes, OpenAxes], Captured]
_MOST_TRACES, _MOST_GRAPHS = 100, 16
#: The search tries each size up to this, and this far around a traced one.
_DENSE, _NEAR = 300, 64
#: The inputs of a trace, whose memory is never touched, have no more elements than this or than the first's.
_MOST_ELEMENTS = 2**28
#: A step in a size that keeps it a multiple of a network's strides.
_STRIDE = 64


def _names_in(pattern: Pattern) -> list[str]:
    return [*dict.fromkeys(size for shape in pattern for size in shape if isinstance(size, str))]


def _meeting(guards: Iterable[Guard], points: Iterable[Point]) -> set[Point]:
    failure = first_failure(guards)
    return {point for point in points if failure(point) is None}


def _excludes(guard: Guard, points: set[Point]) -> bool:
    return len(_meeting([guard], points)) < len(points)


def _without_implied(guards: Sequence[Guard], points: set[Point]) -> list[Guard]:
    """Without those of operators that exclude no more of the points than the later ones do."""
    kept = []
    for guard in reversed(guards):
        rest = _meeting([guard], points)
        if is_users(guard) or len(rest) < len(points):
            kept.append(guard)
        points = rest
    return kept[::-1]


def _has_empty_tensor(graph: Graph, point: Point) -> bool:
    values = [*graph.inputs, *(value for node in graph.walk() for value in node.outputs if value.type)]
    return 0 in map(Assumptions(point).value, (size for value in values for size in value.type.shape))


def _constants(thing: object) -> Iterator[int]:
    for part in (thing, *thing.closure) if isinstance(thing, Symbolic) else [thing]:
        numbers = (
            part.terms.values() if isinstance(part, Size) else part.args if isinstance(part, Term) else [part]
        )
        yield from (abs(int(n)) for n in numbers if isinstance(n, int | float) and math.isfinite(n))


def _around(point: Point, guards: Sequence[Guard]) -> Iterator[Point]:
    """Each axis alone and all together, through small, near and large sizes and those in the guards."""
    marks = {*point, *(2**at for at in range(24))}
    marks.update(n for guard in guards for side in (guard.left, guard.right) for n in _constants(side))
    sizes = {*range(_DENSE), *(mark + step for mark in marks for step in (-1, 0, 1) if mark + step >= 0)}
    for axis, size in enumerate(point):
        near = range(max(size - _NEAR, 0), size + _NEAR + 1)
        yield from ((*point[:axis], other, *point[axis + 1 :]) for other in sizes.union(near))
    yield from ((size,) * len(point) for size in sizes)


def _fingerprint(graph: Graph) -> Hashable:
    """Equal for graphs that differ in nothing but layouts."""
    known: dict[Value, Hashable] = {value: at for at, value in enumerate(graph.inputs)}
    lines: list[Hashable] = []

    def name(value: Value) -> Hashable:
        if value.constant is None:
            return known[value]
        return value.type.dtype, value.type.shape, to_numpy(value.constant).tobytes()

    for node in graph.nodes:
        if node.op is ops.COPY:
            known[node.outputs[0]] = name(node.args[0])
            continue
        known |= {value: (len(lines), at) for at, value in enumerate(node.outputs)}
        shapes = tuple(value.type.shape for value in node.outputs)
        lines.append(
            (node.op, signature((node.args, node.kwargs), name), shapes, *map(_fingerprint, node.regions))
        )
    return *lines, *map(name, graph.outputs)


@dataclass(eq=False)
class _Path:
    """What happens at the sizes that meet the guards: a graph, or else an error."""

    point: Point
    guards: list[Guard]
    outcome: Captured | Unsupported


class _Search:
    def __init__(self, trace: Tracer, pattern: Pattern, start: Mapping[str, int]) -> None:
        self._trace, self._pattern, self._names = trace, pattern, _names_in(pattern)
        self._start = tuple(start[name] for name in self._names)
        self._most_elements = max(_MOST_ELEMENTS, 2 * self._elements(self._start))
        self._points, self._traced, self._uncovered = set[Point](), set[Point](), set[Point]()
        self.paths: list[_Path] = []

    def _shapes(self, point: Point) -> Shapes:
        sizes = dict(zip(self._names, point, strict=True))
        return [[sizes[size] if isinstance(size, str) else size for size in shape] for shape in self._pattern]

    def _elements(self, point: Point) -> int:
        return sum(map(math.prod, self._shapes(point)))

    def _distance(self, point: Point) -> tuple[object, ...]:
        """Ordinary sizes come first, since their graphs are the general ones."""
        steps = [abs(size - first) for size, first in zip(point, self._start, strict=True)]
        return point.count(0), point.count(1), sum(map(bool, steps)), sum(steps), point

    def _text(self, guard: Guard) -> str:
        return re.sub(r"\bs(\d+)\b", lambda match: self._names[int(match[1])], str(guard))

    def _refusal(self, guard: Guard, reason: str) -> Unsupported:
        file, line = guard.location
        place = f"{file}:{line}: {linecache.getline(file, line).strip()}"
        return Unsupported(f"the sizes {self._names} cannot vary: {reason}, at {place}")

    def _not_covered(self, points: set[Point]) -> set[Point]:
        for path in self.paths:
            points = points - _meeting(path.guards, points)
        return points - self._traced

    def _follow(self, point: Point) -> _Path:
        opener, is_first = OpenAxes(self._pattern), not self.graphs
        outcome: Captured | Unsupported
        try:
            outcome = self._trace(self._shapes(point), opener)
        except Untraceable as error:
            outcome = error
        except Unsupported as error:
            if is_first:
                raise
            if 0 not in point:
                raise Unsupported(
                    f"at the sizes {dict(zip(self._names, point, strict=True))}, {error}"
                ) from None
            outcome = error
        assumed = opener.assumptions
        guards, pins = [*assumed.binding.values()], assumed.pins.values()
        near = {each for each in _around(point, guards) if self._elements(each) <= self._most_elements}
        self._uncovered |= self._not_covered(near - self._points)
        self._points |= near
        # An operator's general way is taken to serve empty inputs too.
        ordinary = {each for each in near if 0 in point or 0 not in each} | {point}
        guards = _without_implied(guards, ordinary)
        if isinstance(outcome, Unsupported):
            return _Path(point, [*guards, *assumed.latest] or [pin for pin, _ in pins], outcome)
        if assumed.measured:
            refusal = self._refusal(assumed.measured[0], "an operator has no rule for its result's sizes")
        elif pin := next((pin for pin, earlier in pins if _excludes(pin, _meeting(earlier, ordinary))), None):
            refusal = self._refusal(pin, f"the network needs the value of one ({self._text(pin)})")
        else:
            return _Path(point, guards, outcome)
        # Few rules take an empty tensor. The file will not take these sizes.
        if is_first or not _has_empty_tensor(outcome.graph, point):
            raise refusal
        return _Path(point, guards, refusal)

    @property
    def graphs(self) -> list[tuple[_Path, Captured]]:
        return [(path, path.outcome) for path in self.paths if isinstance(path.outcome, Captured)]

    def begin(self, guesses: Sequence[Mapping[str, int]]) -> None:
        """Finds sizes at which the network runs. If there seem to be none, the first error is raised."""
        points = [*dict.fromkeys(tuple(guess[name] for name in self._names) for guess in guesses)]
        while not self.graphs:
            point = points.pop(0) if points else self._next()
            if point is None or 0 in point:
                raise cast(Unsupported, self.paths[0].outcome)
            self._visit(point)

    def complete(self) -> None:
        while (point := self._next()) is not None:
            self._visit(point)

    def _next(self) -> Point | None:
        if len(self._traced) >= _MOST_TRACES:
            return None
        return min(self._uncovered, key=self._distance, default=None)

    def _visit(self, point: Point) -> None:
        self._traced.add(point)
        path = self._follow(point)
        # A graph may rest on a coincidence of sizes, which a later one does without.
        covered = _meeting(path.guards, self._traced) if isinstance(path.outcome, Captured) else set()
        kept = [
            each for each in self.paths if each.point not in covered or isinstance(each.outcome, Unsupported)
        ]
        reopened = self._points if len(kept) < len(self.paths) else self._uncovered
        self.paths = [*kept, path]
        self._uncovered = self._not_covered(reopened)
        if len(self.graphs) > _MOST_GRAPHS:
            raise self._difference("the network differs for too many of them")

    def _difference(self, reason: str) -> Unsupported:
        """Names a guard of the first graph that the last does not meet."""
        (first, _), *_, (last, _) = self.graphs
        guard = first_failure(first.guards)(last.point) or last.guards[-1]
        return self._refusal(guard, f"{reason} ({self._text(guard)})")

    def ties(self) -> dict[str, str]:
        """For each size that the first graph needs to equal an earlier one, that one's name."""
        points = _meeting(
            self.graphs[0][0].guards, (each for each in self._points | self._traced if 0 not in each)
        )
        pairs = itertools.combinations(enumerate(self._names), 2)
        tied = [(later, first) for (a, first), (b, later) in pairs if all(p[a] == p[b] for p in points)]
        return dict(reversed(tied))

    def model(self) -> Model:
        variants: dict[Hashable, Variant] = {}
        for path, (graph, weights, structure) in self.graphs:
            key = _fingerprint(graph), structure, *map(identity_of, weights)
            variants.setdefault(key, Variant(Captured(graph, weights, structure), [])).conditions.append(
                path.guards
            )
        results = {
            (structure, *((value.type.dtype, len(value.type.shape)) for value in graph.outputs))
            for _, (graph, _, structure) in self.graphs
        }
        if len(results) > 1:
            raise self._difference("the results' dtypes, ranks or nesting depend on them")
        has_own_tests = any(is_users(guard) for path in self.paths for guard in path.guards)
        is_partial = has_own_tests or bool(self._uncovered) or len(self.graphs) < len(self.paths)
        names = {symbol(at, OpenAxes.least): name for at, name in enumerate(self._names)}
        return Model([*variants.values()], names, is_partial)


def _guesses(pattern: Pattern, example: Mapping[str, int]) -> list[dict[str, int]]:
    """Sizes like the example's, but neither special nor equal; then with more and more of them equal."""
    axes = {size: axis for shape in pattern[::-1] for axis, size in enumerate(shape) if isinstance(size, str)}
    apart: dict[str, int] = {}
    for name in _names_in(pattern):
        size, step = example.get(name, 0), _STRIDE if axes[name] else 2
        size = size if size > 1 else 2 * _STRIDE if axes[name] else 3
        apart[name] = next(n for n in itertools.count(size, step) if n not in apart.values())
    shared = {axes[name]: size for name, size in reversed(apart.items())}
    return [
        apart,
        {name: size if axes[name] else shared[0] for name, size in apart.items()},
        {name: shared[axes[name]] for name in apart},
        {name: example[name] if example.get(name, 0) > 1 else shared[axes[name]] for name in apart},
    ]


def generalise(trace: Tracer, pattern: Pattern, example: Mapping[str, int]) -> Model:
    """`example` has the sizes of those open axes that the user gave real tensors for."""
    guesses = _guesses(pattern, example)
    search = _Search(trace, pattern, guesses[0])
    search.begin(guesses)
    if ties := search.ties():
        tied = [
            [ties.get(size, size) if isinstance(size, str) else size for size in shape] for shape in pattern
        ]
        return generalise(trace, tied, dict(zip(_names_in(pattern), search.graphs[0][0].point, strict=True)))
    search.complete()
    return search.model()
