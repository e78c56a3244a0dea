"""Plans one arena for a graph's temporaries, reusing the space of those that are no longer needed."""

import bisect
import heapq
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.loops import sweep_levels
from zoospore._graph.ir.views import view_of
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.indexing import PUT
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import computed

_ALIGNMENT = 64
#: Packing by size takes quadratic time, so it is for a large arena of not too many buffers.
_WORTH_PACKING_BYTES, _MOST_PACKED = 2**24, 8192
_REMEMBERED_PLANS = 64


def _room(value: Value) -> int:
    return -(-value.type.span // _ALIGNMENT) * _ALIGNMENT


@dataclass(eq=False)
class _Buffer:
    """Some bytes of the arena, in use from one node's position to another's."""

    room: int
    first: int
    last: int


def _in_order_of_time(buffers: Sequence[_Buffer]) -> list[int]:
    """Each takes the tightest gap that there is at its start, which is often still in the cache."""
    offsets, size, gaps, ending = list[int](), 0, list[tuple[int, int]](), list[tuple[int, int, int]]()
    for buffer in buffers:
        while ending and ending[0][0] < buffer.first:
            _, start, end = heapq.heappop(ending)
            at = bisect.bisect(gaps, (start, end))
            if at < len(gaps) and gaps[at][0] == end:
                end = gaps.pop(at)[1]
            if at and gaps[at - 1][1] == start:
                at -= 1
                start = gaps.pop(at)[0]
            gaps.insert(at, (start, end))
        if fitting := [(end - start, start, end) for start, end in gaps if end - start >= buffer.room]:
            _, start, end = min(fitting)
            gaps.remove((start, end))
            if start + buffer.room < end:
                bisect.insort(gaps, (start + buffer.room, end))
        else:
            start = gaps.pop()[0] if gaps and gaps[-1][1] == size else size
            size = start + buffer.room
        offsets.append(start)
        heapq.heappush(ending, (buffer.last, start, start + buffer.room))
    return offsets


def _in_order_of_size(buffers: Sequence[_Buffer]) -> list[int]:
    """The largest first, each at the lowest offset that is free for all its life."""
    order = sorted(
        range(len(buffers)), key=lambda at: (-buffers[at].room, buffers[at].first - buffers[at].last)
    )
    rooms, firsts, lasts = np.array([(b.room, b.first, b.last) for b in map(buffers.__getitem__, order)]).T
    starts = np.zeros_like(rooms)
    for at in range(1, len(order)):
        rivals = np.flatnonzero((firsts[:at] <= lasts[at]) & (lasts[:at] >= firsts[at]))
        rivals = rivals[starts[rivals].argsort()]
        floors = np.concatenate([[0], np.maximum.accumulate(starts[rivals] + rooms[rivals])])
        starts[at] = floors[np.append(starts[rivals] - floors[:-1] >= rooms[at], True).argmax()]
    return starts[np.argsort(order)].tolist()  # type: ignore[no-any-return]


def _packed(buffers: Sequence[_Buffer]) -> tuple[int, list[int]]:
    """The size of the arena, and an offset for each of the buffers, which come in order of their starts."""

    def sized(offsets: list[int]) -> tuple[int, list[int]]:
        return max((start + b.room for start, b in zip(offsets, buffers, strict=True)), default=0), offsets

    by_time = sized(_in_order_of_time(buffers))
    if by_time[0] < _WORTH_PACKING_BYTES or len(buffers) > _MOST_PACKED:
        return by_time
    return min(by_time, sized(_in_order_of_size(buffers)))


def _placed(buffers: Sequence[_Buffer]) -> list[int]:
    """The arena's size and the offsets. Symbolic rooms are packed for each call's sizes."""
    varying = list(dict.fromkeys(buffer.room for buffer in buffers if is_symbolic(buffer.room)))

    @lru_cache(maxsize=_REMEMBERED_PLANS)
    def pack(*rooms: int) -> tuple[int, ...]:
        known = dict(zip(varying, rooms, strict=True))
        size, offsets = _packed(
            [replace(buffer, room=known.get(buffer.room, buffer.room)) for buffer in buffers]
        )
        return size, *offsets

    return computed(lambda *rooms: pack(*map(_coarse, rooms)), len(buffers) + 1, *varying)


def _coarse(room: int) -> int:
    """Up to an eighth more, so that sizes which grow a little at a time keep their plan for a while."""
    step = max(1 << max(room.bit_length() - 4, 0), _ALIGNMENT)
    return -(-room // step) * step


def view_offset(value: Value) -> int:
    """In bytes, from the start of the value's base."""
    offset, itemsize = 0, value.type.dtype.itemsize
    while (node := value.node) is not None and node.op in ops.VIEWS:
        value = node.args[0]
        if node.op in (ops.SLICE, ops.SELECT):
            offset += view_of(node.op, value.type, node.args[1:], node.kwargs)[0][1]
    return offset * itemsize


def owners(graph: Graph) -> Callable[[Value], Value]:
    """Gives the value whose memory a value lies in: its base, or the whole of which it is a piece."""
    wholes = {piece: n.outputs[0] for n in graph.nodes if n.op is ops.ASSEMBLE for piece in n.args}
    return lambda value: wholes.get(value) or base_of(value)


def overwritable(node: Node, result: Value) -> list[Value]:
    """The operands in whose place the node can put this result: it reads each element before it writes it."""
    if not backend_of(result).overwrites_operands:
        return []
    if node.op is ops.FUSED and node.kwargs["shape"] == result.type.shape:
        region = node.regions[0]
        levels = sweep_levels(region) if node.kwargs["axes"] else {}
        # An earlier sweep over a row would overwrite what a later one reads.
        is_last = levels.get(region.outputs[node.outputs.index(result)], 0) == max(levels.values(), default=0)
        found = node.operands if is_last else []
    else:
        found = node.operands[: node.op is PUT]
    bases, kind = [*map(base_of, node.operands)], result.type
    return [
        value
        for value in found
        if (value.type.shape, value.type.dtype.itemsize) == (kind.shape, kind.dtype.itemsize)
        and kind.laid_out_as(value.type.strides)
        and bases.count(base_of(value)) == 1
    ]


class Plan:
    """Where the results of the nodes that can be given their memory lie.

    What the graph hands out is never in the arena, so the next call cannot overwrite it.
    """

    def __init__(self, graph: Graph, writes_into: Callable[[Node], bool]) -> None:
        self.owner = owners(graph)
        self._corners = {
            piece: sum(map(operator.mul, corner, node.outputs[0].type.strides)) * piece.type.dtype.itemsize
            for node in graph.nodes
            if node.op is ops.ASSEMBLE
            for piece, corner in zip(node.args, node.kwargs["corners"], strict=True)
        }
        #: For each node, the results whose memory is free once it has run.
        self.released = self._last_uses(graph)
        buffers = self._buffers(graph, writes_into)
        distinct = list(dict.fromkeys(buffers.values()))
        self.size, *offsets = _placed(distinct)
        offset_of = dict(zip(distinct, offsets, strict=True))
        self.offsets = {value: offset_of[buffer] for value, buffer in buffers.items()}

    def _buffers(self, graph: Graph, writes_into: Callable[[Node], bool]) -> dict[Value, _Buffer]:
        """A result shares the buffer of an operand that ends as it begins, which spares the cache a line."""
        last = {value: at for at, node in enumerate(graph.nodes) for value in self.released.get(node, ())}
        buffers: dict[Value, _Buffer] = {}
        for at, node in enumerate(graph.nodes):
            ending = {value for value in self.released.get(node, ()) if value in buffers}
            for result in node.outputs if writes_into(node) else ():
                if (value := self.owner(result)) not in last or value in buffers:
                    continue
                bases = map(base_of, overwritable(node, result) if ending and value is result else ())
                if old := next((b for b in bases if b in ending and b.type.span == value.type.span), None):
                    ending.remove(old)
                buffers[value] = buffers[old] if old else _Buffer(_room(value), at, at)
                buffers[value].last = last[value]
        return buffers

    def offset(self, value: Value) -> int:
        """In bytes, from the start of its owner."""
        return self._corners[value] if value in self._corners else view_offset(value)

    def _last_uses(self, graph: Graph) -> dict[Node, list[Value]]:
        last: dict[Value, Node] = {}
        for node in graph.nodes:
            last.update(dict.fromkeys(map(self.owner, (*node.operands, *node.outputs)), node))
        handed_out, released = set(map(base_of, graph.outputs)), defaultdict(list)
        for value, node in last.items():
            if value.node is not None and value not in handed_out:
                released[node].append(value)
        return released
