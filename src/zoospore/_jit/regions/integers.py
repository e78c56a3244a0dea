"""Whether a graph may run as one step while a transform differentiates by an integer tensor.

Shadows see single operators, not graphs. But most integers that enter a graph are indices or labels.
"""

from collections.abc import Sequence

import torch

from zoospore._core import shadows, tape
from zoospore._core.dtypes import is_integral
from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node
from zoospore._graph.ir.interpreter import run_nodes
from zoospore._jit import composites
from zoospore._jit.regions.control import Mask, replay_node
from zoospore._jit.tracing import recorder


def loses_gradient(graph: Graph, operands: Sequence[object]) -> bool:
    """Whether a gradient would have to pass through an integer of the graph, to reach one of `operands`."""
    if (following := shadows.current()) is None:
        return False
    tensors = [each for each in operands if isinstance(each, torch.Tensor)]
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
