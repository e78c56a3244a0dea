"""Turns the nodes that need no Python into rows of a launch table: kernels, checks, conditions and loops."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import torch

from zoospore._graph.backends.base import backend_of, backend_running
from zoospore._graph.backends.cpu import control, indexing, kernel, launch, transposition, winograd
from zoospore._graph.backends.cpu.attention import backward, forward
from zoospore._graph.backends.cpu.launch import Place
from zoospore._graph.backends.cpu.lowering.attention import ATTEND, ATTEND_BACKWARD
from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.backends.cpu.products import costs
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value
from zoospore._graph.ir.inference import signature
from zoospore._graph.ir.loops import Loop, byte_steps, ceiling
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.indexing import PUT, TAKE, WRITE_AT
from zoospore._graph.schedule.memory import Plan, overwritable
from zoospore._graph.sizes.expressions import highest, maximum

Locator = Callable[[Value], Place]
#: The slot that holds the arena's address.
ARENA_SLOT = 1
_ALIGNMENT = 64
_GENERATORS = {
    ATTEND: forward.generate,
    ATTEND_BACKWARD: backward.generate,
    TAKE: indexing.take,
    PUT: indexing.put,
    WRITE_AT: indexing.put,
}


def runs_natively(node: Node) -> bool:
    """For a node whose first value is of the CPU's back end."""
    if node.op in (ops.COND, ops.WHILE, ops.SCAN):
        inside = (each for region in node.regions for each in region.nodes if each.op not in ops.VIEWS)
        backends = {*map(backend_of, [*node.args, *node.outputs]), *map(backend_running, inside)}
        return len(backends) == 1 and (node.op is ops.SCAN or node.args[0].type.dtype is torch.bool)
    if node.op is ops.CHECK:
        return node.args[0].type.dtype is torch.bool
    return node.op in (ops.FUSED, WRITE_AT) or isinstance(node.op, ops.Generated)


def locator(plan: Plan, start: int, outside: Locator) -> Locator:
    """The plan begins at `start` in the arena. `outside` gives the place of an input or a result."""

    def place(value: Value) -> Place:
        if (owner := plan.owner(value)).constant is not None:
            slot, offset = 0, owner.constant.data_ptr()
        else:
            slot, offset = (
                (ARENA_SLOT, start + plan.offsets[owner]) if owner in plan.offsets else outside(owner)
            )
        return slot, offset + plan.offset(value)

    return place


def _structure(node: Node) -> Hashable:
    """Equal for two nodes that have the same kernel."""
    numbers: dict[Value, int] = {}

    def identity(value: Value) -> Hashable:
        if value.constant is not None and not value.type.shape:
            return value.type, repr(value.constant.item())
        return value.type, numbers.setdefault(value, len(numbers))

    region = node.regions[0] if node.regions else Graph([], [], [])
    members = [(each.op, each.args, each.kwargs, each.outputs) for each in (node, *region.nodes)]
    key: Hashable = signature((members, region.inputs, region.outputs), identity)
    return key


def _transposition(source: TensorType, target: TensorType) -> kernel.Kernel | None:
    is_small = highest(source.numel) < transposition.LEAST_TRANSPOSED
    if source.dtype.itemsize != 4 or is_small or source.shape != target.shape:
        return None
    steps = zip(*(byte_steps(kind, len(kind.shape)) for kind in (source, target)), strict=True)
    return transposition.generate(
        [Loop(size, False, each) for size, each in zip(source.shape, steps, strict=True)]
    )


def _backwards(kind: TensorType, place: Place, axes: Sequence[int]) -> tuple[TensorType, Place]:
    """A view that starts at the far end of the axes, and takes negative steps along them."""
    strides = tuple(-step if axis in axes else step for axis, step in enumerate(kind.strides))
    last = sum((kind.shape[axis] - 1) * kind.strides[axis] for axis in axes) * kind.dtype.itemsize
    return kind._replace(strides=strides), (place[0], place[1] + last)


