"""Interpolation to another size."""

from collections.abc import Callable
from functools import partial

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.shapes import Ints, image, is_channels_last, require, require_floats


def _resized_type(count: int, x: TensorType, sizes: Ints, *_: object) -> TensorType:
    require_floats(x)
    require(len(x.shape) - 2 == len(sizes) == count, *(size > 0 for size in sizes))
    return image(x, (*x.shape[:2], *sizes))


def _step(x: torch.Tensor, old: int, new: int, scale: float | None = None) -> torch.Tensor:
    """The distance between two results, rounded as the library's kernels round it."""
    return x.new_full([], 1 / scale) if scale else x.new_full([], old) / new


def _nearest(is_exact: bool, x: torch.Tensor, sizes: Ints, *scales: float | None) -> torch.Tensor:
    for at, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        places = torch.arange(new).float()
        step = _step(places, old, new, *scales[at : at + 1])
        if not is_exact:
            # The kernel ignores a scale where the size stays or doubles.
            length = torch.full([], new)
            step = torch.where(length == old, 1, torch.where(length == 2 * old, 0.5, step))
        x = x.index_select(at + 2, ((places + 0.5 * is_exact) * step).long().clamp(max=old - 1))
    return x


def _linear(x: torch.Tensor, sizes: Ints, corners: bool, *scales: float | None) -> torch.Tensor:
    for at, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        places = torch.arange(new, dtype=x.dtype)
        if corners:
            sources = places * _step(x, old - 1, torch.sym_max(new - 1, 1))
        else:
            step = torch.where(torch.full([], new) == old, 1, _step(x, old, new, *scales[at : at + 1]))
            sources = ((places + 0.5) * step - 0.5).clamp(0, old - 1)
        below, above = (
            x.index_select(at + 2, s.long().clamp(max=old - 1)) for s in (sources, sources.ceil())
        )
        fraction = (sources - sources.floor()).reshape(new, *[1] * (len(sizes) - 1 - at))
        x = below * (1 - fraction) + above * fraction
    return x


def _define(name: str, count: int, for_export: Callable[..., torch.Tensor] | None) -> None:
    define(
        f"{name}{count}d.default",
        Record(types=partial(_resized_type, count), takes_any_layout=True, for_export=for_export),
    )
    # Only these kernels keep the channels of a gradient innermost.
    is_kept = "linear" in name or (count == 2 and "nearest" in name)

    def gradient_type(g: TensorType, sizes: Ints, shape: Ints, *_: object) -> TensorType:
        return image(g, shape, is_kept and is_channels_last(g))

    define(f"{name}{count}d_backward", Record(types=gradient_type, takes_any_layout=True))


for _count, _name in enumerate(["linear", "bilinear", "trilinear"], 1):
    _define(f"upsample_{_name}", _count, _linear)
    _define("upsample_nearest", _count, partial(_nearest, False))
    _define("_upsample_nearest_exact", _count, partial(_nearest, True))
_define("upsample_bicubic", 2, None)


def _sampled_shapes(x: TensorType, grid: TensorType, *_: object) -> list[Ints]:
    require(x.shape[0] == grid.shape[0], grid.shape[-1] == len(x.shape) - 2)
    return [(*x.shape[:2], *grid.shape[1:-1])]


define("grid_sampler_2d grid_sampler_3d", Record(shapes=_sampled_shapes))
define(
    "grid_sampler_2d_backward grid_sampler_3d_backward",
    Record(shapes=lambda g, x, grid, *_: [x.shape, grid.shape]),
)
define("affine_grid_generator", Record(shapes=lambda maps, size, _: [(size[0], *size[2:], len(size) - 2)]))
