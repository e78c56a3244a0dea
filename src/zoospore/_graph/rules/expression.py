"""Arithmetic on IR values with Python's operators, in which decompositions are written."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder, constant
from zoospore._graph.ir.graph import Op, Value, dense_strides
from zoospore._graph.sizes.assumptions import hinted
from zoospore._graph.sizes.expressions import Size, Symbolic

#: Kernels have these for float32 only.
_APPROXIMATED = ("exp", "log", "sigmoid", "tanh", "erf", "sin", "cos")
_LEAST_SPLIT = 2**15


class Expr:
    """A Value in a graph under construction. The other operand of an operator takes its dtype."""

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value
        self.shape: tuple[int, ...] = value.type.shape
        self.dtype: torch.dtype = value.type.dtype

    def _emit(self, op: Op, *args: object, **kwargs: object) -> Expr:
        return Expr(self.builder, self.builder.emit(op, *args, **kwargs))

    def call(self, op: Op, *others: object) -> Expr:
        """Any operator, with this as its first operand."""
        return self._emit(op, self.value, *_values(others))

    def call_for_all(self, op: Op, *others: object) -> list[Expr]:
        """`call`, for an operator with several results."""
        return [Expr(self.builder, value) for value in self.builder.emit(op, self.value, *_values(others))]

    def like(self, other: Number, dtype: torch.dtype | None = None) -> Expr:
        """An Expr or a number, in `dtype` or else in the dtype of this one."""
        if isinstance(other, Expr):
            return other.to(dtype or self.dtype)
        return filled(self.builder, other, dtype or self.dtype, self.value.type.device)

    def to(self, dtype: torch.dtype) -> Expr:
        return self if dtype is self.dtype else self._emit(ops.CAST, self.value, dtype=dtype)

    def apply(self, name: str, *others: Number) -> Expr:
        if name in _APPROXIMATED and self.dtype is not torch.float32:
            return self._emit(getattr(ops.aten, name).default, self.value)
        return self._emit(ops.POINTWISE[name], self.value, *(self.like(other).value for other in others))

    def select(self, chosen: Expr, otherwise: Number) -> Expr:
        return self._emit(ops.POINTWISE["where"], self.value, chosen.value, chosen.like(otherwise).value)

    def reshape(self, shape: Sequence[int]) -> Expr:
        return self._emit(ops.RESHAPE, self.value, list(shape))

    def expand(self, shape: Sequence[int]) -> Expr:
        return self if self.shape == tuple(shape) else self._emit(ops.EXPAND, self.value, list(shape))

    def permute(self, *order: int) -> Expr:
        return self._emit(ops.PERMUTE, self.value, list(order))

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> Expr:
        return self._emit(ops.SLICE, self.value, axis, start, start + (count - 1) * step + 1, step)

    def windows(self, sizes: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> Expr:
        """A view `[batch, channel, *positions, *taps]` of `[batch, channel, *space]`."""
        x = self
        for axis, (size, stride, dilation) in enumerate(zip(sizes, strides, dilations, strict=True), 2):
            x = x._emit(ops.UNFOLD, x.value, axis, (size - 1) * dilation + 1, stride)
            x = x.slice(len(x.shape) - 1, 0, size, dilation)
        return x

    def anew(self) -> Expr:
        """The same values, from which anything is computed again: that can be cheaper than storing it."""
        return self._emit(ops.BARRIER, self.value)

    def laid_out(self, order: Sequence[int]) -> Expr:
        """Dense, with the axes in this order in memory; a copy only if it has to be."""
        if self.value.type.laid_out_as(dense_strides(self.shape, order)):
            return self
        return Expr(self.builder, self.builder.copy(self.value, order))

    def reversed(self, axes: Sequence[int], order: Sequence[int]) -> Expr:
        return self._emit(ops.REVERSE, self.value, axes=tuple(axes), order=tuple(order))

    def axes(self, given: Sequence[int] | int | None) -> tuple[int, ...]:
        rank, listed = len(self.shape), [given] if isinstance(given, int) else given
        return tuple(sorted(axis % rank for axis in listed) if listed and rank else range(rank))

    def count(self, axes: Sequence[int]) -> int:
        return math.prod(self.shape[axis] for axis in axes)

    def reduce(self, name: str, axes: Sequence[int]) -> Expr:
        """The reduced axes stay, with size one."""
        longer = tuple(axis for axis in axes if self.shape[axis] != 1)
        return self._emit(ops.REDUCTIONS[name], self.value, axes=longer) if longer else self

    def mean(self, axes: Sequence[int]) -> Expr:
        return self.reduce("sum", axes) / self.count(axes)

    def split_axes(self, axes: Sequence[int]) -> tuple[list[int], list[int]]:
        """Two steps for a large reduction that would not keep threads or caches busy as one.

        The first, over the axes that lie innermost, is empty if there is no good cut between axes.
        """
        kind = hinted(self.value.type)

        def count_of(axes: Sequence[int]) -> int:
            return math.prod(kind.shape[axis] for axis in axes)

        count, inward = count_of(axes), [axis for axis in reversed(kind.order) if kind.shape[axis] > 1]
        by_rows = not inward or inward[0] in axes
        backend = backend_of(self.value)
        (enough, longest), most_in_step = backend.row_limits, backend.column_limits[0]
        is_shared = kind.numel // count >= enough or count <= longest // 8
        if kind.numel < _LEAST_SPLIT or (is_shared if by_rows else count <= most_in_step):
            return [], list(axes)
        first: list[int] = []
        for axis in (axis for axis in inward if axis in axes):
            if count_of([*first, axis]) > (longest if by_rows else most_in_step):
                break
            first.append(axis)
        if not 8 <= count_of(first) < count:
            first = []
        return sorted(first), [axis for axis in axes if axis not in first]

    def without(self, axes: Sequence[int]) -> Expr:
        return self.reshape([size for axis, size in enumerate(self.shape) if axis not in axes])

    def __add__(self, other: Number) -> Expr:
        return self.apply("bitwise_or" if self.dtype is torch.bool else "add", other)

    def __mul__(self, other: Number) -> Expr:
        return self.apply("bitwise_and" if self.dtype is torch.bool else "mul", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: Number) -> Expr:
        return self.apply("sub", other)

    def __rsub__(self, other: Number) -> Expr:
        return self.like(other) - self

    def __truediv__(self, other: Number) -> Expr:
        return self.apply("div", other)

    def __rtruediv__(self, other: Number) -> Expr:
        return self.like(other) / self

    def __neg__(self) -> Expr:
        return self.apply("neg")

    def __lt__(self, other: Number) -> Expr:
        return self.apply("lt", other)

    def __le__(self, other: Number) -> Expr:
        return self.apply("le", other)

    def __gt__(self, other: Number) -> Expr:
        return self.apply("gt", other)

    def __ge__(self, other: Number) -> Expr:
        return self.apply("ge", other)


Number = Expr | float
Decomposed = Expr | Sequence[Expr | None] | None
#: Takes the type of the first result and the operator's arguments, and gives None to leave the operator to
#: the library. It has to hold for NaN and infinity.
Decomposition = Callable[..., Decomposed]


def _values(arguments: Sequence[object]) -> list[object]:
    return [argument.value if isinstance(argument, Expr) else argument for argument in arguments]


def in_dtype(dtype: torch.dtype, *operands: Number) -> list[Expr]:
    anchor = next(operand for operand in operands if isinstance(operand, Expr))
    return [anchor.like(operand, dtype) for operand in operands]


def in_result_dtype(formula: Callable[..., Expr]) -> Decomposition:
    return lambda out, *operands: formula(*in_dtype(out.dtype, *operands))


def primitive(name: str) -> Decomposition:
    return in_result_dtype(lambda x, *others: x.apply(name, *others))


def filled(builder: Builder, number: float, dtype: torch.dtype, device: str) -> Expr:
    """A number as a 0-d tensor."""
    if isinstance(number, Symbolic):
        widest = torch.int64 if isinstance(number, Size) else torch.float64
        return Expr(builder, builder.emit(ops.NUMBER, number, dtype=widest, device=device)).to(dtype)
    exact = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None)
    return Expr(builder, constant(exact.to(dtype).to(device)))


def counted(builder: Builder, stop: int, dtype: torch.dtype, device: str) -> Expr:
    """The integers from zero up to `stop`, as int32 or int64."""
    if isinstance(stop, Size):
        return Expr(builder, builder.emit(ops.COUNT, stop, dtype=dtype, device=device))
    return Expr(builder, constant(torch.arange(stop, dtype=dtype, device=device)))


def positions(like: Expr, *shape: int, dtype: torch.dtype = torch.int32) -> Expr:
    return counted(like.builder, math.prod(shape), dtype, like.value.type.device).reshape(shape)


def require_finite(x: Expr) -> None:
    """Leaves the whole call to the library's operators otherwise. A GPU would have to wait for the test."""
    if backend_of(x.value).has_cheap_checks:
        holds = (x - x).reduce("sum", x.axes(None)).apply("eq", 0)
        x.builder.emit(ops.CHECK, holds.reshape([]).value, reason=ops.NOT_FINITE)
