"""Linear algebra whose parameters have other names or shapes in `mint`."""

from zoospore._eager.operators.linalg import factorizations, products
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Operand = 1, alpha: Operand = 1
) -> Tensor:
    """`beta * input + alpha * batch1 @ batch2`. The batch of `input` may lie on several axes."""
    if isinstance(input, Tensor) and isinstance(batch1, Tensor) and input.ndim > batch1.ndim == 3:
        input = input.flatten(start_dim=0, end_dim=-3)
    return products.baddbmm(input, batch1, batch2, beta=beta, alpha=alpha)


def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Orthonormal `Q` and upper triangular `R`. `Q` is square for "complete" and empty for "r"."""
    return factorizations.qr(A, mode)
