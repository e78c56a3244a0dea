"""The CPU."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.presence import cpu_count as device_count, has_cpu as is_available
from zoospore._devices.tuning import threads_num
from zoospore.device_context.cpu import op_tuning

__all__ = [
    "device_count", "is_available", "op_tuning", "threads_num",
]
# fmt: on
