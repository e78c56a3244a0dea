"""Recurrent networks: their cells, and stacks of them over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import torch

from zoospore._core import checks, promotion
from zoospore._core.composites.recurrence import Payloads, Weights, run_cell, run_layer
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.alignment import lengths_of
from zoospore._eager.operators.random import sampling

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: `h`, or for an LSTM `h` and `c`.
State: TypeAlias = "Tensor | Sequence[Tensor]"
GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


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
    operator: str, argument: str, value: object, shape: Sequence[int], like: torch.Tensor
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
        x, last = run_layer(
            kind, x, [part[at : at + sides] for part in state], weights[at : at + sides], lengths
        )
        lasts.append(last)
    return x, [torch.cat(parts) for parts in zip(*lasts, strict=True)]


def _state(kind: str, hx: State | None, shape: Sequence[int], like: torch.Tensor) -> Payloads:
    name = kind.partition("_")[0]
    if hx is None:
        return [like.new_zeros(shape) for _ in range(2 if kind == "LSTM" else 1)]
    if kind == "LSTM" and not (isinstance(hx, tuple | list) and len(hx) == 2):
        raise TypeError(f"For 'LSTM', 'hx' must be a pair of Tensors, but got {type(hx).__name__}.")
    return [shaped(name, "hx", part, shape, like) for part in (hx if kind == "LSTM" else [hx])]


def _weights(parts: Sequence[Tensor | None], like: torch.Tensor) -> Weights:
    return Weights(*[part._data.to(like.dtype) for part in parts if part is not None])


def _as_state(parts: Payloads, like: Tensor) -> State:
    state = tuple(wrap(part.to(like._data.dtype)) for part in parts)
    return state if len(state) > 1 else state[0]


def recurrent(
    kind: str,
    x: Tensor,
    hx: State | None,
    seq_length: Tensor | None,
    parameters: Sequence[Sequence[Tensor]],
    bidirectional: bool,
    batch_first: bool,
    dropout: float,
) -> tuple[Tensor, State]:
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


def recurrent_cell(kind: str, x: Tensor, hx: State | None, parameters: Sequence[Tensor | None]) -> State:
    """The state after one step."""
    name = kind.partition("_")[0]
    rows = promotion.widened(checks.floating(name, unwrap(name, x, "x")))
    weights = _weights(parameters, rows)
    if rows.shape[-1:] != weights.input.shape[1:]:
        raise ValueError(f"For '{name}', shape {tuple(rows.shape)} must end in {weights.input.shape[1]}.")
    state = _state(kind, hx, (*rows.shape[:-1], weights.hidden.shape[1]), rows)
    return _as_state(run_cell(kind, rows, state, weights), x)
