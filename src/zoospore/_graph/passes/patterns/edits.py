"""Replaces groups of nodes. New nodes read the old graph's values, and one rebuild puts the types right."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder, constant
from zoospore._graph.ir.graph import Graph, Node, Op, Operator, Value
from zoospore._graph.passes.rewriting import rewrite

#: Gives an old value its new definition.
_ALIAS = Operator("alias")


class Draft:
    """Changes to a graph. One that is given up half way is simply dropped."""

    def __init__(self) -> None:
        self.builder = Builder()
        #: What takes the place of each node.
        self.changes: dict[Node, list[Node]] = {}

    def __call__(self, op: Op, *args: object, **kwargs: object) -> Value:
        result: Value = self.builder.emit(op, *args, **kwargs)
        return result

    def reshape(self, x: Value, shape: Iterable[int]) -> Value:
        return self(ops.RESHAPE, x, list(shape))

    def expand(self, x: Value, shape: Sequence[int]) -> Value:
        return x if x.type.shape == tuple(shape) else self(ops.EXPAND, x, list(shape))

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        return x if list(order) == sorted(order) else self(ops.PERMUTE, x, list(order))

    def cast(self, x: Value, dtype: torch.dtype) -> Value:
        return x if x.type.dtype is dtype else self(ops.aten._to_copy.default, x, dtype=dtype)

    def zero_unless(self, mask: Value, x: Value) -> Value:
        zero = constant(torch.zeros((), dtype=x.type.dtype, device=x.type.device))
        return self(ops.aten.where.self, mask, x, zero)

    def define(self, old: Value, new: Value) -> None:
        self.builder.nodes.append(Node(_ALIAS, (new,), {}, [old], self.builder.origin))

    def put(self, node: Node, *results: Value) -> None:
        """The nodes drafted since the last call take this one's place, after any that already have."""
        for old, new in zip(node.outputs, results, strict=False):
            self.define(old, new)
        self.changes.setdefault(node, []).extend(self.builder.nodes)
        self.builder.nodes = []


class Uses:
    """Who reads each value of a graph, and in which order. Regions are closed, and so left out."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.results = graph, set(graph.outputs)

    @cached_property
    def position(self) -> dict[Node | None, int]:
        return {None: -1} | {node: at for at, node in enumerate(self.graph.nodes)}

    @cached_property
    def users(self) -> dict[Value, list[Node]]:
        users = defaultdict(list)
        for node in self.graph.nodes:
            for value in node.operands:
                users[value].append(node)
        return users


def _spliced(graph: Graph, find: Callable[[Graph], dict[Node, list[Node]]]) -> Graph:
    changes = find(graph)
    nodes = [new for old in graph.nodes for new in changes.get(old, (old,))]
    for at, node in enumerate(nodes):
        if node.regions and (regions := tuple(_spliced(x, find) for x in node.regions)) != node.regions:
            nodes[at] = replace(node, regions=regions)
    return graph if nodes == graph.nodes else Graph(graph.inputs, nodes, graph.outputs)


def edited(graph: Graph, find: Callable[[Graph], dict[Node, list[Node]]]) -> Graph:
    """With the changes that `find` gives for the graph and for each region; the same graph if none."""
    spliced = _spliced(graph, find)
    if spliced is graph:
        return graph
    return rewrite(spliced, lambda builder, node, args, kwargs: args[0] if node.op is _ALIAS else None)
