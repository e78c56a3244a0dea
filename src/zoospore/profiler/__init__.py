"""Where time and memory go: a table, and a trace that Perfetto and Chrome open."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.profiler._automatic import DynamicProfilerMonitor, EnvProfiler
from zoospore.profiler._marks import mstx
from zoospore.profiler._options import (
    AicoreMetrics, ExportType, HostSystem, ProfilerAction, ProfilerActivity, ProfilerLevel,
    _ExperimentalConfig, schedule,
)
from zoospore.profiler._report import analyse
from zoospore.profiler._sessions import Profiler, profile, profile as Profile, tensorboard_trace_handler

__all__ = [
    "AicoreMetrics", "DynamicProfilerMonitor", "EnvProfiler", "ExportType", "HostSystem", "Profile",
    "Profiler", "ProfilerAction", "ProfilerActivity", "ProfilerLevel", "_ExperimentalConfig", "analyse",
    "mstx", "profile", "schedule", "tensorboard_trace_handler",
]
# fmt: on
