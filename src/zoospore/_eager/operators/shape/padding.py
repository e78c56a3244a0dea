"""Borders around a tensor: a constant, or copies of its own entries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.nn import functional

from zoospore._core import checks, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


_MODES = ("constant", "reflect", "replicate", "circular")


def _with_constant(x: torch.Tensor, amounts: Sequence[int], value: Operand | None) -> torch.Tensor:
    if value is None or (isinstance(value, int | float) and value == 0):
        return checks.run("pad", torch.constant_pad_nd, x, amounts)
    if isinstance(value, int | float) and x.dtype in (torch.float32, torch.float64) and abs(value) < 1e38:
        return checks.run("pad", torch.constant_pad_nd, x, amounts, value)
    # The value is a Tensor, or may be out of the dtype's range, which torch refuses.
    fill = to_payload(value, x.dtype)
    if fill.numel() != 1:
        raise ValueError(f"For 'pad', 'value' must be one number, but has shape {tuple(fill.shape)}.")
    inner = torch.ones(x.shape[x.ndim - len(amounts) // 2 :], dtype=torch.bool, device=x.device)
    padded = _with_constant(x, amounts, None)
    return torch.where(torch.constant_pad_nd(inner, amounts), padded, fill.reshape(()))


def _sources(positions: torch.Tensor, size: int, mode: str) -> torch.Tensor:
    """For positions along a padded axis, the entries that they copy."""
    if mode == "replicate":
        return positions.clamp(0, size - 1)
    if mode == "circular":
        return positions.remainder(size)
    repeated = int(mode == "symmetric")
    mirrored = torch.where(positions < size, positions, 2 * size - 2 + repeated - positions)
    return torch.where(positions < 0, -positions - repeated, mirrored)


def _with_copies(operator: str, x: torch.Tensor, amounts: Sequence[int], mode: str) -> torch.Tensor:
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))
    for (before, after), size in zip(pairs, reversed(x.shape), strict=False):
        most = math.inf if size and mode == "replicate" else size - (mode == "reflect")
        if any(amount > 0 and amount > most for amount in (before, after)) or size + before + after < 0:
            raise checks.OperandError(
                f"For '{operator}', an axis of size {size} cannot be padded by {(before, after)} "
                f"in the mode '{mode}'."
            )
    if mode == "replicate" and x.dtype in promotion.HALVES:
        # The gradient of an edge sums its whole border.
        return _with_copies(operator, x.float(), amounts, mode).to(x.dtype)
    has_kernel = mode in ("reflect", "replicate") and 0 < len(pairs) <= 3 and x.is_floating_point()
    if has_kernel and x.numel() and all(amount >= 0 for amount in amounts):
        kept = x.shape[: -len(pairs)]
        padded = functional.pad(x.reshape(1, math.prod(kept), *x.shape[len(kept) :]), amounts, mode)
        return padded.reshape(*kept, *padded.shape[2:])
    for back, (before, after) in enumerate(pairs, 1):
        if before or after:
            positions = torch.arange(-before, x.shape[-back] + after, device=x.device)
            x = lookups.entries(operator, x, -back, _sources(positions, x.shape[-back], mode))
    return x if any(amounts) else x.clone()


def pad(input_x: Tensor, padding: Any, mode: str = "constant", value: Operand | None = None) -> Tensor:
    """Pads the last axes; `padding` is (before, after) for the last axis, then for the one before it."""
    if isinstance(padding, tuple | list) and padding and isinstance(padding[0], tuple | list):
        # MindSpore 1 took one pair for each axis, from the first on.
        padding = last_axis_first(pairs_of("pad", padding))
    x, amounts = unwrap("pad", input_x), checks.integers("pad", "padding", padding)
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(f"For 'pad', expected a pair for each of up to {x.ndim} axes, but got {amounts}.")
    if checks.one_of("pad", "mode", mode, _MODES) == "constant":
        return wrap(_with_constant(x, amounts, value))
    if isinstance(value, Holder) or value:
        raise ValueError(f"For 'pad', 'value' applies to the mode 'constant' only, not to {mode!r}.")
    return wrap(_with_copies("pad", x, amounts, mode))


def interleaved(paddings: Any) -> list[int]:
    """All amounts before and then all amounts after, as the pairs that `pad` takes."""
    amounts = checks.integers("PadV3", "paddings", paddings)
    half, odd = divmod(len(amounts), 2)
    if odd:
        raise ValueError(f"For 'PadV3', expected two amounts for each axis, but got {amounts}.")
    return [amount for axis in range(half) for amount in amounts[axis::half]]


def pairs_of(operator: str, paddings: Any) -> tuple[tuple[int, ...], ...]:
    """Rows of (before, after), from nested sequences or a Tensor."""
    if isinstance(paddings, Holder):
        paddings = staging.listed(paddings._data, "a tensor is used as 'paddings'")
    if not isinstance(paddings, tuple | list | np.ndarray):
        raise TypeError(f"For '{operator}', the paddings must be a tuple or list, but got {paddings!r}.")
    pairs = tuple([checks.integers(operator, "paddings", pair, 0) for pair in paddings])
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"For '{operator}', the paddings must be pairs, but got {paddings}.")
    return pairs


def last_axis_first(pairs: Sequence[Sequence[int]]) -> list[int]:
    """Pairs in the order of the axes as `pad` takes them, without the leading axes that stay as they are."""
    padded = list(itertools.dropwhile(lambda pair: not any(pair), pairs))
    return [amount for pair in reversed(padded) for amount in pair]


def pad_each_axis(input_x: Tensor, paddings: Any, mode: str = "CONSTANT") -> Tensor:
    """Pads by one (before, after) pair for each axis: with zeros, or a "REFLECT" or "SYMMETRIC" image."""
    x, pairs = unwrap("Pad", input_x), pairs_of("Pad", paddings)
    if len(pairs) != x.ndim:
        raise ValueError(f"For 'Pad', expected a pair for each of {x.ndim} axes, but got {pairs}.")
    if mode == "CONSTANT":
        return wrap(_with_constant(x, last_axis_first(pairs), None))
    return wrap(_with_copies("Pad", x, last_axis_first(pairs), mode.lower()))


def mirror_pad(input_x: Tensor, paddings: Any, mode: str) -> Tensor:
    """Pads each axis with its mirror image, which "SYMMETRIC" starts at the edge and "REFLECT" beside it."""
    return pad_each_axis(
        input_x, paddings, checks.one_of("mirror_pad", "mode", mode, ("REFLECT", "SYMMETRIC"))
    )


def padding(x: Tensor, pad_dim_size: int = 8) -> Tensor:
    """Extends a last axis of size one to `pad_dim_size` with zeros."""
    shape = tuple(unwrap("padding", x).shape)
    if len(shape) < 2 or shape[-1] != 1:
        raise ValueError(f"For 'padding', expected two or more axes, the last of size one, but got {shape}.")
    return pad(x, (0, checks.integer("padding", "pad_dim_size", pad_dim_size, 1) - 1))
