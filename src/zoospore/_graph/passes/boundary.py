"""Gives a graph's results memory of their own."""

from collections.abc import Sequence
from dataclasses import replace

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, dense_strides


def base_of(value: Value) -> Value:
    """The value whose memory this one lies in."""
    while value.node is not None and value.node.op in ops.VIEWS:
        value = value.node.args[0]
    return value


def _writes_whole(node: Node) -> bool:
    return node.op is ops.WRITE and node.args[0].node is None


def _own_results(graph: Graph, layouts: Sequence[Sequence[int] | None]) -> Graph:
    builder, taken, outputs = Builder(), set(), []
    writes = [node for node in graph.nodes if _writes_whole(node)]
    builder.inputs, builder.nodes = graph.inputs, [node for node in graph.nodes if not _writes_whole(node)]

    def copied(value: Value, order: Sequence[int]) -> Value:
        kind = value.type._replace(strides=dense_strides(value.type.shape, order))
        builder.origin = value.node.origin if value.node else builder.origin
        return builder.append(ops.COPY, [value], {"order": tuple(order)}, [kind])[0]

    for node in builder.nodes:
        node.regions = tuple(_own_results(region, [None] * len(region.outputs)) for region in node.regions)
    for value, layout in zip(graph.outputs, layouts, strict=True):
        if not value.type.is_number:
            base, order = base_of(value), range(len(value.type.shape)) if layout is None else layout
            shared = base.node is None or base in taken
            whole = value is base or value.type.span == base.type.span
            if shared or not whole or not value.type.laid_out_as(dense_strides(value.type.shape, order)):
                value = copied(value, order)
            taken.add(base_of(value))
        outputs.append(value)
    targets = {node.args[0] for node in writes}
    for at, node in enumerate(writes):
        if base_of(node.args[1]) in targets:
            writes[at] = replace(node, args=(node.args[0], copied(node.args[1], node.args[0].type.order)))
    builder.nodes += writes
    return builder.finish(outputs)


def own_results(graph: Graph, wanted: Sequence[TensorType | None]) -> Graph:
    """Copies any result that is an input, a constant, a repeat or a part, or lacks the `wanted` layout.

    Results beyond `wanted` keep the order that they have. The writes of whole inputs go last, and none reads
    what another overwrites. Consumes `graph`.
    """
    kinds = [*wanted, *(value.type for value in graph.outputs[len(wanted) :])]
    dense = [kind.order if kind and kind.is_dense else None for kind in kinds]
    return _own_results(graph, dense)
