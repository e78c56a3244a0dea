"""Matrix products as `contract`, or as a fused sum where one side is too thin for tiles."""

import math
from collections.abc import Sequence

import torch

from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.backends.cpu.products.costs import LEAST_STREAMED, prefers_library
from zoospore._graph.backends.cpu.products.tiling import register_tile
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.expression import Decomposition, Expr
from zoospore._graph.sizes.assumptions import hinted, is_symbolic
from zoospore._graph.sizes.expressions import hint

#: A product with more terms than this, and a result no larger than this, is shared out by its terms.
_LEAST_SPLIT_TERMS, _LARGEST_SPLIT_RESULT, _MOST_PARTS = 512, 2**14, 8
_DTYPES = (torch.float32, *ops.HALVES)


def contract(
    a: Expr, b: Expr, start: Expr | None = None, batch: int = 0, order: Sequence[int] | None = None
) -> Expr:
    """See `operators.CONTRACT`. The result is row-major unless `order` is given."""
    rank = len(a.shape) - len(b.shape) + batch + 2
    terms = b.shape[batch:-1]
    # Terms that lie far apart are a batch's samples, which each thread has in its own cache.
    largest = _LARGEST_SPLIT_RESULT // (16 if a.value.type.strides[-1] == 1 else 1)
    results = hint(a.count(range(rank - 1)) * b.shape[-1])
    small = results <= min(largest, _MOST_PARTS * hint(math.prod(terms)))
    is_thin = a.count(range(batch, rank - 1)) == 1
    pays = small and not is_thin and a.dtype is torch.float32 and hint(math.prod(terms)) >= _LEAST_SPLIT_TERMS
    if pays and (parts := _equal_parts(terms, results)) > 1:
        a, b = _parts_first(a, rank - 1, parts), _parts_first(b, batch, parts)
        total = _contraction([a, b], batch + 1, range(rank + 1)).reduce("sum", [0]).without([0])
        return total if start is None else total + start
    return _contraction([a, b] if start is None else [a, b, start], batch, order or range(rank))


def _equal_parts(terms: Sequence[int], results: int) -> int:
    """Of the first axis. Each count that a symbolic size may lead to is another program."""
    size = terms[0]
    # One for each sample needs no guard, if those are as long as the parts that would be made otherwise.
    least = max(_LEAST_SPLIT_TERMS, results // _MOST_PARTS) // _MOST_PARTS
    if is_symbolic(size) and hint(math.prod(terms[1:])) >= least:
        return size
    counts = [_MOST_PARTS] if is_symbolic(size) else range(_MOST_PARTS, 1, -1)
    return next((count for count in counts if size % count == 0 and size >= 2 * count * is_symbolic(size)), 1)


def _contraction(operands: Sequence[Expr], batch: int, order: Sequence[int]) -> Expr:
    builder, values = operands[0].builder, [operand.value for operand in operands]
    return Expr(builder, builder.emit(ops.CONTRACT, *values, batch=batch, order=tuple(order)))


def in_panels(
    a: Expr, b: Expr, start: Expr | None = None, *, batch: int, order: Sequence[int]
) -> Expr | None:
    """The product with `b` copied into the panels that its kernel reads. That pays if the copy is reused."""
    if batch or len(b.shape) != 2 or tuple(order) != (0, 1):
        return None
    rows, terms = a.shape
    width = register_tile(rows, b.shape[1], host().processor)[1]
    panels, left = divmod(b.shape[1], width)
    if left:
        return _contraction([a, b.laid_out([0, 1]), *filter(None, [start])], 0, order)

    def cut(x: Expr, height: int) -> Expr:
        return x.expand([height, b.shape[1]]).reshape([height, panels, width]).permute(1, 0, 2)

    operands = [a.expand([panels, rows, terms]), cut(b, terms).laid_out([0, 1, 2])]
    product = _contraction([*operands, *([cut(start, rows)] if start else [])], 1, [1, 0, 2])
    return product.permute(1, 0, 2).reshape([rows, b.shape[1]])


def _parts_first(x: Expr, axis: int, parts: int) -> Expr:
    split = x.reshape([*x.shape[:axis], parts, x.shape[axis] // parts, *x.shape[axis + 1 :]])
    return split.permute(axis, *range(axis), *range(axis + 1, len(split.shape)))


def _product(a: Expr, b: Expr, start: Expr | None = None) -> Expr:
    *batch, rows, terms = a.shape
    columns = b.shape[-1]
    if terms > 1 and rows > 1 == columns and hint(rows * terms) >= LEAST_STREAMED:
        flipped = b, a, start and start.expand([*batch, rows, 1])
        order = [*range(len(batch)), len(batch) + 1, len(batch)]
        return _product(*(x.permute(*order) for x in flipped if x)).permute(*order)
    if terms > 1 and columns > 1 and (rows > 1 or hint(terms * columns) >= LEAST_STREAMED):
        return contract(a, b, start, len(batch))
    a, b = a.to(torch.float32), b.to(torch.float32)
    if terms == 1:
        result = a * b
    elif columns == 1:
        result = (a * b.reshape([*batch, 1, terms])).reduce("sum", [len(batch) + 1])
    else:
        result = (a.reshape([*batch, terms, 1]) * b).reduce("sum", [len(batch)])
    return result if start is None else result + start


def _unmerged(x: Expr) -> Expr:
    """A stack of matrices as it was before its leading axes were made one, which may have taken a copy."""
    node = x.value.node
    if node is not None and node.op is ops.PERMUTE and list(node.args[1]) == [0, 2, 1]:
        source = _unmerged(Expr(x.builder, node.args[0]))
        rank = len(source.shape)
        return source.permute(*range(rank - 2), rank - 1, rank - 2)
    if node is None or node.op is not ops.RESHAPE:
        return x
    while node is not None and node.op in (ops.RESHAPE, ops.COPY):
        if len(shape := node.args[0].type.shape) < 3 or shape[-2:] != x.shape[-2:]:
            break
        x, node = Expr(x.builder, node.args[0]), node.args[0].node
    return x


def _is_ours(a: Expr, b: Expr) -> bool:
    *batch, rows, terms = a.shape
    sizes, count = hinted(((rows, terms, b.shape[-1]), math.prod(batch)))
    return a.dtype in _DTYPES and not prefers_library(a.dtype, sizes, host().processor, count)


def _bmm(out: TensorType, a: Expr, b: Expr) -> Expr | None:
    if not _is_ours(a, b):
        return None
    left, right = _unmerged(a), _unmerged(b)
    batch = max(left.shape[:-2], right.shape[:-2], key=len)
    left, right = (
        source if source.shape[:-2] == batch else merged.reshape([*batch, *merged.shape[1:]])
        for source, merged in ((left, a), (right, b))
    )
    return _product(left, right).reshape(out.shape)


def _addmm(
    out: TensorType, start: Expr | None, a: Expr, b: Expr, beta: float = 1, alpha: float = 1
) -> Expr | None:
    return _product(a, b, start) if _is_ours(a, b) and beta == alpha == 1 else None


RULES: dict[str, Decomposition] = {
    "mm": lambda out, a, b: _addmm(out, None, a, b),
    "addmm": _addmm,
    "bmm": _bmm,
}
