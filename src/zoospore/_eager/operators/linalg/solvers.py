"""Inverses, linear systems and least squares."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import factorizations
from zoospore._eager.operators.linalg.factorizations import narrowed, rectangular, square
from zoospore._eager.operators.math.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _system(operator: str, a: torch.Tensor, given: Tensor, rhs: Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The payload `a` of `given` and that of the right-hand sides, with their batches broadcast."""
    b = rectangular(operator, rhs, "the right-hand side")
    checks.same_dtype(operator, given._data, rhs._data)
    if a.shape[-2] != b.shape[-2]:
        raise checks.OperandError(
            f"For '{operator}', a matrix of shape {tuple(a.shape)} needs {a.shape[-2]} rows on the "
            f"right-hand side, but got shape {tuple(b.shape)}."
        )
    batch = checks.broadcast(operator, a.shape[:-2], b.shape[:-2])
    return a.expand(*batch, -1, -1), b.expand(*batch, -1, -1)


def inverse(input: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return narrowed(factorizations.inverted("inverse", square("inverse", input)), input)


def pinv(
    x: Tensor, *, atol: Operand | None = None, rtol: Operand | None = None, hermitian: bool = False
) -> Tensor:
    """The Moore-Penrose inverse. Singular values below `max(atol, rtol * largest)` count as zero."""
    a = factorizations.hermitian(square("pinv", x, "x"), True) if hermitian else rectangular("pinv", x, "x")
    absolute, relative = (None if tol is None else to_payload(tol, torch.float64) for tol in (atol, rtol))
    batch = checks.broadcast(
        "pinv", a.shape[:-2], *(tol.shape for tol in (absolute, relative) if tol is not None)
    )
    result = torch.linalg.pinv(
        a.expand(*batch, -1, -1), atol=absolute, rtol=relative, hermitian=bool(hermitian)
    )
    return narrowed(result, x)


def matrix_solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """The `x` with `matrix @ x == rhs`, or with the adjoint of `matrix`."""
    a, b = _system("matrix_solve", square("matrix_solve", matrix, "matrix"), matrix, rhs)
    solution, status = torch.linalg.solve_ex(factorizations.adjoint(a) if adjoint else a, b)
    message = "For 'matrix_solve', the matrix is not invertible."
    return narrowed(factorizations.unless_failed(solution, status, message), rhs)


def solve_triangular(
    operator: str, matrix: Tensor, rhs: Tensor, upper: bool, form: str = "N", unit_diagonal: bool = False
) -> Tensor:
    """Solves with one triangle of `matrix`: as it is ("N"), transposed ("T") or its adjoint ("C")."""
    a, b = _system(operator, square(operator, matrix, "the matrix"), matrix, rhs)
    if form != "N":
        a, upper = a.mT if form == "T" else factorizations.adjoint(a), not upper
    return narrowed(
        torch.linalg.solve_triangular(a, b, upper=bool(upper), unitriangular=bool(unit_diagonal)), rhs
    )


def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """The `x` with `A @ x == b` for a triangular `A`, and a copy of `A`."""
    x = solve_triangular("triangular_solve", A, b, upper, "T" if transpose else "N", unitriangular)
    return x, wrap(A._data.expand(*x.shape[:-2], -1, -1).clone(memory_format=torch.contiguous_format))


def _with_cholesky(factor: torch.Tensor, b: torch.Tensor, upper: bool) -> torch.Tensor:
    # Two triangular solves, because torch's own gradient reads the triangle that is meant to be ignored.
    lower = factorizations.adjoint(factor) if upper else factor
    half = torch.linalg.solve_triangular(lower, b, upper=False)
    solution: torch.Tensor = torch.linalg.solve_triangular(factorizations.adjoint(lower), half, upper=True)
    return solution


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The `x` with `A @ x == input`, where `input2` is the Cholesky factor of `A`."""
    factor, b = _system("cholesky_solve", square("cholesky_solve", input2, "input2"), input2, input)
    return narrowed(_with_cholesky(factor, b, upper), input)


def cholesky_inverse(input_x: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is given."""
    factor = square("cholesky_inverse", input_x, "input_x")
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    return narrowed(_with_cholesky(factor, identity, upper), input_x)


def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """The `x` with `A @ x == b`, from the packed LU factors of `A` and pivots counted from 1."""
    packed = square("lu_solve", LU_data, "LU_data")
    order = factorizations.row_order("lu_solve", LU_pivots, packed)
    packed, rhs = _system("lu_solve", packed, LU_data, b)
    rhs = rhs.gather(-2, order[..., None].expand(rhs.shape))
    half = torch.linalg.solve_triangular(packed, rhs, upper=False, unitriangular=True)
    return narrowed(torch.linalg.solve_triangular(packed, half, upper=True), b)


def default_cutoff(a: torch.Tensor) -> float:
    """The fraction of the largest singular value below which least squares ignores one."""
    return torch.finfo(a.dtype).eps * min(a.shape[-2:])


def least_squares(
    operator: str, matrix: Tensor, rhs: Tensor, ridge: Operand | None = None, cutoff: float | None = None
) -> Tensor:
    """The shortest `x` that minimises `|matrix @ x - rhs|^2 + ridge * |x|^2`."""
    a, b = _system(operator, rectangular(operator, matrix, "the matrix"), matrix, rhs)
    rows, columns = a.shape[-2:]
    if ridge is not None:
        penalty = torch.eye(columns, dtype=a.dtype, device=a.device) * to_payload(ridge, a.dtype).sqrt()
        a = torch.cat([a, penalty.expand(*a.shape[:-2], -1, -1)], -2)
    solver = torch.linalg.pinv(a, rtol=default_cutoff(a) if cutoff is None else cutoff)
    return narrowed(solver[..., :rows] @ b, rhs)


def lstsq(input: Tensor, A: Tensor) -> Tensor:
    """The shortest `x` that minimises `|input @ x - A|`. A vector `A` counts as one column."""
    return least_squares("lstsq", input, as_columns("lstsq", A))


def as_columns(operator: str, rhs: Tensor) -> Tensor:
    """A vector as a matrix of one column; anything else as it is."""
    b = unwrap(operator, rhs, "the right-hand side")
    return wrap(b[:, None]) if b.ndim == 1 else rhs


def tridiagonal_solve(diagonals: Tensor, rhs: Tensor) -> Tensor:
    """Solves with the matrices whose rows have these elements above, on and below the diagonal."""
    name = "TridiagonalSolve"
    bands = rectangular(name, diagonals, "diagonals")
    if bands.shape[-2] != 3:
        raise ValueError(f"For '{name}', 'diagonals' must have three rows, but got shape {diagonals.shape}.")
    above, main, below = bands.unbind(-2)
    matrix = main.diag_embed() + above[..., :-1].diag_embed(1) + below[..., 1:].diag_embed(-1)
    solution, status = torch.linalg.solve_ex(*_system(name, matrix, diagonals, rhs))
    return narrowed(
        factorizations.unless_failed(solution, status, f"For '{name}', the matrix is singular."), rhs
    )
