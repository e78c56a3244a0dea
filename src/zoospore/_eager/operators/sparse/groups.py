"""Sparse tensors whose last axis lists a group of values: sets, counts and ragged rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import reduction, segments
from zoospore._eager.operators.shape import sparse
from zoospore._eager.operators.shape.sparse import Coordinates, Entries
from zoospore._eager.operators.sparse import coordinate

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: For each operation, whether it keeps a member of the first set alone, of the second alone, and of both.
SET_OPERATIONS = {
    "a-b": (True, False, False),
    "b-a": (False, True, False),
    "intersection": (False, False, True),
    "union": (True, True, True),
}


def all_entries(operator: str, dense: Tensor) -> Entries:
    """Each element of a dense tensor as an entry."""
    x = unwrap(operator, dense)
    return coordinate.unravelled(torch.arange(x.numel(), device=x.device), x.shape), x.flatten(), dense.shape


def _members(operator: str, x: Entries, validate: bool) -> torch.Tensor:
    """A row of (group, value) for each entry."""
    at, values, shape = x
    if len(shape) < 2:
        raise checks.OperandError(f"For '{operator}', sets need at least two axes, but got shape {shape}.")
    flat = sparse.flat_positions(operator, at, shape)
    if validate and checks.violated(flat[1:] <= flat[:-1]):
        raise checks.OperandError(f"For '{operator}', the indices must be distinct and in row-major order.")
    return torch.stack([flat // max(shape[-1], 1), checks.indices(operator, values)], 1)


def _ranks(groups: torch.Tensor) -> torch.Tensor:
    """How many entries of its group come before each, where the groups are sorted."""
    return torch.arange(groups.shape[0], device=groups.device) - torch.searchsorted(groups, groups)


def set_sizes(x: Entries, validate: bool) -> Tensor:
    """The number of distinct values in each group."""
    groups, shape = torch.unique(_members("SetSize", x, validate), dim=0)[:, 0], x[2][:-1]
    return wrap(
        groups.new_zeros(math.prod(shape)).index_add(0, groups, torch.ones_like(groups)).reshape(shape).int()
    )


def set_operation(operator: str, operation: str, x: Entries, y: Entries, validate: bool) -> Entries:
    """One of `SET_OPERATIONS` on each pair of groups. The members are sorted."""
    checks.same_dtype(operator, x[1], y[1])
    first, second = _members(operator, x, validate), _members(operator, y, validate)
    if x[2][:-1] != y[2][:-1]:
        raise checks.OperandError(
            f"For '{operator}', the shapes {x[2]} and {y[2]} may differ in the last axis only."
        )
    members, numbers = torch.unique(torch.cat([first, second]), dim=0, return_inverse=True)
    nowhere = members.new_zeros(members.shape[0])
    in_first, in_second = (nowhere.index_fill(0, each, 1) for each in numbers.tensor_split([first.shape[0]]))
    kept = members.new_tensor(SET_OPERATIONS[operation]).bool()[in_first + 2 * in_second - 1]
    groups, values = members[kept].unbind(1)
    ranks = _ranks(groups.contiguous())
    at = [*coordinate.unravelled(groups, x[2][:-1]), ranks]
    return at, values.to(x[1].dtype), (*x[2][:-1], checks.largest(ranks + 1))


def value_counts(x: Entries, weights: Tensor, binary: bool, minlength: int, maxlength: int) -> Entries:
    """How often each value below `maxlength` occurs in each row, or its total weight."""
    name = "SparseCountSparseOutput"
    at, values, shape = x[0], checks.indices(name, x[1]), x[2]
    amounts = unwrap(name, weights, "weights")
    if len(shape) > 2 or (amounts.numel() and amounts.shape != values.shape):
        raise checks.OperandError(
            f"For '{name}', expected a vector or a matrix with a weight for each value or none, but got "
            f"shape {shape}, {values.shape[0]} values and weights of shape {weights.shape}."
        )
    if checks.violated(values < 0):
        raise checks.OperandError(f"For '{name}', the values must not be negative.")
    amounts = amounts if amounts.numel() else amounts.new_ones(values.shape)
    width = maxlength if maxlength > 0 else checks.largest(values + 1, max(minlength, 0))
    kept, counted = values < width, (*shape[:-1], width)
    found, totals = sparse.merged(name, [axis[kept] for axis in (*at[:-1], values)], amounts[kept], counted)
    return found, torch.ones_like(totals) if binary else totals, counted


def rows_of_splits(operator: str, splits: Tensor) -> tuple[torch.Tensor, int]:
    """The row of each item, given where each row starts; and the number of rows."""
    starts = checks.indices(operator, unwrap(operator, splits, "splits"))
    checks.rank(operator, starts, 1)
    if not starts.numel() or checks.violated((starts[0] != 0) | (starts.diff() < 0).any()):
        raise checks.OperandError(f"For '{operator}', the splits must start at zero and never fall.")
    return sparse.csr2coo(wrap(starts), checks.largest(starts))._data, starts.shape[0] - 1


def ragged_entries(operator: str, levels: Sequence[tuple[torch.Tensor, int]], values: Tensor) -> Entries:
    """The entries of nested rows. Each level, the outermost first, has its items' rows and their count."""
    flat = unwrap(operator, values, "values")
    if not levels or not flat.ndim:
        raise checks.OperandError(
            f"For '{operator}', expected at least one level of rows over a list of values."
        )
    shape = [levels[0][1]]
    at: Coordinates = [torch.arange(shape[0], device=flat.device)]
    for (rows, _), items in zip(levels, [*(count for _, count in levels[1:]), flat.shape[0]], strict=True):
        if rows.shape[0] != items:
            raise checks.OperandError(f"For '{operator}', the rows hold {rows.shape[0]} items, not {items}.")
        ranks = _ranks(rows)
        at = [*(axis[rows] for axis in at), ranks]
        shape.append(checks.largest(ranks + 1))
    (items_at, *inner), elements, _ = all_entries(operator, values)
    return [*(axis[items_at] for axis in at), *inner], elements, (*shape, *flat.shape[1:])


