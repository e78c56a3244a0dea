"""Primitives on matrices in compressed-row form that are given in their parts."""

from zoospore import ops
from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._core.holder import wrap
from zoospore._eager.operators.shape import sparse
from zoospore._eager.operators.shape.sparse import Entries
from zoospore._eager.operators.sparse import batched, coordinate
from zoospore._eager.operators.sparse.batched import Matrices
from zoospore._eager.operators.sparse.coordinate import Parts, Shape
from zoospore._eager.tensor.sparse import CSRTensor
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive


class CSR2COO(Primitive):
    def __call__(self, indptr: Tensor, nnz: int) -> Tensor:
        return sparse.csr2coo(indptr, nnz)


class COO2CSR(Primitive):
    def __call__(self, row_indices: Tensor, height: int) -> Tensor:
        return sparse.coo2csr(row_indices, height)


class CSRGather(Primitive):
    def __call__(self, indptr: Tensor, indices: Tensor, dense: Tensor, dense_shape: Shape) -> Tensor:
        return ops.csr_gather(indptr, indices, dense, dense_shape)


class CSRReduceSum(Primitive):
    def __call__(self, indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, axis: int) -> Tensor:
        return CSRTensor(indptr, indices, values, shape).sum(axis)


class CSRMV(Primitive):
    def __call__(
        self, indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor
    ) -> Tensor:
        return CSRTensor(indptr, indices, values, shape).mv(dense)


class CSRMM(Primitive):
    def __call__(
        self, indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor
    ) -> Tensor:
        product: Tensor = CSRTensor(indptr, indices, values, shape).mm(dense)
        return product


class CSRMul(Primitive):
    def __call__(
        self, indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor
    ) -> Tensor:
        return (CSRTensor(indptr, indices, values, shape) * dense).values


class CSRDiv(Primitive):
    def __call__(
        self, indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor
    ) -> Tensor:
        return (CSRTensor(indptr, indices, values, shape) / dense).values


class SparseTensorToCSRSparseMatrix(Primitive):
    def __call__(self, x_indices: Tensor, x_values: Tensor, x_dense_shape: Shape) -> Matrices:
        x = coordinate.entries(self.name, x_indices, x_values, x_dense_shape)
        return batched.compressed(self.name, x, x_indices)


class DenseToCSRSparseMatrix(Primitive):
    def __call__(self, dense_input: Tensor, indices: Tensor) -> Matrices:
        return batched.compressed(self.name, coordinate.sampled(self.name, dense_input, indices), indices)


def _five(operator: str, parts: tuple[Tensor, ...], start: int = 0, count: int = 5) -> Entries:
    """The matrices whose five parts begin at `start`, among `count` inputs."""
    if len(parts) != count:
        raise TypeError(f"For '{operator}', expected {count} inputs, but got {len(parts)}.")
    shape, batches, rows, columns, values = parts[start : start + 5]
    return batched.entries(operator, (shape, batches, rows, columns, values))


class CSRSparseMatrixToSparseTensor(Primitive):
    def __call__(self, *x: Tensor) -> Parts:
        indices, values, _ = coordinate.parts(*_five(self.name, x))
        return indices.astype(x[3].dtype), values, x[0]


class CSRSparseMatrixToDense(Primitive):
    def __call__(self, *x: Tensor) -> Tensor:
        return sparse.densify(self.name, *_five(self.name, x))


class SparseMatrixNNZ(Primitive):
    def __call__(self, *x: Tensor) -> Tensor:
        return ops.diff(batched.compressed(self.name, _five(self.name, x), x[3])[1]).int()


class SparseMatrixOrderingAMD(Primitive):
    def __call__(self, *x: Tensor) -> Tensor:
        return batched.fill_reducing_order(self.name, _five(self.name, x))


class SparseMatrixSoftmax(Primitive):
    def __init__(self, dtype: Type) -> None:
        super().__init__()
        if not isinstance(dtype, Type):
            raise TypeError(f"For '{self.name}', 'dtype' must be a dtype, but got {dtype!r}.")
        self.dtype = dtype

    def __call__(self, *x: Tensor) -> tuple[Tensor, ...]:
        return *x[:4], wrap(coordinate.softmax(self.name, _five(self.name, x))).astype(self.dtype)


class SparseMatrixTranspose(Primitive):
    def __init__(self, conjugate: bool = False) -> None:
        super().__init__()
        self.conjugate = conjugate

    def __call__(self, *x: Tensor) -> Matrices:
        return batched.compressed(self.name, batched.transposed(_five(self.name, x), self.conjugate), x[3])


class SparseMatrixAdd(Primitive):
    """`alpha * a + beta * b`, from the parts of `a`, those of `b`, `alpha` and `beta`."""

    def __call__(self, *inputs: Tensor) -> Matrices:
        a, b = _five(self.name, inputs, 0, 12), _five(self.name, inputs, 5, 12)
        terms = coordinate.scaled(self.name, inputs[10], a), coordinate.scaled(self.name, inputs[11], b)
        return batched.compressed(self.name, coordinate.combined(self.name, "add", *terms), inputs[3])


class _Product(Primitive):
    def _keep(self, factor: str, transpose: bool, adjoint: bool) -> tuple[bool, bool]:
        if transpose and adjoint:
            raise checks.OperandError(f"For '{self.name}', {factor} cannot be both transposed and adjoint.")
        return transpose, adjoint


def _flipped(x: Entries, transpose: bool, adjoint: bool) -> Entries:
    return batched.transposed(x, adjoint) if transpose or adjoint else x


class SparseMatrixSparseMatMul(_Product):
    """The sparse product, from the parts of both factors."""

    def __init__(
        self,
        transpose_a: bool = False,
        transpose_b: bool = False,
        adjoint_a: bool = False,
        adjoint_b: bool = False,
    ) -> None:
        super().__init__()
        self.transpose_a, self.adjoint_a = self._keep("a", transpose_a, adjoint_a)
        self.transpose_b, self.adjoint_b = self._keep("b", transpose_b, adjoint_b)

    def __call__(self, *inputs: Tensor) -> Matrices:
        a = _flipped(_five(self.name, inputs, 0, 10), self.transpose_a, self.adjoint_a)
        b = _flipped(_five(self.name, inputs, 5, 10), self.transpose_b, self.adjoint_b)
        return batched.compressed(self.name, batched.times_sparse(self.name, a, b), inputs[3])


class SparseMatrixMatMul(_Product):
    """The dense product, from the parts of the sparse factor and then the dense factor."""

    def __init__(
        self,
        transpose_x1: bool = False,
        transpose_x2: bool = False,
        adjoint_x1: bool = False,
        adjoint_x2: bool = False,
        transpose_output: bool = False,
        conjugate_output: bool = False,
    ) -> None:
        super().__init__()
        self.transpose_x1, self.adjoint_x1 = self._keep("x1", transpose_x1, adjoint_x1)
        self.transpose_x2, self.adjoint_x2 = self._keep("x2", transpose_x2, adjoint_x2)
        self.transpose_output, self.conjugate_output = transpose_output, conjugate_output

    def __call__(self, *inputs: Tensor) -> Tensor:
        left = _flipped(_five(self.name, inputs, 0, 6), self.transpose_x1, self.adjoint_x1)
        right = inputs[5].mH if self.adjoint_x2 else inputs[5].mT if self.transpose_x2 else inputs[5]
        product = batched.times_dense(self.name, left, right)
        product = product.mT if self.transpose_output else product
        return product.conj() if self.conjugate_output else product
