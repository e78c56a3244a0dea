"""Operators whose meaning is written in `_eager/operators`, under another signature."""

__opaque__ = True
