"""Creation, shape and indexing operators under other signatures."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks, staging
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import arrangement, creation, indexing, placing, shapes, slicing
from zoospore._eager.tensor.tensor import Tensor


def fill(type: Type, shape: Any, value: Operand) -> Tensor:
    """One value everywhere."""
    return creation.full(shape, value, dtype=type)


def fills(x: Tensor, value: Operand) -> Tensor:
    """One value everywhere, in the shape and dtype of `x`."""
    return creation.full_like(x, value)


def identity(x: Any) -> Any:
    """The argument itself. `ops.Identity` copies a Tensor instead.

    Args:
        x: any value.

    Returns:
        The same object.

    Examples:
        >>> x = Tensor([1, 2])
        >>> ops.identity(x) is x
        True
    """
    return x


def deepcopy(input_x: Tensor) -> Tensor:
    """A copy with memory of its own."""
    return creation.clone(input_x)


def stop_gradient_(input: Tensor) -> Tensor:
    """From now on, no gradient flows through `input`."""
    input._data = staging.detach(unwrap("stop_gradient_", input))
    return input


def shape_(x: Tensor) -> tuple[int, ...]:
    """The size of each axis."""
    return shapes.shape(x)


def numel(input: Tensor) -> int:
    """The number of elements."""
    return shapes.size(input)


def permute(input: Tensor, axis: Sequence[int]) -> Tensor:
    """Puts the axes in the order `axis`."""
    return shapes.transpose(input, axis)


def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Exchanges two axes."""
    return shapes.swapaxes(input, dim0, dim1)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Inserts an axis of size one."""
    return shapes.expand_dims(input, dim)


def expand(input_x: Tensor, size: Any) -> Tensor:
    """Repeats axes of size one, without copying."""
    return shapes.broadcast_to(input_x, size)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, each without that axis."""
    return shapes.unstack(input, dim)


def chunk_ext(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cuts an axis into at most `chunks` pieces."""
    return shapes.chunk(input, chunks, dim)


def tensor_slice(input: Tensor, begin: Sequence[int], size: Sequence[int]) -> Tensor:
    """`size` entries of each axis from `begin` on."""
    return slicing.block(input, begin, size)


def row_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors along the first axis; a vector is a row."""
    return arrangement.vstack(tensors)


def repeat_elements(x: Tensor, rep: int, axis: int = 0) -> Tensor:
    """Repeats each entry of an axis `rep` times."""
    return arrangement.repeat_interleave(x, checks.integer("repeat_elements", "rep", rep, 1), axis)


def reverse(x: Tensor, axis: Sequence[int]) -> Tensor:
    """Reverses the given axes."""
    return arrangement.flip(x, axis)


def gather_d(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """Picks one element along `dim` for each element of `index`."""
    return indexing.gather_elements(x, dim, index)


def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at row-major positions."""
    return indexing.take(input, index)


def scatter(input: Tensor, axis: int, index: Tensor, src: Operand) -> Tensor:
    """A copy with each element of `src` at the place along `axis` that `index` gives it."""
    return placing.tensor_scatter_elements(input, index, src, axis)


def inplace_index_add(var: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    """Adds the slices of `updates` to the entries `indices` of an axis, in place."""
    return placing.index_add_stored(var, indices, updates, axis)


def transpose(
    input: Tensor, dims: Sequence[int] | None = None, *, input_perm: Sequence[int] | None = None
) -> Tensor:
    """Puts the axes in another order: axis `i` of the result is axis `dims[i]` of the input.

    To swap two axes, as `mint.transpose` does, use `ops.swapaxes`.

    Args:
        input: a Tensor.
        dims: a tuple or list that names every axis once.
        input_perm: the name that older programs use for `dims`. Give one of the two.

    Returns:
        A view of `input`.

    Examples:
        >>> ops.transpose(ops.ones((2, 3, 4)), (2, 0, 1)).shape
        (4, 2, 3)
    """
    if dims is not None and input_perm is None:
        return shapes.transpose(input, dims)
    if input_perm is not None and dims is None:
        return shapes.transpose(input, input_perm)
    raise TypeError("For 'transpose', give the order of the axes once, as 'dims'.")
