"""Hands a kernel's source to Triton, which compiles it on first use and keeps it on disk."""

import hashlib
import linecache
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from zoospore._graph.backends.cuda.kernel import Kernel
from zoospore._graph.ir.graph import TensorType

#: No contracted products and no flushed subnormals, so results are those of eager mode.
OPTIONS = {"enable_fp_fusion": False, "enable_reflect_ftz": False}


@cache
def function_of(source: str) -> Any:
    import triton
    from triton.language.extra import libdevice

    # Triton reads a function's source, as `inspect` does.
    name = f"<zoospore kernel {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    scope = {"__name__": __name__, "triton": triton, "tl": triton.language, "libdevice": libdevice}
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def launcher(made: Kernel, kinds: Sequence[TensorType], device: str) -> Callable[..., list[torch.Tensor]]:
    """A function from the operands of a fused node to its results, which have these types."""
    launch, warps = function_of(made.source)[(made.programs,)], made.warps
    index = torch.device(device).index

    def run(*operands: torch.Tensor) -> list[torch.Tensor]:
        results = [torch.empty_strided(k.shape, k.strides, dtype=k.dtype, device=device) for k in kinds]
        # Triton launches on the current device, wherever the tensors lie.
        with torch.cuda.device(-1 if index is None else index):
            launch(*operands, *results, *made.numbers, num_warps=warps, **OPTIONS)
        return results

    return run
