"""Products and linear algebra as methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from zoospore._core.holder import Holder
from zoospore._eager.operators.linalg import contractions, factorizations, matrix_functions, products, solvers
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.methods import method

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class LinalgMethods(Holder):
    __slots__ = ()

    addbmm = method(products.addbmm)
    addmm = method(products.addmm)
    addmv = method(products.addmv)
    baddbmm = method(products.baddbmm)
    bmm = method(products.bmm)
    mm = method(products.mm)

    cross = method(contractions.cross)
    dot = method(contractions.dot)
    inner = method(contractions.inner)
    outer = ger = method(contractions.outer)
    trace = method(contractions.diagonal_sum)

    cholesky = method(factorizations.cholesky)
    eigvals = method(factorizations.eigvals)
    geqrf = method(factorizations.geqrf)
    orgqr = method(factorizations.orgqr)
    svd = method(factorizations.svd)

    det = matrix_determinant = method(matrix_functions.det)
    logdet = method(matrix_functions.logdet)
    matrix_power = method(matrix_functions.matrix_power)
    slogdet = log_matrix_determinant = method(matrix_functions.slogdet)

    cholesky_inverse = method(solvers.cholesky_inverse)
    cholesky_solve = method(solvers.cholesky_solve)
    inverse = method(solvers.inverse)
    lstsq = method(solvers.lstsq)
    lu_solve = method(solvers.lu_solve)
    triangular_solve = method(solvers.triangular_solve)

    def matmul(self: Any, tensor2: Tensor) -> Tensor:
        """`self @ tensor2`."""
        return products.matmul(self, tensor2)

    def addmm_(self: Any, mat1: Tensor, mat2: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
        """Overwrites this tensor with `beta * self + alpha * mat1 @ mat2`."""
        return writes.store("addmm_", self, products.addmm(self, mat1, mat2, beta=beta, alpha=alpha))

    def addr(self: Any, vec1: Tensor, vec2: Tensor, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
        """`beta * self + alpha * outer(vec1, vec2)`."""
        return products.addr(self, vec1, vec2, beta=beta, alpha=alpha)

    def qr(self: Any, some: bool = True) -> tuple[Tensor, Tensor]:
        """Orthonormal `Q` and upper triangular `R`. `Q` is square unless `some`."""
        return factorizations.qr(self, "reduced" if some else "complete")

    def ormqr(
        self: Any, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
    ) -> Tensor:
        """Multiplies `input3` by the `Q` that this tensor and `input2`, the results of `geqrf`, stand for."""
        return factorizations.ormqr(self, input2, input3, left, transpose)
