"""Writing at positions that a tensor gives."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.operators import neutral
from zoospore._graph.ir.records import Record, define
from zoospore._graph.operators.indexing import (
    as_rows,
    gather_sharding,
    gather_type,
    has_bad_index,
    index_type,
    outside_axes,
    outside_axis,
)
from zoospore._graph.rules.precision import in_float32
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.shapes import broadcast, preserved, require, row_major
from zoospore._graph.rules.writer import Operand, Term, Writer

_HOW = {"sum": "Sum", "prod": "Prod", "amax": "Max", "amin": "Min"}
#: As `scatter` names them.
_REDUCTIONS = {None: None, "add": "sum", "multiply": "prod"}


def _scatter_type(
    x: TensorType, dim: int, index: TensorType, source: TensorType | float, *_: str, **__: object
) -> TensorType:
    gather_type(x, dim, index)
    if isinstance(source, TensorType):
        require(source.dtype is x.dtype, len(source.shape) == len(x.shape))
        require(*(a <= b for a, b in zip(index.shape, source.shape, strict=True)))
    return row_major(x)


def _export_scatter(
    w: Writer,
    out: TensorType,
    x: Term,
    axis: int,
    index: Term,
    new: Operand,
    reduce: str | None = None,
    include_self: bool = True,
) -> Term:
    how = _HOW.get(str(_REDUCTIONS.get(reduce, reduce)))
    if not (x.rank and include_self) or (reduce and (how is None or out.dtype is torch.bool)):
        raise Unsupported("it is not covered with this reduction")
    source = w.term(new, out.dtype)
    if not isinstance(new, Term):
        source = w.expand(source, index.shape)
    for at, size in enumerate(new.shape if isinstance(new, Term) else ()):
        source = source if size == index.shape[at] else w.slice(source, at, 0, index.shape[at])
    return w.put_along(x, index, source, axis % x.rank, how)


def _scatter(
    x: torch.Tensor,
    axis: int,
    index: torch.Tensor,
    new: torch.Tensor | float,
    reduce: str | None = None,
    include_self: bool = True,
) -> torch.Tensor:
    """As a scatter into a vector, which each format has."""
    shape, reduce, x, index = (
        x.shape,
        _REDUCTIONS.get(reduce, reduce),
        torch.atleast_1d(x),
        torch.atleast_1d(index),
    )
    corner = tuple(map(slice, index.shape))
    new = torch.atleast_1d(new)[corner] if isinstance(new, torch.Tensor) else x.new_full(index.shape, new)
    rows = tuple(slice(None) if at == axis % x.ndim else part for at, part in enumerate(corner))
    flat = torch.arange(x.numel()).reshape(x.shape)[rows].gather(axis, index).flatten()
    x, new = (each.flatten().to(torch.int32 if x.dtype is torch.bool else x.dtype) for each in (x, new))
    if reduce is None:
        return x.scatter(0, flat, new).reshape(shape)
    if not include_self:
        x = x.scatter(0, flat, 1 if reduce == "prod" else neutral(reduce.replace("mean", "sum"), x.dtype))
    x = x.scatter_reduce(0, flat, new, reduce.replace("mean", "sum"))
    if reduce == "mean":
        counts = torch.full_like(x, include_self).scatter_add(0, flat, torch.ones_like(new)).clamp(min=1)
        x = x / counts if x.is_floating_point() else x // counts
    return x.reshape(shape)


define(
    "scatter_add",
    Record(
        types=_scatter_type,
        may_raise=outside_axis,
        shard=gather_sharding,
        export=partial(in_float32(_export_scatter), reduce="sum"),
        for_export=partial(_scatter, reduce="sum"),
    ),
)
define(
    "scatter.src scatter.value",
    Record(types=_scatter_type, may_raise=outside_axis, export=_export_scatter, for_export=_scatter),
)
define(
    "scatter scatter_reduce",
    Record(
        types=_scatter_type, may_raise=has_bad_index, export=in_float32(_export_scatter), for_export=_scatter
    ),
)


def _index_put_type(
    x: TensorType, indices: Sequence[TensorType | None], new: TensorType, accumulate: bool = False
) -> TensorType:
    require(new.dtype is x.dtype)
    if len(indices) == 1 and indices[0] and indices[0].dtype is torch.bool and not new.shape:
        require(indices[0].shape == x.shape[: len(indices[0].shape)])
    else:
        shape = index_type(x, indices).shape
        require(broadcast(new.shape, shape) == shape)
    return preserved(x)


def _export_put_rows(
    w: Writer, out: TensorType, x: Term, indices: Sequence[Term | None], new: Term, accumulate: bool = False
) -> Term:
    index, *others = indices
    if not index or others or index.rank != 1 or index.dtype not in (torch.int32, torch.int64):
        raise Unsupported("it is covered for whole rows only")
    if accumulate and (x.dtype is torch.bool or x.dtype.itemsize == 2):
        raise Unsupported("it does not add in this dtype")
    shape = (*index.shape, *x.shape[1:])
    index, new = index.to(torch.int64), new if new.shape == shape else w.expand(new, shape)
    return w.put(x, w.where(index.apply("lt", 0), index + x.shape[0], index, index.dtype), new, accumulate)


def _picked_by(mask: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """A row for each element of the mask: the next one where it is true."""
    places = mask.flatten().cumsum(0) * mask.flatten()
    padded = torch.cat([rows.new_zeros([1, *rows.shape[1:]]), rows])
    return padded[places.clamp(max=rows.shape[0]).reshape(mask.shape)]


def _index_put(
    x: torch.Tensor, indices: Sequence[torch.Tensor | None], new: torch.Tensor, accumulate: bool = False
) -> torch.Tensor:
    *before, mask = indices
    if mask is not None and mask.dtype in (torch.bool, torch.uint8) and all(each is None for each in before):
        # The number of picks stays unknown.
        first, after = len(before), x.ndim - len(before) - mask.ndim
        new = new.reshape([*[1] * (first + 1 + after - new.ndim), *new.shape]).movedim(first, 0)
        spread = _picked_by(mask.bool(), new).movedim([*range(mask.ndim)], [*range(first, first + mask.ndim)])
        return torch.where(mask.bool()[..., *[None] * after], x + spread if accumulate else spread, x)
    axes, first, flat = as_rows(x, indices)
    front = x.movedim(axes, [*range(len(axes))])
    rest = front.shape[len(axes) :]
    new = new.expand([*rest[:first], *flat.shape, *rest[first:]])
    new = new.movedim([*range(first, first + flat.ndim)], [*range(flat.ndim)]).reshape([flat.numel(), *rest])
    rows = front.reshape([math.prod(front.shape[: len(axes)]), *rest])
    if accumulate and x.dtype in (torch.bool, torch.int16):
        rows, new = rows.int(), new.int()
    written = rows.index_put((flat.flatten(),), new, accumulate)
    return written.reshape(front.shape).movedim([*range(len(axes))], axes)


def _masked_scatter(x: torch.Tensor, mask: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return torch.where(mask, _picked_by(mask, source.flatten()), x)


define(
    "index_put",
    Record(
        types=_index_put_type,
        may_raise=outside_axes,
        takes_any_layout=True,
        export=_export_put_rows,
        for_export=_index_put,
    ),
)
define(
    "masked_scatter",
    Record(
        shapes=lambda x, mask, source: [broadcast(x.shape, mask.shape)],
        may_raise=has_bad_index,
        for_export=_masked_scatter,
    ),
)
