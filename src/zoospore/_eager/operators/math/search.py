"""Positions: of extreme values, of non-zero elements, and in sorted sequences."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import reduction
from zoospore._eager.operators.math.elementwise import Kernel, Number, Operand

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def position(operator: str, kernel: Kernel, input: Tensor, axis: int | None, keep: bool) -> torch.Tensor:
    """`torch.argmax` or `torch.argmin`, with the checks."""
    x = unwrap(operator, input)
    along = None if axis is None else checks.axis(operator, axis, x.ndim)
    reduction.check_not_empty(operator, x, range(x.ndim) if along is None else [along])
    return kernel(reduction.comparable(operator, x), along, keep)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first largest value, as int64."""
    return wrap(position("argmax", torch.argmax, input, dim, keepdim))


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the first smallest value, as int32."""
    return wrap(position("argmin", torch.argmin, input, axis, bool(keepdims)).to(torch.int32))


def _with_position(
    operator: str, input: Tensor, axis: int | None, keepdims: bool, initial: Number | None, where: Any
) -> tuple[Tensor, Tensor]:
    largest = operator == "max"
    if axis is None:
        extreme = reduction.amax if largest else reduction.amin
        value = extreme(input, initial=initial, where=where)
        return value, wrap(torch.zeros_like(value._data, dtype=torch.int64))
    x = reduction.with_initial(operator, input, initial, where)
    along = checks.axis(operator, axis, x.ndim)
    reduction.check_not_empty(operator, x, [along])
    keys = reduction.comparable(operator, x)
    if initial is not None:
        start = reduction.comparable(operator, to_payload(initial, x.dtype))
        keys = torch.maximum(keys, start) if largest else torch.minimum(keys, start)
    values, found = keys.max(along, keepdims) if largest else keys.min(along, keepdims)
    return wrap(reduction.restored(values, x.dtype)), wrap(found)


def max(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = None,
) -> tuple[Tensor, Tensor]:
    """The largest values and their positions. With no axis both are 0-d and the position is 0."""
    return _with_position("max", input, axis, keepdims, initial, where)


def min(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Number | None = None,
    where: Any = None,
) -> tuple[Tensor, Tensor]:
    """The smallest values and their positions. With no axis both are 0-d and the position is 0."""
    return _with_position("min", input, axis, keepdims, initial, where)


def argwhere(input: Tensor) -> Tensor:
    """The int64 coordinates of the non-zero elements, one row each."""
    x = unwrap("argwhere", input)
    return wrap(torch.nonzero(x.to(torch.bool) if x.dtype in promotion.WIDE_UNSIGNED else x))


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The int64 coordinates of the non-zero elements: one row each, or one vector for each axis."""
    x = unwrap("nonzero", input)
    return (
        tuple(map(wrap, argwhere(wrap(torch.atleast_1d(x)))._data.unbind(1))) if as_tuple else argwhere(input)
    )


def searchsorted(
    sorted_sequence: Tensor,
    values: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where `values` go in the last axis to keep it sorted: before equal elements, or with `right` after."""
    name = "searchsorted"
    if checks.one_of(name, "side", side, (None, "left", "right")) == "left" and right:
        raise ValueError("For 'searchsorted', side='left' contradicts right=True.")
    unwrap(name, sorted_sequence, "sorted_sequence")
    pair = promotion.tensor_operands(name, sorted_sequence, values)
    sequence, wanted = (reduction.comparable(name, operand).contiguous() for operand in pair)
    if sorter is not None:
        order = checks.indices(name, unwrap(name, sorter, "sorter"))
        if order.shape != sequence.shape:
            raise ValueError(f"For '{name}', 'sorter' has shape {sorter.shape}, not {sorted_sequence.shape}.")
        sequence = checks.run(name, torch.gather, sequence, -1, order)
    after = right or side == "right"
    return wrap(checks.run(name, torch.searchsorted, sequence, wanted, out_int32=out_int32, right=after))


def bucketize(input: Tensor, boundaries: Sequence[float] | Tensor, *, right: bool = False) -> Tensor:
    """The int32 number of boundaries below each element; with `right`, of those not above it."""
    x = unwrap("bucketize", input)
    x = promotion.widened(x) if x.is_floating_point() else x.to(torch.float64)
    if isinstance(boundaries, list | tuple) and any(low > high for low, high in pairwise(boundaries)):
        raise ValueError(f"For 'bucketize', the boundaries must be sorted, but got {boundaries}.")
    edges = to_payload(boundaries, x.dtype)
    checks.rank("bucketize", edges, 1)
    return searchsorted(wrap(edges), wrap(x), out_int32=True, right=right)
