"""Which of its axes each node can split."""

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.records import record_of
from zoospore._graph.rules.sharding import Sharding, along, labelled, shape_of
from zoospore._graph.sizes.unknowns import unknowns_in


def rule_of(node: Node) -> Sharding | None:
    kinds = [value.type for value in (*node.operands, *node.outputs) if value.type]
    if not node.operands or unknowns_in(kinds) or any(kind.is_number or not kind.numel for kind in kinds):
        return None
    record = record_of(node.op)
    if record.shard is not None:
        return record.shard(node)
    return along(node) if record.is_elementwise or isinstance(node.op, ops.Pointwise) else None


def unsplit(node: Node) -> Sharding:
    return labelled(node, lambda value: [None] * len(shape_of(value)))


def sums_over_an_axis(node: Node) -> bool:
    """Whether slices of its operands could give partial results."""
    if (rule := rule_of(node)) is None:
        return False
    return any(not {None, *kept}.issuperset(labels) for labels in rule.operands for kept in rule.results)
