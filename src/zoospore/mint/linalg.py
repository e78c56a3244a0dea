"""Linear algebra with PyTorch's signatures."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._eager.operators.linalg.norms import norm
from zoospore._eager.operators.linalg.solvers import inverse as inv
from zoospore.mint._spellings.linalg import qr
from zoospore.mint._spellings.reductions import matrix_norm, vector_norm

__all__ = [
    "inv", "matrix_norm", "norm", "qr", "vector_norm",
]
# fmt: on
