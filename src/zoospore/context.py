"""Process-wide settings."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._core.context import (
    COMPATIBLE, DEBUG, GRAPH_MODE, LAX, PYNATIVE_MODE, RELEASE, STRICT, get_context, get_jit_config,
    set_context,
)
from zoospore._distributed.settings import (
    ParallelMode, get_auto_parallel_context, get_ps_context, reset_auto_parallel_context, reset_ps_context,
    set_auto_parallel_context, set_ps_context,
)

__all__ = [
    "COMPATIBLE", "DEBUG", "GRAPH_MODE", "LAX", "PYNATIVE_MODE", "ParallelMode", "RELEASE", "STRICT",
    "get_auto_parallel_context", "get_context", "get_jit_config", "get_ps_context",
    "reset_auto_parallel_context", "reset_ps_context", "set_auto_parallel_context", "set_context",
    "set_ps_context",
]
# fmt: on
