"""Tables of coordinates, powers and combinations."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from zoospore._core import checks, devices
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, int64, is_integral, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math.elementwise import Kernel
from zoospore._eager.operators.shape.moves import index_of, moved

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _vectors(operator: str, inputs: Sequence[Any]) -> list[torch.Tensor]:
    listed = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], tuple | list) else inputs
    vectors = [unwrap(operator, item, "inputs") for item in listed]
    if not vectors:
        raise ValueError(f"For '{operator}', there must be at least one tensor.")
    for vector in vectors:
        checks.rank(operator, vector, 0, 1)
    checks.same_dtype(operator, *vectors)
    return vectors


def meshgrid(*inputs: Tensor, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Each vector, repeated over the grid that they span; "xy" exchanges the grid's first two axes."""
    checks.one_of("meshgrid", "indexing", indexing, ("xy", "ij"))
    grids = torch.meshgrid(_vectors("meshgrid", inputs), indexing=indexing)
    return tuple([wrap(grid.clone(memory_format=torch.contiguous_format)) for grid in grids])


def cartesian_prod(*inputs: Tensor) -> Tensor:
    """A row for each way to take one element from each vector."""
    grids = torch.meshgrid(_vectors("cartesian_prod", inputs), indexing="ij")
    return wrap(torch.stack(grids, -1).reshape(-1, len(grids)))


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to take `r` elements of a vector, in their order."""
    x, count = unwrap("combinations", input), checks.integer("combinations", "r", r, 0)
    checks.rank("combinations", x, 1)
    ways = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    picks = np.fromiter(itertools.chain.from_iterable(ways(range(x.shape[0]), count)), np.int64)
    taken = moved("combinations", torch.index_select, x, 0, to_payload(picks).to(x.device))
    return wrap(taken.reshape(-1, count) if picks.size else taken)


def vander(x: Tensor, N: int | None = None) -> Tensor:
    """The powers `N - 1` down to 0 of a vector, as columns; int64 for integers."""
    base = unwrap("vander", x)
    checks.rank("vander", base, 1)
    count = base.shape[0] if N is None else checks.integer("vander", "N", N, 0)
    base = base.to(torch.int64) if is_integral(base.dtype) else base
    powers = torch.arange(count - 1, -1, -1, device=base.device)
    return wrap(base[:, None].pow(powers).masked_fill(powers == 0, 1))


def _triangle(operator: str, kernel: Kernel, row: int, col: int, offset: int, dtype: Type) -> Tensor:
    if torch_dtype(dtype) not in (torch.int32, torch.int64):
        raise TypeError(f"For '{operator}', 'dtype' must be Int32 or Int64, but got {dtype}.")
    sizes = checks.integer(operator, "row", row, 0), checks.integer(operator, "col", col, 0)
    shift = checks.integer(operator, "offset", offset)
    return wrap(kernel(*sizes, shift, dtype=torch_dtype(dtype), device=devices.current()))


def tril_indices(row: int, col: int, offset: int = 0, *, dtype: Type = int64) -> Tensor:
    """The rows and the columns of the cells on and below a diagonal."""
    return _triangle("tril_indices", torch.tril_indices, row, col, offset, dtype)


def triu_indices(row: int, col: int, offset: int = 0, *, dtype: Type = int64) -> Tensor:
    """The rows and the columns of the cells on and above a diagonal."""
    return _triangle("triu_indices", torch.triu_indices, row, col, offset, dtype)


def sequence_mask(lengths: Tensor, maxlen: int | None = None) -> Tensor:
    """Rows that are true in their first `lengths` places; as long as the longest by default."""
    ends = unwrap("sequence_mask", lengths, "lengths")
    longest = checks.largest(ends) if maxlen is None else maxlen
    steps = torch.arange(checks.integer("sequence_mask", "maxlen", longest, 0), device=ends.device)
    return wrap(steps < ends.unsqueeze(-1))


def ragged_range(starts: Tensor, limits: Tensor, deltas: Tensor, dtype: Type) -> tuple[Tensor, Tensor]:
    """Several ranges end to end: the position where each begins, in `dtype`, and all their values."""
    bounds = _vectors("RaggedRange", (starts, limits, deltas))
    shape = checks.broadcast("RaggedRange", (1,), *(bound.shape for bound in bounds))
    first, last, step = (bound.expand(shape) for bound in bounds)
    if checks.violated(step == 0):
        raise ValueError("For 'RaggedRange', no delta may be zero.")
    spans = ((last - first) / step).ceil() if step.is_floating_point() else -((first - last) // step)
    counts = spans.clamp(min=0).to(torch.int64)
    splits, owners = torch.constant_pad_nd(counts.cumsum(0), (1, 0)), torch.repeat_interleave(counts)
    places = torch.arange(owners.shape[0], device=owners.device) - splits[owners]
    return wrap(splits.to(torch_dtype(dtype))), wrap(first[owners] + places.to(step.dtype) * step[owners])


def unravel_index(indices: Tensor, dims: Tensor) -> Tensor:
    """Row-major positions as coordinates in the shape `dims`, with one row for each axis."""
    name = "UnravelIndex"
    positions, sizes = index_of(name, indices), index_of(name, dims)
    checks.rank(name, sizes, 1)
    spans = sizes.flip(0).cumprod(0).flip(0).reshape(-1, *[1] * positions.ndim)
    valid = (sizes > 0).all() & ((positions >= 0) & (positions < spans[0])).all()
    steps = (spans // sizes.clamp(min=1).reshape(spans.shape)).clamp(min=1)
    coordinates = positions % spans.clamp(min=1) // steps
    # A lookup reports what is out of range, so no value has to be read here.
    checked = checks.run(name, torch.index_select, coordinates[None], 0, (~valid).long())
    return wrap(checked[0].to(indices._data.dtype))


def invert_permutation(order: Sequence[int]) -> tuple[int, ...]:
    """The position of each of 0, 1, ... in `order`."""
    values = checks.integers("InvertPermutation", "input_x", order)
    if sorted(values) != list(range(len(values))):
        raise ValueError(f"For 'InvertPermutation', {values} is not an order of 0 to {len(values) - 1}.")
    return tuple(sorted(range(len(values)), key=values.__getitem__))
