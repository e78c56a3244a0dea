"""Which pipeline stage runs each node, and holds each Parameter.

A node with a mark runs there, and any other with its largest operand. What follows from no one stage's
Parameters, such as a mask or the learning rate, is *free*: each stage that needs it computes it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from zoospore._distributed.annotations import OF_MICRO_BATCHES
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Value
from zoospore._graph.operators.exchanges import Exchange
from zoospore._graph.passes.boundary import base_of


def reads(node: Node) -> list[Value]:
    """The memory that its operands lie in. A view belongs to no stage, and is taken where it is used."""
    return [*dict.fromkeys(base for base in map(base_of, node.operands) if base.constant is None)]


def is_for_all_ranks(node: Node) -> bool:
    """A collective of the program's own, in which every stage takes part."""
    return Effect.COLLECTIVE in node.effects and not isinstance(node.op, Exchange)


class Stages:
    """`homes` are the stages of the inputs that only one holds. `of` has all that is not free."""

    def __init__(self, graph: Graph, count: int, homes: Mapping[Value, int]) -> None:
        self.count, self.of = count, dict[Node | Value, int](homes.items())
        self._position = {value: at for at, node in enumerate(graph.nodes) for value in node.outputs}
        for node in graph.nodes if homes else ():
            if node.op not in ops.VIEWS and (stage := self.chosen(node)) is not None:
                self.put(node, stage)

    def put(self, node: Node, stage: int) -> None:
        self.of.update(dict.fromkeys([node, *node.outputs], stage))

    def mark(self, node: Node) -> int | None:
        stage = None if node.op in OF_MICRO_BATCHES else node.origin.stage
        if stage is not None and not 0 <= stage < self.count:
            raise ValueError(
                f"The pipeline_stage of {node.origin.cell!r} is {stage}, but there are {self.count} stages."
            )
        return stage

    def chosen(self, node: Node) -> int | None:
        if is_for_all_ranks(node) or not (placed := [value for value in reads(node) if value in self.of]):
            return None
        if (mark := self.mark(node)) is not None:
            return mark
        return self.of[max(placed, key=lambda value: (value.type.numel, self._position.get(value, -1)))]


def homes_of(
    graph: Graph,
    count: int,
    fixed: Mapping[Value, int],
    movable: Collection[Value],
    written: Collection[Value],
) -> dict[Value, int]:
    """`fixed`, and the first stage that uses each `movable` input. Several may keep one that none writes."""
    stages, users = Stages(Graph([], graph.nodes, []), count, {}), defaultdict[Value, list[int]](list)
    stages.of.update(fixed.items())
    #: The free values that follow from a movable input.
    loose = set(movable)
    for node in graph.nodes:
        if node.op in ops.VIEWS:
            continue
        pending, stage = [value for value in reads(node) if value in loose], stages.chosen(node)
        stage = stages.mark(node) if stage is None and pending else stage
        if stage is None:
            loose.update(node.outputs if pending else ())
            continue
        stages.put(node, stage)
        while pending:
            if stage not in users[value := pending.pop()]:
                users[value].append(stage)
                pending += [each for each in reads(value.node) if each in loose] if value.node else []
    found = {value: users[value] for value in movable if users[value]}
    return {**fixed, **{value: by[0] for value, by in found.items() if len(by) == 1 or value in written}}
