"""Lookups and additions at indices that may repeat. What meets at one place is summed in float32 or wider.

torch sums there in the operands' dtype, where a bfloat16 count stops at 256 and a float16 one at 2048.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import checks
from zoospore._core.composites.base import Gradients
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.promotion import HALVES
from zoospore._eager.operators.shape.moves import moved

_aten = torch.ops.aten


def _summing_in_float32(
    found: torch.Tensor,
    x: torch.Tensor,
    indices: Sequence[torch.Tensor],
    gradient: Callable[..., torch.Tensor],
) -> torch.Tensor:
    """What was `found` in a 16-bit `x`, whose gradient is `gradient(float32 cotangent, *indices)`.

    Widening `x` instead would make each lookup cost as much as the whole table.
    """
    count, dtype = len(indices), x.dtype

    def backward(saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> Gradients:
        return gradient(cotangents[0].float(), *saved[1 : 1 + count]).to(dtype), *[None] * count

    return with_gradient([found], [x, *indices], backward)[0]


def _along_axis(
    found: torch.Tensor, x: torch.Tensor, axis: int, index: torch.Tensor, add: Callable[..., torch.Tensor]
) -> torch.Tensor:
    shape = x.shape
    return _summing_in_float32(found, x, [index], lambda g, at: add(g.new_zeros(shape), axis, at, g))


def entries(operator: str, x: torch.Tensor, axis: int, index: torch.Tensor) -> torch.Tensor:
    """The entries of an axis at a vector of non-negative indices."""
    found = moved(operator, torch.index_select, x, axis, index)
    return _along_axis(found, x, axis, index, torch.index_add) if x.dtype in HALVES else found


def elements(operator: str, x: torch.Tensor, axis: int, index: torch.Tensor) -> torch.Tensor:
    """One element along `axis` for each element of `index`."""
    found = moved(operator, torch.gather, x, axis, index)
    return _along_axis(found, x, axis, index, torch.scatter_add) if x.dtype in HALVES else found


def indexed(operator: str, x: torch.Tensor, indices: Sequence[torch.Tensor | None]) -> torch.Tensor:
    """`x[indices]`, in which None stands for a whole axis."""
    found = moved(operator, _aten.index.Tensor, x, indices)
    if x.dtype not in HALVES or all(index is None or index.dtype is torch.bool for index in indices):
        return found
    shape, whole = x.shape, [index is None for index in indices]

    def gradient(g: torch.Tensor, *given: torch.Tensor) -> Any:
        rest = iter(given)
        return _aten.index_put(g.new_zeros(shape), [None if skip else next(rest) for skip in whole], g, True)

    return _summing_in_float32(found, x, [index for index in indices if index is not None], gradient)


def rows(
    operator: str, table: torch.Tensor, ids: torch.Tensor, frozen: int = -1, by_frequency: bool = False
) -> torch.Tensor:
    """Rows of a matrix. Row `frozen` gets no gradient; `by_frequency`, each gets the mean of its uses."""
    found = checks.run(operator, torch.embedding, table, ids, frozen, by_frequency)
    # The CUDA kernel of the gradient sums in float32 by itself.
    if table.dtype not in HALVES or not table.is_cpu:
        return found
    settings = table.shape[0], frozen, by_frequency
    return _summing_in_float32(
        found, table, [ids], lambda g, at: _aten.embedding_dense_backward(g, at, *settings)
    )


def accumulate(
    target: torch.Tensor, values: torch.Tensor, add: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """Runs `add(target, values)`, which adds in place, with one rounding for each element of `target`."""
    if target.dtype not in HALVES:
        return add(target, values)
    return target.copy_(add(target.float(), values.float()))
