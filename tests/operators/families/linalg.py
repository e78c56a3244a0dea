"""Products, decompositions and solvers."""

import numpy as np
import scipy.linalg
from operators.record import Op, real, whole


def everywhere(name, *more):
    return " ".join([f"ops.{name} mint.{name} Tensor.{name}", *more])


def regular(*shape):
    """Well-conditioned matrices with positive determinants."""
    return real(*shape) / 2 + 3 * np.eye(*shape[-2:], dtype=np.float32)


def flip(x):
    return x.swapaxes(-1, -2)


def gram(x):
    return x @ flip(x)


def scaled(op, *tensors):
    return op(*tensors, beta=0.5, alpha=-2)


def settings(*args, **kwargs):
    return lambda op, *tensors: op(*tensors, *args, **kwargs)


def squares(results):
    """Singular vectors and eigenvectors are defined up to their signs."""
    return [result * result for result in results]


def svd(x, full=False):
    u, s, vh = np.linalg.svd(x, full)
    return squares([s, u, flip(vh)])


def householder(x, tau):
    q = np.eye(len(x))
    for v, scale in zip((np.tril(x, -1) + np.eye(*x.shape)).T, tau, strict=True):
        q = q - scale * np.outer(q @ v, v)
    return q


def unpacked(x):
    """For the pivots 3, 3, 3."""
    return np.eye(3)[[2, 0, 1]].T, np.tril(x, -1)[:, :3] + np.eye(3), np.triu(x)


def ridge(a, b, weight):
    return np.linalg.solve(gram(flip(a)) + weight * np.eye(a.shape[-1]), flip(a) @ b)


PIVOTS = np.array([3, 3, 3], np.int32)
WRONG_SIZES = (lambda op, x, y: op(y, y), ValueError)
NOT_SQUARE = (lambda op, x: op(x[..., :2]), ValueError)

