"""Reads a graph's checks once, at its end, on a device for which each reading is a wait.

The conditions are joined into one flag on the device. While it is false, every write stores what is there
already, so a call that fails has still changed nothing.
"""

from collections.abc import Sequence
from functools import reduce
from typing import cast

import torch

from zoospore._core.bounds import INDEX_DTYPES
from zoospore._graph.backends.base import backend_for
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Effect, Graph, Node, Operator, Value
from zoospore._graph.ir.records import record_of
from zoospore._graph.passes.effects import holds_writes_back
from zoospore._graph.passes.indexing import WRITE_AT
from zoospore._graph.passes.rewriting import rewrite
from zoospore._graph.rules.expression import Expr


def _takes_any_values(node: Node) -> bool:
    """Whether it may run on what a failed check would have kept from it."""
    if node.op in (ops.CHECK, ops.TO_TENSOR) or node.op in ops.VIEWS:
        return True
    if node.op is ops.SCAN:
        return not holds_writes_back(node) and all(map(_takes_any_values, node.regions[0].nodes))
    if node.regions or holds_writes_back(node):
        return False
    if isinstance(node.op, Operator) or (record := record_of(node.op)).is_elementwise or record.types:
        return True
    # An operator of which little is known may take its integers for positions.
    return all(value.type.dtype not in INDEX_DTYPES for value in node.operands)


def _is_slow_check(node: Node) -> bool:
    return node.op is ops.CHECK and backend_for(node.args[0].type.device).defers_checks


def _deferrable(graph: Graph) -> list[Node]:
    if Effect.COLLECTIVE in graph.effects or not any(map(_is_slow_check, graph.nodes)):
        return []
    start = max((at for at, node in enumerate(graph.nodes, 1) if not _takes_any_values(node)), default=0)
    checks = [*filter(_is_slow_check, graph.nodes[start:])]
    writes = [node for node in graph.nodes if Effect.WRITE in node.effects]
    if not checks or len({node.args[0].type.device for node in (*checks, *writes)}) > 1:
        return []
    if writes and graph.nodes.index(writes[0]) < graph.nodes.index(checks[-1]):
        return []
    return checks if all(node.op in (ops.WRITE, WRITE_AT) for node in writes) else []


def _held_back(flag: Expr, node: Node, args: Sequence[Value], kwargs: dict[str, object]) -> list[Value]:
    builder = flag.builder
    if node.op is WRITE_AT:
        return builder.repeat(node, args, kwargs | {"only_if": flag.value}, ())
    target, new = args
    chosen = flag.select(Expr(builder, new).to(target.type.dtype), Expr(builder, target))
    return builder.repeat(node, (target, chosen.value), kwargs, ())


class Deferral:
    """Two passes. Between them the flag is the graph's last output, and so ties no node to its place."""

    def __init__(self) -> None:
        self._reason = ""

    def defer_checks(self, graph: Graph) -> Graph:
        if not (checks := _deferrable(graph)):
            return graph
        self._reason = ", or ".join(dict.fromkeys(node.kwargs["reason"] for node in checks))
        conditions: list[Expr] = []
        flags: list[Expr] = []

        def defer(builder: Builder, node: Node, args: Sequence[Value], kwargs: dict[str, object]) -> object:
            if node in checks:
                conditions.append(Expr(builder, args[0]).to(torch.bool).reshape([]))
                flags.extend([reduce(Expr.__mul__, conditions)] if node is checks[-1] else [])
                return []
            return _held_back(flags[0], node, args, kwargs) if Effect.WRITE in node.effects else None

        deferred = rewrite(graph, defer)
        return Graph(deferred.inputs, deferred.nodes, [*deferred.outputs, flags[0].value])

    def read_checks(self, graph: Graph) -> Graph:
        if not self._reason:
            return graph
        builder, (*outputs, flag) = Builder(), graph.outputs
        builder.inputs, builder.nodes = graph.inputs, [*graph.nodes]
        builder.origin = cast(Node, flag.node).origin
        builder.emit(ops.CHECK, flag, reason=self._reason)
        return builder.finish(outputs)
