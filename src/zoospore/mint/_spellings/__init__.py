"""Operators whose meaning is written in `_kernels`, under PyTorch's signature."""

__opaque__ = True
