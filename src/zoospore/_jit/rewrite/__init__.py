"""Rewrites a Python function so that a tracer sees its reads, writes, calls and control flow.

The result calls a *runtime* object, bound to the name `RUNTIME`. On ordinary values the runtime does just
what Python would. File names and line numbers are kept.
"""

from zoospore._jit.rewrite.functions import is_rewritten, rewrite
from zoospore._jit.rewrite.jumps import RETURNED
from zoospore._jit.rewrite.source import nested_code

__all__ = ["RETURNED", "is_rewritten", "nested_code", "rewrite"]
