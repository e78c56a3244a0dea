"""Sparse tensors. The inputs are stored values, and the calls put them at fixed positions."""

import sys

import numpy as np
from operators.record import Op, positive, real, uniform, whole
from scipy import special

SHAPE = (3, 4)
#: The middle row is empty.
POSITIONS = np.array([[0, 1], [0, 3], [2, 0], [2, 1], [2, 3]])
INDPTR = np.array([0, 2, 2, 5])
#: Out of order, with one position twice.
SHUFFLED = np.array([[2, 2], [0, 1], [1, 0], [2, 2], [0, 0]])
BY_VALUES = "sized_by_values"
MISSHAPEN_GRADIENT = "Its gradient does not have the shape of the values."
ENTRIES = np.int64, np.float32


def framework(tensor):
    return sys.modules[type(tensor).__module__.partition(".")[0]]


def index(like, array, dtype=np.int64):
    return framework(like).Tensor(np.asarray(array, dtype))


def coo(values, positions=POSITIONS):
    return framework(values).COOTensor(index(values, positions), values, SHAPE)


def csr(values, positions=POSITIONS, indptr=INDPTR, shape=SHAPE):
    starts, columns = (index(values, part, np.int32) for part in (indptr, positions[:, 1]))
    return framework(values).CSRTensor(starts, columns, values, shape)


def other_csr(values):
    return csr(values, SHUFFLED[[4, 1, 2, 0]], [0, 2, 3, 4])


def rows(values):
    return framework(values).RowTensor(index(values, [2, 0]), values, SHAPE)


def dense(values, positions=POSITIONS):
    matrix = np.zeros(SHAPE)
    np.add.at(matrix, tuple(positions.T), values)
    return matrix


def other_dense(values):
    return dense(values, SHUFFLED[[4, 1, 2, 0]])


def entries(matrix):
    return np.argwhere(matrix), matrix[matrix != 0]


def compressed(matrix):
    return np.append(0, np.count_nonzero(matrix, 1).cumsum()), np.nonzero(matrix)[1], matrix[matrix != 0]


def parts(matrix):
    """The Tensors that a sparse result consists of."""
    return (*([matrix.indptr] if hasattr(matrix, "indptr") else []), matrix.indices, matrix.values)


def of_values(name, reference, make=real, **fields):
    return Op(
        f"ops.coo_{name} ops.csr_{name}",
        reference,
        (make(5),),
        lambda op, x: op(coo(x) if op.__name__.startswith("coo") else csr(x)).values,
        misuse=(lambda op, x: op(x), TypeError),
        **fields,
    )


def fractions(count):
    return uniform(-0.9, 0.9, count)


def unbounded(count):
    return np.resize(np.float32([1, np.inf, np.nan, -np.inf, 0]), count)


FUNCTIONS = [
    ("abs", np.abs),
    ("acos", np.arccos, fractions),
    ("acosh", np.arccosh, lambda count: positive(count) + 1),
    ("asin", np.arcsin, fractions),
    ("asinh", np.arcsinh),
    ("atan", np.arctan),
    ("atanh", np.arctanh, fractions),
    ("ceil", np.ceil),
    ("cos", np.cos),
    ("cosh", np.cosh),
    ("exp", np.exp),
    ("expm1", np.expm1),
    ("floor", np.floor),
    ("inv", np.reciprocal, positive),
    ("log", np.log, positive),
    ("log1p", np.log1p, positive),
    ("neg", np.negative),
    ("relu", lambda x: x.clip(0)),
    ("relu6", lambda x: x.clip(0, 6), lambda count: np.linspace(-2, 9, count, dtype=np.float32)),
    ("round", np.round),
    ("sigmoid", special.expit),
    ("sin", np.sin),
    ("sinh", np.sinh),
    ("softsign", lambda x: x / (1 + np.abs(x))),
    ("sqrt", np.sqrt, positive),
    ("square", np.square),
    ("tan", np.tan, fractions),
    ("tanh", np.tanh),
]
ELEMENTWISE = [of_values(*row) for row in FUNCTIONS] + [
    of_values(name, getattr(np, name), unbounded, dtype=bool, traits="no_gradient")
    for name in ("isfinite", "isinf", "isnan")
]

