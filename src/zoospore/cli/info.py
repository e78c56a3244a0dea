"""`zoospore info`: what a bug report should say about this installation."""

import argparse
import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import torch
from llvmlite import binding as llvm

import zoospore
from zoospore._graph.backends.cpu import cache

_PACKAGES = ("torch", "numpy", "scipy", "llvmlite", "numba")
_VECTOR_FEATURES = ("sse4", "avx", "fma", "f16c", "amx", "neon", "sve")


def add_command(commands: Any) -> None:
    parser = commands.add_parser("info", help="show versions, devices, CPU features and the cache folder")
    parser.set_defaults(command=_info)


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _gpu(index: int) -> str:
    gpu = torch.cuda.get_device_properties(index)
    return f"{gpu.name} ({gpu.total_memory / 2**30:.0f} GiB, CUDA {torch.version.cuda})"


def _info(options: argparse.Namespace) -> None:
    features = sorted(name for name, present in llvm.get_host_cpu_features().items() if present)
    rows = {
        "zoospore": f"{_version('zoospore')} (the API of MindSpore {zoospore.__version__})",
        "Python": f"{platform.python_version()} on {platform.platform()}",
        **{package: _version(package) for package in _PACKAGES},
        "CPU": f"{llvm.get_host_cpu_name()}, {torch.get_num_threads()} threads",
        "CPU features": " ".join(name for name in features if name.startswith(_VECTOR_FEATURES)),
        "GPUs": ", ".join(map(_gpu, range(torch.cuda.device_count()))) or "none",
        "cache folder": cache.folder(),
    }
    for name, value in rows.items():
        print(f"{name:14}{value}")
