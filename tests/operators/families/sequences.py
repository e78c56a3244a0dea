"""Alignment, decoding and recurrent operators. The losses are checked against a sum over every path."""

import itertools

import numpy as np
from operators.record import Op, real
from scipy.special import expit, log_softmax, logsumexp

TARGETS = np.array([[1, 1], [2, 0]], np.int32)
STEPS, COUNTS = np.array([4, 3], np.int32), np.array([2, 1], np.int32)
SPARSE = np.array([[0, 0], [0, 1], [1, 0]], np.int64), np.array([1, 1, 0], np.int32)


def ctc(logits, rows, steps, blank, merge=True):
    losses = []
    for logs, row, length in zip(log_softmax(logits, 2).swapaxes(0, 1), rows, steps, strict=True):
        paths = [
            logs[range(length), path].sum()
            for path in itertools.product(range(3), repeat=length)
            if [c for c in ([c for c, _ in itertools.groupby(path)] if merge else path) if c != blank] == row
        ]
        losses.append(-logsumexp(paths))
    return np.array(losses)


def transducer(logits, labels, steps, counts):
    def total(logs, row, t, u, length, count):
        if t == length:
            return 0 if u == count else -np.inf
        blank = logs[t, u, 0] + total(logs, row, t + 1, u, length, count)
        return np.logaddexp(
            blank, logs[t, u, row[u]] + total(logs, row, t, u + 1, length, count) if u < count else -np.inf
        )

    samples = zip(log_softmax(logits, 3), labels, steps, counts, strict=True)
    return np.array([-total(logs, row, 0, 0, length, count) for logs, row, length, count in samples])


def as_logs(op, x, *rest):
    return op(x - x.exp().sum(2, keepdims=True).log(), *rest)[0]


def sparse_ctc(rows, *attributes):
    return Op(
        "ops.CTCLoss",
        lambda x, indices, values, steps: ctc(x, rows, steps, 2, attributes[1]),
        (real(4, 2, 3), *SPARSE, STEPS),
        lambda op, *inputs: op(*inputs)[0],
        attributes=attributes,
        misuse=(lambda op, x, indices, values, steps: op(x, indices, values, steps + 1), RuntimeError),
    )


BEST = np.array([[0, 1], [0, 2], [2, 1], [0, 0]])


def decoded(names, values, places, width, **fields):
    return Op(
        names,
        lambda x, steps: [*map(np.array, (places, values, [2, width], [[-8.0], [-6.0]]))],
        (2 * np.eye(3, dtype=np.float32)[BEST], STEPS),
        dtype=(np.int64, np.int64, np.int64, np.float32),
        traits="sized_by_values no_gradient",
        **fields,
    )


def lstm_steps(x, h, c, w, b, order="ijfo", forget_bias=0.0, projection=None):
    """Each step's h, c, gates and tanh(c), with `w` of shape (input + hidden, 4 * hidden)."""
    steps = []
    for row in x:
        gates = dict(zip(order, np.split(np.hstack([row, h]) @ w + b, 4, 1), strict=True))
        i, j, f, o = (
            expit(gates["i"]),
            np.tanh(gates["j"]),
            expit(gates["f"] + forget_bias),
            expit(gates["o"]),
        )
        c = f * c + i * j
        h = o * np.tanh(c) if projection is None else o * np.tanh(c) @ projection.T
        steps.append([h, c, i, j, f, o, np.tanh(c)])
    return [np.stack(column) for column in zip(*steps, strict=True)]


def both_ways(x, h, c, w):
    of_input, of_hidden, bias = (
        w[:48, 0, 0].reshape(2, 8, 3),
        w[48:80, 0, 0].reshape(2, 8, 2),
        w[80:].reshape(2, 8),
    )
    (y0, c0), (y1, c1) = (
        lstm_steps(steps, h[at], c[at], np.hstack([of_input[at], of_hidden[at]]).T, bias[at], "ifjo")[:2]
        for at, steps in enumerate((x, x[::-1]))
    )
    return np.dstack([y0, y1[::-1]]), np.stack([y0[-1], y1[-1]]), np.stack([c0[-1], c1[-1]])


def projected(x, h, c, w):
    joined = np.hstack([w[:24].reshape(8, 3), w[24:32].reshape(8, 1)]).T
    y, cs = lstm_steps(
        x, h[0], c[0], joined, w[34:42, 0, 0] + w[42:, 0, 0], "ifjo", 0, w[32:34].reshape(1, 2)
    )[:2]
    return y, y[-1:], cs[-1:]


def dynamic_rnn(x, w, b, h, c):
    steps = lstm_steps(x, h[0], c[0], w, b, forget_bias=0.5)
    return steps[0], *steps


def basic_cell(x, h, c, w, b):
    new_h, new_c, *rest = (column[0] for column in lstm_steps(x[None], h, c, w, b, forget_bias=1))
    return new_c, new_h, *rest


