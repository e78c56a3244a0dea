"""Attention and its gradient, as nodes that the library or our own kernels run.

Both give the composite's statistics, so either's gradient serves the other's forward pass.
"""

import math
from collections.abc import Callable, Sequence
from typing import Unpack

import torch

from zoospore._core.composites.attention import (
    ATTENTION,
    ATTENTION_BACKWARD,
    UNLIMITED,
    Keywords,
    Optional,
    Settings,
)
from zoospore._core.threefry import RANDOM_BITS, threshold
from zoospore._graph.backends.cuda.attention import kernels, library
from zoospore._graph.backends.cuda.launch import Launch
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Op, TensorType
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.ir.views import can_view
from zoospore._graph.operators.attention import attention_types, heads_like
from zoospore._graph.rules.expression import Decomposition, Expr, positions
from zoospore._graph.rules.shapes import row_major
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import is_surely

#: One query's keys are shared among programs, if there are more than this, until the programs are that many.
_LONGEST_PART, _ENOUGH_PROGRAMS = 1024, 256
#: The library reads eight features at a time.
_VECTOR = 8


def _packed(key: torch.Tensor, *, shape: Sequence[int], dropout: float) -> list[torch.Tensor]:
    kept = torch.constant_pad_nd(RANDOM_BITS(key, shape) >= threshold(dropout), (0, -shape[3] % kernels.WORD))
    words = kept.view(*shape[:3], -1, kernels.WORD).long() << torch.arange(kernels.WORD, device=key.device)
    return [words.sum(4).int().transpose(2, 3).contiguous()]


def _packed_type(key: TensorType, *, shape: Sequence[int], dropout: float) -> list[TensorType]:
    return [row_major(key, (*shape[:2], ceiling(shape[3], kernels.WORD), shape[2]), torch.int32)]


def _gradient(name: str, wanted: slice) -> ops.Generated:
    def run(g: torch.Tensor, *operands: Optional, **keywords: Unpack[Keywords]) -> list[torch.Tensor]:
        return [*ATTENTION_BACKWARD.operator(g, *operands[:-1], **keywords)[wanted]]

    def types(*operands: TensorType, **_: object) -> list[TensorType]:
        return [heads_like(kind, kind.shape, kind.dtype) for kind in operands[3:6][wanted]]

    return ops.Generated(name, run, types=types)


#: Whether dropout keeps each score of this shape: [batch, head, word of keys, query].
KEPT_BITS = ops.Generated("kept_bits", _packed, types=_packed_type)
#: It takes the composite's operands, and then the kept bits.
ATTEND = ops.Generated(
    "attend",
    lambda *operands, **keywords: ATTENTION.operator(*operands[:-1], **keywords),
    types=attention_types,
)
#: Before those, they take the cotangent, the statistics, and the sum of `cotangent * out` in each row.
OF_QUERIES, OF_KEYS = _gradient("attend_to_queries", slice(1)), _gradient("attend_to_keys", slice(1, 3))
GENERATORS: dict[Op, Callable[[Node], Launch]] = {
    KEPT_BITS: kernels.kept_bits,
    ATTEND: kernels.forward,
    OF_QUERIES: kernels.of_queries,
    OF_KEYS: kernels.of_keys,
}


def has_kernel(*kinds: TensorType) -> bool:
    """For these heads. A rank's part has the same answer as the whole, so both passes agree."""
    return kinds[0].dtype in ops.HALVES and all(kind.shape[3] <= kernels.DEEPEST for kind in kinds)


def _emit(op: Op, operands: Sequence[Expr | None], **keywords: object) -> list[Expr]:
    builder = next(filter(None, operands)).builder
    return [
        Expr(builder, value) for value in builder.emit(op, *(x and x.value for x in operands), **keywords)
    ]


def _by_features(x: Expr) -> Expr:
    """With each head's features side by side, and nothing broadcast."""
    kind = x.value.type
    if is_surely(kind.strides[3], 1) and not kind.is_broadcast:
        return x
    return x.laid_out(heads_like(kind, kind.shape, kind.dtype).order)


def _library_options(operands: Sequence[Expr | None], settings: Settings) -> library.Options | None:
    """None unless the library's kernels compute the same."""
    q, k, v, *others = (x.value.type for x in operands if x)
    (queries, depth), keys = q.shape[2:], k.shape[2]
    if others or depth != v.shape[3] or depth % _VECTOR != 0 or settings.scale <= 0:
        return None
    steps = (step for kind in (q, k, v) for step in kind.strides[:3])
    if any(step % _VECTOR != 0 for step in steps) or settings.before < queries - 1:
        return None
    is_causal = is_surely(settings.after, 0) and is_surely(queries, keys)
    if not is_causal and settings.after < keys - 1:
        return None
    return {"scale": settings.scale, "is_causal": is_causal, "is_fixed": not is_symbolic((q, k, v))}


def _for_kernels(operands: Sequence[Expr | None], settings: Settings) -> list[Expr | None]:
    """With the masks at the scores' shape, and the kept bits."""
    q, k, v, bias, hidden, key = operands
    assert q and k
    shape = (*q.shape[:3], k.shape[2])
    kept = key and _emit(KEPT_BITS, [key], shape=shape, dropout=settings.dropout)[0]
    return [q, k, v, *(mask and mask.expand(shape) for mask in (bias, hidden)), key, kept]