PRODUCTS = [
    Op(
        everywhere("matmul"),
        np.matmul,
        (real(2, 1, 3, 4), real(2, 4, 5)),
        misuse=(WRONG_SIZES[0], RuntimeError),
    ),
    Op("ops.matmul", np.matmul, (real(4), real(4, 5)), misuse=(lambda op, x, y: op(x.half(), y), TypeError)),
    Op("ops.matmul ops.MatMul", np.matmul, (whole(3, 4), whole(4, 2))),
    Op(everywhere("mm", "ops.MatMul"), np.matmul, (real(3, 4), real(4, 2)), misuse=WRONG_SIZES),
    Op("ops.MatMul", lambda x, y: x.T @ y.T, (real(4, 3), real(2, 4)), attributes=(True, True)),
    Op(everywhere("bmm", "ops.BatchMatMul"), np.matmul, (real(2, 3, 4), real(2, 4, 2)), misuse=WRONG_SIZES),
    Op(
        "ops.BatchMatMul",
        lambda x, y: x @ flip(y),
        (real(2, 2, 3, 4), real(2, 2, 5, 4)),
        attributes={"transpose_b": True},
    ),
    Op("ops.mv mint.mv", np.matmul, (real(3, 4), real(4)), misuse=WRONG_SIZES),
    Op(
        everywhere("addmm"),
        lambda c, x, y: c / 2 - 2 * x @ y,
        (real(2), real(3, 4), real(4, 2)),
        scaled,
        misuse=(lambda op, c, x, y: op(x, x, y), ValueError),
    ),
    Op(
        "ops.addmm",
        lambda c, x, y: c / 2 - 2 * x @ y,
        (whole(2), whole(3, 4), whole(4, 2)),
        scaled,
        np.float32,
    ),
    Op(
        "Tensor.addmm_",
        lambda c, x, y: [c / 2 - 2 * x @ y] * 2,
        (real(3, 2), real(3, 4), real(4, 2)),
        lambda op, c, x, y: (scaled(op, c, x, y), c),
        traits="writes",
    ),
    Op(everywhere("addmv"), lambda c, x, y: c / 2 - 2 * x @ y, (real(3), real(3, 4), real(4)), scaled),
    Op(
        "ops.addr Tensor.addr",
        lambda c, x, y: c / 2 - 2 * np.outer(x, y),
        (real(3, 2), real(3), real(2)),
        scaled,
    ),
    Op(
        everywhere("baddbmm"),
        lambda c, x, y: c / 2 - 2 * x @ y,
        (real(3, 2), real(2, 3, 4), real(2, 4, 2)),
        scaled,
    ),
    Op(
        everywhere("addbmm"),
        lambda c, x, y: c / 2 - 2 * (x @ y).sum(0),
        (real(3, 2), real(2, 3, 4), real(2, 4, 2)),
        scaled,
    ),
    Op(
        "ops.dense ops.Dense mint.nn.functional.linear",
        lambda x, w, b: x @ w.T + b,
        (real(2, 3, 4), real(5, 4), real(5)),
        misuse=(lambda op, x, w, b: op(x, w.T), ValueError),
    ),
    Op("ops.baddbmm", lambda c, x, y: c + x @ y, (real(3, 2), real(3, 4), real(4, 2))),
    Op("ops.addbmm", lambda c, x, y: c + (x @ y).sum(0), (real(3, 2), real(3, 4), real(4, 2))),
    Op("ops.dense", lambda x, w, b: x @ w + b, (real(3, 4), real(4), real())),
    Op(
        "ops.bidense",
        lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
        (real(2, 3), real(2, 4), real(5, 3, 4), real(5)),
        misuse=(lambda op, x, y, w, b: op(y, x, w), ValueError),
    ),
    Op(
        "ops.einsum ops.einsum_ext mint.einsum",
        lambda x, y: x @ flip(y),
        (real(2, 3, 4), real(2, 5, 4)),
        lambda op, x, y: op("bqd,bkd->bqk", x, y),
        misuse=(lambda op, x, y: op("bd,bd->b", x, y), ValueError),
    ),
    Op(
        "mint.einsum",
        lambda x, y: flip(x @ y),
        (real(2, 3, 4), real(4, 5)),
        lambda op, x, y: op(x, [..., 0, 30], y, [30, 2], [..., 2, 0]),
        misuse=(lambda op, x, y: op(y, [0, 52]), ValueError),
    ),
    Op(
        "ops.Einsum",
        np.matmul,
        (whole(3, 4), whole(4, 2)),
        lambda op, x, y: op((x, y)),
        attributes=("ij,jk",),
    ),
    Op("ops.dot Tensor.dot", np.dot, (real(2, 3, 4), real(2, 4, 5)), misuse=WRONG_SIZES),
    Op("mint.dot Tensor.dot", np.dot, (real(4), real(4)), misuse=(lambda op, x, y: op(x, y[:2]), ValueError)),
    Op(
        "ops.batch_dot",
        lambda x, y: np.einsum("bik,bjkl->bijl", x, y),
        (real(2, 3, 4), real(2, 2, 4, 5)),
        misuse=WRONG_SIZES,
    ),
    Op("ops.batch_dot", lambda x, y: flip(x) @ flip(y), (real(2, 4, 3), real(2, 5, 4)), settings((1, -1))),
    Op("ops.batch_dot", lambda x, y: (x * y).sum(1, keepdims=True), (real(2, 3), real(2, 3))),
    Op(
        "ops.tensor_dot",
        np.tensordot,
        (real(2, 3, 4), real(3, 4, 2)),
        settings(2),
        misuse=(settings(1), ValueError),
    ),
    Op(
        "ops.tensor_dot",
        lambda x, y: np.tensordot(x, y, ((0, 2), (2, 1))),
        (real(2, 3, 4), real(3, 4, 2)),
        settings(((0, 2), (2, 1))),
    ),
    Op("ops.inner Tensor.inner", np.inner, (real(2, 3), real(4, 3))),
    Op("ops.vecdot", lambda x, y: (x * y).sum(0), (real(3, 4), real(3, 1)), settings(axis=0)),
    Op(
        everywhere("outer", "ops.ger ops.Ger Tensor.ger"),
        np.outer,
        (real(3), real(4)),
        misuse=(lambda op, x, y: op(x[None], y), ValueError),
    ),
    Op("ops.kron", np.kron, (real(2, 3), real(2, 2, 2))),
    Op(
        everywhere("cross", "ops.Cross"),
        lambda x, y: np.cross(x, y, axis=1),
        (real(2, 3, 3), real(2, 3, 3)),
        misuse=(lambda op, x, y: op(x[:, 0, :2], y[:, 0, :2]), ValueError),
    ),
    Op("ops.cross", np.cross, (real(3, 3), real(3, 3)), settings(-1)),
    Op(
        everywhere("trace", "ops.Trace"), np.trace, (real(3, 4),), misuse=(lambda op, x: op(x[0]), ValueError)
    ),
    Op("ops.trace", np.trace, (whole(3, 3),)),
    Op("mint.trace Tensor.trace", np.trace, (whole(3, 3),), dtype=np.int64),
    Op("Tensor.trace", lambda x: np.trace(x, -1, 2, 0), (real(3, 2, 4),), settings(-1, 2, 0)),
    Op(
        "ops.TridiagonalMatMul",
        lambda up, mid, low, x: (np.diag(up[0, :-1], 1) + np.diag(mid[0]) + np.diag(low[0, 1:], -1)) @ x,
        (real(1, 4), real(1, 4), real(1, 4), real(4, 2)),
        misuse=(lambda op, a, b, c, x: op(a, b, c, x.T), ValueError),
    ),
]

