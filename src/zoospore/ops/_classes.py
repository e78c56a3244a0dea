"""Operators in class form. Each forwards to the function that holds its meaning."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._kernels import (
    activation,
    arithmetic,
    arrangement,
    creation,
    indexing,
    linalg,
    mathematics,
    reduction,
    search,
    shapes,
    writes,
)
from zoospore._kernels.elementwise import Operand
from zoospore._kernels.reduction import Axes
from zoospore._tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Add(Primitive):
    """`x + y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.add(x, y)


class Sub(Primitive):
    """`x - y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.sub(x, y)


class Mul(Primitive):
    """`x * y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.mul(x, y)


class Div(Primitive):
    """`x / y`, in float32 for integers."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.div(x, y)


class RealDiv(Primitive):
    """`x / y` in the operands' dtype, so integers truncate."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.real_div(x, y)


class Exp(Primitive):
    """`e ** input`."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.exp(input)


class Tanh(Primitive):
    """The hyperbolic tangent."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.tanh(input)


class ReLU(Primitive):
    """`max(input, 0)`."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.relu(input)


class Sigmoid(Primitive):
    """The logistic function."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.sigmoid(input)


class GeLU(Primitive):
    """GELU in its tanh approximation."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.gelu(input, "tanh")


class Softmax(Primitive):
    """Exponentials that sum to one along an axis."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input: Tensor) -> Tensor:
        return activation.softmax(input, self.axis)


class Cast(Primitive):
    """A change of dtype."""

    def __call__(self, input_x: Any, dtype: Type) -> Tensor:
        return creation.cast(input_x, dtype)


class Shape(Primitive):
    """The size of each axis."""

    def __call__(self, input_x: Tensor) -> tuple[int, ...]:
        return shapes.shape(input_x)


class Reshape(Primitive):
    """The same elements in another shape."""

    def __call__(self, input: Tensor, shape: Any) -> Tensor:
        return shapes.reshape(input, shape)


class Transpose(Primitive):
    """A new order of the axes."""

    def __call__(self, input: Tensor, input_perm: Sequence[int]) -> Tensor:
        return shapes.transpose(input, input_perm)


class ExpandDims(Primitive):
    """Inserts an axis of size one."""

    def __call__(self, input_x: Tensor, axis: int) -> Tensor:
        return shapes.expand_dims(input_x, axis)


class Squeeze(Primitive):
    """Drops axes of size one."""

    def __init__(self, axis: Axes = ()) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.squeeze(input_x, self.axis)


class Concat(Primitive):
    """Joins tensors along an axis."""

    def __init__(self, axis: int = 0) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return arrangement.cat(tensors, self.axis)


class Split(Primitive):
    """Cuts an axis into `output_num` equal pieces."""

    def __init__(self, axis: int = 0, output_num: int = 1) -> None:
        super().__init__()
        self.axis = axis
        self.output_num = output_num

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        size = input_x.shape[checks.axis("Split", self.axis, input_x.ndim)]
        if size % checks.integer("Split", "output_num", self.output_num, 1):
            raise ValueError(f"For 'Split', an axis of size {size} has no {self.output_num} equal pieces.")
        return shapes.split(input_x, [size // self.output_num] * self.output_num, self.axis)


class Gather(Primitive):
    """NumPy's `take`."""

    def __init__(self, batch_dims: int = 0) -> None:
        super().__init__()
        self.batch_dims = batch_dims

    def __call__(self, input_params: Tensor, input_indices: Tensor, axis: int) -> Tensor:
        return indexing.gather(input_params, input_indices, axis, self.batch_dims)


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


class Assign(Primitive):
    """Overwrites a Parameter."""

    def __call__(self, variable: Tensor, value: Operand) -> Tensor:
        return writes.assign(variable, value)


class AssignAdd(Primitive):
    """Adds to a Parameter in place."""

    def __call__(self, variable: Tensor, value: Operand) -> Tensor:
        return writes.assign_add(variable, value)
