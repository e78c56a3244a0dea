"""Sorting and selecting the largest elements. NaN counts as the largest value; ties keep their order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, devices, promotion, staging
from zoospore._core.holder import unwrap, wrap
from zoospore._core.shapes import are_known
from zoospore._eager.operators.math import reduction
from zoospore._eager.operators.shape import writes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: Values and their positions.
_Found = tuple[torch.Tensor, torch.Tensor]


def ordered(operator: str, input: Tensor, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    """A stable sort, with int64 positions."""
    x = unwrap(operator, input)
    along = checks.axis(operator, axis, x.ndim)
    values, order = torch.sort(
        reduction.comparable(operator, x), dim=along, descending=descending, stable=True
    )
    return wrap(reduction.restored(values, x.dtype)), wrap(order)


def sort(input_x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """The sorted values and their int32 positions."""
    values, order = ordered("sort", input_x, axis, descending)
    return values, wrap(order._data.to(torch.int32))


def argsort(input: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """The int32 positions that sort the input."""
    return wrap(ordered("argsort", input, axis, descending)[1]._data.to(torch.int32))


def msort(input: Tensor) -> Tensor:
    """The values sorted along the first axis."""
    return ordered("msort", input, 0, False)[0]


def _top_positions(keys: torch.Tensor, count: int, largest: bool) -> torch.Tensor:
    """The first `count` positions of a stable sort of the last axis."""
    if not are_known([keys.shape[-1], count]) or keys.shape[-1] <= count + 1 or not count:
        return keys.argsort(dim=-1, descending=largest, stable=True)[..., :count]
    if count == 1 and largest:
        return keys.argmax(-1, True)
    return _top_among_ties(keys, count, largest)


def _top_among_ties(keys: torch.Tensor, count: int, largest: bool) -> torch.Tensor:
    # torch.topk breaks ties at will. Those with the last value are replaced by its first occurrences.
    values, found = keys.topk(count, -1, largest)
    last = values[..., -1:]
    tied = values == last
    occurrences = torch.searchsorted((keys == last).cumsum(-1).contiguous(), tied.cumsum(-1).contiguous())
    found = torch.where(tied, occurrences, found).sort(-1).values
    return found.gather(-1, keys.gather(-1, found).argsort(dim=-1, descending=largest, stable=True))


def _top_without_ties(keys: torch.Tensor, count: int, along: int, largest: bool) -> _Found | None:
    """On a CPU it costs nothing to look at the values, and mostly there are no ties."""
    if not keys.is_cpu or count >= keys.shape[along] or (count == 1 and largest):
        return None
    values, found = (keys.detach() if keys.requires_grad else keys).topk(count + 1, along, largest)
    first, following = values.narrow(along, 0, count), values.narrow(along, 1, count)
    if not (first > following if largest else first < following).all():
        return None
    found = found.narrow_copy(along, 0, count)
    return keys.gather(along, found), found


@staging.with_eager_form(_top_without_ties)
def _top(keys: torch.Tensor, count: int, along: int, largest: bool) -> _Found:
    found = _top_positions(keys.detach().transpose(along, -1), count, largest)
    found = found.transpose(along, -1).contiguous()
    return keys.gather(along, found), found


def top(input: Tensor, k: int, dim: int | None, largest: bool) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values in order, with int64 positions."""
    x, count = unwrap("topk", input), checks.integer("topk", "k", k, 0)
    along = checks.axis("topk", -1 if dim is None else dim, x.ndim)
    if count > (x.shape[along] if x.ndim else 1):
        raise ValueError(f"For 'topk', 'k' is {count}, but the shape is {tuple(x.shape)}.")
    if not x.ndim:
        return ordered("topk", input, 0, largest)
    values, found = _top(reduction.comparable("topk", x), count, along, largest)
    return wrap(reduction.restored(values, x.dtype)), wrap(found)


def topk(
    input: Tensor, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values, with int32 positions. Only `sorted` promises their order."""
    x, count = unwrap("topk", input), checks.integer("topk", "k", k, 0)
    along = checks.axis("topk", -1 if dim is None else dim, x.ndim)
    # Programs for the CPU expect that a whole axis stays as it is, and those for a GPU that it is sorted.
    if not sorted and x.ndim and count == x.shape[along] and devices.asked_target() == "CPU":
        steps = torch.arange(count, dtype=torch.int32, device=x.device)
        places = steps.reshape(count, *[1] * (x.ndim - 1 - along)).expand(x.shape)
        return wrap(x.clone()), wrap(places.clone(memory_format=torch.contiguous_format))
    values, found = top(input, count, dim, largest)
    return values, wrap(found._data.to(torch.int32))


def top_k(input_x: Tensor, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest values of the last axis, with int32 positions."""
    return topk(input_x, k, -1, True, sorted)


def intopk(x1: Tensor, x2: Tensor, k: int) -> Tensor:
    """Whether the score of class `x2[i]` is finite and fewer than `k` scores in `x1[i]` exceed it."""
    scores, classes = unwrap("intopk", x1, "x1"), checks.indices("intopk", unwrap("intopk", x2, "x2"))
    checks.rank("intopk", scores, 2)
    if classes.shape != scores.shape[:1]:
        raise ValueError(f"For 'intopk', scores of shape {x1.shape} do not suit classes of shape {x2.shape}.")
    inside = classes.clamp(0, scores.shape[1] - 1)
    own = scores.gather(1, inside[:, None])
    among = (scores > own).sum(1) < checks.integer("intopk", "k", k)
    return wrap(among & (inside == classes) & own[:, 0].isfinite())


def keep_top_groups(token: Tensor, group_num: int, k: int, k_inner: int) -> Tensor:
    """Zeroes in place all but the `k` groups of each row whose `k_inner` best scores add up highest."""
    scores, groups = (
        unwrap("GroupTopk", token, "token"),
        checks.integer("GroupTopk", "group_num", group_num, 1),
    )
    checks.rank("GroupTopk", scores, 2)
    if scores.shape[1] % groups:
        raise ValueError(f"For 'GroupTopk', {scores.shape[1]} scores do not split into {groups} groups.")
    grouped = scores.unflatten(1, (groups, scores.shape[1] // groups))
    totals = promotion.widened(top(wrap(grouped), k_inner, -1, True)[0]._data).sum(-1)
    best = top(wrap(totals), k, -1, True)[1]._data
    dropped = torch.ones_like(totals, dtype=torch.bool).scatter(1, best, False)
    return writes.copy_(token, wrap(grouped.masked_fill(dropped[..., None], 0).flatten(1)))
