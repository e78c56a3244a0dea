"""The dispatch mode that turns each torch operator into a node.

It sits below the tape, so a function, its gradient and the optimizer's update arrive as one graph.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from zoospore._core import checks, tape
from zoospore._core.collector import collector_paused
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import (
    DispatchMode,
    schema_of,
    without_dispatch_modes,
)
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import constant
from zoospore._graph.ir.graph import Graph, Op, TensorType, Value
from zoospore._graph.ir.inference import result_types
from zoospore._graph.rules.shapes import preserved
from zoospore._graph.sizes import expressions
from zoospore._graph.sizes.assumptions import Assumptions, pinned
from zoospore._graph.sizes.expressions import Symbolic
from zoospore._graph.sizes.unknowns import Claim, Guesses
from zoospore._jit.tracing import readback, views
from zoospore._jit.tracing.origins import Origins
from zoospore._jit.tracing.scope import Scope
from zoospore._jit.tracing.selections import RULES, Selections
from zoospore._jit.tracing.symbols import number_of, numbers_in, shown
from zoospore._jit.tracing.traced import Step, Traced

aten = ops.aten
Handler = Callable[..., Any]
MOST_NODES = 100_000
#: torch only notes these on a tensor, where a native kernel would not see them.
_EAGER_FORMS = {
    aten._conj.default: aten._conj_physical.default,
    aten._neg_view.default: aten.neg.default,
    aten._efficientzerotensor.default: aten.zeros.default,
}
#: In-place operators whose pure form has another overload name.
_PURE_FORMS = {aten.pow_.Scalar: aten.pow.Tensor_Scalar, aten.pow_.Tensor: aten.pow.Tensor_Tensor}


class Recorder(DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.scope, self.origins, self.guesses = Scope(), Origins(), Guesses(_check)
        #: Counts what a second attempt at an operator would repeat. See `guessing`.
        self.changes = 0

    @property
    def selections(self) -> Selections:
        self.scope.selections = self.scope.selections or Selections(self.scope.builder, self.guesses)
        return self.scope.selections

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.scope.builder.origin = self.origins.current()
        if len(self.scope.builder.nodes) > MOST_NODES:
            raise GraphBreak(f"the graph has grown past {MOST_NODES} operators")
        return _handler(func)(self, func, args, kwargs or {})

    @contextmanager
    def building(self) -> Iterator[None]:
        """For code outside the dispatcher that adds nodes: inference and folding run on real tensors."""
        with without_dispatch_modes(), torch.no_grad():
            yield

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        """Records into `scope`, where no outer gradient transform is seen."""
        outer, self.scope = self.scope, scope
        try:
            with tape.separate():
                yield scope
        finally:
            self.scope = outer

    def _own(self, tensor: torch.Tensor) -> Traced:
        own = self.scope.lift(tensor)
        if own is not tensor and tensor.requires_grad:
            raise GraphBreak("a gradient that began outside a tensor condition or loop is taken inside it")
        return own

    def _values(self, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self._own(argument).value()
        if isinstance(argument, list | tuple):
            return [self._values(item) for item in argument]
        return number_of(argument)

    def _emit(self, op: Op, args: Any, kwargs: dict[str, Any]) -> Any:
        keywords = {key: self._values(value) for key, value in kwargs.items()}
        given = self._values(args)
        if op is aten.index_put.default:
            given[1] = self.selections.to_put(*given[:3])
        return self.scope.builder.emit(op, *given, **keywords)

    def _wrapped(self, results: Any, layouts: Any = None) -> Any:
        if isinstance(results, list):
            return list(map(self._wrapped, results, layouts or [None] * len(results)))
        if results is not None and tape.state.tape.paused and results.type.dtype.is_floating_point:
            results = self.scope.builder.emit(ops.STOP_GRADIENT, results)
        return results and self.scope.wrap(results, layouts)

    def _eager_layouts(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """After a write, the IR may lay a tensor out otherwise than eager mode, and so its results.

        Eager mode's layout decides which later reshapes are views. None if the two agree.
        """
        tensors = [self._own(item) for item in args if isinstance(item, torch.Tensor)]
        if all(tensor.value().type == tensor.kind for tensor in tensors):
            return None
        stand_ins = [
            Value(self._own(a).kind) if isinstance(a, torch.Tensor) else self._values(a) for a in args
        ]
        if op is aten.index_put.default:
            return preserved(stand_ins[0].type)
        return result_types(op, stand_ins, {key: self._values(value) for key, value in kwargs.items()})

    def _pure(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        results = self._wrapped(self._emit(op, args, kwargs), self._eager_layouts(op, args, kwargs))
        return tuple(results) if len(schema_of(op).returns) > 1 else results

    def _lazy(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return self._pure(_EAGER_FORMS[op], args, kwargs)

    def _constant(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return self.scope.wrap(constant(args[0].clone()))

    def _by_value(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Operators whose result, or its shape, depends on the values of their operands."""
        deciding = [index for index in args[1] if index is not None] if op is aten.index.Tensor else args
        if op is aten.index.Tensor:
            deciding = [index for index in deciding if index.dtype is torch.bool]
        if any(isinstance(item, torch.Tensor) and self._values(item).constant is None for item in deciding):
            if op not in RULES:
                raise GraphBreak(
                    "the shape of a result, or a Python value, depends on the values of a tensor"
                )
            results = self._wrapped(RULES[op](self.selections, *self._values(args)))
            return tuple(results) if isinstance(results, list) else results
        if op is aten.index.Tensor:
            return self._pure(op, args, kwargs)
        result = op(*(self._values(a).constant if isinstance(a, torch.Tensor) else a for a in args), **kwargs)
        if isinstance(result, tuple):
            return tuple(self.scope.wrap(constant(item)) for item in result)
        return self.scope.wrap(constant(result)) if isinstance(result, torch.Tensor) else result

    def _question(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Operators that answer from dtypes and shapes alone."""
        if op is aten.size.default:
            # Native code that takes no symbols asks this, also under `vmap`, where no tensor can be made.
            return pinned(TensorType.of(args[0]).shape)
        shapes = (
            torch.empty_strided(*pinned(TensorType.of(a))[:3:2], dtype=a.dtype, device="meta")
            if isinstance(a, torch.Tensor)
            else a
            for a in args
        )
        return op(*shapes, **kwargs)

    def _view(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__
        made = views.record_view(op, name, self._own(args[0]), tuple(args[1:]), kwargs)
        if tape.state.tape.paused:
            for view in made:
                view.steps += (Step(ops.STOP_GRADIENT),)
        return made if "List" in str(schema_of(op).returns[0].type) else made[0]

    def _view_in_place(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self._own(args[0]).become(self._view(_out_of_place(op), args, kwargs))
        return args[0]

    def _write(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        target, builder = self._own(args[0]), self.scope.builder
        name, layout = op.overloadpacket.__name__, target.kind
        if name in ("copy_", "fill_", "zero_"):
            source = 0 if name == "zero_" else args[1]
            new = self._values(source)
            if isinstance(new, Symbolic):
                new = builder.emit(
                    aten.full.default, [], new, dtype=layout.dtype, device=torch.device(layout.device)
                )
            elif not isinstance(new, Value):
                new = constant(torch.tensor(new, dtype=layout.dtype))
        else:
            new = self._emit(_out_of_place(op), args, kwargs)
        if (new.type.dtype, new.type.device) != (layout.dtype, layout.device):
            new = builder.emit(
                aten._to_copy.default, new, dtype=layout.dtype, device=torch.device(layout.device)
            )
        if new.type.shape != layout.shape:
            new = builder.emit(ops.EXPAND, new, list(layout.shape))
        self.changes += 1
        memory, old = target.memory, target.memory.value
        target.write(new)
        # As on the tape, a write to a Parameter takes no part in a gradient, and later reads still do.
        if memory.is_state and layout.dtype.is_floating_point:
            memory.value = builder.emit(ops.STRAIGHT_THROUGH, memory.value, old)
        elif memory.is_state:
            memory.value = builder.emit(ops.STOP_GRADIENT, memory.value)
        return args[0]

    def _validate(self, op: object, args: Sequence[object], kwargs: dict[str, object]) -> None:
        """Operators that do nothing but raise unless their first operand is all zeros."""
        emit = self.scope.builder.emit
        holds = emit(aten.logical_not.default, emit(aten.any.default, self._values(args[0])))
        emit(ops.VALIDATE, holds, reason="an operator refuses the values of its operands")

    def _refuse(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise GraphBreak(f"the operator {op} cannot be traced")

    def values(self, tensors: Sequence[torch.Tensor]) -> list[Value]:
        with self.building():
            return [self.scope.lift(tensor).value() for tensor in tensors]

    def measure(self, tensor: torch.Tensor, may_be_negative: bool = False, most: int | None = None) -> int:
        """A 0-d int64 as an unknown size. `most` is what it seldom exceeds."""
        [value] = self.values([tensor])
        with self.building():
            return shown(self.selections.size(value, may_be_negative, number_of(most)))

    def read_back(self, tensor: torch.Tensor) -> object:
        """See `readback.listed`. Without symbols, all that it could find has been folded."""
        if not (self.guesses.made or expressions.current().values):
            return None
        [value] = self.values([tensor])
        with self.building():
            return shown(readback.listed(value))

    def lift(self, tensor: torch.Tensor) -> Traced:
        if isinstance(tensor, Traced) and tensor.memory.scope is self.scope:
            return tensor
        with self.building():
            return self.scope.lift(tensor)

    def emit(self, op: Op, *args: Any, **kwargs: Any) -> Any:
        """Adds one of the IR's own operators."""
        self.scope.builder.origin = self.origins.current()
        with self.building():
            return self._wrapped(self.scope.builder.emit(op, *self._values(args), **numbers_in(kwargs)))

    def emit_region(
        self, op: Op, operands: Sequence[torch.Tensor], kwargs: dict[str, Any], regions: Sequence[Graph]
    ) -> list[Traced]:
        builder = self.scope.builder
        builder.origin = self.origins.current()
        with self.building():
            values = self._values(operands)
            if op is ops.CUSTOM_GRADIENT:
                types = [value.type for value in values[: kwargs["outputs"]]]
                results: list[Traced] = self._wrapped(builder.append(op, values, kwargs, types, regions))
            else:
                results = self._wrapped(builder.region(op, values, numbers_in(kwargs), regions))
        return results

    def constant(self, tensor: torch.Tensor) -> Traced:
        return self.scope.wrap(constant(tensor))

    def stop_gradient(self, tensor: torch.Tensor) -> Traced:
        own = self.lift(tensor)
        return Traced.make(own.memory, own.kind, own.offset, (*own.steps, Step(ops.STOP_GRADIENT)))


def _out_of_place(op: Any) -> Any:
    name, _, overload = op.__name__.partition(".")
    found = _PURE_FORMS.get(op) or getattr(getattr(aten, name.removesuffix("_"), None), overload, None)
    if not name.endswith("_") or found is None:
        raise GraphBreak(f"the operator {op} cannot be traced")
    return found


@cache
def _handler(op: Any) -> Handler:
    name, tags = op.overloadpacket.__name__, op.tags
    if name in ("lift_fresh", "lift_fresh_copy"):
        return Recorder._constant
    if op in (checks.REFUSE_IF, aten._linalg_check_errors.default):
        return Recorder._validate
    if op in _EAGER_FORMS:
        return Recorder._lazy
    if torch.Tag.nondeterministic_seeded in tags:
        return Recorder._refuse
    if torch.Tag.dynamic_output_shape in tags or torch.Tag.data_dependent_output in tags:
        return Recorder._by_value
    if torch.Tag.inplace_view in tags:
        return Recorder._view_in_place
    if schema_of(op).is_mutable:
        return Recorder._write
    if not any("Tensor" in str(result.type) for result in schema_of(op).returns):
        return Recorder._question
    return Recorder._view if op.is_view or name in views.UNDECLARED else Recorder._pure


class _State(threading.local):
    recorder: Recorder | None = None


_state = _State()


def current() -> Recorder:
    assert _state.recorder is not None, "nothing is being traced"
    return _state.recorder


def _check(claim: Claim) -> None:
    """A pass, which may also guess, goes by what the trace has had checked."""
    if _state.recorder is not None:
        settings = {"relation": claim.relation, "outcome": claim.outcome}
        _state.recorder.scope.builder.append(ops.ASSUME, (claim.left, claim.right), settings, [])


@contextmanager
def recording() -> Iterator[Recorder]:
    """Records a graph of its own, which sees nothing of any other."""
    outer = _state.recorder
    _state.recorder = recorder = Recorder()
    sizes = expressions.state.assumptions or Assumptions()
    try:
        with without_dispatch_modes(), tape.separate(), collector_paused(), sizes.active(), recorder:
            yield recorder
    finally:
        _state.recorder = outer


def trace(function: Callable[..., Sequence[torch.Tensor]], types: Sequence[TensorType]) -> Graph:
    """The graph of a function from torch tensors to torch tensors."""
    with recording() as recorder:
        outputs = function(*map(recorder.scope.input, types))
        return recorder.scope.close(recorder.values(outputs))
