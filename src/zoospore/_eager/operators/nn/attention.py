"""Scaled dot-product attention, its layouts and masks. Heads are (batch, head, position, feature)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import checks, random
from zoospore._core.composites.attention import UNLIMITED, Settings, attend, attend_with_probabilities
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def to_heads(
    operator: str, x: torch.Tensor, layout: str, heads: int | None = None, size: int | None = None
) -> torch.Tensor:
    """A view of `x` as heads, given their number or their size. In `layout`, H stands for N and D."""
    checks.rank(operator, x, len(layout))
    if layout[-1] == "H":
        known = heads or size or 1
        if not x.shape[2] or x.shape[2] % known:
            raise checks.OperandError(f"For '{operator}', {x.shape[2]} features do not divide by {known}.")
        x = x.unflatten(2, (known, x.shape[2] // known) if heads else (x.shape[2] // known, known))
        layout = layout[:2] + "ND"
    if layout != "BNSD":
        x = x.permute([layout.index(axis) for axis in "BNSD"])
    if heads and x.shape[1] != heads:
        raise checks.OperandError(f"For '{operator}', expected {heads} heads, but got {x.shape[1]}.")
    return x


def from_heads(y: torch.Tensor, layout: str) -> torch.Tensor:
    if layout == "BNSD":
        return y
    y = y.permute(["BNSD".index(axis) for axis in layout.replace("H", "ND")])
    return y.flatten(2) if layout[-1] == "H" else y


def check_heads(operator: str, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """A group of query heads may share one head of keys and values."""
    checks.same_dtype(operator, checks.floating(operator, q), k, v)
    (batch, heads, _, size), of_keys = q.shape, k.shape
    if of_keys[:3] != v.shape[:3] or (batch, size) != (of_keys[0], of_keys[3]) or heads % (of_keys[1] or 1):
        shapes = ", ".join(str(tuple(x.shape)) for x in (q, k, v))
        raise checks.OperandError(
            f"For '{operator}', query, key and value do not match. As heads they are {shapes}."
        )


def heads_of(operator: str, inputs: Sequence[torch.Tensor], layout: str, heads: int) -> list[torch.Tensor]:
    """A query of so many heads, and a key and a value whose number of heads follows from their sizes."""
    q = to_heads(operator, inputs[0], layout, checks.integer(operator, "head_num", heads, 1))
    k = to_heads(operator, inputs[1], layout, size=q.shape[3])
    v = to_heads(operator, inputs[2], layout, k.shape[1])
    check_heads(operator, q, k, v)
    return [q, k, v]


def band_of(sparse_mode: int, lead: int, before: int, after: int) -> tuple[int, int]:
    """How far back and ahead a query sees. Modes from 3 on move the diagonal right by `lead`."""
    if sparse_mode not in (0, 4):
        before, after = UNLIMITED, UNLIMITED if sparse_mode == 1 else 0
    lead = lead if sparse_mode >= 3 else 0
    return (
        UNLIMITED if before >= UNLIMITED else before - lead,
        UNLIMITED if after >= UNLIMITED else after + lead,
    )


def dropout_key(probability: float) -> torch.Tensor | None:
    return random.stream().next_key() if probability else None


def _additive(mask: Any, argument: str, shapes: Sequence[tuple[int, ...]]) -> torch.Tensor:
    given = unwrap("MultiheadAttention", mask, argument)
    checks.one_of("MultiheadAttention", f"{argument}.shape", tuple(given.shape), shapes)
    if given.dtype.is_floating_point:
        return given
    if given.dtype not in (torch.bool, torch.uint8):
        raise TypeError(
            f"For 'MultiheadAttention', '{argument}' must be bool or float, not {FROM_TORCH[given.dtype]}."
        )
    return torch.where(given.bool(), -torch.inf, 0.0)


def _mask_bias(shape: Sequence[int], attn_mask: Tensor | None, padding: Tensor | None) -> torch.Tensor | None:
    batch, heads, queries, keys = shape
    bias = None
    if attn_mask is not None:
        bias = _additive(attn_mask, "attn_mask", [(queries, keys), (batch * heads, queries, keys)])
        bias = bias.reshape(shape) if bias.ndim == 3 else bias
    if padding is not None:
        padded = _additive(padding, "key_padding_mask", [(batch, keys), *[(keys,)] * (batch == 1)])
        padded = padded.reshape(batch, 1, 1, keys)
        bias = padded if bias is None else bias + padded
    return bias


def multi_head_attention(
    projected: Sequence[Tensor],
    heads: int,
    batch_first: bool,
    masks: tuple[Tensor | None, Tensor | None],
    extras: Sequence[tuple[Tensor | None, Tensor | None]],
    dropout: float,
    need_weights: bool,
    average: bool,
) -> tuple[Tensor, Tensor | None]:
    """Attention of a projected query, key and value, and its weights if they are needed.

    `masks` are over the scores and over the keys. Each of `extras` is one more key and value that every
    query sees; None stands for zeros.
    """
    name, batched = "MultiheadAttention", projected[0].ndim != 2
    layout = "BSH" if batch_first or not batched else "SBH"
    q, k, v = (to_heads(name, x._data if batched else x._data[None], layout, heads) for x in projected)
    check_heads(name, q, k, v)
    bias = _mask_bias((*q.shape[:3], k.shape[2]), *masks)
    for pair in extras:
        rows = [q.new_zeros(()) if x is None else x._data.to(q.dtype).reshape(heads, 1, -1) for x in pair]
        k, v = (
            torch.cat([x, row.expand(q.shape[0], heads, 1, q.shape[3])], 2)
            for x, row in zip((k, v), rows, strict=True)
        )
        bias = None if bias is None else functional.pad(bias, (0, 1))
    is_all_dropped = checks.number_in(name, "dropout", dropout, 0, 1) == 1
    settings, weights = Settings(q.shape[3] ** -0.5, dropout=0.0 if is_all_dropped else dropout), None
    key, v = dropout_key(settings.dropout), v * 0 if is_all_dropped else v
    if need_weights:
        y, each = attend_with_probabilities(q, k, v, settings, bias, key)
        each = each * 0 if is_all_dropped else each
        each = (each.mean(1) if average else each).to(q.dtype)
        weights = wrap(each if batched else each[0])
    else:
        y = attend(q, k, v, settings, bias, key=key)
    y = from_heads(y, layout)
    return wrap(y if batched else y[0]), weights
