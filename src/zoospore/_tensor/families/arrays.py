"""Methods that reshape, rearrange and index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from zoospore._core import checks
from zoospore._core.holder import Holder, wrap
from zoospore._kernels import (
    arrangement,
    creation,
    indexing,
    shapes,
)
from zoospore._tensor.methods import method, resolve

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


@overload
def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor: ...
@overload
def transpose(self: Tensor, *axes: Any) -> Tensor: ...
def transpose(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Two ints swap those axes; a sequence or more ints give a new order; nothing reverses the order."""
    if kwargs or len(args) == 2:
        return resolve("transpose", args, kwargs, lambda dim0, dim1: shapes.swapaxes(self, dim0, dim1))
    order = checks.spread(args)
    return shapes.transpose(self, order if args and order is not None else range(self.ndim)[::-1])


@overload
def flatten(self: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
@overload
def flatten(self: Tensor, order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
def flatten(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Merges a range of axes: by default all."""

    def ordered(order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        return shapes.flatten(self, order, start_dim=start_dim, end_dim=end_dim)

    if args and not isinstance(args[0], str):
        return resolve(
            "flatten", args, kwargs, lambda start, end_dim=-1: ordered(start_dim=start, end_dim=end_dim)
        )
    return resolve("flatten", args, kwargs, ordered)


@overload
def split(self: Tensor, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]: ...
@overload
def split(self: Tensor, split_size_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]: ...
def split(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Cuts an axis into pieces of one size, or of the listed sizes."""
    return resolve(
        "split",
        args,
        kwargs,
        lambda split_size, dim=0: shapes.split(self, split_size, dim),
        lambda split_size_or_sections, axis=0: shapes.split(self, split_size_or_sections, axis),
    )


@overload
def gather(self: Tensor, dim: int, index: Tensor) -> Tensor: ...
@overload
def gather(self: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor: ...
def gather(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """With the axis first, one element for each index; with the indices first, NumPy's `take`."""

    def take(input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
        return indexing.gather(self, input_indices, axis, batch_dims)

    if args and isinstance(args[0], Holder):
        return resolve("gather", args, kwargs, take)
    return resolve(
        "gather", args, kwargs, lambda dim, index: indexing.gather_elements(self, dim, index), take
    )


class ArrayMethods(Holder):
    __slots__ = ()

    def contiguous(self: Any) -> Tensor:
        """This tensor in row-major order, copied only if it has to be."""
        return wrap(self._data.contiguous())

    def reshape(self: Any, *shape: Any) -> Tensor:
        """The same elements in another shape, as a view where the layout allows one."""
        return shapes.reshape(self, checks.spread(shape))

    view = reshape

    def permute(self: Any, *dims: Any) -> Tensor:
        """A view with the axes in another order."""
        return shapes.transpose(self, checks.spread(dims))

    def broadcast_to(self: Any, *shape: Any) -> Tensor:
        """A view that repeats axes of size one."""
        return shapes.broadcast_to(self, checks.spread(shape))

    def squeeze(self: Any, *axis: Any) -> Tensor:
        """A view without the given axes, or all, of size one."""
        return shapes.squeeze(self, checks.spread(axis))

    def unsqueeze(self: Any, dim: int) -> Tensor:
        """A view with a new axis of size one."""
        return shapes.expand_dims(self, dim)

    def narrow(self: Any, dim: int, start: int, length: int) -> Tensor:
        """A view of `length` entries of an axis."""
        return shapes.narrow(self, dim, start, length)

    transpose = transpose
    flatten = flatten
    split = split
    gather = gather
    gather_elements = method(indexing.gather_elements)
    swapaxes = method(shapes.swapaxes)
    expand_dims = method(shapes.expand_dims)
    tile = method(arrangement.tile)
    flip = method(arrangement.flip)

    clone = copy = method(creation.clone)
