"""A function of the program as a block of statements, and as a function again."""

from __future__ import annotations

import ast
import builtins
import inspect
import itertools
import linecache
from collections.abc import Callable
from contextlib import suppress
from inspect import Parameter
from types import CellType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, cast

from zoospore._jit.rewrite.source import find_definition, nested_code
from zoospore.rewrite._flattening import Flattener
from zoospore.rewrite._statements import Block, NodeType, Statement
from zoospore.rewrite._values import ScopedValue, expression_of, is_path

if TYPE_CHECKING:
    from zoospore.rewrite._trees import Tree

_files = itertools.count()
_SPELLED = (bool, int, float, str, type(None))


def source_of(callable_: object) -> tuple[FunctionType, ast.FunctionDef] | None:
    """The function beneath any decorators, and its syntax."""
    function = inspect.unwrap(callable_) if callable(callable_) else None
    if not isinstance(function, FunctionType):
        return None
    definition = find_definition(function.__code__, function.__globals__)
    return (function, definition) if isinstance(definition, ast.FunctionDef) else None


def input_statement(parameter: Parameter) -> Statement:
    """Its `instance` is the parameter."""
    target = ScopedValue.create_naming_value(parameter.name)
    return Statement(NodeType.Input, f"input_{parameter.name}", targets=[target], instance=parameter)


def _member(owner: object, name: str) -> object:
    """An attribute, unless reading it would run the program's code."""
    if isinstance(owner, ModuleType):
        return getattr(owner, name, None)
    found = inspect.getattr_static(owner, name, None)
    if (
        isinstance(found, FunctionType)
        and not isinstance(owner, type)
        and name not in getattr(owner, "__dict__", ())
    ):
        return MethodType(found, owner)
    return None if hasattr(type(found), "__get__") and not isinstance(found, FunctionType) else found


class Function:
    """With `is_method`, its first parameter is the tree's Cell."""

    def __init__(
        self, tree: Tree, function: FunctionType, definition: ast.FunctionDef, is_method: bool
    ) -> None:
        self.tree, self._function, self._definition = tree, function, definition
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        #: The objects that edits have brought in, by the names under which the code finds them.
        self.bound: dict[str, object] = {}
        parameters = list(inspect.signature(function).parameters.values())
        self._receiver = parameters[:is_method]
        self.self_name = parameters[0].name if is_method else None
        tree.variables.taken |= self._locals | {x.id for x in ast.walk(definition) if isinstance(x, ast.Name)}
        #: What its callers call it once it has been edited.
        self.new_name = tree.variables.unique(f"{definition.name}_opt")
        self.body = Block(tree, self)
        for parameter in parameters[is_method:]:
            self.body.add(input_statement(parameter))
        Flattener(self, self.body).add(definition.body)

    def resolve(self, expression: ast.expr) -> object:
        """What a name with attributes stands for; None if only a run can tell."""
        if isinstance(expression, ast.Attribute) and is_path(expression):
            owner = self.resolve(expression.value)
            return None if owner is None else _member(owner, expression.attr)
        if not isinstance(expression, ast.Name) or expression.id in self._locals:
            return self.tree.cell if getattr(expression, "id", "") == self.self_name else None
        if expression.id in self._cells:
            with suppress(ValueError):
                return self._cells[expression.id].cell_contents
            return None
        return self._function.__globals__.get(expression.id, getattr(builtins, expression.id, None))

    def name_for(self, thing: object, wanted: str = "") -> str:
        name = self.tree.variables.unique(wanted if wanted.isidentifier() else type(thing).__name__.lower())
        self.bound[name] = thing
        return name

    def expression(self, value: ScopedValue) -> ast.expr:
        return expression_of(value, self.name_for)

    def _signature(self) -> inspect.Signature:
        inputs = [each.instance for each in self.body.statements if isinstance(each.instance, Parameter)]
        plain = (each.replace(annotation=Parameter.empty) for each in (*self._receiver, *inputs))
        return inspect.Signature(sorted(plain, key=lambda each: each.kind))

    def syntax(self) -> ast.FunctionDef:
        """The text shows `...` for a default that is no constant; `compiled` gives it the object itself."""
        signature = self._signature()
        shown = [
            each
            if each.default is each.empty or type(each.default) in _SPELLED
            else each.replace(default=...)
            for each in signature.parameters.values()
        ]
        header = f"def {self._definition.name}{signature.replace(parameters=shown)}: pass"
        definition = cast(ast.FunctionDef, ast.parse(header.replace("=Ellipsis", "=...")).body[0])
        definition.body = self.body.syntax()
        return definition

    def compiled(self, functions: dict[str, CellType]) -> Callable[..., object]:
        """A new function, with the old one's globals and closure. It also sees the other new `functions`."""
        cells = self._cells | functions | {name: CellType(thing) for name, thing in self.bound.items()}
        # In a class of the old name, but for an underscore, private attributes are mangled as they were.
        home = ["_", *self._function.__qualname__.replace("<locals>", "_").split(".")][-2]
        names = ", ".join(cells.keys() - {"__class__"})
        outer = ast.parse(f"def scope({names}):\n class _{home}: pass")
        holder = next(each for each in ast.walk(outer) if isinstance(each, ast.ClassDef))
        holder.body = [self.syntax()]
        text = ast.unparse(outer) + "\n"
        file = f"<rewritten {self._function.__qualname__} {next(_files)}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        code = [*nested_code(compile(text, file, "exec", dont_inherit=True))][3]
        closure = tuple(cells.get(name) or CellType() for name in code.co_freevars)
        function = FunctionType(code, self._function.__globals__, closure=closure)
        defaults = [each for each in self._signature().parameters.values() if each.default is not each.empty]
        function.__defaults__ = tuple(each.default for each in defaults if each.kind < each.KEYWORD_ONLY)
        function.__kwdefaults__ = {
            each.name: each.default for each in defaults if each.kind == each.KEYWORD_ONLY
        }
        return self._decorated(function)

    def _decorated(self, function: Callable[..., object]) -> Callable[..., object]:
        for decorator in reversed(self._definition.decorator_list):
            code = compile(ast.Expression(decorator), self._function.__code__.co_filename, "eval")
            function = eval(code, self._function.__globals__)(function)
        return function
