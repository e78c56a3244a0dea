"""The fused attention operators of training, over batches or over packed sequences."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import torch

from zoospore._core import checks, infer_boost, promotion, random, staging
from zoospore._core.composites.attention import (
    SOFTMAX_STATISTICS,
    UNLIMITED,
    Settings,
    attend,
    probabilities_of,
    weighted_values,
)
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.nn import attention
from zoospore._eager.operators.nn.alignment import lengths_of
from zoospore._eager.operators.nn.packed_attention import packed_attention

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

    Lengths = Tensor | Sequence[int] | None

#: Ascend repeats each softmax statistic to fill a block of memory.
_COPIES = 8


class _Heads(NamedTuple):
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor

    @property
    def scores(self) -> tuple[int, ...]:
        return (*self.q.shape[:3], self.k.shape[2])

    def places(self) -> tuple[torch.Tensor, torch.Tensor]:
        rows, columns = (torch.arange(size, device=self.q.device) for size in self.scores[2:])
        return rows[:, None], columns


def _spans(operator: str, argument: str, ends: Lengths, total: int) -> list[slice]:
    bounds = [0, *(() if ends is None else checks.integers(operator, argument, ends))]
    if bounds != sorted(bounds) or bounds[-1] != total:
        raise ValueError(
            f"For '{operator}', layout TND needs '{argument}' to rise to {total}, but got {bounds[1:]}."
        )
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


def _split(
    operator: str, inputs: Sequence[Tensor], heads: int, layout: str, q_ends: Lengths, kv_ends: Lengths
) -> list[_Heads]:
    """One problem for the batch or, in layout TND, which alone reads the ends, one for each sequence."""
    checks.one_of(operator, "input_layout", layout, ("BSH", "BNSD", "SBH", "BSND", "TND"))
    q, k, v = (unwrap(operator, x, "query, key and value") for x in inputs)
    if packed := layout == "TND":
        q, k, v, layout = q[None], k[None], v[None], "BSND"
    q, k, v = attention.heads_of(operator, (q, k, v), layout, heads)
    if not packed:
        return [_Heads(q, k, v)]
    queries = _spans(operator, "actual_seq_qlen", q_ends, q.shape[2])
    keys = _spans(operator, "actual_seq_kvlen", kv_ends, k.shape[2])
    if len(queries) != len(keys):
        raise ValueError(
            f"For '{operator}', there are {len(queries)} query sequences but {len(keys)} of keys."
        )
    return [_Heads(q[:, :, a], k[:, :, b], v[:, :, b]) for a, b in zip(queries, keys, strict=True)]


def _joined(parts: Sequence[torch.Tensor], layout: str) -> Tensor:
    if layout == "TND":
        return wrap(torch.cat([part[0].transpose(0, 1) for part in parts]))
    return wrap(attention.from_heads(parts[0], layout))


@dataclass
class Masking:
    """Which scores are hidden: those that `mask` marks, and those outside the band of the sparse mode."""

    operator: str
    mask: Tensor | None
    padding_mask: Tensor | None
    sparse_mode: int
    before: int
    after: int
    prefix: Lengths
    #: Under `infer_boost` the band needs no mask, and a mask may be of floats.
    boosted: bool = False
    #: How many keys of each sample are in use.
    key_lengths: Lengths = None

    def __post_init__(self) -> None:
        if self.padding_mask is not None:
            raise NotImplementedError(f"For '{self.operator}', 'padding_mask' is reserved.")
        checks.one_of(self.operator, "sparse_mode", self.sparse_mode, range(6))
        if (self.sparse_mode == 5) != (self.prefix is not None):
            raise ValueError(f"For '{self.operator}', 'prefix' and sparse mode 5 go together.")
        mask = unwrap_optional(self.operator, self.mask, "mask")
        if mask is not None and mask.dtype not in (torch.bool, torch.uint8) and not self.boosted:
            raise TypeError(f"For '{self.operator}', the attention mask must be bool or uint8.")

    def of(self, heads: _Heads) -> tuple[torch.Tensor | None, tuple[int, int]]:
        """What is hidden, and the band. In modes 2 to 4 the mask stands for the band, and is not read."""
        mask, mode = None, self.sparse_mode
        if self.mask is not None and mode not in (2, 3, 4):
            checks.fits(self.operator, self.mask.shape, heads.scores)
            mask = self.mask._data.bool()
        if self.key_lengths is not None:
            used = lengths_of(self.operator, "actual_seq_kvlen", self.key_lengths, heads.q.shape[0], heads.q)
            unused = heads.places()[1] >= used.reshape(-1, 1, 1, 1)
            mask = unused if mask is None else mask | unused
        lead = heads.k.shape[2] - heads.q.shape[2]
        if mode == 5:
            rows, columns = heads.places()
            seen = lengths_of(self.operator, "prefix", self.prefix, heads.q.shape[0], heads.q)
            hidden = (columns > rows + lead) & (columns >= seen.reshape(-1, 1, 1, 1))
            return hidden if mask is None else hidden | mask, (UNLIMITED, UNLIMITED)
        if mode == 0 and mask is None and not self.boosted:
            return None, (UNLIMITED, UNLIMITED)
        return mask, attention.band_of(mode, lead, self.before, self.after)


class Shift(NamedTuple):
    """A position bias. `kind` is the `pse_type` of `speed_fusion_attention`."""

    given: Tensor | None
    kind: int
    #: How far the first query lies after the first key, for ALiBi.
    offset: int = 0

    def bias(self, operator: str, heads: _Heads, scale: float, sequence: int | None) -> torch.Tensor | None:
        """What is added to the scaled scores of a batch, or of one of the packed sequences."""
        if self.given is None:
            return None
        given = promotion.widened(unwrap(operator, self.given, "the position bias"))
        if self.kind >= 2:
            slopes = given[sequence] if sequence is not None and given.ndim == 2 else given
            checks.fits(operator, slopes.shape, heads.scores[:2])
            rows, columns = heads.places()
            distance = (rows + self.offset - columns).abs().to(slopes.dtype)
            return -slopes[..., None, None] * (distance.sqrt() if self.kind == 3 else distance)
        if sequence is not None or (given.ndim == 4 and given.shape[2] == 1024 < heads.scores[2]):
            raise NotImplementedError(f"For '{operator}', a position bias cut to 1024 rows is not supported.")
        checks.fits(operator, given.shape, heads.scores)
        return given * scale if self.kind == 1 else given


def _kept(
    operator: str, problems: Sequence[_Heads], keep_prob: float, bits: torch.Tensor | None
) -> list[torch.Tensor | None]:
    """What dropout multiplies each problem's probabilities by, if `bits` has one for each, lowest first."""
    if checks.number_in(operator, "keep_prob", keep_prob, 0, 1) == 0 or (keep_prob == 1 and bits is not None):
        raise ValueError(
            f"For '{operator}', 'keep_prob' must be above 0, and below 1 if there is a 'drop_mask'."
        )
    if bits is None:
        return [None] * len(problems)
    sizes = [math.prod(heads.scores) for heads in problems]
    if bits.dtype is not torch.uint8 or bits.numel() * 8 < sum(sizes):
        raise ValueError(f"For '{operator}', 'drop_mask' must hold {sum(sizes)} bits as uint8.")
    kept = (bits.reshape(-1, 1) >> torch.arange(8, dtype=torch.uint8, device=bits.device)) & 1
    pieces = (kept.reshape(-1)[: sum(sizes)] / keep_prob).split(sizes)
    return [piece.reshape(heads.scores) for piece, heads in zip(pieces, problems, strict=True)]


