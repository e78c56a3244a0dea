"""Writing the keys and values of new tokens into a cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, tape
from zoospore._core.holder import unwrap
from zoospore._eager.operators.random.variates import unless

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def store(
    operator: str,
    cache: Tensor,
    tokens: torch.Tensor,
    slots: torch.Tensor,
    as_pages: Callable[[torch.Tensor], torch.Tensor] = lambda payload: payload,
) -> None:
    """Writes each token to its slot, unless that is negative. `as_pages` gives a view (page, slot, ...)."""
    pages = as_pages(cache._data)
    rows = checks.run(operator, torch.reshape, tokens, (slots.shape[0], *pages.shape[2:]))
    checks.same_dtype(operator, pages, rows)
    # To keep shapes fixed, a token without a slot repeats a real write or, if there is none, rewrites slot 0.
    source = torch.where(slots >= 0, torch.arange(slots.shape[0], device=slots.device), slots.argmax())
    slots = slots[source]
    at = slots.clamp(min=0) // pages.shape[1], slots.clamp(min=0) % pages.shape[1]
    old = checks.run(operator, torch.Tensor.__getitem__, pages, at)
    rows = torch.where((slots >= 0).reshape(-1, *[1] * (rows.ndim - 1)), rows[source], old)
    tape.write(cache, lambda target: as_pages(target).index_put_(at, rows))


def _leading(operator: str, argument: str, value: Tensor, count: int) -> torch.Tensor:
    """Programs pad these vectors to the width that Ascend reads."""
    vector = checks.indices(operator, unwrap(operator, value, argument)).flatten()
    if vector.shape[0] < count:
        raise ValueError(f"For '{operator}', '{argument}' needs {count} numbers, but has {vector.shape[0]}.")
    return vector[:count]


def write_sequences(
    operator: str,
    cache: Tensor,
    update: Tensor,
    starts: Tensor,
    samples: Tensor | None,
    axis: int,
    length: int | None = None,
) -> Tensor:
    """Writes `update[i]` along `axis` of `cache[samples[i]]` from `starts[i]` on, unless either is negative.

    With `length`, the cache's memory is read as another number of sequences that are so long.
    """
    shape, new = list(unwrap(operator, cache, "cache").shape), unwrap(operator, update, "update")
    axis = checks.axis(operator, axis, len(shape))
    checks.rank(operator, new, len(shape))
    others = [at for at in range(1, len(shape)) if at != axis]
    if not axis or any(new.shape[at] != shape[at] for at in others):
        raise ValueError(
            f"For '{operator}', an update of shape {tuple(new.shape)} does not suit axis {axis} of a "
            f"cache of shape {tuple(shape)}."
        )
    if length is not None:
        if shape[0] * shape[axis] % length:
            raise ValueError(
                f"For '{operator}', a cache of shape {tuple(shape)} has no sequences of {length}."
            )
        shape[0], shape[axis] = shape[0] * shape[axis] // length, length
    count, steps = new.shape[0], new.shape[axis]
    first = _leading(operator, "the positions", starts, count)
    rows = (
        torch.arange(count, device=new.device)
        if samples is None
        else _leading(operator, "batch_index", samples, count)
    )
    wanted = (first >= 0) & (rows >= 0)
    beyond = wanted & ((first + steps > shape[axis]) | (rows >= shape[0]))
    first = unless(first, beyond, f"For '{operator}', the update reaches beyond the cache.")
    slots = (rows * shape[axis] + first)[:, None] + torch.arange(steps, device=new.device)
    slots = torch.where(wanted[:, None], slots, -1).flatten()
    if slots.shape[0]:
        store(operator, cache, new.movedim(axis, 1), slots, lambda x: x.view(shape).movedim(axis, 1))
    return cache
