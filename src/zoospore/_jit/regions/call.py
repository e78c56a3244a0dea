"""A compiled function as one step of the eager tape, for `grad` around `jit`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar, cast

import torch

from zoospore._core.dtypes import is_integral
from zoospore._core.notices import warn_once
from zoospore._core.staging import GraphBreak
from zoospore._graph.backends.library import conform
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, dense_strides
from zoospore._graph.ir.interpreter import interpret
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.passes.patterns.logits import with_logits_found
from zoospore._graph.passes.rewriting import inline
from zoospore._graph.runtime.cutting import finds_sizes, unknowns_of, with_attention_formed
from zoospore._graph.runtime.driver import programs_of
from zoospore._graph.runtime.program import Arenas
from zoospore._graph.sizes.assumptions import Assumptions, Values, hinted
from zoospore._graph.sizes.evaluation import Versions, evaluator
from zoospore._graph.sizes.expressions import current, of_atom
from zoospore._graph.sizes.unknowns import unknowns_in
from zoospore._jit import composites, faults
from zoospore._jit.regions.absence import Context
from zoospore._jit.regions.control import Mask, Pullback, finish_forward, present, pullback_of, scattered

_T = TypeVar("_T")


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


def _telling_sizes(early: Sequence[Node], late: Sequence[Node]) -> tuple[Graph, Graph]:
    """What gives the unknown sizes that the late nodes need as tensors, and what finds them in those."""
    telling, hearing = Builder(), Builder()
    found = unknowns_in([(node.kwargs.get("size"), *(v.type for v in node.outputs)) for node in early])
    needed = {unknown for node in late for unknown in unknowns_of(node)} if found else set()
    sizes = [of_atom(unknown) for unknown in found if unknown in needed]
    numbers = [telling.emit(ops.NUMBER, size, dtype=torch.int64, device="cpu") for size in sizes]
    for size, number in zip(sizes, numbers, strict=True):
        hearing.emit(ops.MEASURE, hearing.input(number.type), size=size)
    return telling.finish(numbers), hearing.finish([])


def _split(graph: Graph, wanted: Mask, given: Mask) -> _Halves:
    pull = pullback_of(with_attention_formed(graph), wanted, given, with_outputs=True)
    joint = pull.with_flags(pull.uncertain)
    joint, logits = (joint, ()) if finds_sizes(joint) else with_logits_found(joint)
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
    free = (*ops.VIEWS, ops.STOP_GRADIENT, ops.STRAIGHT_THROUGH, ops.ONLY_IF)
    done = {node for node in early if node.op not in free and node not in logits}
    made = {value for node in done for value in node.outputs}
    late = _needed_for(gradients, [node for node in joint.nodes if node not in done], made)
    kept = [v for v in dict.fromkeys([*(v for node in late for v in node.operands), *gradients]) if v in made]
    told, heard = _telling_sizes(early, late)
    forward = Graph(inputs, [*early, *told.nodes], [*outputs, *kept, *told.outputs])
    backward = Graph([*inputs, *kept, *heard.inputs, *cotangents], [*heard.nodes, *late], gradients)
    forward.lineage = backward.lineage = current().lineage
    return _Halves(forward, backward, pull)


def _derived(
    make: Callable[[Graph, Mask, Mask], _T], graph: Graph, wanted: Mask, given: Mask, sizes: Values
) -> _T:
    if (key := (make, wanted, given)) not in graph.derived:
        graph.derived[key] = Versions(
            partial(make, Graph(graph.inputs, graph.nodes, graph.outputs), wanted, given), graph.lineage
        )
    try:
        return cast(_T, graph.derived[key].at(sizes))
    except GraphBreak as error:
        raise ops.Abort(error.reason) from None
    except Exception as error:
        raise ops.Abort(faults.reason_for(error)) from None


def _interpreted(graph: Graph, sizes: Values, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    with Assumptions(sizes).active():
        return interpret(composites.expand_unsupported(graph), *inputs)


def _for_layouts(graph: Graph, kinds: Sequence[TensorType]) -> Graph:
    builder, graph = Builder(), composites.expand_unsupported(graph)
    if all(kind is value.type for kind, value in zip(kinds, graph.inputs, strict=True)):
        return graph
    return builder.finish(inline(builder, graph, [*map(builder.input, kinds)]))


def _in_order_of(kind: TensorType, tensor: torch.Tensor) -> TensorType:
    given = TensorType.of(tensor)
    if unknowns_in(kind) or not given.is_dense or given.laid_out_as(hinted(kind.strides)):
        return kind
    return kind._replace(strides=dense_strides(kind.shape, given.order))


def _run(
    graph: Graph, arenas: Arenas, sizes: Values, tensors: Sequence[torch.Tensor], count: int | None = None
) -> list[torch.Tensor]:
    """Results after the first `count` lie as their kernels like, and inputs are taken as they first come.

    So a convolution's channels stay innermost between the halves.
    """
    if "programs" not in graph.derived:
        with Assumptions(sizes).active():
            kinds = [*map(_in_order_of, (value.type for value in graph.inputs), tensors)]
        # A graph of its own, so that no cycle keeps the arenas.
        source = partial(_for_layouts, Graph(graph.inputs, graph.nodes, graph.outputs), kinds)
        layouts = [value.type for value in graph.outputs[:count]]
        graph.derived["programs"] = (
            programs_of(graph, source, layouts, arenas, faults.reason_for),
            evaluator([None if unknowns_in(kind) else kind for kind in kinds]),
        )
    programs, types = graph.derived["programs"]
    pairs = zip(map(torch.Tensor.detach, tensors), types(sizes), strict=True)
    inputs = [conform(tensor, kind) if kind else tensor for tensor, kind in pairs]
    try:
        program = None if "is_faulty" in graph.derived else programs.at(sizes)
    except Exception as error:
        # A backward pass is too late to be left to eager mode.
        warn_once(f"A graph runs an operator at a time: {faults.reason_for(error)}.")
        program, graph.derived["is_faulty"] = None, True
    return program.logged(inputs) if program else _interpreted(graph, sizes, inputs)


class _Context(Context, Protocol):
    graph: Graph
    arenas: Arenas
    sizes: Values
    count: int
    #: Which of the outputs the backward half takes a cotangent for.
    given: Mask
    halves: _Halves


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: _Context, graph: Graph, arenas: Arenas, sizes: Values, *inputs: torch.Tensor) -> object:
        ctx.graph, ctx.arenas, ctx.sizes, ctx.count = graph, arenas, sizes, len(inputs)
        ctx.given = tuple(not is_integral(value.type.dtype) for value in graph.outputs)
        ctx.halves = _derived(_split, graph, ctx.needs_input_grad[3:], ctx.given, sizes)
        results = _run(ctx.halves.forward, arenas, sizes, inputs, len(graph.outputs))
        # torch would forbid a write to a result that the program happened to make as a view.
        outputs = [result.detach() for result in results[: len(graph.outputs)]]
        return finish_forward(ctx, outputs, [*inputs, *results[len(outputs) :]])

    @staticmethod
    def backward(ctx: _Context, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        wanted, saved = ctx.needs_input_grad[3:], ctx.saved_tensors
        given, seeds = present(cotangents)
        if given == ctx.given and not torch.is_grad_enabled():
            _, backward, pull = ctx.halves
            found = _run(backward, ctx.arenas, ctx.sizes, [*saved, *seeds])
        else:
            # What the forward half kept is not on the tape, and suits other cotangents; so start afresh.
            pull = _derived(pullback_of, ctx.graph, wanted, given, ctx.sizes)
            whole = pull.with_flags(pull.uncertain)
            found = call_on_tape(whole, ctx.arenas, ctx.sizes, [*saved[: ctx.count], *seeds])
        flags = scattered(found[sum(wanted) :], pull.uncertain)
        each = zip(scattered(found, wanted), pull.certain, flags, strict=True)
        return None, None, None, *(gradient if certain or flag else None for gradient, certain, flag in each)


def call_on_tape(
    graph: Graph, arenas: Arenas, sizes: Values, inputs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """Runs a graph that has no writes."""
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        return list(_Call.apply(graph, arenas, sizes, *inputs))
    return _run(graph, arenas, sizes, inputs)
