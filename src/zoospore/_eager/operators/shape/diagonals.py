"""Diagonals and bands of matrices: reading them, writing them and building from them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._core.shapes import are_equal
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import creation, moves

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


def _matrices(operator: str, input: Tensor) -> torch.Tensor:
    x = unwrap(operator, input)
    if x.ndim < 2:
        raise ValueError(f"For '{operator}', the input needs two dimensions, but has shape {tuple(x.shape)}.")
    return x


def _diagonal_of(operator: str, rank: int, offset: int, dim1: int, dim2: int) -> tuple[int, int, int]:
    first, second = checks.axis(operator, dim1, rank), checks.axis(operator, dim2, rank)
    if first == second:
        raise ValueError(f"For '{operator}', the two axes must differ, but got {dim1} and {dim2}.")
    return checks.integer(operator, "offset", offset), first, second


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal of two axes, which becomes the last axis."""
    x = _matrices("diagonal", input)
    return wrap(x.diagonal(*_diagonal_of("diagonal", x.ndim, offset, dim1, dim2)))


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices that have the last axis of `input` as a diagonal."""
    x = unwrap("diag_embed", input)
    return wrap(x.diag_embed(*_diagonal_of("diag_embed", x.ndim + 1, offset, dim1, dim2)))


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix that has all elements of `input` as a diagonal."""
    return diag_embed(wrap(unwrap("diagflat", input).reshape(-1)), offset)


def diag(input: Tensor) -> Tensor:
    """A tensor of twice the rank, with `result[i..., i...] = input[i...]` and zeros elsewhere."""
    x = unwrap("diag", input)
    if not x.ndim:
        raise ValueError("For 'diag', the input must have at least one dimension.")
    return wrap(x.reshape(-1).diag_embed().reshape(*x.shape, *x.shape))


