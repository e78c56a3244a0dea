"""What the operators that only move elements share: their indices, and the dtypes that torch lacks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion, staging, tape
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap
from zoospore._core.torch_private import storage_key
from zoospore._eager.operators.math.elementwise import Kernel

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _carrier(dtype: torch.dtype) -> torch.dtype:
    """torch has few kernels for the wide unsigned dtypes; their values survive a trip through int64."""
    return torch.int64 if dtype in promotion.WIDE_UNSIGNED else dtype


def moved(operator: str, kernel: Kernel, x: torch.Tensor, *arguments: Any) -> torch.Tensor:
    """`checks.run` for a kernel that copies elements of `x`, whatever their dtype."""
    if x.dtype in promotion.WIDE_UNSIGNED:
        return checks.run(operator, kernel, x.to(torch.int64), *arguments).to(x.dtype)
    return checks.run(operator, kernel, x, *arguments)


def source_for(target: torch.Tensor, value: Any) -> torch.Tensor:
    """`value` as a payload that `write` can put into `target`, even if the two shared memory."""
    source = to_payload(value, target.dtype)
    if source.device != target.device or source.dtype in promotion.WIDE_UNSIGNED:
        source = source.to(target.device, _carrier(target.dtype))
    return source.clone() if storage_key(source) == storage_key(target) else source


def write(target: Tensor, change: Callable[[torch.Tensor], object]) -> Tensor:
    """`tape.write` for a `change` that copies elements from a `source_for` the target."""

    def through_carrier(x: torch.Tensor) -> None:
        carried = x.to(torch.int64)
        change(carried)
        x.copy_(carried)

    tape.write(target, through_carrier if target._data.dtype in promotion.WIDE_UNSIGNED else change)
    return target


def index_of(operator: str, indices: object) -> torch.Tensor:
    """The payload of a Tensor of indices, as int64."""
    return checks.indices(operator, unwrap(operator, indices, "indices"))


def from_start(index: torch.Tensor, size: int) -> torch.Tensor:
    """Counts negative indices from the end. One that was out of range stays so."""
    return torch.where(index < 0, index + size, index)


@staging.with_eager_form(lambda rows, device: torch.tensor(rows, dtype=torch.int64, device=device))
def _as_table(rows: Sequence[Sequence[int]], device: torch.device) -> torch.Tensor:
    return to_payload(rows, torch.int64).to(device)


def flat_positions(operator: str, index: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Coordinates, along the last axis of `index`, as row-major positions in the leading axes of `shape`.

    A coordinate out of range gives a position out of range, so the kernel that uses it reports it.
    """
    if not index.ndim or index.shape[-1] > len(shape):
        raise ValueError(
            f"For '{operator}', the last axis of the indices must hold up to {len(shape)} coordinates, "
            f"but their shape is {tuple(index.shape)}."
        )
    if index.shape[-1] == 1:
        return index[..., 0]
    sizes = shape[: index.shape[-1]]
    steps = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    limits, strides = _as_table([sizes, steps], index.device)
    return torch.where(((index >= 0) & (index < limits)).all(-1), (index * strides).sum(-1), -1)
