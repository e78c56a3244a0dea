"""Decompositions of layer and batch normalisation, forward and backward.

The library folds the weight into the statistics, and so makes NaN of an infinite one in other places than we
would. A check leaves those calls to it.
"""

from collections.abc import Sequence
from typing import Any

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.passes.decompositions import Decomposition
from zoospore._graph.passes.expression import Expr, require_finite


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


def _inverse_deviation(variance: Expr, eps: float) -> Expr:
    return 1 / (variance + eps).apply("sqrt")


def _affine(x: Expr, weight: Expr | None, bias: Expr | None) -> Expr:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _check_weight(weight: Expr | None) -> None:
    if weight is not None:
        require_finite(weight)


def _layer_norm(
    out: TensorType, x: Expr, shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> list[Expr]:
    mean, variance = _statistics(x, x.axes(range(-len(shape), 0)))
    scale = _inverse_deviation(variance, eps)
    return [_affine((x - mean) * scale, weight, bias), mean, scale]


def _layer_norm_backward(
    out: Any,
    g: Expr,
    x: Expr,
    shape: Sequence[int],
    mean: Expr,
    scale: Expr,
    weight: Any,
    bias: Any,
    wanted: Any,
) -> list[Expr | None]:
    _check_weight(weight)
    inner, outer = x.axes(range(-len(shape), 0)), range(len(x.shape) - len(shape))
    scaled, normal = _affine(g, weight, None), (x - mean.anew()) * scale
    of_input = (scaled - scaled.mean(inner) - normal * (scaled * normal).mean(inner)) * scale
    of_weight = (g * scale * (x - mean.anew())).reduce("sum", outer).reshape(shape)
    results = [of_input, of_weight, g.reduce("sum", outer).reshape(shape)]
    return [result if asked else None for result, asked in zip(results, wanted, strict=True)]


def _per_channel(x: Expr, *vectors: Any) -> list[Any]:
    shape = [size if axis == 1 else 1 for axis, size in enumerate(x.shape)]
    return [None if vector is None else vector.reshape(shape) for vector in vectors]


def _other_axes(x: Expr) -> list[int]:
    return [0, *range(2, len(x.shape))]


def _batch_norm_eval(
    out: TensorType,
    x: Expr,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    _: float,
    eps: float,
) -> list[Expr] | None:
    if training:
        return None
    scale = _affine(_inverse_deviation(variance, eps), weight, None)
    require_finite(scale)
    centre, scale, shift = _per_channel(x, mean, scale, bias)
    nothing = x.like(0).expand([0])
    return [_affine(x - centre, scale, shift), nothing, nothing]


def _batch_norm_train(
    out: TensorType, x: Expr, weight: Any, bias: Any, old_mean: Expr, old_variance: Expr, *settings: Any
) -> list[Expr] | None:
    training, momentum, eps = settings
    axes = _other_axes(x)
    if not training or (count := x.count(axes)) < 2:
        return None
    _check_weight(weight)
    mean, variance = _statistics(x, axes)
    scale = _inverse_deviation(variance, eps)
    weight, bias, old_mean, old_variance = _per_channel(x, weight, bias, old_mean, old_variance)
    new_mean = momentum * mean + (1 - momentum) * old_mean
    new_variance = momentum * count / (count - 1) * variance + (1 - momentum) * old_variance
    y = _affine(x - mean, _affine(scale, weight, None), bias)
    return [y, *(vector.without(axes) for vector in (mean, scale, new_mean, new_variance))]


def _batch_norm_backward(out: Any, g: Expr, x: Expr, *rest: Any) -> list[Expr | None]:
    *vectors, training, eps, wanted = rest
    weight, running_mean, running_variance, mean, scale = vectors
    _check_weight(weight)
    if not training:
        mean, scale = running_mean, _inverse_deviation(running_variance, eps)
    weight, mean, scale = _per_channel(x, weight, mean, scale)
    axes = _other_axes(x)
    centred = x - mean.anew()
    of_bias, of_weight = g.reduce("sum", axes), (g * centred).reduce("sum", axes) * scale
    if training:
        g = g - of_bias / x.count(axes) - centred * (of_weight * scale / x.count(axes))
    results = [g * _affine(scale, weight, None), of_weight.without(axes), of_bias.without(axes)]
    return [result if asked else None for result, asked in zip(results, wanted, strict=True)]


RULES: dict[str, Decomposition] = {
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "native_batch_norm": _batch_norm_eval,
    "_native_batch_norm_legit_functional": _batch_norm_train,
    "native_batch_norm_backward": _batch_norm_backward,
}
