"""`mindspore.numpy`: making, shaping and indexing arrays."""

import numpy as np
from operators.record import Op, mask, positive, real, whole

TESTED_ELSEWHERE = """
numpy.apply_along_axis numpy.apply_over_axes numpy.piecewise numpy.array_str numpy.isscalar numpy.size
numpy.promote_types numpy.result_type
"""
NO_GRADIENT = "Its gradient is zero."


def like(name, call, *inputs, **fields):
    """The same call gives the reference from NumPy's function of the first name."""
    function = getattr(np, name.split()[0])
    names = " ".join(f"numpy.{each}" for each in name.split())
    return Op(names, lambda *arrays: call(function, *arrays), inputs, call, **fields)


def made(name, *settings, dtype=None, **keywords):
    return like(name, lambda op: op(*settings, **keywords), dtype=dtype)


def shaped(name, *settings, shape=(2, 3, 4), **keywords):
    return like(name, lambda op, x: op(x, *settings, **keywords), real(*shape))


def joined(name, *settings):
    return like(name, lambda op, x, y: op([x, y], *settings), real(2, 3), real(2, 3))


def drawn(name, *settings, check, dtype=None):
    def call(op):
        return op(*settings)

    return Op(f"numpy.{name}", lambda: np.zeros((20, 30)), (), call, dtype, "random", check=check)


RECORDS = [
    like("array", lambda op, x: op(x, ndmin=3), real(2, 3)),
    like("asarray", lambda op: op([[1, 2], [3, 4]]), dtype=np.int32),
    like("copy", lambda op, x: op(x), real(2, 3)),
    Op("numpy.asfarray", lambda x: x, (whole(2, 3),), dtype=np.float32),
    made("zeros empty", (2, 3)),
    made("ones", 3, "int8", dtype=np.int8),
    made("full", (2, 3), [1, 2, 3], dtype=np.int32),
    like("zeros_like empty_like", lambda op, x: op(x, shape=(4,)), whole(2, 3)),
    like("ones_like", lambda op, x: op(x, "float32"), whole(2, 3), dtype=np.float32),
    like("full_like", lambda op, x: op(x, 7), whole(2, 3)),
    drawn("rand", 20, 30, check=lambda x: x.min() >= 0 and x.max() < 1 and abs(x.mean() - 0.5) < 0.1),
    drawn("randn", (20, 30), check=lambda x: abs(x.mean()) < 0.3 and abs(x.std() - 1) < 0.3),
    drawn("randint", 2, 5, (20, 30), check=lambda x: set(x.flat) == {2, 3, 4}, dtype=np.int32),
    made("eye", 3, 4, 1),
    made("identity", 3),
    made("tri", 3, 4, -1),
    shaped("tril", 1, shape=(3,)),
    shaped("triu", -1),
    shaped("diag", 1, shape=(3,)),
    shaped("diagflat", -1, shape=(2, 2)),
    shaped("diagonal", 1, 2, 0),
    shaped("vander", 4, True, shape=(3,)),
    made("arange", 7, 0, -2, dtype=np.int32),
    made("linspace", 1, 2, 4, False, True),
    like("linspace", lambda op, x: op(x, 3, 4, dtype=x.dtype, axis=1), real(2)),
    made("logspace", 0, 3, 4, base=2.0),
    made("geomspace", 1, 1000, 4),
    *[made(name, 6) for name in ("bartlett", "blackman", "hamming", "hanning")],
    like("meshgrid", lambda op, *lines: op(*lines), real(2), real(3), real(4)),
    like("meshgrid", lambda op, *lines: op(*lines, sparse=True, indexing="ij"), whole(2), whole(3)),
    like("indices", lambda op: list(op((2, 3))), dtype=np.int32),
    like("ix_", lambda op, x, y: op(x, y), whole(2), whole(3)),
    made("diag_indices", 2, 3, dtype=np.int32),
    made("tril_indices", 3, 1, 4, dtype=np.int32),
    made("triu_indices", 3, 1, dtype=np.int32),
    like("tril_indices_from", lambda op, x: op(x, -1), whole(3, 4), traits="no_vmap"),
    like("triu_indices_from", lambda op, x: op(x, 1), whole(3, 4), traits="no_vmap"),
    shaped("reshape", (4, -1)),
    shaped("ravel"),
    shaped("expand_dims", (0, -1)),
    shaped("squeeze", 1, shape=(1, 1, 3)),
    shaped("transpose"),
    shaped("swapaxes", 0, -1),
    shaped("moveaxis", (0, 1), (-1, 0)),
    shaped("rollaxis", 0, 2),
    shaped("atleast_1d", shape=()),
    shaped("atleast_2d", shape=(3,)),
    like("atleast_3d", lambda op, x, y: op(x, y), real(3), real(2, 3)),
    shaped("broadcast_to", (2, 3), shape=(3,)),
    like("broadcast_arrays", lambda op, x, y: op(x, y), real(3), real(2, 1)),
    shaped("flip"),
    shaped("flipud"),
    shaped("fliplr"),
    shaped("roll", 1, (0, 2)),
    like("rot90", lambda op, x: op(x, 3, (1, 2)), real(2, 3, 4), differs="Its gradient is misplaced."),
    shaped("tile", 2),
    shaped("repeat", 2, 1),
    joined("concatenate", 1),
    joined("stack", -1),
    *map(joined, ("vstack", "hstack", "dstack", "column_stack")),
    like("append", lambda op, x, y: op(x, y), real(2, 3), real(2)),
    like("split", lambda op, x: op(x, 2, 1), real(2, 4), misuse=(lambda op, x: op(x, 3, 1), ValueError)),
    shaped("array_split", 3, 2),
    shaped("vsplit", 2),
    shaped("hsplit", [1, 2]),
    shaped("dsplit", 2),
    like("where", lambda op, m, x: op(m, x, 0), mask(2, 3), real(3)),
    like("argwhere", lambda op, m: op(m), mask(2, 3), dtype=np.int64, traits="sized_by_values"),
    like(
        "select",
        lambda op, m, n, x: op([m, n], [x, x * 2], 5),
        mask(6),
        mask(6),
        real(6),
        differs=NO_GRADIENT,
    ),
    like("choose", lambda op, i, x: op(i, x, mode="wrap"), whole(4), real(3, 4)),
    like("take", lambda op, x, i: op(x, i, 1, mode="clip"), real(2, 5), whole(2, 3)),
    like("take_along_axis", lambda op, x, i: op(x, i, 1), real(2, 5), whole(1, 3, below=5)),
    like("unravel_index", lambda op, i: op(i, (2, 5), "F"), whole(4)),
    like("ravel_multi_index", lambda op, i: op(i, (4, 5), "wrap", "F"), whole(2, 3), dtype=np.float32),
    shaped("pad", ((1, 0), (2, 3)), constant_values=((1, 2), (3, 4)), shape=(2, 3)),
    shaped("pad", (4, 5), "reflect", reflect_type="odd", shape=(2, 3)),
    shaped("pad", 2, "linear_ramp", end_values=(1, -1), shape=(2, 3)),
    like("pad", lambda op, x: op(x, 1, "median", stat_length=2), positive(3, 3)),
]
