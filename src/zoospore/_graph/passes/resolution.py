"""Puts what a trace has learnt of its symbols into the graph."""

from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node
from zoospore._graph.passes.rewriting import rewrite
from zoospore._graph.sizes.assumptions import resolved


def _resolve_in_place(graph: Graph) -> None:
    for value in (*graph.inputs, *(value for node in graph.nodes for value in node.outputs)):
        value.type = resolved(value.type)
    for node in graph.nodes:
        node.args, node.kwargs = resolved((node.args, node.kwargs))
        for region in node.regions:
            _resolve_in_place(region)


def _fold(builder: Builder, node: Node, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    may_fold = not node.regions and all(value.constant is not None for value in node.operands)
    return builder.repeat(node, args, kwargs, ()) if may_fold else None


def resolve_sizes(graph: Graph) -> Graph:
    """Sizes that guards make equal get one form, and pinned ones become numbers. Consumes `graph`."""
    _resolve_in_place(graph)
    return rewrite(graph, _fold)
