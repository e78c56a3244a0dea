"""Turns one rank's part of a tensor into its part under another split, with the least traffic."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from zoospore._distributed import groups
from zoospore._distributed.layouts import Axes, Spec, block_of, count, group_along, local_shape
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Value
from zoospore._graph.operators.exchanges import (
    ALL_GATHER,
    ALL_REDUCE,
    ALL_TO_ALL,
    REDUCE_SCATTER,
    SUM_OF_RANKS,
    Exchange,
)
from zoospore._graph.partition.digits import Digit, digits_of, dim_of, spec_of

#: Digits that follow one another within one axis of the tensor.
Run = list[Digit]
#: What gloo sums exactly as a kernel of ours would.
_SUMMED_BY_GLOO = (torch.float32, torch.float64, torch.int8, torch.uint8, torch.int32, torch.int64)
#: Below this many elements a sum is quicker in one exchange than in two.
_LEAST_SCATTERED = 2**12


class Part(NamedTuple):
    """What this rank has of a tensor of `shape`."""

    value: Value
    shape: tuple[int, ...]
    digits: frozenset[Digit]

    @classmethod
    def of(cls, value: Value, shape: tuple[int, ...], spec: Spec) -> "Part":
        return cls(value, shape, frozenset(digits_of(shape, spec)))

    @property
    def spec(self) -> Spec:
        return spec_of(self.shape, self.digits)


def _axes(run: Run) -> Axes:
    return tuple(digit.axis for digit in run)


def _runs(
    shape: Sequence[int], digits: Sequence[Digit], also: Callable[[Digit, Digit], bool] = lambda *_: True
) -> Iterator[Run]:
    run = list[Digit]()
    for digit in sorted(digits):
        if run and not (_is_next(shape, run[-1], digit) and also(run[-1], digit)):
            yield run
            run = []
        run.append(digit)
    yield from [run] if run else []


def _is_next(shape: Sequence[int], first: Digit, second: Digit) -> bool:
    return second.outer == first.end and dim_of(shape, first) == dim_of(shape, second)


def _place(part: Part, run: Run) -> tuple[int, int]:
    """The axis of the run, and the size of what this rank has of that axis above it."""
    dim = dim_of(part.shape, run[0])
    assert dim is not None
    start = math.prod(part.shape[:dim])
    above = (digit.axis.size for digit in part.digits if start <= digit.outer < run[0].outer)
    return dim, run[0].outer // start // math.prod(above)


class Resharder:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._emit = builder, builder.emit

    def _exchange(self, op: Exchange, x: Value, axes: Axes, shape: Sequence[int]) -> Value:
        given = self._builder.contiguous(x)
        result: Value = self._emit(op, given, group=group_along(axes), kind=x.type.contiguous(shape))
        return result

    def _with(self, part: Part, value: Value, digits: frozenset[Digit]) -> Part:
        shape = local_shape(part.shape, spec_of(part.shape, digits))
        return Part(self._emit(ops.RESHAPE, value, list(shape)), part.shape, digits)

    def _blocks(self, part: Part, run: Run) -> Value:
        """Each rank's block, along a new first axis."""
        (dim, outer), shape, ranks = _place(part, run), part.value.type.shape, count(_axes(run))
        before, after = (
            [*shape[:dim], *[outer] * (outer > 1)],
            [shape[dim] // outer // ranks, *shape[dim + 1 :]],
        )
        apart, at = self._emit(ops.RESHAPE, part.value, [*before, ranks, *after]), len(before)
        blocks: Value = self._emit(ops.PERMUTE, apart, [at, *range(at), *range(at + 1, at + 1 + len(after))])
        return blocks

    def _joined(self, part: Part, run: Run, blocks: Value) -> Part:
        """`blocks` has every rank's `part` along its first axis."""
        (dim, outer), shape = _place(part, run), local_shape(part.shape, part.spec)
        sizes = [count(_axes(run)), *shape[:dim], outer, shape[dim] // outer, *shape[dim + 1 :]]
        order = [*range(1, dim + 2), 0, *range(dim + 2, len(sizes))]
        joined = self._emit(ops.PERMUTE, self._emit(ops.RESHAPE, blocks, sizes), order)
        return self._with(part, joined, part.digits.difference(run))

    def _stacked(self, x: Value, axes: Axes) -> Value:
        """Every rank's `x`, which travels as it lies in memory."""
        order = x.type.order if x.type.is_dense and not x.type.is_row_major else None
        lying = x if order is None else self._emit(ops.PERMUTE, x, order)
        stacked = self._exchange(ALL_GATHER, lying, axes, (count(axes), *lying.type.shape))
        back = [1 + order.index(dim) for dim in range(len(order))] if order else []
        result: Value = self._emit(ops.PERMUTE, stacked, [0, *back]) if order else stacked
        return result

    def _sliced(self, part: Part, run: Run) -> Part:
        block = self._emit(ops.SELECT, self._blocks(part, run), 0, block_of(_axes(run), groups.place().rank))
        return self._with(part, block, part.digits.union(run))

    def _moved(self, part: Part, old: Run, new: Run) -> Part:
        """The same ranks split another axis."""
        blocks = self._blocks(part, new)
        arrived = self._exchange(ALL_TO_ALL, blocks, _axes(new), blocks.type.shape)
        return self._joined(part._replace(digits=part.digits.union(new)), old, arrived)

    def _sliced_where_free(self, part: Part, wanted: frozenset[Digit]) -> Part:
        free = [digit for digit in wanted - part.digits if all(map(digit.goes_with, part.digits))]
        for run in _runs(part.shape, free):
            part = self._sliced(part, run)
        return part

    def to(self, part: Part, spec: Spec) -> Value:
        wanted = frozenset(digits_of(part.shape, spec))
        part = self._sliced_where_free(part, wanted)
        target = {digit.axis: digit for digit in wanted - part.digits}

        def can_move(digit: Digit) -> bool:
            new = target.get(digit.axis)
            others = (other._replace(axis=other.axis._replace(stride=0)) for other in part.digits)
            return new is not None and all(map(new.goes_with, others))

        def stay_neighbours(first: Digit, second: Digit) -> bool:
            return _is_next(part.shape, target[first.axis], target[second.axis])

        for run in _runs(part.shape, [*filter(can_move, part.digits - wanted)], stay_neighbours):
            part = self._moved(part, run, [target[digit.axis] for digit in run])
        for run in reversed([*_runs(part.shape, [*part.digits - wanted])]):
            part = self._joined(part, run, self._stacked(part.value, _axes(run)))
        return self._sliced_where_free(part, wanted).value

    def _sum_of_first_axis(self, x: Value) -> Value:
        total: Value = self._emit(SUM_OF_RANKS, x)
        return total

    def _scattered(self, blocks: Value, axes: Axes) -> Value:
        """The sum over the ranks of their blocks for this one."""
        if blocks.type.device != "cpu" and blocks.type.dtype.is_floating_point:
            return self._exchange(REDUCE_SCATTER, blocks, axes, blocks.type.shape[1:])
        # gloo's own reduce-scatter sums the whole, which is twice the traffic.
        return self._sum_of_first_axis(self._exchange(ALL_TO_ALL, blocks, axes, blocks.type.shape))

    def _reduced(self, x: Value, axes: Axes) -> Value:
        kind, ranks = x.type, count(axes)
        if kind.dtype in _SUMMED_BY_GLOO or (kind.device != "cpu" and kind.dtype in ops.HALVES):
            return self._exchange(ALL_REDUCE, x, axes, kind.shape)
        # These travel as they are, and are summed here without rounding at each rank.
        if kind.numel < _LEAST_SCATTERED or kind.numel % ranks:
            return self._sum_of_first_axis(self._stacked(x, axes))
        block = self._scattered(self._emit(ops.RESHAPE, x, [ranks, kind.numel // ranks]), axes)
        whole: Value = self._emit(ops.RESHAPE, self._stacked(block, axes), list(kind.shape))
        return whole

    def summed(self, part: Part, axes: Axes, spec: Spec) -> Part:
        """Joins partial sums over the axes. Where `spec` splits by one of them, a rank gets its block."""
        wanted = digits_of(part.shape, spec)
        taken = [digit for digit in wanted if digit.axis in axes and all(map(digit.goes_with, part.digits))]
        for run in _runs(part.shape, taken):
            block = self._scattered(self._blocks(part, run), _axes(run))
            part = self._with(part, block, part.digits.union(run))
        left = sorted(set(axes).difference(_axes(taken)), key=lambda axis: -axis.stride)
        return part._replace(value=self._reduced(part.value, tuple(left))) if left else part
