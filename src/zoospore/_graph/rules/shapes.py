"""What type rules are written with. A result's strides are those that the library's kernel would give."""

from collections.abc import Sequence

import torch

from zoospore._core.shapes import broadcast_shapes
from zoospore._graph.ir.graph import ABSENT, TensorType, dense_strides
from zoospore._graph.ir.records import Declined
from zoospore._graph.sizes.assumptions import hinted

#: One axis, several, or None for all.
Axes = Sequence[int] | int | None
Ints = Sequence[int]


def require(*conditions: object) -> None:
    if not all(conditions):
        raise Declined


def require_floats(x: TensorType, *others: TensorType | None) -> None:
    """All that are given have one floating-point dtype, and none is empty."""
    require(x.dtype.is_floating_point, *(k.dtype is x.dtype and k.numel for k in (x, *others) if k))


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank)
    return axis % rank


def axes_of(given: Axes, rank: int) -> list[int]:
    listed = [given] if isinstance(given, int) else given or range(rank)
    axes = [axis_of(axis, rank) for axis in listed]
    require(len(set(axes)) == len(axes))
    return axes


def resized(shape: Ints, axis: int, *sizes: int) -> tuple[int, ...]:
    """With these sizes, if any, in the place of one axis."""
    return *shape[:axis], *sizes, *shape[axis + 1 :]


def broadcast(*shapes: Ints) -> tuple[int, ...]:
    try:
        return broadcast_shapes(*shapes)
    except ValueError:
        raise Declined from None


def per_axis(values: Ints, count: int) -> list[int]:
    """A setting of a window, which may be given once for all axes."""
    require(len(values) in (1, count))
    return list(values) * (count // len(values))


def row_major(x: TensorType, shape: Ints | None = None, dtype: torch.dtype | None = None) -> TensorType:
    return x.contiguous(shape)._replace(dtype=dtype or x.dtype)


def shape_of_first(x: TensorType, *_: object, **__: object) -> list[Ints]:
    return [x.shape]


def shape_of_second(g: TensorType, x: TensorType, *_: object) -> list[Ints]:
    """That of a gradient, whose operator takes the cotangent and then the operand."""
    return [x.shape]


def only_wanted(gradients: Sequence[TensorType], wanted: Sequence[bool]) -> list[TensorType]:
    return [kind if asked else ABSENT for kind, asked in zip(gradients, wanted, strict=True)]


def following(x: TensorType, shape: Ints, *strides: Ints) -> TensorType:
    """Dense, in the order that torch's iterator finds for operands with these strides, the first foremost."""

    sizes, hints = hinted((shape, strides))

    def compare(inner: int, outer: int) -> int:
        for steps in hints:
            if steps[inner] and steps[outer]:
                if steps[inner] != steps[outer]:
                    return steps[inner] - steps[outer]
                if sizes[inner] > sizes[outer]:
                    return 1
        return 0

    # The comparison is no total order, so the result depends on this very insertion sort.
    inward = list(range(len(shape)))[::-1]
    for moving in range(1, len(shape)):
        for before in reversed(range(moving)):
            if (verdict := compare(inward[before], inward[moving])) < 0:
                break
            if verdict:
                inward[before], inward[moving], moving = inward[moving], inward[before], before
    return x._replace(shape=tuple(shape), strides=dense_strides(shape, inward[::-1]))


def preserved(x: TensorType) -> TensorType:
    """That of a clone."""
    return x if x.is_dense else following(x, x.shape, x.strides)


def is_channels_last(x: TensorType) -> bool:
    """As torch judges it, from the strides alone; in doubt it is not."""
    x = hinted(x)
    if len(x.shape) not in (4, 5) or not x.numel or not x.strides[1]:
        return False
    least = 0
    for axis in (1, *range(len(x.shape) - 1, 1, -1), 0):
        if x.strides[axis] < least or (axis == 0 and least == x.strides[1]):
            return False
        least = x.strides[axis] * x.shape[axis]
    return True


def image(x: TensorType, shape: Ints | None = None, channels_last: bool | None = None) -> TensorType:
    """Row-major or with the channels innermost; by default, as `x` is."""
    shape = x.shape if shape is None else tuple(shape)
    is_last = is_channels_last(x) if channels_last is None else channels_last
    order = [0, *range(2, len(shape)), 1] if is_last else None
    return x._replace(shape=shape, strides=dense_strides(shape, order))
