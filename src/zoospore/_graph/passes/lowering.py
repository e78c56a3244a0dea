"""Replaces library operators by primitives that can be fused."""

import itertools
from collections.abc import Container, Sequence
from functools import partial
from typing import Any, cast

import torch

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder, constant
from zoospore._graph.ir.graph import Effect, Graph, Node, Operator, TensorType, Value, substitute
from zoospore._graph.ir.records import record_of
from zoospore._graph.passes.effects import sparing_updates
from zoospore._graph.passes.rewriting import Replacement, rewrite, use_counts
from zoospore._graph.rules.expression import Decomposition, Expr, counted, filled
from zoospore._graph.sizes.expressions import Size, Symbolic, is_surely


def _drop_marker(
    builder: Builder, node: Node, args: tuple[Value, ...], kwargs: dict[str, object]
) -> Replacement:
    is_marker = node.op in (ops.STOP_GRADIENT, ops.STRAIGHT_THROUGH, ops.ONLY_IF, ops.CUSTOM_GRADIENT)
    return list(args[: len(node.outputs)]) if is_marker else None


def drop_gradient_markers(graph: Graph) -> Graph:
    """They matter only while the graph may still be differentiated."""
    return rewrite(graph, _drop_marker)


def _check(builder: Builder, node: Node, args: tuple[object, ...], kwargs: dict[str, object]) -> Replacement:
    return builder.emit(ops.CHECK, *args, **kwargs) if node.op is ops.VALIDATE else None


def check_operands(graph: Graph) -> Graph:
    """From here on, what a kernel demands of its operands is a check like the program's own."""
    return rewrite(graph, _check) if any(node.op is ops.VALIDATE for node in graph.walk()) else graph


def _decompose(
    used: Container[Value], builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, object]
) -> Replacement:
    if isinstance(node.op, Operator):
        return None
    name, results = node.op.overloadpacket.__name__, [value for value in node.outputs if value.type]
    if not results or not (backend := backend_of(results[0])).fuses:
        return None
    out, record = results[0].type, record_of(node.op)
    if record.fill is not None:
        number = filled(builder, record.fill(args), out.dtype, out.device).value
        expanded: Value = builder.emit(ops.EXPAND, number, list(out.shape))
        return expanded
    if name == "max_pool2d_with_indices" and results[1] not in used:
        name = "max_pool2d"
    rule = backend.lowering(name, out) or record.decompose
    if node.op.overloadpacket is ops.aten.arange and all(isinstance(bound, int | Size) for bound in args):
        return _arange(builder, out, *args).value
    if rule is None or not all(_is_readable(v, name, out) for v in node.operands):
        return None
    widen = not record.reads_halves and name not in backend.reads_halves
    return lowered(rule, widen, builder, node, args, kwargs)


def _arange(builder: Builder, out: TensorType, *bounds: int) -> Expr:
    start, _, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    counting = counted(builder, out.shape[0], torch.int64, out.device) * step
    return (counting if is_surely(start, 0) else counting + start).to(out.dtype)


def _is_readable(value: Value, name: str, out: TensorType) -> bool:
    # In evaluation, batch norm passes empty statistics around.
    if "batch_norm" in name and value.type.shape == (0,):
        return True
    is_number = value.constant is not None and not value.type.shape
    return backend_of(value).fuses and (value.type.device == out.device or is_number)


def lowered(
    rule: Decomposition,
    widen: bool,
    builder: Builder,
    node: Node,
    args: Sequence[object],
    kwargs: dict[str, object],
) -> list[Value | None] | None:
    """As in the library, 16-bit floats are computed on in float32, and each operator's result is rounded."""
    out = next(value.type for value in node.outputs if value.type)

    def operand(value: Value) -> Expr:
        if value.constant is not None and value.type.device != out.device:
            value = constant(value.constant.to(out.device))
        x = Expr(builder, value)
        return x.to(torch.float32) if widen and x.dtype in ops.HALVES else x

    if widen and out.dtype is torch.bool and (half := node.operands[0].type.dtype) in ops.HALVES:
        # A number is compared as that dtype would hold it.
        is_number = [isinstance(argument, int | float | Symbolic) for argument in args]
        args = [
            filled(builder, cast(float, a), half, out.device).value if number else a
            for a, number in zip(args, is_number, strict=True)
        ]
    args, kwargs = substitute((args, kwargs), operand)
    wide = out._replace(dtype=torch.float32) if widen and out.dtype in ops.HALVES else out
    if (made := rule(wide, *args, **kwargs)) is None:
        return None
    results = itertools.zip_longest([made] if isinstance(made, Expr) else made, node.outputs)
    return [x.to(old.type.dtype).value if x and old.type else None for x, old in results]


def _without_late_retries(graph: Graph) -> Graph:
    """A call that has talked to other ranks cannot start again."""
    late = set(itertools.dropwhile(lambda node: Effect.COLLECTIVE not in node.effects, graph.walk()))

    def drop(
        builder: Builder, node: Node, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> Replacement:
        return [] if node in late and node.op is ops.CHECK and kwargs["reason"] == ops.NOT_FINITE else None

    return rewrite(graph, drop) if late else graph


def decompose(graph: Graph) -> Graph:
    lower = sparing_updates(graph, partial(_decompose, use_counts(graph)))
    return _without_late_retries(rewrite(graph, lower))