DECOMPOSITIONS = [
    Op(
        "ops.cholesky Tensor.cholesky ops.Cholesky",
        lambda x: np.linalg.cholesky(gram(x)),
        (regular(2, 3, 3),),
        lambda op, x: op(gram(x)),
        misuse=(lambda op, x: op(-gram(x)), RuntimeError),
    ),
    Op(
        "ops.cholesky",
        lambda x: np.linalg.cholesky(gram(x)).T,
        (regular(3, 3),),
        lambda op, x: op(gram(x), True),
    ),
    Op("ops.qr ops.Qr Tensor.qr mint.linalg.qr", lambda x: tuple(np.linalg.qr(x)), (regular(2, 4, 3),)),
    Op(
        "ops.qr mint.linalg.qr",
        lambda x: tuple(np.linalg.qr(x, "complete")),
        (regular(4, 3),),
        settings("complete"),
        traits="no_gradient",
    ),
    Op("mint.linalg.qr", lambda x: (np.zeros(0), np.linalg.qr(x, "r")), (regular(4, 3),), settings("r")),
    Op(
        "ops.geqrf ops.Geqrf Tensor.geqrf",
        lambda x: scipy.linalg.qr(x, mode="raw")[0],
        (regular(4, 3),),
        traits="no_gradient",
    ),
    Op("ops.orgqr ops.Orgqr Tensor.orgqr", lambda x, tau: householder(x, tau)[:, :3], (real(4, 3), real(3))),
    Op(
        "ops.ormqr ops.Ormqr Tensor.ormqr",
        lambda x, tau, y: householder(x, tau) @ y,
        (real(4, 3), real(3), real(4, 2)),
    ),
    Op(
        "ops.ormqr",
        lambda x, tau, y: y @ householder(x, tau).T,
        (real(4, 3), real(3), real(2, 4)),
        settings(False, True),
    ),
    Op("ops.svd ops.Svd Tensor.svd", svd, (real(2, 4, 3),), lambda op, x: squares(op(x)), tolerance=1e-4),
    Op(
        "ops.svd",
        lambda x: svd(x, True),
        (real(2, 3),),
        lambda op, x: squares(op(x, True)),
        traits="no_gradient",
    ),
    Op("ops.svd", lambda x: np.linalg.svd(x)[1], (real(4, 3),), settings(compute_uv=False)),
    Op(
        "ops.Svd",
        lambda x: (np.linalg.svd(x)[1], [np.zeros(1)] * 2),
        (real(4, 3),),
        attributes={"compute_uv": False},
    ),
    Op(
        "ops.eigvals Tensor.eigvals",
        lambda x: np.trace(x @ x),
        (real(3, 3),),
        lambda op, x: (op(x) * op(x)).sum(),
        np.complex64,
        "no_gradient",
    ),
    Op(
        "ops.eig ops.Eig",
        lambda x: np.zeros((3, 3)),
        (real(3, 3),),
        lambda op, x: (lambda w, v: x.astype(v.dtype) @ v - v * w)(*op(x)),
        np.complex64,
        "no_gradient",
        attributes=(True,),
    ),
    Op(
        "ops.lu_unpack ops.LuUnpack",
        lambda x, _: unpacked(x),
        (real(3, 4), PIVOTS),
        misuse=(lambda op, x, p: op(x, p + 1), ValueError),
    ),
]

