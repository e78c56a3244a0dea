"""Reading at positions that a tensor gives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType, Value
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, define
from zoospore._graph.ir.views import view_of
from zoospore._graph.rules.shapes import (
    Ints,
    axis_of,
    broadcast,
    following,
    require,
    resized,
    row_major,
    shape_of_first,
    shape_of_second,
)
from zoospore._graph.rules.sharding import Sharding, along, shape_of
from zoospore._graph.rules.writer import Term, Writer
from zoospore._graph.sizes.assumptions import is_symbolic


def has_bad_index(node: Node) -> bool:
    """Whether an index or a label may be out of range, where nothing more is known of the operator."""
    if "backward" in str(node.op):
        return False
    return any(not (v.type.dtype.is_floating_point or v.type.dtype.is_complex) for v in node.operands)


def _may_be_outside(index: Value, start: int, stop: int) -> bool:
    if index.constant is None or is_symbolic(stop):
        return True
    with without_dispatch_modes():
        return bool(((index.constant.long() < start) | (index.constant.long() >= stop)).any())


def outside_axis(node: Node) -> bool:
    """For `operator(x, axis, index, ...)`."""
    x, axis, index = node.args[:3]
    return _may_be_outside(index, 0, (x.type.shape or [1])[axis])


def _require_indices(*indices: TensorType) -> None:
    require(*(index.dtype in (torch.int32, torch.int64) for index in indices))


define("_index_put* _unsafe_index* scatter* take* put* masked_scatter*", Record(may_raise=has_bad_index))
define("embedding* _embedding_bag* max_unpool*", Record(may_raise=has_bad_index))
define("take", Record(shapes=shape_of_second, may_raise=has_bad_index))
define("index_fill", Record(shapes=shape_of_first, may_raise=has_bad_index, takes_any_layout=True))
define("index*", Record(may_raise=has_bad_index, takes_any_layout=True))


def _embedding_type(table: TensorType, indices: TensorType, *_of_gradient: object) -> TensorType:
    _require_indices(indices)
    require(len(table.shape) == 2, table.numel)
    return row_major(table, (*indices.shape, table.shape[1]))


def _embedding_sharding(node: Node) -> Sharding:
    picks = range(len(shape_of(node.args[1])))
    return Sharding([[None, "column"], picks], [[*picks, "column"]])


def _embedding_backward_sharding(node: Node) -> Sharding | None:
    picks, by_frequency = range(len(shape_of(node.args[1]))), node.args[4]
    return None if by_frequency else Sharding([[*picks, "column"], picks], [[None, "column"]])


def _export_look_up(w: Writer, out: TensorType, table: Term, indices: Term, *_of_gradient: object) -> Term:
    return w.take(table, indices, 0)


define(
    "embedding",
    Record(
        types=_embedding_type,
        may_raise=lambda node: _may_be_outside(node.args[1], 0, node.args[0].type.shape[0]),
        shard=_embedding_sharding,
        export=_export_look_up,
    ),
)
define(
    "embedding_dense_backward",
    Record(
        types=lambda g, indices, rows, *_: row_major(g, (rows, g.shape[-1])),
        shard=_embedding_backward_sharding,
    ),
)


def _index_select_type(x: TensorType, dim: int, index: TensorType) -> TensorType:
    _require_indices(index)
    require(len(index.shape) < 2, x.numel)
    return row_major(x, resized(x.shape, axis_of(dim, len(x.shape)), index.numel))


def _index_select_sharding(node: Node) -> Sharding | None:
    axes, axis = range(len(shape_of(node.args[0]))), node.args[1]
    if not axes or not shape_of(node.args[2]):
        return None
    return Sharding([[None if at == axes[axis] else at for at in axes], [axes[axis]]], [axes])


def _index_update_type(
    x: TensorType, dim: int, index: TensorType, source: TensorType, alpha: float = 1
) -> TensorType:
    require(index.dtype is torch.int64, _index_select_type(x, dim, index)[:2] == source[:2], alpha == 1)
    return row_major(x)


def _export_take(w: Writer, out: TensorType, x: Term, axis: int, indices: Term) -> Term:
    if not x.rank:
        return x
    return w.take(x, indices if indices.rank else w.unsqueeze(indices, 0), axis % x.rank)


define(
    "index_select",
    Record(
        types=_index_select_type,
        may_raise=outside_axis,
        takes_any_layout=True,
        shard=_index_select_sharding,
        export=_export_take,
    ),
)


def _update(
    adds: bool, x: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, alpha: float = 1
) -> torch.Tensor:
    rows, new = (
        torch.atleast_1d(each).movedim(dim, 0) for each in (x, source if alpha == 1 else source * alpha)
    )
    return torch.index_put(rows, (index.flatten(),), new, adds).movedim(0, dim).reshape(x.shape)


_UPDATE = Record(types=_index_update_type, may_raise=outside_axis, takes_any_layout=True)
define("index_add", replace(_UPDATE, for_export=partial(_update, True)))
define("index_copy", replace(_UPDATE, for_export=partial(_update, False)))


def gather_type(x: TensorType, dim: int, index: TensorType, sparse_grad: bool = False) -> TensorType:
    _require_indices(index)
    require(len(index.shape) == len(x.shape), x.numel)
    axis = axis_of(dim, len(x.shape))
    require(*(a <= b for a, b in zip(resized(index.shape, axis), resized(x.shape, axis), strict=True)))
    return row_major(x, index.shape)


def gather_sharding(node: Node) -> Sharding | None:
    """An index that is narrower than the tensor would not line up with its slices."""
    dim, shapes = node.args[1], [shape_of(value) for value in node.operands]
    others = {(*shape[:dim], *shape[dim:][1:]) for shape in shapes}
    return along(node, dim) if len(others) == 1 and len(set(map(len, shapes))) == 1 else None


def _export_take_along(w: Writer, out: TensorType, x: Term, axis: int, indices: Term) -> Term:
    return w.take_along(x, indices, axis % x.rank) if x.rank else x


define(
    "gather",
    Record(types=gather_type, may_raise=outside_axis, shard=gather_sharding, export=_export_take_along),
)


def index_type(x: TensorType, indices: Sequence[TensorType | None]) -> TensorType:
    """The indexed axes become those of the indices. If they are not neighbours, those go first."""
    given = {axis: index for axis, index in enumerate(indices) if index}
    require(given, len(indices) <= len(x.shape), x.numel)
    _require_indices(*given.values())
    picks = broadcast(*(index.shape for index in given.values()))
    first = min(given) if max(given) - min(given) < len(given) else 0
    others = [axis for axis in range(len(x.shape)) if axis not in given]

    def around(outer: Ints, inner: Ints) -> list[int]:
        return [*(outer[axis] for axis in others[:first]), *inner, *(outer[axis] for axis in others[first:])]

    shape = around(x.shape, picks)

    def steps(index: TensorType) -> list[int]:
        expanded = view_of(ops.EXPAND, index, [picks], {})[0][0]
        lined_up = view_of(aten.view.default, expanded, [around([1] * len(x.shape), picks)], {})[0][0]
        return [step * (a == b) for step, a, b in zip(lined_up.strides, lined_up.shape, shape, strict=True)]

    return following(x, shape, around(x.strides, [0] * len(picks)), *map(steps, given.values()))


def outside_axes(node: Node) -> bool:
    x, indices = node.args[:2]
    if any(index and index.type.dtype in (torch.bool, torch.uint8) for index in indices):
        return any(index and index.constant is None for index in indices)
    return any(
        index and _may_be_outside(index, -size, size)
        for index, size in zip(indices, x.type.shape, strict=False)
    )


def as_rows(x: torch.Tensor, indices: Sequence[torch.Tensor | None]) -> tuple[list[int], int, torch.Tensor]:
    """The indexed axes; the axis where NumPy puts the picks; and their positions if those axes were one."""
    given: dict[int, torch.Tensor] = {}
    axis = 0
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        for part in index.nonzero().unbind(1) if index is not None and is_mask else [index]:
            given |= {} if part is None else {axis: part.long()}
            axis += 1
    flat = None
    for axis, index in given.items():
        index = torch.where(index < 0, index + x.shape[axis], index)
        flat = index if flat is None else flat * x.shape[axis] + index
    assert flat is not None
    return [*given], min(given) if max(given) - min(given) < len(given) else 0, flat


def _index(x: torch.Tensor, indices: Sequence[torch.Tensor | None]) -> torch.Tensor:
    axes, first, flat = as_rows(x, indices)
    joined = x.movedim(axes, [*range(first, first + len(axes))]).flatten(first, first + len(axes) - 1)
    picked = joined.index_select(first, flat.flatten())
    return picked.reshape([*joined.shape[:first], *flat.shape, *joined.shape[first + 1 :]])


define(
    "index _unsafe_index",
    Record(types=index_type, may_raise=outside_axes, takes_any_layout=True, for_export=_index),
)
