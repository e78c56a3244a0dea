"""Traces a network into the graph that is exported."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import nested, staging
from zoospore._core.holder import Holder, wrap
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.sparse import COOTensor, CSRTensor
from zoospore._eager.tensor.tensor import Tensor
from zoospore._exchange.model import Captured
from zoospore._graph.ir.graph import Graph
from zoospore._graph.passes.elimination import remove_common, remove_dead
from zoospore._graph.passes.lowering import drop_gradient_markers
from zoospore._graph.rules.refusal import Unsupported, describe
from zoospore._jit import composites, fallback
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.choices import as_tensors
from zoospore._jit.frontend.generality import Opener
from zoospore._jit.frontend.tracer import Failure, trace_call

Shapes = Sequence[Sequence[int]]


class Untraceable(Unsupported):
    """The trace ended in an exception, so the network may not take inputs of these shapes at all."""


@contextmanager
def evaluating(net: Any) -> Iterator[None]:
    """Puts a Cell, or that of a method, in evaluation mode, and afterwards each part back as it was."""
    owner = getattr(net, "__self__", net)
    cells = [cell for _, cell in owner.cells_and_names() if cell.training] if isinstance(owner, Cell) else []
    for cell in cells:
        cell.training = False
    try:
        yield
    finally:
        for cell in cells:
            cell.training = True


def tensors_in(inputs: Any) -> list[Tensor]:
    return [leaf for leaf in nested.flatten(inputs)[0] if isinstance(leaf, Tensor)]


def _parts_of(value: object) -> tuple[tuple[object, ...] | None, Iterable[object]] | None:
    """A sparse matrix's shape is no result of the graph: it takes the place of the keys."""
    if isinstance(value, COOTensor | CSRTensor):
        return tuple(map(int, value.shape)), value.to_tuple()[:-1]
    return nested.parts_of(value)


def _result(leaf: Any) -> Tensor:
    if isinstance(leaf, bool | int | float):
        return Tensor(leaf)
    if not isinstance(leaf, Holder):
        raise staging.GraphBreak(f"it returns a {type(leaf).__name__}, and a model returns only tensors")
    # A copy is an output of its own, even if the leaf is an input, a view or a repeat.
    return wrap(leaf._data.clone())


def capture(
    net: Callable[..., object], inputs: tuple[object, ...], shapes: Shapes, opener: Opener
) -> Captured:
    """Traces `net(*inputs)` with tensors of these shapes. The other inputs become constants."""
    leaves, structure = nested.flatten(inputs)
    sizes = iter(shapes)
    leaves = [
        wrap(leaf._data.new_empty(next(sizes))) if isinstance(leaf, Tensor) else leaf for leaf in leaves
    ]
    returned: list[tuple[int, nested.Structure]] = []

    @staging.opaque
    def flat(*args: object) -> list[Tensor]:
        # As an argument, a closure would be taken apart, and its Tensors would be inputs, not weights.
        results, nesting = nested.flatten(as_tensors(staging.callee(net, mixed=True)(*args)), _parts_of)
        returned.append((len(results), nesting))
        return list(map(_result, results))

    guard, trace = trace_call(flat, Arguments(nested.unflatten(structure, leaves), {}), opener=opener)
    if isinstance(trace, Failure):
        name = getattr(net, "__qualname__", type(net).__name__)
        raise (Untraceable if trace.raised else Unsupported)(fallback.describe(name, trace))
    if len(trace.arguments) != len(shapes):
        raise Unsupported("a mutable number cannot be an input; pass a Tensor.")
    holders = guard()
    held = [holders[group[0]] for group in trace.captures]
    graph, (count, nesting) = trace.graph, returned[-1]
    for at, value in zip(trace.written, graph.outputs[len(trace.layouts) :], strict=True):
        if at >= len(shapes):
            state = held[at - len(shapes)]
            what = (
                f"the Parameter '{state.name}'" if isinstance(state, Parameter) else "random or other state"
            )
            by = f", by {describe(value.node)}" if value.node else "."
            raise Unsupported(f"an exported model keeps no state, but the network changes {what}{by}")
    if not count:
        raise Unsupported("the network returns nothing.")
    with trace.symbols.assumptions.active():
        graph = drop_gradient_markers(Graph(graph.inputs, graph.nodes, graph.outputs[:count]))
        graph = remove_dead(remove_common(composites.expand(graph)))
    weights = [(each.name if isinstance(each, Parameter) else None, each._data.detach()) for each in held]
    return Captured(graph, weights, nesting)
