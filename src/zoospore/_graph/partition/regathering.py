"""Optimizer level 3: a gathered weight is dropped after use, and gathered again for the backward pass."""

from collections.abc import Collection
from functools import partial

from zoospore._distributed.annotations import EACH
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value, substitute
from zoospore._graph.ir.records import record_of
from zoospore._graph.operators.exchanges import ALL_GATHER
from zoospore._graph.partition.micro_batches import of_one_micro_batch

#: Uses that are no more products apart than this share one gathered copy.
_NEAR = 3
#: With these a weight is still only a weight.
_CONVERSIONS = (*ops.VIEWS, ops.COPY, ops.aten._to_copy.default, ops.aten.clone.default)


def regathered(graph: Graph, weights: Collection[Value]) -> Graph:
    """`weights` are those inputs of one rank's graph that the optimizer has split."""
    #: The weight behind each value that is only another form of it; and those that need an exchange.
    weight_of, gathered = {weight: weight for weight in weights}, set[Value]()
    for node in graph.nodes:
        if (node.op is ALL_GATHER or node.op in _CONVERSIONS) and node.args[0] in weight_of:
            weight_of[node.outputs[0]] = weight_of[node.args[0]]
            gathered.update(node.outputs if node.op is ALL_GATHER or node.args[0] in gathered else ())
    builder, repeated, products = Builder(), of_one_micro_batch(graph), 0
    renamed = {value: builder.input(value.type) for value in graph.inputs}
    #: For each weight: when and where it was last used, and its forms for that use.
    copies: dict[Value, tuple[int, object, dict[Value, Value]]] = {}

    def add(node: Node, args: tuple[object, ...], kwargs: dict[str, object]) -> list[Value]:
        return builder.append(node.op, args, kwargs, [value.type for value in node.outputs], node.regions)

    def remade(value: Value, forms: dict[Value, Value]) -> Value:
        if value not in forms and (node := value.node):
            [forms[value]] = add(node, (remade(node.args[0], forms), *node.args[1:]), node.kwargs)
        return forms[value]

    def read(value: Value, is_repeated: bool = False) -> Value:
        if value not in gathered:
            return renamed.get(value, value)
        weight, place = weight_of[value], (is_repeated, builder.origin.stage)
        last, where, forms = copies.get(weight, (0, None, {}))
        if where != place or products - last > _NEAR:
            forms = {weight: builder.emit(EACH, renamed[weight]) if is_repeated else renamed[weight]}
        copies[weight] = products, place, forms
        return remade(value, forms)

    for node in graph.nodes:
        if gathered.isdisjoint(node.outputs):
            builder.origin, inside = node.origin, node in repeated
            given = substitute((node.args, node.kwargs), partial(read, is_repeated=inside))
            renamed.update(zip(node.outputs, add(node, *given), strict=True))
            products += record_of(node.op).flops is not None
    return builder.finish([*map(read, graph.outputs)])
