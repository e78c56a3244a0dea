"""The Primitives on sparse data in its parts, against the same computation on dense arrays."""

import numpy as np
import pytest
import scipy.special
from helpers import assert_close, floats
from zoospore.ops.operations import _csr_ops
from zoospore.ops.operations import sparse_ops as S

import zoospore as ms
from zoospore import Tensor
from zoospore._compat import sparse


def thinned(*shape, seed=0):
    generator = np.random.default_rng([seed, *shape])
    return (generator.integers(-4, 5, shape) * (generator.random(shape) < 0.5)).astype(np.float32)


def parts(dense, order=slice(None)):
    indices = np.argwhere(dense)[order].copy()
    return Tensor(indices), Tensor(dense[tuple(indices.T)]), Tensor(np.array(dense.shape))


def whole(indices, values, shape):
    dense = np.zeros(shape.tolist(), values.asnumpy().dtype)
    np.add.at(dense, tuple(indices.asnumpy().T), values.asnumpy())
    return dense


def compressed(dense):
    return S.SparseTensorToCSRSparseMatrix()(*parts(dense, slice(None, None, -1)))


def listed(results):
    return [each.tolist() for each in results]


A, B = thinned(2, 3, 4), thinned(2, 3, 4, seed=1)


@pytest.fixture(autouse=True, params=["eager", pytest.param("graph", marks=pytest.mark.slow)])
def every_primitive_in_mode(request, monkeypatch):
    """In the graph form of a test, each call of a Primitive is compiled."""

    def compiled(plain):
        def call(self, *inputs):
            return ms.jit(lambda *inputs: plain(self, *inputs), fullgraph=True)(*inputs)

        return call

    if request.param == "graph" and "refused" not in request.node.name:
        for kind, plain in [
            (getattr(sparse, name), getattr(sparse, name).__call__) for name in sparse.__all__
        ]:
            monkeypatch.setattr(kind, "__call__", compiled(plain))


def test_two_sparse_operands():
    assert_close(whole(*S.SparseAdd()(*parts(A), *parts(B), Tensor(0.0))), A + B)
    assert_close(S.SparseAdd()(*parts(A), *parts(B), Tensor(2.0)), parts(np.where(abs(A + B) < 2, 0, A + B)))
    shape = parts(A)[2]
    assert_close(whole(*S.SparseSparseMaximum()(*parts(A), *parts(B)), shape), np.maximum(A, B))
    assert_close(whole(*S.SparseSparseMinimum()(*parts(A), *parts(B)), shape), np.minimum(A, B))


def test_a_dense_operand_is_broadcast():
    row = np.float32([1, 2, 4, 8])
    for operator, expected in [
        (S.SparseDenseCwiseAdd(), A + row),
        (S.SparseDenseCwiseMul(), A * row),
        (S.SparseDenseCwiseDiv(), A / row),
    ]:
        assert_close(operator(*parts(A), Tensor(row)), Tensor(expected[A != 0]))


def test_entries_are_moved():
    assert_close(S.SparseReorder()(*parts(A, slice(None, None, -1))), parts(A)[:2])
    assert_close(S.SparseReshape()(*parts(A)[::2], (-1, 6)), parts(A.reshape(4, 6))[::2])
    assert_close(S.SparseConcat(-2)(*zip(parts(A), parts(B), strict=True)), parts(np.concatenate([A, B], 1)))
    pieces = zip(*map(parts, np.array_split(A, 3, 2)), strict=True)
    assert_close(S.SparseSplit(3)(2, *parts(A)), [each for kind in pieces for each in kind])


def test_softmax_leaves_out_what_is_not_stored():
    expected = Tensor(scipy.special.softmax(np.where(A, A, -1e9), -1)[A != 0])
    assert_close(S.SparseSoftmax()(*parts(A)), expected)
    assert_close(S.SparseMatrixSoftmax(ms.float32)(*compressed(A))[4], expected)


