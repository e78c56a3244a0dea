"""Changes of shape and axis order. The result shares memory with the input where it can."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._core.torch_private import writable

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def shape(input_x: Tensor) -> tuple[int, ...]:
    """The size of each axis."""
    return tuple(unwrap("shape", input_x).shape)


def reshape(input: Tensor, shape: Any) -> Tensor:
    """The same elements in another shape; one size may be -1."""
    x, sizes = unwrap("reshape", input), checks.integers("reshape", "shape", shape, -1)
    try:
        return wrap(x.reshape(sizes))
    except RuntimeError:
        raise ValueError(f"For 'reshape', shape {tuple(x.shape)} cannot become {sizes}.") from None


def transpose(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Puts the axes in the order `dims`."""
    x = unwrap("transpose", input)
    order = [checks.axis("transpose", a, x.ndim) for a in checks.integers("transpose", "dims", dims)]
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"For 'transpose', {dims} is not an order of the {x.ndim} axes.")
    return wrap(x.permute(order))


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Exchanges two axes."""
    x = unwrap("swapaxes", input)
    return wrap(x.transpose(checks.axis("swapaxes", axis0, x.ndim), checks.axis("swapaxes", axis1, x.ndim)))


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """Inserts an axis of size one."""
    x = unwrap("expand_dims", input_x)
    return wrap(x.unsqueeze(checks.axis("expand_dims", axis, x.ndim + 1)))


def squeeze(input: Tensor, axis: int | Sequence[int] | None = None) -> Tensor:
    """Drops the given axes, or all, that have size one."""
    x = unwrap("squeeze", input)
    return wrap(x.squeeze(checks.axes("squeeze", axis, x.ndim)))


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merges a range of axes: by default all but the first."""
    x = unwrap("flatten", input)
    if checks.one_of("flatten", "order", order, ("C", "F")) == "F":
        x = x.permute(tuple(reversed(range(x.ndim))))
    if x.ndim < 2 and (start_dim, end_dim) == (1, -1):
        return wrap(x.reshape(-1, 1) if x.ndim else x.reshape(1))
    first, last = checks.axis("flatten", start_dim, x.ndim), checks.axis("flatten", end_dim, x.ndim)
    if first > last:
        raise ValueError(f"For 'flatten', 'start_dim' ({start_dim}) comes after 'end_dim' ({end_dim}).")
    return wrap(x.flatten(first, last))


def broadcast_to(input: Tensor, shape: Any) -> Tensor:
    """Repeats axes of size one, without copying; -1 keeps a size."""
    x, sizes = unwrap("broadcast_to", input), checks.integers("broadcast_to", "shape", shape, -1)
    try:
        return wrap(x.expand(sizes))
    except RuntimeError:
        raise ValueError(f"For 'broadcast_to', shape {tuple(x.shape)} cannot become {sizes}.") from None


def narrow(input: Tensor, axis: int, start: int, length: int) -> Tensor:
    """`length` entries of an axis, from `start` on."""
    x = unwrap("narrow", input)
    along, count = checks.axis("narrow", axis, x.ndim), checks.integer("narrow", "length", length, 0)
    first, size = checks.integer("narrow", "start", start), x.shape[along]
    if first < -size or (first + size if first < 0 else first) + count > size:
        raise ValueError(f"For 'narrow', {count} entries from {first} do not fit an axis of size {size}.")
    return wrap(x.narrow(along, first, count))


def _pieces(views: Sequence[torch.Tensor]) -> tuple[Tensor, ...]:
    return tuple([wrap(writable(view)) for view in views])


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Cuts an axis into pieces of one size, or of the listed sizes."""
    x = unwrap("split", tensor)
    along = checks.axis("split", axis, x.ndim)
    if not isinstance(split_size_or_sections, tuple | list):
        return _pieces(
            torch.split(x, checks.integer("split", "split_size", split_size_or_sections, 1), along)
        )
    sizes = checks.integers("split", "sections", split_size_or_sections, 0)
    if sum(sizes) != x.shape[along]:
        raise ValueError(f"For 'split', the sections {sizes} must add up to {x.shape[along]}.")
    return _pieces(torch.split(x, list(sizes), along))


def chunk(input: Tensor, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Cuts an axis into at most `chunks` pieces."""
    x = unwrap("chunk", input)
    return _pieces(x.chunk(checks.integer("chunk", "chunks", chunks, 1), checks.axis("chunk", axis, x.ndim)))


def unstack(input_x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, each without that axis."""
    x = unwrap("unstack", input_x)
    if not x.ndim:
        raise ValueError("For 'unstack', the input must have at least one dimension.")
    return _pieces(x.unbind(checks.axis("unstack", axis, x.ndim)))
