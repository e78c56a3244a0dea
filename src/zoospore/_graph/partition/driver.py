"""Runs one stage's tasks for all micro-batches, and passes their values to and from the other stages."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch

from zoospore._core import forks
from zoospore._distributed import exchanges
from zoospore._distributed.annotations import CARRY, EACH, LAST, PICK, TOTAL
from zoospore._distributed.exchanges import Wait
from zoospore._graph.backends.library import conform
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Effect, Graph, Node, Operator, TensorType, Value
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.ir.records import Record, define
from zoospore._graph.partition.buckets import in_buckets
from zoospore._graph.partition.links import Links, add_node, value_in
from zoospore._graph.partition.micro_batches import Task
from zoospore._graph.partition.timetable import jobs_in_order
from zoospore._graph.runtime.program import Arenas, Program, Programs


class Body(NamedTuple):
    """A task as a graph of its `outer` and `takes`, its pieces, and its states, which it writes."""

    graph: Graph
    picks: list[Node]
    #: The exits whose results it keeps up to date.
    states: list[Node]


def _body(task: Task, kinds: dict[Value, TensorType]) -> Body:
    builder, picks, states = Builder(), [node for node in task.nodes if node.op is PICK], task.exits
    known = {value: builder.input(kinds[value]) for value in (*task.outer, *task.takes)}
    known |= {node.outputs[0]: builder.input(node.outputs[0].type.contiguous()) for node in picks}
    held = {node: builder.input(node.outputs[0].type.contiguous()) for node in states}
    known |= {node.args[1]: state for node, state in held.items() if node.op is LAST}
    news = {}
    for node in task.nodes:
        if node.op in (TOTAL, LAST):
            builder.origin, new = node.origin, value_in(builder, node.args[0], known)
            news[held[node]] = builder.emit(ops.aten.add.Tensor, held[node], new) if node.op is TOTAL else new
        elif node.op in (EACH, CARRY):
            # A carry without an exit is one whose new value nothing needs.
            known.setdefault(node.outputs[0], value_in(builder, node.args[0], known))
        elif node.op is not PICK:
            add_node(builder, node, known)
    outputs = [known[value] for value in task.gives]
    for state, new in news.items():
        builder.emit(ops.WRITE, state, new)
    return Body(in_buckets(builder.finish(outputs)), picks, states)


class Step(NamedTuple):
    """What this stage does at one job's turn, which may be another stage's."""

    task: int
    batch: int
    #: The link of each value that it sends after its own job, or starts to receive at another's.
    messages: list[tuple[Value, str]]


class Driver:
    """A function from `operands` to `results`."""

    def __init__(self, tasks: Sequence[Task], count: int, scheduler: str, links: Links) -> None:
        self.tasks, self.count, self.width = tasks, count, links.count
        mine = [task for task in tasks if task.stage == links.stage]
        self.operands = [*dict.fromkeys(value for task in mine for value in task.outer)]
        self.results = [*dict.fromkeys(node.outputs[0] for task in mine for node in task.exits)]
        #: The types that values have on this stage.
        self.kinds = {value: value.type for value in self.operands}
        self.bodies: dict[int, Body] = {}
        #: How many of this stage's tasks take each value.
        self.takers = Counter(value for task in mine for value in task.takes)
        self.messages = messages = list[list[tuple[Value, str]]]()
        for at, task in enumerate(tasks):
            takers = [
                (x, stage) for x in task.gives for stage in sorted({t.stage for t in tasks if x in t.takes})
            ]
            routes = [(x, links.between(task.stage, stage)) for x, stage in takers if stage != task.stage]
            messages.append([(value, link) for value, link in routes if link])
            self.kinds |= {value: value.type.contiguous() for value, _ in messages[-1]}
            if task in mine:
                self.bodies[at] = body = _body(task, self.kinds)
                made = (
                    value.type if value.type.is_dense else value.type.contiguous()
                    for value in body.graph.outputs
                )
                self.kinds.update(zip(task.gives, made, strict=True))
        jobs = jobs_in_order([task.stage for task in tasks], count, scheduler)
        self.steps = [Step(task, batch, messages[task]) for task, batch in jobs]

    def __repr__(self) -> str:
        return f"<{len(self.bodies)} of {len(self.tasks)} tasks, {self.count} micro-batches>"

    @forks.cached_property
    def _programs(self) -> dict[int, Program]:
        arenas: Arenas = []
        return {
            at: Programs(
                lambda graph=body.graph: graph,  # type: ignore[misc]
                [self.kinds[value] for value in self.tasks[at].gives],
                arenas,
            ).at(())
            for at, body in self.bodies.items()
        }

    def __call__(self, *operands: torch.Tensor) -> list[torch.Tensor]:
        return _Run(self, self._programs, operands).results()


class _Run:
    def __init__(
        self, driver: Driver, programs: dict[int, Program], operands: Sequence[torch.Tensor]
    ) -> None:
        self._driver, self._programs = driver, programs
        pairs = zip(driver.operands, operands, strict=True)
        self._outer = {value: conform(tensor, driver.kinds[value]) for value, tensor in pairs}
        self._states = {at: [*map(self._first_state, body.states)] for at, body in driver.bodies.items()}
        #: By value and micro-batch: the tensor, how many tasks have yet to take it, and the wait for it.
        self._held: dict[tuple[Value, int], torch.Tensor] = {}
        self._takers: dict[tuple[Value, int], int] = {}
        self._arriving: dict[tuple[Value, int], Wait] = {}
        #: The waits for what has been sent, which keep it in memory.
        self._leaving = defaultdict[tuple[Value, int], list[Wait]](list)

    def _whole(self, value: Value) -> torch.Tensor:
        """An operand of the loop, a view of one, or a constant."""
        if value in self._outer or value.constant is not None:
            return self._outer[value] if value.constant is None else value.constant
        assert value.node is not None
        view: torch.Tensor = evaluate(
            value.node.op, (self._whole(value.node.args[0]), *value.node.args[1:]), {}
        )
        return view

    def _first_state(self, exit: Node) -> torch.Tensor:
        kind = exit.outputs[0].type
        state = torch.zeros(kind.shape, dtype=kind.dtype, device=kind.device)
        return state if exit.op is TOTAL else state.copy_(self._whole(exit.args[1].node.args[0]))

    def _piece(self, pick: Node, batch: int) -> torch.Tensor:
        return conform(
            self._whole(pick.args[0]).chunk(self._driver.count)[batch], pick.outputs[0].type.contiguous()
        )

    def _hold(self, value: Value, batch: int, tensor: torch.Tensor) -> None:
        if takers := self._driver.takers[value]:
            self._held[value, batch], self._takers[value, batch] = tensor, takers

    def _take(self, value: Value, batch: int) -> torch.Tensor:
        if wait := self._arriving.pop(key := (value, batch), None):
            wait()
        self._takers[key] -= 1
        return self._held[key] if self._takers[key] else self._held.pop(key)

    def _work(self, at: int, batch: int, messages: Sequence[tuple[Value, str]]) -> None:
        task, body = self._driver.tasks[at], self._driver.bodies[at]
        inputs = [*(self._outer[value] for value in task.outer), *(self._take(x, batch) for x in task.takes)]
        inputs += [*(self._piece(pick, batch) for pick in body.picks), *self._states[at]]
        made = dict(zip(task.gives, self._programs[at](inputs), strict=True))
        for value, tensor in made.items():
            self._hold(value, batch, tensor)
        for value, link in messages:
            self._leaving[value, batch].append(exchanges.send(made[value].contiguous(), link))

    def results(self) -> list[torch.Tensor]:
        driver = self._driver
        for at, batch, messages in driver.steps:
            if at in driver.bodies:
                self._work(at, batch, messages)
                continue
            for value, link in messages:
                kind = driver.kinds[value]
                self._hold(value, batch, out := torch.empty(kind.shape, dtype=kind.dtype, device=kind.device))
                self._arriving[value, batch] = exchanges.receive(out, link)
            # By now the other stages have asked for what the micro-batches well before this one sent.
            for value in driver.tasks[at].takes:
                for wait in self._leaving.pop((value, batch - driver.width), ()):
                    wait()
        for waits in self._leaving.values():
            for wait in waits:
                wait()
        final = {
            node.outputs[0]: state
            for at, body in driver.bodies.items()
            for node, state in zip(body.states, self._states[at], strict=True)
        }
        return [final[value] for value in driver.results]


def _types(*_: TensorType, driver: Driver) -> list[TensorType]:
    return [value.type.contiguous() for value in driver.results]


#: `micro_batches(*operands, driver)` is one stage's part of the whole loop.
LOOP = Operator("micro_batches", lambda *operands, driver: driver(*operands), Effect.COLLECTIVE)
define(LOOP, Record(types=_types))
