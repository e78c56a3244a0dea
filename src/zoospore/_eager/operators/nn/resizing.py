"""Resizing, under each of MindSpore's rules for where a new cell lies among the old ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast

import torch
from torch.nn import functional

from zoospore._core import checks, promotion, staging
from zoospore._core.checks import Integers
from zoospore._core.holder import unwrap, wrap
from zoospore._core.shapes import are_known
from zoospore._eager.operators.math.elementwise import Kernel
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


Factors = float | Sequence[float] | None
#: For each tap of a filter, the old cell that each new one along an axis reads, and its weight.
_Taps = Sequence[tuple[torch.Tensor, torch.Tensor]]
_P = ParamSpec("_P")
_T = TypeVar("_T")

_RANKS = {
    "nearest": (3, 4, 5),
    "nearest-exact": (3, 4, 5),
    "area": (3, 4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "trilinear": (5,),
}
#: MindSpore looks its cubic weights up in a table of this many steps between two cells.
_CUBIC_STEPS = 1024
_TABLES = 128


def _step(old: int, new: int, align_corners: bool) -> float:
    """Old cells for each new one."""
    return (old - 1) / (new - 1) if align_corners and new > 1 else old / new


def _table(make: Callable[_P, _T]) -> Callable[_P, _T]:
    """A graph computes it from its sizes. Eager mode keeps it, since that takes longer than to apply it."""
    return staging.with_eager_form(cast(Callable[_P, _T], lru_cache(_TABLES)(make)))(make)


def _inside(cells: torch.Tensor, old: int) -> torch.Tensor:
    return cells.long().clamp(0, old - 1)


@_table
def _nearest_cells(
    device: torch.device, old: int, new: int, step: float, shift: float, rounding: float
) -> torch.Tensor:
    """In float32, because its rounding decides which cell is nearest."""
    return _inside((torch.arange(new, dtype=torch.float32, device=device) + shift) * step + rounding, old)


@_table
def _linear_taps(device: torch.device, old: int, new: int) -> _Taps:
    positions = torch.arange(new, dtype=torch.float64, device=device) * old / new
    first, fraction = positions.floor(), positions - positions.floor()
    return [(_inside(first, old), 1 - fraction), (_inside(first + 1, old), fraction)]


@_table
def _cubic_taps(device: torch.device, old: int, new: int, step: float, half_pixel: bool) -> _Taps:
    """Keys' kernel. With half-pixel centres it is softer, and leaves out the cells beyond the image."""
    places = torch.arange(new, dtype=torch.float32, device=device)
    positions, slope = ((places + 0.5) * step - 0.5, -0.5) if half_pixel else (places * step, -0.75)
    first, offsets = positions.floor(), torch.arange(-1, 3, dtype=torch.float64, device=device)[:, None]
    fraction = ((positions - first) * _CUBIC_STEPS).round() / _CUBIC_STEPS
    cells, d = first + offsets, (offsets - fraction).abs()
    near, far = ((slope + 2) * d - (slope + 3)) * d * d + 1, slope * (((d - 5) * d + 8) * d - 4)
    weights = torch.where(d <= 1, near, far)
    if half_pixel:
        weights = weights * ((cells >= 0) & (cells < old))
    return [*zip(_inside(cells, old).unbind(), (weights / weights.sum(0)).unbind(), strict=True)]


@_table
def _area_taps(device: torch.device, old: int, new: int, step: float) -> _Taps:
    width = torch.full((), step, dtype=torch.float32, device=device).double()
    starts = torch.arange(new, dtype=torch.float64, device=device) * width
    cells = starts.floor() + torch.arange(math.ceil(step) + 1, device=device)[:, None]
    covered = torch.minimum(cells + 1, starts + width) - torch.maximum(cells, starts)
    weights = covered.clamp(min=0) / width if step else torch.ones_like(cells)
    return [*zip(_inside(cells, old).unbind(), weights.unbind(), strict=True)]


def _resampled(x: torch.Tensor, sizes: Sequence[int], taps: Callable[[int, int, int], _Taps]) -> torch.Tensor:
    """Filters the spatial axes in turn, with `taps(axis, old size, new size)`."""
    y = promotion.widened(x)
    for axis, size in reversed(list(enumerate(sizes, 2))):
        along = size, *[1] * (x.ndim - axis - 1)
        terms = [
            lookups.entries("interpolate", y, axis, cells) * weights.to(y.dtype).reshape(along)
            for cells, weights in taps(axis, x.shape[axis], size)
        ]
        y = sum(terms[1:], terms[0])
    return y.to(x.dtype) if x.is_floating_point() else y


