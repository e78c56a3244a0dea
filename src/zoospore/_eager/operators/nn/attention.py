"""Scaled dot-product attention, its layouts and masks. Heads are (batch, head, position, feature)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math.derivatives import may_need_gradient
from zoospore._eager.operators.nn.recurrence import applies_fused_kernels
from zoospore._eager.operators.random import sampling

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: The default of `pre_tokens` and `next_tokens`.
UNLIMITED = 2**31 - 1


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
    x = x.permute([layout.index(axis) for axis in "BNSD"])
    if heads and x.shape[1] != heads:
        raise checks.OperandError(f"For '{operator}', expected {heads} heads, but got {x.shape[1]}.")
    return x


def from_heads(y: torch.Tensor, layout: str) -> torch.Tensor:
    y = y.permute(["BNSD".index(axis) for axis in layout.replace("H", "ND")])
    return y.flatten(2) if layout[-1] == "H" else y


def for_each_head(operator: str, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> list[torch.Tensor]:
    """Checks the three, and repeats the keys and values that a group of query heads shares."""
    checks.same_dtype(operator, checks.floating(operator, q), k, v)
    if (
        k.shape[:3] != v.shape[:3]
        or (len(q), q.shape[3]) != (len(k), k.shape[3])
        or q.shape[1] % max(k.shape[1], 1)
    ):
        shapes = ", ".join(str(tuple(x.shape)) for x in (q, k, v))
        raise checks.OperandError(
            f"For '{operator}', query, key and value do not match. As heads they are {shapes}."
        )
    group = q.shape[1] // k.shape[1]
    return [x.repeat_interleave(group, 1) if group > 1 else x for x in (k, v)]


def hiding(hidden: torch.Tensor | None, bias: torch.Tensor | None) -> torch.Tensor | None:
    """`bias`, with minus infinity at the hidden scores."""
    return bias if hidden is None else torch.where(hidden, -torch.inf, 0.0 if bias is None else bias)


def outside_band(
    rows: torch.Tensor, columns: torch.Tensor, sparse_mode: int, lead: Any, before: int, after: int
) -> torch.Tensor:
    """The scores that a sparse mode hides. Modes from 3 on move the diagonal right by `lead`."""
    distance = columns - (rows + lead if sparse_mode >= 3 else rows)
    return (distance > after) | (distance < -before) if sparse_mode in (0, 4) else distance > 0


def scores_of(q: torch.Tensor, k: torch.Tensor, scale: float, bias: torch.Tensor | None) -> torch.Tensor:
    scores = (promotion.widened(q) * scale) @ promotion.widened(k).transpose(2, 3)
    return scores if bias is None else scores + bias.to(scores.dtype)


def shares_of(q: torch.Tensor, k: torch.Tensor, scale: float, bias: torch.Tensor | None) -> torch.Tensor:
    """The softmax of the scores, in float32 or wider. A query that sees no key gets zeros."""
    if bias is None:
        return scores_of(q, k, scale, None).softmax(3)
    blind = (bias == -torch.inf).all(-1, keepdim=True)
    return torch.where(blind, 0, scores_of(q, k, scale, torch.where(blind, 0, bias)).softmax(3))


def mixed(shares: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return (shares @ promotion.widened(v)).to(v.dtype)


def attend(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float, bias: torch.Tensor | None
) -> torch.Tensor:
    """`softmax(scale * q @ k.T + bias) @ v`."""
    if not (applies_fused_kernels() and q.numel() and k.numel()):
        return mixed(shares_of(q, k, scale, bias), v)
    return fused(q, k, v, scale, bias)


def fused(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    scale: float,
    bias: torch.Tensor | None,
    causal: bool = False,
) -> torch.Tensor:
    """`attend` by torch's kernel, which keeps no scores."""
    if promotion.is_half_on_cpu(q) and may_need_gradient(q, k, v):
        return fused(q.float(), k.float(), v.float(), scale, bias, causal).to(q.dtype)
    if bias is not None:
        bias = bias.to(q.dtype).expand(*q.shape[:3], k.shape[2])
    return functional.scaled_dot_product_attention(q, k, v, bias, is_causal=causal, scale=scale)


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
    k, v = for_each_head(name, q, k, v)
    bias = _mask_bias((*q.shape[:3], k.shape[2]), *masks)
    for pair in extras:
        rows = [q.new_zeros(()) if x is None else x._data.to(q.dtype).reshape(heads, 1, -1) for x in pair]
        k, v = (
            torch.cat([x, row.expand(len(q), heads, 1, q.shape[3])], 2)
            for x, row in zip((k, v), rows, strict=True)
        )
        bias = None if bias is None else functional.pad(bias, (0, 1))
    weights, scale = None, q.shape[3] ** -0.5
    if need_weights or dropout:
        shares = sampling.dropout(wrap(shares_of(q, k, scale, bias)), dropout)._data
        y = mixed(shares, v)
        if need_weights:
            shares = (shares.mean(1) if average else shares).to(q.dtype)
            weights = wrap(shares if batched else shares[0])
    else:
        y = attend(q, k, v, scale, bias)
    y = from_heads(y, layout)
    return wrap(y if batched else y[0]), weights
