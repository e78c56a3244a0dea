"""The graph compiler: rewrite, trace, optimise, generate code, run."""

__opaque__ = True
