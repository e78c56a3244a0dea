"""Operators that a graph keeps as one node, so that a back end can give them a kernel of their own."""
