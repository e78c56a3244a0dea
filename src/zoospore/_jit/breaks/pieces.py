"""A run of statements between two breaks, compiled as a function of its live variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from types import CellType, FunctionType
from typing import cast

from zoospore._core import staging
from zoospore._core.notices import is_user_file
from zoospore._core.staging import ANYTHING
from zoospore._eager.tensor.mutable import MutableFloat
from zoospore._graph.ir import operators as ops
from zoospore._jit.breaks.generation import piece_of
from zoospore._jit.breaks.learning import Learning
from zoospore._jit.breaks.outline import Outline, Statement, needs_of
from zoospore._jit.breaks.stops import Progress, Stop, cannot_leave, maybe_aliases, quiet_stop
from zoospore._jit.breaks.variables import Variables, most_values
from zoospore._jit.entry import Miss
from zoospore._jit.fallback import Notices
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import Declaration
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.locations import UNBOUND, Location, Variable, same, variables_of
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.terms import Terms
from zoospore._jit.frontend.tracer import Failure, Trace

_NO_WORK = (*ops.VIEWS, ops.PRINT)


class _Loosened(Exception):
    """Other inputs are run-time numbers now, so the call has to be made again."""


class Piece(Learning):
    """`cells` holds the variables whose cells are the same on every call."""

    def __init__(
        self,
        outline: Outline,
        statements: Sequence[Statement],
        namespace: dict[str, object],
        cells: Mapping[str, CellType],
        varying: set[str],
        terms: Terms,
        notices: Notices,
        declaration: Declaration | None,
    ) -> None:
        super().__init__(outline.code.co_qualname, self._run_traced, terms, notices, declaration)
        self.statements, self._namespace = statements, namespace
        self._writes_in_place = outline.writes_in_place
        bound = frozenset[str]().union(*(statement.binds for statement in statements))
        outputs = (bound & statements[-1].live) - outline.shared
        needed, order = needs_of(statements, outputs), sorted(outline.variables)
        self._outputs, inputs = sorted(outputs), sorted(needed - outline.shared)
        shared = sorted((needed | bound) & outline.shared)
        self.code = piece_of(outline, statements, inputs, self._outputs, shared)
        self._function: FunctionType | None = None
        if all(name in cells for name in self.code.co_freevars):
            closure = tuple(cells[name] for name in self.code.co_freevars)
            self._function = FunctionType(self.code, namespace, closure=closure)
            vars(self._function)["_opaque"] = False
        #: The positions, among a frame's cells, of its closure's, its inputs' and its outputs'.
        self._closure, self._reads, self._writes = (
            [order.index(name) for name in names] for names in (self.code.co_freevars, inputs, self._outputs)
        )
        self._inputs, self._variables = inputs, Variables(varying)
        #: The floats that are run-time numbers, which cost a call less than symbols; and those that were.
        self._loose: list[int] = []
        self._tried_loose: set[int] = set()
        self._values = defaultdict[Location, list[object]](list)
        self._progress = Progress()

    def run(self, cells: Sequence[CellType]) -> tuple[int, object] | Failure:
        """Sets the outputs, and gives the jump that it ended in and the value that it returned."""
        try:
            values = [cells[at].cell_contents for at in self._reads]
        except ValueError:
            values = [Variable(cells[at]).get() for at in self._reads]
        for at in self._loose:
            values[at] = MutableFloat(number) if type(number := values[at]) is float else number
        if self._function is None:
            closure = tuple([cells[at] for at in self._closure])
            values.append(FunctionType(self.code, self._namespace, closure=closure))
        results = (tried := self.recent)(args := tuple(values), {})
        if type(results) is Miss:
            try:
                results = self.after_miss(args, {}, tried, results)
            except _Loosened:
                return self.run(cells)
            if isinstance(results, Failure):
                return results
        for at, value in zip(self._writes, results, strict=False):
            cells[at].cell_contents = value
            if value is UNBOUND:
                del cells[at].cell_contents
        return results[-2], results[-1]

    def _run_traced(self, *args: object) -> tuple[object, ...]:
        progress = self._progress = Progress()

        def leave(jump: int, closure: FunctionType, result: object = ANYTHING) -> tuple[object, ...]:
            values = {variable.name: variable.get() for variable in variables_of(closure)}
            return *(values.get(name, ANYTHING) for name in self._outputs), jump, result

        # A result must not be the argument itself, which is a `MutableFloat`.
        given = [
            +value if at in self._loose and isinstance(value, RuntimeNumber) else value
            for at, value in enumerate(args[: len(self._inputs)])
        ]
        piece = staging.callee(self._function or cast(FunctionType, args[-1]), mixed=True)
        progress.results = piece(progress.reach, self.items_for(progress), leave, UNBOUND, *given)
        progress.reach(len(self.statements))
        progress.aliases = maybe_aliases(progress.results, self._writes_in_place)
        return tuple(None if value is ANYTHING else value for value in progress.results)

    def items_for(self, progress: Progress) -> Callable[..., object] | None:
        """What gives the items of a loop."""
        return None

    def trace(self, arguments: Arguments) -> tuple[Check, Trace | Failure]:
        if (position := self._reader_of_what_varies(arguments.args)) is not None:
            return quiet_stop(position)
        self._loosen(arguments.args)
        self._note_changes()
        check, traced = super().trace(arguments)
        progress, self._progress = self._progress, Progress()
        if isinstance(traced, Failure) and self._loose:
            self._loose = []
            raise _Loosened
        if isinstance(traced, Failure):
            return check, traced if traced.aborted else self.placed(traced, progress)
        if progress.unfinished_pass is not None:
            return quiet_stop(progress.unfinished_pass)
        if (position := self._maker(progress.aliases)) is not None:
            return quiet_stop(position)
        if not traced.written and all(node.op in _NO_WORK for node in traced.graph.nodes):
            return quiet_stop(0, is_for_all=True)
        return check, traced

    def _reader_of_what_varies(self, args: Sequence[object]) -> int | None:
        """The position of the first statement that needs a variable for which graphs would never suffice."""
        values = dict(zip(self._inputs, args, strict=False))
        if self._function is None:
            values |= {
                variable.name: variable.get() for variable in variables_of(cast(FunctionType, args[-1]))
            }
        self._variables.note(values)
        hopeless = {name for name, value in values.items() if self._variables.is_hopeless(name, value)}
        for position, statement in enumerate(self.statements):
            if hopeless & (statement.needs | (statement.binds - statement.surely_binds)):
                self._variables.varying |= statement.binds
                return position
            hopeless -= statement.surely_binds
        return 0 if hopeless else None

    def _loosen(self, args: Sequence[object]) -> None:
        floats = {at for at, value in enumerate(args) if type(value) is float} - self._tried_loose
        if varying := [at for at in floats if self._variables.varies(self._inputs[at])]:
            self._tried_loose.update(varying)
            self._loose = [*self._loose, *varying]
            raise _Loosened

    def _note_changes(self) -> None:
        """A break, or the caller, may set an attribute anew before each call."""
        for place, value in self.changed().items():
            found = self._values[place]
            found += [each for each in (self.reads[place], value) if not any(same(each, v) for v in found)]
            if len(found) > most_values(value):
                self.terms.changing[place] = f"{place} is another on each call"
        self._values = defaultdict(list, {p: found for p, found in self._values.items() if p in self.reads})

    def placed(self, failure: Failure, progress: Progress) -> Stop:
        # The skeleton may catch what was raised, so its absence from the call shows nothing.
        stop = Stop(**vars(replace(failure, is_ours=False)), position=progress.position)
        if 0 <= stop.position < len(self.statements):
            return stop
        unfit = [cannot_leave(value) for value in progress.results]
        position = self._at_line(*failure.location) if stop.position < 0 else self._maker(unfit)
        if position is None:
            position, stop.is_certain = len(self.statements) // 2, len(self.statements) == 1
        file = self.code.co_filename
        location = (file, self.statements[position].node.lineno) if is_user_file(file) else stop.location
        return replace(stop, position=position, location=location, is_at_end=stop.position > 0)

    def _at_line(self, file: str, line: int) -> int | None:
        lasts = [statement.node.end_lineno or 0 for statement in self.statements]
        found = (at for at, last in enumerate(lasts) if self.statements[0].node.lineno <= line <= last)
        return next(found, None) if file == self.code.co_filename else None

    def _maker(self, chosen: Sequence[bool]) -> int | None:
        """The position of the last statement that gives one of the chosen results."""
        names = set(compress(self._outputs, chosen))
        found = [at for at, statement in enumerate(self.statements) if statement.binds & names]
        if not found and any(chosen[-1:]):
            found = [at for at, statement in enumerate(self.statements) if statement.jumps]
        return found[-1] if found else None
