"""Layer, batch and group normalisation, forward and backward.

The library folds the weight into the statistics, and so makes NaN of an infinite one in other places than we
would. A check leaves those calls to it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import ABSENT, Node, TensorType
from zoospore._graph.ir.records import Record, TypeRule, define
from zoospore._graph.rules.expression import Decomposed, Decomposition, Expr, require_finite
from zoospore._graph.rules.shapes import (
    Ints,
    image,
    is_channels_last,
    only_wanted,
    preserved,
    require,
    require_floats,
    row_major,
)
from zoospore._graph.rules.sharding import Sharding, labelled, shape_of
from zoospore._graph.rules.writer import ExportRule, Term, Writer, per_channel

#: The formulas serve kernels, sharding and export alike.
_X = TypeVar("_X", Expr, Term)
Check = Callable[[Expr], None]


def _inverse_deviation(variance: _X, eps: float) -> _X:
    return 1 / (variance + eps).apply("sqrt")


def _affine(x: _X, weight: _X | None, bias: _X | None) -> _X:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _by_channel(x: _X, mean: _X, scale: _X, weight: _X | None, bias: _X | None) -> _X:
    """Batch normalisation, given its statistics."""
    return _affine(x - mean, _affine(scale, weight, None), bias)


def _statistics(x: Expr, axes: Sequence[int]) -> tuple[Expr, Expr]:
    """The mean, and the variance from a second pass, which cancels no digits."""
    first, rest = x.split_axes(axes)
    mean = x.mean(first or axes)
    centred = x - mean
    variance = (centred * centred).mean(first or axes)
    if not first:
        return mean, variance
    # Small groups, each read twice while it is in the cache: their mean variance, plus that of their means.
    overall = mean.mean(rest)
    return overall, (variance + (mean - overall) * (mean - overall)).mean(rest)


def _export_statistics(x: Term, axes: Ints) -> tuple[Term, Term]:
    mean = x.writer.reduce("Mean", x, axes, True)
    centred = x - mean
    return mean, x.writer.reduce("Mean", centred * centred, axes, True)


def _wide(x: _X) -> _X:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _export_standardised(x: Term, axes: Ints, eps: float) -> Term:
    mean, variance = _export_statistics(x := _wide(x), axes)
    return (x - mean) * _inverse_deviation(variance, eps)


def _parameter_dtype(x: TensorType, shape: Ints, *parameters: TensorType | None) -> torch.dtype:
    """That of the input, or float32 beside a 16-bit input."""
    require_floats(x)
    given = [kind for kind in parameters if kind]
    dtype = given[0].dtype if given else x.dtype
    require(dtype is x.dtype or (dtype is torch.float32 and x.dtype in ops.HALVES))
    require(*(kind[:2] == (tuple(shape), dtype) for kind in given))
    return dtype


def _saved(x: TensorType, shape: Ints, dtype: torch.dtype) -> TensorType:
    """The statistics. A CPU keeps them in the parameters' dtype, and a GPU in the one that it sums in."""
    return row_major(x, shape, dtype if x.device == "cpu" else torch.promote_types(dtype, torch.float32))


def _layer_norm_types(
    x: TensorType, shape: Ints, weight: TensorType | None, bias: TensorType | None, eps: float
) -> list[TensorType]:
    require(shape, x.shape[-len(shape) :] == tuple(shape))
    dtype = _parameter_dtype(x, shape, weight, bias)
    require(dtype is x.dtype or x.device == "cpu")
    return [row_major(x), *[_saved(x, [*x.shape[: -len(shape)], *[1] * len(shape)], dtype)] * 2]


def _layer_norm_backward_types(
    g: TensorType,
    x: TensorType,
    shape: Ints,
    mean: TensorType,
    scale: TensorType,
    weight: TensorType | None,
    bias: TensorType | None,
    wanted: Sequence[bool],
) -> list[TensorType]:
    return only_wanted([row_major(kind) if kind else ABSENT for kind in (x, weight, bias)], wanted)


def _layer_norm(
    out: TensorType, x: Expr, shape: Sequence[int], weight: Expr | None, bias: Expr | None, eps: float
) -> list[Expr]:
    mean, variance = _statistics(x, x.axes(range(-len(shape), 0)))
    scale = _inverse_deviation(variance, eps)
    return [_affine((x - mean) * scale, weight, bias), mean, scale]


