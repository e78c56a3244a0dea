"""Differences, integrals and interpolation of sampled functions; polynomials, highest power first."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

from zoospore._core import checks, promotion, staging
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import arithmetic, cumulative
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.shape import shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, as_array, common, operand, payload
from zoospore.numpy._products import convolve
from zoospore.numpy._shaping import concatenate, ravel


def diff(
    a: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Tensor:
    """The differences of neighbours, taken `n` times. What has fewer axes fills one entry of the axis."""
    x = as_array(a)
    along = shapes.axis_of("diff", x._data, axis)
    if n and (prepend is not None or append is not None):
        entry = (*x.shape[:along], 1, *x.shape[along + 1 :])
        parts = common(*[part for part in (prepend, x, append) if part is not None])
        x = concatenate(
            [wrap(part if part.ndim >= x.ndim else checks.run("diff", part.expand, entry)) for part in parts],
            along,
        )
    return cumulative.diff(x, n, along)


def ediff1d(ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None) -> Tensor:
    """The differences of the flattened array, between `to_begin` and `to_end`."""
    steps = diff(ravel(ary))
    parts = [part for part in (to_begin, steps, to_end) if part is not None]
    return concatenate([wrap(payload(part, steps._data.dtype)) for part in parts], None)


def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """Central differences along each axis, given a spacing or coordinates. Several axes give a list."""
    values = promotion.widened(payload(f))
    axes = checks.axes("gradient", axis, values.ndim)
    checks.one_of("gradient", "edge_order", edge_order, (1, 2))
    if len(varargs) not in (0, 1, len(axes)):
        raise TypeError(f"For 'gradient', got {len(varargs)} spacings for {len(axes)} axes.")
    spacings = varargs if len(varargs) == len(axes) else (varargs or (1,)) * len(axes)
    slopes = []
    for along, spacing in zip(axes, spacings, strict=True):
        points = payload(spacing, values.dtype)
        if points.ndim:
            (slope,) = checks.run(
                "gradient", torch.gradient, values, spacing=[points], dim=[along], edge_order=edge_order
            )
        else:
            slope = (
                checks.run("gradient", torch.gradient, values, dim=along, edge_order=edge_order)[0] / points
            )
        slopes.append(wrap(slope))
    return slopes[0] if len(slopes) == 1 else slopes


def trapz(y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1) -> Tensor:
    """The integral by the trapezoidal rule, over the points `x` or else with the spacing `dx`."""
    heights = as_array(y)
    if x is None and isinstance(dx, int | float):
        return cumulative.trapz(heights, dx=dx, dim=axis)
    if x is None:
        return arithmetic.mul(cumulative.trapz(heights, dim=axis), operand(dx))
    return cumulative.trapz(heights, as_array(x), dim=axis)


def unwrap(p: ArrayLike, discont: float = math.pi, axis: int = -1) -> Tensor:
    """Adds multiples of 2π to a phase, so that its jumps of `discont` or more become at most π."""
    phase = promotion.widened(payload(p))
    along = shapes.axis_of("unwrap", phase, axis)
    fixed = staging.detach(phase)
    jumps = fixed.diff(dim=along, prepend=fixed.narrow(along, 0, min(1, fixed.shape[along])))
    turns = jumps.sign() * ((jumps.abs() - math.pi) / math.tau).ceil()
    return wrap(phase - math.tau * turns.masked_fill(jumps.abs() < discont, 0).cumsum(along))


def interp(
    x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: float | None = None, right: float | None = None
) -> Tensor:
    """The broken line through the points `(xp, fp)`, which continues as `left` and `right` beyond them."""
    at, knots, heights = map(promotion.widened, common(x, xp, fp))
    if knots.ndim != 1 or knots.shape != heights.shape or not knots.shape[0]:
        raise ValueError(
            "For 'interp', 'xp' and 'fp' must be vectors of one length, but have the shapes "
            f"{tuple(knots.shape)} and {tuple(heights.shape)}."
        )
    flat = at.reshape(-1)
    above = torch.searchsorted(knots.contiguous(), flat.contiguous(), right=True)
    lower, upper = (above - 1).clamp_min(0), above.clamp_max(knots.shape[0] - 1)
    # Beyond the knots both ends are the same one, and the line is level.
    level, start, base = lower == upper, knots[lower], heights[lower]
    fraction = (flat - start).masked_fill(level, 0) / (knots[upper] - start).masked_fill(level, 1)
    line = torch.where(flat.isnan(), flat, base + fraction * (heights[upper] - base))
    if left is not None:
        line = torch.where(flat < knots[0], payload(left, line.dtype), line)
    if right is not None:
        line = torch.where(flat > knots[-1], payload(right, line.dtype), line)
    return wrap(line.reshape(at.shape))


def _coefficients(operator: str, p: ArrayLike) -> torch.Tensor:
    found: torch.Tensor = torch.atleast_1d(payload(p))
    checks.rank(operator, found, 1)
    return found


def _aligned(operator: str, a1: ArrayLike, a2: ArrayLike) -> list[Tensor]:
    both = _coefficients(operator, a1), _coefficients(operator, a2)
    return [
        wrap(functional.pad(p, (torch.sym_max(*(each.shape[0] for each in both)) - p.shape[0], 0)))
        for p in both
    ]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    return arithmetic.add(*_aligned("polyadd", a1, a2))


def polysub(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    return arithmetic.sub(*_aligned("polysub", a1, a2))


def polymul(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    return convolve(a1, a2)


def polyval(p: ArrayLike, x: ArrayLike) -> Tensor:
    """The polynomial's values as floats, by Horner's rule."""
    coefficients, at = map(promotion.widened, common(wrap(_coefficients("polyval", p)), x))
    value = torch.zeros_like(at)
    for power, coefficient in enumerate(coefficients.unbind()):
        value = (value * at if power else value) + coefficient
    return wrap(value)


def polyder(p: ArrayLike, m: int = 1) -> Tensor:
    """The coefficients of the derivative of order `m`."""
    found = _coefficients("polyder", p)
    for _ in range(checks.integer("polyder", "m", m, 0)):
        found = found[:-1]
        found = found * torch.arange(found.shape[0], 0, -1, device=found.device).to(found.dtype)
    return wrap(found)


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike | None = None) -> Tensor:
    """The coefficients of the antiderivative of order `m`, with the constants of integration `k`."""
    found, order = promotion.as_float(_coefficients("polyint", p)), checks.integer("polyint", "m", m, 0)
    constants = payload(0 if k is None else k, found.dtype).reshape(-1)
    if constants.shape[0] != 1 and constants.shape[0] < order:
        raise ValueError(f"For 'polyint', 'k' must hold one constant or {order}, but holds {len(constants)}.")
    for at in range(order):
        powers = torch.arange(found.shape[0], 0, -1, device=found.device)
        found = torch.cat([found / powers, constants[at % constants.shape[0]][None]])
    return wrap(found)
