"""Scaled dot-product attention. Operands are (batch, head, position, feature).

A group of query heads may share one head of keys and values. `bias` is added to the scaled scores, and where
`hidden` holds a score is replaced; both broadcast. `key` is that of dropout's random bits.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypedDict, Unpack, cast

import torch
from torch.nn import functional

from zoospore._core import promotion, threefry
from zoospore._core.composites.base import Call, Composite, Gradients, by_reference, pull_back
from zoospore._core.torch_private import with_tape

Optional = torch.Tensor | None
#: A reach of the band that hides nothing.
UNLIMITED = 2**31 - 1
_OPERANDS = "Tensor q, Tensor k, Tensor v, Tensor? bias, Tensor? hidden, Tensor? key"
_SETTINGS = "*, float scale, int before, int after, float dropout, float fill, bool empty_is_zero"


class Keywords(TypedDict):
    scale: float
    before: int
    after: int
    dropout: float
    fill: float
    empty_is_zero: bool


class Settings(NamedTuple):
    scale: float
    #: A query sees the keys from this many before its own position to this many after it.
    before: int = UNLIMITED
    after: int = UNLIMITED
    dropout: float = 0.0
    #: What a hidden score becomes.
    fill: float = -math.inf
    #: Whether a query that sees no key gets zeros, and not the NaN of a plain softmax.
    empty_is_zero: bool = True

    def keywords(self) -> Keywords:
        return cast(Keywords, self._asdict())

    def is_banded(self, queries: int, keys: int) -> bool:
        return self.before < queries - 1 or self.after < keys - 1


def _outside_band(q: torch.Tensor, k: torch.Tensor, settings: Settings) -> Optional:
    if not settings.is_banded(q.shape[2], k.shape[2]):
        return None
    rows, columns = (torch.arange(x.shape[2], device=q.device) for x in (q, k))
    distance = columns - rows[:, None]
    return (distance > settings.after) | (distance < -settings.before)


def for_each_head(x: torch.Tensor, heads: int) -> torch.Tensor:
    """Keys or values, repeated for the query heads that share them."""
    if x.shape[1] == heads:
        return x
    return x.unsqueeze(2).expand(-1, -1, heads // x.shape[1], -1, -1).flatten(1, 2)


def scores_of(
    q: torch.Tensor, k: torch.Tensor, bias: Optional, hidden: Optional, settings: Settings
) -> torch.Tensor:
    """In float32 or wider."""
    keys = for_each_head(promotion.widened(k), q.shape[1])
    scores = (promotion.widened(q) * settings.scale) @ keys.transpose(2, 3)
    scores = scores if bias is None else scores + bias.to(scores.dtype)
    scores = scores if hidden is None else torch.where(hidden, settings.fill, scores)
    outside = _outside_band(q, k, settings)
    return scores if outside is None else torch.where(outside, -math.inf, scores)


def probabilities_of(
    q: torch.Tensor, k: torch.Tensor, bias: Optional, hidden: Optional, settings: Settings
) -> torch.Tensor:
    scores = scores_of(q, k, bias, hidden, settings)
    is_masked = bias is not None or hidden is not None or settings.is_banded(*scores.shape[2:])
    if not (is_masked and settings.empty_is_zero):
        return scores.softmax(3)
    empty = (scores == -math.inf).all(3, keepdim=True)
    return torch.where(empty, 0, torch.where(empty, 0, scores).softmax(3))


def weighted_values(probabilities: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return (probabilities @ for_each_head(promotion.widened(v), probabilities.shape[1])).to(v.dtype)


def _with_statistics(out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The statistics are for the CPU's backward kernel alone."""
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
    probabilities = probabilities_of(q, k, bias, hidden, settings)
    if key is not None:
        kept = threefry.RANDOM_BITS(key, probabilities.shape) >= threefry.threshold(settings.dropout)
        probabilities = probabilities * kept * (1 / (1 - settings.dropout))
    return _with_statistics(weighted_values(probabilities, v))


def suits_library(is_masked: bool, settings: Settings) -> bool:
    """Whether torch's fused kernels compute the same. They have their own generator, and only add masks."""
    return not settings.dropout and (not is_masked or (settings.fill == -math.inf and settings.empty_is_zero))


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
    # The kernel skips the hidden half of a causal mask, which then takes no memory.
    is_causal = not is_masked and settings.after == 0 and settings.before >= q.shape[2] - 1
    for mask in (hidden, None if is_causal else _outside_band(q, k, settings)):
        if mask is not None:
            bias = torch.where(mask, -math.inf, q.new_zeros(()) if bias is None else bias)
    if bias is not None:
        bias = bias.to(q.dtype).expand(*q.shape[:3], k.shape[2])
    out = functional.scaled_dot_product_attention(
        q, k, v, bias, is_causal=is_causal, scale=settings.scale, enable_gqa=k.shape[1] != q.shape[1]
    )
    return _with_statistics(out)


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
    if q.is_cpu and q.dtype is not torch.float64 and k.shape[2]:
        scores = scores_of(q, k, bias, hidden, Settings(**keywords))
        statistics[..., :1] = peaks = scores.amax(3, keepdim=True)
        inverse = 1 / (scores - peaks).exp().sum(3, keepdim=True)
        statistics[..., 1:] = inverse.masked_fill(peaks.isneginf() & keywords["empty_is_zero"], 0)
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


def _gradient(call: Call, cotangents: Sequence[torch.Tensor]) -> Gradients:
    if call.needs_input_grad[3]:
        return by_reference(_reference, call, cotangents[:1])
    *operands, out, statistics = call.saved_tensors
    gradients = ATTENTION_BACKWARD.operator(cotangents[0], out, statistics, *operands, **call.settings)
    return *gradients, None, None, None


ATTENTION = Composite(
    f"attention({_OPERANDS}, {_SETTINGS}) -> (Tensor, Tensor)", _reference, _fused, _gradient, _kernel
)
ATTENTION_BACKWARD = Composite(
    f"attention_backward(Tensor cotangent, Tensor out, Tensor statistics, {_OPERANDS}, {_SETTINGS})"
    " -> (Tensor, Tensor, Tensor)",
    _backward_of(_reference),
    _backward_of(_fused),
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
