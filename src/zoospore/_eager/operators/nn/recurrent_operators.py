"""The recurrent Primitives, which pack their weights in other ways and also return their gates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion
from zoospore._core.composites.recurrence import Payloads, Weights, unroll
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.alignment import lengths_of
from zoospore._eager.operators.nn.recurrence import GATES, run_layers, sequence_of, shaped

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _unpack(
    cell: str, flat: torch.Tensor, inputs: Sequence[int], hidden: int, projected: int, has_bias: bool
) -> list[Weights]:
    """The weights of each layer and direction, whose input sizes are `inputs`.

    With two biases or none the order is cuDNN's, layer by layer. With one it is that of MindSpore's CPU
    kernel, kind by kind. The biases come last.
    """
    gates, count = GATES[cell] * hidden, len(inputs)
    kinds = [[(gates, size) for size in inputs], [(gates, projected or hidden)] * count]
    kinds += [[(projected, hidden)] * count] if projected else []
    matrices = sum(math.prod(shape) for kind in kinds for shape in kind)
    allowed = (0,) if not has_bias else (1, 2) if cell == "LSTM" else (2,)
    checks.one_of(cell, "w.size", flat.shape[0], [matrices + each * gates * count for each in allowed])
    biases = flat[matrices:].reshape(count, (flat.shape[0] - matrices) // (gates * count), gates)
    order = [(kind, at) for at in range(count) for kind in range(len(kinds))]
    order = sorted(order) if biases.shape[1] == 1 else order
    pieces = flat[:matrices].split([math.prod(kinds[kind][at]) for kind, at in order])
    found = {
        (kind, at): piece.reshape(kinds[kind][at]) for (kind, at), piece in zip(order, pieces, strict=True)
    }
    return [
        Weights(found[0, at], found[1, at], biases[at, :1].sum(0), biases[at, 1:].sum(0), found.get((2, at)))
        for at in range(count)
    ]


def packed_layers(
    cell: str,
    input: Tensor,
    states: Sequence[Tensor],
    w: Tensor,
    sizes: tuple[int, int, int],
    num_layers: int,
    has_bias: bool,
    bidirectional: bool,
    dropout: float,
    seq_lengths: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Outputs, last states and two unused workspaces. `sizes` are of input, state and projection."""
    (features, hidden, projected), sides = sizes, 1 + bidirectional
    x, width = sequence_of(cell, input, features), projected or hidden
    inputs = [features] * sides + [sides * width] * (sides * (num_layers - 1))
    weights = _unpack(cell, unwrap(cell, w, "w").to(x.dtype).reshape(-1), inputs, hidden, projected, has_bias)
    state = [
        shaped(cell, argument, given, (len(inputs), x.shape[1], size), x)
        for argument, given, size in zip("hc", states, (width, hidden), strict=False)
    ]
    lengths = None if seq_lengths is None else lengths_of(cell, "seq_lengths", seq_lengths, x.shape[1], x)
    y, last = run_layers(cell, x, state, weights, sides, lengths, dropout)
    return _like(input, [y, *last, x.new_zeros(1, 1), x.new_zeros(1, 1)])


def _like(model: Tensor, results: Payloads) -> tuple[Tensor, ...]:
    return tuple(wrap(result.to(model._data.dtype)) for result in results)


def _lstm_gates(
    forget_bias: float, clip: float, weights: Payloads, state: Payloads, inputs: Payloads
) -> tuple[Payloads, Payloads]:
    enter, candidate, forget, leave = (inputs[0] + state[0] @ weights[0]).chunk(4, 1)
    gates = [enter.sigmoid(), candidate.tanh(), (forget + forget_bias).sigmoid(), leave.sigmoid()]
    c = gates[2] * state[1] + gates[0] * gates[1]
    c = c.clamp(-clip, clip) if clip > 0 else c
    squashed = c.tanh()
    h = gates[3] * squashed
    return [h, c], [h, c, *gates, squashed]


def _joined_weights(operator: str, w: Tensor) -> tuple[int, int]:
    """The input and state sizes of an LSTM whose one matrix takes both."""
    joined = unwrap(operator, w, "w")
    if joined.ndim != 2 or joined.shape[1] % 4 or joined.shape[0] <= joined.shape[1] // 4:
        raise ValueError(
            f"For '{operator}', 'w' must be (input + hidden, 4 * hidden), not {tuple(joined.shape)}."
        )
    return joined.shape[0] - joined.shape[1] // 4, joined.shape[1] // 4


