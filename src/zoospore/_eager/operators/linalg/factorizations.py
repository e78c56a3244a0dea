"""Cholesky, QR, LU, singular value and eigenvalue decompositions.

LAPACK has no 16-bit floats or integers, so they are computed in float32. Integers give float32 results.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, library, promotion
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg.products import matrices
from zoospore._eager.operators.random.variates import unless

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def square(operator: str, value: Tensor, argument: str = "input") -> torch.Tensor:
    """The payload of square matrices, in a dtype that LAPACK has."""
    x = matrices(operator, value, argument)
    if x.shape[-1] != x.shape[-2]:
        raise checks.OperandError(f"For '{operator}', '{argument}' must be square, but got {tuple(x.shape)}.")
    return promotion.widened(x)


def rectangular(operator: str, value: Tensor, argument: str = "input") -> torch.Tensor:
    """The payload of matrices, in a dtype that LAPACK has."""
    return promotion.widened(matrices(operator, value, argument))


def narrowed(result: torch.Tensor, like: Tensor) -> Tensor:
    """`result` in the dtype of `like`, if that is a 16-bit float."""
    dtype = like._data.dtype
    return wrap(result.to(dtype) if dtype.is_floating_point else result)


def adjoint(x: torch.Tensor) -> torch.Tensor:
    """The conjugate transposes."""
    return x.mT.conj_physical()


def unless_failed(result: torch.Tensor, status: torch.Tensor, message: str) -> torch.Tensor:
    """`result`, or an error if any `status` is set. The result depends on the check, so graphs keep it."""
    return result - unless(status.new_zeros((), dtype=torch.int32), status, message)


def inverted(operator: str, x: torch.Tensor) -> torch.Tensor:
    inverse, status = torch.linalg.inv_ex(x)
    return unless_failed(inverse, status, f"For '{operator}', the matrix is not invertible.")


def cholesky(input_x: Tensor, upper: bool = False) -> Tensor:
    """The triangular `L` with `L @ L.H == input_x`, or its adjoint. Only that triangle is read."""
    factor, status = torch.linalg.cholesky_ex(square("cholesky", input_x, "input_x"), upper=bool(upper))
    message = "For 'cholesky', the matrix must be positive definite."
    return narrowed(unless_failed(factor, status, message), input_x)


def qr(input: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Orthonormal `Q` and upper triangular `R`. `Q` is square for "complete" and empty for "r"."""
    checks.one_of("qr", "mode", mode, ("reduced", "complete", "r"))
    # torch's own mode "r" has no gradient.
    q, r = torch.linalg.qr(rectangular("qr", input), "reduced" if mode == "r" else mode)
    return narrowed(q.new_zeros(0) if mode == "r" else q, input), narrowed(r, input)


def geqrf(input: Tensor) -> tuple[Tensor, Tensor]:
    """QR in LAPACK's packing: `R` above the Householder vectors, and their scales."""
    packed, tau = torch.geqrf(rectangular("geqrf", input))
    return narrowed(packed, input), narrowed(tau, input)


def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """The `Q` that the results of `geqrf` stand for."""
    x, tau = rectangular("orgqr", input), unwrap("orgqr", input2, "input2")
    checks.same_dtype("orgqr", input._data, tau)
    return narrowed(checks.run("orgqr", torch.linalg.householder_product, x, tau.to(x.dtype)), input)


