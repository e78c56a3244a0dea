"""Removes repeated and unused code, in regions too."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.inference import signature
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.passes.rewriting import Replacement, rewrite


def identity(value: Value) -> Hashable:
    """Constants that hold one number are equal if their types and numbers are."""
    if value.constant is not None and value.type.span == value.type.dtype.itemsize:
        return value.type, repr(value.constant.as_strided((), ()).item())
    return value


def remove_common(graph: Graph) -> Graph:
    """Computes each distinct pure node once, and makes each check once."""
    seen: dict[object, list[Value]] = {}

    def share(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, object]) -> Replacement:
        if node.op is ops.CHECK and args[0].constant is not None and args[0].constant.item():
            return []
        if (
            node.regions
            or (node.effects.is_observable and node.op is not ops.CHECK)
            or node.op is ops.BARRIER
        ):
            return None
        # Each user widens a mask or a 16-bit tensor itself, so that no float32 copy is stored.
        if node.op is ops.CAST and args[0].type.dtype in (torch.bool, *ops.HALVES):
            return None
        key = builder, node.op, signature((args, kwargs), identity)
        if key not in seen:
            seen[key] = builder.repeat(node, args, kwargs, ())
        return seen[key]

    return rewrite(graph, share)


def _picked(items: Sequence[Value], positions: Sequence[int]) -> list[Value]:
    return [items[position] for position in positions]


def _prune(graph: Graph, outputs: Sequence[int], keeps_errors: bool) -> tuple[Graph, set[int]]:
    """The graph with only these outputs, and the positions of the inputs that it still reads."""
    key = "pruned", tuple(outputs), keeps_errors
    if key not in graph.derived:
        kept, live = [], set(_picked(graph.outputs, outputs))
        for node in reversed(graph.nodes):
            if (
                node.effects.is_observable
                or not live.isdisjoint(node.outputs)
                or (keeps_errors and may_raise(node))
            ):
                kept.append(
                    _prune_control(node, live, keeps_errors)
                    if node.op in (ops.COND, ops.WHILE, ops.SCAN)
                    else node
                )
                live.update(kept[-1].operands)
        read = {position for position, value in enumerate(graph.inputs) if value in live}
        graph.derived[key] = Graph(graph.inputs, kept[::-1], _picked(graph.outputs, outputs)), read
    pruned: tuple[Graph, set[int]] = graph.derived[key]
    return pruned


def _prune_control(node: Node, live: set[Value], keeps_errors: bool) -> Node:
    results = {position for position, value in enumerate(node.outputs) if value in live}
    count, kwargs = node.kwargs.get("carries", 0), dict(node.kwargs)
    stacks = range(count, count + kwargs.get("stacks", 0))
    if node.op is ops.WHILE:
        results.add(0)
    while True:
        pruned = [_prune(region, sorted(results), keeps_errors) for region in node.regions]
        read = {position for _, positions in pruned for position in positions}
        # A carry that the body reads has to be computed for the next iteration.
        if not (carried := {position for position in read if position < count} - results):
            break
        results |= carried
    read |= {position for position in results if position < count}
    if stacks and read.isdisjoint(stacks):
        read.add(stacks[0])
    if node.op is not ops.COND:
        kwargs["carries"] = sum(position < count for position in read)
    if node.op is ops.WHILE and max(results) < count:
        kwargs.pop("size", None)
    if stacks:
        kwargs["stacks"] = len(read.intersection(stacks))
    inputs, test = sorted(read), node.args[: node.op is ops.COND]
    regions = tuple(Graph(_picked(g.inputs, inputs), g.nodes, g.outputs) for g, _ in pruned)
    args = (*test, *_picked(node.args[len(test) :], inputs))
    return Node(
        node.op, args, kwargs, _picked(node.outputs, sorted(results)), node.origin, node.effects, regions
    )


def live_nodes(graph: Graph) -> Iterator[Node]:
    """Those that `remove_dead` would keep with the errors, in regions too."""
    return _prune(graph, range(len(graph.outputs)), keeps_errors=True)[0].walk()


def remove_dead(graph: Graph, keeps_errors: bool = False) -> Graph:
    """Drops the nodes, region results and loop carries that nothing needs.

    `keeps_errors` spares the nodes that may raise, for a graph that stands in for eager mode.
    """
    # Pruned nodes share their values with the old graph; rebuilding gives them their own.
    return rewrite(_prune(graph, range(len(graph.outputs)), keeps_errors)[0])