def _parts_of(k: Expr, v: Expr) -> int:
    (batch, heads, keys, _), parts = k.shape, 1
    if is_symbolic(k.shape) or not all(can_view(x.value.type, [batch * heads, *x.shape[2:]]) for x in (k, v)):
        return parts
    while (
        keys > _LONGEST_PART * parts and keys % (2 * parts) == 0 and batch * heads * parts < _ENOUGH_PROGRAMS
    ):
        parts *= 2
    return parts


def _in_parts(operands: Sequence[Expr | None], settings: Settings, parts: int) -> list[Expr]:
    """Each part of the keys is a head of its own. The results are then weighed by their denominators."""
    q, k, v, *masks, _ = operands
    assert q and k and v
    heads, rows, keys = q.count([0, 1]), q.shape[2], k.shape[2] // parts
    cut = [
        q.reshape([heads, 1, *q.shape[2:]]).expand([heads, parts, *q.shape[2:]]),
        *(x.reshape([heads, parts, keys, x.shape[3]]) for x in (k, v)),
        *(mask and mask.reshape([heads, rows, parts, keys]).permute(0, 2, 1, 3) for mask in masks),
    ]
    outs, statistics = _emit(ATTEND, [*cut, None, None], **settings._replace(empty_is_zero=True).keywords())
    peaks, inverses = statistics.slice(3, 0, 1), statistics.slice(3, 1, 1)
    is_seen = inverses.apply("ne", 0)
    peak = is_seen.select(peaks, -math.inf).reduce("amax", [1])
    peak = (peak > -math.inf).select(peak, 0)
    weights = is_seen.select((peaks - peak).apply("exp") / inverses, 0)
    total = weights.reduce("sum", [1])
    inverse = total.apply("ne", 0).select(1 / total, 0 if settings.empty_is_zero else math.nan)
    return [(outs.to(torch.float32) * weights).reduce("sum", [1]) * inverse, _paired(peak, inverse)]


def _paired(peak: Expr, inverse: Expr | float) -> Expr:
    return positions(peak, 2).apply("eq", 0).select(peak, inverse)


def _one_query(operands: Sequence[Expr | None], settings: Settings) -> list[Expr]:
    """The heads of a group are the rows, so that their keys are read once."""
    q, k, v, *masks, key = operands
    assert q and k and v
    rows = [*k.shape[:2], q.shape[1] // k.shape[1]]
    masks = [x and x.expand([*q.shape[:3], k.shape[2]]).reshape([*rows, k.shape[2]]) for x in masks]
    folded = [q.reshape([*rows, q.shape[3]]), k, v, *masks, key]
    settings = settings._replace(before=UNLIMITED, after=UNLIMITED)
    if key is None and (parts := _parts_of(k, v)) > 1:
        results = _in_parts(folded, settings, parts)
    else:
        results = _emit(ATTEND, _for_kernels(folded, settings), **settings.keywords())
    return [x.reshape([*q.shape[:3], x.shape[3]]) for x in results]


def _attend(
    out: TensorType, q: Expr, k: Expr, v: Expr, *rest: Expr | None, **keywords: Unpack[Keywords]
) -> list[Expr] | None:
    if not has_kernel(q.value.type, v.value.type):
        return None
    settings, operands = Settings(**keywords), [*map(_by_features, (q, k, v)), *rest]
    if options := _library_options(operands, settings):
        result, log_sums = _emit(library.FORWARD, operands[:3], **options)
        return [result, _paired(log_sums.reshape([*log_sums.shape, 1]), 1)]
    if is_surely(q.shape[2], 1) and not settings.is_banded(1, k.shape[2]):
        return _one_query(operands, settings)
    return _emit(ATTEND, _for_kernels(operands, settings), **keywords)


def _attend_backward(
    _: TensorType,
    cotangent: Expr,
    out: Expr,
    statistics: Expr,
    q: Expr,
    k: Expr,
    v: Expr,
    *rest: Expr | None,
    **keywords: Unpack[Keywords],
) -> list[Expr] | None:
    if not has_kernel(q.value.type, v.value.type):
        return None
    q, k, v, cotangent = map(_by_features, (q, k, v, cotangent))
    settings, operands = Settings(**keywords), [q, k, v, *rest]
    if options := _library_options(operands, settings):
        order = heads_like(q.value.type, q.shape, q.dtype).order
        log_sums = statistics.slice(3, 0, 1) - statistics.slice(3, 1, 1).apply("log")
        cotangent, out = cotangent.laid_out(order), out.laid_out(order)
        log_sums = log_sums.without([3]).laid_out(range(3))
        return _emit(library.BACKWARD, [cotangent, q, k, v, out, log_sums], **options)
    delta = (cotangent.to(torch.float32) * out).reduce("sum", [3]).laid_out(range(4))
    given = [cotangent, statistics.laid_out(range(4)), delta, *_for_kernels(operands, settings)]
    return [*_emit(OF_QUERIES, given, **keywords), *_emit(OF_KEYS, given, **keywords)]


RULES: dict[str, Decomposition] = {"attention": _attend, "attention_backward": _attend_backward}
