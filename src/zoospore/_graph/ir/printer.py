"""Prints a graph as Python, with each region as a nested function."""

import itertools
from collections import defaultdict
from pathlib import Path
from typing import Any

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Operator, Value
from zoospore._graph.sizes.expressions import Symbolic


class _Printer:
    def __init__(self) -> None:
        numbers = itertools.count()
        self._names: dict[Value, str] = defaultdict(lambda: f"v{next(numbers)}")
        self._regions = itertools.count()
        self.lines: list[str] = []

    def _text(self, argument: Any) -> str:
        if isinstance(argument, Value):
            if argument.constant is None:
                return self._names[argument]
            return f"constant('{argument.type}')" if argument.type.shape else repr(argument.constant.item())
        if isinstance(argument, list | tuple):
            return f"[{', '.join(map(self._text, argument))}]"
        plain = argument is None or isinstance(argument, int | float | str | Symbolic)
        return repr(argument if plain else getattr(argument, "__name__", str(argument)))

    def _node(self, node: Node, indent: str) -> None:
        regions = [
            f"{'kernel' if node.op is ops.FUSED else 'region'}{next(self._regions)}" for _ in node.regions
        ]
        for region_name, region in zip(regions, node.regions, strict=True):
            self.graph(region, region_name, indent)
        name = str(node.op) if isinstance(node.op, Operator) else str(node.op).removesuffix(".default")
        arguments = [
            *regions,
            *map(self._text, node.args),
            *(f"{k}={self._text(v)}" for k, v in node.kwargs.items()),
        ]
        call = f"{'while_loop' if node.op is ops.WHILE else name}({', '.join(arguments)})"
        targets = ", ".join(self._names[value] for value in node.outputs)
        origin = node.origin
        place = f"{Path(origin.file).name}:{origin.line}" if origin.file else ""
        notes = [", ".join(str(value.type) for value in node.outputs), place, origin.cell, origin.operator]
        comment = " ".join(" ".join(notes).split())
        self.lines.append(f"{indent}{targets}{' = ' * bool(targets)}{call}{'  # ' * bool(comment)}{comment}")

    def graph(self, graph: Graph, name: str, indent: str) -> None:
        inputs = ", ".join(f"{self._names[value]}: '{value.type}'" for value in graph.inputs)
        self.lines.append(f"{indent}def {name}({inputs}):")
        for node in graph.nodes:
            self._node(node, indent + "    ")
        self.lines.append(f"{indent}    return {self._text(graph.outputs)}")


def as_python(graph: Graph) -> str:
    printer = _Printer()
    printer.graph(graph, "graph", "")
    return "\n".join(printer.lines)
