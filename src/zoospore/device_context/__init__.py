"""Questions and settings for each kind of device."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.device_context import ascend, cpu, gpu

__all__ = [
    "ascend", "cpu", "gpu",
]
# fmt: on
