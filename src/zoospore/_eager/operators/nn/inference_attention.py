"""The fused attention operators of inference: padded batches, and quantised or paged keys and values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch.nn import functional

from zoospore._core import checks, promotion
from zoospore._core.composites.attention import (
    SOFTMAX_STATISTICS,
    UNLIMITED,
    Settings,
    attend,
    probabilities_of,
    weighted_values,
)
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg.quantised import factor, to_int8
from zoospore._eager.operators.nn import attention
from zoospore._eager.operators.nn.paged_attention import dequantised, gather_pages
from zoospore._eager.operators.random.variates import unless

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

    Lengths = Tensor | Sequence[int] | None

_NAME = "fused_infer_attention_score"


def _cached_heads(
    cached: Tensor | Sequence[Tensor], layout: str, heads: int, block_table: Tensor | None, block_size: int
) -> tuple[torch.Tensor, list[int] | None]:
    """Keys or values as heads; with their lengths, if each sample came as a Tensor of its own."""
    parts = [
        unwrap(_NAME, x, "key and value") for x in (cached if isinstance(cached, tuple | list) else [cached])
    ]
    if block_table is not None:
        pages = attention.to_heads(_NAME, parts[0], "BSH" if parts[0].ndim == 3 else "BNSD", heads)
        checks.one_of(_NAME, "block_size", block_size, [pages.shape[2]])
        return gather_pages(_NAME, pages.transpose(1, 2), unwrap(_NAME, block_table, "block_table")), None
    parts = [attention.to_heads(_NAME, part, layout, heads) for part in parts]
    if len(parts) == 1:
        return parts[0], None
    lengths = [part.shape[2] for part in parts]
    padded = [functional.pad(part, (0, 0, 0, max(lengths) - part.shape[2])) for part in parts]
    return checks.run(_NAME, torch.cat, padded), lengths


class _Places(NamedTuple):
    """Each position's place in its sample, and the sample's length, both to be broadcast over scores."""

    places: torch.Tensor
    length: torch.Tensor | int

    @property
    def unused(self) -> torch.Tensor | None:
        return None if isinstance(self.length, int) else (self.places < 0) | (self.places >= self.length)


def _places(x: torch.Tensor, lengths: Lengths, padding: Tensor | None) -> _Places:
    """With `padding`, the samples end that far from the right edge instead of starting at the left one."""
    places = torch.arange(x.shape[2], device=x.device).reshape(1, 1, 1, -1)
    if lengths is None:
        return _Places(places, x.shape[2])
    counts = checks.indices(_NAME, to_payload(lengths)).to(x.device).reshape(-1, 1, 1, 1)
    if counts.shape[0] not in (1, x.shape[0]):
        raise ValueError(f"For '{_NAME}', expected 1 or {len(x)} sequence lengths, but got {len(counts)}.")
    if padding is None:
        message = f"For '{_NAME}', an actual sequence length must be between zero and that of the sequence."
        return _Places(places, unless(counts, (counts < 0) | (counts > x.shape[2]), message))
    start = x.shape[2] - unwrap(_NAME, padding, "padding_size").clamp(min=0) - counts
    # A sample that would start before the left edge gives zeros.
    return _Places(places - start, torch.where(start < 0, 0, counts))


def _band(
    queries: _Places, keys: _Places, sparse_mode: int, reach: tuple[int, int], is_left_padded: bool
) -> tuple[torch.Tensor | None, tuple[int, int]]:
    """The band of a sparse mode; or, if it lies otherwise in each sample, a mask in its place."""
    lead = keys.length - queries.length if sparse_mode >= 3 else 0
    if isinstance(lead, int) and not is_left_padded:
        return None, attention.band_of(sparse_mode, lead, *reach)
    before, after = attention.band_of(sparse_mode, 0, *reach)
    distance = keys.places - queries.places.transpose(2, 3) - lead
    return (distance > after) | (distance < -before), (UNLIMITED, UNLIMITED)


def _over_scores(given: torch.Tensor, scores: Sequence[int]) -> torch.Tensor:
    """A mask or bias, which may be larger than the scores and may lack the axis of the heads."""
    if given.ndim == 2 and scores[2] == 1 and given.shape[0] == scores[0]:
        given = given[:, None]
    checks.rank(_NAME, given, 2, 3, 4)
    given = (given[:, None] if given.ndim == 3 else given)[..., : scores[2], : scores[3]]
    checks.fits(_NAME, given.shape, scores)
    return given


def _quantised(y: torch.Tensor, scale: Tensor, offset: Tensor | None) -> torch.Tensor:
    sizes = (1, y.shape[1] * y.shape[3])
    for given in (scale, offset):
        checks.one_of(
            _NAME, "the size of quant_scale2 and quant_offset2", 1 if given is None else given.size, sizes
        )
    times, plus = (
        0 if x is None else x._data.reshape(y.shape[1] if x.size > 1 else 1, 1, -1) for x in (scale, offset)
    )
    return (promotion.widened(y) * times + plus).round().clamp(-128, 127).to(torch.int8)


def _int8_scales(query: Tensor, scales: Sequence[Tensor | None]) -> list[torch.Tensor]:
    """For an int8 query: the factors of the scores, of the probabilities before rounding, and of the sums."""
    given = [unwrap(_NAME, each, "the scales") for each in scales if each is not None]
    if len(given) != 3 * (unwrap(_NAME, query, "query").dtype is torch.int8):
        raise ValueError(f"For '{_NAME}', an int8 query and the three scales of its products go together.")
    return [factor(checks.run(_NAME, torch.reshape, each, (1,))) for each in given]


def _half(both: Tensor | None, own: Tensor | None, at: int) -> torch.Tensor | None:
    """The key's (0) or value's (1) quantisation factor, which comes alone or stacked with the other."""
    return own._data if own is not None else None if both is None else both._data[at]


def fused_infer_attention_score(
    query: Tensor,
    key: Tensor | Sequence[Tensor],
    value: Tensor | Sequence[Tensor],
    *,
    pse_shift: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: Lengths = None,
    actual_seq_lengths_kv: Lengths = None,
    dequant_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    dequant_scale2: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    quant_offset2: Tensor | None = None,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    key_antiquant_scale: Tensor | None = None,
    key_antiquant_offset: Tensor | None = None,
    value_antiquant_scale: Tensor | None = None,
    value_antiquant_offset: Tensor | None = None,
    block_table: Tensor | None = None,
    query_padding_size: Tensor | None = None,
    kv_padding_size: Tensor | None = None,
    key_shared_prefix: Tensor | None = None,
    value_shared_prefix: Tensor | None = None,
    actual_shared_prefix_len: Lengths = None,
    num_heads: int = 1,
    scale: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = UNLIMITED,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
    block_size: int = 0,
    antiquant_mode: int = 0,
    key_antiquant_mode: int = 0,
    value_antiquant_mode: int = 0,
    softmax_lse_flag: bool = False,
) -> tuple[Tensor, Tensor]:
    """Attention, and the log-sum-exp of each query's scores or, unless that is asked for, one zero."""
    int8_scales = _int8_scales(query, (dequant_scale1, quant_scale1, dequant_scale2))
    if any(x is not None for x in (key_shared_prefix, value_shared_prefix, actual_shared_prefix_len)):
        raise NotImplementedError(f"For '{_NAME}', the shared prefix is reserved.")
    layouts = checks.one_of(_NAME, "input_layout", input_layout, ("BSH", "BNSD", "BSND", "BNSD_BSND")).split(
        "_"
    )
    checks.one_of(_NAME, "sparse_mode", sparse_mode, range(5))
    q = attention.to_heads(
        _NAME, unwrap(_NAME, query, "query"), layouts[0], checks.integer(_NAME, "num_heads", num_heads, 1)
    )
    cached = []
    for at, (given, times, plus, mode) in enumerate([
        (key, key_antiquant_scale, key_antiquant_offset, key_antiquant_mode),
        (value, value_antiquant_scale, value_antiquant_offset, value_antiquant_mode),
    ]):  # fmt: skip
        x, own_lengths = _cached_heads(
            given, layouts[0], num_key_value_heads or num_heads, block_table, block_size
        )
        factors = _half(antiquant_scale, times, at), _half(antiquant_offset, plus, at)
        cached.append(
            dequantised(
                _NAME, x, *factors, q.dtype, per_token=bool(antiquant_mode if times is None else mode)
            )
        )
    k, v = cached
    if int8_scales:
        checks.same_dtype(_NAME, q, k, v)
        q, k, v = q.float() * int8_scales[0], k.float(), v.float()
    attention.check_heads(_NAME, q, k, v)
    scores, stepping = (*q.shape[:3], k.shape[2]), q.shape[2] == 1

    queries = _places(q, None if stepping else actual_seq_lengths, query_padding_size)
    keys = _places(
        k, own_lengths if actual_seq_lengths_kv is None else actual_seq_lengths_kv, kv_padding_size
    )
    masks, band = [unused := keys.unused], (UNLIMITED, UNLIMITED)
    if unused is not None:
        # What lies beyond a sample's length may be anything, NaN included.
        k, v = (torch.where(unused.transpose(2, 3), 0, x) for x in (k, v))
    if atten_mask is not None and (stepping or sparse_mode < 2):
        masks.append(_over_scores(unwrap(_NAME, atten_mask, "atten_mask"), scores) != 0)
    left_padded = query_padding_size is not None or kv_padding_size is not None
    if not stepping and (
        sparse_mode > 1 or (sparse_mode == 0 and atten_mask is not None and not left_padded)
    ):
        outside, band = _band(queries, keys, sparse_mode, (pre_tokens, next_tokens), left_padded)
        masks.append(outside)
    given_masks = [mask for mask in masks if mask is not None]
    hidden = reduce(torch.bitwise_or, given_masks) if given_masks else None
    bias = None if pse_shift is None else _over_scores(unwrap(_NAME, pse_shift, "pse_shift"), scores)
    settings, idle = Settings(scale, *band), queries.unused

    def unless_idle(x: torch.Tensor, fill: float) -> torch.Tensor:
        return x if idle is None else torch.where(idle.transpose(2, 3), fill, x)

    if int8_scales:
        levels = to_int8(_NAME, probabilities_of(q, k, bias, hidden, settings), int8_scales[1], None)
        y = weighted_values(levels.float(), v) * int8_scales[2]
        y = unless_idle(y.half() if quant_scale2 is None else y, 0)
    else:
        y = unless_idle(attend(q, k, v, settings, bias, hidden), 0)
    y = y if quant_scale2 is None else _quantised(y, quant_scale2, quant_offset2)
    total = q.new_zeros(1, dtype=torch.float32)
    if softmax_lse_flag:
        peaks, sums = SOFTMAX_STATISTICS(q, k, bias, hidden, **settings.keywords())
        total = unless_idle(peaks + sums.log(), -torch.inf)
    return wrap(attention.from_heads(y, layouts[-1])), wrap(total)


