"""Which code generator, if any, writes the kernels for a value."""

import enum
import importlib.util
import os
import platform
import shutil
from functools import cache

import torch

from zoospore._core.notices import warn_once
from zoospore._graph.ir.graph import Value

_DTYPES = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_DTYPES |= {torch.bfloat16, torch.float32, torch.float64}
#: Elsewhere LLVM would convert float16 through a runtime library, which need not be loaded.
_CPU_CONVERTS_FLOAT16 = torch.backends.cpu.get_cpu_capability().startswith("AVX") or platform.machine() in (
    "aarch64",
    "arm64",
)
#: The columns of a product's right operand that its kernel takes at a time.
PANEL_WIDTH = 64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16
#: From this many elements on, a copy into another order of the axes goes a square at a time.
LEAST_TRANSPOSED = 4096


class BackEnd(enum.Enum):
    LLVM = enum.auto()
    TRITON = enum.auto()


@cache
def back_end_for(device: str) -> BackEnd | None:
    if not device.startswith("cuda"):
        return BackEnd.LLVM if device == "cpu" else None
    # Triton builds its launcher with a C compiler.
    has_compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if (
        importlib.util.find_spec("triton")
        and has_compiler
        and torch.cuda.get_device_capability(device)[0] >= 8
    ):
        return BackEnd.TRITON
    warn_once("Graphs run unfused on this GPU: fusion needs Triton, a C compiler and compute capability 8.0.")
    return None


def back_end_of(value: Value) -> BackEnd | None:
    kind = value.type
    if kind.symbol or not kind.numel:
        return None
    if kind.dtype in _DTYPES or (
        kind.dtype is torch.float16 and (_CPU_CONVERTS_FLOAT16 or kind.device != "cpu")
    ):
        return back_end_for(kind.device)
    return None


def is_native(value: Value) -> bool:
    """Whether a kernel for the CPU can read or write this value."""
    return back_end_of(value) is BackEnd.LLVM


def row_limits(value: Value) -> tuple[int, int]:
    """How many rows to reduce keep the device busy; and, where there are fewer, the longest for one step."""
    return (8, 2**15) if is_native(value) else (512, 2**13)
