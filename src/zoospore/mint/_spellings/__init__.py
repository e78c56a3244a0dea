"""Operators whose meaning is written in `_eager/operators`, under PyTorch's signature."""

__opaque__ = True
