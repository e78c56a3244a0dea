"""Plans one arena for a graph's temporaries, reusing the space of those that are no longer needed."""

import bisect
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

import torch

from zoospore._compiler.ir.graph import Graph, Node, TensorType, Value
from zoospore._compiler.passes.boundary import base_of
from zoospore._core.torch_private import storage_users

_ALIGNMENT = 64
#: From this size on, the C library may return freed memory to the system, and then each page faults again.
_LEAST_RECYCLED_BYTES = 2**17


def allocator(kind: TensorType) -> Callable[[], torch.Tensor]:
    """Makes memory for a result. A large one gets that of an earlier result that nobody holds any more."""
    fresh = partial(torch.empty_strided, kind.shape, kind.strides, dtype=kind.dtype)
    # Two, since a caller's variable holds the last result until the next has been made.
    recent: deque[torch.UntypedStorage] = deque(maxlen=2)

    def recycled() -> torch.Tensor:
        for storage in recent:
            if storage_users(storage) == 1:
                return torch.empty(0, dtype=kind.dtype).set_(storage, 0, kind.shape, kind.strides)
        result = fresh()
        recent.append(result.untyped_storage())
        return result

    return recycled if kind.span >= _LEAST_RECYCLED_BYTES else fresh


def last_uses(graph: Graph) -> dict[Node, list[Value]]:
    """For each node, the results of nodes whose memory is free once it has run. Outputs never are."""
    last: dict[Value, Node] = {}
    for node in graph.nodes:
        last.update(dict.fromkeys((base_of(value) for value in (*node.operands, *node.outputs)), node))
    handed_out = {base_of(value) for value in graph.outputs}
    released = defaultdict(list)
    for value, node in last.items():
        if value.node is not None and value not in handed_out:
            released[node].append(value)
    return released


def _room(value: Value) -> int:
    return int(-(-value.type.span // _ALIGNMENT) * _ALIGNMENT)


class _Arena:
    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []

    def take(self, room: int) -> int:
        fitting = [(end - start, start, end) for start, end in self._gaps if end - start >= room]
        if fitting:
            _, start, end = min(fitting)
            self._gaps.remove((start, end))
            if start + room < end:
                bisect.insort(self._gaps, (start + room, end))
            return start
        start = self._gaps.pop()[0] if self._gaps and self._gaps[-1][1] == self.size else self.size
        self.size = start + room
        return start

    def give_back(self, start: int, end: int) -> None:
        at = bisect.bisect(self._gaps, (start, end))
        if at < len(self._gaps) and self._gaps[at][0] == end:
            end = self._gaps.pop(at)[1]
        if at and self._gaps[at - 1][1] == start:
            at -= 1
            start = self._gaps.pop(at)[0]
        self._gaps.insert(at, (start, end))


def plan_memory(graph: Graph, writes_into: Callable[[Node], bool]) -> tuple[dict[Value, int], int]:
    """Byte offsets for the results of the nodes that can be given their memory, and the arena's size.

    What the graph hands out is never planned, so the next call cannot overwrite it.
    """
    released, arena, offsets = last_uses(graph), _Arena(), {}
    temporaries = {value for values in released.values() for value in values}
    for node in graph.nodes:
        if writes_into(node):
            offsets.update(
                {value: arena.take(_room(value)) for value in node.outputs if value in temporaries}
            )
        for value in released.get(node, ()):
            if value in offsets:
                arena.give_back(offsets[value], offsets[value] + _room(value))
    return offsets, arena.size
