"""The Primitives and helpers that lie below MindSpore's `scipy`."""

from collections.abc import Sequence

import torch

from zoospore import mint, ops
from zoospore._compat.mathematics import LU
from zoospore._core import staging
from zoospore._core.dtypes import int32, is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg.products import matrices
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive
from zoospore.scipy import linalg, optimize

__all__ = ["LU", "Eig", "LinearSumAssignment", "SolveTriangular"]


class Eig(ops.Eig):
    def __init__(self, compute_v: bool = True) -> None:
        super().__init__(compute_v)


class LinearSumAssignment(Primitive):
    def __call__(self, cost_matrix: Tensor, dimension_limit: Tensor, maximize: bool) -> tuple[Tensor, Tensor]:
        return optimize.linear_sum_assignment(cost_matrix, maximize, dimension_limit)


class SolveTriangular:
    def __init__(self, lower: bool = False, unit_diagonal: bool = False, trans: int | str = "N") -> None:
        self.lower, self.unit_diagonal, self.trans = lower, unit_diagonal, trans

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return linalg.solve_triangular(a, b, self.trans, self.lower, self.unit_diagonal)


def matrix_set_diag(
    input_x: Tensor, diagonal: Tensor, k: int | Sequence[int] = 0, alignment: str = "RIGHT_LEFT"
) -> Tensor:
    """The matrices with new values on the diagonal `k`, or on those from `k[0]` to `k[1]`."""
    if not isinstance(k, int | list | tuple):
        raise ValueError(f"For 'matrix_set_diag', 'k' must be an int or a pair of them, but got {k!r}.")
    return ops.matrix_set_diag(input_x, diagonal, Tensor(k, int32), alignment)


@staging.opaque
def transposed(a: Tensor) -> Tensor:
    return wrap(matrices("_nd_transpose", a, "a").mT)


def to_scalar(value: Tensor | float) -> Tensor | float:
    """A 0-d Tensor as a number."""
    return value.item() if isinstance(value, Tensor) and not value.ndim else value


@staging.opaque
def normalised(x: Tensor, threshold: float | None = None) -> tuple[Tensor, Tensor]:
    """The unit vector and the norm; zeros up to a norm of `threshold`, by default the rounding error."""
    values = unwrap("_safe_normalize", x, "x")
    if threshold is None:
        threshold = 0 if is_integral(values.dtype) else torch.finfo(values.dtype).eps
    norm = mint.linalg.vector_norm(x)
    return mint.where(norm > threshold, x / norm, 0), mint.where(norm > threshold, norm, 0)
