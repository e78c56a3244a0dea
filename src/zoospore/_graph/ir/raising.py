"""Which pure nodes may raise, depending on the values of their operands."""

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.records import record_of


def may_raise(node: Node) -> bool:
    """Eager mode would run it, so a graph has to even if nothing uses its result."""
    if node.regions and node.op is not ops.CUSTOM_GRADIENT:
        return any(may_raise(each) for region in node.regions for each in region.nodes)
    return record_of(node.op).may_raise(node)
