"""Products whose parameters have other names or kinds in `ops`."""

from zoospore._eager.operators.linalg import products
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor


def bmm(input_x: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices. The batches broadcast."""
    return products.bmm(input_x, mat2)


def mv(mat: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    return products.mv(mat, vec)


def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """`beta * input + alpha * batch1 @ batch2`, for two batches of matrices."""
    return products.baddbmm(input, batch1, batch2, beta=beta, alpha=alpha)
