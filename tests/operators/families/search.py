"""Searching, sorting and counting."""

import numpy as np
from operators.record import Op, case, mask, real, reduction, uniform, whole

PAIR, NARROW_PAIR = (np.float32, np.int64), (np.float32, np.int32)
REPEATS = np.array([4, 4, 1, 7, 1, 1, 4, 0], np.int32)
FIRST_SEEN = np.array([4, 1, 7, 0]), np.array([0, 0, 1, 2, 1, 1, 0, 3])
RUNS = np.array([4, 1, 7, 1, 4, 0]), np.array([0, 0, 1, 2, 3, 3, 4, 5]), np.array([2, 1, 1, 2, 1, 1])
COUNTED = np.int32, np.int64, np.int64
BY_VALUES = "sized_by_values"


def largest(x, axis=1):
    return x.max(axis), x.argmax(axis)


def smallest(x, axis=1):
    return x.min(axis), x.argmin(axis)


def ordered(x, axis, descending=False, count=None):
    order = np.argsort(-x if descending else x, axis, kind="stable").take(range(count or x.shape[axis]), axis)
    return np.take_along_axis(x, order, axis), order


def insertions(side):
    return lambda rows, values: np.stack(
        [np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)]
    )


def sorted_rows():
    return np.sort(whole(2, 6)), whole(2, 4)


def best_groups(x):
    groups = x.reshape(3, 4, 3)
    totals = np.sort(groups)[..., 1:].sum(-1, keepdims=True)
    return (groups * (totals >= np.sort(totals, 1)[:, 2:3])).reshape(x.shape)


def keep_best_groups(op, x):
    op(x, None, 4, 2, 2)
    return x


def confusion(labels, predictions, weights):
    matrix = np.zeros((3, 3))
    np.add.at(matrix, (labels, predictions), weights)
    return matrix


EXTREMES = [
    reduction("ops.argmax mint.argmax Tensor.argmax", np.argmax, dtype=np.int64),
    reduction("ops.argmin Tensor.argmin", np.argmin, dtype=np.int32),
    reduction("mint.argmin", np.argmin, dtype=np.int64),
    case("ops.argmax mint.argmax Tensor.argmax", np.argmax, dtype=np.int64),
    case("ops.Argmax", lambda x: x.argmax(-1), dtype=np.int32),
    case("ops.Argmin", lambda x: x.argmin(1), attributes=(1,), dtype=np.int32),
    reduction("ops.max mint.max Tensor.argmax_with_value", largest, dtype=PAIR),
    reduction("ops.min mint.min Tensor.argmin_with_value", smallest, dtype=PAIR),
    case("Tensor.max mint.max", largest, keywords={"dim": 1}, dtype=PAIR),
    case("Tensor.min mint.min", smallest, keywords={"dim": 1}, dtype=PAIR),
    case("Tensor.max mint.max", np.max),
    case("Tensor.min mint.min", np.min),
    case("Tensor.max", lambda x: x.max(1, keepdims=True), keywords={"axis": 1, "keepdims": True}),
    case("Tensor.min", smallest, keywords={"axis": 1, "return_indices": True}, dtype=PAIR),
    case("ops.max", lambda x: (x.max(), 0), dtype=PAIR),
    case("ops.max", lambda x: largest(np.maximum(x, 1)), 1, keywords={"initial": 1}, dtype=PAIR),
    Op("mint.max", np.maximum, (real(3, 4), real(4))),
    Op("mint.min", np.minimum, (real(3, 4), real(4))),
    case("ops.ArgMaxWithValue", lambda x: largest(x)[::-1], attributes=(1,), dtype=PAIR[::-1]),
    case("ops.ArgMinWithValue", lambda x: smallest(x, 0)[::-1], dtype=PAIR[::-1]),
]

SORTING = [
    case("ops.sort Tensor.sort", lambda x: ordered(x, 1, True), 1, True, dtype=NARROW_PAIR),
    case("ops.Sort", lambda x: ordered(x, 1, True), attributes=(1, True), dtype=NARROW_PAIR),
    case("mint.sort", lambda x: ordered(x, 1), keywords={"dim": 1, "stable": True}, dtype=PAIR),
    reduction("ops.argsort Tensor.argsort", np.argsort, dtype=np.int32),
    reduction("mint.argsort", np.argsort, dtype=np.int64),
    case("ops.msort Tensor.msort", lambda x: np.sort(x, 0)),
    case(
        "ops.topk ops.top_k ops.TopK Tensor.topk Tensor.top_k",
        lambda x: ordered(x, -1, True, 2),
        2,
        dtype=NARROW_PAIR,
        misuse=(lambda op, x: op(x, 4), ValueError),
    ),
    case("ops.topk Tensor.topk", lambda x: ordered(x, 1, False, 3), 3, 1, False, dtype=NARROW_PAIR),
    case("mint.topk", lambda x: ordered(x, 0, True, 3), 3, 0, x=real(70, 2), dtype=PAIR),
    case(
        "mint.topk",
        lambda x: ordered(x, 1, False, 12),
        12,
        1,
        False,
        x=whole(3, 80),
        dtype=(np.int32, np.int64),
    ),
    Op(
        "ops.intopk",
        lambda x, classes: (ordered(x, 1, True, 2)[1] == classes[:, None]).any(1),
        (real(6, 4), whole(6, below=5)),
        lambda op, x, classes: op(x, classes, 2),
        dtype=bool,
    ),
    Op(
        "ops.InTopK",
        lambda x, classes: x.argmax(1) == classes,
        (real(6, 2), whole(6, below=2)),
        attributes=(1,),
        dtype=bool,
    ),
    Op("ops.GroupTopk", best_groups, (real(3, 12),), keep_best_groups, traits="writes"),
]

