"""One recurrent layer over time, in one or both directions. Sequences are (time, batch, features).

Its node is a `scan` region, whose body a back end fuses; eager mode has the library's fused kernels.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch
from torch.nn import functional

from zoospore._core import staging, tape
from zoospore._core.composites.base import is_first_order
from zoospore._core.holder import Holder, wrap

Payloads = Sequence[torch.Tensor]
#: A weight, which some steps can do without.
_W = TypeVar("_W", bound=torch.Tensor | None)
#: From the weights, the state and one step's inputs to the next state and that step's outputs.
Step = Callable[[Sequence[_W], Payloads, Payloads], tuple[Payloads, Payloads]]
_FUSED: dict[str, Callable[..., Payloads]] = {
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


def unroll(
    step: Step[_W],
    weights: Sequence[_W],
    state: Payloads,
    inputs: Payloads,
    lengths: torch.Tensor | None,
    backwards: bool = False,
) -> tuple[Payloads, Payloads]:
    """Runs `step` along the first axis. Past its length, a sample keeps its state and gives zeros."""
    if lengths is not None:
        running = (torch.arange(inputs[0].shape[0], device=lengths.device)[:, None] < lengths).unsqueeze(2)
        step, inputs = partial(_masked, step), [*(torch.where(running, x, 0) for x in inputs), running]
    state, outputs = _scan(step, weights, state, [x.flip(0) for x in inputs] if backwards else inputs)
    return state, [y.flip(0) for y in outputs] if backwards else outputs


def _masked(
    step: Step[_W], weights: Sequence[_W], state: Payloads, inputs: Payloads
) -> tuple[Payloads, Payloads]:
    (after, outputs), running = step(weights, state, inputs[:-1]), inputs[-1]
    kept = [torch.where(running, new, old) for new, old in zip(after, state, strict=True)]
    return kept, [torch.where(running, y, 0) for y in outputs]


def _wrapped(payloads: Sequence[torch.Tensor | None]) -> tuple[Holder | None, ...]:
    return tuple(None if payload is None else wrap(payload) for payload in payloads)


def _payloads(tensors: Sequence[Holder | None]) -> list[Any]:
    return [None if tensor is None else tensor._data for tensor in tensors]


def _step_by_step(
    step: Step[_W], weights: Sequence[_W], state: Payloads, inputs: Payloads
) -> tuple[Payloads, Payloads]:
    history = []
    for now in zip(*(x.unbind() for x in inputs), strict=True):
        state, outputs = step(weights, state, now)
        history.append(outputs)
    return state, [torch.stack(column) for column in zip(*history, strict=True)]


@staging.with_eager_form(_step_by_step)
def _scan(
    step: Step[_W], weights: Sequence[_W], state: Payloads, inputs: Payloads
) -> tuple[Payloads, Payloads]:
    """One region, so that the size of the graph does not grow with the length of the sequence."""
    tracer = staging.state.tracer
    assert tracer is not None
    # A gradient leaves the region only through Tensors, so the weights enter as such.
    outer = _wrapped(weights)
    last, stacked = tracer.scan(
        lambda carry, now: tuple(map(_wrapped, step(_payloads(outer), _payloads(carry), _payloads(now)))),
        _wrapped(state),
        _wrapped(inputs),
    )
    return _payloads(last), _payloads(stacked)


def _from_input(kind: str, x: torch.Tensor, weights: Weights) -> torch.Tensor:
    """The input's part of the gates. It takes both biases, except in a GRU, which gates the second."""
    biases = [
        bias for bias in (weights.input_bias, weights.hidden_bias)[: 1 + (kind != "GRU")] if bias is not None
    ]
    return functional.linear(x, weights.input, sum(biases[1:], biases[0]) if biases else None)


def _step(kind: str, weights: Sequence[Any], state: Payloads, inputs: Payloads) -> tuple[Payloads, Payloads]:
    """One step, from the input's part of the gates."""
    (h, *rest), from_input, (_, hidden, _, bias, projection) = state, inputs[0], weights
    if kind != "GRU":
        gates = torch.addmm(from_input.reshape(-1, hidden.shape[0]), h.reshape(-1, h.shape[-1]), hidden.T)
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


def run_cell(kind: str, x: torch.Tensor, state: Payloads, weights: Weights) -> Payloads:
    """The state after one step."""
    return _step(kind, weights, state, [_from_input(kind, x, weights)])[0]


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


def _by_library(
    kind: str, x: torch.Tensor, state: Payloads, sides: Sequence[Weights], lengths: torch.Tensor | None
) -> tuple[torch.Tensor, Payloads] | None:
    if sides[0].projection is not None or not x.numel() or not is_first_order():
        return None
    if lengths is None or (shortest := int(lengths.min())) >= len(x):
        return _fused_layer(kind, [x], state, sides)
    return _packed_layer(kind, x, state, sides, lengths) if shortest > 0 else None


@staging.with_eager_form(_by_library)
def run_layer(
    kind: str, x: torch.Tensor, state: Payloads, sides: Sequence[Weights], lengths: torch.Tensor | None
) -> tuple[torch.Tensor, Payloads]:
    """The outputs of the directions side by side, and their last states."""
    lasts, outputs = [], []
    for side, weights in enumerate(sides):
        gates = _from_input(kind, x, weights)
        last, (y,) = unroll(
            partial(_step, kind), weights, [s[side] for s in state], [gates], lengths, side == 1
        )
        lasts.append(last)
        outputs.append(y)
    return torch.cat(outputs, 2), [torch.stack(parts) for parts in zip(*lasts, strict=True)]
