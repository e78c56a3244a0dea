"""Tensor, Parameter and their initial values."""
