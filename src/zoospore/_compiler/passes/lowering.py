"""Replaces library operators by primitives that can be fused."""

from functools import partial
from typing import Any

import torch

from zoospore._compiler.ir import operators as ops
from zoospore._compiler.ir.builder import Builder, constant
from zoospore._compiler.ir.graph import Graph, Node, Operator, TensorType, Value, substitute
from zoospore._compiler.passes import (
    assembly,
    convolutions,
    decompositions,
    normalizations,
    products,
    selections,
)
from zoospore._compiler.passes.expression import Expr
from zoospore._compiler.passes.rewriting import rewrite

_FAMILIES = (decompositions, normalizations, assembly, products, convolutions, selections)
_RULES = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
#: The value of each operator that only fills; None where it is the last positional argument.
_FILLS = {
    **dict.fromkeys(["zeros", "zeros_like", "new_zeros"], 0),
    **dict.fromkeys(["empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided"], 0),
    **dict.fromkeys(["ones", "ones_like", "new_ones"], 1),
    **dict.fromkeys(["full", "full_like", "new_full"]),
}


def is_native(value: Value) -> bool:
    """Whether a native kernel can read or write this value."""
    kind = value.type
    return bool(kind.dtype in ops.NATIVE_DTYPES and kind.device == "cpu" and not kind.symbol and kind.numel)


def _drop_marker(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return list(args[: len(node.outputs)]) if node.op in (ops.STOP_GRADIENT, ops.CUSTOM_GRADIENT) else None


def drop_gradient_markers(graph: Graph) -> Graph:
    """They matter only while the graph may still be differentiated."""
    return rewrite(graph, _drop_marker)


def _decompose(
    used: set[Value], builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if isinstance(node.op, Operator):
        return None
    name, results = node.op.overloadpacket.__name__, [value for value in node.outputs if value.type]
    if not results or not is_native(results[0]):
        return None
    out = results[0].type
    if name == "max_pool2d_with_indices" and results[1] not in used:
        pooled = _lowered("max_pool2d", out, builder, node, args, kwargs)
        return pooled and [pooled, None]
    if name in _FILLS:
        fill = torch.tensor(args[-1] if _FILLS[name] is None else _FILLS[name], dtype=out.dtype)
        return builder.emit(ops.EXPAND, constant(fill), list(out.shape))
    return _lowered(name, out, builder, node, args, kwargs)


def _lowered(name: str, out: TensorType, builder: Builder, node: Node, args: Any, kwargs: Any) -> Any:
    # In evaluation, batch norm passes empty statistics around.
    if name not in _RULES or not all(
        is_native(v) or ("batch_norm" in name and v.type.shape == (0,)) for v in node.operands
    ):
        return None
    args, kwargs = substitute((args, kwargs), lambda value: Expr(builder, value))
    lowered = _RULES[name](out, *args, **kwargs)
    if isinstance(lowered, list):
        return [None if result is None else result.value for result in lowered]
    return None if lowered is None else lowered.value


def decompose(graph: Graph) -> Graph:
    used = set(graph.outputs)
    for node in graph.walk():
        used.update(node.operands, *(region.outputs for region in node.regions))
    return rewrite(graph, partial(_decompose, used))
