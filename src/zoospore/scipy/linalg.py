"""Linear algebra with SciPy's conventions.

The options `overwrite_*`, `check_finite`, `turbo` and `debug` only tune SciPy's speed. They have no effect:
inputs are never overwritten, and NaN propagates.
"""

from collections.abc import Callable
from typing import Any

import torch

from zoospore._core import checks, dtypes
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import factorizations, matrix_functions, solvers
from zoospore._eager.tensor.tensor import Tensor

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "inv", "lstsq", "lu", "lu_factor",
    "solve_triangular",
]  # fmt: skip

_FORMS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


def _inexact(operator: str, value: Tensor) -> Tensor:
    return value.astype(dtypes.float64) if dtypes.is_integral(unwrap(operator, value).dtype) else value


def _flags(operator: str, **options: bool) -> None:
    for argument, value in options.items():
        checks.flag(operator, argument, value)


def _solved(operator: str, a: Tensor, b: Tensor, solve: Callable[[Tensor], Tensor]) -> Tensor:
    """`solve(b)`, where `b` may also hold one vector for each matrix of `a`."""
    shape = unwrap(operator, b, "b").shape
    if len(shape) == 1 or shape == unwrap(operator, a, "a").shape[:-1]:
        return solve(b[..., None])[..., 0]
    return solve(b)


def block_diag(*arrs: Tensor) -> Tensor:
    """A matrix with the given numbers, rows and matrices along its diagonal."""
    blocks = [unwrap("block_diag", block, "arrs") for block in arrs]
    for block in blocks:
        checks.rank("block_diag", block, 0, 1, 2)
    return wrap(torch.block_diag(*blocks)) if blocks else Tensor([[]])


