"""Creation, shape and indexing operators with PyTorch's signatures."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH, Type
from zoospore._core.holder import unwrap
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import arrangement, creation, grids, indexing, padding, shapes
from zoospore._eager.tensor.tensor import Tensor


def zeros(size: Any, *, dtype: Type | None = None) -> Tensor:
    """A new Tensor of zeros.

    Args:
        size: the shape, as an int or a tuple or list of ints.
        dtype: the element type; float32 by default.

    Returns:
        A Tensor of that shape and dtype, on the current device.

    Examples:
        >>> print(mint.zeros((2, 3)))
        [[0. 0. 0.]
         [0. 0. 0.]]
    """
    return creation.zeros(size, dtype)


def ones(size: Any, *, dtype: Type | None = None) -> Tensor:
    """A new Tensor of ones.

    Args:
        size: the shape, as an int or a tuple or list of ints.
        dtype: the element type; float32 by default.

    Returns:
        A Tensor of that shape and dtype, on the current device.

    Examples:
        >>> print(mint.ones((2, 3)))
        [[1. 1. 1.]
         [1. 1. 1.]]
    """
    return creation.ones(size, dtype)


def full(size: Any, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
    """A new Tensor with one value everywhere.

    Args:
        size: the shape, as a tuple or list of ints.
        fill_value: a number or a Tensor of one element.
        dtype: the element type. By default it is that of the value: float32 for a float, int64 for an int.

    Returns:
        A Tensor of that shape and dtype.

    Examples:
        >>> print(mint.full((2,), 2.5), mint.full((2,), True))
        [2.5 2.5] [ True  True]
    """
    return creation.full(size, fill_value, dtype=dtype or FROM_TORCH[to_payload(fill_value).dtype])


def empty_like(
    input: Tensor, *, dtype: Type | None = None, device: str | None = None, pin_memory: bool = False
) -> Tensor:
    """A tensor to be overwritten, in the shape and by default the dtype and device of `input`."""
    if device is None and not pin_memory:
        return creation.zeros_like(input, dtype=dtype)
    size, place = shapes.shape(input), device or input.device
    return creation.empty(size, dtype=dtype or input.dtype, device=place, pin_memory=pin_memory)


def meshgrid(*tensors: Tensor, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Each vector, repeated over the grid that they span; "ij" is the default order."""
    return grids.meshgrid(*tensors, indexing="ij" if indexing is None else indexing)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Classes as rows of zeros with a single one, in their own dtype; -1 counts up to the largest class."""
    depth = tensor.max() + 1 if num_classes == -1 else num_classes
    return creation.cast(indexing.one_hot(tensor, depth, True, False), tensor.dtype)


def item(input: Tensor) -> Any:
    """The only element, as a Python number."""
    unwrap("item", input)
    return staging.callee(Tensor.item)(input)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merges a range of axes: by default all."""
    return shapes.flatten(input, start_dim=start_dim, end_dim=end_dim)


def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drops the given axes, or all, that have size one."""
    return shapes.squeeze(input, dim)


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """`length` entries of an axis, from `start` on."""
    return shapes.narrow(input, dim, start, length)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cuts an axis into pieces of one size, or of the listed sizes.

    Args:
        tensor: the Tensor to cut.
        split_size_or_sections: the size of each piece, of which the last may be smaller; or a list of sizes
            that add up to that of the axis. An int is not the number of pieces, as it is in `ops.Split`.
        dim: the axis to cut.

    Returns:
        A tuple of views of `tensor`.

    Examples:
        >>> print(*mint.split(ops.arange(5), 2))
        [0 1] [2 3] [4]
        >>> print(*mint.split(ops.arange(5), [1, 4]))
        [0] [1 2 3 4]
    """
    return shapes.split(tensor, split_size_or_sections, dim)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins Tensors along an axis that they have.

    Args:
        tensors: a tuple or list of Tensors whose shapes differ on that axis alone. One of shape `(0,)` is
            left out, whatever the others' shapes.
        dim: the axis to join along.

    Returns:
        A new Tensor in their common dtype, whose size on that axis is the sum of theirs.

    Examples:
        >>> print(mint.cat([Tensor([[1], [2]]), Tensor([[3, 4], [5, 6]])], dim=1))
        [[1 3 4]
         [2 5 6]]
    """
    if isinstance(tensors, tuple | list):
        tensors = [tensor for tensor in tensors if unwrap("cat", tensor, "tensors").shape != (0,)] or tensors
    return arrangement.cat(tensors, dim)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins Tensors along a new axis.

    Args:
        tensors: a tuple or list of Tensors of one shape and one dtype.
        dim: the place of the new axis in the result.

    Returns:
        A new Tensor with one more axis, of size `len(tensors)`.

    Examples:
        >>> print(mint.stack([Tensor([1, 2]), Tensor([3, 4])], dim=1))
        [[1 3]
         [2 4]]
    """
    return arrangement.stack(tensors, dim)


def repeat_interleave(
    input: Tensor, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeats each entry of an axis, or of the flattened tensor."""
    return arrangement.repeat_interleave(input, repeats, dim, output_size=output_size)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: Operand | None = None) -> Tensor:
    """Pads the last axes of a Tensor.

    Args:
        input: a Tensor.
        pad: how much to add before and after the last axis, then before and after the one in front of it, and
            so on. For images that is `(left, right, top, bottom)`. A negative amount cuts.
        mode: 'constant' adds `value`; 'reflect' mirrors without the edge; 'replicate' repeats the edge;
            'circular' wraps around.
        value: the number for 'constant'; 0 by default.

    Returns:
        A Tensor in the same dtype, with each of those axes longer by its two amounts.

    Examples:
        >>> x = Tensor([[1.0, 2.0, 3.0]])
        >>> print(mint.nn.functional.pad(x, (1, 2)), mint.nn.functional.pad(x, (1, 2), "reflect"))
        [[0. 1. 2. 3. 0. 0.]] [[2. 1. 2. 3. 2. 1.]]
    """
    return padding.pad(input, pad, mode, value)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The entries of an axis that a vector of indices names."""
    return indexing.index_select(input, dim, index)
