"""Orders a graph's kernels and library calls for the least memory.

The order of the program is a good start. What frees as much memory as it takes goes ahead as soon as it can,
and so does the arithmetic on single numbers that it may wait for. So a weight is updated as soon as its
gradient is final, while that is in the cache, and the gradients are never live together.
"""

import heapq
from collections import defaultdict, deque

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Value
from zoospore._graph.operators.exchanges import can_overlap
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import Hazards, holds_writes_back
from zoospore._graph.passes.rewriting import with_views
from zoospore._graph.schedule.memory import owners
from zoospore._graph.schedule.overlap import LEAD, is_long
from zoospore._graph.sizes.expressions import hint

#: Results of no more bytes than this are as good as free.
_NEGLIGIBLE = 64


def _room(value: Value) -> int:
    return hint(value.type.span) if value.node is not None and value.type else 0


def predecessors(nodes: list[Node]) -> dict[Node, set[Node]]:
    """Those that each node has to follow. The list has no views."""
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
        self._waiting, self._successors = predecessors(self._nodes), defaultdict[Node, list[Node]](list)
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
        #: The exchanges that began after each of the last few long nodes. What needs one is in no hurry yet.
        self._under_way = deque([set[Node]()])

    def _would_wait(self, node: Node) -> bool:
        exchanges = (begun for begun in self._under_way if begun)
        return bool(self._waiting[node]) or any(
            base_of(value).node in begun for begun in exchanges for value in node.operands
        )

    def _consider(self, node: Node | None) -> None:
        if node is None or self._would_wait(node):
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
        if can_overlap(node):
            self._under_way[-1].add(node)
        elif is_long(node):
            self._under_way.append(set())
            for ended in self._under_way.popleft() if len(self._under_way) > LEAD else ():
                for other in self._successors[ended]:
                    self._consider(other)
        for buffer in self._touched[node]:
            self._users[buffer].discard(node)
        for other in self._successors[node]:
            self._waiting[other].discard(node)
            self._consider(other)
        for buffer in self._touched[node]:
            if len(self._users[buffer]) == 1:
                self._consider(*self._users[buffer])

    def _run_with_predecessors(self, node: Node) -> None:
        needed, pending = {node}, [node]
        while pending:
            pending += (more := self._waiting[pending.pop()] - needed)
            needed |= more
        for each in sorted(needed, key=self._position.__getitem__):
            self._run(each)

    def order(self) -> list[Node]:
        for node in self._nodes:
            self._consider(node)
        #: Short nodes whose turn has come, but which would have to wait for an exchange.
        postponed = list[Node]()
        for following in self._nodes:
            while self._urgent:
                self._run(self._nodes[heapq.heappop(self._urgent)[1]])
            if is_long(following) or holds_writes_back(following) or not self._would_wait(following):
                self._run_with_predecessors(following)
            else:
                postponed.append(following)
            if postponed and is_long(following):
                for node in postponed:
                    if not self._would_wait(node):
                        self._run(node)
                postponed = [node for node in postponed if node not in self._done]
        for node in postponed:
            self._run(node)
        return list(self._done)


def order_for_memory(graph: Graph) -> Graph:
    return Graph(graph.inputs, with_views(_Scheduler(graph).order(), graph.outputs), graph.outputs)
