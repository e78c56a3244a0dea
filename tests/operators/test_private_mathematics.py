"""The Primitives of mathematics and sampling that `ops` does not list, and the parts of `scipy`."""

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from helpers import assert_close, assert_compiles_alike, floats, normal
from zoospore.ops.operations import math_ops, random_ops

import zoospore as ms
from zoospore import Tensor, mint
from zoospore.ops import auto_generate
from zoospore.scipy import linalg, ops_wrapper, utils
from zoospore.scipy import ops as scipy_ops

A, B = normal(4, 4), normal(4, 2)
a, b = A.asnumpy(), B.asnumpy()


def test_class_forms_of_functions():
    M = auto_generate
    for found, expected in [
        (math_ops.AddV2()(A, A), a + a),
        (M.DivMods()(A, 0.5, "floor"), a // 0.5),
        (M.XLogYScalarSelf()(2, A.abs()), 2 * np.log(abs(a))),
        (M.XLogYScalarOther()(A, 2), a * np.log(2)),
        (M.Correlate("full")(A[0], B[0]), np.correlate(a[0], b[0], "full")),
        (M.IDCT()(M.DCT()(A), 2, None, -1, "ortho"), a),
        (M.DCTN()(A), scipy.fft.dctn(a, norm="ortho")),
        (M.IDCTN()(A), scipy.fft.idctn(a, norm="ortho")),
        (M.TraceV2()(A, 1), np.trace(a, -1)),
        (M.LinalgVectorNorm()(A, 1, 0), abs(a).sum(0)),
        (M.LpNormV2()(A * 0, 2.0, (0,), False, 0.5), [0.5] * 4),
        (M.LinalgQr()(B)[1].abs(), abs(np.linalg.qr(b)[1])),
        (M.QR("economic")(B)[1].abs(), abs(np.linalg.qr(b)[1])),
        (M.Shift(-1, 0)(B, 7), [*b[1:], [7, 7]]),
        (M.LstsqV2()(B, A)[0], np.linalg.lstsq(b, a)[0]),
        (M.SolveTriangular()(A, B, 1), scipy.linalg.solve_triangular(a, b, 1)),
        (scipy_ops.SolveTriangular(True)(A, B), scipy.linalg.solve_triangular(a, b, lower=True)),
        (math_ops.SelfAdjointEig(False)(A)[0], np.linalg.eigvalsh(a)),
        (scipy_ops.Eig()(A)[0].sum(), np.trace(a)),
        (utils._nd_transpose(B), b.T),
        (utils._safe_normalize(floats(3, 4)), ([0.6, 0.8], 5)),
        (utils._safe_normalize(floats(1e-9)), ([0], 0)),
        (ops_wrapper.matrix_set_diag(A * 0, floats(1, 2, 3), 1), np.diag([1, 2, 3], 1)),
    ]:
        assert_close(found, expected, 1e-4)


def test_lu_gives_its_permutation():
    packed, order = math_ops.Lu(ms.int64)(A)
    product = (packed.tril(-1) + mint.eye(4)) @ packed.triu()
    assert_close(product, A[order])
    assert_close(scipy_ops.LU()(A)[2].float() @ product, A)


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_lu_solve(trans):
    matrix, rhs = a + 1j * a.T**2, b[:, 0].astype(np.complex64)
    expected = scipy.linalg.lu_solve(scipy.linalg.lu_factor(matrix), rhs, trans)
    assert_close(linalg.lu_solve(linalg.lu_factor(Tensor(matrix)), Tensor(rhs), trans), expected, 1e-4)


def test_tridiagonal_solve():
    matrix = np.diag(a[0, :-1], 1) + np.diag(a[1]) + np.diag(a[2, 1:], -1)
    assert_close(math_ops.TridiagonalSolve()(A[:3], B), np.linalg.solve(matrix, b), 1e-4)
    with pytest.raises(ValueError, match="singular"):
        math_ops.TridiagonalSolve()(A[:3] * 0, B)


@pytest.mark.parametrize(
    "name, arguments, public",
    [
        ("RandExt", [(3,)], lambda: mint.rand(3)),
        ("Randn", [(3,)], lambda: mint.randn(3)),
        ("RandInt", [2, 9, (3,)], lambda: mint.randint(2, 9, (3,))),
        ("RandLikeExt", [B], lambda: mint.rand_like(B)),
        ("RandnLike", [B], lambda: mint.randn_like(B)),
        ("RandIntLike", [B, 2, 9], lambda: mint.randint_like(B, 2, 9)),
        ("RandpermExt", [5], lambda: mint.randperm(5)),
        ("MultinomialExt", [A.abs(), 2, False], lambda: mint.multinomial(A.abs(), 2)),
        ("BernoulliExt", [A.sigmoid()], lambda: mint.bernoulli(A.sigmoid())),
        ("NormalTensorFloat", [B, 2.0], lambda: mint.normal(B, 2.0)),
        ("NormalFloatFloat", [1.0, 2.0, (3,)], lambda: mint.normal(1.0, 2.0, (3,))),
        ("UniformExt", [B, 1.0, 2.0], lambda: B.copy().uniform_(1.0, 2.0)),
        ("InplaceUniform", [B.copy(), 1.0, 2.0], lambda: B.copy().uniform_(1.0, 2.0)),
        ("InplaceNormal", [B.copy(), 1.0, 2.0], lambda: B.copy().normal_(1.0, 2.0)),
        ("InplaceRandom", [B.copy(), 1, 9], lambda: B.copy().random_(1, 9)),
        ("InplaceBernoulliScalar", [B.copy(), 0.5], lambda: B.copy().bernoulli_(0.5)),
    ],
)
def test_a_seed_and_an_offset_name_the_generators_draw(name, arguments, public):
    ms.manual_seed(5)
    assert_close(getattr(auto_generate, name)()(*arguments, Tensor(5), Tensor(0)), public())


def test_a_graph_draws_where_it_is_told():
    draw = auto_generate.RandExt()
    assert_compiles_alike(lambda *at: draw((3,), *at), (Tensor(1), Tensor(0)), (Tensor(2), Tensor(4)))
    uniform = random_ops.Uniform(1.0, 2.0, 3)
    assert_close(uniform(B), uniform(B))
    assert 1 <= uniform(B).min() < uniform(B).max() < 2
