"""Changes of shape and axis order. The result shares memory with the input where it can."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.torch_private import writable
from zoospore._eager.operators.math.elementwise import Kernel

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def axis_of(operator: str, x: torch.Tensor, axis: Any) -> int:
    """A non-negative axis, for an operator that cannot work on a 0-d tensor."""
    if not x.ndim:
        raise ValueError(f"For '{operator}', the input must have at least one dimension.")
    return checks.axis(operator, axis, x.ndim)


def shape(input_x: Tensor) -> tuple[int, ...]:
    """The size of each axis of a Tensor.

    Args:
        input_x: a Tensor.

    Returns:
        A tuple of Python ints, which is empty for a 0-d Tensor.

    Examples:
        >>> ops.shape(ops.ones((2, 3)))
        (2, 3)
    """
    return tuple(unwrap("shape", input_x).shape)


def size(input_x: Tensor) -> int:
    """The number of elements."""
    return unwrap("size", input_x).numel()


def rank(input_x: Tensor) -> int:
    """The number of axes."""
    return unwrap("rank", input_x).ndim


def dyn_shape(input_x: Tensor) -> Tensor:
    """The shape as an int64 Tensor."""
    return wrap(to_payload(shape(input_x), torch.int64))


def _completed(x: torch.Tensor, shape: Holder) -> object:
    """A trace takes no size that it does not know for -1, so the graph works out what that stands for."""
    if staging.state.tracer is None or staging.state.tracer.foreseen(sizes := shape._data) is not None:
        return shape
    others = torch.where(sizes == -1, 1, sizes).prod()
    is_open = (sizes == -1) & ((sizes == -1).sum() == 1) & (others > 0)
    return wrap(torch.where(is_open, (x.numel() // others.clamp(min=1)).to(sizes.dtype), sizes))


def reshape(input: Tensor, shape: Any) -> Tensor:
    """The same elements, in row-major order, in another shape.

    Args:
        input: a Tensor.
        shape: the new sizes, as a tuple, list or Tensor. One may be -1, and then follows from the others.

    Returns:
        A Tensor of that shape. It is a view of `input` where the layout allows one, and otherwise a copy.

    Examples:
        >>> print(ops.reshape(ops.arange(6), (2, -1)))
        [[0 1 2]
         [3 4 5]]
    """
    x = unwrap("reshape", input)
    sizes = checks.integers(
        "reshape", "shape", _completed(x, shape) if isinstance(shape, Holder) else shape, -1
    )
    # torch refuses this too, but a graph checks only what is asked here of a size that depends on values.
    if -1 in sizes and 0 in sizes:
        raise ValueError(f"For 'reshape', the -1 in {sizes} could be any size, since another is zero.")
    try:
        return wrap(x.reshape(sizes))
    except RuntimeError:
        raise ValueError(f"For 'reshape', shape {tuple(x.shape)} cannot become {sizes}.") from None


def ravel(input: Tensor) -> Tensor:
    """All elements along one axis."""
    return wrap(unwrap("ravel", input).reshape(-1))


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """The same elements in the shape of `other`."""
    return reshape(input, shape(other))


def reinterpret(input: Tensor, dtype: Type) -> Tensor:
    """The same bytes as another dtype; the last axis grows or shrinks with the size of an element."""
    x, wanted = unwrap("view", input), torch_dtype(dtype)
    if x.itemsize == wanted.itemsize:
        return wrap(x.view(wanted))
    if not x.ndim or x.shape[-1] * x.itemsize % wanted.itemsize:
        raise checks.OperandError(f"For 'view', rows of shape {tuple(x.shape)} do not divide into {dtype}.")
    # Flat, because a graph may give a matrix another layout.
    flat = x.contiguous().view(-1).view(wanted)
    return wrap(flat.view(*x.shape[:-1], x.shape[-1] * x.itemsize // wanted.itemsize))


def unflatten(input: Tensor, axis: int, sizes: Sequence[int]) -> Tensor:
    """Divides one axis into several."""
    x = unwrap("unflatten", input)
    along, parts = checks.axis("unflatten", axis, x.ndim), checks.integers("unflatten", "sizes", sizes, -1)
    return wrap(checks.run("unflatten", torch.unflatten, x, along, parts))


def resize(input: Tensor, shape: Any) -> Tensor:
    """A copy in any shape: the elements in order, cut short or followed by zeros."""
    x, sizes = unwrap("resize", input), checks.integers("resize", "new_shape", shape, 0)
    return wrap(torch.constant_pad_nd(x.reshape(-1), (0, math.prod(sizes) - x.numel())).reshape(sizes))


def _at_least(operator: str, kernel: Kernel, inputs: Tensor | Sequence[Tensor]) -> Any:
    if isinstance(inputs, tuple | list):
        return tuple([wrap(kernel(unwrap(operator, item, "inputs"))) for item in inputs])
    return wrap(kernel(unwrap(operator, inputs, "inputs")))


def atleast_1d(inputs: Tensor | Sequence[Tensor]) -> Any:
    """A Tensor, or a tuple of them, with at least one axis."""
    return _at_least("atleast_1d", torch.atleast_1d, inputs)


def atleast_2d(inputs: Tensor | Sequence[Tensor]) -> Any:
    """A Tensor, or a tuple of them, with at least two axes; a vector becomes a row."""
    return _at_least("atleast_2d", torch.atleast_2d, inputs)


def atleast_3d(inputs: Tensor | Sequence[Tensor]) -> Any:
    """A Tensor, or a tuple of them, with at least three axes; a row or matrix gains a last one."""
    return _at_least("atleast_3d", torch.atleast_3d, inputs)


def transpose(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Puts the axes in the order `dims`."""
    x = unwrap("transpose", input)
    order = [checks.axis("transpose", a, x.ndim) for a in checks.integers("transpose", "dims", dims)]
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"For 'transpose', {dims} is not an order of the {x.ndim} axes.")
    return wrap(x.permute(order))


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Exchanges two axes."""
    x = unwrap("swapaxes", input)
    return wrap(x.transpose(checks.axis("swapaxes", axis0, x.ndim), checks.axis("swapaxes", axis1, x.ndim)))


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix; a vector or 0-d tensor as it is."""
    x = unwrap("t", input)
    checks.rank("t", x, 0, 1, 2)
    return wrap(x.t())


