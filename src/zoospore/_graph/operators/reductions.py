"""Reductions, and the operators along one axis: softmax and cumulative sums."""

import math
from collections.abc import Callable
from functools import partial

import torch

from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.expression import Decomposition, Expr, positions
from zoospore._graph.rules.precision import in_float32
from zoospore._graph.rules.shapes import (
    Axes,
    Ints,
    axes_of,
    axis_of,
    require,
    require_floats,
    row_major,
)
from zoospore._graph.rules.sharding import Sharding, along, argument_of, shape_of
from zoospore._graph.rules.writer import Term, Writer
from zoospore._graph.sizes.expressions import lowest, minimum


def _reduced(
    x: TensorType, dim: Axes = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> TensorType:
    axes = axes_of(dim, len(x.shape))
    require(x.numel, dtype is None or dtype.is_floating_point or dtype in (x.dtype, torch.int32, torch.int64))
    return row_major(
        x, [1 if at in axes else size for at, size in enumerate(x.shape) if keepdim or at not in axes], dtype
    )


def _sum_type(
    x: TensorType, dim: Axes = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> TensorType:
    return _reduced(x, dim, keepdim, dtype or (None if x.dtype.is_floating_point else torch.int64))


def _mean_type(
    x: TensorType,
    dim: Axes = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    correction: float | None = None,
) -> TensorType:
    require((dtype or x.dtype).is_floating_point)
    return _reduced(x, dim, keepdim, dtype)


def _reduction_sharding(node: Node, averages: bool = False) -> Sharding:
    rank, dims = len(shape_of(node.args[0])), argument_of(node, 1, "dim")
    reduced = {dim % max(rank, 1) for dim in ([dims] if isinstance(dims, int) else dims or range(rank))}
    labels = [None if dim in reduced else dim for dim in range(rank)]
    kept = labels if len(shape_of(node.outputs[0])) == rank else [dim for dim in labels if dim is not None]
    return Sharding([range(rank)], [kept] * len(node.outputs), averages=averages)


def _whole_sharding(node: Node) -> Sharding:
    """For a reduction whose partial results cannot be added up."""
    (labels,), results, *_ = _reduction_sharding(node)
    return Sharding([[label if label in results[0] else None for label in labels]], results)


def _reduction(reduce: Callable[[Expr, tuple[int, ...]], Expr]) -> Decomposition:
    def decompose(
        out: TensorType, x: Expr, dim: Axes = None, keepdim: bool = False, dtype: object = None
    ) -> Expr:
        return reduce(x.to(out.dtype), x.axes(dim)).reshape(out.shape)

    return decompose


def _axes(x: Term, axes: Axes) -> list[int]:
    given = [axes] if isinstance(axes, int) else axes or range(x.rank)
    return sorted(axis % x.rank for axis in given) if x.rank else []


def _over(how: str, x: Term, axes: list[int], keep: bool) -> Term:
    return x.writer.reduce(how, x, axes, keep) if axes else x


def export_reduce(
    how: str, w: Writer, out: TensorType, x: Term, axes: Axes = None, keepdim: bool = False
) -> Term:
    wide = torch.int32 if out.dtype is torch.bool else out.dtype
    return _over(how, x.to(wide), _axes(x, axes), keepdim).to(out.dtype)


def _export_mean(w: Writer, out: TensorType, x: Term, axes: Axes = None, keepdim: bool = False) -> Term:
    """That of nothing is NaN, where runtimes give zero."""
    mean, count = (
        export_reduce("Mean", w, out, x, axes, keepdim),
        math.prod(x.shape[a] for a in _axes(x, axes)),
    )
    return mean if lowest(count) > 0 else mean + 0 / w.term(minimum(count, 1), out.dtype)


define(
    "sum",
    Record(
        types=_sum_type,
        takes_any_layout=True,
        decompose=_reduction(lambda x, axes: x.reduce("amax" if x.dtype is torch.bool else "sum", axes)),
        shard=_reduction_sharding,
        export=partial(export_reduce, "Sum"),
    ),
)
define(
    "mean",
    Record(
        types=_mean_type,
        decompose=_reduction(Expr.mean),
        shard=partial(_reduction_sharding, averages=True),
        export=_export_mean,
    ),
)
define("prod", Record(types=_sum_type, export=partial(export_reduce, "Prod")))


def _truth_type(x: TensorType, dim: Axes = None, keepdim: bool = False) -> TensorType:
    require(dim not in ([], ()))
    return _reduced(x, dim, keepdim)._replace(dtype=x.dtype if x.dtype is torch.uint8 else torch.bool)


def _all_as_sum(out: TensorType, x: Expr, *axes: object) -> Expr | None:
    if axes or x.dtype is not torch.bool or not x.shape:
        return None
    return x.apply("bitwise_not").to(torch.int64).reduce("sum", x.axes(None)).apply("eq", 0).reshape([])


def _export_truth(
    how: str, w: Writer, out: TensorType, x: Term, axes: Axes = None, keepdim: bool = False
) -> Term:
    axes = [] if axes in ([], ()) else _axes(x, axes)
    return _over(how, x.to(torch.bool).to(torch.int32), axes, keepdim).to(out.dtype)


_largest = _reduction(lambda x, axes: x.reduce("amax", axes))
_least = _reduction(lambda x, axes: x.reduce("amin", axes))
define("any", Record(types=_truth_type, decompose=_largest, export=partial(_export_truth, "Max")))
define(
    "all",
    Record(
        types=_truth_type, decompose=_least, for_sharding=_all_as_sum, export=partial(_export_truth, "Min")
    ),
)


def _position_type(x: TensorType, dim: int | None = None, keepdim: bool = False) -> TensorType:
    require(x.dtype is not torch.bool)
    return _reduced(x, dim, keepdim, torch.int64)


def _extreme_types(x: TensorType, dim: int, keepdim: bool = False) -> list[TensorType]:
    return [_reduced(x, dim, keepdim), _reduced(x, dim, keepdim, torch.int64)]


def _position(
    extreme: str, out: TensorType, x: Expr, dim: int | None = None, keepdim: bool = False
) -> Expr | None:
    """As in the library, the first of the extremes wins, and NaN is one."""
    if not x.shape or (dim is None and len(x.shape) > 1) or x.shape[dim or 0] >= 2**31:
        return None
    (axis,) = axes = x.axes(dim)
    wins = x.apply("eq", x.reduce(extreme, axes)) + x.apply("ne", x)
    places = positions(x, x.shape[axis], *[1] * (len(x.shape) - axis - 1))
    return wins.select(places, 2**31 - 1).reduce("amin", axes).to(out.dtype).reshape(out.shape)


def _export_position(
    how: str, w: Writer, out: TensorType, x: Term, axis: int | None = None, keepdim: bool = False
) -> Term:
    ordered = x.to(torch.int32) if x.dtype is torch.bool else x
    if axis is None or not x.rank:
        return w.reshape(w.position_of(how, w.reshape(ordered, [-1]), 0), out.shape)
    found = w.position_of(how, ordered, axis % x.rank)
    return w.unsqueeze(found, axis % x.rank) if keepdim else found


def _export_extreme(
    how: str, w: Writer, out: TensorType, x: Term, axis: int, keepdim: bool = False
) -> list[Term]:
    return [export_reduce(how, w, out, x, axis, keepdim), _export_position(how, w, out, x, axis, keepdim)]


for _name, _how, _decompose in (("max", "Max", _largest), ("min", "Min", _least)):
    _export = partial(export_reduce, _how)
    define(f"a{_name}", Record(types=_reduced, decompose=_decompose, shard=_whole_sharding, export=_export))
    define(f"{_name}.default", Record(types=_reduced, export=_export))
    define(
        f"{_name}.dim",
        Record(types=_extreme_types, shard=_whole_sharding, export=partial(_export_extreme, _how)),
    )
    define(
        f"arg{_name}",
        Record(
            types=_position_type,
            decompose=partial(_position, f"a{_name}"),
            shard=_whole_sharding,
            export=partial(_export_position, _how),
        ),
    )


def _var(
    out: TensorType, x: Expr, dim: Axes = None, *, correction: float | None = None, keepdim: bool = False
) -> Expr:
    axes = x.axes(dim)
    centred = x - x.mean(axes)
    divisor = x.like(x.count(axes) - (1 if correction is None else correction)).apply("maximum", 0)
    return ((centred * centred).reduce("sum", axes) / divisor).reshape(out.shape)


def _moments(
    x: torch.Tensor, dim: list[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> list[torch.Tensor]:
    return [x.var(dim, correction=correction, keepdim=keepdim), x.mean(dim, keepdim)]


define("var.correction", Record(types=_mean_type, decompose=_var, shard=_whole_sharding))
define(
    "std.correction",
    Record(
        types=_mean_type,
        shard=_whole_sharding,
        for_export=lambda *args, **options: _moments(*args, **options)[0].sqrt(),
    ),
)
define(
    "var_mean.correction",
    Record(types=lambda *args, **options: [_mean_type(*args, **options)] * 2, for_export=_moments),
)


def _norm_type(
    x: TensorType, order: float = 2, dim: Axes = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> TensorType:
    require(dtype in (None, x.dtype), x.numel > _reduced(x, dim).numel)
    return _mean_type(x, dim, keepdim)


def _log_sum_exp_type(x: TensorType, dim: Ints, keepdim: bool = False) -> TensorType:
    require(dim)
    return _mean_type(x, dim, keepdim)


@in_float32
def _export_norm(
    w: Writer, out: TensorType, x: Term, order: float = 2, axes: Axes = None, keepdim: bool = False
) -> Term:
    axes, sizes = _axes(x, axes), x.to(out.dtype).apply("abs")
    if math.isinf(order):
        return _over("Max" if order > 0 else "Min", sizes, axes, keepdim)
    if order == 0:
        return _over("Sum", sizes.apply("eq", 0).apply("not").to(out.dtype), axes, keepdim)
    if order == 2:
        return _over("Sum", sizes * sizes, axes, keepdim).apply("sqrt")
    return _over("Sum", sizes.apply("pow", order), axes, keepdim).apply("pow", 1 / order)


def _export_log_sum_exp(w: Writer, out: TensorType, x: Term, axes: Axes, keepdim: bool = False) -> Term:
    axes, x = _axes(x, axes), x.to(out.dtype)
    most = _over("Max", x, axes, True)
    most = w.where(most.apply("abs").apply("eq", math.inf), 0, most, x.dtype)
    total = _over("Sum", (x - most).apply("exp"), axes, True).apply("log") + most
    return total if keepdim else _over("Sum", total, axes, False)


define("linalg_vector_norm", Record(types=_norm_type, export=_export_norm))
define("logsumexp", Record(types=_log_sum_exp_type, shard=_whole_sharding, export=_export_log_sum_exp))


def cumulative_type(x: TensorType, dim: int, dtype: torch.dtype | None = None) -> TensorType:
    require(dtype is not torch.bool)
    return row_major(x, dtype=_sum_type(x, dim, dtype=dtype).dtype)


def _export_cumulative_sum(w: Writer, out: TensorType, x: Term, axis: int) -> Term:
    return w.cumulative_sum(x.to(out.dtype), axis % x.rank) if x.rank else x.to(out.dtype)


define(
    "cumsum",
    Record(
        types=cumulative_type, shard=lambda node: along(node, node.args[1]), export=_export_cumulative_sum
    ),
)


def _softmax_type(x: TensorType, dim: int, half_to_float: bool) -> TensorType:
    require_floats(x)
    require(not half_to_float or (x.dtype is torch.float16 and x.device != "cpu"))
    axis_of(dim, len(x.shape))
    return row_major(x, dtype=torch.float32 if half_to_float else None)


def _softmax_backward(decompose: Decomposition) -> Record:
    def types(g: TensorType, y: TensorType, dim: int, dtype: torch.dtype) -> TensorType:
        require_floats(g, y)
        return row_major(g, dtype=dtype)

    return Record(types=types, decompose=decompose, shard=lambda node: along(node, node.args[2]))


def _softmax(out: TensorType, x: Expr, dim: int, half_to_float: bool) -> Expr:
    powers = (x - x.reduce("amax", x.axes(dim))).apply("exp")
    return powers * (1 / powers.reduce("sum", x.axes(dim)))


def _log_softmax(out: TensorType, x: Expr, dim: int, half_to_float: bool) -> Expr:
    shifted = x - x.reduce("amax", x.axes(dim))
    return shifted - shifted.apply("exp").reduce("sum", x.axes(dim)).apply("log")


def _export_softmax(logarithm: bool, w: Writer, out: TensorType, x: Term, axis: int, _widened: bool) -> Term:
    if not x.rank:
        return w.reshape(w.softmax(w.reshape(x.to(out.dtype), [1]), 0, logarithm), [])
    return w.softmax(x.to(out.dtype), axis % x.rank, logarithm)


for _name, _decompose in (("_softmax", _softmax), ("_log_softmax", _log_softmax)):
    define(
        _name,
        Record(
            types=_softmax_type,
            decompose=_decompose,
            shard=lambda node: along(node, node.args[1]),
            export=partial(_export_softmax, _decompose is _log_softmax),
        ),
    )
define(
    "_softmax_backward_data",
    _softmax_backward(lambda out, g, y, dim, _: y * (g - (g * y).reduce("sum", y.axes(dim)))),
)
define(
    "_log_softmax_backward_data",
    _softmax_backward(lambda out, g, y, dim, _: g - y.apply("exp") * g.reduce("sum", y.axes(dim))),
)
