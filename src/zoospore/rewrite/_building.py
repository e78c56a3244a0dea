"""A network from edited trees. It shares Parameters and unedited Cells with the old one, which stays."""

import ast
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType
from typing import cast

from zoospore._cell.cell import Cell
from zoospore._cell.recasting import recast
from zoospore.rewrite._functions import Function
from zoospore.rewrite._statements import Block, Names
from zoospore.rewrite._trees import Forest, Tree


def _function_calls(block: Block) -> Iterator[tuple[FunctionType, ast.Call]]:
    for statement in block.statements:
        call = getattr(statement.syntax, "value", None)
        if (
            isinstance(statement.instance, FunctionType)
            and isinstance(call, ast.Call)
            and not statement.is_new
        ):
            yield statement.instance, call
        if statement.body is not None:
            yield from _function_calls(statement.body)


def _changed(tree: Tree) -> dict[object, Function]:
    """The functions and methods that were edited, or that call a function which was; by the old ones."""
    known = {callee: function for callee, function in tree.functions.items() if function is not None}
    found = {callee: function for callee, function in known.items() if function.body.is_edited}
    while callers := {
        callee: function
        for callee, function in known.items()
        if callee not in found and any(each in found for each, _ in _function_calls(function.body))
    }:
        found |= callers
    # Their callers find the new functions under new names.
    for function in (tree.construct, *found.values()):
        for callee, call in _function_calls(function.body):
            if callee in found:
                call.func = ast.Name(found[callee].new_name)
    return found


def _class_name(tree: Tree) -> str:
    return f"{type(tree.cell).__name__}Opt"


def _class_of(tree: Tree, changed: dict[object, Function]) -> type[Cell]:
    cells = {
        each.new_name: CellType() for callee, each in changed.items() if isinstance(callee, FunctionType)
    }
    members: dict[str, object] = {"construct": tree.construct.compiled(cells)}
    for callee, function in changed.items():
        if isinstance(callee, MethodType):
            members[callee.__name__] = function.compiled(cells)
        else:
            cells[function.new_name].cell_contents = function.compiled(cells)
    old = type(tree.cell)
    return type(_class_name(tree), (old,), members | {"__module__": old.__module__})


class Builder:
    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._built: dict[int, Cell] = {}

    def cell(self, old: Cell, always: bool = False) -> Cell:
        """`old` itself, if nothing in it was edited."""
        if id(old) not in self._built:
            self._built[id(old)] = self._edited(old, always)
        return self._built[id(old)]

    def _edited(self, old: Cell, always: bool) -> Cell:
        tree, members = self._forest.trees.get(id(old)), self._forest.containers.get(id(old))
        if members is not None and members.is_edited:
            return self._container(old, members)
        children = {name: self.cell(child) for name, child in old._cells.items() if child is not None}
        changed = {} if tree is None else _changed(tree)
        if tree is not None and (always or changed or tree.construct.body.is_edited):
            new = recast(old, _class_of(tree, changed))
        elif any(child is not old._cells[name] for name, child in children.items()):
            new = recast(old, type(old))
        else:
            return old
        new._cells.update(children)
        for name, added in tree.added.items() if tree else ():
            if isinstance(added, Cell):
                self._adopt(new, name, added)
            else:
                setattr(new, name, added)
        return new

    def _adopt(self, parent: Cell, name: str, added: Cell) -> None:
        """New Parameters are named by their path. Those that the network had already keep their names."""
        parent._cells[name] = child = self.cell(added).set_train(parent.training)
        child.update_parameters_name(f"{parent._name_prefix}{name}.")
        adopted = set(map(id, child.get_parameters()))
        for parameter, former in self._forest.names:
            if id(parameter) in adopted:
                parameter.name = former

    def _container(self, old: Cell, members: Block) -> Cell:
        """The old members keep their keys, so that checkpoints still load."""
        new, keys = recast(old, type(old)), Names()
        keys.taken.update(dir(old), old._cells)
        new._cells.clear()
        for statement in members.statements:
            member = cast(Cell, statement.instance)
            if statement.key is not None and old._cells.get(statement.key) is member:
                new._cells[statement.key] = self.cell(member)
            else:
                self._adopt(new, keys.unique(statement.name), member)
        return new


def source(root: Tree) -> str:
    """The classes and functions of the root and of all edited trees."""
    parts: list[ast.stmt] = []
    for tree in root.forest.trees.values():
        if (changed := _changed(tree)) or tree.construct.body.is_edited or tree is root:
            holder = ast.parse(f"class {_class_name(tree)}({type(tree.cell).__name__}): pass").body[0]
            assert isinstance(holder, ast.ClassDef)
            holder.body = [tree.construct.syntax()]
            for callee, function in changed.items():
                definition = function.syntax()
                if isinstance(callee, MethodType):
                    holder.body.append(definition)
                else:
                    definition.name = function.new_name
                    parts.append(definition)
            parts.append(holder)
    return "\n\n\n".join(map(ast.unparse, parts)) + "\n"
