"""The operators that find a size which depends on values."""

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.shapes import resized, row_major


def _nonzero_type(mask: TensorType, *, size: int) -> TensorType:
    return TensorType((size, len(mask.shape)), torch.int64, (1, size), mask.device)


def _distinct_types(
    x: TensorType, *, consecutive: bool, axis: int | None, inverse: bool, counts: bool, size: int
) -> list[TensorType]:
    kept, places = ((size,), x.shape) if axis is None else (resized(x.shape, axis, size), (x.shape[axis],))
    extras = [places] * inverse + [(size,)] * counts
    return [row_major(x, kept), *(row_major(x, shape, torch.int64) for shape in extras)]


define(ops.NONZERO, Record(types=_nonzero_type))
define(ops.MEASURE, Record(types=lambda x, *, size: x))
define(ops.RESIZE, Record(types=lambda *xs, shapes: [*map(row_major, xs, shapes)]))
define(ops.DISTINCT, Record(types=_distinct_types))
