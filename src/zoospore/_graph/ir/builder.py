"""Builds a graph node by node, inferring types and folding constants on the way."""

from collections.abc import Sequence
from typing import Any

import torch

from zoospore._core import bounds
from zoospore._distributed import annotations
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import (
    Effect,
    Graph,
    Node,
    Op,
    Origin,
    TensorType,
    Value,
    dense_strides,
    substitute,
    values_in,
)
from zoospore._graph.ir.inference import evaluate, result_types
from zoospore._graph.ir.records import record_of
from zoospore._graph.ir.views import can_view
from zoospore._graph.sizes.assumptions import is_symbolic

#: A fill or a broadcast larger than this is cheaper to compute in a kernel than to keep.
_LARGEST_MADE_CONSTANT = 4096
_UNFOLDED = (ops.BARRIER, ops.HOST, ops.TO_NUMBER, ops.TO_TENSOR, *annotations.OF_MICRO_BATCHES)


def constant(tensor: torch.Tensor) -> Value:
    return Value(TensorType.of(tensor), constant=tensor)


class Builder:
    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.nodes: list[Node] = []
        self.origin = Origin()

    def input(self, kind: TensorType) -> Value:
        self.inputs.append(Value(kind))
        return self.inputs[-1]

    def finish(self, outputs: Sequence[Value]) -> Graph:
        return Graph(self.inputs, self.nodes, list(outputs))

    def append(
        self,
        op: Op,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        types: Sequence[TensorType],
        regions: Sequence[Graph] = (),
    ) -> list[Value]:
        """Adds a node whose result types are known."""
        effects = record_of(op).effects
        # The region of a custom gradient does not run with the node.
        for region in () if op is ops.CUSTOM_GRADIENT else regions:
            effects |= region.effects
        node = Node(op, tuple(args), kwargs, [], self.origin, effects, tuple(regions))
        node.outputs = [Value(kind, node) for kind in types]
        self.nodes.append(node)
        return node.outputs

    def emit(self, op: Op, *args: Any, **kwargs: Any) -> Any:
        """The result of `op`: a Value, or a list of them."""
        if op is ops.RESHAPE:
            if args[0].type.shape == tuple(args[1]):
                return args[0]
            # The back end relies on every reshape being a view.
            if not can_view(args[0].type, args[1]):
                args = (self.copy(args[0]), args[1])
        types = result_types(op, args, kwargs)
        listed = types if isinstance(types, list) else [types]
        if self._can_fold(op, [*values_in(args), *values_in(kwargs.values())], listed) and not is_symbolic(
            (args, kwargs)
        ):
            tensors, keywords = substitute((args, kwargs), lambda value: value.constant)
            bounds.require(op, tensors)
            folded = evaluate(op, tensors, keywords)
            if isinstance(types, list):
                return [None if item is None else constant(item) for item in folded]
            return constant(folded)
        outputs = self.append(op, args, kwargs, listed)
        return [value if value.type else None for value in outputs] if isinstance(types, list) else outputs[0]

    @staticmethod
    def _can_fold(op: Op, operands: list[Value], types: list[TensorType]) -> bool:
        if not types or op in _UNFOLDED or any(v.constant is None for v in operands):
            return False
        if is_symbolic(types) or record_of(op).effects is Effect.COLLECTIVE:
            return False
        held = sum(value.type.span // value.type.dtype.itemsize for value in operands)
        return op in ops.VIEWS or sum(kind.numel for kind in types if kind) <= max(
            held, _LARGEST_MADE_CONSTANT
        )

    def copy(self, value: Value, order: Sequence[int] | None = None) -> Value:
        """A copy with its axes in this order in memory; row-major by default."""
        copied: Value = self.emit(ops.COPY, value, order=tuple(order or range(len(value.type.shape))))
        return copied

    def contiguous(self, value: Value) -> Value:
        return value if value.type.laid_out_as(dense_strides(value.type.shape)) else self.copy(value)

    def region(
        self, op: Op, args: Sequence[Value], kwargs: dict[str, Any], regions: Sequence[Graph]
    ) -> list[Value]:
        """Adds a `cond`, `while` or `scan`. Whatever enters or leaves a region is row-major."""
        types = [value.type.contiguous() for value in regions[0].outputs]
        if op is not ops.COND:
            carries = kwargs["carries"]
            count = kwargs.get("size", 0) if op is ops.WHILE else args[carries].type.shape[0]
            types[carries:] = [kind.stacked(count) for kind in types[carries:]]
        return self.append(op, [self.contiguous(value) for value in args], kwargs, types, regions)

    def repeat(self, node: Node, args: Any, kwargs: dict[str, Any], regions: Sequence[Graph]) -> list[Any]:
        """Adds a node like `node`, with other operands."""
        if node.op in (ops.COND, ops.WHILE, ops.SCAN):
            return self.region(node.op, args, kwargs, regions)
        if node.op is ops.CUSTOM_GRADIENT:
            return self.append(
                node.op, args, kwargs, [value.type for value in args[: len(node.outputs)]], regions
            )
        results = self.emit(node.op, *args, **kwargs)
        return results if isinstance(results, list) else [results]
