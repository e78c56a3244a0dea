"""Shapes, views and cuts."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._core.holder import dtype_of
from zoospore._eager.operators.shape import grids, indexing, shapes, slicing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Shape(Primitive):
    """The size of each axis of a Tensor.

    Inputs:
        input_x: a Tensor.

    Outputs:
        A tuple of Python ints, which is empty for a 0-d Tensor.

    Examples:
        >>> ops.Shape()(ops.ones((2, 3)))
        (2, 3)
    """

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
    """The same elements, in row-major order, in another shape.

    Inputs:
        input: a Tensor.
        shape: the new sizes, as a tuple, list or Tensor. One may be -1, and then follows from the others.

    Outputs:
        A Tensor of that shape. It is a view of `input` where the layout allows one, and otherwise a copy.

    Examples:
        >>> print(ops.Reshape()(ops.arange(6), (2, -1)))
        [[0 1 2]
         [3 4 5]]
    """

    def __call__(self, input: Tensor, shape: Any) -> Tensor:
        return shapes.reshape(input, shape)


class Flatten(Primitive):
    """Makes each sample of a batch one row.

    Inputs:
        input_x: a Tensor of shape `(N, ...)`.

    Outputs:
        A matrix of `N` rows, each with a sample's elements in row-major order. A vector gives shape `(N, 1)`.

    Examples:
        >>> ops.Flatten()(ops.ones((2, 3, 4))).shape
        (2, 12)
    """

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.flatten(input_x) if shapes.rank(input_x) > 1 else shapes.reshape(input_x, (-1, 1))


class ExpandDims(Primitive):
    """Inserts an axis of size one.

    Inputs:
        input_x: a Tensor.
        axis: the place of the new axis in the result; -1 makes it the last.

    Outputs:
        A view of `input_x` with one more axis.

    Examples:
        >>> ops.ExpandDims()(ops.ones((2, 3)), 1).shape
        (2, 1, 3)
    """

    def __call__(self, input_x: Tensor, axis: int) -> Tensor:
        return shapes.expand_dims(input_x, axis)


class Squeeze(Primitive):
    """Drops axes of size one.

    Args:
        axis: an axis or a tuple of axes; by default all. One whose size is not one stays, without an error.

    Inputs:
        input_x: a Tensor.

    Outputs:
        A view of `input_x`.

    Examples:
        >>> x = ops.ones((1, 3, 1))
        >>> ops.Squeeze()(x).shape, ops.Squeeze(-1)(x).shape
        ((3,), (1, 3))
    """

    def __init__(self, axis: int | Sequence[int] | None = ()) -> None:
        super().__init__()
        self.axis = axis

    def __call__(self, input_x: Tensor) -> Tensor:
        return shapes.squeeze(input_x, self.axis)


class BroadcastTo(Primitive):
    """Repeats axes of size one, and adds axes in front, without copying.

    Args:
        shape: the new shape, which is matched with the old from the last axis. -1 keeps an old size.

    Inputs:
        input: a Tensor.

    Outputs:
        A view of `input` in that shape.

    Examples:
        >>> print(ops.BroadcastTo((2, -1))(Tensor([1, 2, 3])))
        [[1 2 3]
         [1 2 3]]
    """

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
    """Puts the axes in another order: axis `i` of the result is axis `input_perm[i]` of the input.

    Inputs:
        input: a Tensor.
        input_perm: a tuple or list that names every axis once.

    Outputs:
        A view of `input`.

    Examples:
        >>> ops.Transpose()(ops.ones((2, 3, 4)), (2, 0, 1)).shape
        (4, 2, 3)
    """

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
    """A block of a Tensor, given by its corner and its size.

    Inputs:
        input_x: a Tensor.
        begin: the first index on every axis. None of them may be negative.
        size: how many entries to take on every axis; -1 takes the rest. The block must lie within the Tensor.

    Outputs:
        A view of `input_x`.

    Examples:
        >>> print(ops.Slice()(ops.arange(12).reshape(3, 4), (1, 1), (-1, 2)))
        [[ 5  6]
         [ 9 10]]
    """

    def __call__(self, input_x: Tensor, begin: Sequence[int], size: Sequence[int]) -> Tensor:
        return slicing.block(input_x, begin, size)


class StridedSlice(Primitive):
    """The subscript `input_x[begin[0]:end[0]:strides[0], begin[1]:end[1]:strides[1], ...]`.

    Bit `i` of each mask, of value `2 ** i`, changes part `i` of the subscript.

    Args:
        begin_mask: leaves the part's start open, as in `x[:3]`.
        end_mask: leaves its end open, as in `x[3:]`.
        ellipsis_mask: makes it `...`.
        new_axis_mask: makes it None, which inserts an axis.
        shrink_axis_mask: makes it the int `begin[i]`, which drops the axis.

    Inputs:
        input_x: a Tensor. Axes that the subscript does not reach stay whole.
        begin, end, strides: tuples of one length. Negative values mean what they do in Python's slices.

    Outputs:
        What the subscript gives, in the dtype of `input_x`.

    Examples:
        >>> x = ops.arange(12).reshape(3, 4)
        >>> print(ops.StridedSlice()(x, (0, 1), (1, 4), (1, 2)))  # x[0:1, 1:4:2]
        [[1 3]]
        >>> print(ops.StridedSlice(end_mask=2, shrink_axis_mask=1)(x, (2, 1), (3, 0), (1, 1)))  # x[2, 1:]
        [ 9 10 11]
    """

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
    """Cuts an axis into a number of equal pieces.

    Args:
        axis: the axis to cut.
        output_num: the number of pieces, which must divide the size of the axis. `ops.split` takes the size
            of a piece instead.

    Inputs:
        input_x: a Tensor.

    Outputs:
        A tuple of `output_num` views of `input_x`.

    Examples:
        >>> print(*ops.Split(axis=0, output_num=2)(ops.arange(6)))
        [0 1 2] [3 4 5]
    """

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
