"""Makes neighbours of the kernels that a back end can launch as one, such as the updates of all weights.

Such a kernel waits until its results are needed, or until enough others have come. It then takes along those
of its kind that could run already. Both keep values in memory longer, so their bytes are bounded.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable

from zoospore._graph.backends.base import backend_running
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.rewriting import with_views
from zoospore._graph.schedule.order import predecessors
from zoospore._graph.sizes.expressions import hint

#: Of the temporaries that all waiting kernels touch, and of those that one launch does.
_MOST_HELD_BYTES = 2**26
#: How many later kernels of its kind a launch looks at.
_LOOKAHEAD = 64


def _held(node: Node) -> int:
    bases = set(map(base_of, (*node.operands, *node.outputs)))
    return sum(hint(value.type.span) for value in bases if value.node is not None)


class _Gathering:
    def __init__(self, nodes: list[Node], keys: dict[Node, Hashable]) -> None:
        self._nodes, self._keys, self._before = nodes, keys, predecessors(nodes)
        self._position = {node: at for at, node in enumerate(nodes)}
        self._held = {node: _held(node) for node in keys}
        self._done: dict[Node, None] = {}
        self._waiting: dict[Hashable, list[Node]] = {}
        #: By kind, those whose turn has not come.
        self._later = defaultdict[Hashable, list[Node]](list)
        for node, key in keys.items():
            self._later[key].append(node)

    def _bytes(self, key: Hashable) -> int:
        return sum(self._held[node] for node in self._waiting[key])

    def _launch(self, key: Hashable) -> None:
        room, members = _MOST_HELD_BYTES - self._bytes(key), self._waiting.pop(key)
        most = backend_running(members[0]).most_in_launch
        for node in self._later[key][:_LOOKAHEAD]:
            if len(members) < most and self._held[node] <= room and self._before[node] <= self._done.keys():
                room -= self._held[node]
                self._later[key].remove(node)
                members.append(node)
        self._done.update(dict.fromkeys(members))

    def _reach(self, node: Node) -> None:
        for earlier in sorted(self._before[node], key=self._position.__getitem__):
            if earlier not in self._done:
                self._launch(self._keys[earlier])
        if node in self._done or (key := self._keys.get(node)) is None:
            self._done[node] = None
            return
        self._later[key].remove(node)
        self._waiting.setdefault(key, []).append(node)
        if len(self._waiting[key]) == backend_running(node).most_in_launch:
            self._launch(key)
        while sum(map(self._bytes, self._waiting)) > _MOST_HELD_BYTES:
            self._launch(max(self._waiting, key=self._bytes))

    def order(self) -> list[Node]:
        for node in self._nodes:
            self._reach(node)
        for key in [*self._waiting]:
            self._launch(key)
        return list(self._done)


def gather_alike(graph: Graph) -> Graph:
    """The order around an exchange is left as it is, since it hides the exchange."""
    if Effect.COLLECTIVE in graph.effects:
        return graph
    nodes = [node for node in graph.nodes if node.op not in ops.VIEWS]
    found = {node: backend_running(node).launch_key(node) for node in nodes}
    counts = Counter(found.values())
    if not (keys := {node: key for node, key in found.items() if key is not None and counts[key] > 1}):
        return graph
    return Graph(graph.inputs, with_views(_Gathering(nodes, keys).order(), graph.outputs), graph.outputs)
