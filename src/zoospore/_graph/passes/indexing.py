"""Reads and writes by integer indices as `take` and `put`, which cannot raise.

The range of the indices is a check of its own. That needs nothing but the indices, so it can go ahead of
the writes of a call, and layers that share their indices share it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from zoospore._core.shapes import broadcast_shapes
from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import (
    Effect,
    Graph,
    Node,
    Operator,
    TensorType,
    Value,
    dense_strides,
    substitute,
)
from zoospore._graph.passes.rewriting import rewrite
from zoospore._graph.rules.expression import Expr, positions

aten = ops.aten


def _indexed_first(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    return x.movedim(tuple(axes), tuple(range(len(axes))))


def _take(x: torch.Tensor, *indices: torch.Tensor, axes: Sequence[int], order: Sequence[int]) -> torch.Tensor:
    taken = aten.index.Tensor(_indexed_first(x, axes), indices)
    return taken.new_empty_strided(taken.shape, dense_strides(taken.shape, order)).copy_(taken)  # type: ignore[no-any-return]


def _write_at(
    x: torch.Tensor,
    values: torch.Tensor,
    *indices: torch.Tensor,
    axes: Sequence[int],
    accumulate: bool,
    only_if: torch.Tensor | None = None,
) -> None:
    if only_if is not None:
        values = values.where(
            only_if, 0 if accumulate else aten.index.Tensor(_indexed_first(x, axes), indices)
        )
    _indexed_first(x, axes).index_put_(indices, values, accumulate)


def _put(x: torch.Tensor, *operands: torch.Tensor, axes: Sequence[int], accumulate: bool) -> torch.Tensor:
    result = x.new_empty_strided(x.shape, _put_type(TensorType.of(x)).strides).copy_(x)
    _write_at(result, *operands, axes=axes, accumulate=accumulate)
    return result


def _take_type(x: TensorType, *indices: TensorType, axes: Sequence[int], order: Sequence[int]) -> TensorType:
    shape = (*indices[0].shape, *(size for axis, size in enumerate(x.shape) if axis not in axes))
    return x._replace(shape=shape, strides=dense_strides(shape, order))


def _put_type(x: TensorType, *_: TensorType, **__: object) -> TensorType:
    return x if x.is_dense else x.contiguous()


#: `take(x, *indices, axes)` has the shape of each index tensor, and then the other axes of `x`.
#: An index that is negative counts from the end.
TAKE = ops.Generated("take", _take, types=_take_type)
#: `put(x, values, *indices, axes, accumulate)` is `x` with `values` in, or added to, what `take` would read.
PUT = ops.Generated("put", _put, types=_put_type)
#: A `put` into the memory of `x`, which is an input of the graph or a view of one. A back end that defers
#: checks also gets `only_if`, a flag without which nothing changes.
WRITE_AT = Operator("write_at", _write_at, Effect.WRITE)
#: `scatter(x, part, ...)` is `x` with `part` in the place of a view, whose other arguments follow.
SCATTERED_VIEWS = {aten.slice_scatter.default: ops.SLICE, aten.select_scatter.default: ops.SELECT}


class _Access(NamedTuple):
    """An operator's reading of `x`, or its writing of `values` there."""

    x: Expr
    indices: dict[int, Expr]
    #: Where the indices' axes lie among those of the result, or of `values`.
    start: int
    #: The least index allowed, as a multiple of the axis's size; None if another operator has checked it.
    least: int | None = 0
    values: Expr | None = None
    accumulate: bool = False


def _by_list(
    x: Expr, listed: Sequence[Expr | None], values: Expr | None = None, accumulate: bool = False
) -> _Access:
    indices = {axis: index for axis, index in enumerate(listed) if index is not None}
    are_neighbours = max(indices) - min(indices) < len(indices)
    return _Access(x, indices, min(indices) if are_neighbours else 0, -1, values, accumulate)


def _along(x: Expr, dim: int, index: Expr, values: Expr | None = None) -> _Access:
    (axis,) = x.axes(dim)
    return _Access(x, {axis: index.reshape([-1])}, axis, 0, values)


def _index_add(x: Expr, dim: int, index: Expr, values: Expr, alpha: float = 1) -> _Access | None:
    return _along(x, dim, index, values)._replace(accumulate=True) if alpha == 1 else None


def _embedding_gradient(g: Expr, index: Expr, rows: int, padding: int, by_frequency: bool) -> _Access | None:
    if padding >= 0:
        g = index.reshape([*index.shape, 1]).apply("ne", padding).select(g, 0)
    zeros = g.like(0).expand([rows, g.shape[-1]])
    return None if by_frequency else _Access(zeros, {0: index}, 0, None, g, True)