def _generate(node: Node) -> tuple[kernel.Kernel, kernel.Kernel | None]:
    """The node's kernel, and perhaps a quicker one that serves as long as the values are finite."""
    if node.op is ops.FUSED:
        is_copy = [each.op for each in node.regions[0].nodes] == [ops.COPY] and len(node.args) == 1
        turned = _transposition(node.args[0].type, node.outputs[0].type) if is_copy else None
        return turned or kernel.generate(node, host().processor.lanes), None
    if node.op is ops.NUMBER:
        return control.number(node.args[0], node.kwargs["dtype"]), None
    if node.op is ops.COUNT:
        return control.count(node.args[0], node.kwargs["dtype"], host().processor.lanes), None
    if node.op in _GENERATORS:
        return _GENERATORS[node.op](node, host().processor), None
    machine = host().processor, launch.threads()
    return costs.generate(node, *machine), winograd.generate(node, *machine)


def _is_updated_in_place(body: Graph, carry: int) -> bool:
    """Whether the kernel that makes the next value can put it over the old one, which no later one reads."""
    old, new = body.inputs[carry], body.outputs[carry]
    maker = new.node
    if maker is None or maker.op not in (ops.FUSED, PUT):
        return False
    if old in map(base_of, maker.operands) and old not in overwritable(maker, new):
        return False
    later = body.nodes[body.nodes.index(maker) + 1 :]
    return all(base_of(value) is not old for node in later for value in node.operands)


