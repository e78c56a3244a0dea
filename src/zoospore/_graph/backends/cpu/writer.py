"""Writes each run of the CPU's nodes as one native call."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial

from zoospore._graph.backends.arena import Arena
from zoospore._graph.backends.base import Backend
from zoospore._graph.backends.cpu.launch import Place, Slots, Table, prepare
from zoospore._graph.backends.cpu.native import ARENA_SLOT, Rows, locator
from zoospore._graph.backends.listing import Listing
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Value


def _slots(rows: Rows, arena: Arena) -> Slots:
    slots = (ctypes.c_void_p * rows.slot_count)()
    slots[ARENA_SLOT] = arena.buffer.data_ptr()
    return slots


class NativeWriter:
    """A tensor outside the arena gets a slot, which is given its address before the first kernel needs it."""

    def __init__(self, backend: Backend, listing: Listing) -> None:
        self._backend, self._listing, self._rows = backend, listing, Rows(listing.end)
        self._places: dict[Value, Place] = {}
        self._place = locator(listing.plan, listing.start, self._places.__getitem__)
        self._slots = listing.for_each_arena(partial(_slots, self._rows))
        self._tables: list[Table] = []
        listing.on_finish.append(partial(prepare, self._tables))

    def __call__(self, nodes: Sequence[Node]) -> None:
        listing, work = self._listing, [node for node in nodes if node.op not in ops.VIEWS]
        touched = (value for node in work for value in (*node.operands, *node.outputs))
        self._publish(
            [
                owner
                for owner in dict.fromkeys(map(listing.plan.owner, touched))
                if owner.constant is None and owner not in listing.plan.offsets and owner not in self._places
            ]
        )
        for node in work:
            self._rows.add(node, self._place)
        listing.begin(work)
        if (table := self._rows.take()).cells:
            self._tables.append(table)
            runner = listing.for_each_arena(table.runner, f"{self._slots}, {listing.refer(table.sizes)}")
            listing.lines.append(f"{runner}()")
        listing.reserve(self._backend, self._rows.size)
        listing.release(nodes)

    def _publish(self, owners: Sequence[Value]) -> None:
        listing = self._listing
        for owner in owners:
            self._places[owner] = self._rows.new_slot()
            if owner not in listing.names:
                allocate = listing.for_each_arena(Arena.allocator, f"arena, {listing.refer(owner.type)}")
                listing.lines.append(f"{listing.name(owner)} = {allocate}()")
        if owners:
            store = listing.refer(struct.Struct(f"{len(owners)}P").pack_into)
            addresses = ", ".join(f"{listing.names[owner]}.data_ptr()" for owner in owners)
            first = self._places[owners[0]][0] * struct.calcsize("P")
            listing.lines.append(f"{store}({self._slots}, {first}, {addresses})")
