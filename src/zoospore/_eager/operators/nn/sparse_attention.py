"""Attention over chosen keys, and the operators that choose them: NSA's three and DeepSeek's two."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch

from zoospore._core import checks, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, unwrap_optional, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

    Lengths = Tensor | Sequence[int] | None

_UNLIMITED = 2**63 - 1
#: Queries go in blocks, for which at most this many elements of keys are gathered.
_MOST_GATHERED = 2**25
#: Ascend repeats each statistic of a softmax to fill a vector.
_STATISTIC_COPIES = 8


class _Sequences(NamedTuple):
    """Where the tokens of each sequence lie among the rows of a tensor, in any layout."""

    lengths: torch.Tensor
    #: (sequence, block): the row at which each block starts. Without pages, a sequence is one block.
    starts: torch.Tensor
    block_size: int

    def rows(self, sequence: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        return self.starts[sequence, position // self.block_size] + position % self.block_size


def _sequences(
    name: str, x: torch.Tensor, layout: str, given: Lengths, table: Tensor | None = None
) -> _Sequences:
    checks.rank(name, x, 3 if layout == "TND" else 4)
    if (given is None and layout != "BSND") or (table is None and layout == "PA_BSND"):
        raise ValueError(
            f"For '{name}', layout {layout} needs the sequences' lengths, and pages a 'block_table'."
        )
    counts = checks.indices(name, to_payload([x.shape[1]] * x.shape[0] if given is None else given)).flatten()
    if layout == "TND":
        starts = torch.constant_pad_nd(counts[:-1], (1, 0))
        found = _Sequences(counts - starts, starts[:, None], x.shape[0])
        wrong = (found.lengths < 0) | (counts > x.shape[0])
    else:
        own_blocks = torch.arange(x.shape[0], device=x.device)[:, None]
        blocks = (
            checks.indices(name, unwrap(name, table, "block_table")) if layout == "PA_BSND" else own_blocks
        )
        checks.fits(name, counts.shape, blocks.shape[:1])
        found = _Sequences(counts.expand(blocks.shape[0]), blocks * x.shape[1], x.shape[1])
        wrong = (counts < 0) | (counts > blocks.shape[1] * x.shape[1])
    if checks.violated(wrong):
        raise ValueError(f"For '{name}', the lengths {counts.tolist()} do not fit shape {tuple(x.shape)}.")
    return found


def _visible(
    name: str, count: int, queries: _Sequences, keys: _Sequences, mode: int
) -> tuple[torch.Tensor, ...]:
    """The sequence of each of `count` rows of queries, and how many of its keys that row may see."""
    if queries.lengths.shape != keys.lengths.shape:
        raise ValueError(
            f"For '{name}', there are {len(queries.lengths)} query sequences but {len(keys.lengths)} of keys."
        )
    rows, starts = torch.arange(count, device=keys.starts.device), queries.starts[:, 0]
    sequence = (rows[:, None] >= starts).sum(1) - 1
    later = (starts + queries.lengths)[sequence] - 1 - rows
    is_causal = checks.one_of(name, "sparse_mode", mode, (0, 3)) == 3
    return sequence, (keys.lengths[sequence] - (later if is_causal else 0)) * (later >= 0)


def _heads(
    name: str, q: torch.Tensor, k: torch.Tensor, head_num: int | None = None
) -> tuple[torch.Tensor, ...]:
    """The queries as (row, key head, group, feature), and the keys as (row, key head, feature)."""
    checks.same_dtype(name, checks.floating(name, q), k)
    if q.shape[-2] % k.shape[-2] or q.shape[-1] != k.shape[-1] or head_num not in (None, q.shape[-2]):
        raise ValueError(
            f"For '{name}', the heads of {tuple(q.shape)} do not suit those of {tuple(k.shape)}."
        )
    return promotion.widened(q).flatten(0, -3).unflatten(1, (k.shape[-2], -1)), k.flatten(0, -3)


def _blocks(count: int, gathered_each: int) -> Iterator[slice]:
    step = max(1, _MOST_GATHERED // max(1, gathered_each))
    return (slice(start, start + step) for start in range(0, max(1, count), step))


def _softmax(scores: torch.Tensor, hidden: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The weights, the largest score and the sum of exponentials. A row that sees nothing has no weight."""
    least = torch.finfo(scores.dtype).min
    scores = scores.masked_fill(hidden, least)
    largest = staging.detach(scores).amax(-1, keepdim=True)
    exponentials = (scores - largest).exp().masked_fill(hidden, 0)
    total = exponentials.sum(-1, keepdim=True)
    return exponentials / total.masked_fill(total == 0, 1), largest, staging.detach(total)


