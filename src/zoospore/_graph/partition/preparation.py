"""Rewrites of the whole graph that let more of it work on slices."""

from dataclasses import replace
from typing import Any, cast

import torch

from zoospore._distributed.annotations import CARRY, EACH, LAST, PICK, TOTAL
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value, substitute
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.ir.records import record_of
from zoospore._graph.partition.rules import rule_of
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.lowering import drop_gradient_markers, lowered
from zoospore._graph.passes.rewriting import Replacement, inline, rewrite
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


def _on_slices(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, object]) -> Replacement:
    record = record_of(node.op)
    if record.fill and len(node.operands) == 1 and (not record.shard or node.outputs[0].type.numel == 1):
        # It reads nothing of its operand, which would be gathered for it, or waited for.
        kind, number = node.outputs[0].type, record.fill(args)
        place = torch.device(kind.device)
        full: Value = builder.emit(
            aten.full.default, list(kind.shape), number, dtype=kind.dtype, device=place
        )
        return full
    for_sharding = record.for_sharding
    if for_sharding is None or unknowns_in([value.type for value in node.operands]):
        return None
    return lowered(for_sharding, False, builder, node, args, kwargs)


def _is_plain_arithmetic(node: Node) -> bool:
    """Whether it is cheap and cannot raise, whatever its operands hold."""
    if node.op in _SAFE_ON_INTEGERS or node.op in ops.VIEWS or not (node.operands or node.effects):
        return True
    if all(value.type.numel <= 1 for value in (*node.operands, *node.outputs)):
        # Such as a schedule of learning rates, which may have conditions of its own.
        inner = (each for region in node.regions for each in region.nodes)
        is_safe = not (node.effects.is_observable or may_raise(node) or node.op is ops.WHILE)
        return is_safe and all(map(_is_plain_arithmetic, inner))
    is_heavy = record_of(node.op).flops is not None
    return bool(rule_of(node)) and not is_heavy and not any(v.type.dtype in _INTEGERS for v in node.operands)


def _without_guarded_updates(graph: Graph, written: int) -> Graph:
    """A condition gets whole operands. So an update that an overflow skips is computed, and then selected."""
    news = set(graph.outputs[len(graph.outputs) - written :])

    def select(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, object]) -> Replacement:
        if node.op is not ops.COND or news.isdisjoint(node.outputs):
            return None
        if not all(_is_plain_arithmetic(inner) for branch in node.regions for inner in branch.nodes):
            return None
        test = builder.emit(ops.RESHAPE, args[0], [])
        sides = [inline(builder, branch, args[1:]) for branch in node.regions]
        return [builder.emit(aten.where.self, test, *pair) for pair in zip(*sides, strict=True)]

    return rewrite(graph, select) if any(node.op is ops.COND for node in graph.nodes) else graph


def _with_carries(graph: Graph) -> Graph:
    """From the first micro-batch's rows on, the old value of a state that they write is a `CARRY`."""
    states = dict.fromkeys(node.args[1] for node in graph.nodes if node.op is LAST)
    builder, carries = Builder(), dict[Value, Value]()
    for node in graph.nodes:
        if node.op is PICK and not carries:
            carries.update({state: builder.append(CARRY, [state], {}, [state.type])[0] for state in states})
        args, kwargs = substitute((node.args, node.kwargs), lambda value: carries.get(value, value))
        builder.nodes.append(replace(node, args=args, kwargs=kwargs))
    return rewrite(Graph(graph.inputs, builder.nodes, graph.outputs)) if states else graph


def _with_totals_by_stage(graph: Graph) -> Graph:
    """Each stage sums its own share of a tied weight's gradient, so that they meet once in a step."""

    def stages_in(value: Value) -> set[int | None]:
        node = value.node
        is_sum = node is not None and node.op is aten.add.Tensor and not node.kwargs
        if node and is_sum and [x.type[:2] for x in node.operands] == [value.type[:2]] * 2:
            return set.union(*map(stages_in, node.operands))
        return {node.origin.stage if node else None}

    def total(builder: Builder, value: Value) -> Value:
        if value.node is None or len(stages_in(value)) == 1:
            return cast(Value, builder.emit(TOTAL, value))
        # The share that came last goes last, so that the sum is on the stage that first used the weight.
        shares = sorted(value.node.operands, key=lambda share: -min(stage or 0 for stage in stages_in(share)))
        totals = [total(builder, share) for share in shares]
        builder.origin = builder.origin._replace(stage=None)
        return cast(Value, builder.emit(aten.add.Tensor, *totals))

    def rule(builder: Builder, node: Node, args: tuple[Value, ...], _: object) -> Value | None:
        if node.op is TOTAL:
            return total(builder, args[0])
        return args[0] if node.op is EACH else None

    return remove_dead(rewrite(graph, rule)) if any(node.op is TOTAL for node in graph.nodes) else graph


def prepared(graph: Graph, written: int) -> Graph:
    """For a graph whose last `written` outputs are new values of its inputs.

    Dead code goes first, since no later pass drops a collective.
    """
    graph = _with_totals_by_stage(remove_dead(drop_gradient_markers(_with_carries(graph))))
    return rewrite(_without_guarded_updates(graph, written), _on_slices)