def _softmax_statistics(
    heads: _Heads, settings: Settings, bias: torch.Tensor | None, hidden: torch.Tensor | None
) -> list[torch.Tensor]:
    q, k, bias = (
        staging.detach(heads.q),
        staging.detach(heads.k),
        bias if bias is None else staging.detach(bias),
    )
    return [x.repeat(1, 1, 1, _COPIES) for x in SOFTMAX_STATISTICS(q, k, bias, hidden, **settings.keywords())]


def fused_attention(
    operator: str,
    inputs: Sequence[Tensor],
    arrangement: tuple[int, str, Lengths, Lengths],
    masking: Masking,
    shift: Shift,
    scale: float,
    dropout: tuple[float, Tensor | None],
    with_statistics: bool = False,
) -> list[Tensor]:
    """The attention and, `with_statistics`, its softmax's maxima and sums and an empty Tensor.

    `arrangement` is the number of heads, the layout, and where the packed queries and keys end. Layout TH
    has their lengths instead, and no statistics.
    """
    head_num, layout, q_ends, kv_ends = arrangement
    if layout == "TH":
        if dropout[0] != 1 or masking.prefix is not None:
            raise NotImplementedError(f"For '{operator}', layout TH has neither dropout nor a prefix.")
        band = attention.band_of(masking.sparse_mode, 0, masking.before, masking.after)
        y = packed_attention(inputs, head_num, (q_ends, kv_ends), shift.given, masking.mask, scale, band)
        return [y, *[wrap(y._data.new_zeros(0))] * 3 * with_statistics]
    if masking.boosted and layout != "TND":
        masking, q_ends, kv_ends = replace(masking, key_lengths=kv_ends), None, None
    problems = _split(operator, inputs, head_num, layout, q_ends, kv_ends)
    factors = _kept(operator, problems, dropout[0], unwrap_optional(operator, dropout[1], "drop_mask"))
    outputs, statistics = [], []
    for at, (heads, kept) in enumerate(zip(problems, factors, strict=True)):
        bias = shift.bias(operator, heads, scale, at if layout == "TND" else None)
        hidden, band = masking.of(heads)
        settings = Settings(scale, *band, dropout=1 - dropout[0] if kept is None else 0.0)
        if kept is None:
            outputs.append(attend(*heads, settings, bias, hidden, attention.dropout_key(settings.dropout)))
        else:
            probabilities = probabilities_of(heads.q, heads.k, bias, hidden, settings)
            outputs.append(weighted_values(probabilities * kept, heads.v))
        if with_statistics:
            statistics.append(_softmax_statistics(heads, settings, bias, hidden))
    if not with_statistics:
        return [_joined(outputs, layout)]
    peaks, sums = (
        _joined(parts, "TND" if layout == "TND" else "BNSD") for parts in zip(*statistics, strict=True)
    )
    return [_joined(outputs, layout), peaks, sums, wrap(outputs[0].new_zeros(0))]


