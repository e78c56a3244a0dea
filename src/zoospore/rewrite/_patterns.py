"""Finding calls of given classes that feed each other, and replacing them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Sequence

from zoospore.rewrite._interface import Node, SymbolTree
from zoospore.rewrite._statements import Block, Statement
from zoospore.rewrite._trees import block_of
from zoospore.rewrite._values import expect, expect_each

Matched = OrderedDict[str, Node]


class PatternNode:
    """Matches a call of an instance of exactly `match_type`, whose inputs match `inputs`, if it has any."""

    def __init__(
        self, pattern_node_name: str, match_type: object = None, inputs: Sequence[PatternNode] | None = None
    ) -> None:
        expect("PatternNode", "pattern_node_name", pattern_node_name, str)
        self._name, self._type = pattern_node_name, match_type
        self.set_inputs(inputs or [])

    @staticmethod
    def from_node(node: Node) -> PatternNode:
        """A pattern for calls like this one."""
        return PatternNode(node.get_name(), node.get_instance_type())

    @staticmethod
    def create_pattern_from_node(node: Node) -> PatternNode:
        """A pattern for this call and all that leads to it."""
        inputs = [*map(PatternNode.create_pattern_from_node, node.get_inputs())]
        return PatternNode(node.get_name(), node.get_instance_type(), inputs)

    @staticmethod
    def create_pattern_from_list(type_list: Sequence[object]) -> PatternNode:
        """A chain, of which the last link is returned."""
        if not type_list:
            raise ValueError("A pattern needs at least one class.")
        links: list[PatternNode] = []
        for at, kind in enumerate(type_list):
            links = [PatternNode(f"{at}-{kind}", kind, links)]
        return links[0]

    def add_input(self, node: PatternNode) -> None:
        """Adds a pattern for the next input."""
        self.set_inputs([*self._inputs, node])

    def set_inputs(self, inputs: Sequence[PatternNode]) -> None:
        """Replaces the patterns for the inputs."""
        expect_each("PatternNode", "inputs", inputs, PatternNode)
        self._inputs = list(inputs)

    def get_inputs(self) -> list[PatternNode]:
        """The patterns for the inputs."""
        return self._inputs

    def match(self, node: Node) -> bool:
        """Whether the node itself fits."""
        return node.get_instance_type() is self._type

    def name(self) -> str:
        """The key of its node in a match."""
        return self._name

    def type(self) -> object:
        """The class that it matches."""
        return self._type


class VarNode(PatternNode):
    """Matches any node, which is not replaced."""

    def __init__(self) -> None:
        super().__init__("placeholder")

    def match(self, node: Node) -> bool:
        return True


class Replacement(ABC):
    """Says what takes the place of a match."""

    @abstractmethod
    def build(self, pattern: PatternNode, is_chain_pattern: bool, matched: Matched) -> Sequence[Node]:
        """The new nodes, in order; none to leave the match as it is. `matched` is by the patterns' names."""

    def __call__(self, pattern: PatternNode, is_chain_pattern: bool, matched: Matched) -> Sequence[Node]:
        return self.build(pattern, is_chain_pattern, matched)


def _match(pattern: PatternNode, node: Node, matched: Matched) -> bool:
    if not pattern.match(node):
        return False
    if not isinstance(pattern, VarNode):
        matched[pattern.name()] = node
    wanted, inputs = pattern.get_inputs(), node.get_inputs()
    return not wanted or (
        len(wanted) == len(inputs) and all(map(_match, wanted, inputs, [matched] * len(wanted)))
    )


def _may_read(statement: Statement, variable: str) -> bool:
    below = statement.body.statements if statement.body else ()
    return any(name == variable for _, name in statement.reads()) or any(
        _may_read(x, variable) for x in below
    )


def _is_needed_elsewhere(inner: Statement, members: Sequence[Statement], block: Block) -> bool:
    """Unlike `get_users`, this also looks into control flow and out of it."""
    for variable in map(str, inner.targets if block.function else ()):
        for later in block.statements[block.statements.index(inner) + 1 :]:
            if later not in members and _may_read(later, variable):
                return True
            if later.output_of(variable) is not None:
                break
        else:
            if block.function is not None and block is not block.function.body:
                others = (x for x in block.tree.walk(False) if x not in members)
                if any(name == variable for other in others for _, name in other.reads()):
                    return True
    return False


class PatternEngine:
    """Applies a replacement wherever a pattern matches. A list of classes is a chain of calls."""

    def __init__(
        self, pattern: PatternNode | Sequence[object], replacement: Replacement | None = None
    ) -> None:
        expect("PatternEngine", "pattern", pattern, PatternNode, list)
        self._is_chain, self._replacement = not isinstance(pattern, PatternNode), replacement
        self._pattern = (
            pattern if isinstance(pattern, PatternNode) else PatternNode.create_pattern_from_list(pattern)
        )

    def pattern(self) -> PatternNode:
        """The root of the pattern."""
        return self._pattern

    def apply(self, stree: SymbolTree) -> bool:
        """Whether anything was replaced. A match stays if a node outside it reads a value from its middle."""
        expect("apply", "stree", stree, SymbolTree)
        changed = False
        for root in stree.nodes(all_nodes=True):
            matched = Matched()
            if root.get_symbol_tree() is None or not _match(self._pattern, root, matched):
                continue
            members = [node.get_handler() for node in matched.values()]
            if any(_is_needed_elsewhere(each, members, block_of(each)) for each in members[1:]):
                continue
            if self._replacement is not None and (
                new := self._replacement(self._pattern, self._is_chain, matched)
            ):
                stree.replace(root, new)
                for node in matched.values():
                    stree.erase(node)
                changed = True
        return changed
