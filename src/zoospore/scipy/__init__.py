"""Parts of SciPy's interface, for Tensors."""

from zoospore.scipy import fft, linalg, optimize

__opaque__ = True

__all__ = ["fft", "linalg", "optimize"]
