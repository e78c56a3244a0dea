"""Hands a kernel's source to Triton, which compiles it on first use and keeps it on disk."""

import hashlib
import linecache
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import torch

from zoospore._graph.ir.graph import TensorType

#: No contracted products and no flushed subnormals, so results are those of eager mode.
OPTIONS = {"enable_fp_fusion": False, "enable_reflect_ftz": False}


class Launch(NamedTuple):
    """The function `kernel` in the source takes a node's operands, its results, and then `numbers`."""

    source: str
    numbers: Sequence[int]
    programs: int
    warps: int
    #: How many iterations of a loop over products load at once.
    stages: int = 3
    #: If the function takes the tensors in another order, their positions.
    order: Sequence[int] | None = None

    def launch(self) -> "Launch":
        return self


class Launchable(Protocol):
    """A tuple, so that its symbolic numbers are replaced by a call's before it is asked."""

    def launch(self) -> Launch: ...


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


def launcher(made: Launchable, kinds: Sequence[TensorType], device: str) -> Callable[..., list[torch.Tensor]]:
    """A function from the operands of a node to its results, which have these types."""
    source, numbers, programs, warps, stages, order = made.launch()
    launch, index = function_of(source)[(programs,)], torch.device(device).index

    def run(*operands: torch.Tensor) -> list[torch.Tensor]:
        results = [torch.empty_strided(k.shape, k.strides, dtype=k.dtype, device=device) for k in kinds]
        tensors = [*operands, *results]
        given = tensors if order is None else [tensors[at] for at in order]
        # Triton launches on the current device, wherever the tensors lie.
        with torch.cuda.device(-1 if index is None else index):
            launch(*given, *numbers, num_warps=warps, num_stages=stages, **OPTIONS)
        return results

    return run
