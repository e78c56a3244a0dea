"""Whether a graph may run as one step while a gradient passes through integer tensors.

Shadows see single operators, not graphs. But most integers that enter a graph are indices or labels.
"""

from collections.abc import Sequence
from itertools import compress

import torch

from zoospore._core import shadows, tape
from zoospore._core.dtypes import is_integral
from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.interpreter import run_nodes
from zoospore._jit import composites
from zoospore._jit.regions.control import Mask, replay_node
from zoospore._jit.tracing import recorder

_WITHOUT_GRADIENT = (
    ops.STOP_GRADIENT,
    *(getattr(ops.aten, name).default for name in ("floor", "ceil", "round", "trunc")),
)


def loses_gradient(graph: Graph, operands: Sequence[object], carries: int = 0) -> bool:
    """Whether a gradient would have to pass through an integer of the graph, to reach one of `operands`.

    The first `carries` of a loop's operands may come to depend on any of them.
    """
    tensors = [each for each in operands if isinstance(each, torch.Tensor)]
    wanted = [getattr(each, "requires_grad", False) for each in operands]
    if any(wanted) and _passes_a_cast(graph, (*[True] * carries, *wanted[carries:])):
        return True
    if (following := shadows.current()) is None:
        return False
    from_integers = any(tensor.requires_grad and following.carries(tensor) for tensor in tensors)
    if from_integers and any(map(_makes_integers, graph.walk())):
        return True
    followed = tuple(isinstance(each, torch.Tensor) and following.follows(each) for each in operands)
    if not any(followed):
        return False
    key = "integers", followed
    if key not in graph.derived:
        graph.derived[key] = _reaches_an_output(composites.expand(graph), followed)
    return bool(graph.derived[key])


def _passes_a_cast(graph: Graph, wanted: Mask) -> bool:
    if (key := ("casts", wanted)) not in graph.derived:
        floats = {value for value in compress(graph.inputs, wanted) if _is_kind(value, {False})}
        has_casts = any(map(_is_cast, graph.walk()))
        graph.derived[key] = has_casts and _uses_casts(graph, floats)
    return bool(graph.derived[key])


def _is_cast(node: Node) -> bool:
    return node.op is ops.STRAIGHT_THROUGH and is_integral(node.outputs[0].type.dtype)


def _uses_casts(graph: Graph, live: set[Value]) -> bool:
    """Whether integers that are cast from `live` floats are results or become floats, unlike indices."""
    for node in graph.nodes:
        kinds = {is_integral(value.type.dtype) for value in node.operands if value in live}
        for region in node.regions if kinds else ():
            if _uses_casts(region, {value for value in region.inputs if _is_kind(value, kinds)}):
                return True
        converts = node.op is ops.aten._to_copy.default or torch.Tag.pointwise in getattr(node.op, "tags", ())
        if True in kinds and converts and not is_integral(node.outputs[0].type.dtype):
            return True
        if node.op not in _WITHOUT_GRADIENT:
            live.update(
                value for value in node.outputs if _is_kind(value, kinds) or (kinds and _is_cast(node))
            )
    return any(value in live and is_integral(value.type.dtype) for value in graph.outputs)


def _is_kind(value: Value, kinds: set[bool]) -> bool:
    """`kinds` has True for integers and False for floats."""
    return bool(value.type) and value.type.dtype is not torch.bool and is_integral(value.type.dtype) in kinds


def _makes_integers(node: Node) -> bool:
    if node.op is not ops.aten._to_copy.default:
        return False
    before, after = node.operands[0].type.dtype, node.outputs[0].type.dtype
    return not is_integral(before) and is_integral(after) and after is not torch.bool


def _reaches_an_output(graph: Graph, followed: Mask) -> bool:
    following = shadows.Shadows()

    def step(node: Node, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        given = [each for each in args if isinstance(each, torch.Tensor)]
        if node.op in (ops.COND, ops.WHILE, ops.SCAN, ops.BARRIER) and any(map(following.follows, given)):
            raise GraphBreak("an integer that is differentiated enters a region")
        return replay_node(node, args, kwargs)

    try:
        with recorder.recording() as active, tape.recording(), following.following():
            inputs = [active.scope.input(value.type) for value in graph.inputs]
            for tensor, is_followed in zip(inputs, followed, strict=True):
                if is_followed:
                    following.attach(tensor, tensor.to(torch.float64).requires_grad_())
            outputs = run_nodes(graph, inputs, step, active.constant)
            return any(output.requires_grad or following.follows(output) for output in outputs)
    except GraphBreak:
        return True
