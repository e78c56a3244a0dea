"""Operators that copy elements into a new arrangement."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._kernels.elementwise import Kernel, Number

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _members(operator: str, tensors: Sequence[Tensor]) -> list[torch.Tensor]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"For '{operator}', expected a tuple or list, but got {type(tensors).__name__}.")
    if not tensors:
        raise ValueError(f"For '{operator}', there must be at least one tensor.")
    return [unwrap(operator, tensor, "tensors") for tensor in tensors]


def cat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Joins tensors along an axis, in their common dtype."""
    parts = _members("cat", tensors)
    along = checks.axis("cat", axis, parts[0].ndim)
    shapes = [tuple(part.shape) for part in parts]
    if not all(shapes) or len({(len(s), s[:along], s[along + 1 :]) for s in shapes}) > 1:
        raise ValueError(f"For 'cat', the shapes must differ on axis {along} alone, but got {shapes}.")
    return wrap(torch.cat(parts, along))


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Joins tensors of one shape and dtype along a new axis."""
    parts = _members("stack", tensors)
    checks.same_dtype("stack", *parts)
    if len(shapes := {tuple(part.shape) for part in parts}) > 1:
        raise ValueError(f"For 'stack', the tensors must have one shape, but got {sorted(shapes)}.")
    return wrap(torch.stack(parts, checks.axis("stack", axis, parts[0].ndim + 1)))


def tile(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Repeats the whole tensor `dims` times along the last axes."""
    return wrap(unwrap("tile", input).tile(checks.integers("tile", "dims", dims, 0)))


def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Reverses the given axes."""
    x = unwrap("flip", input)
    return wrap(x.flip([checks.axis("flip", a, x.ndim) for a in checks.integers("flip", "dims", dims)]))


def _triangle(operator: str, kernel: Kernel, input: Tensor, diagonal: int) -> Tensor:
    x = unwrap(operator, input)
    if x.ndim < 2:
        raise ValueError(f"For '{operator}', the input needs two dimensions, but has shape {tuple(x.shape)}.")
    return wrap(kernel(x, checks.integer(operator, "diagonal", diagonal)))


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zeroes what lies above a diagonal."""
    return _triangle("tril", torch.tril, input, diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zeroes what lies below a diagonal."""
    return _triangle("triu", torch.triu, input, diagonal)


def pad(
    input_x: Tensor, padding: Sequence[int], mode: str = "constant", value: Number | None = None
) -> Tensor:
    """Pads the last axes; `padding` is (before, after) for the last axis, then for the one before it."""
    x, amounts = unwrap("pad", input_x), checks.integers("pad", "padding", padding)
    checks.one_of("pad", "mode", mode, ("constant", "reflect", "replicate", "circular"))
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(f"For 'pad', expected a pair for each of up to {x.ndim} axes, but got {amounts}.")
    if mode == "constant":
        return wrap(functional.pad(x, amounts, value=value))
    if value is not None:
        raise ValueError(f"For 'pad', 'value' applies to the mode 'constant' only, not to {mode!r}.")
    kept = x.shape[: x.ndim - len(amounts) // 2]
    padded = functional.pad(x.reshape(1, math.prod(kept), *x.shape[len(kept) :]), amounts, mode)
    return wrap(padded.reshape(*kept, *padded.shape[2:]))
