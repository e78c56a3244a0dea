"""Sparse tensors of any rank, as a table of indices, a vector of values and a shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, TypeAlias

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import reduction, segments
from zoospore._eager.operators.shape import sparse
from zoospore._eager.operators.shape.sparse import Coordinates, Entries

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Shape: TypeAlias = "Tensor | Sequence[int]"
Parts: TypeAlias = "tuple[Tensor, Tensor, Tensor]"
_COMBINATIONS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "add": torch.add,
    "mul": torch.mul,
    "div": lambda x, y: torch.div(x, y, rounding_mode="trunc" if is_integral(x.dtype) else None),
    "maximum": torch.maximum,
    "minimum": torch.minimum,
}


def entries(operator: str, indices: Tensor, values: Tensor, shape: Shape) -> Entries:
    """The parts of a sparse tensor, whose indices have to lie inside its shape."""
    sizes = checks.integers(operator, "shape", shape, 0)
    at = sparse.coordinates(operator, indices, values, sizes)
    sparse.check_inside(operator, at, sizes)
    return at, values._data, sizes


def sampled(operator: str, dense: Tensor, indices: Tensor) -> Entries:
    """The elements of `dense` at the rows of `indices`, as entries."""
    x, table = unwrap(operator, dense, "dense_input"), unwrap(operator, indices, "indices")
    at, _, shape = entries(operator, indices, wrap(table.new_zeros(table.shape[:1])), dense.shape)
    return at, x[tuple(at)], shape


def parts(at: Coordinates, values: torch.Tensor, shape: Sequence[int]) -> Parts:
    """The int64 indices, the values and the int64 shape."""
    return wrap(torch.stack(list(at), 1)), wrap(values), wrap(to_payload(list(shape), torch.int64))


def unravelled(flat: torch.Tensor, shape: Sequence[int]) -> Coordinates:
    """The coordinates of positions that count in row-major order."""
    return [flat // max(math.prod(shape[axis + 1 :]), 1) % max(size, 1) for axis, size in enumerate(shape)]


def reordered(operator: str, x: Entries) -> Entries:
    return *sparse.in_order(operator, *x), x[2]


def reshape(indices: Tensor, shape: Shape, new_shape: Shape) -> tuple[Tensor, Tensor]:
    """The indices in a shape of the same size, of which one axis may be -1; and that shape."""
    name = "SparseReshape"
    unused = unwrap(name, indices, "indices").new_zeros(indices.shape[:1])
    at, _, old = entries(name, indices, wrap(unused), shape)
    wanted = checks.integers(name, "new_shape", new_shape)
    known = math.prod(size for size in wanted if size != -1)
    new = [math.prod(old) // max(known, 1) if size == -1 else size for size in wanted]
    if (
        sum(size < 0 for size in wanted) > 1
        or any(size < 0 for size in new)
        or math.prod(new) != math.prod(old)
    ):
        raise checks.OperandError(f"For '{name}', the shape {old} cannot become {wanted}.")
    return parts(unravelled(sparse.flat_positions(name, at, old), new), unused, new)[::2]


def combined(operator: str, how: str, x: Entries, y: Entries) -> Entries:
    """One of `_COMBINATIONS` wherever either has an entry, in row-major order. An absent entry is zero."""
    if x[2] != y[2]:
        raise checks.OperandError(f"For '{operator}', the sparse tensors' shapes {x[2]} and {y[2]} differ.")
    checks.same_dtype(operator, x[1], y[1])
    left, right = reduction.accumulator(x[1]), reduction.accumulator(y[1])
    columns = torch.cat([left, torch.zeros_like(right)]), torch.cat([torch.zeros_like(left), right])
    joined = [torch.cat(pair) for pair in zip(x[0], y[0], strict=True)]
    at, both = sparse.merged(operator, joined, torch.stack(columns, 1), x[2])
    return at, checks.run(operator, _COMBINATIONS[how], *both.unbind(1)).to(x[1].dtype), x[2]


def add(x: Entries, y: Entries, thresh: Tensor) -> Entries:
    """The sum, without the entries whose magnitude is below `thresh`."""
    least = unwrap("SparseAdd", thresh, "thresh")
    checks.rank("SparseAdd", least, 0)
    at, values, shape = combined("SparseAdd", "add", x, y)
    kept = ~(reduction.accumulator(values).abs() < least)
    return [axis[kept] for axis in at], values[kept], shape


def with_dense(operator: str, how: str, x: Entries, dense: Tensor) -> Tensor:
    """Combines each value with the element of the broadcast `dense` at its position."""
    at, values, shape = x
    checks.same_dtype(operator, values, unwrap(operator, dense, "x2"))
    others = sparse.sample(operator, wrap(reduction.accumulator(dense._data)), at, shape)._data
    return wrap(
        checks.run(operator, _COMBINATIONS[how], reduction.accumulator(values), others).to(values.dtype)
    )


def softmax(operator: str, x: Entries) -> torch.Tensor:
    """The softmax of the stored values along the last axis."""
    at, values, shape = x
    if len(shape) < 2:
        raise checks.OperandError(f"For '{operator}', expected at least two axes, but got shape {shape}.")
    scores = promotion.widened(checks.floating(operator, values))
    # There are no more occupied rows than entries, however large the shape.
    rows = torch.unique(sparse.flat_positions(operator, at[:-1], shape), return_inverse=True)[1]
    peaks = segments.unsorted_segment_max(wrap(scores.detach()), wrap(rows), scores.shape[0])._data
    weights = (scores - peaks[rows]).exp()
    totals = segments.unsorted_segment_sum(wrap(weights), wrap(rows), scores.shape[0])._data
    return (weights / totals[rows]).to(values.dtype)


def concat(operator: str, pieces: Sequence[Entries], axis: int) -> Entries:
    """The tensors joined along an axis, with the entries in row-major order."""
    shapes = [shape for _, _, shape in pieces]
    if not shapes:
        raise checks.OperandError(f"For '{operator}', there is nothing to join.")
    along = checks.axis(operator, axis, len(shapes[0]))
    others = [(len(shape), shape[:along], shape[along + 1 :]) for shape in shapes]
    if any(each != others[0] for each in others):
        raise checks.OperandError(
            f"For '{operator}', the shapes {shapes} cannot be joined along axis {along}."
        )
    checks.same_dtype(operator, *[values for _, values, _ in pieces])
    *starts, length = accumulate((shape[along] for shape in shapes), initial=0)
    moved = [
        [*at[:along], at[along] + start, *at[along + 1 :]]
        for (at, _, _), start in zip(pieces, starts, strict=True)
    ]
    joined = [torch.cat(each) for each in zip(*moved, strict=True)]
    shape = *shapes[0][:along], length, *shapes[0][along + 1 :]
    return reordered(operator, (joined, torch.cat([values for _, values, _ in pieces]), shape))


def split(x: Entries, axis: int | Tensor, count: int) -> list[Entries]:
    """`count` parts along an axis, of which the first ones are longer by one if it does not divide."""
    at, values, shape = x
    along = checks.axis("SparseSplit", axis, len(shape))
    if count > shape[along]:
        raise checks.OperandError(f"For 'SparseSplit', {shape[along]} positions do not give {count} parts.")
    pieces: list[Entries] = []
    start = length = 0
    for part in range(count):
        # No comparison, since a graph may learn the size only when it runs.
        start, length = start + length, (shape[along] + count - 1 - part) // count
        inside = (at[along] >= start) & (at[along] < start + length)
        moved = [(each - start if other == along else each)[inside] for other, each in enumerate(at)]
        pieces.append((moved, values[inside], (*shape[:along], length, *shape[along + 1 :])))
    return pieces


def _one_value(operator: str, value: Tensor, like: torch.Tensor) -> torch.Tensor:
    payload = unwrap(operator, value, "default_value")
    checks.same_dtype(operator, like, payload)
    if payload.numel() != 1:
        raise checks.OperandError(
            f"For '{operator}', the default must be one value, but got shape {value.shape}."
        )
    return payload.reshape(())


def fill_empty_rows(x: Entries, default_value: Tensor) -> tuple[Tensor, ...]:
    """Indices and values with the default first in each empty row; which those are; where each entry went."""
    name = "SparseFillEmptyRows"
    at, values, shape = x
    if len(shape) != 2:
        raise checks.OperandError(f"For '{name}', expected a matrix, but got shape {shape}.")
    is_empty = at[0].new_zeros(shape[0]).index_add(0, at[0], torch.ones_like(at[0])) == 0
    added = is_empty.nonzero()[:, 0]
    rows, columns = torch.cat([at[0], added]), torch.cat([at[1], torch.zeros_like(added)])
    filled = torch.cat([values, _one_value(name, default_value, values).expand(added.shape)])
    order = rows.argsort(stable=True)
    indices = torch.stack([rows, columns], 1)[order]
    return wrap(indices), wrap(filled[order]), wrap(is_empty), wrap(order.argsort()[: values.shape[0]])


def to_dense_with_default(
    indices: Tensor, shape: Shape, values: Tensor, default_value: Tensor, validate: bool
) -> Tensor:
    """The dense form. One value may serve all indices, and a vector's indices need no second axis."""
    name = "SparseToDenseV2"
    table, given = unwrap(name, indices, "indices"), unwrap(name, values, "values")
    table = table if table.ndim > 1 else table.reshape(-1, 1)
    at, given, sizes = entries(
        name, wrap(table), values if given.ndim else wrap(given.expand(len(table))), shape
    )
    flat = sparse.flat_positions(name, at, sizes)
    if validate and checks.violated(flat[1:] <= flat[:-1]):
        raise checks.OperandError(f"For '{name}', the indices must be distinct and in row-major order.")
    dense = reduction.accumulator(_one_value(name, default_value, given)).repeat(math.prod(sizes))
    return wrap(dense.index_put((flat,), reduction.accumulator(given)).reshape(sizes).to(given.dtype))