def diag_part(input: Tensor) -> Tensor:
    """The inverse of `diag`."""
    x = unwrap("DiagPart", input)
    half = x.shape[: x.ndim // 2]
    if not half or x.shape != (*half, *half):
        raise ValueError(f"For 'DiagPart', the shape must have two equal halves, but got {tuple(x.shape)}.")
    return wrap(x.reshape(math.prod(half), math.prod(half)).diagonal().reshape(half).clone())


def diag_either_way(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix with a vector as a diagonal, or a copy of a diagonal of a matrix."""
    x = unwrap("diag", input)
    checks.rank("diag", x, 1, 2)
    return wrap(x.diag(checks.integer("diag", "diagonal", diagonal)))


def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy with `src` in place of a diagonal."""
    name, x = "diagonal_scatter", _matrices("diagonal_scatter", input)
    where, values = _diagonal_of(name, x.ndim, offset, dim1, dim2), unwrap(name, src, "src").to(x.dtype)
    return wrap(checks.run(name, torch.diagonal_scatter, x.contiguous(), values, *where))


def fill_diagonal_(input: Tensor, fill_value: Operand, wrap: bool = False) -> Tensor:
    """Writes one value where all indices are equal. With `wrap`, the diagonal of a tall matrix restarts."""
    x = _matrices("fill_diagonal", input)
    if x.ndim > 2 and not are_equal(x.shape):
        raise ValueError(f"For 'fill_diagonal', more than two axes must be equal, but got {tuple(x.shape)}.")
    value, steps = moves.source_for(x, fill_value), torch.arange(torch.sym_min(*x.shape[:2]), device=x.device)
    positions = [steps] * x.ndim
    if wrap and x.ndim == 2 and x.shape[0] > x.shape[1] > 0:
        flat = torch.arange(0, x.numel(), x.shape[1] + 1, device=x.device)
        positions = [flat // x.shape[1], flat % x.shape[1]]
    return moves.write(input, lambda target: target.index_put_(tuple(positions), value))


def fill_diagonal(input: Tensor, fill_value: Operand, wrap: bool = False) -> Tensor:
    """A copy with one value where all indices are equal."""
    return fill_diagonal_(creation.clone(input), fill_value, wrap)


def block_diag(*inputs: Tensor) -> Tensor:
    """A matrix with the inputs along its diagonal; a vector is a row."""
    blocks = [unwrap("block_diag", block, "inputs") for block in inputs]
    return wrap(checks.run("block_diag", torch.block_diag, *blocks))


def _cells(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The row and the column of each cell of a matrix, ready to broadcast."""
    return torch.arange(x.shape[-2], device=x.device)[:, None], torch.arange(x.shape[-1], device=x.device)


def matrix_band_part(x: Tensor, lower: Operand, upper: Operand) -> Tensor:
    """Keeps `lower` diagonals below the main one and `upper` above it; a negative count keeps them all."""
    values = _matrices("matrix_band_part", x)
    below, above = (checks.indices("matrix_band_part", to_payload(count)) for count in (lower, upper))
    row, column = _cells(values)
    kept = ((below < 0) | (row - column <= below)) & ((above < 0) | (column - row <= above))
    return wrap(torch.where(kept, values, values.new_zeros(())))


class _Band:
    """The diagonals `k` of a matrix, packed from the highest down as the rows of a table."""

    def __init__(self, operator: str, k: Any, align: str, rows: int, columns: int) -> None:
        self.low, self.high = _offsets(operator, k)
        self.align = checks.one_of(operator, "align", align, ALIGNMENTS).split("_")
        self.rows, self.columns = rows, columns
        if not (-max(rows, 1) < self.low and self.high < max(columns, 1)):
            band = f"{self.low} to {self.high}"
            raise ValueError(f"For '{operator}', a {rows} by {columns} matrix has no diagonals {band}.")
        self.width = min(rows + min(self.high, 0), columns - max(self.low, 0))
        #: The table of a single diagonal is a vector.
        self.shape = (self.width,) if self.low == self.high else (self.high - self.low + 1, self.width)

    def lengths(self, offsets: torch.Tensor) -> torch.Tensor:
        return torch.minimum(self.rows + offsets.clamp(max=0), self.columns - offsets.clamp(min=0))

    def indents(self, offsets: torch.Tensor) -> torch.Tensor:
        """Where in its row of the table each diagonal starts."""
        above, below = (side == "RIGHT" for side in self.align)
        return (self.width - self.lengths(offsets)) * torch.where(offsets >= 0, int(above), int(below))


def _offsets(operator: str, k: Any) -> tuple[int, int]:
    offsets = checks.integers(operator, "k", k)
    if len(offsets) not in (1, 2) or offsets[0] > offsets[-1]:
        raise ValueError(f"For '{operator}', 'k' must be an offset or a pair (low, high), but got {offsets}.")
    return offsets[0], offsets[-1]


def _with_band(operator: str, x: torch.Tensor, table: torch.Tensor, k: Any, align: str) -> Tensor:
    band = _Band(operator, k, align, *x.shape[-2:])
    if table.shape != (wanted := (*x.shape[:-2], *band.shape)):
        raise ValueError(f"For '{operator}', the diagonals need shape {wanted}, not {tuple(table.shape)}.")
    row, column = _cells(x)
    offsets = column - row
    inside = (offsets >= band.low) & (offsets <= band.high)
    slots = (band.high - offsets) * band.width + torch.minimum(row, column) + band.indents(offsets)
    gathered = moves.moved(
        operator, torch.index_select, table.flatten(x.ndim - 2), -1, (slots * inside).flatten()
    )
    return wrap(torch.where(inside, gathered.reshape(x.shape), x))


def matrix_set_diag(x: Tensor, diagonal: Tensor, k: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """A copy with `diagonal` in place of the diagonal `k`, or of the band `k = (low, high)`."""
    values = _matrices("matrix_set_diag", x)
    table = unwrap("matrix_set_diag", diagonal, "diagonal").to(values.dtype)
    return _with_band("matrix_set_diag", values, table, k, align)


def matrix_diag(
    x: Tensor,
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Operand = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with `x` as the diagonal or band `k`. Without sizes they are the smallest square ones."""
    table, (low, high) = unwrap("matrix_diag", x), _offsets("matrix_diag", k)
    batch_rank = table.ndim - (1 if low == high else 2)
    if batch_rank < 0:
        raise ValueError(f"For 'matrix_diag', shape {tuple(table.shape)} has too few axes for its 'k'.")
    least = table.shape[-1] - min(high, 0), table.shape[-1] + max(low, 0)
    given = [checks.integer("matrix_diag", "size", size, -1) for size in (num_rows, num_cols)]
    sizes = [need if size < 0 else size for size, need in zip(given, least, strict=True)]
    shape = (*table.shape[:batch_rank], *([max(least)] * 2 if max(given) < 0 else sizes))
    background = to_payload(padding_value, table.dtype).reshape(()).expand(shape)
    return _with_band("matrix_diag", background, table, (low, high), align)


def matrix_diag_part(x: Tensor, k: Any, padding_value: Operand, align: str = "RIGHT_LEFT") -> Tensor:
    """The diagonal `k`, or the band `k = (low, high)` with its shorter diagonals padded."""
    name, values = "matrix_diag_part", _matrices("matrix_diag_part", x)
    band = _Band(name, k, align, *values.shape[-2:])
    offsets = torch.arange(band.high, band.low - 1, -1, device=values.device)[:, None]
    steps = torch.arange(band.width, device=values.device) - band.indents(offsets)
    inside = (steps >= 0) & (steps < band.lengths(offsets))
    cells = (steps - offsets.clamp(max=0)) * band.columns + steps + offsets.clamp(min=0)
    found = moves.moved(name, torch.index_select, values.flatten(-2), -1, (cells * inside).flatten())
    table = torch.where(inside.flatten(), found, to_payload(padding_value, values.dtype).reshape(()))
    return wrap(table.reshape(*values.shape[:-2], *band.shape))
