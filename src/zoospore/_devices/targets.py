"""`hal`: questions about a kind of device, by default the current one."""

from typing import Any

import torch

from zoospore._core import checks, devices
from zoospore._devices import memory


def _target(operator: str, device_target: str | None) -> str:
    if device_target is None:
        return devices.target_of(devices.current())
    return checks.one_of(operator, "device_target", device_target, ("CPU", "GPU", "Ascend"))


def device_count(device_target: str | None = None) -> int:
    """How many devices of this kind there are. All cores make one CPU."""
    target = _target("device_count", device_target)
    return torch.cuda.device_count() if target == "GPU" else int(target == "CPU")


def is_available(device_target: str) -> bool:
    """Whether there is such a device."""
    return device_count(device_target) > 0


def is_initialized(device_target: str) -> bool:
    """Whether such a device is ready for work."""
    target = _target("is_initialized", device_target)
    return bool(torch.cuda.is_initialized()) if target == "GPU" else target == "CPU"


def get_device_properties(device_id: int, device_target: str | None = None) -> Any:
    """A GPU's `name`, `major`, `minor`, `total_memory` and so on; None for the CPU."""
    count = device_count(target := _target("get_device_properties", device_target))
    if checks.integer("get_device_properties", "device_id", device_id, 0) >= count:
        raise ValueError(f"'device_id' is {device_id}, but there are {count} devices of kind {target}.")
    return torch.cuda.get_device_properties(device_id) if target == "GPU" else None


def get_device_name(device_id: int, device_target: str | None = None) -> str:
    """The model of a GPU, or "CPU"."""
    properties = get_device_properties(device_id, device_target)
    return "CPU" if properties is None else str(properties.name)


def get_device_capability(device_id: int, device_target: str | None = None) -> tuple[int, int] | None:
    """A GPU's compute capability; None for the CPU."""
    properties = get_device_properties(device_id, device_target)
    return None if properties is None else (properties.major, properties.minor)


def get_arch_list(device_target: str | None = None) -> list[str] | None:
    """The GPU architectures that the kernels were built for; None for another kind of device."""
    return torch.cuda.get_arch_list() if _target("get_arch_list", device_target) == "GPU" else None


def memory_allocated(device_target: str | None = None) -> int:
    """The bytes that tensors take."""
    return memory.figure("allocated", "current", device_target)


def memory_reserved(device_target: str | None = None) -> int:
    """The bytes that the pool has taken from the device."""
    return memory.figure("reserved", "current", device_target)


def max_memory_allocated(device_target: str | None = None) -> int:
    """The peak of `memory_allocated`."""
    return memory.figure("allocated", "peak", device_target)


def max_memory_reserved(device_target: str | None = None) -> int:
    """The peak of `memory_reserved`."""
    return memory.figure("reserved", "peak", device_target)


def reset_max_memory_allocated(device_target: str | None = None) -> None:
    """Starts that peak afresh."""
    memory.reset_peaks(device_target, "allocated")


def reset_max_memory_reserved(device_target: str | None = None) -> None:
    """Starts that peak afresh."""
    memory.reset_peaks(device_target, "reserved")


def reset_peak_memory_stats(device_target: str | None = None) -> None:
    """Starts both peaks afresh."""
    memory.reset_peaks(device_target, "allocated", "reserved")


def memory_stats(device_target: str | None = None) -> dict[str, Any]:
    """All figures of the memory pool, by name."""
    return memory.statistics(device_target)


def memory_summary(device_target: str | None = None) -> str:
    """All figures of the memory pool, as a table."""
    return memory.summary(device_target)
