"""Ascend, which is never present. Its settings are accepted."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.presence import ascend_count as device_count, has_ascend as is_available
from zoospore.device_context.ascend import op_debug, op_precision, op_tuning

__all__ = [
    "device_count", "is_available", "op_debug", "op_precision", "op_tuning",
]
# fmt: on
