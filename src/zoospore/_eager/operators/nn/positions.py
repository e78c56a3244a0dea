"""Operators on the positions of attention: rotary embeddings, and sampling at predicted places."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion
from zoospore._core.composites.rotary import ROTARY
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _table(operator: str, table: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """With a float for each feature."""
    shape, features = table.shape, x.shape[-1]
    checks.fits(operator, shape, x.shape)
    return promotion.as_float(
        table if shape and shape[-1] == features else table.expand(*shape[:-1], features)
    )


def _rotated(
    operator: str, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, interleaved: bool
) -> torch.Tensor:
    if not x.ndim or x.shape[-1] % 2:
        raise ValueError(f"For '{operator}', the last size must be even, but the shape is {tuple(x.shape)}.")
    tables = _table(operator, cos, x), _table(operator, sin, x)
    return ROTARY(checks.floating(operator, x), *tables, interleaved=interleaved, transposed=False)


def rotary_position_embedding(x: Tensor, cos: Tensor, sin: Tensor, mode: int = 0) -> Tensor:
    """Rotates pairs of features: one from each half in mode 0, and neighbours in mode 1."""
    name = "rotary_position_embedding"
    interleaved = checks.one_of(name, "mode", mode, (0, 1)) == 1
    return wrap(
        _rotated(name, unwrap(name, x, "x"), unwrap(name, cos, "cos"), unwrap(name, sin, "sin"), interleaved)
    )


def _packed_positions(lengths: torch.Tensor, tokens: int, rows: int) -> torch.Tensor:
    """Each token's place in its sequence; or its own number, if a table of so many `rows` is by token."""
    numbers, ends = torch.arange(tokens, device=lengths.device), lengths.cumsum(0)
    places = numbers - ((numbers[:, None] >= ends[:-1]) * lengths[:-1]).sum(1)
    # A table of all positions may happen to be as long as the prompts together.
    return torch.where(lengths.sum() == tokens, places, numbers) if rows == tokens else places


def _rows_of_tables(operator: str, x: torch.Tensor, rows: int, given: Tensor) -> torch.Tensor | None:
    """Which rows the tokens take in formats 2 and 3; None if each has its own."""
    checks.rank(operator, x, 2, 3)
    tokens = math.prod(x.shape[:-1])
    if x.ndim == 3 and x.shape[0] != 1:
        return None if rows == tokens else torch.arange(x.shape[1], device=x.device)
    lengths = checks.indices(operator, unwrap(operator, given, "position_ids")).flatten()
    return None if rows == tokens == lengths.shape[0] else _packed_positions(lengths, tokens, rows)


def apply_rotary_pos_emb(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, position_ids: Tensor, cos_format: int = 0
) -> tuple[Tensor, Tensor]:
    """Rotates every head of a query and a key, each (batch, position, features) or (token, features).

    The tables are indexed by `position_ids` in formats 0 and 1. In formats 2 and 3 they have a row for each
    token or else for each position, and `position_ids` holds the lengths of packed sequences. The odd
    formats pair neighbouring features.
    """
    name = "ApplyRotaryPosEmb"
    tables = [unwrap(name, table, "cos and sin") for table in (cos, sin)]
    tables = [table.reshape(-1, table.shape[-1]) for table in tables]
    places: torch.Tensor | None
    if cos_format < 2:
        places = checks.indices(name, unwrap(name, position_ids, "position_ids")).flatten()
    else:
        places = _rows_of_tables(name, unwrap(name, query, "query"), tables[0].shape[0], position_ids)
    if places is not None:
        tables = [lookups.entries(name, table, 0, places) for table in tables]
    count, size = tables[0].shape

    def rotate(given: Tensor) -> Tensor:
        x = unwrap(name, given, "query and key")
        checks.rank(name, x, 2, 3)
        if x.shape[-1] % size or count not in (x.shape[-2], math.prod(x.shape[:-1])):
            raise ValueError(f"For '{name}', {count} angles of {size} features do not suit {tuple(x.shape)}.")
        heads = x.reshape(-1, count, x.shape[-1] // size, size)
        return wrap(
            _rotated(name, heads, tables[0][:, None], tables[1][:, None], cos_format % 2 == 1).reshape(
                x.shape
            )
        )

    return rotate(query), rotate(key)


def multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    """A weighted sum of bilinear samples, at (x, y) in [0, 1], of the maps at `offset` in `value`."""
    name = "multi_scale_deformable_attn_function"
    maps = checks.floating(name, unwrap(name, value, "value"))
    sizes, starts = (checks.indices(name, unwrap(name, x, "shape and offset")) for x in (shape, offset))
    places, weights = (
        promotion.widened(unwrap(name, x, "locations and weight")) for x in (locations, weight)
    )
    checks.rank(name, maps, 4)
    checks.rank(name, weights, 5)
    batch, queries, heads, levels, _ = weights.shape
    wanted = [(batch, heads), (levels, 2), (levels,), (*weights.shape, 2)]
    if [maps.shape[::2], sizes.shape, starts.shape, places.shape] != wanted:
        raise ValueError(
            f"For '{name}', the other inputs do not suit weights of shape {tuple(weights.shape)}."
        )
    height, width = sizes[:, :1], sizes[:, 1:]
    x, y = places[..., 0] * width - 0.5, places[..., 1] * height - 0.5
    rows = promotion.widened(maps).transpose(1, 2)
    total = rows.new_zeros(batch, heads, queries, maps.shape[3])
    for right, down in itertools.product((0, 1), repeat=2):
        column, row = x.floor() + right, y.floor() + down
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        across, along = (
            part if far else 1 - part for part, far in ((x - x.floor(), right), (y - y.floor(), down))
        )
        factor = (weights * across * along * inside).transpose(1, 2).flatten(3)
        at = (
            torch.where(inside, starts[:, None] + row.long() * width + column.long(), 0)
            .transpose(1, 2)
            .flatten(2)
        )
        found = checks.run(name, torch.gather, rows, 2, at.unsqueeze(3).expand(*at.shape, maps.shape[3]))
        total = total + (found.unflatten(2, factor.shape[2:]) * factor.unsqueeze(4)).sum(3)
    return wrap(total.transpose(1, 2).flatten(2).to(maps.dtype))
