"""Pools and their gradients."""

import math
from dataclasses import replace
from functools import partial

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.shapes import Ints, image, per_axis, require, require_floats
from zoospore._graph.rules.sharding import by_sample
from zoospore._graph.rules.sizes import fixed
from zoospore._graph.rules.writer import Term, Window, Writer, fixed_per_axis


def _pooled(x: TensorType, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil: bool) -> TensorType:
    require_floats(x)
    require(len(x.shape) == 4)
    settings, counts = (per_axis(each, 2) for each in (size, stride or size, padding, dilation)), []
    for length, taps, step, pad, gap in zip(x.shape[2:], *settings, strict=True):
        require(taps > 0, step > 0, gap > 0, 0 <= pad <= taps // 2)
        count = (length + 2 * pad - (taps - 1) * gap - 1 + (step - 1) * ceil) // step + 1
        # The last window has to start inside the input.
        counts.append(count - (ceil and (count - 1) * step >= length + pad))
    require(min(counts) > 0)
    return image(x, (*x.shape[:2], *counts))


def _max_pool_types(
    x: TensorType,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> list[TensorType]:
    out = _pooled(x, size, stride, padding, dilation, ceil)
    return [out, out._replace(dtype=torch.int64)]


def _average_pool_type(
    x: TensorType,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> TensorType:
    require(divisor != 0)
    return _pooled(x, size, stride, padding, [1], ceil)


def _adaptive_type(x: TensorType, sizes: Ints) -> TensorType:
    require_floats(x)
    require(len(x.shape) == 4, len(sizes) == 2, min(sizes) > 0)
    return image(x, (*x.shape[:2], *sizes))


def _gradient_type(g: TensorType, x: TensorType, *_: object) -> TensorType:
    require(len(x.shape) == 4)
    return image(x)


def _pool_window(
    count: int, out: TensorType, x: Term, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil: bool
) -> Window:
    """Rounding up becomes more padding at the end."""
    size, stride, before, dilation = (
        fixed_per_axis(v, count) for v in (size, stride or size, padding, dilation)
    )
    after = before
    if ceil:
        axes = zip(x.shape[-count:], out.shape[-count:], size, stride, before, dilation, strict=True)
        after = [max((fixed(m) - 1) * s + d * (k - 1) + 1 - fixed(n) - p, 0) for n, m, k, s, p, d in axes]
    return Window(size, stride, before, after, dilation)


def _batched(x: Term, count: int) -> Term:
    return x if x.rank == count + 2 else replace(x.writer.unsqueeze(x, 0), shape=(1, *x.shape))


def _unbatched(result: Term, x: Term, count: int) -> Term:
    return result if x.rank == count + 2 else x.writer.take(result, x.writer.term(0, torch.int64), 0)


def _export_max_pool(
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


def _export_average_pool(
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


def _export_adaptive_average(w: Writer, out: TensorType, x: Term, sizes: Ints) -> Term:
    rank, count = x.rank, len(sizes)
    pairs = [(fixed(old), fixed(new)) for old, new in zip(x.shape[-count:], sizes, strict=True)]
    if all(old % new == 0 for old, new in pairs):
        steps = [old // new for old, new in pairs]
        return _export_average_pool(count, w, out, x, steps, steps)
    for axis, (old, new) in enumerate(pairs, rank - count):
        spans = [(at * old // new, -(-(at + 1) * old // new)) for at in range(new)]
        x = w.concatenate([w.reduce("Mean", w.slice(x, axis, *span), [axis], True) for span in spans], axis)
    return x


_PLANE = Record(takes_any_layout=True, shard=by_sample)
define("max_pool2d_with_indices", replace(_PLANE, types=_max_pool_types, export=partial(_export_max_pool, 2)))
define("avg_pool2d", replace(_PLANE, types=_average_pool_type, export=partial(_export_average_pool, 2)))
define("max_pool2d_with_indices_backward avg_pool2d_backward", replace(_PLANE, types=_gradient_type))
define("_adaptive_avg_pool2d", Record(types=_adaptive_type, shard=by_sample, export=_export_adaptive_average))
define("_adaptive_avg_pool2d_backward", Record(types=_gradient_type, shard=by_sample))
define("max_pool3d_with_indices", Record(export=partial(_export_max_pool, 3)))
define("avg_pool3d", Record(shard=by_sample, export=partial(_export_average_pool, 3)))
define("_adaptive_avg_pool3d", Record(export=_export_adaptive_average))
define("avg_pool3d_backward adaptive_max_pool2d adaptive_max_pool2d_backward", Record(shard=by_sample))
