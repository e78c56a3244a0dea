"""Sparse data as plain vectors of coordinates and values. Nothing here builds the dense form unasked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, library, staging
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import reduction, segments

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: One int64 vector of coordinates for each sparse axis.
Coordinates = Sequence[torch.Tensor]
#: A matrix: its coordinates, its values and its shape.
Entries = tuple[Coordinates, torch.Tensor, tuple[int, ...]]
#: The most products of an entry and a dense element that are held in memory at once.
_MOST_PRODUCTS = 2**22


def coordinates(operator: str, indices: Tensor, values: Tensor, shape: Sequence[int]) -> Coordinates:
    """The columns of `indices`, which has one row for each value."""
    table = checks.indices(operator, unwrap(operator, indices, "indices"))
    checks.rank(operator, unwrap(operator, values, "values"), 1)
    if table.shape != (values.size, len(shape)):
        raise ValueError(
            f"For '{operator}', indices of shape {indices.shape} and {values.size} values "
            f"do not make a matrix of shape {tuple(shape)}."
        )
    return table.unbind(1)


def csr2coo(indptr: Tensor, nnz: int) -> Tensor:
    """The row of each of `nnz` entries, given where each row starts."""
    ends = checks.indices("csr2coo", unwrap("csr2coo", indptr, "indptr"))[1:].contiguous()
    entries = torch.arange(checks.integer("csr2coo", "nnz", nnz, 0), device=ends.device)
    return wrap(torch.searchsorted(ends, entries, right=True).to(indptr._data.dtype))


def coo2csr(row_indices: Tensor, height: int) -> Tensor:
    """Where each of `height` rows starts and the last one ends, given the sorted rows of the entries."""
    rows = checks.indices("coo2csr", unwrap("coo2csr", row_indices, "row_indices")).contiguous()
    numbers = torch.arange(checks.integer("coo2csr", "height", height, 0) + 1, device=rows.device)
    return wrap(torch.searchsorted(rows, numbers).to(row_indices._data.dtype))


def densify(operator: str, at: Coordinates, values: torch.Tensor, shape: Sequence[int]) -> Tensor:
    """The dense form. Values at one position add up."""
    amounts = reduction.accumulator(values)
    dense = checks.run(operator, amounts.new_zeros(tuple(shape)).index_put, tuple(at), amounts, True)
    return wrap(dense.to(values.dtype))


def to_dense(operator: str, indices: Tensor, values: Tensor, sparse_shape: Any) -> Tensor:
    """The dense form of the entries whose coordinates are the rows of `indices`."""
    shape = checks.integers(operator, "sparse_shape", sparse_shape, 0)
    return densify(operator, coordinates(operator, indices, values, shape), values._data, shape)


def add_to_dense(indices: Tensor, values: Tensor, sparse_shape: Any, dense: Tensor) -> Tensor:
    """The sum of a sparse tensor and a dense one of its shape."""
    name = "SparseTensorDenseAdd"
    x, densified = unwrap(name, dense, "x2"), to_dense(name, indices, values, sparse_shape)._data
    checks.same_dtype(name, densified, x)
    if x.shape != densified.shape:
        raise ValueError(f"For '{name}', the shapes {tuple(densified.shape)} and {tuple(x.shape)} differ.")
    return wrap(x + densified)


def sample(operator: str, dense: object, at: Coordinates, shape: Sequence[int]) -> Tensor:
    """The elements at the coordinates of `dense`, broadcast to `shape`."""
    x = unwrap(operator, dense, "dense")
    checks.fits(operator, x.shape, shape)
    x = x.reshape((1,) * (len(shape) - x.ndim) + x.shape)
    # Indexing an expanded view would do, but its gradient has the size of the whole matrix.
    places = [axis if size > 1 else torch.zeros_like(axis) for axis, size in zip(at, x.shape, strict=False)]
    return wrap(checks.run(operator, x.__getitem__, tuple(places)))


def check_inside(operator: str, at: Coordinates, shape: Sequence[int]) -> None:
    if any(checks.violated((axis < 0) | (axis >= size)) for axis, size in zip(at, shape, strict=False)):
        raise checks.IndexOutOfRange(f"For '{operator}', an index is outside the shape {tuple(shape)}.")


def flat_positions(operator: str, at: Coordinates, shape: Sequence[int]) -> torch.Tensor:
    """The positions in row-major order."""
    if math.prod(shape[: len(at)]) >= 2**63:
        raise ValueError(f"For '{operator}', the positions in shape {tuple(shape)} do not fit int64.")
    flat = at[0]
    for axis, size in zip(at[1:], shape[1:], strict=False):
        flat = flat * size + axis
    return flat


def in_order(
    operator: str, at: Coordinates, values: torch.Tensor, shape: Sequence[int]
) -> tuple[Coordinates, torch.Tensor]:
    """The entries in row-major order."""
    order = flat_positions(operator, at, shape).argsort(stable=True)
    return [axis[order] for axis in at], values[order]


def merged(
    operator: str, at: Coordinates, values: torch.Tensor, shape: Sequence[int]
) -> tuple[Coordinates, torch.Tensor]:
    """One entry for each position, in row-major order. How many there are depends on the coordinates."""
    distinct, inverse = torch.unique(flat_positions(operator, at, shape), return_inverse=True)
    check_inside(operator, at, shape)
    totals = segments.unsorted_segment_sum(wrap(values), wrap(inverse), distinct.shape[0])
    return [torch.zeros_like(distinct).scatter(0, inverse, axis) for axis in at], totals._data


def coalesce(x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sorts the entries, whose coordinates are the columns of `x_indices`, and adds up duplicates."""
    shape = checks.integers("coalesce", "x_shape", x_shape, 0)
    table = unwrap("coalesce", x_indices, "x_indices")
    checks.rank("coalesce", table, 2)
    at, totals = merged(
        "coalesce", coordinates("coalesce", wrap(table.T), x_values, shape), x_values._data, shape
    )
    return wrap(torch.stack(list(at)).to(table.dtype)), wrap(totals), x_shape


