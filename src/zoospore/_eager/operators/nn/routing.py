"""Sending tokens to the experts of a mixture, and collecting them again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.random.variates import unless
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _choices(operator: str, tokens: Tensor, experts: Tensor) -> tuple[torch.Tensor, torch.Tensor, int]:
    """The tokens, their experts in one row, and how many each token has."""
    x, chosen = (
        unwrap(operator, tokens, "tokens"),
        checks.indices(operator, unwrap(operator, experts, "indices")),
    )
    checks.rank(operator, x, 2)
    checks.rank(operator, chosen, 1, 2)
    if x.shape[0] != chosen.shape[0]:
        raise checks.OperandError(
            f"For '{operator}', there are {x.shape[0]} tokens but {chosen.shape[0]} rows of experts."
        )
    return x, chosen.flatten(), math.prod(chosen.shape[1:]) or 1


def _grouped(experts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The choices in the order of their experts, and the place of each choice in that order."""
    order = experts.argsort(stable=True)
    return order, torch.zeros_like(order).scatter(0, order, torch.arange(order.shape[0], device=order.device))


def _rows_or_zeros(x: torch.Tensor, at: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
    return torch.where(present.unsqueeze(-1), lookups.rows("moe", x, at * present), 0)


def moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """A copy of each token for each of its experts, sorted by expert; and where each copy went."""
    name = "moe_token_permute"
    checks.one_of(name, "padded_mode", padded_mode, [False])
    x, experts, each = _choices(name, tokens, indices)
    order, places = _grouped(experts)
    limit = checks.integer(name, "num_out_tokens", num_out_tokens or 0, 0) or None
    return wrap(lookups.entries("moe_token_permute", x, 0, order[:limit] // each)), wrap(places.int())


def moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Sequence[int] | None = None,
) -> Tensor:
    """Undoes `moe_token_permute`, with zeros for dropped copies; `probs` merges each token's copies."""
    name = "moe_token_unpermute"
    checks.one_of(name, "padded_mode", padded_mode, [False])
    x, places = (
        unwrap(name, permuted_tokens),
        checks.indices(name, unwrap(name, sorted_indices, "sorted_indices")),
    )
    checks.rank(name, x, 2)
    checks.rank(name, places, 1)
    copies = _rows_or_zeros(x, places, (places >= 0) & (places < x.shape[0]))
    if probs is None:
        return wrap(copies)
    probabilities = unwrap(name, probs, "probs")
    if probabilities.ndim != 2 or probabilities.numel() != places.shape[0]:
        raise ValueError(
            f"For '{name}', 'probs' of shape {tuple(probabilities.shape)} "
            f"does not suit {len(places)} indices."
        )
    return wrap(
        (promotion.widened(copies).unflatten(0, probabilities.shape) * probabilities.unsqueeze(2))
        .sum(1)
        .to(x.dtype)
    )


def moe_init_routing_v2(
    x: Tensor,
    expert_idx: Tensor,
    active_num: int,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    expert_tokens_count_or_cumsum_flag: int,
    expert_tokens_before_capacity_flag: bool,
) -> tuple[Tensor, ...]:
    """As `moe_token_permute`, followed by the experts' counts if the flag of the mode asks for them.

    With `drop_pad_mode`, each expert gets exactly `expert_capacity` rows, and a dropped copy the place -1.
    """
    name = "moe_init_routing_v2"
    padded = checks.one_of(name, "drop_pad_mode", drop_pad_mode, (0, 1)) == 1
    flag = checks.one_of(
        name, "expert_tokens_count_or_cumsum_flag", expert_tokens_count_or_cumsum_flag, (0, 1, 2)
    )
    if not padded and not flag:
        return moe_token_permute(x, expert_idx, active_num)
    tokens, experts, each = _choices(name, x, expert_idx)
    nothing = experts.new_zeros(checks.integer(name, "expert_num", expert_num, 1))
    counts = checks.run(name, torch.scatter_add, nothing, 0, experts, torch.ones_like(experts))
    if not padded:
        return *moe_token_permute(x, expert_idx, active_num), wrap(
            (counts.cumsum(0) if flag == 1 else counts).int()
        )
    (order, places), starts = _grouped(experts), counts.cumsum(0) - counts
    seats = torch.arange(checks.integer(name, "expert_capacity", expert_capacity, 1), device=experts.device)
    taken = seats < counts[:, None]
    expanded = _rows_or_zeros(tokens, order[(starts[:, None] + seats) * taken] // each, taken)
    seat = places - starts[experts]
    results = (
        wrap(expanded),
        wrap(torch.where(seat < expert_capacity, experts * expert_capacity + seat, -1).int()),
    )
    return (*results, wrap(counts.int())) if expert_tokens_before_capacity_flag else results


def moe_init_routing(
    x: Tensor, row_idx: Tensor, expert_idx: Tensor, active_num: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The tokens' copies sorted by expert, the place of each number of `row_idx`, and the sorted experts."""
    name = "moe_init_routing"
    tokens, experts, each = _choices(name, x, expert_idx)
    checks.one_of(name, "row_idx.shape", row_idx.shape, [expert_idx.shape])
    order = experts.argsort(stable=True)
    numbers = checks.indices(name, unwrap(name, row_idx, "row_idx")).flatten()[order]
    active = numbers[: checks.integer(name, "active_num", active_num, 0) * each]
    copies = lookups.entries(name, tokens, 0, active % tokens.shape[0])
    return wrap(copies), wrap(numbers.argsort().int()), wrap(experts[order].int())


def moe_compute_expert_tokens(sorted_experts: Tensor, num_expert: int) -> Tensor:
    """Where each expert's tokens end."""
    name = "moe_compute_expert_tokens"
    given = unwrap(name, sorted_experts, "sorted_experts")
    checks.rank(name, given, 1)
    experts = torch.arange(checks.integer(name, "num_expert", num_expert, 1), device=given.device)
    return wrap((checks.indices(name, given) <= experts[:, None]).sum(1).to(given.dtype))


def moe_finalize_routing(
    expanded_x: Tensor,
    x1: Tensor,
    x2: Tensor | None = None,
    bias: Tensor | None = None,
    scales: Tensor | None = None,
    expanded_row_idx: Tensor | None = None,
    expanded_expert_idx: Tensor | None = None,
) -> Tensor:
    """`x1 + x2` and each token's copies, plus their experts' `bias` and weighted by `scales`.

    Copy k of token i is row `expanded_row_idx[k * tokens + i]`.
    """
    name = "moe_finalize_routing"
    outputs, skip = unwrap(name, expanded_x, "expanded_x"), unwrap(name, x1, "x1")
    checks.rank(name, outputs, 2)
    checks.rank(name, skip, 2)
    places = checks.indices(name, unwrap(name, expanded_row_idx, "expanded_row_idx"))
    by_token = checks.run(name, torch.unflatten, places, 0, (-1, skip.shape[0])).T
    copies = promotion.widened(lookups.rows(name, outputs, by_token))
    if bias is not None:
        experts = checks.indices(name, unwrap(name, expanded_expert_idx, "expanded_expert_idx"))
        copies = checks.run(name, torch.add, copies, lookups.rows(name, unwrap(name, bias, "bias"), experts))
    if scales is not None:
        copies = checks.run(name, torch.mul, copies, unwrap(name, scales, "scales").unsqueeze(-1))
    y = checks.run(name, torch.add, copies.sum(1), skip)
    return wrap(
        (y if x2 is None else checks.run(name, torch.add, y, unwrap(name, x2, "x2"))).to(outputs.dtype)
    )


def seat_tokens(
    operator: str,
    input: Tensor,
    capacity: int,
    expert_num: int,
    drop_type: int,
    admitted: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Gives each expert's `capacity` seats to the choices (batch, token, choice) of it that are `admitted`.

    They queue token by token or, with `drop_type` 1, all first choices first. The results count from 1, with
    0 for none: the token in each seat, and each choice's seat plus `expert * (capacity + 1)`.
    """
    given = unwrap(operator, input)
    checks.rank(operator, given, 3)
    seats = checks.integer(operator, "capacity", capacity, 1) + 1
    experts = torch.arange(checks.integer(operator, "expert_num", expert_num, 1), device=given.device)
    by_choice = checks.one_of(operator, "drop_type", drop_type, (0, 1)) == 1
    chosen = checks.indices(operator, given)
    message = f"For '{operator}', an expert's number is out of range."
    chosen = unless(chosen, (chosen < 0) | (chosen >= experts.shape[0]), message)
    wishes = chosen[..., None] == experts
    if admitted is not None:
        checks.fits(operator, admitted.shape, chosen.shape)
        wishes = wishes & admitted._data[..., None]
    queue = wishes.transpose(1, 2) if by_choice else wishes
    turns = (queue.flatten(1, 2).cumsum(1).reshape(queue.shape) * queue).sum(3)
    turns = turns.transpose(1, 2) if by_choice else turns
    combine = chosen * seats + turns * (turns < seats)
    tokens = torch.arange(1, chosen.shape[1] + 1, device=given.device)[:, None].expand(chosen.shape)
    table = chosen.new_zeros(chosen.shape[0], experts.shape[0] * seats)
    dispatch = table.scatter(1, combine.flatten(1), tokens.flatten(1)).unflatten(1, (-1, seats))[:, :, 1:]
    return wrap(dispatch.to(given.dtype).contiguous()), wrap(combine.to(given.dtype))
