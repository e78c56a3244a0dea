"""Kernels for `take`, `put` and `write_at`.

A check of its own refuses an index out of range, but may run later. Until then the kernels use the nearest
place inside the tensor.
"""

import math
from collections.abc import Callable, Sequence

import torch

from zoospore._graph.backends.cpu.assembler import Function
from zoospore._graph.backends.cpu.indices import Index, along, each, setting
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.launch import threads
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.loops import Loop, byte_steps, ceiling, merge_loops
from zoospore._graph.sizes.expressions import hint, minimum

#: The elements of one item of a `take`, at most; and the shortest rows for which threads share a `put`.
_SEGMENT, _LEAST_SHARED_ROW = 4096, 16


class _Access:
    """Its tensors are the indexed one, the picked elements, and the indices."""

    def __init__(
        self, whole: TensorType, picked: TensorType, indices: Sequence[TensorType], axes: Sequence[int]
    ) -> None:
        self.code, self.dtype, self._indices = Function(2 + len(indices)), whole.dtype, indices
        steps, rank = byte_steps(whole, len(whole.shape)), len(indices[0].shape)
        self.sizes = [setting(self.code, whole.shape[axis]) for axis in axes]
        self._steps = [self.code.setting(steps[axis]) for axis in axes]
        rest = [step for axis, step in enumerate(steps) if axis not in axes]
        by_tensor = [[0] * rank + rest, byte_steps(picked, len(picked.shape))]
        by_tensor += [byte_steps(index, rank) + [0] * len(rest) for index in indices]
        #: One for each axis of the picked elements.
        self.loops = [
            Loop(size, False, tuple(each[axis] for each in by_tensor))
            for axis, size in enumerate(picked.shape)
        ]

    def merged(self, loops: Sequence[Loop]) -> list[Loop]:
        single = Loop(1, False, (0,) * (2 + len(self._indices)))
        return merge_loops([loop for loop in loops if loop.size > 1]) or [single]

    def positions(self, at: Sequence[str]) -> list[Index]:
        found = []
        for address, kind, size in zip(at[2:], self._indices, self.sizes, strict=True):
            lane = self.code.load(address, kind.dtype, 1, 0).to(torch.int64)
            index = Index(self.code, self.code.assign(f"bitcast {lane} to i64"))
            found.append(index.unless(index < 0, index + size).at_least(0).at_most(size - 1))
        return found

    def row(self, at: Sequence[str], positions: Sequence[Index]) -> list[str]:
        """The addresses, with that of the indexed tensor moved to these positions."""
        address = at[0]
        for position, step in zip(positions, self._steps, strict=True):
            address = self.code.address(address, position.name, step)
        return [address, *at[1:]]

    def nested(self, at: Sequence[str], loops: Sequence[Loop], body: Callable[[Sequence[str]], None]) -> None:
        if not loops:
            return body(at)
        loop = self.code.with_settings(loops[0])
        with self.code.loop(0, loop.size) as index:
            return self.nested(self.code.moved(at, [loop], [index]), loops[1:], body)

    def move(
        self, at: Sequence[str], loop: Loop, count: Index, source: int, lanes: int, adding: bool = False
    ) -> None:
        """Copies or adds a row from one of the first two tensors to the other."""
        code, target, wide = self.code, 1 - source, torch.float32 if self.dtype in ops.HALVES else self.dtype

        def some(position: Index | int, width: int) -> None:
            here = code.moved(at[:2], [loop._replace(steps=loop.steps[:2])], [f"{position}"])
            value = code.load(here[source], self.dtype, width, loop.steps[source])
            if adding:
                old = code.load(here[target], self.dtype, width, loop.steps[target])
                value = (old.to(wide) + value.to(wide)).to(self.dtype)
            code.store(here[target], value, loop.steps[target])

        along(code, count, lanes, some)


def take(node: Node, processor: Processor) -> Kernel:
    """Its tensors are the node's operands, then its result."""
    (whole, *indices), result = (value.type for value in node.args), node.outputs[0].type
    access = _Access(whole, result, indices, node.kwargs["axes"])
    code, (*outer, inner) = access.code, access.merged([access.loops[axis] for axis in result.order])
    parts = ceiling(inner.size, _SEGMENT)
    items, outer = parts * math.prod(loop.size for loop in outer), [*map(code.with_settings, outer)]
    starts = [code.operand(position) for position in (0, len(node.args), *range(1, len(node.args)))]
    with code.loop("%begin", "%end") as item:
        *counters, part = code.unravel(item, [*(loop.size for loop in outer), code.setting(parts)])
        first = Index(code, part) * _SEGMENT
        at = code.moved(starts, [*outer, inner], [*counters, first.name])
        count = (setting(code, inner.size) - first).at_most(_SEGMENT)
        if not any(inner.steps[2:]):
            access.move(access.row(at, access.positions(at)), inner, count, 0, processor.lanes)
        else:
            with each(code, 0, count) as position:
                here = code.moved(at, [inner], [position.name])
                source = access.row(here, access.positions(here))[0]
                code.store(here[1], code.load(source, whole.dtype, 1, 0), 0)
    return Kernel(code.module(), items, code.settings, 3 * result.numel)


def put(node: Node, processor: Processor) -> Kernel:
    """Writes into its first tensor: the target of a `write_at`, or the copy that a `put` starts from.

    Each item goes through all the indices in order, and writes those that fall in its own part of the
    target. So of equal indices the last wins, and sums do not depend on the threads.
    """
    target, (values, *indices) = [*node.outputs, *node.args][0].type, (value.type for value in node.args[1:])
    axes, rank = node.kwargs["axes"], len(indices[0].shape)
    access = _Access(target, values, indices, axes)
    by_step = sorted(access.loops[rank:], key=lambda loop: -hint(loop.steps[0]))
    code, (*outer, inner) = access.code, access.merged(by_step)
    items = (
        minimum(threads(), target.shape[axes[0]])
        if hint(values.numel) >= _LEAST_SHARED_ROW * hint(indices[0].numel)
        else 1
    )
    low, high = (access.sizes[0] * Index(code, end) // setting(code, items) for end in ("%begin", "%end"))

    def write(at: Sequence[str]) -> None:
        access.move(at, inner, setting(code, inner.size), 1, processor.lanes, node.kwargs["accumulate"])

    def write_if_own(at: Sequence[str]) -> None:
        positions = access.positions(at)
        with code.when(positions[0] > low - 1), code.when(positions[0] < high):
            access.nested(access.row(at, positions), outer, write)

    starts = [code.operand(position) for position in range(len(node.args))]
    access.nested(starts, access.merged(access.loops[:rank]), write_if_own)
    return Kernel(code.module(), items, code.settings, 3 * values.numel)