def _by_library(
    x: torch.Tensor, sizes: Sequence[int], factors: Sequence[float] | None, mode: str, aligned: bool | None
) -> torch.Tensor:
    """torch's `interpolate` needs the sizes' values, but its kernels do not."""
    if are_known((*x.shape, *sizes)):
        return functional.interpolate(x, None if factors else sizes, factors, mode, aligned)
    name = {"nearest-exact": "_upsample_nearest_exact", "area": "adaptive_avg_pool"}.get(mode)
    kernel: Kernel = getattr(torch.ops.aten, f"{name or 'upsample_' + mode}{len(sizes)}d").default
    scales = () if mode == "area" else factors or ()
    return kernel(x, sizes, *([] if aligned is None else [aligned]), *scales)


def check_alignment(operator: str, align_corners: bool, half_pixel_centers: bool) -> None:
    if not (isinstance(align_corners, bool) and isinstance(half_pixel_centers, bool)):
        raise TypeError(f"For '{operator}', 'align_corners' and 'half_pixel_centers' must be bools.")
    if align_corners and half_pixel_centers:
        raise ValueError(f"For '{operator}', 'align_corners' and 'half_pixel_centers' cannot both be True.")


def _operands(operator: str, input: Tensor, size: Integers) -> tuple[torch.Tensor, tuple[int, ...]]:
    x = unwrap(operator, input)
    checks.rank(operator, x, 4)
    if 0 in x.shape[1:]:
        raise ValueError(f"For '{operator}', the images must not be empty, but got shape {tuple(x.shape)}.")
    return x, checks.per_axis(operator, "size", size, 2)


def _nearest(
    x: torch.Tensor, steps: Sequence[float], sizes: Sequence[int], shift: float, rounding: float
) -> torch.Tensor:
    for axis, (step, size) in enumerate(zip(steps, sizes, strict=True), 2):
        cells = _nearest_cells(x.device, x.shape[axis], size, step, shift, rounding)
        x = lookups.entries("interpolate", x, axis, cells)
    return x


def resize_nearest(
    operator: str, input: Tensor, size: Integers, align_corners: bool, half_pixel: bool
) -> Tensor:
    """Each new cell of NCHW images copies an old one."""
    x, sizes = _operands(operator, input, size)
    if x.is_floating_point() and not (align_corners or half_pixel):
        return wrap(_by_library(x, sizes, None, "nearest", None))
    steps = [_step(old, new, align_corners) for old, new in zip(x.shape[2:], sizes, strict=True)]
    return wrap(_nearest(x, steps, sizes, 0.5 * half_pixel, 0.5 * align_corners))


def resize_bilinear(
    operator: str, input: Tensor, size: Integers, align_corners: bool, half_pixel: bool
) -> Tensor:
    """With neither flag, the first cells coincide and the last old cell is repeated."""
    check_alignment(operator, align_corners, half_pixel)
    x, sizes = _operands(operator, input, size)
    if align_corners or half_pixel:
        return wrap(_by_library(promotion.as_float(x), sizes, None, "bilinear", align_corners))
    return wrap(_resampled(x, sizes, lambda _, old, new: _linear_taps(x.device, old, new)))


def resize_bicubic(
    operator: str,
    input: Tensor,
    size: Integers,
    align_corners: bool,
    half_pixel: bool,
    factors: Sequence[float] | None = None,
) -> Tensor:
    """Cubic convolution of NCHW images. `factors` replace the ratios of the new sizes to the old."""
    x, sizes = _operands(operator, input, size)

    def taps(axis: int, old: int, new: int) -> _Taps:
        step = 1 / factors[axis - 2] if factors and half_pixel else _step(old, new, align_corners)
        return _cubic_taps(x.device, old, new, step, half_pixel)

    return wrap(_resampled(x, sizes, taps))


def resize_area(operator: str, input: Tensor, size: Integers, align_corners: bool) -> Tensor:
    """Each new cell of NCHW images is the float32 mean of the area that it covers."""
    x, sizes = _operands(operator, input, size)
    wide = promotion.widened(x)
    return wrap(
        _resampled(
            wide, sizes, lambda _, old, new: _area_taps(x.device, old, new, _step(old, new, align_corners))
        ).float()
    )


