"""SymbolTree and Node: the handles through which programs read and edit statements."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence

from zoospore._cell.cell import Cell
from zoospore.ops import Primitive
from zoospore.rewrite import _building, _trees
from zoospore.rewrite._functions import input_statement
from zoospore.rewrite._statements import Edge, NodeType, Statement
from zoospore.rewrite._trees import Forest, Position, Tree
from zoospore.rewrite._values import ScopedValue, ValueType, expect, expect_each

Targets = Sequence[ScopedValue | str]
Keywords = Mapping[str, ScopedValue]


def _named(value: ScopedValue | str) -> ScopedValue:
    return ScopedValue.create_naming_value(value) if isinstance(value, str) else value


def _call(
    kind: NodeType,
    name: str,
    callee: object,
    targets: Targets,
    args: Sequence[ScopedValue] | None,
    kwargs: Keywords | None,
) -> Node:
    expect_each("Node", "targets", targets, ScopedValue, str)
    expect_each("Node", "args", args or [], ScopedValue)
    expect("Node", "kwargs", kwargs := kwargs or {}, dict)
    expect_each("Node", "the keys of kwargs", list(kwargs), str)
    expect_each("Node", "the values of kwargs", list(kwargs.values()), ScopedValue)
    given: dict[int | str, ScopedValue] = dict([*enumerate(args or []), *kwargs.items()])
    return Node(
        Statement(kind, name, None, [*map(_named, targets)], given=given, instance=callee, is_new=True)
    )


class Node:
    """One statement, such as `y = self.conv(x)`: its targets, what it calls, and its arguments."""

    def __init__(self, node: Statement) -> None:
        expect("Node", "node", node, Statement)
        self._statement = node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and other._statement is self._statement

    def __hash__(self) -> int:
        return id(self._statement)

    def __repr__(self) -> str:
        return f"Node({self._statement.name})"

    @staticmethod
    def create_call_cell(
        cell: Cell | Primitive,
        targets: Targets,
        args: Sequence[ScopedValue] | None = None,
        kwargs: Keywords | None = None,
        name: str = "",
        is_sub_net: bool = False,
    ) -> Node:
        """The statement `targets = self.name(*args, **kwargs)`. With `is_sub_net`, it has a sub-tree."""
        expect("create_call_cell", "cell", cell, Cell, Primitive)
        expect("create_call_cell", "name", name, str)
        expect("create_call_cell", "is_sub_net", is_sub_net, bool)
        if name and not name.isidentifier():
            raise ValueError(f"For 'create_call_cell', {name!r} cannot be the name of an attribute.")
        of_cell = NodeType.Tree if is_sub_net else NodeType.CallCell
        kind = of_cell if isinstance(cell, Cell) else NodeType.CallPrimitive
        return _call(kind, name or type(cell).__name__, cell, targets, args, kwargs)

    @staticmethod
    def create_call_function(
        function: Callable[..., object],
        targets: Targets,
        args: Sequence[ScopedValue] | None = None,
        kwargs: Keywords | None = None,
    ) -> Node:
        """The statement `targets = function(*args, **kwargs)`."""
        if not callable(function) or isinstance(function, Cell):
            raise TypeError(
                f"For 'create_call_function', expected a function, but got {type(function).__name__}."
            )
        name = getattr(function, "__name__", type(function).__name__)
        return _call(NodeType.CallFunction, name, function, targets, args, kwargs)

    @staticmethod
    def create_input(param_name: str, default: ScopedValue | None = None) -> Node:
        """A new parameter of the function."""
        expect("create_input", "param_name", param_name, str)
        if default is not None and default.type not in (ValueType.ConstantValue, ValueType.CustomObjValue):
            raise TypeError(
                f"For 'create_input', the default must be a constant or an object, not {default}."
            )
        value = inspect.Parameter.empty if default is None else default.value
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return Node(input_statement(inspect.Parameter(param_name, kind, default=value)))

    def get_handler(self) -> Statement:
        """What the constructor takes."""
        return self._statement

    def _edges(self) -> list[Edge]:
        return [] if self._statement.block is None else list(self._statement.block.edges())

    def get_inputs(self) -> list[Node]:
        """For each argument that a node of the same block computes, that node."""
        return [Node(edge.provider) for edge in self._edges() if edge.user is self._statement]

    def get_users(self) -> list[Node]:
        """The nodes of the same block that read a result of this one."""
        return list({Node(edge.user): None for edge in self._edges() if edge.provider is self._statement})

    def get_arg_providers(self) -> dict[int | str, tuple[Node, int]]:
        """For each such argument: the node, and which of its results it is."""
        edges = (edge for edge in self._edges() if edge.user is self._statement)
        return {
            edge.operand: (Node(edge.provider), edge.output) for edge in edges if edge.operand is not None
        }

    def get_target_users(
        self, index: int = -1
    ) -> list[tuple[Node, int | str | None]] | dict[int, list[tuple[Node, int | str | None]]]:
        """For one result, or for each: the nodes that read it, and as which argument."""
        edges = [edge for edge in self._edges() if edge.provider is self._statement]
        users = {
            at: [(Node(edge.user), edge.operand) for edge in edges if edge.output == at]
            for at in range(len(self._statement.targets))
        }
        return users if index == -1 else users[index]

    def set_arg(self, index: int, arg: ScopedValue | str) -> None:
        """Replaces a positional argument. A str is the name of a variable."""
        expect("set_arg", "index", index, int)
        expect("set_arg", "arg", arg, ScopedValue, str)
        _trees.set_operand(self._statement, index, _named(arg))

    def set_arg_by_node(self, arg_idx: int, src_node: Node, out_idx: int | None = None) -> None:
        """Replaces a positional argument by a result of an earlier node."""
        expect("set_arg_by_node", "arg_idx", arg_idx, int)
        expect("set_arg_by_node", "src_node", src_node, Node)
        expect("set_arg_by_node", "out_idx", out_idx or 0, int)
        count = len(src_node.get_targets())
        if not (count == 1 if out_idx is None else 0 <= out_idx < count):
            raise ValueError(
                f"For 'set_arg_by_node', 'out_idx' must choose among {count} results: {out_idx}."
            )
        if arg_idx not in self._statement.operands:
            raise ValueError(f"For 'set_arg_by_node', {self.get_name()!r} has no argument {arg_idx}.")
        self.set_arg(arg_idx, _trees.lasting_output(src_node._statement, out_idx or 0, self._statement))

    def get_targets(self) -> list[ScopedValue]:
        """What the statement assigns to."""
        return list(self._statement.targets)

    def get_name(self) -> str:
        """No other node of its SymbolTree has it."""
        return self._statement.name

    def get_node_type(self) -> NodeType:
        """What the statement does."""
        return self._statement.kind

    def get_instance(self) -> object:
        """What the statement calls; None if it calls nothing, or if only a run can tell."""
        return None if self._statement.kind is NodeType.Input else self._statement.instance

    def get_instance_type(self) -> object:
        """The class of what the statement calls; a function stands for itself."""
        return instance if inspect.isfunction(instance := self.get_instance()) else type(instance)

    def get_args(self) -> list[ScopedValue]:
        """The positional arguments."""
        return [value for key, value in self._statement.operands.items() if isinstance(key, int)]

    def get_kwargs(self) -> dict[str, ScopedValue]:
        """The keyword arguments."""
        return {key: value for key, value in self._statement.operands.items() if isinstance(key, str)}

    def get_symbol_tree(self) -> SymbolTree | None:
        """The one that the node is in."""
        return None if self._statement.block is None else SymbolTree(self._statement.block.tree)

    def get_sub_tree(self) -> SymbolTree:
        """That of the Cell which a node of the type `Tree` calls."""
        statement = self._statement
        if statement.kind is not NodeType.Tree or not isinstance(statement.instance, Cell):
            raise TypeError(
                f"For 'get_sub_tree', the node must be a NodeType.Tree, but is a {statement.kind}."
            )
        return SymbolTree(_trees.block_of(statement).tree.forest.tree_of(statement.instance))

    def set_attribute(self, key: str, value: object) -> None:
        """Keeps a note on the node."""
        self._statement.attributes[key] = value

    def get_attribute(self, key: str) -> object:
        """A note, or else that attribute of what the statement calls."""
        return self.get_attributes().get(key)

    def get_attributes(self) -> dict[str, object]:
        """The attributes of what the statement calls, and the notes."""
        return {**getattr(self.get_instance(), "__dict__", {}), **self._statement.attributes}


class SymbolTree:
    """The statements of a Cell's `construct`, each of which does one thing. Make one with `create`."""

    def __init__(self, handler: Tree) -> None:
        expect("SymbolTree", "handler", handler, Tree)
        self._tree = handler

    @classmethod
    def create(cls, network: Cell) -> SymbolTree:
        """Reads the source of the network. Nested expressions become statements of their own."""
        expect("SymbolTree", "network", network, Cell)
        return cls(Forest(network).tree_of(network))

    def get_handler(self) -> Tree:
        """What the constructor takes."""
        return self._tree

    def get_origin_network(self) -> Cell:
        """The Cell that the tree was made from."""
        return self._tree.cell

    def nodes(self, all_nodes: bool = False) -> Iterator[Node]:
        """With `all_nodes`, also those in control flow, containers, the program's functions and sub-trees."""
        expect("nodes", "all_nodes", all_nodes, bool)
        return map(Node, list(self._tree.walk(True) if all_nodes else self._tree.construct.body.statements))

    def all_nodes(self, subtree_nodes: bool = True) -> list[Node]:
        """`nodes(all_nodes=True)`, with or without those of sub-trees."""
        return list(map(Node, self._tree.walk(subtree_nodes)))

    def get_inputs(self) -> list[Node]:
        """The parameters of `construct`."""
        return [node for node in self.nodes() if node.get_node_type() is NodeType.Input]

    def get_node(self, node_name: str) -> Node | None:
        """The node of that name; sub-trees are not searched."""
        expect("get_node", "node_name", node_name, str)
        return next((Node(each) for each in self._tree.walk(False) if each.name == node_name), None)

    def _own(self, operator: str, node: Node | str) -> Statement:
        expect(operator, "node", node, Node, str)
        found = self.get_node(node) if isinstance(node, str) else node
        if found is None or _trees.block_of(found._statement).tree.forest is not self._tree.forest:
            raise ValueError(f"For '{operator}', this SymbolTree has no node {node!r}.")
        return found._statement

    def before(self, node: Node | str) -> Position:
        """A position for `insert`."""
        return Position(self._own("before", node), before_node=True)

    def after(self, node: Node | str) -> Position:
        """A position for `insert`."""
        return Position(self._own("after", node), before_node=False)

    def insert(self, position: Position, node: Node) -> Node:
        """Adds a statement. The others still read the variables that they did."""
        expect("insert", "position", position, Position)
        expect("insert", "node", node, Node)
        self._own("insert", Node(position.node))
        _trees.insert(position, node._statement)
        return node

    def erase(self, node: Node | str) -> Node | None:
        """Removes a statement, and returns it; None if the tree has no such node."""
        expect("erase", "node", node, Node, str)
        found = self.get_node(node) if isinstance(node, str) else node
        if found is None or found._statement.block is None:
            return None
        _trees.erase(self._own("erase", found))
        return found

    def replace(self, old_node: Node, new_nodes: Sequence[Node]) -> Node:
        """Puts the new nodes, in order, in the place of the old one, and returns the last."""
        expect("replace", "old_node", old_node, Node)
        expect_each("replace", "new_nodes", new_nodes, Node)
        if not new_nodes:
            raise ValueError("For 'replace', there must be a new node. To remove one, use erase.")
        for node in new_nodes:
            self.insert(self.before(old_node), node)
        self.erase(old_node)
        return new_nodes[-1]

    def unique_name(self, name: str = "output") -> str:
        """A name for a variable that nothing in the tree uses: `name`, or that with a number."""
        expect("unique_name", "name", name, str)
        return self._tree.variables.unique(name)

    def print_node_tabulate(self, all_nodes: bool = False) -> None:
        """Prints each node's type, name and code, where its arguments come from, and who uses its results."""
        rows = [("node type", "name", "codes", "arg providers", "target users")]
        for node in self.nodes(all_nodes):
            edges, own = node._edges(), node._statement
            providers = [[e.operand, (e.provider.name, e.output)] for e in edges if e.user is own]
            users = [[e.output, (e.user.name, e.operand)] for e in edges if e.provider is own]
            rows.append((str(own.kind), own.name, own.first_line(), str(providers), str(users)))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), sep="\n")

    def get_code(self) -> str:
        """The source of the new classes."""
        return _building.source(self._tree)

    def get_network(self) -> Cell:
        """The edited network. It shares its Parameters with the old one, whose code stays as it was."""
        return _building.Builder(self._tree.forest).cell(self._tree.cell, always=True)
