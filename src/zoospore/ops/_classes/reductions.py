"""Reductions, searches and products."""

from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._kernels import (
    activation,
    linalg,
    reduction,
    search,
)
from zoospore._kernels.reduction import Axes
from zoospore._tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Softmax(Primitive):
    """Exponentials that sum to one along an axis."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input: Tensor) -> Tensor:
        return activation.softmax(input, self.axis)


class ReduceSum(Primitive):
    """The sum, in the input's dtype. With `skip_mode`, an empty `axis` reduces nothing."""

    def __init__(self, keep_dims: bool = False, skip_mode: bool = False) -> None:
        super().__init__()
        self.keep_dims = keep_dims
        self.skip_mode = skip_mode

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        if self.skip_mode and axis in ((), []):
            return x
        return reduction.sum(x, axis, self.keep_dims, dtype=x.dtype)


class ReduceMean(Primitive):
    """The mean."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = keep_dims

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.mean(x, axis, self.keep_dims)


class Argmax(Primitive):
    """The position of the first largest value."""

    def __init__(self, axis: int = -1, output_type: Type = dtypes.int32) -> None:
        super().__init__()
        self.axis = axis
        self.output_type = output_type

    def __call__(self, input: Tensor) -> Tensor:
        return search.argmax(input, self.axis).astype(self.output_type)


class ArgMaxWithValue(Primitive):
    """The positions of the largest values, and then those values."""

    def __init__(self, axis: int = 0, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = axis
        self.keep_dims = keep_dims

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return search.max(input, self.axis, self.keep_dims)[::-1]


class MatMul(Primitive):
    """The product of two matrices, either of which may be transposed first."""

    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        super().__init__()
        self.transpose_a = transpose_a
        self.transpose_b = transpose_b

    def __call__(self, input: Tensor, mat2: Tensor) -> Tensor:
        for matrix in (input, mat2):
            checks.rank("MatMul", matrix._data, 2)
        return linalg.matmul(input.T if self.transpose_a else input, mat2.T if self.transpose_b else mat2)


class ReduceMax(Primitive):
    """The largest value."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = keep_dims

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.amax(x, axis, self.keep_dims)


class ReduceMin(Primitive):
    """The smallest value."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = keep_dims

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return reduction.amin(x, axis, self.keep_dims)
