"""Sorting, searching, and the running values along an axis. NaN counts as the largest number."""

import math
from collections.abc import Callable
from functools import partial

import torch

from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.operators.indexing import has_bad_index
from zoospore._graph.operators.reductions import cumulative_type
from zoospore._graph.rules.shapes import Ints, axis_of, preserved, require, resized, row_major, shape_of_first
from zoospore._graph.rules.sharding import Sharding, along, argument_of
from zoospore._graph.rules.writer import Term, Writer

#: Of an axis whose size is not known.
_MOST_BITS = 32
Combine = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def _sort_types(
    x: TensorType, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[TensorType]:
    axis_of(dim, len(x.shape))
    return [preserved(x), preserved(x)._replace(dtype=torch.int64)]


def _top_types(x: TensorType, count: int, dim: int = -1, *_: bool) -> list[TensorType]:
    axis = axis_of(dim, len(x.shape))
    require(0 <= count <= x.shape[axis], x.dtype is not torch.bool)
    return [row_major(x, resized(x.shape, axis, count), dtype) for dtype in (x.dtype, torch.int64)]


def _export_top(
    w: Writer, out: TensorType, x: Term, count: int | None, dim: int = -1, largest: bool = True, *_: bool
) -> list[Term]:
    if not x.rank:
        return [x, w.term(0, torch.int64)]
    keys = x.to(torch.int32) if x.dtype is torch.bool else x
    if x.dtype.is_floating_point:
        # No runtime orders NaN. A wider dtype has room for it above the infinity.
        keys = x.to(torch.float32 if x.dtype is torch.float16 else torch.float64)
        below = keys.apply("minimum", torch.finfo(keys.dtype).max)
        keys = w.where(keys.apply("eq", keys), below, math.inf, keys.dtype)
    indices = w.order(keys.shaped(x.shape), dim % x.rank, largest, count)
    return [w.take_along(x, indices, dim % x.rank), indices]


def export_sort(
    w: Writer, out: TensorType, x: Term, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Term]:
    return _export_top(w, out, x, None, dim, descending)


def _sort_sharding(node: Node) -> Sharding:
    return along(node, argument_of(node, 1, "dim", -1))


define("sort.default sort.stable", Record(types=_sort_types, shard=_sort_sharding, export=export_sort))
define(
    "topk",
    Record(
        types=_top_types, shard=lambda node: along(node, argument_of(node, 2, "dim", -1)), export=_export_top
    ),
)


def _ranked(x: torch.Tensor, ranks: torch.Tensor, dim: int, keepdim: bool) -> list[torch.Tensor]:
    """The values that have these ranks from zero, and their indices. `ranks` has one entry along the axis."""
    found = [each.gather(dim, ranks) for each in x.sort(dim=dim, stable=True)]
    return found if keepdim else [each.squeeze(dim) for each in found]


def _kth(x: torch.Tensor, k: int, dim: int = -1, keepdim: bool = False) -> list[torch.Tensor]:
    return _ranked(x, torch.full_like(x.sum(dim, True), k - 1, dtype=torch.int64), dim, keepdim)


def _median(skips_nan: bool, x: torch.Tensor, dim: int, keepdim: bool = False) -> list[torch.Tensor]:
    """The lower of two middles; or else the first NaN."""
    numbers = (x == x).sum(dim, True)
    middle = (numbers - 1).clamp(min=0) // 2
    return _ranked(
        x, middle if skips_nan else torch.where(numbers < x.shape[dim], numbers, middle), dim, keepdim
    )


def _chosen_shapes(x: TensorType, dim: int, keepdim: bool = False) -> list[Ints]:
    return [resized(x.shape, axis_of(dim, len(x.shape)), *[1] * keepdim)] * 2


def _kth_shapes(x: TensorType, k: int, dim: int = -1, keepdim: bool = False) -> list[Ints]:
    require(x.shape and 1 <= k <= x.shape[dim])
    return _chosen_shapes(x, dim, keepdim)


define("kthvalue", Record(shapes=_kth_shapes, for_export=_kth))
for _name, _skips in (("median", False), ("nanmedian", True)):
    define(f"{_name}.dim", Record(shapes=_chosen_shapes, for_export=partial(_median, _skips)))
    define(
        f"{_name}.default",
        Record(shapes=lambda x: [()], for_export=lambda x, skips=_skips: _median(skips, x.flatten(), 0)[0]),
    )


def _doublings(length: int) -> list[int]:
    """The powers of two up to it."""
    return [2**at for at in range(length.bit_length() if type(length) is int else _MOST_BITS)]


def _search(
    table: torch.Tensor,
    x: torch.Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: torch.Tensor | None = None,
) -> torch.Tensor:
    """A binary search. A position is beyond each entry that is not surely at or after it."""
    x, length = x if isinstance(x, torch.Tensor) else torch.tensor(x), table.shape[-1]
    # One more entry, which is never passed, lets an empty table be read.
    table = torch.nn.functional.pad(table if sorter is None else table.gather(-1, sorter), (0, 1))
    found = torch.zeros_like(x, dtype=torch.int64)
    for step in reversed(_doublings(length)):
        last = (found + (step - 1)).clamp(max=length)
        entries = table[last] if table.ndim == 1 else table.gather(-1, last)
        stops = entries > x if right or side == "right" else entries >= x
        found = torch.where(stops | (last == length), found, found + step)
    return found


def _search_shapes(table: TensorType, x: TensorType | float, **_: object) -> list[Ints]:
    shape = x.shape if isinstance(x, TensorType) else ()
    require(len(table.shape) == 1 or table.shape[:-1] == shape[:-1])
    return [shape]


define("searchsorted", Record(shapes=_search_shapes, may_raise=has_bad_index, for_export=_search))
define(
    "bucketize",
    Record(
        shapes=lambda x, table, **_: _search_shapes(table, x),
        for_export=lambda x, table, **options: _search(table, x, **options),
    ),
)


def _places(x: torch.Tensor, dim: int) -> torch.Tensor:
    """The indices along an axis, so that they broadcast with `x`."""
    return torch.arange(x.shape[dim])[:, *[None] * (x.ndim - 1 - dim % x.ndim)] if x.ndim else torch.tensor(0)


def _running(combine: Combine, x: torch.Tensor, dim: int) -> torch.Tensor:
    """`combine(earlier, later)` over all entries up to each, in as many steps as the length has bits."""
    if not x.ndim:
        return x
    places = _places(x, dim)
    for step in _doublings(x.shape[dim]):
        earlier = x.index_select(dim, (places - step).clamp(min=0).flatten())
        x = torch.where(places >= step, combine(earlier, x), x)
    return x


def _running_extreme(extreme: Combine, x: torch.Tensor, dim: int) -> list[torch.Tensor]:
    """Of equal values the last counts."""
    values, places = _running(extreme, x, dim), _places(x, dim)
    return [values, _running(torch.maximum, torch.where((x == values) | (x != x), places, 0), dim)]


def _running_product(x: torch.Tensor, dim: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    return _running(torch.mul, x.to(dtype or (x.dtype if x.is_floating_point() else torch.int64)), dim)


define("cumprod", Record(types=cumulative_type, for_export=_running_product))
for _name, _combine in (("cummax", torch.maximum), ("cummin", torch.minimum)):
    define(_name, Record(shapes=lambda x, dim: [x.shape] * 2, for_export=partial(_running_extreme, _combine)))
define(
    "logcumsumexp _logcumsumexp", Record(shapes=shape_of_first, for_export=partial(_running, torch.logaddexp))
)
