"""Operators that copy elements into a new arrangement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.shapes import are_equal
from zoospore._eager.operators.math.elementwise import Kernel
from zoospore._eager.operators.shape import lookups, shapes
from zoospore._eager.operators.shape.moves import moved

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _members(operator: str, tensors: Sequence[Tensor]) -> list[torch.Tensor]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"For '{operator}', expected a tuple or list, but got {type(tensors).__name__}.")
    if not tensors:
        raise ValueError(f"For '{operator}', there must be at least one tensor.")
    return [unwrap(operator, tensor, "tensors") for tensor in tensors]


def cat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Joins Tensors along an axis that they have.

    Args:
        tensors: a tuple or list of Tensors whose shapes differ on that axis alone.
        axis: the axis to join along.

    Returns:
        A new Tensor in their common dtype, whose size on that axis is the sum of theirs.

    Examples:
        >>> print(ops.cat([Tensor([[1], [2]]), Tensor([[3, 4], [5, 6]])], axis=1))
        [[1 3 4]
         [2 5 6]]
    """
    parts = _members("cat", tensors)
    along = checks.axis("cat", axis, parts[0].ndim)
    sizes = [tuple(part.shape) for part in parts]
    if not all(sizes) or not are_equal([(len(s), s[:along], s[along + 1 :]) for s in sizes]):
        raise ValueError(f"For 'cat', the shapes must differ on axis {along} alone, but got {sizes}.")
    return wrap(checks.run("cat", torch.cat, parts, along))


