"""Streams, events, memory and properties of the devices."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.memory import empty_cache
from zoospore._devices.streams import (
    Event, Stream, StreamCtx, communication_stream, current_stream, default_stream, set_cur_stream,
    synchronize,
)
from zoospore._devices.targets import (
    device_count, get_arch_list, get_device_capability, get_device_name, get_device_properties, is_available,
    is_initialized, max_memory_allocated, max_memory_reserved, memory_allocated, memory_reserved,
    memory_stats, memory_summary, reset_max_memory_allocated, reset_max_memory_reserved,
    reset_peak_memory_stats,
)

__all__ = [
    "Event", "Stream", "StreamCtx", "communication_stream", "current_stream", "default_stream",
    "device_count", "empty_cache", "get_arch_list", "get_device_capability", "get_device_name",
    "get_device_properties", "is_available", "is_initialized", "max_memory_allocated", "max_memory_reserved",
    "memory_allocated", "memory_reserved", "memory_stats", "memory_summary", "reset_max_memory_allocated",
    "reset_max_memory_reserved", "reset_peak_memory_stats", "set_cur_stream", "synchronize",
]
# fmt: on
