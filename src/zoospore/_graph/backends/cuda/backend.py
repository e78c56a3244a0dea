"""A CUDA GPU: fused kernels from Triton. Its libraries keep the products, convolutions and pools."""

import importlib.util
import os
import shutil

import torch

from zoospore._core.notices import warn_once
from zoospore._graph.backends.base import DTYPES, Backend
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node


class Cuda(Backend):
    def __init__(self, has_triton: bool) -> None:
        self.dtypes = DTYPES if has_triton else ()

    def generates(self, node: Node) -> bool:
        return node.op is ops.FUSED


def find(device: str) -> Cuda:
    # Triton builds its launcher with a C compiler.
    has_compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if (
        importlib.util.find_spec("triton")
        and has_compiler
        and torch.cuda.get_device_capability(device)[0] >= 8
    ):
        return Cuda(has_triton=True)
    warn_once("Graphs run unfused on this GPU: fusion needs Triton, a C compiler and compute capability 8.0.")
    return Cuda(has_triton=False)
