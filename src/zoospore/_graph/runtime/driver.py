"""Runs a graph with unknown sizes: its stages, and the direct nodes between them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import torch

from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph.backends import timing
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Op, Operator, TensorType, Value
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.ir.interpreter import run_control
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.lowering import drop_gradient_markers
from zoospore._graph.passes.pipeline import is_fusing
from zoospore._graph.runtime.cutting import cut, handed_over, needs_stages, with_attention_formed
from zoospore._graph.runtime.program import (
    Arenas,
    Datum,
    Description,
    Layouts,
    Printouts,
    Programs,
    Runnable,
    Source,
)
from zoospore._graph.runtime.stages import Stage
from zoospore._graph.sizes.assumptions import ERRORS, Assumptions, Values
from zoospore._graph.sizes.evaluation import Versions, evaluator
from zoospore._graph.sizes.expressions import Size, Unknown, hint, of_atom
from zoospore._graph.sizes.unknowns import unknowns_in

#: Stands for a stage where a graph is shown.
_STAGE = Operator("stage")
Sizes = dict[int | str, int]
Excuse = Callable[[Exception], str]


@dataclass(slots=True)
class _Call:
    values: Values
    #: Those values by their positions, and the unknown sizes that have been found by their names.
    sizes: Sizes
    printouts: Printouts
    #: Says why the call runs eagerly, after an error in compiling a stage.
    excuse: Excuse


_Step = Callable[[_Call, list[torch.Tensor]], Sequence[torch.Tensor]]


def _run_stage(
    stage: Stage, names: Sequence[int | str], call: _Call, operands: list[torch.Tensor]
) -> Sequence[torch.Tensor]:
    # A profiler has to hear each stage's own Cell.
    chosen = stage.model if timing.listener is None else stage
    try:
        program = chosen.at(call.values, [call.sizes[name] for name in names])
    except (ops.Abort, ArithmeticError) as error:
        raise ops.Abort(str(error)) from None
    except Exception as error:
        raise ops.Abort(call.excuse(error)) from None
    return program.run(operands, call.printouts)


def _noting_sizes(node: Node, step: _Step) -> _Step:
    """`step`, after which the unknown sizes of the node's results are known."""
    axes = [
        (at, axis, size.unknowns[0].args[0])
        for at, value in enumerate(node.outputs)
        for axis, size in enumerate(value.type.shape)
        if isinstance(size, Size) and size.unknowns and size is of_atom(size.unknowns[0])
    ]

    def run(call: _Call, operands: list[torch.Tensor]) -> Sequence[torch.Tensor]:
        results = step(call, operands)
        for at, axis, name in axes:
            call.sizes[name] = results[at].shape[axis]
        return results

    return run


def _measure(unknown: Unknown, call: _Call, operands: list[torch.Tensor]) -> Sequence[torch.Tensor]:
    name, least = unknown.args
    call.sizes[name] = size = int(operands[0])
    if size < least:
        raise ops.Abort("a size is negative")
    return operands


def _select(node: Node, call: _Call, operands: list[torch.Tensor]) -> Sequence[torch.Tensor]:
    began, results = timing.now(), _evaluated(node.op, operands, node.kwargs)
    if timing.listener is not None:
        timing.noter(replace(node, outputs=[Value(TensorType.of(each)) for each in results]))(began)
    return results


def _plain(node: Node) -> _Step:
    """For a view, a fill or an `assume`, whose operands come before its other arguments."""
    arguments = evaluator((node.args[len(node.operands) :], tuple(node.kwargs.items())))

    def run(call: _Call, operands: list[torch.Tensor]) -> Sequence[torch.Tensor]:
        args, kwargs = arguments(call.sizes)
        return _evaluated(node.op, (*operands, *args), dict(kwargs))

    return run


def _evaluated(op: Op, args: Sequence[object], kwargs: dict[str, object]) -> list[torch.Tensor]:
    try:
        results = evaluate(op, args, kwargs)
    except (*ERRORS, RuntimeError) as error:
        raise ops.Abort(str(error)) from None
    return results if isinstance(results, list) else [] if results is None else [results]


def _conformed(order: list[int], x: torch.Tensor) -> torch.Tensor:
    return x if x.permute(order).is_contiguous() else evaluate(ops.COPY, [x], {"order": order})


