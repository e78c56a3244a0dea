"""Makes traced tensors again, from copies of the nodes that made them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch

from zoospore._core.dtypes import is_integral
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, TensorType, Value, substitute
from zoospore._jit.regions.control import without_effects
from zoospore._jit.tracing.recorder import Recorder


class _Note(NamedTuple):
    value: Value
    layout: TensorType


class NodeLog:
    """Implements `staging.Log`. The copies read their operands through barriers, so no pass merges them."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._scope = recorder, recorder.scope
        self._start = len(self._scope.builder.nodes)
        self._end: int | None = None

    @contextmanager
    def recording(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._end = len(self._scope.builder.nodes)

    def note(self, tensor: torch.Tensor) -> _Note:
        return _Note(self._recorder.values([tensor])[0], self._recorder.lift(tensor).kind)

    def prune(self, notes: Sequence[_Note]) -> None:
        """The passes drop the nodes that nothing needs."""

    def _nodes_for(self, values: Sequence[Value]) -> list[Node]:
        live, found = set(values), []
        for node in reversed(self._scope.builder.nodes[self._start : self._end]):
            # An exchange or a call of Python must not happen twice, so its results are kept.
            if not live.isdisjoint(node.outputs) and not node.effects & (Effect.COLLECTIVE | Effect.HOST):
                found.append(node)
                live.update(node.operands)
        return found[::-1]

    def remake(self, notes: Sequence[_Note]) -> list[torch.Tensor]:
        builder, copies = self._scope.builder, dict[Value, Value]()

        def operand(value: Value) -> Value:
            if value not in copies and value.constant is None:
                [copies[value]] = builder.append(ops.BARRIER, [value], {}, [value.type])
            return copies.get(value, value)

        for node in self._nodes_for([note.value for note in notes]):
            builder.origin = node.origin
            args, kwargs = substitute((node.args, node.kwargs), operand)
            regions = (
                node.regions if node.op is ops.CUSTOM_GRADIENT else [*map(without_effects, node.regions)]
            )
            made = builder.append(node.op, args, kwargs, [v.type for v in node.outputs], regions)
            copies.update(zip(node.outputs, made, strict=True))
        return [self._scope.wrap(self._in_place_of(value, copies), layout) for value, layout in notes]

    def _in_place_of(self, original: Value, copies: dict[Value, Value]) -> Value:
        """A later gradient of this graph goes by the original, so that a hook there sees all of it."""
        copy, kind = copies.get(original, original), original.type
        if copy is original or is_integral(kind.dtype):
            return copy
        given = [Value(kind.contiguous()) for _ in ("input", "output", "cotangent")]
        counts, identity = {"outputs": 1, "inputs": 1}, Graph(given, [], given[-1:])
        return self._scope.builder.append(ops.CUSTOM_GRADIENT, [copy, original], counts, [kind], [identity])[
            0
        ]
