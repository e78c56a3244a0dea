"""Operators whose meaning is written in `_kernels`, under another signature."""

__opaque__ = True
