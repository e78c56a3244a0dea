"""`cond`, `while` and `scan` on the tape, and running a graph again on traced tensors.

The gradient of each is the same kind of node over the differentiated region, so any order works. A loop
also returns the carries and products of every round; its gradient is a scan over them in reverse.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from zoospore._compiler.ir import operators as ops
from zoospore._compiler.ir.builder import Builder
from zoospore._compiler.ir.graph import Effect, Graph, Node, Op, Operator, Value
from zoospore._compiler.ir.inference import evaluate
from zoospore._compiler.ir.interpreter import run_nodes
from zoospore._compiler.passes.rewriting import inline
from zoospore._compiler.tracing import recorder
from zoospore._core import tape
from zoospore._core.custom_gradient import on_tape
from zoospore._core.dtypes import is_integral
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import materialised, run_backward

Tensors = Sequence[torch.Tensor]
Mask = tuple[bool, ...]
#: A loop keeps these from every round; its gradient computes everything else again.
_KEPT_PRODUCTS = (ops.aten.mm.default, ops.aten.addmm.default, ops.aten.bmm.default)


def _chosen(items: Sequence[Any], mask: Sequence[bool]) -> list[Any]:
    return [item for item, keep in zip(items, mask, strict=True) if keep]


def scattered(items: Sequence[Any], mask: Sequence[bool]) -> list[Any]:
    """`items` at the true positions of `mask`, and None at the others."""
    remaining = iter(items)
    return [next(remaining) if present else None for present in mask]


def replay_node(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op is ops.COND:
        return cond(args[0], node.regions, args[1:])
    if node.op in (ops.WHILE, ops.SCAN):
        return loop(node.op, node.regions[0], args, kwargs)
    if node.op is ops.CUSTOM_GRADIENT:
        return _replay_custom_gradient(node, args, kwargs)
    if node.op is ops.STOP_GRADIENT:
        return recorder.current().stop_gradient(args[0])
    if node.op is ops.BARRIER:
        return _Barrier.apply(args[0])
    if isinstance(node.op, Operator) and node.op is not ops.COPY:
        return recorder.current().emit(node.op, *args, **kwargs)
    return evaluate(node.op, args, kwargs)


def replay(graph: Graph, inputs: Tensors) -> list[torch.Tensor]:
    """Records the graph's operators again, where the tape sees them."""
    active = recorder.current()

    def step(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with active.origins.fixed(node.origin):
            return replay_node(node, args, kwargs)

    return run_nodes(graph, inputs, step, active.constant)


class _Barrier(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> Any:
        return recorder.current().emit(ops.BARRIER, x)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        return cotangents[0]


def _replay_custom_gradient(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensors:
    count, end = kwargs["outputs"], kwargs["outputs"] + kwargs["inputs"]
    if not node.regions and any(tensor.requires_grad for tensor in args):
        raise GraphBreak(kwargs["untraceable"])

    def backward(saved: Tensors, cotangents: Tensors) -> list[torch.Tensor | None]:
        inputs, captured, outputs = saved[: end - count], saved[end - count : -count], saved[-count:]
        return [
            *replay(node.regions[0], [*inputs, *outputs, *cotangents, *captured]),
            *[None] * len(captured),
        ]

    marked = recorder.current().emit_region(node.op, args, kwargs, node.regions)
    return on_tape(marked, args[count:], backward)


def without_effects(graph: Graph) -> Graph:
    """A backward pass computes its region's values again, but must not print or raise again."""
    if not graph.effects.is_observable:
        return graph
    if "pure" not in graph.derived:
        nodes = [
            Node(
                n.op,
                n.args,
                n.kwargs,
                n.outputs,
                n.origin,
                Effect.NONE,
                tuple(map(without_effects, n.regions)),
            )
            if n.effects.is_observable
            else n
            for n in graph.nodes
            if n.outputs
        ]
        graph.derived["pure"] = Graph(graph.inputs, nodes, graph.outputs)
    pure: Graph = graph.derived["pure"]
    return pure


class Pullback(NamedTuple):
    """From a graph's inputs and the given cotangents to the wanted gradients, zero where not `reached`."""

    graph: Graph
    reached: Mask


def pullback_of(graph: Graph, wanted: Mask, given: Mask, with_outputs: bool = False) -> Pullback:
    """`with_outputs` puts the graph's own outputs first, and keeps its effects."""
    key, reached = ("pullback", wanted, given, with_outputs), list[bool]()

    def pull(*tensors: torch.Tensor) -> Tensors:
        inputs, cotangents = tensors[: len(wanted)], tensors[len(wanted) :]
        points = [tensor.requires_grad_() for tensor in _chosen(inputs, wanted)]
        with tape.recording():
            outputs = replay(graph if with_outputs else without_effects(graph), inputs)
            live = [
                pair
                for pair in zip(_chosen(outputs, given), cotangents, strict=True)
                if pair[0].requires_grad
            ]
            found: Sequence[torch.Tensor | None] = [None] * len(points)
            if live and points:
                ends, seeds = zip(*live, strict=True)
                found = run_backward(ends, seeds, points, keep_graph=True, differentiable=True)
        reached.extend(bool(hit) for hit in scattered([gradient is not None for gradient in found], wanted))
        gradients = [torch.zeros_like(p) if g is None else g for p, g in zip(points, found, strict=True)]
        return [*outputs, *gradients] if with_outputs else gradients

    if key not in graph.derived:
        cotangent_types = [value.type.contiguous() for value in _chosen(graph.outputs, given)]
        derived = recorder.trace(pull, [*(value.type for value in graph.inputs), *cotangent_types])
        graph.derived[key] = Pullback(derived, tuple(reached))
    result: Pullback = graph.derived[key]
    return result


def finish_forward(ctx: Any, outputs: Tensors, saved: Tensors) -> tuple[torch.Tensor, ...]:
    # An absent cotangent must stay absent: zero times the infinite slope of a dead value is NaN.
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*(output for output in outputs if is_integral(output.dtype)))
    ctx.save_for_backward(*saved)
    return tuple(outputs)


def present(cotangents: Sequence[torch.Tensor | None]) -> tuple[Mask, list[torch.Tensor]]:
    return tuple(c is not None for c in cotangents), [materialised(c) for c in cotangents if c is not None]


class _Cond(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, branches: Sequence[Graph], *operands: torch.Tensor) -> Any:
        ctx.branches = branches
        return finish_forward(ctx, recorder.current().emit_region(ops.COND, operands, {}, branches), operands)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        (test, *operands), wanted = ctx.saved_tensors, ctx.needs_input_grad[2:]
        given, seeds = present(cotangents)
        first, second = (pullback_of(branch, wanted, given) for branch in ctx.branches)
        gradients = scattered(cond(test, [first.graph, second.graph], [*operands, *seeds]), wanted)
        return (
            None,
            None,
            *(
                g if a or b else None
                for g, a, b in zip(gradients, first.reached, second.reached, strict=True)
            ),
        )


def cond(test: torch.Tensor, branches: Sequence[Graph], operands: Tensors) -> Tensors:
    results: Tensors = _Cond.apply(branches, test, *operands)
    return results


def _products(graph: Graph) -> list[Value]:
    return [node.outputs[0] for node in graph.nodes if node.op in _KEPT_PRODUCTS]


def _given_products(pull: Graph, count: int) -> Graph:
    """A pullback that takes the first `count` products, those of its forward part, as further inputs."""
    builder = Builder()
    inputs = [builder.input(value.type) for value in pull.inputs]
    kept = {value.node: builder.input(value.type.contiguous()) for value in _products(pull)[:count]}
    return builder.finish(inline(builder, pull, inputs, lambda _, node, args, kwargs: kept.get(node)))


def _backward_body(body: Graph, count: int, stacks: int, wanted: Mask, given: Mask) -> Graph:
    """One round of the reverse scan.

    Carries: the cotangents of the carries, and the running gradients of the other operands. Stacks: the
    forward carries and stacks, the cotangents of what was stacked, and the forward products.
    """
    pull, end = pullback_of(body, wanted, given).graph, count + stacks
    with recorder.current().building():
        pull = _given_products(pull, len(_products(body)))
    flowing, summed = sum(given[:count]), sum(wanted[end:])
    types = [value.type for value in pull.inputs]
    forward, cotangents = types[: len(wanted)], types[len(wanted) :]

    def step(*tensors: torch.Tensor) -> Tensors:
        carried, totals, rest = (
            tensors[:flowing],
            tensors[flowing : flowing + summed],
            tensors[flowing + summed :],
        )
        split = end + len(cotangents) - flowing
        gradients = scattered(replay(pull, [*rest[:end], *rest[split:], *carried, *rest[end:split]]), wanted)
        sums = [
            total + gradient
            for total, gradient in zip(totals, _chosen(gradients[end:], wanted[end:]), strict=True)
        ]
        return [
            *_chosen(gradients[:count], given[:count]),
            *sums,
            *_chosen(gradients[count:end], wanted[count:end]),
        ]

    totals = _chosen(forward[end:], wanted[end:])
    return recorder.trace(
        step, [*cotangents[:flowing], *totals, *forward[:end], *cotangents[flowing:], *forward[end:]]
    )


class _Loop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, op: Op, body: Graph, settings: dict[str, Any], *operands: torch.Tensor) -> Any:
        count = settings["carries"]
        if "history" not in body.derived:
            kept = [*body.inputs[:count], *_products(body)]
            body.derived["history"] = Graph(body.inputs, body.nodes, [*body.outputs, *kept])
        ctx.body, ctx.settings = body.derived["history"], settings
        outputs = recorder.current().emit_region(op, operands, settings, [ctx.body])
        return finish_forward(ctx, outputs, [*outputs[len(body.outputs) :], *operands[count:]])

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        body, needed = ctx.body, ctx.needs_input_grad[3:]
        count, stacks = ctx.settings["carries"], ctx.settings.get("stacks", 0)
        saved = list(ctx.saved_tensors)
        products = [saved.pop(count) for _ in _products(body)]
        end, given = count + stacks, present(cotangents)[0]
        wanted = (*(not is_integral(value.type.dtype) for value in body.inputs[:count]), *needed[count:])
        # A carry needs a cotangent as soon as one reaches it in any round.
        while True:
            reached = pullback_of(body, wanted, given).reached
            widened = (*(a or b for a, b in zip(given[:count], reached, strict=False)), *given[count:])
            if widened == given:
                break
            given = widened
        starts = [
            _zeros(v) if c is None else c for v, c in zip(body.inputs[:count], cotangents, strict=False)
        ]
        carries = [*_chosen(starts, given[:count]), *map(_zeros, _chosen(body.inputs[end:], wanted[end:]))]
        over = [*saved[:end], *present(cotangents[count:])[1], *products]
        settings = {"carries": len(carries), "stacks": len(over), "reverse": not ctx.settings.get("reverse")}
        step = _backward_body(body, count, stacks, wanted, given)
        results = loop(ops.SCAN, step, [*carries, *over, *saved[end:]], settings)
        flowing = sum(given[:count])
        gradients = [
            *scattered(results[:flowing], given[:count]),
            *scattered(results[len(carries) :], wanted[count:end]),
            *scattered(results[flowing : len(carries)], wanted[end:]),
        ]
        useful = (*needed[:count], *reached[count:])
        return None, None, None, *(g if use else None for g, use in zip(gradients, useful, strict=True))


def _zeros(like: Value) -> torch.Tensor:
    return torch.zeros(like.type.shape, dtype=like.type.dtype, device=like.type.device)


def loop(op: Op, body: Graph, operands: Tensors, settings: dict[str, Any]) -> Tensors:
    """A `while` or a `scan`: the last carries, then the stacked values."""
    results: Tensors = _Loop.apply(op, body, settings, *operands)
    return results[: len(body.outputs)]
