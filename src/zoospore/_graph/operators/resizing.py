"""Interpolation to another size."""

from collections.abc import Callable
from functools import partial

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.operators import aten
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.precision import in_float32
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.shapes import Ints, image, is_channels_last, require, require_floats
from zoospore._graph.rules.sizes import fixed
from zoospore._graph.rules.writer import ExportRule, Term, Writer


def _resized_type(count: int, x: TensorType, sizes: Ints, *_: object) -> TensorType:
    require_floats(x)
    require(len(x.shape) - 2 == len(sizes) == count, min(sizes) > 0)
    return image(x, (*x.shape[:2], *sizes))


def _sources(kernel: Callable[..., torch.Tensor], old: int, new: int, *options: object) -> torch.Tensor:
    """Where along an axis each result is read from: what the one-dimensional kernel makes of a ramp."""
    if not all(option is None or isinstance(option, int | float) for option in options):
        raise Unsupported("its scale varies")
    found = kernel(torch.arange(fixed(old)).double()[None, None], [fixed(new)], *options)
    return found.flatten()


def _export_resize_nearest(
    kernel: Callable[..., torch.Tensor],
    w: Writer,
    out: TensorType,
    x: Term,
    sizes: Ints,
    *scales: float | None,
) -> Term:
    for at, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        x = w.take(x, w.constant(_sources(kernel, old, new, *scales[at : at + 1]).long()), at + 2)
    return x


@in_float32
def _export_resize_linear(
    w: Writer, out: TensorType, x: Term, sizes: Ints, corners: bool, *scales: float | None
) -> Term:
    for at, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        sources = _sources(aten.upsample_linear1d, old, new, corners, *scales[at : at + 1]).clamp(0, old - 1)
        below, above = (w.take(x, w.constant(side.long()), at + 2) for side in (sources, sources.ceil()))
        fraction = sources.frac().reshape(-1, *[1] * (len(sizes) - 1 - at))
        x = below * w.constant((1 - fraction).to(x.dtype)) + above * w.constant(fraction.to(x.dtype))
    return x


def _define(name: str, count: int, export: ExportRule | None) -> None:
    define(
        f"{name}{count}d.default",
        Record(types=partial(_resized_type, count), takes_any_layout=True, export=export),
    )
    # Only these kernels keep the channels of a gradient innermost.
    is_kept = "linear" in name or (count == 2 and "nearest" in name)

    def gradient_type(g: TensorType, sizes: Ints, shape: Ints, *_: object) -> TensorType:
        return image(g, shape, is_kept and is_channels_last(g))

    define(f"{name}{count}d_backward", Record(types=gradient_type, takes_any_layout=True))


for _count, _linear in enumerate(["linear", "bilinear", "trilinear"], 1):
    _define(f"upsample_{_linear}", _count, _export_resize_linear)
    _define("upsample_nearest", _count, partial(_export_resize_nearest, aten.upsample_nearest1d))
    _define(
        "_upsample_nearest_exact", _count, partial(_export_resize_nearest, aten._upsample_nearest_exact1d)
    )
_define("upsample_bicubic", 2, None)
