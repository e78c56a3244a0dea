"""One traced graph of a function, ready to be called."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

import torch

from zoospore._core import operator_log, overlay, shadows, tape
from zoospore._core.forks import cached_property
from zoospore._core.holder import Holder, wrap
from zoospore._graph.backends.library import conform
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import ABSENT, Graph, TensorType, number_type
from zoospore._graph.passes.rewriting import inline
from zoospore._graph.runtime.cutting import finds_sizes
from zoospore._graph.runtime.driver import programs_of
from zoospore._graph.runtime.program import Arenas, Datum, Runnable
from zoospore._graph.sizes.assumptions import Values
from zoospore._graph.sizes.evaluation import evaluator
from zoospore._graph.sizes.unknowns import unknowns_in
from zoospore._jit import composites, faults
from zoospore._jit.frontend.tracer import Trace
from zoospore._jit.overlap import Overlap
from zoospore._jit.regions.call import call_on_tape
from zoospore._jit.regions.integers import loses_gradient

_OVERLAP = "the function writes to a tensor that shares memory with another of its inputs"


def _with_boundary(trace: Trace) -> Graph:
    """The graph as a direct call needs it: with Python numbers in and out, and writing its inputs."""
    builder, types = Builder(), [value.type for value in trace.graph.inputs]
    numbers = [kind for _, kind in trace.arguments] + [None] * len(trace.captures)
    inputs = [
        builder.input(number_type(number) if number else kind)
        for number, kind in zip(numbers, types, strict=True)
    ]
    tensors = [
        builder.emit(ops.TO_TENSOR, value, kind=number, device=kind.device) if number else value
        for value, number, kind in zip(inputs, numbers, types, strict=True)
    ]
    values = inline(builder, composites.expand_unsupported(trace.graph), tensors)
    pairs = zip(values, trace.layouts, strict=False)
    outputs = [value if layout else builder.emit(ops.TO_NUMBER, value) for value, layout in pairs]
    for at, value in zip(trace.written, values[len(outputs) :], strict=True):
        builder.origin = value.node.origin if value.node else builder.origin
        builder.emit(ops.WRITE, inputs[at], value)
    return builder.finish(outputs)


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
        #: The types that they need. A symbolic one's sizes are for the entry to measure.
        self._open = [source.position for source in trace.symbols.tensors if source.place is not None]
        self._captured_types = self._outlined(self._types[self._count :])
        #: Why the graph could not be compiled, which is not tried again.
        self._fault: str | None = None
        trace.graph.lineage = () if finds_sizes(trace.graph) else [trace.symbols.assumptions]
        self._programs = programs_of(
            trace.graph, partial(_with_boundary, trace), trace.layouts, self._arenas, faults.reason_for
        )

    def _outlined(self, kinds: list[TensorType]) -> list[TensorType]:
        for at in self._open:
            kinds[at] = kinds[at]._replace(shape=(), strides=())
        return kinds

    @property
    def program(self) -> Runnable:
        """That for the sizes of the call that was traced."""
        return self._programs.at(tuple(self.trace.symbols.assumptions.values))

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
        if self._outlined([*map(TensorType.of, payloads)]) != self._captured_types:
            return None
        self._checked = payloads
        return payloads

    @cached_property
    def _untraceable(self) -> str | None:
        """Why the graph cannot be differentiated, if it cannot."""
        return next(filter(None, (node.kwargs.get("untraceable") for node in self.trace.graph.walk())), None)

    @cached_property
    def _layouts(self) -> Callable[[Values], list[TensorType | None]]:
        """A result of an unknown size stays as it is, as one with gaps does."""
        return evaluator([ABSENT if unknowns_in(kind) else kind for kind in self.trace.layouts])

    def _run_on_tape(self, inputs: list[Datum], holders: Sequence[Holder], sizes: Values) -> Sequence[object]:
        trace = self.trace
        if trace.distributed:
            raise NotImplementedError(
                "The gradient of a sharded graph has to be taken inside that graph. Use GRAPH_MODE, or put "
                "`jit` or `AutoParallel` around the function that takes it."
            )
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
        values = call_on_tape(trace.graph, self._arenas, sizes, tensors)
        for at, value in zip(trace.written, values[len(trace.layouts) :], strict=True):
            target = wrap(tensors[at]) if at < self._count else holders[self._first_holders[at - self._count]]
            tape.write(target, lambda payload, value=value: payload.copy_(value))  # type: ignore[misc]
        return [
            value.item()
            if layout is None
            else conform(value, layout)
            if layout and layout.is_dense
            else value
            for value, layout in zip(values, self._layouts(sizes), strict=False)
        ]

    def run(
        self, inputs: list[Datum], holders: Sequence[Holder], captured: Sequence[torch.Tensor], sizes: Values
    ) -> Sequence[object]:
        """The graph's outputs. Raises `Abort`, with nothing changed, if this call has to run eagerly."""
        written, state = self.trace.written, tape.state.tape
        if written and self._overlap.is_found(inputs, captured):  # type: ignore[arg-type]
            raise ops.Abort(_OVERLAP)
        if state.depth and (
            operator_log.is_recording()
            or state.repeating
            or shadows.current() is not None
            or any(getattr(payload, "requires_grad", False) for payload in inputs)
        ):
            return self._run_on_tape(inputs, holders, sizes)
        if written and state.holds_tensors:
            for at in written:
                state.before_write(inputs[at])  # type: ignore[arg-type]
        return self._program_at(sizes)(inputs)

    def _program_at(self, sizes: Values) -> Runnable:
        if self._fault is None:
            try:
                return self._programs.at(sizes)
            except Exception as error:
                self._fault = faults.reason_for(error)
        raise ops.Abort(self._fault)
