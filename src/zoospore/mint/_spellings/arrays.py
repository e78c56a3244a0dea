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
    """Zeros, float32 by default."""
    return creation.zeros(size, dtype)


def ones(size: Any, *, dtype: Type | None = None) -> Tensor:
    """Ones, float32 by default."""
    return creation.ones(size, dtype)


def full(size: Any, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
    """One value everywhere, by default in the dtype of that value."""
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
    """Cuts an axis into pieces of one size, or of the listed sizes."""
    return shapes.split(tensor, split_size_or_sections, dim)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins tensors along an axis, in their common dtype. An empty vector is left out."""
    if isinstance(tensors, tuple | list):
        tensors = [tensor for tensor in tensors if unwrap("cat", tensor, "tensors").shape != (0,)] or tensors
    return arrangement.cat(tensors, dim)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    return arrangement.stack(tensors, dim)


def repeat_interleave(
    input: Tensor, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeats each entry of an axis, or of the flattened tensor."""
    return arrangement.repeat_interleave(input, repeats, dim, output_size=output_size)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: Operand | None = None) -> Tensor:
    """Pads the last axes; `pad` is (before, after) for the last axis, then for the one before it."""
    return padding.pad(input, pad, mode, value)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The entries of an axis that a vector of indices names."""
    return indexing.index_select(input, dim, index)
