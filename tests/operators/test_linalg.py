"""Edge cases of linear algebra, and the operators that take functions."""

import numpy as np
import pytest
import scipy.linalg
from helpers import assert_close, normal, on_device

import zoospore as ms
from zoospore import Tensor, ops
from zoospore.scipy import optimize

both_modes = pytest.mark.parametrize("run", [lambda f: f, ms.jit(fullgraph=True)], ids=["eager", "graph"])
SINGULAR = np.array([[1, 2], [2, 4]], np.float32)


@pytest.mark.parametrize("total", [ops.trace, lambda x: ops.matmul(x.sum(0), ops.ones_like(x[0]))])
def test_half_precision_accumulates_in_float32(total):
    result = total(Tensor(np.diag(np.array([2048] + [1] * 64, np.float16))))
    assert (result.dtype, float(result)) == (ms.float16, 2112)


def test_integer_products_are_exact():
    assert int(ops.matmul(Tensor([2**30 + 1]), Tensor([2**30 + 1]))) == (2**30 + 1) ** 2


def test_a_zero_beta_drops_nan():
    x = ops.ones((2, 2))
    for factor in (x, x.half()):
        assert_close(ops.addmm(x * np.nan, factor, factor, beta=0), np.full((2, 2), 2))


@both_modes
def test_a_failed_factorization_is_reported(run):
    with pytest.raises(RuntimeError, match="positive definite"):
        run(lambda x: ops.cholesky(x))(Tensor(-SINGULAR))
    for invert in (ops.inverse, lambda x: ops.matrix_power(x, -2)):
        with pytest.raises(RuntimeError, match="not invertible"):
            run(invert)(Tensor(SINGULAR))


def test_nan_spoils_only_its_own_matrix():
    values = ops.svd(Tensor(np.stack([SINGULAR, SINGULAR * np.nan])), compute_uv=False).asnumpy()
    np.testing.assert_allclose(values, [[5, 0], [np.nan, np.nan]], atol=1e-5)


def test_empty_batches():
    x = ops.zeros((0, 3, 3))
    assert ops.inverse(x).shape == ops.cholesky(x).shape == ops.bmm(x, x).shape == (0, 3, 3)
    assert ops.rfft(x).shape == (0, 3, 2)


@both_modes
def test_the_gradient_of_the_matrix_logarithm(run):
    x, step = np.array([[2.0, 1], [0, 2]]), np.array([[1e-6, 2e-6], [3e-6, 0]])
    gradient = run(ms.grad(lambda x: ops.MatrixLogarithm()(x).real()))(Tensor(x)).asnumpy()
    change = (scipy.linalg.logm(x + step) - scipy.linalg.logm(x - step)).sum().real / 2
    assert (gradient * step).sum() == pytest.approx(change, rel=1e-4)


@both_modes
def test_higher_derivatives(run):
    x = np.array([0.5, 1], np.float32)
    assert_close(run(lambda x: ops.derivative(ops.sin, x, 3))(Tensor(x)), (np.sin(x), -np.cos(x)))
    # The curve is x + t + t**2 / 2.
    series = Tensor(np.array([[1, 1], [1, 1], [0, 0]], np.float32))
    assert_close(
        run(lambda x: ops.jet(ops.exp, x, series))(Tensor(x)), (np.exp(x), np.outer([1, 2, 4], np.exp(x)))
    )


def test_several_inputs_and_outputs():
    def both(x, y):
        return x * y, x + y

    point = Tensor(3.0), Tensor(4.0)
    assert_close(ops.derivative(both, point, 2), ([12, 7], [2, 0]))
    outputs, slope = ops.linearize(both, point)
    assert_close((outputs, slope((Tensor(1.0), Tensor(2.0)))), ((12, 7), (10, 3)))


@pytest.mark.parametrize("method", ["BFGS", "LBFGS"])
def test_minimize(method):
    def valley(x, depth):
        return depth * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    start = Tensor(np.zeros(2))
    found = optimize.minimize(valley, start, (10,), method)
    assert found.success
    assert_close(found.x, np.ones(2), 1e-4)
    assert optimize.minimize(valley, start, (10,), method, options={"maxiter": 1}).status == 1
    with pytest.raises(NotImplementedError, match="bounds"):
        optimize.minimize(valley, start, (10,), method, bounds=[(0, 1)] * 2)


def test_line_search():
    found = optimize.line_search(lambda x: ((x - 1) ** 2).sum(), ops.zeros(2), Tensor([5.0, 5.0]))
    assert found[:5] == (False, 1, 3, 3, 2)
    assert (found.a_k, found.f_k) == pytest.approx((0.2, 0), abs=1e-6)


def test_the_assignment_solver_can_be_imported_like_a_module():
    import zoospore.scipy.optimize.linear_sum_assignment as solve

    assert solve is optimize.linear_sum_assignment


def test_assignment_within_a_limit():
    rows, columns = optimize.linear_sum_assignment(
        Tensor([[5, 1, 0], [9, 9, 0], [2, 3, 0]]), False, Tensor(2)
    )
    assert_close((rows, columns), (np.array([0, 2, -1]), np.array([1, 0, -1])))


@both_modes
def test_baddbmm_with_an_addend_of_a_higher_rank(run):
    mask, x, y = normal(2, 2, 1, 5), normal(4, 3, 2), normal(4, 2, 5)
    assert_close(run(lambda mask: ms.mint.baddbmm(mask, x, y))(mask), mask.reshape(4, 1, 5) + x @ y)
    assert_close(run(lambda mask: ops.baddbmm(mask, x, y))(mask[:1, :1]), mask[:1, :1] + x @ y)


def test_eigenvalues_ascend_in_magnitude():
    a = normal(2, 5, 5)
    values, vectors = ops.eig(a)
    assert (np.diff(values.abs().asnumpy()) >= 0).all()
    assert_close(a.astype(ms.complex64) @ vectors, vectors * values[:, None], 1e-4)
    assert_close(ops.eigvals(a).abs(), values.abs(), 1e-4)


def test_a_program_for_ascend_multiplies_bytes_into_int32(mode):
    x, multiply = ms.Tensor([[100]], ms.int8), mode(lambda x: ops.MatMul()(x, x))
    assert multiply(x).dtype is ms.int8
    with pytest.warns(UserWarning, match="Ascend"), on_device("Ascend"):
        assert_close(multiply(x), ms.Tensor([[10000]], ms.int32))
