"""Decides how each value is split: forwards from the annotations, and back from there to the weights."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from zoospore._distributed.annotations import ANNOTATE, LAST, PICK, annotated_spec
from zoospore._distributed.layouts import Axes, Spec
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.partition import digits
from zoospore._graph.partition.rules import rule_of, unsplit
from zoospore._graph.rules.sharding import Labels, Sharding, shape_of

#: The axes that split each label of a rule.
_Choice = dict[Hashable, Axes]


class Placement(NamedTuple):
    """How a node runs on slices."""

    rule: Sharding
    operands: Sequence[Spec]
    results: Sequence[Spec]
    #: For each result, the axes over which it is a partial sum.
    summed: Sequence[Axes]


def whole(value: Value) -> Spec:
    return ((),) * len(shape_of(value))


def _placed(rule: Sharding, choice: _Choice) -> Placement:
    operands, results = (
        [tuple(choice.get(label, ()) for label in labels) for labels in side] for side in rule[:2]
    )
    summed = [
        tuple(axis for label, axes in choice.items() if label not in labels for axis in axes if axis.stride)
        for labels in rule.results
    ]
    return Placement(rule, operands, results, summed)


def _chosen(node: Node, rule: Sharding, offers: Sequence[tuple[Labels, Spec]]) -> Placement:
    """Takes each offered split that divides its dimensions and agrees with those taken before."""
    choice: _Choice = {}
    labelled = zip([*rule.operands, *rule.results], [*node.operands, *node.outputs], strict=True)
    sizes = [pair for labels, value in labelled for pair in zip(labels, shape_of(value), strict=False)]
    for labels, spec in offers:
        for label, axes in zip(labels, digits.in_blocks(spec) if rule.shifted else spec, strict=True):
            if not axes or label is None or label in choice:
                continue
            free = all(a.is_independent_of(b) for a in axes for taken in choice.values() for b in taken)
            if free and all(digits.divides(axes, size) for other, size in sizes if other == label):
                choice[label] = axes
    return _placed(rule, choice)


def on_whole_operands(node: Node) -> Placement:
    return _placed(unsplit(node), {})


def giving(node: Node, result: Value, wanted: Spec) -> Placement:
    """That which brings one result closest to `wanted`."""
    if (rule := rule_of(node)) is None:
        return on_whole_operands(node)
    if node.op is ops.RESHAPE:
        after, before = digits.reshaped(shape_of(result), wanted, shape_of(node.args[0]))
        return Placement(rule, [before], [after], [()])
    return _chosen(node, rule, [(rule.results[node.outputs.index(result)], wanted)])


def following(node: Node, specs: Mapping[Value, Spec]) -> Placement:
    """The operands stay as they are where they can; the largest comes first."""
    if node.op is PICK:
        spec, rows = specs.get(node.args[0]) or whole(node.args[0]), shape_of(node.outputs[0])[0]
        picked = (spec[0] if digits.divides(spec[0], rows) else (), *spec[1:])
        return Placement(unsplit(node), [spec], [picked], [()])
    if (rule := rule_of(node)) is None:
        return on_whole_operands(node)
    if node.op is ANNOTATE:
        return _placed(rule, dict(enumerate(annotated_spec(node.args[1], len(rule.results[0])))))
    if node.op is ops.RESHAPE:
        x = node.args[0]
        before, after = digits.reshaped(shape_of(x), specs.get(x) or whole(x), shape_of(node.outputs[0]))
        return Placement(rule, [before], [after], [()])
    # A state leaves a micro-batch as it came.
    pairs = [*zip(rule.operands, node.operands, strict=True)][node.op is LAST :]
    pairs.sort(key=lambda pair: -pair[1].type.numel)
    return _chosen(node, rule, [(labels, specs[value]) for labels, value in pairs if value in specs])


#: Sees a node and the splits so far, before the node is placed. It may ask for a split of an operand.
Proposal = Callable[[Node, Mapping[Value, Spec]], tuple[Value, Spec] | None]


class Propagation:
    """The split of every value that has one. A `free` input keeps the first that an operator wants of it."""

    def __init__(
        self,
        graph: Graph,
        fixed: Mapping[Value, Spec],
        free: Collection[Value],
        propose: Proposal | None = None,
    ) -> None:
        self.specs, self._free, self._asked = dict(fixed), free, set[Value]()
        for node in graph.nodes:
            if propose and (proposed := propose(node, self.specs)):
                self._ask(*proposed)
                self.specs[proposed[0]] = proposed[1]
            placement = following(node, self.specs)
            for operand, spec in zip(node.operands, placement.operands, strict=True):
                self._ask(operand, spec)
            self.specs |= {
                v: spec for v, spec in zip(node.outputs, placement.results, strict=True) if any(spec)
            }

    def _ask(self, value: Value, wanted: Spec) -> None:
        pending = [(value, wanted)]
        while pending:
            value, wanted = pending.pop()
            if not any(wanted) or value in self.specs or value in self._asked:
                continue
            self._asked.add(value)
            if value in self._free:
                self.specs |= {value: spec} if any(spec := digits.in_blocks(wanted)) else {}
            elif (node := value.node) and node.op is not ANNOTATE:
                pending += zip(node.operands, giving(node, value, wanted).operands, strict=True)
