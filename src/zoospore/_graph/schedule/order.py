"""Orders a graph's kernels and library calls for the least memory.

The order of the program is a good start. What frees as much memory as it takes goes ahead as soon as it can,
and so does the arithmetic on single numbers that it may wait for. So a weight is updated as soon as its
gradient is final, while that is in the cache, and the gradients are never live together.
"""

import heapq
from collections import defaultdict

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Value
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import Hazards, holds_writes_back
from zoospore._graph.schedule.memory import owners
from zoospore._graph.sizes.expressions import hint

#: Results of no more bytes than this are as good as free.
_NEGLIGIBLE = 64


def _room(value: Value) -> int:
    return hint(value.type.span) if value.node is not None and value.type else 0


def _predecessors(nodes: list[Node]) -> dict[Node, set[Node]]:
    found, hazards, last_seen = {}, Hazards(), list[Node]()
    for node in nodes:
        makers = (base_of(value).node for value in node.operands)
        found[node] = {*filter(None, makers), *(other for other, _ in hazards.of(node))}
        if holds_writes_back(node):
            found[node].update(last_seen)
            last_seen = [node]
    return found


class _Scheduler:
    def __init__(self, graph: Graph) -> None:
        self._nodes = [node for node in graph.nodes if node.op not in ops.VIEWS]
        self._position = {node: at for at, node in enumerate(self._nodes)}
        self._waiting, self._successors = _predecessors(self._nodes), defaultdict[Node, list[Node]](list)
        for node, earlier in self._waiting.items():
            for other in earlier:
                self._successors[other].append(node)
        owner = owners(graph)
        self._made = {node: set(map(owner, node.outputs)) for node in self._nodes}
        self._touched = {node: self._made[node].union(map(owner, node.operands)) for node in self._nodes}
        #: For each buffer, the nodes yet to run that need it. None stands for the caller.
        self._users = defaultdict[Value, set[Node | None]](set)
        for node, buffers in self._touched.items():
            for buffer in buffers:
                self._users[buffer].add(node)
        for value in graph.outputs:
            self._users[owner(value)].add(None)
        self._allocated: set[Value] = set()
        #: Writes come first, while what they read is in the cache.
        self._urgent: list[tuple[bool, int]] = []
        self._done: dict[Node, None] = {}

    def _consider(self, node: Node | None) -> None:
        if node is None or self._waiting[node]:
            return
        taken = sum(map(_room, self._made[node] - self._allocated))
        freed = sum(_room(buffer) for buffer in self._touched[node] if len(self._users[buffer]) == 1)
        if taken <= max(freed, _NEGLIGIBLE):
            heapq.heappush(self._urgent, (Effect.WRITE not in node.effects, self._position[node]))

    def _run(self, node: Node) -> None:
        if node in self._done:
            return
        self._done[node] = None
        self._allocated |= self._made[node]
        for buffer in self._touched[node]:
            self._users[buffer].discard(node)
        for other in self._successors[node]:
            self._waiting[other].discard(node)
            self._consider(other)
        for buffer in self._touched[node]:
            if len(self._users[buffer]) == 1:
                self._consider(*self._users[buffer])

    def order(self) -> list[Node]:
        for node in self._nodes:
            self._consider(node)
        for following in self._nodes:
            while self._urgent:
                self._run(self._nodes[heapq.heappop(self._urgent)[1]])
            self._run(following)
        return list(self._done)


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


def order_for_memory(graph: Graph) -> Graph:
    return Graph(graph.inputs, with_views(_Scheduler(graph).order(), graph.outputs), graph.outputs)
