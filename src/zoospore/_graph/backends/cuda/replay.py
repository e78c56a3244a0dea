"""Replays a segment of a program as a CUDA graph, so that its kernels cost one launch and no Python."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple
from weakref import WeakSet

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Operator, TensorType
from zoospore._graph.passes.indexing import WRITE_AT

Tensors = Sequence[torch.Tensor]
#: Recordings use one stream, so they are made one at a time.
_recording = threading.Lock()
#: A replay costs about as much as this many launches.
_LEAST_LAUNCHES = 3
#: Recordings keep their memory, so those of a segment may take only this fraction of what is free.
_FRACTION_OF_MEMORY = 1 / 4
#: The sizes of a segment that have a recording; and after how many calls of others one gives up its place.
_MOST_RECORDINGS, _IDLE_CALLS = 8, 1024
#: Library operators that never wait for the GPU, which a recording does not allow; element-wise ones aside.
_NEVER_WAITS = """
    mm addmm bmm baddbmm mv dot convolution convolution_backward cat stack flip roll repeat tril triu arange
    constant_pad_nd slice_backward select_backward slice_scatter select_scatter index_select gather embedding
    embedding_dense_backward sum mean amax amin max min argmax argmin cumsum linalg_vector_norm _to_copy
    zeros zeros_like new_zeros ones ones_like full full_like _softmax _softmax_backward_data _log_softmax
    _log_softmax_backward_data max_pool2d_with_indices max_pool2d_with_indices_backward avg_pool2d
    avg_pool2d_backward _adaptive_avg_pool2d _adaptive_avg_pool2d_backward upsample_nearest2d
    upsample_nearest2d_backward upsample_bilinear2d upsample_bilinear2d_backward native_group_norm
    native_group_norm_backward native_layer_norm native_layer_norm_backward native_batch_norm
    native_batch_norm_backward _native_batch_norm_legit_functional nll_loss_forward nll_loss_backward
    mse_loss mse_loss_backward random_bits
"""


def has_graphs(device: str) -> bool:
    return device.startswith("cuda")


def _can_replay(node: Node) -> bool:
    kinds = [value.type for value in (*node.operands, *node.outputs) if value.type]
    if len({kind.device for kind in kinds}) != 1 or not has_graphs(kinds[0].device):
        return False
    if node.op is ops.SCAN:
        return all(each.op in ops.VIEWS or _can_replay(each) for each in node.regions[0].nodes)
    if isinstance(node.op, Operator):
        return node.op in (ops.FUSED, ops.WRITE, WRITE_AT, ops.NUMBER, ops.COUNT) or isinstance(
            node.op, ops.Pointwise | ops.Reduction
        )
    name = node.op.overloadpacket.__name__
    # With a tensor as its value, `masked_fill` reads that on the host.
    return name in _NEVER_WAITS.split() or (torch.Tag.pointwise in node.op.tags and name != "masked_fill")


def segments(nodes: Sequence[Node], wanted: bool) -> Iterator[tuple[Sequence[Node], bool]]:
    """The nodes in order: runs to replay, and each of the others alone."""
    for fits, group in itertools.groupby(nodes, lambda n: wanted and (n.op in ops.VIEWS or _can_replay(n))):
        run = list(group)
        launches = sum(_LEAST_LAUNCHES if n.op is ops.SCAN else n.op not in ops.VIEWS for n in run)
        if fits and launches >= _LEAST_LAUNCHES:
            yield run, True
        else:
            yield from (([node], False) for node in run)


def free_bytes(device: str) -> int:
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + idle)


def record(
    function: Callable[..., Tensors], inputs: Tensors, device: str
) -> tuple[Callable[[], None], Tensors]:
    """Notes the launches of `function` without running them. Gives their replay, and its results."""
    graph = torch.cuda.CUDAGraph()
    # Other threads, such as those that load data, may go on using the GPU.
    with (
        _recording,
        torch.cuda.device(device),
        torch.cuda.graph(graph, stream=_side_stream(device), capture_error_mode="thread_local"),
    ):
        results = function(*inputs)
    return graph.replay, results


@cache
def _side_stream(device: str) -> torch.cuda.Stream:
    """The default stream cannot be recorded. There is one other, since cuBLAS keeps memory for each."""
    return torch.cuda.Stream(device)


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

    def admit(self, replay: Replay, device: str) -> bool:
        with _recording:
            for holder in [*self._holders]:
                if holder.recording is None or self.calls - holder.last_call > _IDLE_CALLS:
                    holder.recording = None
                    self._holders.remove(holder)
            held = sum(holder.held_bytes for holder in self._holders)
            if len(self._holders) >= _MOST_RECORDINGS:
                return False
            if fits := held + replay.held_bytes <= (held + free_bytes(device)) * _FRACTION_OF_MEMORY:
                self._holders.add(replay)
            return fits


class _Recording(NamedTuple):
    replay: Callable[[], None]
    results: Tensors
    #: By their positions among the inputs.
    buffers: dict[int, torch.Tensor]


class Replay:
    """Calls `function` until its inputs have settled, which loads its kernels, and then replays a recording.

    There is one for each set of sizes. A recording holds addresses. An input that stays where it is, as a
    Parameter does, is used there. One that has moved twice is copied into a buffer before each replay, and
    back if it is written.
    """

    def __init__(
        self,
        function: Callable[..., Tensors],
        held_bytes: int,
        device: str,
        written: Collection[int],
        handed_out: Collection[int],
        recordings: Recordings,
    ) -> None:
        self._function, self.held_bytes, self._device = function, held_bytes, device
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

    def _record(self, inputs: Tensors) -> None:
        if not self._recordings.admit(self, self._device):
            self._next_try = self.last_call + _IDLE_CALLS
            return
        buffers = {at: _buffer_for(inputs[at]) for at in self._buffered}
        placed = [buffers.get(at, x) for at, x in enumerate(inputs)]
        self.recording = _Recording(*record(self._function, placed, self._device), buffers)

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
            self._record(inputs)
        if (recording := self.recording) is None:
            return self._function(*inputs)
        for at, buffer in recording.buffers.items():
            _copy(buffer, inputs[at])
        recording.replay()
        for at, buffer in recording.buffers.items():
            if at in self._written:
                inputs[at].copy_(buffer)
        return [x.clone() if at in self._handed_out else x for at, x in enumerate(recording.results)]


def _buffer_for(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(_whole(x)).as_strided(x.shape, x.stride())


def _copy(buffer: torch.Tensor, x: torch.Tensor) -> None:
    if x.is_contiguous():
        buffer.copy_(x)
    else:
        _whole(buffer).copy_(_whole(x))