class Rows:
    """The rows hold no address that a call writes to, so any number of calls can run them at once."""

    def __init__(self, start: int) -> None:
        """From `start` on, the arena is free for what a node needs while it runs."""
        self.table, self.slot_count = launch.Table(), ARENA_SLOT + 1
        self.size = self._top = start
        self._kernels: dict[Hashable, tuple[kernel.Kernel, kernel.Kernel | None]] = {}

    def new_slot(self) -> Place:
        self.slot_count += 1
        return self.slot_count - 1, 0

    def take(self) -> launch.Table:
        """The rows so far. Later ones go into a new table."""
        table, self.table = self.table, launch.Table()
        return table

    def add(self, node: Node, place: Locator) -> None:
        if node.op not in ops.VIEWS and node.op is not ops.ASSEMBLE:
            top = self._top
            self._add(node, place)
            self._top = top

    def _add(self, node: Node, place: Locator) -> None:
        operands, results = [*map(place, node.operands)], [*map(place, node.outputs)]
        if node.op is PUT:
            if operands[0] != results[0]:
                self._copy_strided(node.args[0].type, operands[0], node.outputs[0].type, results[0])
            self._launch(node, results + operands[1:])
        elif node.op in (ops.FUSED, ops.CONTRACT, ops.NUMBER, ops.COUNT, *_GENERATORS):
            self._launch(node, operands + results)
        elif node.op is ops.REVERSE:
            self._reverse(node, operands[0], results[0])
        elif node.op is ops.CHECK:
            self.table.either(operands[0], lambda: None, partial(self.table.fail, node.kwargs["reason"]))
        elif node.op is ops.COND:
            then, otherwise = (partial(self._region, r, operands[1:], results) for r in node.regions)
            self.table.either(operands[0], then, otherwise)
        else:
            self._loop(node, operands, results)

    def _launch(self, node: Node, places: Sequence[Place]) -> None:
        # Layers repeat, so each distinct kernel is generated once.
        if (key := _structure(node)) not in self._kernels:
            self._kernels[key] = _generate(node)
        plain, quick = self._kernels[key]
        if quick is None:
            return self.table.launch(plain, places)
        failed = self._number(0)
        self.table.launch(quick, [*places, failed])
        return self.table.either(failed, partial(self.table.launch, plain, places), lambda: None)

    def _reverse(self, node: Node, source: Place, target: Place) -> None:
        kind, end = _backwards(node.outputs[0].type, target, node.kwargs["axes"])
        if turned := _transposition(node.args[0].type, kind):
            return self.table.launch(turned, [source, end])
        return self._copy_strided(
            *_backwards(node.args[0].type, source, node.kwargs["axes"]), node.outputs[0].type, target
        )

    def _copy_strided(self, kind: TensorType, source: Place, result: TensorType, target: Place) -> None:
        inner = Builder()
        copied = inner.copy(inner.input(kind), result.order)
        settings = {"shape": kind.shape, "axes": ()}
        fused = Node(ops.FUSED, (), settings, [], inner.origin, regions=(inner.finish([copied]),))
        self.table.launch(kernel.generate(fused, host().processor.lanes), [source, target])

    def _region(self, graph: Graph, inputs: Sequence[Place], outputs: Sequence[Place]) -> None:
        plan = Plan(graph, runs_natively)
        _, start = self._scratch(plan.size)
        given = dict(zip([*graph.inputs, *map(plan.owner, graph.outputs)], [*inputs, *outputs], strict=True))
        for node in graph.nodes:
            self.add(node, locator(plan, start, given.__getitem__))
        self._top = start

    def _scratch(self, size: int) -> Place:
        """Room in the arena until the node ends."""
        start = self._top
        self._top += ceiling(size, _ALIGNMENT) * _ALIGNMENT
        self.size = maximum(self.size, self._top)
        return ARENA_SLOT, start

    def _number(self, number: int) -> Place:
        self.table.launch(control.number(number, torch.int64), [place := self._scratch(8)])
        return place

    def _copy(self, values: Sequence[Value], sources: Sequence[Place], targets: Sequence[Place]) -> None:
        for value, source, target in zip(values, sources, targets, strict=False):
            self.table.launch(control.copy(value.type.span), [source, target])

    def _point(self, cursors: Sequence[Place], places: Sequence[Place]) -> None:
        if cursors:
            self.table.launch(control.point([slot for slot, _ in cursors]), places)

    def _loop(self, node: Node, operands: Sequence[Place], results: Sequence[Place]) -> None:
        """A carry has one buffer, or two that swap after each iteration. Each stack has a moving cursor."""
        count = node.kwargs["carries"]
        end, carries = count + node.kwargs.get("stacks", 0), node.outputs[:count]
        stacks, starts = (
            [*node.args[count:end], *node.outputs[count:]],
            [*operands[count:end], *results[count:]],
        )
        swapped = [at for at in range(count) if not _is_updated_in_place(node.regions[0], at)]
        now, spare, cursors = ([self.new_slot() for _ in each] for each in (carries, swapped, stacks))
        then = [spare[swapped.index(at)] if at in swapped else place for at, place in enumerate(now)]
        steps = [math.prod(stack.type.shape[1:]) * stack.type.dtype.itemsize for stack in stacks]
        if node.kwargs.get("reverse"):
            moves = zip(starts, stacks, steps, strict=True)
            starts = [(slot, offset + stack.type.span - step) for (slot, offset), stack, step in moves]
            steps = [-step for step in steps]
        buffers = [self._scratch(v.type.span) for v in [*carries, *(carries[at] for at in swapped)]]
        self._point(now + spare + cursors, buffers + starts)
        self._copy(carries, operands, now)
        if node.op is ops.SCAN:
            # The iterations that are left, and whether there are any.
            left, test = self._scratch(8), self._scratch(1)
            self.table.launch(control.count_down(), [self._number(stacks[0].type.shape[0] + 1), left, test])

        def body() -> None:
            entries, made = cursors[: end - count], cursors[end - count :]
            self._region(node.regions[0], [*now, *entries, *operands[end:]], then + made)
            moved = [(slot, step) for (slot, _), step in zip(cursors, steps, strict=True)]
            old = [now[at] for at in swapped]
            self._point(old + spare + cursors, spare + old + moved)
            if node.op is ops.SCAN:
                self.table.launch(control.count_down(), [left, left, test])

        self.table.repeat(test if node.op is ops.SCAN else now[0], body)
        self._copy(carries, now, results)
