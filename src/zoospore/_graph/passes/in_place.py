"""Writes only the part of a state that changes, such as a row of a cache, instead of a whole new value.

From here on the order of the nodes matters: whatever reads an input after such a write sees the new values.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Op, TensorType, Value
from zoospore._graph.ir.views import can_view, view_of
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import holds_writes_back, with_ancestors
from zoospore._graph.passes.indexing import PUT, SCATTERED_VIEWS, WRITE_AT, updates_behind
from zoospore._graph.passes.rewriting import Replacement, rewrite


class _Window(NamedTuple):
    """Some elements of a state."""

    kind: TensorType
    offset: int = 0

    def viewed(self, op: Op, args: Sequence[Any]) -> "_Window | None":
        """None if the view cannot be written through."""
        if op not in (ops.PERMUTE, ops.RESHAPE, ops.SLICE, ops.SELECT):
            return None
        if op is ops.RESHAPE and not can_view(self.kind, args[0]):
            return None
        ((kind, offset),) = view_of(op, self.kind, args, {})
        return _Window(kind, self.offset + offset)

    def is_same(self, other: "_Window | None") -> bool:
        if other is None or (self.offset, self.kind.shape) != (other.offset, other.kind.shape):
            return False
        return self.kind.laid_out_as(other.kind.strides)


class _Resident(NamedTuple):
    """A value that will lie in a state's memory."""

    state: Value
    window: _Window | None
    #: The last update that it has seen.
    version: Node | None = None
    #: For each slice that led here, its window and the version that it was taken of.
    slices: tuple[tuple[_Window | None, Node | None], ...] = ()


class _Simulation:
    """Runs through the nodes as if the updates wrote in place, and finds the states that this would break."""

    def __init__(self, updates: dict[Node, Value]) -> None:
        self._updates = updates
        self._residents = {state: _Resident(state, _Window(state.type)) for state in updates.values()}
        self._versions: dict[Value, Node | None] = dict.fromkeys(self._residents)
        self.refused: set[Value] = set()
        #: The scatters whose part is already in its place.
        self.settled: set[Node] = set()

    def read(self, values: Sequence[Value]) -> None:
        for resident in filter(None, map(self._residents.get, values)):
            if resident.version is not self._versions[resident.state]:
                self.refused.add(resident.state)

    def step(self, node: Node) -> None:
        source = self._residents.get(node.operands[0]) if node.operands else None
        if source and node.op in ops.VIEWS:
            window = source.window and source.window.viewed(node.op, node.args[1:])
            slices = source.slices + ((window, source.version),) * (node.op in (ops.SLICE, ops.SELECT))
            self._residents[node.outputs[0]] = source._replace(window=window, slices=slices)
        elif source and source.window and self._updates.get(node) is source.state:
            self._update(node, source, source.window)
        elif source and node.op is ops.WRITE:
            new = self._residents.get(node.args[1])
            if not new or new.state is not source.state or not _Window(source.state.type).is_same(new.window):
                self.refused.add(source.state)
            self.read(node.args[1:])
        else:
            self.read(node.operands)

    def _update(self, node: Node, old: _Resident, window: _Window) -> None:
        part = self._residents.get(node.args[1])
        if node.op is not PUT and part and part.state is old.state and part.slices:
            # The part was sliced from this very value and updated since, so nothing outside it has changed.
            place, (taken, version) = window.viewed(SCATTERED_VIEWS[node.op], node.args[2:]), part.slices[-1]
            if place and place.is_same(taken) and place.is_same(part.window) and version is old.version:
                self.settled.add(node)
        if node in self.settled and part:
            self.read(node.args[1:2])
            self._residents[node.outputs[0]] = old._replace(version=part.version)
        else:
            self.read(node.operands)
            self._versions[old.state] = node
            self._residents[node.outputs[0]] = old._replace(version=node)

    def in_place(self) -> dict[Node, Value]:
        """The updates that can write in place, with their states."""
        return {
            node: state
            for node, state in self._updates.items()
            if state not in self.refused and node.outputs[0] in self._residents
        }


def _failures_first(nodes: Sequence[Node], needed: Collection[Node], updates: Collection[Node]) -> list[Node]:
    first = next(at for at, node in enumerate(nodes) if node in updates)
    return [*nodes[:first], *sorted(nodes[first:], key=lambda node: node not in needed)]


def _candidates(graph: Graph) -> dict[Node, Value]:
    found: dict[Node, Value] = {}
    for write in (node for node in graph.nodes if node.op is ops.WRITE):
        for node in updates_behind(write):
            is_plain = node.op is PUT or node.op in SCATTERED_VIEWS
            if is_plain and node.args[1].type.dtype is node.args[0].type.dtype:
                found[node] = write.args[0]
    return found


def write_in_place(graph: Graph) -> Graph:
    """A state keeps its plain form if an old value is read late, or if a new one may lead to an error."""
    if not (updates := _candidates(graph)):
        return graph
    needed = with_ancestors(graph.nodes, holds_writes_back)
    waiting = {state for node, state in updates.items() if node in needed}
    if not (updates := {node: state for node, state in updates.items() if state not in waiting}):
        return graph
    nodes, simulation = _failures_first(graph.nodes, needed, updates), _Simulation(updates)
    for node in nodes:
        simulation.step(node)
    simulation.read(graph.outputs)
    if not (updates := simulation.in_place()):
        return graph
    states = set(updates.values())

    def write(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, object]) -> Replacement:
        if node not in updates:
            return [] if node.op is ops.WRITE and node.args[0] in states else None
        target: Value = args[0]

        def apart(value: Value) -> Value:
            return builder.copy(value) if base_of(value) is base_of(target) else value

        if node.op is PUT:
            builder.emit(WRITE_AT, target, *map(apart, args[1:]), **kwargs)
        elif node not in simulation.settled:
            builder.emit(ops.WRITE, builder.emit(SCATTERED_VIEWS[node.op], target, *args[2:]), apart(args[1]))
        return target

    return rewrite(Graph(graph.inputs, nodes, graph.outputs), write)