class _Plan:
    def __init__(self, graph: Graph, wanted: Layouts, arenas: Arenas, shared: dict[Hashable, Stage]) -> None:
        parts, self._outputs = cut(graph, wanted)
        self._inputs = graph.inputs
        self._parts = [Stage(part, arenas, shared) if isinstance(part, Graph) else part for part in parts]
        self._regions = {
            node: [_Plan(region, [None] * len(region.outputs), arenas, shared) for region in node.regions]
            for node in parts
            if isinstance(node, Node)
        }
        self._constants = {v: v.constant for n in self._regions for v in n.operands if v.constant is not None}
        #: Each step, what it takes and gives, and what it is the last to take.
        self._steps: list[tuple[_Step, list[Value], list[Value], set[Value]]] = []
        needed = set(self._outputs)
        for part in reversed(self._parts):
            takes, gives = _ends(part)
            self._steps.append((self._step(part), takes, gives, {*takes, *gives} - needed))
            needed.difference_update(gives)
            needed.update(takes)
        self._steps.reverse()

    def _step(self, part: Stage | Node) -> _Step:
        if isinstance(part, Stage):
            return partial(_run_stage, part, [unknown.args[0] for unknown in part.unknowns])
        if part.op is ops.MEASURE:
            return partial(_measure, *part.kwargs["size"].unknowns)
        if isinstance(part.op, ops.Measuring):
            return _noting_sizes(part, partial(_select, part))
        if not part.regions:
            return _plain(part)
        plans, stacks = self._regions[part], part.outputs[part.kwargs.get("carries", len(part.outputs)) :]
        entries = evaluator([value.type.contiguous((0, *value.type.shape[1:])) for value in stacks])

        def run(call: _Call, operands: list[torch.Tensor]) -> Sequence[torch.Tensor]:
            regions = [lambda *given, plan=plan: plan.run(call, given) for plan in plans]
            kinds = [value.type for value in part.outputs[: len(part.outputs) - len(stacks)]]
            return run_control(part, kinds + entries(call.sizes), regions, operands)

        return _noting_sizes(part, run)

    def run(self, call: _Call, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        known = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for step, takes, gives, spent in self._steps:
            known.update(zip(gives, step(call, [known[value] for value in takes]), strict=True))
            for value in spent:
                del known[value]
        return [known[value] for value in self._outputs]

    def shown(self, values: Values, calls: list[Node]) -> Graph:
        """With each stage as it is compiled for ordinary sizes. The library's nodes join `calls`."""
        nodes = []
        for part in self._parts:
            if isinstance(part, Node):
                regions = tuple(plan.shown(values, calls) for plan in self._regions[part])
                nodes.append(replace(part, regions=regions))
                calls += [part] if part.op in (ops.NONZERO, ops.DISTINCT) else []
                continue
            graph, (takes, gives) = part.graph, _ends(part)
            with suppress(ops.Abort):
                graph, more, _ = part.model.at(values, [*map(hint, map(of_atom, part.unknowns))]).described()
                calls += more
            nodes.append(Node(_STAGE, tuple(takes), {}, gives, part.graph.nodes[-1].origin, regions=(graph,)))
        return Graph(self._inputs, nodes, self._outputs)


def _ends(part: Stage | Node) -> tuple[list[Value], list[Value]]:
    return (
        (part.graph.inputs, part.graph.outputs) if isinstance(part, Stage) else (part.operands, part.outputs)
    )


class _Whole:
    def __init__(self, source: Source, layouts: Layouts | None, arenas: Arenas) -> None:
        graph = source()
        with without_dispatch_modes(), torch.no_grad():
            graph = drop_gradient_markers(graph)
            graph = remove_dead(with_attention_formed(graph) if is_fusing() else graph, keeps_errors=True)
            wanted = [*(layouts or ()), *(value.type for value in graph.outputs[len(layouts or ()) :])]
            self.plan = _Plan(graph, wanted, arenas, {})
        self.effects = graph.effects
        #: The caller cannot lay out the inputs whose sizes it does not know.
        self.orders = [
            (at, handed_over(value).order) for at, value in enumerate(graph.inputs) if unknowns_in(value.type)
        ]


class Staged(Runnable):
    def __init__(self, whole: _Whole, values: Values, excuse: Excuse) -> None:
        self._whole, self._values, self._excuse = whole, values, excuse

    @property
    def effects(self) -> Effect:
        return self._whole.effects

    def described(self) -> Description:
        calls: list[Node] = []
        with Assumptions(self._values).active():
            return Description(self._whole.plan.shown(self._values, calls), calls, None)

    def run(self, inputs: Sequence[Datum], printouts: Printouts) -> list[Datum]:
        # No step looks at a number but the stage that takes it.
        given = cast(list[torch.Tensor], list(inputs))
        for at, order in self._whole.orders:
            given[at] = _conformed(order, given[at])
        call = _Call(self._values, cast(Sizes, dict(enumerate(self._values))), printouts, self._excuse)
        return cast(list[Datum], self._whole.plan.run(call, given))


class StagedPrograms:
    """What `Programs` is to a graph without unknown sizes."""

    def __init__(self, source: Source, layouts: Layouts | None, arenas: Arenas, excuse: Excuse) -> None:
        self._versions, self._excuse = Versions(partial(_Whole, source, layouts, arenas)), excuse

    def at(self, values: Values) -> Staged:
        try:
            return Staged(self._versions.at(values), values, self._excuse)
        except GraphBreak as error:
            raise NotImplementedError(error.reason) from None


def programs_of(
    graph: Graph, source: Source, layouts: Layouts | None, arenas: Arenas, excuse: Excuse
) -> Programs | StagedPrograms:
    """`source` makes the graph to compile from `graph`."""
    if needs_stages(graph):
        return StagedPrograms(source, layouts, arenas, excuse)
    return Programs(source, layouts, arenas, lineage=graph.lineage)
