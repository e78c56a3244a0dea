"""Finds the loops of a MindIR file, which has only functions that end by calling each other."""

from collections.abc import Mapping
from typing import NamedTuple

from zoospore._core import nested
from zoospore._formats.records import Damaged
from zoospore.nn._graph_cell import Block, Jump, Loop, Routine, Step


class Case(NamedTuple):
    """A function and its leading arguments, chosen if `test` is true or None. No function returns them."""

    test: str | None
    function: str | None
    arguments: tuple[str, ...]


class Body(NamedTuple):
    inputs: tuple[str, ...]
    steps: list[Step]
    #: The first whose test holds gives the result.
    ends: list[Case]


def _in_order(entry: str, bodies: Mapping[str, Body]) -> list[str]:
    """Reverse postorder. A first case, which is a loop's body, stays before what follows the loop."""
    finished, seen, stack = [], {entry}, [(entry, list(bodies[entry].ends))]
    while stack:
        name, ends = stack[-1]
        if not ends:
            finished.append(name)
            stack.pop()
        elif (callee := ends.pop().function) is not None and callee not in seen:
            seen.add(callee)
            stack.append((callee, list(bodies[callee].ends)))
    return finished[::-1]


def _nested(blocks: list[Block]) -> list[Block | Loop]:
    """A loop reaches from the target of a backward jump to the jump, and to the end of any loop within."""
    lasts = {jump.place: block.place for block in blocks for jump in block.jumps if jump.place <= block.place}
    #: What follows the current block, last first: each part with its last place and its depth.
    later: list[tuple[Block | Loop, int, int]] = []
    for block in reversed(blocks):
        parts: list[Block | Loop] = [block]
        last, depth = block.place, 0
        if block.place in lasts:
            while last < lasts[block.place]:
                part, last, inner = later.pop()
                parts.append(part)
                depth = max(depth, inner)
            parts, depth = [Loop(block.place, last, parts)], depth + 1
        if depth > nested.MAX_DEPTH:
            raise Damaged("its loops are nested too deeply")
        later.append((parts[0], last, depth))
    return [part for part, _, _ in reversed(later)]


def routine(entry: str, bodies: Mapping[str, Body]) -> Routine:
    names = _in_order(entry, bodies)
    places: dict[str | None, int] = {name: at for at, name in enumerate([*names, None])}
    blocks = []
    for name in names:
        inputs, steps, ends = bodies[name]
        jumps = [Jump(test, places[callee], arguments) for test, callee, arguments in ends]
        blocks.append(Block(places[name], inputs, steps, jumps))
    return Routine(_nested(blocks), len(blocks))
