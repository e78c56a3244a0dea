"""Making, taking apart and combining sparse tensors."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import sparse
from zoospore._eager.operators.sparse import coordinate
from zoospore._eager.tensor.sparse import COOTensor, CSRTensor, RowTensor, Sparse, expect
from zoospore._eager.tensor.tensor import Tensor


def make_coo_tensor(indices: Tensor, values: Tensor, dense_shape: Any) -> COOTensor:
    """A COOTensor of these parts."""
    return COOTensor(indices, values, dense_shape)


def make_csr_tensor(indptr: Tensor, indices: Tensor, values: Tensor, dense_shape: Any) -> CSRTensor:
    """A CSRTensor of these parts."""
    return CSRTensor(indptr, indices, values, dense_shape)


def make_row_tensor(indices: Tensor, values: Tensor, dense_shape: Any) -> RowTensor:
    """A RowTensor of these parts."""
    return RowTensor(indices, values, dense_shape)


def get_indices(x: Sparse) -> Tensor:
    """The indices of a sparse tensor."""
    return expect("get_indices", x, Sparse).indices


def get_values(x: Sparse) -> Tensor:
    """The stored values of a sparse tensor."""
    return expect("get_values", x, Sparse).values


def get_dense_shape(x: Sparse) -> tuple[int, ...]:
    """The shape of a sparse tensor."""
    return expect("get_dense_shape", x, Sparse).shape


def csr_tensor_get_indptr(x: CSRTensor) -> Tensor:
    """Where each row's entries start."""
    return expect("csr_tensor_get_indptr", x, CSRTensor).indptr


def row_tensor_add(x: RowTensor, y: Tensor | RowTensor) -> Any:
    """The sum of a RowTensor and a dense tensor, or another RowTensor."""
    return expect("row_tensor_add", x, RowTensor) + y


def coo_add(x1: COOTensor, x2: COOTensor, thresh: Tensor) -> COOTensor:
    """The sum, without the entries whose magnitude is below `thresh`."""
    return expect("coo_add", x1, COOTensor).add(x2, thresh)


def coo_concat(sp_input: Sequence[COOTensor], concat_dim: int = 0) -> COOTensor:
    """The matrices joined along an axis, with the entries in row-major order."""
    pieces = [expect("coo_concat", part, COOTensor)._entries() for part in sp_input]
    joined = coordinate.concat("coo_concat", pieces, concat_dim)
    return sp_input[0]._from_entries(*joined)


def csr_to_coo(tensor: CSRTensor) -> COOTensor:
    """The matrix in coordinate form."""
    return expect("csr_to_coo", tensor, CSRTensor).to_coo()


def csr_to_dense(csr_tensor: CSRTensor) -> Tensor:
    """The dense form."""
    return expect("csr_to_dense", csr_tensor, CSRTensor).to_dense()


def csr_add(a: CSRTensor, b: CSRTensor, alpha: Tensor, beta: Tensor) -> CSRTensor:
    """`alpha * a + beta * b`."""
    return expect("csr_add", a, CSRTensor).add(b, alpha, beta)


def csr_mul(x: CSRTensor, y: Tensor) -> CSRTensor:
    """The stored values times the elements of the dense `y` at their positions."""
    return expect("csr_mul", x, CSRTensor) * y


def csr_div(x: CSRTensor, y: Tensor) -> Tensor:
    """The stored values divided by the elements of the dense `y` at their positions, as a plain Tensor."""
    return (expect("csr_div", x, CSRTensor) / y).values


def csr_gather(indptr: Tensor, indices: Tensor, dense: Tensor, sparse_shape: Any) -> Tensor:
    """The elements of `dense` at the positions of a compressed-row matrix."""
    columns = checks.indices("csr_gather", unwrap("csr_gather", indices, "indices"))
    rows = sparse.csr2coo(indptr, columns.shape[0])._data.long()
    shape = checks.integers("csr_gather", "sparse_shape", sparse_shape, 0)
    return sparse.sample("csr_gather", dense, (rows, columns), shape)


def csr_reduce_sum(csr_tensor: CSRTensor, axis: int) -> Tensor:
    """The dense sums along an axis, which stays with size one."""
    return expect("csr_reduce_sum", csr_tensor, CSRTensor).sum(axis)


def csr_mv(csr_tensor: CSRTensor, dense: Tensor) -> Tensor:
    """The product with a dense column."""
    return expect("csr_mv", csr_tensor, CSRTensor).mv(dense)


def _flipped(matrix: Any, transpose: bool, adjoint: bool) -> Any:
    if transpose and adjoint:
        raise ValueError("For 'csr_mm', a matrix cannot be both transposed and replaced by its adjoint.")
    if not (transpose or adjoint):
        return matrix
    if not isinstance(matrix, CSRTensor):
        dense = unwrap("csr_mm", matrix, "b")
        return wrap(dense.mH if adjoint else dense.mT)
    at, values, shape = matrix._entries()
    entries = sparse.in_order("csr_mm", at[::-1], values.conj() if adjoint else values, shape[::-1])
    return matrix._from_entries(*entries, shape[::-1])


def csr_mm(
    a: CSRTensor,
    b: CSRTensor | Tensor,
    trans_a: bool = False,
    trans_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Any:
    """The matrix product, sparse if `b` is. Either may first be transposed or replaced by its adjoint."""
    return _flipped(expect("csr_mm", a, CSRTensor), trans_a, adjoint_a).mm(_flipped(b, trans_b, adjoint_b))


def csr_softmax(logits: CSRTensor, dtype: Type) -> CSRTensor:
    """The softmax of each row's stored values, in `dtype`."""
    scores = expect("csr_softmax", logits, CSRTensor).astype(dtype)
    return scores._with_values(wrap(coordinate.softmax("csr_softmax", scores._entries())))
