"""A compiled function as one step of the eager tape, for `grad` around `jit`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from zoospore._core.dtypes import is_integral
from zoospore._graph.backends.library import conform
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.patterns.attention import form_attention
from zoospore._graph.passes.patterns.attention_match import has_softmax
from zoospore._graph.passes.patterns.logits import with_logits_found
from zoospore._graph.runtime.program import Arenas, Program, compile_graph
from zoospore._jit import composites
from zoospore._jit.regions.control import Mask, Pullback, finish_forward, present, pullback_of, scattered


class _Halves(NamedTuple):
    """`forward` also gives what `backward` takes after the inputs and before the cotangents."""

    forward: Graph
    backward: Graph
    pull: Pullback


def _needed_for(outputs: Sequence[Value], nodes: Sequence[Node], known: set[Value]) -> list[Node]:
    live, kept = set(outputs) - known, []
    for node in reversed(nodes):
        has_to_run = node.effects.is_observable or may_raise(node)
        if not live.isdisjoint(node.outputs) or (has_to_run and known.isdisjoint(node.outputs)):
            kept.append(node)
            live.update(value for value in node.operands if value not in known)
    return kept[::-1]


def _with_composites(graph: Graph) -> Graph:
    """Once it is cut in halves, the probabilities of attention would be a result of the first."""
    if not has_softmax(graph):
        return graph
    return form_attention(remove_dead(graph, keeps_errors=True))


def _halves(graph: Graph, wanted: Mask, given: Mask) -> _Halves:
    key = "halves", wanted, given
    if key not in graph.derived:
        pull = pullback_of(_with_composites(graph), wanted, given, with_outputs=True)
        joint, logits = with_logits_found(pull.with_flags(pull.uncertain))
        inputs, cotangents = joint.inputs[: len(wanted)], joint.inputs[len(wanted) :]
        outputs, gradients = joint.outputs[: len(given)], joint.outputs[len(given) :]
        later, early = set(cotangents), []
        for node in joint.nodes:
            if later.isdisjoint(node.operands):
                early.append(node)
            else:
                later.update(node.outputs)
        early = _needed_for(outputs, early, set())
        # Handing over a view would copy it, and logits would have to be whole. So both are made again.
        free = (*ops.VIEWS, ops.STOP_GRADIENT, ops.ONLY_IF)
        done = {node for node in early if node.op not in free and node not in logits}
        made = {value for node in done for value in node.outputs}
        late = _needed_for(gradients, [node for node in joint.nodes if node not in done], made)
        kept = [
            v for v in dict.fromkeys([*(v for node in late for v in node.operands), *gradients]) if v in made
        ]
        halves = (
            Graph(inputs, early, [*outputs, *kept]),
            Graph([*inputs, *kept, *cotangents], late, gradients),
        )
        graph.derived[key] = _Halves(*halves, pull)
    result: _Halves = graph.derived[key]
    return result


def _run(graph: Graph, arenas: Arenas, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    if "program" not in graph.derived:
        graph.derived["program"] = compile_graph(composites.expand_unsupported(graph), arenas=arenas)
    program: Program = graph.derived["program"]
    return program.logged(
        [conform(tensor.detach(), value.type) for tensor, value in zip(tensors, graph.inputs, strict=True)]
    )


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, arenas: Arenas, *inputs: torch.Tensor) -> Any:
        ctx.graph, ctx.arenas, ctx.count = graph, arenas, len(inputs)
        ctx.given = tuple(not is_integral(value.type.dtype) for value in graph.outputs)
        results = _run(_halves(graph, ctx.needs_input_grad[2:], ctx.given).forward, arenas, inputs)
        return finish_forward(ctx, results[: len(graph.outputs)], [*inputs, *results[len(graph.outputs) :]])

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        wanted, saved = ctx.needs_input_grad[2:], ctx.saved_tensors
        given, seeds = present(cotangents)
        if given == ctx.given and not torch.is_grad_enabled():
            _, backward, pull = _halves(ctx.graph, wanted, given)
            found = _run(backward, ctx.arenas, [*saved, *seeds])
        else:
            # What the forward half kept is not on the tape, and suits other cotangents; so start afresh.
            pull = pullback_of(ctx.graph, wanted, given)
            found = call_on_tape(pull.with_flags(pull.uncertain), ctx.arenas, [*saved[: ctx.count], *seeds])
        flags = scattered(found[sum(wanted) :], pull.uncertain)
        each = zip(scattered(found, wanted), pull.certain, flags, strict=True)
        return None, None, *(gradient if certain or flag else None for gradient, certain, flag in each)


def call_on_tape(graph: Graph, arenas: Arenas, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Runs a graph that has no writes."""
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        return list(_Call.apply(graph, arenas, *inputs))
    return _run(graph, arenas, inputs)