def _best(scores: torch.Tensor, hidden: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The positions of the highest scores, and those scores. -1 and minus infinity stand for none."""
    spare = (0, max(0, count - scores.shape[-1]))
    padded = torch.constant_pad_nd(staging.detach(scores).masked_fill(hidden, -math.inf), spare, -math.inf)
    values, positions = (x[..., :count] for x in padded.sort(dim=-1, descending=True, stable=True))
    return positions.masked_fill(values == -math.inf, -1).int(), values


def _over_chosen(
    name: str,
    operands: Sequence[torch.Tensor],
    indices: Tensor,
    block_size: int,
    scale: float,
    sequences: tuple[_Sequences, _Sequences],
    mode: int,
) -> list[torch.Tensor]:
    """Each query attends to its own blocks of keys. Gives the result and both statistics."""
    q, k, v = operands
    chosen = checks.indices(name, unwrap(name, indices, "indices")).flatten(0, -3)
    if chosen.shape[:2] != q.shape[:2] or v.shape[:2] != k.shape[:2]:
        raise ValueError(
            f"For '{name}', the indices need a row for each query and key head, as the values do."
        )
    sequence, visible = (x[:, None, None] for x in _visible(name, q.shape[0], *sequences, mode))
    within = torch.arange(checks.integer(name, "the block size", block_size, 1), device=q.device)
    head, parts = torch.arange(k.shape[1], device=q.device)[:, None], []
    for block in _blocks(q.shape[0], k.shape[1] * k.shape[2] * chosen.shape[2] * block_size):
        position = (chosen[block, :, :, None] * block_size + within).flatten(2)
        hidden = (position < 0) | (position >= visible[block])
        rows = sequences[1].rows(sequence[block], position.masked_fill(hidden, 0)).masked_fill(hidden, 0)
        # What lies in an unused slot of a cache may be NaN.
        picked = (checks.run(name, x.__getitem__, (rows, head)) for x in (k, v))
        keys, values = (x.masked_fill(hidden[..., None], 0).to(q.dtype) for x in picked)
        weights, *statistics = _softmax(q[block] @ keys.mT * scale, hidden[:, :, None])
        parts.append(((weights @ values).to(v.dtype), *statistics))
    return [torch.cat(column) for column in zip(*parts, strict=True)]


def _repeated(statistic: torch.Tensor) -> Tensor:
    return wrap(statistic.flatten(1, 2).float().repeat(1, 1, _STATISTIC_COPIES))


def _spans(name: str, argument: str, ends: Sequence[int], total: int | None) -> list[slice]:
    bounds = [0, *checks.integers(name, argument, ends, 0)]
    if bounds != sorted(bounds) or total not in (None, bounds[-1]):
        raise ValueError(f"For '{name}', '{argument}' must be running totals up to {total}, but is {ends}.")
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


def _no_band(name: str, pre_tokens: int, next_tokens: int) -> None:
    if (pre_tokens, next_tokens) != (_UNLIMITED, _UNLIMITED):
        raise ValueError(
            f"For '{name}', 'pre_tokens' and 'next_tokens' are reserved, and take no other value."
        )


def _layouts(name: str, of_queries: str, of_keys: str) -> None:
    checks.one_of(name, "layout_query", of_queries, ("BSND", "TND"))
    checks.one_of(name, "the layout of the keys", of_keys, (of_queries, "PA_BSND"))


def nsa_compress(
    input: Tensor,
    weight: Tensor,
    compress_block_size: int,
    compress_stride: int,
    *,
    actual_seq_len: Sequence[int],
) -> Tensor:
    """Weighted sums over sliding windows of each sequence. `weight` has a column for each head."""
    name = "nsa_compress"
    x, w = checks.floating(name, unwrap(name, input)), unwrap(name, weight, "weight")
    checks.rank(name, x, 3)
    checks.same_dtype(name, x, w)
    size = checks.integer(name, "compress_block_size", compress_block_size, 1)
    stride = checks.integer(name, "compress_stride", compress_stride, 1)
    if w.shape != (size, x.shape[1]):
        raise ValueError(
            f"For '{name}', 'weight' must have shape {(size, x.shape[1])}, not {tuple(w.shape)}."
        )
    spans = _spans(name, "actual_seq_len", actual_seq_len, x.shape[0])
    starts = [start for span in spans for start in range(span.start, span.stop - size + 1, stride)]
    windows = to_payload(starts, torch.int64)[:, None] + torch.arange(size, device=x.device)
    return wrap((promotion.widened(x)[windows] * promotion.widened(w)[:, :, None]).sum(1).to(x.dtype))


def nsa_compress_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale_value: float,
    head_num: int,
    compress_block_size: int,
    compress_stride: int,
    select_block_size: int,
    select_block_count: int,
    *,
    topk_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_qlen: Sequence[int],
    actual_cmp_seq_kvlen: Sequence[int],
    actual_sel_seq_kvlen: Sequence[int],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Attention over compressed keys, the blocks that get most of its weight, and the softmax's statistics.

    The lengths are running totals, and a mask hides where it is true.
    """
    name = "nsa_compress_attention"
    given = [unwrap(name, x, "query, key and value") for x in (query, key, value)]
    for x in given:
        checks.rank(name, x, 3)
    (q, k), v = _heads(name, given[0], given[1], head_num), given[2]
    masks = [unwrap_optional(name, mask, "a mask") for mask in (atten_mask, topk_mask)]
    stride = checks.integer(name, "compress_stride", compress_stride, 1)
    per_window, per_block = compress_block_size // stride, select_block_size // stride
    spans = (
        _spans(name, "actual_seq_qlen", actual_seq_qlen, q.shape[0]),
        _spans(name, "actual_cmp_seq_kvlen", actual_cmp_seq_kvlen, k.shape[0]),
        _spans(name, "actual_sel_seq_kvlen", actual_sel_seq_kvlen, None),
    )
    parts = []
    for rows, columns, blocks in zip(*spans, strict=True):
        windows, starts = (
            torch.arange(span.stop - span.start, device=q.device) for span in (columns, blocks)
        )
        hidden, barred = (
            q.new_zeros((), dtype=torch.bool)
            if mask is None
            else mask[: rows.stop - rows.start, None, : len(x)] != 0
            for mask, x in zip(masks, (windows, starts), strict=True)
        )
        scores = torch.einsum("tngd,snd->tngs", q[rows], k[columns].to(q.dtype)) * scale_value
        weights, *statistics = _softmax(scores, hidden.unsqueeze(-2) if hidden.ndim else hidden)
        # A window counts for a block as often as their distance is a sum of an offset in each.
        distance = starts * per_block - windows[:, None]
        ways = torch.minimum(distance + 1, per_block + per_window - 1 - distance).clamp(
            0, min(per_block, per_window)
        )
        best, _ = _best(weights.sum(2) @ ways.to(q.dtype), barred, select_block_count)
        parts.append((torch.einsum("tngs,snd->tngd", weights, v[columns].to(q.dtype)), best, *statistics))
    y, best, largest, total = (torch.cat(column) for column in zip(*parts, strict=True))
    return wrap(y.flatten(1, 2).to(v.dtype)), wrap(best), _repeated(largest), _repeated(total)


def nsa_select_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    topk_indices: Tensor,
    scale_value: float,
    head_num: int,
    select_block_size: int,
    select_block_count: int,
    *,
    atten_mask: Tensor | None = None,
    actual_seq_qlen: Sequence[int],
    actual_seq_kvlen: Sequence[int],
) -> tuple[Tensor, Tensor, Tensor]:
    """Attention over each query's chosen blocks of keys, and the softmax's largest score and sum."""
    name = "nsa_select_attention"
    if atten_mask is not None:
        raise NotImplementedError(f"For '{name}', 'atten_mask' is reserved, as it is in MindSpore.")
    q, k, v = (unwrap(name, x, "query, key and value") for x in (query, key, value))
    if (count := unwrap(name, topk_indices, "topk_indices").shape[-1]) != select_block_count:
        raise ValueError(
            f"For '{name}', 'select_block_count' is {select_block_count}, but {count} are chosen."
        )
    sequences = _sequences(name, q, "TND", actual_seq_qlen), _sequences(name, k, "TND", actual_seq_kvlen)
    operands = *_heads(name, q, k, head_num), v
    y, largest, total = _over_chosen(
        name, operands, topk_indices, select_block_size, scale_value, sequences, 0
    )
    return wrap(y.flatten(1, 2)), _repeated(largest), _repeated(total)


