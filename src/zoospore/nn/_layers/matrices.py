"""Products, inverses and determinants as layers."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.linalg import matrix_functions, products, solvers
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.basic import weight_for


class BiDense(Cell):
    """`input1 @ weight[k] @ input2 + bias[k]` for each output channel `k`."""

    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        checks.flag("BiDense", "has_bias", has_bias)
        shape = checks.integers("BiDense", "the channels", (out_channels, in1_channels, in2_channels), 1)
        self.out_channels, self.in1_channels, self.in2_channels = shape
        self.has_bias = has_bias
        self.weight = weight_for("weight", weight_init, shape, in1_channels, dtype)
        self.bias = weight_for("bias", bias_init, shape[:1], in1_channels, dtype) if has_bias else None

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        return products.bidense(input1, input2, self.weight, self.bias)

    def extend_repr(self) -> str:
        inputs = f"in1_channels={self.in1_channels}, in2_channels={self.in2_channels}"
        return f"{inputs}, output_channels={self.out_channels}" + ", has_bias=True" * self.has_bias


def _transposed(x: Tensor, wanted: bool) -> Tensor:
    return x.swapaxes(-1, -2) if wanted and x.ndim > 1 else x


class MatMul(Cell):
    """`x1 @ x2`, where the matrices of either may be transposed first."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1, self.transpose_x2 = transpose_x1, transpose_x2

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return products.matmul(_transposed(x1, self.transpose_x1), _transposed(x2, self.transpose_x2))


class MatInverse(Cell):
    """The inverse of each matrix."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, a: Tensor) -> Tensor:
        return solvers.inverse(a)


class MatDet(Cell):
    """The determinant of each matrix."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, a: Tensor) -> Tensor:
        return matrix_functions.det(a)
