"""Plans one arena for a graph's temporaries, reusing the space of those that are no longer needed."""

import bisect
import operator
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

import torch

from zoospore._core.torch_private import storage_users
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value
from zoospore._graph.ir.inference import view_of
from zoospore._graph.passes.boundary import base_of

_ALIGNMENT = 64
#: From this size on, the C library may return freed memory to the system, and then each page faults again.
_LEAST_RECYCLED_BYTES = 2**17


def allocator(kind: TensorType) -> Callable[[], torch.Tensor]:
    """Makes memory for a result. A large one gets that of an earlier result that nobody holds any more."""
    fresh = partial(torch.empty_strided, kind.shape, kind.strides, dtype=kind.dtype, device="cpu")
    # Two, since a caller's variable holds the last result until the next has been made.
    recent: deque[torch.UntypedStorage] = deque(maxlen=2)

    def recycled() -> torch.Tensor:
        for storage in recent:
            if storage_users(storage) == 1:
                return torch.empty(0, dtype=kind.dtype, device="cpu").set_(
                    storage, 0, kind.shape, kind.strides
                )
        result = fresh()
        recent.append(result.untyped_storage())
        return result

    if kind.span >= _LEAST_RECYCLED_BYTES:
        return recycled
    # Half the cost of passing the sizes each time.
    return partial(torch.empty_like, fresh()) if kind.is_dense else fresh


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


def _view_offset(value: Value) -> int:
    """In bytes, from the start of the value's base."""
    offset, itemsize = 0, value.type.dtype.itemsize
    while (node := value.node) is not None and node.op in ops.VIEWS:
        value = node.args[0]
        if node.op in (ops.SLICE, ops.SELECT):
            offset += view_of(node.op, value.type, node.args[1:], node.kwargs)[0][1]
    return int(offset * itemsize)


class Plan:
    """Where the results of the nodes that can be given their memory lie.

    What the graph hands out is never in the arena, so the next call cannot overwrite it.
    """

    def __init__(self, graph: Graph, writes_into: Callable[[Node], bool]) -> None:
        self._pieces: dict[Value, tuple[Value, int]] = {}
        for node in (node for node in graph.nodes if node.op is ops.ASSEMBLE):
            whole = node.outputs[0]
            for piece, corner in zip(node.args, node.kwargs["corners"], strict=True):
                elements = sum(map(operator.mul, corner, whole.type.strides))
                self._pieces[piece] = whole, elements * whole.type.dtype.itemsize
        #: For each node, the results whose memory is free once it has run.
        self.released = self._last_uses(graph)
        temporaries = {value for values in self.released.values() for value in values}
        arena, offsets = _Arena(), dict[Value, int]()
        for node in graph.nodes:
            for value in map(self.owner, node.outputs if writes_into(node) else ()):
                if value in temporaries and value not in offsets:
                    offsets[value] = arena.take(_room(value))
            for value in self.released.get(node, ()):
                if value in offsets:
                    arena.give_back(offsets[value], offsets[value] + _room(value))
        self.offsets, self.arena = offsets, torch.empty(arena.size, dtype=torch.uint8, device="cpu")

    def owner(self, value: Value) -> Value:
        """The value whose memory this one lies in."""
        return self._pieces[value][0] if value in self._pieces else base_of(value)

    def offset(self, value: Value) -> int:
        """In bytes, from the start of its owner."""
        return self._pieces[value][1] if value in self._pieces else _view_offset(value)

    def address(self, owner: Value) -> int | None:
        """Where a constant or a value in the arena lies; None for any other."""
        if owner.constant is not None:
            return owner.constant.data_ptr()
        return self.arena.data_ptr() + self.offsets[owner] if owner in self.offsets else None

    def _last_uses(self, graph: Graph) -> dict[Node, list[Value]]:
        last: dict[Value, Node] = {}
        for node in graph.nodes:
            last.update(dict.fromkeys(map(self.owner, (*node.operands, *node.outputs)), node))
        handed_out, released = set(map(base_of, graph.outputs)), defaultdict(list)
        for value, node in last.items():
            if value.node is not None and value not in handed_out:
                released[node].append(value)
        return released
