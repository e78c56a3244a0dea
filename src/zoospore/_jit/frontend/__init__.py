"""Traces Python: what rewritten code calls, what guards a graph, and how values cross regions."""
