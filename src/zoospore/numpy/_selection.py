"""Elements chosen by conditions or by indices, and functions applied to parts of an array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import checks, staging
from zoospore._core.dtypes import int32, is_integral
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import logic, search
from zoospore._eager.operators.shape import indexing, shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.numpy._arrays import (
    ArrayLike,
    Shape,
    as_array,
    cast,
    common_arrays,
    is_number,
    members,
    operand,
    payload,
)


def _mask(condition: Any) -> Tensor:
    return wrap(payload(condition, torch.bool))


def where(condition: ArrayLike, x: ArrayLike | None = None, y: ArrayLike | None = None) -> Any:
    """`x` where `condition` holds and `y` elsewhere; without them, the indices where it holds.

    Args:
        condition: an array of any dtype, in which non-zero values count as true.
        x, y: Tensors, numbers, or nested lists or tuples; both or neither. The three shapes broadcast
            together.

    Returns:
        A Tensor of the broadcast shape, in the common dtype of `x` and `y`. Without them, a tuple with a
        vector of int32 indices for each axis.

    Examples:
        >>> print(ms.numpy.where([1, 0, 2], [10, 20, 30], -1))
        [10 -1 30]
    """
    if x is None and y is None:
        return shapes.unstack(cast(argwhere(condition), int32), 1)
    if x is None or y is None:
        raise ValueError("For 'where', 'x' and 'y' must be given together.")
    chosen, other = common_arrays(x, y)
    return logic.where(_mask(condition), chosen, other)


def argwhere(a: ArrayLike) -> Tensor:
    if not (x := as_array(a)).ndim:
        raise ValueError("For 'argwhere', the input must have at least one axis.")
    return search.argwhere(x)


def select(condlist: ArrayLike, choicelist: ArrayLike, default: ArrayLike = 0) -> Tensor:
    """For each element, the choice whose condition is the first to hold."""
    conditions, choices = members("select", condlist), common_arrays(*members("select", choicelist))
    if len(conditions) != len(choices):
        raise ValueError(f"For 'select', got {len(conditions)} conditions for {len(choices)} choices.")
    result: Tensor = operand(default)
    for condition, choice in zip(reversed(conditions), reversed(choices), strict=True):
        result = logic.where(_mask(condition), choice, result)
    return result


def choose(a: ArrayLike, choices: ArrayLike, mode: str = "clip") -> Tensor:
    return indexing.choose(as_array(a), common_arrays(*members("choose", choices)), mode)


def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None, mode: str = "clip") -> Tensor:
    return indexing.take(as_array(a), as_array(indices), axis, mode)


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None) -> Tensor:
    """One element along `axis` for each index. The other axes of the two broadcast."""
    name, x, index = "take_along_axis", payload(arr), payload(indices)
    x, along = (x.reshape(-1), 0) if axis is None else (x, shapes.axis_of(name, x, axis))
    checks.rank(name, index, x.ndim)
    others = checks.broadcast(name, *[(*t.shape[:along], *t.shape[along + 1 :]) for t in (x, index)])
    shape = (*others[:along], -1, *others[along:])
    return indexing.gather_elements(wrap(x.expand(shape)), along, wrap(index.expand(shape)))


def _strides(operator: str, sizes: Sequence[int], order: str) -> list[int]:
    row_major = checks.one_of(operator, "order", order, ("C", "F")) == "C"
    return [math.prod(sizes[at + 1 :] if row_major else sizes[:at]) for at in range(len(sizes))]


def unravel_index(indices: ArrayLike, shape: Shape, order: str = "C") -> tuple[Tensor, ...]:
    """Flat positions as coordinates. A position outside the shape is moved to its nearest end."""
    given, sizes = payload(indices), checks.integers("unravel_index", "shape", shape, 1)
    flat = given.to(torch.int64).clamp(0, math.prod(sizes) - 1)
    dtype = given.dtype if is_integral(given.dtype) else torch.int32
    strides = _strides("unravel_index", sizes, order)
    return tuple(
        [wrap((flat // stride % size).to(dtype)) for size, stride in zip(sizes, strides, strict=True)]
    )


def ravel_multi_index(
    multi_index: ArrayLike, dims: Shape, mode: str | Sequence[str] = "clip", order: str = "C"
) -> Tensor:
    """Coordinates as flat positions, which are float32 as in MindSpore."""
    name = "ravel_multi_index"
    sizes = checks.integers(name, "dims", dims, 1)
    coordinates = [payload(each, torch.int64) for each in members(name, multi_index)]
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(coordinates) == len(modes) == len(sizes):
        raise ValueError(f"For '{name}', expected one array of coordinates and one mode for each of {sizes}.")
    flat = coordinates[0].new_zeros(checks.broadcast(name, *[each.shape for each in coordinates]))
    for index, size, stride, rule in zip(
        coordinates, sizes, _strides(name, sizes, order), modes, strict=True
    ):
        wraps = checks.one_of(name, "mode", rule, ("clip", "wrap")) == "wrap"
        flat = flat + (index % size if wraps else index.clamp(0, size - 1)) * stride
    return wrap(flat.to(torch.float32))


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Tensor:
    """Each element-wise function or constant where its condition holds; one more is for what remains."""
    values = payload(x)
    is_single = is_number(condlist) or (isinstance(condlist, Tensor) and condlist.ndim <= values.ndim)
    masks = [payload(c, torch.bool) for c in ([condlist] if is_single else members("piecewise", condlist))]
    for mask in masks:
        checks.fits("piecewise", mask.shape, values.shape)
    if len(funclist) == len(masks) + 1:
        masks.append(~torch.stack(torch.broadcast_tensors(*masks)).any(0))
    if len(funclist) != len(masks):
        raise ValueError(f"For 'piecewise', got {len(funclist)} functions for {len(masks)} conditions.")
    result = torch.zeros_like(values)
    for mask, piece in zip(masks, funclist, strict=True):
        if callable(piece):
            # The function also sees elements outside its domain, whose gradients must not get through.
            guarded = torch.where(mask, values, staging.detach(values))
            piece = staging.callee(piece)(wrap(guarded), *args, **kw)
        result = torch.where(mask, payload(piece, values.dtype), result)
    return wrap(result)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Tensor:
    """Calls `func1d` on each vector along `axis`. The axes of its results take the place of that one."""
    x = payload(arr)
    along = shapes.axis_of("apply_along_axis", x, axis)
    others = (*x.shape[:along], *x.shape[along + 1 :])
    if 0 in others:
        raise ValueError(f"For 'apply_along_axis', shape {tuple(x.shape)} has no vectors along axis {axis}.")
    vectors = shapes.unstack(wrap(x.movedim(along, -1).reshape(math.prod(others), x.shape[along])))
    function = staging.callee(func1d)
    results = payload([function(vector, *args, **kwargs) for vector in vectors])
    added = range(results.ndim - 1)
    whole = results.reshape((*others, *results.shape[1:]))
    return wrap(whole.movedim([len(others) + at for at in added], [along + at for at in added]))


def apply_over_axes(func: Callable[[Tensor, int], Tensor], a: ArrayLike, axes: Shape) -> Tensor:
    """Calls `func(array, axis)` for one axis after another, and restores each axis that it drops."""
    result = as_array(a)
    rank = result.ndim
    for axis in checks.integers("apply_over_axes", "axes", axes):
        along = checks.axis("apply_over_axes", axis, rank)
        result = as_array(staging.callee(func)(result, along))
        checks.rank("apply_over_axes", result._data, rank - 1, rank)
        if result.ndim < rank:
            result = shapes.expand_dims(result, along)
    return result