def test_gaps_are_filled():
    found = S.SparseFillEmptyRows()(Tensor([[2, 1], [0, 1]]), floats(4, 5), Tensor([4, 2]), Tensor(9.0))
    assert listed(found) == [
        [[0, 1], [1, 0], [2, 1], [3, 0]],
        [5, 9, 4, 9],
        [False, True, False, True],
        [2, 0],
    ]
    indices, values, shape = parts(A)
    assert_close(S.SparseToDenseV2()(indices, shape, values, Tensor(7.0)), np.where(A, A, 7))
    assert S.SparseToDenseV2()(Tensor([0, 2]), Tensor([3]), Tensor(5), Tensor(1)).tolist() == [5, 1, 5]


def test_products_with_an_addend():
    a, b, c, scales = A[0], B[0].T.copy(), thinned(3, 3), (Tensor(2.0), Tensor(3.0))
    assert_close(S.SparseAddmm()(*parts(a), Tensor(b), Tensor(c), *scales), 2 * a @ b + 3 * c)
    by_columns = [part.T if part.ndim == 2 else part for part in (*parts(c), *parts(a))]
    indices, *rest = S.Sspaddmm()(*by_columns, Tensor(b), *scales)
    assert_close(whole(indices.T, *rest), 2 * a @ b + 3 * c)


def test_sets():
    x, y = Tensor([[3, 1, 3], [2, 2, 2]]), Tensor([[1, 5], [2, 2]])
    for operation, rows in {
        "a-b": [[3], [0]],
        "B-A": [[5], [0]],
        "intersection": [[1], [2]],
        "union": [[1, 3, 5], [2, 0, 0]],
    }.items():
        assert whole(*S.DenseToDenseSetOperation(operation)(x, y)).tolist() == rows
        assert whole(*S.DenseToSparseSetOperation(operation)(x, *parts(y.asnumpy()))).tolist() == rows
    assert S.SetSize()(*parts(np.array([[3, 1, 3], [0, 0, 0], [2, 0, 2]]))).tolist() == [2, 0, 1]


def test_counts():
    x, weights = parts(np.array([[1, 3, 1], [0, 2, 0]])), floats(1, 2, 4, 8)
    assert whole(*S.SparseCountSparseOutput()(*x, weights)).tolist() == [[0, 5, 0, 2], [0, 0, 8, 0]]
    assert whole(*S.SparseCountSparseOutput(maxlength=3)(*x, floats())).tolist() == [[0, 2, 0], [0, 0, 1]]
    assert whole(*S.SparseCountSparseOutput(True, 5)(*x, weights)).tolist()[0] == [0, 1, 0, 1, 0]


def test_ragged_rows():
    values, splits = Tensor([1, 2, 3, 4]), [Tensor([0, 2, 2, 3]), Tensor([0, 1, 3, 4])]
    expected = [[[1, 0], [2, 3]], [[0, 0], [0, 0]], [[4, 0], [0, 0]]]
    assert whole(*S.RaggedTensorToSparse(ms.int64)(splits, values)).tolist() == expected
    assert (
        S.RaggedTensorToTensor(["ROW_SPLITS"] * 2)((-1, -1, -1), values, Tensor(0), splits).tolist()
        == expected
    )
    by_rows = S.RaggedTensorToTensor(["FIRST_DIM_SIZE", "VALUE_ROWIDS"])
    found = by_rows((-1, 2), values, Tensor(9), [Tensor(3), Tensor([0, 0, 0, 1])])
    assert found.tolist() == [[1, 2], [4, 9], [9, 9]]


def test_segments_of_chosen_rows():
    x, chosen = Tensor([[1.0], [2.0], [4.0]]), (Tensor([2, 0, 1]), Tensor([0, 0, 2]))
    for name, first in {"Sum": 5, "Mean": 2.5, "SqrtN": 5 / 2**0.5}.items():
        assert_close(getattr(S, f"SparseSegment{name}")()(x, *chosen), [[first], [0], [2]])
        counted = getattr(S, f"SparseSegment{name}WithNumSegments")
        assert_close(counted()(x, *chosen, Tensor([4])), [[first], [0], [2], [0]])


