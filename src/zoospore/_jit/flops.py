"""Counts the multiplications and additions of a call's matrix products and convolutions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node
from zoospore._graph.passes.elimination import remove_common, remove_dead
from zoospore._jit import composites, fallback
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.tracer import Failure, trace_call

#: The position of the left factor.
_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}


def _convolution(image: Any, weight: Any, result: Any, transposed: bool) -> int:
    return int(2 * (image if transposed else result).type.numel * math.prod(weight.type.shape[1:]))


def _flops(node: Node) -> int:
    name, args = str(node.op).split(".")[:2][-1], node.args
    if node.regions and node.op is not ops.CUSTOM_GRADIENT:
        rounds = args[node.kwargs["carries"]].type.shape[0] if node.op is ops.SCAN else 1
        inside = sum(_flops(each) for region in node.regions for each in region.nodes)
        return inside * (rounds if isinstance(rounds, int) else 1)
    if name in _PRODUCTS:
        return int(2 * node.outputs[0].type.numel * args[_PRODUCTS[name]].type.shape[-1])
    if name == "convolution":
        return _convolution(args[0], args[1], node.outputs[0], args[6])
    if name == "convolution_backward":
        return _convolution(args[1], args[2], args[0], args[7]) * int(sum(args[10][:2]))
    return 0


def count_flops(function: Callable[..., Any], args: Sequence[Any]) -> int:
    """The call is traced, not run. Each branch of a tensor condition, and a `while` body, counts once."""
    _, traced = trace_call(function, Arguments(tuple(args), {}))
    if isinstance(traced, Failure):
        raise RuntimeError(f"Only a graph can be counted, but {fallback.describe('the step', traced)}")
    return sum(map(_flops, remove_dead(remove_common(composites.expand(traced.graph))).nodes))
