"""Linear algebra whose parameters have other names in `mint`."""

from zoospore._eager.operators.linalg import factorizations
from zoospore._eager.tensor.tensor import Tensor


def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Orthonormal `Q` and upper triangular `R`. `Q` is square for "complete" and empty for "r"."""
    return factorizations.qr(A, mode)
