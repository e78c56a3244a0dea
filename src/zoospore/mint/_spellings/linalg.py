"""Linear algebra whose parameters have other names or shapes in `mint`."""

from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._eager.operators.linalg import factorizations, products
from zoospore._eager.operators.math import complexes
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import writes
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


def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """Overwrites `input` with `beta * input + alpha * outer(vec1, vec2)`."""
    return writes.store("addr_", input, products.addr(input, vec1, vec2, beta=beta, alpha=alpha))


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of two vectors, of which the first is conjugated."""
    x, y = unwrap("vdot", input), unwrap("vdot", other, "other")
    checks.same_dtype("vdot", x, y)
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"For 'vdot', expected two vectors of one length, but got {input.shape} and {other.shape}."
        )
    return products.matmul(complexes.conj(input) if x.is_complex() else input, other)
