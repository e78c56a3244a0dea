"""Records the operators whose result has a size that depends on values, in terms of those that find one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import takewhile
from typing import cast

import torch

from zoospore._core.shapes import broadcast_shapes
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Node, Op, Value
from zoospore._graph.ir.inference import signature
from zoospore._graph.passes.elimination import identity
from zoospore._graph.sizes.unknowns import Guesses, unknowns_in

aten = ops.aten
Indices = Sequence[Value | None]


def is_mask(index: Value | None) -> bool:
    return index is not None and index.type.dtype is torch.bool


class Selections:
    """Each method takes an ATen operator's arguments. One mask gives one size, however often it is used."""

    def __init__(self, builder: Builder, guesses: Guesses) -> None:
        self._nodes, self._emit, self._guesses = builder.nodes, builder.emit, guesses
        self._found: dict[Hashable, Value] = {}
        #: For the results of the nodes seen so far: the first value that was computed in the same way.
        self._firsts: dict[Value, Value] = {}
        self._by_way: dict[Hashable, list[Value]] = {}

    def _known_as(self, value: Value) -> Hashable:
        return identity(self._firsts.get(value, value))

    def _identity(self, value: Value) -> Hashable:
        """Equal for two values that the same operators compute from the same operands."""
        pure = (n for n in reversed(self._nodes) if n.outputs and not (n.regions or n.effects))
        for node in reversed([*takewhile(lambda node: node.outputs[0] not in self._firsts, pure)]):
            way = node.op, signature((node.args, node.kwargs), self._known_as)
            self._firsts.update(zip(node.outputs, self._by_way.setdefault(way, node.outputs), strict=True))
        return self._known_as(value)

    def _measured(
        self, op: Op, x: Value, new: Callable[[], int], *alike: object, **settings: object
    ) -> Value:
        if (key := (op, self._identity(x), *alike, *settings.values())) not in self._found:
            self._found[key] = self._emit(op, x, **settings, size=new())
        return self._found[key]

    def size(self, x: Value, may_be_negative: bool = False, most: int | None = None) -> int:
        """The value of a 0-d int64."""
        new = partial(self._guesses.new, may_be_negative, most)
        size: int = cast(Node, self._measured(ops.MEASURE, x, new, may_be_negative).node).kwargs["size"]
        return size

    def nonzero(self, x: Value) -> Value:
        mask = x if is_mask(x) else self._emit(aten.ne.Scalar, x, 0)
        found: Value = self._measured(ops.NONZERO, mask, self._guesses.new)
        return found

    def _coordinates(self, mask: Value) -> list[Value]:
        found = self.nonzero(mask)
        return [self._emit(ops.SELECT, found, 1, axis) for axis in range(len(mask.type.shape))]

    def without_masks(self, x: Value, indices: Indices) -> list[Value | None]:
        listed: list[Value | None] = []
        for index in indices:
            if index is None or not is_mask(index):
                listed.append(index)
            elif index.type.shape != x.type.shape[len(listed) :][: len(index.type.shape)]:
                raise IndexError(f"A mask of shape {index.type.shape} does not suit {x.type.shape}.")
            else:
                listed += self._coordinates(index)
        return listed

    def to_put(self, x: Value, indices: Indices, new: Value) -> Indices:
        """A mask may stay if it is given one number, or if it is a constant and the sizes are known."""
        masks = [index for index in indices if index and is_mask(index)]
        is_settled = all(mask.constant is not None for mask in masks) and not unknowns_in(new.type)
        return indices if is_settled or not new.type.shape else self.without_masks(x, indices)

    def index(self, x: Value, indices: Indices) -> Value:
        taken: Value = self._emit(aten.index.Tensor, x, self.without_masks(x, indices))
        return taken

    def masked_select(self, x: Value, mask: Value) -> Value:
        shape = list(broadcast_shapes(x.type.shape, mask.type.shape, (1,)))
        x, mask = (v if list(v.type.shape) == shape else self._emit(ops.EXPAND, v, shape) for v in (x, mask))
        return self.index(x, [mask])

    def repeat_interleave(self, counts: Value) -> Value:
        emit = self._emit
        valid = emit(aten.logical_not.default, emit(aten.any.default, emit(aten.lt.Scalar, counts, 0)))
        emit(ops.VALIDATE, valid, reason="a number of repeats is negative")
        size = self.size(emit(aten.sum.default, counts))
        places = emit(aten.arange.default, size, dtype=torch.int64, device=torch.device(counts.type.device))
        ends, narrow = emit(aten.cumsum.default, counts, 0), counts.type.dtype is torch.int32
        owners: Value = emit(aten.searchsorted.Tensor, ends, places, out_int32=narrow, right=True)
        return owners

    def _distinct(
        self, x: Value, consecutive: bool, axis: int | None, inverse: bool, counts: bool
    ) -> list[Value]:
        axis = axis if axis is None else axis % len(x.type.shape)
        settings = {
            "consecutive": consecutive,
            "axis": axis,
            "inverse": inverse,
            "counts": counts,
        }
        found = iter(cast(list[Value], self._measured(ops.DISTINCT, x, self._guesses.new, **settings)))
        nothing = self._emit(
            aten.empty.memory_format, [0], dtype=torch.int64, device=torch.device(x.type.device)
        )
        return [next(found) if is_wanted else nothing for is_wanted in (True, inverse, counts)]

    def unique(
        self, x: Value, sorted: bool = True, inverse: bool = False, counts: bool = False
    ) -> list[Value]:
        return self._distinct(x, False, None, inverse, counts)

    def unique_dim(
        self, x: Value, axis: int, sorted: bool = True, inverse: bool = False, counts: bool = False
    ) -> list[Value]:
        return self._distinct(x, False, axis, inverse, counts)

    def unique_consecutive(
        self, x: Value, inverse: bool = False, counts: bool = False, axis: int | None = None
    ) -> list[Value]:
        return self._distinct(x, True, axis, inverse, counts)


RULES: dict[Op, Callable[..., object]] = {
    aten.nonzero.default: Selections.nonzero,
    aten.index.Tensor: Selections.index,
    aten.masked_select.default: Selections.masked_select,
    aten.repeat_interleave.Tensor: Selections.repeat_interleave,
    aten._unique2.default: Selections.unique,
    aten.unique_dim.default: Selections.unique_dim,
    aten.unique_consecutive.default: Selections.unique_consecutive,
}
