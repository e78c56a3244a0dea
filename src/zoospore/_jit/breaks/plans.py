"""Where a function breaks, as far as its calls have shown, and one call that follows that plan."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType
from typing import Protocol, TypeVar

from zoospore._jit import fallback, faults
from zoospore._jit.breaks.generation import START
from zoospore._jit.breaks.loops import Iterations, Loop, can_group, is_over_layers
from zoospore._jit.breaks.outline import Outline, Statement
from zoospore._jit.breaks.pieces import Piece
from zoospore._jit.breaks.stops import Stop
from zoospore._jit.frontend.generality import Declaration
from zoospore._jit.frontend.terms import Terms
from zoospore._jit.frontend.tracer import Failure
from zoospore._jit.rewrite.syntax import RUNTIME, bound_names

Function = Callable[..., object]
_P = TypeVar("_P", bound=Piece)


class Caller(Protocol):
    """The compiled function whose call has come to this one."""

    terms: Terms
    notices: fallback.Notices
    #: Which sizes of the pieces' variables vary from the start.
    declaration: Declaration | None

    def callee(self, function: Function, *, is_forwarded: bool) -> Function: ...


class Plan:
    """`is_own`: it serves this very function, and not every one that has its code."""

    def __init__(
        self, caller: Caller, outline: Outline, skeleton: CodeType, function: FunctionType, is_own: bool
    ) -> None:
        self.caller, self._outline, self._skeleton = caller, outline, skeleton
        self._namespace, self._start = function.__globals__, CellType(partial(Frame, self))
        self._is_own, self._cells = is_own, _cells_of(function) if is_own else {}
        self._function: FunctionType | None = None
        #: Whether the function does nothing but call another, which cannot be split.
        self.stands_in = bool(vars(function).get("_stands_in"))
        #: The piece that begins at each statement, by its number; None for one that runs eagerly.
        self.pieces: dict[int, Piece | None] = {}
        self._made: dict[tuple[int, int], Piece] = {}
        #: The loops that have a break, but maybe not in every iteration.
        self.loops: dict[int, Loop] = {}
        self._varying: set[str] = set()
        # A hook has to see every use of its tensor, and the tape sees none inside the piece that made it.
        forwards = vars(function).get("_forwards") or "register_hook" in outline.code.co_names
        self.pieces |= {each.number: None for each in outline.statements if forwards or each.needs_the_frame}

    def function_for(self, original: FunctionType) -> FunctionType:
        if (made := self._function) is None:
            cells = _cells_of(original) | {START: self._start}
            closure = tuple([cells[name] for name in self._skeleton.co_freevars])
            made = FunctionType(self._skeleton, self._namespace, closure=closure)
            self._function = made if self._is_own else None
        made.__defaults__, made.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
        return made

    def piece_at(self, number: int) -> Piece | None:
        """As many statements as there are before the next break or the end of the block."""
        if number not in self.pieces:
            statements = [self._outline.statements[number]]
            while (following := statements[-1].following) and not self._is_eager(following):
                statements.append(following)
            try:
                self.pieces[number] = self.piece(statements)
            except Exception as error:
                self.pieces[number], line = None, (self._skeleton.co_filename, statements[0].node.lineno)
                self.caller.notices.add(Failure(faults.reason_for(error), line), is_break=True)
        return self.pieces[number]

    def _is_eager(self, statement: Statement) -> bool:
        return statement.number in self.pieces and self.pieces[statement.number] is None

    def _new(self, kind: type[_P], *statements: Statement) -> _P:
        settings = self.caller.terms, self.caller.notices, self.caller.declaration
        return kind(self._outline, statements, self._namespace, self._cells, self._varying, *settings)

    def piece(self, statements: Sequence[Statement]) -> Piece:
        key = statements[0].number, statements[-1].end
        return self._made.get(key) or self._made.setdefault(key, self._new(Piece, *statements))

    def leave_to_python(self, statement: Statement) -> None:
        for key, piece in list(self._made.items()):
            if statement in piece.statements:
                self._made.pop(key, None)
                if self.pieces.get(key[0]) is piece:
                    self.pieces.pop(key[0], None)
        self.pieces[statement.number] = None
        if isinstance(statement.node, ast.For):
            self._varying |= bound_names([statement.node.target])

    def learn(self, piece: Piece, stop: Stop) -> None:
        if not stop.is_certain:
            return
        if stop.raised:
            # Most likely the program is at fault, and this very call will raise.
            mark = partial(self.leave_to_python, piece.statements[stop.position])
            self.caller.notices.add_unless_raised(stop, mark)
            return
        for statement in piece.statements if stop.is_for_all else [piece.statements[stop.position]]:
            self.leave_to_python(statement)
            if not stop.is_quiet and can_group(statement):
                self.loops[statement.number] = Loop(statement, partial(self._new, Iterations))
        if not stop.is_quiet:
            self.caller.notices.add(stop, is_break=True)


def _cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _eagerly(function: Function, /, *args: object, **kwargs: object) -> object:
    with fallback.eagerly():
        return function(*args, **kwargs)


def _variables(*owner: object) -> dict[str, object]:
    """`vars` and `locals`, without the skeleton's own variables."""
    if owner:
        return vars(*owner)
    return {name: value for name, value in sys._getframe(1).f_locals.items() if not name.startswith(RUNTIME)}


