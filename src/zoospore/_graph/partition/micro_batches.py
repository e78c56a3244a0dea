"""Finds what a graph does for each micro-batch, and cuts that into a task for each visit to a stage."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from zoospore._distributed.annotations import CARRY, EACH, LAST, PICK, TOTAL, Irregular
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.operators.exchanges import Exchange
from zoospore._graph.partition.stages import Stages, is_for_all_ranks, reads

_ENTRIES, _EXITS = (PICK, EACH, CARRY), (TOTAL, LAST)


def of_one_micro_batch(graph: Graph) -> set[Node]:
    """The nodes, with those through which values enter and leave."""
    found, inner, late = set[Node](), set[Value](), set[Value]()
    for node in graph.nodes:
        if node.op in _ENTRIES or node.op in _EXITS or not inner.isdisjoint(node.operands):
            # One that needs a sum over all micro-batches could not start before the last has ended.
            if not late.isdisjoint(node.operands) or is_for_all_ranks(node):
                raise Irregular
            found.add(node)
            (late if node.op in _EXITS else inner).update(node.outputs)
        elif not late.isdisjoint(node.operands):
            late.update(node.outputs)
    if not inner.isdisjoint(graph.outputs) or (found and all(node.op is not PICK for node in found)):
        raise Irregular
    return found


def has_effect(node: Node) -> bool:
    """Whether it has to run even if nothing needs its results."""
    return node.effects.is_observable and not isinstance(node.op, Exchange)


@dataclass(eq=False)
class Task:
    stage: int
    #: In the graph's order, without views. A free node may be in several tasks.
    nodes: list[Node] = field(default_factory=list)
    #: What it takes from outside the loop, and from earlier tasks.
    outer: list[Value] = field(default_factory=list)
    takes: list[Value] = field(default_factory=list)
    #: What later tasks take from it.
    gives: list[Value] = field(default_factory=list)

    @property
    def exits(self) -> list[Node]:
        return [node for node in self.nodes if node.op in _EXITS]


def _chain(nodes: Iterable[Node], stages: Stages) -> tuple[list[Task], dict[Value, Task]]:
    """The tasks with the nodes that are not free, and the task that makes each value."""
    tasks, maker, carries = list[Task](), dict[Value, Task](), dict[Value, Node]()
    for node in nodes:
        if (stage := stages.of.get(node)) is None:
            continue
        if node.op in _ENTRIES:
            # It goes with its first user.
            carries[node.outputs[0]] = node
            continue
        task = maker.get(reads(node)[0]) if node.op in _EXITS and reads(node) else None
        if task is None or task.stage != stage:
            tasks += [] if tasks and tasks[-1].stage == stage else [Task(stage)]
            task = tasks[-1]
        for entry in [carries.pop(value) for value in reads(node) if value in carries]:
            task.nodes.append(entry)
            maker[entry.outputs[0]] = task
        if node.op is LAST and maker.get(node.args[1]) is not task:
            raise Irregular
        task.nodes.append(node)
        maker.update(dict.fromkeys(node.outputs, task))
    return tasks, maker


def tasks_of(graph: Graph, repeated: Collection[Node], stages: Stages) -> list[Task]:
    """In the order in which one micro-batch goes through them. Every stage has at least one."""
    nodes = [node for node in graph.nodes if node in repeated and node.op not in ops.VIEWS]
    position = {node: at for at, node in enumerate(nodes)}
    tasks, maker = _chain(nodes, stages)
    free = [node for node in nodes if node not in stages.of]
    roots = [node for node in free if node.op in _EXITS or has_effect(node)]
    last_of = {node.args[1]: node for node in free if node.op is LAST}
    for stage in range(stages.count):
        if (first := next((task for task in tasks if task.stage == stage), None)) is None:
            tasks.append(first := Task(stage))
        first.nodes += roots
    for task in tasks:
        members, pending = set(task.nodes), list(task.nodes)
        while pending:
            node = pending.pop()
            # A free state is carried along by each task that reads it.
            more = [last_of[value] for value in node.outputs if value in last_of]
            more += [each for value in reads(node) if (each := value.node) in position and value not in maker]
            pending += (new := [each for each in more if each and each not in members])
            members.update(new)
        task.nodes = sorted(members, key=position.__getitem__)
        operands = dict.fromkeys(value for node in task.nodes for value in reads(node))
        task.outer = [value for value in operands if value.node not in position]
        task.takes = [value for value in operands if maker.get(value, task) is not task]
        for value in task.takes:
            maker[value].gives += [] if value in maker[value].gives else [value]
    return tasks
