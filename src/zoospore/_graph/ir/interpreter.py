"""The reference interpreter: the plainest statement of what a graph means."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import bounds
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.sizes.assumptions import pinned
from zoospore._graph.sizes.unknowns import unknowns_in

Region = Callable[..., Sequence[Any]]
Step = Callable[[Node, tuple[Any, ...], dict[str, Any]], Any]


def run_nodes(
    graph: Graph, inputs: Sequence[Any], step: Step, lift: Callable[[torch.Tensor], Any]
) -> list[Any]:
    """Passes each node to `step` with its operands filled in; `lift` gives those that are constants."""
    known: dict[Value, Any] = dict(zip(graph.inputs, inputs, strict=True))

    def read(value: Value) -> Any:
        return known[value] if value.constant is None else lift(value.constant)

    for node in graph.nodes:
        results = step(node, substitute(node.args, read), substitute(node.kwargs, read))
        if node.outputs:
            known.update(
                zip(node.outputs, results if isinstance(results, list | tuple) else [results], strict=True)
            )
    return [read(value) for value in graph.outputs]


def _loop_results(
    kinds: Sequence[TensorType],
    carries: Sequence[torch.Tensor],
    iterations: list[Sequence[torch.Tensor]],
    ran: bool,
) -> list[torch.Tensor]:
    if ran:
        return [*carries, *(torch.stack(entries) for entries in zip(*iterations, strict=True))]
    stacks = [
        torch.empty(0, *kind.shape[1:], dtype=kind.dtype, device=kind.device)
        for kind in kinds[len(carries) :]
    ]
    # Results never share memory with operands.
    return [*(carry.clone() for carry in carries), *stacks]


def run_control(
    node: Node, kinds: Sequence[TensorType], regions: Sequence[Region], args: Sequence[torch.Tensor]
) -> Sequence[torch.Tensor]:
    """Runs a `cond`, `while` or `scan`, given the types of its results and a function for each region."""
    if node.op is ops.COND:
        return regions[0 if args[0].item() else 1](*args[1:])
    count, body = node.kwargs["carries"], regions[0]
    carries, rest, iterations = args[:count], args[count:], []
    if node.op is ops.WHILE:
        ran = bool(carries[0])
        while carries[0].item():
            results = body(*carries, *rest)
            carries = results[:count]
            if len(results) > count:
                iterations.append(results[count:])
        return _loop_results(kinds, carries, iterations, ran)
    stacks, rest = rest[: node.kwargs["stacks"]], rest[node.kwargs["stacks"] :]
    direction = -1 if node.kwargs["reverse"] else 1
    for at in range(len(stacks[0]))[::direction]:
        results = body(*carries, *(stack[at] for stack in stacks), *rest)
        carries = results[:count]
        iterations.append(results[count:])
    return _loop_results(kinds, carries, iterations[::direction], bool(iterations))


def constant_of(value: Value) -> torch.Tensor | None:
    """Its values, if they follow from constants and sizes. Those sizes are pinned."""
    nodes, pending = dict[Node, None](), [(value, False)]
    while pending:
        each, is_ready = pending.pop()
        if each.constant is not None or (node := each.node) in nodes:
            continue
        if node is None or node.regions or node.effects or node.op is ops.TO_TENSOR:
            return None
        if unknowns_in((node.args, node.kwargs)):
            return None
        nodes.update({node: None} if is_ready else {})
        pending += [] if is_ready else [(each, True), *((operand, False) for operand in node.operands)]

    def step(node: Node, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        args, kwargs = pinned((args, kwargs))
        bounds.require(node.op, args)
        return evaluate(node.op, args, kwargs)

    known: torch.Tensor = run_nodes(Graph([], [*nodes], [value]), [], step, lambda tensor: tensor)[0]
    return known


def interpret(graph: Graph, *inputs: Any) -> list[Any]:
    """The graph's outputs, computed one operator at a time."""

    def step(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        regions = [lambda *operands, region=region: interpret(region, *operands) for region in node.regions]
        if node.op is ops.FUSED:
            return regions[0](*args)
        if node.op is ops.CUSTOM_GRADIENT:
            return args[: len(node.outputs)]
        if node.op is ops.PRINT:
            return evaluate(node.op, args, kwargs)()
        return (
            run_control(node, [value.type for value in node.outputs], regions, args)
            if regions
            else evaluate(node.op, args, kwargs)
        )

    return run_nodes(graph, inputs, step, lambda tensor: tensor)
