"""The loop that most passes share: build the graph again, with a rule tried on each node."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value, substitute
from zoospore._graph.ir.records import record_of

#: A node's new results, or None to leave the node as it is.
Replacement = Value | Sequence[Value | None] | None
#: Takes a node with its new operands.
Rule = Callable[[Builder, Node, tuple[Any, ...], dict[str, Any]], Any]


def unchanged(*_: Any) -> None:
    return None


def use_counts(graph: Graph) -> Counter[Value]:
    """How often each value is an operand or a result, in regions too."""
    uses = Counter(graph.outputs)
    for node in graph.walk():
        uses.update(node.operands)
        for region in node.regions:
            uses.update(region.outputs)
    return uses


def _keeps_its_types(node: Node, read: Callable[[Value], Value]) -> bool:
    """Whether there is nothing to infer or to fold, as for most nodes in most passes."""
    pairs = zip(node.operands, map(read, node.operands), strict=True)
    return not node.regions and all(
        old is new or (old.type == new.type and new.constant is None) for old, new in pairs
    )


def _as_before(builder: Builder, old: Value, new: Value) -> Value:
    """Some library kernels rely on a layout that their caller arranged, and do not check it."""
    before = old.type
    if before.shape != new.type.shape:
        return new
    changed = before.numel and before.is_dense and not new.type.laid_out_as(before.strides)
    return builder.copy(new, before.order) if changed else new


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
            if not record_of(node.op).takes_any_layout:
                args, kwargs = substitute(
                    (node.args, node.kwargs), lambda old: _as_before(builder, old, read(old))
                )
            results = builder.repeat(node, args, kwargs, [rewrite(region, rule) for region in node.regions])
        renamed.update(zip(node.outputs, results if isinstance(results, list) else [results], strict=True))
    return [read(value) for value in graph.outputs]


def with_views(nodes: list[Node], outputs: list[Value]) -> list[Node]:
    """The nodes, with each view that they or the outputs need just before its first use."""
    listed: dict[Node, None] = {}

    def add_views(values: list[Value]) -> None:
        for value in values:
            views = []
            while (view := value.node) is not None and view.op in ops.VIEWS and view not in listed:
                views.append(view)
                value = view.args[0]
            listed.update(dict.fromkeys(reversed(views)))

    for node in nodes:
        add_views(node.operands)
        listed[node] = None
    add_views(outputs)
    return list(listed)


def relinked(graph: Graph) -> Graph:
    """For a graph in which new nodes have taken over the results of old ones."""
    for node in graph.nodes:
        for value in node.outputs:
            value.node = node
    return graph