def _layer_norm_backward(
    out: TensorType,
    g: Expr,
    x: Expr,
    shape: Ints,
    mean: Expr,
    scale: Expr,
    weight: Expr | None,
    bias: Expr | None,
    wanted: Sequence[bool],
) -> list[Expr | None]:
    if weight is not None:
        require_finite(weight)
    inner, outer = x.axes(range(-len(shape), 0)), range(len(x.shape) - len(shape))
    scaled, normal = _affine(g, weight, None), (x - mean.anew()) * scale
    of_input = (scaled - scaled.mean(inner) - normal * (scaled * normal).mean(inner)) * scale
    of_weight = (g * scale * (x - mean.anew())).reduce("sum", outer).reshape(shape)
    results = [of_input, of_weight, g.reduce("sum", outer).reshape(shape)]
    return [result if asked else None for result, asked in zip(results, wanted, strict=True)]


def _layer_norm_sharding(node: Node, normalized: Ints) -> Sharding:
    """The forward and the backward pass: weights are whole, and their gradients are sums over the rows."""
    rank, width = len(shape_of(node.args[0])), len(normalized)
    rows = [*range(rank - width), *[None] * width]
    return labelled(node, lambda value: rows[rank - len(shape_of(value)) :])


def _export_layer_norm(
    w: Writer, out: TensorType, x: Term, shape: Ints, weight: Term | None, bias: Term | None, eps: float
) -> Term:
    axis = x.rank - len(shape)
    if weight is not None and bias is not None and x.dtype is weight.dtype:
        return w.layer_norm(x, weight, bias, axis, eps)
    return _affine(_export_standardised(x, range(axis, x.rank), eps), weight, bias).to(out.dtype)


define(
    "native_layer_norm",
    Record(
        types=_layer_norm_types,
        decompose=_layer_norm,
        shard=lambda node: _layer_norm_sharding(node, node.args[1]),
        export=_export_layer_norm,
    ),
)
define(
    "native_layer_norm_backward",
    Record(
        types=_layer_norm_backward_types,
        decompose=_layer_norm_backward,
        shard=lambda node: _layer_norm_sharding(node, node.args[2]),
    ),
)


def _is_image(x: TensorType) -> bool:
    """Whether it is dense in either of the two layouts, whatever the strides of its axes of size one say."""
    return any(x.laid_out_as(image(x, None, is_last).strides) for is_last in {False, len(x.shape) in (4, 5)})


def _dense_image(x: TensorType) -> TensorType:
    return image(x, None, not x.laid_out_as(row_major(x).strides))


def _batch_norm_types(
    x: TensorType,
    weight: TensorType | None,
    bias: TensorType | None,
    mean: TensorType | None,
    variance: TensorType | None,
    training: bool,
    *_: float,
) -> list[TensorType]:
    require(len(x.shape) >= 2, bool(mean) == bool(variance), mean or training)
    dtype = _parameter_dtype(x, x.shape[1:2], weight, bias, mean, variance)
    return [
        _dense_image(x) if _is_image(x) else image(x),
        *[_saved(x, x.shape[1:2] if training or x.device != "cpu" else [0], dtype)] * 2,
    ]


def _updating_types(x: TensorType, *rest: Any) -> list[TensorType]:
    return [*_batch_norm_types(x, *rest), *map(preserved, rest[2:4])]


def _batch_norm_backward_types(g: TensorType, x: TensorType, *rest: Any) -> list[TensorType]:
    weight, mean, _, saved_mean, *_, wanted = rest
    require(x.device == "cpu" or weight)
    vector = row_major(weight or mean or saved_mean, x.shape[1:2])
    are_alike = _is_image(x) and _is_image(g) and is_channels_last(x) == is_channels_last(g)
    return only_wanted([_dense_image(x) if are_alike else image(x), vector, vector], wanted)


def _channels(x: Expr, vector: Expr) -> Expr:
    return vector.reshape([size if axis == 1 else 1 for axis, size in enumerate(x.shape)])


def _other_axes(x: Expr) -> list[int]:
    return [0, *range(2, len(x.shape))]


