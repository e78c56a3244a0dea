"""Finds the syntax tree of a function from its code object."""

import ast
import dis
import linecache
import pickle
import warnings
import weakref
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, TypeVar, cast

Definition = ast.FunctionDef | ast.Lambda
_OPERATIONS = ("BINARY_OP", "COMPARE_OP", "UNARY_NEGATIVE", "LOAD_FAST", "STORE_FAST", "RETURN_VALUE")
_Tree = TypeVar("_Tree")
#: By the id of the code that we have made from each.
_registered: dict[int, Definition] = {}


def copied(tree: _Tree) -> _Tree:
    """Five times as quick as `deepcopy`."""
    return cast(_Tree, pickle.loads(pickle.dumps(tree)))


def register_definition(code: CodeType, definition: Definition) -> None:
    """For code whose source is in no file."""
    _registered[id(code)] = definition
    weakref.finalize(code, _registered.pop, id(code))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """This code object and every one inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[ast.Module, dict[int, list[CodeType]]]:
    """A module's tree, and what its definitions compile to, by first line."""
    compiled: dict[int, list[CodeType]] = {}
    try:
        with warnings.catch_warnings():
            # They were shown when the module was imported.
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return ast.Module([], []), compiled
    for code in nested_code(module):
        compiled.setdefault(code.co_firstlineno, []).append(code)
    return tree, compiled


def _starting_at(line: int, parent: ast.AST) -> Iterator[Definition]:
    """The definitions that begin, with their decorators, on this line. Only nodes around it are entered."""
    for node in ast.iter_child_nodes(parent):
        first = getattr((getattr(node, "decorator_list", None) or [node])[0], "lineno", line)
        if first <= line <= getattr(node, "end_lineno", line):
            if first == line and isinstance(node, Definition):
                yield node
            yield from _starting_at(line, node)


def _words(code: CodeType) -> set[Any]:
    constants = (
        repr(c) for each in nested_code(code) for c in each.co_consts if isinstance(c, int | float | str)
    )
    return {*constants, *(name for each in nested_code(code) for name in (*each.co_names, *each.co_varnames))}


def _instructions(code: CodeType) -> list[Any]:
    # A name that the module imports is called by other instructions, so only operations are compared.
    return [
        (i.opname, i.argrepr)
        for each in nested_code(code)
        for i in dis.get_instructions(each)
        if i.opname in _OPERATIONS
    ]


def _is_compiled_from(code: CodeType, fresh: CodeType) -> bool:
    """False if the file was edited after it was imported."""
    if code == fresh:
        return True
    loaded, written = _words(code), _words(fresh)
    # An import hook that adds code, as test runners do for `assert`, uses names that Python cannot spell.
    if any(not name.isidentifier() for name in code.co_names):
        return written <= loaded | set(code.co_cellvars)
    return written == loaded and _instructions(code) == _instructions(fresh)


def _encloses(node: ast.Lambda, code: CodeType) -> bool:
    body: Any = node.body
    spans: list[Any] = [span for span in code.co_positions() if span[2] or span[3]]
    return all(
        (body.lineno, body.col_offset) <= (line, column)
        and (end_line, end_column) <= (body.end_lineno, body.end_col_offset)
        for line, end_line, column, end_column in spans
    )


def find_definition(code: CodeType, module_globals: dict[str, Any]) -> Definition | None:
    """A tree that the caller may change; None if the source is missing or is not what runs."""
    if id(code) in _registered:
        return copied(_registered[id(code)])
    is_frozen = code.co_filename.startswith("<frozen ")
    file = module_globals.get("__file__", "") if is_frozen else code.co_filename
    tree, compiled = _parsed("".join(linecache.getlines(file, module_globals)))
    if not any(_is_compiled_from(code, fresh) for fresh in compiled.get(code.co_firstlineno, ())):
        return None
    found = [
        d for d in _starting_at(code.co_firstlineno, tree) if getattr(d, "name", "<lambda>") == code.co_name
    ]
    if len(found) > 1:
        # Of lambdas inside one another, the innermost that holds all of the code is the one.
        holders: list[Definition] = [
            node for node in found if isinstance(node, ast.Lambda) and _encloses(node, code)
        ]
        found = (
            sorted(holders, key=lambda node: -node.col_offset)[:1]
            if any(s[3] for s in code.co_positions())
            else []
        )
    return copied(found[0]) if found else None
