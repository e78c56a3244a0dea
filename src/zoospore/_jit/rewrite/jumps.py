"""Turns `break`, `continue` and `return` into flags, so that every block runs to its end.

What follows a statement that may jump is put under a guard. Guards follow one another rather than nest,
so a long run of early returns stays flat. An exception that is raised under a condition inside a `try`
becomes a jump to the handlers too.
"""

import ast
import itertools
from typing import NamedTuple

from zoospore._jit.rewrite.syntax import RUNTIME, assign, call, in_scope, load, runtime

RETURNED, RESULT = f"{RUNTIME}returned", f"{RUNTIME}result"


class _Frame(NamedTuple):
    """A loop, or the body of a `try`."""

    #: Set by any jump, to skip the rest of the iteration or the body.
    skip: str
    #: For a loop: set by whatever leaves it.
    stop: str | None = None
    #: For a `try`: the number of the exception that was raised, or 0.
    thrown: str | None = None


def _has_conditions(statements: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.If | ast.For | ast.While) for node in in_scope(statements))


def _leaving(frames: list[_Frame]) -> list[ast.stmt]:
    return [assign(flag, True) for frame in frames for flag in (frame.skip, frame.stop) if flag]


def _own_jumps(statements: list[ast.stmt], kinds: tuple[type, ...]) -> bool:
    """Whether a statement of these kinds is among them, not counting the bodies of inner loops."""
    inner = {
        id(node)
        for loop in in_scope(statements)
        if isinstance(loop, ast.For | ast.While)
        for node in in_scope(loop.body)
    }
    return any(isinstance(node, kinds) and id(node) not in inner for node in in_scope(statements))


def _returns(statements: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Return) for node in in_scope(statements))


def _never_ends(block: list[ast.stmt]) -> bool:
    """Whether control cannot reach the end of the block."""
    return any(map(_leaves, block))


def _leaves(node: ast.stmt) -> bool:
    match node:
        case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
            return True
        case ast.If():
            return _never_ends(node.body) and _never_ends(node.orelse)
        case ast.With():
            return _never_ends(node.body) and not any(isinstance(n, ast.Raise) for n in in_scope(node.body))
        case ast.While() | ast.For():
            endless = (
                isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and bool(node.test.value)
            )
            return (endless or _never_ends(node.orelse)) and not _own_jumps(node.body, (ast.Break,))
        case ast.Try():
            handled = all(_never_ends(handler.body) for handler in node.handlers)
            return handled and _never_ends(node.body + node.orelse)
        case ast.Match(cases=[*_, ast.match_case(pattern=ast.MatchAs(pattern=None), guard=None)]):
            return all(_never_ends(case.body) for case in node.cases)
    return False


def _jumps(statements: list[ast.stmt]) -> bool:
    return _returns(statements) or _own_jumps(statements, (ast.Break, ast.Continue))


def jumps_out(statements: list[ast.stmt]) -> set[type]:
    """The kinds of jump by which control may leave them."""
    kinds: set[type] = {kind for kind in (ast.Break, ast.Continue) if _own_jumps(statements, (kind,))}
    return kinds | {ast.Return} if _returns(statements) else kinds


