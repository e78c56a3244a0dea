"""Reductions, statistics, running totals, segments, norms and distances."""

import numpy as np
from operators.record import Op, case, mask, positive, real, reduction, whole
from scipy import integrate, special
from scipy.spatial import distance

SEGMENTS = np.array([2, 0, 1, 3, 0], np.int32)
SORTED_SEGMENTS = np.array([0, 0, 2, 3, 3], np.int32)
WITH_INDEX = np.float32, np.int64


def with_nans(*shape):
    x = real(*shape)
    x.flat[1::7] = np.nan
    return x


def nth(x, place, axis):
    return np.sort(x, axis).take(place, axis), np.argsort(x, axis).take(place, axis)


def nanmedian(x):
    order = np.argsort(x, 1)
    found = np.take_along_axis(order, ((~np.isnan(x)).sum(1, keepdims=True) - 1) // 2, 1)
    return np.take_along_axis(x, found, 1)[:, 0], found[:, 0]


def running(extreme, x):
    values = extreme.accumulate(x, 1)
    return values, np.maximum.accumulate(np.where(x == values, np.arange(5)[:, None], 0), 1)


def late_and_backwards(accumulate, start, x):
    totals = accumulate(x[:, ::-1], 1)
    return np.concatenate([np.full_like(x[:, :1], start), totals[:, :-1]], 1)[:, ::-1]


def by_segment(reduce, empty, x, ids):
    return np.stack([reduce(x[ids == n], 0) if n in ids else np.full(x.shape[1:], empty) for n in range(4)])


def unsorted(names, reduce):
    return Op(
        names,
        lambda x, ids: by_segment(reduce, None, x, ids),
        (real(5, 3), SEGMENTS),
        lambda op, x, ids: op(x, ids, 4),
        misuse=(lambda op, x, ids: op(x, ids, 3), IndexError),
    )


def in_runs(name, reduce, empty):
    return Op(
        name,
        lambda x, ids: by_segment(reduce, empty, x, ids),
        (real(5, 3), SORTED_SEGMENTS),
        traits="sized_by_values",
        misuse=(lambda op, x, ids: op(x, ids[::-1]), ValueError),
    )


def lengths(x, order, axis, keepdims=False):
    return (np.abs(x) ** order).sum(axis, keepdims=keepdims) ** (1 / order)


def clipped(order, limit, *arrays):
    size = lengths(np.concatenate([array.ravel() for array in arrays]), order, 0)
    return [array * min(1, limit / size) for array in arrays]


TOTALS = [
    reduction("ops.sum mint.sum Tensor.sum ops.ReduceSum ops.reduce_sum ops.nansum", np.sum),
    reduction("ops.mean mint.mean Tensor.mean ops.ReduceMean ops.reduce_mean", np.mean),
    reduction("ops.prod mint.prod Tensor.prod ops.ReduceProd", np.prod),
    reduction("ops.amax mint.amax Tensor.amax ops.ReduceMax ops.reduce_max", np.max),
    reduction("ops.amin mint.amin Tensor.amin ops.ReduceMin ops.reduce_min", np.min),
    reduction("ops.all mint.all Tensor.all ops.ReduceAll", np.all, lambda *shape: whole(*shape) > 0),
    reduction("ops.any mint.any Tensor.any ops.ReduceAny", np.any, lambda *shape: whole(*shape) > 7),
    reduction("ops.logsumexp mint.logsumexp Tensor.logsumexp", special.logsumexp),
    reduction("Tensor.ptp", np.ptp),
    reduction("ops.sum mint.sum Tensor.sum", np.sum, whole, dtype=np.int64),
    reduction("ops.ReduceSum ops.reduce_sum ops.nansum mint.nansum", np.sum, whole),
    reduction("ops.prod mint.prod Tensor.prod", np.prod, whole, dtype=np.int64),
    reduction("ops.ReduceProd", np.prod, whole),
    reduction("ops.mean Tensor.mean ops.ReduceMean", lambda x, axis: x.sum(axis) // 5, whole),
    reduction("ops.count_nonzero Tensor.count_nonzero", np.count_nonzero, whole),
    reduction("mint.count_nonzero", np.count_nonzero, mask, dtype=np.int64),
    case("ops.CountNonZero", lambda x: (x != 0).sum(1), x=whole(2, 9), attributes=([1],), dtype=np.int64),
    case("ops.sum mint.sum Tensor.sum", lambda x: x.sum((0, 2), keepdims=True), (0, -1), True),
    case("ops.prod mint.prod Tensor.prod", lambda x: x.prod((0, 2), keepdims=True), (0, -1), True),
    case("ops.ReduceMean", lambda x: x.mean(keepdims=True), attributes=(True,)),
    case(
        "ops.ReduceSum",
        lambda x: x,
        attributes={"skip_mode": True},
        differs="It fills the result with the total.",
    ),
    case("Tensor.sum", lambda x: x.sum(1) + 2, keywords={"axis": 1, "initial": 2}),
    case(
        "Tensor.sum Tensor.mean Tensor.prod Tensor.nansum",
        lambda x: x,
        x=real(2, 1),
        keywords={"dim": 1, "keepdim": True},
    ),
    case("Tensor.sum_to_size", lambda x: x.sum((0, 2))[:, None], 5, 1),
    case(
        "ops.aminmax Tensor.aminmax",
        lambda x: (np.nanmin(x, 1), np.nanmax(x, 1)),
        x=with_nans(3, 5),
        keywords={"axis": 1},
    ),
    Op(
        "ops.amax Tensor.amax",
        lambda x, where: x.max(1, initial=-0.5, where=where),
        (real(4, 3), mask(4, 3)),
        lambda op, x, where: op(x, 1, initial=-0.5, where=where),
    ),
    case("ops.nansum mint.nansum Tensor.nansum", lambda x: np.nansum(x, 1), 1, x=with_nans(3, 5)),
    case("ops.nanmean Tensor.nanmean", lambda x: np.nanmean(x, 1, keepdims=True), 1, True, x=with_nans(3, 5)),
]

STATISTICS = [
    reduction("ops.var Tensor.var", np.var),
    reduction("ops.std Tensor.std", np.std),
    case("ops.std Tensor.std", lambda x: x.std((0, 1), ddof=2, keepdims=True), (0, 1), 2, True),
    case("mint.var Tensor.var", lambda x: x.var(1, ddof=1), keywords={"dim": 1}),
    case(
        "mint.std Tensor.std",
        lambda x: x.std(1, ddof=1),
        keywords={"dim": 1},
        differs="Its CPU fallback of Tensor.std drops the default correction.",
    ),
    reduction("ops.var_mean", lambda x, axis: (x.var(axis), x.mean(axis))),
    reduction("ops.std_mean", lambda x, axis: (x.std(axis), x.mean(axis))),
    reduction("mint.var_mean", lambda x, axis: (x.var(axis, ddof=1), x.mean(axis))),
    reduction("mint.std_mean", lambda x, axis: (x.std(axis, ddof=1), x.mean(axis))),
    case("ops.ReduceStd", lambda x: (x.std(1, ddof=1), x.mean(1)), attributes=(1,)),
    reduction("ops.median mint.median Tensor.median", lambda x, axis: nth(x, 2, axis), dtype=WITH_INDEX),
    case(
        "ops.Median Tensor.median",
        lambda x: nth(x, 1, 1),
        x=real(3, 4),
        attributes=(False, 1),
        dtype=WITH_INDEX,
    ),
    case("mint.median", lambda x: np.sort(x, None)[14]),
    case("ops.Median", lambda x: (np.sort(x, None)[14], 0), attributes=(True,), dtype=WITH_INDEX),
    case("ops.nanmedian Tensor.nanmedian", nanmedian, 1, x=with_nans(3, 5), dtype=WITH_INDEX),
    case("mint.kthvalue Tensor.kthvalue", lambda x: nth(x, 3, 1), 4, 1, dtype=WITH_INDEX),
    case("ops.NthElement", lambda x: np.sort(x)[:, -2], 1, x=real(3, 5), attributes=(True,)),
    case(
        "ops.quantile Tensor.quantile",
        lambda x: np.quantile(x, 0.3, 1),
        0.3,
        1,
        misuse=(lambda op, x: op(x, 1.5), ValueError),
    ),
    case("ops.nanquantile Tensor.nanquantile", lambda x: np.nanquantile(x, 0.3), 0.3, x=with_nans(3, 5)),
    Op(
        "ops.Quantile",
        lambda x, q: np.quantile(x, q, 1, keepdims=True),
        (real(2, 5, 3), np.float32([0.1, 0.6])),
        attributes=(1, True),
    ),
    case("ops.cov Tensor.cov", np.cov, x=real(3, 5)),
    Op(
        "ops.cov",
        lambda x, counts, weights: np.cov(x, ddof=2, fweights=counts, aweights=weights),
        (real(3, 5), whole(5) + 1, positive(5)),
        lambda op, x, counts, weights: op(x, correction=2, fweights=counts, aweights=weights),
    ),
]

RUNNING = [
    reduction("ops.cumsum mint.cumsum Tensor.cumsum ops.CumSum", np.cumsum),
    reduction("ops.cumsum Tensor.cumsum", np.cumsum, mask, dtype=np.int32),
    reduction("mint.cumsum", np.cumsum, whole, dtype=np.int64),
    case("Tensor.cumsum", np.cumsum),
    reduction("ops.cumprod mint.cumprod Tensor.cumprod ops.CumProd", np.cumprod),
    reduction("ops.logcumsumexp Tensor.logcumsumexp ops.CumulativeLogsumexp", np.logaddexp.accumulate),
    case("ops.CumSum", lambda x: late_and_backwards(np.cumsum, 0, x), 1, attributes=(True, True)),
    case("ops.CumProd", lambda x: late_and_backwards(np.cumprod, 1, x), 1, attributes=(True, True)),
    case("ops.cummax mint.cummax Tensor.cummax", lambda x: running(np.maximum, x), 1, dtype=WITH_INDEX),
    case("ops.Cummax", lambda x: running(np.maximum, x), attributes=(1,), dtype=WITH_INDEX),
    case("mint.cummin", lambda x: running(np.minimum, x), 1, dtype=WITH_INDEX),
    case("ops.cummin Tensor.cummin", lambda x: running(np.minimum, x), 1, dtype=(np.float32, np.int32)),
    case("ops.Cummin", lambda x: running(np.minimum, x), attributes=(1,), dtype=(np.float32, np.int32)),
    Op(
        "ops.diff ops.diff_ext mint.diff Tensor.diff",
        lambda x, ends: np.diff(x, 2, 0, ends, ends),
        (real(4, 3), real(1, 3)),
        lambda op, x, ends: op(x, 2, 0, ends, ends),
    ),
    case("ops.trapz", lambda y: integrate.trapezoid(y, dx=0.5, axis=1), keywords={"dx": 0.5, "dim": 1}),
    Op("ops.trapz", integrate.trapezoid, (real(3, 5), real(5))),
]

BY_SEGMENT = [
    unsorted("ops.unsorted_segment_sum ops.UnsortedSegmentSum", np.sum),
    unsorted("ops.unsorted_segment_prod ops.UnsortedSegmentProd Tensor.unsorted_segment_prod", np.prod),
    unsorted("ops.unsorted_segment_max ops.UnsortedSegmentMax Tensor.unsorted_segment_max", np.max),
    unsorted("ops.unsorted_segment_min ops.UnsortedSegmentMin Tensor.unsorted_segment_min", np.min),
    in_runs("ops.SegmentSum", np.sum, 0),
    in_runs("ops.SegmentProd", np.prod, 1),
    in_runs("ops.SegmentMean", np.mean, 0),
    in_runs("ops.SegmentMax", np.max, 0),
    in_runs("ops.SegmentMin", np.min, 0),
    Op(
        "ops.sparse_segment_mean",
        lambda x, rows, ids: by_segment(np.mean, 0, x[rows], ids),
        (real(4, 3), SEGMENTS, SORTED_SEGMENTS),
        traits="sized_by_values",
    ),
]

NORMS = [
    case(
        "ops.norm Tensor.norm mint.norm mint.linalg.norm ops.vector_norm mint.linalg.vector_norm",
        np.linalg.norm,
    ),
    *[
        case(
            "ops.norm Tensor.norm mint.norm mint.linalg.norm ops.vector_norm mint.linalg.vector_norm",
            lambda x, order=order: np.linalg.norm(x, order, 1, True),
            order,
            1,
            True,
        )
        for order in (1, 2.5, -np.inf)
    ],
    *[
        case(
            "ops.norm mint.linalg.norm ops.matrix_norm mint.linalg.matrix_norm",
            lambda x, order=order: np.linalg.norm(x, order, (2, 1)),
            order,
            (2, 1),
            misuse=(lambda op, x: op(x, 3, (2, 1)), ValueError),
        )
        for order in ("fro", "nuc", 2, -1, np.inf)
    ],
    case("ops.norm Tensor.norm", np.linalg.norm, 2.0, x=real(3, 4)),
    case("mint.norm ops.vector_norm", lambda x: lengths(x, 3, (0, 2)), 3, (0, 2)),
    case("mint.norm ops.matrix_norm", lambda x: np.linalg.norm(x, "nuc"), "nuc", x=real(3, 4)),
    case("ops.NuclearNorm", lambda x: np.linalg.norm(x, "nuc", (0, 2), True), attributes=([0, 2], True)),
    case("ops.LpNorm", lambda x: lengths(x, 3, (0, 1)), attributes=([0, 1], 3)),
    case("ops.EuclideanNorm", lambda x: lengths(x, 2, 1, True), (1,), attributes=(True,)),
    case("ops.L2Loss", lambda x: (x**2).sum() / 2),
    Op("ops.SquareSumAll", lambda x, y: ((x**2).sum(), (y**2).sum()), (real(3, 2), real(3, 2))),
    case("ops.L2Normalize", lambda x: x / lengths(x, 2, 1, True), attributes=(1,)),
    case(
        "ops.L2Normalize",
        lambda x: x / np.maximum(lengths(x, 2, 2, True), 1.5),
        attributes=(2, 2.25),
        differs="Its gradient ignores that epsilon is a constant.",
    ),
    case("mint.nn.functional.normalize", lambda x: x / np.maximum(lengths(x, 1, 2, True), 2), 1.0, 2, 2.0),
    case("ops.renorm Tensor.renorm", lambda x: x * np.minimum(1, 2 / lengths(x, 2, (0, 2), True)), 2, 1, 2.0),
    case("ops.Renorm", lambda x: x * np.minimum(1, 4 / lengths(x, 1, (0, 2), True)), attributes=(1, 1, 4.0)),
    Op(
        "ops.clip_by_global_norm ops.clip_by_norm",
        lambda x, y: clipped(2, 1.5, x, y),
        (real(3, 4), real(5)),
        lambda op, x, y: op([x, y], 1.5),
        misuse=(lambda op, x, y: op([x, y], -1.0), ValueError),
    ),
    case("ops.clip_by_global_norm ops.clip_by_norm", lambda x: x, 100.0),
    Op(
        "ops.clip_by_norm",
        lambda x, y: clipped(3, 1, x, y),
        (real(3, 4), real(5)),
        lambda op, *xs: op(xs, 1, 3.0),
        differs="Its norm of odd order is wrong for negative elements.",
    ),
    Op("ops.dist", lambda x, y: lengths(x - y, 3, None), (real(3, 4), real(4)), lambda op, x, y: op(x, y, 3)),
    Op(
        "ops.cdist mint.cdist ops.Cdist",
        distance.cdist,
        (real(3, 4), real(5, 4)),
        misuse=(lambda op, x, y: op(x, y.T), ValueError),
    ),
    Op(
        "ops.cdist mint.cdist",
        lambda x, y: np.abs(x[:, :, None] - y[:, None]).sum(-1),
        (real(2, 3, 4), real(2, 5, 4)),
        lambda op, x, y: op(x, y, 1.0),
    ),
    case("ops.pdist ops.Pdist", distance.pdist, x=real(4, 3)),
    case("ops.pdist", lambda x: np.stack([distance.pdist(rows, "minkowski", p=3) for rows in x]), 3.0),
    Op(
        "ops.cosine_similarity",
        lambda x, y: (x * y).sum(1) / lengths(x, 2, 1) / lengths(y, 2, 1),
        (real(3, 4), real(1, 4)),
    ),
]

RECORDS = TOTALS + STATISTICS + RUNNING + BY_SEGMENT + NORMS
