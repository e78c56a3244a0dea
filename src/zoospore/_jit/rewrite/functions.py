"""Builds the rewritten function, with the original's globals, closure cells and defaults."""

import ast
import weakref
from collections.abc import Iterable
from types import CellType, CodeType, FunctionType
from typing import Any

from zoospore._jit.rewrite.source import find_definition
from zoospore._jit.rewrite.statements import FunctionRewriter, SurveyingRewriter
from zoospore._jit.rewrite.syntax import RUNTIME, function, parameters

# By identity: equal code objects may come from different files.
_rewritten: dict[tuple[int, bool], CodeType | None] = {}


def is_rewritten(code: CodeType) -> bool:
    return RUNTIME in code.co_freevars


def _enclosing_class(code: CodeType) -> str | None:
    *scopes, _ = code.co_qualname.split(".")
    following = [*scopes[1:], ""]
    classes = [
        name
        for name, after in zip(scopes, following, strict=False)
        if after != "<locals>" and name.isidentifier()
    ]
    return classes[-1] if classes else None


def _inner(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def definition_of(code: CodeType, module_globals: dict[str, object]) -> ast.FunctionDef | None:
    """What a call of the code runs, as a tree that the caller may change; None if it has no source."""
    found = find_definition(code, module_globals)
    if found is None:
        return None
    body = (
        [ast.copy_location(ast.Return(found.body), found.body)]
        if isinstance(found, ast.Lambda)
        else found.body
    )
    # Defaults and decorators were evaluated when the original was defined.
    arguments = found.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return ast.copy_location(function(f"{RUNTIME}function", arguments, list(body)), found)


def _renamed(code: CodeType, old: str, new: str) -> CodeType:
    constants = (_renamed(c, old, new) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_qualname=code.co_qualname.replace(old, new, 1), co_consts=tuple(constants))


def compiled_as(definition: ast.FunctionDef, like: CodeType, free: Iterable[str]) -> CodeType:
    """The code of `definition`, with the file and the names of `like`, and these variables in its closure."""
    # The outer function makes the free variables free here too; the class mangles private names alike.
    outer = function(f"{RUNTIME}outer", parameters(*free), [definition])
    owner = _enclosing_class(like)
    module: Any = ast.parse(f"class {owner}: pass" if owner else "")
    (module.body[0] if owner else module).body = [outer]
    compiled = _inner(compile(ast.fix_missing_locations(module), like.co_filename, "exec", dont_inherit=True))
    result = _inner(_inner(compiled) if owner else compiled)
    return _renamed(result, result.co_qualname, like.co_qualname).replace(co_name=like.co_name)


def _compile(code: CodeType, module_globals: dict[str, object], surveying: bool) -> CodeType | None:
    if (definition := definition_of(code, module_globals)) is None:
        return None
    rewriter = SurveyingRewriter() if surveying else FunctionRewriter()
    return compiled_as(rewriter.rewrite(definition), code, [RUNTIME, *code.co_freevars])


def rewrite(original: FunctionType, runtime: object, surveying: bool = False) -> FunctionType | None:
    """`original`, calling into `runtime`; None if it has no source."""
    code = original.__code__
    if (key := (id(code), surveying)) not in _rewritten:
        _rewritten[key] = _compile(code, original.__globals__, surveying)
        weakref.finalize(code, _rewritten.pop, key)
    if (new := _rewritten[key]) is None:
        return None
    cells = dict(zip(code.co_freevars, original.__closure__ or (), strict=True)) | {
        RUNTIME: CellType(runtime)
    }
    closure = tuple(cells[name] for name in new.co_freevars)
    result = FunctionType(new, original.__globals__, original.__name__, original.__defaults__, closure)
    result.__kwdefaults__ = original.__kwdefaults__
    return result
