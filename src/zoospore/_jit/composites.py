"""Replaces composite nodes by the trace of their reference, for whatever knows plain operators alone."""

from collections.abc import Callable, Hashable

import torch

from zoospore._core.composites.base import COMPOSITES, listed
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value, values_in
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.rewriting import inline, rewrite
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import shown


def _trace_reference(node: Node) -> Graph:
    def run(*tensors: torch.Tensor) -> list[torch.Tensor]:
        given = iter(tensors)
        operands = [None if value is None else next(given) for value in node.args]
        return [*listed(COMPOSITES[node.op].reference(*operands, **shown(node.kwargs)))]

    return remove_dead(recorder.trace(run, [value.type for value in node.operands]))


def expand(graph: Graph, wanted: Callable[[Node], bool] = lambda _: True) -> Graph:
    """In regions too. Nodes that are alike, as those of a model's layers, share one trace."""
    chosen = {node for node in graph.walk() if node.op in COMPOSITES and wanted(node)}
    traces: dict[Hashable, Graph] = {}

    def replace(builder: Builder, node: Node, args: tuple[Value | None, ...], _: object) -> object:
        if node not in chosen:
            return None
        key = node.op, *(value and value.type for value in node.args), *node.kwargs.items()
        if key not in traces:
            traces[key] = _trace_reference(node)

        def keep_origin(*_: object) -> None:
            builder.origin = node.origin

        return inline(builder, traces[key], [*values_in(args)], keep_origin)

    if not chosen:
        return graph
    with without_dispatch_modes(), torch.no_grad():
        return rewrite(graph, replace)


def _has_no_kernel(node: Node) -> bool:
    composite, out = COMPOSITES[node.op], node.outputs[0]
    is_generated = backend_of(out).lowering(composite.name, out.type) is not None
    return not (is_generated or composite.suits_library(*node.args, **node.kwargs))


def expand_unsupported(graph: Graph) -> Graph:
    """Those that neither the back end nor the library has a kernel for, so that their parts are fused."""
    return expand(graph, _has_no_kernel)
