"""Joins small exchanges of one kind, since each has a fixed cost."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Operator, Value
from zoospore._graph.operators.exchanges import (
    ALL_GATHER,
    ALL_REDUCE,
    ALL_TO_ALL,
    REDUCE_SCATTER,
    SUM_OF_RANKS,
    Exchange,
)
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.rewriting import rewrite, with_views

#: Whether the operand, and the result, have a first axis with an entry for each rank.
_BY_RANK = {
    ALL_GATHER: (False, True),
    ALL_REDUCE: (False, False),
    ALL_TO_ALL: (True, True),
    REDUCE_SCATTER: (True, False),
}
#: Gives a member's old result the value that now takes its place.
_STANDS_FOR = Operator("stands_for")
#: A larger tensor takes longer to copy into a bucket than an exchange takes to begin.
_LARGEST_MEMBER_BYTES, _BUCKET_BYTES = 2**20, 2**22


@dataclass
class _Bucket:
    members: list[Node]
    #: The positions between which it can go.
    ready: int
    needed: int
    size: int


def _size(node: Node) -> int:
    return max(node.args[0].type.span, node.outputs[0].type.span)


def _results_on_their_way(nodes: Sequence[Node]) -> set[Value]:
    """Those of the exchanges, and the sums of what has arrived, which move when their exchange does."""
    found = set[Value]()
    for node in nodes:
        if node.op in _BY_RANK or (node.op is SUM_OF_RANKS and base_of(node.args[0]) in found):
            found.update(node.outputs)
    return found


def _buckets(nodes: Sequence[Node]) -> list[_Bucket]:
    """For nodes without views."""
    made = {value: at for at, node in enumerate(nodes) for value in node.outputs}
    needed, found, filling = dict[Value, int](), list[_Bucket](), dict[Hashable, _Bucket]()
    moving = _results_on_their_way(nodes)
    for at, node in reversed([*enumerate(nodes)]):
        follows = node.op not in _BY_RANK and not moving.isdisjoint(node.outputs)
        use = needed.get(node.outputs[0], len(nodes)) if follows else at
        for base in map(base_of, node.operands):
            needed[base] = min(use, needed.get(base, use))
    for at, node in enumerate(nodes):
        if node.op not in _BY_RANK or _size(node) > _LARGEST_MEMBER_BYTES:
            continue
        if (source := base_of(node.args[0])) in moving:
            continue
        ready, use = made.get(source, -1) + 1, needed.get(node.outputs[0], len(nodes))
        key = node.op, node.kwargs["group"], source.type.dtype, source.type.device
        bucket = filling.get(key)
        if (
            bucket
            and max(ready, bucket.ready) <= bucket.needed
            and bucket.size + _size(node) <= _BUCKET_BYTES
        ):
            bucket.members.append(node)
            bucket.ready, bucket.needed = max(ready, bucket.ready), min(use, bucket.needed)
            bucket.size += _size(node)
        else:
            found.append(_Bucket([node], max(ready, at), use, _size(node)))
            filling[key] = found[-1]
    return [bucket for bucket in found if len(bucket.members) > 1]


def _joined(members: Sequence[Node]) -> list[Node]:
    """One exchange for all, and what gives each its result. Views are left out."""
    builder, first = Builder(), members[0]
    assert isinstance(first.op, Exchange)
    builder.origin, (takes_rows, gives_rows) = first.origin, _BY_RANK[first.op]
    given, rows = first.args[0].type.shape[:takes_rows], first.outputs[0].type.shape[:gives_rows]
    sizes = [node.args[0].type.numel // math.prod(given) for node in members]
    flat = [
        builder.emit(ops.RESHAPE, n.args[0], [*given, size]) for n, size in zip(members, sizes, strict=True)
    ]
    packed = builder.contiguous(builder.emit(ops.aten.cat.default, flat, len(given)))
    kind = packed.type.contiguous((*rows, sum(sizes)))
    whole, start = builder.emit(first.op, packed, group=first.kwargs["group"], kind=kind), 0
    for node, size in zip(members, sizes, strict=True):
        piece = builder.emit(ops.SLICE, whole, len(rows), start, start := start + size)
        result = builder.emit(ops.RESHAPE, piece, list(node.outputs[0].type.shape))
        builder.nodes.append(Node(_STANDS_FOR, (result,), {}, node.outputs, node.origin))
    return [node for node in builder.nodes if node.op not in ops.VIEWS]


def _in_order_of_need(nodes: Sequence[Node]) -> Iterator[Node]:
    """Each node as soon as its operands have been made."""
    missing, held = {value for node in nodes for value in node.outputs}, list[Node]()
    for node in nodes:
        waiting, held = ([node, *held], []) if node.op is _STANDS_FOR else ([node], held)
        for each in waiting:
            if missing.isdisjoint(map(base_of, each.operands)):
                missing.difference_update(each.outputs)
                yield each
            else:
                held.append(each)


def in_buckets(graph: Graph) -> Graph:
    nodes = [node for node in graph.nodes if node.op not in ops.VIEWS]
    if not (buckets := _buckets(nodes)):
        return graph
    added = defaultdict[int, list[Node]](list)
    for bucket in buckets:
        added[bucket.ready] += _joined(bucket.members)
    gone = {node for bucket in buckets for node in bucket.members}
    ordered = list[Node]()
    for at, node in enumerate(nodes):
        ordered += added[at] if node in gone else [*added[at], node]
    listed = with_views([*_in_order_of_need(ordered + added[len(nodes)])], graph.outputs)
    return rewrite(
        Graph(graph.inputs, listed, graph.outputs),
        lambda _, node, args, __: args[0] if node.op is _STANDS_FOR else None,
    )
