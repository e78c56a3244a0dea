"""Scaled dot-product attention. Operands are (batch, head, position, feature).

A group of query heads may share one head of keys and values. `bias` is added to the scaled scores, and where
`hidden` holds a score is replaced; both broadcast. `key` is that of dropout's random bits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypedDict, Unpack, cast

import torch
from torch.nn import functional

from zoospore._core import promotion, staging, threefry
from zoospore._core.composites.base import Call, Composite, Gradients, pull_back
from zoospore._core.torch_private import cpu_multiplies_in, with_tape

Optional = torch.Tensor | None
#: A reach of the band that hides nothing.
UNLIMITED = 2**31 - 1
#: The library's kernel takes a band as a mask, so it gets this many queries at a time.
_BAND_ROWS = 512
#: How many scores are held at a time for their statistics.
_MOST_SCORES = 2**21
#: With so few queries the time goes into reading the keys and values, on any CPU.
_FEW_QUERIES = 8
#: The CPU's kernel rounds a key's gradient after every few hundred queries, which shows beyond this many.
_MOST_NARROW_QUERIES = 2**14
#: With fewer keys the products are too small to gain from bfloat16.
_LEAST_NARROW_KEYS = 128
_OPERANDS = "Tensor q, Tensor k, Tensor v, Tensor? bias, Tensor? hidden, Tensor? key"
_SETTINGS = "*, float scale, SymInt before, SymInt after, float dropout, float? fill, bool empty_is_zero"


class Keywords(TypedDict):
    scale: float
    before: int
    after: int
    dropout: float
    fill: float | None
    empty_is_zero: bool


class Settings(NamedTuple):
    scale: float
    #: A query sees the keys from this many before its own position to this many after it.
    before: int = UNLIMITED
    after: int = UNLIMITED
    dropout: float = 0.0
    #: What a hidden score becomes; None for its bias alone.
    fill: float | None = -math.inf
    #: Whether a query that sees no key gets zeros, and not the NaN of a plain softmax.
    empty_is_zero: bool = True

    def keywords(self) -> Keywords:
        return cast(Keywords, self._asdict())

    def is_banded(self, queries: int, keys: int) -> bool:
        return self.before < queries - 1 or self.after < keys - 1


def _outside_band(q: torch.Tensor, k: torch.Tensor, settings: Settings) -> Optional:
    """Also for a band that hides nothing at these sizes, since an exported model may meet others."""
    if min(settings.before, settings.after) >= UNLIMITED:
        return None
    rows, columns = (torch.arange(x.shape[2], device=q.device) for x in (q, k))
    distance = columns - rows[:, None]
    is_late = distance > settings.after
    return is_late if settings.before >= UNLIMITED else is_late | (distance < -settings.before)


class _Block(NamedTuple):
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    bias: Optional
    hidden: Optional
    settings: Settings

    def split(self, rows: int) -> Iterator["_Block"]:
        """So many queries at a time, each time with only the keys that their band reaches."""
        (q, k, v, bias, hidden, settings), queries, keys = self, self.q.shape[2], self.k.shape[2]
        for first, some in zip(range(0, queries, rows), q.split(rows, 2), strict=True):
            start = max(min(first - settings.before, keys - 1), 0)
            stop = max(first + some.shape[2] + settings.after, start + 1)
            bias_part, hidden_part = (
                x
                if x is None
                else x.expand(*x.shape[:-2], queries, keys)[..., first : first + rows, start:stop]
                for x in (bias, hidden)
            )
            band = settings._replace(
                before=settings.before - first + start, after=settings.after + first - start
            )
            yield _Block(some, k[:, :, start:stop], v[:, :, start:stop], bias_part, hidden_part, band)


def for_each_head(x: torch.Tensor, heads: int) -> torch.Tensor:
    """Keys or values, repeated for the query heads that share them."""
    if x.shape[1] == heads:
        return x
    return x.unsqueeze(2).expand(-1, -1, heads // x.shape[1], -1, -1).flatten(1, 2)


def _scores(
    q: torch.Tensor, k: torch.Tensor, bias: Optional, hidden: Optional, settings: Settings
) -> torch.Tensor:
    """In float32 or wider."""
    keys = for_each_head(promotion.widened(k), q.shape[1])
    scores = (promotion.widened(q) * settings.scale) @ keys.transpose(2, 3)
    if hidden is not None and settings.fill is None:
        scores = torch.where(hidden, 0, scores)
    scores = scores if bias is None else scores + bias.to(scores.dtype)
    if hidden is not None and settings.fill is not None:
        scores = torch.where(hidden, settings.fill, scores)
    outside = _outside_band(q, k, settings)
    return scores if outside is None else torch.where(outside, -math.inf, scores)


def probabilities_of(
    q: torch.Tensor, k: torch.Tensor, bias: Optional, hidden: Optional, settings: Settings
) -> torch.Tensor:
    scores = _scores(q, k, bias, hidden, settings)
    is_masked = bias is not None or hidden is not None or min(settings.before, settings.after) < UNLIMITED
    if not (is_masked and settings.empty_is_zero):
        return scores.softmax(3)
    empty = (scores == -math.inf).all(3, keepdim=True)
    return torch.where(empty, 0, torch.where(empty, 0, scores).softmax(3))


def _dropped(probabilities: torch.Tensor, key: Optional, settings: Settings) -> torch.Tensor:
    if key is None:
        return probabilities
    kept = threefry.RANDOM_BITS(key, probabilities.shape) >= threefry.threshold(settings.dropout)
    dropped: torch.Tensor = probabilities * kept * (1 / (1 - settings.dropout))
    return dropped


def weighted_values(probabilities: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return (probabilities @ for_each_head(promotion.widened(v), probabilities.shape[1])).to(v.dtype)


def _with_statistics(out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The statistics are for a back end's backward kernel alone."""
    return out, out.new_zeros((*out.shape[:3], 2), dtype=torch.float32)


