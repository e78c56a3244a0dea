"""Turns `assert`, and a `match` on plain values, into `if` statements, whose tests may depend on tensors."""

import ast
from typing import Any

from zoospore._jit.rewrite.syntax import RUNTIME, assign, load, needs_own_frame


def _test(pattern: ast.pattern, subject: str) -> ast.expr | None:
    """None for a pattern that looks into its subject."""
    match pattern:
        case ast.MatchValue():
            return ast.Compare(load(subject), [ast.Eq()], [pattern.value])
        case ast.MatchSingleton():
            return ast.Compare(load(subject), [ast.Is()], [ast.Constant(pattern.value)])
        case ast.MatchAs(pattern=None):
            return ast.Constant(True)
        case ast.MatchOr():
            tests = [test for each in pattern.patterns if (test := _test(each, subject))]
            return ast.BoolOp(ast.Or(), tests) if len(tests) == len(pattern.patterns) else None
    return None


class Desugar(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        error = ast.Call(load("AssertionError"), [node.msg] if node.msg else [], [])
        return _placed(
            ast.If(node.test, [ast.Pass()], [ast.Raise(error, None)]) if __debug__ else ast.Pass(), node
        )

    def visit_If(self, node: ast.If) -> Any:
        """`if a and (b := f()):` in steps, since `:=` cannot move into the lambda that `and` would need."""
        self.generic_visit(node)
        if not isinstance(node.test, ast.BoolOp) or not needs_own_frame(*node.test.values[1:]):
            return node
        holds, steps = f"{RUNTIME}holds{node.lineno}", list[ast.stmt]()
        for operand in reversed(node.test.values):
            arms = (steps, [ast.Pass()]) if isinstance(node.test.op, ast.And) else ([ast.Pass()], steps)
            truth = ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), operand))
            steps = [assign(holds, truth), *([ast.If(load(holds), [*arms[0]], [*arms[1]])] if steps else [])]
        node.test = ast.copy_location(load(holds), node)
        return [*(_placed(step, node) for step in steps), node]

    def visit_Match(self, node: ast.Match) -> Any:
        self.generic_visit(node)
        subject, rest = f"{RUNTIME}subject{node.lineno}", list[ast.stmt]()
        for case in reversed(node.cases):
            if (test := _test(case.pattern, subject)) is None:
                return node
            if case.guard is not None:
                test = ast.BoolOp(ast.And(), [test, case.guard])
            always = isinstance(test, ast.Constant)
            rest = case.body if always else [ast.If(test, case.body, rest)]
            if name := getattr(case.pattern, "name", None):
                rest = [assign(name, load(subject)), *rest]
            rest = [_placed(statement, case.pattern) for statement in rest]
        return [_placed(assign(subject, node.subject), node), *rest]


def _placed(statement: ast.stmt, like: ast.AST) -> ast.stmt:
    return (
        statement
        if hasattr(statement, "lineno")
        else ast.fix_missing_locations(ast.copy_location(statement, like))
    )
