"""The operands and targets of a statement, to and from Python's syntax."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import cast


class ValueType(Enum):
    """What a ScopedValue holds. An `UnsupportedValue` is any other expression, as its source."""

    ConstantValue = 0
    TupleValue = 20
    ListValue = 21
    DictValue = 22
    NamingValue = 40
    CustomObjValue = 41
    UnsupportedValue = 50


def expect(operator: str, argument: str, value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"For '{operator}', '{argument}' must be a {wanted}, but got {type(value).__name__}.")


def expect_each(operator: str, argument: str, values: Iterable[object], *kinds: type) -> None:
    expect(operator, argument, values, list, tuple)
    for value in values:
        expect(operator, f"each of {argument}", value, *kinds)


@dataclass(init=False, repr=False, unsafe_hash=True)
class ScopedValue:
    """A constant, a container, an object, or a name. The name `self.conv` has the scope "self"."""

    type: ValueType
    scope: str
    value: object

    def __init__(self, arg_type: ValueType, scope: str = "", value: object = None) -> None:
        expect("ScopedValue", "arg_type", arg_type, ValueType)
        expect("ScopedValue", "scope", scope, str)
        self.type, self.scope, self.value = arg_type, scope, value

    @classmethod
    def create_variable_value(cls, value: object) -> ScopedValue:
        """The value itself, not a name for it."""
        make = cls.create_variable_value
        match value:
            case ScopedValue():
                return value
            case None | int() | float() | str():
                return cls(ValueType.ConstantValue, "", value)
            case tuple():
                return cls(ValueType.TupleValue, "", tuple(map(make, value)))
            case list():
                return cls(ValueType.ListValue, "", list(map(make, value)))
            case dict():
                return cls(ValueType.DictValue, "", {make(key): make(item) for key, item in value.items()})
        return cls(ValueType.CustomObjValue, "", value)

    @classmethod
    def create_naming_value(cls, name: str, scope: str = "") -> ScopedValue:
        """A reference to a variable, or to an attribute of `scope`."""
        expect("ScopedValue", "name", name, str)
        return cls(ValueType.NamingValue, scope, name)

    @staticmethod
    def create_name_values(names: Sequence[str], scopes: Sequence[str] | None = None) -> list[ScopedValue]:
        """`create_naming_value` for each name."""
        expect_each("ScopedValue", "names", names, str)
        expect_each("ScopedValue", "scopes", scopes := [""] * len(names) if scopes is None else scopes, str)
        if len(names) != len(scopes):
            raise ValueError(f"For 'ScopedValue', {len(names)} names do not suit {len(scopes)} scopes.")
        return list(map(ScopedValue.create_naming_value, names, scopes))

    def __repr__(self) -> str:
        return f"{self.scope}.{self.value}" if self.scope else str(self.value)


def is_path(expression: ast.expr) -> bool:
    """Whether it is a name, with any number of attributes."""
    while isinstance(expression, ast.Attribute):
        expression = expression.value
    return isinstance(expression, ast.Name)


def is_constant(expression: ast.expr) -> bool:
    is_negated = isinstance(expression, ast.UnaryOp) and isinstance(expression.op, ast.USub)
    return isinstance(cast(ast.UnaryOp, expression).operand if is_negated else expression, ast.Constant)


def value_of(expression: ast.expr) -> ScopedValue:
    if is_path(expression):
        scope, _, name = ast.unparse(expression).rpartition(".")
        return ScopedValue.create_naming_value(name, scope)
    if is_constant(expression):
        return ScopedValue(ValueType.ConstantValue, "", ast.literal_eval(expression))
    return ScopedValue(ValueType.UnsupportedValue, "", ast.unparse(expression))


def expression_of(value: ScopedValue, name_for: Callable[[object], str]) -> ast.expr:
    """`name_for` gives the name by which the code can reach an object."""

    def each(items: object) -> list[ast.expr]:
        parts = map(ScopedValue.create_variable_value, cast(Iterable[object], items))
        return [expression_of(part, name_for) for part in parts]

    match value.type:
        case ValueType.ConstantValue if isinstance(value.value, int | float | str | None):
            return ast.Constant(value.value)
        case ValueType.TupleValue:
            return ast.Tuple(each(value.value))
        case ValueType.ListValue:
            return ast.List(each(value.value))
        case ValueType.DictValue:
            pairs = cast(dict[object, object], value.value)
            return ast.Dict([*each(pairs)], each(pairs.values()))
        case ValueType.NamingValue | ValueType.UnsupportedValue:
            try:
                return ast.parse(str(value), mode="eval").body
            except SyntaxError:
                raise ValueError(f"{str(value)!r} is not a name that Python can read.") from None
    return ast.Name(name_for(value.value))
