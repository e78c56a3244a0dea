"""Lets exchanges run beside the kernels: each starts early, and is waited for when its result is needed.

They start in the order that they had, which is the same on all ranks whatever else differs. Both their
operand and their result take up memory all the while, so they move by only a few products.
"""

import bisect
from collections import defaultdict
from dataclasses import replace

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Value
from zoospore._graph.ir.records import record_of
from zoospore._graph.operators.exchanges import SEND, WAIT, can_overlap, start_of, tickets
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import written_by
from zoospore._graph.passes.rewriting import relinked, with_views

#: An exchange starts up to this many long nodes early, and ends up to as many late.
LEAD = 2


def is_long(node: Node) -> bool:
    """Whether it is a product or the like, which takes long enough to hide an exchange."""
    return node.op is ops.CONTRACT or record_of(node.op).flops is not None


def _halves(node: Node) -> tuple[Node, Node]:
    ticket, kinds = {"ticket": next(tickets)}, {"kind": node.outputs[0].type} if node.outputs else {}
    start = replace(node, op=start_of(node.op), kwargs=node.kwargs | kinds | ticket)
    return start, Node(WAIT, (*node.operands, *node.outputs), ticket, [], node.origin, Effect.COLLECTIVE)


def overlap_exchanges(graph: Graph) -> Graph:
    if not any(map(can_overlap, graph.nodes)):
        return graph
    nodes = [node for node in graph.nodes if node.op not in ops.VIEWS]
    longs = [at for at, node in enumerate(nodes) if is_long(node)]
    made = {value: at for at, node in enumerate(nodes) for value in node.outputs}
    reads, writes = defaultdict[Value, list[int]](list), defaultdict[Value, list[int]](list)
    for at, node in enumerate(nodes):
        for table, values in ((reads, node.operands), (writes, written_by(node))):
            for value in values:
                table[base_of(value)].append(at)
    #: What goes just before each position.
    added, earliest = defaultdict[int, list[Node]](list), 0
    for at, node in enumerate(nodes):
        if not can_overlap(node):
            # A failure must come before the exchange if it did, and so must what talks in other ways.
            earliest = at + 1 if node.effects.is_observable and Effect.WRITE not in node.effects else earliest
            continue
        sources, behind = [*map(base_of, node.operands)], bisect.bisect(longs, at)
        changes = [when for source in sources for when in writes[source]]
        ready = [made[source] + 1 for source in sources if source in made]
        lead = longs[behind - LEAD] if behind >= LEAD else 0
        earliest = max(earliest, lead, *ready, *(when + 1 for when in changes if when < at))
        needed = [reads[value][0] for value in node.outputs if reads[value]]
        # A pipeline's next stage may be busy for long, and what is sent is small.
        lag = [] if node.op is SEND else [when + 1 for when in longs[behind + LEAD - 1 : behind + LEAD]]
        start, wait = _halves(node)
        added[earliest].append(start)
        added[end := min([len(nodes), *needed, *lag, *(when for when in changes if when > at)])].append(wait)
        made.update(dict.fromkeys(node.outputs, end - 1))
    ordered = list[Node]()
    for at, node in enumerate(nodes):
        ordered += added[at] if can_overlap(node) else [*added[at], node]
    return relinked(
        Graph(graph.inputs, with_views(ordered + added[len(nodes)], graph.outputs), graph.outputs)
    )
