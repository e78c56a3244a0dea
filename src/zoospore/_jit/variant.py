"""One traced graph of a function, ready to be called."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch

from zoospore._core import operator_log, overlay, shadows, tape
from zoospore._core.forks import cached_property
from zoospore._core.holder import Holder, wrap
from zoospore._graph.backends.library import conform
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, TensorType, number_type
from zoospore._graph.passes.rewriting import inline
from zoospore._graph.runtime.program import Arenas, Program, compile_graph
from zoospore._jit import composites
from zoospore._jit.frontend.tracer import Trace
from zoospore._jit.overlap import Overlap
from zoospore._jit.regions.call import call_on_tape
from zoospore._jit.regions.integers import loses_gradient

_OVERLAP = "the function writes to a tensor that shares memory with another of its inputs"


class Variant:
    def __init__(self, trace: Trace, arenas: Arenas | None = None) -> None:
        """`arenas` are those of the function's other graphs."""
        self.trace, self._arenas = trace, [] if arenas is None else arenas
        self._types: list[TensorType] = [value.type for value in trace.graph.inputs]
        self._count = len(trace.arguments)
        self._first_holders = [group[0] for group in trace.captures]
        self._other_holders = [(at, other) for at, group in enumerate(trace.captures) for other in group[1:]]
        numbers = {at for at, (_, number) in enumerate(trace.arguments) if number}
        tensors = [None if at in numbers else kind for at, kind in enumerate(self._types)]
        self._overlap = Overlap(tensors, self._count, set(trace.written))
        #: The captured payloads that were last found to fit.
        self._checked: list[torch.Tensor] = []

    def _with_boundary(self) -> Graph:
        """The graph as a direct call needs it: with Python numbers in and out, and writing its inputs."""
        trace, builder = self.trace, Builder()
        numbers = [kind for _, kind in trace.arguments] + [None] * len(trace.captures)
        inputs = [
            builder.input(number_type(number) if number else kind)
            for number, kind in zip(numbers, self._types, strict=True)
        ]
        tensors = [
            builder.emit(ops.TO_TENSOR, value, kind=number, device=kind.device) if number else value
            for value, number, kind in zip(inputs, numbers, self._types, strict=True)
        ]
        values = inline(builder, composites.expand_unsupported(trace.graph), tensors)
        pairs = zip(values, trace.layouts, strict=False)
        outputs = [value if layout else builder.emit(ops.TO_NUMBER, value) for value, layout in pairs]
        for at, value in zip(trace.written, values[len(outputs) :], strict=True):
            builder.origin = value.node.origin if value.node else builder.origin
            builder.emit(ops.WRITE, inputs[at], value)
        return builder.finish(outputs)

    @cached_property
    def program(self) -> Program:
        return compile_graph(self._with_boundary(), self.trace.layouts, arenas=self._arenas)

    def captured(self, holders: Sequence[Holder]) -> list[torch.Tensor] | None:
        """The captured payloads, as one list while they stay the same; None if their types are new."""
        if not self._first_holders:
            return []
        if overlay.opened:
            payloads = [holders[at]._data for at in self._first_holders]
        else:
            payloads = [holders[at]._stored for at in self._first_holders]
        if self._other_holders and any(
            holders[other]._data is not payloads[at] for at, other in self._other_holders
        ):
            return None
        if (checked := self._checked) and all(map(operator.is_, payloads, checked)):
            return checked
        if list(map(TensorType.of, payloads)) != self._types[self._count :]:
            return None
        self._checked = payloads
        return payloads

    @cached_property
    def _untraceable(self) -> str | None:
        """Why the graph cannot be differentiated, if it cannot."""
        return next(filter(None, (node.kwargs.get("untraceable") for node in self.trace.graph.walk())), None)

    def _run_on_tape(self, inputs: list[Any], holders: Sequence[Holder]) -> list[Any]:
        trace = self.trace
        if trace.distributed:
            raise NotImplementedError("The gradient of a sharded graph has to be taken inside that graph.")
        if loses_gradient(trace.graph, inputs):
            raise ops.Abort("a compiled function is differentiated by an integer tensor")
        if self._untraceable:
            raise ops.Abort(self._untraceable)
        tensors = [
            value
            if isinstance(value, torch.Tensor)
            else torch.tensor(value, dtype=kind.dtype, device=kind.device)
            for value, kind in zip(inputs, self._types, strict=True)
        ]
        values = call_on_tape(trace.graph, self._arenas, tensors)
        for at, value in zip(trace.written, values[len(trace.layouts) :], strict=True):
            target = wrap(inputs[at]) if at < self._count else holders[self._first_holders[at - self._count]]
            tape.write(target, lambda payload, value=value: payload.copy_(value))  # type: ignore[misc]
        return [
            value.item() if layout is None else conform(value, layout) if layout.is_dense else value
            for value, layout in zip(values, trace.layouts, strict=False)
        ]

    def run(
        self, inputs: list[Any], holders: Sequence[Holder], captured: Sequence[torch.Tensor]
    ) -> list[Any]:
        """The graph's outputs. Raises `Abort`, with nothing changed, if this call has to run eagerly."""
        written, state = self.trace.written, tape.state.tape
        if written and self._overlap.is_found(inputs, captured):
            raise ops.Abort(_OVERLAP)
        if state.depth and (
            operator_log.is_recording()
            or state.repeating
            or shadows.current() is not None
            or any(getattr(payload, "requires_grad", False) for payload in inputs)
        ):
            return self._run_on_tape(inputs, holders)
        if written and state.holds_tensors:
            for at in written:
                state.before_write(inputs[at])
        return self.program(inputs)
