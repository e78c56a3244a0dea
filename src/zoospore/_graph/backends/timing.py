"""Where a profiler hears how long each kernel of a graph takes."""

from collections.abc import Callable
from typing import Any, Protocol

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Node
from zoospore._graph.sizes.expressions import hint


class Listener(Protocol):
    def now(self) -> int:
        """The time in nanoseconds."""

    def name_of(self, operator: str, cell: str) -> str:
        """What to call a kernel function that runs in this Cell."""

    def note(self, name: str, category: str, start: int, details: dict[str, Any]) -> None:
        """Takes a span that ends now."""


#: While there is one, programs run in a form that launches their kernels one by one.
listener: Listener | None = None


def now() -> int:
    return 0 if listener is None else listener.now()


def _name(node: Node) -> str:
    operator = node.origin.operator
    return listener.name_of(operator, node.origin.cell) if listener and operator else str(node.op)


def noter(node: Node) -> Callable[[int], None]:
    """A function that reports one run of `node`, given when it began."""
    origin, name, category = node.origin, _name(node), "operator"
    if node.op is ops.FUSED:
        parts = dict.fromkeys(map(_name, node.regions[0].nodes))
        name, category = f"fused({', '.join(parts)})", "kernel"
    elif node.regions:
        name = str(node.op)
    elif Effect.COLLECTIVE in node.effects:
        category = "collective"
    kinds = [value.type for value in node.outputs]
    details = {"cell": origin.cell, "line": f"{origin.file}:{origin.line}"}
    sizes = {"bytes": sum(hint(kind.span) for kind in kinds)}
    return lambda start: listener.note(name, category, start, details | sizes) if listener else None
