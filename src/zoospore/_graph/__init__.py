"""Graphs: their operators, the passes over them, and the back ends that run them."""

from zoospore._graph.backends import base
from zoospore._graph.backends.cpu.backend import Cpu
from zoospore._graph.backends.cuda import backend as cuda
from zoospore._graph.backends.library import Library

__opaque__ = True

base.register("cpu", lambda device: Cpu())
base.register("cuda", cuda.find)
base.register("library", lambda device: Library())