def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Lengths = None,
    actual_seq_lengths_kv: Lengths = None,
    pse_shift: Tensor | None = None,
    deq_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    deq_scale2: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    quant_offset2: Tensor | None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """The attention of a whole prompt. In sparse mode 0, the token limits apply only with a mask."""
    return fused_infer_attention_score(
        query, key, value, pse_shift=pse_shift, atten_mask=attn_mask,
        actual_seq_lengths=actual_seq_lengths, actual_seq_lengths_kv=actual_seq_lengths_kv,
        dequant_scale1=deq_scale1, quant_scale1=quant_scale1, dequant_scale2=deq_scale2,
        quant_scale2=quant_scale2, quant_offset2=quant_offset2,
        num_heads=num_heads, num_key_value_heads=num_key_value_heads, input_layout=input_layout,
        scale=scale_value, pre_tokens=pre_tokens, next_tokens=next_tokens, sparse_mode=sparse_mode,
    )[0]  # fmt: skip


def incre_flash_attention(
    query: Tensor,
    key: Sequence[Tensor],
    value: Sequence[Tensor],
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Lengths = None,
    pse_shift: Tensor | None = None,
    dequant_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    dequant_scale2: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    quant_offset2: Tensor | None = None,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    block_table: Tensor | None = None,
    num_heads: int = 1,
    input_layout: str = "BSH",
    scale_value: float = 1.0,
    num_key_value_heads: int = 0,
    block_size: int = 0,
    inner_precise: int = 1,
    kv_padding_size: Tensor | None = None,
) -> Tensor:
    """The attention of one new token over cached keys, of which `actual_seq_lengths` are in use."""
    return fused_infer_attention_score(
        query, key, value, pse_shift=pse_shift, atten_mask=attn_mask,
        actual_seq_lengths_kv=actual_seq_lengths, kv_padding_size=kv_padding_size,
        dequant_scale1=dequant_scale1, quant_scale1=quant_scale1, dequant_scale2=dequant_scale2,
        quant_scale2=quant_scale2, quant_offset2=quant_offset2,
        antiquant_scale=antiquant_scale, antiquant_offset=antiquant_offset,
        block_table=block_table, block_size=block_size, scale=scale_value,
        num_heads=num_heads, num_key_value_heads=num_key_value_heads, input_layout=input_layout,
    )[0]  # fmt: skip
