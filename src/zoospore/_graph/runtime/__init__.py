"""Runs an optimised graph: a memory plan, and generated Python between the native calls."""
