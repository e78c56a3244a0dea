"""Random draws. Under `vmap`, every sample gets numbers of its own.

Random bits become an element-wise primitive, which fuses and of which a rank can compute its own part.
"""

import math
from collections.abc import Sequence

import torch

from zoospore._core.random import DRAW_EACH
from zoospore._core.threefry import RANDOM_BITS
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, TensorType
from zoospore._graph.ir.records import Record, always, define
from zoospore._graph.rules.expression import Expr, counted
from zoospore._graph.rules.shapes import row_major
from zoospore._graph.sizes.assumptions import hinted

#: The two tables of positions may have this many entries, or this part of the result's elements.
_SMALL_TABLES, _TABLE_FRACTION = 2**16, 1 / 8
#: The row that an axis is cut into if it is too long for that.
_ROW = 4096


def _by_rows(key: Expr, shape: Sequence[int], cut: int) -> Expr:
    """A position is the sum of one for the axes before `cut` and one for the others."""
    outer, inner, device = shape[:cut], shape[cut:], key.value.type.device
    dtype = torch.int32 if math.prod(shape) <= 2**31 else torch.int64
    rows, width = math.prod(outer), math.prod(inner)
    starts = (counted(key.builder, rows, dtype, device) * width).reshape((*outer, *[1] * len(inner)))
    offsets = counted(key.builder, width, dtype, device).reshape(inner)
    bits = key.builder.emit(ops.THREEFRY, key.value, starts.value, offsets.value, dtype=torch.int32)
    return Expr(key.builder, bits)


def _random_bits(out: TensorType, key: Expr, shape: Sequence[int]) -> Expr:
    count = math.prod(shape)
    sizes = hinted(shape)
    entries, cut = min((math.prod(sizes[:at]) + math.prod(sizes[at:]), at) for at in range(len(shape) + 1))
    if entries <= max(_SMALL_TABLES, math.prod(sizes) * _TABLE_FRACTION):
        return _by_rows(key, shape, cut)
    rows = -(-count // _ROW)
    return _by_rows(key, [rows, _ROW], 1).reshape([rows * _ROW]).slice(0, 0, count).reshape(shape)


define(
    RANDOM_BITS,
    Record(
        types=lambda key, shape: row_major(key, shape, torch.int32),
        effects=Effect.RANDOM,
        decompose=_random_bits,
        batch=lambda samples, key, shape: (key, [samples, *shape]),
        for_sharding=_random_bits,
    ),
)
define(
    DRAW_EACH,
    Record(
        types=lambda key, kind, parameters: row_major(parameters),
        effects=Effect.RANDOM,
        may_raise=always,
        batch=lambda samples, *args: args,
    ),
)
