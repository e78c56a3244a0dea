"""Attention and its gradient. Operands are (batch, head, position, feature)."""

from collections.abc import Collection, Sequence
from functools import partial

import torch

from zoospore._core.composites.attention import ATTENTION, ATTENTION_BACKWARD, SOFTMAX_STATISTICS, UNLIMITED
from zoospore._graph.ir.graph import Node, TensorType, Value, dense_strides
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.shapes import broadcast, require, require_floats, row_major
from zoospore._graph.rules.sharding import Sharding


def heads_like(model: TensorType, shape: tuple[int, ...], dtype: torch.dtype) -> TensorType:
    """With the first three axes in the model's order, so that joining the heads again is a view."""
    order = [*(axis for axis in model.order if axis != 3), 3] if not model.is_broadcast else None
    return TensorType(shape, dtype, dense_strides(shape, order), model.device)


def attention_types(
    q: TensorType, k: TensorType, v: TensorType, *_: TensorType | None, **__: object
) -> list[TensorType]:
    rows = q.shape[:3]
    return [heads_like(q, (*rows, v.shape[3]), q.dtype), row_major(q, (*rows, 2), torch.float32)]


def _checked_types(
    q: TensorType,
    k: TensorType,
    v: TensorType,
    bias: TensorType | None,
    hidden: TensorType | None,
    key: TensorType | None,
    **_: object,
) -> list[TensorType]:
    require_floats(q, k, v)
    require(len(q.shape) == len(k.shape) == len(v.shape) == 4)
    require(k.shape[:3] == v.shape[:3], q.shape[::3] == k.shape[::3], q.shape[1] % k.shape[1] == 0)
    scores = (*q.shape[:3], k.shape[2])
    require(*(broadcast(mask.shape, scores) == scores for mask in (bias, hidden) if mask))
    return attention_types(q, k, v)


def _backward_types(*operands: TensorType, **_: object) -> list[TensorType]:
    return [heads_like(kind, kind.shape, kind.dtype) for kind in operands[3:6]]


def _statistics_types(q: TensorType, *_: TensorType | None, **__: object) -> list[TensorType]:
    return [row_major(q, (*q.shape[:3], 1), torch.promote_types(q.dtype, torch.float32))] * 2


def _band_from(node: Node, first: int) -> dict[str, object]:
    """For the queries from this position on, which the kernel counts from zero."""
    reaches = {"before": -first, "after": first}
    return {side: node.kwargs[side] + by for side, by in reaches.items() if node.kwargs[side] < UNLIMITED}


def _sharding(node: Node, of_keys: Collection[int], mirrors: Sequence[int] = ()) -> Sharding | None:
    """By sample, head and query. `of_keys` are the places of keys and values among the arguments.

    An axis of one element is shared. There is no rule with dropout, whose bits go by position.
    """
    if node.kwargs["dropout"]:
        return None

    def labels(value: Value, split: int) -> list[int | None]:
        shape = value.type.shape
        axes = zip(range(4 - len(shape), 4), shape, strict=True)
        return [axis if axis < split and size > 1 else None for axis, size in axes]

    operands = [labels(x, 3 - (at in of_keys)) for at, x in enumerate(node.args) if x is not None]
    results = [operands[at] for at in mirrors] or [labels(value, 3) for value in node.outputs]
    return Sharding(operands, results, shifted=(2, partial(_band_from, node)), mirrors=mirrors)


_backward_sharding = partial(_sharding, of_keys=(4, 5), mirrors=(3, 4, 5))
define(ATTENTION.operator, Record(types=_checked_types, shard=partial(_sharding, of_keys=(1, 2))))
define(ATTENTION_BACKWARD.operator, Record(types=_backward_types, shard=_backward_sharding))
define(SOFTMAX_STATISTICS.operator, Record(types=_statistics_types, shard=partial(_sharding, of_keys=(1,))))