def masking_and_shift(
    operator: str,
    real_shift: Tensor | None,
    attn_mask: Tensor | None,
    padding_mask: Tensor | None,
    band: tuple[int, int, int],
    prefix: Lengths,
    layout: str,
) -> tuple[Masking, Shift]:
    """FlashAttentionScore adds `real_shift` before it scales the scores.

    Under `infer_boost`, which layout TH implies, it adds it afterwards, and in place of `attn_mask`.
    """
    if layout != "TH" and not infer_boost.is_on():
        return Masking(operator, attn_mask, padding_mask, *band, prefix), Shift(real_shift, 1)
    mask = attn_mask if real_shift is None else None
    return Masking(operator, mask, padding_mask, *band, prefix, boosted=True), Shift(real_shift, 0)


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Lengths = None,
    actual_seq_qlen: Lengths = None,
    actual_seq_kvlen: Lengths = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = UNLIMITED,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Fused attention over several heads.

        dropout(softmax(scalar_value * (query @ key.T + real_shift))) @ value

    Hidden scores are left out of the softmax, and a query that sees no key gives zeros. In the layouts, B is
    the batch, S the positions, N the heads, D the size of a head, H is `N * D`, and T the tokens of all
    sequences end to end.

    Args:
        query, key, value: float Tensors in `input_layout`. `key` and `value` may have fewer heads than
            `query`, each of which then serves a group of its heads.
        head_num: the number of heads of `query`.
        real_shift: a bias that broadcasts to the scores, `(B, N, S_query, S_key)`. Under `infer_boost` and in
            layout TH it is added after the scaling, in place of `attn_mask`.
        drop_mask: dropout's choices as uint8, with a bit for each score that is 1 to keep it. Without it they
            are drawn.
        padding_mask: reserved; it must be None.
        attn_mask: bool or uint8 that broadcasts to the scores. True or 1 hides a score.
        prefix: for sparse mode 5, how many of each sample's first keys all its queries see.
        actual_seq_qlen, actual_seq_kvlen: in layout TND, where each sequence ends; in TH, how long each is.
        keep_prob: the probability that dropout keeps a score.
        scalar_value: the scale. The default is 1, so pass `D ** -0.5` for the usual attention.
        pre_tokens, next_tokens: how far back and ahead a query sees, in sparse modes 0 and 4.
        inner_precise: a hint for Ascend's kernels, which has no effect.
        input_layout: 'BSH', 'BNSD', 'SBH', 'BSND', 'TND' or, without gradients, 'TH'.
        sparse_mode: what is hidden. With 0, what `attn_mask` marks and, if there is a mask, what lies outside
            the band of `pre_tokens` and `next_tokens`. With 1, the mask alone. 2 is causal, with the first
            query at the first key. 3 is causal, with the last query at the last key. 4 is the band, aligned
            as in 3, and 5 is 3 with a `prefix`. Modes 2 to 4 do not read `attn_mask`.

    Returns:
        A Tensor in the layout and dtype of `query`, with a vector of `value`'s size for each query and head.

    Examples:
        >>> query = key = ops.zeros((1, 3, 1))  # All scores are equal, so each result is a mean.
        >>> value = Tensor([[[2.0], [4.0], [9.0]]])
        >>> future = mint.triu(ops.ones((3, 3), ms.bool_), 1)
        >>> print(ops.flash_attention_score(query, key, value, 1, attn_mask=future).flatten())
        [2. 3. 5.]
    """
    name, band = "flash_attention_score", (sparse_mode, pre_tokens, next_tokens)
    masking, shift = masking_and_shift(name, real_shift, attn_mask, padding_mask, band, prefix, input_layout)
    arrangement, dropout = (head_num, input_layout, actual_seq_qlen, actual_seq_kvlen), (keep_prob, drop_mask)
    return fused_attention(name, (query, key, value), arrangement, masking, shift, scalar_value, dropout)[0]


def speed_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    *,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = UNLIMITED,
    inner_precise: int = 0,
    prefix: Lengths = None,
    actual_seq_qlen: Lengths = None,
    actual_seq_kvlen: Lengths = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    pse_type: int = 1,
    q_start_idx: Sequence[int] | None = None,
    kv_start_idx: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Attention, its softmax's maxima and sums, an empty Tensor, and dropout's seed, offset and size.

    `pse` is added after (type 0) or before (1) the scaling, or holds ALiBi's slopes (2, and 3 for the root
    of the distance).
    """
    name = "speed_fusion_attention"
    masking = Masking(name, atten_mask, padding_mask, sparse_mode, pre_tokens, next_tokens, prefix)
    offset = (q_start_idx or [0])[0] - (kv_start_idx or [0])[0]
    shift = Shift(pse, checks.one_of(name, "pse_type", pse_type, range(4)), offset)
    arrangement = head_num, input_layout, actual_seq_qlen, actual_seq_kvlen
    record = unwrap(name, query, "query").new_zeros(3, dtype=torch.int64)
    if keep_prob < 1:
        record[:2] = random.stream()._data
        record[2] = sum(math.prod(heads.scores) for heads in _split(name, (query, key, value), *arrangement))
    results = fused_attention(
        name, (query, key, value), arrangement, masking, shift, scale, (keep_prob, None), True
    )
    return *results, *map(wrap, record.split(1))


