"""The operators that find a size which depends on values."""

from typing import cast

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, always, define
from zoospore._graph.rules.shapes import require, resized, row_major


def _nonzero_type(mask: TensorType, *, size: int) -> TensorType:
    return TensorType((size, len(mask.shape)), torch.int64, (1, size), mask.device)


def _distinct_types(
    x: TensorType, *, consecutive: bool, axis: int | None, inverse: bool, counts: bool, size: int
) -> list[TensorType]:
    kept, places = ((size,), x.shape) if axis is None else (resized(x.shape, axis, size), (x.shape[axis],))
    extras = [places] * inverse + [(size,)] * counts
    return [row_major(x, kept), *(row_major(x, shape, torch.int64) for shape in extras)]


def _owners_type(counts: TensorType, output_size: int | None = None) -> TensorType:
    require(output_size is not None, len(counts.shape) == 1, counts.dtype in (torch.int32, torch.int64))
    return row_major(counts, [cast(int, output_size)])


define("repeat_interleave.Tensor", Record(types=_owners_type, may_raise=always))
define(ops.NONZERO, Record(types=_nonzero_type))
define(ops.MEASURE, Record(types=lambda x, *, size: x))
define(ops.RESIZE, Record(types=lambda *xs, shapes: [*map(row_major, xs, shapes)]))
define(ops.DISTINCT, Record(types=_distinct_types))
