"""Runs a function that cannot be compiled whole: the statements that break run eagerly, between graphs."""
