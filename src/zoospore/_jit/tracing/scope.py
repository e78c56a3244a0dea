"""One graph under construction: a whole function, or a region inside one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import torch

from zoospore._core.staging import GraphBreak
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, TensorType, Value
from zoospore._jit.tracing.selections import Selections
from zoospore._jit.tracing.symbols import numbers_in
from zoospore._jit.tracing.traced import Memory, Traced


class Scope:
    """A region lifts the outer tensors that it reads to operands. Those in `varying` are never constants."""

    def __init__(self, parent: Scope | None = None, varying: Collection[int] | None = None) -> None:
        self.parent, self.builder, self._varying = parent, Builder(), varying or ()
        #: Whether it lies in the body of a loop or of a `vmap`, which alone are given `varying`.
        self.repeats: bool = varying is not None or (parent is not None and parent.repeats)
        #: By the outer tensor's id: that tensor, its stand-in here, and the input that stands for it.
        self.lifted: dict[int, tuple[Traced, Traced, Value]] = {}
        self._originals: dict[int, Traced] = {}
        #: For the cotangents that exist on some paths only: whether they do. See `regions.absence`.
        self.flags: dict[Value, torch.Tensor] = {}
        #: Made by the recorder, when the first size is found here.
        self.selections: Selections | None = None

    def wrap(self, value: Value, layout: TensorType | None = None) -> Traced:
        """A tensor with new memory that holds `value`."""
        return Traced.make(Memory(self, value, layout or value.type), layout or value.type)

    def input(self, kind: TensorType) -> Traced:
        traced = self.wrap(self.builder.input(numbers_in(kind)))
        traced.memory.is_input = True
        return traced

    def lift(self, tensor: torch.Tensor) -> Traced:
        """`tensor` as this scope sees it."""
        if not isinstance(tensor, Traced):
            raise GraphBreak(
                "a tensor from outside the compiled function is used in a way that cannot be guarded"
            )
        if tensor.memory.scope is self:
            return tensor
        if self.parent is None:
            raise GraphBreak("a tensor made under a tensor condition is used outside it, through an object")
        outer = self.parent.lift(tensor)
        if id(outer) not in self.lifted:
            placeholder, value = Value(outer.kind.contiguous()), outer.value()
            known = value.constant is not None and not outer.requires_grad and id(outer) not in self._varying
            inner = self.wrap(value if known else placeholder)
            inner.memory.is_input = True
            inner.memory.unreadable = outer.memory.unreadable
            self.lifted[id(outer)] = outer, inner, placeholder
            self._originals[id(inner)] = outer
        return self.lifted[id(outer)][1]

    def original(self, tensor: Traced) -> Traced:
        """The inverse of `lift`."""
        outer = self._originals.get(id(tensor))
        return tensor if outer is None else outer.memory.scope.original(outer)

    def written(self) -> list[Traced]:
        """The outer tensors that the region wrote to."""
        views = Counter(id(outer.memory) for outer, _, _ in self.lifted.values())
        found = [(outer, inner) for outer, inner, _ in self.lifted.values() if inner.memory.version]
        for outer, inner in found:
            outer.memory.is_state |= inner.memory.is_state
            if views[id(outer.memory)] > 1:
                raise GraphBreak("a region writes to a tensor and also uses another view of it")
        return [outer for outer, _ in found]

    def close(self, outputs: Sequence[Value], operands: Sequence[Traced] = ()) -> Graph:
        """The graph. Its inputs are its own, then those for the outer tensors in `operands`."""
        lifted = [
            self.lifted[id(outer)][2] if id(outer) in self.lifted else Value(outer.kind.contiguous())
            for outer in operands
        ]
        return Graph([*self.builder.inputs, *lifted], self.builder.nodes, list(outputs))


def operands_of(*scopes: Scope) -> list[Traced]:
    return list({key: outer for scope in scopes for key, (outer, _, _) in scope.lifted.items()}.values())
