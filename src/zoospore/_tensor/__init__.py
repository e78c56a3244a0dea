"""Tensor, Parameter and their initial values."""

__opaque__ = True
