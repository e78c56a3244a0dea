"""Eager mode: what each operator means, the Tensor, and gradients from the tape."""

__opaque__ = True