def dynamic_rnn(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: Tensor | None,
    init_h: Tensor,
    init_c: Tensor,
    forget_bias: float,
    cell_clip: float,
) -> tuple[Tensor, ...]:
    """For each step of an LSTM: h twice, c, the input, candidate, forget and output gates, and tanh(c)."""
    name = "DynamicRNN"
    features, hidden = _joined_weights(name, w)
    steps = sequence_of(name, x, features)
    weight, bias = w._data.to(steps.dtype), shaped(name, "b", b, (4 * hidden,), steps)
    state = [
        shaped(name, "init_h and init_c", s, (1, steps.shape[1], hidden), steps)[0] for s in (init_h, init_c)
    ]
    lengths = (
        None if seq_length is None else lengths_of(name, "seq_length", seq_length, steps.shape[1], steps)
    )
    step = partial(_lstm_gates, forget_bias, cell_clip)
    _, (h, *rest) = unroll(step, [weight[features:]], state, [steps @ weight[:features] + bias], lengths)
    return *_like(b, [h]), *_like(x, [h.clone()]), *_like(b, rest)


def basic_lstm_cell(
    x: Tensor, h: Tensor, c: Tensor, w: Tensor, b: Tensor, forget_bias: float
) -> tuple[Tensor, ...]:
    """One step of `dynamic_rnn`: c, h, the four gates and tanh(c)."""
    name = "BasicLSTMCell"
    features, hidden = _joined_weights(name, w)
    rows = promotion.widened(checks.floating(name, unwrap(name, x, "x")))
    rows = shaped(name, "x", x, (*rows.shape[:1], features), rows)
    weight, bias = w._data.to(rows.dtype), shaped(name, "b", b, (4 * hidden,), rows)
    state = [shaped(name, "h and c", part, (rows.shape[0], hidden), rows) for part in (h, c)]
    _, (new_h, new_c, *rest) = _lstm_gates(
        forget_bias, -1, [weight[features:]], state, [rows @ weight[:features] + bias]
    )
    return *_like(c, [new_c]), *_like(x, [new_h]), *_like(c, rest)


def _gru_gates(
    order: str, reset_after: bool, weights: Payloads, state: Payloads, inputs: Payloads
) -> tuple[Payloads, Payloads]:
    (weight, bias), h = weights, state[0]
    split = 2 * weight.shape[0]
    first, second = (inputs[0][:, :split] + h @ weight[:, :split] + bias[:split]).sigmoid().chunk(2, 1)
    reset, update = (first, second) if order == "rzh" else (second, first)
    from_hidden = (h if reset_after else reset * h) @ weight[:, split:] + bias[split:]
    new = (inputs[0][:, split:] + (reset * from_hidden if reset_after else from_hidden)).tanh()
    h = new + update * (h - new)
    return [h], [h, update, reset, new, from_hidden]


def dynamic_gru(
    x: Tensor,
    weights: tuple[Tensor, Tensor],
    biases: tuple[Tensor | None, Tensor | None],
    seq_length: Tensor | None,
    init_h: Tensor,
    gate_order: str,
    reset_after: bool,
) -> tuple[Tensor, ...]:
    """For each step of a GRU: h twice, the update, reset and new gates, and the state's share of the last."""
    name = "DynamicGRUV2"
    matrices = [unwrap(name, weight, "weights") for weight in weights]
    for matrix in matrices:
        checks.rank(name, matrix, 2)
    features, hidden = map(len, matrices)
    steps = sequence_of(name, x, features)
    of_input, of_hidden = (shaped(name, "weights", w, (w.shape[0], 3 * hidden), steps) for w in weights)
    input_bias, hidden_bias = (
        steps.new_zeros(3 * hidden) if b is None else shaped(name, "biases", b, (3 * hidden,), steps)
        for b in biases
    )
    state = [shaped(name, "init_h", init_h, (steps.shape[1], hidden), steps)]
    lengths = (
        None if seq_length is None else lengths_of(name, "seq_length", seq_length, steps.shape[1], steps)
    )
    step = partial(_gru_gates, gate_order, reset_after)
    _, (h, *rest) = unroll(step, [of_hidden, hidden_bias], state, [steps @ of_input + input_bias], lengths)
    return _like(next(each for each in (*biases, init_h) if each is not None), [h, h.clone(), *rest])