def _reference(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    bias: Optional,
    hidden: Optional,
    key: Optional,
    **keywords: Unpack[Keywords],
) -> tuple[torch.Tensor, torch.Tensor]:
    settings = Settings(**keywords)
    probabilities = _dropped(probabilities_of(q, k, bias, hidden, settings), key, settings)
    return _with_statistics(weighted_values(probabilities, v))


def _statistics(
    q: torch.Tensor, k: torch.Tensor, bias: Optional, hidden: Optional, **keywords: Unpack[Keywords]
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = _scores(q, k, bias, hidden, Settings(**keywords))
    scores = scores if k.shape[2] else functional.pad(scores, (0, 1), value=-math.inf)
    peaks = scores.amax(3, keepdim=True).clamp(min=torch.finfo(scores.dtype).min)
    return peaks, (scores - peaks).exp().sum(3, keepdim=True)


def _statistics_by_blocks(
    q: torch.Tensor, k: torch.Tensor, bias: Optional, hidden: Optional, **keywords: Unpack[Keywords]
) -> tuple[torch.Tensor, torch.Tensor]:
    rows = max(_MOST_SCORES // max(len(q) * q.shape[1] * k.shape[2], 1), 16)
    if q.shape[2] <= rows:
        return _statistics(q, k, bias, hidden, **keywords)
    k = for_each_head(promotion.widened(k), q.shape[1])
    blocks = _Block(q, k, k, bias, hidden, Settings(**keywords)).split(rows)
    peaks, sums = zip(
        *(_statistics(b.q, b.k, b.bias, b.hidden, **b.settings.keywords()) for b in blocks), strict=True
    )
    return torch.cat(peaks, 2), torch.cat(sums, 2)


def suits_library(is_masked: bool, settings: Settings) -> bool:
    """Whether torch's fused kernels compute the same. They have their own generator, and only add masks."""
    return not settings.dropout and (not is_masked or (settings.fill == -math.inf and settings.empty_is_zero))


def _node_suits_library(*operands: object, **keywords: Unpack[Keywords]) -> bool:
    bias, hidden, _ = operands[-3:]
    return suits_library(bias is not None or hidden is not None, Settings(**keywords))


def _stays_narrow(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> bool:
    """Whether the CPU's kernel is quicker in the 16 bits of these than in float32, and accurate."""
    if q.dtype is not torch.bfloat16:
        return False
    queries = q.shape[2]
    if q.requires_grad or k.requires_grad or v.requires_grad:
        is_accurate = queries * q.shape[1] // k.shape[1] <= _MOST_NARROW_QUERIES
        return is_accurate and k.shape[2] >= _LEAST_NARROW_KEYS and cpu_multiplies_in(q.dtype)
    return queries > 1 and (queries <= _FEW_QUERIES or cpu_multiplies_in(q.dtype))


def _by_library(block: _Block) -> torch.Tensor:
    q, k, v, bias, hidden, settings = block
    batch, heads, queries, _ = shape = q.shape
    is_banded = settings.is_banded(queries, k.shape[2])
    # The kernel skips the hidden half of a causal mask, which then takes no memory.
    is_causal = (
        is_banded
        and bias is None
        and hidden is None
        and not settings.after
        and settings.before >= queries - 1
    )
    is_banded &= not is_causal
    if is_banded and queries > _BAND_ROWS:
        return torch.cat([*map(_by_library, block.split(_BAND_ROWS))], 2)
    # With one query, the heads of a group are the rows, so that their keys are read once.
    is_folded = queries == 1 and heads != k.shape[1] and not is_causal
    outside = _outside_band(q, k, settings) if is_banded else None
    q = q.reshape(batch, k.shape[1], -1, shape[3]) if is_folded else q
    if promotion.is_half_on_cpu(q) and not _stays_narrow(q, k, v):
        q, k, v = q.float(), k.float(), v.float()
    for mask in (hidden, outside):
        if mask is not None:
            bias = torch.where(mask, -math.inf, 0.0 if bias is None else bias)
    if bias is not None:
        # Only the CPU's kernel adds float32 to the scores of 16-bit operands.
        bias = bias.float() if promotion.is_half_on_cpu(q) else bias.to(q.dtype)
        # The kernel broadcasts a matrix itself, also over the rows of a folded group.
        if bias.ndim != 2 or bias.size(1) != k.size(2):
            bias = bias.expand(batch, heads, queries, k.shape[2])
            bias = bias.view(*q.shape[:3], -1) if is_folded else bias
    out = functional.scaled_dot_product_attention(
        q, k, v, bias, is_causal=is_causal, scale=settings.scale, enable_gqa=k.shape[1] != q.shape[1]
    )
    out = out.reshape(batch, heads, 1, -1) if is_folded else out
    return out if q.dtype is block.q.dtype else out.to(block.q.dtype)


def _fused(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    bias: Optional,
    hidden: Optional,
    key: Optional,
    **keywords: Unpack[Keywords],
) -> tuple[torch.Tensor, torch.Tensor]:
    settings, is_masked = Settings(**keywords), bias is not None or hidden is not None
    if not (suits_library(is_masked, settings) and q.numel() and k.numel() and v.numel()):
        return _reference(q, k, v, bias, hidden, key, **keywords)
    return _with_statistics(_by_library(_Block(q, k, v, bias, hidden, settings)))


def _kernel(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    bias: Optional,
    hidden: Optional,
    key: Optional,
    **keywords: Unpack[Keywords],
) -> tuple[torch.Tensor, torch.Tensor]:
    """The statistics are each query's largest score, and the inverse of its softmax's denominator."""
    out, statistics = _fused(q, k, v, bias, hidden, key, **keywords)
    if q.dtype is not torch.float64 and k.shape[2]:
        statistics[..., :1], sums = _statistics_by_blocks(q, k, bias, hidden, **keywords)
        statistics[..., 1:] = (1 / sums).masked_fill(sums == 0, 0 if keywords["empty_is_zero"] else math.nan)
    return out, statistics


def _backward_of(forward: Callable[..., Sequence[torch.Tensor]]) -> Callable[..., Gradients]:
    """The gradients of `q`, `k` and `v`, from a new run. A back end's kernel uses `out` and `statistics`."""

    def backward(
        cotangent: torch.Tensor,
        out: torch.Tensor,
        statistics: torch.Tensor,
        *operands: Optional,
        **keywords: Unpack[Keywords],
    ) -> Gradients:
        wanted = [True] * 3 + [False] * 3
        with with_tape():
            return tuple(pull_back(partial(forward, **keywords), operands, wanted, [cotangent])[:3])

    return backward


def _gradient(call: Call, cotangent: torch.Tensor) -> Gradients | None:
    if call.needs_input_grad[3]:
        return None
    *operands, out, statistics = call.saved_tensors
    gradients = ATTENTION_BACKWARD.operator(cotangent, out, statistics, *operands, **call.settings)
    return *gradients, None, None, None


ATTENTION = Composite(
    f"attention({_OPERANDS}, {_SETTINGS}) -> (Tensor, Tensor)",
    _reference,
    _fused,
    _gradient,
    _kernel,
    _node_suits_library,
)
ATTENTION_BACKWARD = Composite(
    f"attention_backward(Tensor cotangent, Tensor out, Tensor statistics, {_OPERANDS}, {_SETTINGS})"
    " -> (Tensor, Tensor, Tensor)",
    _backward_of(_reference),
    _backward_of(_fused),
    suits_library=_node_suits_library,
)
#: Each query's largest score, and the sum of the powers of its scores less that one.
SOFTMAX_STATISTICS = Composite(
    f"softmax_statistics(Tensor q, Tensor k, Tensor? bias, Tensor? hidden, {_SETTINGS}) -> (Tensor, Tensor)",
    _statistics,
    _statistics_by_blocks,
)


def attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    settings: Settings,
    bias: Optional = None,
    hidden: Optional = None,
    key: Optional = None,
) -> torch.Tensor:
    """`dropout(softmax(scale * q @ k.T + bias)) @ v`, with no matrix of scores where a kernel allows."""
    return ATTENTION(q, k, v, bias, hidden, key, **settings.keywords())[0]


def _from_probabilities(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, settings: Settings, bias: Optional, key: Optional
) -> tuple[torch.Tensor, torch.Tensor]:
    probabilities = _dropped(probabilities_of(q, k, bias, None, settings), key, settings)
    return weighted_values(probabilities, v), probabilities


@staging.with_eager_form(_from_probabilities)
def attend_with_probabilities(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, settings: Settings, bias: Optional, key: Optional
) -> tuple[torch.Tensor, torch.Tensor]:
    """`attend`, and what weighs the values. A graph that does not use the latter never computes it."""
    probabilities = _dropped(probabilities_of(q, k, bias, None, settings), key, settings)
    return attend(q, k, v, settings, bias, None, key), probabilities
