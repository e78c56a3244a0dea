"""Bounding boxes."""

import numpy as np
from operators.record import Op, real, uniform

MEANS, STDS = (0.1, 0.0, -0.1, 0.2), (0.5, 1.0, 2.0, 0.25)
#: The second box suppresses the first, which therefore cannot suppress the last.
CHAIN = np.array([[1, 0, 5, 2], [0, 0, 4, 2], [7, 7, 8, 9], [2, 0, 6, 2]], np.float32)
SCORES = np.array([0.7, 0.9, 0.2, 0.5], np.float32)


def boxes(count):
    starts = uniform(0, 4, count, 2)
    return np.hstack([starts, starts + uniform(1, 5, count, 2)])


def area(corners):
    return np.prod(np.maximum(corners[..., 2:] - corners[..., :2] + 1, 0), -1)


def shared(anchors, truths):
    pairs = anchors, truths[:, None]
    return area(np.concatenate([np.maximum(*pairs)[..., :2], np.minimum(*pairs)[..., 2:]], -1))


def described(corners):
    return (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2] + 1


def encoded(anchors, truths):
    (centres, sizes), (true_centres, true_sizes) = described(anchors), described(truths)
    return (np.hstack([(true_centres - centres) / sizes, np.log(true_sizes / sizes)]) - MEANS) / STDS


def decoded(anchors, deltas):
    (centres, sizes), steps = described(anchors), deltas * STDS + MEANS
    centres, sizes = centres + sizes * steps[:, :2], sizes * np.exp(steps[:, 2:]).clip(0.5, 2)
    return np.hstack([centres - (sizes - 1) / 2, centres + (sizes - 1) / 2]).clip(0, (8, 6, 8, 6))


def covers_half(begin, size, corners):
    start, end = begin[:2], begin[:2] + size[:2]
    inside = np.prod(np.minimum(end, (20, 40)) - np.maximum(start, (10, 10)))
    fits = np.allclose(corners.reshape(2, 2) * (40, 50), [start, end]) and (end <= (40, 50)).all()
    return fits and inside >= 150 and 0.2 <= size[:2].prod() / 2000 <= 0.5 and (begin[2], size[2]) == (0, -1)


RECORDS = [
    Op(
        "ops.iou ops.IOU",
        lambda a, t: shared(a, t) / (area(a) + area(t)[:, None] - shared(a, t)),
        (boxes(4), boxes(3)),
        traits="no_gradient",
        misuse=(lambda op, a, t: op(a, t[:, :3]), ValueError),
    ),
    Op(
        "ops.IOU",
        lambda a, t: shared(a, t) / area(t)[:, None],
        (boxes(4), boxes(3)),
        traits="no_gradient",
        attributes=("iof",),
    ),
    Op(
        "ops.bounding_box_encode",
        encoded,
        (boxes(3), boxes(3)),
        lambda op, a, t: op(a, t, MEANS, STDS),
        misuse=(lambda op, a, t: op(a, t[:2]), ValueError),
    ),
    Op("ops.BoundingBoxEncode", encoded, (boxes(3), boxes(3)), attributes=(MEANS, STDS)),
    Op(
        "ops.bounding_box_decode",
        decoded,
        (boxes(5), real(5, 4)),
        lambda op, a, d: op(a, d, (6, 8), MEANS, STDS, 0.5),
    ),
    Op("ops.BoundingBoxDecode", decoded, (boxes(5), real(5, 4)), attributes=((6, 8), MEANS, STDS, 0.5)),
    Op(
        "ops.check_valid ops.CheckValid",
        lambda *_: np.array([True, True, False, False]),
        (CHAIN, np.array([4, 3, 2], np.float32)),
        dtype=bool,
        traits="no_gradient",
    ),
    Op(
        "ops.rotated_iou",
        # A square and its turn by 45 degrees share a regular octagon.
        lambda *_: np.array([[[np.sqrt(0.5), 1 / 7, 0, 0.5]]]),
        (
            np.array([[[1, 1, 2, 2, 0]]], np.float32),
            np.array([[[1, 1, 2, 2, 45], [2, 2, 2, 2, 90], [9, 9, 1, 1, 30], [1, 1, 2, 4, 180]]], np.float32),
        ),
        traits="no_gradient",
    ),
    Op(
        "ops.NMSWithMask",
        lambda rows: (rows[[1, 0, 3, 2]], np.arange(4), np.array([True, False, True, True])),
        (np.hstack([CHAIN, SCORES[:, None]]),),
        dtype=(np.float32, np.int32, bool),
        traits="no_gradient",
    ),
    Op(
        "ops.NonMaxSuppressionV3",
        lambda *_: np.array([1, 3]),
        (CHAIN[:, [2, 1, 0, 3]], SCORES),
        lambda op, corners, scores: op(corners, scores, 4, 0.5, 0.3),
        np.int32,
        "no_gradient sized_by_values",
        (lambda op, corners, scores: op(corners, scores[:2], 4, 0.5, 0.3), ValueError),
    ),
    Op(
        "ops.NonMaxSuppressionWithOverlaps",
        lambda *_: np.array([1, 3]),
        (np.eye(4, k=1, dtype=np.float32) + np.eye(4, k=-1, dtype=np.float32), SCORES),
        lambda op, overlaps, scores: op(overlaps, scores, 3, 0.5, 0.0),
        np.int32,
        "no_gradient sized_by_values",
    ),
    Op(
        "ops.CombinedNonMaxSuppression",
        lambda *_: (
            (np.vstack([CHAIN[[1, 2, 3, 3]], np.zeros(4)]) / 8).clip(0, 1)[None],
            np.array([[0.9, 0.75, 0.5, 0.45, 0]]),
            np.array([[0, 1, 0, 1, 0]]),
            np.array([4]),
        ),
        (CHAIN[None, :, None] / 8, np.stack([SCORES, 0.95 - SCORES], 1)[None]),
        lambda op, corners, scores: op(corners, scores, 2, 5, 0.5, 0.1),
        (np.float32, np.float32, np.float32, np.int32),
        "no_gradient",
    ),
    Op(
        "ops.SampleDistortedBoundingBoxV2",
        lambda *_: (np.zeros(3), np.zeros(3), np.zeros((1, 1, 4))),
        (
            np.array([40, 50, 3], np.int32),
            np.array([[[0.25, 0.2, 0.5, 0.8]]], np.float32),
            np.array([0.5], np.float32),
        ),
        dtype=(np.int32, np.int32, np.float32),
        traits="random",
        attributes={"area_range": (0.2, 0.5)},
        check=covers_half,
    ),
]
