"""Groups primitives into kernels.

A kernel has one shape to iterate over and one set of reduced axes. Its members have that shape, reduce
over those axes, or have the shape that the reduction leaves; so a softmax or a normalisation is one kernel.

Groups have a position in the schedule. Two merge only if one can move to the other without passing
something that it depends on or that depends on it. That rules out cycles at a cost linear in the graph.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.passes.effects import Hazards
from zoospore._graph.sizes.expressions import hint

MOST_NODES = 256
_MOST_REDUCTIONS = 6
#: Two readers of a tensor of this size share a kernel, if at most so many unfused nodes lie between.
_LEAST_SHARED_BYTES, _NEAR = 2**17, 3
#: An iteration shape and its reduced axes.
Domain = tuple[tuple[int, ...], tuple[int, ...]]


def row_shape(domain: Domain) -> tuple[int, ...]:
    return tuple(1 if axis in domain[1] else size for axis, size in enumerate(domain[0]))


def _domain(node: Node) -> Domain | None:
    primitive = isinstance(node.op, ops.Pointwise | ops.Reduction) or node.op is ops.WRITE
    if not primitive or not all(backend_of(value).fuses for value in (*node.operands, *node.outputs)):
        return None
    if len({value.type.device for value in (*node.operands, *node.outputs)}) > 1:
        return None
    if isinstance(node.op, ops.Pointwise):
        return node.outputs[0].type.shape, ()
    return node.args[0].type.shape, node.kwargs.get("axes", ())


def _joint_domain(first: Domain | None, second: Domain | None) -> Domain | None:
    if first is None or second is None or first == second:
        return first and second
    for reducing, plain in ((first, second), (second, first)):
        if not plain[1] and plain[0] in (reducing[0], row_shape(reducing)):
            return reducing
    return None


@dataclass(eq=False)
class _Group:
    members: list[Node]
    position: int
    domain: Domain | None
    before: set[_Group] = field(default_factory=set)
    after: set[_Group] = field(default_factory=set)


class _Grouping:
    def __init__(self, graph: Graph) -> None:
        self.of: dict[Node, _Group] = {}
        for position, node in enumerate(graph.nodes):
            self.of[node] = _Group([node], position, _domain(node))
        #: Nodes that must be in different kernels although neither uses the other's result.
        self._apart: dict[Node, list[Node]] = defaultdict(list)
        self._link(graph)
        # A value with one user joins that user first. Otherwise a backward pass's `1 - y * y` would
        # join the forward kernel of `y`, and be stored until it is needed.
        for node in reversed(graph.nodes):
            if isinstance(node.op, ops.Pointwise) and len(self.of[node].after) == 1:
                self._merge(self.of[node], next(iter(self.of[node].after)), late=True)
        for node in graph.nodes:
            producers = [value.node for value in node.operands if value.node is not None]
            for producer in sorted(producers, key=lambda other: -self.of[other].position):
                self._merge(self.of[producer], self.of[node])
        self._join_readers(graph)
        self._join_updates(graph)

    def _join_readers(self, graph: Graph) -> None:
        """Neighbouring kernels that read the same large tensor read it once."""
        last: dict[Value, tuple[Node, int]] = {}
        unfused = 0
        for node in graph.nodes:
            if (domain := self.of[node].domain) is None:
                unfused += node.op not in ops.VIEWS
                continue
            for value in node.operands:
                if value.type.shape == domain[0] and hint(value.type.span) >= _LEAST_SHARED_BYTES:
                    other, then = last.get(value, (node, unfused))
                    last[value], first, second = (node, unfused), self.of[other], self.of[node]
                    if first is not second and unfused - then <= _NEAR and _run_alike(first, second):
                        self._join(first, second)

    def _join_updates(self, graph: Graph) -> None:
        """Small tensors of one shape are written by one kernel, where a launch costs more than they do."""
        last: dict[Domain, Node] = {}
        for node in graph.nodes:
            if node.op is ops.WRITE and (domain := (group := self.of[node]).domain):
                if hint(node.args[0].type.span) <= backend_of(node.args[0]).launch_bytes and domain in last:
                    self._join(self.of[last[domain]], group)
                last[domain] = node

    def _join(self, one: _Group, other: _Group) -> None:
        first, second = (one, other) if one.position < other.position else (other, one)
        self._merge(first, second)

    def _link(self, graph: Graph) -> None:
        hazards = Hazards()
        for node in graph.nodes:
            earlier = [value.node for value in node.operands if value.node is not None]
            for other, may_share in hazards.of(node):
                earlier.append(other)
                if not may_share:
                    self._apart[node].append(other)
            for other in earlier:
                self.of[node].before.add(self.of[other])
                self.of[other].after.add(self.of[node])

    def _merge(self, first: _Group, second: _Group, late: bool = False) -> None:
        domain, members = _joint_domain(first.domain, second.domain), first.members + second.members
        if first is second or domain is None or len(members) > MOST_NODES:
            return
        if domain[1] and sum(isinstance(node.op, ops.Reduction) for node in members) > _MOST_REDUCTIONS:
            return
        if any(
            self.of[reader] in (first, second) for node in members for reader in self._apart.get(node, ())
        ):
            return
        if not late and all(group.position <= first.position for group in second.before):
            position = first.position
        elif all(group.position >= second.position for group in first.after):
            position = second.position
        else:
            return
        kept, gone = (first, second) if len(first.members) >= len(second.members) else (second, first)
        self.of.update(dict.fromkeys(gone.members, kept))
        for group in gone.before:
            _swap(group.after, gone, kept)
        for group in gone.after:
            _swap(group.before, gone, kept)
        kept.members, kept.position, kept.domain = members, position, domain
        kept.before, kept.after = (
            (kept.before | gone.before) - {kept, gone},
            (kept.after | gone.after) - {kept, gone},
        )


def innermost_axis(kind: TensorType) -> int | None:
    """The one along which the elements lie closest together."""
    return next((axis for axis in reversed(kind.order) if kind.shape[axis] > 1 and kind.strides[axis]), None)


def _run_alike(first: _Group, second: _Group) -> bool:
    """Whether the two go through memory in the same order. One that writes is left free to run early."""
    members = first.members + second.members
    if first.domain is None or first.domain != second.domain or any(n.op is ops.WRITE for n in members):
        return False
    kinds = {value.type for node in members for value in (*node.operands, *node.outputs)}
    return len({innermost_axis(k) for k in kinds if k.shape == first.domain[0] and not k.is_broadcast}) == 1


def _swap(groups: set[_Group], gone: _Group, kept: _Group) -> None:
    groups.discard(gone)
    groups.add(kept)


def _kernel(members: list[Node], needed: set[Value]) -> tuple[Graph, list[Value], list[Value]]:
    """The members as a region, with the outer values that it reads and those that it gives."""
    inner: Builder = Builder()
    renamed: dict[Value, Value] = {}
    operands: list[Value] = []

    def read(value: Value) -> Value:
        # A 0-d constant becomes part of the machine code.
        if value not in renamed and (value.constant is None or value.type.shape):
            operands.append(value)
            renamed[value] = inner.input(value.type)
        return renamed.get(value, value)

    for node in members:
        inner.origin = node.origin
        made = inner.append(node.op, substitute(node.args, read), node.kwargs, [v.type for v in node.outputs])
        renamed.update(zip(node.outputs, made, strict=True))
    results = [value for node in members for value in node.outputs if value in needed]
    return inner.finish([renamed[value] for value in results]), operands, results


def fuse(graph: Graph) -> Graph:
    group_of = _Grouping(graph).of
    order = {node: position for position, node in enumerate(graph.nodes)}
    needed = set(graph.outputs)
    for node in graph.nodes:
        needed.update(
            v for v in node.operands if v.node is not None and group_of[v.node] is not group_of[node]
        )
    builder = Builder()
    renamed = {value: builder.input(value.type) for value in graph.inputs}
    for group in sorted(set(group_of.values()), key=lambda group: group.position):
        members = sorted(group.members, key=order.__getitem__)
        node = members[-1]
        if group.domain is None:
            op, args, kwargs, results = node.op, node.args, node.kwargs, node.outputs
            regions = [fuse(region) for region in node.regions]
        else:
            region, operands, results = _kernel(members, needed)
            op, args, regions = ops.FUSED, tuple(operands), [region]
            kwargs = {"shape": group.domain[0], "axes": group.domain[1]}
        builder.origin = node.origin
        args, kwargs = substitute((args, kwargs), lambda value: renamed.get(value, value))
        made = builder.append(op, args, kwargs, [value.type for value in results], regions)
        renamed.update(zip(results, made, strict=True))
    return builder.finish([renamed.get(value, value) for value in graph.outputs])