@pytest.mark.parametrize("a, b", [(A, B), (A[0], B[0])], ids=["batch", "one"])
def test_compressed_matrices(a, b):
    x, y, dense = compressed(a), compressed(b), S.CSRSparseMatrixToDense()
    assert_close(dense(*x), a)
    assert_close(S.CSRSparseMatrixToSparseTensor()(*x), parts(a))
    assert_close(S.DenseToCSRSparseMatrix()(Tensor(a), parts(a)[0]), x)
    assert_close(S.SparseMatrixNNZ()(*x), np.atleast_1d((a != 0).sum((-2, -1))))
    assert_close(S.SparseMatrixTranspose()(*x), compressed(a.mT))
    assert_close(dense(*S.SparseMatrixAdd()(*x, *y, Tensor(2.0), Tensor(-1.0))), 2 * a - b)
    assert_close(dense(*S.SparseMatrixSparseMatMul(transpose_b=True)(*x, *y)), a @ b.mT)
    assert_close(S.SparseMatrixMatMul(adjoint_x1=True, transpose_output=True)(*x, Tensor(b)), b.mT @ a)


def test_the_parts_of_a_batch():
    batch = np.float32([[[0, 1], [2, 3]], [[0, 0], [4, 0]]])
    assert listed(compressed(batch)) == [[2, 2, 2], [0, 3, 4], [0, 1, 3, 0, 0, 1], [1, 0, 1, 0], [1, 2, 3, 4]]


def test_the_ordering_eliminates_a_hub_late():
    arrow = np.eye(4, dtype=np.float32)
    arrow[:, 0] = 1
    order = S.SparseMatrixOrderingAMD()(*compressed(np.stack([arrow, np.eye(4, dtype=np.float32)])))
    assert order.tolist() == [[1, 2, 0, 3], [0, 1, 2, 3]]


def test_the_primitives_under_csr_tensors():
    a, column = A[0], Tensor(B[0, :1].T + 9)
    shape, _, starts, columns, values = compressed(a)
    x = starts, columns, values, a.shape
    assert_close(_csr_ops.CSRMV()(*x, column), a @ column.asnumpy())
    assert_close(_csr_ops.CSRMM()(*x, column), a @ column.asnumpy())
    assert_close(_csr_ops.CSRReduceSum()(*x, 1), a.sum(1, keepdims=True))
    gathered = _csr_ops.CSRGather()(starts, columns, column.T, a.shape)
    assert_close(
        [_csr_ops.CSRMul()(*x, column.T), _csr_ops.CSRDiv()(*x, column.T)],
        [values * gathered, values / gathered],
    )
    assert_close(_csr_ops.COO2CSR()(_csr_ops.CSR2COO()(starts, values.size), int(shape[0])), starts)


@pytest.mark.slow
def test_they_compile_with_their_gradients():
    at, values, shape = parts(A)

    def loss(values):
        total = S.SparseAdd()(at, values, shape, *parts(B), Tensor(0.0))
        return (S.SparseSoftmax()(*total) * total[1]).sum()

    assert_close(ms.jit(ms.grad(loss), fullgraph=True)(values), ms.grad(loss)(values))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: S.SparseReorder()(Tensor([[3, 0]]), floats(1), Tensor([3, 3])), "outside the shape"),
        (lambda: S.SparseAdd()(*parts(A), *parts(A[:1]), Tensor(0.0)), "differ"),
        (lambda: S.SparseReshape()(*parts(A)[::2], Tensor([5, -1])), "cannot become"),
        (lambda: S.SparseToDenseV2()(Tensor([1, 0]), Tensor([3]), Tensor(5), Tensor(1)), "row-major order"),
        (lambda: S.SparseSegmentSumWithNumSegments()(floats(1), Tensor([0]), Tensor([2]), 2), "at least 3"),
        (lambda: S.SparseMatrixNNZ()(*compressed(A)[:3], *compressed(A * 0)[3:]), "row pointers must rise"),
        (lambda: S.RaggedTensorToSparse()([Tensor([0, 3])], floats(1, 2)), "3 items, not 2"),
    ],
)
def test_inconsistent_parts_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
