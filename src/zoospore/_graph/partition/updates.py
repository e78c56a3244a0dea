"""The parallel optimizer: ranks that would hold copies of a weight each keep, and update, a part of it."""

from collections.abc import Mapping
from typing import NamedTuple

from zoospore._distributed import groups, layouts
from zoospore._distributed.layouts import Spec, Split
from zoospore._distributed.settings import OptimizerSharding
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value
from zoospore._graph.partition.propagation import Choice, choice_giving, spec_for
from zoospore._graph.partition.rules import rule_of


class Updates(NamedTuple):
    #: The nodes that follow their result rather than their operands.
    choices: dict[Node, Choice]
    #: The part of a value that an update needs.
    wanted: dict[Value, Spec]


def split_further(split: Split, kind: TensorType, sharding: OptimizerSharding) -> Split:
    """Divides each slice again, along the first dimension that allows it, among the ranks that hold it."""
    if split.optimizer_axes or kind.numel * kind.dtype.itemsize < sharding.least_bytes:
        return split
    axes = layouts.innermost(layouts.unused_axes(split.spec, groups.place().size), sharding.group_size)
    for dim, size in enumerate(layouts.local_shape(split.shape, split.spec)):
        if size % layouts.count(axes) == 0:
            spec = (*split.spec[:dim], split.spec[dim] + axes, *split.spec[dim + 1 :])
            return Split(split.shape, spec, axes)
    return split


def plan_updates(graph: Graph, results: Mapping[Value, Spec]) -> Updates:
    """Has each rank update only its slices of the Parameters, back to the sums that give the gradients."""
    wanted, choices = dict(results), {}
    for node in reversed(graph.nodes):
        if len(node.outputs) != 1 or node.outputs[0] not in wanted or (rule := rule_of(node)) is None:
            continue
        if {label for labels in rule.operands for label in labels} <= {None, *rule.results[0]}:
            choices[node] = choice = choice_giving(node, rule, node.outputs[0], wanted[node.outputs[0]])
            for operand, labels in zip(node.operands, rule.operands, strict=True):
                if any(spec := spec_for(labels, choice)):
                    wanted.setdefault(operand, spec)
    return Updates(choices, wanted)
