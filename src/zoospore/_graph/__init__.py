"""Graphs: their operators, the passes over them, and the back ends that run them."""

from zoospore._core.library import set_kernel
from zoospore._core.samplers import SAMPLE
from zoospore._core.threefry import RANDOM_BITS
from zoospore._graph import operators
from zoospore._graph.backends import base
from zoospore._graph.backends.cpu.backend import Cpu
from zoospore._graph.backends.cuda import backend as cuda
from zoospore._graph.backends.library import Library

__all__ = ["operators"]
__opaque__ = True

base.register("cpu", lambda device: Cpu())
base.register("cuda", cuda.find)
base.register("library", lambda device: Library())
set_kernel(RANDOM_BITS, lambda key, shape: base.backend_for(str(key.device)).random_bits(key, shape))
set_kernel(SAMPLE, lambda key, *others: base.backend_for(str(key.device)).sample(key, *others))
