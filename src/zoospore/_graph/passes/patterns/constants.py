"""What is known of a value before the graph runs, found without making anything of its size."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import torch

from zoospore._core import bounds
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import constant
from zoospore._graph.ir.graph import Node, Operator, Value, substitute
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.ir.records import record_of
from zoospore._graph.passes.patterns.edits import Draft
from zoospore._graph.passes.patterns.views import REORDERING, is_elementwise
from zoospore._graph.sizes.assumptions import is_symbolic, map_symbolic

aten = ops.aten
#: Masks are made in a few steps, so a longer search would only find activations.
_DEPTH = 10
#: Of a query's and a key's position, these depend on the distance alone.
_BY_DISTANCE = [getattr(aten, name).Tensor for name in ("lt", "le", "gt", "ge", "eq", "ne", "sub")]


def _fill_of(node: Node) -> torch.Tensor | None:
    if (fill := record_of(node.op).fill) is None or is_symbolic(fill(node.args)):
        return None
    kind = node.outputs[0].type
    return torch.tensor(fill(node.args), dtype=kind.dtype, device=kind.device)


def detach_fill(draft: Draft, node: Node) -> bool:
    """Replaces a fill such as `ones_like(x)`, which needs only the type of `x`. Whether the node is one."""
    if not node.operands or (number := _fill_of(node)) is None:
        return False
    draft.put(node, draft.expand(constant(number), node.outputs[0].type.shape))
    return True


def _evaluated(node: Node, tensors: dict[Value, torch.Tensor]) -> torch.Tensor:
    args, kwargs = substitute((node.args, node.kwargs), tensors.__getitem__)
    bounds.require(node.op, args)
    result: torch.Tensor = evaluate(node.op, args, kwargs)
    return result


def _folded(value: Value, limit: int, depth: int) -> torch.Tensor | None:
    """A range, or something else of at most `limit` elements that no input affects."""
    node = value.node
    if node is None or not depth or is_symbolic((node.args, value.type)) or value.type.numel > limit:
        return value.constant
    if not (node.op in ops.VIEWS or is_elementwise(node) or _is_range(node)):
        return None
    known = {}
    for operand in node.operands:
        if (tensor := _folded(operand, limit, depth - 1)) is None:
            return None
        known[operand] = tensor
    return _evaluated(node, known)


def _is_range(node: Node) -> bool:
    return not isinstance(node.op, Operator) and node.op.overloadpacket is aten.arange


def _of_positions(node: Node, rows: int, columns: int, depth: int) -> torch.Tensor | None:
    """A comparison or difference of a column and a row that both count up by one."""
    if node.op not in _BY_DISTANCE or node.kwargs or len(node.operands) != 2:
        return None
    known = {}
    for operand in node.operands:
        ramp = _folded(operand, max(rows, columns), depth)
        if ramp is None or not ramp.ndim or not (ramp.flatten().diff() == 1).all():
            return None
        distance = torch.arange(1 - rows, columns, device=ramp.device)
        if ramp.shape[-2:] == (rows, 1) and ramp.numel() == rows:
            known[operand] = ramp.flatten()[(-distance).clamp(min=0)]
        elif ramp.shape[-1] == columns == ramp.numel():
            known[operand] = ramp.flatten()[distance.clamp(min=0)]
        else:
            return None
    return _evaluated(node, known)


def _of_constant(x: torch.Tensor, rows: int, columns: int) -> torch.Tensor | None:
    x = x[tuple(slice(None if step else 1) for step in x.stride())]
    if x.numel() == 1:
        return x.flatten() if x.ndim else x
    if x.shape[-2:] != (rows, columns) or x.numel() != rows * columns:
        return None
    x = x.reshape(rows, columns)
    return torch.cat([x[1:, 0].flip(0), x[0]]) if torch.equal(x[1:, 1:], x[:-1, :-1]) else None


def diagonals(value: Value, rows: int, columns: int, depth: int = _DEPTH) -> torch.Tensor | None:
    """For matrices that are all alike and constant along each diagonal: its value, from the lowest one up.

    A value that is the same everywhere gives one element.
    """
    if value.constant is not None:
        return _of_constant(value.constant, rows, columns)
    if (node := value.node) is None or not depth:
        return None
    if (number := _fill_of(node)) is not None:
        return number.reshape(1) if value.type.shape else number
    if is_symbolic((node.args, node.kwargs)) and node.op not in ops.VIEWS:
        return None
    fits = not is_symbolic(value.type.shape[-2:]) and value.type.shape[-2:] == (rows, columns)
    if node.op in (*REORDERING, ops.EXPAND, aten.triu.default, aten.tril.default):
        if (x := diagonals(node.args[0], rows, columns, depth - 1)) is None:
            return None
        if node.op in (aten.triu.default, aten.tril.default):
            beyond = torch.arange(1 - rows, columns, device=x.device) - (node.args[1:] or [0])[0]
            kept = beyond >= 0 if node.op is aten.triu.default else beyond <= 0
            return torch.where(kept, x, x.new_zeros(())) if fits else None
        return x.flatten() if x.numel() == 1 or (fits and node.op is not ops.PERMUTE) else None
    if not is_elementwise(node):
        return None
    known = {}
    for operand in node.operands:
        if (x := diagonals(operand, rows, columns, depth - 1)) is None:
            return _of_positions(node, rows, columns, depth - 1) if fits else None
        known[operand] = x
    return _evaluated(node, known).to(value.type.dtype)


def at_sizes(value: Value, number: Callable[[int], int]) -> Value:
    """A copy of the nodes that `diagonals` looks at, with a number in the place of each symbolic one."""

    @cache
    def copied(value: Value, depth: int) -> Value:
        if value.constant is not None:
            return value
        made, node = Value(map_symbolic(number, value.type)), value.node
        if node and depth and len(node.outputs) == 1 and not isinstance(node.op, Operator):
            args, kwargs = substitute(
                map_symbolic(number, (node.args, node.kwargs)), lambda x: copied(x, depth - 1)
            )
            made.node = replace(node, args=args, kwargs=kwargs, outputs=[made])
        return made

    return copied(value, _DEPTH)


def number_of(operand: object) -> float | None:
    """The one number that an operand holds everywhere, if that is known."""
    if not isinstance(operand, Value):
        return float(operand) if isinstance(operand, int | float) else None
    found = diagonals(operand, 0, 0)
    return None if found is None or found.numel() != 1 or found.is_complex() else float(found.item())
