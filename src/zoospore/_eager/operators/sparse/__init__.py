"""Operators on sparse data that is given in its parts."""