def ragged_levels(
    operator: str, kinds: Sequence[str], partitions: Sequence[Tensor]
) -> list[tuple[torch.Tensor, int]]:
    """The levels of "ROW_SPLITS" and "VALUE_ROWIDS". Leading row numbers need a "FIRST_DIM_SIZE"."""
    if len(kinds) != len(partitions):
        raise checks.OperandError(
            f"For '{operator}', there are {len(kinds)} types for {len(partitions)} partitions."
        )
    levels, count = list[tuple[torch.Tensor, int]](), None
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            count = checks.integer(operator, kind, partition, 0)
            continue
        if kind == "ROW_SPLITS":
            levels.append(rows_of_splits(operator, partition))
        else:
            needed = segments.count_segments(operator, partition)
            if count is None or needed > count:
                raise checks.OperandError(
                    f"For '{operator}', the row numbers need a size of {needed} before them."
                )
            levels.append((partition._data.long().contiguous(), count))
        count = levels[-1][0].shape[0]
    return levels


def padded(operator: str, x: Entries, shape: coordinate.Shape, default_value: Tensor) -> Tensor:
    """The dense form, cut or filled to `shape`, in which -1 keeps a size."""
    at, values, own = x
    wanted = checks.integers(operator, "shape", shape)
    if len(wanted) != len(own):
        raise checks.OperandError(f"For '{operator}', 'shape' must have {len(own)} sizes, but got {wanted}.")
    sizes = [kept if size < 0 else size for size, kept in zip(wanted, own, strict=True)]
    default = unwrap(operator, default_value, "default_value")
    checks.same_dtype(operator, values, default)
    checks.fits(operator, default.shape, sizes)
    inside = torch.stack([axis < size for axis, size in zip(at, sizes, strict=True)]).all(0)
    dense = reduction.accumulator(default).expand(sizes).contiguous()
    placed = dense.index_put(tuple(axis[inside] for axis in at), reduction.accumulator(values)[inside])
    return wrap(placed.to(values.dtype))