def ormqr(input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """Multiplies `other` by the square `Q`, or its adjoint, that the results of `geqrf` stand for."""
    x, scales, y = (
        rectangular("ormqr", input),
        unwrap("ormqr", tau, "tau"),
        rectangular("ormqr", other, "other"),
    )
    checks.same_dtype("ormqr", input._data, scales, other._data)
    return narrowed(checks.run("ormqr", torch.ormqr, x, scales.to(x.dtype), y, left, transpose), input)


def svd(
    input: Tensor, full_matrices: bool = False, compute_uv: bool = True
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """`(s, u, v)` with `u @ diag(s) @ v.H == input`, or `s` alone."""
    x, broken = _finite(rectangular("svd", input))
    if not compute_uv:
        return narrowed(torch.linalg.svdvals(x) + broken[..., 0], input)
    u, s, vh = torch.linalg.svd(x, full_matrices=bool(full_matrices))
    return (
        narrowed(s + broken[..., 0], input),
        narrowed(u + broken, input),
        narrowed(adjoint(vh) + broken, input),
    )


def _finite(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Zeros for matrices with NaN or infinity, which LAPACK refuses; and NaN to add to their results."""
    fine = x.isfinite().all(-1, keepdim=True).all(-2, keepdim=True)
    return x.where(fine, 0), torch.where(fine, 0.0, torch.nan)


def eig(A: Tensor) -> tuple[Tensor, Tensor]:
    """Complex eigenvalues in ascending magnitude, and unit eigenvectors as columns."""
    x, broken = _finite(square("eig", A, "A"))
    values, vectors = torch.linalg.eig(x)
    order = values.abs().argsort(stable=True)
    values, vectors = values.gather(-1, order), vectors.gather(-1, order[..., None, :].expand(vectors.shape))
    return wrap(values + broken[..., 0]), wrap(vectors + broken)


def eigvals(A: Tensor) -> Tensor:
    """Complex eigenvalues in ascending magnitude."""
    x, broken = _finite(square("eigvals", A, "A"))
    values = torch.linalg.eigvals(x)
    return wrap(values.gather(-1, values.abs().argsort(stable=True)) + broken[..., 0])


def eigh(a: Tensor, lower: bool = True) -> tuple[Tensor, Tensor]:
    """Ascending eigenvalues and orthonormal eigenvectors of the Hermitian matrix that one triangle gives."""
    x, broken = _finite(hermitian(square("eigh", a, "a"), lower))
    values, vectors = torch.linalg.eigh(x)
    return narrowed(values + broken[..., 0], a), narrowed(vectors + broken, a)


def hermitian(x: torch.Tensor, lower: bool) -> torch.Tensor:
    """One triangle mirrored onto the other, which so gets no gradient."""
    return x.tril() + adjoint(x.tril(-1)) if lower else x.triu() + adjoint(x.triu(1))


def lu_factor(a: Tensor) -> tuple[Tensor, Tensor]:
    """`L` and `U` in one matrix, and the row that each row was swapped with, counted from 1."""
    packed, pivots, _ = torch.linalg.lu_factor_ex(rectangular("lu_factor", a, "a"))
    return narrowed(packed, a), wrap(pivots)


def row_order(operator: str, pivots: Tensor, factors: torch.Tensor) -> torch.Tensor:
    """The rows of the original matrices in the order that LU's swaps left them in."""
    swaps = checks.indices(operator, unwrap(operator, pivots, "LU_pivots"))
    if swaps.shape != (shape := (*factors.shape[:-2], min(factors.shape[-2:]))):
        raise ValueError(f"For '{operator}', 'LU_pivots' must have shape {shape}, but got {pivots.shape}.")
    rows = factors.shape[-2]
    message = f"For '{operator}', the pivots must be in [1, {rows}]."
    order: torch.Tensor = _after_swaps(unless_failed(swaps - 1, (swaps < 1) | (swaps > rows), message), rows)
    return order


@library.define("after_swaps(Tensor swaps, int rows) -> Tensor")
def _after_swaps(swaps: torch.Tensor, rows: int) -> torch.Tensor:
    shaped = swaps.new_empty((), dtype=torch.float32).expand(*swaps.shape[:-1], rows, swaps.shape[-1])
    permutation = torch.lu_unpack(shaped, (swaps + 1).int().contiguous(), unpack_data=False)[0]
    return permutation.argmax(-2) if rows else swaps.clone()


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """`(P, L, U)` from packed factors and pivots counted from 1; None for what is not asked for."""
    x = matrices("lu_unpack", LU_data, "LU_data")
    rows, size = x.shape[-2], min(x.shape[-2:])
    index = torch.arange(rows, device=x.device)[:, None]
    permutation = None
    if unpack_pivots:
        permutation = wrap((index == row_order("lu_unpack", LU_pivots, x)[..., None, :]).to(x.dtype))
    if not unpack_data:
        return permutation, None, None
    lower = x[..., :size].tril(-1) + (index == index[:size, 0]).to(x.dtype)
    return permutation, wrap(lower), wrap(x[..., :size, :].triu())
