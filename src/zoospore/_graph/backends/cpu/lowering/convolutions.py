"""Convolutions in float32 and their gradients, as contractions over views of windows.

Results have their channels innermost, which the layers after them inherit.

The padding is multiplied like any other input, which the library does only at times. That matters where the
other factor is not finite, so a check leaves those calls to the library.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from zoospore._graph.backends.cpu.lowering.products import contract
from zoospore._graph.backends.cpu.transposition import LEAST_TRANSPOSED
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.passes.assembly import Piece, assemble, enough, padded
from zoospore._graph.rules.expression import Decomposition, Expr, require_finite
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import hint, is_large

#: The input's gradient takes one contraction for each position within a stride.
_MOST_PHASES = 16
#: With this many output positions, rearranging the weights once is cheaper than reading them as they lie.
_LEAST_ROWS_TO_REARRANGE = 512


class _Geometry(NamedTuple):
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int


def suits_winograd(samples: int, height: int, width: int, channels: int, outputs: int) -> bool:
    """Whether 3 x 3 windows at these positions are worth transforming, 2 x 2 at a time."""
    tiles = samples * ceiling(height, 2) * ceiling(width, 2)
    # A symbolic size is odd in some calls only.
    fills_tiles = is_symbolic((height, width)) or hint(samples * height * width) >= 2.7 * hint(tiles)
    return min(hint(channels), hint(outputs)) >= 16 and fills_tiles and is_large(tiles, 16)


def channels_last(x: Expr) -> list[int]:
    return [0, *range(2, len(x.shape)), 1]


def _grouped(x: Expr, axis: int, groups: int) -> Expr:
    return x.reshape([*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :]])


def _prepared(x: Expr, widths: Sequence[tuple[int, int]]) -> Expr:
    """Padded, with the channels innermost unless they are so few that any layout serves."""
    x = padded(x, widths, channels_last(x))
    return x if x.shape[1] < 4 or x.value.type.strides[1] == 1 else x.laid_out(channels_last(x))


def _windows(x: Expr, taps: Sequence[int], at: _Geometry, by_plane: bool = False) -> Expr:
    """`[batch, group, channel, *positions, *taps]`. `by_plane`: they will be read one channel at a time."""
    widths, row_major = [(width, width) for width in at.padding], range(len(x.shape))
    x = padded(x, widths, row_major).laid_out(row_major) if by_plane else _prepared(x, widths)
    return _grouped(x.windows(taps, at.stride, at.dilation), 1, at.groups)


def _first_position(x: Expr, axes: Sequence[int]) -> Expr:
    for axis in axes:
        x = x.slice(axis, 0, 1)
    return x


def _is_depthwise(shape: Sequence[int], at: _Geometry) -> bool:
    return tuple(shape[:2]) == (at.groups, 1)


def _padded_forward(x: Expr, weight: Expr, bias: Expr | None, at: _Geometry) -> Expr:
    """`_forward` of an input that has padding, or gets it."""
    y = _forward(x, weight, bias, at)
    positions = [0, *range(2, len(y.shape))]
    # Every weight counts at every position, and few positions do not pay for reading the weights again.
    is_cheap = _is_depthwise(weight.shape, at) or hint(y.count(positions)) >= _LEAST_ROWS_TO_REARRANGE
    require_finite(weight if is_cheap else _first_position(y, positions))
    return y


def _forward(x: Expr, weight: Expr, bias: Expr | None, at: _Geometry) -> Expr:
    rank, outputs, sizes = len(at.stride), weight.shape[0], weight.shape[2:]
    space, taps = range(3, 3 + rank), range(3 + rank, 3 + 2 * rank)
    depthwise, positions = _is_depthwise(weight.shape, at), x.count([0, *range(2, 2 + rank)])
    if depthwise or is_large(positions, _LEAST_ROWS_TO_REARRANGE * math.prod(at.stride)):
        weight = weight.laid_out([*range(2, 2 + rank), 1, 0])
    is_tiled = [*sizes, *at.stride, *at.dilation] == [3, 3, 1, 1, 1, 1] and suits_winograd(
        x.shape[0], x.shape[2], x.shape[3], weight.shape[1], outputs // at.groups
    )
    windows = _windows(x, sizes, at, weight.value.type.strides[-1] == 1 and sizes[-1] > 1 and not is_tiled)
    shape = [x.shape[0], outputs, *windows.shape[3 : 3 + rank]]
    if depthwise:
        y = (
            (windows * weight.reshape([1, outputs, 1, *[1] * rank, *sizes]))
            .reduce("sum", taps)
            .reshape(shape)
        )
        return y if bias is None else y + bias.reshape([outputs, *[1] * rank])
    weight = _grouped(weight, 0, at.groups)
    # The terms go in the order in which the weights lie.
    terms = [axis for axis in weight.value.type.order if axis >= 2]
    y = contract(
        windows.permute(1, 0, *space, *(axis if axis == 2 else axis + rank for axis in terms)),
        weight.permute(0, *terms, 1),
        None if bias is None else bias.reshape([at.groups, *[1] * (rank + 1), -1]),
        batch=1,
        order=[*range(1, rank + 2), 0, rank + 2],
    )
    return y.permute(1, 0, rank + 2, *range(2, rank + 2)).reshape(shape)


def _weight_gradient(g: Expr, x: Expr, shape: Sequence[int], at: _Geometry) -> Expr:
    rank, windows = len(at.stride), _windows(x, shape[2:], at)
    space, taps = range(3, 3 + rank), range(3 + rank, 3 + 2 * rank)
    g = _grouped(_prepared(g, []), 1, at.groups)
    if _is_depthwise(shape, at):
        return (windows * g.reshape([*g.shape, *[1] * rank])).reduce("sum", [0, *space]).reshape(shape)
    if math.prod(shape[2:]) == 1 and shape[1] >= 16:
        columns = windows.without(taps).permute(1, 0, *space, 2)
        return contract(g.permute(1, 2, 0, *space), columns, batch=1).reshape(shape)
    sums = contract(windows.permute(1, *taps, 2, 0, *space), g.permute(1, 0, *space, 2), batch=1)
    sums = sums.permute(0, rank + 2, rank + 1, *range(1, rank + 1))
    # A copy of its own puts it in the weights' order much faster than the optimizer's kernel would.
    return (sums.reversed([], range(rank + 3)) if math.prod(shape) >= LEAST_TRANSPOSED else sums).reshape(
        shape
    )


class _Phase(NamedTuple):
    """On one axis, the inputs `start` past a multiple of the stride, and the taps that reach them."""

    start: int
    inputs: int
    #: In the flipped weights.
    taps: range
    #: The first input meets the first tap at this output, and later taps at outputs `dilation` apart.
    first: int
    dilation: int

    @property
    def reach(self) -> int:
        return self.inputs + (len(self.taps) - 1) * self.dilation


def _phases(size: int, taps: int, stride: int, padding: int, dilation: int) -> list[_Phase]:
    found, step = [], stride // math.gcd(stride, dilation)
    for start in range(min(stride, size)):
        distances = [start + padding - (taps - 1 - tap) * dilation for tap in range(taps)]
        tap = next((tap for tap, distance in enumerate(distances) if distance % stride == 0), taps)
        first = distances[tap] // stride if tap < taps else 0
        inputs = ceiling(size - start, stride)
        found.append(_Phase(start, inputs, range(tap, taps, step), first, step * dilation // stride))
    return found


def _input_gradient(g: Expr, weight: Expr, shape: Sequence[int], at: _Geometry) -> Expr:
    """For each phase of the stride, a plain convolution with some taps of the flipped weights."""
    rank, taps = len(at.stride), weight.shape[2:]
    by_axis = [_phases(*settings) for settings in zip(shape[2:], taps, *at[:3], strict=True)]
    widths = [
        (
            max([-p.first for p in phases if p.taps] + [0]),
            max([enough(p.first + p.reach - size) for p in phases if p.taps] + [0]),
        )
        for phases, size in zip(by_axis, g.shape[2:], strict=True)
    ]
    g = _prepared(g, widths)
    swapped = _grouped(weight, 0, at.groups).permute(0, 2, 1, *range(3, 3 + rank))
    if math.prod(taps) * at.groups > 1:
        swapped = swapped.reversed(range(3, 3 + rank), [*range(3, 3 + rank), 2, 0, 1])
    weight = swapped.reshape([shape[1], -1, *taps])
    pieces: list[Piece] = []
    for phases in itertools.product(*by_axis):
        piece = g.like(0).expand([*shape[:2], *(phase.inputs for phase in phases)])
        if all(phase.taps for phase in phases):
            x, some = g, weight
            for axis, (phase, (before, _)) in enumerate(zip(phases, widths, strict=True), 2):
                x = x.slice(axis, before + phase.first, phase.reach)
                some = some.slice(axis, phase.taps.start, len(phase.taps), phase.taps.step)
            piece = (_padded_forward if any(map(any, widths)) else _forward)(
                x, some, None, _Geometry([1] * rank, [], [p.dilation for p in phases], at.groups)
            )
        pieces.append((piece, [0, 0, *(phase.start for phase in phases)]))
    return pieces[0][0] if len(pieces) == 1 else assemble(shape, channels_last(g), pieces, [1, 1, *at.stride])


def _geometry(weight: Expr, stride: Any, padding: Any, dilation: Any, groups: int) -> _Geometry:
    rank = len(weight.shape) - 2
    stride, padding, dilation = (list(each) * (rank // len(each)) for each in (stride, padding, dilation))
    return _Geometry(stride, padding, dilation, groups)


def _convolution(out: TensorType, x: Expr, weight: Expr, bias: Expr | None, *settings: Any) -> Expr | None:
    stride, padding, dilation, transposed, _, groups = settings
    at = _geometry(weight, stride, padding, dilation, groups)
    if out.dtype is not torch.float32 or (transposed and math.prod(at.stride) > _MOST_PHASES):
        return None
    if not transposed:
        return (_padded_forward if any(at.padding) else _forward)(x, weight, bias, at)
    y = _input_gradient(x, weight, out.shape, at)
    return y if bias is None else y + bias.reshape([-1, *[1] * len(at.stride)])


def _convolution_backward(out: TensorType, g: Expr, x: Expr, weight: Expr, _: Any, *settings: Any) -> Any:
    stride, padding, dilation, transposed, _, groups, wanted = settings
    at = _geometry(weight, stride, padding, dilation, groups)
    if out.dtype is not torch.float32 or (
        wanted[0] and not transposed and math.prod(at.stride) > _MOST_PHASES
    ):
        return None
    others, results = [0, *range(2, len(g.shape))], list[Expr | None]([None] * 3)
    is_padded = any(at.padding)
    if wanted[2]:
        results[2] = g.reduce("sum", others).without(others)
    if transposed:
        # With output padding, `g` can have room for more windows than `x` has positions.
        spans = zip(x.shape[2:], weight.shape[2:], g.shape[2:], *at[:3], strict=True)
        widths = [(p, (n - 1) * s + (k - 1) * d + 1 - p - size) for n, k, size, s, p, d in spans]
        g, at = _prepared(g, widths), at._replace(padding=[])
    if wanted[1]:
        results[1] = sums = _weight_gradient(*((x, g) if transposed else (g, x)), weight.shape, at)
        if is_padded:
            require_finite(_first_position(sums, range(1, len(sums.shape))))
    if wanted[0]:
        forward = _padded_forward if is_padded else _forward
        results[0] = forward(g, weight, None, at) if transposed else _input_gradient(g, weight, x.shape, at)
    return results


RULES: dict[str, Decomposition] = {"convolution": _convolution, "convolution_backward": _convolution_backward}
