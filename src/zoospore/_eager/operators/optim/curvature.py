"""Kronecker factors of a layer's Fisher matrix, and their damped inverses, for THOR."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import devices
from zoospore._core.holder import wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def second_moment(samples: Tensor) -> Tensor:
    """The mean outer product of the vectors along the last axis, in float32."""
    rows = (
        samples._data.detach().flatten(0, -2).float()
        if samples.ndim > 1
        else samples._data.detach()[None].float()
    )
    return wrap(rows.T @ rows / rows.shape[0])


def occurrences(ids: Tensor, size: int) -> Tensor:
    """How often each index below `size` occurs."""
    flat = ids._data.reshape(-1).long()
    is_inside = (flat >= 0) & (flat < size)
    return wrap(flat.new_zeros(size, dtype=torch.float32).index_add(0, flat * is_inside, is_inside.float()))


def identity_blocks(size: int, block: int) -> Tensor:
    """The diagonal blocks of a unit matrix, whose last one may reach past its end."""
    side = min(size, block)
    return wrap(torch.eye(side, device=devices.current()).repeat(-(-size // side), 1, 1))


def inverse_blocks(factor: Tensor, damping: Tensor, like: Tensor) -> Tensor:
    """The inverses of the diagonal blocks of `factor + damping * I`, in the shape of `like`."""
    (count, side, _), matrix = like.shape, factor._data
    spare = count * side - matrix.shape[0]
    tiles = torch.constant_pad_nd(matrix, (0, spare, 0, spare)).reshape(count, side, count, side)
    blocks = tiles.diagonal(dim1=0, dim2=2).permute(2, 0, 1)
    is_spare = torch.arange(count * side, device=matrix.device).reshape(count, side) >= matrix.shape[0]
    # Ones beyond the end keep the last block regular, even without damping.
    return wrap(torch.linalg.inv_ex(blocks + torch.diag_embed(is_spare + damping._data))[0])


def times_blocks(blocks: Tensor, matrix: Tensor) -> Tensor:
    """The block-diagonal matrix times `matrix`."""
    (count, side, _), rows = blocks.shape, matrix.shape[0]
    padded = torch.constant_pad_nd(matrix._data.float(), (0, 0, 0, count * side - rows))
    return wrap((blocks._data @ padded.reshape(count, side, -1)).flatten(0, 1)[:rows])
