"""Methods that reshape, transpose and cut."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._core.holder import Holder, wrap
from zoospore._eager.operators.shape import shapes, slicing
from zoospore._eager.tensor.methods import given, method, resolve

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class ShapeMethods(Holder):
    __slots__ = ()

    def contiguous(self: Any) -> Tensor:
        """This tensor in row-major order, copied only if it has to be."""
        return wrap(self._data.contiguous())

    def reshape(self: Any, *sizes: Any, shape: Any = None) -> Tensor:
        """The same elements, in row-major order, in another shape.

        Args:
            *sizes: the new shape, as ints or as one tuple or list. One size may be -1, and then follows from
                the others.
            shape: the same, by keyword.

        Returns:
            A Tensor of that shape. It is a view where the layout allows one, and otherwise a copy.

        Examples:
            >>> print(ops.arange(6).reshape(2, -1))
            [[0 1 2]
             [3 4 5]]
        """
        return shapes.reshape(self, given(sizes, shape))

    def view(self: Any, *sizes: Any, shape: Any = None, dtype: Type | None = None) -> Tensor:
        """`reshape`; or, given a dtype, the same bytes as that dtype.

        Args:
            *sizes: the new shape, as ints or as one tuple or list, with at most one -1; or a dtype.
            shape, dtype: the same, by keyword.

        Returns:
            A Tensor of that shape, which is a copy if the layout allows no view. With a dtype, the last axis
            grows or shrinks with the size of an element.

        Examples:
            >>> ops.arange(6).view(-1, 2).shape
            (3, 2)
            >>> hex(Tensor([1.0]).view(ms.int32).item())
            '0x3f800000'
        """
        wanted = dtype or given(sizes, shape)
        return shapes.reinterpret(self, wanted) if isinstance(wanted, Type) else shapes.reshape(self, wanted)

    def resize(self: Any, *new_shape: Any) -> Tensor:
        """A copy in any shape: the elements in order, cut short or followed by zeros."""
        return shapes.resize(self, checks.varargs(new_shape) if new_shape else self.shape)

    @overload
    def flatten(self: Any, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
    @overload
    def flatten(self: Any, order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
    def flatten(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Merges a range of axes: by default all."""

        def ordered(order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor:
            return shapes.flatten(self, order, start_dim=start_dim, end_dim=end_dim)

        if args and not isinstance(args[0], str):
            return resolve(
                "flatten", args, kwargs, lambda start, end_dim=-1: ordered(start_dim=start, end_dim=end_dim)
            )
        return resolve("flatten", args, kwargs, ordered)

    def squeeze(self: Any, *axes: Any, axis: Any = None, dim: Any = None) -> Tensor:
        """Drops axes of size one.

        Args:
            *axes: the axes, as ints or as one tuple; by default all. One whose size is not one stays.
            axis, dim: the same, by keyword.

        Returns:
            A view of this Tensor.

        Examples:
            >>> x = ops.ones((1, 3, 1))
            >>> x.squeeze().shape, x.squeeze(0).shape
            ((3,), (3, 1))
        """
        return shapes.squeeze(self, given(axes, dim if axis is None else axis))

    def unsqueeze(self: Any, dim: int) -> Tensor:
        """Inserts an axis of size one.

        Args:
            dim: the place of the new axis in the result; -1 makes it the last.

        Returns:
            A view of this Tensor with one more axis.

        Examples:
            >>> ops.ones((2, 3)).unsqueeze(-1).shape
            (2, 3, 1)
        """
        return shapes.expand_dims(self, dim)

    def broadcast_to(self: Any, *sizes: Any, shape: Any = None) -> Tensor:
        """A view that repeats axes of size one."""
        return shapes.broadcast_to(self, given(sizes, shape))

    def expand(self: Any, *sizes: Any, size: Any = None) -> Tensor:
        """The same as `broadcast_to`."""
        return shapes.broadcast_to(self, given(sizes, size))

    @overload
    def expand_as(self: Any, other: Tensor) -> Tensor: ...
    @overload
    def expand_as(self: Any, x: Tensor) -> Tensor: ...
    def expand_as(self: Any, other: Any = None, x: Any = None) -> Tensor:  # type: ignore[misc]
        """A view in the shape of another tensor, which repeats axes of size one."""
        return shapes.expand_as(self, x if other is None else other)

    @overload
    def transpose(self: Any, dim0: int, dim1: int) -> Tensor: ...
    @overload
    def transpose(self: Any, *axes: Any) -> Tensor: ...
    def transpose(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Swaps two axes, or puts all axes in another order.

        Two ints always swap. So `x.transpose(0, 1)` transposes a matrix, and `x.transpose((0, 1))` does not.

        Args:
            dim0, dim1: the two axes to swap.
            *axes: the new order, as one tuple or list, or as three ints or more. With none, the order is
                reversed.

        Returns:
            A view of this Tensor.

        Examples:
            >>> x = ops.ones((2, 3, 4))
            >>> x.transpose(0, 1).shape, x.transpose(2, 0, 1).shape, x.transpose().shape
            ((3, 2, 4), (4, 2, 3), (4, 3, 2))
        """
        if kwargs or len(args) == 2:
            return resolve("transpose", args, kwargs, lambda dim0, dim1: shapes.swapaxes(self, dim0, dim1))
        order = checks.varargs(args)
        return shapes.transpose(self, order if args and order is not None else range(self.ndim)[::-1])

    def permute(self: Any, *axes: Any, dims: Any = None) -> Tensor:
        """Puts the axes in another order: axis `i` of the result is axis `axes[i]` of this Tensor.

        Args:
            *axes: every axis once, as ints or as one tuple or list.
            dims: the same, by keyword.

        Returns:
            A view of this Tensor.

        Examples:
            >>> ops.ones((2, 3, 4)).permute(2, 0, 1).shape
            (4, 2, 3)
        """
        return shapes.transpose(self, given(axes, dims))

    def swapdims(self: Any, dim0: int, dim1: int) -> Tensor:
        """A view with two axes exchanged."""
        return shapes.swapaxes(self, dim0, dim1)

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two axes exchanged."""
        return shapes.swapaxes(self, -2, -1)

    @property
    def mH(self: Any) -> Tensor:
        """The conjugate of `mT`."""
        return shapes.adjoint(self)

    @property
    def H(self: Any) -> Tensor:
        """The conjugate transpose of a matrix."""
        checks.rank("H", self._data, 2)
        return shapes.adjoint(self)

    def narrow(self: Any, dim: int, start: int, length: int) -> Tensor:
        """A view of `length` entries of an axis."""
        return shapes.narrow(self, dim, start, length)

    @overload
    def split(self: Any, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]: ...
    @overload
    def split(self: Any, split_size_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]: ...
    def split(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Cuts an axis into pieces of one size, or of the listed sizes."""
        return resolve(
            "split",
            args,
            kwargs,
            lambda split_size, dim=0: shapes.split(self, split_size, dim),
            lambda split_size_or_sections, axis=0: shapes.split(self, split_size_or_sections, axis),
        )

    @overload
    def chunk(self: Any, chunks: int, dim: int = 0) -> tuple[Tensor, ...]: ...
    @overload
    def chunk(self: Any, chunks: int, axis: int = 0) -> tuple[Tensor, ...]: ...
    def chunk(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Cuts an axis into at most `chunks` pieces."""
        return resolve(
            "chunk",
            args,
            kwargs,
            lambda chunks, dim=0: shapes.chunk(self, chunks, dim),
            lambda chunks, axis=0: shapes.chunk(self, chunks, axis),
        )

    def unbind(self: Any, dim: int = 0) -> tuple[Tensor, ...]:
        """The slices along an axis, each without that axis."""
        return shapes.unstack(self, dim)

    ravel = method(shapes.ravel)
    view_as = reshape_as = method(shapes.view_as)
    expand_dims = method(shapes.expand_dims)
    t = method(shapes.t)
    adjoint = method(shapes.adjoint)
    swapaxes = method(shapes.swapaxes)
    moveaxis = movedim = method(shapes.moveaxis)
    tensor_split = method(slicing.tensor_split)
    vsplit = method(slicing.vsplit)
    hsplit = method(slicing.hsplit)
    dsplit = method(slicing.dsplit)
