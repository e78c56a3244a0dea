"""Checks that the installation works, and gives memory back."""

import gc
from importlib.metadata import version

import torch

from zoospore._core import devices, heap
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.jit import jit


def run_check() -> None:
    """Compiles and runs a small function on the current device, and says so."""
    total = jit(lambda x: (x * 2 + 1).sum(), fullgraph=True)(Tensor([1.0, 2.0, 3.0])).item()
    if total != 15:
        raise RuntimeError(f"A compiled function gave {total} where 15 is right.")
    target = devices.get_current_device().device_target
    print(f"zoospore {version('zoospore')} computes correctly on the {target}.")


def ms_memory_recycle() -> None:
    """Frees unused networks with their graphs, and the memory that was kept for them."""
    gc.collect()
    heap.give_back_freed_memory()
    torch.cuda.empty_cache()
