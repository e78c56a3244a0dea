"""Records ATen's view operators, of which there are dozens, as five."""

import operator
from collections.abc import Iterator
from typing import Any

from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.views import view_of
from zoospore._graph.sizes.expressions import lowest
from zoospore._graph.sizes.unknowns import Claim, is_unknown, unknowns_in
from zoospore._jit.tracing.symbols import numbers_in
from zoospore._jit.tracing.traced import Step, Traced, strided_steps

_RESHAPES = ("view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze")
_SPLITS = ("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes")
#: Their schemas do not say that they are views.
UNDECLARED = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")


def _axis(args: tuple[Any, ...], at: int, rank: int) -> int:
    return int(args[at] if len(args) > at else 0) % max(rank, 1)


def _steps(name: str, op: Any, source: TensorType, args: Any, results: list[TensorType]) -> Iterator[Step]:
    """One step for each result."""
    rank, shape = len(source.shape), list(results[0].shape) if results else []
    if name in _SPLITS:
        axis, start = _axis(args, 1, rank), 0
        for result in results:
            yield Step(ops.SLICE, (axis, start, start := start + result.shape[axis]))
    elif name == "unbind":
        yield from (Step(ops.SELECT, (_axis(args, 0, rank), at)) for at in range(len(results)))
    elif name in ("t", "transpose", "permute"):
        order = [axis % rank for axis in args[0]] if name == "permute" else list(range(rank))
        if name != "permute" and rank > 1:
            first, second = args or (0, 1)
            order[first], order[second] = order[second], order[first]
        yield Step(ops.PERMUTE, (order,))
    elif (name in _RESHAPES or name == "expand") and results[0].dtype is source.dtype:
        yield Step(ops.RESHAPE if results[0].numel == source.numel else ops.EXPAND, (shape,))
    elif op in (ops.SLICE, ops.SELECT):
        yield Step(op, args)
    elif (copying := getattr(ops.aten, f"{name}_copy", None)) is not None and len(results) == 1:
        yield Step(getattr(copying, op.__name__.partition(".")[2]), args)
    else:
        raise GraphBreak(f"the view {op} cannot be traced")


def _check_the_outline(name: str, source: TensorType, args: tuple[int, ...]) -> None:
    """How many results there are, and of what rank, must not rest on a guess.

    Nor must where a view begins, since one that is returned is made again from that.
    """
    if not unknowns_in((source.shape, args)):
        return
    if name == "squeeze":
        axes = range(len(source.shape)) if not args else [args[0]] if isinstance(args[0], int) else args[0]
        for size in (source.shape[axis] for axis in axes if source.shape):
            if is_unknown(size):
                unknowns_in(size)[0].guesses.check(Claim(operator.eq, size, 1, size == 1))
    elif name in ("select", "slice"):
        for bound in (bound for bound in args[1:3] if is_unknown(bound) and lowest(bound) < 0):
            unknowns_in(bound)[0].guesses.check(Claim(operator.lt, bound, 0, bound < 0))
    elif name in ("split", "unsafe_split") and unknowns_in((source.shape[(*args, 0)[1]], args)):
        raise GraphBreak("the number of pieces depends on the values of a tensor")


def record_view(
    op: Any, name: str, source: Traced, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Traced]:
    memory, layout, start = source.memory, source.kind, source.offset
    args = numbers_in(args)
    if name in ("detach", "alias"):
        return [Traced.make(memory, layout, start, source.steps)]
    if name == "as_strided":
        layout = layout._replace(shape=tuple(args[0]), strides=tuple(args[1]))
        start = start if len(args) < 3 or args[2] is None else args[2]
        return [Traced.make(memory, layout, start, strided_steps(memory, layout, start))]
    _check_the_outline(name, layout, args)
    views = view_of(op, layout, args, kwargs)
    steps = _steps(name, op, layout, args, [kind for kind, _ in views])
    return [
        Traced.make(memory, kind, start + offset, (*source.steps, step))
        for (kind, offset), step in zip(views, steps, strict=True)
    ]
