"""A function's statements, numbered, with the variables that each needs and leaves for those after it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from types import CodeType
from typing import cast

from zoospore._jit.rewrite.jumps import jumps_out
from zoospore._jit.rewrite.syntax import SCOPES, bound_names, declared, in_scope, load, parameter_names

Names = frozenset[str]
Block = list[ast.stmt]
_NONE: Names = frozenset()
_WRITING = ("assign", "scatter", "set_data")
_BINDING = (ast.Assign, ast.AugAssign, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    #: The statements inside it have the numbers between these two.
    number: int
    end: int = 0
    #: The variables that it may read before it has bound them, that it may bind, and that it surely binds.
    needs: Names = _NONE
    binds: Names = _NONE
    surely_binds: Names = _NONE
    #: Those that may be read after it, even after a jump out of it.
    live: Names = _NONE
    jumps: set[type] = field(default_factory=set)
    #: Whether a `finally` block of the same function runs when it returns.
    has_finally: bool = False
    following: Statement | None = None
    blocks: list[list[Statement]] = field(default_factory=list)

    @property
    def needs_in_each_iteration(self) -> Names:
        """Of a `for` statement."""
        target = cast(ast.For, self.node).target
        return (needs_of(self.blocks[0]) - bound_names([target])) | self.needs.intersection(
            _reads(target, set())
        )

    @property
    def needs_the_frame(self) -> bool:
        """Whether it could not be moved into another function, which would report its jumps."""
        inside = list(in_scope([self.node]))
        has_finally = any(isinstance(node, ast.Try | ast.TryStar) and node.finalbody for node in inside)
        yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in inside)
        # A trace would add its own frames to an exception that is being handled.
        has_handler = any(isinstance(node, ast.ExceptHandler) for node in inside)
        raises = any(
            isinstance(n, ast.Raise) and (n is self.node or not (n.exc or has_handler)) for n in inside
        )
        return yields or raises or _reads_the_frame(self.node) or (has_finally and bool(self.jumps))


def blocks_of(node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """The owner and the field of each block of a compound statement."""
    if not isinstance(node, SCOPES):
        yield from ((node, name) for name in ("body", "orelse", "finalbody") if getattr(node, name, None))
        yield from ((part, "body") for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())))


def _reads(node: ast.AST, skipped: set[int]) -> Iterator[str]:
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target.id
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
        yield node.id
    if isinstance(node, ast.Nonlocal):
        yield from node.names
    for child in ast.iter_child_nodes(node):
        if id(child) not in skipped:
            yield from _reads(child, skipped)


def _reads_the_frame(node: ast.AST) -> bool:
    calls = (each for each in in_scope([node]) if isinstance(each, ast.Call))
    names = ((getattr(call.func, "id", None), bool(call.args)) for call in calls)
    return any(
        name in ("eval", "exec") or (name in ("locals", "vars", "dir") and not has) for name, has in names
    )


def _writes_in_place(node: ast.AST) -> bool:
    name = node.attr if isinstance(node, ast.Attribute) else ""
    is_method = (name.endswith("_") and not name.endswith("__")) or name.startswith(_WRITING)
    return is_method or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))


def needs_of(block: Sequence[Statement], after: Names = _NONE) -> Names:
    """The variables that the block may read before it binds them, with those of `after` that it may keep."""
    needed = after
    for statement in reversed(block):
        needed = statement.needs | (needed - statement.surely_binds) | (after if statement.jumps else _NONE)
    return needed


def _surely_bound(block: Sequence[Statement]) -> Names:
    if any(statement.jumps for statement in block):
        return _NONE
    return _NONE.union(*(statement.surely_binds for statement in block))


class _Plain(ast.NodeTransformer):
    """Takes out what would mean something else in another function."""

    def __init__(self, first_parameter: str | None) -> None:
        self._first_parameter = first_parameter

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, SCOPES):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.AnnAssign) and node.value is not None:
            return ast.copy_location(ast.Assign([node.target], node.value), node)
        if isinstance(node, ast.AnnAssign | ast.Global | ast.Nonlocal):
            return ast.copy_location(ast.Pass(), node)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "super" and self._first_parameter:
            node.args = node.args or [load("__class__"), load(self._first_parameter)]
        return node


class Outline:
    def __init__(self, code: CodeType, definition: ast.FunctionDef) -> None:
        self.code, self.arguments = code, definition.args
        self.globals = declared(in_scope(definition.body), ast.Global)
        bound = bound_names(definition.body).union(parameter_names(definition.args))
        #: The function's own variables, and those of its closure.
        self.variables = frozenset((bound - self.globals).union(code.co_freevars))
        lasting = (
            node for node in in_scope(definition.body) if isinstance(node, (*SCOPES, ast.GeneratorExp))
        )
        captured = {name for scope in lasting for name in _reads(scope, set())}
        #: Those that another function may read or set at any time, and so have to stay in their cells.
        self.shared = frozenset(captured.intersection(code.co_cellvars).union(code.co_freevars))
        #: Whether it seems to write to a tensor in place.
        self.writes_in_place = any(map(_writes_in_place, ast.walk(definition)))
        self.statements: list[Statement] = []
        plain = _Plain(code.co_varnames[0] if code.co_argcount else None)
        self.body = self._numbered([cast(ast.stmt, plain.visit(node)) for node in definition.body])
        self._find_live(self.body, _NONE, _NONE, False)

    def _numbered(self, nodes: Block) -> list[Statement]:
        block = [self._statement(node) for node in nodes]
        for statement, following in pairwise(block):
            statement.following = following
        return block

    def _statement(self, node: ast.stmt) -> Statement:
        statement = Statement(node, len(self.statements), jumps=jumps_out([node]))
        self.statements.append(statement)
        blocks = statement.blocks = [self._numbered(getattr(*place)) for place in blocks_of(node)]
        statement.end, statement.binds = len(self.statements), self.variables & bound_names([node])
        needs = [needs_of(block) for block in blocks]
        if isinstance(node, ast.For):
            needs[0] -= bound_names([node.target])
        if isinstance(node, ast.With):
            needs[0] -= bound_names(item.optional_vars for item in node.items if item.optional_vars)
        inner = {id(each.node) for block in blocks for each in block}
        statement.needs = self.variables & _NONE.union(_reads(node, inner), *needs)
        if _reads_the_frame(node):
            statement.needs = self.variables
        if isinstance(node, ast.If) and node.orelse:
            statement.surely_binds = reduce(operator.and_, map(_surely_bound, blocks))
        elif isinstance(node, _BINDING) and not any(isinstance(n, ast.NamedExpr) for n in in_scope([node])):
            statement.surely_binds = statement.binds
        return statement

    def _find_live(self, block: list[Statement], after: Names, always: Names, has_finally: bool) -> None:
        """`always` may be read where a jump or an exception leads."""
        for statement in reversed(block):
            statement.live, statement.has_finally = after | always, has_finally
            node, around = statement.node, always
            if isinstance(node, ast.For | ast.While):
                around |= after | statement.needs
            elif isinstance(node, ast.Try | ast.TryStar | ast.With):
                around |= after.union(*map(needs_of, statement.blocks[1:]))
            for inner in statement.blocks:
                self._find_live(inner, after, around, has_finally or bool(getattr(node, "finalbody", None)))
            after = needs_of([statement], after)
