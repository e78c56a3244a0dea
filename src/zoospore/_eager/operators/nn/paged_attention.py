"""Caches of keys and values in pages of shape (page, slot, head, feature), and attention over them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks, tape
from zoospore._core.composites.attention import Settings, attend
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import quantised
from zoospore._eager.operators.nn import attention, caches
from zoospore._eager.operators.nn.alignment import lengths_of
from zoospore._eager.operators.random.variates import unless

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_NAME = "PagedAttention"


def gather_pages(operator: str, pages: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """The pages that each row of `table` lists, as heads. Negative entries are padding."""
    checks.rank(operator, pages, 4)
    checks.rank(operator, table, 2)
    found = checks.run(
        operator, torch.index_select, pages, 0, checks.indices(operator, table).clamp(min=0).flatten()
    )
    return found.reshape(table.shape[0], table.shape[1] * pages.shape[1], *pages.shape[2:]).transpose(1, 2)


def dequantised(
    operator: str,
    x: torch.Tensor,
    scale: torch.Tensor | None,
    offset: torch.Tensor | None,
    dtype: torch.dtype,
    per_token: bool = False,
) -> torch.Tensor:
    """`(x + offset) * scale` of heads, with one factor in all, for each feature or for each token."""
    if scale is None:
        return x

    def broadcast(factor: torch.Tensor) -> torch.Tensor:
        shape = (len(x), 1, -1, 1) if per_token else (1, x.shape[1], 1, x.shape[3])
        found = checks.run(operator, torch.reshape, factor, shape if factor.numel() > 1 else (1, 1, 1, 1))
        return checks.floating(operator, found[:, :, : x.shape[2]])

    return ((x.float() if offset is None else x.float() + broadcast(offset)) * broadcast(scale)).to(dtype)


def _by_token(argument: str, value: Tensor, q: torch.Tensor, keys: int) -> torch.Tensor:
    """A mask or bias as (token, head, 1, key), cut or padded to the width of the gathered pages.

    It comes as (token, key), (batch, query, key) or (batch, head, query, key).
    """
    given = unwrap(_NAME, value, argument)
    checks.rank(_NAME, given, 2, 3, 4)
    rows = given.transpose(1, 2).flatten(0, 1) if given.ndim == 4 else given.flatten(0, -2)[:, None]
    if rows.shape[0] not in (1, q.shape[0]) or rows.shape[1] not in (1, q.shape[1]):
        raise checks.OperandError(
            f"For '{_NAME}', '{argument}' needs a row for each of {len(q)} tokens, "
            f"but has shape {tuple(given.shape)}."
        )
    return functional.pad(rows[:, :, None], (0, keys - rows.shape[2]))


def _context_lengths(lengths: Tensor | None, table: torch.Tensor, page_size: int) -> torch.Tensor:
    checks.rank(_NAME, table, 2)
    seen = lengths_of(_NAME, "context_lens", lengths, table.shape[0], table)
    listed = ((table < 0).cumsum(1) == 0).sum(1) * page_size
    message = f"For '{_NAME}', 'context_lens' must be between 0 and the size of the pages in 'block_tables'."
    return unless(seen, (seen < 0) | (seen > listed), message)


def _factors(given: Tensor | None, batch: int, keys: int, per_token: bool) -> torch.Tensor | None:
    """The keys' and the values' scales or offsets, as floats. Those of tokens are (2, sample, key)."""
    if given is None:
        return None
    factors = quantised.factor(unwrap(_NAME, given, "antiquant_scale and antiquant_offset"))
    if not per_token:
        return factors
    rows = checks.run(_NAME, torch.reshape, factors, (2, batch, -1))
    return functional.pad(rows, (0, keys - rows.shape[2]))


def paged_attention(
    query: Tensor,
    cache_pair: tuple[Tensor, Tensor | None],
    block_tables: Tensor | None,
    context_lens: Tensor | None,
    heads: tuple[int, int],
    scale: float,
    antiquant: tuple[Tensor | None, Tensor | None],
    per_token: bool,
    alibi_mask: Tensor | None,
    attn_mask: Tensor | None = None,
    q_seq_lens: Tensor | None = None,
    causal: bool = False,
    value_size: int = 0,
) -> Tensor:
    """Attention of each token over its sequence's pages. `heads` are the query's and the cache's.

    A sequence has one token, or the last `q_seq_lens` of its context. With `value_size`, the values are
    that many leading features of the keys.
    """
    name = _NAME
    given, key_pages = unwrap(name, query, "query"), unwrap(name, cache_pair[0], "key_cache")
    value_pages = key_pages[..., :value_size] if value_size else unwrap(name, cache_pair[1], "value_cache")
    table = unwrap(name, block_tables, "block_tables")
    checks.rank(name, key_pages, 4)
    checks.one_of(name, "kv_head_num", heads[1], [key_pages.shape[2]])
    # Four axes are (batch, head, query, feature), unless the heads can only be the third.
    heads_first = given.ndim == 4 and given.shape[1] == heads[0]
    given = given.transpose(1, 2) if heads_first else given
    q = checks.run(name, torch.reshape, given, (-1, heads[0], 1, key_pages.shape[3]))
    seen, keys = (
        _context_lengths(context_lens, table, key_pages.shape[1]),
        table.shape[1] * key_pages.shape[1],
    )
    factors = [_factors(factor, table.shape[0], keys, per_token) for factor in antiquant]
    mask = None
    if q_seq_lens is not None:
        counts = lengths_of(name, "q_seq_lens", q_seq_lens, table.shape[0], q)
        message = f"For '{name}', 'q_seq_lens' must add up to the number of tokens in the query."
        ends = unless(counts, (counts < 0) | (counts.sum() != q.shape[0]), message).cumsum(0)
        # Programs pass a placeholder of any shape in a step that has no use for a mask.
        if attn_mask is not None and (
            q.shape[0] > table.shape[0] or math.prod(attn_mask.shape[:-1]) == q.shape[0]
        ):
            mask = (_by_token("attn_mask", attn_mask, q, keys) != 0) & (counts > 1).any()
        tokens = torch.arange(q.shape[0], device=q.device)
        owner = (tokens[:, None] >= ends[:-1]).sum(1)
        table, seen = table[owner], seen[owner] - (ends[owner] - 1 - tokens if causal else 0)
        factors = [factor[:, owner] if per_token and factor is not None else factor for factor in factors]
    unused = torch.arange(keys, device=q.device) >= seen.reshape(-1, 1, 1, 1)
    cached = []
    for at, pages in enumerate((key_pages, value_pages)):
        times, plus = (None if factor is None else factor[at] for factor in factors)
        x = dequantised(name, gather_pages(name, pages, table), times, plus, q.dtype, per_token)
        # Slots that were never written may hold anything, NaN included.
        cached.append(torch.where(unused.transpose(2, 3), 0, x))
    k, v = cached
    attention.check_heads(name, q, k, v)
    alibi = None if alibi_mask is None else _by_token("alibi_mask", alibi_mask, q, keys)
    y = attend(q, k, v, Settings(scale), alibi, unused if mask is None else unused | mask)
    y = y.reshape(*given.shape[:-1], given.shape[-1] // q.shape[3] * v.shape[3])
    return wrap(y.transpose(1, 2) if heads_first else y)


def reshape_and_cache(
    key: Tensor,
    value: Tensor | None,
    key_cache: Tensor | None,
    value_cache: Tensor | None,
    slot_mapping: Tensor | None,
) -> Tensor:
    """Writes each token's key and value to its slot, unless that is negative, and returns `key`."""
    name = "ReshapeAndCache"
    slots = checks.indices(name, unwrap(name, slot_mapping, "slot_mapping")).flatten()
    if key_cache is None or (value is None) != (value_cache is None):
        raise TypeError(f"For '{name}', 'key' needs 'key_cache', and 'value' and 'value_cache' go together.")
    for tokens, cache in ((key, key_cache), (value, value_cache)):
        if tokens is not None and cache is not None and slots.shape[0]:
            checks.rank(name, cache._data, 3, 4)
            caches.store(name, cache, unwrap(name, tokens, "key and value"), slots)
    return key


def swap_cache(host: Tensor, device: Tensor, block_mapping: Tensor, is_device_to_host: bool) -> None:
    """Copies pages from one cache to the other. Each row of `block_mapping` is a source and a target."""
    name = "swap_cache"
    source, target = (device, host) if is_device_to_host else (host, device)
    pairs = checks.indices(name, unwrap(name, block_mapping, "block_mapping"))
    checks.one_of(name, "block_mapping.shape[1:]", tuple(pairs.shape[1:]), [(2,)])
    pages = checks.run(name, torch.index_select, source._data, 0, pairs[:, 0].to(source._data.device))
    where = target._data.device
    places, pages = pairs[:, 1].to(where), pages.to(where)
    tape.write(target, lambda cache: checks.run(name, cache.index_copy_, 0, places, pages))
