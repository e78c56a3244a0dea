"""What the pieces of a graph that is cut into stages are put together with."""

from dataclasses import dataclass

from zoospore._distributed import exchanges, groups
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.passes.rewriting import inline


@dataclass(frozen=True)
class Links:
    """A rank talks to those that have its position in the other stages."""

    count: int

    @property
    def stage(self) -> int:
        rank, size, *_ = groups.place()
        return rank // (size // self.count)

    def between(self, sender: int, receiver: int) -> str | None:
        """None unless this rank is one end. The ranks of all stages have to ask in the same order."""
        if self.stage not in (sender, receiver):
            return None
        size = groups.place().size // self.count
        return exchanges.link(*(stage * size + groups.place().rank % size for stage in (sender, receiver)))


def value_in(builder: Builder, value: Value, known: dict[Value, Value]) -> Value:
    """`known` maps the old graph's values to the new one's. A view is taken when it is first needed."""
    if value not in known and value.node is not None:
        assert value.node.op in ops.VIEWS
        add_node(builder, value.node, known)
    return known.get(value, value)


def add_node(builder: Builder, node: Node, known: dict[Value, Value]) -> None:
    operands = [value for value in dict.fromkeys(node.operands) if value.constant is None]
    given = [value_in(builder, value, known) for value in operands]
    known.update(
        zip(node.outputs, inline(builder, Graph(operands, [node], node.outputs), given), strict=True)
    )
