"""Data parallelism: what keeps the copies of a model alike when each rank sees other data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion, staging, tape
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._distributed import groups, settings, transport
from zoospore._eager.operators.nn import normalization

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: Small tensors travel together, since each exchange has a fixed cost; the cap bounds the extra memory.
BUCKET_BYTES = 32 * 2**20


def _buckets(payloads: Sequence[torch.Tensor]) -> Iterator[list[int]]:
    """The positions of tensors that have one dtype and device."""
    filling: dict[object, tuple[list[int], int]] = {}
    for at, x in enumerate(payloads):
        members, used = filling.pop((x.dtype, x.device), ([], 0))
        members.append(at)
        if (used := used + x.numel() * x.element_size()) >= BUCKET_BYTES:
            yield members
        else:
            filling[x.dtype, x.device] = members, used
    yield from (members for members, _ in filling.values())


def _packed(payloads: Sequence[torch.Tensor], members: Sequence[int]) -> torch.Tensor:
    return torch.cat([payloads[at].reshape(-1) for at in members])


def _unpacked(
    flat: torch.Tensor, payloads: Sequence[torch.Tensor], members: Sequence[int]
) -> dict[int, torch.Tensor]:
    parts = flat.split([payloads[at].numel() for at in members])
    return {at: part.reshape(payloads[at].shape) for at, part in zip(members, parts, strict=True)}


def summed(tensors: Sequence[Tensor], divisor: int, group: str) -> list[Tensor]:
    """Each tensor's sum over the ranks, divided by `divisor` before it returns to its dtype."""
    found = groups.connected("DistributedGradReducer", group)
    payloads = [unwrap("DistributedGradReducer", tensor, "grads") for tensor in tensors]
    if found.size == 1 and divisor == 1:
        return list(tensors)

    def total(x: torch.Tensor) -> torch.Tensor:
        added: torch.Tensor = transport.all_reduce(promotion.widened(x), "sum", found.name)
        return (added if divisor == 1 else added / divisor).to(x.dtype)

    # The last layer's gradients are the first to be ready, so in a graph they travel while the rest are made.
    if staging.state.tracer is not None and settings.shards_replicas():
        # A graph that updates slices sends each rank only those, and makes buckets of its own.
        return [wrap(total(x)) for x in reversed(payloads)][::-1]
    results: dict[int, torch.Tensor] = {}
    for members in reversed([*_buckets(payloads)]):
        results |= _unpacked(total(_packed(payloads, members)), payloads, members)
    return [wrap(results[at]) for at in range(len(payloads))]


def copy_from(root: int, tensors: Sequence[Holder], group: str | None) -> None:
    """Overwrites model state with that of one world rank."""
    found = groups.connected("parameter_broadcast", group)
    root, payloads = found.position_of("parameter_broadcast", root), [x._data.detach() for x in tensors]
    for members in _buckets(payloads) if found.size > 1 else ():
        flat = transport.broadcast(_packed(payloads, members), root, found.name)
        for at, values in _unpacked(flat, payloads, members).items():
            tape.for_update(tensors[at]).copy_(values)


def sync_batch_norm(
    input: Tensor,
    running: tuple[Tensor, Tensor] | None,
    weights: tuple[Tensor | None, Tensor | None],
    momentum: float | Tensor,
    eps: float,
    group: str | None,
) -> Tensor:
    """A training step of batch normalisation over all ranks' batches, whose sizes may differ."""
    name = "SyncBatchNorm"
    x, found = promotion.widened(checks.floating(name, unwrap(name, input))), groups.connected(name, group)
    if x.ndim < 2:
        raise ValueError(f"For '{name}', the input needs a channel axis, but has shape {tuple(x.shape)}.")
    axes, count = (0, *range(2, x.ndim)), x.numel() // x.shape[1]
    # Moments about each rank's own mean, since sums of squares would cancel.
    mean = x.sum(axes, keepdim=True) / max(count, 1)
    mine = torch.stack([mean.reshape(-1), (x - mean).square().sum(axes), x.new_full(x.shape[1:2], count)])
    means, squares, counts = transport.all_gather(mine, found.name).unbind(1)
    total = counts.sum(0)
    centre = (counts * means).sum(0) / total.clamp(min=1)
    squared_deviations = (squares + counts * (means - centre).square()).sum(0)
    if running is not None:
        factor = momentum if isinstance(momentum, int | float) else momentum._data
        normalization.move_towards(running[0], centre, factor)
        normalization.move_towards(running[1], squared_deviations / (total - 1).clamp(min=1), factor)
    inverse = (squared_deviations / total.clamp(min=1) + eps).rsqrt()
    return normalization.batch_norm_elemt(input, *weights, wrap(centre), wrap(inverse))
