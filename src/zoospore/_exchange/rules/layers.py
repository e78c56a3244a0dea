"""Products, convolutions, pools, normalisations and resizing."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from zoospore._exchange.refusal import Unsupported
from zoospore._exchange.rules.precision import in_float32
from zoospore._exchange.rules.table import RULES, rule
from zoospore._exchange.sizes import fixed
from zoospore._exchange.writer import Ints, Term, Window, Writer
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.operators import aten


@rule("mm", "bmm")
def _product(w: Writer, out: TensorType, a: Term, b: Term) -> Term:
    return w.matmul(a, b)


@rule("mv", "dot")
@in_float32
def _product_with_vector(w: Writer, out: TensorType, a: Term, b: Term) -> Term:
    return w.reduce("Sum", a * b, [a.rank - 1], False)


@in_float32
def _weighted_sum(
    w: Writer, out: TensorType, start: Term, a: Term, b: Term, beta: float, alpha: float
) -> Term:
    product = w.matmul(a, b) * alpha
    return product + start * beta if beta else product


@rule("addmm", "baddbmm")
def _product_plus(
    w: Writer, out: TensorType, start: Term, a: Term, b: Term, beta: float = 1, alpha: float = 1
) -> Term:
    return w.matmul(a, b) + start if alpha == beta == 1 else _weighted_sum(w, out, start, a, b, beta, alpha)


def _per_axis(values: Ints, count: int) -> list[int]:
    return [fixed(value) for value in values] * (count // len(values))


def _per_channel(values: Term, rank: int) -> Term:
    return values.writer.reshape(values, [-1, *[1] * (rank - 2)])


@rule("convolution")
def _convolve(
    w: Writer,
    out: TensorType,
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    extra: Ints,
    groups: int,
) -> Term:
    size, stride, padding, dilation, extra = (
        _per_axis(values, x.rank - 2) for values in (weight.shape[2:], stride, padding, dilation, extra)
    )
    window = Window(size, stride, padding, padding, dilation)
    if not transposed:
        return w.convolve(x, weight, bias, window, fixed(groups))
    result = w.convolve_transposed(x, weight, window, fixed(groups), extra, out.shape)
    return result if bias is None else result + _per_channel(bias, x.rank)


def _pool_window(
    count: int, out: TensorType, x: Term, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil: bool
) -> Window:
    """Rounding up becomes more padding at the end."""
    size, stride, before, dilation = (_per_axis(v, count) for v in (size, stride or size, padding, dilation))
    after = before
    if ceil:
        axes = zip(x.shape[-count:], out.shape[-count:], size, stride, before, dilation, strict=True)
        after = [max((fixed(m) - 1) * s + d * (k - 1) + 1 - fixed(n) - p, 0) for n, m, k, s, p, d in axes]
    return Window(size, stride, before, after, dilation)


def _batched(x: Term, count: int) -> Term:
    return x if x.rank == count + 2 else replace(x.writer.unsqueeze(x, 0), shape=(1, *x.shape))


def _unbatched(result: Term, x: Term, count: int) -> Term:
    return result if x.rank == count + 2 else x.writer.take(result, x.writer.term(0, torch.int64), 0)


def _max_pool(
    count: int,
    w: Writer,
    out: TensorType,
    x: Term,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> Term:
    window = _pool_window(count, out, x, size, stride, padding, dilation, ceil)
    return _unbatched(w.max_pool(_batched(x, count), window), x, count)


def _average_pool(
    count: int,
    w: Writer,
    out: TensorType,
    x: Term,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Term:
    window, padded = _pool_window(count, out, x, size, stride, padding, [1], ceil), _batched(x, count)
    is_padded = any(window.before) or any(window.after)
    if is_padded:
        padded = w.pad(padded, [0, 0, *window.before], [0, 0, *window.after], 0)
    result = w.average_pool(padded, window.size, window.stride)
    if divisor or (is_padded and (ceil or not counts_padding)):
        # Each window was divided by its full size. What ones give says by what it should have been.
        pool = partial(
            getattr(aten, f"avg_pool{count}d"), torch.ones(1, 1, *map(fixed, x.shape[-count:])).double()
        )
        wanted, made = (
            pool(size, stride, padding, ceil, counts_padding, each)
            for each in (divisor, math.prod(window.size))
        )
        wide = torch.promote_types(x.dtype, torch.float32)
        result = (result.to(wide) * w.constant((wanted / made).to(wide))).to(x.dtype)
    return _unbatched(result, x, count)


def _adaptive_average(w: Writer, out: TensorType, x: Term, sizes: Ints) -> Term:
    rank, count = x.rank, len(sizes)
    pairs = [(fixed(old), fixed(new)) for old, new in zip(x.shape[-count:], sizes, strict=True)]
    if all(old % new == 0 for old, new in pairs):
        steps = [old // new for old, new in pairs]
        return _average_pool(count, w, out, x, steps, steps)
    for axis, (old, new) in enumerate(pairs, rank - count):
        spans = [(at * old // new, -(-(at + 1) * old // new)) for at in range(new)]
        x = w.concatenate([w.reduce("Mean", w.slice(x, axis, *span), [axis], True) for span in spans], axis)
    return x


for _count in (2, 3):
    RULES[f"max_pool{_count}d_with_indices"] = partial(_max_pool, _count)
    RULES[f"avg_pool{_count}d"] = partial(_average_pool, _count)
    RULES[f"_adaptive_avg_pool{_count}d"] = _adaptive_average


def _standardised(x: Term, axes: Ints, epsilon: float) -> Term:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    centred = wide - x.writer.reduce("Mean", wide, axes, True)
    return centred / (x.writer.reduce("Mean", centred * centred, axes, True) + epsilon).apply("sqrt")


def _scaled_by_channel(x: Term, scale: Term | None, shift: Term | None, out: TensorType) -> Term:
    x = x if scale is None else x * _per_channel(scale, len(out.shape))
    return (x if shift is None else x + _per_channel(shift, len(out.shape))).to(out.dtype)


@rule("native_batch_norm", "cudnn_batch_norm")
def _batch_norm(
    w: Writer,
    out: TensorType,
    x: Term,
    scale: Term | None,
    shift: Term | None,
    mean: Term,
    variance: Term,
    from_batch: bool,
    _momentum: float,
    epsilon: float,
) -> Term:
    if from_batch:
        return _scaled_by_channel(_standardised(x, [0, *range(2, x.rank)], epsilon), scale, shift, out)
    if x.rank == 4 and scale is not None and shift is not None and x.dtype is mean.dtype:
        return w.batch_norm(x, scale, shift, mean, variance, epsilon)
    spread = _per_channel((variance + epsilon).apply("sqrt"), x.rank)
    return _scaled_by_channel((x.to(mean.dtype) - _per_channel(mean, x.rank)) / spread, scale, shift, out)


@rule("native_layer_norm")
def _layer_norm(
    w: Writer, out: TensorType, x: Term, shape: Ints, scale: Term | None, shift: Term | None, epsilon: float
) -> Term:
    axis = x.rank - len(shape)
    if scale is not None and shift is not None and x.dtype is scale.dtype:
        return w.layer_norm(x, scale, shift, axis, epsilon)
    result = _standardised(x, range(axis, x.rank), epsilon)
    result = result if scale is None else result * scale
    return (result if shift is None else result + shift).to(out.dtype)


@rule("native_group_norm")
def _group_norm(
    w: Writer, out: TensorType, x: Term, scale: Term | None, shift: Term | None, *settings: Any
) -> Term:
    batch, _, _, groups, epsilon = settings
    grouped = _standardised(w.reshape(x, [batch, groups, -1]), [2], epsilon)
    return _scaled_by_channel(w.reshape(grouped, x.shape), scale, shift, out)


def _sources(kernel: Any, old: Any, new: Any, *options: Any) -> torch.Tensor:
    """Where along an axis each result is read from: what the one-dimensional kernel makes of a ramp."""
    if not all(option is None or isinstance(option, int | float) for option in options):
        raise Unsupported("its scale varies")
    found: torch.Tensor = kernel(torch.arange(fixed(old)).double()[None, None], [fixed(new)], *options)
    return found.flatten()


def _resize_nearest(
    kernel: Any, w: Writer, out: TensorType, x: Term, sizes: Ints, *scales: float | None
) -> Term:
    for at, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        x = w.take(x, w.constant(_sources(kernel, old, new, *scales[at : at + 1]).long()), at + 2)
    return x


@rule("upsample_linear1d.default", "upsample_bilinear2d.default", "upsample_trilinear3d.default")
@in_float32
def _resize_linear(
    w: Writer, out: TensorType, x: Term, sizes: Ints, corners: bool, *scales: float | None
) -> Term:
    for at, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        sources = _sources(aten.upsample_linear1d, old, new, corners, *scales[at : at + 1]).clamp(0, old - 1)
        below, above = (w.take(x, w.constant(side.long()), at + 2) for side in (sources, sources.ceil()))
        share = sources.frac().reshape(-1, *[1] * (len(sizes) - 1 - at))
        x = below * w.constant((1 - share).to(x.dtype)) + above * w.constant(share.to(x.dtype))
    return x


for _count in (1, 2, 3):
    RULES[f"upsample_nearest{_count}d.default"] = partial(_resize_nearest, aten.upsample_nearest1d)
    RULES[f"_upsample_nearest_exact{_count}d.default"] = partial(
        _resize_nearest, aten._upsample_nearest_exact1d
    )
