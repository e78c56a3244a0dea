"""Counts the multiplications and additions of a call's matrix products, convolutions and attention."""

from collections.abc import Callable, Sequence

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.records import record_of
from zoospore._graph.passes.elimination import remove_common, remove_dead
from zoospore._graph.sizes.unknowns import is_unknown
from zoospore._jit import composites, fallback
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.tracer import Failure, trace_call


def _flops(node: Node) -> int:
    if node.regions and node.op is not ops.CUSTOM_GRADIENT:
        stack = node.operands[node.kwargs["carries"]].type if node.op is ops.SCAN else None
        inside = sum(_flops(each) for region in node.regions for each in region.nodes)
        return inside * (stack.shape[0] if stack and not is_unknown(stack.shape[0]) else 1)
    count = record_of(node.op).flops
    return count(node) if count else 0


def count_flops(function: Callable[..., object], args: Sequence[object]) -> int:
    """The call is traced, not run. Each branch of a tensor condition, and a `while` body, counts once."""
    _, traced = trace_call(function, Arguments(tuple(args), {}))
    if isinstance(traced, Failure):
        raise RuntimeError(f"Only a graph can be counted, but {fallback.describe('the step', traced)}")
    with traced.symbols.assumptions.active():
        count = sum(map(_flops, remove_dead(remove_common(composites.expand(traced.graph))).nodes))
    if is_unknown(count):
        raise RuntimeError("The step cannot be counted: its sizes depend on the values of a tensor.")
    return count
