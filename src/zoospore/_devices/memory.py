"""The figures of the device's memory pool. The CPU has no pool, so as in MindSpore its figures are zero."""

from contextlib import AbstractContextManager
from typing import Any

import torch

from zoospore._core import checks, context, devices
from zoospore._devices.streams import on_gpu

#: torch resets both peaks at once. These keep the one that was not to be reset.
_kept_peaks: dict[tuple[torch.device, str], int] = {}


def pool_of(device_target: str | None) -> torch.device | None:
    """The GPU that a target means; None for the CPU."""
    device = devices.current()
    if device_target is not None and device_target != devices.target_of(device):
        device = devices.resolve(device_target)
    return device if device.type == "cuda" else None


def figure(kind: str, moment: str, device_target: str | None = None) -> int:
    """The "allocated" or "reserved" bytes, "current" or at their "peak"."""
    if (pool := pool_of(device_target)) is None:
        return 0
    counted = int(torch.cuda.memory_stats(pool).get(f"{kind}_bytes.all.{moment}", 0))
    return max(counted, _kept_peaks.get((pool, kind), 0)) if moment == "peak" else counted


def reset_peaks(device_target: str | None, *kinds: str) -> None:
    if (pool := pool_of(device_target)) is not None:
        for kind in ("allocated", "reserved"):
            _kept_peaks[pool, kind] = 0 if kind in kinds else figure(kind, "peak", device_target)
        torch.cuda.reset_peak_memory_stats(pool)


def statistics(device_target: str | None) -> dict[str, Any]:
    reserved, allocated = (figure(kind, "current", device_target) for kind in ("reserved", "allocated"))
    return {
        "total_reserved_memory": reserved,
        "total_allocated_memory": allocated,
        "total_idle_memory": reserved - allocated,
        "total_eager_free_memory": 0,
        "max_reserved_memory": figure("reserved", "peak", device_target),
        "max_allocated_memory": figure("allocated", "peak", device_target),
    }


def summary(device_target: str | None) -> str:
    return "\n".join(f"{name:24} {size:>16,} B" for name, size in statistics(device_target).items())


def memory_allocated() -> int:
    """The bytes that tensors take."""
    return figure("allocated", "current")


def memory_reserved() -> int:
    """The bytes that the pool has taken from the device."""
    return figure("reserved", "current")


def max_memory_allocated() -> int:
    """The peak of `memory_allocated`."""
    return figure("allocated", "peak")


def max_memory_reserved() -> int:
    """The peak of `memory_reserved`."""
    return figure("reserved", "peak")


def reset_max_memory_allocated() -> None:
    """Starts that peak afresh."""
    reset_peaks(None, "allocated")


def reset_max_memory_reserved() -> None:
    """Starts that peak afresh."""
    reset_peaks(None, "reserved")


def reset_peak_memory_stats() -> None:
    """Starts both peaks afresh."""
    reset_peaks(None, "allocated", "reserved")


def memory_stats() -> dict[str, Any]:
    """All figures, by name."""
    return statistics(None)


def memory_summary() -> str:
    """All figures, as a table."""
    return summary(None)


def empty_cache() -> int:
    """Returns the pool's idle memory to the device, and says how many bytes that was."""
    before = memory_reserved()
    if on_gpu():
        torch.cuda.empty_cache()
    return before - memory_reserved()


def set_memory(
    init_size: str = "2GB",
    increase_size: str = "2GB",
    max_size: str = "1024GB",
    optimize_level: str = "O0",
    huge_page_reserve_size: str = "0GB",
) -> None:
    """Caps a GPU's pool at `max_size`. The other arguments tune MindSpore's own pool."""
    checks.gigabytes("set_memory", "init_size", init_size)
    checks.gigabytes("set_memory", "increase_size", increase_size)
    checks.gigabytes("set_memory", "huge_page_reserve_size", huge_page_reserve_size)
    most = checks.gigabytes("set_memory", "max_size", max_size) * 2**30
    level = checks.one_of("set_memory", "optimize_level", optimize_level, ("O0", "O1"))
    context.set_context(
        max_device_memory=max_size, mempool_block_size=increase_size, memory_optimize_level=level
    )
    if (pool := pool_of(None)) is not None:
        fraction = most / torch.cuda.get_device_properties(pool).total_memory
        torch.cuda.set_per_process_memory_fraction(min(fraction, 1.0), pool)


def _require_gpu(operator: str) -> None:
    if not on_gpu():
        raise RuntimeError(f"For '{operator}', the device must be a GPU: the CPU has no memory pool.")


class PluggableAllocator:
    """Two functions of a shared library that allocate and free GPU memory, with CUDA's signatures."""

    def __init__(self, path_to_so_file: str, alloc_fn_name: str, free_fn_name: str) -> None:
        _require_gpu("PluggableAllocator")
        self._allocator = torch.cuda.CUDAPluggableAllocator(path_to_so_file, alloc_fn_name, free_fn_name)

    def allocator(self) -> Any:
        """What `MemPool` takes."""
        return self._allocator.allocator()


class MemPool:
    """A pool that gets its memory from `allocator`."""

    def __init__(self, allocator: Any) -> None:
        _require_gpu("MemPool")
        native = allocator.allocator() if isinstance(allocator, PluggableAllocator) else allocator
        self._pool = torch.cuda.MemPool(native)


def use_mem_pool(pool: MemPool) -> AbstractContextManager[None]:
    """A `with` block whose tensors lie in `pool`."""
    return torch.cuda.use_mem_pool(pool._pool, devices.current())
