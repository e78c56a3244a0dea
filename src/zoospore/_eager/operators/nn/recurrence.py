"""Recurrent networks: their cells, and stacks of them over time."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch.nn import functional

from zoospore._core import checks, promotion, staging, tape
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.alignment import lengths_of
from zoospore._eager.operators.random import sampling

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Payloads = Sequence[torch.Tensor]
#: From the weights, the state and one step's inputs to the next state and that step's outputs.
Step = Callable[[Sequence[Any], Payloads, Payloads], tuple[Payloads, Payloads]]
GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_FUSED: dict[str, Any] = {
    "LSTM": torch.lstm,
    "GRU": torch.gru,
    "RNN_TANH": torch.rnn_tanh,
    "RNN_RELU": torch.rnn_relu,
}


class Weights(NamedTuple):
    """Of one direction of one layer. Matrices are (out, in), with the gates one below the other."""

    input: torch.Tensor
    hidden: torch.Tensor
    input_bias: torch.Tensor | None = None
    hidden_bias: torch.Tensor | None = None
    projection: torch.Tensor | None = None


def applies_fused_kernels() -> bool:
    """torch's fused recurrent and attention kernels can be neither traced nor differentiated twice."""
    return staging.state.tracer is None and tape.state.tape.depth < 2


def unroll(
    step: Step,
    weights: Sequence[Any],
    state: Payloads,
    inputs: Payloads,
    lengths: torch.Tensor | None,
    backwards: bool = False,
) -> tuple[Payloads, Payloads]:
    """Runs `step` along the first axis. Past its length, a sample keeps its state and gives zeros."""
    if lengths is not None:
        running = (torch.arange(len(inputs[0]), device=lengths.device)[:, None] < lengths).unsqueeze(2)
        step, inputs = partial(_masked, step), [*(torch.where(running, x, 0) for x in inputs), running]
    state, outputs = _scan(step, weights, state, [x.flip(0) for x in inputs] if backwards else inputs)
    return state, [y.flip(0) for y in outputs] if backwards else outputs


def _masked(
    step: Step, weights: Sequence[Any], state: Payloads, inputs: Payloads
) -> tuple[Payloads, Payloads]:
    (after, outputs), running = step(weights, state, inputs[:-1]), inputs[-1]
    kept = [torch.where(running, new, old) for new, old in zip(after, state, strict=True)]
    return kept, [torch.where(running, y, 0) for y in outputs]


def _wrapped(payloads: Sequence[torch.Tensor | None]) -> tuple[Any, ...]:
    return tuple(None if payload is None else wrap(payload) for payload in payloads)


def _payloads(tensors: Sequence[Tensor | None]) -> list[Any]:
    return [None if tensor is None else tensor._data for tensor in tensors]


def _scan(step: Step, weights: Sequence[Any], state: Payloads, inputs: Payloads) -> tuple[Payloads, Payloads]:
    if (tracer := staging.state.tracer) is not None:
        # One region, so that the size of the graph does not grow with the length of the sequence.
        # A gradient leaves the region only through Tensors, so the weights enter as such.
        outer = _wrapped(weights)
        last, stacked = tracer.scan(
            lambda carry, now: tuple(map(_wrapped, step(_payloads(outer), _payloads(carry), _payloads(now)))),
            _wrapped(state),
            _wrapped(inputs),
        )
        return _payloads(last), _payloads(stacked)
    rounds = []
    for now in zip(*(x.unbind() for x in inputs), strict=True):
        state, outputs = step(weights, state, now)
        rounds.append(outputs)
    return state, [torch.stack(column) for column in zip(*rounds, strict=True)]


def _from_input(kind: str, x: torch.Tensor, weights: Weights) -> torch.Tensor:
    """The input's share of the gates. It takes both biases, except in a GRU, which gates the second."""
    biases = [
        bias for bias in (weights.input_bias, weights.hidden_bias)[: 1 + (kind != "GRU")] if bias is not None
    ]
    return functional.linear(x, weights.input, sum(biases[1:], biases[0]) if biases else None)


