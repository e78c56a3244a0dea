"""Making tensors, and moving their elements."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from zoospore._exchange.refusal import Unsupported
from zoospore._exchange.rules.table import RULES, rule
from zoospore._exchange.sizes import Size, fixed
from zoospore._exchange.writer import Ints, Sizes, Term, Writer
from zoospore._graph.ir.graph import TensorType

#: ATen's end of a slice that has none.
_OPEN = 2**62


def known(shape: Sizes) -> Sizes:
    if not all(isinstance(size, int | Size) for size in shape):
        raise Unsupported("it needs a size that is not a multiple of a varying size plus a constant")
    return shape


def _filled(value: Any, w: Writer, out: TensorType, *_: Any) -> Term:
    term = w.term(value, out.dtype)
    return w.expand(term, known(out.shape)) if out.shape else term


RULES |= dict.fromkeys(["zeros", "zeros_like", "new_zeros"], partial(_filled, 0))
RULES |= dict.fromkeys(["empty", "empty_like", "new_empty"], partial(_filled, 0))
RULES |= dict.fromkeys(["ones", "ones_like", "new_ones"], partial(_filled, 1))


@rule("full", "full_like", "new_full", "scalar_tensor")
def _full(w: Writer, out: TensorType, *args: Any) -> Term:
    return _filled(args[-1], w, out)


def _positions(w: Writer, count: Any) -> Term:
    return w.count(count) if isinstance(known([count])[0], Size) else w.constant(torch.arange(count))


@rule("arange")
def _arange(w: Writer, out: TensorType, *bounds: Any) -> Term:
    if not any(isinstance(bound, Size) for bound in bounds):
        return w.constant(torch.arange(*bounds, dtype=out.dtype))
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    positions = _positions(w, out.shape[0]).to(out.dtype)
    return positions if (start, step) == (0, 1) else positions * step + start


@rule("eye")
def _eye(w: Writer, out: TensorType, *_: Any) -> Term:
    rows, columns = (_positions(w, size) for size in out.shape)
    return w.unsqueeze(rows, 1).apply("eq", columns).to(out.dtype)


def _triangle(side: str, w: Writer, out: TensorType, x: Term, diagonal: Any = 0) -> Term:
    rows, columns = (_positions(w, size) for size in x.shape[-2:])
    return w.where((columns - w.unsqueeze(rows, 1)).apply(side, diagonal), x, 0, x.dtype)


RULES |= {"tril": partial(_triangle, "le"), "triu": partial(_triangle, "ge")}


@rule("reshape")
def _reshape(w: Writer, out: TensorType, x: Term, shape: Sizes) -> Term:
    return w.reshape(x, shape)


@rule("expand")
def _expand(w: Writer, out: TensorType, x: Term, shape: Sizes) -> Term:
    return w.expand(x, known(out.shape))


@rule("repeat")
def _repeat(w: Writer, out: TensorType, x: Term, repeats: Sizes) -> Term:
    for _ in range(len(repeats) - x.rank):
        x = w.unsqueeze(x, 0)
    return w.tile(x, repeats)


@rule("permute")
def _permute(w: Writer, out: TensorType, x: Term, order: Ints) -> Term:
    return x if list(order) == sorted(order) else w.permute(x, order)


@rule("slice")
def _slice(
    w: Writer, out: TensorType, x: Term, axis: int = 0, start: Any = None, stop: Any = None, step: int = 1
) -> Term:
    stop = None if isinstance(stop, int) and stop >= _OPEN else stop
    return w.slice(x, axis % x.rank, start or 0, stop, fixed(step))


def _from_start(index: Any, size: Any) -> Any:
    return size + index if isinstance(index, int) and index < 0 else index


@rule("select")
def _select(w: Writer, out: TensorType, x: Term, axis: int, index: Any) -> Term:
    return w.take(x, w.term(_from_start(index, x.shape[axis]), torch.int64), axis % x.rank)


@rule("slice_scatter")
def _replace_slice(
    w: Writer,
    out: TensorType,
    x: Term,
    new: Term,
    axis: int = 0,
    start: Any = None,
    stop: Any = None,
    step: int = 1,
) -> Term:
    axis, size = axis % x.rank, x.shape[axis]
    if step != 1 or isinstance(size, int):
        chosen = range(fixed(size))[start and fixed(start) : stop and fixed(stop) : step]
        start, stop = chosen.start, max(chosen.start, chosen.stop)
    if step != 1:
        sources = torch.arange(size)
        sources[start:stop:step] = size + torch.arange(len(chosen))
        return w.take(w.concatenate([x, new], axis), w.constant(sources), axis)
    reaches_end = stop in (None, size) or (isinstance(stop, int) and stop >= _OPEN)
    before = [w.slice(x, axis, 0, start)] if start else []
    if reaches_end:
        return w.concatenate([*before, new], axis)
    if start and not isinstance(size, int):
        # In a short tensor, the stop may lie before the start.
        x, stop = w.slice(x, axis, start, None), new.shape[axis]
    return w.concatenate([*before, new, w.slice(x, axis, stop, None)], axis)


@rule("select_scatter")
def _replace_entry(w: Writer, out: TensorType, x: Term, new: Term, axis: int, index: Any) -> Term:
    index = _from_start(index, x.shape[axis])
    return _replace_slice(w, out, x, w.unsqueeze(new, axis % x.rank), axis, index, index + 1)


@rule("cat")
def _concatenate(w: Writer, out: TensorType, parts: Sequence[Term], axis: int = 0) -> Term:
    kept = [part.to(out.dtype) for part in parts if part.rank == len(out.shape)]
    return w.concatenate(kept, axis % len(out.shape))


@rule("stack")
def _stack(w: Writer, out: TensorType, parts: Sequence[Term], axis: int = 0) -> Term:
    axis %= len(out.shape)
    return w.concatenate([w.unsqueeze(part.to(out.dtype), axis) for part in parts], axis)


@rule("flip")
def _flip(w: Writer, out: TensorType, x: Term, axes: Ints) -> Term:
    for axis in axes if out.shape else ():
        x = w.flip(x, axis % len(out.shape))
    return x


@rule("roll")
def _roll(w: Writer, out: TensorType, x: Term, shifts: Ints, axes: Ints = ()) -> Term:
    if not axes:
        raise Unsupported("it is covered only along given axes")
    for shift, axis in zip(shifts, [axis % x.rank for axis in axes], strict=True):
        if cut := -fixed(shift) % max(fixed(out.shape[axis]), 1):
            x = w.concatenate([w.slice(x, axis, cut, None), w.slice(x, axis, 0, cut)], axis)
    return x


@rule("pixel_shuffle")
def _pixel_shuffle(w: Writer, out: TensorType, x: Term, factor: int) -> Term:
    blocks = w.reshape(x, [-1, factor, factor, *x.shape[-2:]])
    return w.reshape(w.permute(blocks, [0, 3, 1, 4, 2]), known(out.shape))


def _amounts(padding: Ints, rank: int) -> tuple[list[int], list[int]]:
    """ATen lists pairs from the last axis on."""
    whole = [*map(fixed, padding), *[0] * (2 * rank - len(padding))]
    return whole[-2::-2], whole[::-2]


@rule("constant_pad_nd")
def _pad(w: Writer, out: TensorType, x: Term, padding: Ints, value: float = 0) -> Term:
    before, after = _amounts(padding, x.rank)
    if max(padding, default=0) > 0:
        x = w.pad(x, [max(amount, 0) for amount in before], [max(amount, 0) for amount in after], value)
    for axis, (first, last) in enumerate(zip(before, after, strict=True)):
        if min(first, last) < 0:
            x = w.slice(x, axis, max(-first, 0), last if last < 0 else None)
    return x


def _pad_with_own(reflect: bool, w: Writer, out: TensorType, x: Term, padding: Ints) -> Term:
    for axis, (size, first, last) in enumerate(zip(x.shape, *_amounts(padding, x.rank), strict=True)):
        if first or last:
            end, at = fixed(size) - 1, torch.arange(-first, size + last)
            x = w.take(x, w.constant(end - (end - at.abs()).abs() if reflect else at.clamp(0, end)), axis)
    return x


RULES |= {f"reflection_pad{rank}d": partial(_pad_with_own, True) for rank in (1, 2, 3)}
RULES |= {f"replication_pad{rank}d": partial(_pad_with_own, False) for rank in (1, 2, 3)}


@rule("embedding")
def _look_up(w: Writer, out: TensorType, table: Term, indices: Term, *_of_gradient: Any) -> Term:
    return w.take(table, indices, 0)


@rule("index_select")
def _take(w: Writer, out: TensorType, x: Term, axis: int, indices: Term) -> Term:
    if not x.rank:
        return x
    return w.take(x, indices if indices.rank else w.unsqueeze(indices, 0), axis % x.rank)


@rule("gather")
def _take_along(w: Writer, out: TensorType, x: Term, axis: int, indices: Term) -> Term:
    return w.take_along(x, indices, axis % x.rank) if x.rank else x


@rule("index")
def _index(w: Writer, out: TensorType, x: Term, indices: Sequence[Term | None]) -> Term:
    """The indexed axes become one. If they are not neighbours, it goes first, as in NumPy."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise Unsupported("it is not covered for masks")
    flat = None
    for axis, index in given.items():
        size, index = x.shape[axis], index.to(torch.int64)
        index = w.where(index.apply("lt", 0), index + size, index, torch.int64)
        flat = index if flat is None else flat * size + index
    assert flat is not None
    first, others = min(given), [axis for axis in range(x.rank) if axis not in given]
    if len(given) > 1:
        rest, sizes = [x.shape[axis] for axis in others], [x.shape[axis] for axis in given]
        joined = math.prod(sizes) if all(isinstance(size, int) for size in sizes) else -1
        if max(given) - first >= len(given):
            x, first = w.permute(x, [*given, *others]), 0
        x = w.reshape(x, [*rest[:first], joined, *rest[first:]])
    return w.take(x, flat, first)
