"""What one call of a rank's graph takes: memory, traffic and arithmetic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from zoospore._distributed import groups, transport
from zoospore._graph.backends.listing import writes_into
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.records import record_of
from zoospore._graph.operators.exchanges import ALL_GATHER, ALL_REDUCE, ALL_TO_ALL, SEND, Exchange, Start
from zoospore._graph.partition.driver import LOOP, Driver
from zoospore._graph.passes.pipeline import optimise
from zoospore._graph.schedule.memory import Plan
from zoospore._graph.schedule.pipeline import SCHEDULE

#: The exchanges that send as much as a program's own collectives do.
_LIKE = {transport.all_reduce: ALL_REDUCE, transport.all_gather: ALL_GATHER, transport.all_to_all: ALL_TO_ALL}


@dataclass
class Cost:
    #: The bytes of the inputs, and the most that temporaries and results take beside them.
    held: int = 0
    temporary: int = 0
    flops: int = 0
    #: By the kind of exchange and the number of ranks in it: how many there are, and the bytes sent.
    exchanges: Counter[tuple[str, int]] = field(default_factory=Counter)
    sent: Counter[tuple[str, int]] = field(default_factory=Counter)

    @property
    def memory(self) -> int:
        return self.held + self.temporary

    def _add_message(self, name: str, ranks: int, size: float, times: int) -> None:
        self.exchanges[name, ranks] += times
        self.sent[name, ranks] += round(size) * times

    def _add_work(self, nodes: Iterable[Node], times: int = 1) -> None:
        for node in nodes:
            op = node.op.of if isinstance(node.op, Start) else node.op
            if isinstance(exchange := _LIKE.get(op, op), Exchange) and node.operands:
                ranks = groups.find(exchange.name, node.kwargs.get("group") or node.args[-1]).size
                self._add_message(
                    exchange.name, ranks, exchange.traffic(ranks) * node.args[0].type.span, times
                )
            elif flops := record_of(op).flops:
                self.flops += flops(node) * times


def _peak_of_tensors(graph: Graph, plan: Plan, extra: Callable[[Node], int]) -> int:
    """Of the results that have memory of their own, from their node to their last use."""
    live, peak, counted = 0, 0, set[Value]()
    for node in graph.nodes:
        made = set(map(plan.owner, node.outputs)) - counted - plan.offsets.keys()
        made = {value for value in made if value.node is not None and value.type}
        counted |= made
        live += sum(value.type.span for value in made)
        peak = max(peak, live + extra(node))
        live -= sum(value.type.span for value in plan.released.get(node, ()) if value in counted)
    return peak


def _peak_in_flight(driver: Driver) -> int:
    """Of what a stage keeps of each micro-batch from one task to a later one."""
    live, peak, takers = 0, 0, Counter[tuple[Value, int]]()
    for at, batch, messages in driver.steps:
        task = driver.tasks[at]
        for value in task.gives if at in driver.bodies else [value for value, _ in messages]:
            takers[value, batch] = driver.takers[value]
            live += value.type.span if driver.takers[value] else 0
        peak = max(peak, live)
        for value in task.takes if at in driver.bodies else ():
            takers[value, batch] -= 1
            live -= 0 if takers[value, batch] else value.type.span
    return peak


def _cost(graph: Graph, compiled: Callable[[Graph], Graph], is_planned: Callable[[Node], bool]) -> Cost:
    cost, loops, kept = Cost(sum(value.type.span for value in graph.inputs)), dict[Node, int](), 0
    cost._add_work(graph.nodes)
    for node in graph.nodes:
        if node.op is LOOP:
            driver: Driver = node.kwargs["driver"]
            loops[node] = _peak_in_flight(driver)
            for at, body in driver.bodies.items():
                cost._add_work(body.graph.nodes, driver.count)
                for value, _ in driver.messages[at]:
                    cost._add_message(SEND.name, 2, value.type.span, driver.count)
                # The tasks share an arena, which they keep between calls.
                task = compiled(body.graph)
                plan, given = Plan(task, is_planned), sum(value.type.span for value in task.outputs)
                kept = max(kept, plan.size + _peak_of_tensors(task, plan, lambda _: 0) - given)
    plan = Plan(graph, is_planned)
    cost.temporary = plan.size + kept + _peak_of_tensors(graph, plan, lambda node: loops.get(node, 0))
    return cost


def _compiled(graph: Graph) -> Graph:
    return optimise(graph, [value.type for value in graph.outputs], True, SCHEDULE)


def predicted(graph: Graph) -> Cost:
    """For a graph that writes its inputs itself. All passes run, but no kernel is generated."""
    cost = _cost(_compiled(graph), _compiled, writes_into)
    cost.flops = estimated(graph).flops
    return cost


def estimated(graph: Graph) -> Cost:
    """Quicker, from the graph as it is. Its temporaries are more than will be left after fusion."""
    return _cost(graph, lambda task: task, lambda node: False)