def window(
    indices: Tensor, values: Tensor, shape: Any, start: Any, size: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """The indices, values and shape of the part that begins at `start` and has at most `size`."""
    name = "SparseSlice"
    whole, first, most = (
        checks.integers(name, *pair, 0) for pair in [("shape", shape), ("start", start), ("size", size)]
    )
    if not len(whole) == len(first) == len(most):
        raise ValueError(f"For '{name}', the shape {whole}, start {first} and size {most} differ in length.")
    table = torch.stack(list(coordinates(name, indices, values, whole)), 1)
    origin = table.new_tensor(first)
    extent = torch.minimum(table.new_tensor(most), table.new_tensor(whole) - origin).clamp_min(0)
    table = table - origin
    inside = ((table >= 0) & (table < extent)).all(1)
    return wrap(table[inside]), wrap(values._data[inside]), wrap(extent)


@library.define(
    "sparse_product(Tensor rows, Tensor columns, Tensor values, Tensor dense, int height) -> Tensor"
)
def _large_product(
    rows: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, dense: torch.Tensor, height: int
) -> torch.Tensor:
    at = torch.stack([rows, columns])
    return torch.sparse_coo_tensor(at, values, (height, len(dense)), check_invariants=True) @ dense


@staging.with_eager_form(lambda is_fixed, *_: [None] if is_fixed else None)
def _values_gradient(
    is_fixed: bool, parts: Iterable[Sequence[torch.Tensor]], cotangent: torch.Tensor, dense: torch.Tensor
) -> list[torch.Tensor | None]:
    """A graph drops it by itself if nothing reads it."""
    return [torch.cat([(cotangent[r] * dense[c].conj()).sum(1) for r, c in parts])]


def _product(
    rows: torch.Tensor,
    columns: torch.Tensor,
    values: torch.Tensor,
    dense: torch.Tensor,
    height: int,
    derivative: int = 0,
) -> torch.Tensor:
    width = dense.shape[1]
    step = max(_MOST_PRODUCTS // max(width, 1), 1)
    # A trace follows custom gradients to their end, so the second derivative has an ordinary one.
    if values.shape[0] <= step or derivative > 1 or is_integral(values.dtype):
        total = dense.new_zeros(height, width)
        for r, c, v in zip(rows.split(step), columns.split(step), values.split(step), strict=True):
            total = total.index_add(0, r, v[:, None] * dense.index_select(0, c))
        return total
    is_fixed = not values.requires_grad

    def backward(saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> Any:
        (rows, columns, values, dense, _), (cotangent,) = saved, cotangents
        of_dense = _product(columns, rows, values.conj(), cotangent, len(dense), derivative + 1)
        parts = zip(rows.split(step), columns.split(step), strict=True)
        return None, None, *_values_gradient(is_fixed, parts, cotangent, dense), of_dense

    result = _large_product(rows, columns, values.detach(), dense.detach(), height)
    return with_gradient([result], [rows, columns, values, dense], backward)[0]


def _check_inner_sizes(operator: str, left: Sequence[int], right: Sequence[int]) -> None:
    if len(left) != 2 or len(right) != 2 or left[1] != right[0]:
        raise ValueError(
            f"For '{operator}', the shapes {tuple(left)} and {tuple(right)} cannot be multiplied."
        )


def times_dense(
    operator: str, at: Coordinates, values: torch.Tensor, shape: Sequence[int], dense: torch.Tensor
) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    _check_inner_sizes(operator, shape, dense.shape)
    checks.same_dtype(operator, values, dense)
    factors = reduction.accumulator(values), reduction.accumulator(dense)
    return wrap(checks.run(operator, _product, *at, *factors, shape[0]).to(values.dtype))


def matmul(
    indices: Tensor, values: Tensor, sparse_shape: Any, dense: Tensor, adjoint_st: bool, adjoint_dt: bool
) -> Tensor:
    """The product of a sparse matrix and a dense one, either of which may be replaced by its adjoint."""
    name = "SparseTensorDenseMatmul"
    shape, right = checks.integers(name, "sparse_shape", sparse_shape, 0), unwrap(name, dense, "dense")
    at, entries = coordinates(name, indices, values, shape), values._data
    checks.rank(name, right, 2)
    if adjoint_st:
        at, entries, shape = at[::-1], entries.conj(), shape[::-1]
    return times_dense(name, at, entries, shape, right.mH if adjoint_dt else right)


def times_sparse(operator: str, left: Entries, right: Entries) -> tuple[Coordinates, torch.Tensor]:
    """The entries of the product of two sparse matrices."""
    (rows, inner), values, shape = left
    _check_inner_sizes(operator, shape, right[2])
    checks.same_dtype(operator, values, right[1])
    (right_rows, columns), right_values = in_order(operator, *right)
    starts = coo2csr(wrap(right_rows), shape[1])._data
    # Each entry on the left meets every entry of one row on the right.
    meetings = checks.run(operator, starts.diff().index_select, 0, inner)
    ours = torch.repeat_interleave(meetings)
    theirs = torch.arange(ours.shape[0], device=ours.device) + (starts[inner + 1] - meetings.cumsum(0))[ours]
    products = reduction.accumulator(values)[ours] * reduction.accumulator(right_values)[theirs]
    at, totals = merged(operator, (rows[ours], columns[theirs]), products, (shape[0], right[2][1]))
    return at, totals.to(values.dtype)