def _scaled(size: int, factor: float) -> int:
    """Where the floats' product is exact, in ints: a graph then knows that twice a size is even."""
    top, divisor = factor.as_integer_ratio()
    return size * top // divisor if top < 2**12 else math.floor(size * factor)


def target_size(
    operator: str, input: Tensor, size: Integers | None, scale_factor: Factors
) -> tuple[tuple[int, ...], list[float] | None]:
    """The new spatial sizes, and the factors if they come from those."""
    old = unwrap(operator, input).shape[2:]
    if (size is None) == (scale_factor is None):
        raise ValueError(
            f"For '{operator}', give either a size or a scale factor, but got {size} and {scale_factor}."
        )
    if size is not None:
        return checks.per_axis(operator, "size", size, len(old)), None
    given = scale_factor if isinstance(scale_factor, tuple | list) else [scale_factor] * len(old)
    factors = [checks.number_in(operator, "scale_factor", factor, 0) for factor in given]
    sizes = tuple([_scaled(count, factor) for count, factor in zip(old, factors, strict=False)])
    if len(factors) != len(old) or 0 in sizes:
        raise ValueError(
            f"For '{operator}', the scale factor {scale_factor} does not suit an image of {tuple(old)}."
        )
    return sizes, factors


def resize(
    operator: str,
    input: Tensor,
    size: Integers | None,
    scale_factor: Factors,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None = None,
    like_torch: bool = False,
) -> Tensor:
    """`interpolate`. `like_torch` selects the filters that `mint` shares with PyTorch."""
    x = unwrap(operator, input)
    checks.rank(operator, x, *_RANKS[checks.one_of(operator, "mode", mode, _RANKS)])
    smooth = len(_RANKS[mode]) == 1
    if align_corners and not smooth:
        raise ValueError(f"For '{operator}', 'align_corners' cannot be set with the mode {mode!r}.")
    if recompute_scale_factor and size is not None:
        raise ValueError(f"For '{operator}', 'recompute_scale_factor' cannot be set together with 'size'.")
    sizes, factors = target_size(operator, input, size, scale_factor)
    factors, aligned = None if recompute_scale_factor else factors, bool(align_corners)
    if mode == "bicubic" and not like_torch:
        return resize_bicubic(operator, input, sizes, aligned, not aligned, factors)
    # A sequence that shrinks to one cell keeps its first, not its middle.
    aligned = aligned or (mode == "linear" and sizes == (1,) and not like_torch)
    if mode.startswith("nearest") and not x.is_floating_point():
        ratios = factors or [new / old for old, new in zip(x.shape[2:], sizes, strict=True)]
        return wrap(_nearest(x, [1 / ratio for ratio in ratios], sizes, 0.5 * (mode != "nearest"), 0))
    # The gradient of a cell sums those of all the cells that it is copied to.
    wide = promotion.widened(checks.floating(operator, x))
    y = checks.run(operator, _by_library, wide, sizes, factors, mode, aligned if smooth else None)
    return wrap(y.to(x.dtype))


def interpolate(
    input: Tensor,
    size: Integers | None = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resizes the axes after the batch and the channels, to a size or by a factor.

    Args:
        input: a Tensor of shape `(N, C, W)`, `(N, C, H, W)` or `(N, C, D, H, W)`.
        size: the new size, as one int or one for each of those axes. Give this or `scale_factor`.
        scale_factor: one factor, or one for each of those axes. The new size is `floor(old * factor)`.
        mode: 'nearest', 'nearest-exact' or 'area' for any of the shapes; 'linear' for one axis, 'bilinear' or
            'bicubic' for two, 'trilinear' for three.
        align_corners: for the linear and cubic modes, whether the centres of the corner cells coincide. By
            default the outer edges of the old and new images do.
        recompute_scale_factor: whether to place the new cells by the ratio of the rounded sizes, not by
            `scale_factor`.

    Returns:
        A Tensor of shape `(N, C, *size)`.

    Examples:
        >>> x = Tensor([[[0.0, 4.0]]])
        >>> print(ops.interpolate(x, scale_factor=2.0))
        [[[0. 0. 4. 4.]]]
        >>> print(ops.interpolate(x, size=4, mode="linear"))
        [[[0. 1. 3. 4.]]]
    """
    return resize("interpolate", input, size, scale_factor, mode, align_corners, recompute_scale_factor)
