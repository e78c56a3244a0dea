"""The loop that most passes share: build the graph again, with a rule tried on each node."""

from collections.abc import Callable, Sequence
from typing import Any

from zoospore._compiler.ir.builder import Builder
from zoospore._compiler.ir.graph import Graph, Node, Value, substitute

#: Gives a node's results from its new operands, or None to leave the node as it is.
Rule = Callable[[Builder, Node, tuple[Any, ...], dict[str, Any]], Any]


def unchanged(*_: Any) -> None:
    return None


def _keeps_its_types(node: Node, read: Callable[[Value], Value]) -> bool:
    """Whether there is nothing to infer or to fold, as for most nodes in most passes."""
    pairs = zip(node.operands, map(read, node.operands), strict=True)
    return not node.regions and all(
        old is new or (old.type == new.type and new.constant is None) for old, new in pairs
    )


def rewrite(graph: Graph, rule: Rule = unchanged) -> Graph:
    """Types are inferred afresh, so a rule may change layouts. Constants fold on the way."""
    builder = Builder()
    return builder.finish(inline(builder, graph, [builder.input(value.type) for value in graph.inputs], rule))


def inline(builder: Builder, graph: Graph, inputs: Sequence[Value], rule: Rule = unchanged) -> list[Value]:
    """Adds the nodes of `graph` to `builder`, and gives its outputs."""
    renamed = dict(zip(graph.inputs, inputs, strict=True))

    def read(value: Value) -> Value:
        return renamed.get(value, value)

    for node in graph.nodes:
        builder.origin = node.origin
        args, kwargs = substitute(node.args, read), substitute(node.kwargs, read)
        results = rule(builder, node, args, kwargs)
        if results is None and _keeps_its_types(node, read):
            results = builder.append(node.op, args, kwargs, [value.type for value in node.outputs])
        elif results is None:
            results = builder.repeat(node, args, kwargs, [rewrite(region, rule) for region in node.regions])
        renamed.update(zip(node.outputs, results if isinstance(results, list) else [results], strict=True))
    return [read(value) for value in graph.outputs]
