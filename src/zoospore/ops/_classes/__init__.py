"""Operators in class form. Each forwards to the function that holds its meaning."""