SOLVERS = [
    Op(
        everywhere("inverse", "mint.linalg.inv ops.MatrixInverse"),
        np.linalg.inv,
        (regular(2, 3, 3),),
        misuse=NOT_SQUARE,
    ),
    Op(
        "ops.MatrixInverse",
        lambda x: np.linalg.inv(x.T),
        (regular(3, 3),),
        attributes=(True,),
        differs="Its gradient ignores `adjoint`.",
    ),
    Op("ops.cond", np.linalg.cond, (regular(2, 4, 3),)),
    Op("ops.cond", lambda x: np.linalg.cond(x, "fro"), (regular(3, 3),), lambda op, x: op(x, "fro")),
    Op("ops.baddbmm_ext", lambda x, a, b: x + a @ b, (real(3), real(2, 3, 4), real(2, 4, 3))),
    Op("ops.pinv", np.linalg.pinv, (regular(2, 4, 3),)),
    Op(
        "ops.pinv",
        lambda x: np.linalg.pinv(x, 0.9),
        (regular(4, 3),),
        settings(rtol=0.9),
        traits="no_gradient",
    ),
    Op("ops.pinv", lambda x: np.linalg.pinv(x, hermitian=True), (regular(3, 3),), settings(hermitian=True)),
    Op(
        "ops.matrix_solve ops.MatrixSolve",
        np.linalg.solve,
        (regular(2, 3, 3), real(2, 3, 2)),
        misuse=(lambda op, a, b: op(a * 0, b), ValueError),
    ),
    Op("ops.matrix_solve", lambda a, b: np.linalg.solve(a.T, b), (regular(3, 3), real(3, 2)), settings(True)),
    Op(
        "ops.MatrixTriangularSolve",
        lambda a, b: np.linalg.solve(np.tril(a).T, b),
        (regular(3, 3), real(3, 2)),
        attributes={"adjoint": True},
    ),
    Op(
        "mint.triangular_solve Tensor.triangular_solve",
        lambda b, a: (np.linalg.solve(np.triu(a, 1).T + np.eye(3), b), a),
        (real(3, 2), regular(3, 3)),
        settings(True, True, True),
    ),
    Op(
        "ops.cholesky_solve ops.CholeskySolve Tensor.cholesky_solve",
        lambda b, a: np.linalg.solve(gram(np.tril(a)), b),
        (real(3, 2), regular(3, 3)),
        call=lambda op, b, a: op(b, a.tril()),
    ),
    Op(
        "ops.cholesky_inverse Tensor.cholesky_inverse",
        lambda a: np.linalg.inv(gram(np.triu(a).T)),
        (regular(3, 3),),
        lambda op, a: op(a.triu(), True),
    ),
    Op(
        "ops.CholeskyInverse",
        lambda a: np.linalg.inv(gram(np.tril(a))),
        (regular(3, 3),),
        differs="It also reads the other triangle.",
    ),
    Op(
        "ops.lu_solve ops.LuSolve Tensor.lu_solve",
        lambda b, a, _: np.linalg.solve(np.linalg.multi_dot(unpacked(a)), b),
        (real(2, 3, 2), regular(3, 3), PIVOTS),
    ),
    Op(
        "ops.lstsq ops.Lstsq Tensor.lstsq",
        lambda a, b: np.linalg.lstsq(a, b, None)[0],
        (regular(4, 3), real(4, 2)),
        misuse=(lambda op, a, b: op(a.T, b), ValueError),
    ),
    Op("ops.lstsq", lambda a, b: np.linalg.lstsq(a, b, None)[0][:, None], (regular(2, 3), real(2))),
    Op("ops.MatrixSolveLs", lambda a, b: ridge(a, b, 0.5), (regular(2, 4, 3), real(2, 4, 2)), settings(0.5)),
]

FUNCTIONS = [
    Op(
        "ops.det ops.matrix_determinant ops.MatrixDeterminant Tensor.det Tensor.matrix_determinant",
        np.linalg.det,
        (real(2, 3, 3),),
        misuse=NOT_SQUARE,
    ),
    Op(
        "ops.slogdet ops.log_matrix_determinant ops.LogMatrixDeterminant "
        "Tensor.slogdet Tensor.log_matrix_determinant",
        lambda x: tuple(np.linalg.slogdet(x)),
        (-regular(2, 3, 3),),
    ),
    Op("ops.logdet Tensor.logdet", lambda x: np.log(np.linalg.det(x)), (regular(2, 3, 3),)),
    Op(
        "ops.matrix_power Tensor.matrix_power",
        lambda x: np.linalg.matrix_power(x, -2),
        (regular(2, 3, 3),),
        settings(-2),
    ),
    Op("ops.MatrixPower", lambda x: x @ x @ x, (whole(2, 3, 3),), attributes=(3,)),
    Op("ops.matrix_exp ops.MatrixExp", scipy.linalg.expm, (real(2, 3, 3),)),
    Op("ops.MatrixLogarithm", scipy.linalg.logm, (regular(3, 3).astype(np.complex128),)),
]

RECORDS = [*PRODUCTS, *DECOMPOSITIONS, *SOLVERS, *FUNCTIONS]

RECORDS += [
    Op("mint.vdot", np.vdot, (real(4), real(4)), misuse=(lambda op, x, y: op(x, y[:2]), ValueError)),
    Op(
        "mint.addr_",
        lambda x, u, v: 2 * x + 3 * np.outer(u, v),
        (real(2, 3), real(2), real(3)),
        lambda op, x, u, v: op(x * 1, u, v, 2, 3),
    ),
]
