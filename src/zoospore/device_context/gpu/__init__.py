"""NVIDIA GPUs."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.presence import gpu_count as device_count, has_gpu as is_available
from zoospore.device_context.gpu import op_precision, op_tuning

__all__ = [
    "device_count", "is_available", "op_precision", "op_tuning",
]
# fmt: on
