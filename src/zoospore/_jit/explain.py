"""`explain`: what the compiler makes of a call."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from zoospore._graph.backends.base import backend_running, library
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.printer import as_python
from zoospore._jit import fallback
from zoospore._jit.distribution import trace_for_this_rank
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import History
from zoospore._jit.frontend.tracer import Failure
from zoospore._jit.jit import declaration_of
from zoospore._jit.variant import Variant


def explain(function: Callable[..., Any], *args: Any, **kwargs: Any) -> str:
    """The optimised graph of `function(*args, **kwargs)` with its fused kernels, or why it falls back.

    The function is traced but not run, so no Parameter or attribute changes.
    """
    name = getattr(function, "__qualname__", type(function).__name__)
    opener = History(declaration_of(function))
    _, traced = trace_for_this_rank(name, function, Arguments(args, kwargs), adopting=False, opener=opener)
    if isinstance(traced, Failure):
        return f"Fallback: {fallback.describe(name, traced)}"
    program = Variant(traced).program
    kernels = [node for node in program.graph.walk() if node.op is ops.FUSED]
    fused = {member for node in kernels for member in node.regions[0].nodes}
    calls = Counter(
        str(node.op).split(".")[:2][-1]
        for node in program.graph.walk()
        if node not in fused
        and node.op not in ops.VIEWS
        and not node.regions
        and backend_running(node) is library()
    )
    listed = ", ".join(f"{count} {call}" for call, count in calls.most_common())
    return "\n".join(
        [
            f"# '{name}' compiles with no fallback.",
            f"# Fused kernels: {len(kernels)}, of {len(fused)} operators",
            f"# Generated products: {sum(node.op is ops.CONTRACT for node in program.graph.walk())}",
            f"# Library calls: {calls.total()}{f' ({listed})' if listed else ''}",
            f"# Planned memory: {program.arena_bytes} bytes",
            as_python(program.graph),
        ]
    )
