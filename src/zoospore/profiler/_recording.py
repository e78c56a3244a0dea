"""Collects spans through Python's own profiling hook, so no operator pays for a profiler that is off."""

import bisect
import os
import sys
import threading
import time
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import torch

from zoospore._core import devices
from zoospore._core.holder import Holder
from zoospore._core.notices import warn_once
from zoospore._core.torch_private import differentiated_tape_position, next_tape_position
from zoospore._graph.backends import timing
from zoospore.profiler._frames import BACKWARD, Kind, is_public, kind_of, public_name
from zoospore.profiler._options import _ExperimentalConfig

MOST_SPANS = 1_000_000
#: Asking for the memory in use costs more than a small operator does.
_SAMPLING_NANOSECONDS = 2_000_000
#: The recordings that are switched on. Only the last one listens.
running: list["Recording"] = []


class Span(NamedTuple):
    name: str
    category: str
    start: int
    end: int
    thread: int
    details: dict[str, Any]


class _Call(NamedTuple):
    frame: FrameType
    kind: Kind
    name: str
    details: dict[str, Any]
    start: int


def _bytes(result: Any) -> int:
    if isinstance(result, tuple | list):
        return sum(map(_bytes, result))
    payload = getattr(result, "_data", None) if isinstance(result, Holder) else result
    return payload.nbytes if isinstance(payload, torch.Tensor) and payload.layout is torch.strided else 0


def memory_in_use() -> int:
    """The bytes of the GPU's tensors, or those that this process keeps resident; 0 if that is not known."""
    if devices.current().type == "cuda":
        return torch.cuda.memory_allocated(devices.current())
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


class Recording:
    """Operators, Cells and the like are seen in the thread that switches it on."""

    def __init__(
        self, with_stack: bool, shapes: bool, memory: bool, synchronise: bool, config: _ExperimentalConfig
    ) -> None:
        self.spans: list[Span] = []
        self.config = config
        self._with_stack, self._shapes, self._memory, self._synchronise = (
            with_stack,
            shapes,
            memory,
            synchronise,
        )
        self._calls: list[_Call] = []
        self._in_leaf, self._next_sample = False, 0
        self._displaced: Any = None
        #: Where on the tape each operator began and ended, so that its gradient can be named after it.
        self._tape_positions: list[int] = []
        self._tape_names: list[str] = []
        self._gradient_hooks: list[Any] = []

    def now(self) -> int:
        if self._synchronise and devices.current().type == "cuda":
            torch.cuda.synchronize(devices.current())
        return time.perf_counter_ns()

    def name_of(self, operator: str, cell: str) -> str:
        return public_name(operator, cell)

    def note(self, name: str, category: str, start: int, details: dict[str, Any]) -> None:
        """Takes a span that ends now."""
        end = self.now()
        if len(self.spans) >= MOST_SPANS:
            warn_once(f"The profile holds {MOST_SPANS:,} spans and takes no more. Use a schedule.")
            return
        if self._memory and end >= self._next_sample:
            self._next_sample = end + _SAMPLING_NANOSECONDS
            details = details | {"bytes in use": memory_in_use()}
        self.spans.append(Span(name, category, start, end, threading.get_native_id(), details))

    def switch_on(self) -> None:
        if self not in running:
            self._displaced = running[0]._displaced if running else sys.getprofile()
            running.append(self)
            self._hand_over()

    def switch_off(self) -> None:
        if self in running:
            running.remove(self)
            self._hand_over()

    def _hand_over(self) -> None:
        sys.setprofile(None)
        for recording in (self, *running):
            while recording._calls:
                recording._leave(None)
        timing.listener = running[-1] if running else None
        # A profiler written in C, such as cProfile, cannot be put back this way.
        displaced = self._displaced if callable(self._displaced) else None
        sys.setprofile(running[-1]._on_event if running else displaced)

    def _on_event(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "return":
            if self._calls and self._calls[-1].frame is frame:
                self._leave(result)
        elif event == "call" and not self._in_leaf and (kind := kind_of(frame, self._with_stack)):
            self._enter(frame, kind)

    def _enter(self, frame: FrameType, kind: Kind) -> None:
        name, details = kind.name(frame), {}
        if kind is BACKWARD:
            self._time_gradients(frame.f_locals["outputs"])
        elif kind.category == "operator":
            name = public_name(name, self._calls[-1].name if self._calls else "")
            self._mark_tape(name)
            if self._shapes:
                payloads = [getattr(each, "_data", None) for each in frame.f_locals.values()]
                details["shapes"] = [list(each.shape) for each in payloads if isinstance(each, torch.Tensor)]
        self._in_leaf = kind.is_leaf
        self._calls.append(_Call(frame, kind, name, details, self.now()))

    def _leave(self, result: Any) -> None:
        _, kind, name, details, start = self._calls.pop()
        if kind.category in ("operator", "collective", "data"):
            details["bytes"] = _bytes(result)
        # The kernels' modules also have helpers that only check or work out an argument.
        if kind.category != "operator" or details["bytes"] or is_public(name):
            self.note(name, kind.category, start, details)
        self._in_leaf = False
        self._mark_tape("")
        while kind is BACKWARD and self._gradient_hooks:
            self._gradient_hooks.pop().remove()

    def _mark_tape(self, name: str) -> None:
        position = next_tape_position()
        if self._tape_positions and self._tape_positions[-1] == position:
            self._tape_names[-1] = name
        elif len(self._tape_names) < MOST_SPANS:
            self._tape_positions.append(position)
            self._tape_names.append(name)

    def _time_gradients(self, outputs: Any) -> None:
        """The backward pass runs outside Python, so each step of the tape is given hooks."""
        starts: list[int] = []

        def before(_: Any) -> None:
            starts.append(self.now())

        def after(gradients: Any, _: Any) -> None:
            at = bisect.bisect(self._tape_positions, differentiated_tape_position() or 0) - 1
            name = (self._tape_names[at] if at >= 0 else "") or "other"
            self.note(f"{name} gradient", "operator", starts.pop(), {"bytes": _bytes(gradients)})

        waiting, seen = [output.grad_fn for output in outputs], set()
        while waiting:
            node = waiting.pop()
            if node is not None and node not in seen and node.next_functions:
                seen.add(node)
                self._gradient_hooks += [node.register_prehook(before), node.register_hook(after)]
                waiting += [following for following, _ in node.next_functions]
