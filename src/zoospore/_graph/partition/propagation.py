"""Decides how each value is split: forwards from the annotations, and back from there to the weights."""

from collections.abc import Collection, Hashable, Mapping

from zoospore._distributed.annotations import ANNOTATE, annotated_spec
from zoospore._distributed.layouts import Axes, Spec, count
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.partition.rules import rule_of
from zoospore._graph.rules.sharding import Labels, Sharding, shape_of

#: The axes that split each label of a rule.
Choice = dict[Hashable, Axes]


def whole(value: Value) -> Spec:
    return ((),) * len(shape_of(value))


def spec_for(labels: Labels, choice: Choice) -> Spec:
    return tuple(choice.get(label, ()) for label in labels)


def _choose(node: Node, rule: Sharding, offers: list[tuple[Labels, Spec]]) -> Choice:
    """Takes each offered split that divides its dimensions and agrees with those taken before."""
    choice: Choice = {}
    labelled = zip([*rule.operands, *rule.results], [*node.operands, *node.outputs], strict=True)
    sizes = [pair for labels, value in labelled for pair in zip(labels, shape_of(value), strict=False)]
    for labels, spec in offers:
        for label, axes in zip(labels, spec, strict=True):
            if not axes or label is None or label in choice:
                continue
            free = all(a.is_independent_of(b) for a in axes for taken in choice.values() for b in taken)
            if free and all(size % count(axes) == 0 for other, size in sizes if other == label):
                choice[label] = axes
    return choice


def choice_giving(node: Node, rule: Sharding, result: Value, wanted: Spec) -> Choice:
    """The splits that bring one result closest to `wanted`."""
    return _choose(node, rule, [(rule.results[node.outputs.index(result)], wanted)])


def choose(node: Node, rule: Sharding, specs: Mapping[Value, Spec]) -> Choice:
    """The operands stay as they are where they can; the largest comes first."""
    if node.op is ANNOTATE:
        return dict(enumerate(annotated_spec(node.args[1], len(rule.results[0]))))
    pairs = sorted(zip(rule.operands, node.operands, strict=True), key=lambda pair: -pair[1].type.numel)
    return _choose(node, rule, [(labels, specs[value]) for labels, value in pairs if value in specs])


def plan_inputs(graph: Graph, fixed: Mapping[Value, Spec], free: Collection[Value]) -> dict[Value, Spec]:
    """How the inputs are split. One that is `free` keeps the first slice that an operator wants of it."""
    specs, planned, asked = dict(fixed), dict(fixed), set[Value]()

    def ask(value: Value, wanted: Spec) -> None:
        pending = [(value, wanted)]
        while pending:
            value, wanted = pending.pop()
            if not any(wanted) or value in specs or value in asked:
                continue
            asked.add(value)
            if value in free:
                specs[value] = planned[value] = wanted
            elif (node := value.node) and node.op is not ANNOTATE and (rule := rule_of(node)):
                choice = choice_giving(node, rule, value, wanted)
                pairs = zip(node.operands, rule.operands, strict=True)
                pending += [(operand, spec_for(labels, choice)) for operand, labels in pairs]

    for node in graph.nodes:
        if (rule := rule_of(node)) is not None:
            choice = choose(node, rule, specs)
            for operand, labels in zip(node.operands, rule.operands, strict=True):
                ask(operand, spec_for(labels, choice))
            for result, labels in zip(node.outputs, rule.results, strict=True):
                if result.type and any(spec := spec_for(labels, choice)):
                    specs[result] = spec
    return planned