def ring_attention_update(
    prev_attn_out: Tensor,
    prev_softmax_max: Tensor,
    prev_softmax_sum: Tensor,
    cur_attn_out: Tensor,
    cur_softmax_max: Tensor,
    cur_softmax_sum: Tensor,
    actual_seq_qlen: Tensor | None = None,
    layout: str = "SBH",
) -> tuple[Tensor, Tensor, Tensor]:
    """Merges the attention over two sets of keys. Each query stands alone, so the lengths do not matter."""
    name = "ring_attention_update"
    checks.one_of(name, "layout", layout, ("SBH", "TND"))
    old, new = (unwrap(name, x, "attn_out") for x in (prev_attn_out, cur_attn_out))
    statistics = [
        unwrap(name, x, "softmax_max and softmax_sum")
        for x in (prev_softmax_max, prev_softmax_sum, cur_softmax_max, cur_softmax_sum)
    ]
    old_peak, old_sum, new_peak, new_sum = statistics
    checks.rank(name, old_peak, 4 if layout == "SBH" else 3)
    if layout == "SBH":
        old, new = (attention.to_heads(name, x, layout, old_peak.shape[1]) for x in (old, new))
    if old.shape != new.shape or any(x.shape != (*old.shape[:-1], _COPIES) for x in statistics):
        raise ValueError(
            f"For '{name}', the outputs need one shape, and the statistics {(*old.shape[:-1], _COPIES)}."
        )
    peak = torch.maximum(old_peak, new_peak)
    old_sum, new_sum = old_sum * (old_peak - peak).exp(), new_sum * (new_peak - peak).exp()
    total = old_sum + new_sum
    divisor = torch.where(total == 0, 1, total)
    merged = (old * (old_sum / divisor)[..., :1] + new * (new_sum / divisor)[..., :1]).to(old.dtype)
    return wrap(attention.from_heads(merged, layout) if layout == "SBH" else merged), wrap(peak), wrap(total)
