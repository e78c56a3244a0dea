"""Replays a segment of a program as a CUDA graph, so that its kernels cost one launch and no Python."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakSet

import torch

from zoospore._core.notices import warn_once
from zoospore._graph.backends.cuda import capture
from zoospore._graph.backends.cuda.capture import Launches, Tensors
from zoospore._graph.ir.graph import TensorType

#: So many sizes of a segment may have a recording. More do while their peaks add up to few bytes, since in
#: the worst case none finds room in the memory of the others.
_RECORDINGS, _MOST_RECORDINGS, _FEW_BYTES = 8, 256, 2**30
#: After so many calls of other sizes, a recording gives up its place.
_IDLE_CALLS = 1024
#: A segment that leaves later ones more than this share of its memory does not copy it.
_MOST_COPIED = 1 / 8
#: From a replay until its results are copied, no other may run: it could overwrite them.
_replaying = threading.RLock()


class Footprint(NamedTuple):
    """A segment's bytes."""

    peak: int
    results: int
    #: Of the results, those that only later nodes of the program need.
    passed_on: int

    @property
    def shares_pool(self) -> bool:
        return self.passed_on <= max(self.peak * _MOST_COPIED, 2**12)


@dataclass(eq=False)
class _Recording:
    launches: Launches
    results: Tensors
    #: By their positions among the inputs.
    buffers: dict[int, torch.Tensor]
    stream: Hashable
    peak_bytes: int


#: The recordings that share a pool. They are replayed on one stream, and so never run side by side.
_pools: dict[Hashable, WeakSet[_Recording]] = {}


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    """All the memory from a tensor's first element to its last, which can be copied whatever its strides."""
    return tensor.as_strided([TensorType.of(tensor).span // tensor.itemsize], [1])


class Recordings:
    """Which of a segment's sizes have a recording.

    The first to repeat keep theirs while they are in use: taking turns would cost more than the launches.
    """

    def __init__(self) -> None:
        self.calls = 0
        self._holders: WeakSet[Replay] = WeakSet()

    def admit(self, replay: Replay) -> bool:
        for holder in [*self._holders]:
            if holder.recording is None or self.calls - holder.last_call > _IDLE_CALLS:
                holder.recording = None
                self._holders.remove(holder)
        are_small = sum(each.footprint.peak for each in (*self._holders, replay)) <= _FEW_BYTES
        if has_room := len(self._holders) < (_MOST_RECORDINGS if are_small else _RECORDINGS):
            self._holders.add(replay)
        return has_room


class Replay:
    """Calls `function` until its inputs have settled, which loads its kernels, and then replays a recording.

    There is one for each set of sizes. A recording holds addresses. An input that stays where it is, as a
    Parameter does, is used there. One that has moved twice is copied into a buffer before each replay, and
    back if it is written.

    Recordings share one pool, in which each may overwrite the results of another, so results are copied at
    once. A segment that passes much on, such as a forward pass, has a pool of its own instead.
    """

    def __init__(
        self,
        function: Callable[..., Tensors],
        footprint: tuple[int, int, int],
        device: str,
        written: Collection[int],
        handed_out: Collection[int],
        recordings: Recordings,
    ) -> None:
        self._function, self.footprint, self._device = function, Footprint(*footprint), device
        self._shares_pool = self.footprint.shares_pool
        self._written, self._handed_out, self._recordings = written, handed_out, recordings
        self._addresses: list[int] | None = None
        self._moved: set[int] = set()
        self._buffered: set[int] = set()
        self.recording: _Recording | None = None
        #: Counted among the segment's calls: its last one, and the first at which it may ask for a recording.
        self.last_call = self._next_try = 0

    def _note_moves(self, addresses: list[int]) -> None:
        for at, before in enumerate(self._addresses or ()):
            if addresses[at] != before and at in self._moved:
                addresses[at] = 0
                self._buffered.add(at)
            elif addresses[at] != before:
                self._moved.add(at)
        self._addresses, self.recording = addresses, None

    def _fits(self, inputs: Tensors, neighbours: Collection[_Recording]) -> bool:
        """A recording keeps its memory, so there must be room left for a call of other sizes."""
        peak, results, _ = self.footprint
        growth = max(peak - max((each.peak_bytes for each in neighbours), default=0), results)
        buffers = sum(TensorType.of(inputs[at]).span for at in self._buffered)
        return growth + buffers + peak <= capture.free_bytes(self._device)

    def _recorded(self, inputs: Tensors) -> _Recording | None:
        stream = capture.current_stream(self._device)
        pool = _pools.setdefault(stream, WeakSet()) if self._shares_pool else WeakSet()
        # A pool ends with its last graph, so these are held until the new one has joined them.
        neighbours = [each for each in pool if capture.can_join(each.launches)]
        if not (self._recordings.admit(self) and self._fits(inputs, neighbours)):
            return None
        try:
            buffers = {at: _copied(inputs[at]) for at in self._buffered}
            placed = [buffers.get(at, x) for at, x in enumerate(inputs)]
            beside = neighbours[0].launches if neighbours else None
            launches, results = capture.record(self._function, placed, self._device, beside)
        except torch.OutOfMemoryError:
            return None
        except Exception as error:
            # Nothing has run, and a fault of the segment's own will show when it does.
            warn_once(f"A part of a graph could not be recorded, and is launched kernel by kernel: {error}")
            return None
        pool.add(recording := _Recording(launches, results, buffers, stream, self.footprint.peak))
        return recording

    def __call__(self, *inputs: torch.Tensor) -> Tensors:
        self._recordings.calls = self.last_call = self._recordings.calls + 1
        if self.last_call < self._next_try:
            return self._function(*inputs)
        addresses = [x.data_ptr() for x in inputs]
        for at in self._buffered:
            addresses[at] = 0
        if addresses != self._addresses:
            self._note_moves(addresses)
        elif self.recording is None:
            with _replaying:
                self.recording = self._recorded(inputs)
            if self.recording is None:
                self._next_try = self.last_call + _IDLE_CALLS
        recording = self.recording
        if recording is None or recording.stream != capture.current_stream(self._device):
            return self._function(*inputs)
        with _replaying:
            return self._replay(recording, inputs)

    def _replay(self, recording: _Recording, inputs: Tensors) -> Tensors:
        for at, buffer in recording.buffers.items():
            _copy(buffer, inputs[at])
        recording.launches.replay()
        for at, buffer in recording.buffers.items():
            if at in self._written:
                inputs[at].copy_(buffer)
        return [
            _copied(x) if self._shares_pool or at in self._handed_out else x
            for at, x in enumerate(recording.results)
        ]


def _copied(x: torch.Tensor) -> torch.Tensor:
    """With the same strides."""
    return _copy(torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device), x)


def _copy(buffer: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    if x.is_contiguous():
        return buffer.copy_(x)
    _whole(buffer).copy_(_whole(x))
    return buffer
