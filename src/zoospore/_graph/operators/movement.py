"""Views, and the operators that move elements to places which do not depend on values."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import torch

from zoospore._core.shapes import are_equal
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Op, TensorType
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, define
from zoospore._graph.ir.views import OPEN_END, view_of
from zoospore._graph.rules.expression import Expr
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.shapes import (
    Ints,
    axes_of,
    axis_of,
    following,
    image,
    is_channels_last,
    preserved,
    require,
    resized,
    row_major,
    shape_of_second,
)
from zoospore._graph.rules.sharding import Sharding, along, argument_of, labelled, shape_of
from zoospore._graph.rules.writer import Sizes, Term, Writer, fixed
from zoospore._graph.sizes.expressions import is_surely, lowest, maximum, minimum


def _reshape_sharding(node: Node) -> Sharding:
    """Labels cannot say how axes are merged and divided, so the partitioner works that out."""
    return labelled(node, lambda value: [None] * len(shape_of(value)))._replace(shape_at=1)


def _permute_sharding(node: Node) -> Sharding:
    rank = len(node.args[1])
    return Sharding([range(rank)], [[dim % rank for dim in node.args[1]]])


def _select_sharding(node: Node) -> Sharding:
    rank = len(shape_of(node.args[0]))
    kept = [dim for dim in range(rank) if dim != node.args[1] % rank]
    return Sharding([[dim if dim in kept else None for dim in range(rank)]], [kept])


def _along_dim(node: Node) -> Sharding:
    return along(node, argument_of(node, 1, "dim", 0))


def _export_reshape(w: Writer, out: TensorType, x: Term, shape: Sizes) -> Term:
    """One size that varies can be left to the runtime."""
    fixed_sizes = [size for size in out.shape if type(size) is int]
    if len(fixed_sizes) == len(out.shape) - 1 and all(fixed_sizes):
        return w.reshape(x, [size if type(size) is int else -1 for size in out.shape])
    return w.reshape(x, out.shape)


def _export_expand(w: Writer, out: TensorType, x: Term, shape: Sizes) -> Term:
    return w.expand(x, out.shape)


def _export_permute(w: Writer, out: TensorType, x: Term, order: Ints) -> Term:
    return x if list(order) == sorted(order) else w.permute(x, order)


def _export_slice(
    w: Writer,
    out: TensorType,
    x: Term,
    axis: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int = 1,
) -> Term:
    is_open = stop is None or lowest(stop) >= OPEN_END or stop == x.shape[axis]
    return w.slice(x, axis % x.rank, 0 if start is None else start, None if is_open else stop, step)


def _export_select(w: Writer, out: TensorType, x: Term, axis: int, index: int) -> Term:
    place = index if lowest(index) >= 0 else index + x.shape[axis] * minimum(maximum(-index, 0), 1)
    return w.take(x, w.term(place, torch.int64), axis % x.rank)


define("reshape", Record(takes_any_layout=True, shard=_reshape_sharding, export=_export_reshape))
define(
    "expand",
    Record(takes_any_layout=True, shard=lambda node: along(node)._replace(shape_at=1), export=_export_expand),
)
define("permute", Record(takes_any_layout=True, shard=_permute_sharding, export=_export_permute))
define("slice", Record(takes_any_layout=True, shard=_along_dim, export=_export_slice))
define("select", Record(takes_any_layout=True, shard=_select_sharding, export=_export_select))


def _unfold(x: torch.Tensor, axis: int, size: int, step: int) -> torch.Tensor:
    axis %= x.ndim
    starts = torch.arange(0, x.shape[axis] - size + 1, step)
    return x.movedim(axis, -1)[..., starts[:, None] + torch.arange(size)].movedim(-2, axis)


def _on_diagonal(
    x: torch.Tensor, offset: int = 0, first: int = 0, second: int = 1
) -> tuple[torch.Tensor, tuple[torch.Tensor, ...]]:
    """`x` with the two axes first, and the indices of their diagonal."""
    x, row, column = x.movedim((first, second), (0, 1)), max(-offset, 0), max(offset, 0)
    places = torch.arange(torch.sym_max(torch.sym_min(x.shape[0] - row, x.shape[1] - column), 0))
    return x, (places + row, places + column)


def _diagonal(x: torch.Tensor, *place: int) -> torch.Tensor:
    x, places = _on_diagonal(x, *place)
    return x[places].movedim(0, -1)


def _replace_diagonal(
    x: torch.Tensor, new: torch.Tensor, offset: int = 0, first: int = 0, second: int = 1
) -> torch.Tensor:
    x, places = _on_diagonal(x, offset, first, second)
    return x.index_put(places, new.movedim(-1, 0)).movedim((0, 1), (first, second))


def _view_shapes(view: Op, x: TensorType, *place: int) -> list[Ints]:
    return [view_of(view, x, place, {})[0][0].shape]


def _replaced_diagonal_shapes(x: TensorType, new: TensorType, *place: int) -> list[Ints]:
    require(_view_shapes(aten.diagonal.default, x, *place) == [new.shape])
    return [x.shape]


define("unfold", Record(takes_any_layout=True, for_export=_unfold))
define("unfold_copy", Record(shapes=partial(_view_shapes, aten.unfold.default), for_export=_unfold))
define("diagonal_copy", Record(shapes=partial(_view_shapes, aten.diagonal.default), for_export=_diagonal))
define("diagonal_scatter", Record(shapes=_replaced_diagonal_shapes, for_export=_replace_diagonal))
define("unfold_backward diagonal_backward", Record(shapes=lambda g, shape, *_: [shape]))


def _gradient_of_view(g: TensorType, sizes: Ints, *_: int) -> TensorType:
    return row_major(g, sizes)


def _inserting(node: Node, at: int) -> Sharding:
    """The result has one more dimension than the operands."""
    labels: list[int | None] = list(range(len(shape_of(node.outputs[0]))))
    labels[at] = None
    return Sharding([[label for label in labels if label is not None]] * len(node.operands), [labels])


define(
    "slice_backward",
    Record(types=_gradient_of_view, shard=lambda node: along(node, node.args[2])._replace(shape_at=1)),
)
define(
    "select_backward",
    Record(types=_gradient_of_view, shard=lambda node: _inserting(node, node.args[2])._replace(shape_at=1)),
)


def _scatter_type(view: Op, x: TensorType, new: TensorType, *place: int | None) -> TensorType:
    require(view_of(view, x, place, {})[0][0].shape == new.shape)
    return preserved(x) if x.is_broadcast else x


def _batch_scatter(
    samples: int, whole: torch.Tensor, part: torch.Tensor, axis: int = 0, *place: object
) -> Sequence[object]:
    """torch's rule for `select_scatter` repeats an index, and so counts gradients several times."""
    return whole, part, axis + 1 if axis >= 0 else axis, *place