def _times(operator: str, factor: Tensor, values: torch.Tensor) -> torch.Tensor:
    payload = unwrap(operator, factor, "alpha or beta")
    if payload.numel() != 1:
        raise checks.OperandError(
            f"For '{operator}', 'alpha' and 'beta' must be one value, but got {factor.shape}."
        )
    return reduction.accumulator(payload.reshape(())) * reduction.accumulator(values)


def scaled(operator: str, factor: Tensor, x: Entries) -> Entries:
    return x[0], _times(operator, factor, x[1]).to(x[1].dtype), x[2]


def addmm(x: Entries, right: Tensor, addend: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    """`alpha * x @ right + beta * addend`, dense."""
    name = "SparseAddmm"
    product, other = sparse.times_dense(name, *x, unwrap(name, right, "x2"))._data, unwrap(name, addend, "x3")
    checks.same_dtype(name, product, other)
    checks.fits(name, other.shape, product.shape)
    return wrap((_times(name, alpha, product) + _times(name, beta, other)).to(product.dtype))


def sparse_addmm(addend: Entries, left: Entries, right: Tensor, alpha: Tensor, beta: Tensor) -> Entries:
    """`beta * addend`'s entries, and then the occupied rows of `alpha * left @ right`."""
    name = "Sspaddmm"
    dense = unwrap(name, right, "x3_dense")
    checks.rank(name, dense, 2)
    checks.same_dtype(name, addend[1], left[1], dense)
    if len(left[2]) != 2 or addend[2] != (left[2][0], dense.shape[1]):
        raise checks.OperandError(
            f"For '{name}', {left[2]} times {right.shape} cannot be added to {addend[2]}."
        )
    occupied, rows = torch.unique(left[0][0], return_inverse=True)
    block = sparse.times_dense(
        name, (rows, left[0][1]), left[1], (occupied.shape[0], left[2][1]), dense
    )._data
    at = (
        occupied[:, None].expand(block.shape),
        torch.arange(block.shape[1], device=block.device).expand(block.shape),
    )
    values = torch.cat([_times(name, beta, addend[1]), _times(name, alpha, block).flatten()])
    joined = [torch.cat([ours, theirs.flatten()]) for ours, theirs in zip(addend[0], at, strict=True)]
    return joined, values.to(dense.dtype), addend[2]


def values_at(operator: str, wanted: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    """For each row of `wanted`, the value at the equal row of `indices`, or zero."""
    table, asked = (checks.indices(operator, unwrap(operator, each, "indices")) for each in (indices, wanted))
    numbers = checks.run(
        operator, lambda: torch.unique(torch.cat([table, asked]), dim=0, return_inverse=True)
    )[1]
    totals = segments.unsorted_segment_sum(values, wrap(numbers[: table.shape[0]]), numbers.shape[0])
    return wrap(totals._data[numbers[table.shape[0] :]])
