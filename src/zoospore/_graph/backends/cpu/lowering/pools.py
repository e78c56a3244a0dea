"""Pooling as reductions over windows. Its gradient picks by comparing with constant positions."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from zoospore._graph.backends.cpu.lowering.convolutions import channels_last
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.passes.assembly import enough, padded
from zoospore._graph.rules.expression import Decomposition, Expr, positions
from zoospore._graph.sizes.expressions import is_surely, lowest

_TAPS = (4, 5)


def _pairs(kernel: Any, stride: Any, *others: Any) -> list[list[int]]:
    listed = [[each] if isinstance(each, int) else list(each) for each in (kernel, stride or kernel, *others)]
    return [each * (2 // len(each)) for each in listed]


def _pool_windows(out: TensorType, x: Expr, settings: Sequence[Sequence[int]], fill: float) -> Expr:
    kernel, stride, _, dilation = settings
    spans = zip(x.shape[2:], out.shape[2:], *settings, strict=True)
    widths = [(p, enough((n - 1) * s + (k - 1) * d + 1 - p - size)) for size, n, k, s, p, d in spans]
    order = channels_last(x) if x.value.type.strides[1] == 1 else range(4)
    return _cropped(padded(x, widths, order, fill).windows(kernel, stride, dilation), out.shape)


def _cropped(x: Expr, shape: Sequence[int]) -> Expr:
    """To this height and width."""
    for axis in (2, 3):
        x = x if is_surely(x.shape[axis], shape[axis]) else x.slice(axis, 0, shape[axis])
    return x


def _is_tiled(x_shape: Sequence[int], y_shape: Sequence[int], settings: Sequence[Sequence[int]]) -> bool:
    """Whether the windows lie edge to edge inside the input."""
    spans = zip(x_shape[2:], y_shape[2:], *settings, strict=True)
    return all((k, p, d) == (s, 0, 1) and lowest(size - n * k) >= 0 for size, n, k, s, p, d in spans)


def _max_pool(
    out: TensorType, x: Expr, kernel: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, *_: Any
) -> Any:
    if len(x.shape) != 4 or not x.dtype.is_floating_point:
        return None
    windows = _pool_windows(out, x, _pairs(kernel, stride, padding, dilation), -math.inf)
    return windows.reduce("amax", _TAPS).reshape(out.shape)


def _max_pool_with_indices(
    out: TensorType, x: Expr, kernel: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, *_: Any
) -> list[Expr] | None:
    settings = _pairs(kernel, stride, padding, dilation)
    if len(x.shape) != 4 or not x.dtype.is_floating_point or not _is_tiled(x.shape, out.shape, settings):
        return None
    windows, places = (
        _pool_windows(out, each, settings, 0) for each in (x, positions(x, 1, 1, *x.shape[2:]))
    )
    largest = windows.reduce("amax", _TAPS)
    # As in the library, the first of the largest wins, but the last NaN.
    ranks = windows.apply("ne", windows).select(
        -places, windows.apply("eq", largest).select(places, 2**31 - 1)
    )
    first = ranks.reduce("amin", _TAPS).apply("abs")
    return [largest.reshape(out.shape), first.reshape(out.shape).to(torch.int64)]


def _as_tiles(y: Expr) -> Expr:
    return y.reshape([*y.shape[:3], 1, y.shape[3], 1])


def _from_tiles(tiles: Expr, shape: Sequence[int]) -> Expr:
    """`[batch, channel, row, tap, column, tap]` as an image, channels innermost, padded to `shape`."""
    batch, channels, rows, height, columns, width = tiles.shape
    order, none = [0, 2, 3, 4, 5, 1], (0, 0)
    below, beside = enough(ceiling(shape[2], height) - rows), enough(ceiling(shape[3], width) - columns)
    tiles = padded(tiles, [(0, below), none, (0, beside), none], order).laid_out(order)
    return _cropped(tiles.reshape([batch, channels, tiles.count([2, 3]), tiles.count([4, 5])]), shape)


def _max_pool_backward(out: TensorType, g: Expr, x: Expr, *rest: Any) -> Expr | None:
    *given, _, indices = rest
    settings = _pairs(*given)
    if len(x.shape) != 4 or not _is_tiled(x.shape, g.shape, settings):
        return None
    places = _pool_windows(g.value.type, positions(x, 1, 1, *x.shape[2:]), settings, 0).permute(
        0, 1, 2, 4, 3, 5
    )
    chosen = _as_tiles(indices.to(torch.int32)).apply("eq", places)
    return _from_tiles(chosen.select(_as_tiles(g.laid_out(channels_last(g))), 0), x.shape)


def _avg_pool(
    out: TensorType,
    x: Expr,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Expr | None:
    settings = _pairs(kernel, stride, padding, 1)
    uneven = ceil_mode or (any(settings[2]) and not count_include_pad)
    if len(x.shape) != 4 or not x.dtype.is_floating_point or (uneven and divisor is None):
        return None
    total = _pool_windows(out, x, settings, 0).reduce("sum", _TAPS)
    return (total / (divisor or math.prod(settings[0]))).reshape(out.shape)


def _avg_pool_backward(out: TensorType, g: Expr, x: Expr, *rest: Any) -> Expr | None:
    settings = _pairs(*rest[:3], 1)
    if len(x.shape) != 4 or not _is_tiled(x.shape, g.shape, settings):
        return None
    part = _as_tiles(g / (rest[5] or math.prod(settings[0])))
    return _from_tiles(part.expand([*g.shape[:3], settings[0][0], g.shape[3], settings[0][1]]), x.shape)


RULES: dict[str, Decomposition] = {
    "max_pool2d": _max_pool,
    "max_pool2d_with_indices": _max_pool_with_indices,
    "max_pool2d_with_indices_backward": _max_pool_backward,
    "avg_pool2d": _avg_pool,
    "avg_pool2d_backward": _avg_pool_backward,
}
