"""What each operator means, written once, by family."""

__opaque__ = True