def _step(kind: str, weights: Sequence[Any], state: Payloads, inputs: Payloads) -> tuple[Payloads, Payloads]:
    """One step, from the input's share of the gates."""
    (h, *rest), from_input, (_, hidden, _, bias, projection) = state, inputs[0], weights
    if kind != "GRU":
        gates = torch.addmm(from_input.reshape(-1, len(hidden)), h.reshape(-1, h.shape[-1]), hidden.T)
        gates = gates.reshape(from_input.shape)
    if kind == "LSTM":
        enter, forget, candidate, leave = gates.chunk(4, -1)
        rest = [forget.sigmoid() * rest[0] + enter.sigmoid() * candidate.tanh()]
        h = leave.sigmoid() * rest[0].tanh()
        h = h if projection is None else functional.linear(h, projection)
    elif kind == "GRU":
        (x_reset, x_update, x_new), (h_reset, h_update, h_new) = (
            from_input.chunk(3, -1),
            functional.linear(h, hidden, bias).chunk(3, -1),
        )
        new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
        h = new + (x_update + h_update).sigmoid() * (h - new)
    else:
        h = gates.tanh() if kind == "RNN_TANH" else gates.relu()
    return [h, *rest], [h]


def _fused_layer(
    kind: str, inputs: Payloads, state: Payloads, sides: Sequence[Weights]
) -> tuple[torch.Tensor, Payloads]:
    """`inputs` is a sequence, or the data and batch sizes of a packed one."""
    flat = [part for weights in sides for part in weights if part is not None]
    state = [part.contiguous() for part in state]
    settings = [sides[0].input_bias is not None, 1, 0.0, tape.state.tape.recording, len(sides) == 2]
    batch_first = [False] if len(inputs) == 1 else []
    run = partial(_FUSED[kind], *inputs, state if kind == "LSTM" else state[0], flat, *settings, *batch_first)
    if inputs[0].is_cuda:
        # cuDNN would like the weights in one buffer, but they are separate Parameters.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "RNN module weights")
            y, *last = run()
    else:
        y, *last = run()
    return y, last


def _packed_layer(
    kind: str, x: torch.Tensor, state: Payloads, sides: Sequence[Weights], lengths: torch.Tensor
) -> tuple[torch.Tensor, Payloads]:
    """The fused kernel on padded sequences, which it wants by falling length and without their padding."""
    order = lengths.argsort(descending=True, stable=True)
    running = torch.arange(len(x), device=x.device)[:, None] < lengths[order]
    (steps, places), sizes = running.nonzero(as_tuple=True), running.sum(1).cpu()
    at = steps, order[places]
    y, last = _fused_layer(kind, [x[at], sizes[sizes > 0]], [part[:, order] for part in state], sides)
    padded = y.new_zeros(*x.shape[:2], y.shape[1]).index_put(at, y)
    return padded, [part[:, order.argsort()] for part in last]


def _layer(
    kind: str, x: torch.Tensor, state: Payloads, sides: Sequence[Weights], lengths: torch.Tensor | None
) -> tuple[torch.Tensor, Payloads]:
    if sides[0].projection is None and x.numel() and applies_fused_kernels():
        if lengths is None or (shortest := int(lengths.min())) >= len(x):
            return _fused_layer(kind, [x], state, sides)
        if shortest > 0:
            return _packed_layer(kind, x, state, sides, lengths)
    lasts, outputs = [], []
    for side, weights in enumerate(sides):
        gates = _from_input(kind, x, weights)
        last, (y,) = unroll(
            partial(_step, kind), weights, [s[side] for s in state], [gates], lengths, side == 1
        )
        lasts.append(last)
        outputs.append(y)
    return torch.cat(outputs, 2), [torch.stack(parts) for parts in zip(*lasts, strict=True)]


def sequence_of(operator: str, x: Tensor, features: int, batch_first: bool = False) -> torch.Tensor:
    """The input as (time, batch, features), in float32 or wider."""
    given = checks.floating(operator, unwrap(operator, x, "x"))
    if given.ndim != 3 or given.shape[2] != features or not given.shape[batch_first]:
        raise ValueError(
            f"For '{operator}', the input needs three axes, one or more steps and {features} features, "
            f"but has shape {tuple(given.shape)}."
        )
    return promotion.widened(given.transpose(0, 1) if batch_first else given)


