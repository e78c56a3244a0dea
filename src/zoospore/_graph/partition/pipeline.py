"""Cuts out of one rank's graph what its stage runs, with the messages between the stages."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import torch

from zoospore._distributed import groups, transport
from zoospore._distributed.annotations import PICK
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.operators.exchanges import RECEIVE, SEND
from zoospore._graph.partition.driver import LOOP, Driver
from zoospore._graph.partition.links import Links, add_node, value_in
from zoospore._graph.partition.micro_batches import Task, has_effect, of_one_micro_batch, tasks_of
from zoospore._graph.partition.stages import Stages, reads
from zoospore._graph.passes.boundary import base_of


def _around_the_loop(graph: Graph, repeated: Collection[Node]) -> tuple[list[Node], list[Node]]:
    """The nodes before it, which are as few as can be, and those after it. Views are left out."""
    first = next((at for at, node in enumerate(graph.nodes) if node in repeated), len(graph.nodes))
    early = {node for node in graph.nodes[:first] if has_effect(node) or not repeated}
    for node in reversed(graph.nodes):
        if node in early or node in repeated:
            early.update(value.node for value in node.operands if value.node and value.node not in repeated)
    others = [node for node in graph.nodes if node not in repeated and node.op not in ops.VIEWS]
    return [node for node in others if node in early], [node for node in others if node not in early]


def _sums_over_stages(node: Node, size: int) -> bool:
    """A program sums over the stages to hand round what only one of them has. The others add nothing."""
    if node.op is not transport.all_reduce or node.args[1] != "sum":
        return False
    return len({rank // size for rank in groups.find("all_reduce", node.args[2]).ranks}) > 1


class _Cut:
    def __init__(self, graph: Graph, stages: Stages) -> None:
        self._stages, self._links, self.builder = stages, Links(stages.count), Builder()
        self.known: dict[Value, Value] = {}
        #: The stages that need each value, and those that run each node.
        self.needs, self._runs = defaultdict[Value, set[int]](set), dict[Node, set[int]]()
        for value in graph.inputs:
            kind = value.type if self.is_here(value) else value.type.contiguous([0])
            self.known[value] = self.builder.input(kind)

    def is_here(self, value: Value) -> bool:
        return self._stages.of.get(value, self._links.stage) == self._links.stage

    def _is_share(self, node: Node) -> bool:
        size = groups.place().size // self._stages.count
        return _sums_over_stages(node, size) and base_of(node.args[0]) in self._stages.of

    def want(self, nodes: Sequence[Node]) -> None:
        """Works back from what is needed after these nodes to what is needed before them."""
        for node in reversed(nodes):
            if node in self._stages.of:
                runs = {self._stages.of[node]}
            elif has_effect(node):
                runs = set(range(self._stages.count))
            else:
                runs = set[int]().union(*(self.needs[value] for value in node.outputs))
            self._runs[node] = runs
            for value in () if self._is_share(node) else reads(node):
                self.needs[value] |= runs

    def deliver(self, values: Sequence[Value]) -> None:
        """Every stage comes to this at the same point of the whole graph, so none waits in vain."""
        for value in values:
            home = self._stages.of.get(value)
            for stage in () if home is None else sorted(self.needs[value] - {home}):
                assert home is not None
                if (link := self._links.between(home, stage)) and home == self._links.stage:
                    self.builder.emit(SEND, self.builder.contiguous(self.known[value]), group=link)
                elif link:
                    self.known[value] = self.builder.emit(RECEIVE, group=link, kind=value.type.contiguous())

    def add(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            self.builder.origin = node.origin
            if self._is_share(node) and not self.is_here(base_of(node.args[0])):
                kind = node.args[0].type
                place = torch.device(kind.device)
                zeros = self.builder.emit(ops.aten.zeros.default, kind.shape, dtype=kind.dtype, device=place)
                self.known[node.outputs[0]] = self.builder.emit(node.op, zeros, *node.args[1:])
            elif self._links.stage in self._runs[node]:
                add_node(self.builder, node, self.known)
            self.deliver(node.outputs)

    def add_loop(self, tasks: Sequence[Task], count: int, scheduler: str) -> None:
        driver = Driver(tasks, count, scheduler, self._links)
        results = self.builder.emit(LOOP, *(self.known[value] for value in driver.operands), driver=driver)
        self.known.update(zip(driver.results, results, strict=True))
        self.deliver([node.outputs[0] for task in tasks for node in task.exits])


def stage_of(graph: Graph, stages: Stages, written: Sequence[Value], scheduler: str) -> Graph:
    """The last outputs are the new values of the `written` inputs; those that are not here are left out.

    The other outputs go to all stages. An input that is not here is empty.
    """
    repeated = of_one_micro_batch(graph)
    before, after = _around_the_loop(graph, repeated)
    tasks, cut = tasks_of(graph, repeated, stages) if repeated else [], _Cut(graph, stages)
    homes = [None] * (len(graph.outputs) - len(written)) + [stages.of.get(value) for value in written]
    for value, home in zip(graph.outputs, homes, strict=True):
        cut.needs[base_of(value)].update(range(stages.count) if home is None else [home])
    cut.want(after)
    for task in tasks:
        for value in task.outer:
            cut.needs[value].add(task.stage)
    cut.want(before)
    cut.deliver(graph.inputs)
    cut.add(before)
    if tasks:
        cut.add_loop(tasks, next(node.args[1] for node in repeated if node.op is PICK), scheduler)
    cut.add(after)
    kept = [
        value
        for value, home in zip(graph.outputs, homes, strict=True)
        if home in (None, Links(stages.count).stage)
    ]
    return cut.builder.finish([value_in(cut.builder, value, cut.known) for value in kept])