POSITIONS = [
    case(
        "ops.nonzero mint.nonzero Tensor.nonzero ops.NonZero ops.argwhere Tensor.argwhere",
        np.argwhere,
        x=mask(3, 4),
        dtype=np.int64,
        traits=BY_VALUES,
    ),
    case(
        "ops.nonzero mint.nonzero",
        np.nonzero,
        x=mask(3, 4),
        keywords={"as_tuple": True},
        dtype=np.int64,
        traits=BY_VALUES,
    ),
    Op(
        "ops.searchsorted mint.searchsorted ops.SearchSorted",
        insertions("left"),
        sorted_rows(),
        dtype=np.int64,
    ),
    Op("ops.LowerBound", insertions("left"), sorted_rows()),
    Op("ops.UpperBound", insertions("right"), sorted_rows()),
    Op(
        "ops.searchsorted mint.searchsorted",
        lambda x, values, order: np.searchsorted(x, values, "right", order),
        (REPEATS, whole(2, 3), np.argsort(REPEATS)),
        lambda op, x, values, order: op(x, values, out_int32=True, side="right", sorter=order),
        misuse=(lambda op, x, values, order: op(x, values, side="left", right=True), ValueError),
    ),
    Op(
        "Tensor.searchsorted",
        lambda x, values: np.searchsorted(x, values, "right"),
        (np.sort(REPEATS), whole(5)),
        lambda op, x, values: op(x, values, "right"),
    ),
    case("ops.bucketize", lambda x: np.digitize(x, [1, 4, 5.5], True), [1.0, 4.0, 5.5], x=REPEATS),
    case("ops.Bucketize", lambda x: np.digitize(x, [1, 4, 5.5]), x=REPEATS, attributes=([1.0, 4.0, 5.5],)),
]

COUNTING = [
    case("ops.unique ops.Unique", lambda x: FIRST_SEEN, x=REPEATS, traits=BY_VALUES),
    case(
        "ops.unique",
        lambda x: (x.ravel(), np.arange(4).reshape(2, 2)),
        x=real(2, 2),
        dtype=NARROW_PAIR,
        traits=BY_VALUES,
    ),
    case(
        "ops.unique_with_pad ops.UniqueWithPad Tensor.unique_with_pad",
        lambda x: (np.append(FIRST_SEEN[0], [9] * 4), FIRST_SEEN[1]),
        9,
        x=REPEATS,
    ),
    case("mint.unique Tensor.unique", np.unique, x=whole(3, 4), traits=BY_VALUES),
    case(
        "mint.unique Tensor.unique",
        lambda x: np.unique(x, False, True, True, 0),
        *(True, True, True, 0),
        x=whole(6, 2, below=2),
        dtype=COUNTED,
        traits=BY_VALUES,
    ),
    case(
        "ops.unique_consecutive mint.unique_consecutive Tensor.unique_consecutive",
        lambda x: RUNS,
        True,
        True,
        x=REPEATS,
        dtype=COUNTED,
        traits=BY_VALUES,
    ),
    case(
        "ops.UniqueConsecutive",
        lambda x: (*RUNS[:2], 0),
        x=REPEATS,
        attributes=(True,),
        dtype=COUNTED,
        traits=BY_VALUES,
    ),
    Op(
        "ops.ListDiff",
        lambda x, y: (x[x % 7 != 0], np.flatnonzero(x % 7)),
        (REPEATS, np.int32([7, 0, 9])),
        traits=BY_VALUES,
    ),
    case(
        "ops.bincount Tensor.bincount",
        np.bincount,
        x=REPEATS,
        dtype=np.float32,
        traits=BY_VALUES,
    ),
    case(
        "mint.bincount",
        np.bincount,
        x=REPEATS,
        dtype=np.int64,
        traits=BY_VALUES,
        misuse=(lambda op, x: op(-x), ValueError),
    ),
    Op(
        "ops.bincount mint.bincount",
        lambda x, weights: np.bincount(x, weights, 10),
        (REPEATS, real(8)),
        lambda op, x, weights: op(x, weights, 10),
        traits=BY_VALUES,
    ),
    Op(
        "ops.Bincount",
        lambda x, weights: np.bincount(x, weights)[:5],
        (REPEATS, real(8)),
        lambda op, x, weights: op(x, 5, weights),
    ),
    case(
        "ops.histc mint.histc Tensor.histc",
        lambda x: np.histogram(x, 4, (-1, 1))[0],
        4,
        -1.0,
        1.0,
        traits="no_gradient",
    ),
    case("ops.Histogram", lambda x: np.histogram(x, 3)[0], x=REPEATS, attributes=(3,)),
    Op(
        "ops.HistogramFixedWidth",
        lambda x, ends: np.histogram(x.clip(*ends), 4, ends)[0],
        (uniform(-1, 3, 20), np.float32([0, 2])),
        attributes=(4,),
        dtype=np.int32,
    ),
    Op("ops.ConfusionMatrix", confusion, (whole(9, below=3), whole(9, below=3), whole(9)), attributes=(3,)),
]

RECORDS = EXTREMES + SORTING + POSITIONS + COUNTING