def shaped(
    operator: str, argument: str, value: Any, shape: Sequence[int], like: torch.Tensor
) -> torch.Tensor:
    """The payload of a state or weight of a known shape, in the dtype of `like`."""
    payload = unwrap(operator, value, argument)
    if payload.shape != tuple(shape):
        raise ValueError(
            f"For '{operator}', '{argument}' must be {tuple(shape)}, but is {tuple(payload.shape)}."
        )
    return payload.to(like.dtype)


def run_layers(
    kind: str,
    x: torch.Tensor,
    state: Payloads,
    weights: Sequence[Weights],
    sides: int,
    lengths: torch.Tensor | None,
    dropout: float,
) -> tuple[torch.Tensor, Payloads]:
    """The last layer's outputs and every layer's last state. `sides` is 2 if they run both ways."""
    lasts = []
    for at in range(0, len(weights), sides):
        if at and dropout:
            x = sampling.dropout(wrap(x), dropout)._data
        x, last = _layer(
            kind, x, [part[at : at + sides] for part in state], weights[at : at + sides], lengths
        )
        lasts.append(last)
    return x, [torch.cat(parts) for parts in zip(*lasts, strict=True)]


def _state(kind: str, hx: Any, shape: Sequence[int], like: torch.Tensor) -> Payloads:
    name = kind.partition("_")[0]
    if hx is None:
        return [like.new_zeros(shape) for _ in range(2 if kind == "LSTM" else 1)]
    if kind == "LSTM" and not (isinstance(hx, tuple | list) and len(hx) == 2):
        raise TypeError(f"For 'LSTM', 'hx' must be a pair of Tensors, but got {type(hx).__name__}.")
    return [shaped(name, "hx", part, shape, like) for part in (hx if kind == "LSTM" else [hx])]


def _weights(parts: Sequence[Tensor | None], like: torch.Tensor) -> Weights:
    return Weights(*[part._data.to(like.dtype) for part in parts if part is not None])


def _as_state(parts: Payloads, like: Tensor) -> Any:
    state = _wrapped([part.to(like._data.dtype) for part in parts])
    return state if len(state) > 1 else state[0]


def recurrent(
    kind: str,
    x: Tensor,
    hx: Any,
    seq_length: Tensor | None,
    parameters: Sequence[Sequence[Tensor]],
    bidirectional: bool,
    batch_first: bool,
    dropout: float,
) -> tuple[Tensor, Any]:
    """A stack of layers. `parameters` lists all input weights, all hidden weights, and so the biases."""
    name = kind.partition("_")[0]
    steps = sequence_of(name, x, parameters[0][0].shape[1], batch_first)
    weights = [_weights(parts, steps) for parts in zip(*filter(len, parameters), strict=True)]
    state = _state(kind, hx, (len(weights), steps.shape[1], weights[0].hidden.shape[1]), steps)
    lengths = (
        None if seq_length is None else lengths_of(name, "seq_length", seq_length, steps.shape[1], steps)
    )
    y, state = run_layers(kind, steps, state, weights, 1 + bidirectional, lengths, dropout)
    return wrap((y.transpose(0, 1) if batch_first else y).to(x._data.dtype)), _as_state(state, x)


def recurrent_cell(kind: str, x: Tensor, hx: Any, parameters: Sequence[Tensor | None]) -> Any:
    """The state after one step."""
    name = kind.partition("_")[0]
    rows = promotion.widened(checks.floating(name, unwrap(name, x, "x")))
    weights = _weights(parameters, rows)
    if rows.shape[-1:] != weights.input.shape[1:]:
        raise ValueError(f"For '{name}', shape {tuple(rows.shape)} must end in {weights.input.shape[1]}.")
    state = _state(kind, hx, (*rows.shape[:-1], weights.hidden.shape[1]), rows)
    return _as_state(_step(kind, weights, state, [_from_input(kind, rows, weights)])[0], x)