def _scatter(x: Expr, dim: int, index: Expr, values: Expr) -> _Access | None:
    if not len(x.shape) == len(index.shape) == len(values.shape):
        return None
    indices = {}
    for axis, size in enumerate(index.shape):
        trailing = [1] * (len(x.shape) - axis - 1)
        indices[axis] = index if axis in x.axes(dim) else positions(x, size, *trailing, dtype=torch.int64)
        values = values.slice(axis, 0, size)
    return _Access(x, indices, 0, 0, values)


def _scatter_add(x: Expr, dim: int, index: Expr, values: Expr) -> _Access | None:
    access = _scatter(x, dim, index, values)
    return access and access._replace(accumulate=True)


_Rule = Callable[..., _Access | None]
_RULES: dict[object, _Rule] = {
    aten.index.Tensor: _by_list,
    aten.index_select.default: _along,
    aten.embedding.default: lambda table, index, *_: _Access(table, {0: index}, 0),
    aten.embedding_dense_backward.default: _embedding_gradient,
    aten.index_put.default: _by_list,
    aten.index_copy.default: _along,
    aten.index_add.default: _index_add,
}
#: The library is the quicker at these, unless it has to copy a whole state first.
_ONLY_IN_PLACE: dict[object, _Rule] = {aten.scatter.src: _scatter, aten.scatter_add.default: _scatter_add}
_UPDATES = {aten.index_put.default, aten.index_copy.default, aten.index_add.default, PUT}
_UPDATES |= {*_ONLY_IN_PLACE, *SCATTERED_VIEWS}


def updates_behind(write: Node) -> set[Node]:
    """The partial updates that lead from the target of a `write` to its new value; none if nothing does."""
    found, pending, is_reached = set[Node](), [write.args[1]], False
    while pending:
        node = (value := pending.pop()).node
        is_reached |= value is write.args[0]
        if node and node not in found and (node.op in ops.VIEWS or node.op in _UPDATES):
            found.add(node)
            pending += node.args[: 1 + (node.op in SCATTERED_VIEWS)]
    return {node for node in found if node.op not in ops.VIEWS} if is_reached else set()


def _require_inside(index: Expr, least: int, size: int) -> None:
    inside = ((index >= least) * (index < size)).reduce("amin", index.axes(None)).reshape([])
    index.builder.emit(ops.CHECK, inside.value, reason="an index is out of range")


def _lowered(access: _Access, out: TensorType) -> Value | None:
    x, values, axes = access.x, access.values, tuple(access.indices)
    if any(index.dtype not in (torch.int32, torch.int64) for index in access.indices.values()):
        return None
    picked = broadcast_shapes(*(index.shape for index in access.indices.values()))
    rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
    shape = [*rest[: access.start], *picked, *rest[access.start :]]
    if values and (values.dtype is not x.dtype or x.dtype is torch.bool or len(values.shape) > len(shape)):
        return None
    if access.least is not None and backend_of(x.value).has_cheap_checks:
        for axis, index in access.indices.items():
            _require_inside(index.to(torch.int64), access.least * x.shape[axis], x.shape[axis])
    indices = [index.expand(picked).value for index in access.indices.values()]
    inside = range(access.start, access.start + len(picked))
    moved = [*inside, *(axis for axis in range(len(shape)) if axis not in inside)]
    if values:
        operands = x.value, values.expand(shape).permute(*moved).value, *indices
        return x.builder.emit(PUT, *operands, axes=axes, accumulate=access.accumulate)  # type: ignore[no-any-return]
    taken = x.builder.emit(TAKE, x.value, *indices, axes=axes, order=tuple(map(moved.index, out.order)))
    return Expr(x.builder, taken).permute(*map(moved.index, range(len(shape)))).value


def lower_indexing(graph: Graph) -> Graph:
    """A back end with no kernels for these gets only the `put`s that may become writes in place."""
    of_states = set[Node]().union(*(updates_behind(node) for node in graph.nodes if node.op is ops.WRITE))

    def rule_for(node: Node) -> _Rule | None:
        rule = _RULES.get(node.op) or (_ONLY_IN_PLACE.get(node.op) if node in of_states else None)
        if rule is None or not node.args[0].type.shape:
            return None
        first, *others = map(backend_of, (*node.outputs, *node.operands))
        is_wanted = first.fuses and (first.indexes or node in of_states)
        return rule if is_wanted and all(other is first for other in others) else None

    rules = {node: rule for node in graph.walk() if (rule := rule_for(node))}

    def lower(
        builder: Builder, node: Node, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> Value | None:
        if node not in rules:
            return None
        access = rules[node](*substitute(args, lambda value: Expr(builder, value)), **kwargs)
        return access and _lowered(access, node.outputs[0].type)

    return rewrite(graph, lower) if rules else graph
