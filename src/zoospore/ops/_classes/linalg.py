"""Decompositions, solvers and functions of matrices."""

from typing import Any

from zoospore._core import checks
from zoospore._core.holder import wrap
from zoospore._eager.operators.linalg import factorizations, matrix_functions, solvers
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape.creation import zeros
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Cholesky(Primitive):
    """The triangular factor of a positive definite matrix."""

    def __init__(self, upper: bool = False) -> None:
        super().__init__()
        self.upper = checks.flag(self.name, "upper", upper)

    def __call__(self, input_x: Tensor) -> Tensor:
        return factorizations.cholesky(input_x, self.upper)


class CholeskyInverse(Primitive):
    """The inverse of the matrix whose Cholesky factor is given."""

    def __init__(self, upper: bool = False) -> None:
        super().__init__()
        self.upper = checks.flag(self.name, "upper", upper)

    def __call__(self, x: Tensor) -> Tensor:
        return solvers.cholesky_inverse(x, self.upper)


class CholeskySolve(Primitive):
    """Solves for the right-hand sides `x1` with the matrix whose Cholesky factor is `x2`."""

    def __init__(self, upper: bool = False) -> None:
        super().__init__()
        self.upper = checks.flag(self.name, "upper", upper)

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return solvers.cholesky_solve(x1, x2, self.upper)


class Eig(Primitive):
    """Eigenvalues and eigenvectors. Without `compute_v` a zero stands for the vectors."""

    def __init__(self, compute_v: bool = False) -> None:
        super().__init__()
        self.compute_v = checks.flag(self.name, "compute_v", compute_v)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.compute_v:
            return factorizations.eig(x)
        values = factorizations.eigvals(x)
        return values, zeros((), values.dtype)


class Qr(Primitive):
    """Orthonormal `Q` and upper triangular `R`."""

    def __init__(self, full_matrices: bool = False) -> None:
        super().__init__()
        self.full_matrices = checks.flag(self.name, "full_matrices", full_matrices)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return factorizations.qr(x, "complete" if self.full_matrices else "reduced")


class Geqrf(Primitive):
    """QR in LAPACK's packing: `R` above the Householder vectors, and their scales."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return factorizations.geqrf(input)


class Orgqr(Primitive):
    """The `Q` that the results of `Geqrf` stand for."""

    def __call__(self, x: Tensor, tau: Tensor) -> Tensor:
        return factorizations.orgqr(x, tau)


class Ormqr(Primitive):
    """Multiplies `other` by the `Q` that the results of `Geqrf` stand for."""

    def __init__(self, left: bool = True, transpose: bool = False) -> None:
        super().__init__()
        self.left = checks.flag(self.name, "left", left)
        self.transpose = checks.flag(self.name, "transpose", transpose)

    def __call__(self, x: Tensor, tau: Tensor, other: Tensor) -> Tensor:
        return factorizations.ormqr(x, tau, other, self.left, self.transpose)


class Svd(Primitive):
    """`(s, u, v)`. Without `compute_uv` zeros stand for `u` and `v`."""

    def __init__(self, full_matrices: bool = False, compute_uv: bool = True) -> None:
        super().__init__()
        self.full_matrices = checks.flag(self.name, "full_matrices", full_matrices)
        self.compute_uv = checks.flag(self.name, "compute_uv", compute_uv)

    def __call__(self, input: Tensor) -> Any:
        result = factorizations.svd(input, self.full_matrices, self.compute_uv)
        if isinstance(result, tuple):
            return result
        return result, zeros(1, result.dtype), zeros(1, result.dtype)


class LuUnpack(Primitive):
    """`(P, L, U)` from packed factors and pivots. It gives all three, whatever the flags."""

    def __init__(self, unpack_data: bool = True, unpack_pivots: bool = True) -> None:
        super().__init__()
        self.unpack_data = checks.flag(self.name, "unpack_data", unpack_data)
        self.unpack_pivots = checks.flag(self.name, "unpack_pivots", unpack_pivots)

    def __call__(self, LU_data: Tensor, LU_pivots: Tensor) -> Any:
        return factorizations.lu_unpack(LU_data, LU_pivots)


class LuSolve(Primitive):
    """Solves for the right-hand sides `x` with packed LU factors and pivots counted from 1."""

    def __call__(self, x: Tensor, lu_data: Tensor, lu_pivots: Tensor) -> Tensor:
        return solvers.lu_solve(x, lu_data, lu_pivots)


class Lstsq(Primitive):
    """The shortest `y` that minimises `|x @ y - a|^2 + l2_regularizer * |y|^2`."""

    def __init__(self, fast: bool = True, l2_regularizer: float = 0.0) -> None:
        super().__init__()
        self.fast = checks.flag(self.name, "fast", fast)
        self.l2_regularizer = l2_regularizer

    def __call__(self, x: Tensor, a: Tensor) -> Tensor:
        return solvers.least_squares("Lstsq", x, solvers.as_columns("Lstsq", a), self.l2_regularizer or None)


class MatrixSolveLs(Primitive):
    """Least squares for batches. Only the `fast` form is regularised."""

    def __init__(self, fast: bool = True) -> None:
        super().__init__()
        self.fast = checks.flag(self.name, "fast", fast)

    def __call__(self, matrix: Tensor, rhs: Tensor, l2_regularizer: Operand) -> Tensor:
        return solvers.least_squares("MatrixSolveLs", matrix, rhs, l2_regularizer if self.fast else None)


class MatrixSolve(Primitive):
    """The `x` with `matrix @ x == rhs`, or with the adjoint of `matrix`."""

    def __init__(self, adjoint: bool = False) -> None:
        super().__init__()
        self.adjoint = checks.flag(self.name, "adjoint", adjoint)

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        return solvers.matrix_solve(matrix, rhs, self.adjoint)


class MatrixTriangularSolve(Primitive):
    """Solves with one triangle of `matrix`, or with its adjoint."""

    def __init__(self, lower: bool = True, adjoint: bool = False) -> None:
        super().__init__()
        self.lower = checks.flag(self.name, "lower", lower)
        self.adjoint = checks.flag(self.name, "adjoint", adjoint)

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        form = "C" if self.adjoint else "N"
        return solvers.solve_triangular("MatrixTriangularSolve", matrix, rhs, not self.lower, form)


class MatrixInverse(Primitive):
    """The inverse of each matrix, or of its adjoint."""

    def __init__(self, adjoint: bool = False) -> None:
        super().__init__()
        self.adjoint = checks.flag(self.name, "adjoint", adjoint)

    def __call__(self, x: Tensor) -> Tensor:
        inverse = solvers.inverse(x)
        return wrap(factorizations.adjoint(inverse._data)) if self.adjoint else inverse


class MatrixDeterminant(Primitive):
    """The determinant of each matrix."""

    def __call__(self, x: Tensor) -> Tensor:
        return matrix_functions.det(x)


class LogMatrixDeterminant(Primitive):
    """The sign of each determinant and the logarithm of its size."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return matrix_functions.slogdet(input)


class MatrixPower(Primitive):
    """Each matrix raised to an integer power."""

    def __init__(self, n: int) -> None:
        super().__init__()
        self.n = n

    def __call__(self, x: Tensor) -> Tensor:
        return matrix_functions.matrix_power(x, self.n)


class MatrixExp(Primitive):
    """The exponential series of each matrix."""

    def __call__(self, input: Tensor) -> Tensor:
        return matrix_functions.matrix_exp(input)


class MatrixLogarithm(Primitive):
    """The principal logarithm of each matrix."""

    def __call__(self, x: Tensor) -> Tensor:
        return matrix_functions.matrix_logarithm(x)