def _replace_slice(
    x: torch.Tensor,
    new: torch.Tensor,
    axis: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int = 1,
) -> torch.Tensor:
    before = aten.slice(x, axis, 0, 0 if start is None else start)
    first, count = before.shape[axis], new.shape[axis]
    if step != 1:
        places = torch.arange(x.shape[axis])
        at = (places - first) // step
        is_new = (at * step + first == places) & (at >= 0) & (at < count)
        return torch.cat([x, new], axis).index_select(axis, torch.where(is_new, at + x.shape[axis], places))
    parts = [before, new, aten.slice(x, axis, first + count)]
    return torch.cat(
        [part for part in parts if type(part.shape[axis]) is not int or part.shape[axis]] or [x], axis
    )


def _replace_entry(x: torch.Tensor, new: torch.Tensor, axis: int, index: int) -> torch.Tensor:
    return _replace_slice(x, new.unsqueeze(axis), axis, index)


define(
    "slice_scatter",
    Record(types=partial(_scatter_type, ops.SLICE), batch=_batch_scatter, for_export=_replace_slice),
)
define(
    "select_scatter",
    Record(types=partial(_scatter_type, ops.SELECT), batch=_batch_scatter, for_export=_replace_entry),
)


def _cat_type(parts: Sequence[TensorType], dim: int = 0) -> TensorType:
    require(len({len(part.shape) for part in parts}) == 1)
    first, axis = parts[0], axis_of(dim, len(parts[0].shape))
    require(are_equal([resized(part.shape, axis) for part in parts]))
    shape = resized(first.shape, axis, sum(part.shape[axis] for part in parts))
    dtype = reduce(torch.promote_types, {part.dtype for part in parts})
    return image(first._replace(dtype=dtype), shape, all(map(is_channels_last, parts)))


def _stack_type(parts: Sequence[TensorType], dim: int = 0) -> TensorType:
    require(are_equal([part.shape for part in parts]), parts[0].numel)
    shape = parts[0].shape
    if (axis := axis_of(dim, len(shape) + 1)) == len(shape):
        return _cat_type(
            [part._replace(shape=(*shape, 1), strides=(*part.strides, 1)) for part in parts], axis
        )
    stacked = (*shape[:axis], len(parts), *shape[axis:])
    return view_of(aten.view.default, _cat_type(parts, axis), [stacked], {})[0][0]


