"""Shapes, views and cuts."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._core.holder import dtype_of
from zoospore._eager.operators.shape import grids, indexing, shapes, slicing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Shape(Primitive):
    """The size of each axis."""

    def __call__(self, input_x: Tensor) -> tuple[int, ...]:
        return shapes.shape(input_x)


class TensorShape(Primitive):
    """The shape as an int64 Tensor."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.dyn_shape(input_x)


class DynamicShape(Primitive):
    """An old form of `TensorShape`. As in MindSpore, the result is int64 whatever `dtype` says."""

    def __init__(self, dtype: int = 9) -> None:
        super().__init__()
        self.dtype = dtype

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.dyn_shape(input_x)


class Size(Primitive):
    """The number of elements."""

    def __call__(self, input_x: Tensor) -> int:
        return shapes.size(input_x)


class Rank(Primitive):
    """The number of axes."""

    def __call__(self, input_x: Tensor) -> int:
        return shapes.rank(input_x)


class Reshape(Primitive):
    """The same elements in another shape."""

    def __call__(self, input: Tensor, shape: Any) -> Tensor:
        return shapes.reshape(input, shape)


class Flatten(Primitive):
    """A matrix with one row for each entry of the first axis."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.flatten(input_x) if shapes.rank(input_x) > 1 else shapes.reshape(input_x, (-1, 1))


class ExpandDims(Primitive):
    """Inserts an axis of size one."""

    def __call__(self, input_x: Tensor, axis: int) -> Tensor:
        return shapes.expand_dims(input_x, axis)


class Squeeze(Primitive):
    """Drops axes of size one."""

    def __init__(self, axis: int | Sequence[int] | None = ()) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.squeeze(input_x, self.axis)


class BroadcastTo(Primitive):
    """Repeats axes of size one."""

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    def __call__(self, input: Tensor) -> Tensor:
        return shapes.broadcast_to(input, self.shape)


class Expand(Primitive):
    """`BroadcastTo` with the shape as an input."""

    def __call__(self, x: Tensor, shape: Any) -> Tensor:
        return shapes.broadcast_to(x, shape)


class Transpose(Primitive):
    """A new order of the axes."""

    def __call__(self, input: Tensor, input_perm: Sequence[int]) -> Tensor:
        return shapes.transpose(input, input_perm)


class TransposeExtView(Primitive):
    """Exchanges two axes."""

    def __call__(self, input: Tensor, dim0: int, dim1: int) -> Tensor:
        return shapes.swapaxes(input, dim0, dim1)


class ConjugateTranspose(Primitive):
    """The conjugate, with a new order of the axes."""

    def __call__(self, x: Tensor, perm: Sequence[int]) -> Tensor:
        return shapes.conjugated(shapes.transpose(x, perm))


class SelectView(Primitive):
    """One entry of an axis, without that axis."""

    def __call__(self, input_tensor: Tensor, input_indices: int, axis: int) -> Tensor:
        return slicing.select(input_tensor, axis, input_indices)


class Slice(Primitive):
    """A block, given by its corner and its size."""

    def __call__(self, input_x: Tensor, begin: Sequence[int], size: Sequence[int]) -> Tensor:
        return slicing.block(input_x, begin, size)


class StridedSlice(Primitive):
    """A subscript of slices, which the masks modify bit by bit."""

    def __init__(
        self,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> None:
        super().__init__()
        self.begin_mask = checks.integer("StridedSlice", "begin_mask", begin_mask, 0)
        self.end_mask = checks.integer("StridedSlice", "end_mask", end_mask, 0)
        self.ellipsis_mask = checks.integer("StridedSlice", "ellipsis_mask", ellipsis_mask, 0)
        self.new_axis_mask = checks.integer("StridedSlice", "new_axis_mask", new_axis_mask, 0)
        self.shrink_axis_mask = checks.integer("StridedSlice", "shrink_axis_mask", shrink_axis_mask, 0)

    def __call__(self, input_x: Tensor, begin: Any, end: Any, strides: Any) -> Tensor:
        masks = self.begin_mask, self.end_mask, self.ellipsis_mask, self.new_axis_mask, self.shrink_axis_mask
        return slicing.strided_slice(input_x, begin, end, strides, *masks)


class Split(Primitive):
    """Cuts an axis into `output_num` equal pieces."""

    def __init__(self, axis: int = 0, output_num: int = 1) -> None:
        super().__init__()
        self.axis = checks.integer("Split", "axis", axis)
        self.output_num = checks.integer("Split", "output_num", output_num, 1)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        return slicing.split_evenly(input_x, self.output_num, self.axis)


class SplitV(Primitive):
    """Cuts an axis into pieces of the listed sizes, of which one may be -1."""

    def __init__(self, size_splits: Sequence[int], split_dim: int, num_split: int) -> None:
        super().__init__()
        self.size_splits = checks.integers("SplitV", "size_splits", size_splits, -1)
        self.split_dim = checks.integer("SplitV", "split_dim", split_dim)
        self.num_split = checks.one_of("SplitV", "num_split", num_split, [len(self.size_splits)])

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        return slicing.split_with_rest(input_x, self.size_splits, self.split_dim)


class Unstack(Primitive):
    """The slices along an axis; `num`, if given, is how many there must be."""

    def __init__(self, axis: int = 0, num: int | None = None) -> None:
        super().__init__()
        self.axis = checks.integer("Unstack", "axis", axis)
        self.num = num

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        slices = shapes.unstack(input_x, self.axis)
        if self.num is not None and self.num != len(slices):
            raise ValueError(f"For 'Unstack', 'num' is {self.num}, but the axis has size {len(slices)}.")
        return slices


class DataFormatDimMap(Primitive):
    """For axis numbers of `dst_format`, the numbers of the same axes in `src_format`."""

    def __init__(self, src_format: str = "NHWC", dst_format: str = "NCHW") -> None:
        super().__init__()
        self.src_format = checks.one_of("DataFormatDimMap", "src_format", src_format, ("NHWC", "NCHW"))
        self.dst_format = checks.one_of("DataFormatDimMap", "dst_format", dst_format, ("NHWC", "NCHW"))

    def __call__(self, input_x: Tensor) -> Tensor:
        places = [self.src_format.index(letter) for letter in self.dst_format]
        return indexing.take(Tensor(places, dtype_of(self.name, input_x)), input_x, mode="wrap")


class DataFormatVecPermute(Primitive):
    """Reorders four entries, one for each axis of an image, from one layout to another."""

    def __init__(self, src_format: str = "NHWC", dst_format: str = "NCHW") -> None:
        super().__init__()
        self.src_format = checks.one_of("DataFormatVecPermute", "src_format", src_format, ("NHWC", "NCHW"))
        self.dst_format = checks.one_of("DataFormatVecPermute", "dst_format", dst_format, ("NHWC", "NCHW"))

    def __call__(self, input_x: Tensor) -> Tensor:
        if shapes.shape(input_x) not in ((4,), (4, 2)):
            raise ValueError(
                f"For 'DataFormatVecPermute', expected shape (4,) or (4, 2), not {input_x.shape}."
            )
        places = [self.src_format.index(letter) for letter in self.dst_format]
        return indexing.take(input_x, Tensor(places), 0)


class InvertPermutation(Primitive):
    """The position of each of 0, 1, ... in a sequence."""

    def __call__(self, input_x: Sequence[int]) -> tuple[int, ...]:
        return grids.invert_permutation(input_x)


class UnravelIndex(Primitive):
    """Row-major positions as coordinates."""

    def __call__(self, indices: Tensor, dims: Tensor) -> Tensor:
        return grids.unravel_index(indices, dims)
