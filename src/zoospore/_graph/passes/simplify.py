"""Local rewrites. Each holds for NaN, infinity, negative zero and empty tensors."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder, constant
from zoospore._graph.ir.graph import Graph, Node, Op, Value
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.ir.views import can_view
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.rewriting import rewrite, use_counts
from zoospore._graph.rules.expression import Expr
from zoospore._graph.sizes.assumptions import hinted, is_symbolic
from zoospore._graph.sizes.expressions import highest, hint, is_large

_LEAST_CUT, _SEGMENT = 2**17, 32
#: About how many columns one thread sums side by side.
_COLUMNS = 64
#: A longer sum loses digits where the vector registers are narrow.
_LONGEST_SEGMENT = 2**12


def _made_by(value: Value, *operators: Op) -> Node | None:
    return value.node if value.node is not None and value.node.op in operators else None


def _narrowed_first(builder: Builder, value: Value, dtype: torch.dtype) -> Value | None:
    """A cast to fewer bytes goes before a reshape, where it can join the kernel that makes its operand."""
    view = _made_by(value, ops.RESHAPE, ops.PERMUTE)
    if view is None or dtype.itemsize >= value.type.dtype.itemsize:
        return None
    if (maker := view.args[0].node) is None or not isinstance(maker.op, ops.Pointwise):
        return None
    narrowed: Value = builder.emit(view.op, builder.emit(ops.CAST, view.args[0], dtype=dtype), *view.args[1:])
    return narrowed


def _stacked_in_order(builder: Builder, value: Value, order: Sequence[int]) -> Value | None:
    """A row-major copy of a permuted stack is a stack along another axis, as in the gradient of heads."""
    view = _made_by(value, ops.PERMUTE)
    stack = view and _made_by(view.args[0], ops.aten.stack.default)
    if view is None or stack is None or list(order) != sorted(order):
        return None
    axis = (stack.args[1] if len(stack.args) > 1 else stack.kwargs.get("dim", 0)) % len(order)
    others = [each - (each > axis) for each in view.args[1] if each != axis]
    parts = [builder.emit(ops.PERMUTE, part, others) for part in stack.args[0]]
    if not all(part.type.is_row_major for part in parts):
        return None
    stacked: Value = builder.emit(stack.op, parts, list(view.args[1]).index(axis))
    return builder.contiguous(stacked)


def _simplify_view(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op is ops.aten.slice_scatter.default and args[0].type[:2] == args[1].type[:2]:
        return args[1]
    if node.op is ops.COPY:
        return _stacked_in_order(builder, args[0], kwargs["order"])
    if node.op is ops.CAST:
        return _narrowed_first(builder, args[0], kwargs["dtype"])
    if node.op not in ops.VIEWS or node.op is ops.BARRIER:
        return None
    source, shape = args[0], node.outputs[0].type.shape
    if node.op is ops.PERMUTE:
        order = args[1]
        if earlier := _made_by(source, ops.PERMUTE):
            source, order = earlier.args[0], [earlier.args[1][axis] for axis in order]
        return source if list(order) == sorted(order) else builder.emit(ops.PERMUTE, source, order)
    if node.op in (ops.RESHAPE, ops.EXPAND) and (earlier := _made_by(source, node.op)):
        source = earlier.args[0]
    if source.type.shape == shape:
        return source
    return builder.emit(node.op, source, *args[1:])


def simplify_views(graph: Graph) -> Graph:
    """Joins chains of views and drops those that change nothing."""
    return rewrite(graph, _simplify_view)


def _unbroadcast(value: Value) -> Value:
    """The smallest value that broadcasts to this one."""
    while (node := _made_by(value, ops.EXPAND)) or (
        (node := _made_by(value, ops.COPY)) and node.args[0].type.is_broadcast
    ):
        value = node.args[0]
    if value.constant is not None and value.type.shape and value.type.span == value.type.dtype.itemsize:
        return constant(value.constant.as_strided((), ()))
    return value


def _is_one(value: Value) -> bool:
    return value.constant is not None and not value.type.shape and value.constant.item() == 1


def _widened_late(builder: Builder, operands: list[Value], shape: tuple[int, ...]) -> list[Value]:
    """A 16-bit operand is broadcast before it is widened, so that the cast needs no kernel of its own."""
    found, has_layout = [], False
    for value in operands:
        # The first operand of the whole shape decides the result's layout, which has to stay.
        if value.type.shape == shape:
            has_layout |= not value.type.is_broadcast
        elif (
            has_layout and (widened := _made_by(value, ops.CAST)) and widened.args[0].type.dtype in ops.HALVES
        ):
            value = builder.emit(ops.CAST, builder.emit(ops.EXPAND, widened.args[0], shape), **widened.kwargs)
        found.append(value)
    return found


def _simplify_pointwise(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not isinstance(node.op, ops.Pointwise) or node.op is ops.COPY:
        return None
    # An integer that was widened and is narrowed again is itself.
    if node.op is ops.CAST and (widened := _made_by(args[0], ops.CAST)):
        dtypes = widened.args[0].type.dtype, args[0].type.dtype, kwargs["dtype"]
        if dtypes == (torch.int32, torch.int64, torch.int32):
            return widened.args[0]
    name, shape, operands = node.op.name, node.outputs[0].type.shape, [_unbroadcast(value) for value in args]
    if name in ("mul", "div") and _is_one(operands[1]):
        result = operands[0]
    elif (name == "mul" and _is_one(operands[0])) or (name == "where" and operands[1] is operands[2]):
        result = operands[1]
    elif (operands := _widened_late(builder, operands, shape)) == list(args):
        return None
    else:
        result = builder.emit(node.op, *operands, **kwargs)
    return result if result.type.shape == shape else builder.emit(ops.EXPAND, result, list(shape))


def sink_broadcasts(graph: Graph) -> Graph:
    """Computes on values before they are broadcast, and drops products with one."""
    return rewrite(graph, _simplify_pointwise)


def _product_in(value: Value) -> list[Value]:
    """The value, back through a reshape, to the product without a start that it is; else nothing."""
    chain = [value, view.args[0]] if (view := _made_by(value, ops.RESHAPE)) else [value]
    product = _made_by(chain[-1], ops.CONTRACT)
    return chain if product and len(product.args) == 2 else []


def _of_states(graph: Graph) -> set[Value]:
    """The inputs that the graph writes, and what follows from one of them element by element."""
    found = {node.args[0] for node in graph.nodes if node.op is ops.WRITE}
    for node in (node for node in graph.nodes if isinstance(node.op, ops.Pointwise)):
        if any(value in found and value.type.shape == node.outputs[0].type.shape for value in node.args):
            found.add(node.outputs[0])
    return found


def absorb_additions(graph: Graph) -> Graph:
    """A product that is only added to something starts its sums from that, which saves a pass over it.

    Not so in an update: its kernel adds for free, and a gradient's factors would have to wait for it.
    """
    uses, sides, updated = use_counts(graph), dict[Node, int](), _of_states(graph)
    for node in (n for n in graph.walk() if n.op is ops.POINTWISE["add"] and n.outputs[0] not in updated):
        for side, value in enumerate(node.args):
            is_whole = value.type.shape == node.outputs[0].type.shape
            if is_whole and {uses[each] for each in _product_in(value)} == {1}:
                sides[node] = side

    def absorb(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if node not in sides or not (chain := _product_in(args[sides[node]])):
            return None
        shape, product = chain[0].type.shape, cast(Node, chain[-1].node)
        start = Expr(builder, args[1 - sides[node]]).expand(shape)
        if not can_view(start.value.type, chain[-1].type.shape):
            return None
        total = builder.emit(
            product.op, *product.args, start.reshape(chain[-1].type.shape).value, **product.kwargs
        )
        return builder.emit(ops.RESHAPE, total, list(shape))

    return remove_dead(rewrite(graph, absorb), keeps_errors=True) if sides else graph


def _viewed(x: Expr, view: Callable[[Expr], Expr]) -> Expr:
    """A view of `x`. That of a product is taken of its factors, so that the product need not be stored."""
    if (product := _made_by(x.value, ops.POINTWISE["mul"])) is None:
        return view(x)
    left, right = (view(Expr(x.builder, factor).expand(x.shape)) for factor in product.args)
    return left * right


def _in_steps(x: Expr, name: str, axes: Sequence[int]) -> Expr:
    first, rest = x.split_axes(axes)
    if first:
        return _in_steps(x.reduce(name, first), name, rest)
    kind = hinted(x.value.type)
    axis = max(axes, key=lambda axis: kind.shape[axis])
    # One long axis is cut into segments: short ones down wide rows, long ones along a few rows.
    backend = backend_of(x.value)
    (enough, longest), along = backend.row_limits, kind.strides[axis] < 16
    segment = min(longest // 2, _LONGEST_SEGMENT) if along else _SEGMENT
    least = max(4 * segment, ceiling(_LEAST_CUT * kind.shape[axis], max(kind.numel, 1)))
    least = least if along else max(least, backend.column_limits[1] + 1)
    # With enough results, every thread has work however long the axis gets.
    is_shared = kind.numel >= enough * hint(x.count(axes)) * (1 if along else _COLUMNS)
    if (is_shared and (along or kind.shape[axis] < least)) or not is_large(x.shape[axis], least):
        return x.reduce(name, axes)
    # What is left of a symbolic size is at least two, or 0 and 1 would each need a program of their own.
    parts = (x.shape[axis] - 2 * is_symbolic(x.shape[axis])) // segment
    left = x.shape[axis] - parts * segment
    shape = [*x.shape[:axis], parts, segment, *x.shape[axis + 1 :]]
    body = _viewed(x, lambda each: each.slice(axis, 0, parts * segment).reshape(shape))
    total = body.reduce(name, [axis + 1]).without([axis + 1])
    total = _in_steps(total, name, axes) if backend.splits_partial_results else total.reduce(name, axes)
    if not left:
        return total
    return total.apply(
        ops.COMBINERS[name],
        _viewed(x, lambda each: each.slice(axis, parts * segment, left)).reduce(name, axes),
    )


def _split_reduction(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not isinstance(node.op, ops.Reduction) or highest(args[0].type.numel) < _SEGMENT:
        return None
    return _in_steps(Expr(builder, args[0]), node.op.name, kwargs["axes"]).value


def split_reductions(graph: Graph) -> Graph:
    """Takes a long reduction in steps, of which the first has work for every thread and reads in order."""
    return rewrite(graph, _split_reduction)
