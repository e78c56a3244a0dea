"""From the graph of the whole model to that of this rank: the steps, in order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zoospore._distributed import groups, layouts
from zoospore._distributed.layouts import Axes, Spec, Split
from zoospore._distributed.settings import OptimizerSharding
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value
from zoospore._graph.partition import digits, updates
from zoospore._graph.partition.buckets import in_buckets
from zoospore._graph.partition.partition import Plan, partition
from zoospore._graph.partition.pipeline import stage_of
from zoospore._graph.partition.propagation import Propagation, whole
from zoospore._graph.partition.regathering import regathered
from zoospore._graph.partition.stages import Stages, homes_of

_PRODUCT = ops.aten.mm.default
_CONVERSIONS = (ops.PERMUTE, ops.RESHAPE, ops.BARRIER, ops.aten._to_copy.default)


@dataclass(frozen=True)
class Problem:
    """A prepared graph, whose last outputs are the new values of `written`, and facts about its inputs."""

    graph: Graph
    written: Sequence[Value]
    #: How the other outputs are to be split.
    results: Sequence[Spec]
    #: The arguments that are tensors; and, of those that arrive in slices, the split and the slice's type.
    arguments: Sequence[Value]
    given: Mapping[Value, tuple[Split, TensorType]]
    #: The Parameters; those whose split is settled; and those that the optimizer may split further.
    weights: Collection[Value]
    declared: Mapping[Value, Split]
    trained: Collection[Value]
    stages: int = 1
    scheduler: str = "1f1b"
    #: Whether each rank has arguments of its own. Then those of `trained` that are `kept_whole` are only
    #: updated in slices, and no other Parameter is split.
    has_replicas: bool = False
    kept_whole: Collection[Value] = ()

    @property
    def ranks(self) -> int:
        """Those of one stage."""
        return groups.place().size // self.stages


class Choice(NamedTuple):
    """What the annotations leave open."""

    sharding: OptimizerSharding | None
    #: What splits the first axis of the arguments. None leaves them as they arrive.
    batch: Axes | None = None
    #: What splits the products with weights: one by its columns, and so the next by its terms.
    model: Axes = ()


class Solution(NamedTuple):
    #: Its last outputs are the new values of those of `written` that this rank's stage has.
    graph: Graph
    splits: dict[Value, Split]


def _weight_behind(value: Value, weights: Collection[Value]) -> bool:
    while value.node is not None and value.node.op in _CONVERSIONS:
        value = value.node.args[0]
    return value in weights


def _by_columns(
    axes: Axes, weights: Collection[Value]
) -> Callable[[Node, Mapping[Value, Spec]], tuple[Value, Spec] | None]:
    def propose(node: Node, specs: Mapping[Value, Spec]) -> tuple[Value, Spec] | None:
        if (
            node.op is not _PRODUCT
            or (factor := node.args[1]) in specs
            or not _weight_behind(factor, weights)
        ):
            return None
        is_free = all(axis not in axes for each in specs.get(node.args[0], ()) for axis in each)
        return (factor, ((), axes)) if is_free and digits.divides(axes, factor.type.shape[1]) else None

    return propose


def _offered_arguments(problem: Problem, batch: Axes | None) -> dict[Value, Spec]:
    offered = {value: split.spec for value, (split, _) in problem.given.items()}
    for value in problem.arguments if batch is not None else ():
        if (shape := value.type.shape) and digits.divides(batch or (), shape[0]):
            offered[value] = (batch or (), *whole(value)[1:])
    return offered


def _splits(problem: Problem, choice: Choice, arguments: Mapping[Value, Spec]) -> dict[Value, Split]:
    """Those in which the Parameters are updated, whatever their stages."""
    splits, free = dict(problem.declared), set(problem.weights).difference(problem.declared)
    if not problem.has_replicas:
        fixed = {**arguments, **{value: split.in_use for value, split in splits.items() if any(split.in_use)}}
        propose = _by_columns(choice.model, free) if choice.model else None
        found = Propagation(problem.graph, fixed, free, propose).specs
        splits |= {
            value: Split(value.type.shape, found[value])
            for value in problem.graph.inputs
            if value in free and value in found
        }
    for value in problem.written if choice.sharding else ():
        if value in problem.trained and choice.sharding:
            split = splits.get(value) or Split(value.type.shape, whole(value))
            if (
                split := updates.split_further(split, value.type, choice.sharding, problem.ranks)
            ).optimizer_axes:
                splits[value] = split
    return splits


def _partitioned(problem: Problem, choice: Choice) -> Solution:
    graph, arguments = problem.graph, _offered_arguments(problem, choice.batch)
    splits = _splits(problem, choice, arguments)
    news = dict(zip(problem.written, graph.outputs[len(problem.results) :], strict=True))
    sliced = {
        news[value]: split.spec for value, split in splits.items() if value in news and split.optimizer_axes
    }
    splits = {value: split for value, split in splits.items() if value not in problem.kept_whole}
    stored = {value: split.spec for value, split in splits.items()}
    others = {news[value]: stored.get(value) or whole(value) for value in news if value in problem.trained}
    level = choice.sharding.level if choice.sharding else 1
    plan = Plan(
        stored | {value: split.spec for value, (split, _) in problem.given.items()},
        arguments | {value: split.in_use for value, split in splits.items()},
        {value: kind for value, (_, kind) in problem.given.items()},
        updates.plan_updates(graph, sliced, others),
        scatters_early=level > 1,
        has_replicas=problem.has_replicas,
    )
    local = partition(graph, plan, [*problem.results, *(stored.get(value) or whole(value) for value in news)])
    pairs = zip(graph.inputs, local.inputs, strict=True)
    gathered = {own for value, own in pairs if value in splits and splits[value].optimizer_axes}
    # A graph that only evaluates has no use for a weight once it has passed it.
    return Solution(regathered(local, gathered) if gathered and (level == 3 or not news) else local, splits)


def solve(problem: Problem, choice: Choice, expand: Callable[[Graph], Graph]) -> Solution:
    """`expand` replaces what no back end can run. It comes before the graph is cut into tasks."""
    local, splits = _partitioned(problem, choice)
    local = expand(local)
    own, size = dict(zip(problem.graph.inputs, local.inputs, strict=True)), problem.ranks
    written, homes = [own[value] for value in problem.written], dict[Value, int]()
    if problem.stages > 1:
        fixed = {own[value]: split.stage.start // size for value, split in splits.items() if split.stage}
        # A single number, such as the step's, is wanted everywhere.
        movable = {own[value] for value in problem.weights if value.type.numel > 1}.difference(fixed)
        homes = homes_of(local, problem.stages, fixed, movable, set(written))
        for value in (value for value in problem.graph.inputs if own[value] in homes):
            split, first = (
                splits.get(value) or Split(value.type.shape, whole(value)),
                homes[own[value]] * size,
            )
            splits[value] = split._replace(stage=range(first, first + size))
    cut = stage_of(local, Stages(local, problem.stages, homes), written, problem.scheduler)
    return Solution(in_buckets(cut), splits)


def all_axes(problem: Problem) -> Axes:
    return layouts.axes_of([problem.ranks])[0]
