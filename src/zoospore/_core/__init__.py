"""Foundations: dtypes, devices, context, random state, the tape and the hooks that tracing uses."""

__opaque__ = True
