"""Graphs: their operators, the passes over them, and the back ends that run them."""

__opaque__ = True
