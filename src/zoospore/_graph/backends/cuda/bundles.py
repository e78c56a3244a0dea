"""Launches several kernels that have the same code as one, such as the updates of all weights.

Each takes a range of the programs. A program picks its kernel's tensors, and then runs the common code.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

from zoospore._graph.backends.cuda.kernel import Kernel, power_above, source_of
from zoospore._graph.backends.cuda.launch import Launch
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Value
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import written_by
from zoospore._graph.sizes.assumptions import is_symbolic

#: Picking among more would cost about as many instructions as an update has.
MOST_MEMBERS = 16
#: A kernel over more elements takes so long that its launch does not count.
_MOST_ELEMENTS = 2**25


def key_of(node: Node, made: Kernel) -> Hashable | None:
    """The code serves blocks of any height."""
    if is_symbolic(made) or made.numbers[0] * made.width > _MOST_ELEMENTS:
        return None
    kinds = tuple((value.type.dtype, value.type.device) for value in (*node.operands, *node.outputs))
    return made.lines, kinds, made.width


def _changed_by(node: Node) -> set[Value]:
    return {*node.outputs, *map(base_of, written_by(node))}


def runs(nodes: Sequence[Node], key: Callable[[Node], Hashable | None]) -> Iterator[list[Node]]:
    """The nodes in order, cut so that each run is one launch. A view goes with the node before it."""
    run, members, kind, read, changed = list[Node](), 0, None, set[Value](), set[Value]()
    for node in nodes:
        if node.op not in ops.VIEWS:
            reads, changes = set(map(base_of, node.operands)), _changed_by(node)
            is_alike = (own := key(node)) is not None and own == kind and members < MOST_MEMBERS
            if not (is_alike and changed.isdisjoint(reads) and read.isdisjoint(changes)):
                yield run
                run, members, kind, read, changed = [], 0, own, set(), set()
            members, read, changed = members + 1, read | reads, changed | changes
        run.append(node)
    yield run


def bundled(nodes: Sequence[Node], kernels: Sequence[Kernel]) -> tuple[list[Value], Launch]:
    """The operands, and a launch that gives the results of all the nodes in order."""
    operands = list(dict.fromkeys(value for node in nodes for value in node.operands))
    position = {value: at for at, value in enumerate([*operands, *(v for n in nodes for v in n.outputs)])}
    tallest = max(kernels, key=lambda made: made.height)
    rows = [made.numbers[0] for made in kernels]
    starts = [0, *itertools.accumulate(ceiling(count, tallest.height) for count in rows)]
    # Members without programs fill it up to a power of two, so that Triton compiles few variants.
    slots = [min(at, len(nodes) - 1) for at in range(power_above(len(nodes)))]
    tensors = [[*nodes[member].operands, *nodes[member].outputs] for member in slots]
    names, order, picked = list[str](), list[int](), ["rows", "start"]
    for at, column in enumerate(zip(*tensors, strict=True)):
        is_shared = len(set(column)) == 1
        names += [f"t{at}", *(f"t{at}_{slot}" for slot in range(1, 1 if is_shared else len(slots)))]
        order += [position[value] for value in column[: 1 if is_shared else None]]
        picked += [] if is_shared else [f"t{at}"]
    lines, numbers = ["program = tl.program_id(0)", "start = program * 0"], [rows[0]]
    names.append("rows")
    for slot, member in enumerate(slots[1:], 1):
        names += [f"rows_{slot}", f"start_{slot}"]
        numbers += [rows[member], starts[min(slot, len(nodes))]]
        lines += [f"{name} = tl.where(program >= start_{slot}, {name}_{slot}, {name})" for name in picked]
    source = source_of(names, [*lines, "program = program - start", *tallest.lines])
    source = source.format(height=tallest.height, width=tallest.width)
    return operands, Launch(source, numbers, starts[-1], tallest.warps_for(starts[-1]), order=order)