class _Lowering:
    def __init__(self) -> None:
        self._frames: list[_Frame] = []
        #: The `try` that an exception raised here goes to first, unless a `with` or `finally` is between.
        self._catcher: _Frame | None = None
        self._numbers = itertools.count()
        #: The flag that ends each loop early.
        self.stops: dict[ast.stmt, str] = {}

    def _flag(self) -> str:
        return self._frames[-1].skip if self._frames else RETURNED

    def _caught(self, block: list[ast.stmt]) -> list[ast.stmt]:
        """A block that may run as a region, which no exception can leave."""
        if self._catcher is None or not block:
            return block
        inner = self._frames[self._frames.index(self._catcher) :]
        note = [assign(str(self._catcher.thrown), call("throw")), *_leaving(inner)]
        handler = ast.ExceptHandler(runtime("ERRORS"), None, note)
        return [ast.fix_missing_locations(ast.copy_location(ast.Try(block, [handler], [], []), block[0]))]

    def _guard(self, flag: str, rest: list[ast.stmt]) -> list[ast.stmt]:
        if not rest:
            return []
        # Each side is told what the flag is there, which a traced flag would not say.
        jumped, going = (ast.copy_location(assign(flag, value), rest[0]) for value in (True, False))
        return [ast.copy_location(ast.If(load(flag), [jumped], [going, *self._caught(rest)]), rest[0])]

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        runs: list[list[ast.stmt]] = [[]]
        for statement in statements:
            jumps = _jumps([statement]) or (self._catcher is not None and _has_conditions([statement]))
            last = _leaves(statement)
            runs[-1] += [ast.copy_location(new, statement) for new in self._statement(statement)]
            if last:
                break
            if jumps:
                runs.append([])
        return runs[0] + [guard for run in runs[1:] for guard in self._guard(self._flag(), run)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        catcher = self._catcher
        match node:
            case ast.Return():
                return [assign(RESULT, node.value), assign(RETURNED, True), *_leaving(self._frames)]
            case ast.Break() | ast.Continue():
                at = max(at for at, frame in enumerate(self._frames) if frame.stop)
                loop = self._frames[at] if isinstance(node, ast.Break) else _Frame(self._frames[at].skip)
                return _leaving([loop, *self._frames[at + 1 :]])
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.If():
                node.body, node.orelse = (self._caught(self.block(arm)) for arm in (node.body, node.orelse))
            case ast.Match():
                for case in node.cases:
                    case.body = self.block(case.body)
            case ast.With():
                self._catcher = None
                node.body = self.block(node.body)
            case ast.Try():
                self._catcher = None if node.finalbody else catcher
                node = self._try(node)
        self._catcher = catcher
        return [node]

    def _try(self, node: ast.Try) -> ast.Try:
        for handler in node.handlers:
            handler.body = self.block(handler.body)
        after = self.block(node.orelse)
        if not node.handlers or not _has_conditions(node.body):
            flag = self._flag() if _jumps(node.body) else None
            node.body, node.orelse = self.block(node.body), self._guard(flag, after) if flag else after
            return node
        number, outer = next(self._numbers), self._catcher
        first, which, error, thrown = (
            f"{RUNTIME}{name}{number}" for name in ("first", "which", "error", "thrown")
        )
        self._catcher = frame = _Frame(f"{RUNTIME}skip{number}", None, thrown)
        self._frames.append(frame)
        body = self._caught(self.block(node.body))
        self._frames.pop()
        self._catcher = outer
        # The handlers run once for each exception that the body might have ended in.
        handling = self._caught(
            [ast.copy_location(ast.Try([ast.Raise(load(error), None)], node.handlers, [], []), node)]
        )
        targets = ast.Tuple([ast.Name(name, ast.Store()) for name in (which, error)], ast.Store())
        chosen = ast.If(ast.Compare(load(thrown), [ast.Eq()], [load(which)]), handling, [])
        start = [assign(frame.skip, False), assign(thrown, ast.Constant(0)), assign(first, call("throws"))]
        rest = [
            ast.For(targets, call("thrown_since", load(first)), [chosen], []),
            *self._guard(frame.skip, after),
        ]
        whole = ast.Try([*start, *body, *rest], [], [], node.finalbody or [ast.Pass()])
        return ast.fix_missing_locations(ast.copy_location(whole, node))

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        number = next(self._numbers)
        skip, stop = f"{RUNTIME}skip{number}", f"{RUNTIME}stop{number}"
        stops = _returns(node.body) or _own_jumps(node.body, (ast.Break,)) or self._catcher is not None
        skips = stops or _own_jumps(node.body, (ast.Continue,))
        self._frames.append(_Frame(skip, stop))
        node.body = [ast.copy_location(assign(skip, False), node)] * skips + self._caught(
            self.block(node.body)
        )
        self._frames.pop()
        after, node.orelse = self.block(node.orelse), []
        if not stops:
            return [node, *after]
        self.stops[node] = stop
        return [assign(stop, False), node, *self._guard(stop, after)]


def leaves_frame(node: ast.stmt) -> bool:
    """Whether the statement yields or jumps anywhere."""
    kinds = (ast.Yield, ast.YieldFrom, ast.Return, ast.Break, ast.Continue)
    return any(isinstance(each, kinds) for each in in_scope([node]))


def can_lower(body: list[ast.stmt]) -> bool:
    """Not where a jump could cancel an exception or be cancelled by one, or the frame has to stay whole."""
    for node in in_scope(body):
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.TryStar):
            return False
        if isinstance(node, ast.Try) and _jumps(node.finalbody):
            return False
    return True


def lower_jumps(body: list[ast.stmt]) -> tuple[list[ast.stmt], dict[ast.stmt, str]]:
    """The body with one `return`, at its end, and the flag that stops each loop that can be left early."""
    lowering, last = _Lowering(), body[-1]
    if not _returns(body[:-1]) and (isinstance(last, ast.Return) or not _returns([last])):
        tail = [body.pop()] if isinstance(last, ast.Return) else []
        return lowering.block(body) + tail, lowering.stops
    lowered = lowering.block([*body, ast.copy_location(ast.Return(None), last)])
    start = [
        ast.copy_location(s, body[0]) for s in (assign(RETURNED, False), assign(RESULT, runtime("ANYTHING")))
    ]
    return [*start, *lowered, ast.copy_location(ast.Return(load(RESULT)), last)], lowering.stops