def cholesky(a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """The triangular factor of a positive definite matrix, by default the upper one."""
    _flags("cholesky", lower=lower, overwrite_a=overwrite_a, check_finite=check_finite)
    return factorizations.cholesky(_inexact("cholesky", a), not lower)


def cho_factor(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """The Cholesky factor and `lower`, as `cho_solve` takes them."""
    return cholesky(a, lower, overwrite_a, check_finite), lower


def cho_solve(
    c_and_lower: tuple[Tensor, bool], b: Tensor, overwrite_b: bool = False, check_finite: bool = True
) -> Tensor:
    """The `x` with `a @ x == b`, given `cho_factor(a)`."""
    factor, lower = _inexact("cho_solve", c_and_lower[0]), c_and_lower[1]
    return _solved(
        "cho_solve",
        factor,
        _inexact("cho_solve", b),
        lambda rhs: solvers.cholesky_solve(rhs, factor, not lower),
    )


def det(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """The determinant."""
    return matrix_functions.det(_inexact("det", a))


def inv(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """The inverse."""
    return solvers.inverse(_inexact("inv", a))


def eigh(
    a: Tensor,
    b: Tensor | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: tuple[int, int] | None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Tensor | tuple[Tensor, Tensor]:
    """Ascending eigenvalues and their vectors, for a Hermitian `a` and a positive definite `b`.

    By `type`, they satisfy `a v = w b v`, `a b v = w v` or `b a v = w v`. `eigvals` is an inclusive range.
    """
    _flags("eigh", lower=lower, eigvals_only=eigvals_only, turbo=turbo, check_finite=check_finite)
    _flags("eigh", overwrite_a=overwrite_a, overwrite_b=overwrite_b)
    a = _inexact("eigh", a)
    checks.one_of("eigh", "type", type, (1, 2, 3))
    values, vectors = (
        factorizations.eigh(a, lower) if b is None else _generalized(a, _inexact("eigh", b), lower, type)
    )
    if eigvals is not None:
        first, last = checks.per_axis("eigh", "eigvals", eigvals, 2, 0)
        if not first <= last < a.shape[-1]:
            raise ValueError(
                f"For 'eigh', 'eigvals' must be a range within [0, {a.shape[-1]}), not {eigvals}."
            )
        values, vectors = values[..., first : last + 1], vectors[..., first : last + 1]
    return values if eigvals_only else (values, vectors)


def _generalized(a: Tensor, b: Tensor, lower: bool, type: int) -> tuple[Tensor, Tensor]:
    """Reduces the problem to a standard one with the Cholesky factor of `b`."""
    checks.same_dtype("eigh", a._data, b._data)
    x, y = (factorizations.hermitian(factorizations.square("eigh", matrix), lower) for matrix in (a, b))
    if x.shape != y.shape:
        raise ValueError(f"For 'eigh', 'a' and 'b' must have one shape, but got {a.shape} and {b.shape}.")
    factor = factorizations.cholesky(wrap(y), upper=True)._data
    inverse = solvers.inverse(wrap(factor))._data
    basis = inverse if type == 1 else factorizations.adjoint(factor)
    values, vectors = factorizations.eigh(wrap(factorizations.adjoint(basis) @ x @ basis))
    restored = (basis if type == 3 else inverse) @ vectors._data
    return factorizations.narrowed(values._data, a), factorizations.narrowed(restored, a)


def lu_factor(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Tensor, Tensor]:
    """`L` and `U` in one matrix, and the row that each row was swapped with, counted from 0."""
    packed, pivots = factorizations.lu_factor(_inexact("lu_factor", a))
    return packed, pivots - 1


def lu_pivots_to_permutation(pivots: Tensor, permutation_size: int) -> Tensor:
    """The order in which the swaps of `lu_factor` leave that many rows."""
    swaps = unwrap("lu_pivots_to_permutation", pivots, "pivots")
    shaped = swaps.new_empty(()).expand(*swaps.shape[:-1], permutation_size, swaps.shape[-1])
    return wrap(factorizations.row_order("lu_pivots_to_permutation", pivots + 1, shaped).int())


def lu_solve(
    lu_and_piv: tuple[Tensor, Tensor],
    b: Tensor,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solves with the matrix of `lu_factor`: as it is (0), transposed (1) or its adjoint (2)."""
    name, packed, pivots = "lu_solve", _inexact("lu_solve", lu_and_piv[0]), lu_and_piv[1]
    form = _FORMS[checks.one_of(name, "trans", trans, (0, 1, 2))]

    def solve(rhs: Tensor) -> Tensor:
        if form == "N":
            return solvers.lu_solve(rhs, packed, pivots + 1)
        half = solvers.solve_triangular(name, packed, rhs, True, form)
        permuted = solvers.solve_triangular(name, packed, half, False, form, unit_diagonal=True)._data
        places = factorizations.row_order(name, pivots + 1, packed._data).argsort()
        return wrap(permuted.gather(-2, places[..., None].expand(permuted.shape)))

    return _solved(name, packed, _inexact(name, b), solve)


def lu(
    a: Tensor, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, ...]:
    """`(P, L, U)` with an int32 permutation matrix, or `(P @ L, U)`."""
    parts: Any = factorizations.lu_unpack(*factorizations.lu_factor(_inexact("lu", a)))
    permutation, lower, upper = parts
    return (permutation @ lower, upper) if permute_l else (permutation.astype(dtypes.int32), lower, upper)


def solve_triangular(
    a: Tensor,
    b: Tensor,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: Any = None,
    check_finite: bool = True,
) -> Tensor:
    """Solves with one triangle of `a`: as it is (0, "N"), transposed (1, "T") or its adjoint (2, "C")."""
    name = "solve_triangular"
    _flags(name, lower=lower, unit_diagonal=unit_diagonal, overwrite_b=overwrite_b, check_finite=check_finite)
    form = _FORMS[checks.one_of(name, "trans", trans, _FORMS)]
    return _solved(
        name, a, b, lambda rhs: solvers.solve_triangular(name, a, rhs, not lower, form, unit_diagonal)
    )


def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The solution, squared residuals, rank and singular values; empty if `driver` does not give them."""
    driver = checks.one_of("lstsq", "driver", driver or "gelsy", ("gels", "gelsy", "gelss", "gelsd"))
    a = factorizations.rectangular("lstsq", A, "A")
    cutoff = solvers.default_cutoff(a) if rcond is None else rcond
    solution = _solved("lstsq", A, B, lambda rhs: solvers.least_squares("lstsq", A, rhs, cutoff=cutoff))
    singular = torch.linalg.svdvals(a)
    rank = (singular > cutoff * singular[..., :1]).sum(-1)
    residuals = nothing = singular.new_zeros(0)
    if driver != "gelsy" and a.shape[-2] > a.shape[-1]:
        x, b = solution._data.to(a.dtype), B._data
        if x.ndim < a.ndim:
            x, b = x[..., None], b[..., None]
        residuals = (a @ x - b).abs().square().sum(-2)
    return (
        solution,
        wrap(residuals),
        wrap(rank.new_zeros(0) if driver == "gels" else rank),
        wrap(singular if driver in ("gelss", "gelsd") else nothing),
    )
