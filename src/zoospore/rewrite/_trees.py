"""The statements of each Cell of a network, and the edits that can be made to them."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import NamedTuple

from zoospore._cell.cell import Cell
from zoospore._jit.frontend.policy import is_users
from zoospore.ops import Primitive
from zoospore.rewrite._flattening import CONTAINERS, call_slots
from zoospore.rewrite._functions import Function, source_of
from zoospore.rewrite._statements import Block, Names, NodeType, Slot, Statement
from zoospore.rewrite._values import ScopedValue, value_of


class Position(NamedTuple):
    """A place for a new node."""

    node: Statement
    before_node: bool


class Forest:
    """What the trees of one network share. A Cell that is called in several places has one tree."""

    def __init__(self, network: Cell) -> None:
        #: A new Cell may rename the Parameters that it takes over, so their names are kept here.
        self.names = [(parameter, parameter.name) for parameter in network.get_parameters()]
        self.trees: dict[int, Tree] = {}
        self.containers: dict[int, Block] = {}

    def tree_of(self, cell: Cell) -> Tree:
        if id(cell) not in self.trees:
            self.trees[id(cell)] = Tree(cell, self)
        return self.trees[id(cell)]


def has_source(cell: Cell) -> bool:
    return "construct" not in vars(cell) and source_of(inspect.getattr_static(cell, "construct")) is not None


class Tree:
    def __init__(self, cell: Cell, forest: Forest) -> None:
        if not has_source(cell) or (source := source_of(inspect.getattr_static(cell, "construct"))) is None:
            raise ValueError(
                f"For 'SymbolTree', the source of {type(cell).__name__}.construct cannot be found."
            )
        self.cell, self.forest, self.node_names, self.variables = cell, forest, Names(), Names()
        #: The layers and Primitives that edits have brought in, by their attribute names.
        self.added: dict[str, Cell | Primitive] = {}
        self._attribute_names = Names()
        self._attribute_names.taken.update(dir(cell))
        self.construct = Function(self, *source, is_method=True)
        #: The program's methods and functions that statements call, once they have been asked for.
        self.functions: dict[object, Function | None] = {}

    def kind_of_call(self, instance: object) -> NodeType:
        if isinstance(instance, CONTAINERS) and not is_users(type(instance)):
            return NodeType.CellContainer
        if isinstance(instance, Cell):
            construct = inspect.unwrap(inspect.getattr_static(instance, "construct"))
            is_own = isinstance(construct, FunctionType) and is_users(construct) and has_source(instance)
            return NodeType.Tree if is_own else NodeType.CallCell
        return NodeType.CallPrimitive if isinstance(instance, Primitive) else NodeType.CallFunction

    def _function(self, callee: object) -> Function | None:
        is_method = isinstance(callee, MethodType) and callee.__self__ is self.cell
        function = callee.__func__ if isinstance(callee, MethodType) and is_method else callee
        if not isinstance(function, FunctionType) or not is_users(function):
            return None
        if callee not in self.functions:
            source = source_of(function)
            self.functions[callee] = source and Function(self, *source, is_method=is_method)
        return self.functions[callee]

    def _members(self, container: Cell) -> Block:
        if id(container) not in self.forest.containers:
            block = self.forest.containers[id(container)] = Block(self, None)
            for key, member in container._cells.items():
                block.add(
                    Statement(self.kind_of_call(member), type(member).__name__, instance=member, key=key)
                )
        return self.forest.containers[id(container)]

    def under(self, statement: Statement) -> Block | None:
        """The statements of its control flow, its container or its function; not those of a sub-tree."""
        if statement.kind is NodeType.CellContainer and isinstance(statement.instance, Cell):
            return self._members(statement.instance)
        if statement.kind is NodeType.CallFunction and not statement.is_new:
            function = self._function(statement.instance)
            return None if function is None else function.body
        return statement.body

    def walk(self, into_trees: bool) -> Iterator[Statement]:
        """The statements of `construct`, then those under them, each once."""
        blocks, seen = [self.construct.body], set[int]()
        for block in blocks:
            if id(block) in seen:
                continue
            seen.add(id(block))
            for statement in list(block.statements):
                yield statement
                if (below := block.tree.under(statement)) is not None:
                    blocks.append(below)
                elif into_trees and statement.kind is NodeType.Tree and isinstance(statement.instance, Cell):
                    blocks.append(self.forest.tree_of(statement.instance).construct.body)

    def _callee(self, function: Function, statement: Statement) -> ast.expr:
        instance = statement.instance
        if isinstance(instance, Cell | Primitive):
            known = next((name for name, each in self.added.items() if each is instance), None)
            name = known or self._attribute_names.unique(statement.name)
            self.added[name] = instance
            if function.self_name is not None:
                return ast.Attribute(ast.Name(function.self_name), name)
        return ast.Name(function.name_for(instance, statement.name))

    def write_out(self, function: Function, statement: Statement) -> None:
        """Gives a new statement its syntax."""
        operands = {key: function.expression(value) for key, value in statement.given.items()}
        arguments = [value for key, value in operands.items() if isinstance(key, int)]
        keywords = [ast.keyword(key, value) for key, value in operands.items() if isinstance(key, str)]
        call = ast.Call(self._callee(function, statement), arguments, keywords)
        names = ", ".join(map(str, statement.targets))
        try:
            assignment = ast.parse(f"{names or '_'} = None").body[0]
        except SyntaxError:
            raise ValueError(f"Python cannot assign to {names!r}.") from None
        Slot(assignment, "value").set(call)
        statement.syntax, statement.slots, statement.given = assignment, call_slots(call), {}
        self.variables.taken.update(map(str, statement.targets))


def block_of(statement: Statement) -> Block:
    if statement.block is None:
        raise ValueError(f"The node {statement.name!r} is in no SymbolTree.")
    return statement.block


def _else_of(block: Block, head: Statement) -> list[Statement]:
    later = block.statements[block.statements.index(head) + 1 :]
    return [each for each in later if head.body is not None and each.syntax is head.syntax]


def insert(position: Position, statement: Statement) -> None:
    block, tree = block_of(position.node), block_of(position.node).tree
    if statement.block is not None:
        raise ValueError(f"The node {statement.name!r} is in a SymbolTree already.")
    at = block.statements.index(position.node) + (not position.before_node)
    inputs = sum(each.kind is NodeType.Input for each in block.statements)
    if statement.kind is NodeType.Input:
        if block.function is None or block is not block.function.body or at > inputs:
            raise ValueError("An input can only be inserted among the inputs of a function.")
    elif block.function is None:
        if not isinstance(statement.instance, Cell):
            raise TypeError(f"A container holds Cells, but the node {statement.name!r} calls none.")
    else:
        # Nothing can stand between a head and its `else`, or among the inputs.
        if 0 < at < len(block.statements) and _else_of(block, block.statements[at - 1]):
            at += -1 if position.before_node else 1
        at = max(at, inputs)
        if statement.syntax is None:
            tree.write_out(block.function, statement)
    block.add(statement, at)
    block.mark_edited()


def erase(statement: Statement) -> None:
    """A head of control flow takes its `else` along."""
    block = block_of(statement)
    for each in (*_else_of(block, statement), statement):
        block.statements.remove(each)
        each.block = None
    block.mark_edited()


def set_operand(statement: Statement, key: int | str, value: ScopedValue) -> None:
    if key not in statement.operands:
        raise ValueError(f"The node {statement.name!r} has no argument {key!r}.")
    if statement.block is None or statement.block.function is None:
        statement.given, statement.syntax = statement.operands | {key: value}, None
    else:
        statement.slots[key].set(statement.block.function.expression(value))
        statement.block.mark_edited()


def lasting_output(provider: Statement, output: int, user: Statement) -> ScopedValue:
    """A name under which `user` finds that output: a new one, if the provider's is assigned again."""
    target, block = provider.targets[output], provider.block
    if block is None or block.function is None or user.block is None:
        return target
    later = block.statements[block.statements.index(provider) + 1 :]
    if user.block is block and user not in later:
        raise ValueError(f"The node {provider.name!r} does not come before {user.name!r}.")
    if not any(each.binds(str(target)) for each in (later[: later.index(user)] if user in later else later)):
        return target
    alias = ast.Name(block.tree.variables.unique(f"{provider.name}_var"), ast.Store())
    syntax = ast.Assign([alias], block.function.expression(target), lineno=0)
    keeping = Statement(
        NodeType.CallMethod, "name_assign", syntax, [value_of(alias)], {0: Slot(syntax, "value")}
    )
    insert(Position(provider, before_node=False), keeping)
    return keeping.targets[0]
