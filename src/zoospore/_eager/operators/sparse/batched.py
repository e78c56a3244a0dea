"""A matrix, or a batch of them, in compressed-row form and in five parts.

The parts are the dense shape, where each matrix's entries start, where each row's start within its matrix,
the columns and the values.
"""

from __future__ import annotations

import heapq
import math
from typing import TYPE_CHECKING, TypeAlias

import torch

from zoospore._core import checks, library
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import sparse
from zoospore._eager.operators.shape.sparse import Entries
from zoospore._eager.operators.sparse import coordinate

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Matrices: TypeAlias = "tuple[Tensor, Tensor, Tensor, Tensor, Tensor]"


def _sizes(operator: str, shape: tuple[int, ...]) -> tuple[int, int, int]:
    if len(shape) not in (2, 3):
        raise checks.OperandError(
            f"For '{operator}', expected a matrix or a batch of them, but got shape {shape}."
        )
    return math.prod(shape[:-2]), shape[-2], shape[-1]


def entries(operator: str, x: Matrices) -> Entries:
    """The coordinates, values and shape. The rows' starts already say where each matrix starts."""
    shape = checks.integers(operator, "dense_shape", x[0], 0)
    count, height, _ = _sizes(operator, shape)
    _, starts, columns = (checks.indices(operator, unwrap(operator, part)) for part in x[1:4])
    values = unwrap(operator, x[4], "values")
    if starts.shape != (count * (height + 1),) or columns.ndim != 1 or columns.shape != values.shape:
        raise checks.OperandError(
            f"For '{operator}', row pointers of shape {x[2].shape}, columns of shape {x[3].shape} and values "
            f"of shape {x[4].shape} do not make matrices of shape {shape}."
        )
    lengths = starts.reshape(count, height + 1).diff().flatten()
    if checks.violated((lengths < 0).any() | (lengths.sum() != values.shape[0])):
        raise checks.OperandError(f"For '{operator}', the row pointers must rise to the number of values.")
    rows = sparse.csr2coo(wrap(torch.constant_pad_nd(lengths.cumsum(0), (1, 0))), values.shape[0])._data
    at = [*coordinate.unravelled(rows, shape[:-1]), columns]
    sparse.check_inside(operator, at, shape)
    return at, values, shape


def compressed(operator: str, x: Entries, like: Tensor) -> Matrices:
    """The five parts, whose integers have the dtype of `like`."""
    count, height, _ = _sizes(operator, x[2])
    at, values, shape = coordinate.reordered(operator, x)
    starts = sparse.coo2csr(wrap(sparse.flat_positions(operator, at[:-1], shape)), count * height)._data
    firsts = torch.arange(count + 1, device=starts.device) * height
    within = (
        starts[firsts[:-1, None] + torch.arange(height + 1, device=starts.device)] - starts[firsts[:-1], None]
    )
    dtype = like._data.dtype
    return (
        wrap(to_payload(list(shape), dtype)),
        wrap(starts[firsts].to(dtype)),
        wrap(within.flatten().to(dtype)),
        wrap(at[-1].to(dtype)),
        wrap(values),
    )


def transposed(x: Entries, conjugate: bool) -> Entries:
    (*batch, rows, columns), values, (*count, height, width) = x
    return [*batch, columns, rows], values.conj_physical() if conjugate else values, (*count, width, height)


def _block_diagonal(operator: str, x: Entries) -> Entries:
    """The batch as one matrix, so that one product serves all."""
    count, height, width = _sizes(operator, x[2])
    *batch, rows, columns = x[0]
    at = (batch[0] * height + rows, batch[0] * width + columns) if batch else (rows, columns)
    return at, x[1], (count * height, count * width)


def _check_factors(operator: str, left: tuple[int, ...], right: tuple[int, ...]) -> None:
    if len(left) != len(right) or left[:-2] != right[:-2] or left[-1] != right[-2]:
        raise checks.OperandError(f"For '{operator}', the shapes {left} and {right} cannot be multiplied.")


def times_dense(operator: str, x: Entries, factor: Tensor) -> Tensor:
    dense = unwrap(operator, factor, "x2_dense")
    _check_factors(operator, x[2], tuple(dense.shape))
    product = sparse.times_dense(operator, *_block_diagonal(operator, x), dense.flatten(0, -2))
    return wrap(product._data.reshape(*x[2][:-1], dense.shape[-1]))


def times_sparse(operator: str, x: Entries, y: Entries) -> Entries:
    _check_factors(operator, x[2], y[2])
    (rows, columns), values = sparse.times_sparse(
        operator, *(_block_diagonal(operator, each) for each in (x, y))
    )
    shape = *x[2][:-1], y[2][-1]
    return [*coordinate.unravelled(rows, shape[:-1]), columns % max(shape[-1], 1)], values, shape


def _minimum_degree(neighbours: list[set[int]]) -> list[int]:
    """Keeps eliminating the vertex with the fewest neighbours, which then all become each other's."""
    queue = sorted((len(others), vertex) for vertex, others in enumerate(neighbours))
    order: dict[int, None] = {}
    while queue:
        degree, vertex = heapq.heappop(queue)
        if vertex in order or degree != len(neighbours[vertex]):
            continue
        order[vertex] = None
        for other in neighbours[vertex]:
            neighbours[other] = (neighbours[other] | neighbours[vertex]) - {other, vertex}
            heapq.heappush(queue, (len(neighbours[other]), other))
    return list(order)


@library.define("elimination_order(Tensor rows, Tensor columns, SymInt size) -> Tensor")
def _elimination_order(rows: torch.Tensor, columns: torch.Tensor, size: int) -> torch.Tensor:
    neighbours = [set[int]() for _ in range(size)]
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        if row > column:
            neighbours[row].add(column)
            neighbours[column].add(row)
    return rows.new_tensor(_minimum_degree(neighbours))


def fill_reducing_order(operator: str, x: Entries) -> Tensor:
    """An order of each matrix's rows that keeps its Cholesky factor sparse. Reads the lower triangle."""
    count, height, width = _sizes(operator, x[2])
    if height != width:
        raise checks.OperandError(f"For '{operator}', the matrices must be square, but got shape {x[2]}.")
    order: torch.Tensor = _elimination_order(*_block_diagonal(operator, x)[0], count * height)
    by_matrix = order[(order // max(height, 1)).argsort(stable=True)]
    return wrap((by_matrix % max(height, 1)).reshape(x[2][:-1]).int())
