"""Products of vectors, matrices and tensors."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._eager.operators.linalg import contractions, products
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive

#: How `Cross` spells "the first axis of size 3".
_FIRST_OF_THREE = -65530


class MatMul(Primitive):
    """The product of two matrices, either of which may be transposed first.

    For vectors or batches use `ops.matmul`.

    Args:
        transpose_a, transpose_b: whether to transpose the first and the second matrix.

    Inputs:
        input: a matrix of shape `(n, k)`, or `(k, n)` with `transpose_a`.
        mat2: a matrix of shape `(k, m)`, or `(m, k)` with `transpose_b`, in the dtype of `input`.

    Outputs:
        A matrix of shape `(n, m)` in that dtype. int8 gives int32 if the program has asked for Ascend.

    Examples:
        >>> x, weight = Tensor([[1.0, 2.0]]), Tensor([[10.0, 1.0], [0.0, 3.0]])
        >>> print(ops.MatMul(transpose_b=True)(x, weight))
        [[12.  6.]]
    """

    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        super().__init__()
        self.transpose_a = checks.flag(self.name, "transpose_a", transpose_a)
        self.transpose_b = checks.flag(self.name, "transpose_b", transpose_b)

    def __call__(self, input: Tensor, mat2: Tensor) -> Tensor:
        return products.transposed_mm("MatMul", input, mat2, self.transpose_a, self.transpose_b)


class BatchMatMul(Primitive):
    """The products of two batches of matrices, either of which may be transposed first.

    Args:
        transpose_a, transpose_b: whether to swap the last two axes of `x` and of `y`.

    Inputs:
        x: a Tensor of shape `(..., n, k)`, or `(..., k, n)` with `transpose_a`.
        y: a Tensor of shape `(..., k, m)`, or `(..., m, k)` with `transpose_b`, in the dtype of `x`. The
            batch axes broadcast.

    Outputs:
        A Tensor of shape `(..., n, m)` in that dtype. int8 gives int32 if the program has asked for Ascend.

    Examples:
        >>> query, key = ops.ones((2, 4, 5, 8)), ops.ones((2, 4, 7, 8))
        >>> ops.BatchMatMul(transpose_b=True)(query, key).shape
        (2, 4, 5, 7)
    """

    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        super().__init__()
        self.transpose_a = checks.flag(self.name, "transpose_a", transpose_a)
        self.transpose_b = checks.flag(self.name, "transpose_b", transpose_b)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return products.transposed_bmm("BatchMatMul", x, y, self.transpose_a, self.transpose_b)


class Dense(Primitive):
    """`input @ weight.T + bias`."""

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return products.dense(input, weight, bias)


class Einsum(Primitive):
    """Sums of products of a sequence of tensors, in Einstein's notation."""

    def __init__(self, equation: str) -> None:
        super().__init__()
        self.equation = equation

    def __call__(self, x: Sequence[Tensor]) -> Tensor:
        return products.einsum(self.equation, x)


class Ger(Primitive):
    """The outer product of two vectors."""

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return contractions.outer(x1, x2)


class Cross(Primitive):
    """The cross product along an axis, by default the first of size 3."""

    def __init__(self, dim: int = _FIRST_OF_THREE) -> None:
        super().__init__()
        self.dim = dim

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return contractions.cross(input, other, None if self.dim == _FIRST_OF_THREE else self.dim)


class Trace(Primitive):
    """The sum of a matrix's diagonal."""

    def __call__(self, input: Tensor) -> Tensor:
        return contractions.trace(input)


class TridiagonalMatMul(Primitive):
    """Multiplies `rhs` by the matrix whose three diagonals are given as rows."""

    def __call__(self, superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor) -> Tensor:
        return contractions.tridiagonal_matmul(superdiag, maindiag, subdiag, rhs)
