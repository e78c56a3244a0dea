"""The operators that find a size which depends on values."""

import math

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.operators.ordering import export_sort
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.shapes import resized, row_major
from zoospore._graph.rules.writer import Term, Writer


def _nonzero_type(mask: TensorType, *, size: int) -> TensorType:
    return TensorType((size, len(mask.shape)), torch.int64, (1, size), mask.device)


def _distinct_types(
    x: TensorType, *, consecutive: bool, axis: int | None, inverse: bool, counts: bool, size: int
) -> list[TensorType]:
    kept, places = ((size,), x.shape) if axis is None else (resized(x.shape, axis, size), (x.shape[axis],))
    extras = [places] * inverse + [(size,)] * counts
    return [row_major(x, kept), *(row_major(x, shape, torch.int64) for shape in extras)]


def _export_nonzero(w: Writer, out: TensorType, mask: Term, size: int) -> Term:
    return w.nonzero(mask) if mask.rank else w.slice(w.nonzero(w.unsqueeze(mask, 0)), 1, 0, 0)


def _export_measure(w: Writer, out: TensorType, x: Term, size: int) -> Term:
    w.name_size(size, x)
    return x


def _export_distinct(
    w: Writer,
    out: TensorType,
    x: Term,
    consecutive: bool,
    axis: int | None,
    inverse: bool,
    counts: bool,
    size: int,
) -> list[Term]:
    if axis is not None and x.rank > 1:
        raise Unsupported("it is covered for elements, not for slices")
    length = math.prod(x.shape)
    places, flat = w.count(length), w.reshape(x, [length]).shaped([length])
    flat, order = (flat, places) if consecutive else export_sort(w, out, flat)
    repeats = flat.apply("eq", w.take(flat, (places - 1).apply("maximum", 0), 0)).apply(
        "and", places.apply("gt", 0)
    )
    is_first = repeats.apply("not")
    starts = w.reshape(w.nonzero(is_first), [-1])
    results = [w.take(flat, starts, 0)]
    if inverse:
        ranks = w.cumulative_sum(is_first.to(torch.int64), 0) - 1
        results.append(w.reshape(w.put_along(places.shaped([length]), order, ranks, 0, None), x.shape))
    if counts:
        ends = w.concatenate([starts, w.unsqueeze(w.term(length, torch.int64), 0)], 0)
        results.append(w.slice(ends, 0, 1, None) - starts)
    return results


define(ops.NONZERO, Record(types=_nonzero_type, export=_export_nonzero))
define(ops.MEASURE, Record(types=lambda x, *, size: x, export=_export_measure))
define(ops.DISTINCT, Record(types=_distinct_types, export=_export_distinct))
define(
    ops.RESIZE,
    Record(types=lambda *xs, shapes: [*map(row_major, xs, shapes)], export=lambda w, out, *xs, shapes: [*xs]),
)
