"""The attention of prompts that lie one after another, as (token, features): Ascend's layout TH."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import torch

from zoospore._core import checks, library, staging
from zoospore._core.composites.attention import Settings, attend
from zoospore._core.conversion import to_payload
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.nn import attention

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

    Lengths = Tensor | Sequence[int] | None

_NAME = "FlashAttentionScore"


def _spans(argument: str, lengths: torch.Tensor, total: int) -> list[slice]:
    counts = lengths.tolist()
    if min(counts, default=0) < 0 or sum(counts) > total:
        raise ValueError(f"For '{_NAME}', '{argument}' must share out at most {total} tokens, not {counts}.")
    return list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(counts)])))


def _is_causal(hidden: torch.Tensor) -> bool:
    return hidden.numel() > 1 and torch.equal(hidden, torch.ones_like(hidden).triu(1))


def _corner(given: torch.Tensor | None, sequence: int, queries: int, keys: int) -> torch.Tensor | None:
    """One sequence's part of a mask or bias. The queries are the last of the keys' positions."""
    if given is None:
        return None
    if min(given.shape[-2:]) < keys or queries > keys:
        raise ValueError(
            f"For '{_NAME}', a mask or bias of shape {tuple(given.shape)} does not cover "
            f"{queries} queries and {keys} keys."
        )
    own = given[sequence] if given.ndim > 2 and len(given) > 1 else given
    return own[..., keys - queries : keys, :keys].reshape(1, -1, queries, keys)


@library.define(
    "packed_attention(Tensor q, Tensor k, Tensor v, Tensor q_lengths, Tensor kv_lengths, Tensor? bias, "
    "Tensor? hidden, float scale, int before, int after) -> Tensor"
)
def PACKED_ATTENTION(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    q_lengths: torch.Tensor,
    kv_lengths: torch.Tensor,
    bias: torch.Tensor | None,
    hidden: torch.Tensor | None,
    scale: float,
    before: int,
    after: int,
) -> torch.Tensor:
    """From heads to (token, head, feature). It reads the lengths, so one graph serves every batch."""
    if hidden is not None and _is_causal(hidden):
        hidden, after = None, min(after, 0)
    y = q.new_zeros(q.shape[2], q.shape[1], v.shape[3])
    spans = (
        _spans("actual_seq_qlen", q_lengths, q.shape[2]),
        _spans("actual_seq_kvlen", kv_lengths, k.shape[2]),
    )
    for at, (rows, columns) in enumerate(zip(*spans, strict=True)):
        queries, keys = rows.stop - rows.start, columns.stop - columns.start
        if queries and keys:
            settings = Settings(scale, *attention.band_of(4, keys - queries, before, after))
            masks = (_corner(x, at, queries, keys) for x in (bias, hidden))
            found = attend(q[:, :, rows], k[:, :, columns], v[:, :, columns], settings, *masks)
            y[rows] = found[0].transpose(0, 1)
    return y


def _refuse_gradient(*_: Sequence[torch.Tensor]) -> NoReturn:
    raise NotImplementedError(f"For '{_NAME}', layout TH is for inference. To train, use layout TND.")


def packed_attention(
    inputs: Sequence[Tensor],
    head_num: int,
    lengths: tuple[Lengths, Lengths],
    bias: Tensor | None,
    mask: Tensor | None,
    scale: float,
    band: tuple[int, int],
) -> Tensor:
    """`lengths` are those of each sequence's queries and keys; tokens after the last sequence give zeros.

    `mask` hides where it is not zero, and an upper triangle stands for one of any size.
    """
    given = [unwrap(_NAME, x, "query, key and value") for x in inputs]
    for x in given:
        checks.rank(_NAME, x, 2)
    heads = attention.heads_of(_NAME, [staging.detach(x)[None] for x in given], "BSH", head_num)
    if any(x is None for x in lengths):
        raise ValueError(f"For '{_NAME}', layout TH needs 'actual_seq_qlen' and 'actual_seq_kvlen'.")
    of_queries, of_keys = (checks.indices(_NAME, to_payload(x)).flatten() for x in lengths)
    if of_queries.shape != of_keys.shape:
        raise ValueError(
            f"For '{_NAME}', there are {len(of_queries)} query sequences but {len(of_keys)} of keys."
        )
    shift, hidden = unwrap_optional(_NAME, bias, "real_shift"), unwrap_optional(_NAME, mask, "attn_mask")
    for over_scores in (shift, hidden):
        if over_scores is not None:
            checks.rank(_NAME, over_scores, 2, 3, 4)
    y = PACKED_ATTENTION(
        *heads, of_queries, of_keys, None if shift is None else staging.detach(shift),
        None if hidden is None else hidden != 0, scale, *band,
    )  # fmt: skip
    return wrap(with_gradient([y.flatten(1)], given, _refuse_gradient)[0])
