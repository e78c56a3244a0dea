"""Shapes, dtypes and indexing."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._kernels import (
    arrangement,
    creation,
    indexing,
    shapes,
)
from zoospore._kernels.reduction import Axes
from zoospore._tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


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


class ZerosLike(Primitive):
    """Zeros in the shape and dtype of `x`."""

    def __call__(self, x: Tensor) -> Tensor:
        return creation.zeros_like(x)


class OnesLike(Primitive):
    """Ones in the shape and dtype of `x`."""

    def __call__(self, x: Tensor) -> Tensor:
        return creation.ones_like(x)


class DType(Primitive):
    """The element type."""

    def __call__(self, x: Tensor) -> Type:
        return x.dtype