def _batch_join(samples: int, parts: Sequence[torch.Tensor], axis: int = 0) -> Sequence[object]:
    """torch's rule needs the values of the sizes. A vector without elements joins any other part."""
    rank = max(part.ndim for part in parts)
    return [part for part in parts if part.ndim == rank], axis + 1 if axis >= 0 else axis


def _export_concatenate(w: Writer, out: TensorType, parts: Sequence[Term], axis: int = 0) -> Term:
    kept = [part.to(out.dtype) for part in parts if part.rank == len(out.shape)]
    return w.concatenate(kept, axis % len(out.shape))


def _export_stack(w: Writer, out: TensorType, parts: Sequence[Term], axis: int = 0) -> Term:
    axis %= len(out.shape)
    return w.concatenate([w.unsqueeze(part.to(out.dtype), axis) for part in parts], axis)


define(
    "cat",
    Record(
        types=_cat_type,
        takes_any_layout=True,
        batch=_batch_join,
        shard=_along_dim,
        export=_export_concatenate,
    ),
)
define(
    "stack",
    Record(
        types=_stack_type,
        takes_any_layout=True,
        batch=_batch_join,
        shard=lambda node: _inserting(node, argument_of(node, 1, "dim", 0)),
        export=_export_stack,
    ),
)


def _repeat_type(x: TensorType, repeats: Ints) -> TensorType:
    require(len(repeats) >= len(x.shape), *(count >= 0 for count in repeats))
    sizes = [1] * (len(repeats) - len(x.shape)) + list(x.shape)
    return row_major(x, [size * count for size, count in zip(sizes, repeats, strict=True)])


def _flip_type(x: TensorType, dims: Ints) -> TensorType:
    axes_of(dims, len(x.shape))
    return preserved(x)


def _roll_type(x: TensorType, shifts: Ints, dims: Ints = ()) -> TensorType:
    require(
        len(shifts) == len(dims) == len(axes_of(dims, len(x.shape))) > 0 or (len(shifts), len(dims)) == (1, 0)
    )
    require(x.numel, (dims and len(x.shape) < 4) or x == row_major(x))
    return row_major(x)


def _repeat(out: TensorType, x: Expr, repeats: Ints) -> Expr | None:
    """Repeating axes of size one is a broadcast, which fuses and takes no memory."""
    sizes = [1] * (len(repeats) - len(x.shape)) + list(x.shape)
    if all(is_surely(size, 1) or is_surely(count, 1) for size, count in zip(sizes, repeats, strict=True)):
        return x.reshape(sizes).expand(out.shape)
    return None


def _export_repeat(w: Writer, out: TensorType, x: Term, repeats: Sizes) -> Term:
    for _ in range(len(repeats) - x.rank):
        x = w.unsqueeze(x, 0)
    return w.tile(x, repeats)


def _export_flip(w: Writer, out: TensorType, x: Term, axes: Ints) -> Term:
    for axis in axes if out.shape else ():
        x = w.flip(x, axis % len(out.shape))
    return x


def _export_roll(w: Writer, out: TensorType, x: Term, shifts: Ints, axes: Ints = ()) -> Term:
    if not axes:
        raise Unsupported("it is covered only along given axes")
    for shift, axis in zip(shifts, [axis % x.rank for axis in axes], strict=True):
        if cut := -fixed(shift) % max(fixed(out.shape[axis]), 1):
            x = w.concatenate([w.slice(x, axis, cut, None), w.slice(x, axis, 0, cut)], axis)
    return x


