"""What stands behind custom operators and the operators that show values."""

__opaque__ = True
