"""What ties a node to its place, once a graph writes: the memory that it changes, and whether it may fail."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Effect, Graph, Node, Operator, Value, values_in
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.ir.records import Record, record_of
from zoospore._graph.operators.exchanges import Exchange
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.bounds import is_guarded
from zoospore._graph.passes.rewriting import Replacement, Rule

_NOT_UNDONE = Effect.RAISE | Effect.HOST | Effect.COLLECTIVE | Effect.PRINT


def holds_writes_back(node: Node) -> bool:
    """Whether the call may still end here, to be run eagerly. It must not have written anything by then."""
    if node.op is ops.FUSED:
        return False
    if node.regions:
        return any(holds_writes_back(each) for region in node.regions for each in region.nodes)
    if node.effects & _NOT_UNDONE or node.op is ops.TO_TENSOR:
        return True
    if not may_raise(node):
        # Nothing is known of a library operator without a record, but a gradient takes what its forward took.
        is_unknown = not isinstance(node.op, Operator) and record_of(node.op) == Record()
        return is_unknown and "backward" not in str(node.op)
    # Indices have a check of their own there, but a mask's picks are counted when the operator runs.
    is_masked = any(value.type.dtype in (torch.bool, torch.uint8) for value in values_in(node.args[1:2]))
    return is_masked or not is_guarded(node)


def with_ancestors(nodes: Sequence[Node], is_root: Callable[[Node], bool]) -> set[Node]:
    """The roots among the nodes, and all that they depend on."""
    found = set[Node]()
    for node in reversed(nodes):
        if node in found or is_root(node):
            found.update([node], (value.node for value in node.operands if value.node))
    return found


def sparing_updates(graph: Graph, lower: Rule) -> Rule:
    """`lower`, without its checks of a convolution's gradient on the way to an update.

    They would hold every update back, only to say which elements of a ruined filter are NaN.
    """
    updating = with_ancestors(graph.nodes, lambda node: node.op is ops.WRITE)

    def lower_unchecked(
        builder: Builder, node: Node, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> Replacement:
        start = len(builder.nodes)
        results: Replacement = lower(builder, node, args, kwargs)
        if node.op is ops.aten.convolution_backward.default and node in updating:
            builder.nodes[start:] = [each for each in builder.nodes[start:] if each.op is not ops.CHECK]
        return results

    return lower_unchecked


def written_by(node: Node) -> list[Value]:
    """The operands that the node overwrites: inputs of the graph, or views of them."""
    if Effect.WRITE not in node.effects:
        return []
    if node.op is not ops.FUSED:
        return [node.args[0]]
    outer = dict(zip(node.regions[0].inputs, node.args, strict=True))
    return [outer[target] for member in node.regions[0].nodes for target in written_by(member)]


class Hazards:
    """Goes through a graph's nodes in order, and says which earlier ones each must follow, values aside."""

    def __init__(self) -> None:
        self._readers: dict[Value, list[tuple[Node, Value]]] = defaultdict(list)
        self._last_write: dict[Value, Node] = {}
        self._last_holder: list[Node] = []
        self._is_sharded = False

    def of(self, node: Node) -> list[tuple[Node, bool]]:
        """Each comes with whether one kernel may hold both: it reads an element, then writes that one."""
        found = [
            (self._last_write[base], False)
            for base in map(base_of, node.operands)
            if base in self._last_write
        ]
        targets = written_by(node)
        for target in targets:
            found += [(reader, value is target) for reader, value in self._readers.pop(base_of(target), ())]
            found += [(holder, False) for holder in self._last_holder]
        for value in () if node.op in ops.VIEWS else node.operands:
            if (base := base_of(value)).node is None:
                self._readers[base].append((node, value))
        self._last_write.update(dict.fromkeys(map(base_of, targets), node))
        # A sharded step cannot be run again anyway, and its gradients would all have to wait for the last.
        self._is_sharded |= isinstance(node.op, Exchange)
        if holds_writes_back(node) and not self._is_sharded:
            self._last_holder = [node]
        return found
