"""Rewrites expressions: reads, writes, calls and the operators that Python evaluates lazily."""

import ast
from typing import Any

from zoospore._rewrite.syntax import RUNTIME, call, load, needs_own_frame, thunk

_OVERLOADABLE = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Expressions(ast.NodeTransformer):
    #: The first parameter of the enclosing function, which `super()` needs.
    first_parameter: str | None = None

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        for new in result if isinstance(result, list) else [result]:
            ast.copy_location(new, node)
        return result

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters, so `x.sum() > 0 and flag` has a single type."""
        if isinstance(node, ast.BoolOp) and not needs_own_frame(*node.values[1:]):
            return ast.copy_location(self._lazy(node, [self.test(value) for value in node.values]), node)
        return ast.copy_location(call("truth", self.visit(node)), node)

    def _lazy(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        helper = "both" if isinstance(node.op, ast.And) else "either"
        return call(helper, values[0], *map(thunk, values[1:]))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return call("use", node) if isinstance(node.ctx, ast.Load) and node.id != RUNTIME else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if not (isinstance(node.value, ast.Name) and node.value.id == RUNTIME):
            node.value = ast.copy_location(call("attributes", self.visit(node.value)), node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = (
            ast.copy_location(call("items", self.visit(node.value)), node),
            self.visit(node.slice),
        )
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (
            isinstance(node.func, ast.Name)
            and node.func.id == "super"
            and not node.args
            and self.first_parameter
        ):
            # The block may move into a function of its own, where the bare form would find no `self`.
            return ast.Call(node.func, [load("__class__"), load(self.first_parameter)], [])
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", None) == RUNTIME:
            return node
        self.generic_visit(node)
        node.func = ast.copy_location(call("callee", node.func), node)
        return call("returned", node)

    def _made(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return node if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) else call("made", node)

    visit_List = visit_Dict = visit_Set = visit_ListComp = visit_DictComp = visit_SetComp = _made
    visit_GeneratorExp = visit_BinOp = _made

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if needs_own_frame(*node.values[1:]):
            return self.generic_visit(node)
        return self._lazy(node, [self.visit(value) for value in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return (
            call("negate", self.test(node.operand))
            if isinstance(node.op, ast.Not)
            else self.generic_visit(node)
        )

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if needs_own_frame(node.body, node.orelse):
            return self.generic_visit(node)
        return call(
            "choose", self.test(node.test), thunk(self.visit(node.body)), thunk(self.visit(node.orelse))
        )

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if (len(node.ops) == 1 and isinstance(node.ops[0], _OVERLOADABLE)) or needs_own_frame(
            *node.comparators
        ):
            return self.generic_visit(node)
        links = [
            ast.Tuple([ast.Constant(type(op).__name__), thunk(self.visit(right))], ast.Load())
            for op, right in zip(node.ops, node.comparators, strict=True)
        ]
        return call("compare", self.visit(node.left), *links)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return call("join", *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        spec = self.visit(node.format_spec) if node.format_spec else ast.Constant("")
        return call("formatted", self.visit(node.value), ast.Constant(node.conversion), spec)

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        # A pattern is not an expression.
        node.guard = node.guard and self.visit(node.guard)
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node