def gru(order, reset_after):
    def reference(x, w_input, w_hidden, b_input, b_hidden, h):
        steps = []
        for row in x:
            given, own = (
                dict(zip(order, np.split(y, 3, 1), strict=True))
                for y in (row @ w_input + b_input, h @ w_hidden + b_hidden)
            )
            reset, update = expit(given["r"] + own["r"]), expit(given["z"] + own["z"])
            share = own["h"] if reset_after else (reset * h) @ w_hidden[:, 4:] + b_hidden[4:]
            new = np.tanh(given["h"] + (reset * share if reset_after else share))
            h = (1 - update) * new + update * h
            steps.append([h, h, update, reset, new, share])
        return [np.stack(column) for column in zip(*steps, strict=True)]

    return Op(
        "ops.DynamicGRUV2",
        reference,
        (real(3, 2, 3), real(3, 6), real(2, 6), real(6), real(6), real(2, 2)),
        lambda op, *inputs: op(*inputs[:5], None, inputs[5]),
        attributes={"gate_order": order, "reset_after": reset_after},
    )


def sparse_rows(*rows):
    places = [[at, place] for at, row in enumerate(rows) for place in range(len(row))]
    return np.array(places, np.int64), np.array([ord(letter) for row in rows for letter in row], np.int32)


def edit_distance(normalize, expected):
    def call(op, *inputs):
        shape = type(inputs[0])([4, 7])
        return op(*inputs[:2], shape, *inputs[2:], shape)

    inputs = (*sparse_rows("kitten", "", "ab", "flaw"), *sparse_rows("sitting", "ab", "", "lawn"))
    return Op(
        "ops.EditDistance", lambda *_: np.array(expected), inputs, call, np.float32, attributes=(normalize,)
    )


RECORDS = [
    Op(
        "ops.ctc_loss",
        lambda x, targets, steps, counts: (ctc(x, [[1, 1], [2]], steps, 0) / counts).mean(),
        (real(4, 2, 3), TARGETS, STEPS, COUNTS),
        as_logs,
        misuse=(lambda op, x, targets, steps, counts: op(x, targets, steps + 1, counts), RuntimeError),
    ),
    Op(
        "ops.CTCLossV2",
        lambda x, targets: np.append(0, ctc(x[:, 1:], [[2]], [3], 0)),
        (real(4, 2, 3), TARGETS),
        lambda op, x, targets: as_logs(op, x, targets, (2, 3), (2, 1)),
        attributes={"zero_infinity": True},
        differs="Its Primitive leaves an infinite loss as it is.",
    ),
    sparse_ctc([[1, 1], [0]], False, True),
    sparse_ctc([[1, 1], [0]], False, False),
    sparse_ctc([[1], [0]], True, True),
    Op(
        "ops.RNNTLoss",
        transducer,
        (real(2, 4, 3, 3), TARGETS, STEPS, COUNTS),
        lambda op, *inputs: op(*inputs)[0],
        misuse=(lambda op, x, labels, *lengths: op(x, labels[:, :1], *lengths), ValueError),
    ),
    decoded("ops.ctc_greedy_decoder ops.CTCGreedyDecoder", [0, 0, 1, 1], [[0, 0], [0, 1], [1, 0], [1, 1]], 2),
    decoded(
        "ops.CTCGreedyDecoder",
        [0, 0, 0, 1, 1],
        [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]],
        3,
        attributes=(False,),
    ),
    edit_distance(False, [3, 2, 2, 2]),
    edit_distance(True, [3 / 7, 1, np.inf, 0.5]),
    Op(
        "ops.NoRepeatNGram",
        lambda words, scores: np.where([[[0, 0, 1, 0], [0, 0, 0, 0]]], np.finfo(np.float32).min, scores),
        (np.array([[[1, 3, 2, 1, 3], [0, 3, 1, 2, 3]]], np.int32), real(1, 2, 4)),
        attributes=(3,),
        traits="no_gradient",
        misuse=(lambda op, words, scores: op(words[..., :2], scores), ValueError),
    ),
    Op(
        "ops.LSTM",
        both_ways,
        (real(3, 2, 3), real(2, 2, 2), real(2, 2, 2), real(96, 1, 1)),
        lambda op, *inputs: op(*inputs)[:3],
        attributes=(3, 2, 1, True, True, 0.0),
        misuse=(lambda op, x, h, c, w: op(x, h, c, w[1:]), ValueError),
    ),
    Op(
        "ops.LSTM",
        projected,
        (real(3, 2, 3), real(1, 2, 1), real(1, 2, 2), real(50, 1, 1)),
        lambda op, *inputs: op(*inputs)[:3],
        attributes=(3, 2, 1, True, False, 0.0, 1),
        differs="Its CPU kernel reads only the first of two biases.",
    ),
    Op(
        "ops.DynamicRNN",
        dynamic_rnn,
        (real(3, 2, 3), real(5, 8), real(8), real(1, 2, 2), real(1, 2, 2)),
        lambda op, x, w, b, h, c: op(x, w, b, None, h, c),
        attributes={"forget_bias": 0.5},
        misuse=(lambda op, x, w, b, h, c: op(x, w[1:], b, None, h, c), ValueError),
    ),
    Op("ops.BasicLSTMCell", basic_cell, (real(2, 3), real(2, 2), real(2, 2), real(5, 8), real(8))),
    gru("rzh", True),
    gru("zrh", False),
]
