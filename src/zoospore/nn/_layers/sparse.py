"""Layers that take sparse matrices."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._eager.operators.shape import sparse
from zoospore._eager.tensor.sparse import COOTensor, expect
from zoospore._eager.tensor.tensor import Tensor


class SparseToDense(Cell):
    """The dense form of a COOTensor."""

    def construct(self, sparse_tensor: COOTensor) -> Tensor:
        return expect("SparseToDense", sparse_tensor, COOTensor).to_dense()


class SparseTensorDenseMatmul(Cell):
    """The product of a sparse matrix and a dense one, either of which may be replaced by its adjoint."""

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.adjoint_st = adjoint_st
        self.adjoint_dt = adjoint_dt

    def construct(self, indices: Tensor, values: Tensor, sparse_shape: Any, dense: Tensor) -> Tensor:
        return sparse.matmul(indices, values, sparse_shape, dense, self.adjoint_st, self.adjoint_dt)