CSR_PARTS = np.int32, np.int32, np.float32
CONVERSIONS = [
    Op(
        "COOTensor.to_dense",
        lambda x: dense(x, SHUFFLED),
        (real(5),),
        lambda op, x: op(coo(x, SHUFFLED)),
    ),
    Op("nn.SparseToDense", dense, (real(5),), lambda op, x: op(coo(x))),
    Op("CSRTensor.to_dense ops.csr_to_dense", dense, (real(5),), lambda op, x: op(csr(x))),
    Op("ops.SparseToDense", dense, (real(5),), lambda op, x: op(index(x, POSITIONS), x, SHAPE)),
    Op(
        "COOTensor.to_csr",
        lambda x: compressed(dense(x, POSITIONS[::-1])),
        (real(5),),
        lambda op, x: parts(op(coo(x, POSITIONS[::-1]))),
        dtype=(np.int64, *ENTRIES),
    ),
    Op(
        "CSRTensor.to_coo ops.csr_to_coo",
        lambda x: (POSITIONS, x),
        (real(5),),
        lambda op, x: parts(op(csr(x))),
        dtype=CSR_PARTS[1:],
    ),
    Op(
        "Tensor.to_coo ops.dense_to_sparse_coo",
        lambda x: entries(x.clip(0)),
        (real(3, 4),),
        lambda op, x: parts(op(x * (x > 0))),
        dtype=CSR_PARTS[1:],
        traits=BY_VALUES,
    ),
    Op(
        "Tensor.to_csr ops.dense_to_sparse_csr",
        lambda x: compressed(x.clip(0)),
        (real(3, 4),),
        lambda op, x: parts(op(x * (x > 0))),
        dtype=CSR_PARTS,
        traits=BY_VALUES,
    ),
    Op("ops.coo2csr", lambda x: INDPTR, (POSITIONS[:, 0].astype(np.int32),), lambda op, x: op(x, 3)),
    Op("ops.csr2coo", lambda x: POSITIONS[:, 0], (INDPTR.astype(np.int32),), lambda op, x: op(x, 5)),
    Op(
        "ops.make_coo_tensor ops.make_sparse_tensor",
        dense,
        (real(5),),
        lambda op, x: op(index(x, POSITIONS), x, SHAPE).to_dense(),
    ),
    Op("ops.make_csr_tensor", dense, (real(5),), lambda op, x: op(*parts(csr(x)), SHAPE).to_dense()),
    Op(
        "ops.make_row_tensor ops.make_row_tensor_inner",
        lambda x: (np.array([2, 0]), x),
        (real(2, 4),),
        lambda op, x: parts(op(*parts(rows(x)), SHAPE)),
        dtype=ENTRIES,
    ),
    Op("ops.csr_tensor_get_indptr CSRTensor.indptr", lambda x: INDPTR, (whole(5),), lambda op, x: op(csr(x))),
    *[
        Op(
            f"ops.{prefix}_tensor_get_{part} {owner}.{attribute}",
            reference,
            (whole(*shape),),
            lambda op, x, form=form: op(form(x)),
            dtype=dtype,
        )
        for prefix, owner, form, shape, indices in [
            ("coo", "COOTensor", coo, (5,), POSITIONS),
            ("csr", "CSRTensor", csr, (5,), POSITIONS[:, 1].astype(np.int32)),
            ("row", "RowTensor", rows, (2, 4), np.array([2, 0])),
        ]
        for part, attribute, reference, dtype in [
            ("indices", "indices", lambda x, indices=indices: indices, indices.dtype),
            ("values", "values", lambda x: x, None),
        ]
    ],
]


def strong(matrix):
    return matrix * (np.abs(matrix) >= 0.5)


def row_softmax(x):
    return np.concatenate([special.softmax(x[:2]), special.softmax(x[2:])])


def sliced(x):
    return *entries(dense(x)[1:, 1:3]), np.array([2, 2])


