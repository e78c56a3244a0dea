"""Lets a kernel compute a cheap element-wise value again, instead of reading what another one stored.

That pays when its inputs are read anyway, as in a backward pass, or are no larger, as across a reshape. A
value that all its readers compute is not stored at all. Nothing stays in memory longer unless as much goes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.ir.views import can_view
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import written_by
from zoospore._graph.passes.fusion import MOST_NODES, innermost_axis
from zoospore._graph.passes.rewriting import with_views
from zoospore._graph.schedule.memory import view_offset
from zoospore._graph.sizes.expressions import hint

#: A smaller value stays in the cache, and is not worth a larger kernel.
_LEAST_BYTES = 2**17
#: Storing a byte moves it twice, since its line is fetched first.
_STORING = 2
#: What may stay in memory in the place of a value, over its size: one like it, and some statistics.
_ROOM = 1.125
#: The instructions for an element, where they are not one.
_COSTS = dict.fromkeys(["exp", "log", "sigmoid", "tanh", "erf", "sin", "cos"], 22)
_COSTS |= {"div": 4, "sqrt": 4, "threefry": 45, "copy": 0, "place": 0}


def _bytes(kind: TensorType) -> int:
    """Those that a kernel reads of it."""
    return min(hint(kind.span), hint(kind.numel) * kind.dtype.itemsize)


def _cost(member: Node) -> int:
    is_rounded = member.op is ops.CAST and member.kwargs["dtype"] in ops.HALVES
    return 4 if is_rounded else _COSTS.get(str(member.op), 1)


def _place(value: Value) -> tuple[Value, int, tuple[tuple[int, int], ...]]:
    """Equal for two values that a kernel reads from the same addresses."""
    axes = zip(reversed(value.type.shape), reversed(value.type.strides), strict=True)
    return base_of(value), view_offset(value), tuple((at, s) for at, (n, s) in enumerate(axes) if n > 1 and s)


@dataclass(eq=False)
class _Kernel:
    """A fused node while it is edited. The dictionaries lead from values of its region to those outside."""

    node: Node
    position: int
    members: list[Node]
    inputs: dict[Value, Value]
    outputs: dict[Value, Value]
    is_changed: bool = False

    @classmethod
    def of(cls, node: Node, position: int) -> _Kernel:
        (region,) = node.regions
        inputs = dict(zip(region.inputs, node.args, strict=True))
        return cls(
            node, position, [*region.nodes], inputs, dict(zip(region.outputs, node.outputs, strict=True))
        )

    def formula(self, result: Value) -> _Formula | None:
        """How to get one of its results from what is stored, if it follows element by element."""
        stored, needed, members = self.inputs | self.outputs, {result}, []
        del stored[result]
        for member in reversed(self.members):
            if any(value in needed and value not in stored for value in member.outputs):
                if (
                    not isinstance(member.op, ops.Pointwise)
                    or member.outputs[0].type.shape != result.type.shape
                ):
                    return None
                members.append(member)
                needed.update(member.operands)
        return _Formula(members[::-1], {inner: outer for inner, outer in stored.items() if inner in needed})

    def prune(self) -> list[Value]:
        """Drops what no result needs, and gives the operands that go with it."""
        needed, kept = set(self.outputs), []
        for member in reversed(self.members):
            if member.op is ops.WRITE or member.outputs[0] in needed:
                kept.append(member)
                needed.update(member.operands)
        self.members, self.is_changed = kept[::-1], True
        return [self.inputs.pop(inner) for inner in [*self.inputs] if inner not in needed]

    def finish(self) -> Node:
        if not self.is_changed:
            return self.node
        region = Graph([*self.inputs], self.members, [*self.outputs])
        operands, results = tuple(self.inputs.values()), [*self.outputs.values()]
        node = replace(self.node, args=operands, outputs=results, regions=(region,))
        for value in results:
            value.node = node
        return node


class _Formula(NamedTuple):
    members: list[Node]
    leaves: dict[Value, Value]


class _Offer(NamedTuple):
    """What it would take for a kernel to compute one of its inputs."""

    reader: _Kernel
    input: Value
    #: The formula's leaves, as the reader has to view them.
    leaves: dict[Value, Value]
    #: In bytes.
    saved: int
    instructions: int


def _added_cost(formula: _Formula, leaves: dict[Value, Value], reader: _Kernel) -> int:
    """For one element. What the reader computes anyway is free: the code generator shares it."""
    numbers: dict[object, int] = {}
    known: dict[Value, object] = {inner: _place(outer) for inner, outer in (reader.inputs | leaves).items()}

    def is_new(member: Node) -> bool:
        operands = [known[v] if v.constant is None else v.constant.item() for v in member.operands]
        key, count = (member.op, *operands, *member.kwargs.values()), len(numbers)
        number = operands[0] if member.op is ops.PLACE else ("member", numbers.setdefault(key, count))
        known.update(dict.fromkeys(member.outputs, number))
        return len(numbers) > count

    for member in reader.members:
        is_new(member)
    return sum(map(_cost, filter(is_new, formula.members)))


def _viewed_like(leaf: Value, operand: Value) -> Value | None:
    """`leaf` through the views that lead to `operand` from its base, to whose shape it broadcasts."""
    views, builder = [], Builder()
    while (view := operand.node) is not None and view.op in ops.VIEWS:
        views += [view] * (view.op is not ops.BARRIER)
        operand = view.args[0]
    if leaf.type.shape and leaf.type.shape != operand.type.shape and views:
        leaf = builder.emit(ops.EXPAND, leaf, list(operand.type.shape))
    for view in reversed(views) if leaf.type.shape else ():
        if view.op is ops.RESHAPE and not can_view(leaf.type, view.args[1]):
            return None
        leaf = builder.emit(view.op, leaf, *view.args[1:])
    return leaf


class _Recomputation:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._nodes = [node for node in graph.nodes if node.op not in ops.VIEWS]
        self._kernels = {n: _Kernel.of(n, at) for at, n in enumerate(self._nodes) if n.op is ops.FUSED}
        #: For each base, the kernels that read it; and the last position at which anything else does.
        self._readers = defaultdict[Value, dict[_Kernel, None]](dict)
        self._held = dict.fromkeys(map(base_of, graph.outputs), len(graph.nodes))
        self._first_write: dict[Value, int] = {}
        for at, node in reversed(list(enumerate(self._nodes))):
            self._first_write.update(dict.fromkeys(map(base_of, written_by(node)), at))
            for base in map(base_of, node.operands):
                if node in self._kernels:
                    self._readers[base][self._kernels[node]] = None
                else:
                    self._held.setdefault(base, at)

    def _offer(self, formula: _Formula, reader: _Kernel, input: Value) -> _Offer | None:
        operand, shape = reader.inputs[input], reader.node.kwargs["shape"]
        kind, read = operand.type, {_place(value): value for value in reader.inputs.values()}
        if kind.shape != shape or len(reader.members) + len(formula.members) >= MOST_NODES:
            return None
        # A change of the innermost axis has a kernel of its own, or else goes element by element.
        axis, results = innermost_axis(kind), reader.outputs.values()
        if axis is None or any(v.type.shape == shape and innermost_axis(v.type) != axis for v in results):
            return None
        leaves, saved = {}, _bytes(kind)
        for inner, outer in formula.leaves.items():
            leaf = _viewed_like(outer, operand)
            if leaf is None or self._first_write.get(base_of(leaf), reader.position + 1) <= reader.position:
                return None
            if dict(_place(leaf)[2]).get(len(shape) - 1 - axis, 1) != 1:
                return None
            leaves[inner] = leaf
            saved -= _bytes(leaf.type) * (_place(leaf) not in read)
        return _Offer(reader, input, leaves, saved, hint(kind.numel) * _added_cost(formula, leaves, reader))

    def _prolonged(self, formula: _Formula, position: int) -> int:
        """The bytes that would stay in memory longer, to be there at this position, if it is not the next."""
        return sum(
            hint(base.type.span)
            for base in set(map(base_of, formula.leaves.values()))
            if base.node is not None and self._last_use(base) + 1 < position
        )

    def _last_use(self, base: Value) -> int:
        return max([self._held.get(base, 0), *(reader.position for reader in self._readers[base])])

    def _accept(self, formula: _Formula, offer: _Offer) -> None:
        reader, builder = offer.reader, Builder()
        del reader.inputs[offer.input]
        read = {(_place(outer), outer.type.shape): inner for inner, outer in reader.inputs.items()}
        renamed = {}
        for inner, leaf in offer.leaves.items():
            renamed[inner] = read.get((_place(leaf), leaf.type.shape)) or Value(leaf.type)
            reader.inputs.setdefault(renamed[inner], leaf)
            self._readers[base_of(leaf)][reader] = None
        for member in formula.members:
            builder.origin, args = member.origin, substitute(member.args, lambda v: renamed.get(v, v))
            is_move = member.op in (ops.COPY, ops.PLACE)
            renamed[member.outputs[0]] = (
                args[0] if is_move else builder.emit(member.op, *args, **member.kwargs)
            )
        # The reader's own members keep their types.
        result, settings = renamed[formula.members[-1].outputs[0]], {"strides": offer.input.type.strides}
        offer.input.node = Node(ops.PLACE, (result,), settings, [offer.input], builder.origin)
        reader.members, reader.is_changed = [*builder.nodes, offer.input.node, *reader.members], True

    def _forget(self, kernel: _Kernel, operands: Sequence[Value]) -> None:
        for base in set(map(base_of, operands)).difference(map(base_of, kernel.inputs.values())):
            del self._readers[base][kernel]

    def _consider(self, maker: _Kernel, result: Value) -> None:
        value = maker.outputs[result]
        span = hint(value.type.span)
        if not self._readers[value] or span < _LEAST_BYTES or not (formula := maker.formula(result)):
            return
        if all(leaf.type.shape != value.type.shape for leaf in formula.leaves):
            return
        uses = [
            (k, i) for k in self._readers[value] for i, outer in k.inputs.items() if base_of(outer) is value
        ]
        offers = [offer for use in uses if (offer := self._offer(formula, *use))]
        rate = backend_of(value).instructions_per_byte
        is_dropped = (
            value not in self._held
            and len(offers) == len(uses)
            and sum(offer.instructions - offer.saved * rate for offer in offers) < _STORING * span * rate
            and self._prolonged(formula, max(offer.reader.position for offer in offers)) <= _ROOM * span
        )
        for offer in offers:
            pays = offer.instructions < offer.saved * rate
            if is_dropped or (pays and not self._prolonged(formula, offer.reader.position)):
                self._accept(formula, offer)
                self._forget(offer.reader, [value])
        if is_dropped:
            del maker.outputs[result]
            self._forget(maker, maker.prune())

    def _consider_narrow(self, maker: _Kernel, result: Value) -> None:
        """A result that was only widened is stored in its 16 bits, if all its readers can widen it again."""
        member = next((each for each in maker.members if result in each.outputs), None)
        if result not in maker.outputs or member is None or member.op is not ops.CAST:
            return
        narrow = member.args[0]
        if narrow.type.dtype in ops.HALVES and narrow not in maker.inputs | maker.outputs:
            maker.outputs[narrow] = stored = Value(narrow.type, maker.node)
            self._consider(maker, result)
            if self._readers[stored]:
                maker.is_changed = True
            else:
                del maker.outputs[narrow]

    def run(self) -> Graph:
        # Backwards, so that a value is considered after those that may come to be computed from it.
        for kernel in reversed(self._kernels.values()):
            for result in reversed([*kernel.outputs]):
                self._consider(kernel, result)
                self._consider_narrow(kernel, result)
        nodes = [
            self._kernels[node].finish() if node in self._kernels else node
            for node in self._nodes
            if node not in self._kernels or self._kernels[node].members
        ]
        return Graph(self._graph.inputs, with_views(nodes, self._graph.outputs), self._graph.outputs)


def recompute(graph: Graph) -> Graph:
    """Consumes `graph`, which has been fused."""
    return _Recomputation(graph).run()
