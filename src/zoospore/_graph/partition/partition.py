"""Builds one rank's graph: each operator on slices, with collectives wherever the splits disagree."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from zoospore._distributed import groups, transport
from zoospore._distributed.annotations import ANNOTATE
from zoospore._distributed.layouts import Axes, Spec, Split, block_of, count, group_along, local_shape
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.partition.propagation import Choice, choice_giving, choose, spec_for, whole
from zoospore._graph.partition.rules import rule_of, unsplit
from zoospore._graph.partition.updates import Updates
from zoospore._graph.rules.expression import Expr
from zoospore._graph.rules.sharding import Sharding, shape_of

aten = ops.aten
#: Element-wise steps after a draw beyond this many take it whole, which bounds the recursion.
_MOST_DEFERRED = 64


class Plan(NamedTuple):
    """What is decided before a graph is partitioned."""

    #: How the inputs are stored. The others are whole.
    inputs: Mapping[Value, Split]
    #: The types of the slices among them that need not be row-major.
    kinds: Mapping[Value, TensorType]
    updates: Updates


class _Partition:
    def __init__(self, graph: Graph, plan: Plan) -> None:
        self.builder, self.updates = Builder(), plan.updates
        #: The split that each value offers to the operators that read it.
        self.specs = {value: split.in_use for value, split in plan.inputs.items()}
        #: The split in which it arrives, for an input; the optimizer's slices are gathered before use.
        self.stored = {value: split.spec for value, split in plan.inputs.items()}
        #: Partial results, and the axes over which they have yet to be summed or averaged.
        self.partial: dict[Value, tuple[Value, Axes, bool]] = {}
        #: This rank's part of each value, for every way in which it has been split so far.
        self.parts: dict[tuple[Value, Spec], Value] = {}
        #: Random bits and what follows from them alone, with the steps from the draw. They are computed
        #: when a part is asked for, and then only that part.
        self.deferred: dict[Value, int] = {}
        for value in graph.inputs:
            kind = value.type
            if value in self.stored:
                kind = plan.kinds.get(value) or kind.contiguous(local_shape(kind.shape, self.stored[value]))
            self.parts[value, self.spec(value)] = self.builder.input(kind)

    def spec(self, value: Value) -> Spec:
        return self.stored.get(value) or self.specs.get(value) or whole(value)

    def _gathered(self, part: Value, dim: int, axes: Axes) -> Value:
        stacked, shape = (
            self.builder.emit(transport.all_gather, part, group_along(axes)),
            list(part.type.shape),
        )
        order = [*range(1, dim + 1), 0, *range(dim + 1, len(shape) + 1)]
        shape[dim] *= count(axes)
        joined: Value = self.builder.emit(ops.RESHAPE, self.builder.emit(ops.PERMUTE, stacked, order), shape)
        return joined

    def _sliced(self, part: Value, dim: int, axes: Axes) -> Value:
        size = part.type.shape[dim] // count(axes)
        start = size * block_of(axes, groups.place().rank)
        block: Value = self.builder.emit(ops.SLICE, part, dim, start, start + size)
        return block

    def _scattered(self, part: Value, dim: int, axes: Axes) -> Value:
        """This rank's block of the sum over the ranks, for half the traffic of the whole sum."""
        shape, ones, emit = part.type.shape, [1] * count(axes), self.builder.emit
        blocks = emit(
            ops.RESHAPE, part, [*shape[:dim], len(ones), shape[dim] // len(ones), *shape[dim + 1 :]]
        )
        blocks = emit(ops.PERMUTE, blocks, [dim, *range(dim), *range(dim + 1, len(shape) + 1)])
        arrived = emit(transport.all_to_all, blocks, ones, ones, group_along(axes))
        total: Value = emit(aten.sum.dim_IntList, arrived, [0], dtype=part.type.dtype)
        return total

    def _complete(self, value: Value, wanted: Spec) -> None:
        """Joins partial results at their first use, which shows how much of them is needed."""
        part, axes, averages = self.partial.pop(value)
        spec, left = list(self.specs[value]), set(axes)
        for dim, (have, want) in enumerate(zip(spec, wanted, strict=True)):
            if want[: len(have)] == have and (further := want[len(have) :]) and left.issuperset(further):
                part, spec[dim], left = self._scattered(part, dim, further), want, left.difference(further)
        if left:
            part = self.builder.emit(transport.all_reduce, part, "sum", group_along(tuple(sorted(left))))
        self.specs[value] = tuple(spec)
        self.parts[value, tuple(spec)] = (
            self.builder.emit(aten.div.Tensor, part, count(axes)) if averages else part
        )

    def part(self, value: Value, wanted: Spec) -> Value:
        if value in self.partial:
            self._complete(value, wanted)
        if (value, wanted) not in self.parts and value in self.deferred and (node := value.node):
            rule = rule_of(node) or unsplit(node)
            choice = choice_giving(node, rule, value, wanted)
            if spec_for(rule.results[0], choice) != wanted:
                choice = {}
            [self.parts[value, spec_for(rule.results[0], choice)]] = self._local(node, rule, choice)
        if (value, wanted) not in self.parts:
            have = self.spec(value)
            part = value if value.constant is not None else self.parts[value, have]
            pairs = [zip(old, new, strict=False) for old, new in zip(have, wanted, strict=True)]
            common = [len([*itertools.takewhile(lambda pair: pair[0] == pair[1], each)]) for each in pairs]
            for change, spec in ((self._gathered, have), (self._sliced, wanted)):
                for dim, axes in enumerate(spec):
                    part = change(part, dim, axes[common[dim] :]) if axes[common[dim] :] else part
            self.parts[value, wanted] = part
        return self.parts[value, wanted]

    def _local(self, node: Node, rule: Sharding, choice: Choice) -> Sequence[Value]:
        """This rank's part of each result."""
        pairs = zip(node.operands, rule.operands, strict=True)
        operands = iter([self.part(value, spec_for(labels, choice)) for value, labels in pairs])
        args, kwargs = substitute((list(node.args), node.kwargs), lambda _: next(operands))
        if rule.shape_at is not None:
            args[rule.shape_at] = list(
                local_shape(shape_of(node.outputs[0]), spec_for(rule.results[0], choice))
            )
        if isinstance(node.op, ops.Reduction):
            # A slice may have a single term left.
            return [Expr(self.builder, args[0]).reduce(node.op.name, kwargs["axes"]).value]
        return args[:1] if node.op is ANNOTATE else self.builder.repeat(node, args, kwargs, node.regions)

    def _steps_from_draw(self, node: Node) -> int:
        """Zero unless the node is a draw, or is element-wise on nothing but draws and constants."""
        if node.op is ops.THREEFRY:
            return 1
        steps = [self.deferred.get(value, 0) for value in node.operands if value.constant is None]
        if not (steps and all(steps)) or len(node.outputs) != 1:
            return 0
        is_pointwise = torch.Tag.pointwise in getattr(node.op, "tags", ())
        return max(steps) + 1 if is_pointwise or node.op is aten._to_copy.default else 0

    def add(self, node: Node) -> None:
        if 0 < (steps := self._steps_from_draw(node)) <= _MOST_DEFERRED:
            self.deferred[node.outputs[0]] = steps
            return
        self.builder.origin = node.origin
        rule = rule_of(node) or unsplit(node)
        choice = self.updates.choices.get(node) or choose(node, rule, self.specs)
        results = self._local(node, rule, choice)
        for value, labels, part in zip(node.outputs, rule.results, results, strict=True):
            if value.type:
                summed = tuple(axis for label, axes in choice.items() if label not in labels for axis in axes)
                self.specs[value] = spec_for(labels, choice)
                if summed:
                    self.partial[value] = part, summed, rule.averages
                else:
                    self.parts[value, self.specs[value]] = part
                if summed and value in self.updates.wanted:
                    # At once, so that the whole gradients do not pile up until the update.
                    self._complete(value, self.updates.wanted[value])


def partition(graph: Graph, plan: Plan, outputs: Sequence[Spec]) -> Graph:
    """This rank's graph, whose inputs and outputs are split as given. Every rank has to ask for its own."""
    local = _Partition(graph, plan)
    for node in graph.nodes:
        local.add(node)
    return local.builder.finish([local.part(*pair) for pair in zip(graph.outputs, outputs, strict=True)])
