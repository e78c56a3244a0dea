"""The type and the offset of each view that an ATen view operator gives.

torch's meta tensors answer for numbers. The rules here are for symbolic sizes, and give the same strides.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import cast

import torch

from zoospore._core.torch_private import OpOverload
from zoospore._graph.ir.graph import Op, TensorType, dense_strides
from zoospore._graph.ir.operators import aten
from zoospore._graph.sizes.assumptions import is_symbolic, pinned
from zoospore._graph.sizes.expressions import Size, current, lowest, maximum, minimum

Ints = Sequence[int]
#: A view's type, and how many elements after the start of its source it begins.
View = tuple[TensorType, int]
#: The end of a slice that has none is at least this.
OPEN_END = 2**62


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise RuntimeError(problem)


def _axis(axis: int, rank: int) -> int:
    if not -max(rank, 1) <= axis < max(rank, 1):
        raise IndexError(f"Dimension {axis} is out of range for a tensor of rank {rank}")
    return axis % max(rank, 1)


def _with_axes(x: TensorType, axes: Sequence[tuple[int, int]]) -> TensorType:
    return x._replace(shape=tuple(size for size, _ in axes), strides=tuple(step for _, step in axes))


def _axes_of(x: TensorType) -> list[tuple[int, int]]:
    return list(zip(x.shape, x.strides, strict=True))


def _whole_shape(x: TensorType, shape: Ints) -> tuple[int, ...]:
    """With the size that a -1 stands for."""
    known = [size for size in shape if size >= 0]
    problem = f"shape {list(shape)} is invalid for input of shape {list(x.shape)}"
    _require(len(known) >= len(shape) - 1 and (len(known) == len(shape) or math.prod(known)), problem)
    whole = tuple(size if size >= 0 else x.numel // math.prod(known) for size in shape)
    _require(math.prod(whole) == x.numel, problem)
    return whole


def _viewed(x: TensorType, shape: Ints) -> list[View]:
    """Each run of axes that lie evenly is divided among the new ones."""
    shape = _whole_shape(x, shape)
    if not x.numel or not x.shape:
        return [(x._replace(shape=shape, strides=x.strides if shape == x.shape else dense_strides(shape)), 0)]
    strides, at, base, old, new = [0] * len(shape), len(shape) - 1, x.strides[-1], 1, 1
    for axis in reversed(range(len(x.shape))):
        old *= x.shape[axis]
        if axis == 0 or (x.shape[axis - 1] != 1 and x.strides[axis - 1] != old * base):
            while at >= 0 and (shape[at] == 1 or new != old):
                strides[at], new, at = new * base, new * shape[at], at - 1
            _require(new == old, "view size is not compatible with the tensor's size and stride")
            base, old, new = x.strides[axis - 1], 1, 1
    return [(x._replace(shape=shape, strides=tuple(strides)), 0)]


def _squeezed(x: TensorType, axes: int | Ints | None = None) -> list[View]:
    listed = range(len(x.shape)) if axes is None else [axes] if isinstance(axes, int) else axes
    chosen = {_axis(axis, len(x.shape)) for axis in listed}
    return [(_with_axes(x, [a for at, a in enumerate(_axes_of(x)) if at not in chosen or a[0] != 1]), 0)]


def _unsqueezed(x: TensorType, axis: int) -> list[View]:
    axes, at = _axes_of(x), _axis(axis, len(x.shape) + 1)
    axes.insert(at, (1, math.prod(axes[at]) if at < len(axes) else 1))
    return [(_with_axes(x, axes), 0)]


def _expanded(x: TensorType, shape: Ints, implicit: bool = False) -> list[View]:
    _require(len(shape) >= len(x.shape), "a tensor cannot be expanded to fewer dimensions")
    axes: list[tuple[int, int]] = []
    for wanted, old in itertools.zip_longest(shape[::-1], _axes_of(x)[::-1]):
        size, step = old or (1, math.prod(axes[0]) if axes and x.shape else 0)
        if wanted < 0 or wanted == size:
            _require(old or wanted >= 0, "a new dimension cannot have the size -1")
        else:
            _require(size == 1, f"the expanded size {wanted!r} must match the existing size {size!r}")
            size, step = wanted, 0
        axes.insert(0, (size, step))
    return [(_with_axes(x, axes), 0)]


def _permuted(x: TensorType, order: Ints) -> list[View]:
    order = [_axis(axis, len(x.shape)) for axis in order]
    _require(sorted(order) == list(range(len(x.shape))), "the axes are no permutation")
    return [(_with_axes(x, [(x.shape[axis], x.strides[axis]) for axis in order]), 0)]


def _transposed(x: TensorType, first: int = 0, second: int = -1) -> list[View]:
    order, (a, b) = list(range(len(x.shape))), (_axis(axis, len(x.shape)) for axis in (first, second))
    return _permuted(x, [b if axis == a else a if axis == b else axis for axis in order])


def slice_bounds(size: int, start: int | None, stop: int | None) -> tuple[int, int]:
    """Those of a forward slice, from the start of the axis and inside it."""

    def inside(bound: int) -> int:
        if lowest(bound) >= OPEN_END:
            return size
        from_end = current().counts_from_end(bound) if isinstance(bound, Size) else bound < 0
        return from_end * maximum(bound + size, 0) + (1 - from_end) * minimum(bound, size)

    first = 0 if start is None else inside(start)
    return first, size if stop is None else maximum(inside(stop), first)


def _sliced(
    x: TensorType, axis: int = 0, start: int | None = None, stop: int | None = None, step: int = 1
) -> list[View]:
    _require(x.shape and step > 0, "a slice needs an axis, and a positive step")
    axes, at = _axes_of(x), _axis(axis, len(x.shape))
    first, last = slice_bounds(x.shape[at], start, stop)
    axes[at] = (last - first + step - 1) // step, x.strides[at] * step
    return [(_with_axes(x, axes), first * x.strides[at])]


def _selected(x: TensorType, axis: int, index: int) -> list[View]:
    axes = _axes_of(x)
    size, step = axes.pop(_axis(axis, len(x.shape)))
    if not -size <= index < size:
        raise IndexError(f"index {index!r} is out of range for a dimension of size {size!r}")
    return [(_with_axes(x, axes), (index + size if index < 0 else index) * step)]


def _pieces(x: TensorType, sizes: Ints, axis: int = 0) -> list[View]:
    axes, at = _axes_of(x), _axis(axis, len(x.shape))
    _require(sum(sizes) == x.shape[at] and all(n >= 0 for n in sizes), "the sections must add up to the size")
    starts, step = itertools.accumulate(sizes, initial=0), x.strides[at]
    return [
        (_with_axes(x, [*axes[:at], (size, step), *axes[at + 1 :]]), start * step)
        for size, start in zip(sizes, starts, strict=False)
    ]


def _split(x: TensorType, length: int, axis: int = 0) -> list[View]:
    size, whole = x.shape[_axis(axis, len(x.shape))], 0
    _require(length > 0, "the pieces must have a positive size")
    while (whole + 1) * length < size:
        whole += 1
    return _pieces(x, [*[length] * whole, size - whole * length], axis)


def _unbound(x: TensorType, axis: int = 0) -> list[View]:
    return [_selected(x, axis, at)[0] for at in range(x.shape[_axis(axis, len(x.shape))])]


def _unfolded(x: TensorType, axis: int, length: int, step: int) -> list[View]:
    axes, at = _axes_of(x), _axis(axis, len(x.shape))
    _require(x.shape and step > 0 and 0 <= length <= x.shape[at], "the window does not fit the dimension")
    axes[at] = (x.shape[at] - length) // step + 1, x.strides[at] * step
    return [(_with_axes(x, [*axes, (length, x.strides[at])]), 0)]


def _diagonal(x: TensorType, offset: int = 0, first: int = 0, second: int = 1) -> list[View]:
    axes, (a, b) = _axes_of(x), (_axis(axis, len(x.shape)) for axis in (first, second))
    _require(a != b, "the axes of a diagonal must differ")
    row, column = maximum(-offset, 0), maximum(offset, 0)
    length = maximum(minimum(x.shape[a] - row, x.shape[b] - column), 0)
    kept = [axis for at, axis in enumerate(axes) if at not in (a, b)]
    start = (row * x.strides[a] + column * x.strides[b]) * minimum(length, 1)
    return [(_with_axes(x, [*kept, (length, x.strides[a] + x.strides[b])]), start)]


def _as_real(x: TensorType) -> list[View]:
    axes = [*((size, 2 * step) for size, step in _axes_of(x)), (2, 1)]
    return [(_with_axes(x._replace(dtype=x.dtype.to_real()), axes), 0)]


def _as_complex(x: TensorType) -> list[View]:
    *axes, pair = _axes_of(x)
    _require(pair == (2, 1) and all(step % 2 == 0 for _, step in axes), "the parts must lie side by side")
    halved = [(size, step // 2) for size, step in axes]
    return [(_with_axes(x._replace(dtype=x.dtype.to_complex()), halved), 0)]


_RULES: dict[Op, Callable[..., list[View]]] = {
    **dict.fromkeys([aten.view.default, aten._unsafe_view.default, aten.reshape.default], _viewed),
    **dict.fromkeys([aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims], _squeezed),
    **dict.fromkeys([aten.split.Tensor, aten.unsafe_split.Tensor], _split),
    **dict.fromkeys([aten.split_with_sizes.default, aten.unsafe_split_with_sizes.default], _pieces),
    **dict.fromkeys([aten.t.default, aten.transpose.int], _transposed),
    aten._reshape_alias.default: lambda x, shape, strides: _viewed(x, shape),
    aten.unsqueeze.default: _unsqueezed,
    aten.expand.default: _expanded,
    aten.permute.default: _permuted,
    aten.slice.Tensor: _sliced,
    aten.select.int: _selected,
    aten.unbind.int: _unbound,
    aten.unfold.default: _unfolded,
    aten.diagonal.default: _diagonal,
    aten.view_as_real.default: _as_real,
    aten.view_as_complex.default: _as_complex,
}


#: A test of a size in these decides which views there are. Any other rule tests sizes only for its strides,
#: or to refuse them.
DECISIVE = (_squeezed, _split)


def view_of(op: Op, kind: TensorType, args: Sequence[object], kwargs: Mapping[str, object]) -> list[View]:
    if is_symbolic((kind.shape, kind.strides, args)):
        if op in _RULES:
            return _RULES[op](kind, *args, **kwargs)
        kind, args = pinned((kind, args))
    base = torch.empty_strided(kind.shape, kind.strides, dtype=kind.dtype, device="meta")
    views = cast(OpOverload, op)(base, *args, **kwargs)
    return [
        (TensorType(tuple(view.shape), view.dtype, view.stride(), kind.device), int(view.storage_offset()))
        for view in (views if isinstance(views, list | tuple) else [views])
    ]


def view_type(op: Op, kind: TensorType, *args: object) -> TensorType:
    return view_of(op, kind, args, {})[0][0]


def can_view(kind: TensorType, shape: Ints) -> bool:
    try:
        view_of(aten.view.default, kind, [shape], {})
    except RuntimeError:
        return False
    return True
