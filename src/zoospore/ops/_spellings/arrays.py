"""Shape and indexing operators under other signatures."""

from collections.abc import Sequence

from zoospore._kernels import shapes
from zoospore._tensor.tensor import Tensor


def permute(input: Tensor, axis: Sequence[int]) -> Tensor:
    """Puts the axes in the order `axis`."""
    return shapes.transpose(input, axis)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Inserts an axis of size one."""
    return shapes.expand_dims(input, dim)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, each without that axis."""
    return shapes.unstack(input, dim)
