"""SciPy's interface, against SciPy."""

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.optimize
from operators.families.linalg import gram, regular
from operators.record import Op, real, whole

TESTED_ELSEWHERE = "scipy.optimize.minimize scipy.optimize.line_search"


def like_scipy(name, inputs, call=lambda op, *arrays: op(*arrays), **fields):
    package, leaf = name.split(".")
    reference = getattr(getattr(scipy, package), leaf)
    return Op(f"scipy.{name}", lambda *arrays: call(reference, *arrays), inputs, call, **fields)


def eigenpairs(op, *matrices, **options):
    values, vectors = op(*matrices, **options)
    return values, vectors * vectors


def generalized(kind):
    return like_scipy(
        "linalg.eigh",
        (real(3, 3), regular(3, 3)),
        lambda op, a, b: eigenpairs(op, a, b, type=kind),
        tolerance=1e-4,
    )


RECORDS = [
    like_scipy(
        "fft.dct",
        (real(3, 4),),
        lambda op, x: op(x, 2, 5, 0, "ortho"),
        misuse=(lambda op, x: op(x, 1), ValueError),
    ),
    like_scipy("fft.idct", (real(3, 4),), lambda op, x: op(x, n=3, norm="ortho")),
    like_scipy("fft.dctn", (real(2, 3, 4),), lambda op, x: op(x, s=(2, 5), norm="ortho")),
    like_scipy("fft.idctn", (real(3, 4).astype(np.complex64) * (1 + 2j),), lambda op, x: op(x, norm="ortho")),
    like_scipy("linalg.block_diag", (real(2, 3), real(2), real())),
    like_scipy("linalg.cholesky", (regular(3, 3),), lambda op, x: op(gram(x))),
    like_scipy("linalg.cho_factor", (regular(1, 1),), lambda op, x: op(x, True)[0]),
    like_scipy("linalg.cho_solve", (regular(3, 3), real(3)), lambda op, c, b: op((c, True), b)),
    like_scipy("linalg.det", (real(3, 3),)),
    like_scipy("linalg.inv", (whole(3, 3) + 20 * np.eye(3, dtype=np.int32),), dtype=np.float64),
    like_scipy(
        "linalg.eigh",
        (real(3, 3),),
        lambda op, x: eigenpairs(op, x, lower=False),
        tolerance=1e-4,
    ),
    *map(generalized, (1, 2, 3)),
    Op(
        "scipy.linalg.eigh",
        lambda x: np.linalg.eigvalsh(x)[1:3],
        (real(4, 4),),
        lambda op, x: op(x, eigvals_only=True, eigvals=(1, 2)),
    ),
    like_scipy("linalg.lu_factor", (real(4, 4),), dtype=(np.float32, np.int32), tolerance=1e-4),
    like_scipy("linalg.lu", (real(4, 3),), dtype=(np.int32, np.float32, np.float32), traits="no_gradient"),
    like_scipy("linalg.lu", (real(3, 4),), lambda op, x: op(x, True), tolerance=1e-4),
    like_scipy("linalg.solve_triangular", (regular(3, 3), real(3)), lambda op, a, b: op(a, b, "T", True)),
    Op(
        "scipy.linalg.lstsq",
        lambda a, b: np.linalg.lstsq(a, b, None),
        (regular(4, 3), real(4)),
        lambda op, a, b: op(a, b, driver="gelsd"),
        (np.float32, np.float32, np.int64, np.float32),
        differs="Its gradient is not that of all its results.",
    ),
    like_scipy(
        "optimize.linear_sum_assignment",
        (real(3, 4),),
        lambda op, x: op(x, True),
        dtype=np.int64,
        traits="no_gradient",
    ),
]