def lightning_indexer(
    query: Tensor,
    key: Tensor,
    weights: Tensor,
    *,
    actual_seq_lengths_query: Lengths = None,
    actual_seq_lengths_key: Lengths = None,
    block_table: Tensor | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    return_value: bool = False,
) -> tuple[Tensor, Tensor]:
    """For each query, the keys with the largest `sum(weights * relu(query @ key))` over heads, and the sums.

    `sparse_mode` 3 is causal, with the last query at the last key. -1 fills up where too few are seen.
    """
    name = "lightning_indexer"
    _no_band(name, pre_tokens, next_tokens)
    _layouts(name, layout_query, layout_key)
    given, cache, w = (
        staging.detach(unwrap(name, x, "query, key and weights")) for x in (query, key, weights)
    )
    queries = _sequences(name, given, layout_query, actual_seq_lengths_query)
    keys = _sequences(name, cache, layout_key, actual_seq_lengths_key, block_table)
    if w.shape != given.shape[:-1]:
        raise ValueError(
            f"For '{name}', 'weights' must have shape {tuple(given.shape[:-1])}, not {tuple(w.shape)}."
        )
    q, k = _heads(name, given, cache)
    w, count = w.reshape(*q.shape[:3], 1).to(q.dtype), checks.integer(name, "sparse_count", sparse_count, 1)
    sequence, visible = (x[:, None] for x in _visible(name, q.shape[0], queries, keys, sparse_mode))
    position, parts = torch.arange(keys.starts.shape[1] * keys.block_size, device=q.device), []
    for block in _blocks(q.shape[0], position.shape[0] * k.shape[1] * k.shape[2]):
        hidden = position >= visible[block]
        gathered = k[keys.rows(sequence[block], position).masked_fill(hidden, 0)].to(q.dtype)
        scores = (torch.einsum("tngd,tsnd->tngs", q[block], gathered).relu() * w[block]).sum(2)
        parts.append(_best(scores, hidden[:, None], count))
    best, values = (torch.cat(column).unflatten(0, given.shape[:-2]) for column in zip(*parts, strict=True))
    return wrap(best), wrap(values.to(given.dtype))


