"""Sparse tensors as values: their attributes, their operators, transforms over them, and their size."""

import pickle

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal, run_python

import zoospore as ms
from zoospore import Tensor, ops
from zoospore._eager.operators.shape import sparse

DENSE = np.float32([[0, 4, 0], [3, 0, 0]])


def coo(values=None):
    return ms.COOTensor(
        Tensor([[1, 0], [0, 1]], ms.int32), floats(3, 4) if values is None else values, (2, 3)
    )


def csr(values=None):
    return coo(values).to_csr()


def test_attributes():
    row = ms.RowTensor(Tensor([1]), Tensor([[1.0, 2.0, 3.0]]), (2, 3))
    assert (coo().dtype, coo().size, coo().itemsize, coo().ndim) == (ms.float32, 2, 4, 2)
    assert ops.coo_tensor_get_dense_shape(coo()) == ops.csr_tensor_get_dense_shape(csr()) == (2, 3)
    assert ops.row_tensor_get_dense_shape(row) == ms.RowTensor(row_tensor=row).dense_shape == (2, 3)
    assert csr().astype(ms.int8).to_dense().dtype == ms.int8
    copies = (
        ms.SparseTensor(*coo().to_tuple()),
        ms.CSRTensor(csr_tensor=csr()),
        pickle.loads(pickle.dumps(csr())),
    )
    assert_close([copy.to_dense() for copy in copies], [DENSE] * 3)
    with pytest.raises(AttributeError):
        row.values = floats(1)


def test_repr():
    assert repr(coo().astype(ms.int32)) == (
        "COOTensor(shape=[2, 3], dtype=Int32, indices=Tensor(shape=[2, 2], dtype=Int32, value=\n"
        "[[1 0]\n [0 1]]), values=Tensor(shape=[2], dtype=Int32, value=[3 4]))"
    )


@pytest.mark.parametrize("form", [coo, csr])
def test_a_dense_operand_on_either_side(mode, form):
    def combine(a, x):
        return a + x, x + a, a - x, x - a, (a * x).to_dense(), (x * a).to_dense(), (2 * a / x).to_dense()

    x = np.float32([1, 2, 4])
    expected = [DENSE + x, DENSE + x, DENSE - x, x - DENSE, DENSE * x, DENSE * x, 2 * DENSE / x]
    assert_close(mode(combine)(form(), Tensor(x)), expected)


def test_sums_of_sparse_tensors_stay_sparse():
    other = ms.CSRTensor(Tensor([0, 2, 2]), Tensor([0, 1]), floats(1, 2), (2, 3))
    assert_close([(coo() - other).to_dense(), (other + coo()).indptr], [[[-1, 2, 0], [3, 0, 0]], [0, 2, 3]])
    row = ms.RowTensor(Tensor([2, 0]), Tensor([[1.0], [2.0]]), (3, 1))
    assert_close((row + row).to_tuple()[:2], [[0, 2], [[4], [2]]])


def test_blocks_as_values():
    blocks = ms.CSRTensor(Tensor([0, 0, 2]), Tensor([0, 2]), Tensor([[1.0, 2.0], [3.0, 4.0]]), (2, 3, 2))
    assert_close([(blocks * floats(1, 10)).sum(1)], [[[[0, 0]], [[4, 60]]]])
    assert blocks.to_dense().shape == (2, 3, 2)


def test_no_entries(mode):
    def use(x):
        empty = ops.dense_to_sparse_csr(Tensor(np.zeros((2, 3), np.float32)))
        return empty.mm(x), empty.to_coo().to_dense(), ops.csr_softmax(empty, ms.float32).sum(1)

    assert_close(mode(use)(normal(3, 2)), [np.zeros((2, 2)), np.zeros((2, 3)), np.zeros((2, 1))])


@pytest.mark.parametrize("form", [coo, csr])
def test_arguments_and_results_of_a_graph(form):
    assert_compiles_alike(lambda a: (a * a.values.sum()).to_dense(), form(), form(floats(1, -2)))
    assert_close(ms.jit(lambda a: -a, fullgraph=True)(form()).to_dense(), [*-DENSE])


