"""Linear algebra with PyTorch's signatures."""

# fmt: off
from zoospore._kernels.norms import norm
from zoospore.mint._spellings.reductions import matrix_norm, vector_norm

__all__ = [
    "matrix_norm", "norm", "vector_norm",
]
# fmt: on
