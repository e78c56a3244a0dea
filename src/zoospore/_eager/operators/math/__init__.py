"""Arithmetic, elementary and special functions, reductions and searches."""
