"""Finds the framework's names, keywords and settings in a syntax tree, and looks each one up."""

import ast
import importlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType

from zoospore._core import context

_ROOTS = ("mindspore", "zoospore")


@cache
def _look_up(name: str) -> tuple[object, str | None]:
    """What a dotted name is, if that can be known, and the shortest start of it that does not exist."""
    parts, found = name.split("."), importlib.import_module("zoospore")
    for count, part in enumerate(parts[1:], 2):
        # What an instance or a function's result offers cannot be known from the text.
        if not isinstance(found, ModuleType | type):
            return None, None
        if hasattr(found, part):
            found = getattr(found, part)
            continue
        try:
            found = importlib.import_module(".".join(["zoospore", *parts[1:count]]))
        except ImportError:
            return None, ".".join(parts[:count])
    return found, None


def _imports(tree: ast.AST) -> Iterator[tuple[int, str, str, str]]:
    """The line, the name imported, the local name and what that stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                yield alias.lineno, alias.name, alias.asname or root, alias.name if alias.asname else root
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            for alias in node.names:
                name = module if alias.name == "*" else f"{module}.{alias.name}"
                yield alias.lineno, name, alias.asname or alias.name, name


def _is_framework(name: str) -> bool:
    return name.partition(".")[0] in _ROOTS


def _bound_in(scope: ast.AST) -> set[str]:
    """A function's parameters and the names that it assigns, which hide imported ones."""
    names = set()
    for node in ast.walk(scope):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _uses(tree: ast.AST, aliases: dict[str, str]) -> Iterator[tuple[int, str, ast.Call | None]]:
    """Each dotted name of the framework, with its line, and with the call if it is called."""
    for line, name, local, meaning in _imports(tree):
        if _is_framework(name):
            aliases[local] = meaning
            yield line, name, None
    calls: dict[ast.AST, ast.Call] = {
        node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)
    }
    pending = [(tree, frozenset[str]())]
    while pending:
        node, hidden = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            hidden |= _bound_in(node) & aliases.keys()
        root, path = node, list[str]()
        while isinstance(root, ast.Attribute):
            # A program may add an attribute of its own.
            path, root = [root.attr, *path] if isinstance(root.ctx, ast.Load) else path, root.value
        if (path or node in calls) and isinstance(root, ast.Name) and root.id in aliases.keys() - hidden:
            yield root.lineno, ".".join([aliases[root.id], *path]), calls.get(node)
        else:
            pending += [(child, hidden) for child in ast.iter_child_nodes(node)]


def _refused(function: Callable[..., object], call: ast.Call) -> list[str]:
    """The keywords of `call` that `function` does not take, or the settings that do not exist."""
    keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
    if function is context.set_context:
        return [f"{key}=" for key in keywords if not context.is_setting(key)]
    if function is context.get_context:
        keys = [each.value for each in call.args if isinstance(each, ast.Constant)]
        return [repr(key) for key in keys if not context.is_setting(key)]
    try:
        # A class that records its arguments in `__new__` takes those of `__init__`.
        parameters = inspect.signature(vars(function).get("__init__", function)).parameters
    except (TypeError, ValueError):
        return []
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return []
    return [f"{keyword}=" for keyword in keywords if keyword not in parameters]


def missing_names(tree: ast.AST, aliases: dict[str, str]) -> Iterator[tuple[int, str]]:
    """What zoospore lacks, with its line. `aliases` carries over from one notebook cell to the next."""
    for line, name, call in _uses(tree, aliases):
        found, missing = _look_up(name)
        if missing:
            yield line, missing
        elif call and callable(found):
            yield from ((line, f"{name}({each})") for each in _refused(found, call))
