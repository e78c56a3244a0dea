"""Attention and its gradient, as nodes that the CPU has blockwise kernels for."""

from typing import Unpack

import torch

from zoospore._core.composites import attention
from zoospore._core.composites.attention import Keywords, Optional, Settings
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.operators.attention import attention_types, heads_like
from zoospore._graph.rules.expression import Decomposition, Expr
from zoospore._graph.sizes.expressions import is_large

#: Blocks of heads with more features than this would not fit a thread's stack.
_DEEPEST = 1024
#: With fewer keys the scores are about as large as the operands, and whole products are quicker.
_LEAST_KEYS = 160


def _has_kernel(q: TensorType, v: TensorType) -> bool:
    return q.dtype is not torch.float64 and max(q.shape[3], v.shape[3]) <= _DEEPEST


def pays(q: TensorType, v: TensorType) -> bool:
    """Whether blocks are quicker than whole matrices of scores."""
    return _has_kernel(q, v) and is_large(v.shape[2], _LEAST_KEYS)


def _backward_types(*operands: TensorType, **_: object) -> list[TensorType]:
    kinds = operands[3:6]
    return [heads_like(kind, (*kinds[0].shape[:2], *kind.shape[2:]), torch.float32) for kind in kinds]


def _by_query_head(
    cotangent: torch.Tensor,
    statistics: torch.Tensor,
    delta: torch.Tensor,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *masks: Optional,
    **keywords: Unpack[Keywords],
) -> list[Optional]:
    heads = [attention.for_each_head(x.float(), q.shape[1]) for x in (q, k, v)]
    return [
        *attention.ATTENTION_BACKWARD.reference(
            cotangent.float(), delta, statistics, *heads, *masks, **keywords
        )
    ]


ATTEND = ops.Generated("attend", attention.ATTENTION.operator, types=attention_types)
#: Gives float32 gradients for each head of the queries. `delta` is the sum of `cotangent * out` in each row.
ATTEND_BACKWARD = ops.Generated("attend_backward", _by_query_head, types=_backward_types)


def _operands(q: Expr, k: Expr, v: Expr, *rest: Expr | None) -> list[Expr | None] | None:
    """With the masks at the scores' shape. None if there is no kernel for them."""
    if not _has_kernel(q.value.type, v.value.type):
        return None
    *masks, key = rest
    return [q, k, v, *(mask and mask.expand([*q.shape[:3], k.shape[2]]) for mask in masks), key]


def _emit(op: ops.Generated, operands: list[Expr | None], keywords: Keywords) -> list[Expr]:
    builder = next(filter(None, operands)).builder
    return [
        Expr(builder, value) for value in builder.emit(op, *(x and x.value for x in operands), **keywords)
    ]


def _attend(
    out: TensorType, q: Expr, k: Expr, *rest: Expr, **keywords: Unpack[Keywords]
) -> list[Expr] | None:
    settings = Settings(**keywords)
    if (operands := _operands(q, k, *rest)) is None:
        return None
    if q.shape[2] > 1 or settings.is_banded(1, k.shape[2]):
        return _emit(ATTEND, operands, keywords)
    # With one query, the heads of a group are the rows, so that their keys are read once.
    for at in (0, 3, 4):
        if x := operands[at]:
            operands[at] = x.reshape([*k.shape[:2], q.shape[1] // k.shape[1], x.shape[3]])
    unbanded = settings._replace(before=attention.UNLIMITED, after=attention.UNLIMITED)
    return [y.reshape([*q.shape[:3], y.shape[3]]) for y in _emit(ATTEND, operands, unbanded.keywords())]


def _attend_backward(
    _: TensorType, cotangent: Expr, out: Expr, statistics: Expr, *given: Expr, **keywords: Unpack[Keywords]
) -> list[Expr] | None:
    if (operands := _operands(*given)) is None:
        return None
    delta = (cotangent.to(torch.float32) * out).reduce("sum", [3])
    of_q, *by_head = _emit(ATTEND_BACKWARD, [cotangent, statistics, delta, *operands], keywords)
    batch, groups, keys = given[1].shape[:3]
    shared = (x.reshape([batch, groups, x.shape[1] // groups, keys, x.shape[3]]) for x in by_head)
    return [of_q, *(x.reduce("sum", [2]).without([2]) for x in shared)]


RULES: dict[str, Decomposition] = {"attention": _attend, "attention_backward": _attend_backward}
