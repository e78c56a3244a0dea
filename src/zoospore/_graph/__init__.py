"""Graphs: their operators, the passes over them, and the back ends that run them."""

from zoospore._core import updates
from zoospore._core.library import set_kernel
from zoospore._core.samplers import SAMPLE
from zoospore._core.threefry import RANDOM_BITS
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph import operators
from zoospore._graph.backends import base
from zoospore._graph.backends.library import Library

__all__ = ["operators"]
__opaque__ = True


# The code generators and LLVM are a fifth of the time to import zoospore, so they load on first use.
def _cpu(device: str) -> base.Backend:
    with without_dispatch_modes():
        from zoospore._graph.backends.cpu.backend import Cpu
    return Cpu()


def _cuda(device: str) -> base.Backend:
    with without_dispatch_modes():
        from zoospore._graph.backends.cuda.backend import find
    return find(device)


base.register("cpu", _cpu)
base.register("cuda", _cuda)
base.register("library", lambda device: Library())
set_kernel(RANDOM_BITS, lambda key, shape: base.backend_for(str(key.device)).random_bits(key, shape))
set_kernel(SAMPLE, lambda key, *others: base.backend_for(str(key.device)).sample(key, *others))
updates.kernels.adam = lambda w, *others: base.backend_for(str(w.device)).adam(w, *others)
