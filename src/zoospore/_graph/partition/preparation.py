"""Rewrites of the whole graph that let more of it work on slices."""

from typing import Any

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node
from zoospore._graph.ir.records import record_of
from zoospore._graph.partition.rules import rule_of
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.lowering import drop_gradient_markers, lowered
from zoospore._graph.passes.rewriting import inline, rewrite
from zoospore._graph.sizes.unknowns import unknowns_in

aten = ops.aten
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_SAFE_ON_INTEGERS = (
    aten.add.Tensor,
    aten.sub.Tensor,
    aten.mul.Tensor,
    aten._to_copy.default,
    ops.COPY,
    ops.CAST,
)


def _on_slices(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op is aten.new_zeros.default:
        # It reads nothing of its operand, which would be gathered for it.
        kind = node.outputs[0].type
        return builder.emit(aten.zeros.default, args[1], dtype=kind.dtype, device=torch.device(kind.device))
    for_sharding = record_of(node.op).for_sharding
    if for_sharding is None or unknowns_in([value.type for value in node.operands]):
        return None
    return lowered(for_sharding, False, builder, node, args, kwargs)


def _is_plain_arithmetic(node: Node) -> bool:
    """Whether it is cheap and cannot raise, whatever its operands hold."""
    if node.op in _SAFE_ON_INTEGERS or node.op in ops.VIEWS or not (node.operands or node.effects):
        return True
    is_heavy = record_of(node.op).flops is not None
    return bool(rule_of(node)) and not is_heavy and not any(v.type.dtype in _INTEGERS for v in node.operands)


def _without_guarded_updates(graph: Graph, written: int) -> Graph:
    """A condition gets whole operands. So an update that an overflow skips is computed, and then selected."""
    news = set(graph.outputs[len(graph.outputs) - written :])

    def select(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if node.op is not ops.COND or news.isdisjoint(node.outputs):
            return None
        if not all(_is_plain_arithmetic(inner) for branch in node.regions for inner in branch.nodes):
            return None
        test = builder.emit(ops.RESHAPE, args[0], [])
        sides = [inline(builder, branch, args[1:]) for branch in node.regions]
        return [builder.emit(aten.where.self, test, *pair) for pair in zip(*sides, strict=True)]

    return rewrite(graph, select) if any(node.op is ops.COND for node in graph.nodes) else graph


def prepared(graph: Graph, written: int) -> Graph:
    """For a graph whose last `written` outputs are new values of its inputs.

    Dead code goes first, since no later pass drops a collective.
    """
    return rewrite(_without_guarded_updates(remove_dead(drop_gradient_markers(graph)), written), _on_slices)
