"""Small helpers for making and searching syntax trees."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

#: Every name that the rewriter introduces starts with this.
RUNTIME = "_zs_"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def runtime(attribute: str) -> ast.Attribute:
    return ast.Attribute(load(RUNTIME), attribute, ast.Load())


def call(helper: str, *args: ast.expr) -> ast.Call:
    return ast.Call(runtime(helper), list(args), [])


def assign(name: str, value: ast.expr | bool | None) -> ast.Assign:
    return ast.Assign(
        [ast.Name(name, ast.Store())], value if isinstance(value, ast.expr) else ast.Constant(value)
    )


def local(name: str) -> ast.stmt:
    """A bare annotation makes a name local without binding it, which an inner function's closure requires."""
    return ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(0), None, 1)


def as_value(node: ast.expr) -> ast.expr:
    """The same expression, or subscript, in a form that can stand alone."""
    if isinstance(node, ast.Slice):
        return call("SLICE", *(part or ast.Constant(None) for part in (node.lower, node.upper, node.step)))
    return ast.Tuple(list(map(as_value, node.elts)), ast.Load()) if isinstance(node, ast.Tuple) else node


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(value: ast.expr) -> ast.Lambda:
    return ast.Lambda(parameters(), value)


def cells(names: Iterable[str]) -> ast.Lambda:
    """A closure over the variables, through which the runtime reads and sets them."""
    return thunk(ast.Tuple([load(name) for name in names], ast.Load()))


def function(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    definition: Any = ast.parse(f"def {name}(): pass").body[0]
    definition.args, definition.body = arguments, body or [ast.Pass()]
    for attribute in ("lineno", "col_offset", "end_lineno", "end_col_offset"):
        delattr(definition, attribute)
    result: ast.FunctionDef = definition
    return result


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, but not the insides of nested functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, SCOPES):
            pending.extend(ast.iter_child_nodes(node))


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in nodes if isinstance(node, kind) for name in node.names}


def parameter_names(arguments: ast.arguments) -> list[str]:
    return [node.arg for node in ast.walk(arguments) if isinstance(node, ast.arg)]


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that these statements assign or delete."""
    found: list[ast.AST] = list(in_scope(nodes))
    private = {
        id(target)
        for node in found
        if isinstance(node, _COMPREHENSIONS)
        for generator in node.generators
        for target in ast.walk(generator.target)
    }
    names: set[str | None] = set()
    for node in found:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and id(node) not in private:
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
        elif isinstance(node, (*SCOPES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            names.add(getattr(node, "name", None))
    return {name for name in names if name}


def needs_own_frame(*nodes: ast.AST) -> bool:
    """Whether an expression would change its meaning inside a lambda."""
    return any(
        isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await) for node in in_scope(nodes)
    )
