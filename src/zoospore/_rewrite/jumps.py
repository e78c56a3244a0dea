"""Turns `break`, `continue` and `return` into flags, so that every block runs to its end.

What follows a statement that may jump is put under a guard. Guards follow one another rather than nest,
so a long run of early returns stays flat.
"""

import ast
import itertools
from typing import NamedTuple

from zoospore._rewrite.syntax import RUNTIME, assign, in_scope, load, runtime

RETURNED, RESULT = f"{RUNTIME}returned", f"{RUNTIME}result"


class _Loop(NamedTuple):
    #: Set by any jump, to skip the rest of the round.
    skip: str
    #: Set by `break` and `return`.
    stop: str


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


def _guard(flag: str, rest: list[ast.stmt]) -> ast.stmt:
    # Each side is told what the flag is there, which a traced flag would not say.
    jumped, going = (ast.copy_location(assign(flag, value), rest[0]) for value in (True, False))
    return ast.copy_location(ast.If(load(flag), [jumped], [going, *rest]), rest[0])


class _Lowering:
    def __init__(self) -> None:
        self._loops: list[_Loop] = []
        self._numbers = itertools.count()
        #: The flag that ends each loop early.
        self.stops: dict[ast.stmt, str] = {}

    def _flag(self) -> str:
        return self._loops[-1].skip if self._loops else RETURNED

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        runs: list[list[ast.stmt]] = [[]]
        for statement in statements:
            jumps = _returns([statement]) or _own_jumps([statement], (ast.Break, ast.Continue))
            last = _leaves(statement)
            runs[-1] += [ast.copy_location(new, statement) for new in self._statement(statement)]
            if last:
                break
            if jumps:
                runs.append([])
        return runs[0] + [_guard(self._flag(), run) for run in runs[1:] if run]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Return():
                flags = [RETURNED, *(flag for loop in self._loops for flag in loop)]
                return [assign(RESULT, node.value), *(assign(flag, True) for flag in flags)]
            case ast.Break():
                return [assign(flag, True) for flag in self._loops[-1]]
            case ast.Continue():
                return [assign(self._loops[-1].skip, True)]
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.If():
                node.body, node.orelse = self.block(node.body), self.block(node.orelse)
            case ast.With():
                node.body = self.block(node.body)
            case ast.Match():
                for case in node.cases:
                    case.body = self.block(case.body)
            case ast.Try():
                jumps = _returns(node.body) or _own_jumps(node.body, (ast.Break, ast.Continue))
                node.body, node.orelse = self.block(node.body), self.block(node.orelse)
                node.orelse = [_guard(self._flag(), node.orelse)] if jumps and node.orelse else node.orelse
                for handler in node.handlers:
                    handler.body = self.block(handler.body)
        return [node]

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        number = next(self._numbers)
        flags = _Loop(f"{RUNTIME}skip{number}", f"{RUNTIME}stop{number}")
        stops = _returns(node.body) or _own_jumps(node.body, (ast.Break,))
        skips = stops or _own_jumps(node.body, (ast.Continue,))
        self._loops.append(flags)
        node.body = [ast.copy_location(assign(flags.skip, False), node)] * skips + self.block(node.body)
        self._loops.pop()
        after, node.orelse = self.block(node.orelse), []
        if not stops:
            return [node, *after]
        self.stops[node] = flags.stop
        return [assign(flags.stop, False), node, *([_guard(flags.stop, after)] if after else [])]


def can_lower(body: list[ast.stmt]) -> bool:
    """Not where a jump could cancel an exception or be cancelled by one, or the frame has to stay whole."""
    for node in in_scope(body):
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.TryStar):
            return False
        if isinstance(node, ast.Try) and (
            _returns(node.finalbody) or _own_jumps(node.finalbody, (ast.Break, ast.Continue))
        ):
            return False
        if isinstance(node, ast.Name) and node.id in ("locals", "eval", "exec"):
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
