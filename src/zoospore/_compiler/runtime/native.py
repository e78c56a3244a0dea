"""Turns the nodes that need no Python into rows of a launch table: kernels, checks, conditions and loops."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from zoospore._compiler.cpu import contraction, kernel, launch
from zoospore._compiler.cpu.launch import Place
from zoospore._compiler.cpu.machine import host
from zoospore._compiler.ir import operators as ops
from zoospore._compiler.ir.builder import Builder
from zoospore._compiler.ir.graph import Graph, Node, Value
from zoospore._compiler.passes.lowering import is_native
from zoospore._compiler.runtime.memory import Plan

Locator = Callable[[Value], Place]


def runs_natively(node: Node) -> bool:
    if node.op is ops.COND or (node.op is ops.WHILE and len(node.outputs) == node.kwargs["carries"]):
        inside = (each for region in node.regions for each in region.nodes if each.op not in ops.VIEWS)
        return (
            node.args[0].type.dtype is torch.bool
            and all(map(is_native, [*node.args, *node.outputs]))
            and all(map(runs_natively, inside))
        )
    if node.op is ops.CHECK:
        return is_native(node.args[0]) and node.args[0].type.dtype is torch.bool
    return node.op is ops.FUSED or node.op in ops.GENERATED


def locator(plan: Plan, outside: Locator) -> Locator:
    """`outside` gives the place of each owner that has no fixed address."""

    def place(value: Value) -> Place:
        address = plan.address(owner := plan.owner(value))
        slot, start = outside(owner) if address is None else (0, address)
        return slot, start + plan.offset(value)

    return place


class Rows:
    """`kept` receives the memory that the rows point into."""

    def __init__(self, kept: list[Any]) -> None:
        self.table, self._kept = launch.Table(), kept

    def add(self, node: Node, place: Locator) -> None:
        if node.op in ops.VIEWS or node.op is ops.ASSEMBLE:
            return
        operands, results = [*map(place, node.args)], [*map(place, node.outputs)]
        if node.op is ops.FUSED:
            self.table.launch(kernel.generate(node, host().lanes), operands + results)
        elif node.op is ops.CONTRACT:
            self.table.launch(contraction.generate(node, host().lanes, launch.threads()), operands + results)
        elif node.op is ops.REVERSE:
            self._reverse(node, operands[0], results[0])
        elif node.op is ops.CHECK:
            self.table.either(operands[0], lambda: None, partial(self.table.fail, node.kwargs["reason"]))
        elif node.op is ops.COND:
            then, otherwise = (partial(self._region, r, operands[1:], results) for r in node.regions)
            self.table.either(operands[0], then, otherwise)
        else:
            self._while(node, operands, results)

    def _reverse(self, node: Node, source: Place, target: Place) -> None:
        """A copying kernel that starts at the far end of the axes, and takes negative steps along them."""
        kind, axes, inner = node.args[0].type, node.kwargs["axes"], Builder()
        strides = tuple(-step if axis in axes else step for axis, step in enumerate(kind.strides))
        last = sum((kind.shape[axis] - 1) * kind.strides[axis] for axis in axes) * kind.dtype.itemsize
        copied = inner.copy(inner.input(kind._replace(strides=strides)), node.kwargs["order"])
        settings = {"shape": kind.shape, "axes": ()}
        fused = Node(ops.FUSED, (), settings, [], node.origin, regions=(inner.finish([copied]),))
        self.table.launch(kernel.generate(fused, host().lanes), [(source[0], source[1] + last), target])

    def _region(self, graph: Graph, inputs: Sequence[Place], outputs: Sequence[Place]) -> None:
        plan = Plan(graph, runs_natively)
        self._kept.append(plan.arena)
        given = dict(zip([*graph.inputs, *map(plan.owner, graph.outputs)], [*inputs, *outputs], strict=True))
        for node in graph.nodes:
            self.add(node, locator(plan, given.__getitem__))

    def _copy(self, values: Sequence[Value], sources: Sequence[Place], targets: Sequence[Place]) -> None:
        for value, source, target in zip(values, sources, targets, strict=False):
            self.table.launch(kernel.copy(value.type.span), [source, target])

    def _while(self, node: Node, operands: Sequence[Place], carries: Sequence[Place]) -> None:
        """The results hold the carries. The body writes the next ones elsewhere, as it still reads these."""
        spare = [torch.empty(value.type.span, dtype=torch.uint8, device="cpu") for value in node.outputs]
        self._kept += spare
        following = [(0, tensor.data_ptr()) for tensor in spare]

        def body() -> None:
            self._region(node.regions[0], [*carries, *operands[len(carries) :]], following)
            self._copy(node.outputs, following, carries)

        self._copy(node.outputs, operands, carries)
        self.table.repeat(carries[0], body)
