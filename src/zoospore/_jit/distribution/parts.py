"""Makes a trace of the whole model into one of this rank's part, if anything about it is split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch

from zoospore._core.collector import collector_paused
from zoospore._core.holder import Holder
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._distributed import groups, layouts, settings
from zoospore._distributed.annotations import ANNOTATE, PICK
from zoospore._distributed.layouts import Spec, Split
from zoospore._eager.operators.comm.sharding import is_wanted
from zoospore._eager.tensor.parameter import Parameter
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, TensorType, Value
from zoospore._graph.partition import batches, costs
from zoospore._graph.partition.planning import Choice, Problem, Solution, all_axes, solve
from zoospore._graph.partition.preparation import prepared
from zoospore._graph.partition.propagation import whole
from zoospore._graph.partition.rules import rule_of
from zoospore._graph.partition.search import best_choice
from zoospore._graph.runtime.cutting import finds_sizes
from zoospore._graph.sizes.assumptions import Assumptions
from zoospore._jit import composites
from zoospore._jit.distribution import reports, strategy_files
from zoospore._jit.distribution.adoption import Held, adopt
from zoospore._jit.distribution.refusals import refuse
from zoospore._jit.frontend.tracer import Failure, Trace

#: By their position among the leaves: the arguments that are slices, each with its own type.
Given = Mapping[int, tuple[Split, TensorType]]
#: Up to this many nodes, a search runs all passes on each candidate.
_MOST_COMPILED = 3000


def held_by(trace: Trace, graph: Graph, holders: Sequence[Holder]) -> Held:
    captured = [[holders[at] for at in positions] for positions in trace.captures]
    return dict(zip(graph.inputs[len(trace.arguments) :], captured, strict=True))


def parameters_in(held: Held) -> dict[Value, Parameter]:
    firsts = {
        value: group[0] for value, group in held.items() if all(isinstance(h, Parameter) for h in group)
    }
    return {value: first for value, first in firsts.items() if isinstance(first, Parameter)}


def is_annotated(graph: Graph) -> bool:
    return any(node.op is ANNOTATE for node in graph.nodes)


def _declared(held: Held) -> dict[Value, Split]:
    """A Parameter keeps the split that it has, or gets that of `Cell.shard` or of a strategy file."""
    found = {value: split for value, group in held.items() if (split := layouts.split_of(group[0]))}
    if not is_wanted():
        return found
    others = {value: each for value, each in parameters_in(held).items() if value not in found}
    ranks = settings.stage_size()
    loaded = strategy_files.loaded_splits(
        {each.name: value.type.shape for value, each in others.items()}, ranks
    )
    for value, parameter in others.items():
        if spec := layouts.specs_of([vars(parameter).get("_planned")], ranks)[0]:
            layouts.check_fit(value.type.shape, spec)
        split = Split(value.type.shape, spec) if spec else loaded.get(parameter.name)
        found |= {value: split} if split and any(split.spec) else {}
    return found


def _stages(declared: Mapping[Value, Split]) -> int:
    """Parameters that are on stages stay there, whatever the settings have become."""
    counts = {groups.place().size // len(split.stage) for split in declared.values() if split.stage}
    if len(counts := counts | ({settings.stages() if is_wanted() else 1} - {1})) > 1:
        raise ValueError(f"One graph has Parameters of pipelines with {sorted(counts)} stages.")
    stages = max(counts, default=1)
    ends = (axis.size * axis.stride for split in declared.values() for axes in split.spec for axis in axes)
    if max(ends, default=1) > groups.place().size // stages:
        raise ValueError(f"A Parameter that is split among all ranks cannot go on one of {stages} stages.")
    return stages


def _problem(
    trace: Trace, holders: Sequence[Holder], given: Given, results: Sequence[Spec] | None
) -> Problem:
    graph = prepared(composites.expand(trace.graph, lambda node: rule_of(node) is None), len(trace.written))
    held, count = held_by(trace, graph, holders), len(trace.layouts)
    weights, declared = parameters_in(held), _declared(held)
    arguments = {
        value: at for value, (at, number) in zip(graph.inputs, trace.arguments, strict=False) if not number
    }
    sliced = {value: given[at] for value, at in arguments.items() if at in given}
    if results is None:
        results = batches.followed_specs(graph, {value: split for value, (split, _) in sliced.items()}, count)
    trained = {value for value, each in weights.items() if each.requires_grad and each.parallel_optimizer}
    written, scheduler = (
        [graph.inputs[at] for at in trace.written],
        settings.get_auto_parallel_context("pipeline_scheduler"),
    )
    problem = Problem(
        graph,
        written,
        results,
        [*arguments],
        sliced,
        weights,
        declared,
        trained,
        _stages(declared),
        scheduler,
    )
    if not settings.reduces_gradients():
        return problem
    # Ranks that each do their own work need whole weights, unless one graph is all that they do with them.
    sharding = settings.optimizer_sharding()
    splits_weights = trace.trains and sharding is not None and sharding.level == 3
    kept = {
        value for value in trained if not (splits_weights or value in declared or _is_state(weights[value]))
    }
    return replace(problem, has_replicas=True, kept_whole=kept)


def _is_state(parameter: Parameter) -> bool:
    return bool(vars(parameter).get("_is_optimizer_state"))


def _written_here(trace: Trace, problem: Problem, solution: Solution) -> list[int]:
    splits = [solution.splits.get(value) for value in problem.written]
    return [at for at, split in zip(trace.written, splits, strict=True) if split is None or split.is_here]


def _choice(trace: Trace, problem: Problem) -> Choice:
    sharding = settings.optimizer_sharding() if is_wanted() or problem.has_replicas else None
    if not is_wanted():
        return Choice(sharding)
    is_told = is_annotated(problem.graph) or any(any(split.in_use) for split in problem.declared.values())
    if problem.weights and settings.searches():

        def cost_of(choice: Choice) -> costs.Cost:
            solution = solve(problem, choice, composites.expand_unsupported)
            graph = reports.with_writes(solution.graph, _written_here(trace, problem, solution))
            return (costs.predicted if len(problem.graph.nodes) <= _MOST_COMPILED else costs.estimated)(graph)

        return strategy_files.loaded_choice(problem.ranks) or best_choice(problem, is_told, cost_of)
    # Ranks that share a model would otherwise all do the same work.
    splits_batch = not (is_told or problem.given) and (sharding is not None or problem.stages > 1)
    return Choice(sharding, all_axes(problem) if splits_batch and trace.trains else None)


def _is_split(trace: Trace, held: Held, given: Given) -> bool:
    if given or _declared(held) or any(node.op in (ANNOTATE, PICK) for node in trace.graph.nodes):
        return True
    if settings.shards_replicas():
        weights, written = parameters_in(held), (trace.graph.inputs[at] for at in trace.written)
        return any(value in weights and _is_state(weights[value]) for value in written)
    wants_parts = (
        settings.stages() > 1 or settings.searches() or (trace.written and settings.optimizer_sharding())
    )
    return bool(is_wanted() and parameters_in(held) and wants_parts)


def _without_work(trace: Trace) -> Trace:
    """For a dry run: it reads and writes no Parameter, and its results are zeros."""
    builder = Builder()
    for value in trace.graph.inputs[: len(trace.arguments)]:
        builder.input(value.type)
    kinds = [value.type for value in trace.graph.outputs[: len(trace.layouts)]]
    zeros = partial(builder.emit, ops.aten.zeros.default)
    outputs = [zeros(kind.shape, dtype=kind.dtype, device=torch.device(kind.device)) for kind in kinds]
    return replace(trace, graph=builder.finish(outputs), captures=[], written=[])


def part_of(
    name: str,
    trace: Trace,
    holders: Sequence[Holder],
    adopting: bool,
    given: Given,
    results: Sequence[Spec] | None,
) -> Trace:
    """`results` says how to split those; by default they keep this rank's samples, if those can be told."""
    held = held_by(trace, trace.graph, holders)
    if not (_is_split(trace, held, given) or (groups.job.is_simulated and parameters_in(held))):
        return trace
    if finds_sizes(trace.graph):
        origin = next(node.origin for node in trace.graph.walk() if isinstance(node.op, ops.Measuring))
        refuse(name, Failure("a size depends on the values of a tensor", origin[:2]), "tensors are")
    with without_dispatch_modes(), torch.no_grad(), collector_paused():
        problem = _problem(trace, holders, given, results)
        solution = solve(problem, choice := _choice(trace, problem), composites.expand_unsupported)
        held, written = held_by(trace, problem.graph, holders), _written_here(trace, problem, solution)
        splits = {
            each.name: solution.splits.get(value) or Split(value.type.shape, whole(value))
            for value, each in parameters_in(held).items()
        }
        if adopting and not groups.job.is_simulated:
            adopt(held, solution.splits, from_first_rank=not problem.has_replicas)

    def plan() -> list[str]:
        with without_dispatch_modes(), torch.no_grad(), collector_paused(), Assumptions().active():
            cost = costs.predicted(reports.with_writes(solution.graph, written))
        return reports.describe(solution.graph, splits, choice, problem.stages, cost)

    wanted = [
        kind.contiguous(layouts.local_shape(kind.shape, spec)) if kind and any(spec) else kind
        for kind, spec in zip(trace.layouts, problem.results, strict=True)
    ]
    part = replace(trace, graph=solution.graph, layouts=wanted, written=written, distributed=True, plan=plan)
    if adopting:
        strategy_files.save_splits(splits, problem.ranks)
        if trace.trains:
            strategy_files.save_choice(choice)
    if adopting and groups.job.is_simulated:
        print(f"# Dry run of {name!r}", *plan(), sep="\n")
        return _without_work(part)
    return part
