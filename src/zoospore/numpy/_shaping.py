"""The same elements in another shape or order; joining and splitting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.shape import arrangement, shapes, slicing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import ArrayLike, Shape, as_array, common_arrays, members

Arrays = Sequence[ArrayLike] | Tensor


def size(a: ArrayLike, axis: int | None = None) -> int:
    """The number of elements, in all or along one axis."""
    x = as_array(a)
    return shapes.size(x) if axis is None else x.shape[shapes.axis_of("size", x._data, axis)]


def array_str(a: ArrayLike) -> str:
    return str(as_array(a))


def reshape(x: ArrayLike, new_shape: Shape) -> Tensor:
    """The same elements, in row-major order, in another shape.

    Args:
        x: a Tensor, or nested lists or tuples.
        new_shape: an int, or a tuple or list of ints. One may be -1, and then follows from the others.

    Returns:
        A Tensor of that shape. It is a view of a Tensor `x` where the layout allows one.

    Examples:
        >>> print(ms.numpy.reshape(ms.numpy.arange(6), (2, -1)))
        [[0 1 2]
         [3 4 5]]
    """
    return shapes.reshape(as_array(x), new_shape)


def ravel(x: ArrayLike) -> Tensor:
    return shapes.ravel(as_array(x))


def expand_dims(a: ArrayLike, axis: Shape) -> Tensor:
    """Inserts axes of size one, at the given positions of the result."""
    x, listed = as_array(a), checks.integers("expand_dims", "axis", axis)
    added = {checks.axis("expand_dims", each, x.ndim + len(listed)) for each in listed}
    if len(added) < len(listed):
        raise ValueError(f"For 'expand_dims', an axis is repeated in {axis}.")
    for each in sorted(added):
        x = shapes.expand_dims(x, each)
    return x


def squeeze(a: ArrayLike, axis: Axes = None) -> Tensor:
    return shapes.squeeze(as_array(a), axis)


def transpose(a: ArrayLike, axes: Axes = None) -> Tensor:
    """Puts the axes in the given order, by default the reverse one."""
    x = as_array(a)
    order = range(x.ndim)[::-1] if axes is None else axes
    return shapes.transpose(x, checks.integers("transpose", "axes", order))


def swapaxes(x: ArrayLike, axis1: int, axis2: int) -> Tensor:
    return shapes.swapaxes(as_array(x), axis1, axis2)


def moveaxis(a: ArrayLike, source: Shape, destination: Shape) -> Tensor:
    return shapes.moveaxis(as_array(a), source, destination)


def rollaxis(x: ArrayLike, axis: int, start: int = 0) -> Tensor:
    """Moves an axis to just before the one that is now at `start`."""
    array = as_array(x)
    source, rank = checks.axis("rollaxis", axis, array.ndim), array.ndim
    if not -rank <= checks.integer("rollaxis", "start", start) <= rank:
        raise ValueError(f"For 'rollaxis', 'start' must be in [{-rank}, {rank}], but got {start}.")
    before = start + rank if start < 0 else start
    return shapes.moveaxis(array, source, before - (source < before))


def _each(kernel: Callable[[Tensor], Tensor], arrays: Sequence[ArrayLike]) -> Any:
    results = [kernel(as_array(array)) for array in arrays]
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: ArrayLike) -> Any:
    return _each(shapes.atleast_1d, arys)


def atleast_2d(*arys: ArrayLike) -> Any:
    return _each(shapes.atleast_2d, arys)


def atleast_3d(*arys: ArrayLike) -> Any:
    return _each(shapes.atleast_3d, arys)


def broadcast_to(array: ArrayLike, shape: Shape) -> Tensor:
    return shapes.broadcast_to(as_array(array), shape)


def broadcast_arrays(*args: ArrayLike) -> list[Tensor]:
    arrays = [as_array(array) for array in args]
    shape = checks.broadcast("broadcast_arrays", *[array.shape for array in arrays])
    return [shapes.broadcast_to(array, shape) for array in arrays]


def flip(m: ArrayLike, axis: Axes = None) -> Tensor:
    """Reverses the given axes, by default all."""
    x = as_array(m)
    return arrangement.flip(x, tuple(range(x.ndim)) if axis is None else axis)


def flipud(m: ArrayLike) -> Tensor:
    return arrangement.flipud(as_array(m))


def fliplr(m: ArrayLike) -> Tensor:
    return arrangement.fliplr(as_array(m))


def roll(a: ArrayLike, shift: Shape, axis: Axes = None) -> Tensor:
    """Shifts entries around some axes, or around the flattened array. `shift` and `axis` broadcast."""
    x, amounts = as_array(a), checks.integers("roll", "shift", shift)
    if axis is None:
        return arrangement.roll(x, sum(amounts))
    axes = checks.integers("roll", "axis", axis)
    (count,) = checks.broadcast("roll", [len(amounts)], [len(axes)])
    for at in range(count):
        x = arrangement.roll(x, amounts[at % len(amounts)], axes[at % len(axes)])
    return x


def rot90(a: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    return arrangement.rot90(as_array(a), k, axes)


def tile(a: ArrayLike, reps: Shape) -> Tensor:
    """Repeats the whole array along each axis.

    `reps` and the shape are matched from the last axis, and the shorter is filled with ones in front.

    Args:
        a: a Tensor, a number, or nested lists or tuples.
        reps: the number of copies along the last axis, or a tuple or list with one for each axis.

    Returns:
        A new Tensor, each of whose sizes is the old one times the number of copies.

    Examples:
        >>> print(ms.numpy.tile([1, 2], 3))
        [1 2 1 2 1 2]
    """
    return arrangement.tile(as_array(a), checks.integers("tile", "reps", reps, 0))


def repeat(a: ArrayLike, repeats: Shape | Tensor, axis: int | None = None) -> Tensor:
    return arrangement.repeat_interleave(as_array(a), repeats, axis)


def _parts(operator: str, arrays: Arrays) -> list[Tensor]:
    return common_arrays(*members(operator, arrays))


def concatenate(arrays: Arrays, axis: int | None = 0) -> Tensor:
    """Joins arrays along an axis that they have.

    Args:
        arrays: a tuple or list of arrays whose shapes differ on that axis alone.
        axis: the axis to join along. None flattens each array first.

    Returns:
        A new Tensor in their common dtype.

    Examples:
        >>> x, y = Tensor([[1, 2]]), Tensor([[3, 4]])
        >>> print(ms.numpy.concatenate([x, y], axis=1), ms.numpy.concatenate([x, y], axis=None))
        [[1 2 3 4]] [1 2 3 4]
    """
    parts = _parts("concatenate", arrays)
    if axis is None:
        return arrangement.cat([shapes.ravel(part) for part in parts])
    return arrangement.cat(parts, axis)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Tensor:
    return concatenate((arr, values), axis)


def stack(arrays: Arrays, axis: int = 0) -> Tensor:
    return arrangement.stack(_parts("stack", arrays), axis)


def vstack(tup: Arrays) -> Tensor:
    return arrangement.vstack(_parts("vstack", tup))


def hstack(tup: Arrays) -> Tensor:
    return arrangement.hstack(_parts("hstack", tup))


def dstack(tup: Arrays) -> Tensor:
    return arrangement.dstack(_parts("dstack", tup))


def column_stack(tup: Arrays) -> Tensor:
    return arrangement.column_stack(_parts("column_stack", tup))


def array_split(x: ArrayLike, indices_or_sections: Shape, axis: int = 0) -> Sequence[Tensor]:
    """A tuple of that many pieces, of which the first may be longer; or a list of those between indices."""
    pieces = slicing.tensor_split(as_array(x), indices_or_sections, axis)
    return list(pieces) if isinstance(indices_or_sections, tuple | list) else pieces


def split(x: ArrayLike, indices_or_sections: Shape, axis: int = 0) -> Sequence[Tensor]:
    """`array_split`, except that a number of pieces has to divide the axis."""
    array = as_array(x)
    pieces = array_split(array, indices_or_sections, axis)
    if isinstance(indices_or_sections, int) and pieces[0].shape != pieces[-1].shape:
        raise ValueError(
            f"For 'split', an axis of size {array.shape[axis]} cannot make {len(pieces)} equal pieces."
        )
    return pieces


def vsplit(x: ArrayLike, indices_or_sections: Shape) -> Sequence[Tensor]:
    return split(x, indices_or_sections, 0)


def hsplit(x: ArrayLike, indices_or_sections: Shape) -> Sequence[Tensor]:
    array = as_array(x)
    return split(array, indices_or_sections, 0 if array.ndim == 1 else 1)


def dsplit(x: ArrayLike, indices_or_sections: Shape) -> Sequence[Tensor]:
    return split(x, indices_or_sections, 2)