def _batch_norm(check: Check, out: TensorType, x: Expr, *rest: Any) -> list[Expr] | None:
    """In training, the new running statistics come last, if there are old ones."""
    *vectors, training, momentum, eps = rest
    weight, bias, *running = (vector and _channels(x, vector) for vector in vectors)
    count = x.count(axes := _other_axes(x))
    if training and count < 2:
        return None
    mean, variance = _statistics(x, axes) if training else running
    scale = _inverse_deviation(variance, eps)
    if checked := weight if training else _affine(scale, weight, None):
        check(checked)
    y = _by_channel(x, mean, scale, weight, bias)
    if not training:
        return [y, *[x.like(0).expand([0])] * 2]
    steps = zip(running, (momentum * mean, momentum * count / (count - 1) * variance), strict=True)
    news = [step + (1 - momentum) * old for old, step in steps if old]
    return [y, *(vector.without(axes) for vector in (mean, scale, *news))]


def _batch_norm_backward(check: Check, out: TensorType, g: Expr, x: Expr, *rest: Any) -> list[Expr | None]:
    weight, running_mean, running_variance, mean, scale, training, eps, wanted = rest
    if weight is not None:
        check(weight)
    if not training:
        mean, scale = running_mean, _inverse_deviation(running_variance, eps)
    weight, mean, scale = (vector and _channels(x, vector) for vector in (weight, mean, scale))
    axes = _other_axes(x)
    centred = x - mean.anew()
    of_bias, of_weight = g.reduce("sum", axes), (g * centred).reduce("sum", axes) * scale
    if training:
        g = g - of_bias / x.count(axes) - centred * (of_weight * scale / x.count(axes))
    results = [g * _affine(scale, weight, None), of_weight.without(axes), of_bias.without(axes)]
    return [result if asked else None for result, asked in zip(results, wanted, strict=True)]


def _batch_norm_record(types: TypeRule, formula: Decomposition, export: ExportRule | None = None) -> Record:
    def for_sharding(out: TensorType, *args: object) -> Decomposed:
        # A rank that has talked to others cannot start again, so nothing is checked.
        return formula(lambda _: None, out, *(_wide(a) if isinstance(a, Expr) else a for a in args))

    return Record(
        types=types, decompose=partial(formula, require_finite), for_sharding=for_sharding, export=export
    )


def _export_batch_norm(w: Writer, out: TensorType, x: Term, *rest: Any) -> Term:
    *vectors, training, _, eps = rest
    if not training and x.rank == 4 and all(vector and vector.dtype is x.dtype for vector in vectors):
        weight, bias, mean, variance = vectors
        return w.batch_norm(x, weight, bias, mean, variance, eps)
    weight, bias, mean, variance = (vector and _wide(per_channel(vector, x.rank)) for vector in vectors)
    if training:
        mean, variance = _export_statistics(_wide(x), [0, *range(2, x.rank)])
    return _by_channel(_wide(x), mean, _inverse_deviation(variance, eps), weight, bias).to(out.dtype)


define("native_batch_norm", _batch_norm_record(_batch_norm_types, _batch_norm, _export_batch_norm))
define("_native_batch_norm_legit_functional", _batch_norm_record(_updating_types, _batch_norm))
define("native_batch_norm_backward", _batch_norm_record(_batch_norm_backward_types, _batch_norm_backward))
define("cudnn_batch_norm", Record(export=_export_batch_norm))


def _group_norm_types(
    x: TensorType,
    weight: TensorType | None,
    bias: TensorType | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> list[TensorType]:
    require(
        x.shape[:2] == (batch, channels),
        x.numel == batch * channels * area,
        groups > 0 and channels % groups == 0,
    )
    dtype = _parameter_dtype(x, [channels], weight, bias)
    require(x.laid_out_as(image(x).strides), dtype is x.dtype or x.device == "cpu")
    return [image(x), *[row_major(x, (batch, groups), dtype)] * 2]


def _group_norm_backward_types(
    g: TensorType,
    x: TensorType,
    mean: TensorType,
    scale: TensorType,
    weight: TensorType | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    wanted: Sequence[bool],
) -> list[TensorType]:
    vector = row_major(weight or mean, x.shape[1:2])
    return only_wanted([image(x), vector, vector], wanted)


def _export_group_norm(
    w: Writer,
    out: TensorType,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> Term:
    grouped = _export_standardised(w.reshape(x, [batch, groups, channels // groups * area]), [2], eps)
    weight, bias = (vector and per_channel(vector, x.rank) for vector in (weight, bias))
    return _affine(w.reshape(grouped, x.shape), weight, bias).to(out.dtype)


define("native_group_norm", Record(types=_group_norm_types, export=_export_group_norm))
define("native_group_norm_backward", Record(types=_group_norm_backward_types))
