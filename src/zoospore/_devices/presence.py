"""Which devices there are, as `device_context` asks it."""

from zoospore._devices.targets import device_count


def cpu_count() -> int:
    """One: all cores make one device."""
    return device_count("CPU")


def gpu_count() -> int:
    """How many GPUs this process can see."""
    return device_count("GPU")


def ascend_count() -> int:
    """Zero: zoospore does not drive Ascend."""
    return device_count("Ascend")


def has_cpu() -> bool:
    """Always true."""
    return cpu_count() > 0


def has_gpu() -> bool:
    """Whether this process can see a GPU."""
    return gpu_count() > 0


def has_ascend() -> bool:
    """Always false."""
    return ascend_count() > 0
