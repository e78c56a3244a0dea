"""Pooling and unpooling."""

from itertools import pairwise

import numpy as np
from operators.record import Op, positive, real, uniform
from operators.sliding import along, cells, channels_last

F = "mint.nn.functional"
INDEXED, INDEXED_32 = (np.float32, np.int64), (np.float32, np.int32)
STEPS = np.arange(70, dtype=np.float32).reshape(1, 7, 10, 1)


def maxima(x, *settings, **more):
    return cells(x, *settings, **more, fill=-np.inf).max(-1)


def means(x, *settings, **more):
    """Without the padding."""
    return np.nanmean(cells(x, *settings, **more, fill=np.nan), -1)


def located(x, values):
    """Values, each of which occurs once in its channel, and their flat positions there."""
    matches = values.reshape(*x.shape[:2], -1, 1) == x.reshape(*x.shape[:2], 1, -1)
    return values, matches.argmax(-1).reshape(values.shape)


def located_in_sample(x):
    values, positions = located(x, maxima(x, 2, 2, [(0, 1), (0, 0)]))
    return values, positions + np.arange(x.shape[1])[:, None, None] * x[0, 0].size


def binned(x, reduce, *sizes):
    def bins(line, count):
        return [
            reduce(line[at * len(line) // count : -(-(at + 1) * len(line) // count)]) for at in range(count)
        ]

    return along(x, bins, *sizes)


def unpooling(names, shape, sizes, call=lambda op, x, indices: op(x, indices), **fields):
    def reference(x, indices):
        flat = np.zeros((2, np.prod(sizes)))
        np.put_along_axis(flat, indices.reshape(2, -1), x.reshape(2, -1), 1)
        return flat.reshape(1, 2, *sizes)

    indices = (np.arange(np.prod(shape)) * 5 % np.prod(sizes)).reshape(shape)
    return Op(names, reference, (real(*shape), indices), call, **fields)


def fractional(names, shape, counts, call=lambda op, x, samples: op(x, samples), **fields):
    def reference(x, samples):
        def plane(values, shifts):
            for axis, (count, shift) in enumerate(zip(counts, shifts, strict=True)):
                last = values.shape[axis] - 2
                starts = np.floor((np.arange(count - 1) + shift) * last / (count - 1))
                starts = np.append(starts - starts[0], last).astype(int)
                values = np.maximum(values.take(starts, axis), values.take(starts + 1, axis))
            return values

        shifts = samples[0, :, ::-1] if len(counts) == 2 else samples[0]
        return located(x, np.stack([plane(*pair) for pair in zip(x[0], shifts, strict=True)])[None])

    inputs = real(1, 2, *shape), uniform(0, 1, 1, 2, len(shape))
    return Op(names, reference, inputs, call, INDEXED, **fields)


def between_cuts(name, reduce, pseudo_random, overlapping):
    def check(y, rows, columns):
        expected = [
            [
                reduce(STEPS[0, top : bottom + overlapping, left : right + overlapping])
                for left, right in pairwise(columns)
            ]
            for top, bottom in pairwise(rows)
        ]
        runs = {*np.diff(rows)} <= {1, 2} and {*np.diff(columns)} <= {2, 3}
        return runs and [*rows[::4], *columns[::4]] == [0, 7, 0, 10] and np.allclose(y[0, ..., 0], expected)

    shapes = np.zeros((1, 4, 4, 1)), np.zeros(5), np.zeros(5)
    attributes = [1.0, 1.5, 2.4, 1.0], pseudo_random, overlapping
    return Op(
        name,
        lambda x: shapes,
        (STEPS,),
        dtype=(np.float32, np.int64, np.int64),
        traits="random",
        attributes=attributes,
        check=check,
    )


def pool(names, reference, shape, *settings, **fields):
    return Op(names, reference, (real(*shape),), lambda op, x: op(x, *settings), **fields)


RECORDS = [
    pool(
        f"ops.max_pool2d {F}.max_pool2d",
        lambda x: maxima(x, 2, 2),
        (1, 2, 5, 4),
        2,
        misuse=(lambda op, x: op(x, 6), ValueError),
    ),
    pool(
        f"ops.max_pool2d {F}.max_pool2d",
        lambda x: located(x, maxima(x, 2, 2, [(1, 2), (1, 1)], 2)),
        (1, 2, 6, 5),
        2,
        2,
        1,
        2,
        True,
        True,
        dtype=INDEXED,
    ),
    pool(
        "ops.max_pool3d",
        lambda x: located(x, maxima(x, 2, 1, 1)),
        (1, 2, 2, 3, 2),
        2,
        1,
        1,
        1,
        False,
        True,
        dtype=INDEXED,
    ),
    pool("ops.MaxPool", lambda x: maxima(x, 3, 2, [(0, 1), (1, 1)]), (1, 2, 4, 5), attributes=(3, 2, "same")),
    pool(
        "ops.MaxPool3D",
        lambda x: maxima(x, 2, 1, [(1, 0), (0, 1), (0, 0)]),
        (1, 1, 2, 3, 3),
        attributes=(2, 1, "pad", (1, 0, 0, 1, 0, 0)),
    ),
    pool(
        "ops.MaxPoolWithArgmax", located_in_sample, (2, 2, 3, 4), attributes=(2, 2, "same"), dtype=INDEXED_32
    ),
    pool(
        "ops.MaxPoolWithArgmaxV2",
        lambda x: located(x, maxima(x, 3, 2, 1)),
        (1, 2, 4, 5),
        attributes=(3, 2, 1),
        dtype=INDEXED,
    ),
    pool(
        "ops.MaxPool3DWithArgmax",
        lambda x: located(x, maxima(x, 2, 1)),
        (1, 2, 2, 3, 3),
        attributes=(2, 1, 0),
        dtype=INDEXED,
    ),
    pool(f"ops.avg_pool1d {F}.avg_pool1d", lambda x: means(x, 3, 2, (1, 2)), (1, 2, 6), 3, 2, 1, True, False),
    pool(
        "ops.avg_pool2d", lambda x: means(x, 2), (1, 2, 3, 4), 2, misuse=(lambda op, x: op(x, 0), ValueError)
    ),
    pool(
        "ops.avg_pool2d",
        lambda x: means(x, 2, 1, [(1, 0), (0, 1)]),
        (1, 2, 3, 3),
        2,
        1,
        (1, 0, 0, 1),
        False,
        False,
    ),
    pool(f"{F}.avg_pool2d", lambda x: cells(x, 2, 2, 1).mean(-1), (1, 2, 3, 4), 2, None, 1),
    pool(
        f"ops.avg_pool3d {F}.avg_pool3d",
        lambda x: cells(x, 3, 2, 1).sum(-1) / 5,
        (1, 1, 2, 3, 4),
        3,
        2,
        1,
        False,
        True,
        5,
    ),
    pool(
        "ops.AvgPool",
        channels_last(lambda x: means(x, 3, 2, [(0, 1), (1, 1)])),
        (1, 4, 5, 2),
        attributes=(3, 2, "same", "NHWC"),
    ),
    pool(
        "ops.AvgPool3D", lambda x: cells(x, 2, 1, (0, 1)).mean(-1), (1, 1, 2, 3, 3), attributes=(2, 1, "same")
    ),
    pool(
        "ops.lp_pool1d",
        lambda x: np.linalg.norm(cells(x, 3, 2), axis=-1),
        (1, 2, 7),
        2,
        3,
        2,
        misuse=(lambda op, x: op(x, 0, 2), ValueError),
    ),
    Op(
        "ops.lp_pool2d",
        lambda x: np.linalg.norm(cells(x, 2, 2), 3, -1),
        (positive(1, 2, 4, 5),),
        lambda op, x: op(x, 3, 2),
    ),
    pool(f"ops.adaptive_avg_pool1d {F}.adaptive_avg_pool1d", lambda x: binned(x, np.mean, 3), (1, 2, 7), 3),
    pool(
        f"ops.adaptive_avg_pool2d ops.adaptive_avg_pool2d_ext {F}.adaptive_avg_pool2d",
        lambda x: binned(x, np.mean, 3),
        (1, 2, 2, 5),
        (None, 3),
        misuse=(lambda op, x: op(x, (1, 2, 3)), ValueError),
    ),
    pool(
        f"ops.adaptive_avg_pool3d {F}.adaptive_avg_pool3d",
        lambda x: binned(x, np.mean, 2, 2, 2),
        (1, 1, 3, 4, 3),
        2,
    ),
    pool("ops.AdaptiveAvgPool2D", lambda x: x.mean((2, 3), keepdims=True), (2, 2, 3, 4), attributes=(1,)),
    pool(
        "ops.AdaptiveAvgPool3D",
        lambda x: binned(x, np.mean, 1, 3, 2),
        (2, 2, 3, 3),
        attributes=((1, None, 2),),
    ),
    pool(f"ops.adaptive_max_pool1d {F}.adaptive_max_pool1d", lambda x: binned(x, np.max, 3), (1, 2, 7), 3),
    pool(
        f"ops.adaptive_max_pool2d {F}.adaptive_max_pool2d",
        lambda x: located(x, binned(x, np.max, 2, 3)),
        (1, 2, 3, 5),
        (2, 3),
        True,
        dtype=INDEXED,
    ),
    pool("ops.adaptive_max_pool3d", lambda x: binned(x, np.max, 1, 2, 2), (1, 1, 2, 3, 4), (1, 2, 2)),
    pool(
        "ops.AdaptiveMaxPool2D",
        lambda x: located(x, binned(x, np.max, 2, 2)),
        (1, 2, 3, 5),
        attributes=((2, 2),),
        dtype=INDEXED,
    ),
    pool(
        "ops.AdaptiveMaxPool3D",
        lambda x: located(x, binned(x, np.max, 1, 2, 2)),
        (1, 2, 2, 3, 3),
        (1, 2, 2),
        dtype=INDEXED_32,
    ),
    unpooling("ops.max_unpool1d", (1, 2, 3), (7,), lambda op, x, indices: op(x, indices, 3, 2)),
    unpooling(
        f"ops.max_unpool2d {F}.max_unpool2d",
        (1, 2, 2, 2),
        (4, 4),
        lambda op, x, indices: op(x, indices, 3, 2, 1, (1, 2, 4, 4)),
        misuse=(lambda op, x, indices: op(x, indices + 9, 2), ValueError),
    ),
    unpooling("ops.max_unpool3d", (1, 2, 1, 2, 1), (2, 4, 2), lambda op, x, indices: op(x, indices, 2)),
    unpooling("ops.MaxUnpool2D", (1, 2, 2, 2), (4, 6), attributes=((2, 3),)),
    unpooling("ops.MaxUnpool3D", (1, 2, 1, 2, 1), (2, 3, 2), attributes=(2, 1)),
    fractional(
        "ops.fractional_max_pool2d",
        (9, 10),
        (4, 4),
        lambda op, x, samples: op(x, 2, None, 0.45, True, samples),
        misuse=(lambda op, x, samples: op(x, 2), ValueError),
    ),
    fractional(
        "ops.fractional_max_pool3d",
        (5, 7, 6),
        (3, 4, 4),
        lambda op, x, samples: op(x, 2, (3, 4, 4), None, True, samples),
    ),
    fractional("ops.FractionalMaxPoolWithFixedKsize", (9, 7), (4, 4), attributes=(2, 4)),
    fractional("ops.FractionalMaxPool3DWithFixedKsize", (5, 7, 6), (3, 4, 4), attributes=(2, (3, 4, 4))),
    between_cuts("ops.FractionalMaxPool", np.max, True, False),
    between_cuts("ops.FractionalAvgPool", np.mean, False, True),
]
