"""Simple statements, the blocks that hold them, and the flow of values between them."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from zoospore.rewrite._values import ScopedValue, ValueType, value_of

if TYPE_CHECKING:
    from zoospore.rewrite._functions import Function
    from zoospore.rewrite._trees import Tree


class NodeType(Enum):
    """What a statement does. `Tree` calls a Cell of the program's own, and `Python` is left as it stands."""

    Unknown = 0
    CallCell = 1
    CallPrimitive = 2
    CallModule = 3
    CallFunction = 4
    CallMethod = 5
    Python = 6
    Input = 7
    Output = 8
    Tree = 9
    CellContainer = 10
    MathOps = 11
    ControlFlow = 12


class Slot(NamedTuple):
    """The place of an expression in a statement's syntax."""

    owner: ast.AST
    attribute: str
    position: int | None = None

    def get(self) -> ast.expr:
        found = getattr(self.owner, self.attribute)
        expression: ast.expr = found if self.position is None else found[self.position]
        return expression

    def set(self, expression: ast.expr) -> None:
        if self.position is None:
            setattr(self.owner, self.attribute, expression)
        else:
            getattr(self.owner, self.attribute)[self.position] = expression


def slots_in(owner: ast.AST, attribute: str) -> list[Slot]:
    return [Slot(owner, attribute, at) for at in range(len(getattr(owner, attribute)))]


@dataclass(eq=False)
class Statement:
    """Its syntax holds the operands. One that is in no function has them as `given` instead."""

    kind: NodeType
    name: str
    syntax: ast.stmt | None = None
    targets: list[ScopedValue] = field(default_factory=list)
    slots: dict[int | str, Slot] = field(default_factory=dict)
    given: dict[int | str, ScopedValue] = field(default_factory=dict)
    #: What it calls, if that is known.
    instance: object = None
    #: The statements under a control flow statement.
    body: Block | None = None
    block: Block | None = None
    #: What a container called this member.
    key: str | None = None
    #: Whether an edit made it.
    is_new: bool = False
    #: The program's own notes.
    attributes: dict[str, object] = field(default_factory=dict)

    @property
    def operands(self) -> dict[int | str, ScopedValue]:
        """By position or by keyword."""
        return self.given or {key: value_of(slot.get()) for key, slot in self.slots.items()}

    def reads(self) -> list[tuple[int | str | None, str]]:
        """The variables, each with the operand that it is in; None for a method's receiver and the like."""
        found: list[tuple[int | str | None, str]] = [
            (key, name) for key, slot in self.slots.items() for name in _names(slot.get())
        ]
        if self.syntax is None or self.body is not None:
            return found
        known = {name for _, name in found}
        return found + [(None, name) for name in dict.fromkeys(_names(self.syntax)) if name not in known]

    def first_line(self) -> str:
        return "" if self.syntax is None else ast.unparse(self.syntax).partition("\n")[0]

    def output_of(self, variable: str) -> int | None:
        wanted = ScopedValue(ValueType.NamingValue, "", variable)
        return self.targets.index(wanted) if wanted in self.targets else None

    def binds(self, variable: str) -> bool:
        """Also in the statements under it."""
        stores = (each for each in ast.walk(self.syntax or ast.Pass()) if isinstance(each, ast.Name))
        return (
            self.output_of(variable) is not None
            or any(
                each.id == variable and isinstance(getattr(each, "ctx", None), ast.Store) for each in stores
            )
            or any(each.binds(variable) for each in (self.body.statements if self.body else ()))
        )


def _names(syntax: ast.AST) -> list[str]:
    updated = syntax.target if isinstance(syntax, ast.AugAssign) else None
    names = (each for each in ast.walk(syntax) if isinstance(each, ast.Name))
    return [
        each.id for each in names if each is updated or not isinstance(getattr(each, "ctx", None), ast.Store)
    ]


class Edge(NamedTuple):
    provider: Statement
    output: int
    user: Statement
    operand: int | str | None


class Block:
    """Statements in order. Without a function, they are the members of a container of Cells."""

    def __init__(self, tree: Tree, function: Function | None) -> None:
        self.tree, self.function, self.is_edited = tree, function, False
        self.statements: list[Statement] = []

    def add(self, statement: Statement, at: int | None = None) -> Statement:
        statement.name, statement.block = self.tree.node_names.unique(statement.name), self
        self.statements.insert(len(self.statements) if at is None else at, statement)
        return statement

    def mark_edited(self) -> None:
        (self if self.function is None else self.function.body).is_edited = True

    def edges(self) -> Iterator[Edge]:
        """Within this block: a value that passes into or out of control flow has no edge."""
        if self.function is None:
            yield from (Edge(a, 0, b, 0) for a, b in zip(self.statements, self.statements[1:], strict=False))
            return
        latest: dict[str, tuple[Statement, int]] = {}
        for user in self.statements:
            yield from (Edge(*latest[name], user, key) for key, name in user.reads() if name in latest)
            latest |= {str(target): (user, at) for at, target in enumerate(user.targets)}

    def syntax(self) -> list[ast.stmt]:
        """The statements, with those under them. An `else` shares the syntax of its head."""
        made: list[ast.stmt] = []
        heads: dict[int, ast.If | ast.For | ast.While] = {}
        for statement in self.statements:
            syntax = statement.syntax
            if statement.body is not None and isinstance(syntax, ast.If | ast.For | ast.While):
                if id(syntax) in heads:
                    heads[id(syntax)].orelse = statement.body.syntax()
                    continue
                head = heads[id(syntax)] = copy.copy(syntax)
                head.body, syntax = statement.body.syntax(), head
            if syntax is not None:
                made.append(syntax)
        return made or [ast.Pass()]


class Names:
    """Gives out each name once."""

    def __init__(self) -> None:
        self.taken: set[str] = set()

    def unique(self, wanted: str) -> str:
        name, count = wanted, 0
        while name in self.taken:
            count += 1
            name = f"{wanted}_{count}"
        self.taken.add(name)
        return name
