"""Writes in place. Every alias of the target sees them, and the target keeps its dtype and shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, tape
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import unwrap, wrap
from zoospore._core.torch_private import storage_key
from zoospore._eager.operators.math import arithmetic
from zoospore._eager.operators.math.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Overwrites `input` with `src`, cast and broadcast."""
    target = unwrap("copy_", input)
    source = to_payload(src, target.dtype)
    checks.fits("copy_", source.shape, target.shape)
    if storage_key(source) == storage_key(target):
        source = source.clone()
    tape.write(input, lambda x: x.copy_(source, non_blocking))
    return input


def _storable(operator: str, input: Tensor, result: Tensor) -> Tensor:
    """`result` may be narrowed, but not turned from float to integer."""
    have, got = unwrap(operator, input).dtype, result._data.dtype
    if not torch.can_cast(got, have):
        raise TypeError(
            f"For '{operator}', a {FROM_TORCH[got]} result cannot be stored in {FROM_TORCH[have]}."
        )
    return result


def store(operator: str, input: Tensor, result: Tensor) -> Tensor:
    """Finishes an in-place method."""
    checks.fits(operator, _storable(operator, input, result)._data.shape, input._data.shape)
    return copy_(input, result)


def assign(variable: Tensor, value: Operand) -> Tensor:
    """Overwrites a Parameter or Tensor in place.

    Args:
        variable: the Parameter or Tensor to write to. It keeps its shape and dtype.
        value: a Tensor of the same shape, or a single value for every element.

    Returns:
        `variable`, with its new values.

    Examples:
        >>> weight = ms.Parameter(ops.zeros(2), name="weight")
        >>> _ = ops.assign(weight, Tensor([3, 4]))
        >>> print(weight.value())
        [3. 4.]
    """
    shape, given = unwrap("assign", variable, "variable").shape, to_payload(value, variable._data.dtype)
    if given.numel() == 1:
        return copy_(variable, wrap(given.reshape(())))
    if given.shape != shape:
        raise ValueError(f"For 'assign', the value has shape {tuple(given.shape)}, not {tuple(shape)}.")
    return copy_(variable, wrap(given))


def assign_add(variable: Tensor, value: Operand) -> Tensor:
    """Adds `value` to `variable` in place."""
    return assign(variable, _storable("assign_add", variable, arithmetic.add(variable, value)))


def assign_sub(variable: Tensor, value: Operand) -> Tensor:
    """Subtracts `value` from `variable` in place."""
    return assign(variable, _storable("assign_sub", variable, arithmetic.sub(variable, value)))