class Frame:
    """What the skeleton asks, during one call. `variables` closes over all of them."""

    __slots__ = ("_cells", "_end", "_has_failed", "_jump", "_plan", "_start", "result")

    def __init__(self, plan: Plan, variables: FunctionType) -> None:
        self._plan, self._cells = plan, variables.__closure__ or ()
        #: The statements between these two belong to the piece that was run last, or could not be.
        self._start = self._end = self._jump = 0
        self._has_failed = False
        self.result: object = None

    def callee(self, function: Function) -> Function:
        if function is locals or function is vars:
            return _variables
        # What is built in may look at its caller's frame.
        if self._has_failed and not isinstance(function, type | BuiltinFunctionType):
            return partial(_eagerly, function)
        return self._plan.caller.callee(function, is_forwarded=self._plan.stands_in)

    def items(self, number: int, iterable: Iterable[object]) -> Iterable[object]:
        """Those for which the skeleton has to run the body of a `for` statement."""
        loop = self._plan.loops.get(number)
        if loop is None or self._has_failed or not (loop.is_useful and is_over_layers(iterable)):
            return iterable
        return loop.remaining(iterable, self._cells)

    def takes(self, jump: int) -> bool:
        if self._jump != jump:
            return False
        self._jump = 0
        return True

    def runs(self, number: int) -> bool:
        """Whether the statement has to run eagerly. If it begins a piece, that is run."""
        if self._start < number < self._end:
            return self._has_failed
        self._end, self._has_failed = 0, False
        piece = self._plan.piece_at(number)
        return piece is None or not self._run(piece)

    def _run(self, piece: Piece) -> bool:
        """Runs as much of it as can be compiled. A break counts once the statements before it have none."""
        plan, cut = self._plan, None
        while isinstance(outcome := piece.run(self._cells), Stop):
            if cut and outcome.is_at_end:
                # The piece ends there only because of the later statement.
                cause = cut[1]
                outcome = replace(
                    outcome, reason=cause.reason, location=cause.location, is_quiet=cause.is_quiet
                )
            if not outcome.position:
                plan.learn(piece, outcome)
                return False
            cut, piece = (piece, outcome), plan.piece(piece.statements[: outcome.position])
        self._start, self._end = piece.statements[0].number, piece.statements[-1].end
        if isinstance(outcome, Failure):
            self._has_failed = True
            plan.caller.notices.add_unless_raised(outcome)
            return False
        if cut:
            plan.learn(*cut)
        self._jump, self.result = outcome
        return True
