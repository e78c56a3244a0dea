"""Chooses a kernel's loops: their order, which axes merge, and which one is vectorised."""

from collections.abc import Sequence
from typing import NamedTuple

from zoospore._graph.ir.graph import Graph, TensorType, Value
from zoospore._graph.ir.operators import Reduction
from zoospore._graph.sizes.expressions import hint


def ceiling(count: int, size: int) -> int:
    return -(-count // size)


class Loop(NamedTuple):
    size: int
    reduced: bool
    #: How far each operand's address moves in one iteration, in bytes.
    steps: tuple[int, ...]

    def in_blocks(self, iterations: int) -> "Loop":
        """The loop over blocks of this many iterations, of which the last may be short."""
        return Loop(
            ceiling(self.size, iterations), self.reduced, tuple(step * iterations for step in self.steps)
        )


def byte_steps(kind: TensorType, rank: int) -> list[int]:
    own = [
        0 if size == 1 else step * kind.dtype.itemsize
        for size, step in zip(kind.shape, kind.strides, strict=True)
    ]
    return [0] * (rank - len(own)) + own


def plan_loops(shape: Sequence[int], axes: Sequence[int], operands: Sequence[TensorType]) -> list[Loop]:
    """Outermost first. The last loop gets the lanes: it is the one that most data is dense along."""
    steps = [byte_steps(kind, len(shape)) for kind in operands]
    loops = [
        Loop(size, axis in axes, tuple(s[axis] for s in steps)) for axis, size in enumerate(shape) if size > 1
    ]

    def distance(loop: Loop) -> tuple[int, int]:
        dense = sum(
            hint(kind.numel)
            for kind, step in zip(operands, loop.steps, strict=True)
            if step == kind.dtype.itemsize
        )
        return -dense, sum(abs(hint(step)) for step in loop.steps)

    return merge_loops(sorted(loops, key=distance)[::-1]) or [Loop(1, False, (0,) * len(operands))]


def merge_loops(loops: Sequence[Loop]) -> list[Loop]:
    """Joins neighbours along which every operand runs on evenly. Both lists have the outermost first."""
    merged: list[Loop] = []
    for loop in reversed(loops):
        inner = merged[-1] if merged else None
        if (
            inner
            and inner.reduced == loop.reduced
            and loop.steps == tuple(s * inner.size for s in inner.steps)
        ):
            merged[-1] = inner._replace(size=inner.size * loop.size)
        else:
            merged.append(loop)
    return merged[::-1]


def sweep_levels(region: Graph) -> dict[Value, int]:
    """How many sweeps over the reduced axes must have finished before each value can be computed."""
    levels: dict[Value, int] = {}
    for member in region.nodes:
        level = max((levels.get(value, 0) for value in member.operands), default=0)
        levels.update(dict.fromkeys(member.outputs, level + isinstance(member.op, Reduction)))
    return levels