def _roll(x: torch.Tensor, shifts: Ints, axes: Ints = ()) -> torch.Tensor:
    if not axes:
        return _roll(x.flatten(), shifts, [0]).reshape(x.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        x = x.index_select(axis, (torch.arange(x.shape[axis]) - shift) % torch.sym_max(x.shape[axis], 1))
    return x


define("repeat", Record(types=_repeat_type, decompose=_repeat, reads_halves=True, export=_export_repeat))
define("flip", Record(types=_flip_type, shard=lambda node: along(node, *node.args[1]), export=_export_flip))
define("roll", Record(types=_roll_type, export=_export_roll, for_export=_roll))


def _amounts(padding: Ints, rank: int) -> tuple[list[int], list[int]]:
    """ATen lists pairs from the last axis on."""
    whole = [*padding, *[0] * (2 * rank - len(padding))]
    return whole[-2::-2], whole[::-2]


def _pad_type(x: TensorType, padding: Ints, value: float = 0) -> TensorType:
    require(len(padding) % 2 == 0, 0 < len(padding) <= 2 * len(x.shape))
    require(value == 0 or (x.dtype.is_floating_point and (abs(value) < 2**15 or abs(value) == math.inf)))
    amounts = list(zip(x.shape, *_amounts(padding, len(x.shape)), strict=True))
    require(*(size + minimum(before, 0) + minimum(after, 0) > 0 for size, before, after in amounts))
    shape = tuple(map(sum, amounts))
    grown, cut = image(x, shape), following(x, shape, x.strides)
    # The amounts are looked at only if the layout depends on them.
    is_same = all(map(is_surely, grown.strides, cut.strides))
    by_certainty = sorted(padding, key=lowest, reverse=True)
    return grown if is_same or any(amount > 0 for amount in by_certainty) else cut


def _pad_sharding(node: Node) -> Sharding:
    return along(node, *(-1 - at // 2 for at, width in enumerate(node.args[1]) if width))


def _export_pad(w: Writer, out: TensorType, x: Term, padding: Ints, value: float = 0) -> Term:
    before, after = _amounts(padding, x.rank)
    added = [[maximum(amount, 0) for amount in side] for side in (before, after)]
    if any(amount != 0 for side in added for amount in side):
        x = w.pad(x, added[0], added[1], value)
    for axis, (first, last) in enumerate(zip(before, after, strict=True)):
        if min(lowest(first), lowest(last)) < 0:
            x = w.slice(x, axis, cut := maximum(-first, 0), cut + out.shape[axis])
    return x


def _own_pad_shapes(reflect: bool, x: TensorType, padding: Ints) -> list[Ints]:
    sizes = list(x.shape)
    for back, (before, after) in enumerate(zip(padding[::2], padding[1::2], strict=True), 1):
        require(before >= 0, after >= 0, not reflect or (before < sizes[-back] and after < sizes[-back]))
        sizes[-back] += before + after
    return [sizes]


def _pad_with_own(reflect: bool, x: torch.Tensor, padding: Ints) -> torch.Tensor:
    for at, (first, last) in enumerate(zip(padding[::2], padding[1::2], strict=True)):
        end = x.shape[-1 - at] - 1
        places = torch.arange(-first, end + 1 + last)
        x = x.index_select(-1 - at, end - (end - places.abs()).abs() if reflect else places.clamp(0, end))
    return x


define("constant_pad_nd", Record(types=_pad_type, shard=_pad_sharding, export=_export_pad))
for _rank in (1, 2, 3):
    for _name, _reflect in ((f"reflection_pad{_rank}d", True), (f"replication_pad{_rank}d", False)):
        _shapes, _formula = partial(_own_pad_shapes, _reflect), partial(_pad_with_own, _reflect)
        define(_name, Record(shapes=_shapes, for_export=_formula))
        define(f"{_name}_backward", Record(shapes=shape_of_second))


def _shuffled_shapes(x: TensorType, factor: int) -> list[Ints]:
    *outer, channels, height, width = x.shape
    require(channels % factor**2 == 0)
    return [(*outer, channels // factor**2, height * factor, width * factor)]


def _unshuffled_shapes(x: TensorType, factor: int) -> list[Ints]:
    *outer, channels, height, width = x.shape
    require(height % factor == 0, width % factor == 0)
    return [(*outer, channels * factor**2, height // factor, width // factor)]


define("pixel_shuffle", Record(shapes=_shuffled_shapes))
define("pixel_unshuffle", Record(shapes=_unshuffled_shapes))


def _turned_shapes(x: TensorType, turns: int = 1, dims: Ints = (0, 1)) -> list[Ints]:
    shape, (a, b) = [*x.shape], dims
    if turns % 2:
        shape[a], shape[b] = shape[b], shape[a]
    return [shape]


def _embedded_shapes(x: TensorType, offset: int = 0, first: int = -2, second: int = -1) -> list[Ints]:
    shape = [*x.shape[:-1]]
    for axis in sorted(axes_of([first, second], len(x.shape) + 1)):
        shape.insert(axis, x.shape[-1] + abs(offset))
    return [shape]


define("rot90", Record(shapes=_turned_shapes))
define("diag_embed", Record(shapes=_embedded_shapes))
