"""Records launches as a CUDA graph. This is all of recording that needs a GPU."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Protocol

import torch

from zoospore._core.collector import collector_paused
from zoospore._core.torch_private import clear_cublas_workspaces, stop_allocating_to_pool

Tensors = Sequence[torch.Tensor]
#: Recordings use one stream, so they are made one at a time.
_capturing = threading.Lock()
#: Failed captures. The allocator of pinned memory still points at the graph, and refuses the pool for good.
_spoiled: list[tuple[tuple[int, int], torch.cuda.CUDAGraph]] = []


class Launches(Protocol):
    def replay(self) -> None: ...


def has_graphs(device: str) -> bool:
    return device.startswith("cuda")


def current_stream(device: str) -> Hashable:
    return torch.cuda.current_stream(device)


def free_bytes(device: str) -> int:
    """A recording cannot use what the allocator has cached, so that is given back first."""
    with _capturing:
        torch.cuda.empty_cache()
    return int(torch.cuda.mem_get_info(device)[0])


@cache
def _side_stream(device: str) -> torch.cuda.Stream:
    """The default stream cannot be recorded. Memory is reused within one stream, so there is one other."""
    return torch.cuda.Stream(device)


def _end(graph: torch.cuda.CUDAGraph, pool: tuple[int, int]) -> None:
    """If CUDA has called the capture off, torch may leave its allocator and its generator recording."""
    try:
        graph.capture_end()
    except RuntimeError:
        _spoiled.append((pool, graph))
        stop_allocating_to_pool(index := torch.cuda.current_device(), pool)
        generator = torch.cuda.default_generators[index]
        generator.graphsafe_set_state(generator.clone_state())
        raise


def can_join(launches: Launches) -> bool:
    """Whether another recording can be made in the same pool."""
    return not any(
        isinstance(launches, torch.cuda.CUDAGraph) and launches.pool() == pool for pool, _ in _spoiled
    )


def record(
    function: Callable[..., Tensors], inputs: Tensors, device: str, beside: Launches | None
) -> tuple[Launches, Tensors]:
    """Notes the launches of `function` without running them, in the memory pool of `beside` or a new one."""
    graph = torch.cuda.CUDAGraph()
    pool = beside.pool() if isinstance(beside, torch.cuda.CUDAGraph) else torch.cuda.graph_pool_handle()
    # The collector could destroy another graph, which would spoil this one.
    with _capturing, collector_paused(), torch.cuda.device(device):
        torch.cuda.synchronize()
        # cuBLAS keeps a workspace for each stream, which torch frees with any graph of that stream. Without
        # one beforehand, it is a temporary of this recording, and lasts as long as the pool.
        clear_cublas_workspaces()
        with torch.cuda.stream(_side_stream(device)):
            # Other threads, such as those that load data, may go on using the GPU.
            graph.capture_begin(pool=pool, capture_error_mode="thread_local")
            try:
                results = function(*inputs)
            finally:
                try:
                    _end(graph, pool)
                finally:
                    clear_cublas_workspaces()
    return graph, results
