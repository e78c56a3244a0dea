"""Joins the gradients of a tensor's slices, which the tape pads with zeros and adds up."""

from collections import Counter, defaultdict
from functools import reduce
from typing import Any, NamedTuple

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder, constant
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.views import slice_bounds
from zoospore._graph.passes.rewriting import rewrite, use_counts
from zoospore._graph.sizes.expressions import hint

aten = ops.aten
_PADDINGS = (aten.slice_backward.default, aten.select_backward.default)


class _Piece(NamedTuple):
    padded: Value
    values: Value
    start: int
    length: int


def _is_plain_sum(node: Node | None) -> bool:
    if node is None or node.op is not aten.add.Tensor or node.kwargs or len(node.operands) != 2:
        return False
    out = node.outputs[0].type
    return all((v.type.shape, v.type.dtype) == (out.shape, out.dtype) for v in node.args)


def _piece(term: Value) -> tuple[int, _Piece] | None:
    """With the axis along which it was padded."""
    if term.node is None or term.node.op not in _PADDINGS or not term.type.numel:
        return None
    values, sizes, dim, start, *rest = term.node.args
    axis = dim % len(sizes)
    first, stop = slice_bounds(sizes[axis], start, rest[0] if rest else None)
    length, step = (stop - first, rest[1]) if rest else (1, 1)
    return (axis, _Piece(term, values, first, length)) if length and step == 1 else None


def _joined(builder: Builder, pieces: list[_Piece], axis: int) -> Value:
    kind, parts, end = pieces[0].padded.type, [], 0
    zero = constant(torch.zeros((), dtype=kind.dtype, device=kind.device))

    def shape(length: int) -> list[int]:
        return [length if at == axis else size for at, size in enumerate(kind.shape)]

    for piece in pieces:
        parts += [builder.emit(ops.EXPAND, zero, shape(piece.start - end))] if piece.start > end else []
        parts.append(builder.emit(ops.RESHAPE, piece.values, shape(piece.length)))
        end = piece.start + piece.length
    parts += [builder.emit(ops.EXPAND, zero, shape(kind.shape[axis] - end))] if end < kind.shape[axis] else []
    joined: Value = builder.emit(aten.cat.default, parts, axis)
    return joined


def _total(builder: Builder, terms: list[Value]) -> Value | None:
    by_axis = defaultdict(list)
    for axis, piece in filter(None, map(_piece, terms)):
        by_axis[axis].append(piece)
    left, joined = Counter(terms), []
    for axis, pieces in by_axis.items():
        apart: list[_Piece] = []
        for piece in sorted(pieces, key=lambda piece: hint(piece.start)):
            if not apart or apart[-1].start + apart[-1].length <= piece.start:
                apart.append(piece)
        if len(apart) > 1:
            joined.append(_joined(builder, apart, axis))
            left.subtract(piece.padded for piece in apart)
    if not joined:
        return None
    return reduce(lambda x, y: builder.emit(aten.add.Tensor, x, y), [*joined, *left.elements()])


def join_slices(graph: Graph) -> Graph:
    """A sum of `n` padded pieces that do not overlap is one concatenation, at an `n`-th of the cost."""
    if sum(node.op in _PADDINGS for node in graph.walk()) < 2:
        return graph
    uses, sums = use_counts(graph), set(filter(_is_plain_sum, graph.walk()))
    partial_sums = {v for node in sums for v in node.args if v.node in sums and uses[v] == 1}
    terms_of: dict[Value, list[Value]] = {}

    def join(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if node not in sums:
            return None
        terms, more = (terms_of.pop(old, [new]) for old, new in zip(node.args, args, strict=True))
        terms += more
        if node.outputs[0] not in partial_sums:
            return _total(builder, terms)
        terms_of[node.outputs[0]] = terms
        return None

    return rewrite(graph, join)
