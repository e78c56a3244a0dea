"""Passes that find a computation among the library's operators, with its gradient, and replace the whole."""
