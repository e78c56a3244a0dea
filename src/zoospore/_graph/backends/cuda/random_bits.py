"""Random bits outside a graph: one Triton kernel for any size."""

from collections.abc import Sequence

import torch

from zoospore._graph.backends.cuda import launch, primitives
from zoospore._graph.ir.loops import ceiling

_BLOCK, _WARPS = 1024, 4
_SOURCE = f"""{primitives.THREEFRY}
@triton.jit
def kernel(key, bits, count):
    x = tl.program_id(0).to(tl.int64) * {_BLOCK} + tl.arange(0, {_BLOCK})
    tl.store(bits + x, threefry(tl.load(key + x * 0), x), x < count)
"""


def run(key: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    bits = key.new_empty(shape, dtype=torch.int32)
    if count := bits.numel():
        with torch.cuda.device(key.get_device()):
            launch.function_of(_SOURCE)[(ceiling(count, _BLOCK),)](key, bits, count, num_warps=_WARPS)
    return bits
