"""Convolutions and their gradients."""

import math
from typing import Any

from zoospore._graph.ir.graph import Node, TensorType, Value
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, define
from zoospore._graph.ir.views import view_of
from zoospore._graph.rules.shapes import (
    Ints,
    image,
    is_channels_last,
    only_wanted,
    per_axis,
    require,
    require_floats,
    row_major,
)
from zoospore._graph.rules.sharding import Sharding, shape_of
from zoospore._graph.rules.writer import Term, Window, Writer, fixed, fixed_per_axis, per_channel


def _as_plane(x: TensorType) -> TensorType:
    return view_of(aten.unsqueeze.default, x, [2], {})[0][0] if len(x.shape) == 3 else x


def _lays_channels_last(x: TensorType, weight: TensorType) -> bool:
    """In three dimensions, that depends on which of its kernels the library picks."""
    is_last = is_channels_last(x) or is_channels_last(_as_plane(weight))
    require(len(x.shape) < 5 or not is_last)
    return is_last


def _convolution_type(
    x: TensorType,
    weight: TensorType,
    bias: TensorType | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    extra: Ints,
    groups: int,
) -> TensorType:
    require_floats(x, weight, bias)
    require(3 <= len(x.shape) == len(weight.shape) <= 5, groups > 0 and weight.shape[0] % groups == 0)
    channels = weight.shape[0], weight.shape[1] * groups
    inputs, outputs = channels if transposed else channels[::-1]
    require(x.shape[1] == inputs, not bias or bias.shape == (outputs,))
    settings = (per_axis(each, len(x.shape) - 2) for each in (stride, padding, dilation, extra))
    sizes = []
    for size, taps, step, pad, gap, more in zip(x.shape[2:], weight.shape[2:], *settings, strict=True):
        require(step > 0, gap > 0, pad >= 0, 0 <= more < max(step, gap))
        reach = (taps - 1) * gap + 1 - 2 * pad
        sizes.append((size - 1) * step + reach + more if transposed else (size - reach) // step + 1)
    require(*(size > 0 for size in sizes))
    return image(x, (x.shape[0], outputs, *sizes), _lays_channels_last(x, weight))


def _backward_types(g: TensorType, x: TensorType, weight: TensorType, *settings: Any) -> list[TensorType]:
    require_floats(g, x, weight)
    is_last = _lays_channels_last(x, weight)
    results = image(x, None, is_last), image(weight, None, is_last), row_major(g, g.shape[1:2])
    return only_wanted(results, settings[-1])


def _flops(x: Value, weight: Value, result: Value, transposed: bool) -> int:
    return 2 * (x if transposed else result).type.numel * math.prod(weight.type.shape[1:])


def _backward_flops(node: Node) -> int:
    g, x, weight = node.operands
    return _flops(x, weight, g, node.args[7]) * sum(map(int, node.args[10][:2]))


def _sharding(node: Node, transposed: bool, groups: int) -> Sharding:
    """Over the batch, and over the output channels of a plain one."""
    rest, out = [None] * (len(shape_of(node.args[0])) - 2), None if transposed or groups > 1 else "o"
    x, weight, result = ["n", None, *rest], [out, None, *rest], ["n", out, *rest]
    if len(node.outputs) == 1:
        return Sharding([x, weight, [out]][: len(node.operands)], [result])
    return Sharding([result, x, weight], [x, weight, [out]])


def _export_convolve(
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
        fixed_per_axis(values, x.rank - 2) for values in (weight.shape[2:], stride, padding, dilation, extra)
    )
    window = Window(size, stride, padding, padding, dilation)
    if not transposed:
        return w.convolve(x, weight, bias, window, fixed(groups))
    result = w.convolve_transposed(x, weight, window, fixed(groups), extra, out.shape)
    return result if bias is None else result + per_channel(bias, x.rank)


define(
    "convolution",
    Record(
        types=_convolution_type,
        takes_any_layout=True,
        flops=lambda node: _flops(node.args[0], node.args[1], node.outputs[0], node.args[6]),
        shard=lambda node: _sharding(node, node.args[6], node.args[8]),
        export=_export_convolve,
    ),
)
define(
    "convolution_backward",
    Record(
        types=_backward_types,
        takes_any_layout=True,
        flops=_backward_flops,
        shard=lambda node: _sharding(node, node.args[7], node.args[9]),
    ),
)
