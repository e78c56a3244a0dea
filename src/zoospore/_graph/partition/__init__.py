"""Turns the graph of a whole model into the part that one rank runs."""