def stack(tensors: Sequence[Tensor] | Tensor, axis: int = 0) -> Tensor:
    """Joins Tensors along a new axis.

    Args:
        tensors: a tuple or list of Tensors of one shape and one dtype.
        axis: the place of the new axis in the result.

    Returns:
        A new Tensor with one more axis, of size `len(tensors)`.

    Examples:
        >>> print(ops.stack([Tensor([1, 2]), Tensor([3, 4])], axis=1))
        [[1 3]
         [2 4]]
    """
    parts = autocast.widest(_members("stack", [tensors] if isinstance(tensors, Holder) else tensors))
    checks.same_dtype("stack", *parts)
    if not are_equal(sizes := [tuple(part.shape) for part in parts]):
        raise ValueError(f"For 'stack', the tensors must have one shape, but got {sorted(set(sizes))}.")
    return wrap(torch.stack(parts, checks.axis("stack", axis, parts[0].ndim + 1)))


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins vectors end to end, and anything larger along the second axis."""
    parts = [wrap(torch.atleast_1d(part)) for part in _members("hstack", tensors)]
    return cat(parts, 0 if parts[0].ndim == 1 else 1)


def vstack(inputs: Sequence[Tensor]) -> Tensor:
    """Joins tensors along the first axis; a vector is a row."""
    return cat([wrap(torch.atleast_2d(part)) for part in _members("vstack", inputs)], 0)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors along the third axis."""
    return cat([wrap(torch.atleast_3d(part)) for part in _members("dstack", tensors)], 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors along the second axis; a vector is a column."""
    parts = _members("column_stack", tensors)
    return cat([wrap(part if part.ndim > 1 else part.reshape(-1, 1)) for part in parts], 1)


def tile(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Repeats the whole Tensor along each axis.

    `dims` and the shape are matched from the last axis, and the shorter is filled with ones in front.

    Args:
        input: a Tensor.
        dims: a tuple or list with the number of copies along each axis.

    Returns:
        A new Tensor, each of whose sizes is the old one times the number of copies.

    Examples:
        >>> print(ops.tile(Tensor([1, 2]), (2, 3)))
        [[1 2 1 2 1 2]
         [1 2 1 2 1 2]]
    """
    return wrap(unwrap("tile", input).tile(checks.integers("tile", "dims", dims, 0)))


def repeat_interleave(
    input: Tensor, repeats: Any, axis: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeats each entry of an axis, or of the flattened tensor; `repeats` is one count or one for each."""
    name, x = "repeat_interleave", unwrap("repeat_interleave", input)
    x, along = (x.reshape(-1), 0) if axis is None else (x, shapes.axis_of(name, x, axis))
    counts: Any
    if isinstance(repeats, Holder):
        counts = checks.indices(name, repeats._data)
    else:
        listed = checks.integers(name, "repeats", repeats, 0)
        counts = listed[0] if len(listed) == 1 else to_payload(listed, torch.int64).to(x.device)
    if x.dtype in promotion.HALVES and isinstance(counts, torch.Tensor):
        # The gradient sums an entry's copies in the dtype that is repeated.
        result = checks.run(name, torch.repeat_interleave, x.float(), counts, along).to(x.dtype)
    else:
        result = moved(name, torch.repeat_interleave, x, counts, along)
    if output_size is not None and output_size != result.shape[along]:
        raise ValueError(f"For '{name}', 'output_size' must be {result.shape[along]}, but got {output_size}.")
    return wrap(result)


def _listed_axes(operator: str, x: torch.Tensor, axes: Any) -> list[int]:
    return [checks.axis(operator, axis, x.ndim) for axis in checks.integers(operator, "dims", axes)]


def flip(input: Tensor, dims: int | Sequence[int]) -> Tensor:
    """Reverses the given axes."""
    x = unwrap("flip", input)
    return wrap(moved("flip", torch.flip, x, _listed_axes("flip", x, dims)))


def fliplr(input: Tensor) -> Tensor:
    """Reverses the second axis."""
    return flip(input, 1)


def flipud(input: Tensor) -> Tensor:
    """Reverses the first axis."""
    return flip(input, shapes.axis_of("flipud", unwrap("flipud", input), 0))


def reverse_sequence(x: Tensor, seq_lengths: Tensor, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverses the first `seq_lengths[b]` entries along `seq_dim`, for each `b` along `batch_dim`."""
    name = "reverse_sequence"
    values, lengths = unwrap(name, x), checks.indices(name, unwrap(name, seq_lengths, "seq_lengths"))
    along, batch = (shapes.axis_of(name, values, axis) for axis in (seq_dim, batch_dim))
    if along == batch or lengths.shape != (values.shape[batch],):
        raise ValueError(
            f"For '{name}', the two axes must differ and each batch entry needs one length, but got axes "
            f"{seq_dim} and {batch_dim} with shapes {tuple(values.shape)} and {tuple(lengths.shape)}."
        )
    if checks.violated(lengths < 0):
        raise checks.OperandError(f"For '{name}', no length may be negative.")
    ends, steps = lengths[:, None], torch.arange(values.shape[along], device=values.device)
    sources = torch.where(steps < ends, ends - 1 - steps, steps)
    picks = sources.reshape(*sources.shape, *[1] * (values.ndim - 2)).movedim((0, 1), (batch, along))
    return wrap(lookups.elements(name, values, along, picks.expand(values.shape)))


def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """Shifts entries along some axes, or along the flattened tensor; what leaves one end enters the other."""
    x, amounts = unwrap("roll", input), checks.integers("roll", "shifts", shifts)
    return wrap(moved("roll", torch.roll, x, amounts, [] if dims is None else _listed_axes("roll", x, dims)))


def rot90(input: Tensor, k: int, dims: Sequence[int]) -> Tensor:
    """Turns `k` quarter turns, from the first of two axes towards the second."""
    x, turns = unwrap("rot90", input), checks.integer("rot90", "k", k)
    return wrap(moved("rot90", torch.rot90, x, turns, _listed_axes("rot90", x, dims)))


def _triangle(operator: str, kernel: Kernel, input: Tensor, diagonal: int) -> Tensor:
    x = unwrap(operator, input)
    if x.ndim < 2:
        raise ValueError(f"For '{operator}', the input needs two dimensions, but has shape {tuple(x.shape)}.")
    return wrap(moved(operator, kernel, x, checks.integer(operator, "diagonal", diagonal)))


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zeroes what lies above a diagonal."""
    return _triangle("tril", torch.tril, input, diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle of a matrix, or of each in a batch, with zeros below it.

    Args:
        input: a Tensor of shape `(..., n, m)`.
        diagonal: the lowest diagonal to keep. 0 is the main one, 1 the one above it, and -1 the one below.

    Returns:
        A new Tensor of the same shape and dtype.

    Examples:
        >>> print(mint.triu(mint.ones((3, 3)), diagonal=1))
        [[0. 1. 1.]
         [0. 0. 1.]
         [0. 0. 0.]]
    """
    return _triangle("triu", torch.triu, input, diagonal)
