"""Rotary position embedding, and its transpose."""

import torch

from zoospore._core.composites.rotary import ROTARY
from zoospore._graph.ir.builder import constant
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.expression import Expr
from zoospore._graph.rules.shapes import preserved
from zoospore._graph.rules.sharding import along


def _rotary(out: TensorType, x: Expr, cos: Expr, sin: Expr, *, interleaved: bool, transposed: bool) -> Expr:
    """The pairs get an axis of their own, along which each feature reads its partner: nothing is copied."""
    *outer, features = x.shape
    shape, axis = [*outer, 2, features // 2], len(outer)
    dtype = torch.promote_types(
        torch.promote_types(x.dtype, torch.float32), torch.promote_types(cos.dtype, sin.dtype)
    )
    sides = torch.tensor([[True], [False]], device=out.device)
    if interleaved:
        shape, axis, sides = [*outer, features // 2, 2], axis + 1, sides[:, 0]
    is_first = Expr(x.builder, constant(sides))
    x, cos, sin = (each.expand(out.shape).reshape(shape) for each in (x, cos, sin))

    def member(pairs: Expr, at: int) -> Expr:
        # The barrier keeps what follows at the full shape, and so in the one kernel.
        return pairs.slice(axis, at, 1).expand(shape).anew().to(dtype)

    first, second = member(x, 0), member(x, 1)
    if transposed:
        turned = is_first.select(second * member(sin, 1), -(first * member(sin, 0)))
    else:
        turned = is_first.select(-second, first) * sin
    order = [*(each for each in out.order if each < len(outer)), len(outer), len(outer) + 1]
    return (x.to(dtype) * cos + turned).to(out.dtype).laid_out(order).reshape(out.shape)


define(
    ROTARY.operator,
    Record(
        types=lambda x, *_, **__: preserved(x),
        decompose=_rotary,
        reads_halves=True,
        takes_any_layout=True,
        shard=lambda node: along(node, -1),
    ),
)
