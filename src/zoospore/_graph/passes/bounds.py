"""Keeps bad indices from the kernels of a device that would assert.

The range of the indices becomes a check, and the kernel gets them clamped. So it is safe even if the check is
read only after it has run.
"""

from collections.abc import Sequence
from typing import cast

import torch

from zoospore._core.bounds import Bound, bounds_of, takes_indices
from zoospore._graph.backends.base import backend_for
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value, substitute
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.passes.rewriting import rewrite
from zoospore._graph.rules.expression import Expr, filled
from zoospore._graph.sizes.expressions import is_surely

_REASON = "an index is out of range"


def is_guarded(node: Node) -> bool:
    return takes_indices(node.op) and backend_for(node.operands[0].type.device).asserts


def _safe(index: Expr, bound: Bound, is_checked: bool) -> Value:
    """The gradient of a lookup has the lookup's indices, which need no second check."""
    wide = index.to(torch.int64)
    inside = (wide >= bound.start) * (wide < bound.stop)
    if bound.ignored is not None:
        inside += wide.apply("eq", bound.ignored)
    if not is_checked:
        holds = inside.reduce("amin", inside.axes(None)).reshape([])
        index.builder.emit(ops.CHECK, holds.value, reason=_REASON)
    return inside.select(index, 0).value


def _guarded(builder: Builder, node: Node, args: Sequence[object], kwargs: dict[str, object]) -> object:
    is_gradient = "backward" in str(node.op)
    if not is_guarded(node) or not (is_gradient or may_raise(node)):
        return None
    given = [list(argument) if isinstance(argument, list | tuple) else argument for argument in args]
    for bound in bounds_of(node.op, substitute(args, lambda value: value.type)):
        index = cast(Value, bound.index_in(args))
        if not index.type.numel:
            continue
        safe = _safe(Expr(builder, index), bound, is_gradient)
        if is_surely(bound.stop, 0):
            # No index is safe, so the kernel is left out.
            kinds = [value.type for value in node.outputs]
            return [filled(builder, 0, k.dtype, k.device).expand(k.shape).value for k in kinds]
        if bound.item is None:
            given[bound.position] = builder.contiguous(safe)
        else:
            cast(list[object], given[bound.position])[bound.item] = safe
    return builder.repeat(node, given, kwargs, ())


def guard_indices(graph: Graph) -> Graph:
    return rewrite(graph, _guarded) if any(map(is_guarded, graph.walk())) else graph
