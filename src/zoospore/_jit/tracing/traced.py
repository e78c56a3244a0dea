"""Tensors without data, and the memory that they share.

A Traced tensor is a chain of views of a Memory. A write computes the Memory's next value, and the other
views are then read again from that. So aliasing is eager mode's, while the IR has no writes in it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import disabled_torch_function, restride, tensor_without_data
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Op, TensorType, Value
from zoospore._graph.sizes.assumptions import is_symbolic, resolved
from zoospore._jit.tracing.symbols import shown

if TYPE_CHECKING:
    from zoospore._jit.tracing.scope import Scope

aten = ops.aten


class Step(NamedTuple):
    op: Op
    args: tuple[Any, ...] = ()


class Memory:
    def __init__(self, scope: Scope, value: Value, layout: TensorType) -> None:
        self.scope, self.value = scope, value
        #: How eager mode would lay it out. The IR may choose otherwise.
        self.layout = layout
        self.version = 0
        #: Whether it came from outside the scope, so that writes to it are seen there.
        self.is_input = False
        #: Whether a Parameter holds it.
        self.is_state = False
        #: Why it may not be written, or no longer be read.
        self.unwritable: str | None = None
        self.unreadable: str | None = None
        #: Memories that may or may not be this one, depending on the path taken at run time.
        self.maybe_same: list[Memory] = [self]
        self._copied_views: list[Memory] = []

    def entangle(self, other: Memory) -> None:
        if other.maybe_same is not self.maybe_same:
            small, large = sorted((self.maybe_same, other.maybe_same), key=len)
            large += small
            for memory in small:
                memory.maybe_same = large

    def may_view(self, base: Memory) -> None:
        """This is a copy of a part of `base`, where eager mode would have a view."""
        self.unwritable = "a tensor is written through an index that depends on a tensor"
        base._copied_views.append(self)

    def replace(self, value: Value) -> None:
        reason = (
            "a tensor is written in place that may share memory with another, depending on run-time values"
        )
        if self.unwritable:
            raise GraphBreak(self.unwritable)
        for other in self.maybe_same:
            if other is not self:
                if other.is_input:
                    raise GraphBreak(reason)
                other.unreadable = reason
        for view in self._copied_views:
            view.unreadable = reason
        self.maybe_same, self._copied_views = [self], []
        self.value = value
        self.version += 1


class Traced(torch.Tensor):
    memory: Memory
    steps: tuple[Step, ...]
    _read: tuple[int, Value | None]
    #: The shape, the strides and the offset.
    _geometry: tuple[tuple[int, ...], tuple[int, ...], int]

    __torch_function__ = disabled_torch_function

    @staticmethod
    def make(memory: Memory, layout: TensorType, offset: int = 0, steps: tuple[Step, ...] = ()) -> Traced:
        geometry = resolved((layout.shape, layout.strides, offset))
        kind = SymbolicTraced if is_symbolic(geometry) else Traced
        traced = tensor_without_data(kind, *shown(geometry), layout.dtype, layout.device)
        traced._geometry = geometry
        traced.memory, traced.steps, traced._read = memory, steps, (-1, None)
        return traced

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise RuntimeError(
            "This tensor has no values: it was left behind by the tracing of a compiled function."
        )

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Traced({self.kind})"

    @property
    def kind(self) -> TensorType:
        return TensorType.of(self)

    @property
    def offset(self) -> int:
        return resolved(self._geometry[2])

    def become(self, view: Traced) -> None:
        """Changes its geometry in place."""
        if isinstance(self, SymbolicTraced) is not isinstance(view, SymbolicTraced):
            self.__class__ = type(view)
        restride(self, *shown(view._geometry))
        self._geometry, self.steps, self._read = view._geometry, view.steps, view._read

    @property
    def stops_gradient(self) -> bool:
        return any(step.op is ops.STOP_GRADIENT for step in self.steps)

    def same_view(self, other: Traced) -> bool:
        return self is other or (
            self.memory is other.memory and (self.kind, self.offset) == (other.kind, other.offset)
        )

    def _chain(self, steps: Sequence[Step]) -> list[Value]:
        values = [self.memory.value]
        for op, args in steps:
            values.append(self.memory.scope.builder.emit(op, values[-1], *args))
        return values

    def value(self) -> Value:
        """What the tensor holds now."""
        version, value = self._read
        if value is None or version != self.memory.version:
            value = self._chain(self.steps)[-1]
            self._read = self.memory.version, value
        return value

    def write(self, new: Value) -> None:
        """`new` has this tensor's shape and dtype."""
        if self.kind.is_broadcast:
            raise RuntimeError("A broadcast tensor cannot be written in place. Write to a copy of it.")
        builder, steps = self.memory.scope.builder, self.steps
        if any(step.op not in _UNDO for step in steps):
            steps = strided_steps(self.memory, self.kind, self.offset)
        for step, before in zip(steps[::-1], self._chain(steps[:-1])[::-1], strict=False):
            new = _UNDO[step.op](builder, before, new, *step.args)
        self.memory.replace(new)


class SymbolicTraced(Traced):
    """torch would give its sizes as plain `SymInt`s, which have no arithmetic without SymPy."""

    @property
    def symbolic_type(self) -> TensorType:
        shape, strides, _ = resolved(self._geometry)
        return TensorType(shape, self.dtype, strides, str(self.device))

    @property
    def shape(self) -> torch.Size:  # type: ignore[override]
        return torch.Size(shown(self._geometry[0]))

    def size(self, dim: int | None = None) -> torch.Size | int:  # type: ignore[override]
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> tuple[int, ...] | int:  # type: ignore[override]
        return shown(self._geometry[1] if dim is None else self._geometry[1][dim])

    def storage_offset(self) -> int:
        return shown(self._geometry[2])

    def numel(self) -> int:
        return shown(math.prod(self._geometry[0]))

    def __len__(self) -> int:
        return operator.index(self.shape[0])


def strided_steps(memory: Memory, layout: TensorType, offset: int) -> tuple[Step, ...]:
    """Any view, as a lookup of positions in the flattened memory."""
    base = memory.layout
    if not base.is_dense or base.dtype is not layout.dtype:
        raise GraphBreak("a tensor with gaps or of another dtype is written through a view")
    positions = memory.scope.builder.emit(
        ops.POSITIONS, shape=layout.shape, strides=layout.strides, offset=offset, device=layout.device
    )
    return (
        Step(ops.PERMUTE, (base.order,)),
        Step(ops.RESHAPE, ([base.numel],)),
        Step(aten.index.Tensor, ([positions],)),
    )


def _undo_reshape(builder: Builder, before: Value, new: Value, shape: Any) -> Any:
    return builder.emit(ops.RESHAPE, new, list(before.type.shape))


def _undo_permute(builder: Builder, before: Value, new: Value, order: Sequence[int]) -> Any:
    return builder.emit(ops.PERMUTE, new, [order.index(axis) for axis in range(len(order))])


#: For each view: the viewed value, given what it was and what the view now holds.
_UNDO: dict[Op, Any] = {
    ops.RESHAPE: _undo_reshape,
    ops.PERMUTE: _undo_permute,
    ops.STOP_GRADIENT: lambda builder, before, new: new,
    ops.SLICE: lambda builder, *args: builder.emit(aten.slice_scatter.default, *args),
    ops.SELECT: lambda builder, *args: builder.emit(aten.select_scatter.default, *args),
    aten.index.Tensor: lambda builder, before, new, at: builder.emit(aten.index_put.default, before, at, new),
}
