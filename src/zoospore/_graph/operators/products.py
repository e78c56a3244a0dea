"""Matrix products, and the linear algebra that may refuse a matrix."""

from dataclasses import replace
from functools import partial

import torch

from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, always, define
from zoospore._graph.rules.expression import Expr
from zoospore._graph.rules.precision import in_float32
from zoospore._graph.rules.shapes import Ints, broadcast, require, row_major, shape_of_second
from zoospore._graph.rules.sharding import Sharding
from zoospore._graph.rules.writer import ExportRule, Term, Writer


def _product_type(ranks: tuple[int, int], a: TensorType, b: TensorType) -> TensorType:
    require((len(a.shape), len(b.shape)) == ranks, a.dtype is b.dtype is not torch.bool)
    require(a.dtype.is_floating_point or a.device == "cpu")
    batch = a.shape[:-2]
    require(b.shape[: len(batch) + 1] == (*batch, a.shape[-1]))
    return row_major(a, (*a.shape[:-1], *b.shape[len(batch) + 1 :]))


def _flops(node: Node) -> int:
    return 2 * node.outputs[0].type.numel * node.operands[-2].type.shape[-1]


def _product(ranks: tuple[int, int], export: ExportRule, labels: str = "") -> Record:
    """`labels` are those of the two factors and the result."""

    def shard(node: Node) -> Sharding:
        *factors, result = labels.split()
        return Sharding(factors, [result])

    types = partial(_product_type, ranks)
    return Record(
        types=types, takes_any_layout=True, flops=_flops, shard=shard if labels else None, export=export
    )


def _product_plus(ranks: tuple[int, int], export: ExportRule | None = None) -> Record:
    def types(start: TensorType, a: TensorType, b: TensorType, **factors: float) -> TensorType:
        out = _product_type(ranks, a, b)
        require(out.numel, start.dtype is out.dtype, broadcast(start.shape, out.shape) == out.shape)
        return out

    return Record(types=types, takes_any_layout=True, flops=_flops, export=export)


def _addmm_as_sum(out: TensorType, bias: Expr, a: Expr, b: Expr, **factors: float) -> Expr | None:
    """A bias is added once, after the partial products have been summed."""
    return None if factors else a.call(aten.mm.default, b).call(aten.add.Tensor, bias)


def _export_product(w: Writer, out: TensorType, a: Term, b: Term) -> Term:
    return w.matmul(a, b)


@in_float32
def _export_product_with_vector(w: Writer, out: TensorType, a: Term, b: Term) -> Term:
    return w.reduce("Sum", a * b, [a.rank - 1], False)


@in_float32
def _export_weighted_sum(
    w: Writer, out: TensorType, start: Term, a: Term, b: Term, beta: float, alpha: float
) -> Term:
    product = w.matmul(a, b) * alpha
    return product + start * beta if beta else product


def _export_product_plus(
    w: Writer, out: TensorType, start: Term, a: Term, b: Term, beta: float = 1, alpha: float = 1
) -> Term:
    return (
        w.matmul(a, b) + start
        if alpha == beta == 1
        else _export_weighted_sum(w, out, start, a, b, beta, alpha)
    )


define("mm", _product((2, 2), _export_product, "mk kn mn"))
define("bmm", _product((3, 3), _export_product, "bmk bkn bmn"))
define("mv", _product((2, 1), _export_product_with_vector))
define("dot", _product((1, 1), _export_product_with_vector))
define("addmm", replace(_product_plus((2, 2), _export_product_plus), for_sharding=_addmm_as_sum))
define("baddbmm", _product_plus((3, 3), _export_product_plus))
define("addmv", _product_plus((2, 1)))
# A matrix may be singular, or not finite.
define("linalg_* _linalg_* cholesky* _cholesky* triangular_solve", Record(may_raise=always))


def _distances(a: torch.Tensor, b: torch.Tensor, order: float, *_: object) -> torch.Tensor:
    found: torch.Tensor = torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1)
    return found


def _distances_within(x: torch.Tensor, order: float = 2) -> torch.Tensor:
    return _distances(x, x, order)[tuple(torch.triu_indices(len(x), len(x), 1))]


def _distances_shapes(a: TensorType, b: TensorType, *_: object) -> list[Ints]:
    require(a.shape[-1] == b.shape[-1])
    return [(*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-2])]


def _cross_shapes(a: TensorType, b: TensorType, dim: int = -1) -> list[Ints]:
    require(a.shape[dim] == b.shape[dim] == 3)
    return [broadcast(a.shape, b.shape)]


define("_cdist_forward", Record(shapes=_distances_shapes, for_export=_distances))
define(
    "_pdist_forward",
    Record(shapes=lambda x, *_: [[x.shape[0] * (x.shape[0] - 1) // 2]], for_export=_distances_within),
)
define("_cdist_backward _pdist_backward", Record(shapes=shape_of_second))
define("linalg_cross", Record(shapes=_cross_shapes))