ARITHMETIC = [
    Op("COOTensor.abs", np.abs, (real(5),), lambda op, x: op(coo(x)).values),
    Op(
        "COOTensor.coalesce",
        lambda x: entries(dense(x, SHUFFLED)),
        (real(5),),
        lambda op, x: parts(op(coo(x, SHUFFLED))),
        dtype=ENTRIES,
        differs=MISSHAPEN_GRADIENT,
        traits=BY_VALUES,
    ),
    Op(
        "ops.coalesce ops.Coalesce",
        lambda x: (entries(dense(x, SHUFFLED))[0].T, entries(dense(x, SHUFFLED))[1], np.array(SHAPE)),
        (real(5),),
        lambda op, x: op(index(x, SHUFFLED.T), x, index(x, SHAPE)),
        dtype=(*ENTRIES, np.int64),
        differs=MISSHAPEN_GRADIENT,
        traits=BY_VALUES,
    ),
    Op(
        "ops.coo_add COOTensor.add",
        lambda x, y: entries(strong(dense(x) + other_dense(y))),
        (real(5), real(4)),
        lambda op, x, y: parts(op(coo(x), coo(y, SHUFFLED[[4, 1, 2, 0]]), index(x, 0.5, np.float32))),
        dtype=ENTRIES,
        differs="It joins the entries of one position only where the indices are sorted.",
        traits=BY_VALUES,
    ),
    *[
        Op(
            "ops.coo_concat",
            lambda x, y, axis=axis: entries(np.concatenate([dense(x), dense(y)], axis)),
            (real(5), real(5)),
            lambda op, x, y, axis=axis: parts(op((coo(x), coo(y)), axis)),
            dtype=ENTRIES,
        )
        for axis in (0, -1)
    ],
    Op(
        "ops.SparseSlice",
        sliced,
        (real(5),),
        lambda op, x: op(index(x, POSITIONS), x, index(x, SHAPE), index(x, [1, 1]), index(x, [5, 2])),
        dtype=(*ENTRIES, np.int64),
        traits=BY_VALUES,
    ),
    Op(
        "ops.SparseTensorDenseAdd",
        lambda x, y: dense(x) + y,
        (real(5), real(3, 4)),
        lambda op, x, y: op(index(x, POSITIONS), x, index(x, SHAPE), y),
        misuse=(lambda op, x, y: op(index(x, POSITIONS), x, SHAPE, y[0]), ValueError),
    ),
    Op(
        "ops.row_tensor_add",
        lambda x, y: np.stack([x[1], x[0] * 0, x[0]]) + y,
        (real(2, 4), real(3, 4)),
        lambda op, x, y: op(rows(x), y),
    ),
    Op(
        "ops.csr_add CSRTensor.add",
        lambda x, y, alpha, beta: compressed(alpha * dense(x) + beta * other_dense(y)),
        (real(5), real(4), real(1), real(1)),
        lambda op, x, y, alpha, beta: parts(op(csr(x), other_csr(y), alpha, beta)),
        dtype=CSR_PARTS,
        traits=BY_VALUES,
    ),
    Op(
        "ops.csr_mul",
        lambda x, y: dense(x) * y,
        (real(5), real(3, 1)),
        lambda op, x, y: op(csr(x), y).to_dense(),
    ),
    Op(
        "ops.csr_div",
        lambda x, y: x / y[POSITIONS[:, 1]],
        (real(5), positive(4)),
        lambda op, x, y: op(csr(x), y),
    ),
    Op(
        "ops.csr_gather",
        lambda x: x[tuple(POSITIONS.T)],
        (real(3, 4, 2),),
        lambda op, x: op(index(x, INDPTR, np.int32), index(x, POSITIONS[:, 1], np.int32), x, x.shape),
    ),
    *[
        Op(
            "ops.csr_reduce_sum CSRTensor.sum",
            lambda x, axis=axis: dense(x).sum(axis, keepdims=True),
            (real(5),),
            lambda op, x, axis=axis: op(csr(x), axis),
        )
        for axis in (0, 1)
    ],
    Op("ops.csr_softmax", row_softmax, (real(5),), lambda op, x: op(csr(x), x.dtype).values),
]

PRODUCTS = [
    Op(
        "ops.csr_mv CSRTensor.mv",
        lambda x, y: dense(x) @ y,
        (real(5), real(4, 1)),
        lambda op, x, y: op(csr(x), y),
    ),
    Op(
        "CSRTensor.mm ops.csr_mm",
        lambda x, y: dense(x) @ y,
        (real(5), real(4, 2)),
        lambda op, x, y: op(csr(x), y),
        misuse=(lambda op, x, y: op(csr(x), y.T), ValueError),
    ),
    Op(
        "ops.csr_mm",
        lambda x, y: compressed(dense(x) @ other_dense(y).T),
        (real(5), real(4)),
        lambda op, x, y: parts(op(csr(x), other_csr(y), trans_b=True)),
        dtype=CSR_PARTS,
        traits=BY_VALUES,
    ),
    Op(
        "ops.csr_mm",
        lambda x, y: dense(x).T @ y.T,
        (real(5), real(2, 3)),
        lambda op, x, y: op(csr(x), y, adjoint_a=True, trans_b=True),
    ),
    Op(
        "ops.SparseTensorDenseMatmul nn.SparseTensorDenseMatmul",
        lambda x, y: dense(x, SHUFFLED) @ y,
        (real(5), real(4, 2)),
        lambda op, x, y: op(index(x, SHUFFLED), x, SHAPE, y),
        misuse=(lambda op, x, y: op(index(x, SHUFFLED + 1), x, SHAPE, y), IndexError),
    ),
    Op(
        "ops.SparseTensorDenseMatmul nn.SparseTensorDenseMatmul",
        lambda x, y: dense(x).T @ y.T,
        (real(5), real(2, 3)),
        lambda op, x, y: op(index(x, POSITIONS), x, SHAPE, y),
        attributes=(True, True),
    ),
]

RECORDS = ELEMENTWISE + CONVERSIONS + ARITHMETIC + PRODUCTS
TESTED_ELSEWHERE = (
    "ops.coo_tensor_get_dense_shape ops.csr_tensor_get_dense_shape ops.row_tensor_get_dense_shape"
)
