"""Generates a copy whose source and target are dense along different axes, a square at a time.

Element by element, such a copy would fetch a cache line for each, and lose it before its next use.
"""

import math
from collections.abc import Sequence

from zoospore._graph.backends.cpu.assembler import Function
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.ir.loops import Loop, ceiling, merge_loops
from zoospore._graph.sizes.expressions import is_surely, lowest

#: From this many elements on, a copy into another order of the axes goes a square at a time.
LEAST_TRANSPOSED = 4096

_SOURCE, _TARGET = range(2)
_FLOAT, _POINTER, _BLOCK = 4, 8, 64
#: The elements that are read side by side, and those that are written so.
_QUAD, _LINE = 4, 16


def _count(loops: Sequence[Loop]) -> int:
    return math.prod(loop.size for loop in loops)


def _dense_runs(loops: list[Loop]) -> list[list[Loop]]:
    """For each tensor, loops that go through it in order, outermost first. They are taken out of `loops`."""
    runs: list[list[Loop]] = [[], []]
    for _ in range(len(loops)):
        for tensor, run in enumerate(runs):
            following = [loop for loop in loops if is_surely(loop.steps[tensor], _FLOAT * _count(run))]
            if following and lowest(_count(run)) < _BLOCK:
                run.insert(0, following[0])
                loops.remove(following[0])
    return runs


def generate(loops: Sequence[Loop]) -> Kernel | None:
    """For elements of four bytes. None if a plain loop does as well."""
    rest = [loop for loop in loops if not is_surely(loop.size, 1)]
    runs = _dense_runs(rest)
    if _count(runs[_SOURCE]) < _QUAD or _count(runs[_TARGET]) < _LINE:
        return None
    code = Function(2)
    outer = [*map(code.with_settings, merge_loops(rest))]
    blocks = [ceiling(_count(run), _BLOCK) for run in runs]
    lengths = [code.setting(ceiling(_count(run), count)) for run, count in zip(runs, blocks, strict=True)]
    sizes, bases = (
        [*(loop.size for loop in outer), *map(code.setting, blocks[::-1])],
        [*map(code.operand, (0, 1))],
    )
    tables = [code.scratch(_POINTER * _BLOCK) for _ in runs]

    def entry(tensor: int, first: str, more: int) -> str:
        return code.kept_address(code.address(code.address(tables[tensor], first, _POINTER), more, _POINTER))

    with code.loop("%begin", "%end") as item:
        *indices, down, across = code.unravel(item, sizes)
        at = code.moved(bases, outer, indices)
        # The last block, like the last quad or line, moves back to fit, and copies some elements again.
        starts = [
            code.least(
                code.integer("mul", block, length), code.integer("sub", code.setting(_count(run)), length)
            )
            for block, length, run in zip((across, down), lengths, runs, strict=True)
        ]
        # A tensor's table holds where it lies at each position of the other one's run.
        for tensor, other in ((_SOURCE, _TARGET), (_TARGET, _SOURCE)):
            run = [*map(code.with_settings, runs[other])]
            with code.loop(0, lengths[other]) as index:
                position = code.unravel(
                    code.integer("add", starts[other], index), [loop.size for loop in run]
                )
                address = code.address(code.moved(at, run, position)[tensor], starts[tensor], _FLOAT)
                code.keep_address(code.address(tables[tensor], index, _POINTER), address)
        with code.loop(0, lengths[_TARGET], _LINE) as line, code.loop(0, lengths[_SOURCE], _QUAD) as quad:
            line = code.least(line, code.integer("sub", lengths[_TARGET], _LINE))
            quad = code.least(quad, code.integer("sub", lengths[_SOURCE], _QUAD))
            rows = [code.address(entry(_SOURCE, line, lane), quad, _FLOAT) for lane in range(_LINE)]
            for more, vector in enumerate(code.load_across(rows)):
                code.store(code.address(entry(_TARGET, quad, more), line, _FLOAT), vector, _FLOAT)
    return Kernel(code.module(), math.prod(sizes), code.settings, 4 * _count(loops))
