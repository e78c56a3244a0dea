"""From Python to a graph: rewriting, tracing, guards and the cache of compiled functions."""

__opaque__ = True
