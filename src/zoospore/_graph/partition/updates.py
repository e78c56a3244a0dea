"""The parallel optimizer: ranks that would hold copies of a weight each keep, and update, a part of it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from zoospore._distributed import layouts
from zoospore._distributed.layouts import Spec, Split
from zoospore._distributed.settings import OptimizerSharding
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value
from zoospore._graph.partition.propagation import Placement, giving
from zoospore._graph.partition.rules import rule_of, sums_over_an_axis


class Updates(NamedTuple):
    #: The nodes that follow their result rather than their operands.
    placements: dict[Node, Placement]
    #: The part of a value that an update needs.
    wanted: dict[Value, Spec]
    #: Those of them that belong to an update in slices.
    sliced: Collection[Value]


def split_further(split: Split, kind: TensorType, sharding: OptimizerSharding, ranks: int) -> Split:
    """Divides each slice again, along the first dimension that allows it, among the ranks that hold it."""
    if split.optimizer_axes or kind.numel * kind.dtype.itemsize < sharding.least_bytes:
        return split
    axes = layouts.innermost(layouts.unused_axes(split.spec, ranks), sharding.group_size)
    for dim, size in enumerate(layouts.local_shape(split.shape, split.spec)):
        if size % layouts.count(axes) == 0:
            spec = (*split.spec[:dim], split.spec[dim] + axes, *split.spec[dim + 1 :])
            return split._replace(spec=spec, optimizer_axes=axes)
    return split


def _traced_back(graph: Graph, results: Mapping[Value, Spec]) -> Updates:
    wanted, placements = dict(results), {}
    for node in reversed(graph.nodes):
        if len(node.outputs) != 1 or (result := node.outputs[0]) not in wanted:
            continue
        if rule_of(node) is not None and not sums_over_an_axis(node):
            placements[node] = placement = giving(node, result, wanted[result])
            for operand, spec in zip(node.operands, placement.operands, strict=True):
                if any(spec) or operand.type.numel == result.type.numel > 1:
                    wanted.setdefault(operand, spec)
    return Updates(placements, wanted, wanted.keys())


def plan_updates(graph: Graph, sliced: Mapping[Value, Spec], others: Mapping[Value, Spec]) -> Updates:
    """Has each rank update only its slices of the Parameters, back to the sums that give the gradients.

    Of the `others`, which are updated as they are used, it only finds the gradients.
    """
    in_slices = _traced_back(graph, sliced)
    return in_slices._replace(wanted=_traced_back(graph, others).wanted | in_slices.wanted)
