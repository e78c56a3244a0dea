"""Builds one rank's graph: each operator on slices, with collectives wherever the splits disagree."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from zoospore._compiler.ir import operators as ops
from zoospore._compiler.ir.builder import Builder
from zoospore._compiler.ir.graph import Graph, Node, Value, substitute
from zoospore._compiler.passes.elimination import remove_dead
from zoospore._compiler.passes.lowering import drop_gradient_markers
from zoospore._compiler.passes.rewriting import rewrite
from zoospore._compiler.sharding.propagation import choose, spec_for, whole
from zoospore._compiler.sharding.rules import Rule, rule_of, shape_of, unsplit
from zoospore._distributed import groups, transport
from zoospore._distributed.layouts import Axes, Spec, block_of, count, group_along, local_shape
from zoospore._kernels.sharding import ANNOTATE

aten = ops.aten


def _bias_apart(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A bias is added once, after the partial products have been summed."""
    if node.op is aten.addmm.default and not kwargs:
        return builder.emit(aten.add.Tensor, builder.emit(aten.mm.default, *args[1:]), args[0])
    return None


def prepared(graph: Graph) -> Graph:
    """Dead code goes first, since no later pass drops a collective."""
    return rewrite(remove_dead(drop_gradient_markers(graph)), _bias_apart)


class _Partition:
    def __init__(self, graph: Graph, inputs: Mapping[Value, Spec]) -> None:
        self.builder, self.specs = Builder(), dict(inputs)
        #: This rank's part of each value, for every way in which it has been split so far.
        self.parts: dict[tuple[Value, Spec], Value] = {}
        for value in graph.inputs:
            kind = value.type
            if value in inputs:
                kind = kind.contiguous(local_shape(kind.shape, inputs[value]))
            self.parts[value, self.spec(value)] = self.builder.input(kind)

    def spec(self, value: Value) -> Spec:
        return self.specs.get(value) or whole(value)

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

    def part(self, value: Value, wanted: Spec) -> Value:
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

    def _completed(self, part: Value, axes: Axes, rule: Rule) -> Value:
        if axes:
            part = self.builder.emit(transport.all_reduce, part, "sum", group_along(tuple(sorted(axes))))
        if axes and rule.averages:
            part = self.builder.emit(aten.div.Tensor, part, count(axes))
        return part

    def add(self, node: Node) -> None:
        self.builder.origin = node.origin
        rule = rule_of(node) or unsplit(node)
        choice = choose(node, rule, self.specs)
        pairs = zip(node.operands, rule.operands, strict=True)
        operands = iter([self.part(value, spec_for(labels, choice)) for value, labels in pairs])
        args, kwargs = substitute((list(node.args), node.kwargs), lambda _: next(operands))
        if rule.shape_at is not None:
            args[rule.shape_at] = list(
                local_shape(shape_of(node.outputs[0]), spec_for(rule.results[0], choice))
            )
        results = args[:1] if node.op is ANNOTATE else self.builder.repeat(node, args, kwargs, node.regions)
        for value, labels, part in zip(node.outputs, rule.results, results, strict=True):
            if value.type is not None:
                summed = tuple(axis for label, axes in choice.items() if label not in labels for axis in axes)
                self.specs[value] = spec_for(labels, choice)
                self.parts[value, self.specs[value]] = self._completed(part, summed, rule)


def partition(graph: Graph, inputs: Mapping[Value, Spec], outputs: Sequence[Spec]) -> Graph:
    """This rank's graph, whose inputs and outputs are split as given. Every rank has to ask for its own."""
    local = _Partition(graph, inputs)
    for node in graph.nodes:
        local.add(node)
    return local.builder.finish([local.part(*pair) for pair in zip(graph.outputs, outputs, strict=True)])
