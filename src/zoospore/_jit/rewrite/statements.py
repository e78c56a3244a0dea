"""Rewrites statements: each block under `if`, `while` or `for` becomes a function that the runtime calls."""

import ast
import copy
import itertools
from typing import Any

from zoospore._jit.rewrite.expressions import OPERATORS, Expressions, iterated, nesting, unpacked
from zoospore._jit.rewrite.jumps import can_lower, leaves_frame, lower_jumps
from zoospore._jit.rewrite.sugar import Desugar
from zoospore._jit.rewrite.syntax import (
    RUNTIME,
    SCOPES,
    as_value,
    assign,
    bound_names,
    call,
    cells,
    declared,
    function,
    in_scope,
    load,
    local,
    parameter_names,
    parameters,
    runtime,
)


def _importing(module: str, names: tuple[str, ...], level: int) -> ast.stmt:
    listed = ast.Tuple([ast.Constant(name) for name in names], ast.Load())
    return ast.Expr(call("imports", ast.Constant(module), listed, ast.Constant(level)))


def _items_taken(node: ast.Assign) -> int:
    """The number of targets of a statement such as `a, b = x.shape` or `a, b = f(x)`; otherwise zero."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Attribute(attr="shape") | ast.Call()):
            return 0 if any(isinstance(target, ast.Starred) for target in targets) else len(targets)
    return 0


class FunctionRewriter(Expressions):
    """Rewrites one function; those inside it get a rewriter each."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._globals: set[str] = set()
        self._stops: dict[ast.stmt, str] = {}
        self._lowered = self._reads_frame = False
        #: The variables that nothing can read once the function has returned.
        self._dead_after_return: set[str] = set()
        self._may_catch = False

    def rewrite(self, node: ast.FunctionDef) -> ast.FunctionDef:
        self._may_catch = any(isinstance(each, ast.Try | ast.With) for each in ast.walk(node))
        positional = [*node.args.posonlyargs, *node.args.args]
        self.first_parameter = positional[0].arg if positional else None
        self._globals = declared(in_scope(node.body), ast.Global)
        outer = declared(in_scope(node.body), ast.Nonlocal)
        Desugar().generic_visit(node)
        names = {n.id for n in in_scope(node.body) if isinstance(n, ast.Name)}
        self._reads_frame = not names.isdisjoint(["locals", "eval", "exec"])
        self._lowered = can_lower(node.body) and not self._reads_frame
        if self._lowered:
            node.body, self._stops = lower_jumps(node.body)
        own = bound_names(node.body) - self._globals - outer
        shared = (own | set(parameter_names(node.args))) & declared(ast.walk(node), ast.Nonlocal)
        if not any(isinstance(n, ast.Try) and n.finalbody for n in in_scope(node.body)):
            inner = (n for scope in in_scope(node.body) if isinstance(scope, SCOPES) for n in ast.walk(scope))
            captured = {n.id for n in inner if isinstance(n, ast.Name)}
            self._dead_after_return = {name for name in own - captured if not name.startswith(RUNTIME)}
        start = list(map(local, sorted(own)))
        start += self._declarations(sorted(outer))
        if outer:
            start.append(ast.Expr(call("may_set_cells", cells(sorted(outer)))))
        if shared:
            start.append(ast.Expr(call("owns_cells", cells(sorted(shared)))))
        node.body, node.returns = start + self._block(node.body), None
        return node

    def _declarations(self, names: list[str]) -> list[ast.stmt]:
        statements: list[ast.stmt] = [ast.Nonlocal(names)] if names else []
        if self._globals:
            listed = sorted(self._globals)
            namespace = ast.Call(load("globals"), [], [])
            statements += [
                ast.Global(listed),
                ast.Expr(call("may_set_globals", namespace, *map(ast.Constant, listed))),
            ]
        return statements

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        rewritten: list[ast.stmt] = []
        for statement in statements:
            result = self.visit(statement)
            rewritten += result if isinstance(result, list) else [result]
        return rewritten or [ast.Pass()]

    def _variables(self, *nodes: ast.AST) -> list[str]:
        return sorted(bound_names(nodes) - self._globals)

    def _define(self, variables: list[str], body: list[ast.stmt], *arguments: str) -> ast.FunctionDef:
        name = f"{RUNTIME}block{next(self._numbers)}"
        return function(name, parameters(*arguments), self._declarations(variables) + body)

    def _can_move(self, node: ast.stmt) -> bool:
        """Whether the statement's blocks can become functions. In a generator, only some can."""
        return self._lowered or not (self._reads_frame or leaves_frame(node))

    def _stop_flag(self, loop: ast.stmt) -> ast.expr:
        return ast.Constant(self._stops.get(loop))

    def visit_If(self, node: ast.If) -> Any:
        if not self._can_move(node):
            return self.tested_by_python(node)
        variables = self._variables(*node.body, *node.orelse)
        dead = ast.Tuple(
            [ast.Constant(name) for name in variables if name in self._dead_after_return], ast.Load()
        )
        arms = [self._define(variables, self._block(block)) for block in (node.body, node.orelse)]
        names = (load(arm.name) for arm in arms)
        return [*arms, ast.Expr(call("branch", self.test(node.test), *names, cells(variables), dead))]

    def visit_While(self, node: ast.While) -> Any:
        if not self._can_move(node):
            return self.tested_by_python(node)
        variables = self._variables(node)
        test = self._define(variables, [ast.Return(self.test(node.test))])
        body = self._define(variables, self._block(node.body))
        loop = call("while_loop", load(test.name), load(body.name), cells(variables), self._stop_flag(node))
        return [test, body, ast.Expr(loop)]

    def visit_For(self, node: ast.For) -> Any:
        if not self._can_move(node):
            self.generic_visit(node)
            node.iter = iterated(node.iter, node.target)
            return node
        variables, item = self._variables(node.target, *node.body), f"{RUNTIME}item"
        bind = ast.Assign([self.visit(node.target)], unpacked(load(item), node.target))
        body = self._define(variables, [bind, *self._block(node.body)], item)
        loop = call(
            "for_loop", self._looped_over(node.iter), load(body.name), cells(variables), self._stop_flag(node)
        )
        return [body, ast.Expr(loop)]

    def _looped_over(self, node: ast.expr) -> ast.expr:
        """A range that nothing but the loop sees need not be a real one."""
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "range" and not node.keywords:
            return ast.copy_location(call("counting", *map(self.visit, [node.func, *node.args])), node)
        visited: ast.expr = self.visit(node)
        return visited

    def visit_Raise(self, node: ast.Raise) -> Any:
        return [ast.Expr(call("raising")), self.generic_visit(node)]

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        count = 0 if self._may_catch else _items_taken(node)
        self.generic_visit(node)
        if count:
            node.value = call("first_items", node.value, ast.Constant(count))
        node.value = unpacked(node.value, *node.targets)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        """In steps, each part of the target being evaluated once."""
        target, steps = self.visit(node.target), list[ast.stmt]()
        if isinstance(target, ast.Name):
            old: ast.expr = call("use", load(target.id))
        else:
            for part in ("value", "slice") if isinstance(target, ast.Subscript) else ("value",):
                name = f"{RUNTIME}{part}{next(self._numbers)}"
                steps.append(assign(name, as_value(getattr(target, part))))
                setattr(target, part, load(name))
            old = copy.copy(target)
            old.ctx = ast.Load()
        new = call("operate", ast.Constant(f"i{OPERATORS[type(node.op)]}"), old, self.visit(node.value))
        return [*steps, ast.Assign([target], new)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return ast.Pass() if node.value is None else self.generic_visit(ast.Assign([node.target], node.value))

    def visit_withitem(self, node: ast.withitem) -> ast.withitem:
        self.generic_visit(node)
        node.context_expr = call("manager", node.context_expr, ast.Constant(nesting(node.optional_vars)))
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return [*(_importing(alias.name, (), 0) for alias in node.names), node]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        return [_importing(node.module or "", tuple(alias.name for alias in node.names), node.level), node]

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(call("caught")))
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        self.generic_visit(node)
        patterns = (pattern for case in node.cases for pattern in ast.walk(case.pattern))
        named = [p.value if isinstance(p, ast.MatchValue) else getattr(p, "cls", None) for p in patterns]
        node.subject = call("subject", node.subject, *(self.visit(copy.deepcopy(n)) for n in named if n))
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        node.body = self._block(node.body)
        return super().visit_match_case(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        node.decorator_list = [call("callee", self.visit(decorator)) for decorator in node.decorator_list]
        self.generic_visit(node.args)
        return type(self)().rewrite(node)

    def visit_ClassDef(self, node: ast.ClassDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
        """Left as it is; methods are rewritten when they are called."""
        body = [statement for statement in node.body if not isinstance(statement, ast.AnnAssign)]
        body += [ast.Expr(s.value) for s in node.body if isinstance(s, ast.AnnAssign) and s.value]
        computes = any(isinstance(n, ast.Attribute | ast.Subscript | ast.Call) for n in in_scope(body))
        refusal = ast.Expr(call("refuse", ast.Constant(f"the body of {node.name} computes values")))
        return [refusal, node] if computes else [node]

    visit_AsyncFunctionDef = visit_ClassDef


class SurveyingRewriter(FunctionRewriter):
    """Lets the runtime's survey skip any statement."""

    def rewrite(self, node: ast.FunctionDef) -> ast.FunctionDef:
        node = super().rewrite(node)
        if isinstance(last := node.body[-1], ast.With) and isinstance(last.body[-1], ast.Return):
            node.body.append(ast.Return(ast.Attribute(runtime("survey"), "UNKNOWN", ast.Load())))
        return node

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        attempts: list[ast.stmt] = []
        for statement in statements:
            attempt = ast.Attribute(runtime("survey"), "attempt", ast.Load())
            item = ast.withitem(ast.Call(attempt, [cells(self._variables(statement))], []))
            attempts.append(ast.copy_location(ast.With([item], super()._block([statement])), statement))
        return attempts or [ast.Pass()]