def conjugated(input: Tensor) -> Tensor:
    """A complex Tensor's conjugate, in memory of its own; any other Tensor itself."""
    return wrap(input._data.conj_physical()) if input._data.is_complex() else input


def adjoint(x: Tensor) -> Tensor:
    """The conjugate, with the last two axes exchanged."""
    return conjugated(swapaxes(x, -2, -1))


def moveaxis(x: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Moves some axes to new positions; the others keep their order."""
    payload = unwrap("moveaxis", x)
    old, new = (
        [checks.axis("moveaxis", a, payload.ndim) for a in checks.integers("moveaxis", "axis", axes)]
        for axes in (source, destination)
    )
    return wrap(checks.run("moveaxis", torch.movedim, payload, old, new))


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """Inserts an axis of size one.

    Args:
        input_x: a Tensor.
        axis: the place of the new axis in the result; -1 makes it the last.

    Returns:
        A view of `input_x` with one more axis.

    Examples:
        >>> ops.expand_dims(ops.ones((2, 3)), 1).shape
        (2, 1, 3)
    """
    x = unwrap("expand_dims", input_x)
    return wrap(x.unsqueeze(checks.axis("expand_dims", axis, x.ndim + 1)))


def squeeze(input: Tensor, axis: int | Sequence[int] | None = None) -> Tensor:
    """Drops axes of size one.

    Args:
        input: a Tensor.
        axis: an axis or a tuple of axes; by default all. One whose size is not one stays, without an error.

    Returns:
        A view of `input`.

    Examples:
        >>> x = ops.ones((1, 3, 1))
        >>> ops.squeeze(x).shape, ops.squeeze(x, -1).shape
        ((3,), (1, 3))
    """
    x = unwrap("squeeze", input)
    return wrap(x.squeeze(checks.axes("squeeze", axis, x.ndim)))


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merges a range of axes: by default all but the first."""
    x = unwrap("flatten", input)
    if checks.one_of("flatten", "order", order, ("C", "F")) == "F":
        x = x.permute(tuple(reversed(range(x.ndim))))
    if x.ndim < 2 and (start_dim, end_dim) == (1, -1):
        return wrap(x.reshape(-1))
    first, last = checks.axis("flatten", start_dim, x.ndim), checks.axis("flatten", end_dim, x.ndim)
    if first > last:
        raise ValueError(f"For 'flatten', 'start_dim' ({start_dim}) comes after 'end_dim' ({end_dim}).")
    return wrap(x.flatten(first, last))


def broadcast_to(input: Tensor, shape: Any) -> Tensor:
    """Repeats axes of size one, and adds axes in front, without copying.

    Args:
        input: a Tensor.
        shape: the new shape, which is matched with the old from the last axis. -1 keeps an old size.

    Returns:
        A view of `input` in that shape.

    Examples:
        >>> print(ops.broadcast_to(Tensor([1, 2, 3]), (2, -1)))
        [[1 2 3]
         [1 2 3]]
    """
    x, sizes = unwrap("broadcast_to", input), checks.integers("broadcast_to", "shape", shape, -1)
    try:
        return wrap(x.expand(sizes))
    except RuntimeError:
        raise ValueError(f"For 'broadcast_to', shape {tuple(x.shape)} cannot become {sizes}.") from None


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Broadcasts to the shape of `other`."""
    return broadcast_to(input, shape(other))


def narrow(input: Tensor, axis: int, start: int, length: int) -> Tensor:
    """`length` entries of an axis, from `start` on."""
    x = unwrap("narrow", input)
    along, count = axis_of("narrow", x, axis), checks.integer("narrow", "length", length, 0)
    first, size = checks.integer("narrow", "start", start), x.shape[along]
    if first < -size or (first + size if first < 0 else first) + count > size:
        raise ValueError(f"For 'narrow', {count} entries from {first} do not fit an axis of size {size}.")
    return wrap(x.narrow(along, first, count))


def pieces(views: Sequence[torch.Tensor]) -> tuple[Tensor, ...]:
    """The views that one torch call gave, as Tensors that can be written to."""
    return tuple([wrap(writable(view)) for view in views])


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Cuts an axis into pieces of one size, or of the listed sizes.

    Args:
        tensor: the Tensor to cut.
        split_size_or_sections: the size of each piece, of which the last may be smaller; or a list of sizes
            that add up to that of the axis. An int is not the number of pieces, as it is in `ops.Split`.
        axis: the axis to cut.

    Returns:
        A tuple of views of `tensor`.

    Examples:
        >>> print(*ops.split(ops.arange(5), 2))
        [0 1] [2 3] [4]
        >>> print(*ops.split(ops.arange(5), [1, 4]))
        [0] [1 2 3 4]
    """
    x = unwrap("split", tensor)
    along = axis_of("split", x, axis)
    if not isinstance(split_size_or_sections, tuple | list):
        return pieces(torch.split(x, checks.integer("split", "split_size", split_size_or_sections, 1), along))
    sizes = checks.integers("split", "sections", split_size_or_sections, 0)
    if sum(sizes) != x.shape[along]:
        raise ValueError(f"For 'split', the sections {sizes} must add up to {x.shape[along]}.")
    return pieces(torch.split(x, list(sizes), along))


def chunk(input: Tensor, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Cuts an axis into at most `chunks` pieces."""
    x = unwrap("chunk", input)
    return pieces(x.chunk(checks.integer("chunk", "chunks", chunks, 1), axis_of("chunk", x, axis)))


def unstack(input_x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, each without that axis."""
    x = unwrap("unstack", input_x)
    return pieces(x.unbind(axis_of("unstack", x, axis)))