def sparse_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_indices: Tensor,
    scale_value: float,
    *,
    block_table: Tensor | None = None,
    actual_seq_lengths_query: Lengths = None,
    actual_seq_lengths_kv: Lengths = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    attention_mode: int = 0,
    return_softmax_lse: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Attention over each query's chosen blocks of keys, and the softmax's largest score and sum.

    The `rope` parts are further features of the queries and keys. A negative index chooses nothing.
    """
    name = "sparse_flash_attention"
    _no_band(name, pre_tokens, next_tokens)
    _layouts(name, layout_query, layout_kv)
    q, k, v = (unwrap(name, x, "query, key and value") for x in (query, key, value))
    has_rope = query_rope is not None or key_rope is not None
    if checks.one_of(name, "attention_mode", attention_mode, (0, 2)) or has_rope:
        q = checks.run(name, torch.cat, [q, unwrap(name, query_rope, "query_rope")], -1)
        k = checks.run(name, torch.cat, [k, unwrap(name, key_rope, "key_rope")], -1)
    queries = _sequences(name, q, layout_query, actual_seq_lengths_query)
    keys = _sequences(name, k, layout_kv, actual_seq_lengths_kv, block_table)
    operands = *_heads(name, q, k), v.flatten(0, -3)
    found = _over_chosen(
        name, operands, sparse_indices, sparse_block_size, scale_value, (queries, keys), sparse_mode
    )
    y, largest, total = (x.unflatten(0, q.shape[:-2]) for x in found)
    largest, total = (x[..., 0].transpose(-3, -2).float() for x in (largest, total))
    return wrap(y.flatten(-3, -2)), wrap(largest), wrap(total)