@pytest.mark.parametrize("form", [coo, csr])
def test_the_gradient_of_a_sparse_argument_is_sparse(mode, form):
    x = normal(2, 3)
    of_matrix, of_x = mode(ms.grad(lambda a, x: (a * x).values.sum(), (0, 1)))(form(), x)
    assert type(of_matrix) is type(form())
    assert_close([of_matrix.to_dense(), of_x], [x.asnumpy() * (DENSE != 0), DENSE])


def test_a_sparse_result_of_a_differentiated_function(mode):
    result, gradient = mode(ms.value_and_grad(lambda x: ops.coo_square(coo(x))))(floats(1, 2))
    assert_close([result.values, gradient], [[1, 4], [2, 4]])


def test_row_tensors_are_dispatched_by_type():
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Tensor")(lambda x: x * 2)
    scale.register("RowTensor")(lambda x: ms.RowTensor(x.indices, x.values * 3, x.dense_shape))
    assert_close(scale(ms.RowTensor(Tensor([1]), floats(2), (2,))).to_dense(), [0, 6])


@pytest.mark.slow
def test_a_large_product_has_the_gradients_of_a_small_one(mode, monkeypatch):
    def product(values, x):
        return (csr(values).mm(x) ** 2).sum()

    def derivatives(values, x):
        first = ms.grad(product, (0, 1))
        return product(values, x), first(values, x), ms.grad(lambda x: first(values, x)[0].sum())(x)

    arguments = floats(3, 4), normal(3, 5)
    expected = derivatives(*arguments)
    monkeypatch.setattr(sparse, "_MOST_PRODUCTS", 4)
    assert_close(mode(derivatives)(*arguments), expected)
    assert_close(mode(ms.grad(product, 1))(*arguments), expected[1][1])
    with pytest.raises(RuntimeError, match="index"):
        mode(ops.SparseTensorDenseMatmul())(Tensor([[0, 0], [2, 0]]), arguments[0], (2, 3), arguments[1])


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (lambda: ms.COOTensor(Tensor([0, 1]), floats(3, 4), (2, 2)), ValueError),
        (lambda: ms.COOTensor(Tensor([[0.0, 1.0]]), floats(3), (2, 2)), TypeError),
        (lambda: ms.CSRTensor(Tensor([0, 1]), Tensor([0]), floats(3), (2, 2)), ValueError),
        (lambda: ms.RowTensor(Tensor([0]), floats(3), (2, 2)), ValueError),
        (lambda: ms.COOTensor(Tensor([[0, 2]]), floats(3), (2, 2)).coalesce(), IndexError),
        (lambda: coo() * coo(), TypeError),
        (lambda: coo() * floats(1, 2), ValueError),
    ],
)
def test_misuse(wrong, error):
    with pytest.raises(error, match=r"^For '\w+', "):
        wrong()


LARGE = """
import resource
import numpy as np
import zoospore as ms

def run(size):
    rng = np.random.default_rng(0)
    indptr, columns = ms.Tensor(np.arange(size + 1) * 10), ms.Tensor(rng.integers(0, size, size * 10))
    values, x = ms.ops.ones(size * 10), ms.ops.ones((size, 1))
    total = lambda values, x: (ms.CSRTensor(indptr, columns, values, (size, size)) * x).mv(x).sum()
    gradient = ms.value_and_grad(total, (0, 1))
    for function in (gradient, ms.jit(gradient, fullgraph=True)):
        assert function(values, x)[0] == size * 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

small = run(100)
print(run(100_000) - small)
"""


@pytest.mark.slow
def test_memory_follows_the_number_of_entries(tmp_path):
    (tmp_path / "large.py").write_text(LARGE)
    finished = run_python(tmp_path / "large.py")
    assert finished.returncode == 0, finished.stderr
    assert int(finished.stdout) < 300, "megabytes, where the dense matrix would take 40,000"


def test_positions_get_no_gradient(mode):
    gradients = mode(ms.grad(lambda *parts: ms.COOTensor(*parts, (2, 3)), (0, 1)))(*coo().to_tuple()[:2])
    assert_close(gradients, (coo().indices * 0, floats(1, 1)))
