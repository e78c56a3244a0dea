"""Parts of a tensor, as views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import shapes, subscripts

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """One entry of an axis, without that axis."""
    x = unwrap("select", input)
    entry = checks.integer("select", "index", index)
    return wrap(checks.run("select", torch.select, x, shapes.axis_of("select", x, dim), entry))


def block(input_x: Tensor, begin: Sequence[int], size: Sequence[int]) -> Tensor:
    """`size` entries of each axis from `begin` on; a size of -1 takes the rest."""
    x = unwrap("slice", input_x)
    starts, counts = checks.integers("slice", "begin", begin, 0), checks.integers("slice", "size", size, -1)
    if not len(starts) == len(counts) == x.ndim or any(
        start + max(count, 0) > length for start, count, length in zip(starts, counts, x.shape, strict=True)
    ):
        raise ValueError(f"For 'slice', a block of {counts} at {starts} does not fit shape {tuple(x.shape)}.")
    parts = [slice(s, None if count < 0 else s + count) for s, count in zip(starts, counts, strict=True)]
    return wrap(x[tuple(parts)])


def strided_slice(
    input_x: Tensor,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """A subscript of slices. Bit i of a mask opens an end of part i, or makes it `...`, None or an int."""
    name = "strided_slice"
    unwrap(name, input_x)
    starts, stops = checks.integers(name, "begin", begin), checks.integers(name, "end", end)
    steps = checks.integers(name, "strides", strides)
    if not len(starts) == len(stops) == len(steps) or 0 in steps:
        raise ValueError(
            f"For '{name}', 'begin', 'end' and 'strides' must be equally long and no stride zero, "
            f"but got {starts}, {stops} and {steps}."
        )

    def part(bit: int, start: int, stop: int, step: int) -> Any:
        if bit & (ellipsis_mask | new_axis_mask):
            return Ellipsis if bit & ellipsis_mask else None
        if bit & shrink_axis_mask:
            return (0 if step > 0 else -1) if bit & begin_mask else start
        return slice(None if bit & begin_mask else start, None if bit & end_mask else stop, step)

    bounds = enumerate(zip(starts, stops, steps, strict=True))
    try:
        return subscripts.getitem(input_x, tuple([part(1 << at, *bound) for at, bound in bounds]))
    except IndexError as error:
        raise checks.IndexOutOfRange(f"For '{name}', the slice does not suit the input. {error}") from None


def tensor_split(
    input: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0
) -> tuple[Tensor, ...]:
    """Cuts an axis at the listed indices, or into that many pieces, of which the first may be one longer."""
    x, cuts = unwrap("tensor_split", input), indices_or_sections
    along = shapes.axis_of("tensor_split", x, axis)
    if isinstance(cuts, tuple | list) or getattr(cuts, "shape", ()) != ():
        return shapes.pieces(x.tensor_split(checks.integers("tensor_split", "indices", cuts), along))
    count, size = checks.integer("tensor_split", "sections", cuts, 1), x.shape[along]
    if type(size) is int:
        return shapes.pieces(x.tensor_split(count, along))
    # torch would ask how many of the pieces are longer.
    return shapes.split(input, [(size + later) // count for later in reversed(range(count))], along)


def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the first axis."""
    return tensor_split(input, indices_or_sections, 0)


def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the second axis, or the only one."""
    return tensor_split(input, indices_or_sections, 0 if unwrap("hsplit", input).ndim == 1 else 1)


def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the third axis."""
    return tensor_split(input, indices_or_sections, 2)


def split_evenly(input: Tensor, count: int, axis: int) -> tuple[Tensor, ...]:
    """Cuts an axis into `count` pieces of one size."""
    x = unwrap("Split", input)
    size = x.shape[shapes.axis_of("Split", x, axis)]
    if size % count:
        raise ValueError(f"For 'Split', an axis of size {size} has no {count} equal pieces.")
    return shapes.split(input, [size // count] * count, axis)


def split_with_rest(input: Tensor, sizes: Sequence[int], axis: int) -> tuple[Tensor, ...]:
    """Cuts an axis into pieces of the listed sizes, of which one may be -1 for the rest."""
    x = unwrap("SplitV", input)
    rest = x.shape[shapes.axis_of("SplitV", x, axis)] - sum(size for size in sizes if size > 0)
    return shapes.split(input, [rest if size < 0 else size for size in sizes], axis)
