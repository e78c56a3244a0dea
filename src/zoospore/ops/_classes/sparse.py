"""Operators on sparse data that is given as indices, values and a shape."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.shape import sparse
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Coalesce(Primitive):
    """Sorts the entries, whose coordinates are the columns of `x_indices`, and adds up duplicates."""

    def __call__(self, x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return sparse.coalesce(x_indices, x_values, x_shape)


class SparseSlice(Primitive):
    """The indices, values and shape of the part that begins at `start` and has at most `size`."""

    def __call__(
        self, indices: Tensor, values: Tensor, shape: Tensor, start: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        return sparse.window(indices, values, shape, start, size)


class SparseToDense(Primitive):
    """The dense form. Values at one position add up."""

    def __call__(self, indices: Tensor, values: Tensor, sparse_shape: Any) -> Tensor:
        return sparse.to_dense(self.name, indices, values, sparse_shape)


class SparseTensorDenseAdd(Primitive):
    """The sum of a sparse tensor and a dense one of its shape."""

    def __call__(self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Tensor, x2: Tensor) -> Tensor:
        return sparse.add_to_dense(x1_indices, x1_values, x1_shape, x2)


class SparseTensorDenseMatmul(Primitive):
    """The product of a sparse matrix and a dense one, either of which may be replaced by its adjoint."""

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.adjoint_st = checks.flag(self.name, "adjoint_st", adjoint_st)
        self.adjoint_dt = checks.flag(self.name, "adjoint_dt", adjoint_dt)

    def __call__(self, indices: Tensor, values: Tensor, sparse_shape: Any, dense: Tensor) -> Tensor:
        return sparse.matmul(indices, values, sparse_shape, dense, self.adjoint_st, self.adjoint_dt)
