"""The two kinds of code that a function is split into. Both keep its file, lines and names.

The *skeleton* is the function itself, which asks before each statement whether it has to run it. So loops,
`with`, `try`, generators and tracebacks stay Python's own. A *piece* is a run of statements as a function
from the variables that it needs to those that are needed after it. It is only ever traced.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from types import CodeType
from typing import cast

from zoospore._jit.breaks.outline import Block, Outline, Statement, blocks_of
from zoospore._jit.rewrite.functions import compiled_as
from zoospore._jit.rewrite.source import copied, register_definition
from zoospore._jit.rewrite.syntax import RUNTIME, SCOPES, assign, cells, function, load, local, parameters

#: The skeleton's free variable, which makes its frame from a closure over all the variables.
START = f"{RUNTIME}start"
#: What a piece that is a loop calls for its items.
ITEMS = f"{RUNTIME}items"
#: How a piece ends, if not by reaching its end.
JUMPS: dict[type, int] = {ast.Return: 1, ast.Break: 2, ast.Continue: 3}
_FRAME, _AT, _LEAVE, _UNBOUND = (f"{RUNTIME}{name}" for name in ("frame", "at", "leave", "unbound"))


def _call(callee: ast.expr, *args: ast.expr | int) -> ast.Call:
    return ast.Call(callee, [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args], [])


def _frame(attribute: str) -> ast.Attribute:
    return ast.Attribute(load(_FRAME), attribute, ast.Load())


def _declarations(outline: Outline, outer: Sequence[str]) -> Block:
    names = {ast.Global: sorted(outline.globals), ast.Nonlocal: list(outer)}
    return [kind(listed) for kind, listed in names.items() if listed]


class _Dispatched(ast.NodeTransformer):
    """Lets the frame say what each call of a statement, not counting its blocks, really calls."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, SCOPES):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Call):
            node.func = ast.copy_location(_call(_frame("callee"), node.func), node.func)
        return node


def _asking(statement: Statement, node: ast.stmt) -> ast.stmt:
    """`node` is a copy of the statement's."""
    places = list(blocks_of(node))
    blocks = [getattr(*place) for place in places]
    for place in places:
        setattr(*place, [])
    _Dispatched().visit(node)
    if isinstance(node, ast.For):
        node.iter = ast.copy_location(_call(_frame("items"), statement.number, node.iter), node.iter)
    for place, inner, nodes in zip(places, statement.blocks, blocks, strict=True):
        setattr(*place, list(map(_asking, inner, nodes)))
    # A piece that ends in a jump leaves it to the first of its statements that has such a jump.
    jumps: Block = [
        ast.If(_call(_frame("takes"), code), [kind(*[_frame("result")] * (kind is ast.Return))], [])
        for kind, code in JUMPS.items()
        if kind in statement.jumps
    ]
    return ast.copy_location(ast.If(_call(_frame("runs"), statement.number), [node], jumps), node)


def skeleton_of(outline: Outline) -> CodeType:
    outer, nodes = outline.code.co_freevars, copied([statement.node for statement in outline.body])
    body = [
        *_declarations(outline, [name for name in outer if name != "__class__"]),
        *map(local, sorted(outline.variables.difference(outer))),
        assign(_FRAME, _call(load(START), cells(sorted(outline.variables)))),
        *map(_asking, outline.body, nodes),
    ]
    definition = function(f"{RUNTIME}function", outline.arguments, body)
    definition.lineno = definition.end_lineno = outline.code.co_firstlineno
    definition.col_offset = definition.end_col_offset = 0
    return compiled_as(definition, outline.code, [START, *outer])


class _Leaving(ast.NodeTransformer):
    """Turns the jumps that leave a piece into its result."""

    def __init__(self, outputs: Sequence[str], has_finally: bool) -> None:
        self._outputs, self._has_finally, self._loops = outputs, has_finally, 0

    def exit(self, kind: type | None, *value: ast.expr) -> ast.Return:
        kept = self._outputs if kind is not ast.Return or self._has_finally else ()
        return ast.Return(_call(load(_LEAVE), JUMPS[kind] if kind else 0, cells(kept), *value))

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Return):
            return ast.copy_location(self.exit(ast.Return, node.value or ast.Constant(None)), node)
        if isinstance(node, ast.Break | ast.Continue) and not self._loops:
            return ast.copy_location(self.exit(type(node)), node)
        if isinstance(node, ast.For | ast.While):
            self._loops += 1
            node.body = self.block(node.body)
            self._loops -= 1
            node.orelse = self.block(node.orelse)
            return node
        return node if isinstance(node, (*SCOPES, ast.expr)) else self.generic_visit(node)

    def block(self, nodes: Block) -> Block:
        return [cast(ast.stmt, self.visit(node)) for node in nodes]


def piece_of(
    outline: Outline,
    statements: Sequence[Statement],
    inputs: Sequence[str],
    outputs: Sequence[str],
    shared: Sequence[str],
) -> CodeType:
    """The code of `piece(at, items, leave, unbound, *inputs)`, whose closure has the cells of `shared`.

    It calls `at(position)` before each statement, and returns `leave(jump, closure over outputs, *result)`.
    An input that is `unbound` is a variable without a value.
    """
    leaving, first = _Leaving(outputs, statements[0].has_finally), statements[0].node
    bound = {name for statement in statements for name in statement.binds}
    body = _declarations(outline, [name for name in shared if name in bound])
    for name in inputs:
        is_unbound = ast.Compare(load(name), [ast.Is()], [load(_UNBOUND)])
        body.append(ast.If(is_unbound, [ast.Delete([ast.Name(name, ast.Del())])], []))
    for position, node in enumerate(leaving.block(copied([statement.node for statement in statements]))):
        body += [ast.copy_location(ast.Expr(_call(load(_AT), position)), node), node]
    body.append(ast.copy_location(leaving.exit(None), statements[-1].node))
    definition = function(f"{RUNTIME}function", parameters(_AT, ITEMS, _LEAVE, _UNBOUND, *inputs), body)
    code = compiled_as(ast.copy_location(definition, first), outline.code, shared)
    code = code.replace(co_qualname=f"{code.co_qualname}.<locals>.{RUNTIME}piece")
    register_definition(code, definition)
    return code
