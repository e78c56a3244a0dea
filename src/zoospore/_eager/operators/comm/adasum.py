"""Adaptive summation: updates add up where they are orthogonal, and are averaged where they are parallel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core.holder import wrap
from zoospore._core.promotion import widened
from zoospore._distributed import groups
from zoospore._eager.operators.comm import collectives

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def is_power_of_two(count: int) -> bool:
    return count > 0 and count & (count - 1) == 0


def combined(updates: torch.Tensor) -> torch.Tensor:
    """The adaptive sum of the rows, whose number is a power of two: of neighbours, and so on up."""
    while updates.shape[0] > 1:
        pairs = updates.unflatten(0, (-1, 2))
        product = (pairs[:, :1] * pairs[:, 1:]).sum(-1, keepdim=True)
        squares = (pairs * pairs).sum(-1, keepdim=True)
        updates = ((1 - product / (2 * torch.where(squares > 0, squares, 1))) * pairs).sum(1)
    return updates[0]


def across(update: Tensor, group: str) -> Tensor:
    """The adaptive sum of the updates of the group's ranks."""
    own = update._data
    gathered = collectives.all_gather(wrap(own.reshape(1, -1)), group)._data
    return wrap(combined(widened(gathered)).reshape(own.shape).to(own.dtype))


def server_group(operator: str, rank: int, per_server: int) -> str:
    """The ranks that share a server with this one."""
    first = rank - rank % per_server
    return groups.of_ranks(operator, list(range(first, first + per_server)))


def peer_group(operator: str, rank: int, per_server: int, servers: int) -> str:
    """The ranks that have this one's place on each server."""
    if not is_power_of_two(servers):
        raise ValueError(f"For '{operator}', the number of servers must be a power of two, but is {servers}.")
    return groups.of_ranks(operator, list(range(rank % per_server, per_server * servers, per_server)))
