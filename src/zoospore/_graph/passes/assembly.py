"""Concatenation and padding as `assemble`, whose pieces kernels write straight into place."""

import itertools
from collections.abc import Sequence
from typing import Any

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType
from zoospore._graph.ir.views import slice_bounds
from zoospore._graph.passes.rewriting import rewrite
from zoospore._graph.rules.expression import Decomposition, Expr
from zoospore._graph.sizes.expressions import highest, hint, is_surely, lowest

#: Each piece is a launch; beyond this many, the library's one call compiles quicker.
_MOST_PIECES = 64
#: A border that varies, but is never wider than this, is always made at its widest.
_WIDEST_SPARE = 64

Piece = tuple[Expr, Sequence[int]]


def assemble(
    shape: Sequence[int], order: Sequence[int], pieces: Sequence[Piece], steps: Sequence[int] | None = None
) -> Expr:
    """`pieces` come with their corners, and have to cover the result."""
    builder, corners = pieces[0][0].builder, tuple(tuple(corner) for _, corner in pieces)
    settings = {"shape": tuple(shape), "order": tuple(order), "steps": tuple(steps or [1] * len(shape))}
    return Expr(
        builder, builder.emit(ops.ASSEMBLE, *(x.value for x, _ in pieces), corners=corners, **settings)
    )


def enough(width: int) -> int:
    """At least this width; a number if possible, since 0, 1 and more would each need their own program."""
    is_narrow = -_WIDEST_SPARE <= lowest(width) <= highest(width) <= _WIDEST_SPARE
    return int(highest(width)) if is_narrow else width


def padded(x: Expr, widths: Sequence[tuple[int, int]], order: Sequence[int], fill: float = 0) -> Expr:
    """`widths` are for the last axes; a negative one crops."""
    widths = [(0, 0)] * (len(x.shape) - len(widths)) + list(widths)
    shape = [size + before + after for size, (before, after) in zip(x.shape, widths, strict=True)]
    for axis, (before, after) in enumerate(widths):
        if not all(is_surely(enough(width), width) for width in (before, after)):
            widths[axis] = enough(before), enough(after)
            return padded(x, widths, order, fill).slice(axis, widths[axis][0] - before, shape[axis])
    for axis, (before, after) in enumerate(widths):
        if (kept := x.shape[axis] + min(before, 0) + min(after, 0)) <= 0:
            return x.like(fill).expand(shape)
        x = x.slice(axis, max(-before, 0), kept) if kept < x.shape[axis] else x
    inner = [max(before, 0) for before, _ in widths]
    pieces: list[Piece] = [(x, inner)]
    # Each axis's borders span the interior of the axes outside it, and the whole of those inside.
    size, corner = list(shape), [0] * len(shape)
    for axis in order:
        for start, end in ((0, inner[axis]), (inner[axis] + x.shape[axis], shape[axis])):
            size[axis], corner[axis] = end - start, start
            pieces += [(x.like(fill).expand(size), tuple(corner))] if end > start else []
        size[axis], corner[axis] = x.shape[axis], inner[axis]
    return assemble(shape, order, pieces) if len(pieces) > 1 else x


def _order_of(x: Expr) -> Sequence[int]:
    kind: TensorType = x.value.type
    return (
        range(len(x.shape))
        if kind.is_broadcast or kind.laid_out_as(kind.contiguous().strides)
        else kind.order
    )


def _joined(out: TensorType, parts: Sequence[Expr], dim: int, order: Sequence[int]) -> Expr | None:
    axis = dim % len(out.shape)
    # Thin slices of the innermost axis would be written element by element, each in a pass of its own.
    if len(parts) > _MOST_PIECES or (
        order[-1] == axis and len(parts) > 4 and hint(out.shape[axis]) < 8 * len(parts)
    ):
        return None
    starts = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    corners = ([start * (at == axis) for at in range(len(out.shape))] for start in starts)
    return assemble(
        out.shape, order, list(zip((part.to(out.dtype) for part in parts), corners, strict=False))
    )


def _cat(out: TensorType, parts: Sequence[Expr], dim: int = 0) -> Expr | None:
    return _joined(out, parts, dim, _order_of(max(parts, key=lambda part: hint(part.value.type.span))))


def _stack(out: TensorType, parts: Sequence[Expr], dim: int = 0) -> Expr | None:
    shape = [1 if axis == dim % len(out.shape) else size for axis, size in enumerate(out.shape)]
    return _joined(out, [part.reshape(shape) for part in parts], dim, range(len(shape)))


def _constant_pad(out: TensorType, x: Expr, pad: Sequence[int], value: float = 0) -> Expr:
    return padded(x, list(zip(pad[::2], pad[1::2], strict=True))[::-1], _order_of(x), value)


def _slice_backward(out: TensorType, g: Expr, sizes: Any, dim: int, start: int, end: int, step: int) -> Any:
    axis = dim % len(sizes)
    first = slice_bounds(sizes[axis], start, end)[0]
    widths = [(first, sizes[axis] - first - g.shape[axis]), *[(0, 0)] * (len(sizes) - axis - 1)]
    return padded(g, widths, _order_of(g)) if step == 1 else None


def _select_backward(out: TensorType, g: Expr, sizes: Any, dim: int, index: int) -> Any:
    axis = dim % len(sizes)
    first, shape = (
        index + sizes[axis] if index < 0 else index,
        [1 if at == axis else size for at, size in enumerate(sizes)],
    )
    return _slice_backward(out, g.reshape(shape), sizes, axis, first, first + 1, 1)


RULES: dict[str, Decomposition] = {
    "cat": _cat,
    "flip": lambda out, x, dims: x.reversed(x.axes(dims), _order_of(x)) if dims else x,
    "stack": _stack,
    "constant_pad_nd": _constant_pad,
    "slice_backward": _slice_backward,
    "select_backward": _select_backward,
}


def _place(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op is not ops.ASSEMBLE:
        return None
    whole = node.outputs[0].type
    strides = tuple(stride * step for stride, step in zip(whole.strides, kwargs["steps"], strict=True))
    placed = [
        builder.append(ops.PLACE, [piece], {"strides": strides}, [piece.type._replace(strides=strides)])[0]
        for piece in args
    ]
    return builder.append(node.op, placed, kwargs, [whole])


def place_pieces(graph: Graph) -> Graph:
    """Gives each piece a `place` of its own, which fuses with whatever computes the piece."""
    return rewrite(graph, _place) if any(node.op is ops.ASSEMBLE for node in graph.walk()) else graph
