"""NumPy's ways to pad. Each mode is written once, as the border that goes before the first axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.conversion import to_numpy
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder, wrap
from zoospore._core.notices import warn_once
from zoospore._eager.operators.shape import lookups, padding
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, is_number, payload
from zoospore.numpy._selection import apply_along_axis


def _constant(x: torch.Tensor, width: int, value: Any) -> torch.Tensor:
    return payload(value, x.dtype).expand(width, *x.shape[1:])


def _edge(x: torch.Tensor, width: int, _: Any) -> torch.Tensor:
    return x[:1].expand(width, *x.shape[1:])


def _wrap(x: torch.Tensor, width: int, _: Any) -> torch.Tensor:
    return lookups.entries("pad", x, 0, torch.arange(-width, 0, device=x.device) % len(x))


def _ramp(x: torch.Tensor, width: int, end: Any) -> torch.Tensor:
    edge = x[:1].double() if is_integral(x.dtype) else promotion.widened(x[:1])
    steps = torch.arange(width, device=x.device).reshape(width, *[1] * (x.ndim - 1))
    outermost = payload(end, edge.dtype)
    ramp = outermost + steps * ((edge - outermost) / width)
    return (ramp.floor() if is_integral(x.dtype) else ramp).to(x.dtype)


def _median(x: torch.Tensor, axis: int) -> torch.Tensor:
    ordered, count = x.sort(axis).values, x.shape[axis]
    middle = ordered.narrow(axis, (count - 1) // 2, 2 - count % 2).mean(axis)
    return middle.masked_fill(x.isnan().any(axis), torch.nan)


def _extreme(reduce: Callable[..., torch.Tensor], x: torch.Tensor, width: int, length: Any) -> torch.Tensor:
    window = x if length is None else x[: checks.integer("pad", "stat_length", length, 1)]
    return reduce(window, 0).expand(width, *x.shape[1:])


def _average(reduce: Callable[..., torch.Tensor], x: torch.Tensor, width: int, length: Any) -> torch.Tensor:
    if is_integral(x.dtype):
        return _extreme(reduce, x.double(), width, length).round().to(x.dtype)
    return _extreme(reduce, x, width, length)


def _mirror(skipped: int, x: torch.Tensor, width: int, reflect_type: str) -> torch.Tensor:
    """Mirror images, which leave out `skipped` entries at the edge, until they are wide enough."""
    if x.shape[0] == 1:
        return _edge(x, width, None)
    wanted = x.shape[0] + width
    while x.shape[0] < wanted:
        image = x[skipped : skipped + wanted - x.shape[0]].flip(0)
        x = torch.cat([2 * x[:1] - image if reflect_type == "odd" else image, x])
    return x[:width]


_BORDERS: dict[str, Callable[[torch.Tensor, int, Any], torch.Tensor]] = {
    "constant": _constant,
    "empty": _constant,
    "edge": _edge,
    "wrap": _wrap,
    "linear_ramp": _ramp,
    "maximum": partial(_extreme, torch.amax),
    "minimum": partial(_extreme, torch.amin),
    "mean": partial(_average, torch.mean),
    "median": partial(_average, _median),
    "reflect": partial(_mirror, 1),
    "symmetric": partial(_mirror, 0),
}


def _pairs(argument: str, value: Any, rank: int) -> list[list[Any]]:
    """A setting for the start and for the end of each axis."""
    if isinstance(value, Holder):
        if not value._data.ndim and argument != "pad_width":
            return [[value, value]] * rank
        value = to_numpy(value._data, f"a tensor is used as '{argument}'")
    try:
        return list(np.broadcast_to(np.asarray(value), (rank, 2)).tolist())
    except ValueError:
        raise ValueError(
            f"For 'pad', '{argument}' must be a number, a pair, or a pair for each of {rank} axes, "
            f"but got {value}."
        ) from None


def _with_constant(x: Tensor, widths: Sequence[Sequence[int]], value: Any) -> Tensor:
    return padding.pad(x, padding.last_axis_first(widths), value=value)


def pad(
    arr: ArrayLike,
    pad_width: Any,
    mode: str | Callable[..., Tensor] = "constant",
    stat_length: Any = None,
    constant_values: Any = 0,
    end_values: Any = 0,
    reflect_type: str = "even",
    **kwargs: Any,
) -> Tensor:
    """Pads each axis. A function `mode(vector, widths, axis, kwargs)` returns a padded vector filled in."""
    x = payload(arr)
    widths = padding.pairs_of("pad", _pairs("pad_width", pad_width, x.ndim))
    if callable(mode):
        result = _with_constant(wrap(x), widths, 0)
        for axis, pair in enumerate(widths):
            result = apply_along_axis(staging.callee(mode), axis, result, pair, axis, kwargs)
        return result
    if kwargs:
        # MindSpore passes over them, so published programs have misspelt ones.
        warn_once(f"For 'pad', the mode {mode!r} does not take {sorted(kwargs)}, which have no effect.")
    if mode == "constant" and is_number(constant_values):
        return _with_constant(wrap(x), widths, constant_values)

    border = _BORDERS[checks.one_of("pad", "mode", mode, _BORDERS)]
    if border is _constant:
        settings = _pairs("constant_values", constant_values, x.ndim)
    elif mode == "linear_ramp":
        settings = _pairs("end_values", end_values, x.ndim)
    elif mode in ("reflect", "symmetric"):
        settings = [[checks.one_of("pad", "reflect_type", reflect_type, ("even", "odd"))] * 2] * x.ndim
    else:
        settings = _pairs("stat_length", stat_length, x.ndim)
    for axis, ((before, after), (first, last)) in enumerate(zip(widths, settings, strict=True)):
        rows = x.movedim(axis, 0)
        if not rows.shape[0] and (before or after) and border is not _constant:
            raise ValueError(f"For 'pad', the mode {mode!r} cannot extend axis {axis}, which is empty.")
        start = [border(rows, before, first).movedim(0, axis)] if before else []
        end = [border(rows.flip(0), after, last).flip(0).movedim(0, axis)] if after else []
        x = torch.cat([*start, x, *end], axis)
    return wrap(x)
