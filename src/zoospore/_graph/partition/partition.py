"""Builds one rank's graph: each operator on slices, with exchanges wherever the splits disagree."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from zoospore._distributed import groups, transport
from zoospore._distributed.annotations import ANNOTATE, PICK, TOTAL
from zoospore._distributed.layouts import Axes, Spec, axes_of, block_of, count, local_shape
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.partition import digits
from zoospore._graph.partition.propagation import Placement, following, giving, on_whole_operands, whole
from zoospore._graph.partition.resharding import Part, Resharder
from zoospore._graph.partition.rules import sums_over_an_axis
from zoospore._graph.partition.updates import Updates
from zoospore._graph.rules.expression import Expr
from zoospore._graph.rules.sharding import shape_of

aten = ops.aten
#: Element-wise steps after a draw beyond this many take it whole, which bounds the recursion.
_MOST_DEFERRED = 64
#: The sum of these over the ranks is that of the sums of their operands.
_REARRANGING = (ops.PERMUTE, ops.RESHAPE)
_ADDING = (aten.add.Tensor, TOTAL)
_CASTS = (aten._to_copy.default, aten.clone.default)


class Plan(NamedTuple):
    """What is decided before a graph is partitioned."""

    #: How the inputs arrive, and how the operators that read them are to split them. The others are whole.
    stored: Mapping[Value, Spec]
    offered: Mapping[Value, Spec]
    #: The types of the slices among them that need not be row-major.
    kinds: Mapping[Value, TensorType]
    updates: Updates
    #: Whether a gradient that is needed in slices is scattered before it is added to others.
    scatters_early: bool = False
    #: Whether each rank has arguments of its own and joins its gradients itself, as in DATA_PARALLEL mode.
    has_replicas: bool = False


def _is_cast(node: Node) -> bool:
    return node.op in _CASTS and all(v.type.dtype.is_floating_point for v in (*node.operands, *node.outputs))


def _is_linear(node: Node) -> bool:
    return node.op in _REARRANGING or node.op in _ADDING or _is_cast(node)


class _Partition:
    def __init__(self, graph: Graph, plan: Plan) -> None:
        self.builder, self.plan = Builder(), plan
        self.resharder = Resharder(self.builder)
        #: The split that each value offers to the operators that read it.
        self.specs = dict(plan.offered)
        #: Partial results, and the axes over which they have yet to be summed.
        self.partial: dict[Value, tuple[Value, Axes]] = {}
        #: This rank's part of each value, for every way in which it has been split so far.
        self.parts = defaultdict[Value, dict[Spec, Value]](dict)
        #: Random bits and what follows from them alone, with the steps from the draw. They are computed
        #: when a part is asked for, and then only that part.
        self.deferred: dict[Value, int] = {}
        self.users = defaultdict[Value, list[Node | None]](list, {value: [None] for value in graph.outputs})
        #: The nodes that have been added before their turn.
        self.added = set[Node]()
        #: What only goes, by linear steps, into a sum over micro-batches.
        self.accumulated = set[Value]()
        #: The results of sums, such as products, and what follows from those alone by linear steps.
        self.sums = set[Value]()
        for node in graph.nodes:
            for value in node.operands:
                self.users[value].append(node)
            if self.sums.issuperset(node.operands) if _is_linear(node) else sums_over_an_axis(node):
                self.sums.update(node.outputs)
        for node in reversed(graph.nodes):
            if node.op is TOTAL or (_is_linear(node) and node.outputs[0] in self.accumulated):
                self.accumulated.update(node.operands)
        #: What may differ between replicas. Their slices of it would not make a whole.
        self.varying = {value for value in graph.inputs if plan.has_replicas and value not in plan.stored}
        for value in graph.inputs:
            spec = plan.stored.get(value) or whole(value)
            kind = value.type.contiguous(local_shape(value.type.shape, spec)) if any(spec) else value.type
            self.parts[value][spec] = self.builder.input(plan.kinds.get(value) or kind)

    def _complete(self, value: Value, wanted: Spec) -> None:
        local, axes = self.partial.pop(value)
        part = self.resharder.summed(Part.of(local, shape_of(value), self.specs[value]), axes, wanted)
        self.specs[value], self.parts[value][part.spec] = part.spec, part.value

    def part(self, value: Value, wanted: Spec) -> Value:
        parts = self.parts[value]
        if value in self.partial:
            self._complete(value, wanted)
        if wanted not in parts and value in self.deferred and (node := value.node):
            placement = giving(node, value, wanted)
            placement = placement if placement.results[0] == wanted else on_whole_operands(node)
            [parts[placement.results[0]]] = self._local(node, placement)
        if value.constant is not None:
            parts.setdefault(whole(value), value)
        if wanted not in parts:
            known = [Part.of(local, shape_of(value), spec) for spec, local in parts.items()]
            needed = frozenset(digits.digits_of(shape_of(value), wanted))
            parts[wanted] = self.resharder.to(min(known, key=lambda part: len(part.digits - needed)), wanted)
        return parts[wanted]

    def _picked(self, node: Node, placement: Placement) -> Value:
        """Each rank gets its rows of every micro-batch, as one process would cut them."""
        (x, pieces), picked = node.args, shape_of(node.outputs[0])
        spec, stacked = digits.reshaped(shape_of(x), placement.operands[0], shape := (pieces, *picked))
        local = self.builder.emit(ops.RESHAPE, self.part(x, spec), list(local_shape(shape, stacked)))
        stack = self.resharder.to(Part.of(local, shape, stacked), ((), *placement.results[0]))
        rows = self.builder.emit(ops.RESHAPE, stack, [pieces * stack.type.shape[1], *stack.type.shape[2:]])
        piece: Value = self.builder.emit(PICK, self.builder.contiguous(rows), pieces)
        return piece

    def _local(self, node: Node, placement: Placement, given: Sequence[Value] = ()) -> Sequence[Value]:
        """This rank's part of each result."""
        if node.op is PICK:
            return [self._picked(node, placement)]
        pairs, rule = zip(node.operands, placement.operands, strict=True), placement.rule
        operands = iter(given or [self.part(value, spec) for value, spec in pairs])
        args, kwargs = substitute((list(node.args), node.kwargs), lambda _: next(operands))
        has_shape = rule.shape_at is not None or rule.shifted
        shape = local_shape(shape_of(node.outputs[0]), placement.results[0]) if has_shape else ()
        if rule.shape_at is not None:
            args[rule.shape_at] = list(shape)
        if rule.shifted and rule.shifted[0] in rule.results[0]:
            dim = list(rule.results[0]).index(rule.shifted[0])
            kwargs |= rule.shifted[1](shape[dim] * block_of(placement.results[0][dim], groups.place().rank))
        if isinstance(node.op, ops.Reduction):
            # A slice may have a single term left.
            return [Expr(self.builder, args[0]).reduce(node.op.name, kwargs["axes"]).value]
        return args[:1] if node.op is ANNOTATE else self.builder.repeat(node, args, kwargs, node.regions)

    def _steps_from_draw(self, node: Node) -> int:
        """Zero unless the node is a draw, or is element-wise on nothing but draws and constants."""
        if node.op is ops.THREEFRY:
            return 1
        steps = [self.deferred.get(value, 0) for value in node.operands if value.constant is None]
        if not (steps and all(steps)) or len(node.outputs) != 1:
            return 0
        is_pointwise = torch.Tag.pointwise in getattr(node.op, "tags", ())
        return max(steps) + 1 if is_pointwise or node.op is aten._to_copy.default else 0

    def _stays_partial_in(self, value: Value) -> Node | None:
        """Its only user, if that can work on partial sums, so that fewer or later exchanges are needed."""
        user, *others = self.users[value] or [None]
        if user is None or others or not _is_linear(user):
            return None
        if user.op in _REARRANGING:
            return user
        if self.plan.scatters_early and value in self.plan.updates.sliced:
            return None
        is_sum = user.op in _ADDING and all(shape_of(x) == shape_of(value) for x in user.operands)
        is_sum &= len(user.operands) == len(user.args) and user.outputs[0] in self.sums
        return user if is_sum or (_is_cast(user) and value in self.accumulated) else None

    def _add_on_partial_sums(self, node: Node) -> bool:
        if not node.operands or any(x not in self.partial for x in node.operands):
            return False
        if any(self._stays_partial_in(x) is not node for x in node.operands):
            return False
        placement, axes = following(node, self.specs), self.partial[node.operands[0]][1]
        pairs = zip(node.operands, placement.operands, strict=True)
        if any((spec, set(axes)) != (self.specs[x], set(self.partial[x][1])) for x, spec in pairs):
            return False
        [local] = self._local(node, placement, [self.partial.pop(x)[0] for x in node.operands])
        self._note(node.outputs[0], placement.results[0], local, axes)
        return True

    def _note(self, value: Value, spec: Spec, local: Value, summed: Axes) -> None:
        self.specs[value] = spec
        if not summed:
            self.parts[value][spec] = local
            return
        self.partial[value] = local, summed
        user = self._stays_partial_in(value)
        if user and len(user.operands) == 1:
            # A view is traced where it is first read, which for a gradient is the update.
            self.added.update([user] if self._add_on_partial_sums(user) else [])
        elif value in self.plan.updates.wanted and not user:
            # At once, so that it travels during the backward pass, and whole gradients do not pile up.
            self._complete(value, self.plan.updates.wanted[value])

    def _add_sum_of_replicas(self, node: Node) -> bool:
        """The program's own sum over all ranks, of which an update needs only this rank's slice."""
        if node.op is not transport.all_reduce or node.outputs[0] not in self.plan.updates.sliced:
            return False
        if node.args[1] != "sum" or groups.find("all_reduce", node.args[2]).name != groups.WORLD:
            return False
        spec, [axes] = whole(node.args[0]), axes_of([groups.place().size])
        self._note(node.outputs[0], spec, self.part(node.args[0], spec), axes)
        return True

    def _placement(self, node: Node) -> Placement:
        if placement := self.plan.updates.placements.get(node):
            return placement
        if any(value in self.varying and value.type.numel > 1 for value in node.operands):
            return on_whole_operands(node)
        return following(node, self.specs)

    def add(self, node: Node) -> None:
        if node.op is not transport.all_reduce and not self.varying.isdisjoint(node.operands):
            self.varying.update(node.outputs if node not in self.plan.updates.placements else ())
        if 0 < (steps := self._steps_from_draw(node)) <= _MOST_DEFERRED:
            self.deferred[node.outputs[0]] = steps
            return
        self.builder.origin = node.origin
        if self._add_on_partial_sums(node) or self._add_sum_of_replicas(node):
            return
        placement = self._placement(node)
        results = zip(
            node.outputs, placement.results, self._local(node, placement), placement.summed, strict=True
        )
        for at, (value, spec, local, summed) in enumerate(results):
            if value.type:
                is_mean = summed and placement.rule.averages
                local = self.builder.emit(aten.div.Tensor, local, count(summed)) if is_mean else local
                self._note(value, spec, local, summed)
                if value in self.partial and placement.rule.mirrors:
                    self._complete(value, self.specs.get(node.operands[placement.rule.mirrors[at]], spec))


def partition(graph: Graph, plan: Plan, outputs: Sequence[Spec]) -> Graph:
    """This rank's graph, whose inputs and outputs are split as given. Every rank has to ask for its own."""
    local = _Partition(graph, plan)
    for node in graph.nodes:
        if node not in local.added:
            local.add(node)
    return local.builder.finish([local.part(*pair) for pair in zip(graph.outputs, outputs, strict=True)])
